"""What a stage is, and how a chunk goes through stages: planned, then rendered in bounded parts.

`draws` is always the random key of each slot of the chunk beside it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from feedline.data import buffers
from feedline.data.chunk import Chunk, Errors
from feedline.data.columns import Column
from feedline.errors import UsageError
from feedline.images.column import Lazy
from feedline.ops.base import ChunkOp
from feedline.ops.facts import Facts
from feedline.order.randomness import ChunkRandom
from feedline.plan.context import Context

MOST_BYTES = 64 << 20
"""What is rendered at once, or made by a function before the next stage gets it. One sample may be
larger."""

Destination = Callable[[str, tuple[int, ...], np.dtype], np.ndarray]
"""Gives the array of this shape and dtype that a field is rendered into."""


class Stage(ABC):
    name: str
    """In `stats()`."""
    field: str
    """The one that its ops work on."""
    writes: frozenset[str] | None = None
    """`None` if it may be any field."""
    decodes = False

    def needs_pixels(self, chunk: Chunk) -> bool:
        return False

    @abstractmethod
    def apply(self, chunk: Chunk, draws: np.ndarray, context: Context) -> Chunk:
        """Transforms a chunk that has a row. Every sample keeps its slot.

        A stage that needs pixels may give only the first samples, and is then called for the rest.
        """

    @abstractmethod
    def explain(self) -> str: ...


class ChunkStage(Stage):
    def __init__(self, op: ChunkOp, place: int, facts: Facts) -> None:
        self.name, self.field, self.writes = type(op).__name__, op.field, op.writes(facts)
        self._op, self._place, self._facts = op, place, facts

    def needs_pixels(self, chunk: Chunk) -> bool:
        return isinstance(chunk.columns.get(self.field), Lazy)

    def apply(self, chunk: Chunk, draws: np.ndarray, context: Context) -> Chunk:
        column(chunk, self.field, self._op)
        return self._op.apply(chunk, ChunkRandom(chunk.by_row(draws), self._place), self._facts)

    def explain(self) -> str:
        return f"NumPy: {self._op}"


def column(chunk: Chunk, name: str, step: object) -> Column:
    if name not in chunk.columns:
        raise UsageError(
            f'{chunk.columns["key"][0]}: {step} needs the field "{name}", but the sample has '
            f"{list(chunk.columns)}. Pass field= to name another."
        )
    return chunk.columns[name]


def plan(
    stages: Sequence[Stage], chunk: Chunk, draws: np.ndarray, context: Context
) -> tuple[Chunk, Sequence[Stage]]:
    """Applies the stages up to the first that needs pixels, and gives those that are left."""
    for done, stage in enumerate(stages):
        if chunk.rows and stage.needs_pixels(chunk):
            return chunk, stages[done:]
        chunk = apply(stage, chunk, draws, context)
    return chunk, ()


def transform(
    stages: Sequence[Stage], chunk: Chunk, draws: np.ndarray, context: Context
) -> Iterator[Chunk]:
    """The samples after all stages, in parts that are small enough to `render`."""
    chunk, stages = plan(stages, chunk, draws, context)
    for part in _parts(chunk):
        if not stages:
            yield part
            continue
        part = render(part, context)
        while len(part):
            done = apply(stages[0], part, draws[: len(part)], context)
            part = (
                part.take(slice(len(done), None)) if len(done) < len(part) else Chunk({"key": []})
            )
            own, draws = draws[: len(done)], draws[len(done) :]
            yield from transform(stages[1:], done, own, context)
            del done  # Before the next part takes its own memory.


def render(chunk: Chunk, context: Context, destination: Destination | None = None) -> Chunk:
    """The chunk with pixels in place of its lazy columns."""
    pixels: dict[str, Column] = {}
    errors: Errors = {}
    for name, images in chunk.columns.items():
        if isinstance(images, Lazy):
            if not chunk.rows:
                return Chunk({"key": []}, chunk.failures)
            context.check()
            to = partial(destination, name) if destination and not chunk.failures else buffers.empty
            with context.timing(images.name):
                pixels[name], failed = images.render(to, context.counts)
            errors = failed | errors
    return chunk.replacing(pixels).fail(errors) if pixels else chunk


def complete(stages: Sequence[Stage], chunk: Chunk, draws: np.ndarray, context: Context) -> Chunk:
    """All samples after all stages, with their pixels."""
    return Chunk.concat(
        [render(part, context) for part in transform(stages, chunk, draws, context)]
    )


def lazily(stages: Sequence[Stage], chunk: Chunk, draws: np.ndarray, context: Context) -> Chunk:
    """All samples after all stages, whose images stay lazy unless one needs pixels."""
    chunk, rest = plan(stages, chunk, draws, context)
    return complete(rest, chunk, draws, context) if rest else chunk


def merge(parts: Sequence[Chunk], slots: Sequence[np.ndarray], context: Context) -> Chunk:
    """`Chunk.merge`, for parts that may differ in which of their columns are lazy."""
    lazy = {
        frozenset(name for name, own in part.columns.items() if isinstance(own, Lazy))
        for part in parts
        if part.rows
    }
    return Chunk.merge([render(part, context) for part in parts] if len(lazy) > 1 else parts, slots)


def apply(stage: Stage, chunk: Chunk, draws: np.ndarray, context: Context) -> Chunk:
    if not chunk.rows:
        return chunk
    context.check()
    with context.timing(stage.name):
        try:
            return stage.apply(chunk, draws, context)
        except UsageError as error:
            return chunk.refuse(error)


def _parts(chunk: Chunk) -> Iterator[Chunk]:
    weights = [images.weights for images in chunk.columns.values() if isinstance(images, Lazy)]
    if not weights or sum(each.sum() for each in weights) <= MOST_BYTES:
        yield chunk
        return
    ends, start = chunk.by_slot(np.sum(weights, axis=0), 0).cumsum(), 0
    while start < len(chunk):
        stop = fitting(ends, start)
        yield chunk.take(slice(start, stop))
        start = stop


def fitting(ends: np.ndarray, start: int) -> int:
    """The end of the slots from `start` that fit `MOST_BYTES`, given their running sum of bytes."""
    before = ends[start - 1] if start else 0
    return max(start + 1, int(ends.searchsorted(before + MOST_BYTES, "right")))
