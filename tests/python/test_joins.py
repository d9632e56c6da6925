"""Lazy joins and pads of memory. `test_chains` draws them among its random steps."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import restride as rs
from support import NATIVE, NUMERIC, OPAQUE, arrays, assert_same, counting, filled, keys, live
from test_chains import MODES, draw_chain

small = st.integers(0, 4)


@st.composite
def joins(draw, dtypes=NUMERIC):
    """Parts that each have a layout of their own, and the axis along which they differ."""
    shape = draw(st.lists(st.integers(1, 4), min_size=1, max_size=3))
    axis = draw(st.integers(0, len(shape) - 1))
    shapes = small.map(lambda length: (*shape[:axis], length, *shape[axis + 1 :]))
    return draw(st.lists(arrays(dtypes, shapes), min_size=1, max_size=5)), axis


@given(joins(), st.data())
def test_steps_follow_a_join_of_mixed_parts(join, data):
    view, expected = rs.View.concatenate(*join), np.concatenate(*join)
    assert_same(view, expected)
    assert_same(*draw_chain(data.draw, view, expected))


def test_the_dtype_is_numpys():
    for a, b in itertools.product(NATIVE, repeat=2):
        parts = filled(2, a), filled(3, b)
        assert_same(rs.View.concatenate(parts), np.concatenate(parts))


@pytest.mark.parametrize("dtype", OPAQUE, ids=str)
def test_opaque_elements(dtype):
    a, b = filled((2, 3), dtype), filled((2, 3), dtype, 1)
    assert_same(rs.View.stack([a, b], 1).T, np.stack([a, b], 1).T)
    assert_same(rs.view(a).pad(2, "edge"), a[np.ix_([0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 2, 2, 2])])


def test_a_join_is_live_and_holds_its_parts():
    a = counting(3)
    view = rs.View.concatenate(part for part in [a, [7, 8], rs.view(a).flip()])
    a[0] = 5
    del a
    assert view.tolist() == [5, 1, 2, 7, 8, 2, 1, 5]


def test_no_axis_flattens():
    parts = [counting(2, 3).T, counting(2, 3).T + 6, counting(2)]
    assert_same(rs.View.concatenate(parts, None), np.concatenate(parts, None))


@given(st.lists(st.tuples(small, small), min_size=1, max_size=40), st.integers(-3, 2), st.data())
def test_ragged_parts_are_filled_at_their_ends(shapes, axis, data):
    parts = [filled(shape, "i2", seed) for seed, shape in enumerate(shapes)]
    longest = np.max(shapes, 0)
    padded = [np.pad(a, [(0, n) for n in longest - a.shape], constant_values=-1) for a in parts]
    view, expected = rs.View.stack(parts, axis, fill=-1), np.stack(padded, axis)
    assert_same(view, expected)
    assert_same(*draw_chain(data.draw, view, expected))


@pytest.mark.parametrize(
    "blocks",
    [
        lambda a: a,
        lambda a: [1, 2.5, a[0]],
        lambda a: [[a, a[:, :1]], [a[0], 7]],
        lambda a: [[[a]], [[a.astype("f4")]]],
    ],
)
def test_block(blocks):
    a = counting(2, 3)
    assert_same(rs.View.block(blocks(a)), np.block(blocks(a)))


@pytest.mark.parametrize(
    ("blocks", "error"), [([1, [2]], ValueError), ([[]], ValueError), ([(1, 2)], TypeError)]
)
def test_block_refuses_what_numpy_does(blocks, error):
    for block in np.block, rs.View.block:
        with pytest.raises(error):
            block(blocks)


@pytest.mark.parametrize("mode", ["constant", *MODES])
@pytest.mark.parametrize(
    "widths",
    [1, (11, 2), [(3,)], ((0, 9), (2, 0)), [[1], [2]], np.uint8(2), np.array([1, 0])],
    ids=str,
)
def test_each_way_to_give_widths(widths, mode):
    a = counting(2, 3) + 1
    assert_same(rs.view(a).pad(widths, mode), np.pad(a, np.asarray(widths, int), mode))


@pytest.mark.parametrize(
    "values", [7, -0.5, np.nan, np.float16(3), (1, 2), ((1, 2), (3, 4))], ids=str
)
def test_each_way_to_give_constants(values):
    a = counting(2, 3).astype(">f4")
    assert_same(rs.view(a).pad(2, constant_values=values), np.pad(a, 2, constant_values=values))


def test_element_work_before_a_pad_leaves_the_margins_alone():
    view = rs.view(np.ones(2, "u1")).astype("f4")
    assert view.affine(2, 1).pad(1).tolist() == [0, 3, 3, 0]
    assert view.pad(1).affine(2, 1).tolist() == [1, 3, 3, 1]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda v: rs.View.concatenate([]), ValueError, "at least one"),
        (lambda v: rs.View.concatenate([v, v, v.T]), ValueError, r"part 2.*3, 2.*2, 3"),
        (lambda v: rs.View.stack([v, v[0]], fill=0), ValueError, r"part 1.*3.*2, 3"),
        (lambda v: rs.View.stack([v, v[:1]]), ValueError, r"part 1.*1, 3.*2, 3"),
        (lambda v: rs.View.stack([v], 3), np.exceptions.AxisError, "3"),
        (lambda v: rs.View.stack([v, v[:1]], fill=[1, 2]), ValueError, "scalar"),
        (lambda v: rs.View.stack([v.astype("u1")], fill=-1), OverflowError, "-1"),
        (
            lambda v: rs.View.concatenate([v, np.zeros((1, 3), "M8[s]")]),
            TypeError,
            "[Dd]ate[Tt]ime",
        ),
        (lambda v: v.pad(-1), ValueError, "negative"),
        (lambda v: v.pad(1.5), TypeError, "integral"),
        (lambda v: v.pad([(1, 1)] * 3), ValueError, "3"),
        (lambda v: v.pad(1, "mean"), ValueError, "reflect"),
        (lambda v: v.pad(1, "edge", constant_values=1), ValueError, "constant_values"),
        (lambda v: v[:0].pad(1, "wrap"), ValueError, "axis 0 is empty"),
        (lambda v: v.pad(2**62), ValueError, "large"),
        (lambda v: v.tile(-1), ValueError, "negative"),
        (lambda v: v.repeat([1, 2], 1), ValueError, "2 counts.*length 3"),
        (lambda v: v.repeat(-1), ValueError, "negative"),
        (lambda v: v.rot90(1, (0, 0)), ValueError, "ax"),
        (lambda v: v.split(2, 1), ValueError, "equal sections"),
        (lambda v: v.windows(2, step=0), ValueError, "step"),
        (lambda v: v.windows((2, 2), 0), ValueError, "an axis for each size"),
    ],
)
def test_errors_name_their_cause(call, error, message):
    with pytest.raises(error, match=message):
        call(rs.view(counting(2, 3)))


@pytest.mark.parametrize("cuts", [3, [1, 4], [4, 1, 99], [-2], []], ids=str)
def test_split(cuts):
    a = counting(2, 6)
    for part, expected in zip(rs.view(a).split(cuts, -1), np.split(a, cuts, -1), strict=True):
        assert isinstance(part, rs.View)
        assert_same(part, expected)


def test_windows_over_several_axes():
    a = counting(7, 9, 2)
    view = rs.view(a).windows((3, 4), (0, 1), step=(2, 3))
    assert_same(view, sliding_window_view(a, (3, 4), (0, 1))[::2, ::3])
    assert_same(
        rs.view(a).windows(2, (1, 0), step=2), sliding_window_view(a, (2, 2), (1, 0))[::2, ::2]
    )


def test_disjoint_windows_are_writable_and_others_take_add():
    a = np.zeros(7, int)
    rs.view(a).windows(2, step=3)[...] = [[1, 2], [3, 4]]
    assert a.tolist() == [1, 2, 0, 3, 4, 0, 0]
    overlapping = rs.view(a).windows(3, step=2)
    with pytest.raises(ValueError, match="overlap"):
        overlapping[...] = 0
    overlapping.add(10)
    assert a.tolist() == [11, 12, 20, 13, 24, 10, 10]


def test_overlap_add_through_a_join():
    parts, frames = [np.zeros(n) for n in (5, 1, 14)], filled((5, 8), "f8").round()
    rs.View.concatenate(parts).windows(8, step=3).add(frames)
    expected = np.zeros(20)
    for start, frame in zip(range(0, 20, 3), frames, strict=False):
        expected[start : start + 8] += frame
    assert_same(np.concatenate(parts), expected)


@given(joins([np.dtype("i4")]), st.booleans(), st.data())
def test_writes_reach_the_parts(join, adds, data):
    expected, view = np.concatenate(*join), rs.View.concatenate(*join)
    key = data.draw(keys(view.shape))
    try:
        values = filled(np.shape(expected[key]), "i4", 9)
    except IndexError:
        return
    if adds:
        np.add.at(expected, key, values)
        live(view, key).add(values)
    else:
        expected[key] = view[key] = values
    assert_same(np.concatenate(*join), expected)


def test_a_join_may_be_written_from_itself():
    a, b = counting(3), counting(4) + 3
    view = rs.View.concatenate([a, b])
    view[...] = view.flip()
    assert [*a, *b] == [6, 5, 4, 3, 2, 1, 0]
    rs.View.concatenate([b[2:], b[:2]]).copy(out=b)
    assert b.tolist() == [1, 0, 3, 2]
    rs.view(counting(7)).copy(out=view)
    view *= 2
    assert [*a, *b] == [0, 2, 4, 6, 8, 10, 12]


def test_a_part_whose_strides_interleave_is_writable():
    a, b = np.zeros(8, "u1"), np.zeros((1, 3), "u1")
    rs.View.concatenate([np.lib.stride_tricks.as_strided(a, (2, 3), (3, 2)), b])[...] = 1
    assert (a.tolist(), b.tolist()) == ([1, 0, 1, 1, 1, 1, 0, 1], [[1, 1, 1]])


def test_interleaved_parts_do_not_overlap():
    a = np.zeros((3, 2), int)
    rs.View.concatenate([a[:, 1], a[:, 0]])[...] = counting(6)
    assert a.tolist() == [[3, 0], [4, 1], [5, 2]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda a: rs.View.concatenate([a[:3], a[2:]]), "overlap"),
        (lambda a: rs.View.concatenate([a, np.zeros(2, "i1")]), "another element type"),
        (lambda a: rs.View.concatenate([a, np.broadcast_to(0, 1)]), "read-only"),
        (lambda a: rs.View.stack([a[:1], a[1:]], fill=0), "padding"),
        (lambda a: rs.view(a).pad(1), "padding"),
        (lambda a: rs.view(a).pad(1, "wrap"), "overlap"),
        (lambda a: rs.view(a).tile(2), "read-only"),
        (lambda a: rs.view(a).repeat(2), "read-only"),
    ],
)
def test_what_cannot_be_written_is_left_as_it_was(make, message):
    a = counting(5)
    view = make(a)
    with pytest.raises(ValueError, match=message):
        view[...] = 9
    with pytest.raises(ValueError, match=message):
        view += 1
    assert_same(a, counting(5))


@pytest.mark.parametrize("name", ["sum", "min", "max", "mean"])
@pytest.mark.parametrize("axis", [None, 0, (1, 2)])
def test_reductions(name, axis):
    parts = [filled((300, 40), "i2", seed) for seed in range(30)]
    view = rs.View.stack(parts).pad(((0, 0), (3, 3), (0, 1)), "reflect")
    expected = np.pad(np.stack(parts), ((0, 0), (3, 3), (0, 1)), "reflect")
    np.testing.assert_allclose(getattr(view, name)(axis), getattr(expected, name)(axis), 1e-12)


def test_a_join_as_an_index_as_a_pickle_and_in_dask(dask):
    a = counting(9)
    view = rs.View.concatenate([a[7:], a[:2]]).pad(1)
    assert rs.view(a * 2)[view].tolist() == [0, 14, 16, 0, 2, 0]
    assert_same(pickle.loads(pickle.dumps(view)), view)
    assert_same(view.to_dask(2).compute(), view)


def test_no_step_needs_memory_for_an_axis():
    view = rs.view(counting(3))
    for huge in view.tile(10**15), view.pad(10**15, "reflect"), view.repeat(10**15):
        joined = rs.View.concatenate([huge, huge]).fftshift().windows(10**14, step=10**13)
        assert_same(joined[0, :5], np.asarray(huge[:5]))


def test_appending_has_no_limit_and_other_nesting_a_clear_one():
    view = rs.view(counting(1))
    for number in range(1, 1000):
        view = rs.View.concatenate([view, [number]])
    assert_same(view, counting(1000))

    def nest():
        padded = view
        for _ in range(100):
            padded = padded.pad(1)

    with pytest.raises(ValueError, match="64 deep"):
        nest()


def test_many_alike_parts_make_no_python_objects():
    parts = list(counting(50_000, 4))
    tracemalloc.start()
    joined = rs.stack(parts)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_same(joined, counting(50_000, 4))
    assert peak < joined.nbytes + 16 * len(parts)


@pytest.mark.parametrize(("dtype", "fill"), [("i8", 0), ("f4", 1.5), ("?", True), ("S3", b"ab")])
@pytest.mark.parametrize("threads", [1, 3])
def test_many_rows_that_lie_end_to_end(dtype, fill, threads):
    rng = np.random.default_rng(0)
    rows = [rng.integers(0, 3, (n, 2)).astype(dtype) for n in rng.integers(0, 90, 3000)]
    if dtype == "?":
        rows[7] = np.full((5, 2), 7, "u1").view("?")
    batch = np.full((len(rows), max(map(len, rows)), 2), fill, dtype)
    for line, row in zip(batch, rows, strict=True):
        line[: len(row)] = row.view("u1") != 0 if dtype == "?" else row
    joined = np.concatenate([line[: len(row)] for line, row in zip(batch, rows, strict=True)])
    for view, whole in (rs.View.stack(rows, fill=fill), batch), (rs.View.concatenate(rows), joined):
        for steps in [lambda a: a, lambda a: a.reshape(-1)[1001:-77], lambda a: a[5:].T]:
            assert steps(view).copy(threads=threads).tobytes() == steps(whole).tobytes()


def test_a_resized_part_is_refused():
    a = counting(4).copy()
    view = rs.View.concatenate([counting(4), a])
    a.resize(100_000, refcheck=False)
    with pytest.raises(BufferError, match="resized"):
        view.copy()


def test_tensors_among_other_parts(torch):
    t, a = torch.arange(12).reshape(6, 2), counting(2) - 5
    parts = [
        t[0],
        t[1],
        a,
        t[2],
        rs.view(a).flip(),
        t[3],
        t[4:, 1],
        t[4:, 0],
        t[5].int(),
        [1, 2],
        t[5],
    ]
    expected = np.stack([np.asarray(part) for part in parts])
    for joined in rs.View.stack(parts).copy(), rs.stack(parts):
        assert isinstance(joined, torch.Tensor)
        assert_same(joined, expected)


def test_a_write_through_a_join_reaches_autograd(torch):
    a, b = torch.zeros(2), torch.zeros(3)
    rs.View.concatenate([a, b])[...] = 1
    assert (a._version > 0, b._version > 0, a.sum() + b.sum()) == (True, True, 5)
    with pytest.raises(BufferError, match="grad"):
        rs.View.stack([a, torch.zeros(2, requires_grad=True)])[...] = 2


def test_unusual_tensors_in_a_join(torch):
    z = torch.tensor([1 + 2j, 3 - 1j])
    assert rs.stack([z, z.conj(), z]).tolist() == torch.stack([z, z.conj(), z]).tolist()
    parts = [z.imag, z.conj().imag, torch.zeros(0)]
    assert rs.concatenate(parts).tolist() == [2, -1, -2, 1]


@pytest.mark.parametrize("dtype", ["?", "u1", "f4"])
@pytest.mark.parametrize("widths", [(17, 40), (70, 1, 300), (20,) * 30, (5000, 9000)])
def test_parts_side_by_side_give_any_range_of_their_rows(dtype, widths):
    random = np.random.default_rng(0)
    parts = [random.integers(0, 2 if dtype == "?" else 99, (90, n)).astype(dtype) for n in widths]
    whole, joined = np.concatenate(parts, 1), rs.View.concatenate(parts, 1)
    assert np.array_equal(rs.concatenate(parts, 1), whole)
    row = sum(widths)
    for start, end in [(3, row - 3), (row - 1, 4 * row + 20), (2 * row, 89 * row)]:
        assert np.array_equal(joined.ravel()[start:end].copy(), whole.ravel()[start:end])
    assert np.array_equal(rs.stack([parts[0], parts[0][::-1].copy()], 1)[:, 1], parts[0][::-1])
