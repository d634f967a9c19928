import multiprocessing
import os
import resource
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline.errors import DataError, StorageError
from feedline.io import storage
from feedline.io.identity import ChangedError


def write(folder, contents):
    paths = [str(folder / f"{number}.bin") for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        with open(path, "wb") as file:
            file.write(content)
    return paths


@pytest.fixture
def limit_descriptors():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    yield lambda count: resource.setrlimit(resource.RLIMIT_NOFILE, (count, before[1]))
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_whole_files_come_in_order(tmp_path):
    contents = [b"one", b"", os.urandom(300_000), b"\0"]
    paths = write(tmp_path, contents)
    assert storage.read_files(paths * 2) == (contents * 2, {})
    assert storage.read_files([]) == ([], {})


@pytest.mark.parametrize("name", [b"a b [1].jpg", "猫.jpg".encode(), b"\xff\xfe.jpg"])
def test_any_name_works(tmp_path, name):
    path = tmp_path / os.fsdecode(name)
    path.write_bytes(b"content")
    assert storage.read_files([str(path)]) == ([b"content"], {})
    assert storage.read_ranges([str(path)], [0], [3], [4]) == ([b"tent"], {})


def test_what_is_not_a_file_fails_alone_and_at_once(tmp_path):
    (good,) = write(tmp_path, [b"good"])
    os.mkfifo(pipe := str(tmp_path / "pipe.jpg"))
    paths = [pipe, "/dev/zero", str(tmp_path), f"{good}.lost", f"{good}\0", "\ud800", good]
    blobs, errors = storage.read_files(paths)
    assert blobs == [b""] * 6 + [b"good"]
    kinds = [DataError, DataError, IsADirectoryError, *[FileNotFoundError] * 3]
    assert [type(error) for error in errors.values()] == kinds
    assert "not a regular file" in str(storage.read_ranges([pipe], [0], [0], [1])[1][0])
    with pytest.raises(DataError, match=r"pipe\.jpg: .*not a regular file"):
        storage.open_file(pipe)


RANGE = st.tuples(st.integers(0, 2), st.integers(0, 6).map(lambda n: 10 * n), st.just(10))
ANY_RANGE = st.tuples(st.integers(0, 2), st.integers(0, 70), st.integers(1, 30))


@given(st.lists(RANGE | ANY_RANGE, max_size=30))
def test_ranges_equal_slices_and_short_ones_fail(tmp_path, ranges):
    contents = [bytes(range(n, n + 55)) for n in (0, 60, 120)]
    blobs, errors = storage.read_ranges(
        write(tmp_path, contents), *np.array(ranges, np.int64).reshape(-1, 3).T
    )
    for row, (file, offset, size) in enumerate(ranges):
        if offset + size > 55:
            assert "ends before" in str(errors[row])
        else:
            assert row not in errors
            assert blobs[row] == contents[file][offset : offset + size]


def test_many_files_need_few_descriptors(tmp_path, limit_descriptors):
    contents = [b"%4d" % number for number in range(500)]
    paths, files = write(tmp_path, contents), np.arange(500)
    limit_descriptors(len(os.listdir("/dev/fd")) + 8)
    assert storage.read_files(paths) == (contents, {})
    assert storage.read_ranges(paths, files, files * 0, files * 0 + 4) == (contents, {})


def test_running_out_of_descriptors_is_not_the_files_fault(tmp_path, limit_descriptors):
    paths = write(tmp_path, [b"fine"])
    with pytest.raises(StorageError, match="Too many open files"):
        limit_descriptors(0)
        try:
            storage.read_files(paths)
        finally:
            limit_descriptors(256)


def test_a_stamp_shows_a_rewrite(tmp_path):
    paths = write(tmp_path, [b"before"])
    stamps = np.array([storage.stat(paths[0]).stamp])
    assert storage.read_ranges(paths, [0], [0], [2], stamps) == ([b"be"], {})
    write(tmp_path, [b"after"])
    with pytest.raises(ChangedError, match=r"0\.bin has changed"):
        storage.read_ranges(paths, [0], [0], [2], stamps)


def scattered(folder, seed=0):
    """A file, and far more ranges of it than one system call takes. Some reach past its end."""
    rng = np.random.default_rng(seed)
    content = rng.bytes(1 << 20)
    offsets, sizes = rng.integers(0, len(content) + 20_000, 700), rng.integers(1, 9000, 700)
    return write(folder, [content]), content, offsets, sizes


def check_ranges(paths, content, offsets, sizes):
    blobs, errors = storage.read_ranges(paths, np.zeros(len(sizes)), offsets, sizes)
    assert sorted(errors) == np.flatnonzero(offsets + sizes > len(content)).tolist() != []
    for row in set(range(len(sizes))) - set(errors):
        assert blobs[row] == content[offsets[row] :][: sizes[row]]


@pytest.mark.parametrize("place", ["cached", "evicted", "tmpfs"])
def test_many_scattered_ranges_equal_slices(tmp_path, place):
    if place != "cached" and sys.platform != "linux":
        pytest.skip("only Linux has these")
    with tempfile.TemporaryDirectory(dir="/dev/shm" if place == "tmpfs" else tmp_path) as folder:
        paths, *rest = scattered(Path(folder))
        if place == "evicted":
            with open(paths[0], "rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        check_ranges(paths, *rest)


def test_scattered_ranges_need_no_second_descriptor(tmp_path, limit_descriptors):
    case = scattered(tmp_path)
    with ThreadPoolExecutor(1) as new_thread:
        os.close(lowest_free := os.open(os.devnull, os.O_RDONLY))
        limit_descriptors(lowest_free + 1)
        new_thread.submit(check_ranges, *case).result()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_and_its_parent_read_ranges_side_by_side(tmp_path):
    case = scattered(tmp_path)
    check_ranges(*case)

    def read_often():
        for _ in range(20):
            check_ranges(*case)

    child = multiprocessing.get_context("fork").Process(target=read_often, daemon=True)
    child.start()
    read_often()
    child.join(30)
    assert child.exitcode == 0
