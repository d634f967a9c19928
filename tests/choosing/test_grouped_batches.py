from collections import Counter

import numpy as np
import pandas as pd
import pytest
from batches import encoded, picture, xs
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import feedline as fl

SIZES = [(16, 16), (12, 20), (20, 12), (32, 32)]
quickly = settings(max_examples=40, deadline=None, derandomize=True)


def labelled(counts):
    labels = np.repeat(np.arange(len(counts)), counts)
    return fl.from_arrays(x=np.arange(len(labels)), label=labels)


@quickly
@given(st.lists(st.integers(3, 40), min_size=4, max_size=12), st.integers(1, 4), st.integers(1, 3))
def test_a_batch_has_k_samples_of_each_of_its_classes_and_an_epoch_no_repeat(counts, width, k):
    data = labelled(counts).shuffle().batch(width * k, per_class=k)
    batches = list(data)
    assert all([*Counter(batch["label"]).values()] == [k] * width for batch in batches)
    assert len(set(np.concatenate(xs(batches)))) == len(data) * width * k
    runs, steps = [count // k for count in counts], 0
    while (runs := sorted(runs, reverse=True))[width - 1]:  # The most that any order can fill.
        runs, steps = [run - (i < width) for i, run in enumerate(runs)], steps + 1
    assert len(batches) == steps


def test_over_the_epochs_all_samples_come_and_all_classes_meet():
    batches = list(labelled([7] * 6).shuffle().repeat(20).batch(6, per_class=3))
    assert len(set(np.concatenate(xs(batches)))) == 42
    assert len({frozenset(batch["label"]) for batch in batches}) == 15


@quickly
@given(st.lists(st.integers(1, 20), min_size=1, max_size=6), st.integers(1, 7))
def test_a_batch_has_one_value_and_an_epoch_each_sample_once(counts, size):
    data = labelled(counts).shuffle()
    batches = list(kept := data.batch(size, by="label"))
    assert all(len(set(batch["label"])) == 1 for batch in batches)
    assert sorted(np.concatenate(xs(batches))) == list(range(sum(counts)))
    assert len(batches) == len(kept) == sum(-(-count // size) for count in counts)
    padded = data.batch(size, "pad", by="label").loader(seed=0)
    assert [batch["x"][batch["valid"]].tolist() for batch in padded] == xs(batches)
    if full := [rows for rows in xs(batches) if len(rows) == size]:
        assert xs(data.batch(size, "drop", by="label").loader(seed=0)) == full


def test_without_a_shuffle_batches_follow_their_first_samples():
    data = labelled([7]).take(6).batch(2, by=list("abbabac"))
    assert xs(data) == [[0, 3], [1, 2], [4], [5]]


def test_a_substitute_has_the_same_class_and_is_not_in_the_batch_already():
    def check(sample):
        if sample["x"] % 5 == 0:
            raise ValueError("bad")
        return sample

    data = (
        labelled([5] * 8)
        .shuffle()
        .repeat(5)
        .map(check)
        .batch(8, per_class=4, by=np.arange(40) // 5)
    )
    with data.loader(on_error="replace") as loader:
        for batch in loader:
            assert [*Counter(batch["label"]).values()] == [4, 4] and len(set(batch["x"])) == 8
    assert len(loader.errors) == 8


@pytest.fixture
def photos(tmp_path):
    for i, shape in enumerate([(17, 18), (30, 60), (60, 30), (50, 48), (31, 55), (33, 50)]):
        (tmp_path / f"{i}.jpg").write_bytes(encoded(picture(i, *shape)))
    (turned := Image.Exif())[0x112] = 6
    (tmp_path / "6.jpg").write_bytes(encoded(picture(6, 30, 60), exif=turned))
    (tmp_path / "7.jpg").write_text("<html>")
    return fl.image_folder(tmp_path, labels=None)


def test_buckets_are_the_nearest_sizes_and_hold_for_substitutes(photos, capsys):
    buckets = fl.aspect_buckets(photos, SIZES)
    assert buckets.tolist() == [list(SIZES[n]) for n in (0, 1, 2, 3, 1, 1, 2, 1)]
    assert "8/8" in capsys.readouterr().err
    data = photos.shuffle().map(fl.Decode(), fl.FitBucket(SIZES)).batch(4, by=buckets)
    shapes = sorted(batch["image"].shape[:3] for batch in data.loader(on_error="replace"))
    assert shapes == [(1, 16, 16), (1, 32, 32), (2, 20, 12), (4, 12, 20)]
    stored = photos.map(fl.Decode(orient=False), fl.FitBucket(SIZES), lambda sample: 1 / 0)
    assert fl.aspect_buckets(stored, SIZES, progress=False)[6].tolist() == [12, 20]


def test_buckets_need_only_the_headers():
    whole = encoded(picture(0, 200, 100))
    images = [whole[:1000], encoded(picture(0, 100, 200), "PNG")[:1000]] * 300
    buckets = fl.aspect_buckets(fl.from_arrays(image=images), SIZES, progress=False)
    assert buckets.tolist() == [[20, 12], [12, 20]] * 300


def test_fit_bucket_is_pillows_resize_and_a_central_crop():
    images = [picture(0, 30, 60), picture(1, 90, 40), picture(2, 15, 18)]
    found = fl.from_arrays(image=images).map(fl.FitBucket(SIZES))
    cuts = [((24, 12), (2, 0, 22, 12)), ((12, 27), (0, 3, 12, 23)), ((19, 16), (1, 0, 17, 16))]
    for image, sample, (size, box) in zip(images, found, cuts, strict=True):
        expected = np.asarray(Image.fromarray(image).resize(size, Image.BILINEAR).crop(box), int)
        assert abs(sample["image"] - expected).max() <= 1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda d: d.batch(6, per_class=4), "6 must be a multiple of per_class=4"),
        (lambda d: d.batch(4, per_class=4), "but 'cat' has 3"),
        (lambda d: d.batch(6, per_class=2), "needs 3 classes.*there are 2"),
        (lambda d: d.batch(4, per_class=2).loader(shard=(0, 2)), "needs 4 classes"),
        (lambda d: d.batch(4, "drop", per_class=2).loader(shard=(0, 2)), "needs 4 classes"),
        (lambda d: d.batch(2, by="label").loader(shard=(0, 2)), 'last="drop"'),
        (lambda d: list(d.batch(9, "drop", by="label")), "no batch"),
        (lambda d: d.batch(2, by=[1, 2]), "each of the 8 samples"),
        (lambda d: d.shuffle().take(4).batch(2, by="label"), "after batch"),
        (lambda d: d.filter(bool).batch(2, by="label"), "needs random access"),
        (lambda d: fl.FitBucket((8, 8)), "a list of"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(fl.FeedlineError, match=message):
        mistake(fl.from_frame(pd.DataFrame({"y": ["cat"] * 3 + ["dog"] * 5}), label="y"))
