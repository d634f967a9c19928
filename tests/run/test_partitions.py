"""`shuffle(window, partitions=k)`. Servers and real ranks are in tests/integrations."""

import gzip
import json
import threading
import tracemalloc
from collections import Counter
from pathlib import Path

import fsspec
import numpy as np
import packages
import pytest
from batches import epochs, frozen, numbers, sized, xs
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline.data import buffers
from feedline.io.pinned import File

pytestmark = pytest.mark.usefixtures("quick_sync")
COUNTS = [9, 2, 14, 5, 0, 7, 11, 3, 8, 6]
TOTAL = sum(COUNTS)


def runs(counts, first=0):
    ends = first + np.cumsum(counts)
    return [range(end - count, end) for count, end in zip(counts, ends, strict=True)]


def write(folder, contents, compress=gzip.compress):
    for number, content in enumerate(contents):
        (folder / f"part-{number:02}").write_bytes(compress(content))
    return folder / "part-*"


def to_number(sample):
    return {"x": int(sample["text"])}


def lines(folder, counts=COUNTS, first=0, compress=gzip.compress):
    """The numbers from `first` on as `x`, in files of these lengths."""
    folder.mkdir(exist_ok=True)
    texts = ("".join(f"{x}\n" for x in run).encode() for run in runs(counts, first))
    return fl.text_lines(write(folder, texts, compress)).map(to_number)


def table(folder):
    texts = ("".join(f"{x},a\n" for x in ["x", *run]).encode() for run in runs(COUNTS))
    return fl.csv(write(folder, texts), ["x"])


def fixed(folder):
    records = (np.array(run, "<i8").tobytes() for run in runs(COUNTS))
    return fl.fixed_records(write(folder, records), {"x": "<i8"})


def records(folder):
    samples = [{"x": x} for x in range(TOTAL)]
    fl.write_tfrecords(samples, folder / "train", shards=9, compression="gzip")
    return fl.tfrecords(folder / "train")


def shards(folder):
    for number, run in enumerate(runs(COUNTS)):
        packages.tar(folder / f"{number}.tgz", {f"{x}.cls": b"%d" % x for x in run}, "w:gz")
    return fl.webdataset(folder / "*.tgz", {"x": "cls"})


def plain(folder):
    return lines(folder, compress=bytes)


SOURCES = [lines, table, fixed, records, shards, plain]


def noisy(sample, rng):
    return {"x": sample["x"], "noise": rng.random()}


def is_kept(sample):
    return sample["x"] % 3 > 0


def global_batches(make, world, state=None, **options):
    """One epoch of all ranks. `make` gives the dataset for a number of ranks."""
    ranks = []
    for rank in range(world):
        with make(world).loader(shard=(rank, world), **{"seed": 0, "threads": 1} | options) as own:
            if state:
                own.load_state_dict(state)
            ranks.append(list(own))
    return [
        {name: [value for batch in step for value in list(batch[name])] for name in step[0]}
        for step in zip(*ranks, strict=True)
    ]


def valid_xs(batches):
    return [x for b in batches for x, valid in zip(b["x"], b["valid"], strict=True) if valid]


@pytest.fixture
def opened(monkeypatch):
    """The name of each file that is opened."""
    names, open_file = [], File.open
    monkeypatch.setattr(File, "open", lambda f: names.append(Path(f.path).name) or open_file(f))
    return names


