"""HTTP, HTTPS and Google Cloud Storage, from a server of our own. See test_urls.py."""

import os
import ssl
import subprocess
import threading

import fsspec
import numpy as np
import pytest
import remote_data
import web
from remote_data import SOURCES, contents

import feedline as fl
from feedline.errors import StorageError
from feedline.io import storage
from feedline.io.remote import network


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("site") / "bucket"
    remote_data.write(top)
    return top


@pytest.fixture(autouse=True)
def _fresh_and_quick(monkeypatch):
    monkeypatch.setattr(network, "_FIRST_PAUSE", 0.001)
    network._client.cache_clear()


@pytest.fixture
def server(top):
    with web.serve(top) as server:
        yield server


@pytest.mark.parametrize("name", SOURCES)
def test_each_source_equals_its_local_copy_despite_passing_faults(top, server, name):
    server.faults.extend(["reset", None, 503, None, None, "cut", None, 429, None] * 50)
    os.environ["FEEDLINE_RETRIES"] = "30"  # Requests in flight take the faults in any order.
    try:
        found = contents(SOURCES[name](server.url), on_error="skip")
    finally:
        del os.environ["FEEDLINE_RETRIES"]
    assert found == contents(SOURCES[name](top))


@pytest.mark.parametrize("name", SOURCES)
def test_google_cloud_storage(top, monkeypatch, name):
    # With these, gcsfs looks for no credentials and calls nothing but the given endpoint.
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    with web.serve(top.parent, web.GcsHandler) as server:
        monkeypatch.setitem(
            fsspec.config.conf, "gcs", {"token": "anon", "endpoint_url": server.url}
        )
        assert contents(SOURCES[name]("gs://bucket")) == contents(SOURCES[name](top))


def test_https_checks_the_certificate(top, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    command = [*make.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with web.serve(top, tls=tls) as server:
        with pytest.raises(StorageError, match="certificate"):
            SOURCES["csv"](server.url)
        trust = {"ssl": ssl.create_default_context(cafile=certificate)}
        monkeypatch.setitem(fsspec.config.conf, "https", trust)
        network._client.cache_clear()
        assert contents(SOURCES["csv"](server.url)) == contents(SOURCES["csv"](top))


@pytest.mark.parametrize("fault", [503, 403, "reset"])
@pytest.mark.parametrize("name", SOURCES)
def test_a_lasting_fault_is_raised_and_is_never_a_bad_sample(server, name, fault):
    dataset = SOURCES[name](server.url)
    contents(dataset)
    server.faults.extend([fault] * 10_000)
    with dataset.loader(on_error="skip", max_errors=10**6) as loader:
        with pytest.raises(StorageError, match=server.url):
            list(loader)
        assert not loader.errors


def test_a_fault_is_not_taken_for_a_missing_file_or_an_empty_folder(server):
    server.faults.extend([None, *[500] * 100])
    with pytest.raises(StorageError, match="Gave up after 7 attempts"):
        fl.image_folder(f"{server.url}/photos")
    with pytest.raises(StorageError):
        storage.stat(f"{server.url}/noise.bin")


def test_a_refusal_is_not_tried_again(server):
    server.faults.append(403)
    with pytest.raises(StorageError, match="403"):
        storage.read_files([f"{server.url}/list.txt"])
    assert len(server.requests) == 1


def test_a_silent_server_is_tried_again_and_then_given_up(top, server, monkeypatch):
    monkeypatch.setenv("FEEDLINE_TIMEOUT", "0.5")
    server.faults.append("stall")
    assert storage.read_files([f"{server.url}/list.txt"])[0] == [(top / "list.txt").read_bytes()]
    monkeypatch.setenv("FEEDLINE_RETRIES", "0")
    server.faults.append("stall")
    with pytest.raises(StorageError, match="FEEDLINE_TIMEOUT"):
        storage.read_files([f"{server.url}/list.txt"])


def test_a_missing_file_or_range_fails_alone(server):
    paths = [f"{server.url}/none", f"{server.url}/table-0.csv"]
    blobs, errors = storage.read_files(paths)
    assert [type(errors.pop(0)).__name__, errors, blobs[1][:3]] == ["MissingError", {}, b"a,b"]
    blobs, errors = storage.read_ranges(paths, [0, 1, 1, 1], [0, 0, 500, 10**7], [3, 3, 9999, 3])
    assert [sorted(errors), blobs[1]] == [[0, 2, 3], b"a,b"]


def test_requests_are_in_flight_together(server):
    server.before_answer = threading.Barrier(32, timeout=20).wait
    assert storage.read_files([f"{server.url}/list.txt"] * 32)[1] == {}
    assert len(server.requests) == 32


def test_neighbouring_ranges_share_a_request(top, server):
    offsets = np.random.default_rng(0).permutation(1000) * 2000
    blobs, _ = storage.read_ranges([f"{server.url}/noise.bin"], offsets * 0, offsets, [9] * 1000)
    whole = (top / "noise.bin").read_bytes()
    assert blobs == [whole[offset : offset + 9] for offset in offsets]
    assert len(server.requests) == 1


@pytest.mark.parametrize("ranges", [True, False])
def test_an_open_file_reads_and_seeks_like_a_local_one(top, server, ranges):
    server.ranges = ranges
    random = np.random.default_rng(0)
    with storage.open_file(f"{server.url}/noise.bin") as file, open(top / "noise.bin", "rb") as own:
        assert b"".join(iter(lambda: file.read(1000), b"")) == own.read()
        assert sum(part != "bytes=0-0" for _, _, part in server.requests) == 2
        for offset, size in random.integers(0, [3_100_000, 900_000], (15, 2)).tolist():
            assert (file.seek(offset), file.read(size)) == (own.seek(offset), own.read(size))


def test_a_rewritten_file_is_indexed_again(tmp_path):
    with web.serve(tmp_path) as server:
        for text in ("a\nbcd\n", "abc\nd\n"):
            (tmp_path / "x.txt").write_text(text)
            assert [s["text"] for s in fl.text_lines(f"{server.url}/x.txt?v=1")] == text.split()
