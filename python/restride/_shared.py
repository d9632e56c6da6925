"""Shared memory for the batches of a DataLoader's worker, which is used again once a batch is gone.

Faulting in new shared memory takes several times as long as filling it. So a worker keeps a few
segments mapped. Each batch gets a descriptor of its own for its segment, with a lock on it. Linux
holds that lock until every copy of the descriptor and every mapping made from it is gone, in all
processes. A segment whose lock is free can therefore be seen by nobody.
"""

import mmap
import os
import sys
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing import reductions

#: More than a worker has in flight, at PyTorch's default of two batches ahead, of a few tensors.
_KEPT = 16
#: Smaller batches take less time to fault in than a segment takes to lend.
_LEAST_BYTES = 64 << 10


class _Segment:
    def __init__(self, size: int) -> None:
        self.file = tempfile.TemporaryFile(dir="/dev/shm", buffering=0)  # noqa: SIM115
        # A write to a page that there is no room for would kill the process.
        os.posix_fallocate(self.file.fileno(), 0, size)
        self.memory = mmap.mmap(self.file.fileno(), size)
        weakref.finalize(self, self.file.close)

    def is_free(self) -> bool:
        import fcntl

        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        fcntl.flock(self.file, fcntl.LOCK_UN)
        return True

    def lend(self, size: int) -> Any:
        import fcntl

        descriptor = os.open(f"/proc/self/fd/{self.file.fileno()}", os.O_RDWR)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            if self.is_free():
                raise OSError("this system's locks do not tell two descriptors apart")
            return _map(descriptor, size)
        finally:
            os.close(descriptor)


def _map(descriptor: int, size: int) -> Any:
    storage = torch.UntypedStorage._new_shared_fd_cpu(descriptor, size)
    storage._is_lent = True
    ForkingPickler.register(torch.UntypedStorage, _send)
    return storage


def _send(storage: Any) -> Any:
    """PyTorch's receiver would hand out the storage that it once had for the same file, though
    that may have moved to other memory since, with an earlier batch in it."""
    rebuild, arguments = reductions.reduce_storage(storage)
    if rebuild is reductions.rebuild_storage_fd and hasattr(storage, "_is_lent"):
        return _receive, arguments[1:]
    return rebuild, arguments


def _receive(sent: Any, size: int) -> Any:
    descriptor = sent.detach()
    try:
        return _map(descriptor, size)
    finally:
        os.close(descriptor)


#: From the one that was lent longest ago.
_segments: list[_Segment] = []


def _lend(size: int) -> tuple[Any, Any]:
    """A storage, and another on the same memory whose pages are mapped already."""
    fitting = (own for own in _segments if size <= len(own.memory) <= 2 * size)
    if (segment := next(filter(_Segment.is_free, fitting), None)) is None:
        # So the segments never take more room than the batches have taken at one time.
        _segments[:] = [own for own in _segments if not own.is_free()]
        segment = _Segment(size)
    storage = segment.lend(size)
    _segments[:] = [*[own for own in _segments if own is not segment][1 - _KEPT :], segment]
    mapped = torch.frombuffer(segment.memory, dtype=torch.uint8, count=size)
    return storage, mapped.untyped_storage()


def tensor(shape: tuple[int, ...], dtype: Any, fill: Callable[[Any], object]) -> Any:
    """A tensor in shared memory, whose elements `fill` has written."""
    size, storages = torch.Size(shape).numel() * dtype.itemsize, None
    by_descriptor = torch.multiprocessing.get_sharing_strategy() == "file_descriptor"
    if sys.platform == "linux" and by_descriptor and size >= _LEAST_BYTES:
        with suppress(OSError):
            storages = _lend(size)
    lent, mapped = (
        torch.empty(0, dtype=dtype, device="cpu").set_(storage, 0, shape)
        for storage in storages or [torch.UntypedStorage._new_shared(size)] * 2
    )
    fill(mapped)
    return lent
