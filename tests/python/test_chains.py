"""Random chains of steps, beside the same steps taken eagerly by NumPy."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import restride as rs
from support import (
    NUMERIC,
    REAL,
    arrays,
    assert_same,
    counting,
    factorings,
    filled,
    keys,
    live,
    positions,
)

MODES = ["edge", "reflect", "symmetric", "wrap"]


def draw_step(draw, a):
    """A step that `a` allows, as a name, its arguments, and NumPy's function if it has no twin."""
    axis = draw(st.integers(-a.ndim, a.ndim - 1)) if a.ndim else None
    order = draw(st.permutations(range(a.ndim)))
    some = tuple(order[: draw(st.integers(0, a.ndim))])
    steps = {
        "transpose": lambda: [order],
        "reshape": lambda: [draw(factorings(a.size)), draw(st.sampled_from("CF"))],
        "flip": lambda: [draw(st.sampled_from([None, axis, some]))] if a.ndim else [],
        "squeeze": lambda: [
            draw(st.sampled_from([None, tuple(k for k in some if a.shape[k] == 1)]))
        ],
        "moveaxis": lambda: [some, draw(st.permutations(range(a.ndim)))[: len(some)]],
        "broadcast_to": lambda: [(2, *(3 if n == 1 else n for n in a.shape))],
        "__getitem__": lambda: [draw(keys(a.shape))],
        "expand_dims": lambda: [draw(st.integers(-a.ndim - 1, a.ndim))],
        "ravel": lambda: [draw(st.sampled_from("CF"))],
        "tile": lambda: [draw(st.lists(st.integers(0, 3), max_size=a.ndim + 1))],
    }
    if a.ndim and a.dtype.kind in "biufcM":
        modes = ["constant", *(MODES if a.size else [])]
        widths = st.tuples(*[st.tuples(*[st.sampled_from([0, 0, 1, 2, 7])] * 2)] * a.ndim)
        steps["pad"] = lambda: [draw(widths), draw(st.sampled_from(modes))]
        steps["concatenate"] = steps["stack"] = lambda: [axis, draw(st.integers(0, 2))]
    if a.ndim:
        length, few = a.shape[axis], st.sampled_from([(), (3,), (2, 2)])
        counts = st.integers(0, 3)
        along = tuple(2 if k == axis % a.ndim else n for k, n in enumerate(a.shape))
        steps |= {
            "swapaxes": lambda: [axis, order[0]],
            "roll": lambda: [draw(st.integers(-9, 9)), draw(st.sampled_from([None, axis, order]))],
            "take": lambda: [draw(positions(length, few)), axis],
            "windows": lambda: [draw(st.integers(0, length)), axis],
            "fftshift": lambda: [draw(st.sampled_from([None, axis, order]))],
            "ifftshift": lambda: [draw(st.sampled_from([None, axis, order]))],
            "repeat": lambda: [
                draw(counts | st.lists(counts, min_size=length, max_size=length)),
                axis,
            ],
        }
        if length:
            steps["digit_reverse"] = lambda: [draw(factorings(length)), axis]
        if length and 0 < a.size < 50:
            steps["take_along_axis"] = lambda: [draw(positions(length, along)), axis]
    if a.ndim > 1:
        steps["diagonal"] = lambda: [draw(st.integers(-3, 3)), *order[:2]]
        steps["rot90"] = lambda: [draw(st.integers(-5, 5)), order[:2]]
    name = draw(st.sampled_from(list(steps)))
    return name, steps[name]()


EAGER = {
    "__getitem__": lambda a, key: a[key],
    "windows": sliding_window_view,
    "fftshift": np.fft.fftshift,
    "ifftshift": np.fft.ifftshift,
    "concatenate": lambda a, axis, others: np.concatenate(parts(a, others), axis),
    "stack": lambda a, axis, others: np.stack(parts(a, others), axis),
    "digit_reverse": lambda a, radices, axis: a.take(counting(*radices).T.ravel(), axis),
}


def parts(a, others):
    return [a, a[::-1], a[..., ::-1]][: 1 + others]


def draw_chain(draw, view, a):
    for _ in range(draw(st.integers(1, 5))):
        name, args = draw_step(draw, a)
        try:
            stepped = (EAGER.get(name) or getattr(np, name))(a, *args)
        except IndexError:
            with pytest.raises(IndexError):
                getattr(view, name)(*args)
            continue
        if stepped.size > 2000:
            break
        a = np.asarray(stepped, a.dtype)
        if name == "reshape":
            view = view.reshape(args[0], order=args[1])
        elif name in ("concatenate", "stack"):
            view = getattr(rs.View, name)(parts(view, args[1]), args[0])
            # NumPy joins in the machine's byte order.
            a = a.astype(stepped.dtype)
        elif name == "__getitem__" and not a.ndim:
            view = live(view, *args)
        else:
            view = getattr(view, name)(*args)
    return view, a


