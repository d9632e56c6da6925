"""Exchanges .npz archives with NumPy and with Python's zipfile."""

import io
import itertools
import pickle
import zipfile
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
from exchange import assert_same, convert, explain, info, random_bits, refused

SAVERS = [(np.savez, zipfile.ZIP_STORED), (np.savez_compressed, zipfile.ZIP_DEFLATED)]
ARRAYS = {
    "w1": random_bits("f4", (3, 5)),
    "layer/w2": np.asfortranarray(random_bits(">i2", (4, 7))),
    "fortran": np.asfortranarray(random_bits("c16", (2, 3))),
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3), "u1"),
    "odd bools": np.frombuffer(b"\0\1\2\xff", "?"),
    "温度 [°C]": random_bits([("t", "M8[s]"), ("tag", "U2")], (3,)),
    "../up": np.arange(3),
    "x.npy": np.arange(2),
}


def load(path):
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
    with np.load(path) as archive:
        return dict(archive)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {m.filename: (m.compress_type, archive.read(m)) for m in archive.infolist()}


def methods(path):
    return {method for method, _ in members(path).values()}


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def selected_arrays_change_and_the_rest_stay():
    for save, method in SAVERS:
        save("in.npz", **ARRAYS)
        assert [array["name"] for array in info("in.npz")["arrays"]] == list(ARRAYS)
        convert("in.npz", "out.npz", "--only", "w?", "--only", "*/w2", "--transpose", "1,0")
        changed = {name: ARRAYS[name].T.copy() for name in ["w1", "layer/w2"]}
        expected = {f"{name}.npy": (method, npy_bytes(a)) for name, a in (ARRAYS | changed).items()}
        assert list(members("out.npz").items()) == list(expected.items())
        for flag, wanted in [("--compress", zipfile.ZIP_DEFLATED), ("--no-compress", 0)]:
            convert("in.npz", "out.npz", flag, "--only", "温度 [°C]")
            assert_same(load("out.npz"), ARRAYS)
            assert methods("out.npz") == {wanted}


def one_array_goes_in_and_out():
    for save, _ in SAVERS:
        save("in.npz", **ARRAYS)
        for name in ["../up", "layer/w2", "温度 [°C]", "scalar", "empty", "x.npy"]:
            convert("in.npz", "out.npy", "--name", name)
            assert Path("out.npy").read_bytes() == npy_bytes(ARRAYS[name].copy("C"))
    for arguments, names in [([], ["some.thing"]), (["--name", "a/b"], ["some.thing", "a/b"])]:
        convert("out.npy", "some.thing.NPZ", *arguments)
        assert_same(load("some.thing.NPZ"), dict.fromkeys(names, ARRAYS["x.npy"]))
    np.savez("none.npz")
    convert("none.npz", "out.npz")
    assert load("out.npz") == {}


def members_larger_than_the_budget():
    a = (random_bits("u1", (1500, 1300)) % 4).astype("u4")
    for (save, _), flag in itertools.product(SAVERS, ["--compress", "--no-compress"]):
        save("in.npz", pad=np.zeros(3, "u1"), a=a)
        convert("in.npz", "out.npz", "--name", "a", "--transpose", "1,0", "--memory", "2M", flag)
        assert_same(load("out.npz"), {"a": a.T})
        convert("in.npz", "out.raw", "--name", "a", "--index", "1400:1402", "--memory", "2M")
        assert Path("out.raw").read_bytes() == a[1400:1402].tobytes()


def a_large_stored_member_is_written_out_of_order():
    arrays = {"before": np.arange(3), "a": random_bits("u4", (700_000, 3)), "after": np.arange(5)}
    np.savez("in.npz", **arrays)
    arguments = ["in.npz", "out.npz", "--only", "a", "--transpose", "1,0", "--memory", "4M"]
    assert "read back for its CRC" in explain(*arguments)
    convert(*arguments)
    assert_same(load("out.npz"), arrays | {"a": arrays["a"].T})


