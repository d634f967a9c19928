"""Boxes, points and matrices, which geometry ops move for all rows of a chunk at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from feedline.data.chunk import Errors
from feedline.data.columns import Column
from feedline.data.ragged import Ragged
from feedline.errors import DataError, UsageError
from feedline.images import affine
from feedline.images.views import Pairs

_MARGIN = 0.1  # By which a share of the size may pass 0..1.


class Clipped(Ragged):
    """Boxes that have been moved. A fifth number, hidden from its rows, is the share still seen."""

    __slots__ = ()

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(Ragged(self.values[:, :4], self.offsets))

    def item(self, row: int) -> np.ndarray:
        return super().item(row)[:, :4].copy()


class Boxes:
    def __init__(self, column: Column, name: str) -> None:
        self.name, self.errors = name, Errors()
        self.rows = _ragged(column, (4,), f"{name} must be [n, 4]", self.errors)
        self.owners, values = self.rows.owners, self.rows.values
        self.numbers = values.T[:4].astype(np.float32)
        """`[4, total]`."""
        self.visible = values[:, 4] if values.shape[1] > 4 else np.ones(len(values), np.float32)
        self.refuse(~np.isfinite(self.numbers).all(axis=0), "is not four finite numbers.")
        np.nan_to_num(self.numbers, copy=False, posinf=0, neginf=0)

    def require_corners(self, unmoved_on: np.ndarray | None) -> None:
        """Fails the rows whose boxes are not `xyxy` in pixels.

        Shares of the size can be told only until they are moved: from these sizes of the images.
        """
        low, high, owners = self.numbers[:2], self.numbers[2:], self.owners
        self.refuse(
            (high < low).any(axis=0),
            "ends before it starts, but ops take x0, y0, x1, y1. If it is x, y, width, height, "
            'put ConvertBoxes("xywh") first, or "cxcywh" if x and y are its centre.',
        )
        if unmoved_on is None or not (small := (high <= 1 + _MARGIN).all(axis=0)).any():
            return
        in_pixels = np.isin(owners, owners[~small | (low < -_MARGIN).any(axis=0)])
        # Whole numbers, as in the placeholder [0, 0, 1, 1], say nothing about their unit.
        telling = (high > low).all(axis=0) & (self.numbers % 1).any(axis=0)
        self.refuse(
            telling & ~in_pixels & (unmoved_on[:, owners] > 1).all(axis=0),
            "lies in 0..1, as do its others, but ops take pixels. Put "
            'ConvertBoxes("xyxy_relative") after Decode().',
        )

    def refuse(self, bad: ArrayLike, reason: str) -> None:
        for place in np.flatnonzero(bad).tolist():
            box = ", ".join(f"{number:g}" for number in self.numbers[:, place].tolist())
            error = DataError(f'[{box}] in "{self.name}" {reason}')
            self.errors.setdefault(int(self.owners[place]), error)

    def move(self, matrices: np.ndarray, sizes: np.ndarray) -> None:
        x, y = self.numbers[[0, 2, 0, 2]], self.numbers[[1, 1, 3, 3]]
        corners = affine.applied(matrices[..., self.owners], x, y)
        whole = np.array([corners.min(axis=1), corners.max(axis=1)])
        seen = whole.clip(0, sizes[::-1, self.owners].astype(np.float32))
        before, after = whole[1] - whole[0], seen[1] - seen[0]
        shares = np.divide(after, before, out=np.ones_like(after), where=before > 0)
        self.numbers, self.visible = seen.reshape(4, -1), self.visible * shares[0] * shares[1]

    def swap(self, pairs: Pairs, where: np.ndarray) -> None:
        pass

    def column(self) -> Clipped:
        return Clipped(np.vstack([self.numbers, self.visible]).T, self.rows.offsets)


class Points:
    """Rows whose shapes differ only in their first axis."""

    def __init__(self, column: Column, name: str) -> None:
        self.name, self.errors = name, Errors()
        self._stacked = column.shape if isinstance(column, np.ndarray) else None
        shape: tuple[int, ...] = shape_of(column[0])
        self._single = shape in ((2,), (3,)) and not any(map(shape_of, column[0]))
        if self._single:
            column = np.array(column)[:, None]
        inner: tuple[int, ...] = shape if self._single else shape[1:] or (2,)
        inner = inner if inner[-1] in (2, 3) else (2,)
        self.rows = _ragged(column, inner, f"{name} must be [..., 2] or [..., 3]", self.errors)
        self.numbers = self.rows.values.reshape(-1, inner[-1]).astype(np.float32)
        self._counts = self.rows.counts * int(np.prod(inner[:-1]))
        self.owners = np.arange(len(column)).repeat(self._counts)

    def move(self, matrices: np.ndarray, sizes: np.ndarray) -> None:
        places = self.numbers.T
        places[:2] = affine.applied(matrices[..., self.owners], places[0], places[1])
        if len(places) == 3:
            inside = ((places[:2] >= 0) & (places[:2] <= sizes[::-1, self.owners])).all(axis=0)
            places[2, ~inside] = 0

    def swap(self, pairs: Pairs, where: np.ndarray) -> None:
        """The pairs count along the last axis but one."""
        values, order = self.rows.values, np.arange(len(self.numbers))
        if values.ndim > 2:
            lengths, places = values.shape[-2], order % max(1, values.shape[-2])
        else:
            lengths, places = self._counts[self.owners], order - self.rows.offsets[self.owners]
        if len(order) and (fewest := int(np.min(lengths))) <= (highest := int(np.max(pairs))):
            raise UsageError(f'has {fewest} points in "{self.name}", but swap= names {highest}.')
        steps = np.zeros(max(np.max(pairs), places.max(initial=0)) + 1, np.int64)
        left, right = np.transpose(pairs)
        steps[left], steps[right] = right - left, left - right
        self.numbers = self.numbers[order + steps[places] * where[self.owners]]

    def column(self) -> Column:
        if self._single or (self._stacked and not self.errors):
            return self.numbers.reshape(self._stacked or (len(self.rows), -1))
        return Ragged(self.numbers.reshape(self.rows.values.shape), self.rows.offsets)


class Matrices:
    """`[n, 3, 3]`, from the photo's pixels to those of the image at this step."""

    def __init__(self, column: Column, name: str) -> None:
        self.numbers, self.errors = np.array(column, np.float32), Errors()

    def move(self, matrices: np.ndarray, sizes: np.ndarray) -> None:
        terms = matrices.transpose(2, 0, 1)[..., None] * self.numbers[:, None]
        self.numbers[:, :2] = terms[:, :, 0] + terms[:, :, 1] + terms[:, :, 2]

    def swap(self, pairs: Pairs, where: np.ndarray) -> None:
        pass

    def column(self) -> Column:
        return self.numbers


def shape_of(value: Any) -> tuple[int, ...]:
    """Of nested lists, as far as they are even."""
    return np.array(value, object).shape if isinstance(value, list | tuple) else np.shape(value)


def _ragged(column: Column, inner: tuple[int, ...], rule: str, errors: Errors) -> Ragged:
    """Rows of the shape `[n, *inner]`. One that has another is left empty, and gets an error."""
    if isinstance(column, Clipped) or (
        isinstance(column, Ragged) and column.values.shape[1:] == inner
    ):
        return column
    if isinstance(column, np.ndarray) and column.shape[2:] == inner and column.dtype.kind in "iuf":
        return Ragged.counted(column.reshape(-1, *inner), np.full(len(column), column.shape[1]))
    arrays = []
    for row, value in enumerate(column):
        try:
            array = np.asarray(value, np.float32)
        except (TypeError, ValueError):
            array = np.ones(1, np.float32)
        if array.size and array.shape[1:] != inner:
            errors[row] = DataError(f"{rule}, not {value!r:.80}.")
            array = array.ravel()[:0]
        arrays.append(array.reshape(-1, *inner))
    return Ragged.counted(np.concatenate(arrays), [*map(len, arrays)])
