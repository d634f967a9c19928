"""Splits that never depend on the epoch. Users rely on them across releases, so they are pinned."""

from collections.abc import Sequence

import numpy as np

from feedline.order import randomness
from feedline.order.randomness import Purpose


def split(
    size: int,
    fractions: Sequence[float],
    seed: int,
    labels: np.ndarray | None,
    groups: np.ndarray | None,
) -> list[np.ndarray]:
    """Sorted indices for each fraction. With `labels`, each class is divided in those shares."""
    # A unit is what stays together: a group, or one sample. It has its first sample's class.
    first = unit_of = np.arange(size)
    if groups is not None:
        _, first, unit_of = np.unique(groups, return_index=True, return_inverse=True)
    weights = np.bincount(unit_of, minlength=len(first))
    strata = np.zeros(len(first), np.int64)
    if labels is not None:
        strata = np.unique(labels, return_inverse=True)[1][first]

    units = randomness.permutation(randomness.key(seed, Purpose.SPLIT), len(first))
    units = units[np.argsort(strata[units], kind="stable")]
    shares = np.cumsum(fractions) / sum(fractions)
    part_of = np.empty(len(first), np.int64)
    given = np.zeros(len(fractions))
    for members in np.split(units, np.flatnonzero(np.diff(strata[units])) + 1):
        # What rounding gave or took in earlier classes is made up here, so the totals hold too.
        sizes = weights[members]
        bounds = shares * (given.sum() + sizes.sum()) - np.cumsum(given)
        middles = np.cumsum(sizes) - sizes / 2
        part_of[members] = np.searchsorted(np.maximum.accumulate(bounds), middles)
        given += np.bincount(part_of[members], sizes, len(fractions))
    return [np.flatnonzero(part_of[unit_of] == part) for part in range(len(fractions))]
