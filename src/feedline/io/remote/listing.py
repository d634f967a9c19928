"""The files that a remote folder or pattern stands for.

fsspec's own `walk` and `glob` leave out a folder that fails to list, and so lose data quietly.
"""

import re
from fnmatch import fnmatchcase
from operator import methodcaller

from feedline.errors import MissingError, StorageError
from feedline.io.remote import network
from feedline.names import is_http, is_junk, unescaped

_PATIENCE = 30  # One listing can be thousands of requests.


def walk(url: str) -> list[str]:
    """The URLs of the files below a folder, without hidden and junk ones."""
    top = url.rstrip("/")
    return _files_below([top], top)


def glob(url: str) -> list[str]:
    """The URLs of the files that a file, a folder or a pattern stands for."""
    # Over HTTP, `?` begins the query, and a page cannot be told from a folder but by its slash.
    http = is_http(url)
    wildcard = re.compile(r"[*\[]" if http else r"[*?\[]")
    scheme, _, place = (url.partition("?")[0] if http else url).partition("://")
    host, *parts = re.split("/+", place)  # It is empty in `file:///data`.
    first = next((i for i, part in enumerate(parts) if wildcard.search(part)), None)
    if first is None and url.endswith("/"):
        return walk(url)
    if first is None or not http:
        try:
            is_file = network.request(url, methodcaller("is_file", url)).result()
            return [url] if is_file else walk(url)
        except MissingError:
            if first is None:
                return []
    top = "/".join([f"{scheme}://{host}", *parts[:first]])
    files: list[str] = []
    folders = [top]
    for part in filter(None, parts[first:]):
        if part == "**":
            files, level = [], folders
            while level := _children(level, top)[1]:
                folders = folders + level
        else:
            files, folders = (
                [name for name in names if _matches(name, part)]
                for names in _children(folders, top)
            )
    return sorted({*files, *_files_below(folders, top)})


def _matches(url: str, pattern: str) -> bool:
    return fnmatchcase(unescaped(url, url.rpartition("/")[2]), unescaped(url, pattern))


def _files_below(folders: list[str], top: str) -> list[str]:
    found = []
    while folders:
        files, folders = _children(folders, top)
        found += files
    return found


def _children(folders: list[str], top: str) -> tuple[list[str], list[str]]:
    """The files and the folders in these folders. All but `top` come from an earlier listing."""
    files: set[str] = set()
    subfolders: set[str] = set()
    listings = (network.request(f, methodcaller("children", f), _PATIENCE) for f in folders)
    with network.pending(listings) as futures:
        for folder, future in zip(folders, futures, strict=True):
            try:
                entries = future.result()
            except MissingError:
                # An object store lists an empty folder, and then says that there is none.
                if folder == top or not is_http(folder):
                    continue
                raise StorageError(
                    f"{folder}/: the server lists this folder, but has no index page for it."
                ) from None
            for entry in entries:
                if not is_junk(unescaped(folder, name := entry.rstrip("/"))):
                    (files if name == entry else subfolders).add(f"{folder}/{name}")
    return sorted(files), sorted(subfolders)
