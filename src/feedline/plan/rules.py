"""Which steps may follow which, and the checks of their arguments.

An order that has no single obvious meaning is refused: a refusal can be lifted later, and a
meaning cannot be changed.
"""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from feedline.errors import NotIndexedError, UsageError
from feedline.ops.base import Op
from feedline.ops.links import Link
from feedline.order.steps import Draw, Mix, Repeat, Shuffle, Take
from feedline.plan import op_rules, partitioning
from feedline.plan.advice import holds_paths
from feedline.plan.gather import select
from feedline.plan.plan import Recipe
from feedline.plan.steps import (
    Batch,
    CacheStream,
    Expanding,
    Function,
    Step,
    Transform,
    is_map,
    is_random,
)
from feedline.plan.tables import Table

F = TypeVar("F", bound=Function)

# Their transforms take an image. Some of torchvision's would pass a dict of arrays on unchanged.
_IMAGE_LIBRARIES: tuple[str, ...] = ("torchvision.", "torch.nn.", "timm.", "transformers.models.")
_IMAGE_LIBRARIES += ("albumentations.", "kornia.", "PIL.", "numpy.")


def require_allowed(recipe: Recipe, step: Step) -> None:
    if isinstance(step, Op):
        op_rules.require_allowed(recipe, step)
    if is_map(step) or isinstance(step, Take):
        return
    _refuse_after(recipe, str(step), Batch)
    if isinstance(step, Shuffle | CacheStream):
        _refuse_after(recipe, str(step), Shuffle | Draw | Mix | Repeat)
    if isinstance(step, Repeat):
        _refuse_after(recipe, str(step), Mix | Repeat)
    if isinstance(step, Shuffle) and step.window is None and (reason := recipe.stream_reason()):
        raise NotIndexedError(
            f"shuffle() of all samples needs random access, but {reason}. "
            "Pass the number of samples to mix in memory, as in shuffle(window=10_000)."
        )
    if isinstance(step, Shuffle) and step.partitions:
        partitioning.require_files(recipe, step)
    if isinstance(step, CacheStream) and recipe.is_random():
        random = next(filter(is_random, recipe.steps), "a random step")
        raise UsageError(
            f"cache() after {random} would give every epoch the same draws. Move it before that."
        )


def _refuse_after(recipe: Recipe, method: str, kinds: Any) -> None:
    for step in recipe.steps:
        if isinstance(step, kinds):
            twice = method.partition("(")[0] == str(step).partition("(")[0]
            fix = "Keep one of them." if twice else f"Move it before {step}."
            if isinstance(step, Shuffle | Draw) and method.startswith(("shuffle", "sample")):
                fix = "Keep one of them: each gives a new order every epoch."
            if isinstance(step, Mix):
                fix = "A mix shuffles and repeats its parts. Give other steps to each part."
            raise UsageError(f"{method} cannot follow {step}. {fix}")


def refuse_seed(recipe: Recipe, positional: Sequence[Any], named: Mapping[str, Any]) -> None:
    """Of `shuffle`'s arguments. A stream and partitions need a window, so there a number is one."""
    if "seed" in named:
        raise UsageError(f"The seed is the loader's: shuffle(), then loader(seed={named['seed']}).")
    if len(positional) != 1 or named.get("partitions") or recipe.stream_reason():
        return
    (number,), table = positional, recipe.base
    if isinstance(number, Integral) and isinstance(table, Table) and int(number) < len(table):
        window = f" To mix only that many samples at a time, write shuffle(window={number})."
        raise UsageError(
            f"shuffle({number}) could mean a seed or a window. To shuffle all samples, write "
            f"shuffle(), then loader(seed={number}).{window * (int(number) > 1)}"
        )


def unordered(recipe: Recipe, method: str) -> tuple[Table, tuple[Transform, ...]]:
    """A recipe that has no order yet, as a table and the transforms on top of it."""
    _refuse_after(recipe, f"{method}()", Shuffle | Draw | Mix | Repeat | Batch)
    table = recipe.base
    if (reason := recipe.stream_reason()) or not isinstance(table, Table):
        raise NotIndexedError(f"{method}() needs random access, but {reason}.")
    if counts := [step.count for step in recipe.steps if isinstance(step, Take)]:
        table = select(table, np.arange(min(len(table), *counts)))
    return table, tuple(step for step in recipe.steps if isinstance(step, Transform))


