"""However samples are cut into planning and rendering tasks, the results are the same."""

import dis
import gc
import itertools
import math
import sys
import threading
import time

import numpy as np
import pytest
from batches import encoded, frozen, picture, sized
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import feedline as fl
from feedline.converters.base import Converter
from feedline.errors import UsageError
from feedline.images import files
from feedline.images.column import Images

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


def run(dataset, rendered, planned, **options):
    """Each batch with the state after it, the error that ends the epoch, and those passed over."""
    steps = []
    with pytest.MonkeyPatch.context() as patch:
        sized(patch, rendered, planned)
        with dataset.loader(**{"seed": 0} | options) as loader:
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


@settings(max_examples=100)
@given(
    chain=st.sampled_from(CHAINS),
    batch=st.sampled_from([1, 2, 3, 4]),
    steps_in_chunk=st.sampled_from([0.5, 1, 1, 2]),
    renders_in_plan=st.sampled_from([0.5, 1, 2, 7]),
    threads=st.integers(1, 3),
    last=st.sampled_from(["keep", "drop", "pad"]),
    on_error=st.sampled_from(["raise", "skip", "replace"]),
    shard=st.sampled_from([(0, 1), (1, 2)]),
    most=st.sampled_from([None, 9]),
    repetitions=st.sampled_from([1, 2, None]),
)
def test_task_sizes_change_no_batch_state_or_error(
    listed,
    chain,
    batch,
    steps_in_chunk,
    renders_in_plan,
    threads,
    last,
    on_error,
    shard,
    most,
    repetitions,
):
    last = "drop" if last == "keep" and shard != (0, 1) else last
    dataset = fl.image_list(listed).shuffle().repeat(repetitions).map(fl.Decode(), *chain)
    dataset = dataset.batch(batch, last, pad_value=0)
    if most or repetitions is None:
        dataset = dataset.take(most or 30)
    options = {"on_error": on_error, "shard": shard, "threads": threads}
    size = math.ceil(batch * steps_in_chunk)
    assert run(dataset, size, math.ceil(size * renders_in_plan), **options) == run(
        dataset, 1, 1, **options
    )


@pytest.mark.parametrize(("chunk", "batch"), [(2, 2), (2, 1), (1, 3)])
@pytest.mark.parametrize("slow_seconds", [0, math.inf])
def test_a_file_that_the_native_codec_declines_costs_only_its_own_row(
    listed, monkeypatch, chunk, batch, slow_seconds
):
    monkeypatch.setattr(files, "_SLOW_SECONDS", slow_seconds)
    sized(monkeypatch, chunk, 16)
    dataset = fl.image_list(listed).map(fl.Decode(), fl.CropOrPad(18)).batch(batch)
    with dataset.loader(threads=2, on_error="skip") as loader:
        batches, stats = list(loader), loader.stats()
    assert (stats.native, stats.pillow, stats.errors) == (COUNT - 4, 1, 3)
    assert all("(listed at " in error.reason for error in loader.errors)
    labels = np.concatenate([batch["label"] for batch in batches])
    assert labels.tolist() == sorted(set(range(COUNT)) - {MISSING, EMPTY, GARBLED})
    for label, image in zip(labels, np.concatenate([b["image"] for b in batches]), strict=True):
        whole = np.asarray(Image.open(listed.with_name(f"{label}.jpg")))
        top, left = (whole.shape[0] - 18) // 2, (whole.shape[1] - 18) // 2
        np.testing.assert_array_equal(image, whole[top : top + 18, left : left + 18])


@pytest.mark.parametrize("field", ["boxes", "mask"])
def test_annotations_follow_their_photos_in_any_task(field):
    images = [encoded(picture(i, 20 + i, 30)) for i in range(24)]
    values = {
        "boxes": [np.array([[2, 3, 10, 9 + i]] * (i % 3), np.float32) for i in range(24)],
        "mask": [picture(i, 20 + i, 30)[..., 0] for i in range(24)],
    }
    source = fl.from_arrays(image=images, **{field: values[field]})
    dataset = source.shuffle().map(fl.Decode(), fl.RandomResizedCrop(8), fl.RandomFlip()).batch(2)
    assert run(dataset, 2, 8, threads=2) == run(dataset, 1, 1, threads=1)


