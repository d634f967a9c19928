"""Random numbers addressed by position, so that no result depends on thread, rank or clock.

A key is a 64-bit number, and `combine(key, counter)` derives the next one:
seed -> purpose -> epoch -> position -> (the op's place, draw). Saved loader states and splits rely
on these values, so they are a stored format, pinned by golden tests.
"""

from enum import IntEnum

import numpy as np

from feedline._native import order as native
from feedline.data.columns import Blobs

_ALL_BITS = (1 << 64) - 1


class Purpose(IntEnum):
    OPS = 0
    SHUFFLE = 1
    WINDOW = 2
    SAMPLE = 3
    REPLACE = 4
    SPLIT = 5
    MIX = 6
    GROUP = 7
    PARTITION = 8


def key(seed: int, purpose: Purpose, *counters: int) -> np.ndarray:
    """One key, in an array, so that it can stand wherever there is a key per sample."""
    value = native.combine(seed & _ALL_BITS, purpose)
    for counter in counters:
        value = native.combine(value, counter & _ALL_BITS)
    return np.array([value], np.uint64)


def combine(keys: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """A new key for each int64 counter."""
    out = np.empty(len(counters), np.uint64)
    native.combine_each(keys, counters, out)
    return out


def branch(keys: np.ndarray, counter: int) -> np.ndarray:
    """A new key for each key."""
    return combine(keys, np.full(len(keys), counter, np.int64))


def hashes(names: Blobs) -> np.ndarray:
    """A key for each byte string."""
    out = np.empty(len(names), np.uint64)
    native.hash_each(*names.arrays, out)
    return out


def permute(keys: np.ndarray, positions: np.ndarray, length: int) -> np.ndarray:
    """Where each position goes in the permutation of `range(length)` that its key selects."""
    out = np.empty(len(positions), np.int64)
    native.permute(keys, positions, length, out)
    return out


def permutation(keys: np.ndarray, length: int) -> np.ndarray:
    return permute(keys, np.arange(length, dtype=np.int64), length)


def chances(draws: np.ndarray, attempt: int) -> np.ndarray:
    """A number in [0, 1) that chooses a substitute, for the positions with these keys."""
    return ChunkRandom(branch(branch(draws, -Purpose.REPLACE), attempt)).uniform()


class ChunkRandom:
    """The random numbers of one op, with a value for each sample of a chunk."""

    __slots__ = ("_keys", "_next")

    def __init__(self, keys: np.ndarray, place: int = 0) -> None:
        self._keys = keys
        self._next = place << 32

    def uniforms(self, count: int) -> np.ndarray:
        """float64 `[count, samples]` in [0, 1)."""
        out = np.empty((count, len(self._keys)))
        native.uniform(self._keys, self._next, out)
        self._next += count
        return out

    def uniform(self) -> np.ndarray:
        return self.uniforms(1)[0]

    def between(self, span: float | tuple[float, float]) -> np.ndarray:
        """Evenly within `(low, high)`. One number is given back."""
        low, high = span if isinstance(span, tuple) else (span, span)
        return low + self.uniform() * (high - low)

    def below(self, limit: int) -> np.ndarray:
        return (self.uniform() * limit).astype(np.int64)

    def normal(self) -> np.ndarray:
        radius, angle = self.uniforms(2)
        return np.sqrt(-2 * np.log1p(-radius)) * np.cos(2 * np.pi * angle)

    def keys(self) -> np.ndarray:
        """A new key for each sample, for ops inside this one."""
        self._next += 1
        return branch(self._keys, self._next - 1)

    def generator(self, row: int) -> "np.random.Generator":
        """A NumPy generator for one sample, for the user's own function."""
        seed = native.combine(int(self._keys[row]), self._next)
        return np.random.Generator(np.random.PCG64(seed))
