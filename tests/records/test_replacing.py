"""What a writer may replace, and what is left when it fails."""

import errno
import fcntl
import itertools
import json
import os
import shutil
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from records.helpers import COMPRESS, example, framed, write
from records.publishing import (
    NEW,
    OLD,
    at_each_call,
    got,
    lacking,
    put,
    tree,
    with_tf1,
    with_writer,
)

import feedline as fl
import feedline.tf1 as tf
from feedline.cli.pack import pack

pytestmark = pytest.mark.usefixtures("quick_sync")


def with_pack(path):
    pack(str(path.parents[1] / "source"), str(path), shards=1, force=True)


CHANGES = {  # The number of old shards, the writer, and what it leaves.
    "first set": (0, lambda path: put(path, NEW, 2), NEW),
    "same names": (2, lambda path: put(path, NEW, 2), NEW),
    "fewer shards": (3, lambda path: put(path, NEW, 2), NEW),
    "one file": (1, with_writer, NEW),
    "shards to one file": (2, with_writer, NEW),
    "tf1": (1, with_tf1, (None, NEW[1])),
    "pack": (1, with_pack, NEW),
}


@pytest.fixture
def change(request, tmp_path):
    """A folder to copy, the writer, and the two results that a reader may get."""
    shards, writer, new = CHANGES[request.param]
    put(tmp_path / "source", NEW)
    (tmp_path / "before").mkdir()
    if shards:
        put(tmp_path / "before/a", OLD, shards)
    return tmp_path / "before", writer, [OLD if shards else None, new]


@pytest.mark.parametrize("change", CHANGES, indirect=True)
def test_a_kill_at_any_call_leaves_the_old_set_or_the_new_one(change, tmp_path):
    folder, writer, (old, new) = change
    states, copies = [], []

    def kill():  # A copy holds what a kill would leave: nothing that is still in a buffer.
        if (state := tree(folder)) not in states:
            states.append(state)
            copies.append(shutil.copytree(folder, tmp_path / f"killed-{len(copies)}"))

    with at_each_call(kill):
        writer(folder / "a")
    results = []
    for copy in [*copies, folder]:
        before = tree(copy)
        results.append(got(copy / "a"))
        for spelling in (copy, copy / "a*", f"{copy}//a"):
            assert got(spelling) in ([results[-1]] if old else [results[-1], None])
        assert tree(copy) == before
        if results[-1]:  # The next writer may read what the last one left.
            fl.write_tfrecords(fl.tfrecords(copy / "a"), copy / "a", 4)
            assert got(copy) == results[-1]
        put(copy / "a", OLD)
        assert sorted(os.listdir(copy)) == [".a.feedline.json", "a"]
    turn = results.index(new)
    assert turn > 5 and results == [old] * turn + [new] * (len(results) - turn)


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # Ctrl-C may come just after an `open`.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("change", "fault"),
    [
        *((change, "error") for change in ("fewer shards", "shards to one file", "tf1")),
        *((change, "ctrl-c") for change in ("same names", "one file", "tf1", "pack")),
    ],
    indirect=["change"],
)
def test_a_fault_at_any_call_leaves_the_old_set_or_the_new_one(change, tmp_path, fault):
    before, writer, (old, new) = change
    event = "c_call" if fault == "error" else "c_return"
    writer(shutil.copytree(before, tmp_path / "warm") / "a")  # Imports are not to be interrupted.
    verdicts, results = {}, []
    for failing in itertools.count():
        folder, calls = shutil.copytree(before, tmp_path / "live"), itertools.count()

        def fail(calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.EIO, "I/O error") if fault == "error" else KeyboardInterrupt

        succeeded = False
        expected = OSError, KeyboardInterrupt, fl.FeedlineError, tf.errors.OpError
        with suppress(*expected), at_each_call(fail, event):
            writer(folder / "a")
            succeeded = True
        if (state := repr(tree(folder))) not in verdicts:
            verdicts[state] = got(folder / "a")
        results.append(verdicts[state])
        assert results[-1] in ([new] if succeeded else [old, new]), failing
        shutil.rmtree(folder)
        if next(calls) <= failing:
            break
    assert results.count(old) > 30 and results.count(new) > 30


