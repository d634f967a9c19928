"""Deals samples into folds. Users rely on them across releases, so they are pinned.

Groups are placed so that each fold has the same share of each class, by least squares. All sums
are of whole numbers, so every machine gets the same folds.
"""

import numpy as np

from feedline.order import randomness
from feedline.order.randomness import ChunkRandom, Purpose

_WHOLE = 1 << 22  # What all the samples of one class weigh together.
_SIZE_DISCOUNT = 4  # Even sizes count for this many times less than one even class.
_FINENESS = 64  # For each fold, how many of the first and the last groups are placed one by one.
_MOST_TRADED, _MOST_CELLS = 256, 1 << 19


def of_samples(names: np.ndarray, classes: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Each sample's fold. Class after class, in the order of their hashes, they take turns."""
    order = np.argsort(_keys(names, seed))
    order = order[np.argsort(classes[order], kind="stable")]
    folds = np.empty(len(names), np.min_scalar_type(k))
    folds[order] = np.resize(np.arange(k, dtype=folds.dtype), len(names))
    return folds


def of_groups(
    names: np.ndarray, groups: np.ndarray, classes: np.ndarray, k: int, seed: int
) -> np.ndarray:
    """Each sample's fold, given its group's number and each group's name."""
    weights = np.maximum(
        1, _WHOLE // np.append(np.bincount(classes), _SIZE_DISCOUNT * len(classes))
    )
    width = len(weights)  # The last class is that of all samples, which evens out the sizes.
    # The heaviest come first, but not strictly, so that the seed matters whatever the sizes.
    heaviness = np.bincount(groups, weights[classes])
    heaviness *= 2 + ChunkRandom(_keys(names, seed)).uniform()
    turns = np.empty(len(names), np.int64)
    turns[np.argsort(-heaviness, kind="stable")] = np.arange(len(names))
    turns = turns[groups]
    cells, loads = np.unique(turns * width + classes, return_counts=True)
    shares = _Shares(cells, loads, weights, np.bincount(turns))
    del cells, loads
    folds, totals = shares.placed(k)
    shares.trade(folds, totals)
    return folds[turns]


class _Shares:
    """How much of each class each group has, as a sparse matrix with a row for each group."""

    def __init__(
        self, cells: np.ndarray, counts: np.ndarray, weights: np.ndarray, sizes: np.ndarray
    ) -> None:
        self._width, self._sizes = len(weights), sizes * weights[-1]
        self._starts = cells.searchsorted(np.arange(len(sizes) + 1) * self._width)
        self._classes = (cells % self._width).astype(np.int32)
        self._loads = (counts * weights[self._classes]).astype(np.int32)

    def placed(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Each group's fold, which is the one with the least of its classes so far, and what each
        fold has of each class. Between the first and the last groups, many are placed at once."""
        count, done = len(self._sizes), 0
        folds, totals = np.empty(count, np.min_scalar_type(k)), np.zeros((self._width, k), np.int64)
        while done < count:
            end = done + 1 + min(done, count - done) // (_FINENESS * k)
            starts, sizes = self._starts[done : end + 1], self._sizes[done:end]
            classes = self._classes[starts[0] : starts[-1]]
            loads = self._loads[starts[0] : starts[-1]].astype(np.int64)
            costs = np.add.reduceat(totals[classes] * loads[:, None], starts[:-1] - starts[0])
            folds[done:end] = chosen = (costs + sizes[:, None] * totals[-1]).argmin(axis=1)
            np.add.at(totals, (classes, chosen.repeat(starts[1:] - starts[:-1])), loads)
            np.add.at(totals[-1], chosen, sizes)
            done = end
        return folds, totals

    def trade(self, folds: np.ndarray, totals: np.ndarray) -> None:
        """Moves and exchanges groups, out of some of each weight, for as long as that helps."""
        k, count = totals.shape[1], min(len(folds), _MOST_TRADED, _MOST_CELLS // self._width)
        if k > count:
            return
        groups = np.arange(count) * len(folds) // count
        # An exchange with one of the empty rows, of which each fold has one, is a move.
        rows, places = (
            np.zeros((count + k, self._width), np.int64),
            np.append(folds[groups], range(k)),
        )
        for row, group in zip(rows, groups.tolist(), strict=False):
            own = slice(*self._starts[group : group + 2])
            row[self._classes[own]], row[-1] = self._loads[own], self._sizes[group]
        products, overlaps = rows @ rows.T, rows @ totals
        distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
        for _ in range(count):
            gains = overlaps[:, places]
            gains -= gains.diagonal()[:, None].copy()
            changes = np.where(places == places[:, None], 0, gains + gains.T + distances)
            one, other = np.unravel_index(changes[:count].argmin(), changes.shape)
            if changes[one, other] >= 0:
                break
            source, target, moved = places[one], places[other], products[one] - products[other]
            overlaps[:, source] -= moved
            overlaps[:, target] += moved
            places[one], places[other] = target, source if other < count else target
        folds[groups] = places[:count]


def _keys(names: np.ndarray, seed: int) -> np.ndarray:
    return randomness.combine(randomness.key(seed, Purpose.SPLIT), names.view(np.int64))
