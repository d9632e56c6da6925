"""What `force` replaces, what joins a file or a group, and what comes along with a store."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from commands import convert, refuses
from support import assert_same, counting

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("ignore:Consolidated metadata"),
    pytest.mark.filterwarnings("ignore:Object at"),
]
versions = pytest.mark.parametrize("version", [2, 3])


def held(path):
    return {array.name: rs.open(path, array.name).tolist() for array in rs.info(path)}


def group(zarr, *names, version=3):
    root = zarr.open_group("g.zarr", mode="w", zarr_format=version)
    for name in names:
        root.create_array(name, data=counting(3))
    zarr.consolidate_metadata("g.zarr")


def consolidated(zarr, path="g.zarr"):
    nodes = zarr.open_group(path, mode="r", use_consolidated=True).members(max_depth=None)
    return {name: node[...].tolist() for name, node in nodes if isinstance(node, zarr.Array)}


@pytest.fixture(params=["m.npz", "m.safetensors"])
def many(request, safetensors):
    from safetensors.numpy import save_file

    arrays = {"w": counting(1, 2), "b": counting(3)}
    np.savez_compressed("m.npz", **arrays)
    save_file(arrays, "m.safetensors", {"format": "pt"})
    return request.param


def test_a_name_replaces_only_that_array(many):
    metadata = rs.info(many).metadata
    convert(many, many, "--name", "w", "--transpose", "1,0", "--force")
    rs.view(np.array([7])).save(many, "new", force=True)
    assert held(many) == {"w": [[0], [1]], "b": [0, 1, 2], "new": [7]}
    assert rs.info(many).metadata == metadata
    with pytest.raises(FileExistsError):
        rs.view(np.array([8])).save(many, "new")
    rs.view(np.array([9])).save(many, force=True)
    assert held(many) == {"m": [9]}


def test_a_damaged_file_is_not_replaced_by_one_of_its_arrays(many):
    Path(many).write_bytes(Path(many).read_bytes()[:-9])
    np.save("y.npy", counting(2))
    refuses("truncated", "y.npy", many, "--name", "w", "--force")


def test_an_input_is_not_replaced_by_less(many):
    with pytest.raises(ValueError, match="would lose its other members"):
        rs.open(many, "w").T.save(many, force=True)
    refuses("would lose its other members", many, many, "--force", "--name", "w", "--format", "npy")


def test_nor_its_metadata_or_the_bytes_beside_its_array(safetensors):
    from safetensors.numpy import save_file

    save_file({"w": counting(2)}, "m.safetensors", {"format": "pt"})
    refuses('"format"', "m.safetensors", "m.safetensors", "--force", "--format", "npz")
    with Path("two.npy").open("wb") as file:
        np.save(file, counting(2))
        np.save(file, counting(3))
    refuses("152 bytes beside its array", "two.npy", "./two.npy", "--force")
    assert "the arrays that follow the first" in convert("two.npy", "one.npy")
    Path("framed.bin").write_bytes(b"head1234")
    refuses("4 bytes beside", "framed.bin", "framed.bin", "--force", "--dtype=uint8", "--offset=4")


@pytest.mark.parametrize("path", ["new.npz", "new.safetensors", "new.zarr", "g.zarr"])
def test_writers_side_by_side_lose_nothing(zarr, path):
    group(zarr)
    names = {f"{'ab'[k % 2]}/y{k}": [k] for k in range(24)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: rs.view(np.array(names[n])).save(path, n, force=True), names))
    assert held(path) == names
    assert consolidated(zarr) == (names if path == "g.zarr" else {})
    assert not list(Path().rglob(".restride-*"))


@versions
def test_consolidated_metadata_lists_what_is_there(zarr, version):
    group(zarr, "a/x", "b/x", "c/old/x", version=version)
    zarr.open_group("g.zarr", use_consolidated=False).create_group("late")
    for name in "a/y", "late/y", "a/new/y":
        rs.view(np.array([5])).save("g.zarr", name)
    np.savez("m.npz", z=[6])
    convert("m.npz", "g.zarr/c", "--force")
    assert consolidated(zarr) == held("g.zarr")
    assert sorted(held("g.zarr")) == ["a/new/y", "a/x", "a/y", "b/x", "c/z", "late/y"]


def test_a_name_does_not_replace_the_array_that_is_the_store():
    rs.view(counting(2)).save("a.zarr")
    with pytest.raises(ValueError, match="is an array, not a group"):
        rs.view(counting(3)).save("a.zarr", "x", force=True)
    assert_same(rs.open("a.zarr"), counting(2))


@versions
def test_side_files_come_along_and_a_group_is_replaced_if_none_is_lost(zarr, version):
    group(zarr, "a/x", version=version)
    side = ["LICENSE", "OME/METADATA.ome.xml", "a/notes.txt", "a/x/about.txt"]
    Path("g.zarr/OME").mkdir()
    for name in side:
        Path("g.zarr", name).write_text(name)
    Path("secret").write_text("not of the store")
    Path("g.zarr/link").symlink_to("../secret")

    convert("g.zarr", "out.zarr")
    refuses("--force replaces it", "g.zarr", "out.zarr")
    convert("g.zarr", "out.zarr", "--force", "--flip", "0")
    convert("out.zarr", "out.zarr", "--force", "--index", ":2")
    assert consolidated(zarr, "out.zarr") == {"a/x": [2, 1]}
    assert [Path("out.zarr", name).read_text() for name in side] == side
    assert Path("out.zarr/link").readlink() == Path("secret").resolve()
    assert 'side files; left out: "LICENSE"' in convert("g.zarr", "out.npz")

    Path("out.zarr/a/notes.txt").write_text("written since")
    refuses('would delete "a/notes.txt"', "g.zarr", "out.zarr", "--force")


@versions
def test_an_array_that_cannot_be_decoded_is_copied_as_it_is(zarr, version):
    group(zarr, "x", "odd", "broken", version=version)
    name = ".zarray" if version == 2 else "zarr.json"
    metadata = Path("g.zarr/odd", name)
    assert '"zstd"' in metadata.read_text() or '"blosc"' in metadata.read_text()
    metadata.write_text(metadata.read_text().replace("zstd", "novel").replace("blosc", "novel"))
    Path("g.zarr/broken", name).write_text("{")

    def files(store):
        paths = [path for own in ("odd", "broken") for path in Path(store, own).rglob("*")]
        return {path.relative_to(store): path.read_bytes() for path in paths if path.is_file()}

    for steps, expected in ([], [0, 1, 2]), (["--only", "x", "--flip", "0"], [2, 1, 0]):
        convert("g.zarr", "out.zarr", "--force", *steps)
        assert files("out.zarr") == files("g.zarr")
        assert json.loads(Path("out.zarr/x", name).read_text())["zarr_format"] == version
        assert zarr.open_array("out.zarr/x")[:].tolist() == expected
    refuses("novel", "g.zarr", "more.zarr", "--only", "odd", "--flip", "0")


#: Makes the file system ignore case, as far as creating a folder and looking at one go.
IGNORING_CASE = r"""
#include <cctype>
#include <cstring>
#include <string>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

