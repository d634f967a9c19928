"""The forms of a column: a tensor's values in many runs."""

import os
from typing import Any

import numpy as np

from feedline.data.columns import Blobs, Column, Compact

LARGE = 1 << 16
"""Rows of this many bytes travel as separate arrays: stacking would cost more than it saves."""


class Vector(Compact[np.ndarray]):
    """A column whose rows are vectors of strings, which are made only if someone looks."""

    def __init__(self, strings: Column, rows: int = 1) -> None:
        self.strings, self.shape = strings, (rows, len(strings) // rows)

    def __len__(self) -> int:
        return self.shape[0]

    def item(self, row: int) -> np.ndarray:
        return as_array(self[row : row + 1])[0]

    def take(self, rows: Any) -> "Vector":
        start, stop, _ = rows.indices(len(self))
        return Vector(self.strings[start * self.shape[1] : stop * self.shape[1]], stop - start)


def as_blobs(column: Column) -> tuple[Blobs, tuple[int, ...]]:
    """All the strings of a column in order, and the column's shape."""
    if isinstance(column, Blobs):
        return column, (len(column),)
    if isinstance(column, Vector):
        return as_blobs(column.strings)[0], column.shape
    array = as_array(column)
    return Blobs.of(array.ravel().tolist()), array.shape


def as_array(column: Column) -> np.ndarray:
    """A column whose rows have one shape, as an array."""
    if isinstance(column, Vector):
        return as_array(column.strings).reshape(column.shape)
    if isinstance(column, Blobs):
        spans = map(slice, column.starts.tolist(), (column.starts + column.sizes).tolist())
        return np.fromiter(map(bytes, map(column.data.data.__getitem__, spans)), object)
    if isinstance(column, Compact):
        return np.fromiter(map(os.fsencode, column), object, len(column))
    if isinstance(column, list):
        return column[0][None] if len(column) == 1 else np.stack(column)
    return column


def as_column(rows: list[np.ndarray]) -> Column:
    """One array if the rows are small and alike, and otherwise the list."""
    alike = rows[0].nbytes < LARGE and all(row.shape == rows[0].shape for row in rows)
    return as_array(rows) if alike else rows


def row_of(column: Column, row: int) -> np.ndarray:
    if isinstance(column, np.ndarray):
        return column[row, ...]
    return column[row] if isinstance(column, list) else as_array(column[row : row + 1])[0, ...]


def owned(array: np.ndarray) -> Any:
    """A value as the user's code gets it: a scalar, or an ordinary array that it may change."""
    return np.require(array, requirements=["C", "W", "A"]) if array.ndim else array[()]
