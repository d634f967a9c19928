"""`tf.gfile`: files and folders, with TensorFlow's errors. Reading also takes URLs."""

import glob as _glob
import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any, Self

from feedline.errors import MissingError
from feedline.io import paths, storage
from feedline.tf1.errors import AlreadyExistsError, translate
from feedline.tf1.modules.scope import missing

_PART = re.compile(r"\\(.)|\[\^")  # An escaped character, or a negated class.


@contextmanager
def _using(name: Any) -> Iterator[str]:
    path = os.fsdecode(name)
    try:
        yield path
    except OSError as error:
        raise translate(error, path) from error


def _remote_matches(pattern: str) -> list[str]:
    """The library lists the files below a folder that matches. These are cut back to the folder."""
    parts = pattern.rstrip("/").count("/") + 1
    return sorted({"/".join(url.split("/")[:parts]) for url in _below(pattern)})


def _matches(pattern: str) -> list[str]:
    if storage.is_remote(pattern):
        return _remote_matches(pattern)
    wild = _glob.has_magic(pattern)
    if wild and _glob.has_magic(pattern.partition("/")[0]):
        pattern = f"./{pattern}"
    pattern = _PART.sub(lambda match: _glob.escape(match[1]) if match[1] else "[!", pattern)
    pattern = os.path.expanduser(pattern.rstrip("/") if wild else pattern)
    return sorted(_glob.glob(pattern, include_hidden=True))


def Glob(filename: Any) -> list[str]:
    """The sorted files and folders that match a pattern, or each of a list: `Glob("train-*")`."""
    patterns = [filename] if isinstance(filename, str | bytes | os.PathLike) else filename
    return [path for pattern in patterns for path in _matches(os.fsdecode(pattern))]


def _below(url: str) -> list[str]:
    """The files that a URL stands for: itself, or those in the folder."""
    with suppress(MissingError):
        return paths.expand(url)
    return []


def Exists(filename: Any) -> bool:
    """Whether there is such a file or folder: `tf.gfile.Exists(path)`."""
    path = os.fsdecode(filename)
    return bool(_below(path)) if storage.is_remote(path) else os.path.exists(path)


def IsDirectory(dirname: Any) -> bool:
    """Whether there is such a folder: `tf.gfile.IsDirectory("photos")`."""
    path = os.fsdecode(dirname)
    return _below(path) not in ([], [path]) if storage.is_remote(path) else os.path.isdir(path)


def ListDirectory(dirname: Any) -> list[str]:
    """The names in a folder: `tf.gfile.ListDirectory("photos")`."""
    with _using(dirname) as path:
        if storage.is_remote(path):
            return sorted({name.partition("/")[0] for name in paths.walk(path)})
        return os.listdir(path)


def Walk(top: Any, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`, following links: `for folder, folders, files in tf.gfile.Walk("photos")`."""
    return os.walk(os.fsdecode(top), in_order, followlinks=True)


def Stat(filename: Any) -> SimpleNamespace:
    """`length`, `mtime_nsec` and `is_directory`: `tf.gfile.Stat(path).length`."""
    with _using(filename) as path:
        found, folder = os.stat(path), os.path.isdir(path)
    return SimpleNamespace(length=found.st_size, mtime_nsec=found.st_mtime_ns, is_directory=folder)


def MkDir(dirname: Any) -> None:
    """Makes a folder, unless it exists: `tf.gfile.MkDir("records")`."""
    with _using(dirname) as path, suppress(FileExistsError):
        os.mkdir(path)


def MakeDirs(dirname: Any) -> None:
    """Makes a folder and its parents, unless they exist: `tf.gfile.MakeDirs("records")`."""
    with _using(dirname) as path:
        os.makedirs(path or os.curdir, exist_ok=True)


def _target(name: Any, overwrite: bool) -> str:
    if os.path.lexists(path := os.fsdecode(name)) and not overwrite:
        raise AlreadyExistsError(f"{path} already exists. Pass `overwrite=True` to replace it.")
    return path


def Copy(oldpath: Any, newpath: Any, overwrite: bool = False) -> None:
    """Copies a file: `tf.gfile.Copy("labels.txt", "records/labels.txt")`."""
    with _using(oldpath) as path:
        shutil.copyfile(path, _target(newpath, overwrite))


def Rename(oldname: Any, newname: Any, overwrite: bool = False) -> None:
    """Moves a file or a folder: `tf.gfile.Rename("train.partial", "train")`."""
    with _using(oldname) as path:
        os.replace(path, _target(newname, overwrite))


def Remove(filename: Any) -> None:
    """Deletes a file: `tf.gfile.Remove("train.partial")`."""
    with _using(filename) as path:
        os.remove(path)


def DeleteRecursively(dirname: Any) -> None:
    """Deletes a folder and all that it holds: `tf.gfile.DeleteRecursively("logs")`."""
    with _using(dirname) as path:
        (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.remove)(path)


class GFile:
    """An open file: `tf.gfile.GFile(path, "rb").read()`.

    It reads UTF-8 text unless `mode` has a `b`, and writes text and bytes in either mode.
    """

    def __init__(self, name: Any, mode: str = "r", encoding: str = "utf-8") -> None:
        self.mode, self._encoding = mode, encoding
        with _using(name) as self.name:
            binary = mode.replace("b", "").replace("t", "") + "b"
            raw = storage.open_file(self.name) if binary == "rb" else open(self.name, binary)  # noqa: SIM115
        self._file: Any = (
            raw
            if "b" in mode
            else io.TextIOWrapper(raw, encoding, newline="\n", write_through=True)
        )
        self._raw: Any = raw

    def write(self, file_content: Any) -> int:
        is_text = isinstance(file_content, str)
        return self._raw.write(file_content.encode(self._encoding) if is_text else file_content)

    def read(self, n: int = -1) -> Any:
        return self._file.read(n)

    def readline(self, size: int = -1) -> Any:
        """The next line, without carriage returns."""
        line = self._file.readline(size)
        return line.replace("\r", "") if isinstance(line, str) else line.replace(b"\r", b"")

    def readlines(self) -> list:
        return list(self)

    def size(self) -> int:
        if storage.is_remote(self.name):
            return storage.stat(self.name).size
        if not self._raw.closed:
            self._raw.flush()
        return Stat(self.name).length

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("_file"), name)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def __del__(self) -> None:
        if "_file" in self.__dict__:  # TensorFlow's programs seldom close what they open.
            self._file.close()


def glob(pattern: Any) -> list[str]:
    """`Glob` under its later name: `tf.io.gfile.glob(pattern="train-*")`."""
    return Glob(pattern)


FastGFile = Open = GFile
exists, isdir, listdir, walk, stat = Exists, IsDirectory, ListDirectory, Walk, Stat
mkdir, makedirs, copy, rename, remove, rmtree = (
    MkDir,
    MakeDirs,
    Copy,
    Rename,
    Remove,
    DeleteRecursively,
)

__getattr__ = missing("tf.gfile")
