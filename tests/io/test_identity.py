"""A dataset reads the files that it was made from, or says that they have changed."""

import gzip
import os
import pickle
import shutil

import fsspec
import numpy as np
import pytest
from records.helpers import framed

import feedline as fl
from feedline.io import pinned
from feedline.io.identity import ChangedError
from feedline.io.remote import files as remote


def lines(numbers):
    return b"".join(b"%07d\n" % number for number in numbers)


def records(numbers):
    return framed(b"%07d" % number for number in numbers)


def stored(content):
    return gzip.compress(content, 0, mtime=0)


# How to open a file, and its content for some numbers. Their order does not change its size.
KINDS = {
    "text_lines": (fl.text_lines, lines),
    "text_lines.gz": (fl.text_lines, lambda numbers: stored(lines(numbers))),
    "csv": (fl.csv, lambda numbers: b"x\n" + lines(numbers)),
    "fixed_records": (lambda path: fl.fixed_records(path, {"x": "S8"}), lines),
    "tfrecords": (lambda path: fl.tfrecords(path, parse=False), records),
    "tfrecords.gz": (lambda path: fl.tfrecords(path, parse=False), lambda n: stored(records(n))),
}
EACH_KIND = pytest.mark.parametrize(("source", "content"), KINDS.values(), ids=KINDS)
WITH_FILES = pytest.mark.parametrize(
    ("source", "content"), [*KINDS.values(), (fl.files, lines)], ids=[*KINDS, "files"]
)


def epoch(dataset):
    with dataset.loader(on_error="skip", max_errors=10**6) as loader:
        return list(loader)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "a"


@EACH_KIND
@pytest.mark.parametrize("read_first", [False, True])
@pytest.mark.parametrize("numbers", [range(9, -1, -1), range(4), range(12)])
def test_a_rewritten_file_is_an_error(path, source, content, read_first, numbers):
    path.write_bytes(content(range(10)))
    dataset, before = source("a"), path.stat()
    assert not read_first or len(epoch(dataset)) == 10
    path.write_bytes(content(numbers))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ChangedError, match=r"^a has changed.*Make the dataset again"):
        epoch(dataset)
    assert len(epoch(source("a"))) == len(numbers)


@EACH_KIND
def test_a_rewritten_remote_file_is_an_error(source, content):
    memory = fsspec.filesystem("memory")
    memory.pipe("/identity/a", content(range(10)))
    dataset = source("memory://identity/a")
    assert len(epoch(dataset)) == 10
    memory.pipe("/identity/a", content(range(9, -1, -1)))
    with pytest.raises(ChangedError, match="memory://identity/a has changed"):
        epoch(dataset)


def test_a_large_file_is_judged_by_its_time_too(path, monkeypatch):
    monkeypatch.setattr(pinned, "_CHECKED_BYTES", 0)
    path.write_bytes(lines(range(1000)))
    dataset = fl.text_lines(path)
    path.chmod(0o600)
    os.link(path, "link")
    assert len(epoch(dataset)) == 1000
    path.write_bytes(lines([*range(250), 251, 250, *range(252, 1000)]))
    with pytest.raises(ChangedError):
        epoch(dataset)


@EACH_KIND
def test_the_same_content_is_the_same_file(path, source, content):
    path.write_bytes(content(range(10)))
    expected = epoch(dataset := source("a"))
    os.replace(shutil.copy(path, "copy"), path)
    assert epoch(dataset) == expected


def test_a_stream_that_shrinks_does_not_look_finished(path):
    path.write_bytes(b"".join(stored(lines([n] * 100_000)) for n in range(16)))
    with fl.text_lines(path).batch(1000).loader(threads=1, on_error="skip") as loader:
        next(batches := iter(loader))
        os.truncate(path, path.stat().st_size // 16 * 15)
        with pytest.raises(ChangedError):
            list(batches)


def test_a_remote_file_is_checked_with_each_block(monkeypatch):
    monkeypatch.setattr(remote, "_FIRST_BLOCK", 10_000)
    monkeypatch.setattr(remote, "_BLOCK", 10_000)
    memory = fsspec.filesystem("memory")
    memory.pipe("/identity/b", bytes(200_000))
    with pinned.open_file("memory://identity/b") as file:
        assert file.read(100) == bytes(100)
        memory.pipe("/identity/b", b"x" * 200_000)
        with pytest.raises(ChangedError):
            file.read()


def test_a_replaced_whole_file_is_read_afresh(path):
    path.write_bytes(b"old")
    dataset = fl.files(path)
    assert dataset[0]["data"] == b"old"
    path.write_bytes(b"newer")
    assert dataset[0]["data"] == b"newer"


@WITH_FILES
def test_chdir_changes_neither_the_files_nor_the_keys(path, source, content):
    path.write_bytes(content(range(3)))
    (path.parent / "run").mkdir()
    (path.parent / "run/a").write_bytes(content(range(5, 9)))
    expected, dataset = epoch(source("a")), source("a")
    os.chdir("run")
    assert epoch(dataset) == epoch(pickle.loads(pickle.dumps(dataset))) == expected
    assert {sample["key"].partition(":")[0] for sample in expected} == {"a"}
    assert epoch(source("a")) != expected


@WITH_FILES
def test_a_worker_without_the_drivers_folder_reads_its_own_copy(path, monkeypatch, source, content):
    monkeypatch.setattr(pinned, "_CHECKED_BYTES", 0)
    for folder in ("worker", "driver"):
        (path.parent / folder).mkdir()
        (path.parent / folder / "a").write_bytes(content(range(300)))
    os.chdir("driver")
    expected = epoch(dataset := source("a"))
    sent = pickle.dumps(dataset)
    os.chdir("../worker")
    shutil.rmtree("../driver")
    assert epoch(pickle.loads(sent)) == expected


def test_each_of_many_files_may_change_harmlessly(path):
    for number in range(8):
        (path.parent / f"{number}.bin").write_bytes(bytes([number]) * 4)
    dataset = fl.fixed_records("*.bin", {"x": "u1"}).batch(32)
    for number in range(8):
        os.chmod(f"{number}.bin", 0o400)
    assert np.array_equal(epoch(dataset)[0]["x"], np.arange(8).repeat(4))