static std::string folded(const char* path) {
    std::string text = path ? path : "";
    if (text.size() > 2 && text[text.size() - 2] == '/') text.back() = std::tolower(text.back());
    return text;
}
extern "C" int mkdir(const char* path, mode_t mode) {
    return syscall(SYS_mkdirat, AT_FDCWD, folded(path).c_str(), mode);
}
extern "C" int statx(int folder, const char* path, int flags, unsigned mask, void* found) {
    return syscall(SYS_statx, folder, folded(path).c_str(), flags, mask, found);
}
"""


def test_names_that_the_file_system_takes_for_one_are_refused(monkeypatch):
    np.savez("m.npz", a=[1], A=[2])
    convert("m.npz", "both.zarr")
    assert held("both.zarr") == {"A": [2], "a": [1]}
    rs.view(np.array([1])).save("g.zarr", "a")
    compile_it = ["g++", "-shared", "-fPIC", "-x", "c++", "-", "-o", "case.so"]
    subprocess.run(compile_it, input=IGNORING_CASE, text=True, check=True)
    monkeypatch.setenv("LD_PRELOAD", str(Path("case.so").resolve()))
    refuses("ignores case", "m.npz", "out.zarr")
    refuses("ignores case", "m.npz", "g.zarr", "--name", "A", "--force")
