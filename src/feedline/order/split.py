"""Splits that never depend on the epoch. Users rely on them across releases, so they are pinned."""

from collections.abc import Sequence

import numpy as np

from feedline.data.columns import Blobs
from feedline.order import randomness
from feedline.order.pools import numbered
from feedline.order.randomness import ChunkRandom, Purpose


def by_position(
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


def by_name(
    names: np.ndarray,
    fractions: Sequence[float],
    seed: int,
    strata: np.ndarray | None,
    groups: np.ndarray | None,
) -> list[np.ndarray]:
    """The same, given a hash of each sample's name, class and group.

    Each class is sorted by a hash and cut on its own, so one sample more or less moves at most one
    other across each cut. Samples that share a name or a group stay together.
    """
    key = randomness.key(seed, Purpose.SPLIT)
    units = names if groups is None else joined(groups, names)
    hashes = randomness.combine(key, units.view(np.int64))
    order = np.argsort(hashes)
    hashes = hashes[order]
    starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)])
    del hashes, units
    classes, numbers = np.array([np.iinfo(np.uint64).max], np.uint64), np.zeros(len(starts), "u1")
    if strata is not None and len(starts):  # A unit has the least of its samples' classes.
        classes, numbers = numbered(np.minimum.reduceat(strata[order], starts))
    sizes = np.diff(starts, append=len(names)).astype(np.min_scalar_type(-len(names) - 1))
    del starts
    # Each class rounds its own way, so that many small ones add up to the right shares.
    rounding = ChunkRandom(randomness.combine(key, classes.view(np.int64))).uniform()
    places = _places(numbers, sizes, rounding if len(classes) > 1 else np.array([0.5]))
    parts = np.empty(len(names), np.min_scalar_type(len(fractions)))
    parts[order] = np.searchsorted(np.cumsum(fractions)[:-1] / sum(fractions), places).repeat(sizes)
    return [np.flatnonzero(parts == part) for part in range(len(fractions))]


def _places(classes: np.ndarray, sizes: np.ndarray, rounding: np.ndarray) -> np.ndarray:
    """How far through its class each unit lies, from 0 to 1."""
    order, totals = np.argsort(classes, kind="stable"), np.bincount(classes, sizes)
    places = np.empty(len(sizes))
    places[order] = sizes[order].cumsum()
    del order
    places -= sizes
    places -= (totals.cumsum() - totals)[classes]
    places += rounding[classes] * sizes
    places /= totals[classes]
    return places


def hash_values(values: np.ndarray) -> np.ndarray:
    """A hash of each value as text, so that 7, 7.0 and "7" are the same."""

    def text(value: object) -> bytes:
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        return value if isinstance(value, bytes) else str(value).encode(errors="surrogatepass")

    distinct, inverse = numbered(values)
    return randomness.hashes(Blobs.of([*map(text, distinct.tolist())]))[inverse]


def joined(groups: np.ndarray, names: np.ndarray) -> np.ndarray:
    """The least group that each sample is linked to, through equal groups and equal names."""
    distinct, group_of = np.unique(groups, return_inverse=True)
    _, firsts, name_of = np.unique(names, return_index=True, return_inverse=True)
    links = np.stack([group_of, group_of[firsts][name_of]])
    roots = np.arange(len(distinct))
    while (apart := roots[links[0]] != roots[links[1]]).any():
        ends = roots[links[:, apart]]
        np.minimum.at(roots, ends.max(axis=0), ends.min(axis=0))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return distinct[roots[group_of]]