def test_a_reader_that_a_writer_overtakes_gets_one_set_or_an_error(tmp_path):
    results = []
    for moment in itertools.count():
        put(tmp_path / "a", OLD, 2)
        calls = itertools.count()

        def replace(calls=calls, moment=moment):
            if next(calls) == moment:
                put(tmp_path / "a", NEW, 2)

        with suppress(fl.FeedlineError):
            with at_each_call(replace):
                dataset = fl.tfrecords(tmp_path / "a")
            results.append((dataset.classes, [int(dataset[i]["n"]) for i in range(len(dataset))]))
        if next(calls) <= moment:
            break
    assert results == [NEW] * (len(results) - 1) + [OLD] and len(results) > 2


def test_a_disk_that_goes_on_failing_leaves_the_new_set_readable(tmp_path, monkeypatch):
    paths, replace = put(tmp_path / "a", OLD, 3), os.replace

    def failing(source, target):
        if target == paths[1]:
            raise OSError(errno.EIO, "I/O error")
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="new files are complete"):
        patch.setattr(os, "replace", failing)
        put(tmp_path / "a", NEW, 3)
    assert got(tmp_path) == got(paths) == NEW
    assert got(paths[1]) == got(tmp_path / "a-00001-*") == (NEW[0], [12, 13])
    with pytest.raises(fl.FeedlineError, match="no samples"):
        put(tmp_path / "a", (None, []), 3)
    assert got(tmp_path) == NEW and not (tmp_path / ".a.partial").exists()


def test_files_and_folders_reach_the_disk_in_order(tmp_path, monkeypatch):
    put(tmp_path / "a", OLD, 2)
    events, replace = [], os.replace
    monkeypatch.setattr(os, "fsync", lambda file: events.append(os.fstat(file).st_ino))
    monkeypatch.setattr(os, "replace", lambda a, b: (replace(a, b), events.append(Path(b).name)))
    put(tmp_path / "a", NEW, 2)
    side, *shards = names = sorted(os.listdir(tmp_path))
    first, folder = events.index(side), tmp_path.stat().st_ino
    assert {(tmp_path / name).stat().st_ino for name in names} < set(events[:first])
    assert events[first:][:5] == [side, folder, *shards, folder]


@pytest.mark.parametrize(
    ("module", "call"), [(os, "fsync"), (os, "chmod"), (os, "chown"), (fcntl, "flock")]
)
def test_a_mount_may_lack_all_but_renaming(tmp_path, monkeypatch, module, call):
    put(tmp_path / "a", OLD, 3)
    monkeypatch.setattr(module, call, lacking)
    put(tmp_path / "a", NEW, 2)
    assert got(tmp_path) == NEW and len(os.listdir(tmp_path)) == 3


def test_a_mount_that_cannot_rename_is_refused_before_a_sample_is_read(tmp_path, monkeypatch):
    put(tmp_path / "a", OLD, 2)
    before, samples = tree(tmp_path), iter([b"x"])
    monkeypatch.setattr(os, "replace", lacking)
    with pytest.raises(fl.FeedlineError, match="a: files cannot be renamed here"):
        fl.write_tfrecords(samples, tmp_path / "a")
    assert tree(tmp_path) == before and list(samples) == [b"x"]


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize(("old", "new"), [(1, 1), (1, 2), (3, 1), (3, 3)])
def test_no_samples_do_not_replace_records(tmp_path, old, new, compression):
    for samples in ([], [], [{"n": 1}]):
        fl.write_tfrecords(samples, tmp_path / "a", old, compression)
    before = tree(tmp_path)
    with pytest.raises(fl.FeedlineError, match="no samples"):
        fl.write_tfrecords(iter([]), tmp_path / "a", new)
    with pytest.raises(fl.FeedlineError, match="no samples"):
        fl.TFRecordWriter(tmp_path / "a").close()
    with pytest.raises(tf.errors.FailedPreconditionError, match="no samples"):
        tf.io.TFRecordWriter(tmp_path / "a").close()
    assert tree(tmp_path) == before


@pytest.mark.parametrize("compression", [None, "gzip", "zlib"])
@pytest.mark.parametrize(("name", "shards"), [("a", 1), ("a", 2), ("a-00001-of-00002", 2)])
def test_another_kind_of_file_is_not_replaced(tmp_path, name, shards, compression):
    (tmp_path / name).write_bytes(COMPRESS[compression](b"x,y\n1,2\n" * 9))
    before = tree(tmp_path)
    with pytest.raises(fl.FeedlineError, match=f"{name} is not a TFRecord file"):
        put(tmp_path / "a", NEW, shards)
    with pytest.raises(tf.errors.FailedPreconditionError, match="not a TFRecord file"):
        tf.io.TFRecordWriter(tmp_path / name)
    assert tree(tmp_path) == before


