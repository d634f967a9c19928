"""Ops on labels."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feedline import arguments
from feedline.errors import DataError
from feedline.ops.base import Op


@dataclass(frozen=True)
class OneHot(Op):
    """Turns a label into a float32 vector with a 1 at that place. One out of range is an error.

    `classes` is their number, or the list of their names.

    Example:
        >>> photos.map(fl.OneHot(photos.classes))
    """

    classes: int | Sequence[str]
    field: str = dataclasses.field(default="label", kw_only=True)

    def __post_init__(self) -> None:
        count = len(self.classes) if isinstance(self.classes, list | tuple) else self.classes
        self._set(classes=arguments.whole("classes", count))

    def encode(self, labels: np.ndarray) -> tuple[np.ndarray, dict[int, Exception]]:
        """The vectors for `labels`, which has a row per sample, and the errors by row.

        Internal: see docs/architecture.md.
        """
        assert isinstance(self.classes, int)
        hot = labels[..., None] == np.arange(self.classes)
        good = hot.any(axis=-1).reshape(len(labels), -1)
        errors: dict[int, Exception] = {}
        for row in np.flatnonzero(~good.all(axis=1)).tolist():
            label = np.ravel(labels[row])[good[row].argmin()]
            errors[row] = DataError(f"{self.field} {label} is not one of 0 to {self.classes - 1}.")
        return hot.astype(np.float32), errors
