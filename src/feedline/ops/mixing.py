"""Ops after `batch` that mix each sample with the one before it, as torchvision does."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise

import numpy as np

from feedline import arguments
from feedline._native import images as native
from feedline.data.chunk import Chunk
from feedline.data.ownership import owned
from feedline.errors import UsageError
from feedline.images.forms import Form, Layout
from feedline.ops.base import ChunkOp
from feedline.ops.facts import Facts
from feedline.order.randomness import ChunkRandom


@dataclass(frozen=True)
class Mixing(ChunkOp, ABC):
    alpha: float = 1
    p: float = 1
    _: KW_ONLY
    label: str = "label"
    random = True

    def __post_init__(self) -> None:
        arguments.share("p", self.p)
        if arguments.number("alpha", self.alpha) <= 0:
            raise UsageError(f"alpha must be above 0, but is {self.alpha}. p=0 turns mixing off.")

    def writes(self, facts: Facts) -> frozenset[str]:
        return frozenset({self.field, self.label})

    def apply(self, chunk: Chunk, rng: ChunkRandom, facts: Facts) -> Chunk:
        columns = chunk.columns
        images, labels = columns[self.field], columns.get(self.label)
        if linked := [name for name in facts.followers if name in columns]:
            raise UsageError(
                f'{self} cannot mix "{linked[0]}". If it is to stay as it is, put '
                f"link({linked[0]}=None) before it."
            )
        if not (isinstance(labels, np.ndarray) and _are_vectors(labels)):
            raise UsageError(
                f'{self} needs a vector in "{self.label}" for each sample. Put OneHot(classes) '
                "before it, or name another field with label=."
            )
        if not isinstance(images, np.ndarray):
            raise UsageError(f'{self} needs "{self.field}" stacked. Put Decode and Resize first.')
        self._check(images, facts)
        labels = labels if labels.dtype.kind == "f" else labels.astype(np.float32)
        real = columns["valid"] if facts.padded and "valid" in columns else np.ones(len(labels))
        rows, generator = np.flatnonzero(real), rng.generator(0)
        if generator.random() < self.p:
            share = generator.beta(self.alpha, self.alpha)
            images, share = self._mix(owned(images), rows, share, generator, facts)
            labels = _blended(owned(labels), rows, share)
        return chunk.replacing({self.field: images, self.label: labels})

    @abstractmethod
    def _check(self, images: np.ndarray, facts: Facts) -> None: ...

    @abstractmethod
    def _mix(
        self,
        images: np.ndarray,
        rows: np.ndarray,
        share: float,
        generator: "np.random.Generator",
        facts: Facts,
    ) -> tuple[np.ndarray, float]:
        """The images, of which each keeps about `share`, and the share that they really keep."""


@dataclass(frozen=True)
class MixUp(Mixing):
    """Blends each float image and its label with those before it. One draw serves the batch.

    The weight is drawn from Beta(`alpha`, `alpha`). The field named by `label` must hold vectors.
    Padded rows take no part.

    Example:
        >>> normalised.map(fl.OneHot(1000, smoothing=0.1)).batch(64).map(fl.MixUp(0.8))
    """

    def _check(self, images: np.ndarray, facts: Facts) -> None:
        if images.dtype.kind != "f":
            raise UsageError(
                f'{self} blends floats, but "{self.field}" is {images.dtype}. Put Rescale, '
                'Normalize or Cast("float32") before it.'
            )

    def _mix(
        self,
        images: np.ndarray,
        rows: np.ndarray,
        share: float,
        generator: "np.random.Generator",
        facts: Facts,
    ) -> tuple[np.ndarray, float]:
        return _blended(images, rows, share), share


@dataclass(frozen=True)
class CutMix(Mixing):
    """Pastes a rectangle from the image before, and weighs the labels by the area really pasted.

    The area is drawn once a batch, from Beta(`alpha`, `alpha`). The field named by `label` must
    hold vectors. Padded rows take no part.

    Example:
        >>> batches.map(fl.RandomChoice(fl.MixUp(0.8), fl.CutMix(1.0)))
    """

    def _check(self, images: np.ndarray, facts: Facts) -> None:
        if not Form.of(images[0], None):
            raise UsageError(f'{self} needs images, but "{self.field}" is {images.shape[1:]}.')

    def _mix(
        self,
        images: np.ndarray,
        rows: np.ndarray,
        share: float,
        generator: "np.random.Generator",
        facts: Facts,
    ) -> tuple[np.ndarray, float]:
        narrower: Layout = "first" if images.shape[1] < images.shape[-1] else "last"
        form = Form.of(images[0], facts.layouts.get(self.field, narrower))
        assert form
        whole = form.view(images)
        sides = np.array(whole.shape[1:3])
        centre, reach = generator.integers(sides), (sides * math.sqrt(1 - share) / 2).astype(int)
        (top, left), (bottom, right) = np.maximum(centre - reach, 0), centre + reach
        area = whole[:, top:bottom, left:right]
        # Row by row, each value is moved once, and no second batch is allocated.
        for row, before in pairwise([*(area[row] for row in rows[::-1]), area[rows[-1:]]]):
            row[...] = before
        return images, 1 - area.size / whole.size


def _are_vectors(labels: np.ndarray) -> bool:
    """Whole numbers in a column, or above 1, are classes."""
    if labels.ndim < 2 or labels.dtype.kind not in "biuf":
        return False
    return labels.dtype.kind == "f" or (labels.shape[-1] > 1 and labels.max() <= 1)


def _blended(values: np.ndarray, rows: np.ndarray, share: float) -> np.ndarray:
    """In place, if the kernel has the dtype."""
    wide = values.astype(np.float64 if values.itemsize > 4 else np.float32, copy=False)
    native.mix(wide.reshape(len(wide), -1), rows, share)
    return wide.astype(values.dtype, copy=False)
