"""Cases where chunks, shared arrays or endless data could show through."""

import gc
import os
import pickle
import signal
import threading
import tracemalloc

import numpy as np
import pytest
from batches import encoded, sized

import feedline as fl
from feedline.errors import DataError, UsageError
from feedline.io.record_files import _IndexedFiles


@pytest.fixture(params=[1, 7, 64])
def chunked(request, monkeypatch):
    sized(monkeypatch, request.param)


def numbers(count, stream=False):
    if stream:
        return fl.from_iterable(lambda: ({"x": x} for x in range(count)))
    return fl.from_arrays(x=np.arange(count))


def png(array):
    return encoded(array, "PNG")


def add_one(sample):
    sample["v"] += 1
    return sample


def broken(sample):
    raise KeyError("typo")


@pytest.mark.usefixtures("chunked")
@pytest.mark.parametrize("policy", ["raise", "skip"])
@pytest.mark.parametrize("kind", ["indexed", "stream", "filtered"])
def test_a_functions_fatal_error_comes_at_its_own_batch(policy, kind):
    def spoil(sample):
        return None if sample["x"] == 41 else sample

    dataset = numbers(100, kind == "stream").map(spoil)
    dataset = dataset.filter(lambda _: True) if kind == "filtered" else dataset
    got = []
    with pytest.raises(UsageError, match="41"):
        for batch in dataset.batch(4).loader(threads=2, on_error=policy):
            got += batch["x"].tolist()
    assert got == list(range(40))
    assert len(list(dataset.take(41))) == 41


@pytest.mark.usefixtures("chunked")
def test_an_ops_fatal_error_comes_at_its_own_batch():
    images = [np.zeros((8, 8, 3) + (2,) * (i == 41), np.uint8) for i in range(100)]
    got = 0
    with pytest.raises(UsageError, match="41"):
        for _ in fl.from_arrays(image=images).map(fl.Resize(4)).batch(4).loader(threads=2):
            got += 1
    assert got == 10


def test_a_verdict_that_is_no_truth_value_names_its_sample():
    dataset = fl.from_arrays(v=np.ones((3, 2))).filter(lambda sample: sample["v"] > 0)
    with pytest.raises(fl.SampleError, match=r"^0: filter.*ambiguous"):
        list(dataset)


@pytest.mark.parametrize("stream", [False, True])
def test_endless_data_that_is_all_bad_raises(stream, monkeypatch):
    monkeypatch.setattr("feedline.run.failures.PATIENCE", 100)
    loader = numbers(5, stream).map(broken).repeat().batch(2).loader(on_error="skip")
    with pytest.raises(fl.SampleError, match="typo"):
        next(iter(loader))


@pytest.mark.parametrize("stream", [False, True])
def test_endless_data_that_is_all_filtered_out_raises(stream):
    with pytest.raises(DataError, match="never yield"):
        next(iter(numbers(500, stream).repeat().filter(lambda _: False)))


@pytest.mark.parametrize("stream", [False, True])
def test_each_repeat_brings_its_own_allowance(stream):
    dataset = numbers(20, stream).map(lambda s: broken(s) if s["x"] < 2 else s).repeat(10)
    assert len(list(dataset.loader(on_error="skip", max_errors=2))) == 180
    with pytest.raises(fl.SampleError, match="max_errors=1"):
        list(dataset.loader(on_error="skip", max_errors=1))


def test_an_error_leaves_no_threads():
    before = set(threading.enumerate())
    gc.disable()
    try:
        with pytest.raises(fl.SampleError):
            list(numbers(9).map(broken).loader(threads=2))
        assert set(threading.enumerate()) <= before
    finally:
        gc.enable()


def test_a_function_owns_what_an_earlier_one_looked_up():
    table = np.zeros((4, 3))
    dataset = numbers(4).map(lambda sample: {"v": table[sample["x"]]})
    assert dataset.map(add_one).batch(4)[0]["v"].tolist() == [[1] * 3] * 4
    dataset[0]["v"] += 1
    assert not table.any()


def test_arrays_in_a_tuple_are_not_shared_with_the_cache():
    dataset = numbers(1).map(lambda _: {"pair": (np.zeros(2), np.zeros(3))}).cache()
    dataset[0]["pair"][0][:] = 1
    assert not dataset[0]["pair"][0].any()


def uneven():
    return ({"v": np.zeros(size)} for size in (1, 2))


@pytest.mark.parametrize("stream", [False, True])
def test_a_pickled_dataset_still_keeps_its_arrays_to_itself(stream):
    arrays = fl.from_arrays(v=[sample["v"] for sample in uneven()])
    dataset = fl.from_iterable(uneven).cache() if stream else arrays
    list(dataset)
    dataset = pickle.loads(pickle.dumps(dataset, protocol=4)).map(add_one)
    assert [sample["v"][0] for _ in range(2) for sample in dataset] == [1] * 4


