"""Warnings for datasets that can run, but that are most likely not what was meant."""

from collections.abc import Sequence

import numpy as np

from feedline.data.source import Stream
from feedline.ops.base import ValueOp
from feedline.ops.decode import Decode
from feedline.ops.values import Cast, Normalize, Rescale, Standardize
from feedline.plan.plan import Recipe
from feedline.plan.steps import Batch, Function, Step, is_map
from feedline.plan.tables import Gather, Read, Table

_DOWN_TO_ONE = 1 / 127  # Scales up to this bring 0..255 to about 0..1 or -1..1.


def on_step(earlier: Sequence[Step], step: Step) -> str | None:
    """A value op that is meant for another range than the decoded pixels have at this step."""
    if not isinstance(step, ValueOp):
        return None
    history = [
        other
        for other in earlier
        if (isinstance(other, Function) and is_map(other))
        or (
            isinstance(other, Decode | Rescale | Normalize | Standardize)
            and other.field == step.field
        )
    ]
    match history[-2:]:
        case [*_, Decode(dtype="uint8")] if isinstance(step, Rescale) and step.scale == 255:
            return f"{step} multiplies pixels that are 0..255 already. Rescale(1 / 255) gives 0..1."
        case [Decode(dtype="uint8"), Rescale() as last] if _scales_down(last):
            if (
                (isinstance(step, Rescale) and _scales_down(step))
                or (isinstance(step, Normalize) and np.min(step.mean) > 2)
                or (isinstance(step, Cast) and np.dtype(step.dtype).kind in "iu")
            ):
                return f"{step} suits pixels in 0..255, but {last} has scaled them down. Drop one."
    return None


def _scales_down(op: Rescale) -> bool:
    return bool(np.max(np.abs(op.scale)) <= _DOWN_TO_ONE and np.max(np.abs(op.offset)) <= 1)


def on_loader(recipe: Recipe, fields: Sequence[str] | None, framework: str) -> str | None:
    """A forgotten `batch` or `Decode`."""
    if not any(isinstance(step, Batch) for step in recipe.steps):
        if framework == "numpy" and fields is None:
            return None
        return "This dataset has no batch(), so the loader yields single samples. Add .batch(n)."
    decoded = any(isinstance(step, Decode | Function) and is_map(step) for step in recipe.steps)
    if _gives_paths(recipe.base) and not decoded and (fields is None or "image" in fields):
        return (
            'Nothing decodes "image", so the batches hold paths. Add .map(Decode(), Resize(size)), '
            'or if you want the paths, take them from fields=("key", ...).'
        )
    return None


def _gives_paths(base: Table | Stream) -> bool:
    if isinstance(base, Gather):
        return all(map(_gives_paths, base.parts))
    return isinstance(base, Read) and base.source.gives_paths
