"""The work behind `concat` and `mix`."""

from collections.abc import Sequence
from typing import Any

from feedline import arguments
from feedline.errors import UsageError
from feedline.ops.base import Op
from feedline.ops.facts import Facts
from feedline.order.steps import Draw, Mix, Repeat, Shuffle
from feedline.plan import gather, rules, tables
from feedline.plan.plan import MixedStreams, Plan, Recipe
from feedline.plan.steps import Batch, CacheStream, Filter, Step, Transform, is_map
from feedline.plan.tables import Table


def concat(recipes: Sequence[Recipe]) -> Recipe:
    parts = [rules.unordered(recipe, "concat") for recipe in recipes]
    _require_same_classes(recipes, "concat")
    return _end_to_end(parts)


def mix(recipes: Sequence[Recipe], weights: Any) -> Recipe:
    given = _as_weights(weights, len(recipes))
    _require_same_classes(recipes, "mix")
    shares = tuple(weight for weight in given if weight)
    parts = [_endless(recipe) for recipe, weight in zip(recipes, given, strict=True) if weight]
    bases = [part.base for part in parts if isinstance(part.base, Table)]
    if any(part.stream_reason() for part in parts):
        return _of_streams(parts, shares)
    maps = [tuple(step for step in part.steps if isinstance(step, Transform)) for part in parts]
    orders = [tuple(step for step in part.steps if not is_map(step)) for part in parts]
    joined = _end_to_end([*zip(bases, maps, strict=True)])
    step = Mix(shares, tuple(zip(map(len, bases), orders, strict=True)))
    return Recipe(joined.base, (step, *joined.steps))


def _end_to_end(parts: Sequence[tuple[Table, tuple[Transform, ...]]]) -> Recipe:
    if all(steps == parts[0][1] for _, steps in parts):
        return Recipe(gather.concat([table for table, _ in parts]), parts[0][1])
    return Recipe(gather.concat([tables.mapped(*part) for part in parts]))


def _of_streams(parts: Sequence[Recipe], shares: tuple[float, ...]) -> Recipe:
    """Last transforms that all parts share run after the mix, so only on this rank's samples."""
    if len({Plan(part).partitions for part in parts}) > 1:
        raise UsageError(
            "Each partition of a mix() of streams takes from that partition of every part. Give "
            "all parts a shuffle(window, partitions=) with the same number of partitions."
        )
    heads, tails = zip(*map(_with_last_maps_apart, parts), strict=True)
    shared = tails[0]
    if any(tail != shared for tail in tails) or len({part.base.folder for part in parts}) > 1:
        heads, shared = tuple(parts), ()
    facts = Facts.common([_facts_after(head) for head in heads])
    return Recipe(MixedStreams(heads, facts), (Mix(shares), *shared))


def _with_last_maps_apart(recipe: Recipe) -> tuple[Recipe, tuple[Step, ...]]:
    steps = recipe.steps
    cut = max((i for i, s in enumerate(steps) if isinstance(s, Filter | CacheStream)), default=0)
    head = (*steps[:cut], *(step for step in steps[cut:] if not is_map(step)))
    return Recipe(recipe.base, head), tuple(filter(is_map, steps[cut:]))


def _facts_after(recipe: Recipe) -> Facts:
    facts = recipe.start
    for step in recipe.steps:
        facts = step.after(facts) if isinstance(step, Op) else facts
    return facts


def _endless(recipe: Recipe) -> Recipe:
    """A part as it goes into a mix: shuffled if it can be, and repeated."""
    steps, plan = recipe.steps, Plan(recipe)
    if any(isinstance(step, Batch) for step in steps):
        raise UsageError(f"mix() takes samples, but got {recipe}. Move batch() after mix().")
    if not plan.is_endless():
        if plan.repeats:
            raise UsageError(
                f"mix() repeats each part without end, but got {recipe}. Leave out the part's "
                "repeat() or take(), and give it a weight."
            )
        if plan.order and plan.order.length == 0:
            raise UsageError(f"mix() would never yield: {recipe} has no samples. Leave it out.")
        steps = (*steps, Repeat(None))
    if not plan.is_stream and not any(isinstance(step, Shuffle | Draw | Mix) for step in steps):
        at = steps.index(Repeat(None))
        steps = (*steps[:at], Shuffle(None), *steps[at:])
    return Recipe(recipe.base, steps)


def _as_weights(weights: Any, count: int) -> list[float]:
    if not hasattr(weights, "__len__") or isinstance(weights, set | dict) or len(weights) != count:
        raise UsageError(f"mix() needs a weight for each of {count} datasets, not {weights!r:.80}.")
    given = [arguments.number("A weight", weight) for weight in weights]
    if min(given, default=0) < 0 or not any(given):
        raise UsageError(f"The weights of mix() must not be negative, or all 0, but are {given}.")
    return given


def _require_same_classes(recipes: Sequence[Recipe], method: str) -> None:
    first, *others = (r.base.classes and list(r.base.classes) for r in recipes)
    for other in others:
        if other != first:
            raise UsageError(
                f"{method}() needs the same classes, but got {first!s:.200} and {other!s:.200}. "
                "Give each source the same classes=."
            )
