"""What every source promises, checked on each way of choosing samples."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from batches import encoded, epochs, frozen, marked, picture, sized

import feedline as fl

SIZES = [(8, 12), (12, 8)]
CROP = fl.Decode(), fl.RandomResizedCrop(8), fl.RandomFlip()


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("orders")
    for i in range(29):
        (folder := top / f"class{i % 7}").mkdir(exist_ok=True)
        (folder / f"{i}.jpg").write_bytes(encoded(picture(i, 16 + i, 40 - i)))
    return top


def halves(top):
    return fl.image_folder(top).split(0.7, 0.3)


def stream(part):
    return part.shuffle().filter(bool)


def buckets(top, size, last="drop", times=1):
    photos = fl.image_folder(top)
    by = fl.aspect_buckets(photos, SIZES, progress=False)
    steps = fl.Decode(), fl.FitBucket(SIZES), fl.RandomFlip()
    return photos.shuffle().repeat(times).map(*steps).batch(size, last, by=by)


def table(top):
    files = sorted(top.rglob("*.jpg"))
    return pd.DataFrame(
        {"id": [f.stem for f in files], "file": files, "kind": list("abc" * 10)[:29]}
    )


def plain(dataset, size):
    return dataset.shuffle().map(*CROP).batch(size, last="drop")


ORDERS = {
    "folds": lambda top, n: plain(fl.image_folder(top).folds(3, stratify=True)[1][0], n),
    "join": lambda top, n: plain(
        fl.image_folder(top).join(fl.from_frame(table(top)[["id", "kind"]][::-1]), on="id"), n
    ),
    "from_frame": lambda top, n: plain(fl.from_frame(table(top), "file", label="kind"), n),
    "mix": lambda top, n: fl.mix(halves(top), [1, 2]).map(*CROP).batch(n).take(5),
    "mix of mapped parts": lambda top, n: (
        fl.mix([halves(top)[0].map(*CROP), halves(top)[1].map(*CROP[:2])], [1, 2]).batch(n).take(5)
    ),
    "mix of streams": lambda top, n: (
        fl.mix([stream(part).map(*CROP) for part in halves(top)], [1, 2]).batch(n).take(5)
    ),
    "mix of a stream and a table": lambda top, n: (
        fl.mix([stream(halves(top)[0]).map(*CROP), halves(top)[1].map(*CROP[:2], marked)], [1, 2])
        .batch(n)
        .take(5)
    ),
    "per_class": lambda top, n: fl.image_folder(top).shuffle().map(*CROP).batch(n, per_class=2),
    "by": buckets,
    "by, padded and repeated": lambda top, n: buckets(top, n, "pad", 2),
}
every_order = pytest.mark.parametrize("make", ORDERS.values(), ids=ORDERS)


@every_order
def test_neither_threads_nor_tasks_nor_a_pickle_change_a_batch(make, top, monkeypatch):
    batches = make(top, 4)
    expected = epochs(batches, 2, threads=1, seek_cache=0)
    half = len(expected) // 2
    assert half > 3 and expected[:half] != expected[half:]
    assert epochs(batches, 2, threads=4) == expected
    if "stream" not in batches.explain():
        assert [frozen(batches[step]) for step in range(len(batches))] == expected[:half]
    sized(monkeypatch, 3, 13)
    assert epochs(pickle.loads(pickle.dumps(batches)), 2, threads=2) == expected


@every_order
def test_photos_are_decoded_natively(make, top, monkeypatch):
    monkeypatch.delattr("PIL.JpegImagePlugin.JpegImageFile._open")
    assert len(epochs(make(top, 4))) > 3


@every_order
@pytest.mark.parametrize("world", [2, 3])
def test_ranks_share_out_each_global_batch(make, top, world):
    def steps(size, shard):
        with make(top, size).loader(seed=0, shard=shard, threads=1) as loader:
            rows = [zip(b["key"], map(frozen, b["image"]), strict=True) for b in loader]
            return [[row for row in step if row[0]] for step in rows]

    ranks = [steps(2, (rank, world)) for rank in range(world)]
    joined = [[sample for part in parts for sample in part] for parts in zip(*ranks, strict=True)]
    assert len(joined) > 2 and joined == steps(2 * world, (0, 1))


@every_order
def test_a_state_from_every_step_resumes_exactly_at_any_world_size(make, top):
    states, expected = [], []
    with make(top, 4).loader(seed=1, threads=2) as loader:
        for _ in range(2):
            for batch in loader:
                expected.append(batch)
                states.append(json.dumps(loader.state_dict()))
    steps, whole, half = len(expected) // 2, make(top, 4), make(top, 2)
    for done, state in enumerate(states[:-1], start=1):
        rest = expected[done : done - done % steps + steps]
        with whole.loader(seed=1, threads=1) as loader:
            loader.load_state_dict(json.loads(state))
            assert frozen(loader) == frozen(rest)
        with half.loader(seed=1, threads=1, shard=(0, 2)) as loader:
            loader.load_state_dict(json.loads(state))
            assert all(
                np.array_equal(a["image"], b["image"][:2])
                for a, b in zip(loader, rest, strict=True)
            )


def test_a_state_fits_no_other_order(top):
    others = [
        fl.mix(halves(top), [1, 3]).map(*CROP).batch(4),
        fl.mix([part.shuffle(window=4) for part in halves(top)], [1, 2]).map(*CROP).batch(4),
        fl.image_folder(top).shuffle().map(*CROP).batch(4, per_class=4),
        fl.image_folder(top).shuffle().repeat(1).map(*CROP).batch(4, "drop", by=np.arange(29) % 2),
        buckets(top, 4, "keep"),
    ]
    datasets = [ORDERS[name](top, 4) for name in ("mix", "mix of streams", "per_class", "by")]
    for state in [dataset.loader().state_dict() for dataset in datasets]:
        for other in others:
            with pytest.raises(fl.FeedlineError, match="Cannot resume"):
                other.loader().load_state_dict(state)


def test_processes_run_the_functions_inside_a_mix_and_know_the_epoch(top):
    batches = ORDERS["mix of a stream and a table"](top, 4)
    with batches.loader(seed=0, epoch=3, processes=1) as loader:
        assert frozen(found := list(loader)) == epochs(batches, epoch=3)
    assert {label // 100 for batch in found for label in batch["label"]} == {0, 3}


def test_the_orders_are_those_that_saved_states_know():
    data = fl.from_arrays(x=np.arange(12), label=np.arange(12) % 3)
    found = [
        fl.mix([data.take(3), data.select(range(3, 12))], [1, 2]).batch(9)[0]["x"],
        data.shuffle().batch(4, per_class=2)[1]["x"],
        data.shuffle().batch(3, by="label")[1]["x"],
        data.folds(3, stratify=True)[0][1].indices,
        data.folds(3, stratify=True, groups=np.arange(12) // 2)[0][1].indices,
    ]
    assert [each.tolist() for each in found] == [
        [6, 0, 7, 3, 1, 8, 11, 2, 4],
        [3, 6, 8, 5],
        [3, 6, 0],
        [0, 1, 3, 11],
        [0, 1, 4, 5],
    ]
