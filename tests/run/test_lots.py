"""Photos that are read and planned in lots give what they give one by one."""

import gc
import itertools
import math
import threading
import time

import numpy as np
import pytest
from batches import encoded, frozen, picture
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import feedline as fl
from feedline.converters.base import Converter
from feedline.errors import StorageError, UsageError
from feedline.images import files
from feedline.io import storage
from feedline.run import lots, sizing
from feedline.run.lot_blocks import LotBlock
from feedline.run.sizing import Sizer

COUNT = 61
MISSING, EMPTY, GARBLED, PNG, PROGRESSIVE = 7, 20, 33, 41, 55


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    """A list of photos, of which some are bad and some are not for the native decoder."""
    folder = tmp_path_factory.mktemp("photos")
    for i in range(COUNT):
        pixels = picture(i, 20 + i * 7 % 30, 24 + i * 11 % 40)
        data = encoded(pixels, "PNG" if i == PNG else "JPEG", progressive=i == PROGRESSIVE)
        if i == GARBLED:
            data = data[:-200]
        if i != MISSING:
            (folder / f"{i}.jpg").write_bytes(b"" if i == EMPTY else data)
    (folder / "list.txt").write_text("".join(f"{i}.jpg {i}\n" for i in range(COUNT)))
    return folder / "list.txt"


