"""A result depends on no neighbour in a task, on no current folder, and on no depth of nesting."""

import datetime
import gzip
import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from batches import encoded, frozen, numbers, picture, sized, xs
from PIL import Image

import feedline as fl


def until_error(dataset, size, **options):
    """What comes before the error, and its text."""
    got = []
    with pytest.MonkeyPatch.context() as patch, pytest.raises(fl.FeedlineError) as error:
        sized(patch, size)
        got.extend(map(frozen, dataset.loader(threads=2, **options)))
    return got, str(error.value)


def widening(first):
    return lambda sample: sample | {"extra": 1} if sample["x"] >= first else sample


@pytest.mark.parametrize("first", [8, 10])
@pytest.mark.parametrize(
    "make",
    [
        lambda f: numbers(30).map(f),
        lambda f: numbers(30).map(f).cache(),
        lambda f: numbers(30).map(f).filter(bool),
        lambda f: numbers(30).map(f).zip(fl.from_arrays(y=range(30))),
        lambda f: fl.from_iterable(lambda: (f({"x": x}) for x in range(30))),
    ],
)
def test_a_field_that_appears_late_is_an_error_at_its_own_batch(make, first):
    dataset = make(widening(first)).batch(4)
    batches, message = until_error(dataset, 1)
    assert len(batches) == 2 and f"but {first} has ['extra', 'key', 'x'" in message
    for size in 3, 4, 8, 64:
        assert until_error(dataset, size) == (batches, message)


@pytest.mark.parametrize("size", [1, 3, 64])
def test_one_decoded_row_among_encoded_ones_is_an_error_at_its_own_batch(size):
    images = [picture(0, 4, 4) if i == 9 else encoded(picture(0, 4, 4)) for i in range(20)]
    dataset = fl.from_arrays(image=images).map(fl.Decode()).batch(2)
    batches, message = until_error(dataset, size, on_error="skip")
    assert (len(batches), message[:32]) == (4, '9: "image" already holds pixels,')


@pytest.mark.parametrize(
    "ops",
    [
        [fl.CropOrPad(96), fl.Resize(8)],
        [fl.RandomCrop(120), fl.RandomFlip(), fl.RandomResizedCrop(8, (0.8, 1))],
    ],
)
def test_a_padded_row_does_not_change_how_its_neighbours_are_reduced(monkeypatch, ops):
    images = [encoded(picture(i, *[40 if i == 2 else 128] * 2)) for i in range(6)]
    reduced, exact = (fl.from_arrays(image=images).map(fl.Decode(reduce=r), *ops) for r in (1, 0))
    alone = [reduced[i]["image"] for i in range(6)]
    same = [(image == exact[i]["image"]).all() for i, image in enumerate(alone)]
    assert same == [i == 2 for i in range(6)]
    sized(monkeypatch, 6)
    np.testing.assert_array_equal(next(iter(reduced.batch(6)))["image"], alone)


@pytest.mark.parametrize(
    "make",
    [
        lambda: fl.image_folder("photos", labels=None),
        lambda: fl.image_list("list.txt"),
        lambda: fl.from_arrays(image=["photos/a.png"]),
        lambda: fl.from_arrays(image=["photos/a.png", b""]).take(1),
        lambda: fl.from_arrays(x=["a"]).map(lambda s: {"image": f"photos/{s['x']}.png"}),
        lambda: fl.from_iterable(lambda: [{"image": "photos/a.png"}]),
    ],
)
def test_photos_and_keys_stay_the_same_when_the_current_folder_changes(tmp_path, monkeypatch, make):
    datasets = []
    for level in 0, 255:
        (folder := tmp_path / str(level) / "photos").mkdir(parents=True)
        Image.new("L", (2, 2), level).save(folder / "a.png")
        (folder.parent / "list.txt").write_text("photos/a.png\n")
        monkeypatch.chdir(folder.parent)
        datasets.append(make())
    os.chdir(tmp_path)
    first, second = (next(iter(dataset.map(fl.Decode()))) for dataset in datasets)
    assert (first["image"].max(), second["image"].min()) == (0, 255)
    assert first["key"] == second["key"] and str(tmp_path) not in first["key"]


def test_datasets_from_two_current_folders_can_be_joined(tmp_path, monkeypatch):
    parts = []
    for level in 0, 255:
        (tmp_path / str(level)).mkdir()
        monkeypatch.chdir(tmp_path / str(level))
        Image.new("L", (2, 2), level).save("a.png")
        parts.append(fl.image_folder(".", labels=None))
    joined = parts[0].concat(parts[1]).map(fl.Decode())
    assert [sample["image"].max() for sample in joined] == [0, 255]


def test_a_thousand_concat_and_select_calls_work():
    dataset, expected = numbers(2), [0, 1]
    for i in range(500):
        extra = fl.from_arrays(x=[i, -i]).map(lambda sample, rng: sample)
        dataset = dataset.concat(extra).select(np.arange(len(expected) + 2)[:0:-1])
        expected = [*expected, i, -i][:0:-1]
    with dataset.loader() as loader:
        assert xs(loader) == expected
        loader.load_state_dict(loader.state_dict())
    assert dataset.explain().count("concat") == 500