def test_shaping_an_empty_batch_does_not_change_a_delivered_one():
    def shift(sample):
        sample["boxes"] += 1
        return broken(sample) if sample["key"] == "1" else sample

    dataset = fl.from_iterable(lambda: [{"boxes": np.zeros((1, 4))}] * 2).map(shift)
    first, second = dataset.batch(1, last="pad").loader(on_error="skip", threads=1)
    assert first["boxes"][0].tolist() == [[1] * 4]
    assert second["valid"].tolist() == [False]


@pytest.mark.usefixtures("chunked")
def test_batches_are_contiguous():
    images = np.arange(20 * 3 * 5 * 6).reshape(20, 3, 5, 6).transpose(0, 2, 3, 1)
    batches = [batch["image"] for batch in fl.from_arrays(image=images).batch(4)]
    assert all(batch.flags.c_contiguous for batch in batches)
    np.testing.assert_array_equal(np.concatenate(batches), images)


def test_decode_after_a_padded_batch():
    dataset = fl.from_arrays(image=[png(np.full((4, 4, 3), 9, np.uint8))] * 3)
    batch = dataset.batch(4, last="pad").map(fl.Decode(), fl.Cast("int8", field="valid"))[0]
    assert batch["image"][:, 0, 0, 0].tolist() == [9, 9, 9, 0]
    assert (batch["valid"].tolist(), batch["valid"].dtype) == ([1, 1, 1, 0], np.int8)


def test_ops_after_batch_shape_an_empty_batch_too():
    dataset = fl.from_arrays(image=np.zeros((4, 8, 8, 3), np.uint8))
    dataset = dataset.map(lambda s: broken(s) if s["key"] == "0" else s).batch(1)
    dataset = dataset.map(fl.Rescale(2), fl.ChannelsFirst())
    images = [batch["image"] for batch in dataset.loader(shard=(0, 2), on_error="skip")]
    assert [(i.shape, i.dtype) for i in images] == [((n, 3, 8, 8), np.float32) for n in (0, 1)]


def test_an_error_in_a_padded_batch_names_a_real_sample():
    dataset = numbers(3).map(lambda s: s if s["x"] else broken(s)).batch(4, last="pad").map(broken)
    with pytest.raises(fl.SampleError, match=r"^1: in the batch"):
        list(dataset.loader(on_error="skip"))


@pytest.mark.parametrize(
    ("op", "shape"),
    [
        (fl.Resize(4, method="nearest", field="mask"), (4, 4)),
        (fl.ChannelsFirst(field="mask"), (1, 8, 8)),
    ],
)
def test_reshaping_only_the_mask_does_not_fail_the_size_check(op, shape):
    picture = [png(np.zeros((8, 8), np.uint8))]
    sample = fl.from_arrays(image=picture, mask=picture).map(fl.Decode(), fl.DecodeMask(), op)[0]
    assert (sample["image"].shape, sample["mask"].shape) == ((8, 8, 3), shape)


@pytest.mark.parametrize("kind", ["bytes", "views"])
def test_a_filter_frees_what_it_drops(tmp_path, monkeypatch, kind):
    sized(monkeypatch, 20)
    monkeypatch.setattr("feedline.data.buffers.map_memory", lambda size: np.empty(size, np.uint8))
    (tmp_path / "data").write_bytes(bytes(20_000))
    if kind == "bytes":
        dataset = fl.files(tmp_path / "data").select([0] * 2000)
    else:
        dataset = fl.from_arrays(data=np.zeros((1, 20_000), np.uint8)).select([0] * 2000).map(dict)
    dataset = dataset.filter(lambda _, rng: rng.random() < 0.02).batch(100)
    tracemalloc.start()
    try:
        (batch,) = dataset.loader(threads=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(batch["data"]) > 20
    assert peak < 10e6  # Of the 40 MB that are read.


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_during_the_first_read_of_records_does_not_hang_the_child(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("x\n1\n2\n3\n4\n")
    inside, forked, parent = threading.Event(), threading.Event(), os.getpid()
    sample = _IndexedFiles._sample

    def stall(source):
        if os.getpid() == parent:
            inside.set()
            forked.wait(10)
        return sample(source)

    monkeypatch.setattr(_IndexedFiles, "_sample", stall)
    rows = fl.csv(tmp_path / "a.csv")
    with rows.batch(1).loader(threads=1) as loader:
        samples = iter(loader)
        assert inside.wait(10)
        if not (child := os.fork()):
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(5)
            try:
                os._exit(int(rows[3]["x"]))
            finally:
                os._exit(0)
        forked.set()
        assert len(list(samples)) == os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 4


@pytest.mark.usefixtures("chunked")
def test_a_stream_that_starts_with_bad_samples_can_be_padded():
    dataset = numbers(9).map(lambda s: broken(s) if s["x"] < 5 else s).filter(lambda _: True)
    batches = dataset.batch(2, last="pad").loader(on_error="skip")
    assert [batch["valid"].sum() for batch in batches] == [0, 0, 1, 2, 1]
