"""What the stages of one task share with the run that they are part of."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter

from feedline.images.codecs import SeekCache


class Cancelled(BaseException):
    """Unwinds a worker whose run has stopped. It passes through handlers for bad samples."""


@dataclass(slots=True)
class Context:
    folder: str
    """Where relative paths start from."""
    stop: threading.Event = field(default_factory=threading.Event)
    seek: SeekCache | None = None
    seconds: dict[str, float] = field(default_factory=partial(defaultdict, float))
    """Time by stage."""
    counts: dict[str, int] = field(default_factory=partial(defaultdict, int))
    """Images by codec."""

    def timing(self, name: str) -> "_Timing":
        """Counts the time in a `with` block for this stage, less what is counted inside it."""
        return _Timing(self.seconds, name)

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
    __slots__ = ("_name", "_seconds", "_start")

    def __init__(self, seconds: dict[str, float], name: str) -> None:
        self._seconds, self._name = seconds, name

    def __enter__(self) -> None:
        self._start = perf_counter() - sum(self._seconds.values())

    def __exit__(self, *exception: object) -> None:
        self._seconds[self._name] += perf_counter() - sum(self._seconds.values()) - self._start
