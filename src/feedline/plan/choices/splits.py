"""The work behind `Dataset.split` and `Dataset.folds`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline import arguments
from feedline.errors import UsageError
from feedline.order import folds, randomness, split
from feedline.order.pools import numbered
from feedline.plan import fields, gather
from feedline.plan.plan import Recipe
from feedline.plan.steps import Batch, Transform, is_map
from feedline.plan.tables import Table

_BY_NAME = (
    'If it was saved on a split by position, as release 0.1 made, pass by="position" to split().'
)


def parts(
    table: Table,
    steps: Sequence[Transform],
    fractions: Sequence[float],
    seed: int,
    stratify: Any,
    groups: Any,
    by: str | None,
) -> list[Table]:
    shares = [arguments.number("A fraction", fraction) for fraction in fractions]
    if min(shares, default=0) <= 0 or not math.isclose(sum(shares), 1, abs_tol=1e-6):
        raise UsageError(
            f"split() needs fractions above 0 that add up to 1, such as split(0.8, 0.2), "
            f"but got {fractions}."
        )
    if not isinstance(by, str | None):
        raise UsageError(f'by= takes the name of a field, or "position", not {by!r:.80}.')
    stratify, strata, together = _constraints(table, steps, stratify, groups)
    names = None
    if by is None and (own := table.names()) is not None:
        names = randomness.hashes(own)
        del own
    elif by not in (None, "position"):
        names = split.hash_values(fields.per_sample(table, steps, by, "by="))
    hint = "" if names is None else _BY_NAME
    if names is None:
        if by is None and together is None and (together := _repeats(table)) is not None:
            hint = _BY_NAME
        indices = split.by_position(len(table), shares, seed, strata, together)
    else:
        labelled = isinstance(stratify, str) and stratify == "label"
        if strata is not None:
            strata = _hashed(strata, table.classes if labelled else None)
        together = None if together is None else split.hash_values(together)
        indices = split.by_name(names, shares, seed, strata, together)
    if not all(sizes := [len(part) for part in indices]):
        raise UsageError(
            f"split() would leave a part empty: the parts get {sizes} samples. Give that part a "
            "larger fraction. Samples of one group or of one name stay together."
        )
    return [gather.select(table, part, hint) for part in indices]


def pairs(
    table: Table, steps: Sequence[Transform], k: int, seed: int, stratify: Any, groups: Any
) -> list[tuple[Table, Table]]:
    numbers = _fold_numbers(table, k, seed, *_constraints(table, steps, stratify, groups)[1:])
    kind = np.int32 if len(table) < 2**31 else np.int64  # The pairs hold each index k times.

    def where(mask: np.ndarray) -> Table:
        return gather.select(table, np.flatnonzero(mask).astype(kind))

    return [(where(numbers != fold), where(numbers == fold)) for fold in range(k)]


def _fold_numbers(
    table: Table, k: int, seed: int, strata: np.ndarray | None, groups: np.ndarray | None
) -> np.ndarray:
    classes = np.zeros(len(table), np.uint8) if strata is None else numbered(strata)[1]
    names = _identities(table)
    del strata
    repeats = not np.diff(np.sort(names)).all()
    alone = groups is None and not repeats
    units, numbers = (names, names) if alone else numbered(names if groups is None else groups)
    if groups is not None:
        units = split.hash_values(units)
        if repeats:
            units, numbers = numbered(split.joined(units[numbers], names))
    if len(units) < k:
        raise UsageError(
            f"folds({k}) would leave a fold empty: there are {len(units):,} samples or groups. "
            "Samples of one group or of one name stay together."
        )
    if alone:
        return folds.of_samples(names, classes, k, seed)
    del names, groups
    return folds.of_groups(units, numbers, classes, k, seed)


def _hashed(labels: np.ndarray, classes: Sequence[str] | None) -> np.ndarray:
    distinct, numbers = numbered(labels)
    return split.hash_values(fields.class_names(distinct, classes))[numbers]


def _identities(table: Table) -> np.ndarray:
    """A number for each sample, which only those of one name or of one row share."""
    if (names := table.names()) is not None:
        return randomness.hashes(names)
    return np.arange(len(table)) if (firsts := _repeats(table)) is None else firsts


def places(recipe: Recipe) -> np.ndarray:
    """A subset's indices in the dataset that it was cut from."""
    for step in recipe.steps:
        if not is_map(step) and not (isinstance(step, Batch) and step.grouping is None):
            raise UsageError(f"After {step}, indices would not match the samples. Read it before.")
    table = recipe.base
    while isinstance(table, Table) and table.parts and not isinstance(table, gather.Gather):
        table = table.parts[0]
    if not (isinstance(table, gather.Gather) and isinstance(table.calls[-1], np.ndarray)):
        raise UsageError(f"Only what select, split and folds give has indices, not {recipe}.")
    return table.calls[-1].astype(np.int64)


def _constraints(
    table: Table, steps: Sequence[Transform], stratify: Any, groups: Any
) -> tuple[Any, np.ndarray | None, np.ndarray | None]:
    """What `stratify` stands for, and each sample's class and group."""
    if stratify is None or isinstance(stratify, int | np.bool_):
        stratify = "label" if stratify else None
    strata, together = (
        None if given is None else fields.per_sample(table, steps, given, argument)
        for given, argument in ((stratify, "stratify="), (groups, "groups="))
    )
    return stratify, strata, together


def _repeats(table: Table) -> np.ndarray | None:
    """Where `select` or `concat` has repeated rows: for each sample, the first of its row."""
    rows = _rows(table, {})
    if (np.diff(rows) > 0).all():
        return None
    _, firsts, inverse = np.unique(rows, return_index=True, return_inverse=True)
    return firsts[inverse] if len(firsts) < len(rows) else None


def _rows(table: Table, sources: dict[int, int]) -> np.ndarray:
    """A number for each sample that tells its source, and its row there."""
    if isinstance(table, gather.Gather):
        rows = np.concatenate([_rows(part, sources) for part in table.parts])
        return rows[table.places(slice(None))]
    if table.parts:
        return _rows(table.parts[0], sources)
    return np.arange(len(table)) + (sources.setdefault(id(table), len(sources)) << 40)
