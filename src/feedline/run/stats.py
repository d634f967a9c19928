"""What a loader has done so far, and what holds it back."""

import threading
from collections import defaultdict, deque
from collections.abc import Mapping, Set
from dataclasses import dataclass

from feedline.images.codecs import SeekIndex

_KEEPS_UP = 0.1  # The share of the time that the caller may wait before the loader is to blame.
_SUMMED_AT_ONCE = 32  # Chunks. Code that runs just after a kernel finds the caches cold.


@dataclass(frozen=True)
class Stats:
    """Totals since the loader was made. `print` it for a summary.

    Attributes:
        samples: Delivered to the caller.
        batches: Delivered to the caller.
        seconds: Time in epochs, the caller's own work included.
        waited: The part of `seconds` that the caller spent waiting for the loader.
        stages: Seconds by stage, added up over the threads.
        threads: How many threads do the work.
        processes: How many processes run Python functions for them.
        functions: The stages that are Python functions.
        native: Images that took the native JPEG or PNG path.
        pillow: Images that Pillow decoded.
        seek_hits: JPEGs that the seek index knew.
        seek_misses: JPEGs that it did not know.
        seek_bytes: The memory that the seek index holds, without what is in a `seek_folder`.
        errors: Distinct bad samples.
    """

    samples: int
    batches: int
    seconds: float
    waited: float
    stages: dict[str, float]
    threads: int
    native: int
    pillow: int
    seek_hits: int
    seek_misses: int
    seek_bytes: int
    errors: int
    processes: int = 0
    functions: frozenset[str] = frozenset()

    @property
    def samples_per_second(self) -> float:
        return self.samples / self.seconds if self.seconds else 0.0

    @property
    def bottleneck(self) -> str:
        """One sentence."""
        if not self.samples or not self.stages:
            return "Nothing has been loaded yet."
        waiting = self.waited / self.seconds
        if waiting < _KEEPS_UP:
            return f"Your own loop is the bottleneck: it waited for data {waiting:.0%} of the time."
        name = max(self.stages, key=self.stages.__getitem__)
        share = self.stages[name] / sum(self.stages.values())
        advice = "more threads will help if there are cores to spare"
        if name in self.functions and self.processes:
            advice = "more processes will help if there are cores to spare"
        elif name in self.functions:
            advice = (
                "Python code holds the GIL, so use ops where you can, or run it in several "
                f"processes with loader(processes={max(2, self.threads)})"
            )
        elif name == "read":
            advice = "more threads, faster storage or uncompressed files will help"
        elif name.startswith("decode") and self.pillow > self.native:
            advice = "most images went through Pillow, and baseline JPEGs would be faster"
        return f'The bottleneck is "{name}", with {share:.0%} of the work: {advice}.'

    def __str__(self) -> str:
        processes = f" and {self.processes} process(es)" if self.processes else ""
        lines = [
            f"{self.samples:,} samples in {self.seconds:.2f} s: {self.samples_per_second:,.0f} a "
            f"second on {self.threads} thread(s){processes}, with {self.waited:.2f} s spent "
            "waiting."
        ]
        for name, seconds in sorted(self.stages.items(), key=lambda item: -item[1]):
            lines.append(f"  {name:<24}{seconds / max(1, self.samples) * 1e6:>10,.1f} us a sample")
        if self.native or self.pillow:
            lines.append(
                f"Images: {self.native:,} native, {self.pillow:,} through Pillow. Seek index: "
                f"{self.seek_hits:,} hits, {self.seek_misses:,} misses, "
                f"{self.seek_bytes / 1e6:.1f} MB."
            )
        if self.errors:
            lines.append(f"Bad samples: {self.errors:,}, listed in loader.errors.")
        return "\n".join([*lines, self.bottleneck])


class Recorder:
    def __init__(self) -> None:
        # The caller's thread keeps these.
        self.samples = self.batches = 0
        self.seconds = self.waited = 0.0
        self._lock = threading.Lock()
        self._unsummed: deque[tuple[Mapping[str, float], Mapping[str, int]]] = deque()
        self._stages: dict[str, float] = defaultdict(float)
        self._counts: dict[str, int] = defaultdict(int)

    def add_work(self, seconds: Mapping[str, float], counts: Mapping[str, int]) -> None:
        """The caller must not change these afterwards."""
        self._unsummed.append((seconds, counts))
        if len(self._unsummed) > _SUMMED_AT_ONCE:
            self._sum()

    def _sum(self) -> None:
        # One thread at it is enough, and a forked child would wait for it for ever.
        if not self._lock.acquire(blocking=False):
            return
        try:
            while self._unsummed:
                seconds, counts = self._unsummed.popleft()
                for name, value in seconds.items():
                    self._stages[name] += value
                for name, count in counts.items():
                    self._counts[name] += count
        finally:
            self._lock.release()

    def stats(
        self, threads: int, seek: SeekIndex | None, errors: int, processes: int, functions: Set[str]
    ) -> Stats:
        self._sum()
        index = (0, 0, 0) if seek is None else (seek.hits, seek.misses, seek.nbytes)
        return Stats(
            self.samples,
            self.batches,
            self.seconds,
            self.waited,
            dict(self._stages),
            threads,
            self._counts["native"],
            self._counts["pillow"],
            *index,
            errors,
            processes,
            frozenset(functions),
        )
