"""Ops on labels."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feedline import arguments
from feedline.data import buffers
from feedline.data.chunk import Chunk, Errors
from feedline.data.ragged import Ragged
from feedline.errors import DataError
from feedline.ops.base import ChunkOp
from feedline.ops.facts import Facts
from feedline.order.randomness import ChunkRandom


@dataclass(frozen=True)
class OneHot(ChunkOp):
    """Turns a label into a float32 vector with a 1 at that place. One out of range is an error.

    `classes` is their number, or the list of their names. `smoothing` is the share that is spread
    evenly over all classes, as in timm.

    Example:
        >>> photos.map(fl.OneHot(photos.classes))
    """

    classes: int | Sequence[str]
    smoothing: float = 0
    field: str = dataclasses.field(default="label", kw_only=True)

    def __post_init__(self) -> None:
        count = len(self.classes) if isinstance(self.classes, list | tuple) else self.classes
        self._set(classes=arguments.whole("classes", count))
        arguments.share("smoothing", self.smoothing)

    def apply(self, chunk: Chunk, rng: ChunkRandom, facts: Facts) -> Chunk:
        labels = chunk.columns[self.field]
        if isinstance(labels, np.ndarray) and labels.dtype.kind in "biuf":
            hot, errors = self._encode(labels)
            return chunk.replacing({self.field: hot}).fail(errors)
        if isinstance(labels, Ragged) and labels.values.dtype.kind in "biuf":
            hot, errors = self._encode(labels.values)
            errors = {int(labels.owners[place]): error for place, error in errors.items()}
            return chunk.replacing({self.field: Ragged(hot, labels.offsets)}).fail(errors)
        # Labels that came one by one may differ in shape and in type.
        vectors, errors = [], {}
        for row, label in enumerate(labels):
            hot = np.asarray(label)[None]
            if hot.dtype.kind in "biuf":
                hot, failed = self._encode(hot)
            else:
                failed = {0: DataError(f"{self} needs a number, not {label!r}.")}
            vectors.append(hot[0])
            if failed:
                errors[row] = failed[0]
        return chunk.replacing({self.field: vectors}).fail(errors)

    def _encode(self, labels: np.ndarray) -> tuple[np.ndarray, Errors]:
        assert isinstance(self.classes, int)
        flat = labels.ravel()
        good = (flat >= 0) & (flat < self.classes)
        if flat.dtype.kind == "f":
            good &= flat == np.floor(flat)
        hot = buffers.empty((len(flat), self.classes), np.float32)
        hot.fill(off := self.smoothing / self.classes)
        hot[good, flat[good].astype(np.int64)] = 1 - self.smoothing + off
        errors: Errors = {}
        for place in np.flatnonzero(~good)[::-1].tolist():
            reason = f"{self.field} {flat[place]} is not one of 0 to {self.classes - 1}."
            errors[place * len(labels) // len(flat)] = DataError(reason)
        return hot.reshape(*labels.shape, self.classes), errors
