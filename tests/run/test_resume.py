import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from batches import encoded, epochs, frozen, numbers, picture, xs

import feedline as fl

COUNT = 11


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("resume")
    names = [f"{'ab'[i % 2]}/{i}.jpg" for i in range(COUNT)]
    for i, name in enumerate(names):
        (root / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "photos" / name).write_bytes(encoded(picture(i, 24, 30)))
    (root / "list.txt").write_text("".join(f"photos/{n} {i % 3}\n" for i, n in enumerate(names)))
    lines = "".join(f"{i},{i / 4}\n" for i in range(COUNT))
    (root / "table.csv").write_text("x,y\n" + lines)
    (root / "table.csv.gz").write_bytes(gzip.compress(("x,y\n" + lines).encode()))
    (root / "fixed.bin").write_bytes(bytes(range(3 * COUNT)))
    fl.write_tfrecords(numbers(COUNT), root / "plain", shards=3)
    fl.write_tfrecords(numbers(COUNT), root / "packed", shards=3, compression="gzip")
    return root


PIXELS = fl.Decode(), fl.RandomResizedCrop(6), fl.RandomFlip()
INDEXED = {
    "image_folder": lambda root: fl.image_folder(root / "photos").map(*PIXELS),
    "image_list": lambda root: fl.image_list(root / "list.txt").map(*PIXELS),
    "files": lambda root: fl.files(root / "photos"),
    "text_lines": lambda root: fl.text_lines(root / "list.txt"),
    "csv": lambda root: fl.csv(root / "table.csv"),
    "fixed_records": lambda root: fl.fixed_records(root / "fixed.bin", {"x": ("u1", (3,))}),
    "tfrecords": lambda root: fl.tfrecords(f"{root}/plain-*"),
    "from_arrays": lambda root: numbers(COUNT),
    "joined": lambda root: numbers(6).concat(numbers(30).split(0.2, 0.8)[0]).cache(),
}
STREAMS = {
    "compressed tfrecords": lambda root: fl.tfrecords(f"{root}/packed-*"),
    "compressed csv": lambda root: fl.csv(root / "table.csv.gz"),
    "from_iterable": lambda root: fl.from_iterable(lambda: ({"x": i} for i in range(12))),
    "filter": lambda root: numbers(30).filter(lambda sample, rng: rng.random() < 0.4),
}


def noisy(sample, rng):
    """Adds a random field, and fails now and then."""
    draw = rng.random()
    assert not sample["key"].endswith(("3", "3.jpg"))
    return sample | {"draw": draw}


def check_every_step(dataset, **options):
    run, states = [], []
    with dataset.loader(seed=2, threads=1, **options) as loader:
        for epoch in range(2):
            states.append((len(run), json.dumps(loader.state_dict())))
            for batch in loader:
                run.append((epoch, frozen(batch)))
                states.append((len(run), json.dumps(loader.state_dict())))
    assert len(run) >= 4
    for done, state in states:
        with dataset.loader(seed=2, threads=3, **options) as loader:
            loader.load_state_dict(json.loads(state))
            rest = [(e, frozen(batch)) for e in range(loader.epoch, 2) for batch in loader]
        assert rest == run[done:]


@pytest.mark.parametrize("name", INDEXED)
def test_an_indexed_source_resumes_at_every_step(folder, name):
    check_every_step(INDEXED[name](folder).shuffle().map(noisy).batch(3), on_error="replace")


@pytest.mark.parametrize("last", ["keep", "drop", "pad"])
@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_resumes_at_every_step(folder, name, last):
    dataset = STREAMS[name](folder).shuffle(5).map(noisy).batch(3, last)
    assert "replay" in dataset.explain()
    check_every_step(dataset, on_error="skip")


@pytest.mark.parametrize(
    "dataset",
    [
        numbers(5).shuffle(window=2).repeat(2).batch(3),
        numbers(5).sample([1, 2, 3, 4, 5]).repeat().batch(2).take(4),
        numbers(7).shuffle().take(4),
    ],
)
def test_other_orders_resume_at_every_step(dataset):
    check_every_step(dataset)


