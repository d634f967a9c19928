"""Large arrays that are reused, because page faults on fresh ones can cost more than the work."""

import contextlib
import math
import mmap
import threading
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

_SMALLEST = 1 << 17  # Below this, malloc reuses memory by itself.
_OUTGROWN = 3  # Spare buffers that a larger one replaces.

Allocator = Callable[[int], np.ndarray]
"""Gives that many bytes, aligned to 64: JAX needs that to take an array without a copy."""


def map_memory(size: int) -> np.ndarray:
    """Pages of their own, which go back to the system when freed. malloc would keep them, and
    buffers of changing sizes would fragment its heap a little more every epoch."""
    try:
        pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(
            f"No memory for an array of {size:,} bytes. Are the image size and batch size right?"
        ) from error
    with contextlib.suppress(AttributeError, OSError):  # Only Linux has huge pages, if enabled.
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.uint8)


def _with_headroom(size: int) -> np.ndarray:
    """Lets sizes that vary share a buffer. Pages that are never touched cost nothing."""
    return map_memory(size + size // 4)


class _Memory:
    """A block for arrays of some number of dimensions. Without that, files and pixels of about one
    size would keep displacing each other."""

    __slots__ = ("address", "block", "dimensions", "size")

    def __init__(self, block: np.ndarray, dimensions: int) -> None:
        self.block, self.size, self.dimensions = block, len(block), dimensions
        self.address = block.__array_interface__["data"][0]


class _Lease:
    """The base object of an array and of all its views: it dies with the last of them."""

    __slots__ = ("__array_interface__", "_memory", "_pool")

    def __init__(self, pool: "BufferPool", memory: _Memory, shape: tuple, dtype: np.dtype) -> None:
        self._pool = pool
        self._memory = memory
        self.__array_interface__ = {
            "data": (memory.address, False),
            "shape": shape,
            "typestr": dtype.str,
            "version": 3,
        }

    def __del__(self) -> None:
        try:
            free = self._pool._free
            free[self._memory] = True
        except AttributeError:  # Ctrl-C came before `__init__` was done.
            return
        if len(free) > self._pool._spares:
            for oldest in list(free)[:1]:
                free.pop(oldest, None)


class BufferPool:
    """Hands out arrays, and takes their memory back once nothing refers to them.

    There is no lock, since a release can come from the garbage collector at any moment and on any
    thread. Whoever pops an entry from the dict owns it.
    """

    def __init__(self, spares: int, for_batches: Allocator | None = None) -> None:
        self._spares = spares
        self._allocate: Allocator = _with_headroom
        self._free: dict[_Memory, bool] = {}
        self.batches: BufferPool | None = None
        """The pool for batches, where they need a scarcer kind of memory."""
        if for_batches:
            self.batches = BufferPool(spares)
            self.batches._allocate = for_batches

    def empty(self, shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
        dtype = np.dtype(dtype)
        size = math.prod(shape) * dtype.itemsize
        if size < _SMALLEST or dtype.kind not in "biuf":
            return np.empty(shape, dtype)
        memory = self._acquire(size, len(shape))
        return np.asarray(_Lease(self, memory, tuple(shape), dtype))

    def close(self) -> None:
        """Frees the spare memory, and that of arrays released later."""
        self._spares = 0
        self._free.clear()
        if self.batches:
            self.batches.close()

    def _acquire(self, size: int, dimensions: int) -> _Memory:
        free = self._free.copy()
        # The latest release is the likeliest to be in the processor's cache.
        for memory in reversed(free):
            fits = memory.dimensions == dimensions and size <= memory.size <= 2 * size
            if fits and self._free.pop(memory, False):
                return memory
        # Chunks grow over the first steps, and the buffers that they outgrow would stay for ever.
        smaller = [m for m in free if m.dimensions == dimensions and m.size < size]
        for memory in sorted(smaller, key=attrgetter("size"))[-_OUTGROWN:]:
            self._free.pop(memory, None)
        return _Memory(self._allocate(size), dimensions)


class _Local(threading.local):
    pool: BufferPool | None = None
    meter: "Meter | None" = None


_local = _Local()


def use(pool: BufferPool | None) -> BufferPool | None:
    """Makes `empty` draw from `pool` on this thread. Returns the pool that it replaces."""
    previous, _local.pool = _local.pool, pool
    return previous


class OverLimit(BaseException):
    """More memory is needed than a `Meter` allows. It passes through handlers for bad samples."""


class Meter:
    """Counts the bytes that this thread takes inside a `with` block, up to a limit."""

    __slots__ = ("_outer", "limit", "used")

    def __init__(self, limit: float = math.inf) -> None:
        self.limit, self.used = limit, 0

    def __enter__(self) -> Self:
        self._outer, _local.meter = _local.meter, self
        return self

    def __exit__(self, *exception: object) -> None:
        _local.meter = self._outer


def room() -> float:
    """The bytes that this thread's meter still allows."""
    return _local.meter.limit - _local.meter.used if _local.meter else math.inf


def charge(size: int) -> None:
    """Tells this thread's meter, if any, of memory that does not come from `empty`."""
    if meter := _local.meter:
        meter.used += size
        if meter.used > meter.limit:
            raise OverLimit


def empty(shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
    """Like `numpy.empty`, from the loader's pool when this thread belongs to a loader."""
    return _from(_local.pool, shape, dtype)


def for_batch(shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
    """`empty`, for an array that goes to the caller."""
    return _from(_local.pool and (_local.pool.batches or _local.pool), shape, dtype)


def _from(pool: BufferPool | None, shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
    charge(math.prod(shape) * np.dtype(dtype).itemsize)
    return np.empty(shape, dtype) if pool is None else pool.empty(shape, dtype)