@pytest.fixture(autouse=True, scope="module")
def patient():
    """Only heads are read ahead, however busy the machine is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_SLOW_SECONDS", math.inf)
        yield


def sized(patch, size, lot):
    for name, value in ("size", size), ("lot", lot):
        patch.setattr(Sizer, name, property(lambda _, v=value: v, lambda *_: None), False)


def run(dataset, size, lot, **options):
    """Each batch with the state after it, the error that ends the epoch, and those passed over."""
    steps = []
    with pytest.MonkeyPatch.context() as patch:
        sized(patch, size, lot)
        with dataset.loader(**options) as loader:
            try:
                steps.extend((frozen(batch), loader.state_dict()) for batch in loader)
            except fl.FeedlineError as error:
                steps.append(str(error))
            return steps, [str(error) for error in loader.errors]


def negative(sample):
    return sample | {"image": 255 - sample["image"]}


CHAINS = [
    [],
    [fl.CropOrPad(16), fl.Standardize()],
    [fl.RandomResizedCrop(12), fl.RandomFlip(), fl.Normalize(128, 64), fl.ChannelsFirst()],
    [fl.RandomCrop(40, padding=3), fl.Resize(9), fl.Cast("int32")],
    [fl.RandomCrop(14), negative],
    [fl.RandomScale(0.5, 1.5)],
]


@settings(max_examples=200)
@given(
    chain=st.sampled_from(CHAINS),
    batch=st.sampled_from([1, 2, 3, 4]),
    steps_in_chunk=st.sampled_from([0.5, 1, 1, 2]),
    blocks=st.integers(2, 7),
    threads=st.integers(1, 3),
    last=st.sampled_from(["keep", "drop", "pad"]),
    on_error=st.sampled_from(["raise", "skip", "replace"]),
    shard=st.sampled_from([(0, 1), (1, 2)]),
    most=st.sampled_from([None, 9]),
    laps=st.sampled_from([1, 2, None]),
)
def test_lots_change_no_batch_state_or_error(
    listed, chain, batch, steps_in_chunk, blocks, threads, last, on_error, shard, most, laps
):
    last = "drop" if last == "keep" and shard != (0, 1) else last
    dataset = fl.image_list(listed).shuffle().repeat(laps).map(fl.Decode(), *chain)
    dataset = dataset.batch(batch, last, pad_value=0)
    if most or laps is None:
        dataset = dataset.take(most or 30)
    options = {"on_error": on_error, "shard": shard, "threads": threads}
    size = math.ceil(batch * steps_in_chunk)
    assert run(dataset, size, size * blocks, **options) == run(dataset, 1, 0, **options)


@pytest.mark.parametrize(("chunk", "batch"), [(2, 2), (2, 1), (1, 3)])
@pytest.mark.parametrize("slow_seconds", [0, math.inf])
def test_batches_made_ahead_of_their_pixels_equal_pillow(
    listed, monkeypatch, chunk, batch, slow_seconds
):
    calls, complete = [], LotBlock._complete
    monkeypatch.setattr(LotBlock, "_complete", lambda *args: calls.append(complete(*args)))
    monkeypatch.setattr(files, "_SLOW_SECONDS", slow_seconds)
    sized(monkeypatch, chunk, 16)
    dataset = fl.image_list(listed).map(fl.Decode(), fl.CropOrPad(18)).batch(batch)
    with dataset.loader(threads=2, on_error="skip") as loader:
        batches, stats = list(loader), loader.stats()
    assert len(calls) > 10
    assert (stats.native, stats.pillow, stats.errors) == (COUNT - 5, 2, 3)
    assert all("(listed at " in error.reason for error in loader.errors)
    labels = np.concatenate([batch["label"] for batch in batches])
    assert labels.tolist() == sorted(set(range(COUNT)) - {MISSING, EMPTY, GARBLED})
    for label, image in zip(labels, np.concatenate([b["image"] for b in batches]), strict=True):
        whole = np.asarray(Image.open(listed.with_name(f"{label}.jpg")))
        top, left = (whole.shape[0] - 18) // 2, (whole.shape[1] - 18) // 2
        np.testing.assert_array_equal(image, whole[top : top + 18, left : left + 18])


@pytest.mark.parametrize("field", ["boxes", "mask"])
def test_annotations_follow_their_photos_in_a_lot(field):
    images = [encoded(picture(i, 20 + i, 30)) for i in range(24)]
    values = {
        "boxes": [np.array([[2, 3, 10, 9 + i]] * (i % 3), np.float32) for i in range(24)],
        "mask": [picture(i, 20 + i, 30)[..., 0] for i in range(24)],
    }
    source = fl.from_arrays(image=images, **{field: values[field]})
    dataset = source.shuffle().map(fl.Decode(), fl.RandomResizedCrop(8), fl.RandomFlip()).batch(2)
    assert run(dataset, 2, 8, threads=2) == run(dataset, 1, 0, threads=1)


@pytest.mark.parametrize("steps", [[], [negative]])
@pytest.mark.parametrize("change", ["pixels", "shape", "length", "format", "removed"])
def test_a_file_that_changes_after_its_head_was_read_is_read_again(
    tmp_path, monkeypatch, steps, change
):
    def padded(pixels, kind="JPEG", length=9000):
        return encoded(pixels, kind).ljust(length, b"\0")

    paths = [tmp_path / f"{i}.jpg" for i in range(8)]
    for i, path in enumerate(paths):
        path.write_bytes(padded(picture(i, 32, 48)))
    content = {
        "pixels": padded(picture(9, 32, 48)),
        "shape": padded(picture(9, 48, 32)),
        "length": padded(picture(9, 32, 48), length=9001),
        "format": padded(picture(9, 32, 48), "PNG"),
    }.get(change)
    read = files.read_heads

    def changing(names, most):
        heads = read(names, most)
        paths[5].write_bytes(content) if content else paths[5].unlink()
        return heads

    monkeypatch.setattr(files, "read_heads", changing)
    source = fl.from_arrays(image=list(map(str, paths)))
    dataset = source.map(fl.Decode(), fl.RandomCrop(30), *steps).batch(2)
    batches, errors = run(dataset, 2, 8, threads=1, on_error="skip")
    assert paths[5].read_bytes() == content if content else len(errors) == 1
    assert (batches, errors) == run(dataset, 1, 0, threads=1, on_error="skip")


@pytest.mark.parametrize("copies", [False, True])
def test_a_converter_gets_whole_pixels_and_fails_at_its_own_batch(listed, monkeypatch, copies):
    threads = set()

    class Summing(Converter):
        def prepare(self, batch):
            threads.add(threading.current_thread())
            time.sleep(0.01)
            if batch["label"][0] == 3:
                raise UsageError("no room on the device")
            return {"sum": int(batch["image"].sum())}

    dataset = fl.image_list(listed).take(6).map(fl.Decode(), fl.CropOrPad(8)).batch(1)
    expected = [{"sum": int(dataset[i]["image"].sum())} for i in range(3)]
    sized(monkeypatch, 2, 6)
    with dataset.loader(threads=1) as loader:
        loader._converter, Summing.copies = Summing(), copies
        batches = iter(loader)
        assert [next(batches) for _ in range(3)] == expected
        with pytest.raises(UsageError, match="no room"):
            next(batches)
    assert loader.stats().stages["batch"] >= 0.04
    assert not (copies and threading.current_thread() in threads)


@pytest.mark.parametrize("method", ["start", "_complete"])
def test_an_interrupt_between_two_steps_of_the_caller_loses_nothing(listed, monkeypatch, method):
    dataset = fl.image_list(listed).take(5).repeat(8).map(fl.Decode(), fl.CropOrPad(8)).batch(2)
    expected = [batch for batch, _ in run(dataset, 1, 0)[0]]
    sized(monkeypatch, 2, 40)
    real, batches = getattr(LotBlock, method), []

    def interrupted(*args):
        if threading.current_thread() is threading.main_thread() and len(batches) > 3:
            monkeypatch.setattr(LotBlock, method, real)
            raise KeyboardInterrupt
        real(*args)

    monkeypatch.setattr(LotBlock, method, interrupted)
    with dataset.loader(threads=1) as loader:
        epoch = iter(loader)
        with pytest.raises(KeyboardInterrupt):
            batches.extend(map(frozen, epoch))
        with pytest.raises(fl.FeedlineError, match="interrupted"):
            next(epoch)
        loader.load_state_dict(loader.state_dict())
        assert [*batches, *map(frozen, loader)] == expected


@pytest.mark.parametrize("nth", range(1, 8))
def test_a_signal_handler_may_close_the_loader_while_the_caller_moves_blocks(
    listed, monkeypatch, nth
):
    sized(monkeypatch, 2, 40)
    dataset = fl.image_list(listed).take(5).repeat().map(fl.Decode(), fl.CropOrPad(8)).batch(2)
    loader, calls, outcomes = dataset.loader(threads=1), itertools.count(1), LotBlock.outcomes

    def closing(block):
        if threading.current_thread() is threading.main_thread() and next(calls) == nth:
            loader._threads.run.cancel()  # `close`, less its wait for the workers.
        return outcomes(block)

    monkeypatch.setattr(LotBlock, "outcomes", closing)
    with loader, pytest.raises(fl.FeedlineError, match="closed"):
        list(loader)


def test_a_storage_fault_in_a_lot_is_raised_at_its_own_batch(listed, monkeypatch):
    local_names = storage.local_names

    def failing(paths):
        if any(path.endswith("/5.jpg") for path in paths):
            raise StorageError("5.jpg: the disk is gone")
        return local_names(paths)

    monkeypatch.setattr(files, "local_names", failing)
    monkeypatch.setattr(storage, "local_names", failing)
    dataset = fl.image_list(listed).map(fl.Decode(), fl.CropOrPad(8)).batch(1)
    steps, _ = run(dataset, 1, 6, threads=2)
    assert (len(steps), steps[-1]) == (6, "5.jpg: the disk is gone")


def test_a_caller_that_stalls_stops_the_lots(listed, monkeypatch):
    counts, read = [], files.read_heads
    monkeypatch.setattr(files, "read_heads", lambda p, n: counts.append(len(p)) or read(p, n))
    sized(monkeypatch, 2, 8)
    dataset = fl.image_list(listed).take(5).repeat().map(fl.Decode(), fl.CropOrPad(8)).batch(2)
    with dataset.loader(threads=2) as loader:
        batches = iter(loader)
        for _ in range(16):
            next(batches)
    assert set(counts) == {8} and len(counts) <= 6


@pytest.mark.parametrize(
    ("seconds", "reading", "held", "expected"),
    [
        pytest.param(2e-4, 7e-6, 45e3, 372, id="16 MiB of files"),
        pytest.param(2e-3, 7e-4, 600, 85, id="60 ms of reading"),
        pytest.param(5e-3, 7e-6, 600, 0, id="slow photos"),
    ],
)
def test_what_limits_a_lot(seconds, reading, held, expected):
    sizer = Sizer()
    sizer.observe(64, 64 * seconds, 64 * (held + 6e5), 64 * held, 64 * reading)
    assert sizer.lot == expected


@pytest.mark.parametrize("packed", [False, True])
def test_a_lot_of_files_far_larger_than_expected_is_given_up(tmp_path, monkeypatch, packed):
    paths = [tmp_path / f"{i}.jpg" for i in range(32)]
    for i, path in enumerate(paths):
        path.write_bytes(encoded(picture(i, 16, 16), "PNG") + bytes(40_000 * (i >= 16)))
    source = fl.from_arrays(image=list(map(str, paths)))
    if packed:
        fl.write_tfrecords(source, tmp_path / "records")
        source = fl.tfrecords(tmp_path / "records")
    dataset = source.map(fl.Decode(), fl.CropOrPad(8)).batch(2)
    expected = run(dataset, 1, 0)
    granted, measured, allocate = [], [], storage._allocate
    monkeypatch.setattr(storage, "_allocate", lambda n: (allocate(n), granted.append(n))[0])
    monkeypatch.setattr(Sizer, "observe", lambda _, *work: measured.append(work[3]))
    monkeypatch.setattr(sizing, "_LOT_BYTES", 100_000)
    assert run(dataset, 2, 8, threads=2) == expected
    assert 80_000 < max(granted) < 100_000
    assert max(measured) > 80_000


def test_closing_frees_the_lots_while_the_iterator_lives(listed, monkeypatch):
    sized(monkeypatch, 2, 16)
    dataset = fl.image_list(listed).take(5).repeat().map(fl.Decode(), fl.CropOrPad(8)).batch(2)
    gc.collect()
    with dataset.loader(threads=2) as loader:
        batches = iter(loader)
        next(batches)
    assert not [thing for thing in gc.get_objects() if type(thing) is lots.Lot]


def test_the_seek_index_knows_a_record_whatever_shares_its_chunk(tmp_path, monkeypatch):
    for name, count in ("many", 40), ("few", 3):
        images = [encoded(picture(i, 200, 200)) for i in range(count)]
        fl.write_tfrecords(fl.from_arrays(image=images), tmp_path / name)
    joined = fl.tfrecords(tmp_path / "many").concat(fl.tfrecords(tmp_path / "few"))
    sized(monkeypatch, 4, 0)
    with joined.shuffle().map(fl.Decode(), fl.CropOrPad(64)).batch(4).loader() as loader:
        for _ in range(3):
            list(loader)
        assert (loader.stats().seek_misses, loader.stats().seek_hits) == (43, 86)
