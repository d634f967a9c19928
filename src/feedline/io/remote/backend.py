"""One attempt at each kind of request, on one of fsspec's file systems."""

import asyncio
import errno
import hashlib
import os
from typing import Any

from feedline.errors import StorageError
from feedline.io.identity import FileInfo

_VERSION_FIELDS = ("generation", "ETag", "etag", "mtime", "last_modified", "created")


class Backend:
    """A `FeedlineError` from a method is final. Other errors may be worth another attempt."""

    def __init__(self, system: Any) -> None:
        self._system = system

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
        inside = folder.partition("://")[2].lstrip("/") + "/"
        names = []
        for entry in await self._call("ls", f"{folder}/", detail=True):
            path = entry["name"].split("://")[-1].strip("/")
            if path.startswith(inside) and "/" not in (name := path.removeprefix(inside)):
                names.append(f"{name}/" if entry["type"] == "directory" else name)
        return names

    async def _call(self, method: str, url: str, **arguments: Any) -> Any:
        if self._system.async_impl:
            return await getattr(self._system, f"_{method}")(url, **arguments)
        return await asyncio.to_thread(getattr(self._system, method), url, **arguments)


def describe(url: str, size: int | None, version: str | None) -> FileInfo:
    if size is None:
        raise StorageError(f"{url}: the server does not give this file's size. Download it first.")
    digest = hashlib.sha256(ascii((size, version)).encode()).digest()
    return FileInfo(size, int.from_bytes(digest[:8], "little", signed=True), version is not None)
