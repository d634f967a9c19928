"""The work behind `Dataset.split`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline import arguments
from feedline.errors import UsageError
from feedline.order import randomness, split
from feedline.plan import fields, gather
from feedline.plan.steps import Transform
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
    if stratify is None or isinstance(stratify, int | np.bool_):
        stratify = "label" if stratify else None
    strata, together = (
        None if given is None else fields.per_sample(table, steps, given, argument)
        for given, argument in ((stratify, "stratify="), (groups, "groups="))
    )
    names = None
    if by is None and (own := table.names()) is not None:
        names = randomness.hashes(own)
    elif by not in (None, "position"):
        names = split.hash_values(fields.per_sample(table, steps, by, "by="))
    hint = "" if names is None else _BY_NAME
    if names is None:
        if by is None and together is None and (together := _repeats(table)) is not None:
            hint = _BY_NAME
        indices = split.by_position(len(table), shares, seed, strata, together)
    else:
        if strata is not None and isinstance(stratify, str) and stratify == "label":
            strata = _class_names(strata, table.classes)
        hashed = (None if each is None else split.hash_values(each) for each in (strata, together))
        indices = split.by_name(names, shares, seed, *hashed)
    if not all(sizes := [len(part) for part in indices]):
        raise UsageError(
            f"split() would leave a part empty: the parts get {sizes} samples. Give that part a "
            "larger fraction. Samples of one group or of one name stay together."
        )
    return [gather.select(table, part, hint) for part in indices]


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


def _class_names(labels: np.ndarray, classes: Sequence[str] | None) -> np.ndarray:
    """Numbers shift when a class is added, and names do not."""
    numbered = classes and labels.dtype.kind in "iu" and np.isin(labels, range(len(classes))).all()
    return np.array(classes)[labels] if numbered else labels
