"""From what users type (a path, a folder, a glob or a URL) to the files that they mean."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from feedline.data import columns
from feedline.errors import MissingError, StorageError, UsageError
from feedline.io import faults
from feedline.names import escaped, is_http, is_junk, is_remote, name_of, unescaped

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".png", ".apng", ".gif", ".bmp"),
    *(".webp", ".avif", ".tif", ".tiff", ".tga", ".ppm", ".pgm", ".pbm", ".pnm"),
    *(".heic", ".heif", ".hif"),
)

_WILDCARD = re.compile(r"[*?\[]")


def normalize(path: PathLike) -> str:
    """The path as a string, with `~` expanded."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise UsageError(f"Expected a path, but got {path!r}.")
    return os.path.expanduser(os.fsdecode(path))


class WorkingFolder:
    """The folder that some relative paths start from, which a later `os.chdir` does not change.

    A copy in a process that finds the first of them only in its own folder, such as a Ray worker
    on another machine, starts from there.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self._first = next((path for path in paths if _is_relative(path)), None)
        self._path = "" if self._first is None else os.getcwd()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        first = self._first
        if first is not None and not os.path.exists(self.address(first)) and os.path.exists(first):
            self._path = os.getcwd()

    def address(self, path: str) -> str:
        """Where the file lies that was typed as `path`."""
        return os.path.join(self._path, path) if _is_relative(path) else path

    def addresses(self, paths: Sequence[str]) -> Sequence[str]:
        """`address` of each path. A compact column stays one."""
        if isinstance(paths, columns.PathColumn):
            return columns.PathColumn(
                self.address(paths.prefix), paths.names, paths.bounds, paths.rows
            )
        return list(map(self.address, paths))


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_EXTENSIONS)


def expand(paths: Paths) -> list[str]:
    """The files that a path, a folder, a glob, a URL or a list of these stands for.

    The matches of each entry are sorted, and the entries keep their order, so that a list of files
    stays aligned with whatever else the caller holds. Folders are searched recursively. Hidden and
    junk files count only when they are named outright.
    """
    return [file for entry in as_list(paths) for file in _expand(entry)]


def as_list(paths: Paths) -> list[str]:
    """The entries of a `paths` argument, each normalized."""
    if isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable):
        paths = [paths]
    entries = [normalize(path) for path in paths]
    if not entries:
        raise MissingError("The list of paths is empty.")
    # A set's order differs from one process to the next.
    return sorted(entries) if isinstance(paths, Set) else entries


def walk(folder: str) -> list[str]:
    """The files below a folder or URL, relative to it and sorted, without hidden and junk ones."""
    if is_remote(folder):
        from feedline.io.remote import listing

        start = len(folder.rstrip("/")) + 1
        return sorted(unescaped(folder, url[start:]) for url in listing.walk(folder))
    return sorted(prefix + name for prefix, names in _tree(folder) for name in names)


def spelled(folder: str, names: list[str]) -> list[str]:
    """Names from `walk`, as they go after the folder in a path."""
    return [escaped(folder, name) for name in names] if is_http(folder) else names


def subfolders(folder: str) -> list[str]:
    """The names of the folders directly in a folder. Object stores have none of their own."""
    if is_remote(folder):
        return []
    trail = [os.path.realpath(folder)]
    return sorted(e.name for e in _entries(folder) if os.path.isdir(e) and not _loops(e, trail))


def _expand(path: str) -> list[str]:
    if is_remote(path):
        from feedline.io.remote import listing

        found = sorted(listing.glob(path), key=partial(unescaped, path))
    elif os.path.isdir(path):
        found = [os.path.join(path, name) for name in walk(path)]
        if not found:
            raise MissingError(f"{path}: this folder holds no files.")
    elif os.path.exists(path):
        return [path]
    else:
        top = "/" if path.startswith("/") else ""
        found = sorted(set(_glob(top, [part for part in path.split("/") if part])))
    if not found:
        problem = "no file matches" if _WILDCARD.search(name_of(path)) else "no such file or folder"
        raise MissingError(f"{path}: {problem}{whence(path)}.")
    return found


def whence(path: str) -> str:
    """The end of a message about a missing path: what a relative one was relative to."""
    return f" (looking from {os.getcwd()})" if _is_relative(path) else ""


def _is_relative(path: str) -> bool:
    return not (path.startswith("/") or is_remote(path))


def _glob(folder: str, parts: list[str]) -> Iterator[str]:
    """Unlike `glob.glob`, this takes a name that exists literally, and `**` ends at link loops."""
    if not parts:
        if os.path.isdir(folder):
            yield from (os.path.join(folder, name) for name in walk(folder))
        elif os.path.lexists(folder):
            yield folder
        return
    part, here = parts[0], folder or os.curdir
    if os.path.lexists(os.path.join(folder, part)):
        names = [part]
    elif not _WILDCARD.search(part) or not os.path.isdir(here):
        names = []
    elif part == "**":
        names = [prefix for prefix, _ in _tree(here)]
    else:
        visible = (entry.name for entry in _entries(here))
        names = [name for name in visible if fnmatchcase(name, part)]
    for name in names:
        yield from _glob(os.path.join(folder, name), parts[1:])


def _tree(top: str) -> Iterator[tuple[str, list[str]]]:
    """Each folder's prefix relative to `top`, and its file names. Links are followed."""
    pending = [("", [os.path.realpath(top)])]
    while pending:
        prefix, trail = pending.pop()
        files = []
        for entry in _entries(os.path.join(top, prefix)):
            if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                files.append(entry.name)  # A broken link too: lost data must not go unnoticed.
            elif not _loops(entry, trail):
                pending.append((f"{prefix}{entry.name}/", [*trail, os.path.realpath(entry)]))
        yield prefix, files


def _loops(entry: os.DirEntry[str], trail: list[str]) -> bool:
    """Whether this is a link to one of the folders that led here, or to a folder above one."""
    if not entry.is_symlink():
        return False
    target = os.path.realpath(entry)
    return any(os.path.commonpath([target, folder]) == target for folder in trail)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    def attempt() -> list[os.DirEntry[str]]:
        with os.scandir(folder) as entries:
            return [entry for entry in entries if not is_junk(entry.name)]

    try:
        return faults.retried(attempt, folder)
    except StorageError:
        raise
    except OSError as error:
        raise StorageError(f"{folder}: cannot list this folder: {error.strerror}.") from error
