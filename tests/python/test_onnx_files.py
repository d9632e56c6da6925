"""The files of an ONNX model: its imports, its external data, and what `force` may replace."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from onnx_support import Graph, Tensor, compare, helper, onnx, ops, parsed, session

Type = onnx.TensorProto


def with_external_data(folder, **options):
    g = Graph()
    for name in "vw":
        g.constants.append(onnx.numpy_helper.from_array(g.random.random((40, 50), "f"), name))
    x = g.op("Add", [g.transpose(g.input(50, 40), 1, 0), Tensor("v", [40, 50])])
    model = g.model(g.op("MatMul", [Tensor("w", [40, 50]), g.transpose(x, 1, 0)]))
    folder.mkdir()
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, **options)
    return folder / "m.onnx"


@pytest.mark.parametrize("options", [{"location": "m.bin"}, {"all_tensors_to_one_file": False}])
def test_external_data_moves_with_the_model(options, tmp_path):
    source, result = with_external_data(tmp_path / "in", **options), tmp_path / "out.onnx"
    assert rs.onnx.optimize(source, result).after.transposes == 0
    compare(source, result)
    assert result.stat().st_size < 1000
    assert 16000 <= (tmp_path / "out.onnx.data").stat().st_size < 24000


def test_a_download_cache_of_links_is_read(tmp_path):
    source = with_external_data(tmp_path / "blobs", location="m.bin")
    (tmp_path / "snapshot").mkdir()
    for name in ["m.onnx", "m.bin"]:
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{name}")
    rs.onnx.optimize(tmp_path / "snapshot/m.onnx", tmp_path / "out.onnx")
    compare(source, tmp_path / "out.onnx")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("location", "../other.bin", "outside the model's folder"),
        ("location", "{folder}/other.bin", "outside the model's folder"),
        ("location", "link.bin", "outside the model's folder"),
        ("location", ".", "not a file"),
        ("offset", "15000", "not within"),
        ("length", "-1", "not within"),
    ],
)
def test_external_data_stays_in_its_folder_and_its_file(key, value, message, tmp_path):
    source = with_external_data(tmp_path / "in", location="m.bin")
    (tmp_path / "other.bin").write_bytes(bytes(16000))
    (tmp_path / "in/link.bin").symlink_to("../other.bin")
    model = onnx.load(source, load_external_data=False)
    [entry] = [entry for entry in model.graph.initializer[0].external_data if entry.key == key]
    entry.value = value.format(folder=tmp_path)
    source.write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match=message):
        rs.onnx.optimize(source, tmp_path / "out.onnx")
    assert not list(tmp_path.glob("out*"))


def test_the_inputs_data_is_never_replaced(tmp_path):
    source = with_external_data(tmp_path / "in", location="m.onnx.data")
    with pytest.raises(ValueError, match="holds the data of the model being read"):
        rs.onnx.optimize(source, source, force=True)


def external(name: str, element: int, dims: list[int], **entries: object) -> onnx.TensorProto:
    tensor = Type(name=name, data_type=element, dims=dims, data_location=Type.EXTERNAL)
    for key, value in {"location": "w.bin", **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def rewritten(model: onnx.ModelProto, folder: Path, **options: object) -> onnx.ModelProto:
    """The new model, with its external data still outside. `w.bin` holds the bytes from 0 on."""
    (folder / "w.bin").write_bytes(bytes(range(256)))
    (folder / "in.onnx").write_bytes(model.SerializeToString())
    rs.onnx.optimize(folder / "in.onnx", folder / "out.onnx", **options)
    return onnx.load(folder / "out.onnx", load_external_data=False)


def assert_same_results(folder: Path, **feed: np.ndarray) -> None:
    old, new = (session(folder / name).run(None, feed) for name in ["in.onnx", "out.onnx"])
    np.testing.assert_array_equal(new[0], old[0], strict=True)


def data_of(tensor: onnx.TensorProto, folder: Path) -> bytes:
    onnx.external_data_helper.load_external_data_for_tensor(tensor, str(folder))
    return tensor.raw_data


@pytest.mark.parametrize("entries", [{}, {"offset": 3}, {"offset": 3, "length": 0}])
def test_the_length_of_every_type_follows_from_its_shape(entries: dict, tmp_path: Path) -> None:
    model = parsed("g(float[2] x) => (float[2] y) { y = Relu(x) }")
    elements = sorted(set(Type.DataType.values()) - {Type.UNDEFINED, Type.STRING})
    model.graph.initializer.extend(external(f"w{n}", n, [3, 3], **entries) for n in elements)
    for tensor in rewritten(model, tmp_path).graph.initializer:
        zeros = np.zeros((3, 3), helper.tensor_dtype_to_np_dtype(tensor.data_type))
        length = len(onnx.numpy_helper.from_array(zeros).raw_data)
        assert data_of(tensor, tmp_path) == bytes(range(entries.get("offset", 0), 256))[:length]


def test_four_bit_weights_without_a_length_load(tmp_path: Path) -> None:
    text = "g(float[3,3] x) => (float[3,3] y) { f = DequantizeLinear(w, s)  y = Add(x, f) }"
    model = parsed(text, opset=21, s=np.float32(0.5))
    model.graph.initializer.append(external("w", Type.INT4, [3, 3], offset=7))
    rewritten(model, tmp_path)
    assert_same_results(tmp_path, x=np.zeros((3, 3), "f"))


def test_external_data_is_found_wherever_a_tensor_can_be(tmp_path: Path) -> None:
    def places(model: onnx.ModelProto) -> list[onnx.TensorProto]:
        graph, [function] = model.graph, model.functions
        branch, sparse = graph.node[0].attribute[0].g, graph.sparse_initializer[0]
        inner = [branch.initializer[0], branch.node[0].attribute[0].t, sparse.values]
        return [*inner, function.node[0].attribute[0].t, function.attribute_proto[0].t]

    model = parsed("""g(bool c) => (float[1] y) {
        y = If(c) <then_branch = t() => (float[1] p) <float[1] w = {1}>
                       { p = Constant<value = float[1] {1}>() },
                   else_branch = e() => (float[1] q) { q = own.F() }> }
        <domain: "own", opset_import: ["": 18]>
        F <d: tensor = float[1] {1}> () => (r) { r = Constant<value = float[1] {1}>() }""")
    model.graph.sparse_initializer.add().values.name = "sparse"
    for offset, tensor in enumerate(places(model)):
        tensor.CopyFrom(external(tensor.name, Type.UINT4, [3], offset=offset))
    found = [data_of(tensor, tmp_path) for tensor in places(rewritten(model, tmp_path))]
    assert found == [bytes([offset, offset + 1]) for offset in range(5)]


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (external("w", 99, [4]), "has no length, and none follows from element type 99"),
        (external("w", Type.INT4, [4], length=4), "has 4 bytes of external data, .* need 2"),
    ],
    ids=["unknown", "wrong"],
)
def test_a_length_in_doubt_is_refused(tensor: Type, message: str, tmp_path: Path) -> None:
    model = parsed("g(float[2] x) => (float[2] y) { y = Relu(x) }")
    model.graph.initializer.append(tensor)
    with pytest.raises(ValueError, match=message):
        rewritten(model, tmp_path)


def test_entries_that_describe_the_old_file_go(tmp_path: Path) -> None:
    model = parsed("g(float[2] x) => (float[2] y) { y = Add(x, w) }")
    stale = {"checksum": "0", "basepath": "old", "prepacked_0": "MatMul+1|64;32;0"}
    model.graph.initializer.append(external("w", Type.FLOAT, [2], **stale))
    [tensor] = rewritten(model, tmp_path).graph.initializer
    assert [entry.key for entry in tensor.external_data] == ["location", "offset", "length"]


def test_what_shape_inference_reads_stays_in_the_model(tmp_path: Path) -> None:
    parts = ",".join(f"p{index}" for index in range(200))
    text = f"g(float[200] x) => (float[1] y) {{ {parts} = Split(x, sizes)  y = Add(p7, w) }}"
    model = parsed(text, sizes=np.ones(200, np.int64))
    model.graph.initializer.extend([external("w", Type.FLOAT, [1]), external("e", Type.FLOAT, [0])])
    rewritten(model, tmp_path)
    assert_same_results(tmp_path, x=np.arange(200, dtype="f"))


def contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_force_replaces_the_data_of_the_model_that_it_replaces(tmp_path: Path) -> None:
    source, result = with_external_data(tmp_path / "in", location="m.bin"), tmp_path / "out.onnx"
    rs.onnx.optimize(source, result)
    (tmp_path / "out.onnx.data").write_bytes(b"old")
    (tmp_path / "latest.onnx").symlink_to("out.onnx")
    rs.onnx.optimize(source, result, force=True)
    compare(source, result)
    assert [path.name for path in tmp_path.glob("*.data")] == ["out.onnx.data"]


@pytest.mark.parametrize("owner", ["renamed", "copied", "hard link", "nobody", "link"])
def test_force_replaces_no_other_data(owner: str, tmp_path: Path) -> None:
    source, result = with_external_data(tmp_path / "in", location="m.bin"), tmp_path / "out.onnx"
    data = tmp_path / "out.onnx.data"
    rs.onnx.optimize(source, result)
    data.write_bytes(b"theirs")
    match owner:
        case "renamed":
            result.rename(tmp_path / "first.onnx")
        case "copied":
            shutil.copy(result, tmp_path / "out.bak")
        case "hard link":
            (tmp_path / "same.onnx").hardlink_to(result)
        case "nobody":
            result.write_bytes(b"no model")
        case "link":
            data.symlink_to(data.rename(tmp_path / "in/shared.bin"))
    before = contents(tmp_path)
    before.pop(result, None)
    for _ in range(2):
        rs.onnx.optimize(source, result, force=True)
        compare(source, result)
    after = contents(tmp_path)
    assert before.items() <= after.items()
    assert after.keys() - before.keys() == {result, tmp_path / "out.onnx.1.data"}


@pytest.mark.parametrize("exists", [False, True])
def test_data_goes_beside_the_model_that_a_link_leads_to(exists: bool, tmp_path: Path) -> None:
    source, link = with_external_data(tmp_path / "in", location="m.bin"), tmp_path / "link.onnx"
    (real := tmp_path / "store/real.onnx").parent.mkdir()
    link.symlink_to("store/real.onnx")
    if exists:
        rs.onnx.optimize(source, real)
    rs.onnx.optimize(source, link, force=True)
    compare(source, real)
    assert link.is_symlink()
    assert list(tmp_path.rglob("*.data")) == [tmp_path / "store/real.onnx.data"]
    rs.onnx.optimize(link, tmp_path / "again.onnx")
    compare(source, tmp_path / "again.onnx")


def test_a_link_that_loads_is_never_broken(tmp_path: Path) -> None:
    source = with_external_data(tmp_path / "in", location="m.bin")
    with_external_data(tmp_path / "blobs", location="m.bin")
    (tmp_path / "snapshot").mkdir()
    for name in ["m.onnx", "m.bin"]:
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{name}")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="would no longer load; remove the link, or write to"):
        rs.onnx.optimize(source, tmp_path / "snapshot/m.onnx", force=True)
    assert contents(tmp_path) == before


def importing(text: str, *imports: tuple[str, int]) -> onnx.ModelProto:
    model = parsed(text, version=8)
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*one) for one in imports)
    return model


BINARIZER = "g(float[2,3] x) => (float[2,3] y) { y = ai.onnx.ml.Binarizer(x) }"
X = np.array([[1, -1, 1], [-1, -1, 1]], "f")


@pytest.mark.parametrize("more", [[], [("", 1)], [("", 99)]])
def test_a_model_without_standard_operators_is_kept(more: list, tmp_path: Path) -> None:
    model = importing(BINARIZER, ("ai.onnx.ml", 1), *more)
    assert rewritten(model, tmp_path) == model


def test_a_new_interface_imports_the_standard_operators(tmp_path: Path) -> None:
    model = importing(BINARIZER, ("ai.onnx.ml", 1))
    onnx.checker.check_model(rewritten(model, tmp_path, input_layout={"x": (1, 0)}))
    assert (session(tmp_path / "out.onnx").run(None, {"x": X.T})[0] == (X > 0)).all()


@pytest.mark.parametrize(
    "imports",
    [[("ai.onnx", 11)], [("", 18), ("", 11)], [("", 18), ("ai.onnx", 11)], [("", 1), ("", 18)]],
)
def test_the_last_import_of_the_standard_operators_counts(imports: list, tmp_path: Path) -> None:
    text = """g(float[2,3] x) => (float[2,3] y) {
        a = Transpose(x)  b = ReduceMax(a)  c = Softmax<axis=0>(a)  d = Add(b, c)
        y = Transpose(d) }"""
    new = rewritten(importing(text, *imports), tmp_path)
    assert {one.version for one in new.opset_import} == {imports[-1][1]}
    assert "Transpose" not in ops(new)
    old, new = (session(tmp_path / name).run(None, {"x": X}) for name in ["in.onnx", "out.onnx"])
    np.testing.assert_allclose(new, old, 1e-6)


def test_standard_operators_need_an_import(tmp_path: Path) -> None:
    model = importing("g(float[2] x) => (float[2] y) { y = Relu(x) }", ("ai.onnx.ml", 1))
    with pytest.raises(ValueError, match="add one to its opset_import"):
        rewritten(model, tmp_path)
