"""Attempts to reach memory that is not a view's own. Each must get the right values or an error."""

import gc
import mmap
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import restride as rs
from support import assert_same, counting

MOST, LEAST = sys.maxsize, -sys.maxsize - 1


@pytest.mark.parametrize("stride", [MOST, LEAST, 1 << 62, -(1 << 62)])
def test_extreme_strides_are_refused_unless_never_taken(stride):
    a = counting(4)
    assert rs.view(as_strided(a, (1, 4), (stride, 8))).flip().T.tolist() == [[3], [2], [1], [0]]
    assert rs.view(as_strided(a, (0, 9), (8, stride))).T.copy().shape == (9, 0)
    with pytest.raises(ValueError, match="overflows"):
        rs.view(as_strided(a, (3, 3), (stride, stride)))


@pytest.mark.parametrize("far", [MOST, LEAST, MOST - 1, 1 << 61, 1 << 100, -(1 << 100)])
def test_extreme_slices_are_numpys(far):
    a = counting(2, 3).T
    for key in [slice(None, None, far), slice(far, None, -1), slice(-far, far, far)]:
        assert_same(rs.view(a)[key, key], a[key, key])
        assert_same(rs.view(a).reshape(-1)[key], a.reshape(-1)[key])
    for key in [far, [far], (0, [0, far])]:
        with pytest.raises((IndexError, OverflowError)):
            rs.view(a)[key]


def test_an_empty_axis_beside_huge_ones():
    a = np.empty((1 << 31, 0, 1 << 29), "u1")
    view = rs.view(a)
    view[[0, -1, 0], :, ::-3] = 1
    assert view.roll(5, 0).T.copy().shape == a.T.shape
    assert view.sum((0, 2)).shape == (0,)
    assert rs.concatenate([view, view]).shape == (1 << 32, 0, 1 << 29)
    for too_large in [lambda: view.astype("c16").copy(), lambda: view.sum(1)]:
        with pytest.raises((ValueError, MemoryError)):
            too_large()


def test_a_broadcast_too_large_to_store_is_still_indexed():
    view = rs.view(counting(3)).broadcast_to((1 << 30, 1 << 29, 3)).T.reshape(-1)
    assert view[[0, (1 << 59) - 1, 1 << 59, -1]].tolist() == [0, 0, 1, 2]
    with pytest.raises((ValueError, MemoryError)):
        view.copy()


def test_an_array_whose_layout_changes_leaves_its_view_as_it_was():
    a = counting(2, 3).copy()
    view = rs.view(a).T
    a.resize((6,), refcheck=False)
    assert view.tolist() == [[0, 3], [1, 4], [2, 5]]


@pytest.mark.parametrize("part", [slice(None), slice(None, None, -2)])
def test_an_array_that_moves_is_noticed(part):
    a = np.arange(1000)
    view, index = rs.view(a[part]), rs.view(a[part])[:2]
    a.resize(3, refcheck=False)
    uses = [view.copy, view.sum, view.tolist, lambda: view.add(1), lambda: rs.view(a)[index]]
    for use in [*uses, lambda: np.asarray(view, copy=False), lambda: rs.stack([view])]:
        with pytest.raises(BufferError, match="resized"):
            use()


@pytest.mark.parametrize("length", [4, 100])
def test_an_array_that_gets_new_memory_at_the_old_address_is_noticed(length):
    """`__setstate__` frees the memory, and NumPy hands the same block out again, unreversed."""
    a = np.arange(length)[::-1]
    view = rs.view(a)
    a.__setstate__((1, (length,), a.dtype, False, bytes(a.nbytes)))
    with pytest.raises(BufferError):
        view.copy()


def test_an_index_that_resizes_the_array_is_noticed():
    a = np.arange(1000)

    class Hostile:
        def __index__(self):
            a.resize(1, refcheck=False)
            return 999

    with pytest.raises(BufferError, match="resized"):
        rs.view(a)[Hostile()] = 1


def test_a_value_that_resizes_the_array_is_noticed():
    a = np.arange(1000)

    class Hostile:
        def __array__(self, dtype=None, copy=None):
            a.resize(1, refcheck=False)
            return np.ones(1000, int)

    with pytest.raises(BufferError, match="resized"):
        rs.view(a)[:] = Hostile()


def test_a_mapping_cannot_be_closed_under_a_view():
    memory = mmap.mmap(-1, 4096)
    shared = np.asarray(rs.view(memory)[::-2], copy=False)
    gc.collect()
    with pytest.raises(BufferError):
        memory.close()
    assert not shared.any()


def test_an_array_that_becomes_read_only_is_no_longer_written():
    a = np.zeros(3)
    view = rs.view(a)
    a.flags.writeable = False
    for write in [lambda: view.add(1), lambda: rs.view(np.ones(3)).copy(out=view)]:
        with pytest.raises(ValueError, match="read-only"):
            write()
    assert not np.asarray(view, copy=False).flags.writeable
    assert not a.any()


def test_pointers_are_never_moved_as_bytes():
    for dtype in [object, [("a", "i4"), ("b", object, 2)], np.dtypes.StringDType()]:
        with pytest.raises(TypeError):
            rs.view(np.zeros(2, dtype))
        with pytest.raises(TypeError):
            rs.view(np.ones(2, f"V{np.dtype(dtype).itemsize}")).copy(out=np.zeros(2, dtype))
        with pytest.raises(TypeError):
            rs.view(np.ones(2, f"V{np.dtype(dtype).itemsize}")).astype(dtype)


@pytest.mark.parametrize("values", [[1, 1 << 40, -2, 1 << 16, 3], [True, False]])
def test_an_index_that_another_thread_changes_stays_in_bounds(values):
    # So long an index is read without the GIL.
    length = 1 << 16 if len(values) > 2 else 1 << 19
    padded = np.zeros((3, length), "u1")
    padded[1] = 1
    index, done = np.zeros(length, type(values[0])), threading.Event()

    def change():
        while not done.is_set():
            for value in values:
                index[:: length // 600] = value

    interval, other = sys.getswitchinterval(), threading.Thread(target=change)
    sys.setswitchinterval(1e-4)
    other.start()
    try:
        for _ in range(40):
            try:
                picked = rs.view(padded[1])[index]
            except IndexError:
                continue
            assert picked.copy().all()
            picked[...] = 1
    finally:
        done.set()
        other.join()
        sys.setswitchinterval(interval)
    assert not padded[::2].any()


def test_threads_share_a_view_and_write_interleaved_columns():
    source = counting(300, 400).astype("u2")
    view, out = rs.view(source).T.astype("u4"), np.zeros((400, 300, 6), "u4")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda k: [rs.view(out)[..., k].add(view) for _ in range(k + 1)], range(6)))
    assert_same(out, source.T[..., None] * np.arange(1, 7, dtype="u4"))