@pytest.mark.parametrize("source", SOURCES)
def test_every_world_size_gets_the_same_batches_with_each_sample_once(tmp_path, source):
    shuffled = source(tmp_path).shuffle(32, partitions=8).map(noisy)

    def make(world):
        return shuffled.batch(16 // world, "pad")

    expected = global_batches(make, 1)
    assert len(expected) == len(make(1)) == 5
    assert sorted(valid_xs(expected)) == [*range(TOTAL)] != valid_xs(expected)
    assert len({noise for batch in expected for noise in batch["noise"]} - {0}) == TOTAL
    assert [global_batches(make, world) for world in (2, 4, 8)] == [expected] * 3
    assert expected != global_batches(make, 1, epoch=1) != global_batches(make, 1, seed=1)


@settings(max_examples=15)
@given(
    counts=st.lists(st.integers(0, 12), min_size=4, max_size=7).filter(any),
    window=st.integers(1, 30),
    run=st.integers(1, 3),
    last=st.sampled_from(["drop", "pad"]),
    times=st.integers(1, 3),
    compress=st.sampled_from([gzip.compress, gzip.compress, bytes]),
)
def test_files_of_any_lengths_give_whole_epochs(
    tmp_path_factory, counts, window, run, last, times, compress
):
    source = lines(tmp_path_factory.mktemp("lines"), counts, compress=compress)
    total, shuffled = sum(counts), source.shuffle(window, partitions=4).repeat(times)
    last = "pad" if total * times < 4 * run else last

    def make(world):
        return shuffled.batch(4 * run // world, last)

    batches = global_batches(make, 1)
    assert global_batches(make, 4) == batches
    seen = valid_xs(batches) if last == "pad" else [x for batch in batches for x in batch["x"]]
    assert len(seen) == total * times - (total * times % (4 * run) if last == "drop" else 0)
    for start in range(0, len(seen), total):
        repetition = seen[start : start + total]
        assert len(set(repetition) & set(range(total))) == len(repetition)


ORDERS = {
    "one lap": lambda data, _: data.shuffle(16, 8),
    "two laps, cut short": lambda data, _: data.shuffle(16, 8).repeat(2).take(90),
    "no end": lambda data, _: data.shuffle(16, 8).repeat().take(90),
    "filter first": lambda data, _: (
        data.map(noisy).filter(is_kept).shuffle(16, 8).repeat().take(64)
    ),
    "filter last": lambda data, _: data.shuffle(16, 8).repeat().filter(is_kept).take(64),
    "mix": lambda data, other: fl.mix([data.shuffle(16, 8), other.shuffle(8, 8)], [3, 1]).take(64),
}


@pytest.mark.parametrize("source", [lines, plain])
@pytest.mark.parametrize("order", ORDERS)
def test_a_state_resumes_exactly_at_any_world_size(tmp_path, source, order):
    ordered = ORDERS[order](source(tmp_path), lines(tmp_path / "other", [3] * 8, first=100))

    def make(world):
        return ordered.batch(16 // world, "drop")

    with make(2).loader(seed=0, epoch=1, shard=(1, 2)) as loader:
        states = [loader.state_dict(), *(loader.state_dict() for _ in loader)]
    expected = global_batches(make, 1, epoch=1)
    assert len(expected) == len(states) - 1 == len(loader) >= 4
    for step, world in enumerate([8, 4, 1, 2]):
        assert global_batches(make, world, json.loads(json.dumps(states[step]))) == expected[step:]
    assert global_batches(make, 4, states[-1]) == global_batches(make, 1, epoch=2)


@pytest.mark.parametrize("order", ORDERS)
def test_threads_and_the_sizes_of_tasks_change_nothing(tmp_path, monkeypatch, order):
    other = numbers(9).map(dict)
    dataset = ORDERS[order](lines(tmp_path), other).map(noisy).batch(8)
    expected = epochs(dataset, 2, threads=1)
    sized(monkeypatch, 1, 3)
    assert epochs(dataset, 2, threads=5) == expected


def test_samples_without_a_batch_are_divided_too(tmp_path):
    dataset = lines(tmp_path).shuffle(8, partitions=4).take(40)
    ranks = [xs(dataset.loader(seed=0, shard=(rank, 2))) for rank in range(2)]
    assert np.transpose(ranks).ravel().tolist() == xs(dataset.loader(seed=0))


@pytest.mark.parametrize("source", [lines, plain])
@pytest.mark.parametrize("filtered", [False, True])
def test_without_end_every_sample_comes_equally_often(tmp_path, source, filtered):
    data = source(tmp_path).filter(is_kept) if filtered else source(tmp_path)
    seen = Counter(np.ravel(xs(data.shuffle(16, partitions=4).repeat().batch(100).take(15))))
    assert sorted(seen) == [x for x in range(TOTAL) if x % 3 or not filtered]
    assert max(seen.values()) < 1.5 * min(seen.values())


def test_partitions_and_the_parts_of_a_mix_draw_on_their_own(tmp_path):
    one, other = (lines(tmp_path / str(x), first=x).map(noisy).filter(bool) for x in (0, 100))
    mixed = fl.mix([one.shuffle(8, partitions=4), other.shuffle(8, partitions=4)], [3, 1])
    batches = list(mixed.batch(4).take(12))
    assert [(batch["x"] >= 100).sum() for batch in batches] == [1] * 12
    assert len({noise for batch in batches for noise in batch["noise"]}) == 48


@pytest.mark.parametrize("endless", [False, True])
def test_a_rank_opens_only_its_own_files(tmp_path, opened, endless):
    shuffled = lines(tmp_path, [10] * 16).shuffle(8, partitions=8, counts=[10] * 16)
    dataset = shuffled.repeat().batch(4).take(3) if endless else shuffled.batch(6, "drop")
    for rank in range(4):
        before = len(opened)
        own = np.ravel(xs(dataset.loader(seed=0, shard=(rank, 4))))
        assert {f"part-{x // 10:02}" for x in own} <= set(opened[before:])
    if not endless:  # Without end, a rank looks ahead into the next repetition.
        assert sorted(opened) == [f"part-{number:02}" for number in range(16)]
    assert len(opened) <= 16 * (1 + 3 * endless)


def test_a_rank_of_an_indexed_source_keeps_to_its_own_runs():
    dataset = numbers(6400).shuffle(800, partitions=8).batch(10, "drop")
    own = np.sort(np.ravel(xs(dataset.loader(seed=0, shard=(3, 8)))))
    assert len(own) == 800 and np.count_nonzero(np.diff(own) > 1) <= 8


def test_files_are_counted_once_and_a_side_file_saves_that(tmp_path, opened):
    assert len(lines(tmp_path).shuffle(8, partitions=2)) == TOTAL and len(opened) == len(COUNTS)
    again, written = fl.text_lines(tmp_path / "part-*"), records(tmp_path)
    opened.clear()
    assert len(again.shuffle(8, 2)) == len(written.shuffle(8, 2)) == TOTAL and not opened
    assert len(fl.text_lines(tmp_path / "part-*", skip=1).shuffle(8, 2)) == TOTAL - 9


def test_remote_files_of_unknown_length_need_a_decision(tmp_path):
    lines(tmp_path)
    memory = fsspec.filesystem("memory")
    memory.put(f"{tmp_path}/", "/partitions/", recursive=True)
    try:
        source = fl.text_lines("memory://partitions/part-*").map(to_number)
        with pytest.raises(fl.FeedlineError, match=r'part-00.*\.take\(steps\).*counts="read"'):
            source.shuffle(8, partitions=4).batch(4).loader()
        local = xs(lines(tmp_path).shuffle(8, partitions=4).batch(4))
        for counts in (COUNTS, np.array(COUNTS), "read"):
            assert xs(source.shuffle(8, partitions=4, counts=counts).batch(4)) == local
        assert len(xs(source.shuffle(8, partitions=4).repeat().batch(4).take(30))) == 30
    finally:
        memory.rm("/partitions", recursive=True)


@pytest.mark.parametrize("file", range(4))
@pytest.mark.parametrize(("count", "found"), [(5, "more"), (7, "6")])
def test_a_wrong_count_is_an_error_under_any_policy(tmp_path, file, count, found):
    counts = [count if number == file else 6 for number in range(4)]
    dataset = lines(tmp_path, [6] * 4).shuffle(1, partitions=2, counts=counts).batch(2)
    with pytest.raises(fl.FeedlineError, match=f"part-0{file} should hold {count} .* has {found}"):
        list(dataset.loader(on_error="skip"))


def test_a_cut_file_loses_its_samples_and_no_rank_a_step(tmp_path):
    samples = [{"x": x, "data": bytes(range(x, x + 99))} for x in range(80)]
    fl.write_tfrecords(samples, tmp_path / "train", shards=5, compression="gzip")
    cut = tmp_path / "train-00002-of-00005"
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    source = fl.tfrecords(tmp_path / "train")
    left = [sample["x"] for sample in packages.survivors(source)[0]]
    assert 64 <= len(left) < 79

    def make(world):
        return source.shuffle(8, partitions=4).batch(8 // world, "pad")

    for epoch in range(4):
        batches = global_batches(make, 4, on_error="skip", max_errors=16, epoch=epoch)
        assert (len(batches), sorted(valid_xs(batches))) == (10, left)
    with pytest.raises(fl.SampleError, match="train-00002-of-00005"):
        global_batches(make, 4)


def test_data_without_a_good_sample_ends_with_an_error(tmp_path):
    empty, data = lines(tmp_path / "empty", [0] * 4), lines(tmp_path)
    for source in (empty, data.filter(lambda _: False), numbers(9).filter(lambda _: False)):
        with pytest.raises(fl.FeedlineError, match="would never yield"):
            next(iter(source.shuffle(4, partitions=2).repeat().batch(2)))


@pytest.mark.parametrize(
    ("make", "world", "message"),
    [
        (lambda d: d.shuffle(8, 4).batch(4, "drop"), 3, "among 3 ranks.*partitions=6"),
        (lambda d: d.shuffle(8, 4).batch(4, "drop"), 8, "among 8 ranks.*partitions=8"),
        (lambda d: d.shuffle(8, 8).batch(6, "drop"), 2, r"multiple of 4, such as batch\(8\)"),
        (lambda d: d.shuffle(8, 8).batch(6), 1, r"multiple of 8, such as batch\(8\)"),
        (lambda d: d.shuffle(8, 4).batch(4), 2, 'different step counts.*last="drop"'),
        (lambda d: d.shuffle(8, 16), 1, "has only 10. Lower partitions="),
        (lambda d: d.repeat().shuffle(8, 4), 1, r"Move it before repeat\(\)"),
        (lambda d: d.shuffle(partitions=4), 1, "window=10_000, partitions=4"),
        (lambda d: d.shuffle(8, 0), 1, "at least 1"),
        (lambda d: d.shuffle(8, counts=COUNTS), 1, "Pass that too"),
        (lambda d: d.shuffle(8, 4, counts=[1, 2]), 1, "each of the 10 files"),
        (lambda d: d.shuffle(8, 4, counts=7), 1, 'must be "read"'),
        (lambda d: d.take(9).shuffle(8, 4), 1, r"cannot follow take\(9\)"),
        (lambda d: d.cache().shuffle(8, 4), 1, r"cannot follow cache\(\)"),
        (lambda d: d.shuffle(8, 4).take(9).repeat(), 1, r"Move take\(\) to the end"),
        (lambda d: d.shuffle(8, 4).repeat().take(9).filter(bool), 1, r"Move take\(\)"),
        (lambda d: d.filter(bool).shuffle(8, 4), 1, r"filter\(bool\).*\.take\(steps\)"),
        (lambda d: d.shuffle(8, 4).repeat(2).filter(bool), 1, r"filter\(bool\).*\.take\(steps\)"),
        (lambda d: fl.mix([d.shuffle(8, 4), d.shuffle(8)], [1, 1]), 1, "same number of partitions"),
        (lambda _: fl.from_iterable(list).shuffle(8, 4), 1, "has none"),
        (lambda _: numbers(8).shuffle(8, 4).batch(4, by="x"), 1, "Leave out partitions="),
        (lambda _: numbers(8).shuffle(8, 4).batch(4, "drop"), 3, "among 3 ranks"),
    ],
)
def test_a_wrong_use_names_its_fix(tmp_path, make, world, message):
    with pytest.raises(fl.FeedlineError, match=message):
        make(lines(tmp_path)).loader(shard=(0, world))


def test_the_batch_size_is_judged_once_the_ranks_have_started(tmp_path, monkeypatch):
    loader = lines(tmp_path).shuffle(8, partitions=8).batch(2, "drop").loader(shard="auto")
    with pytest.raises(fl.FeedlineError, match="multiple of 8"):
        iter(loader)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "4")
    assert len(list(loader)) == TOTAL // 8


def test_a_state_of_another_deal_is_refused(tmp_path):
    source = lines(tmp_path)
    state = source.shuffle(8, partitions=4).batch(8, "drop").loader().state_dict()
    for partitions, last in [(2, "drop"), (None, "drop"), (4, "pad")]:
        with pytest.raises(fl.FeedlineError, match="other shuffle"):
            source.shuffle(8, partitions).batch(8, last).loader().load_state_dict(state)


def test_a_state_of_an_indexed_copy_is_refused_by_the_stream(tmp_path):
    fl.write_tfrecords([{"x": x} for x in range(20)], tmp_path / "train", shards=2)
    memory = fsspec.filesystem("memory")
    memory.put(f"{tmp_path}/", "/copy/", recursive=True)
    try:
        local, remote = (fl.tfrecords(f"{top}/train") for top in (tmp_path, "memory://copy"))
        state, loader = local.shuffle(window=8).loader().state_dict(), remote.shuffle(8).loader()
        with pytest.raises(fl.FeedlineError, match='was "indexed" and is "stream"'):
            loader.load_state_dict(state)
        remote.loader().load_state_dict(local.loader().state_dict())
        loader.load_state_dict({name: v for name, v in state.items() if name != "access"})
    finally:
        memory.rm("/copy", recursive=True)


STORED = Path(__file__).with_name("state-partitions.json")


@pytest.mark.parametrize("source", [lines, plain])
@pytest.mark.parametrize("order", ORDERS)
def test_a_stored_place_still_has_the_same_batches_after_it(tmp_path, source, order):
    dataset = ORDERS[order](source(tmp_path), lines(tmp_path / "other", [3] * 8, first=100))
    loader = dataset.batch(8, "drop").loader(seed=5)
    stored = json.loads(STORED.read_text())[f"{source.__name__}, {order}"]
    # The bytes of a compressed file, and so its fingerprint, depend on the version of zlib.
    loader.load_state_dict(stored["state"] | {"data": loader.state_dict()["data"]})
    assert xs(loader)[:2] == stored["next"]


def test_sharding_a_large_stream_without_partitions_warns_once(tmp_path, monkeypatch):
    source = lines(tmp_path)
    list(source.batch(2, "drop").loader(shard=(0, 4)))
    monkeypatch.setattr("feedline.plan.advice._WASTED_BYTES", 1000)
    for dataset in (source.shuffle(8), fl.mix([source, source], [1, 1]).take(16)):
        with pytest.warns(fl.FeedlineWarning, match="GB of traffic.*partitions=4") as warnings:
            epochs(dataset.batch(2, "drop"), 2, shard=(0, 4))
        assert len(warnings) == 1
    epochs(source.shuffle(8).batch(2, "drop"))
    for quiet in (source.shuffle(8, 4), source.cache(), source.take(8), plain(tmp_path / "plain")):
        epochs(quiet.batch(2, "drop"), shard=(0, 4))


def test_many_partitions_hold_one_window_between_them(tmp_path, monkeypatch):
    monkeypatch.setattr(buffers, "_SMALLEST", 1 << 60)  # So that `tracemalloc` sees every array.
    size, count = 1 << 16, 400
    pattern = write(tmp_path, [gzip.compress(bytes(count * size), 1)] * 8, bytes)
    source = fl.fixed_records(pattern, {"x": ("u1", size)})
    dataset = source.shuffle(count, partitions=8, counts=[count] * 8).batch(8)
    tracemalloc.start()
    try:
        with dataset.loader(threads=2) as loader:
            assert sum(len(batch["x"]) for batch in loader) == 8 * count
        assert tracemalloc.get_traced_memory()[1] < 0.9 * 8 * count * size
    finally:
        tracemalloc.stop()


def test_closing_ends_the_readers_of_every_partition(tmp_path):
    before = set(threading.enumerate())
    with lines(tmp_path).shuffle(8, partitions=8).repeat().batch(8).loader() as loader:
        assert frozen(next(iter(loader)))
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
    assert set(threading.enumerate()) <= before
