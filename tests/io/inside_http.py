"""HTTP, HTTPS and Google Cloud Storage, from a server of our own. See test_urls.py."""

import contextlib
import gzip
import io
import os
import socket
import ssl
import subprocess
import sys
import threading
import traceback
from collections import deque

import aiohttp
import fsspec
import numpy as np
import pytest
import remote_data
import web
from batches import encoded, frozen, picture
from remote_data import SOURCES, contents

import feedline as fl
from feedline.errors import RefusedError, StorageError
from feedline.io import faults, paths, storage
from feedline.io.remote import network


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("site") / "bucket"
    remote_data.write(top)
    return top


@pytest.fixture(autouse=True)
def _fresh_and_quick(monkeypatch):
    monkeypatch.setattr(faults, "FIRST_PAUSE", 0.001)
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


@pytest.fixture
def google(top, monkeypatch):
    # With these, gcsfs looks for no credentials and calls nothing but the given endpoint.
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    with web.serve(top.parent, web.GcsHandler) as server:
        monkeypatch.setitem(
            fsspec.config.conf, "gcs", {"token": "anon", "endpoint_url": server.url}
        )
        yield server


@pytest.mark.parametrize("name", SOURCES)
def test_google_cloud_storage(top, google, name):
    assert contents(SOURCES[name]("gs://bucket")) == contents(SOURCES[name](top))


def test_a_refusal_by_google_is_not_tried_again(google):
    google.faults.extend([403] * 100)
    with pytest.raises(RefusedError, match="gs://bucket/list"):
        storage.read_files(["gs://bucket/list.txt"])
    assert len(google.requests) == 1


