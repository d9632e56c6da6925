"""Exchanges checkpoints with the safetensors package, and converts between every two formats."""

import itertools
import json
from pathlib import Path

import numpy as np
import safetensors
from exchange import RNG, assert_same, convert, info, random_bits, refused
from safetensors.numpy import load_file, save_file

NUMBERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8"]
FLOAT8 = {
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}


def metadata(path):
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata()


def tensors(path):
    """What the package's reader makes of a file, for the types that NumPy lacks."""
    found = safetensors.deserialize(Path(path).read_bytes())
    return {name: (t["dtype"], t["shape"], bytes(t["data"])) for name, t in found}


def write(path, tensors):
    header, data = {}, b""
    for name, (dtype, shape, content) in tensors.items():
        offsets = [len(data), len(data) + len(content)]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        data += content
    # Early writers did not pad the header.
    text = json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)


def every_type_that_numpy_has():
    arrays = {code: random_bits(code, (3, 5)) for code in NUMBERS}
    arrays |= {"bool": RNG.random((3, 5)) < 0.5, "empty": np.zeros((0, 2), "f4")}
    notes = {"format": "pt", 'é "\n': "\x1b[2J"}
    save_file(arrays, "in.safetensors", notes)
    convert("in.safetensors", "out.safetensors", "--transpose", "1,0")
    assert_same(load_file("out.safetensors"), {name: a.T for name, a in arrays.items()})
    assert metadata("out.safetensors") == info("out.safetensors")["metadata"] == notes
    convert("in.safetensors", "one.safetensors", "--name", "f4")
    assert_same(load_file("one.safetensors"), {"f4": arrays["f4"]})
    assert metadata("one.safetensors") == notes


def without_steps_the_file_is_the_packages_own():
    arrays = {code: random_bits(code, (3,)) for code in NUMBERS} | {"one": np.array(1.0)}
    for content, notes in [(arrays, None), (arrays, {"format": "np"}), ({}, None)]:
        save_file(content, "in.safetensors", notes)
        convert("in.safetensors", "out.safetensors")
        assert Path("out.safetensors").read_bytes() == Path("in.safetensors").read_bytes()


def types_that_numpy_lacks():
    a, half = random_bits("u1", (2, 3)), random_bits("u2", (2, 3))
    small = {
        "f4": ("F4", [3, 2], b"abc"),
        "f6": ("F6_E2M3", [2, 2], b"def"),
        "g6": ("F6_E3M2", [4], b"ghi"),
        "bools": ("BOOL", [2], b"\2\xff"),
    }

    def weights(turn):
        typed = [(dtype, a) for dtype in FLOAT8] + [("BF16", half)]
        return {f"w.{t}": (t, list(turn(x).shape), turn(x).tobytes()) for t, x in typed}

    write("in.safetensors", small | weights(np.asarray))
    convert("in.safetensors", "out.safetensors", "--only", "w.*", "--transpose", "1,0")
    assert tensors("out.safetensors") == small | weights(np.transpose)
    convert("in.safetensors", "one.safetensors", "--name", "f4")
    assert tensors("one.safetensors") == {"f4": small["f4"]}
    refused('"f4": its F4 elements have 4 bits', "in.safetensors", "out.safetensors", "--flip", "0")
    refused("4 bits", "in.safetensors", "out.npz")

    for dtype, name in [*FLOAT8.items(), ("BF16", "bfloat16")]:
        key = f"w.{dtype}"
        convert("in.safetensors", "out.npy", "--name", key)
        assert np.load("out.npy").tobytes() == weights(np.asarray)[key][2]
        refused("give the input's dtype", "out.npy", "out.safetensors")
        convert("out.npy", "out.safetensors", "--dtype", name, "--name", key)
        assert tensors("out.safetensors") == {key: weights(np.asarray)[key]}


def tensors_become_little_endian_and_row_major():
    a = np.asfortranarray(np.arange(6, dtype=">i4").reshape(2, 3))
    np.savez("in.npz", picked=a, other=a)
    convert("in.npz", "out.safetensors", "--only", "picked")
    assert_same(load_file("out.safetensors"), dict.fromkeys(["picked", "other"], a.astype("<i4")))
    for dtype in ["c16", "U2", "M8[s]"]:
        np.save("in.npy", np.zeros(2, dtype))
        refused("safetensors has no type for", "in.npy", "out.safetensors")


def between_every_two_formats():
    a = random_bits("i2", (5, 7))
    formats = {
        "npy": (lambda path: np.save(path, a), np.load),
        "npz": (lambda path: np.savez(path, x=a), lambda path: np.load(path)["x"]),
        "safetensors": (lambda path: save_file({"x": a}, path), lambda path: load_file(path)["x"]),
        "raw": (a.tofile, lambda path: np.fromfile(path, "i2").reshape(7, 5)),
    }
    for source, target in itertools.product(formats, formats):
        formats[source][0](f"in.{source}")
        # The content decides, and not the name.
        Path(f"in.{source}").replace("input.BIN")
        described = ["--dtype", "int16", "--shape", "-1,7"] if source == "raw" else []
        convert("input.BIN", f"x.{target}", *described, "--transpose", "1,0")
        assert_same({"x": formats[target][1](f"x.{target}")}, {"x": a.T})


if __name__ == "__main__":
    every_type_that_numpy_has()
    without_steps_the_file_is_the_packages_own()
    types_that_numpy_lacks()
    tensors_become_little_endian_and_row_major()
    between_every_two_formats()
