"""The work behind `batch(by=)` and `batch(per_class=)`."""

from typing import Any

import numpy as np

from feedline import arguments
from feedline.errors import DataError, NotIndexedError, UsageError
from feedline.order.grouping import Grouped, Grouping
from feedline.order.permutation import Order
from feedline.order.pools import numbered
from feedline.order.steps import Draw, Mix, Repeat, Shuffle, Take
from feedline.plan import fields
from feedline.plan.plan import Recipe
from feedline.plan.steps import Transform
from feedline.plan.tables import Table


def grouping(recipe: Recipe, size: int, by: Any, per_class: int | None) -> Grouping | None:
    if by is None and per_class is None:
        return None
    method = "batch(by=)" if per_class is None else "batch(per_class=)"
    if per_class is not None and size % (per_class := arguments.whole("per_class", per_class)):
        raise UsageError(f"The batch size {size} must be a multiple of per_class={per_class}.")
    table = _whole_table(recipe, method)
    order = Order(len(table), recipe.steps)
    steps = [step for step in recipe.steps if isinstance(step, Transform)]
    given = "label" if by is None else by
    values = fields.per_sample(table, steps, given, method, rows=not per_class)[: order.size]
    distinct, numbers = numbered(values)
    result = Grouping(numbers, per_class)
    if per_class and len(few := np.flatnonzero(result.pools.counts < per_class)):
        name = distinct[few[:1]]
        if isinstance(given, str) and given == "label":
            name = fields.class_names(name, table.classes)
        raise DataError(
            f"per_class={per_class} needs that many samples of each class, but {name.item()!r} has "
            f"{result.pools.counts[few[0]]}, and {len(few):,} class(es) have too few. Lower it, or "
            "leave them out with select()."
        )
    Grouped(order, result, size, drop=False)  # It refuses a batch of more classes than there are.
    return result


def _whole_table(recipe: Recipe, method: str) -> Table:
    """The counts of each value, and so of steps, have to be the same in every epoch."""
    if (reason := recipe.stream_reason()) or not isinstance(recipe.base, Table):
        raise NotIndexedError(f"{method} needs random access, but {reason}.")
    ordered = False
    for step in recipe.steps:
        if isinstance(step, Draw | Mix):
            raise UsageError(
                f"{method} takes each sample once an epoch, so it cannot follow {step}. Use "
                "shuffle(), after concat() or select() for samples that are to come more often."
            )
        if isinstance(step, Shuffle) and step.partitions:
            raise UsageError(f"{method} arranges whole global batches. Leave out partitions=.")
        if ordered and isinstance(step, Take):
            raise UsageError(f"{method} cannot follow {step}. Put take(steps) after batch().")
        ordered |= isinstance(step, Shuffle | Repeat)
    return recipe.base