@pytest.fixture
def secure(top, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    command = [*make.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with web.serve(top, tls=tls) as server:
        server.trust = {"ssl": ssl.create_default_context(cafile=certificate)}
        yield server


def test_https_checks_the_certificate(top, secure, monkeypatch):
    with pytest.raises(StorageError, match="certificate"):
        SOURCES["csv"](secure.url)
    monkeypatch.setitem(fsspec.config.conf, "https", secure.trust)
    network._client.cache_clear()
    assert contents(SOURCES["csv"](secure.url)) == contents(SOURCES["csv"](top))


class Tunnel(web.Handler):
    """A proxy that leads only to `server.target`, a port of this test."""

    def do_CONNECT(self):
        def carry(source, sink):
            with contextlib.suppress(OSError):
                while data := source.recv(1 << 16):
                    sink.sendall(data)

        self.server.requests.append(self.path)
        with socket.create_connection(("127.0.0.1", self.server.target)) as far:
            self.send_response(200)
            self.end_headers()
            threading.Thread(target=carry, args=(far, self.connection), daemon=True).start()
            carry(self.connection, far)


@pytest.mark.parametrize("exempt", [False, True])
@pytest.mark.parametrize("scheme", ["https", "gs"])
def test_the_environments_proxy_is_used(top, secure, google, monkeypatch, scheme, exempt):
    monkeypatch.setitem(fsspec.config.conf, "https", secure.trust)
    with web.serve(top.parent, Tunnel if scheme == "https" else web.GcsHandler) as proxy:
        proxy.target = secure.server_port
        monkeypatch.setenv("HTTPS_PROXY" if scheme == "https" else "http_proxy", proxy.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1" * exempt)
        url = f"{secure.url if scheme == 'https' else 'gs://bucket'}/list.txt"
        assert storage.read_files([url]) == ([(top / "list.txt").read_bytes()], {})
        assert len(proxy.requests) == (not exempt)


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


def test_only_our_own_time_limit_counts(top, server, monkeypatch):
    monkeypatch.setattr(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=1e-6))
    monkeypatch.setenv("FEEDLINE_RETRIES", "0")
    assert storage.read_files([f"{server.url}/list.txt"])[0] == [(top / "list.txt").read_bytes()]


def test_a_missing_file_or_range_fails_alone(server):
    urls = [f"{server.url}/none", f"{server.url}/table-0.csv"]
    blobs, errors = storage.read_files(urls)
    assert [type(errors.pop(0)).__name__, errors, blobs[1][:3]] == ["MissingError", {}, b"a,b"]
    blobs, errors = storage.read_ranges(urls, [0, 1, 1, 1], [0, 0, 500, 10**7], [3, 3, 9999, 3])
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


class Odd(web.Handler):
    """Answers a request with `server.answers[method, path]`, a status, headers and a body."""

    def answer(self, fault):
        if not (given := self.server.answers.get((self.command, self.path))):
            return super().answer(fault)
        status, headers, body = given.pop(0) if isinstance(given, list) else given
        self.send_response(status)
        for name, value in ({"Connection": "close"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        return io.BytesIO(body)


@pytest.fixture
def odd(top):
    with web.serve(top, Odd) as server:
        server.answers = {}
        yield server


def test_a_body_without_a_length_that_is_cut_short_is_fetched_again(top, odd):
    url, whole = f"{odd.url}/list.txt", (top / "list.txt").read_bytes()
    odd.answers["GET", "/list.txt"] = [(200, {}, whole[:50]), (200, {}, whole)]
    assert storage.read_files([url]) == ([whole], {})
    odd.answers["GET", "/list.txt"] = 200, {}, whole[:50]
    with pytest.raises(StorageError, match="only 50 of"):
        storage.read_files([url])
    with pytest.raises(StorageError, match="but got 50"):
        list(fl.text_lines(url))


@pytest.mark.parametrize(
    "signed",
    [
        "/a%2Fb%7E%3D%40%2b,(1).bin?X-Amz-Credential=K%2F2026%2Fs3&X-Amz-Signature=a%2Bb%3D",
        "/a//b?sig=a+b/c==&se=2026-01-01T00%3A00%3A00Z&rscd=inline%3B%20name%3D%22a%22&x=%7e",
    ],
)
def test_a_signed_url_is_sent_as_given_also_after_a_redirect(odd, signed):
    odd.answers["GET", signed] = 200, {"Content-Length": "2"}, b"ok"
    odd.answers["GET", "/moved"] = 302, {"Location": odd.url + signed}, b""
    odd.answers["GET", "/near"] = 302, {"Location": signed}, b""
    urls = [odd.url + path for path in (signed, "/moved", "/near")]
    assert storage.read_files(urls) == ([b"ok"] * 3, {})


def test_what_cannot_be_sent_is_encoded(server):
    storage.read_files([f"{server.url}/x/../a é 5%.jpg?q=a b#part"])
    assert server.requests[0][1] == "/a%20%C3%A9%205%25.jpg?q=a%20b"


def test_names_in_a_listing_are_those_on_the_disk(tmp_path):
    names = ["a b", "a-b", "a!", "é", "猫", "100%", "%41", "C#", "why?", "x+y;z", "[1]", "a&b", "Z"]
    names += ["caf\udce9"] * (sys.platform != "darwin")
    for number, name in enumerate(names):
        for field, shade in (("images", number), ("masks", 100 + number)):
            (folder := tmp_path / "my set" / field / name).mkdir(parents=True)
            (folder / f"{name}.png").write_bytes(encoded(picture(shade, 4, 4), "png"))
        (folder := tmp_path / "my set/labels" / name).mkdir(parents=True)
        (folder / f"{name}.txt").write_text(f"{number} 0.5 0.5 0.5 0.5\n")
    (tmp_path / "my set/images/System Volume Information").mkdir()
    (tmp_path / "my set/images/System Volume Information/a.png").touch()

    def read(top):
        photos = fl.image_folder(f"{top}/images")
        datasets = [
            photos.map(fl.Decode()),
            *(part.map(fl.Decode()) for part in photos.split(0.5, 0.5)),
            fl.files(f"{top}/images/*/*.png"),
            fl.files(f"{top}/*/a b/*"),
            fl.yolo(f"{top}/images").map(fl.Decode()),
            fl.image_pairs(image=f"{top}/images", other=f"{top}/masks/*/*.png").map(
                fl.Decode(), fl.Decode(field="other")
            ),
        ]
        return list(photos.classes), [[frozen(s | {"key": 0}) for s in each] for each in datasets]

    with web.serve(tmp_path) as server:
        assert read(f"{server.url}/my%20set") == read(tmp_path / "my set")


def test_a_head_that_says_0_bytes_is_not_believed(top, odd):
    odd.answers["HEAD", "/table-0.csv"] = 200, {"Content-Length": "0"}, b""
    assert len(list(fl.csv(f"{odd.url}/table-0.csv"))) == 100
    odd.answers["GET", "/table-0.csv"] = 200, {}, (top / "table-0.csv").read_bytes()
    with pytest.raises(StorageError, match="does not give this file's size"):
        fl.csv(f"{odd.url}/table-0.csv")


@pytest.mark.parametrize("ranges", [True, False])
def test_an_empty_file_and_an_empty_folder_are_no_faults(tmp_path, ranges):
    (tmp_path / "top/empty").mkdir(parents=True)
    (tmp_path / "top/a.txt").write_text("")
    (tmp_path / "top/b.txt").write_text("b\n")
    with web.serve(tmp_path) as server:
        server.ranges = ranges
        assert [sample["text"] for sample in fl.text_lines(f"{server.url}/top/")] == ["b"]


@pytest.mark.parametrize(
    "answer",
    [
        (404, {}, b""),
        (200, {}, b""),
        (200, {"Content-Type": "application/json"}, b'{"error": "sign in"}'),
        (200, {}, b'<title>Sign in</title><a href="sso">Go on</a><a href="/help">Help</a>'),
        (200, {}, b'<h1>/photos/dog/ is private</h1><form><input type="password"></form>'),
        (302, {"Location": "/photos/cat/"}, b""),
    ],
)
def test_a_listed_folder_without_its_index_page_is_an_error(odd, answer):
    odd.answers["GET", "/photos/dog/"] = answer
    with pytest.raises(StorageError, match="/photos/dog/: the server"):
        fl.image_folder(f"{odd.url}/photos")
    with pytest.raises(StorageError, match="/photos/dog/: the server"):
        fl.files(f"{odd.url}/photos/*/*.jpg")


def test_an_index_page_may_link_in_any_way(odd):
    links = ["../", "?C=N;O=D", "#top", "mailto:a@b", "https://elsewhere.invalid/x/f", "/y/g"]
    links += ["a", "./b", "/x/c", f"{odd.url}/x/d", "e&amp;e"]
    page = "".join(f'<A HREF="{link}">{link}</A>' for link in links)
    odd.answers["GET", "/x/"] = 200, {}, page.encode()
    assert paths.walk(f"{odd.url}/x") == ["a", "b", "c", "d", "e&e"]


@pytest.mark.parametrize(
    ("asked", "pause"), [("7", 7), ("9999", 60), ("Fri, 01 Jan 2100 00:00:00 GMT", 60), ("?", 0)]
)
def test_retry_after_is_honoured_up_to_a_minute(odd, monkeypatch, asked, pause):
    pauses, own = [], network._pause
    monkeypatch.setattr(network, "_pause", lambda state: pauses.append(own(state)) or 0)
    odd.answers["GET", "/list.txt"] = [(429, {"Retry-After": asked}, b"")]
    assert storage.read_files([f"{odd.url}/list.txt"])[1] == {}
    assert pauses == [pytest.approx(pause, abs=0.01)]


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_that_is_replaced_under_a_dataset_is_an_error(tmp_path, ranges, pack):
    (tmp_path / "x").write_bytes(pack(b"a\nbcd\n"))
    with web.serve(tmp_path) as server:
        server.ranges = ranges
        dataset = fl.text_lines(f"{server.url}/x")
        assert len(list(dataset)) == 2
        (tmp_path / "x").write_bytes(pack(b"abc\nd\n"))
        with pytest.raises(fl.FeedlineError, match="Make the dataset again"):
            list(dataset.loader(on_error="skip"))


SIGNED = {
    "csv": lambda url: fl.csv(url("table-0.csv")),
    "csv.gz": lambda url: fl.csv(url("table.csv.gz")),
    "tfrecords": lambda url: fl.tfrecords([url("records/train-00000-of-00003")]),
    "files": lambda url: fl.files([url("list.txt")]),
    "from_arrays": lambda url: fl.from_arrays(image=[url("photos/cat/0 é.jpg")]).map(fl.Decode()),
}


def shown(dataset):
    """All that a user may see of a dataset, or of its errors and their causes."""
    texts = [repr(dataset), dataset.explain(), dataset._repr_html_()]
    try:
        with dataset.loader(on_error="skip") as loader:
            texts += [sample["key"] for sample in loader] + [repr(loader.state_dict())]
            errors = list(loader.errors)
    except fl.FeedlineError as error:
        errors = [error]
    for error in errors:
        while error:
            texts += [repr(error), *traceback.format_exception_only(error)]
            error = error.__cause__ or error.__context__
    return "\n".join(texts)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", ["http://me:SECRET@{}/{}", "http://{}/{}?Signature=SECRET"])
@pytest.mark.parametrize("name", [*SIGNED, "image_list", "image_folder"])
def test_secrets_reach_the_server_and_nothing_else(server, tmp_path, monkeypatch, form, name):
    def url(path):
        return form.format(server.url.removeprefix("http://"), path)

    if name == "image_list":
        (tmp_path / "list").write_text(f"{url('photos/cat/0%20é.jpg')} 0\n{url('none.jpg')} 1\n")
        dataset = fl.image_list(tmp_path / "list").map(fl.Decode())
    elif name == "image_folder":
        dataset = fl.image_folder(url("photos").partition("?")[0]).map(fl.Decode())
    else:
        dataset = SIGNED[name](url)
    monkeypatch.setenv("FEEDLINE_RETRIES", "0")
    server.requests.clear()
    assert "SECRET" not in shown(dataset)
    if "?" in form and name != "image_folder":
        assert {path[-6:] for _, path, _ in server.requests} == {"SECRET"}
    for fault in (403, 404, 500, "reset"):
        server.faults = deque([fault] * 1000)
        assert server.url in (text := shown(dataset)) and "SECRET" not in text


@pytest.mark.parametrize(
    ("source", "path"),
    [
        (fl.image_folder, "a.zip/photos"),
        (fl.image_folder, "a.tar"),
        (fl.webdataset, "shard-0.tar"),
        (fl.parquet, "a.parquet"),
    ],
)
def test_a_signed_archive_shows_no_secret_and_resumes_when_signed_again(server, source, path):
    def signed(secret):
        url = server.url.replace("//", f"//user:{secret}@")
        return source(f"{url}/packed/{path}?token={secret}&opaque=abcdefgh")

    dataset = signed("hunter2")
    keys = [sample["key"] for sample in dataset]
    assert "token=hunter2" in server.requests[-1][1] and len(set(keys)) == len(keys) > 4
    assert "hunter2" not in repr([keys, dataset, dataset.explain()])
    signed("another").loader().load_state_dict(dataset.loader().state_dict())
    assert [sample["key"] for sample in signed("another")] == keys
