"""Warnings for loaders that give what was asked for, where a step seems to be forgotten."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from feedline.data.source import Stream
from feedline.io.file_stream import FileStream
from feedline.ops.decode import Decode
from feedline.order.steps import Repeat, Take
from feedline.plan.gather import Gather
from feedline.plan.plan import Plan, Recipe
from feedline.plan.steps import Batch, CacheStream, Function, is_map
from feedline.plan.tables import Read, Table

_WASTED_BYTES = 1 << 30  # In an epoch, on all ranks together.


def on_loader(recipe: Recipe, fields: Sequence[str] | None, framework: str) -> str | None:
    """A forgotten `batch` or `Decode`."""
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
    lap = takewhile(lambda step: not isinstance(step, Repeat), plan.flow)
    if not any(isinstance(step, Take | CacheStream) for step in lap):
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
    return isinstance(base, Read) and base.source.gives_paths
