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


def numbered(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, and each value's place among them, in the smallest type."""
    if values.dtype.hasobject:  # They may be of types that cannot be compared.
        places = {value: place for place, value in enumerate(sorted(set(values), key=str))}
        kind = np.min_scalar_type(len(places))
        return np.fromiter(places, object), np.fromiter(map(places.__getitem__, values), kind)
    if values.dtype.kind == "i" and len(values) and 0 <= values.min() <= values.max() < len(values):
        present = np.bincount(values) > 0  # Labels and the like need no sorting.
        lookup = (present.cumsum() - 1).astype(np.min_scalar_type(present.sum()))
        return np.flatnonzero(present), lookup[values]
    order = np.argsort(values)
    ordered = values[order]
    new = np.append(False, ordered[1:] != ordered[:-1])[: len(values)]
    distinct = np.concatenate([ordered[:1], ordered[new]])
    numbers = np.empty(len(values), np.min_scalar_type(len(distinct)))
    numbers[order] = new.cumsum(dtype=numbers.dtype)
    return distinct, numbers
