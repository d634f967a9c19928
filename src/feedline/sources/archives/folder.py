"""A zip or tar file, or a folder inside one, as `image_folder` sees it."""

import copy
import os
import re
from collections.abc import Callable, Container, Set
from functools import partial

import numpy as np

from feedline.data.chunk import Chunk, Errors
from feedline.data.columns import Blobs
from feedline.data.source import Indexed
from feedline.errors import DataError, MissingError, UsageError
from feedline.io import compression, sniff, storage
from feedline.io.pinned import Files
from feedline.names import describe_call, is_remote, name_of, without_query
from feedline.sources.archives import tar
from feedline.sources.archives import zip as zips
from feedline.sources.archives.members import MOST_BYTES, is_hidden
from feedline.sources.image_files import ImageFiles

_ENDING = r"zip|tar|tgz|tar\.\w+"
_NAMED = re.compile(rf"\.({_ENDING})(?:\?.*)?$", re.IGNORECASE)
_IN_URL = re.compile(rf"(.+?://[^/]*/[^?]*?\.(?:{_ENDING}))(?:/([^?]*))?(\?.*)?", re.IGNORECASE)

Read = Callable[[np.ndarray, np.ndarray], tuple[Blobs, Errors]]


def locate(path: str) -> tuple[str, str] | None:
    """The file that a path is or leads into, and the rest of the path. A URL goes by its name."""
    if is_remote(path):
        match = _IN_URL.fullmatch(path)
        return match and (match[1] + (match[3] or ""), (match[2] or "").strip("/"))
    file = path
    while file and not os.path.exists(file):
        file = file.rpartition("/")[0]
    return (file, path[len(file) :].strip("/")) if os.path.isfile(file) else None


def is_named(path: str) -> bool:
    """Whether a path is, or leads into, a file that is named as an archive."""
    return (place := locate(path)) is not None and bool(_NAMED.search(place[0]))


def open_folder(
    root: str, classes: Container[str] = (), limit: int = MOST_BYTES
) -> "ArchiveFolder | None":
    """None unless `root` is a zip or tar file, or lies in one."""
    if (place := locate(root)) is None:
        return None
    path, inner = place
    try:
        head = storage.read_head(path, sniff.HEAD_BYTES)
    except (MissingError, IsADirectoryError):  # A remote folder may have such a name.
        return None
    format, named = sniff.format_of(head), _NAMED.search(path)
    if (is_tar := tar.is_tar(head)) or format == sniff.ZIP:
        return ArchiveFolder(Files([path]), is_tar, inner, classes, limit)
    if not named or (format == sniff.WEB_PAGE and is_remote(path) and root != path):
        return None
    if compression.kind_of(head):
        raise UsageError(
            f"{path}: a compressed tar file can only be read from its start. Decompress it to a "
            "plain .tar, or stream it with `fl.webdataset`."
        )
    sniff.refuse_other_format(path, head, [sniff.TAR])
    return ArchiveFolder(Files([path]), named[1].lower() != "zip", inner, classes, limit)


class ArchiveFolder:
    def __init__(
        self, files: Files, is_tar: bool, inner: str, classes: Container[str], limit: int
    ) -> None:
        self._file = file = files[0]
        self._read = partial(tar.read if is_tar else zips.read, files, limit=limit)
        members = tar.members(file) if is_tar else zips.members(file)
        self._table = members.table
        if is_tar and len(self._table) and self._table[-1, 1] <= tar.CUT:
            offset, size = self._table[-1]
            raise DataError(f"{file}: {tar.problem(offset, size, limit)}")
        # Of two members with one name the later counts, as when they are unpacked.
        self._rows = {n: row for row, n in enumerate(members.names()) if n and not is_hidden(n)}
        self._archive = without_query(name_of(file.path))
        inner = os.path.normpath(f"/{inner}")[1:]
        self._prefix = inner and f"{inner}/"
        self.given = os.path.join(self._archive, inner).rstrip("/")
        """As the user named it."""
        names = self._below(self._prefix)
        if inner and not names:
            known = ", ".join(map(repr, _subfolders(self._below(""))[:10])) or "none"
            raise MissingError(f"{self.given}: no such folder. Those in {file} are: {known}.")
        while not inner and (top := _wrapper(names)) and top not in classes:
            self._prefix += f"{top}/"
            names = self._below(self._prefix)
        self.path = os.path.join(self._archive, self._prefix).rstrip("/")
        self.files = sorted(name for name in names if name[-1:] not in "/")
        self.subfolders = _subfolders(names)

    def listing(self, folder: str) -> list[str] | None:
        """The subfolders of a folder, if that lies in this archive."""
        top = self._archive if is_remote(self._archive) else os.path.abspath(self._archive)
        if not f"{folder}/".startswith(f"{top}/"):
            return None
        return _subfolders(self._below(f"{folder}/"[len(top) + 1 :]))

    def signed(self, path: str) -> str:
        """A path near this folder, with whatever the archive's URL has to grant access."""
        if not is_remote(url := self._file.path):
            return path
        place, mark, query = url.partition("?")
        if f"{path}/".startswith(f"{self._archive}/"):
            return place + path[len(self._archive) :] + mark + query
        return "/".join(place.split("/")[:3] + path.split("/")[3:])

    def source(self, listed: ImageFiles, names: list[str]) -> Indexed:
        rows = self._table[[self._rows[self._prefix + name] for name in names]]
        return _Images(listed, self.given, rows, self._read)

    def _below(self, prefix: str) -> list[str]:
        return [name[len(prefix) :] for name in self._rows if name.startswith(prefix)]


def _subfolders(names: list[str]) -> list[str]:
    return sorted({name.partition("/")[0] for name in names if "/" in name})


def _wrapper(names: list[str]) -> str | None:
    """The one folder of folders that holds everything, as after `zip -r photos.zip photos`."""
    depths = [name.count("/") for name in names if name[-1:] not in "/"]
    if len(tops := _subfolders(names)) != 1 or 0 in depths:
        return None
    return tops[0] if 2 * sum(depth > 1 for depth in depths) > len(depths) else None


class _Images(Indexed):
    """The samples of a folder, with each file's bytes in place of its path."""

    lists_files = True

    def __init__(self, listed: ImageFiles, path: str, rows: np.ndarray, read: Read | None) -> None:
        self._listed, self._path, self._rows, self._read = listed, path, rows, read
        self.classes, self.remote = listed.classes, listed.remote

    def __len__(self) -> int:
        return len(self._rows)

    def describe(self) -> str:
        return describe_call("image_folder", self._path)

    def fingerprint(self) -> str:
        return self._listed.fingerprint()

    def labels(self) -> np.ndarray | None:
        return self._listed.labels()

    def names(self) -> Blobs:
        return self._listed.names()

    def only(self, fields: Set[str]) -> Indexed:
        other = copy.copy(self)
        other._read = self._read if "image" in fields else None
        return other

    def read(self, indices: np.ndarray) -> Chunk:
        if self._read is None:
            return self._listed.read(indices)
        images, errors = self._read(indices * 0, self._rows[indices])
        return self._listed.read(indices).replacing({"image": images}).fail(errors)
