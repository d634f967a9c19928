import numpy as np
import pytest
from batches import numbers
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl


def fold_of(pairs, size):
    folds = np.full(size, -1)
    for fold, (train, validation) in enumerate(pairs):
        assert (folds[validation.indices] == -1).all() and len(validation)
        assert sorted([*train.indices, *validation.indices]) == list(range(size))
        folds[validation.indices] = fold
    assert (folds >= 0).all()
    return folds


def counts(folds, labels):
    table = np.zeros((folds.max() + 1, labels.max() + 1))
    np.add.at(table, (folds, labels), 1)
    return table[:, table.any(axis=0)]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 20)), min_size=5), st.integers(2, 5))
def test_folds_cover_each_sample_once_and_keep_groups_apart(rows, k):
    labels, groups = np.array(rows).T
    data = fl.from_arrays(label=labels, group=groups)
    table = counts(fold_of(data.folds(k, stratify=True), len(rows)), labels)
    assert np.ptp(table, axis=0).max() <= 1 and np.ptp(table.sum(axis=1)) <= 1
    if len(set(groups)) < k:
        with pytest.raises(fl.FeedlineError, match=f"empty: there are {len(set(groups))} "):
            data.folds(k, groups="group")
    else:
        folds = fold_of(data.folds(k, stratify=True, groups="group"), len(rows))
        assert len(set(zip(groups, folds, strict=True))) == len(set(groups))


@pytest.mark.large
@pytest.mark.filterwarnings("ignore:The least populated")
@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.parametrize(
    ("size", "count", "classes"), [(300, 30, 3), (2000, 150, 10), (3000, 400, 2), (9000, 1500, 60)]
)
def test_folds_are_as_balanced_as_scikit_learns(size, count, classes, pure):
    from sklearn.model_selection import StratifiedGroupKFold

    def imbalance(folds):
        """Its own measure: the spread of each class's shares over the folds."""
        table = counts(folds, labels)
        return (table / table.sum(axis=0)).std(axis=0).mean()

    for seed in range(2):
        rng, odds = np.random.default_rng(seed), 1 / np.arange(1, classes + 1)
        groups = rng.choice(count, size, p=rng.dirichlet(np.ones(count)))
        labels = rng.choice(classes, size, p=odds / odds.sum())
        labels = labels[groups] if pure else labels
        theirs = np.empty(size, int)
        for fold, (_, rows) in enumerate(StratifiedGroupKFold(5).split(labels, labels, groups)):
            theirs[rows] = fold
        ours = fold_of(fl.from_arrays(label=labels).folds(5, seed, True, groups), size)
        assert imbalance(ours) <= 1.01 * imbalance(theirs) + 1e-9


def test_the_seed_alone_decides_the_folds_of_named_samples():
    def keys(names, **options):
        pairs = fl.from_arrays(key=names, x=range(len(names))).folds(4, **options)
        return [set(validation.column("key")) for _, validation in pairs]

    names = [f"{i % 9}/{i}" for i in range(60)]
    for options in {}, {"groups": lambda key: key[0]}:
        assert keys(names, **options) == keys(names[::-1], **options)
        assert keys(names, **options) != keys(names, seed=1, **options)


def test_a_repeated_sample_is_never_on_both_sides():
    twice = numbers(20).select([*range(20), *range(10)])
    for train, validation in twice.folds(3):
        assert not set(train.column("x")) & set(validation.column("x"))


def test_indices_are_places_in_the_parent():
    parent = numbers(40).select(range(39, 0, -2))
    for subset in parent.folds(3)[1][1], parent.split(0.5, 0.5)[0], parent.select([3, 1]):
        assert np.array_equal(parent.column("x")[subset.indices], subset.column("x"))
        assert np.array_equal(subset.map(dict).cache().batch(2).indices, subset.indices)
    with pytest.raises(fl.FeedlineError, match="After shuffle"):
        _ = parent.shuffle().indices
    with pytest.raises(fl.FeedlineError, match="Only what select"):
        _ = numbers(3).indices