def test_a_state_saved_at_two_ranks_resumes_at_four():
    source = numbers(50).shuffle()
    saver = source.batch(4, "drop").loader(shard=(1, 2))
    for step, _ in enumerate(saver):
        if step == 1:
            break
    shards = [source.batch(2, "drop").loader(shard=(rank, 4)) for rank in range(4)]
    for loader in shards:
        loader.load_state_dict(saver.state_dict())
        loader.set_epoch(0)  # Training loops call this at the top of every epoch.
    steps = zip(*map(xs, shards), strict=True)
    assert [np.ravel(step).tolist() for step in steps] == xs(source.batch(8, "drop"))[2:]


def test_resuming_late_reads_nothing_before_the_place():
    seen = []
    dataset = numbers(10_000_000).shuffle().map(lambda s: seen.append(s) or s).batch(10)
    loader = dataset.loader()
    loader.load_state_dict(loader.state_dict() | {"epoch": 900, "step": 999_998})
    assert (len(list(loader)), len(seen), loader.epoch) == (2, 20, 901)


@pytest.mark.parametrize("name", [*INDEXED, *STREAMS])
def test_moved_data_is_the_same_data(folder, tmp_path, name):
    make = (INDEXED | STREAMS)[name]
    shutil.copytree(folder, tmp_path / "moved", copy_function=shutil.copy)
    assert make(folder).loader().state_dict() == make(tmp_path / "moved").loader().state_dict()


@pytest.mark.parametrize(
    ("dataset", "seed", "message"),
    [
        (numbers(21).shuffle().batch(4), 0, "other data"),
        (fl.from_arrays(x=np.arange(20)[::-1]).shuffle().batch(4), 0, "other data"),
        (numbers(20).select(range(19, -1, -1)).shuffle().batch(4), 0, "other data"),
        (numbers(20).batch(4), 0, "other shuffle"),
        (numbers(20).shuffle(window=8).batch(4), 0, "other shuffle"),
        (numbers(20).shuffle().batch(4), 1, "seed=0"),
        (numbers(20).shuffle().batch(5), 0, "global batch"),
    ],
)
def test_a_state_from_other_data_or_another_order_is_refused(dataset, seed, message):
    with pytest.raises(fl.FeedlineError, match=message):
        dataset.loader(seed).load_state_dict(numbers(20).shuffle().batch(4).loader().state_dict())


def test_a_state_from_a_later_release_is_refused():
    loader = numbers(2).loader()
    with pytest.raises(fl.FeedlineError, match="Upgrade"):
        loader.load_state_dict(loader.state_dict() | {"version": 99})


def stored_dataset():
    joined = numbers(30).split(0.5, 0.5)[0].concat(numbers(5)).zip(fl.from_arrays(y=range(20)))
    return joined.sample(np.arange(20)).repeat(2).take(30).batch(4)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_state_still_resumes(version):
    stored = json.loads((Path(__file__).parent / f"state-v{version}.json").read_text())
    assert stored["state"]["version"] == version
    loader = stored_dataset().loader(seed=11)
    loader.load_state_dict(stored["state"])
    assert xs(loader) == stored["rest"]
    assert len(epochs(stored_dataset())) == stored["state"]["step"] + len(stored["rest"])


def test_a_stored_state_of_a_generator_still_resumes():
    stored = json.loads((Path(__file__).parent / "state-v2.json").read_text())
    loader = fl.from_iterable(lambda: ({"x": n} for n in range(6))).batch(2).loader(seed=0)
    loader.load_state_dict(stored["generator"])
    assert xs(loader) == [[4, 5]]


def test_a_generator_that_shuffles_itself_is_refused_on_resume():
    rng = np.random.default_rng(0)
    dataset = fl.from_iterable(lambda: ({"x": n} for n in rng.permutation(40))).batch(4)
    loader, resumed = dataset.loader(seed=0), dataset.loader(seed=0)
    next(iter(loader))
    resumed.load_state_dict(loader.state_dict())
    with pytest.raises(fl.FeedlineError, match=r"other samples.*shuffle\(window=\)"):
        list(resumed)
