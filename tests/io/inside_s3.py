"""S3, from a SeaweedFS server of our own. See test_urls.py."""

import pytest
import remote_data
import s3
from remote_data import SOURCES, contents

import feedline as fl
from feedline.errors import StorageError
from feedline.io.remote import network

URL = f"s3://{s3.BUCKET}/set"


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("local")
    remote_data.write(top)
    return top


@pytest.fixture(scope="module")
def port(top, tmp_path_factory):
    with s3.server(tmp_path_factory.mktemp("server")) as (_, port, client):
        client.put(f"{top}/", f"{URL}/", recursive=True)
        yield port


@pytest.fixture
def connect(monkeypatch, tmp_path):
    def connect(endpoint):
        for name, value in s3.environment(endpoint).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path))
        network._client.cache_clear()

    return connect


@pytest.mark.parametrize("name", SOURCES)
def test_each_source_equals_its_local_copy_despite_dropped_connections(top, port, connect, name):
    with s3.relay(port, drop_every=7) as (_, endpoint):
        connect(endpoint)
        assert contents(SOURCES[name](URL), on_error="skip") == contents(SOURCES[name](top))


def test_a_missing_key_or_bucket_is_named(port, connect):
    connect(f"http://127.0.0.1:{port}")
    for url in (f"{URL}/none.csv", f"{URL}/none-*.csv", "s3://no-bucket/table.csv"):
        with pytest.raises(FileNotFoundError, match=url.replace("*", r"\*")):
            fl.csv(url)


def test_a_wrong_key_is_a_storage_error(port, connect, monkeypatch):
    connect(f"http://127.0.0.1:{port}")
    dataset = SOURCES["files"](URL)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    network._client.cache_clear()
    with pytest.raises(StorageError, match="PermissionError"):
        contents(dataset, on_error="skip")


def test_a_server_that_goes_away_is_a_storage_error(port, connect, monkeypatch):
    with s3.relay(port) as (_, endpoint):
        connect(endpoint)
        dataset = SOURCES["files"](URL)
    monkeypatch.setenv("FEEDLINE_TIMEOUT", "1")
    monkeypatch.setenv("FEEDLINE_RETRIES", "1")
    with pytest.raises(StorageError, match="Gave up after 2 attempts"):
        contents(dataset, on_error="skip")
