"""The samples of each class, bucket or part."""

from functools import cached_property

import numpy as np


class Pools:
    def __init__(self, numbers: np.ndarray) -> None:
        self.counts = np.bincount(numbers)
        self.starts = np.cumsum(self.counts) - self.counts
        # NumPy sorts types of up to 16 bits in linear time.
        self.numbers = numbers.astype(np.min_scalar_type(len(self.counts)))
        """Each sample's pool, from 0."""

    @cached_property
    def members(self) -> np.ndarray:
        """The samples, pool after pool."""
        return np.argsort(self.numbers, kind="stable")

    def beside(self, index: int) -> np.ndarray:
        """The samples in this one's pool."""
        pool = self.numbers[index]
        return self.members[self.starts[pool] :][: self.counts[pool]]
