"""What the stages of one task share with the run that they are part of."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, Protocol

from feedline.images.codecs import SeekIndex


class Cancelled(BaseException):
    """Unwinds a worker whose run has stopped. It passes through handlers for bad samples."""


class Processes(Protocol):
    def run(self, stage: Any, method: str, arguments: tuple, keys: Any, context: "Context") -> Any:
        """Calls a method of a function's stage in a worker process, for samples with these keys."""


@dataclass(slots=True)
class Context:
    folder: str
    """Where relative paths start from."""
    stop: threading.Event = field(default_factory=threading.Event)
    seek: SeekIndex | None = None
    processes: Processes | None = None
    """Where the user's functions run, if not on this thread."""
    seed: Callable[[int], None] | None = None
    """In a worker process, this seeds the global generators from a sample's random key."""
    epoch: int = 0
    decoded: frozenset[str] = frozenset()
    """The fields that some op decodes. Text in these is a path."""
    seconds: dict[str, float] = field(default_factory=partial(defaultdict, float))
    """Time by stage."""
    counts: dict[str, int] = field(default_factory=partial(defaultdict, int))
    """Images by codec."""
    idle: float = 0.0

    def timing(self, name: str) -> "_Timing":
        """Counts the time in a `with` block for this stage, less what is counted inside it."""
        return _Timing(self, name)

    @contextmanager
    def idling(self) -> Iterator[None]:
        """The time in a `with` block counts for no stage."""
        start = perf_counter()
        try:
            yield
        finally:
            self.idle += perf_counter() - start

    def drain(self) -> tuple[dict[str, float], dict[str, int]]:
        """The seconds and counts so far, which start again from nothing."""
        drained = dict(self.seconds), dict(self.counts)
        self.seconds.clear()
        self.counts.clear()
        return drained

    def check(self) -> None:
        if self.stop.is_set():
            raise Cancelled


class _Timing:
    __slots__ = ("_context", "_name", "_start")

    def __init__(self, context: Context, name: str) -> None:
        self._context, self._name = context, name

    def __enter__(self) -> None:
        self._start = self._uncounted()

    def __exit__(self, *exception: object) -> None:
        self._context.seconds[self._name] += self._uncounted() - self._start

    def _uncounted(self) -> float:
        return perf_counter() - sum(self._context.seconds.values()) - self._context.idle
