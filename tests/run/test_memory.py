"""Memory is bounded in bytes, whatever the order of small and large samples."""

import tracemalloc

import numpy as np
import pytest
from batches import encoded

import feedline as fl
from feedline.data import buffers

MB = 1 << 20
SIDE, SMALL, LARGE = 600, 600, 150  # A large sample has about 1 MB.


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for name in ("stages", "function_stage"):
        monkeypatch.setattr(f"feedline.plan.{name}.MOST_BYTES", 4 * MB)
    monkeypatch.setattr("feedline.run.job.PLANNING_LIMIT", 4 * MB)
    monkeypatch.setattr("feedline.run.cursors._SPARE_BYTES", 4 * MB)
    monkeypatch.setattr(buffers, "_SMALLEST", 1 << 60)  # So that `tracemalloc` sees every array.


def peak(dataset):
    tracemalloc.start()
    try:
        with dataset.loader(threads=2) as loader:
            samples = sum(len(batch["key"]) for batch in loader)
        return samples, tracemalloc.get_traced_memory()[1] / MB
    finally:
        tracemalloc.stop()


def blank(side):
    return np.zeros((side, side, 3), np.uint8)


def small_then_large(values):
    return values.select([0] * SMALL + [1] * LARGE)


def made(sample):
    return {"image": blank(sample["side"])}


def photos():
    return fl.from_arrays(image=[encoded(blank(2)), encoded(blank(SIDE))]).map(fl.Decode())


def whole_files(folder):
    (folder / "a").write_bytes(bytes(10))
    (folder / "b").write_bytes(bytes(MB))
    return fl.files(folder)


def records(folder):
    samples = [{"data": bytes(10)}, {"data": bytes(MB)}]
    return fl.tfrecords(fl.write_tfrecords(samples, folder / "records"))


CASES = {
    "decoded": lambda _: small_then_large(photos()),
    "decoded for a function": lambda _: small_then_large(photos()).map(dict, fl.Resize(2)),
    "decoded for a filter": lambda _: small_then_large(photos()).filter(bool),
    "made by a function": lambda _: small_then_large(fl.from_arrays(side=[2, SIDE])).map(made),
    "listed": lambda _: small_then_large(fl.from_arrays(image=[blank(2), blank(SIDE)])),
    "files": lambda folder: small_then_large(whole_files(folder)),
    "records": lambda folder: small_then_large(records(folder)),
}


@pytest.mark.parametrize("case", CASES)
def test_large_samples_after_many_small_ones_are_not_all_held_at_once(tmp_path, case):
    samples, megabytes = peak(CASES[case](tmp_path).batch(2))
    assert samples == SMALL + LARGE
    assert megabytes < LARGE / 2


def test_a_small_slice_does_not_keep_its_large_array_alive():
    dataset = fl.from_arrays(x=range(LARGE)).map(lambda _: {"corner": blank(SIDE)[:4, :4]})
    assert peak(dataset.batch(LARGE))[1] < 10


def test_the_spare_samples_of_a_stream_are_few_if_they_are_large(monkeypatch):
    monkeypatch.setattr("feedline.sources.iterable._MOST_BYTES", MB)
    dataset = fl.from_iterable(lambda: ({"image": blank(SIDE)} for _ in range(LARGE)))
    assert peak(dataset.batch(1, last="pad"))[1] < 40
