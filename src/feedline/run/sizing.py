"""How many samples a task takes. This affects speed and memory, and never a result."""

from typing import NamedTuple

PLANNING_LIMIT = 48 << 20
"""The bytes past which a planning task starts again with fewer samples."""

_FIRST = 4  # Small, for a quick first batch, and because nothing is known of the samples yet.
_LANES = 4  # The JPEG decoder advances this many images side by side,
_LONGEST_SECONDS = 0.4  # which is worth a task this long.
_SMALLEST_TAIL = 16
_TAIL_SHARE = 0.25  # Of a usual task. Less would mostly repeat the Python around it.
_MOST = 8192
# The threads take turns at the GIL, once for each task. Past this many of them, tasks grow in
# proportion, which trades memory for fewer turns.
_MANY_THREADS = 8
_MOST_GROWTH = 4


class Target(NamedTuple):
    seconds: float
    """Long enough to hide the Python around a task, and short enough to stop promptly."""
    samples: int
    """Up to this many samples may hold `most_bytes`."""
    most_bytes: int
    cached_bytes: int
    """More samples are only worth having while they stay in the processor's cache."""


PLANNING = Target(0.03, 256, 16 << 20, 8 << 20)
RENDERING = Target(0.06, 64, 64 << 20, 16 << 20)


class Sizer:
    """Estimates time and memory per sample from the latest tasks of one kind."""

    def __init__(self, target: Target, threads: int = 1) -> None:
        self.size = _FIRST
        self._target, self._threads = target, threads
        self._growth = min(max(1, threads / _MANY_THREADS), _MOST_GROWTH)
        self._samples = self._seconds = self._bytes = 0.0

    @property
    def seconds(self) -> float:
        """Of one sample."""
        return self._seconds / max(self._samples, 1)

    def observe(self, samples: int, seconds: float, held: float) -> None:
        """Takes in finished samples. Threads may race here: that only blurs an estimate."""
        if not samples:
            return
        self._samples = self._samples * 0.7 + samples
        self._seconds = self._seconds * 0.7 + seconds
        self._bytes = self._bytes * 0.7 + held
        rate, target = self._samples / max(self._seconds, 1e-9), self._target
        density = min(self._samples / max(self._bytes, 1), samples / max(held, 1))
        by_time = max(rate * target.seconds * self._growth, min(_LANES, rate * _LONGEST_SECONDS))
        by_bytes = max(
            min(target.samples, density * target.most_bytes), density * target.cached_bytes
        )
        self.size = max(1, int(min(by_time, by_bytes * self._growth, _MOST)))

    def wanted(self, left: float) -> int:
        """Smaller tasks for the last samples of an epoch keep every thread busy until its end."""
        smallest = max(_SMALLEST_TAIL, self.size * _TAIL_SHARE)
        return int(min(self.size, max(smallest, left / self._threads)))


def extent(start: int, stop: int, wanted: int, size: int) -> int:
    """Where a task of about `wanted` slots ends: whole steps of `size`, or an even part of one."""
    if start % size == 0 and wanted >= size:
        return min(stop, start + wanted // size * size)
    rest = min(stop, start - start % size + size) - start
    return start + -(-rest // max(1, round(rest / wanted)))
