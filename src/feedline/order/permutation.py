"""The order of an indexed dataset: a pure function from (seed, epoch, position) to a sample.

Nothing here holds state, which is why sharding and resuming are arithmetic on positions.
"""

from collections.abc import Iterable

import numpy as np

from feedline.errors import UsageError
from feedline.order import randomness
from feedline.order.randomness import ChunkRandom, Purpose
from feedline.order.steps import Draw, Repeat, Shuffle, Take

# A shuffle window is filled from this many runs of neighbouring samples, so that reads stay local
# and a dataset that is sorted by class still gives mixed batches.
_RUNS_PER_WINDOW = 8


class Order:
    """`take`, then `shuffle` or `sample`, `take`, `repeat` and `take`, each optional."""

    def __init__(self, size: int, steps: Iterable[object]) -> None:
        self.size = size
        """How many samples of the table can be chosen."""
        self.lap = size
        """The length of an epoch before `repeat`."""
        self.length: int | None = size
        """`None` when there is no end."""
        self._mix: Shuffle | Draw | None = None
        self._repeat: Repeat | None = None
        for step in steps:
            if isinstance(step, Take):
                self.length = step.count if self.length is None else min(self.length, step.count)
                if not self._repeat:
                    self.lap = self.length
                    self.size = self.size if self._mix else self.length
            elif isinstance(step, Shuffle | Draw):
                self._mix = step
                self.length = self.lap = step.count if isinstance(step, Draw) else self.size
            elif isinstance(step, Repeat):
                if not self.lap and step.times is None:
                    raise UsageError("repeat() would never yield: the dataset has no samples.")
                self._repeat = step
                self.length = None if step.times is None else self.lap * step.times

    def locate(self, seed: int, epoch: int, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each position, the index in the table and the key of its random numbers."""
        laps = None
        if self._repeat:
            laps, positions = np.divmod(positions, self.lap)
            laps = self._repeat.epoch(epoch, laps)

        def keys(purpose: Purpose) -> np.ndarray:
            if laps is None:
                return randomness.key(seed, purpose, epoch)
            return randomness.combine(randomness.key(seed, purpose), laps)

        draws = randomness.combine(keys(Purpose.OPS), positions)
        if isinstance(self._mix, Draw):
            return self._choose(randomness.combine(keys(Purpose.SAMPLE), positions)), draws
        if self._mix is None:
            return positions, draws
        if self._mix.window is None or self._mix.window >= self.size:
            return randomness.permute(keys(Purpose.SHUFFLE), positions, self.size), draws
        mixed = self._windowed(keys(Purpose.SHUFFLE), keys(Purpose.WINDOW), positions)
        return mixed, draws

    def substitutes(self, draws: np.ndarray, attempt: int) -> np.ndarray:
        """Indices of other samples, for the positions with these keys."""
        keys = randomness.branch(randomness.branch(draws, -Purpose.REPLACE), attempt)
        return self._choose(keys)

    def _choose(self, keys: np.ndarray) -> np.ndarray:
        chance = ChunkRandom(keys).uniform()
        if isinstance(self._mix, Draw):
            cumulative = self._mix.cumulative
            return np.searchsorted(cumulative, chance * cumulative[-1], side="right")
        return (chance * self.size).astype(np.int64)

    def _windowed(self, outer: np.ndarray, inner: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Permutes inside each window, then permutes the runs that the windows are made of."""
        assert isinstance(self._mix, Shuffle) and self._mix.window
        window = self._mix.window
        number, offset = np.divmod(positions, window)
        keys = randomness.combine(inner, number)
        places = number * window + randomness.permute(keys, offset, window)
        if (last := number == self.size // window).any():
            rest = self.size % window
            places[last] = self.size - rest + randomness.permute(keys[last], offset[last], rest)

        run = -(-window // _RUNS_PER_WINDOW)
        number, offset = np.divmod(places, run)
        runs = self.size // run
        moved = randomness.permute(outer, np.minimum(number, runs - 1), runs)
        # A short last run keeps its place, so a rotation gives it other samples each epoch.
        rotation = (outer % np.uint64(self.size)).astype(np.int64)
        return (np.where(number < runs, moved, number) * run + offset + rotation) % self.size