def test_concat_of_many_can_be_pickled():
    dataset = numbers(1)
    for i in range(1000):
        dataset = dataset.concat(fl.from_arrays(x=[i]))
    assert xs(pickle.loads(pickle.dumps(dataset)))[-2:] == [998, 999]


def column(make, odd):
    return [make(7 if odd and i == 501 else i % 5) for i in range(1000)]


@pytest.mark.parametrize(
    "make",
    [
        int,
        lambda n: f"/data/class {n}/1.jpg",
        lambda n: f"{n}/2/2020",
        lambda n: [1, [2, n]],
        lambda n: {"a": n},
        lambda n: {n},
        lambda n: bytes(5000) + bytes([n]),
        lambda n: np.r_[np.zeros(5000), n],
        lambda n: np.datetime64(n, "D"),
        lambda n: datetime.date(2000 + n, 1, 1),
        lambda n: Image.new("L", (2, 2), n),
        lambda n: SimpleNamespace(n=n),
    ],
)
def test_a_state_knows_every_row_whatever_it_holds(make):
    state = fl.from_arrays(v=column(make, False)).loader().state_dict()
    fl.from_arrays(v=column(make, False)).loader().load_state_dict(state)
    with pytest.raises(fl.FeedlineError, match="other data"):
        fl.from_arrays(v=column(make, True)).loader().load_state_dict(state)


def test_a_state_loads_on_paths_that_have_moved():
    old, new = (fl.from_arrays(v=[f"{root}/a/1", f"{root}/b/2"]) for root in ("/x", "s3://y/z"))
    loader = new.loader()
    loader.load_state_dict(old.loader().state_dict() | {"step": 1})
    assert [sample["v"] for sample in loader] == ["s3://y/z/b/2"]


def spoil(bad):
    def check(sample):
        if sample["x"] in bad:
            raise OSError("not now")
        return sample

    return check


@pytest.mark.parametrize("repeat_first", [False, True])
def test_a_bad_sample_does_not_hide_that_repeat_keeps_nothing(repeat_first):
    dataset = numbers(500).map(spoil({7}))
    dataset = (
        dataset.repeat().filter(lambda _: False)
        if repeat_first
        else dataset.filter(lambda _: False).repeat()
    )
    with pytest.raises(fl.FeedlineError, match="never yield"):
        next(iter(dataset.batch(32).loader(on_error="skip")))


@pytest.mark.parametrize("kind", ["indexed", "stream", "filtered"])
def test_a_passing_failure_is_tried_again_under_cache(kind):
    bad, calls = {2, 3, 5}, []
    source = (
        fl.from_iterable(lambda: ({"x": x} for x in range(8))) if kind == "stream" else numbers(8)
    )
    dataset = source.map(lambda sample: calls.append(sample["x"]) or sample, spoil(bad))
    dataset = dataset.filter(lambda sample: sample["x"] != 3) if kind == "filtered" else dataset
    with dataset.map(dict).cache().loader(on_error="skip") as loader:
        assert xs(loader) == xs(loader) == [0, 1, 4, 6, 7]
        bad.clear()
        assert xs(loader) == xs(loader) == [x for x in range(8) if (x, kind) != (3, "filtered")]
    assert sorted(calls) == sorted([*range(8), *[2, 3, 5] * 2])


@pytest.mark.parametrize("kind", ["indexed", "filtered", "compressed"])
def test_early_bad_samples_in_a_stream_are_judged_by_its_length(tmp_path, kind):
    dataset = numbers(3000).filter(bool) if kind == "filtered" else numbers(3000)
    if kind == "compressed":
        (path := tmp_path / "x.csv.gz").write_bytes(
            gzip.compress("\n".join(map(str, ["x", *range(3000)])).encode())
        )
        dataset = fl.csv(path)
    assert len(list(dataset.map(spoil(range(30))).loader(on_error="skip"))) == 2970
    with pytest.raises(fl.SampleError, match="more than the 30"):
        list(dataset.map(spoil(range(31))).loader(on_error="skip"))


@pytest.mark.skipif(sys.platform != "linux", reason="io_uring is Linux's")
def test_io_uring_can_be_turned_off(tmp_path):
    np.arange(20_000, dtype="<i4").tofile(tmp_path / "x")
    program = f"""
import os, feedline as fl
records = fl.fixed_records({str(tmp_path / "x")!r}, {{"x": "<i4"}})
with records.shuffle().batch(500).loader() as loader:
    total = sum(int(batch["x"].sum()) for batch in loader)
    print(total, "io_uring" in open("/proc/self/maps").read())
"""
    variables = os.environ | {"FEEDLINE_IO_URING": "0"}
    output = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    assert output.split() == [str(sum(range(20_000))), "False"]
