from collections import Counter

import numpy as np
import pytest
from batches import numbers, xs
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl


def orders(dataset, count, **options):
    with dataset.loader(**options) as loader:
        return [xs(loader) for _ in range(count)]


def counting(count):
    return fl.from_iterable(lambda: ({"x": i} for i in range(count)))


@given(st.integers(1, 700), st.none() | st.integers(1, 300), st.booleans())
def test_a_shuffle_is_a_permutation(count, window, stream):
    source = counting(count) if stream and window else numbers(count)
    (order,) = xs(source.shuffle(window=window).batch(count))
    assert sorted(order) == list(range(count))


@pytest.mark.parametrize(
    "dataset", [numbers(60).shuffle(), numbers(60).shuffle(window=16), counting(60).shuffle(16)]
)
def test_the_order_changes_with_epoch_and_seed_and_nothing_else(dataset):
    first = orders(dataset, 2, seed=0) + orders(dataset, 2, seed=1)
    assert len({tuple(order) for order in first}) == 4
    assert orders(dataset, 2, seed=1, threads=5) == first[2:]


def test_every_permutation_is_equally_likely():
    counts = Counter(map(tuple, xs(numbers(4).shuffle().repeat(12_000).batch(4))))
    assert len(counts) == 24
    assert sum((count - 500) ** 2 / 500 for count in counts.values()) < 50  # chi-square, p = 0.001


def test_neighbours_do_not_stay_together():
    (order,) = xs(numbers(50_000).shuffle().batch(50_000))
    assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.02
    assert abs(np.corrcoef(order, np.arange(50_000))[0, 1]) < 0.02


def test_a_window_reads_a_few_runs_from_all_over():
    for batch in xs(numbers(8000).shuffle(window=800).batch(800)):
        assert (np.diff(sorted(batch)) > 1).sum() <= 8
        assert np.ptp(batch) > 1600


def test_a_streams_window_bounds_how_early_a_sample_comes():
    order = np.array(xs(counting(500).shuffle(window=50)))
    assert (order - np.arange(500)).max() < 50
    assert (np.diff(order) == 1).mean() < 0.1


@pytest.mark.parametrize("source", [numbers(10).shuffle(), counting(10).shuffle(4)])
def test_repeat_covers_epochs_and_batches_run_across_their_joins(source):
    plain = [x for order in orders(source, 6) for x in order]
    passes = orders(source.repeat(3).batch(4), 2)
    assert [len(batch) for batch in passes[0]] == [4] * 7 + [2]
    assert [x for batches in passes for batch in batches for x in batch] == plain
    assert xs(source.repeat().take(45)) == plain[:45]


def test_take_after_shuffle_draws_afresh_and_before_it_does_not():
    after = orders(numbers(100).shuffle().take(5), 2)
    assert set(after[0]) != set(after[1])
    for source in numbers(100), counting(100):
        assert [sorted(o) for o in orders(source.take(5).shuffle(window=9), 2)] == [
            [0, 1, 2, 3, 4]
        ] * 2
    assert xs(numbers(100).batch(2).take(2)) == [[0, 1], [2, 3]]


def test_sample_follows_the_weights():
    (drawn,) = xs(numbers(4).sample([1, 0, 3, 0], n=8000).batch(8000))
    assert np.bincount(drawn, minlength=4) / 8000 == pytest.approx([0.25, 0, 0.75, 0], abs=0.02)


def test_balanced_evens_out_the_classes():
    dataset = fl.from_arrays(label=[0] * 950 + [5] * 50).sample("balanced")
    assert len(dataset) == 1000
    assert 450 < (dataset.batch(1000)[0]["label"] == 5).sum() < 550


def test_a_function_gets_a_generator_keyed_by_position():
    def draw(sample, rng):
        return {"x": rng.integers(1 << 60)}

    first, second = orders(numbers(50).map(draw), 2)
    assert len(set(first + second)) == 100
    assert orders(numbers(50).map(dict, draw), 1, threads=3) == [first]
    assert xs(numbers(50).map(draw, draw)) != first


def mix(x):
    x &= (1 << 64) - 1
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        x = (x ^ x >> shift) * factor % (1 << 64)
    return x ^ x >> 31


def test_the_hash_is_the_documented_one():
    def combine(*parts):
        key, golden = parts[0], 0x9E3779B97F4A7C15
        for counter in parts[1:]:
            key = mix(mix(key + golden) + (counter + 1) * golden)
        return key

    image = np.array([[0, 1]], np.uint8)
    loader = fl.from_arrays(image=[image] * 64).map(fl.RandomFlip()).loader(seed=7)
    loader.set_epoch(3)
    flipped = [bool(sample["image"][0, 0]) for sample in loader]
    assert flipped == [combine(7, 0, 3, position, 0) < 1 << 63 for position in range(64)]


GOLDEN = {
    "shuffle": (lambda: numbers(1000).shuffle(), [34, 770, 707, 197, 561, 842, 915, 794]),
    "window": (lambda: numbers(1000).shuffle(window=100), [634, 306, 7, 129, 41, 785, 633, 636]),
    "stream": (lambda: counting(1000).shuffle(100), [86, 96, 30, 9, 25, 42, 85, 88]),
    "sample": (
        lambda: numbers(1000).sample(np.arange(1000)),
        [937, 107, 940, 773, 866, 970, 446, 316],
    ),
    "split": (
        lambda: numbers(1000).split(0.99, 0.01, seed=5)[1],
        [109, 142, 418, 431, 485, 548, 588, 647],
    ),
}


@pytest.mark.parametrize("name", GOLDEN)
def test_stored_orders_never_change(name):
    make, expected = GOLDEN[name]
    assert orders(make().take(8), 2, seed=5)[1] == expected