def as_transforms(steps: Iterable[Any], recipe: Recipe) -> list[Transform]:
    """What `map` adds to the recipe."""
    added: list[Transform] = []
    for step in steps:
        if not isinstance(step, Expanding):
            added.append(_as_transform(step))
        else:
            added += _expanded(step, Recipe(recipe.base, (*recipe.steps, *added)))
    return added


def _expanded(step: Expanding, recipe: Recipe) -> list[Transform]:
    _refuse_after(recipe, str(step), Batch)
    facts = recipe.start
    for earlier in recipe.steps:
        facts = earlier.after(facts) if isinstance(earlier, Link) else facts
    leads = step.field == "image"
    return step.expand(leads and holds_paths(recipe), facts.followers if leads else ())


def _as_transform(step: Any) -> Transform:
    if isinstance(step, Op):
        if not isinstance(step.field, str):
            raise UsageError(f"{step}: field= takes one name. Use an op for each field.")
        return step
    if isinstance(step, type) and "__call__" in dir(step):
        raise UsageError(f"map() got the class {step.__name__}. Call it: {step.__name__}(...).")
    if isinstance(step, list | tuple):
        raise UsageError("map() takes its steps one by one: map(a, b), or map(*steps).")
    if not callable(step):
        raise UsageError(f"map() takes ops and functions, not {step!r:.80}.")
    module = getattr(getattr(step, "func", step), "__module__", "")
    if f"{module}.".startswith(_IMAGE_LIBRARIES):
        raise UsageError(
            f"{Function(step)} from {module.partition('.')[0]} works on an image, but map() passes "
            "a dict of fields. For a transform of Pillow images or tensors, or one of "
            "Albumentations', write .map(fl.Apply(transform)). Call any other from a function: "
            'lambda sample: {**sample, "image": transform(sample["image"])}.'
        )
    return checked(Function(step))


def checked(function: F) -> F:
    extras = ["rng"] * function.random + ["epoch"] * function.takes_epoch
    try:
        inspect.signature(function.call).bind(None, **dict.fromkeys(extras))
    except TypeError:
        raise UsageError(
            f"{function} must take one argument, a dict of fields, and may take `rng` as well, "
            "and `epoch`."
        ) from None
    except ValueError:  # Some built-ins have no signature.
        pass
    return function


def as_indices(indices: Any, length: int) -> np.ndarray:
    chosen = np.arange(length)[indices] if isinstance(indices, slice) else _as_array(indices)
    if chosen.dtype == bool:
        if chosen.shape != (length,):
            raise UsageError(f"The mask has the shape {chosen.shape}, for {length:,} samples.")
        return np.flatnonzero(chosen)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
        raise UsageError(f"select() takes whole numbers or a boolean mask, not {indices!r:.80}.")
    if (outside := (chosen < -length) | (chosen >= length)).any():
        raise UsageError(f"Index {chosen[outside][0]} is out of range for {length:,} samples.")
    return chosen.astype(np.int64) % max(1, length)


def as_weights(weights: Any, length: int) -> np.ndarray:
    array = _as_array(weights)
    if array.shape != (length,) or array.dtype.kind not in "biuf":
        raise UsageError(
            f'weights needs "balanced" or a number for each of the {length:,} samples, but has '
            f"the shape {array.shape} and the type {array.dtype}. For a random subset, use "
            "shuffle().take(n)."
        )
    if (bad := ~np.isfinite(array) | (array < 0)).any() or not array.any():
        found = f" Number {bad.argmax():,} is {array[bad][0]}." if bad.any() else ""
        raise UsageError(f"weights must be finite and not negative, and not all 0.{found}")
    return array.astype(np.float64)


def _as_array(values: Any) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError:  # Nested lists of unequal length.
        return np.asarray(values, object)


def as_fields(fields: Any) -> tuple[Sequence[str] | None, Sequence[str] | None]:
    """The fields to deliver, and their names if they are to come in a dict."""
    if fields is None or isinstance(fields, str):  # The loader has a word for the latter.
        return fields, None
    if isinstance(fields, Mapping):
        return tuple(fields.values()), tuple(fields)
    if not isinstance(fields, Iterable) or isinstance(fields, set | frozenset):
        raise UsageError(f'fields needs names in order, as in ("image", "label"), not {fields!r}.')
    return tuple(fields), None


def as_padding(value: Any) -> float | dict[str, float] | None:
    numbers = value.values() if isinstance(value, Mapping) else [value]
    if value is not None and not all(isinstance(number, Real) for number in numbers):
        raise UsageError(f"pad_value must be a number, or a dict of them by field, not {value!r}.")
    return dict(value) if isinstance(value, Mapping) else value
