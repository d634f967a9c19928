"""`batch(by=)` and `batch(per_class=)`: an epoch's positions, rearranged into global batches.

Saved states rely on the arrangement, so it is a stored format.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from feedline.data.chunk import group_slots
from feedline.errors import UsageError
from feedline.order import randomness
from feedline.order.permutation import Order
from feedline.order.pools import Pools
from feedline.order.randomness import Purpose


class Arrangement(NamedTuple):
    """Step `s` has `sizes[s]` of the `positions`, from `starts[s]` on."""

    positions: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray


class Grouping:
    """Each sample's class or bucket."""

    def __init__(self, numbers: np.ndarray, per_class: int | None) -> None:
        self.pools, self.per_class = Pools(numbers), per_class
        self.latest: tuple[tuple, Arrangement] | None = None
        """What the last arrangement was made for, and that arrangement."""

    def __reduce__(self) -> tuple:
        return Grouping, (self.pools.numbers, self.per_class)

    def __str__(self) -> str:
        by = f"by={len(self.pools.counts):,} values"
        return f"per_class={self.per_class}" if self.per_class else by


class Grouped:
    """An order in which every step takes `stride` positions. A short step leaves some empty."""

    def __init__(self, order: Order, grouping: Grouping, stride: int, drop: bool) -> None:
        self._order, self._grouping, self._stride = order, grouping, stride
        self._pools = grouping.pools
        counts = self._pools.counts
        if grouping.per_class:
            self._steps = _most_steps(counts // grouping.per_class, stride, grouping.per_class)
        else:
            self._of_pool = counts // stride if drop else -(-counts // stride)
            self._steps = int(self._of_pool.sum())
        self.length: int | None = (
            order.length and order.length // order.period * self._steps * stride
        )
        if not self._steps:
            self.length = 0

    def locate(self, seed: int, epoch: int, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `Order.locate`, less the empty positions."""
        sources = self.sources(seed, epoch, positions)
        return self._order.locate(seed, epoch, sources[sources >= 0])

    def sources(self, seed: int, epoch: int, positions: np.ndarray) -> np.ndarray:
        """The position in the ungrouped order that fills each of these, or -1."""
        repetitions, places = np.divmod(positions, self._steps * self._stride)
        result = np.full(len(positions), -1)
        for repetition, slots in group_slots(repetitions).items():
            own = self._arrangement(seed, epoch, repetition)
            steps, rows = np.divmod(places[slots], self._stride)
            filled = rows < own.sizes[steps]
            chosen = own.positions[(own.starts[steps] + rows)[filled]]
            result[slots[filled]] = repetition * self._order.period + chosen
        return result

    def _arrangement(self, seed: int, epoch: int, repetition: int) -> Arrangement:
        wanted = seed, epoch, repetition, self._stride, self._steps
        if (latest := self._grouping.latest) and latest[0] == wanted:
            return latest[1]
        self._grouping.latest = latest = None
        size = self._order.period
        indices = self._order.locate(
            seed, epoch, np.arange(repetition * size, (repetition + 1) * size)
        )[0]
        positions = np.argsort(self._pools.numbers[indices], kind="stable")
        del indices
        if count := self._grouping.per_class:
            counters = (seed, epoch, repetition) if self._order.is_shuffled else ()
            arrangement = self._by_class(positions, count, counters)
        else:
            arrangement = self._by_value(positions)
        self._grouping.latest = wanted, arrangement
        return arrangement

    def _by_value(self, positions: np.ndarray) -> Arrangement:
        """Each pool is cut into batches, which come in the order of their first samples."""
        pools = np.arange(len(self._of_pool)).repeat(self._of_pool)
        before = _counting(self._of_pool) * self._stride
        starts = self._pools.starts[pools] + before
        sizes = np.minimum(self._pools.counts[pools] - before, self._stride)
        order = np.argsort(positions[starts])
        return Arrangement(positions, starts[order], sizes[order])

    def _by_class(self, positions: np.ndarray, count: int, counters: tuple) -> Arrangement:
        """Each class is cut into runs of `count`. Class after class, the runs fill the columns of a
        table whose rows are the steps. No class is longer than a column, so a row has it once."""
        steps, width = self._steps, self._stride // count
        keys = randomness.combine(randomness.key(0, Purpose.GROUP, *counters), np.arange(3))
        classes = randomness.permutation(keys[:1], len(self._pools.counts))
        runs = np.minimum(self._pools.counts[classes] // count, steps)
        firsts = self._pools.starts[classes].repeat(runs) + _counting(runs) * count
        owners = classes.repeat(runs)[: steps * width].reshape(width, steps)
        table, taken = np.empty((steps, width), np.int64), np.empty(0, np.int64)
        for column, own in enumerate(owners):
            rows = randomness.permutation(randomness.branch(keys[1:2], column), steps)
            # A class that goes on from the column before keeps out of the rows that it has there.
            if column and (rest := np.count_nonzero(own == owners[column - 1, -1])):
                free = np.flatnonzero(~np.isin(rows, taken))[:rest]
                rows = np.concatenate([rows[free], np.delete(rows, free)])
            # Each row is rotated on its own, so that no rank keeps the same classes.
            turns = (randomness.combine(keys[2:], rows) % np.uint64(width)).astype(np.int64)
            table[rows, (turns + column) % width] = firsts[column * steps :][:steps]
            taken = rows[own == own[-1]]
        chosen = positions[(table.reshape(-1, 1) + np.arange(count)).ravel()]
        return Arrangement(chosen, np.arange(steps) * self._stride, np.full(steps, self._stride))

    def substitutes(
        self, indices: np.ndarray, draws: np.ndarray, attempt: int, used: set[int]
    ) -> np.ndarray:
        """For each sample another of its pool: while there is one, one that is not `used` yet."""
        result = []
        for index, chance in zip(indices, randomness.chances(draws, attempt), strict=True):
            pool = self._pools.beside(index)
            near = pool.take(int(chance * len(pool)) + np.arange(len(used) + 1), mode="wrap")
            result.append(next((other for other in near.tolist() if other not in used), near[0]))
            used.add(result[-1])
        return np.array(result)


def _most_steps(runs: np.ndarray, stride: int, per_class: int) -> int:
    """How many steps these runs of each class can fill, where a step takes one of a class."""
    width = stride // per_class
    if width > len(runs):
        raise UsageError(
            f"per_class={per_class} needs {width:,} classes for a batch of {stride:,} on all ranks "
            f"together, but there are {len(runs):,}. Use a smaller batch, or a larger per_class."
        )
    candidates = range(1, int(runs.sum()) // width + 1)
    return bisect_left(candidates, True, key=lambda n: bool(np.minimum(runs, n).sum() < n * width))


def _counting(counts: np.ndarray) -> np.ndarray:
    """`range(count)` for each count, end to end."""
    return np.arange(counts.sum()) - (np.cumsum(counts) - counts).repeat(counts)
