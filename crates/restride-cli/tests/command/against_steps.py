"""Compares every step and join of the command with NumPy's function of that name."""

import shlex

import numpy as np
from exchange import RNG, assert_same, convert, refused
from numpy.lib.stride_tricks import sliding_window_view

A = np.arange(60, dtype="i2").reshape(3, 4, 5)
ORDER = RNG.random(A.shape).argsort(-1)
MARGINS = ((0, 0), (1, 2), (7, 0))

STEPS = {
    "--take 1:[3,0]": A.take([3, 0], 1),
    "--take -1:1::2": A[..., 1::2],
    "--take-along-axis -1:@order.npy": np.take_along_axis(A, ORDER, -1),
    "--transpose 2,1,0 --flat 3::7": A.T.flat[3::7],
    "--diagonal 1": A.diagonal(1),
    "--diagonal -1:-2,-1": A.diagonal(-1, -2, -1),
    "--swapaxes 0,-1": A.swapaxes(0, -1),
    "--swapaxes 0:1": A.swapaxes(0, 1),
    "--moveaxis -1:0": np.moveaxis(A, -1, 0),
    "--moveaxis 0,1:2,0": np.moveaxis(A, (0, 1), (2, 0)),
    "--flip all": np.flip(A),
    "--rot90 1": np.rot90(A),
    "--rot90 -1:1,2": np.rot90(A, -1, (1, 2)),
    "--roll 0:-1": np.roll(A, -1, 0),
    "--roll 1,2:1,-2": np.roll(A, (1, -2), (1, 2)),
    "--roll '1:1, 2:-2'": np.roll(A, (1, -2), (1, 2)),
    "--fftshift ALL": np.fft.fftshift(A),
    "--ifftshift 0,2": np.fft.ifftshift(A, (0, 2)),
    "--flip 0 --ravel": A[::-1].ravel(),
    "--expand-dims 0,-1": np.expand_dims(A, (0, -1)),
    "--index :1,:,:1 --squeeze all": A[0, :, 0],
    "--index :1,:,:1 --squeeze 0": A[0, :, :1],
    "--broadcast 2,3,4,5": np.broadcast_to(A, (2, 3, 4, 5)),
    "--tile 2,3": np.tile(A, (2, 3)),
    "--repeat 1:2": A.repeat(2, 1),
    "--repeat 0:2,0,1": A.repeat([2, 0, 1], 0),
    "--pad '((1, 2), (0, 0), (0, 3),)'": np.pad(A, ((1, 2), (0, 0), (0, 3))),
    "--windows -1:3": sliding_window_view(A, 3, -1),
    "--windows 1,2:2,3:2": sliding_window_view(A, (2, 3), (1, 2))[:, ::2, ::2],
    "--windows '1:2:1 2:3:2'": sliding_window_view(A, (2, 3), (1, 2))[:, :, ::2],
    "--pad 2": np.pad(A, 2),
    "--pad 1:2": np.pad(A, (1, 2)),
    "--pad '(0, 1, 2)'": np.pad(A, ((0, 0), (1, 1), (2, 2))),
    "--fill -1 --pad 0:0,1:2,7:0": np.pad(A, MARGINS, constant_values=-1),
    "--cast f32 --pad 1 --fill NaN": np.pad(A.astype("f4"), 1, constant_values=np.nan),
    "--pad 1 --fill 7 --pad 1 --pad-mode Wrap": np.pad(np.pad(A, 1, constant_values=7), 1, "wrap"),
} | {
    f"--pad 0:0,1:2,7:0 --pad-mode {mode} --transpose 2,0,1": np.pad(A, MARGINS, mode).transpose(
        2, 0, 1
    )
    for mode in ["constant", "edge", "reflect", "symmetric", "wrap"]
}


def check(line, expected):
    assert convert(*shlex.split(line)) == "", line
    np.testing.assert_array_equal(np.load("out.npy"), expected, line, strict=True)


def steps():
    for line, expected in STEPS.items():
        check(f"a.npy out.npy {line}", expected)


def joins():
    b, short = -A.astype("f4"), A[:2, :3]
    np.savez_compressed("b.npz", b)
    np.save("short.npy", short)
    check("a.npy b.npz a.npy out.npy --concatenate -1", np.concatenate([A, b, A], -1))
    check("--stack 1 a.npy b.npz out.npy --transpose 3,2,1,0", np.stack([A, b], 1).T)
    check("a.npy out.npy --stack 0", A[None])
    ragged = np.stack([A, np.pad(short, ((0, 1), (0, 1), (0, 0)), constant_values=-1)])
    line = "a.npy short.npy out.npy --stack 0 --fill -1 --pad 1 --fill 5"
    check(line, np.pad(ragged, 1, constant_values=5))
    refused(
        "(short.npy) has shape [2, 3, 5]",
        "short.npy",
        "new.npy",
        "--concatenate",
        "0",
        first="a.npy",
    )

    for unit in "sD":
        np.save(f"{unit}.npy", np.array([1], f"M8[{unit}]"))
    check("s.npy s.npy out.npy --stack 0", np.array([[1], [1]], "M8[s]"))
    refused(
        "s.npy holds <M8[s] and D.npy holds <M8[D]",
        "D.npy",
        "new.npy",
        "--stack",
        "0",
        first="s.npy",
    )


def joins_by_name():
    np.savez("one.npz", w=A, b=A[0])
    np.savez("two.npz", b=-A[0], w=-A)
    np.savez("more.npz", w=A, b=A[0], extra=A)
    convert("one.npz", "two.npz", "out.npz", "--concatenate", "0", "--only", "w", "--flip", "1")
    expected = {"w": np.concatenate([A, -A])[:, ::-1], "b": np.concatenate([A[0], -A[0]])}
    assert_same(np.load("out.npz"), {name: array.copy() for name, array in expected.items()})
    check("one.npz more.npz a.npy out.npy --stack 0 --name w", np.stack([A] * 3))
    refused('"extra" is not in the first', "more.npz", "new.npz", "--stack", "0", first="one.npz")
    refused(
        'one.npz: no array is named "extra"', "one.npz", "new.npz", "--stack", "0", first="more.npz"
    )


if __name__ == "__main__":
    np.save("a.npy", A)
    np.save("order.npy", ORDER)
    steps()
    joins()
    joins_by_name()
