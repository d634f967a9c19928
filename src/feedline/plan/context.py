"""What the stages of one chunk share with the run that they are part of."""

import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter

import numpy as np

from feedline.data import buffers
from feedline.data.chunk import Chunk
from feedline.images.codecs import SeekCache


class Cancelled(BaseException):
    """Unwinds a worker whose run has stopped. It passes through handlers for bad samples."""


Destination = Callable[[str, tuple[int, ...], np.dtype], np.ndarray]
"""Gives the array of this shape and dtype that a field of the chunk is written to."""


def anywhere(name: str, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    return buffers.empty(shape, dtype)


@dataclass(slots=True)
class Context:
    draws: np.ndarray
    """The random key of each slot."""
    stop: threading.Event = field(default_factory=threading.Event)
    seek: SeekCache | None = None
    destination: Destination = anywhere
    seconds: dict[str, float] = field(default_factory=partial(defaultdict, float))
    """Time by stage."""
    counts: dict[str, int] = field(default_factory=partial(defaultdict, int))
    """Images by decoder, `bytes` that stages held, and the `encoded` ones that a lot holds."""
    head_bytes: int = 0
    """If not 0, the decoder reads each photo's file itself. Their heads may take this much."""

    def row_draws(self, chunk: Chunk) -> np.ndarray:
        return self.draws[chunk.good_slots()] if chunk.failures else self.draws

    def part(self, draws: np.ndarray) -> "Context":
        """The context for other samples, whose result is not the chunk's final one."""
        return replace(self, draws=draws, destination=anywhere)

    def timing(self, name: str) -> "_Timing":
        """Counts the time in a `with` block for this stage, less what is counted inside it."""
        return _Timing(self.seconds, name)

    def check(self) -> None:
        if self.stop.is_set():
            raise Cancelled


class _Timing:
    __slots__ = ("_name", "_seconds", "_start")

    def __init__(self, seconds: dict[str, float], name: str) -> None:
        self._seconds, self._name = seconds, name

    def __enter__(self) -> None:
        self._start = perf_counter() - sum(self._seconds.values())

    def __exit__(self, *exception: object) -> None:
        self._seconds[self._name] += perf_counter() - sum(self._seconds.values()) - self._start
