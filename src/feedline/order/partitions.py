"""Which partition fills each position, and which files it reads for that.

Saved states rely on all of this, so it is a stored format.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feedline.order import randomness


@dataclass(frozen=True)
class Partitions:
    """They take turns of `run` positions, so that each has its own part of a global batch."""

    count: int
    run: int

    def at(self, positions: np.ndarray) -> np.ndarray:
        return positions // self.run % self.count

    def filled(self, partitions: Any, end: Any) -> Any:
        """How many of the positions before `end` each of these fills."""
        return self._below(partitions + 1, end) - self._below(partitions, end)

    def _below(self, partitions: Any, end: Any) -> Any:
        rounds, rest = divmod(end, self.count * self.run)
        return rounds * self.run * partitions + np.minimum(rest, partitions * self.run)

    def in_stretches(self, positions: np.ndarray, period: int) -> np.ndarray:
        """Moves positions within a repetition, so that those of a partition become consecutive."""
        own, start = self.at(positions), positions - positions % period
        first = start + self._below(own, start + period) - self._below(own, start)
        return first + self.filled(own, positions) - self.filled(own, start)


class Share(NamedTuple):
    """The samples from `start` to `stop` of a file."""

    file: int
    start: int = 0
    stop: int | None = None


def deal(key: np.ndarray, files: int, count: int) -> list[list[Share]]:
    """Whole files. Which partitions get one more is drawn too, so that none falls behind."""
    order = randomness.permutation(key, files).tolist()
    places = randomness.permutation(randomness.branch(key, 0), count).tolist()
    return [[Share(file) for file in order[place::count]] for place in places]


def deal_to_fit(key: np.ndarray, counts: Sequence[int], needs: Sequence[int]) -> list[list[Share]]:
    """Gives each partition at least the samples that it needs. `counts` are those of the files.

    Each file goes to the partition that lacks most. One that still lacks some in the end takes
    them from another's last file, so fewer files than there are partitions are opened again.
    """
    shares: list[list[Share]] = [[] for _ in needs]
    heap = sorted((-need, number) for number, need in enumerate(needs))  # By surplus.
    for file in randomness.permutation(key, len(counts)).tolist():
        surplus, number = heap[0]
        shares[number].append(Share(file, 0, counts[file]))
        heapq.heapreplace(heap, (surplus + counts[file], number))
    lacking = sorted((surplus, number) for surplus, number in heap if surplus < 0)
    for surplus, lender in sorted(heap, reverse=True):
        if not lacking:
            break
        file, parts = shares[lender].pop().file, []
        while surplus and lacking:
            own, number = lacking.pop()
            parts.append((taken := min(surplus, -own), number))
            surplus -= taken
            lacking += [(own + taken, number)] if own + taken else []
        parts.append((counts[file] - sum(size for size, _ in parts), lender))
        start = 0
        for size, number in sorted(parts):  # Each has to read past the parts before its own.
            shares[number].append(Share(file, start, start + size))
            start += size
    return shares
