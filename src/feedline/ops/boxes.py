"""Ops on boxes."""

import dataclasses
from dataclasses import dataclass
from itertools import compress

import numpy as np

from feedline import arguments
from feedline.data.chunk import Chunk, Errors
from feedline.data.columns import Column
from feedline.data.ragged import Ragged
from feedline.errors import DataError, UsageError
from feedline.images.column import sizes_of
from feedline.images.marks import Boxes
from feedline.ops.base import ChunkOp
from feedline.ops.facts import Facts
from feedline.order.randomness import ChunkRandom

_FORMATS = [name + unit for unit in ("", "_relative") for name in ("xyxy", "xywh", "cxcywh")]
_MOST_SHARE = 2  # A box may reach past the edge, but a share beyond this is a count of pixels.


@dataclass(frozen=True)
class ConvertBoxes(ChunkOp):
    """Converts boxes between `"xyxy"`, `"xywh"` and `"cxcywh"`. Other ops take `"xyxy"`.

    Each may end in `_relative`, for shares of the image's size at this step. Those need `Decode`
    first, which has then read only the header.

    Example:
        >>> detections.map(fl.Decode(), fl.ConvertBoxes("cxcywh_relative"), fl.Letterbox(640))
    """

    source: str
    target: str = "xyxy"
    field: str = dataclasses.field(default="boxes", kw_only=True)

    def __post_init__(self) -> None:
        arguments.choice("source", self.source, _FORMATS)
        arguments.choice("target", self.target, _FORMATS)

    @property
    def _is_relative(self) -> tuple[bool, bool]:
        return self.source.endswith("_relative"), self.target.endswith("_relative")

    def reads(self, facts: Facts) -> frozenset[str]:
        return frozenset({self.field, "image"} if any(self._is_relative) else {self.field})

    def writes(self, facts: Facts) -> frozenset[str]:
        # A later geometry op must not move ahead, and so change the size that this one sees.
        return frozenset({self.field}) if self.field in facts.followers else self.reads(facts)

    def apply(self, chunk: Chunk, rng: ChunkRandom, facts: Facts) -> Chunk:
        boxes = Boxes(chunk.columns[self.field], self.field)
        (from_shares, to_shares), sides = self._is_relative, np.ones((2, 1))
        if from_shares or to_shares:
            if (sizes := sizes_of(chunk.columns.get("image"), facts.layouts.get("image"))) is None:
                raise UsageError(f'{self} needs the size of "image". Put Decode() before it.')
            sides = sizes[::-1, boxes.owners]
        if from_shares:
            beyond = (np.abs(boxes.numbers) > _MOST_SHARE).any(axis=0)
            boxes.refuse(beyond, f'is not in 0..1. For pixels, leave "_relative" out of {self}.')
        pairs = boxes.numbers.astype(np.float64).reshape(2, 2, -1)
        low, second = pairs * sides if from_shares else pairs
        size = second - low if self.source.startswith("xyxy") else second
        boxes.refuse((size < 0).any(axis=0), f'has a negative size as "{self.source}".')
        low = low - size / 2 if self.source.startswith("cxcy") else low
        first = low + size / 2 if self.target.startswith("cxcy") else low
        pairs = np.array([first, low + size if self.target.startswith("xyxy") else size])
        boxes.numbers = (pairs / sides if to_shares else pairs).reshape(4, -1).astype(np.float32)
        return chunk.replacing({self.field: boxes.column()}).fail(boxes.errors)


@dataclass(frozen=True)
class FilterBoxes(ChunkOp):
    """Drops small and cropped-away boxes, with their rows of `label`, points and per-box fields.

    Attributes:
        min_size: The least height and width, in pixels at this step.
        min_visible: The least share of its area that geometry ops have left of a box.

    Example:
        >>> detections.map(fl.Decode(), fl.RandomCrop(512), fl.FilterBoxes(2, min_visible=0.25))
    """

    min_size: float = 1
    min_visible: float = 0
    field: str = dataclasses.field(default="boxes", kw_only=True)

    def __post_init__(self) -> None:
        arguments.share("min_visible", self.min_visible)
        if arguments.number("min_size", self.min_size) < 0:
            raise UsageError(f"min_size must not be negative, but is {self.min_size}.")

    def writes(self, facts: Facts) -> frozenset[str]:
        label = [] if "label" in facts.roles else ["label"]
        return frozenset([self.field, *label, *facts.having("points", "per_box")])

    def apply(self, chunk: Chunk, rng: ChunkRandom, facts: Facts) -> Chunk:
        boxes = Boxes(chunk.columns[self.field], self.field)
        boxes.require_corners(None if facts.moved else np.full((2, chunk.rows), 2))
        sides = (boxes.numbers[2:] - boxes.numbers[:2]).min(axis=0)
        seen = (boxes.visible > 0) & (boxes.visible >= self.min_visible)
        kept = Ragged((sides >= self.min_size) & seen, boxes.rows.offsets)
        changed: dict[str, Column] = {self.field: boxes.column().where(kept.values)}
        for name in sorted(self.writes(facts) & chunk.columns.keys() - {self.field}):
            axes = int(name in facts.one_hot)
            changed[name] = _filtered(chunk.columns[name], name, axes, kept, boxes.errors)
        return chunk.replacing(changed).fail(boxes.errors)


def _filtered(column: Column, name: str, axes: int, kept: Ragged, errors: Errors) -> Column:
    """A field with a row for each box. A single value, which has this many `axes`, stays."""
    if isinstance(column, np.ndarray) and column.ndim <= 1 + axes and not column.dtype.hasobject:
        return column
    if isinstance(column, Ragged) and np.array_equal(column.offsets, kept.offsets):
        return column.where(kept.values)
    rows = list(column)
    for row, (value, wanted) in enumerate(zip(rows, kept, strict=True)):
        if not isinstance(value, list | tuple) and np.ndim(value) <= axes:
            continue
        if len(value) == len(wanted):
            listed = isinstance(value, list | tuple)
            rows[row] = list(compress(value, wanted)) if listed else np.asarray(value)[wanted]
        elif row not in errors:
            errors[row] = DataError(
                f'it has {len(wanted)} boxes, but "{name}" has {len(value)} rows. If those are not '
                f"one for each box, put link({name}=None) before FilterBoxes."
            )
    return rows