def zip64_and_streamed_archives():
    class Pipe(io.BytesIO):
        """Makes zipfile put each member's sizes after its data."""

        def seek(self, *_):
            raise OSError

    for save, _ in SAVERS:
        pipe = Pipe()
        with mock.patch.multiple(zipfile, ZIP64_LIMIT=10, ZIP_FILECOUNT_LIMIT=2):
            save("zip64.npz", **ARRAYS)
        save(pipe, **ARRAYS)
        Path("piped.npz").write_bytes(pipe.getvalue())
        assert b"PK\x06\x06" in Path("zip64.npz").read_bytes()
        assert b"PK\x07\x08" in pipe.getvalue()
        for path in ["zip64.npz", "piped.npz"]:
            convert(path, "out.npz", "--only", "scalar")
            assert_same(load("out.npz"), ARRAYS)


def pickles_are_never_run_and_other_members_are_kept():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    a = ARRAYS["w1"]
    np.savez("in.npz", a=a, config=np.array([Trap()]))
    with zipfile.ZipFile("in.npz", "a") as archive:
        archive.writestr("README.txt", "hello", zipfile.ZIP_DEFLATED)
        archive.writestr("folder/", "")
        archive.writestr("__MACOSX/._a.npy", b"\0\5\x16\7")
    assert [array["dtype"] for array in info("in.npz")["arrays"]] == ["float32", "object"]
    for arguments in [[], ["--name", "config"]]:
        refused('array "config": it holds pickled', "in.npz", "out.npz", *arguments)
    refused("pickled", "in.npz", "out.safetensors", "--only", "a")
    convert("in.npz", "out.npz", "--only", "a", "--flip", "0")
    assert members("out.npz") == members("in.npz") | {"a.npy": (0, npy_bytes(a[::-1]))}
    assert not Path("ran").exists()

    np.savez("in.npz", a=a)
    with zipfile.ZipFile("in.npz", "a") as archive:
        archive.writestr("config.json", "{}")
        archive.comment = b"run 7 \xff"
    assert info("in.npz")["other_members"] == ["config.json"]
    assert convert("in.npz", "out.npz", "--flip", "0") == ""
    with zipfile.ZipFile("out.npz") as archive:
        assert archive.comment == b"run 7 \xff"
    for target in ["out.npy", "out.safetensors"]:
        assert 'not arrays; left out: "config.json"' in convert("in.npz", target)

    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))
    refused("PyTorch", "model.pt", "out.npz")


def damage_is_never_passed_on():
    for (save, _), steps in itertools.product(SAVERS, [[], ["--transpose", "1,0"]]):
        save("in.npz", a=random_bits("u1", (300, 300)))
        data = bytearray(Path("in.npz").read_bytes())
        data[80_000] ^= 1
        Path("in.npz").write_bytes(data)
        refused('in.npz: array "a": damaged zip member', "in.npz", "out.npy", *steps)
    for name, content, method, cause in [
        ("a.npy", b"text", zipfile.ZIP_STORED, 'member "a.npy": not a .npy file'),
        ("a.npy", npy_bytes(np.arange(9))[:-1], zipfile.ZIP_DEFLATED, "truncated"),
        ("a.npy", npy_bytes(np.arange(9)), zipfile.ZIP_BZIP2, "only stored and deflated"),
    ]:
        with zipfile.ZipFile("in.npz", "w", method) as archive:
            archive.writestr(name, content)
        refused(cause, "in.npz", "out.npy")


def dtype_names_the_plain_bytes_among_many():
    half = np.float32([1, -2.5]).astype(ml_dtypes.bfloat16)
    others = {"text": np.array([b"ab"]), "wide": np.float32([3])}
    np.savez("in.npz", half=half, **others)
    convert("in.npz", "out.npz", "--dtype", "bfloat16", "--only", "half", "--cast", "float32")
    assert_same(load("out.npz"), {"half": np.float32([1, -2.5]), **others})
    refused("only a cast", "in.npz", "out.npy", "--dtype", "bfloat16", "--name", "wide")
    refused("no array holds float64", "in.npz", "out.npz", "--dtype", "float64")


if __name__ == "__main__":
    selected_arrays_change_and_the_rest_stay()
    one_array_goes_in_and_out()
    members_larger_than_the_budget()
    a_large_stored_member_is_written_out_of_order()
    zip64_and_streamed_archives()
    pickles_are_never_run_and_other_members_are_kept()
    damage_is_never_passed_on()
    dtype_names_the_plain_bytes_among_many()
