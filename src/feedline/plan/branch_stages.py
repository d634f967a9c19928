"""The stages of ops that hold other ops: one choice for each sample, or several views of it."""

import zlib
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from feedline.data.chunk import Chunk, Errors, group_slots
from feedline.errors import UsageError
from feedline.images.column import Images
from feedline.images.marks import Boxes
from feedline.images.several import Stacks, shared
from feedline.ops.base import Chain, Fusion
from feedline.ops.branches import MultiView, RandomChoice
from feedline.ops.facts import Facts
from feedline.order import randomness
from feedline.order.randomness import ChunkRandom
from feedline.plan import stages
from feedline.plan.context import Context
from feedline.plan.image_stage import ImageStage
from feedline.plan.stages import Stage

Plans = Mapping[Chain, Sequence[Stage]]


class ChoiceStage(Stage):
    def __init__(self, op: RandomChoice, place: int, facts: Facts, plans: Plans) -> None:
        self.name, self.field, self.writes = "RandomChoice", op.field, op.writes(facts)
        self._op, self._place, self._batched = op, place, facts.batched
        self._options = [plans[chain] for chain in op.options]
        self.decodes = any(stage.decodes for option in self._options for stage in option)
        self._boxes = self.writes.intersection(facts.having("boxes"))
        self._ends = np.cumsum(op.weights) / np.sum(op.weights)

    def explain(self) -> str:
        return f"for each {'batch' if self._batched else 'sample'}: {self._op}"

    def needs_pixels(self, chunk: Chunk) -> bool:
        return any(stage.needs_pixels(chunk) for option in self._options for stage in option)

    def apply(self, chunk: Chunk, draws: np.ndarray, context: Context) -> Chunk:
        rng = ChunkRandom(draws, self._place)
        picks = self._ends[:-1].searchsorted(rng.uniform(), "right")
        keys = randomness.combine(rng.keys(), picks)
        if self._batched:
            return stages.lazily(self._options[picks[0]], chunk, keys, context)
        for name in self._boxes:  # So that all options leave them in one form.
            if name not in chunk.columns or not chunk.rows:
                continue
            boxes = Boxes(chunk.columns[name], name)
            chunk = chunk.replacing({name: boxes.column()}).fail(boxes.errors)
        groups = group_slots(picks)
        parts = [
            stages.lazily(self._options[pick], chunk.take(slots), keys[slots], context)
            for pick, slots in groups.items()
        ]
        return stages.merge(parts, [*groups.values()], context)


class ViewsStage(Stage):
    """Views with the same ops are planned together, as the rows of one chunk."""

    def __init__(self, op: MultiView, place: int, facts: Facts, plans: Plans) -> None:
        self.name, self.field, self.writes = "MultiView", op.field, op.writes(facts)
        self._op, self._place = op, place
        self._followers = facts.followers if op.field == "image" else []
        self._lazy = ImageStage(Fusion(op.field, facts, facts.layouts.get(op.field), (op,)))
        """Makes a lazy column of pixels."""
        self._fields = {
            name: [
                (plans[chain], np.flatnonzero([other == chain for other in chains]))
                for chain in dict.fromkeys(chains)
            ]
            for name, chains in op.views
        }
        """For each field's distinct chains, the stages and the views that have them."""

    def explain(self) -> str:
        return f"fused native step, from one decoding: {self._op}"

    def apply(self, chunk: Chunk, draws: np.ndarray, context: Context) -> Chunk:
        key = chunk.columns["key"][0]
        if linked := [name for name in self._followers if name in chunk.columns]:
            raise UsageError(
                f'{key}: "{linked[0]}" cannot follow the views of MultiView. If it is to stay as '
                f"it is, put link({linked[0]}=None) before it."
            )
        if taken := [name for name in self._fields if name in chunk.columns.keys() - {self.field}]:
            raise UsageError(f'{key}: MultiView makes new fields, but there is a "{taken[0]}".')
        photos = stages.column(chunk, self.field, "MultiView")
        if isinstance(photos, Images):
            chunk = chunk.replacing({self.field: shared(photos, len(self._op.chains))})
        elif not (chunk := self._lazy.apply(chunk, draws, context)).rows:
            return chunk
        keys = ChunkRandom(chunk.by_row(draws), self._place).keys()
        made = {name: self._views(name, chunk, keys, context) for name in self._fields}
        rows, errors = chunk.rows, Errors()
        for views in made.values():
            errors |= {slot * rows // len(views): error for slot, error in views.failures.items()}
        chunk = chunk.fail(errors)
        result = {name: column for name, column in chunk.columns.items() if name != self.field}
        for name, views in made.items() if chunk.rows else ():
            slots = np.delete(np.arange(len(views)).reshape(rows, -1), list(errors), axis=0)
            images = cast(Images, (views.take(slots.ravel()) if errors else views).columns["image"])
            images.reserve()
            result[name] = Stacks(images, slots.shape[1]) if name in self._op.stacked else images
        return Chunk(result, chunk.failures)

    def _views(self, name: str, chunk: Chunk, keys: np.ndarray, context: Context) -> Chunk:
        """A slot for each view of each photo, in that order."""
        keys = randomness.branch(keys, zlib.crc32(name.encode()))
        count, parts, slots = sum(len(views) for _, views in self._fields[name]), [], []
        for steps, views in self._fields[name]:
            rows, own = np.arange(len(keys)).repeat(len(views)), np.tile(views, len(keys))
            part = Chunk({"key": chunk.columns["key"], "image": chunk.columns[self.field]}).take(
                rows
            )
            parts.append(stages.lazily(steps, part, randomness.combine(keys[rows], own), context))
            slots.append(rows * count + own)
        return Chunk.merge(parts, slots)
