"""The order of an indexed dataset: a pure function from (seed, epoch, position) to a sample.

Nothing here holds state, which is why sharding and resuming are arithmetic on positions.
"""

from collections.abc import Callable, Iterable
from functools import cached_property, partial

import numpy as np

from feedline.data.chunk import group_slots
from feedline.errors import UsageError
from feedline.order import interleaving, randomness
from feedline.order.pools import Pools
from feedline.order.randomness import ChunkRandom, Purpose
from feedline.order.steps import Draw, Mix, Repeat, Shuffle, Take

# A shuffle window is filled from this many runs of neighbouring samples, so that reads stay local
# and a dataset that is sorted by class still gives mixed batches.
RUNS_PER_WINDOW = 8


class Order:
    """`take`, then `shuffle` or `sample`, `take`, `repeat` and `take`, each optional. Or else
    `mix` and `take`. `parts` tells the part of a `concat` that each sample is from."""

    def __init__(
        self, size: int, steps: Iterable[object], parts: Callable[[], np.ndarray] | None = None
    ) -> None:
        self._parts = parts or partial(np.zeros, size, np.uint8)
        self.size = size
        """How many samples of the table can be chosen."""
        self.period = size
        """The length of an epoch before `repeat`, and so of one repetition."""
        self.length: int | None = size
        """`None` when there is no end."""
        self._reordering: Shuffle | Draw | Mix | None = None
        self._inner: list[tuple[int, Order]] = []
        """For each part of a `mix`, its first index and its order."""
        self._repeat: Repeat | None = None
        for step in steps:
            if isinstance(step, Take):
                self.length = step.count if self.length is None else min(self.length, step.count)
                if not self._repeat and not self._inner:
                    self.period = self.length
                    self.size = self.size if self._reordering else self.length
            elif isinstance(step, Shuffle | Draw):
                self._reordering = step
                self.length = self.period = step.count if isinstance(step, Draw) else self.size
            elif isinstance(step, Mix):
                self._reordering, self.length, start = step, None, 0
                for length, own in step.parts:
                    inner = Order(length, own, partial(self._parts_from, start))
                    self._inner.append((start, inner))
                    start += length
            elif isinstance(step, Repeat):
                if not self.period and step.times is None:
                    raise UsageError("repeat() would never yield: the dataset has no samples.")
                self._repeat = step
                self.length = None if step.times is None else self.period * step.times

    @property
    def is_shuffled(self) -> bool:
        return self._reordering is not None

    def locate(self, seed: int, epoch: int, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each position, the index in the table and the key of its random numbers."""
        if isinstance(self._reordering, Mix):
            return self._interleaved(self._reordering, seed, epoch, positions)
        repetitions = None
        if self._repeat:
            repetitions, positions = np.divmod(positions, self.period)
            repetitions = self._repeat.epoch(epoch, repetitions)

        def keys(purpose: Purpose) -> np.ndarray:
            if repetitions is None:
                return randomness.key(seed, purpose, epoch)
            return randomness.combine(randomness.key(seed, purpose), repetitions)

        draws = randomness.combine(keys(Purpose.OPS), positions)
        if isinstance(self._reordering, Draw):
            chances = ChunkRandom(randomness.combine(keys(Purpose.SAMPLE), positions)).uniform()
            return self.choose(chances), draws
        if self._reordering is None:
            return positions, draws
        if self._reordering.window is None or self._reordering.own_window >= self.size:
            return randomness.permute(keys(Purpose.SHUFFLE), positions, self.size), draws
        mixed = self._windowed(keys(Purpose.SHUFFLE), keys(Purpose.WINDOW), positions)
        return mixed, draws

    def choose(self, chances: np.ndarray) -> np.ndarray:
        """The sample that each number in [0, 1) stands for."""
        if isinstance(self._reordering, Draw):
            return _weighted(self._reordering.cumulative, chances)
        return (chances * self.size).astype(np.int64)

    def substitutes(
        self, indices: np.ndarray, draws: np.ndarray, attempt: int, used: set[int]
    ) -> np.ndarray:
        """For each of these samples, at the positions with these keys, another of its part."""
        chances, result = randomness.chances(draws, attempt), np.empty_like(indices)
        if self._inner:
            parts = np.searchsorted([start for start, _ in self._inner], indices, "right") - 1
            for part, slots in group_slots(parts).items():
                start, order = self._inner[part]
                own = order.substitutes(indices[slots] - start, draws[slots], attempt, used)
                result[slots] = start + own
            return result
        if len(self._pools.counts) == 1:
            return self.choose(chances)
        for slots in group_slots(self._pools.numbers[indices]).values():
            pool = self._pools.beside(indices[slots[0]])
            if isinstance(self._reordering, Draw):
                sums = self._reordering.cumulative
                weights = sums[pool] - np.where(pool, sums[pool - 1], 0)
                result[slots] = pool[_weighted(weights.cumsum(), chances[slots])]
            else:
                result[slots] = pool[(chances[slots] * len(pool)).astype(np.int64)]
        return result

    @cached_property
    def _pools(self) -> Pools:
        return Pools(self._parts()[: self.size])

    def _parts_from(self, start: int) -> np.ndarray:
        return self._parts()[start:]

    def _interleaved(
        self, mix: Mix, seed: int, epoch: int, positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        parts, counts = interleaving.interleave(mix.weights, positions)
        indices, draws = np.empty_like(positions), np.empty(len(positions), np.uint64)
        for part, slots in group_slots(parts).items():
            start, order = self._inner[part]
            own, draws[slots] = order.locate(interleaving.seed_of(seed, part), epoch, counts[slots])
            indices[slots] = start + own
        return indices, draws

    def _windowed(self, outer: np.ndarray, inner: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Permutes inside each window, then permutes the runs that the windows are made of."""
        assert isinstance(self._reordering, Shuffle)
        window = self._reordering.own_window
        number, offset = np.divmod(positions, window)
        keys = randomness.combine(inner, number)
        places = number * window + randomness.permute(keys, offset, window)
        if (last := number == self.size // window).any():
            rest = self.size % window
            places[last] = self.size - rest + randomness.permute(keys[last], offset[last], rest)

        runs_per_window = -(-RUNS_PER_WINDOW // (self._reordering.partitions or 1))
        run = -(-window // runs_per_window)
        number, offset = np.divmod(places, run)
        runs = self.size // run
        moved = randomness.permute(outer, np.minimum(number, runs - 1), runs)
        # A short last run keeps its place, so a rotation gives it other samples each epoch.
        rotation = (outer % np.uint64(self.size)).astype(np.int64)
        return (np.where(number < runs, moved, number) * run + offset + rotation) % self.size


def _weighted(cumulative: np.ndarray, chances: np.ndarray) -> np.ndarray:
    return np.searchsorted(cumulative, chances * cumulative[-1], side="right")
