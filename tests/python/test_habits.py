"""What Python's programs expect of a sequence."""

import operator
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import restride as rs
from support import arrays, assert_same, counting, filled, keys

FORMS = {"[]": lambda v: v, "oindex": lambda v: v.oindex, "flat": lambda v: v.flat}
OPERATORS = "iadd isub imul imatmul itruediv ifloordiv imod ipow iand ior ixor ilshift irshift"


@given(arrays(), st.data())
def test_a_key_gives_a_value_where_numpy_gives_one(a, data):
    key = data.draw(keys(a.shape))
    try:
        expected = a[key]
    except IndexError:
        return
    found = rs.view(a)[key]
    assert type(found) is (rs.View if isinstance(expected, np.ndarray) else type(expected))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("integer", [int, np.uint8, np.array], ids=["int", "scalar", "0-d"])
@pytest.mark.parametrize("dtype", [">i4", "f2", "?", "c8", "U3", "M8[s]", "i2,f4", "V3"])
def test_a_swap_swaps(form, integer, dtype):
    a = filled(5, dtype)
    expected, v, first, last = a[[4, 1, 2, 3, 0]], FORMS[form](rs.view(a)), integer(0), integer(4)
    v[first], v[last] = v[last], v[first]
    assert_same(a, expected)


@pytest.mark.parametrize("form", FORMS)
def test_an_ellipsis_keeps_one_element_live(form):
    a = counting(3)
    value, live = FORMS[form](rs.view(a))[1], FORMS[form](rs.view(a))[1, ...]
    live.add(10)
    a += 100
    assert (value, live.shape, live.item(), live[()]) == (1, (), 111, 111)


@pytest.mark.parametrize("shape", [(50,), (9, 2)])
def test_random_shuffle_does_what_it_does_to_an_array(shape):
    found, expected = counting(*shape), counting(*shape)
    random.Random(1).shuffle(rs.view(found))
    random.Random(1).shuffle(expected)
    assert_same(found, expected)


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
def test_numpy_shuffles_the_elements(generator):
    found, expected = counting(10, 5), counting(50)
    generator(1).shuffle(rs.view(found).flat)
    generator(1).shuffle(expected)
    assert_same(found.ravel(), expected)


def test_iteration_gives_values(folder):
    a = counting(2, 2)
    np.save("a.npy", a)
    view = rs.view(a)
    lists = [list(view[1]), list(reversed(view[1])), list(view.T.flat), list(rs.open("a.npy")[1])]
    a[...] = 0
    assert lists == [[2, 3], [3, 2], [0, 2, 1, 3], [2, 3]]
    assert {type(value) for values in lists for value in values} == {a.dtype.type}


@pytest.mark.parametrize("name", ["int64", "bfloat16", "float8_e5m2"])
def test_an_element_of_a_tensor_is_a_copied_tensor(torch, name):
    tensor = torch.arange(8).to(getattr(torch, name))
    view, expected = rs.view(tensor), list(range(8))
    first = view[torch.tensor(0)]
    random.Random(1).shuffle(view)
    random.Random(1).shuffle(expected)
    assert tensor.float().tolist() == expected
    assert (type(first), first.shape, first.dtype) == (torch.Tensor, (), tensor.dtype)
    assert first.item() == 0


def test_an_element_of_a_jax_array_is_one(jax):
    element = rs.view(jax.numpy.arange(3))[2]
    assert isinstance(element, jax.Array)
    assert element == 2


def test_a_write_to_a_field_of_an_element_does_not_vanish():
    view = rs.view(np.zeros(2, "i4,f4"))
    with pytest.raises(ValueError, match="read-only"):
        view[0]["f0"] = 1


@pytest.mark.parametrize("take", [bytearray, memoryview])
def test_a_view_is_not_taken_for_bytes(take):
    for a in np.array([1, 2], "i4"), counting(2, 2), np.array(1.5):
        with pytest.raises(TypeError, match=r"tobytes\(\)"):
            take(rs.view(a))


@pytest.mark.parametrize("name", OPERATORS.split())
@pytest.mark.parametrize("wrap", [np.array, rs.view, np.ndarray.tolist])
def test_an_operator_in_place_writes_through(name, wrap):
    found = counting(2, 2).astype(float if name == "itruediv" else int) + 5
    expected, view, other = found.copy(), rs.view(found).T, counting(2, 2) + 1
    assert getattr(operator, name)(view, wrap(other)) is view
    getattr(operator, name)(expected.T, other)
    assert_same(found, expected)


def test_an_operator_through_a_key_is_numpys(torch):
    a, tensor = counting(4), torch.zeros(2)
    for array in rs.view(a), (expected := counting(4)):
        array[0] += 5
        array[[1, 1, 2]] *= 3
        array[1:] -= array[:-1]
        with pytest.raises(TypeError, match="cast"):
            array += 0.5
    assert_same(a, expected)
    view = rs.view(tensor)
    view += torch.tensor([1, 2.0])
    view[0] += 1
    assert tensor.tolist() == [2, 2]
    view = view.astype("f8")
    with pytest.raises(ValueError, match="read-only"):
        view += np.ones(2)


def test_flat_compares_its_elements():
    assert (rs.view(counting(2, 2)).T.flat == 2).tolist() == [False, True, False, False]
