import random
import threading
import time

import numpy as np
import pytest

from feedline.data.chunk import Chunk
from feedline.io.interleave import interleave

SIZES = [5, 0, 9, 2, 4, 4, 1, 7, 3, 6, 2, 8]


def reader(seed):
    """Chunk sizes and timing vary with the seed."""

    def read(file):
        rng, keys = random.Random(seed + file), [f"{file}:{n}" for n in range(SIZES[file])]
        while keys:
            time.sleep(rng.random() / 2000)
            size = rng.randint(0, 4)
            yield Chunk({"key": keys[:size]})
            del keys[:size]

    return read


def keys(chunks):
    return [key for chunk in chunks for key in chunk.columns["key"]]


def backwards(count):
    return np.arange(count)[::-1]


def test_without_shuffle_samples_come_in_stored_order():
    stored = [f"{file}:{n}" for file, size in enumerate(SIZES) for n in range(size)]
    assert keys(interleave(len(SIZES), reader(0), None)) == stored


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_order_is_fixed_whatever_the_timing_and_chunk_sizes(seed):
    # Eight files take turns, and one that ends gives its place to the next.
    waiting = [[f"{f}:{n}" for n in range(SIZES[f])] for f in backwards(len(SIZES))]
    active, expected = [waiting.pop(0) for _ in range(8)], []
    while active:
        file = active.pop(0)
        expected += file[:2]
        if len(file) >= 2:
            active.append(file[2:])
        elif waiting:
            active.append(waiting.pop(0))
    assert keys(interleave(len(SIZES), reader(seed), backwards, run=2)) == expected


def test_an_exception_comes_after_the_samples_before_it():
    def read(file):
        yield Chunk({"key": [str(file)]})
        if file == 1:
            raise OSError("the disk failed")

    seen = []
    with pytest.raises(OSError, match="the disk failed"):
        for chunk in interleave(5, read, None):
            seen += chunk.columns["key"]
    assert seen == ["0", "1"]


def test_reading_ahead_is_bounded_and_closing_ends_it():
    produced, closed = [], []

    def read(file):
        try:
            while True:
                produced.append(file)
                yield Chunk({"key": ["k"] * 64})
        finally:
            closed.append(file)

    before = set(threading.enumerate())
    chunks = interleave(10_000, read, backwards)
    next(chunks)
    time.sleep(0.05)
    chunks.close()
    assert len(produced) <= 21 and sorted(closed) == sorted(set(produced))
    assert set(threading.enumerate()) <= before
