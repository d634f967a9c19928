import gc
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time

import numpy as np
import pytest
from batches import encoded, epochs, frozen, jpegs, numbers, picture, xs

import feedline as fl
from feedline.run import sizing

AUGMENTED = (
    jpegs(50)
    .shuffle()
    .map(fl.Decode(), fl.RandomResizedCrop(64), fl.RandomFlip(), fl.Standardize())
)


def ours():
    return {thread for thread in threading.enumerate() if thread.name.startswith("feedline")}


@pytest.fixture
def new_threads():
    gc.collect()
    before = ours()
    return lambda: ours() - before


def script(code):
    source = "import os, time, feedline as fl\n" + textwrap.dedent(code)
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-c", source], stdout=pipe, stderr=pipe, text=True)


@pytest.mark.parametrize("size", [1, 7, 32])
def test_the_same_seed_gives_the_same_bytes_whatever_the_settings(size, monkeypatch):
    dataset = AUGMENTED.batch(size)
    expected = epochs(dataset, 2, threads=1, seek_cache=0)
    assert epochs(dataset, 2, threads=5, prefetch=0) == expected
    for chunk in 1, 3, 100:
        monkeypatch.setattr(sizing, "_FIRST", chunk)
        monkeypatch.setattr(sizing.Sizer, "observe", lambda *args: None)
        assert epochs(dataset, 2, threads=3) == expected


def test_draws_do_not_depend_on_the_batch_size():
    images = [np.concatenate([b["image"] for b in AUGMENTED.batch(n)]) for n in (3, 50)]
    np.testing.assert_array_equal(*images)


def test_kept_batches_and_views_of_them_never_change():
    kept = []
    with AUGMENTED.batch(5).loader() as loader:
        for _ in range(6):
            for step, batch in enumerate(loader):
                if step % 3 == 0:
                    view = memoryview(batch["image"][2:])
                    kept.append((view, view.tobytes()))
    assert all(view.tobytes() == content for view, content in kept)


def test_released_buffers_are_reused(monkeypatch):
    monkeypatch.setattr(sizing, "_MOST", 50)  # Batches that share a chunk share a buffer.
    with AUGMENTED.repeat(60).batch(50).loader(threads=2) as loader:
        assert len({batch["image"].ctypes.data for batch in loader}) < 30


@pytest.mark.parametrize("stream", [False, True])
def test_a_caller_that_stalls_stops_the_reading(stream):
    seen = []

    def note(sample):
        seen.append(1)
        time.sleep(0.001)
        return sample

    source = numbers(100).repeat().map(note)
    with (source.filter(bool) if stream else source).batch(50).loader(threads=2) as loader:
        batches = iter(loader)
        next(batches)
        count = -1
        while count != len(seen):
            count = len(seen)
            time.sleep(0.2)
            assert count < 500


def test_each_iter_is_the_next_epoch():
    loader = numbers(20).shuffle().batch(5).loader()
    assert (loader.epoch, len(loader)) == (0, 4)
    first = [(loader.epoch, batch["x"].tolist()) for batch in loader]
    assert ({epoch for epoch, _ in first}, loader.epoch) == ({0}, 1)
    second = xs(loader)
    loader.set_epoch(0)
    assert next(iter(loader))["x"].tolist() == first[0][1]
    assert xs(loader) == second


def test_an_overtaken_or_closed_iterator_says_so():
    loader = numbers(20).loader()
    old, new = iter(loader), iter(loader)
    with pytest.raises(fl.FeedlineError, match="later iter"):
        next(old)
    loader.close()
    with pytest.raises(fl.FeedlineError, match="closed"):
        next(new)
    assert len(xs(loader)) == 20


def test_fields_gives_tuples():
    label, key = next(iter(jpegs(3).batch(2).loader(fields=("label", "key"))))
    assert (label.tolist(), key) == ([0, 1], ["0", "1"])


@pytest.mark.parametrize("dataset", [AUGMENTED.batch(4), AUGMENTED.filter(bool).repeat().batch(4)])
def test_no_thread_outlives_its_loader(dataset, new_threads):
    loader = dataset.loader(threads=3)
    assert not new_threads()
    for _ in range(20):
        next(iter(loader))
        assert len(new_threads()) <= 4
    del loader
    assert not new_threads()
    with pytest.raises(ZeroDivisionError), dataset.loader() as loader:
        for _ in loader:
            raise ZeroDivisionError
    assert not new_threads()