@pytest.mark.parametrize("steps", [[], [negative]])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("change", ["pixels", "shape", "length", "format", "removed"])
def test_a_file_that_changes_after_its_head_was_read_is_read_again(
    tmp_path, monkeypatch, steps, change, stream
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

    def changing(*arguments):
        heads = read(*arguments)
        paths[5].write_bytes(content) if content else paths[5].unlink(missing_ok=True)
        return heads

    monkeypatch.setattr(files, "read_heads", changing)
    source = fl.from_arrays(image=list(map(str, paths)))
    source = source.filter(bool) if stream else source
    dataset = source.map(fl.Decode(), fl.RandomCrop(30), *steps).batch(2)
    batches, errors = run(dataset, 2, 8, threads=1, on_error="skip")
    assert paths[5].read_bytes() == content if content else len(errors) == 1
    assert (batches, errors) == run(dataset, 1, 1, threads=1, on_error="skip")


def test_a_file_that_never_stops_changing_is_a_bad_sample(tmp_path, monkeypatch):
    path, sides, read = tmp_path / "a.jpg", itertools.count(60), files.read_heads
    path.write_bytes(encoded(picture(0, 59, 59), quality=98))

    def changing(*arguments):
        heads = read(*arguments)
        path.write_bytes(encoded(picture(0, next(sides), 59), quality=98))
        return heads

    monkeypatch.setattr(files, "read_heads", changing)
    with pytest.raises(fl.SampleError, match=r"a\.jpg: the file keeps changing"):
        fl.from_arrays(image=[path]).map(fl.Decode())[0]


def test_a_converter_gets_whole_pixels_and_fails_at_its_own_batch(listed, monkeypatch):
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
        loader._converter = Summing()
        batches = iter(loader)
        assert [next(batches) for _ in range(3)] == expected
        with pytest.raises(UsageError, match="no room"):
            next(batches)
    assert loader.stats().stages["batch"] >= 0.04
    assert threading.current_thread() not in threads


def at_line(number, action):
    """A trace function that acts at the caller's nth line inside Feedline, as a signal would."""
    lines = itertools.count()

    def trace(frame, event, _):
        ours = frame.f_globals["__name__"].startswith("feedline")
        # Python handles no signal between the end of a `with` block and its `__exit__`.
        holds = frame.f_code.co_code[frame.f_lasti] == dis.opmap["LOAD_CONST"]
        if event == "line" and not holds and next(lines) == number:
            action()
        return trace if ours and frame.f_code.co_name != "__del__" else None

    return trace


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture(scope="module")
def repeated(listed):
    return fl.image_list(listed).take(5).repeat(4).map(fl.Decode(), fl.CropOrPad(8)).batch(2)


def test_an_interrupt_at_any_line_loses_no_batch_in_silence(repeated, monkeypatch):
    expected = [batch for batch, _ in run(repeated, 1, 1)[0]]
    sized(monkeypatch, 2, 40)
    for line in range(40):
        with repeated.loader(threads=1) as loader:
            epoch, batches = iter(loader), []
            sys.settrace(at_line(line, interrupt))
            try:
                with pytest.raises(KeyboardInterrupt):
                    batches.extend(map(frozen, epoch))
            finally:
                sys.settrace(None)
            try:
                batches.extend(map(frozen, epoch))
            except fl.FeedlineError as error:
                assert "interrupted" in str(error)
                done = loader.state_dict()["step"]
                assert done - len(batches) in (0, 1)  # It may come as a batch is being returned.
                loader.load_state_dict(loader.state_dict())
                batches += [*expected[len(batches) : done], *map(frozen, loader)]
            assert batches == expected


def test_a_signal_handler_may_close_the_loader_at_any_line(repeated, monkeypatch):
    monkeypatch.setattr("feedline.run.pool._GRACE_SECONDS", 0)
    sized(monkeypatch, 2, 40)
    for line in range(40):
        with repeated.loader(threads=1) as loader:
            epoch = iter(loader)
            sys.settrace(at_line(line, loader.close))
            try:
                with pytest.raises(fl.FeedlineError, match="closed"):
                    list(epoch)
            finally:
                sys.settrace(None)


def test_a_caller_that_stalls_stops_the_planning(listed, monkeypatch):
    sized(monkeypatch, 2, 8)
    dataset = fl.image_list(listed).take(5).repeat().map(fl.Decode(), fl.CropOrPad(8)).batch(2)
    with dataset.loader(threads=2) as loader:
        batches = iter(loader)
        next(batches)
        time.sleep(0.2)
        assert loader.stats().native <= 12


def test_closing_frees_the_planned_photos_while_the_iterator_lives(listed, monkeypatch):
    sized(monkeypatch, 2, 16)
    dataset = fl.image_list(listed).take(5).repeat().map(fl.Decode(), fl.CropOrPad(8)).batch(2)
    gc.collect()
    with dataset.loader(threads=2) as loader:
        batches = iter(loader)
        next(batches)
    assert not [thing for thing in gc.get_objects() if type(thing) is Images]


def test_the_seek_index_knows_a_record_whatever_shares_its_chunk(tmp_path, monkeypatch):
    for name, count in ("many", 40), ("few", 3):
        images = [encoded(picture(i, 200, 200)) for i in range(count)]
        fl.write_tfrecords(fl.from_arrays(image=images), tmp_path / name)
    joined = fl.tfrecords(tmp_path / "many").concat(fl.tfrecords(tmp_path / "few"))
    sized(monkeypatch, 4, 4)
    with joined.shuffle().map(fl.Decode(), fl.CropOrPad(64)).batch(4).loader() as loader:
        for _ in range(3):
            list(loader)
        assert (loader.stats().seek_misses, loader.stats().seek_hits) == (43, 86)
