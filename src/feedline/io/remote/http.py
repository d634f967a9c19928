"""HTTP, on the session of fsspec's file system. Its own methods hide the headers, which alone
show a body that is cut short, a file that was replaced, or a redirect to a sign-in page."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from html.parser import HTMLParser
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from feedline.errors import StorageError
from feedline.io.identity import FileInfo
from feedline.io.remote.backend import Backend, describe
from feedline.names import escaped, unescaped

_PARTIAL = 206
_PAST_THE_END = 416
_SHOWN_LETTERS = 8  # Index pages shorten long names.
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_PARTS = re.compile(r"([^/]*//[^/?#]*)([^?#]*)([^#]*)")  # The origin, the path and the query.
_PLAIN_IN_PATH = "%/:@!$&'()*+,;="
_PLAIN_IN_QUERY = _PLAIN_IN_PATH + "?[]|^{}"


class HttpBackend(Backend):
    async def is_file(self, url: str) -> bool:
        async with self._ask("GET", url, range(1)):
            return True

    async def stat(self, url: str) -> FileInfo:
        # Not HEAD: signed URLs refuse it, and some servers answer it with a length of 0.
        async with self._ask("GET", url, range(1)) as answer:
            if answer.status == _PAST_THE_END:
                return describe(url, 0, None)
            size, version = _size(answer), _version(answer)
        return describe(url, await self._stated_size(url) if size is None else size, version)

    async def read(self, url: str) -> bytes:
        async with self._ask("GET", url) as answer:
            data = await answer.read()
        # With neither header, a dropped connection looks like the end of the body.
        if "Content-Length" not in answer.headers and "Transfer-Encoding" not in answer.headers:
            size = await self._stated_size(url)
            if size is not None and len(data) < size:
                raise ConnectionError(f"got only {len(data):,} of the file's {size:,} bytes")
        return data

    async def read_range(self, url: str, start: int, end: int) -> tuple[bytes, FileInfo | None]:
        async with self._ask("GET", url, range(start, end)) as answer:
            answer.raise_for_status()
            size = _size(answer)
            info = None if size is None else describe(url, size, _version(answer))
            return await answer.read(), info

    async def children(self, folder: str) -> list[str]:
        async with self._ask("GET", f"{folder}/") as answer:
            if answer.headers.get("Content-Type", "text/html").partition(";")[0] != "text/html":
                raise FileNotFoundError
            page = _IndexPage(f"{folder}/")
            page.feed(await answer.text(errors="ignore"))
        if not page.is_index(unescaped(folder, answer.url.raw_path)):
            raise StorageError(
                f"{folder}/: the server's answer is not this folder's index page. Does it want you "
                "to sign in? Without index pages, name the files in a list."
            )
        return page.names

    async def _stated_size(self, url: str) -> int | None:
        """The size according to HEAD, if that can be believed."""
        async with self._ask("HEAD", url) as answer:
            return (_size(answer) or None) if answer.ok else None

    @asynccontextmanager
    async def _ask(self, method: str, url: str, part: range | None = None) -> AsyncIterator[Any]:
        options = {"allow_redirects": True} | self._system.kwargs
        # Sizes and ranges must count the stored bytes.
        options["headers"] = {"Accept-Encoding": "identity"} | options.get("headers", {})
        if part:
            options["headers"]["Range"] = f"bytes={part[0]}-{part[-1]}"
        session = await self._system.set_session()
        async with session.request(method, _address(url), **options) as answer:
            if answer.status != _PAST_THE_END and (method == "GET" or answer.status >= 502):
                answer.raise_for_status()
            yield answer


def _address(url: str) -> Any:
    """A signature covers a URL's very spelling, so only what cannot be sent is encoded."""
    from yarl import URL

    parts = _PARTS.match(url)
    assert parts
    path, query = (
        quote(_STRAY_PERCENT.sub("%25", part), plain, errors="surrogateescape")
        for part, plain in ((parts[2], _PLAIN_IN_PATH), (parts[3], _PLAIN_IN_QUERY))
    )
    if "/./" in path or "/../" in path:  # As from a list that lies beside its photos' folder.
        path = urljoin("/", path)
    return URL(f"{URL(parts[1])}{path}{query}", encoded=True)


def _size(answer: Any) -> int | None:
    """The size of the whole file."""
    if answer.headers.get("Content-Encoding", "identity") not in ("identity", ""):
        return None
    if answer.status != _PARTIAL:
        return answer.content_length
    total = answer.headers.get("Content-Range", "").rpartition("/")[2]
    return int(total) if total.isdecimal() else None


def _version(answer: Any) -> str | None:
    return answer.headers.get("ETag", "").removeprefix("W/") or answer.headers.get("Last-Modified")


def _readable(name: str) -> str:
    """Without the bytes that are no UTF-8, like the text of a page."""
    return name.encode(errors="ignore").decode()


class _IndexPage(HTMLParser):
    """The links of a page that lead to entries of its folder."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self.names: list[str] = []
        self._folder, self._url = url, urlsplit(url)
        self._path = unescaped(url, self._url.path)
        self._own_name = self._path.rstrip("/").rpartition("/")[2] or "/"
        self._expected: str | None = None  # What an index page would show in the current element.
        self._shows_names = self._asks_for_password = False

    def is_index(self, final_path: str) -> bool:
        """An index page has its folder's name as a heading, or shows the names that it links to."""
        return (
            self._shows_names
            and not self._asks_for_password
            and (
                final_path.rstrip("/").endswith(self._own_name.rstrip("/"))
                or final_path.endswith("/index.html")
            )
        )

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "input" and str(attributes.get("type")).lower() == "password":
            self._asks_for_password = True
        elif tag in ("title", "h1"):
            self._expected = _readable(self._own_name)
        elif tag == "a" and (name := self._entry(attributes.get("href") or "")):
            self.names.append(escaped(self._folder, name))
            self._expected = _readable(name.rstrip("/"))[:_SHOWN_LETTERS]

    def handle_endtag(self, tag: str) -> None:
        if tag in ("title", "h1", "a"):
            self._expected = None

    def handle_data(self, data: str) -> None:
        if self._expected and self._expected in data:
            self._shows_names = True

    def _entry(self, link: str) -> str | None:
        try:
            target = urlsplit(urljoin(self._url.geturl(), link))
        except ValueError:
            return None
        entry = re.fullmatch(r"(.*/)([^/]+/?)", unescaped(self._folder, target.path), re.DOTALL)
        if target.query or target.fragment or target.hostname != self._url.hostname:
            return None
        return entry[2] if entry and entry[1] == self._path else None
