"""Buffers and DLPack capsules, and how long their memory lives."""

import array
import ctypes
import mmap
import weakref

import numpy as np
import pytest

import restride as rs
from support import NATIVE, assert_same, capsule_address, counting, filled


class Exporter:
    """Has nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class LegacyExporter(Exporter):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class EditedExporter(Exporter):
    """Sets one field of the `DLManagedTensorVersioned`, as another producer might have."""

    def __init__(self, array, offset, value):
        self.array, self.offset, self.value = array, offset, value

    def __dlpack__(self, **options):
        capsule = super().__dlpack__(**options)
        start = capsule_address(capsule)
        type(self.value).from_address(start + self.offset).value = self.value.value
        return capsule


MAJOR, DEVICE, RANK, CODE, BITS, STRIDES, BYTE_OFFSET = 0, 40, 48, 52, 53, 64, 72


@pytest.mark.parametrize("exporter", [Exporter, LegacyExporter])
@pytest.mark.parametrize("dtype", NATIVE, ids=str)
def test_dlpack_is_read_in_place(exporter, dtype):
    a = np.zeros((4, 6), dtype)[::-1, 1::2]
    view = rs.view(exporter(a))
    a[...] = filled(a.shape, dtype)
    assert_same(view.T.copy(), a.T)


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_dlpack_of_one_element_and_of_none(shape):
    assert_same(rs.view(Exporter(np.ones(shape))), np.ones(shape))


def test_dlpack_is_written_only_if_its_flags_allow():
    a = np.zeros(2)
    rs.view(Exporter(a))[0] = 1
    with pytest.raises(ValueError, match="read-only"):
        rs.view(LegacyExporter(a))[1] = 1
    a.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        rs.view(Exporter(a))[1] = 1
    assert a.tolist() == [1, 0]


def test_dlpack_with_no_strides_or_a_byte_offset():
    a = counting(3, 2)
    assert_same(rs.view(EditedExporter(a.T, STRIDES, ctypes.c_void_p())), a.reshape(2, 3))
    assert_same(rs.view(EditedExporter(a[:2], BYTE_OFFSET, ctypes.c_uint64(16))), a[1:])


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [
        (MAJOR, ctypes.c_uint32(2), "version 2"),
        (DEVICE, ctypes.c_int32(2), "not the CPU"),
        (RANK, ctypes.c_int32(65), "rank is 65"),
        (CODE, ctypes.c_uint8(99), "unknown"),
        (BITS, ctypes.c_uint8(4), "whole bytes"),
    ],
)
def test_a_refused_capsule_is_still_released(offset, value, cause):
    a = np.zeros(3)
    alive = weakref.ref(a)
    with pytest.raises(BufferError, match=cause):
        rs.view(EditedExporter(a, offset, value))
    del a
    assert alive() is None


@pytest.mark.parametrize("wrap", [lambda a: a, memoryview, Exporter, LegacyExporter])
def test_a_view_keeps_its_source_alive_and_no_longer(wrap):
    a = np.arange(4)
    alive, view = weakref.ref(a), rs.view(wrap(a))[::-1]
    del a
    assert alive() is not None
    assert view.tolist() == [3, 2, 1, 0]
    del view
    assert alive() is None


@pytest.mark.parametrize(
    "make",
    [
        lambda: bytearray(3),
        lambda: array.array("h", [0] * 3),
        lambda: (ctypes.c_int32 * 3)(),
        lambda: mmap.mmap(-1, 3),
    ],
)
def test_a_buffer_is_written_in_place(make):
    buffer = make()
    rs.view(buffer).flip()[:] = [1, 2, 3]
    assert [buffer[k] for k in range(3)] == [3, 2, 1]


def test_a_buffer_cannot_be_resized_under_a_view():
    buffer = bytearray(b"abc")
    view = rs.view(buffer)
    with pytest.raises(BufferError):
        buffer.clear()
    assert view.tolist() == list(b"abc")


def test_the_array_interface_is_read_in_place():
    class Image:
        pixels = counting(2, 3)
        __array_interface__ = pixels.__array_interface__

    assert np.shares_memory(np.asarray(rs.view(Image()), copy=False), Image.pixels)


def test_elements_of_no_bytes():
    assert_same(rs.view(np.empty((2, 3), [])).T.copy(), np.empty((3, 2), []))


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_ml_dtypes(ml_dtypes, name):
    a = counting(3, 4).astype(getattr(ml_dtypes, name))
    assert_same(rs.view(a).T.copy(), a.T)
    rs.view(a)[0] = 1.5
    rs.view(a)[1] = np.full(4, 2.5, np.float32)
    assert a[:2, 0].astype(float).tolist() == [1.5, 2.5]


def test_bfloat16_casts(ml_dtypes):
    a = filled(100, "f4")
    halves = a.astype(ml_dtypes.bfloat16)
    assert_same(rs.view(a).astype("bfloat16"), halves)
    assert_same(rs.view(halves).astype("f8"), halves.astype("f8"))
