"""One attempt at each kind of request, on one of fsspec's file systems."""

import asyncio
import errno
import hashlib
import os
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from feedline.errors import StorageError
from feedline.io.identity import FileInfo

_VERSION_FIELDS = ("generation", "ETag", "etag", "mtime", "last_modified", "created")
_ONE_CONNECTION = {"ftp", "sftp"}  # Requests from several threads would get mixed up on it.


class Backend:
    """A `FeedlineError` from a method is final. Other errors may be worth another attempt."""

    def __init__(self, system: Any) -> None:
        self._system = system
        protocols = [system.protocol] if isinstance(system.protocol, str) else system.protocol
        one = _ONE_CONNECTION.intersection(protocols)
        self._turn: AbstractContextManager = threading.Lock() if one else nullcontext()

    async def is_file(self, url: str) -> bool:
        return (await self._call("info", url))["type"] == "file"

    async def stat(self, url: str) -> FileInfo:
        info = await self._call("info", url)
        if info["type"] == "directory":
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        version = next((str(info[name]) for name in _VERSION_FIELDS if info.get(name)), None)
        return describe(url, info["size"], version)

    async def read(self, url: str) -> bytes:
        return await self._call("cat_file", url)

    async def read_range(self, url: str, start: int, end: int) -> tuple[bytes, FileInfo | None]:
        """What the server sent, and which file that came from if the answer says so."""
        return await self._call("cat_file", url, start=start, end=end), None

    async def children(self, folder: str) -> list[str]:
        """The names in a folder. That of a subfolder ends with a slash."""
        inside = (self._system._strip_protocol(f"{folder}/").rstrip("/") + "/").lstrip("/")
        names = []
        for entry in await self._call("ls", f"{folder}/", detail=True):
            path = entry["name"].split("://")[-1].strip("/")
            name = path.removeprefix(inside) if path.startswith(inside) else ""
            if name and "/" not in name:
                names.append(f"{name}/" if entry["type"] == "directory" else name)
        return names

    async def _call(self, method: str, url: str, **arguments: Any) -> Any:
        if self._system.async_impl:
            return await getattr(self._system, f"_{method}")(url, **arguments)

        def call() -> Any:
            with self._turn:
                return getattr(self._system, method)(url, **arguments)

        return await asyncio.to_thread(call)


def describe(url: str, size: int | None, version: str | None) -> FileInfo:
    if size is None:
        raise StorageError(f"{url}: the server does not give this file's size. Download it first.")
    digest = hashlib.sha256(ascii((size, version)).encode()).digest()
    return FileInfo(size, int.from_bytes(digest[:8], "little", signed=True), version is not None)