@given(arrays(), st.sampled_from("CF"), st.data())
def test_a_chain_gives_numpys_result(a, order, data):
    view, expected = draw_chain(data.draw, rs.view(a), a)
    assert (view.shape, view.ndim, view.size) == (expected.shape, expected.ndim, expected.size)
    assert (view.nbytes, view.itemsize) == (expected.nbytes, a.itemsize)
    assert view.dtype == expected.dtype
    copy = view.copy(order=order)
    assert_same(copy, expected)
    assert copy.flags[order]
    assert copy.flags.owndata


@given(arrays(), st.data())
def test_out_may_have_any_layout(a, data):
    view, expected = draw_chain(data.draw, rs.view(a), a)
    out = data.draw(arrays([view.dtype], st.just(view.shape)))
    assert view.copy(out=out) is out
    assert_same(out, expected)


@given(arrays(REAL), st.sampled_from(["f4", "f8"]), st.data())
def test_factors_follow_their_axis_through_later_steps(a, dtype, data):
    a = np.atleast_1d(a)
    axis = data.draw(st.integers(0, a.ndim - 1))
    scale, offset = (filled(a.shape[axis], dtype, seed) for seed in (1, 2))
    line = (-1,) + (1,) * (a.ndim - 1 - axis)
    eager = a.astype(dtype) * scale.reshape(line) + offset.reshape(line)
    assert_same(*draw_chain(data.draw, rs.view(a).astype(dtype).affine(scale, offset, axis), eager))


@pytest.mark.parametrize("source", NUMERIC, ids=str)
def test_every_cast_gives_numpys_values(source):
    a = filled((9, 37), source)
    for target in NUMERIC:
        if source.kind == "c" and target.kind != "c":
            with pytest.raises(TypeError, match="imaginary"):
                rs.view(a).astype(target)
        else:
            assert_same(rs.view(a).T.astype(target).copy(), a.T.astype(target))


def test_conj():
    a = filled((3, 4), "c8")
    assert_same(rs.view(a).T.conj().copy(), a.T.conj())


@given(st.lists(st.integers(1, 4), min_size=1, max_size=5), st.data())
def test_rearrange_agrees_with_einops(einops, lengths, data):
    sizes = dict(zip("abcde", lengths, strict=False))

    def grouped(names):
        cuts = sorted(data.draw(st.lists(st.integers(0, len(names)), max_size=3)))
        return [names[i:j] for i, j in zip([0, *cuts], [*cuts, len(names)], strict=True)]

    left, right = grouped(list(sizes)), grouped(data.draw(st.permutations(list(sizes))))
    rest = data.draw(st.sampled_from([(), (2,), (3, 2)]))
    sides = [" ".join(f"({' '.join(group)})" for group in side) for side in (left, right)]
    pattern = f"{sides[0]} ... -> ... {sides[1]}"
    a = counting(*(math.prod(sizes[name] for name in group) for group in left), *rest)
    known = {name: sizes[name] for group in left for name in group[1:]}
    assert_same(rs.view(a).rearrange(pattern, **known), einops.rearrange(a, pattern, **known))


@pytest.mark.parametrize(
    "step",
    [
        lambda a: a.T,
        lambda a: a.transpose(),
        lambda a: a.transpose(None),
        lambda a: a.transpose(np.array([2, 0, 1])),
        lambda a: a.transpose(np.int8(-1), 0, 1),
        lambda a: a.reshape(-1),
        lambda a: a.reshape(4, -1),
        lambda a: a.T.reshape(4, -1, order="A"),
        lambda a: a.diagonal(),
        lambda a: a.take([5, -1]),
        lambda a: a.take([], 1),
        lambda a: a.take([True, False, True], 1),
        lambda a: a.take([-7, 1, 9], 2, mode="wrap"),
        lambda a: a.take([-7, 1, 99], mode="clip"),
        lambda a: a.take([1, 0], 0, out=np.empty((2, 3, 4), int)),
        lambda a: a.astype(float, copy=False, casting="safe"),
        lambda a: a.astype(None),
        np.transpose,
        np.squeeze,
        lambda a: a.repeat(2),
        lambda a: a.repeat([2], -1),
        lambda a: a.repeat(np.array([300, 0, 129]), 1),
        lambda a: a.ravel(),
        lambda a: np.reshape(a, (6, 4)),
        lambda a: np.take(a, [1], axis=1),
    ],
)
def test_numpys_ways_to_spell_a_step(step):
    a = counting(2, 3, 4)
    assert_same(step(rs.view(a)), step(a))


def test_steps_whose_axis_is_optional():
    a, picks = counting(2, 3), np.array([[2, 0], [1, 1]])
    assert_same(rs.view(a).take_along_axis(picks), np.take_along_axis(a, picks, -1))
    assert_same(rs.view(a).take_along_axis(picks[0], None), np.take_along_axis(a, picks[0], None))
    assert_same(rs.view(a).roll((1, 2), (0, 1)), np.roll(a, (1, 2), (0, 1)))
    assert_same(rs.view(a).roll((1, 3), 1), np.roll(a, (1, 3), 1))
    assert_same(rs.view(a).roll((1, 3)), np.roll(a, (1, 3)))


def test_rank_64():
    a = counting(*[2] * 10, *[1] * 54)
    assert_same(rs.view(a).T.copy(), a.T)
