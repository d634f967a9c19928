import numpy as np
import pytest
from batches import jpegs, numbers, xs
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl


def ranks(make, world, **options):
    return [list(make().loader(shard=(rank, world), **options)) for rank in range(world)]


def sometimes_bad(sample):
    assert sample["label"] % 7
    return sample


@pytest.mark.parametrize("kind", ["indexed", "replace", "stream"])
def test_every_world_size_sees_the_same_global_batches(kind):
    source = jpegs(40).filter(bool).shuffle(9) if kind == "stream" else jpegs(40).shuffle()
    source = source.map(sometimes_bad) if kind == "replace" else source
    source = source.map(fl.Decode(), fl.RandomResizedCrop(8), fl.RandomFlip())
    options = {"on_error": "replace" if kind == "replace" else "raise", "seed": 3}

    def global_batches(world):
        steps = zip(
            *ranks(lambda: source.batch(12 // world, "drop"), world, **options), strict=True
        )
        return [
            [np.concatenate([b[n] for b in step]).tobytes() for n in ("image", "label")]
            for step in steps
        ]

    expected = global_batches(1)
    assert len(expected) == 3
    assert [global_batches(world) for world in (2, 3, 4)] == [expected] * 3


@given(st.integers(1, 40), st.integers(1, 5), st.integers(1, 4), st.booleans())
def test_padding_gives_each_sample_once_in_equal_steps(count, size, world, stream):
    source = numbers(count).filter(bool) if stream else numbers(count)
    shards = ranks(lambda: source.batch(size, last="pad"), world)
    assert {len(batches) for batches in shards} == {-(-count // (size * world))}
    batches = [batch for step in zip(*shards, strict=True) for batch in step]
    assert {batch["x"].shape for batch in batches} == {(size,)}
    assert [x for batch in batches for x in batch["x"][batch["valid"]]] == list(range(count))


@given(st.integers(1, 30), st.integers(1, 4), st.integers(2, 4))
def test_keep_is_refused_exactly_when_step_counts_would_differ(count, size, world):
    slices = [list(range(count))[start : start + size] for start in range(0, count, size)]
    if len(slices) % world:
        with pytest.raises(fl.FeedlineError, match='last="drop"'):
            numbers(count).batch(size).loader(shard=(0, world))
    else:
        shards = ranks(lambda: numbers(count).batch(size), world)
        assert [xs(batches) for batches in shards] == [slices[r::world] for r in range(world)]


def test_a_stream_must_say_what_to_do_with_its_end():
    with pytest.raises(fl.FeedlineError, match='last="drop"'):
        numbers(8).filter(bool).batch(2).loader(shard=(0, 2))
    endless = numbers(3).filter(bool).repeat().batch(2).take(2).loader(shard=(1, 2))
    assert (len(endless), xs(endless)) == (2, [[2, 0], [0, 1]])


def test_skipping_a_whole_batch_keeps_the_step():
    source = fl.from_arrays(label=[1, 7, 2, 3]).map(sometimes_bad)
    shards = ranks(lambda: source.batch(1), 2, on_error="skip")
    assert [[batch["label"].tolist() for batch in batches] for batches in shards] == [
        [[1], [2]],
        [[], [3]],
    ]


def test_take_counts_before_sharding():
    assert xs(numbers(100).take(8).batch(2).loader(shard=(1, 2))) == [[2, 3], [6, 7]]


def test_auto_reads_the_launcher(monkeypatch):
    assert xs(numbers(2).loader(shard="auto")) == [0, 1]
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert xs(numbers(4).loader(shard="auto")) == [1, 3]
