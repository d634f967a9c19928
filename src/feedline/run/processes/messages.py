"""What goes between a loader and its worker processes: pickles, over a socket.

Large arrays travel beside the pickle, straight from their own memory into one buffer. Nothing is
put in shared memory, of which a container may have little.
"""

import io
import pickle
import socket
import sys
import traceback
import weakref
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from feedline.data import buffers
from feedline.errors import SampleError

Message = list[memoryview]
"""A pickle, and then the memory of its large arrays."""

_LARGE = 1 << 16  # A smaller array is copied, so that it does not keep a whole message alive.
_ALIGNMENT = 64
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)

classes: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()
"""By `id`, those that workers have been sent."""


class WorkerTraceback(Exception):
    """The cause of an error from a worker process, whose traceback is its text."""


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Makes one message. It also takes lambdas, closures and whatever a notebook defines."""

    def __init__(self) -> None:
        file, large = io.BytesIO(), []

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < _LARGE:
                return True
            large.append(buffer.raw())
            return False

        super().__init__(file, protocol=5, buffer_callback=is_small)
        self._file, self._large = file, large

    def message(self, value: Any) -> Message:
        self.dump(value)
        return [memoryview(self._file.getvalue()), *self._large]

    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and type(value) is torch.Tensor and not vars(value):
            try:  # PyTorch would copy all the storage of a view, and twice.
                return _tensor, (value.numpy(),)
            except (TypeError, RuntimeError):  # NumPy has no such array.
                pass
        return super().reducer_override(value)


class ReplyPickler(Pickler):
    """A worker's. `known` has the loader's `id` for the `id` of each class that came from there.
    Sent back whole, such a class would overwrite the methods of the original."""

    def __init__(self, known: Mapping[int, int]) -> None:
        super().__init__()
        self._known = known

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and id(value) in self._known:
            return _class, (self._known[id(value)],)
        if isinstance(value, BaseException) and not isinstance(value, SampleError):
            try:
                parts = bytes(_ErrorPickler(self._known, value).message(value)[0])
            except Exception:
                parts = b""
            return _error, (parts, repr(value), "".join(traceback.format_exception(value)))
        return super().reducer_override(value)


class _ErrorPickler(ReplyPickler):
    def __init__(self, known: Mapping[int, int], error: BaseException) -> None:
        super().__init__(known)
        self._error = error

    def reducer_override(self, value: Any) -> Any:
        return NotImplemented if value is self._error else super().reducer_override(value)


def send(channel: socket.socket, message: Message) -> None:
    sizes = np.array([len(message), *map(len, message)], np.int64)
    channel.sendall(sizes.data, _NO_SIGPIPE)
    for part in message:
        channel.sendall(part, _NO_SIGPIPE)
        if padding := -len(part) % _ALIGNMENT:
            channel.sendall(bytes(padding), _NO_SIGPIPE)


def receive(channel: socket.socket) -> Message:
    """Raises `EOFError` if the other end is gone."""
    count = _fill(channel, np.empty(1, np.int64))[0]
    sizes = _fill(channel, np.empty(count, np.int64)).tolist()
    starts = [0, *accumulate(size + -size % _ALIGNMENT for size in sizes)]
    with buffers.Meter():  # No limit may stop a message halfway.
        memory = _fill(channel, buffers.empty((starts[-1],), np.uint8)).data
    return [memory[start : start + size] for start, size in zip(starts, sizes, strict=False)]


def load(message: Message) -> Any:
    return pickle.loads(message[0], buffers=message[1:])


def _fill(channel: socket.socket, array: np.ndarray) -> np.ndarray:
    """In one call if it can, since each has to win the GIL back from the training loop."""
    rest = array.data.cast("B")
    while rest:
        if not (count := channel.recv_into(rest, 0, socket.MSG_WAITALL)):
            raise EOFError
        rest = rest[count:]
    return array


def _tensor(array: np.ndarray) -> Any:
    import torch

    return torch.from_numpy(array)


def _class(identity: int) -> type:
    return classes[identity]


def _error(pickled: bytes, summary: str, text: str) -> BaseException:
    try:
        error = pickle.loads(pickled)
    except Exception:  # Many classes of errors do not survive pickling.
        error = RuntimeError(summary)
    error.__cause__ = WorkerTraceback(f"\n{text.rstrip()}")
    return error
