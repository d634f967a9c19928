"""Ops on labels."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from feedline import arguments
from feedline.data import buffers
from feedline.data.chunk import Chunk, Errors
from feedline.data.ragged import Ragged
from feedline.errors import DataError
from feedline.ops.base import ChunkOp, Op
from feedline.ops.facts import Facts
from feedline.order.randomness import ChunkRandom


@dataclass(frozen=True)
class OneHot(ChunkOp):
    """Turns a label into a float32 vector with a 1 at that place. One out of range is an error.

    `classes` is their number, or the list of their names, and then a label may also be a name.
    `smoothing` is the share that is spread evenly over all classes, as in timm.

    Example:
        >>> photos.map(fl.OneHot(photos.classes))
    """

    classes: int | Sequence[str]
    smoothing: float = 0
    field: str = dataclasses.field(default="label", kw_only=True)

    def __post_init__(self) -> None:
        if isinstance(self.classes, list | tuple) or np.ndim(self.classes) == 1:
            self._set(classes=tuple(map(str, cast(Sequence, self.classes))))
        else:
            self._set(classes=arguments.whole("classes", self.classes))
        arguments.whole("classes", self._count)
        arguments.share("smoothing", self.smoothing)

    def __str__(self) -> str:
        return Op.__str__(dataclasses.replace(self, classes=self._count))

    @property
    def _count(self) -> int:
        return self.classes if isinstance(self.classes, int) else len(self.classes)

    @cached_property
    def _places(self) -> dict[str, int]:
        """Of the names that stand for one class."""
        counts = Counter(names := () if isinstance(self.classes, int) else self.classes)
        return {name: place for place, name in enumerate(names) if counts[name] == 1}

    def after(self, facts: Facts) -> Facts:
        return dataclasses.replace(facts, one_hot=facts.one_hot | {self.field})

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
            if hot.dtype.kind in "OSU" and self._places:
                names = [
                    n.decode(errors="replace") if isinstance(n, bytes) else n for n in hot.flat
                ]
                if all(isinstance(name, str) and name in self._places for name in names):
                    hot = np.array([self._places[name] for name in names]).reshape(hot.shape)
            if hot.dtype.kind in "biuf":
                hot, failed = self._encode(hot)
            else:
                named = " or the name of one of its classes" * bool(self._places)
                failed = {0: DataError(f"{self} needs a number{named}, not {label!r}.")}
            vectors.append(hot[0])
            if failed:
                errors[row] = failed[0]
        return chunk.replacing({self.field: vectors}).fail(errors)

    def _encode(self, labels: np.ndarray) -> tuple[np.ndarray, Errors]:
        flat, count = labels.ravel(), self._count
        good = (flat >= 0) & (flat < count)
        if flat.dtype.kind == "f":
            good &= flat == np.floor(flat)
        hot = buffers.empty((len(flat), count), np.float32)
        hot.fill(off := self.smoothing / count)
        hot[good, flat[good].astype(np.int64)] = 1 - self.smoothing + off
        errors: Errors = {}
        for place in np.flatnonzero(~good)[::-1].tolist():
            reason = f"{self.field} {flat[place]} is not one of 0 to {count - 1}."
            errors[place * len(labels) // len(flat)] = DataError(reason)
        return hot.reshape(*labels.shape, count), errors