def test_closing_from_another_thread_wakes_the_caller():
    loader = numbers(9).repeat().filter(lambda sample: time.sleep(0.01)).loader()
    threading.Timer(0.1, loader.close).start()
    with pytest.raises(fl.FeedlineError, match="closed"):
        list(loader)


def test_exit_without_close_is_quiet():
    child = script("""
        import numpy as np
        images = fl.from_arrays(image=np.zeros((9, 300, 300, 3), "u1")).repeat()
        batches = iter(images.map(fl.Resize(500)).batch(8).loader())
        next(batches)
    """)
    assert (child.communicate(timeout=60), child.returncode) == (("", ""), 0)


def test_exit_is_quiet_while_a_daemon_thread_is_in_a_kernel():
    child = script("""
        import threading
        from feedline.io import storage

        class Slow:  # Gives the thread time to ask for the GIL while Python shuts down.
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        def busy(stat=storage.stat):
            while True:
                stat(fl.__file__)

        time.slow = Slow()
        threading.Thread(target=busy, daemon=True).start()
    """)
    assert (child.communicate(timeout=60), child.returncode) == (("", ""), 0)


def test_ctrl_c_gets_through_while_a_function_is_stuck():
    child = script("""
        def stuck(sample):
            print("stuck", flush=True)
            time.sleep(600)
        try:
            with fl.from_arrays(x=[1]).map(stuck).loader() as loader:
                list(loader)
        except KeyboardInterrupt:
            print("back")
    """)
    assert child.stdout.readline() == "stuck\n"
    child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=60) == ("back\n", "")


def test_a_forked_child_gets_an_error_and_then_a_working_loader():
    child = script("""
        loader = fl.from_arrays(x=range(5000)).batch(10).loader()
        batches = iter(loader)
        next(batches)
        if not os.fork():
            try:
                next(batches)
            except fl.FeedlineError as error:
                print("forked" in str(error), len(list(loader)), flush=True)
            raise SystemExit
        print(os.wait()[1], len(list(batches)))
    """)
    assert child.communicate(timeout=60)[0] == "True 500\n0 499\n"


def test_reading_writes_nothing_into_the_data_folder(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encoded(picture(0, 20, 20)))
    epochs(fl.from_arrays(image=[tmp_path / "a.jpg"]).map(fl.Decode()), 2)
    assert os.listdir(tmp_path) == ["a.jpg"]


def test_stats_count_the_paths_and_name_the_bottleneck():
    def slow(sample):
        time.sleep(0.05)
        return sample

    images = [encoded(picture(0, 20, 20), format) for format in ("JPEG", "PNG", "BMP")]
    loader = fl.from_arrays(image=images).map(fl.Decode(), slow).batch(2).loader()
    frozen(loader)
    stats = loader.stats()
    assert (stats.samples, stats.batches, stats.native, stats.pillow) == (3, 2, 2, 1)
    assert stats.stages["slow"] >= 0.15
    assert 0.05 <= stats.waited <= stats.seconds
    assert '"slow"' in stats.bottleneck
    assert stats.bottleneck in str(stats)


def test_progress_draws_on_standard_error(capsys):
    epochs(numbers(6).batch(2), progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "3/3" in err


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        (numbers(4), {"on_error": "ignore"}, "'skip'"),
        (numbers(4), {"threads": 0}, "at least 1"),
        (numbers(4), {"max_errors": 2.5}, "share"),
        (numbers(4), {"shard": (2, 2)}, "ranks from 0"),
        (numbers(4), {"device": "cuda"}, "framework="),
        (numbers(4), {"fields": ("y",)}, r"\['y'\]"),
        (numbers(4).batch(2, last="pad"), {"fields": ("x",)}, "valid"),
        (numbers(4).filter(bool), {"on_error": "replace"}, '"skip"'),
    ],
)
@pytest.mark.filterwarnings("ignore:This dataset has no batch")
def test_bad_settings_are_refused(dataset, options, message):
    with pytest.raises(fl.FeedlineError, match=message):
        epochs(dataset, **options)


def test_two_threads_on_one_iterator_both_come_back():
    with numbers(2).map(lambda sample: time.sleep(0.03) or sample).loader(threads=2) as loader:
        samples, got = iter(loader), []
        callers = [
            threading.Thread(target=lambda: got.append(next(samples)), daemon=True) for _ in "ab"
        ]
        for caller in callers:
            caller.start()
        for caller in callers:
            caller.join(10)
    assert sorted(xs(got)) == [0, 1]
