"""A column whose rows differ in length, such as boxes, held without an object for each row."""

from collections.abc import Iterator, Sequence

import numpy as np

from feedline.data.columns import Compact, Rows


class Ragged(Compact[np.ndarray]):
    """Row `i` is `values[offsets[i] : offsets[i + 1]]`. The int64 offsets cover all the values."""

    __slots__ = ("offsets", "values")

    def __init__(self, values: np.ndarray, offsets: np.ndarray) -> None:
        self.values, self.offsets = values, offsets

    @classmethod
    def counted(cls, values: np.ndarray, counts: np.ndarray | Sequence[int]) -> "Ragged":
        offsets = np.zeros(len(counts) + 1, np.int64)
        np.cumsum(counts, out=offsets[1:])
        return cls(values, offsets)

    @property
    def counts(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> np.ndarray:
        """The row of each value."""
        return np.arange(len(self)).repeat(self.counts)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        bounds = self.offsets.tolist()
        return (self.values[part].copy() for part in map(slice, bounds, bounds[1:]))

    def item(self, row: int) -> np.ndarray:
        """A copy, so that whoever keeps one row does not keep all the others."""
        row = range(len(self))[row]
        return self.values[self.offsets[row] : self.offsets[row + 1]].copy()

    def take(self, rows: Rows) -> "Ragged":
        starts = self.offsets[:-1][rows]
        counts = self.offsets[1:][rows] - starts
        result = Ragged.counted(self.values, counts)
        places = np.arange(result.offsets[-1]) + (starts - result.offsets[:-1]).repeat(counts)
        return type(self)(self.values[places], result.offsets)

    def where(self, kept: np.ndarray) -> "Ragged":
        """The same rows, with only the values that this boolean mask keeps."""
        before = np.zeros(len(kept) + 1, np.int64)
        np.cumsum(kept, out=before[1:])
        return type(self)(self.values[kept], before[self.offsets])

    def followed_by(self, others: Sequence["Ragged"]) -> "Ragged | None":
        parts = (self, *others)
        if len({(part.values.dtype, part.values.shape[1:]) for part in parts}) > 1:
            return None
        values = np.concatenate([part.values for part in parts])
        return self.counted(values, np.concatenate([part.counts for part in parts]))

    def row_bytes(self) -> np.ndarray:
        return self.counts * self.values[:1].nbytes
