"""A small array library on the CUDA driver, real or stand-in, that speaks DLPack.

It queues all its work on a current stream that waits for no other, so a consumer that breaks
DLPack's rules reads stale memory. `as_cupy` and `as_torch` dress it in the few names that restride
uses of those libraries, with the limits that their own exports have.
"""

import contextlib
import ctypes
import os
import sys
import weakref
from types import SimpleNamespace

import numpy as np

from support import capsule_address

driver = ctypes.CDLL(os.environ.get("RESTRIDE_CUDA_DRIVER", "libcuda.so.1"))
current = SimpleNamespace(ordinal=0, streams={})
#: Stands for the memory that a library's allocator holds and does not use.
cached = []


def call(name, *arguments):
    wide = (ctypes.c_size_t(value) if isinstance(value, int) else value for value in arguments)
    if result := getattr(driver, name)(*wide):
        raise OSError(f"{name} returned {result}")


def make(name, *arguments):
    made = ctypes.c_size_t()
    call(name, ctypes.byref(made), *arguments)
    return made.value


call("cuInit", 0)


class Device:
    """Makes a device the current one."""

    def __init__(self, ordinal):
        self.ordinal, self.outer = current.ordinal if ordinal is None else ordinal, []

    def __enter__(self):
        call("cuCtxPushCurrent_v2", make("cuDevicePrimaryCtxRetain", self.ordinal))
        self.outer.append(current.ordinal)
        current.ordinal = self.ordinal

    def __exit__(self, *_):
        current.ordinal = self.outer.pop()
        make("cuCtxPopCurrent_v2")


def stream(ordinal=None):
    ordinal = current.ordinal if ordinal is None else ordinal
    if ordinal not in current.streams:
        with Device(ordinal):
            current.streams[ordinal] = make("cuStreamCreate", 1)
    return current.streams[ordinal]


@contextlib.contextmanager
def on_stream(handle=None):
    """Queues work on another stream for a while: a new one, unless one is given."""
    with Device(0):
        call("cuCtxSynchronize")
    outer, current.streams = current.streams, {} if handle is None else {0: handle}
    try:
        yield
    finally:
        with Device(0):
            call("cuCtxSynchronize")
        current.streams = outer


class Graph:
    """Captures the current stream's work. What is freed meanwhile goes with the graph."""

    capturing = None

    def __enter__(self):
        Graph.capturing, self.freed = self, []
        with Device(0):
            call("cuStreamBeginCapture_v2", stream(), 0)
        return self

    def __exit__(self, *_):
        Graph.capturing, graph = None, ctypes.c_size_t()
        with Device(0):
            call("cuStreamEndCapture", stream(), ctypes.byref(graph))
            self.handle = make("cuGraphInstantiateWithFlags", graph.value, 0)
            call("cuGraphDestroy", graph.value)

    def replay(self):
        with Device(0):
            call("cuGraphLaunch", self.handle, stream())

    def reset(self):
        call("cuGraphExecDestroy", self.handle)
        for arguments in self.freed:
            _free(*arguments)


@contextlib.contextmanager
def _relaxed():
    """Lets this thread allocate during a capture, as PyTorch's allocator does."""
    mode = ctypes.c_int(2)
    call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))
    try:
        yield
    finally:
        call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))


def _free(device, address):
    if Graph.capturing:
        Graph.capturing.freed.append((device, address))
        return
    with device:
        call("cuMemFree_v2", address)


class Memory:
    #: Counts the writes that PyTorch's autograd has been told of.
    version = 0

    def __init__(self, size):
        self.size, self.device = max(size, 1), Device(current.ordinal)
        with self.device, _relaxed():
            self.address = make("cuMemAlloc_v2", self.size)
        weakref.finalize(self, _free, self.device, self.address)
        data = self.address, False
        self.__array_interface__ = {"data": data, "shape": (self.size,), "typestr": "u1"}


class Array:
    """Its `elements` is a NumPy array at the device's address, whose elements are never touched."""

    def __init__(self, memory, elements):
        self.memory, self.elements, self.device = memory, elements, memory.device
        self.shape, self.strides, self.dtype = elements.shape, elements.strides, elements.dtype

    def arranged(self, step):
        return type(self)(self.memory, step(self.elements))

    def _on(self, host):
        offset = self.elements.ctypes.data - self.memory.address if self.elements.size else 0
        return np.ndarray(self.shape, self.dtype, host, offset, self.strides)

    def _move(self, name, to, source):
        with self.device:
            call(name, to, source, self.memory.size, stream())

    def set(self, values):
        """Queues a write of the whole allocation."""
        host = np.zeros(self.memory.size, "u1")
        self._on(host)[...] = values
        self._move("cuMemcpyHtoDAsync_v2", self.memory.address, host.ctypes.data)

    def get(self):
        host = np.empty(self.memory.size, "u1")
        self._move("cuMemcpyDtoHAsync_v2", host.ctypes.data, self.memory.address)
        with self.device:
            call("cuStreamSynchronize", stream())
        return self._on(host)

    def __array_namespace__(self):
        return sys.modules[__name__]

    def __dlpack_device__(self):
        return 2, self.device.ordinal

    def __dlpack__(self, *, stream=None, max_version=None, copy=None):
        assert stream != 0, "DLPack forbids stream 0"
        ours = sys.modules[__name__].stream(self.device.ordinal) or 1
        if stream not in (-1, ours):
            with self.device:
                event = make("cuEventCreate", 2)
                call("cuEventRecord", event, ours)
                call("cuStreamWaitEvent", stream or 1, event, 0)
                call("cuEventDestroy_v2", event)
        capsule = self.elements.__dlpack__(max_version=max_version)
        tensor = (
            capsule_address(capsule) + 32 if max_version else capsule_address(capsule, b"dltensor")
        )
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = self.__dlpack_device__()
        return capsule