def test_what_only_looks_like_a_shard_stays_and_is_not_read(tmp_path):
    for name in ("a-1-of-2", "a-00000-of-00007", "a-00000-of-00002.idx", "a-00000-of-00003/notes"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("0 1024\n")
    (tmp_path / "a-00001-of-00002.done").touch()
    write(tmp_path / "a-00000-of-00003/a-00000-of-00001", [b"deeper"])
    before = tree(tmp_path)
    for content, shards in ((OLD, 4), (NEW, 2)):
        put(tmp_path / "a", content, shards)
    assert got(tmp_path / "a") == got(tmp_path / "a-*-of-00002*") == NEW
    assert before.items() < tree(tmp_path).items()


@pytest.mark.parametrize("name", ["a-00000-of-00001.tfrecord", "a-0-of-1"])
def test_other_tools_shards_of_the_name_are_neither_deleted_nor_mixed_in(tmp_path, name):
    put(tmp_path / "a", OLD, 2)
    write(tmp_path / name, [example(n=[7])])
    before = tree(tmp_path)
    with pytest.raises(fl.FeedlineError, match=f"{name} holds other records"):
        put(tmp_path / "a", NEW, 2)
    for spelling in ("a", "a-*"):
        with pytest.raises(fl.FeedlineError, match="sets of 1"):
            fl.tfrecords(tmp_path / spelling)
    assert tree(tmp_path) == before


def test_modes_are_kept_also_by_another_number_of_shards(tmp_path):
    for path, mode in zip(put(tmp_path / "a", OLD, 2), (0o640, 0o600), strict=True):
        os.chmod(path, mode)
    for shards, modes in ((2, [0o640, 0o600]), (3, [0o600] * 3)):
        assert [stat.S_IMODE(os.stat(p).st_mode) for p in put(tmp_path / "a", NEW, shards)] == modes


@pytest.mark.parametrize("store", [None, "/dev/shm"], ids=["same disk", "another disk"])
def test_symbolic_links_are_written_through_and_only_they_are_removed(tmp_path, store):
    if store and not os.path.isdir(store):
        pytest.skip("no second file system")
    with tempfile.TemporaryDirectory(dir=store or tmp_path) as store:
        paths = put(tmp_path / "r/a", OLD, 2)
        for path in paths:
            os.symlink(shutil.move(path, store), path)
        put(tmp_path / "r/a", NEW, 2)
        assert all(map(os.path.islink, paths)) and got(tmp_path / "r") == NEW
        put(tmp_path / "r/a", OLD, 3)
        assert got(tmp_path / "r") == OLD and got(store) == (None, NEW[1])
        assert len(os.listdir(store)) == 2


def test_rewriting_one_file_does_not_list_its_folder(tmp_path, monkeypatch):
    put(tmp_path / "a", OLD, 2)
    listed = []
    for name in ("listdir", "scandir"):
        call = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, call=call: listed.append(path) or call(path))
    for content in (OLD, NEW):
        put(tmp_path / "a", content)
    assert listed and not any(os.path.exists(p) for p in listed if not isinstance(p, int))
    assert got(tmp_path) == NEW


def test_writers_of_one_name_do_not_disturb_each_other(tmp_path):
    contents = [([str(n)], list(range(n, 2 * n + 5))) for n in range(24)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda c: put(tmp_path / "a", c, 1 + len(c[1]) % 3), contents))
    assert got(tmp_path) in contents and not (tmp_path / ".a.partial").exists()


def test_a_journal_cannot_reach_beyond_its_folder(tmp_path):
    (tmp_path / "precious").write_text("x")
    (leftover := tmp_path / "r/.a.partial" / ("0" * 24)).mkdir(parents=True)
    (leftover / "journal").write_text(json.dumps({"gone": False, "../precious": False}))
    put(tmp_path / "r/a", NEW)
    assert (tmp_path / "precious").exists() and not leftover.exists()


def test_tf1_writes_into_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "a")
    with ThreadPoolExecutor(1) as pool:
        content = pool.submit((tmp_path / "a").read_bytes)
        with_tf1(tmp_path / "a")
    assert content.result() == framed([example(n=[n]) for n in NEW[1]])
