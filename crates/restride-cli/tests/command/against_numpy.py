"""Has the command convert files that NumPy wrote, and compares every byte with `np.save`'s."""

import io
import itertools
import warnings
from pathlib import Path

import numpy as np
from exchange import RNG, convert, random_bits

NUMBERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
OPAQUE = [
    *["S5", "U3", ">U1", "V7", "M8[ns]", ">m8[25s]", "longdouble", "clongdouble"],
    [("x", "<f4"), ("tag", "S3"), ("m", ">i2", (2, 3))],
    [(("title", 'it\'s "é" \\'), "u1"), ("inner", [("t", "M8[D]"), ("u", "U2")], (2,))],
    np.dtype([("a", "u1"), ("b", "f8"), ("c", "u1")], align=True),
    [(f"field{n}", "u1") for n in range(4000)],  # Needs version 2.
    [("温度", "<f4")],  # Needs version 3.
]


def check(source, arguments, expected, version=None):
    with Path("in.npy").open("wb") as file:
        np.lib.format.write_array(file, source, version)
    convert("in.npy", "out.npy", *arguments)
    saved = io.BytesIO()
    np.save(saved, expected)
    case = f"{source.dtype!s:.80} {source.shape} {arguments}"
    assert Path("out.npy").read_bytes() == saved.getvalue(), case


def copy_bits(array, order):
    """Unlike `array.copy`, this keeps the padding in records."""
    return array.view(f"V{array.itemsize}").copy(order).view(array.dtype)


def every_type_in_both_orders():
    for dtype in [mark + code for code in NUMBERS for mark in "<>"] + OPAQUE:
        a = random_bits(dtype, (2, 3, 5))
        for stored, wanted in ["CF", "FC"]:
            expected = copy_bits(a.transpose(2, 0, 1), wanted)
            check(copy_bits(a, stored), ["--transpose", "2,0,1", "--order", wanted], expected)
    mask = RNG.random((3, 5)) < 0.5
    check(mask, ["--flip", "1"], mask[:, ::-1])


def every_version_and_header_length():
    a = np.arange(6.0).reshape(2, 3)
    for version in [(1, 0), (2, 0), (3, 0)]:
        check(a, [], a, version)
    for length in range(1, 66):
        a = np.zeros((2, 100), [("n" * length, "u1")], order="F")
        check(a, ["--order", "F"], a)


def shapes_where_the_orders_agree():
    for shape, order in itertools.product([(), (0,), (5,), (2, 0, 3), (1, 5, 1), (1,) * 32], "CF"):
        a = random_bits("f4", shape)
        check(a, ["--order", order], a)
    a = np.zeros((2, 3), [])
    check(a, ["--transpose", "1,0"], np.zeros((3, 2), []))


def keys():
    a = np.arange(120, dtype=">i2").reshape(2, 3, 4, 5)
    mask = a[0, :, :, 0] % 15 == 0
    np.save("mask.npy", np.asfortranarray(mask))
    for text, expected in {
        "1, ::-1, [0,2], ..., None": a[1, ::-1, [0, 2], ..., None],
        ":, [[0],[2]], [1,-1], 9:-9:-2": a[:, [[0], [2]], [1, -1], 9:-9:-2],
        "[True, False], None, :, (3, 0)": a[[True, False], None, :, (3, 0)],
        "True, ..., []": a[True, ..., []],
        ":, @mask.npy, 1:": a[:, mask, 1:],
    }.items():
        check(a, ["--index", text], expected.copy("C"))


def element_work():
    a = RNG.integers(0, 256, (37, 41, 3), "u1")
    scale, offset = np.float32([1 / 58, 1 / 57, 1 / 59]), np.float32([-2.1, -2.0, -1.8])
    steps = "--cast float32 --affine 2:1/58,1/57,1/59:-2.1,-2,-1.8 --transpose 2,0,1 --cast >f2"
    check(a, steps.split(), (a * scale + offset).transpose(2, 0, 1).astype(">f2", order="C"))


def an_output_of_several_boxes():
    a = random_bits("i1", (3001, 3003))
    check(a, ["--transpose", "1,0", "--cast", "i2", "--memory", "4M"], a.T.astype("i2", order="C"))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Stored array in format")
    every_type_in_both_orders()
    every_version_and_header_length()
    shapes_where_the_orders_agree()
    keys()
    element_work()
    an_output_of_several_boxes()
