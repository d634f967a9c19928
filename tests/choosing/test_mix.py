import numpy as np
import pytest
from batches import xs
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl


def part(number, size):
    return fl.from_arrays(x=1000 * number + np.arange(size))


def generated(number, size):
    rows = [{"x": 1000 * number + i} for i in range(size)]
    return fl.from_iterable(lambda: rows, repeatable=True).shuffle(5)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(1, 30), st.floats(0.01, 5)), min_size=1, max_size=5),
    st.booleans(),
)
def test_shares_hold_and_no_sample_comes_again_before_its_part_is_through(parts, streams):
    datasets = [(generated if streams and n % 2 else part)(n, p[0]) for n, p in enumerate(parts)]
    weights = np.array([weight for _, weight in parts])
    found = np.concatenate(xs(fl.mix(datasets, weights).take(300).batch(50)))
    assert len(found) == 300
    for number, (size, weight) in enumerate(parts):
        own = found // 1000 == number
        assert abs(own.cumsum() - np.arange(1, 301) * weight / weights.sum()).max() <= 1.5
        repetitions = np.split(found[own], range(size, own.sum(), size))
        assert all(len(set(repetition)) == len(repetition) for repetition in repetitions)


def test_each_part_and_each_lap_has_a_shuffle_of_its_own():
    found = np.array(xs(fl.mix([part(0, 20), part(1, 20).repeat()], [1, 1]).take(80))) % 1000
    assert (
        len(
            {tuple(repetition[start::2]) for repetition in found.reshape(2, 40) for start in (0, 1)}
        )
        == 4
    )


def test_parts_keep_their_own_orders_and_may_be_mixes():
    inner = fl.mix([part(0, 9).take(2), part(1, 3).sample([0, 1, 0])], [1, 1])
    found = xs(fl.mix([inner, part(2, 1).repeat(), part(3, 5)], [2, 1, 0]).take(12))
    assert sorted(found) == [0, 0, 1, 1] + [1001] * 4 + [2000] * 4


def bad(sample):
    if sample["x"] % 1000 == 1:
        raise ValueError("bad")
    return sample


@pytest.mark.parametrize(
    "joined",
    [
        lambda a, b: fl.mix([a, b], [1, 1]).take(100),
        lambda a, b: fl.mix([a.concat(part(2, 40)), b.take(2)], [1, 1]).take(100),
        lambda a, b: a.concat(b).cache().shuffle().repeat(4),
        lambda a, b: a.concat(b).select(range(1, 40)).sample(np.arange(39) < 5, n=60),
    ],
)
def test_a_substitute_comes_from_the_same_part(joined):
    data = joined(part(0, 3), part(1, 40))
    own = np.array(xs(data.loader(seed=0)))
    found = np.array(xs(data.map(bad).loader(seed=0, on_error="replace", max_errors=100)))
    assert (own != found).any() and (found % 1000 != 1).all()
    assert np.array_equal(own // 1000, found // 1000) and set(found) <= set(own) | set(
        range(1000, 1040)
    )


def test_a_bad_sample_of_a_small_part_counts_once():
    data = fl.mix([part(0, 3).map(bad), part(1, 900).select(range(2, 900))], [1, 1])
    assert len(list(data.take(300).loader(on_error="skip"))) == 250


def test_a_parts_error_comes_at_its_turn():
    def broken():
        yield {"x": 1}
        raise OSError("gone")

    found = []
    with pytest.raises(fl.SampleError, match="gone"):
        for sample in fl.mix([part(0, 1), fl.from_iterable(broken)], [1, 1]):
            found.append(sample["x"])
    assert found == [0, 1, 0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a: fl.mix([a, a], [1, -0.5]), r"negative.*-0\.5"),
        (lambda a: a.sample([1, -2, 1]), "Number 1 is -2"),
        (lambda a: fl.mix([a, a], [0, 0]), "all 0"),
        (lambda a: fl.mix([a, a], [1, np.nan]), "nan"),
        (lambda a: fl.mix([a, a], [1]), "each of 2"),
        (lambda a: fl.mix(a, a), "a list of datasets"),
        (lambda a: fl.mix([a.batch(2)], [1]), r"Move batch\(\) after"),
        (lambda a: fl.mix([a.repeat(2)], [1]), "give it a weight"),
        (lambda a: fl.mix([a, a.take(0)], [1, 1]), "has no samples"),
        (lambda a: list(fl.mix([a, generated(0, 0)], [1, 1])), "is empty"),
        (lambda a: fl.mix([a], [1]).shuffle(), "shuffles and repeats its parts"),
        (lambda a: len(fl.mix([a], [1])), r"mix\(\) never ends"),
        (lambda a: fl.mix([a], [1]).batch(2, by="x"), "cannot follow mix"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(fl.FeedlineError, match=message):
        mistake(part(0, 3))
