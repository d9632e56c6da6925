"""Views as pickles: a path and steps for a file, and the elements for memory."""

import copy
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import restride as rs
from support import DESCRIBED, arrays, assert_same, counting, filled, run_python, touch
from test_chains import draw_chain
from test_open import saved

pytestmark = pytest.mark.usefixtures("folder")


def again(view):
    return pickle.loads(pickle.dumps(view))


@settings(max_examples=settings().max_examples // 2)
@given(arrays(), st.data())
def test_a_chain_on_a_file_is_repeated(a, data):
    view, expected = draw_chain(data.draw, saved(a), a)
    assert_same(again(again(view)), expected)


STEPS = {
    "T": lambda v: v.T.T.transpose(),
    "reshape": lambda v: v.T.reshape(6, -1, order="A")[0, :1].reshape(()),
    "oindex": lambda v: v.oindex[[1, 0], np.array([True, False, True]), ::-1],
    "flat": lambda v: v.T.flat[np.array([[-3, 9]], "i1")].flat[1:],
    "nothing": lambda v: v[[]][:, np.zeros(3, bool)],
    "take": lambda v: v.take([-70, 99], mode="wrap").take([True, False, True]).take(2),
    "element": lambda v: v.flat[7, ...][None].oindex[0, ...],
    "take_along_axis": lambda v: v.take_along_axis(np.array([5, 1], ">u2"), None),
    "roll": lambda v: v.roll((2**62, 2**62, 3)).roll(1, (0, 2)),
    "rearrange": lambda v: v.rearrange("a b (order self) -> self a (b order)", order=2, self=2),
    "affine": lambda v: v.astype(">f8").affine([1, 0.1, 3], -0.0, 1).T.affine(0.3, np.inf),
    "conj": lambda v: v.astype("f4").astype("bfloat16").astype("c8").conj(),
}


@pytest.mark.parametrize("name", STEPS)
def test_each_step_is_repeated(name):
    view = STEPS[name](saved(counting(2, 3, 4)))
    assert_same(again(view), view)


@pytest.mark.parametrize("dtype", DESCRIBED, ids=str)
def test_the_arguments_of_open_are_kept(dtype):
    a = filled((3, 2), dtype)
    np.savez("two.npz", other=0, a=a)
    Path("raw").write_bytes(b"abc" + a.tobytes())
    for view in rs.open("two.npz", "a"), rs.open(b"raw", dtype=dtype, shape=(-1, 2), offset=3):
        assert again(view).dtype == dtype
        assert np.array_equal(again(view.T), a.T)


def test_a_pickle_holds_index_arrays_as_they_were_and_no_data():
    a, picks = counting(1000, 100), np.array([7, 3, 900])
    view = saved(a)[picks][:, saved(a[0] % 3 == 0, "mask.npy")]
    picks[:] = 0
    Path("mask.npy").unlink()
    assert len(pickle.dumps(view)) < 1000
    assert_same(again(view), a[[7, 3, 900]][:, ::3])


def test_another_process_reads_it_from_another_folder():
    pickled = pickle.dumps(saved(counting(2, 3)).T[[2, 0]])
    code = f"import os, pickle; os.chdir('..'); print(pickle.loads({pickled!r}).tolist())"
    assert run_python(code) == "[[2, 5], [0, 3]]"


def test_the_form_never_changes():
    """A stored pickle is this call, and every later release must take it."""
    view = saved(counting(4, 6)).T[1:, None].oindex[[2, 0, 1], ...].reshape(3, 4, order="F")
    status = Path("a.npy").stat()
    steps = [
        ("transpose", (), {}),
        ("[]", (slice(1, None), None), {}),
        ("oindex", (np.array([2, 0, 1]), ...), {}),
        ("reshape", ((3, 4),), {"order": "F"}),
    ]
    fields = (str(Path("a.npy").absolute()), {}, (status.st_size, status.st_mtime_ns), steps)
    np.testing.assert_equal(view.__reduce__()[1], fields)
    assert pickle.dumps(view, 0).startswith(b"crestride\n_restore\n")
    assert_same(rs._restore(*fields), counting(4, 6).T[[3, 1, 2]])
    assert_same(rs._restore(counting(3)), counting(3))


@pytest.mark.parametrize(
    "change",
    [
        lambda: np.save("a.npy", counting(4) + 1),
        lambda: rs.view(counting(4) + 1).save("a.npy", force=True),
        lambda: os.truncate("a.npy", 20),
    ],
    ids=["rewritten", "replaced", "cut"],
)
def test_a_file_that_changed_since_open_is_an_error(change):
    view = saved(counting(4))
    before = pickle.dumps(view)
    change()
    touch("a.npy")
    for pickled in before, pickle.dumps(view[1:]):
        with pytest.raises(OSError, match=r"a\.npy.*changed"):
            pickle.loads(pickled)
    Path("a.npy").unlink()
    with pytest.raises(FileNotFoundError):
        pickle.loads(before)


def test_a_very_long_chain():
    view = saved(counting(5))
    for _ in range(50_001):
        view = view.flip()
    assert_same(again(view), counting(5)[::-1])


def test_a_view_of_memory_pickles_its_own_elements_alone():
    a = counting(1000, 100)
    view = rs.view(a)[[5, 1], :3].T
    assert len(pickle.dumps(view)) < 1000
    shallow, deep, loaded = copy.copy(view), copy.deepcopy(view), again(view)
    expected = view.copy()
    a[:] = 0
    assert isinstance(loaded, rs.View)
    assert_same(loaded, expected)
    assert_same(deep, expected)
    assert_same(shallow, 0 * expected)
