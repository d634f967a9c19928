import os
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from feedline.io import offsets, storage
from feedline.io.identity import FileInfo
from feedline.io.pinned import Files


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


class Indexer:
    """Its index of a file is the file's bytes."""

    def __init__(self, path):
        self.path, self.builds = path, 0

    def __call__(self, kind="bytes"):
        return bytes(offsets.cached_index(Files([str(self.path)])[0], kind, self.build).tolist())

    def build(self):
        self.builds += 1
        return np.frombuffer(self.path.read_bytes(), np.uint8)


@pytest.fixture
def index(tmp_path, cache):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/file").write_bytes(b"abc")
    return Indexer(tmp_path / "data/file")


def test_an_index_is_built_once_and_kept_away_from_the_data(index, cache):
    assert [index(), index(), index.builds] == [b"abc", b"abc", 1]
    assert [index("another kind"), index.builds] == [b"abc", 2]
    assert os.listdir(index.path.parent) == ["file"]
    assert [entry.suffix for entry in cache.iterdir()] == [".index"] * 2


def test_a_rewrite_that_keeps_size_and_time_is_indexed_again(index, cache):
    before = index.path.stat()
    for content in (b"xyz", b"123", b"abc"):
        index.path.write_bytes(content)
        os.utime(index.path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert index() == content
    assert len(list(cache.iterdir())) == 1


def test_a_damaged_entry_is_never_used(index, cache):
    index()
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    for at in range(0, len(whole), 3):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            entry.write_bytes(damaged)
            assert index() == b"abc"


def test_a_cache_folder_that_cannot_be_made_is_done_without(index, cache):
    cache.write_text("a file is in the way")
    assert [index(), index(), index.builds] == [b"abc", b"abc", 2]


def test_a_full_cache_folder_is_done_without_and_left_clean(index, cache):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        found = index()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert found == b"abc"
    assert list(cache.iterdir()) == []


def test_an_entry_of_version_1_is_read(cache, monkeypatch):
    shutil.copytree(Path(__file__).parent / "index-v1", cache)
    monkeypatch.setattr(storage, "stat", lambda path: FileInfo(10, 20))
    found = offsets.cached_index(
        Files(["s3://bucket/file"])[0], "kind", lambda: pytest.fail("built again")
    )
    assert found.tolist() == [0, 4, 1 << 40]
