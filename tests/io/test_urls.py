"""URLs. The tests with servers are in the `inside_*` files, which run in isolation."""

import io
import os
import shutil
import sys
import threading
import time
from pathlib import Path

import fsspec
import fsspec.implementations.ftp
import isolation
import numpy as np
import pyarrow.fs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline.io.paths import expand
from feedline.io.remote import files as remote
from feedline.io.remote import network
from feedline.records import tfrecord

HERE = Path(__file__).parent


@pytest.mark.large
def test_http_and_google_cloud_storage():
    isolation.run_tests(HERE / "inside_http.py")


@pytest.mark.large
def test_s3():
    if sys.platform != "linux" or not shutil.which("weed"):
        stop = pytest.fail if os.environ.get("FEEDLINE_REQUIRE_DATA") else pytest.skip
        stop("this needs Linux, and SeaweedFS (`weed`) on the path")
    isolation.run_tests(HERE / "inside_s3.py")


@pytest.mark.parametrize(
    ("scheme", "module", "package"),
    [
        ("s3", "s3fs", "s3fs"),
        ("gs", "gcsfs", "gcsfs"),
        ("https", "fsspec.implementations.http", "aiohttp"),
    ],
)
def test_a_missing_package_is_named(monkeypatch, scheme, module, package):
    if scheme in fsspec.registry:
        pytest.skip("the package is already in use, so it cannot be hidden")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(fl.FeedlineError, match=f"pip install {package}$"):
        network._client(scheme, "", os.getpid())


@pytest.fixture
def bucket():
    memory = fsspec.filesystem("memory")
    names = [
        "a.txt",
        "b[1].txt",
        "sub/c.txt",
        "sub/d.csv",
        "sub/deep/e.txt",
        ".a.txt",
        ".git/f.txt",
    ]
    for name in names:
        memory.pipe(f"/bucket/{name}", f"{name}\nsecond\n".encode())
    yield "memory://bucket"
    memory.rm("/bucket", recursive=True)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("/a.txt", ["a.txt"]),
        ("/b[1].txt", ["b[1].txt"]),
        ("/*.txt", ["a.txt", "b[1].txt"]),
        ("/*/?.txt", ["sub/c.txt"]),
        ("/**/[a-e].txt", ["a.txt", "sub/c.txt", "sub/deep/e.txt"]),
        ("/sub", ["sub/c.txt", "sub/d.csv", "sub/deep/e.txt"]),
        ("/s*", ["sub/c.txt", "sub/d.csv", "sub/deep/e.txt"]),
        ("/sub/deep/", ["sub/deep/e.txt"]),
    ],
)
def test_patterns_match_as_they_do_on_disk(bucket, pattern, names):
    assert expand(bucket + pattern) == [f"{bucket}/{name}" for name in names]


@pytest.mark.parametrize("pattern", ["/none", "/none/", "/*.jpg", "/none/*"])
def test_no_match_is_an_error(bucket, pattern):
    with pytest.raises(FileNotFoundError, match="memory://bucket/"):
        expand(bucket + pattern)


@pytest.mark.parametrize("pattern", ["/*/*.txt", "/**/a.txt", "/sub", "/sub/", "/sub/a.txt"])
def test_a_file_url_stays_absolute(tmp_path, pattern):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.txt").write_text("a\n")
    (sample,) = fl.files(f"file://{tmp_path}{pattern}")
    assert sample == {"key": f"file://{tmp_path}/sub/a.txt", "data": b"a\n"}


def test_each_host_of_a_cluster_file_system_is_asked_for_its_own_files(tmp_path, monkeypatch):
    def connect(host, port, user, **_):
        folder = str(tmp_path / f"{user}@{host}:{port}")
        return pyarrow.fs.SubTreeFileSystem(folder, pyarrow.fs.LocalFileSystem())

    monkeypatch.setattr(pyarrow.fs, "HadoopFileSystem", connect)
    hosts = {"me@one:8020": "me@one:8020", "two:9000": "None@two:9000", "": "None@default:0"}
    for host, folder in hosts.items():
        (tmp_path / folder / "set/sub").mkdir(parents=True)
        (tmp_path / folder / "set/sub/a.txt").write_text(folder)
        for pattern in ("/set", "/*/*/*.txt", "/set/sub/a.txt"):
            (sample,) = fl.files(f"hdfs://{host}{pattern}")
            assert sample == {"key": f"hdfs://{host}/set/sub/a.txt", "data": folder.encode()}


def test_a_host_with_one_connection_gets_its_login_and_one_request_at_a_time(monkeypatch):
    busy = threading.Lock()

    class Imitation(fsspec.implementations.ftp.FTPFileSystem):
        def _connect(self):
            self.ftp = io.BytesIO()

        def cat_file(self, path):
            assert busy.acquire(blocking=False)
            time.sleep(0.001)
            busy.release()
            return f"{self.cred[0]} {self.cred[1]} {self.host} {self.port}".encode()

    monkeypatch.setattr(fsspec, "get_filesystem_class", lambda protocol: Imitation)
    monkeypatch.setenv("FEEDLINE_RETRIES", "0")
    assert remote.read_files(["ftp://me:word@one:21/a"] * 9) == [b"me word one 21"] * 9


def test_urls_and_local_paths_mix(bucket, tmp_path):
    (tmp_path / "z.txt").write_text("local\n")
    paths = [f"{bucket}/a.txt", tmp_path / "z.txt"]
    assert [sample["text"] for sample in fl.text_lines(paths)] == ["a.txt", "second", "local"]
    assert [sample["data"] for sample in fl.files(paths)] == [b"a.txt\nsecond\n", b"local\n"]


@given(
    sizes=st.lists(st.integers(0, 60) | st.integers(0, 900), min_size=1, max_size=25),
    block=st.integers(13, 700),
    lost=st.just(0) | st.integers(0, 300),
)
def test_records_are_the_same_wherever_a_remote_files_blocks_end(
    tmp_path_factory, sizes, block, lost
):
    def records(path):
        return [
            (offset, str(block.errors[row]) if row in block.errors else block.payloads[row])
            for block in tfrecord.read_records(path)
            for row, offset in enumerate(block.offsets.tolist())
        ]

    path = tmp_path_factory.mktemp("blocks") / "records"
    payloads = [np.random.default_rng(size).bytes(size) for size in sizes]
    with fl.TFRecordWriter(path) as writer:
        for payload in payloads:
            writer.write(payload)
    os.truncate(path, max(1, path.stat().st_size - lost))
    expected = records(str(path))
    assert lost or [payload for _, payload in expected] == payloads
    fsspec.filesystem("memory").pipe("/blocks/records", path.read_bytes())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(remote, "_FIRST_BLOCK", block)
        patch.setattr(remote, "_BLOCK", 2 * block)
        patch.setattr(tfrecord, "_BLOCK", 20)
        assert records("memory://blocks/records") == expected
