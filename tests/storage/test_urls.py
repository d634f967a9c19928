"""URLs. The tests with servers are in the `inside_*` files, which run in isolation."""

import os
import shutil
import sys
from pathlib import Path

import fsspec
import isolation
import pytest

import feedline as fl
from feedline.formats import network
from feedline.formats.paths import expand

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
    ("scheme", "package", "extra"),
    [
        ("s3", "s3fs", "s3"),
        ("gs", "gcsfs", "gcs"),
        ("https", "fsspec.implementations.http", "http"),
    ],
)
def test_a_missing_package_names_the_extra(monkeypatch, scheme, package, extra):
    if scheme in fsspec.registry:
        pytest.skip("the package is already in use, so it cannot be hidden")
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(fl.FeedlineError, match=rf"pip install 'feedline\[{extra}\]'"):
        network._client(scheme, os.getpid())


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


def test_urls_and_local_paths_mix(bucket, tmp_path):
    (tmp_path / "z.txt").write_text("local\n")
    paths = [f"{bucket}/a.txt", tmp_path / "z.txt"]
    assert [sample["text"] for sample in fl.text_lines(paths)] == ["a.txt", "second", "local"]
    assert [sample["data"] for sample in fl.files(paths)] == [b"a.txt\nsecond\n", b"local\n"]
