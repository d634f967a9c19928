"""Warnings for loaders that give what was asked for, where a step seems to be forgotten."""

from collections.abc import Sequence

from feedline.data.source import Stream
from feedline.ops.decode import Decode
from feedline.plan.gather import Gather
from feedline.plan.plan import Recipe
from feedline.plan.steps import Batch, Function, is_map
from feedline.plan.tables import Read, Table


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


def holds_paths(recipe: Recipe) -> bool:
    """Whether `image` is known to be still a path after the steps."""
    decoded = any(isinstance(step, Decode | Function) and is_map(step) for step in recipe.steps)
    return _gives_paths(recipe.base) and not decoded


def _gives_paths(base: Table | Stream) -> bool:
    if isinstance(base, Gather):
        return all(map(_gives_paths, base.parts))
    return isinstance(base, Read) and base.source.gives_paths