def empty(shape, dtype, order="C", *, device=None, kind=Array):
    if isinstance(device, str):
        device = Device(int(device.partition(":")[2] or current.ordinal))
    with device or contextlib.nullcontext():
        memory = Memory(int(np.prod(shape)) * np.dtype(dtype).itemsize)
    return kind(memory, np.ndarray(shape, dtype, np.asarray(memory), order=order))


def permute_dims(array, axes):
    return array.arranged(lambda elements: elements.transpose(axes))


def asarray(values, kind=Array):
    array = empty(values.shape, values.dtype, kind=kind)
    array.set(values)
    return array


def __getattr__(name):
    """The array API's names for dtypes."""
    if name not in np.sctypeDict:
        raise AttributeError(name)
    return np.dtype(name)


class CuPyArray(Array):
    def __dlpack__(self, *, stream=None, **options):
        assert current.ordinal == self.device.ordinal
        # CuPy's capsule has no room for a stride that is not a whole number of elements.
        return Array.__dlpack__(self.arranged(_without_strides), stream=stream, **options)


def _without_strides(elements):
    return np.lib.stride_tricks.as_strided(elements, strides=(0,) * elements.ndim)


as_cupy = SimpleNamespace(
    ndarray=CuPyArray,
    empty=lambda shape, dtype, order: empty(shape, dtype, order, kind=CuPyArray),
    get_default_memory_pool=lambda: SimpleNamespace(free_all_blocks=cached.clear),
    cuda=SimpleNamespace(
        get_current_stream=lambda: SimpleNamespace(
            ptr=stream(), is_capturing=lambda: bool(Graph.capturing)
        ),
        Device=Device,
    ),
)


class Tensor(Array):
    is_cuda, is_cpu, requires_grad, is_nested, is_quantized = True, False, False, False, False
    __torch_dispatch__ = None
    layout = "strided"

    def __init__(self, memory, elements):
        super().__init__(memory, elements)
        self.itemsize = elements.itemsize

    def is_conj(self):
        return False

    is_neg = is_contiguous = is_conj

    def detach(self):
        return self

    def get_device(self):
        return self.device.ordinal

    def numel(self):
        return self.elements.size

    def stride(self):
        return [stride // self.itemsize for stride in self.strides]

    def storage_offset(self):
        return (self.elements.ctypes.data - self.memory.address) // self.itemsize

    def untyped_storage(self):
        memory = self.memory
        return SimpleNamespace(data_ptr=lambda: memory.address, nbytes=lambda: memory.size)


def _increment_version(tensor):
    tensor.memory.version += 1


def _empty_permuted(shape, axes, **options):
    packed = empty([shape[axis] for axis in axes], kind=Tensor, **options)
    return permute_dims(packed, np.argsort(axes).astype(int))


as_torch = SimpleNamespace(
    _C=SimpleNamespace(
        _cuda_getCurrentRawStream=stream,
        _is_tracing=lambda: False,
        _len_torch_dispatch_stack=lambda: 0,
        _len_torch_function_stack=lambda: 0,
    ),
    autograd=SimpleNamespace(
        forward_ad=SimpleNamespace(_current_level=-1),
        graph=SimpleNamespace(increment_version=_increment_version),
    ),
    utils=SimpleNamespace(
        dlpack=SimpleNamespace(to_dlpack=lambda tensor: Array.__dlpack__(tensor, stream=-1))
    ),
    cuda=SimpleNamespace(
        is_available=lambda: True,
        is_initialized=lambda: True,
        is_current_stream_capturing=lambda: bool(Graph.capturing),
        empty_cache=cached.clear,
    ),
    from_numpy=lambda array: SimpleNamespace(numpy=lambda: array),
    Tensor=Tensor,
    dtype=(),
    strided=Tensor.layout,
    empty=lambda shape, **options: empty(shape, kind=Tensor, **options),
    empty_permuted=_empty_permuted,
    **{name: np.dtype(name) for name in np.sctypeDict if name[-1].isdigit() or name == "bool"},
)
