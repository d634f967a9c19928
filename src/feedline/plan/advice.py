"""Warnings for loaders that give what was asked for, but slowly, or without a usual step."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np

from feedline.data.source import Stream
from feedline.io.file_stream import FileStream
from feedline.ops.decode import Decode
from feedline.order.steps import Draw, Mix, Repeat, Shuffle, Take
from feedline.plan.gather import Gather
from feedline.plan.plan import MixedStreams, Plan, Recipe
from feedline.plan.steps import Batch, CacheStream, Filter, Function, Step, is_map
from feedline.plan.tables import Cached, Read, Table

_WASTED_BYTES = 1 << 30  # In an epoch, on all ranks together.


def on_loader(recipe: Recipe, fields: Sequence[str] | None, framework: str) -> str | None:
    """A forgotten `batch` or `Decode`, or a shuffle that the source cannot bear."""
    if remark := on_order(recipe):
        return remark
    if not any(isinstance(step, Batch) for step in recipe.steps):
        if framework == "numpy" and fields is None:
            return None
        return "This dataset has no batch(), so the loader yields single samples. Add .batch(n)."
    if holds_paths(recipe) and (fields is None or "image" in fields):
        return (
            'Nothing decodes "image", so the batches hold paths. Add .map(Decode(), Resize(size)), '
            'or if you want the paths, take them from fields=("key", ...).'
        )
    return None


def on_order(recipe: Recipe) -> str | None:
    base, steps = recipe.base, recipe.steps
    if isinstance(base, MixedStreams):
        return next(filter(None, map(on_order, base.recipes)), None)
    if not isinstance(base, Table):
        return None
    indexed = takewhile(lambda step: not isinstance(step, Filter), steps)
    return next(_slow_reads(base, slice(None), indexed), None)


def _slow_reads(table: Table, rows: slice, steps: Iterable[Step]) -> Iterator[str]:
    """What the sources behind these rows say of the order that the steps give them."""
    for step in steps:
        if isinstance(step, Mix):
            start = rows.start or 0
            for size, own in step.parts:
                yield from _slow_reads(table, slice(start, start + size), own)
                start += size
        elif isinstance(step, Shuffle):
            yield from _of_sources(table, rows, step.window)
        elif isinstance(step, Draw) or (
            isinstance(step, Batch) and step.grouping and step.grouping.per_class
        ):
            yield from _of_sources(table, rows, None)


def _of_sources(table: Table, rows: slice, window: int | None) -> Iterator[str]:
    if isinstance(table, Read) and (remark := table.source.shuffle_advice(window)):
        yield remark
    for number, part in enumerate(() if isinstance(table, Cached) else table.parts):
        if not isinstance(table, Gather):
            yield from _of_sources(part, rows, window)
        elif remark := next(_of_sources(part, slice(None), window), None):
            places = table.places(np.arange(len(table))[rows])
            if ((table.starts[number] <= places) & (places < table.starts[number + 1])).any():
                yield remark


def on_sharding(plan: Plan, world: int) -> str | None:
    """A forgotten `partitions=`."""
    size = 0 if world == 1 or plan.partitions else _streamed_bytes(plan)
    if size * (world - 1) < _WASTED_BYTES:
        return None
    return (
        f"Each of the {world} ranks reads all of {plan.base.describe()}, so one pass over about "
        f"{size / 1e9:,.2f} GB causes {world * size / 1e9:,.2f} GB of traffic. With "
        f"shuffle(window, partitions={world}), and that many files or more, each reads its own."
    )


def _streamed_bytes(plan: Plan) -> int:
    """Of the files that each pass reads from start to end."""
    if not isinstance(plan.base, FileStream):
        return sum(map(_streamed_bytes, plan.parts))
    repetition = takewhile(lambda step: not isinstance(step, Repeat), plan.flow)
    if not any(isinstance(step, Take | CacheStream) for step in repetition):
        with suppress(OSError):  # Reading will report it.
            return plan.base.rough_size()
    return 0


def holds_paths(recipe: Recipe) -> bool:
    """Whether `image` is known to be still a path after the steps."""
    decoded = any(isinstance(step, Decode | Function) and is_map(step) for step in recipe.steps)
    return _gives_paths(recipe.base) and not decoded


def _gives_paths(base: Table | Stream) -> bool:
    if isinstance(base, Gather):
        return all(map(_gives_paths, base.parts))
    return isinstance(base, Read) and "image" in base.path_fields
