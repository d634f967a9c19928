"""`tf.gfile`: the few file functions that input code uses."""

import os
from contextlib import suppress
from typing import IO, Any

from feedline.errors import MissingError
from feedline.io import paths, storage
from feedline.tf1.errors import translate

Exists, IsDirectory, ListDirectory = os.path.exists, os.path.isdir, os.listdir


def Glob(filename: Any) -> list[str]:
    """The sorted files that match a pattern or any of a list: `tf.gfile.Glob("train-*")`."""
    found = []
    for pattern in filename if isinstance(filename, list | tuple) else [filename]:
        with suppress(MissingError):
            found += paths.expand(pattern)
    return sorted(found)


def MakeDirs(dirname: Any) -> None:
    """Makes a folder and its parents, unless they exist: `tf.gfile.MakeDirs("records")`."""
    os.makedirs(dirname, exist_ok=True)


def GFile(name: Any, mode: str = "r") -> IO:
    """Opens a file, as UTF-8 unless `mode` has a `b`: `tf.gfile.GFile(path, "rb").read()`."""
    path = os.fsdecode(name)
    try:
        if mode == "rb":
            return storage.open_file(path)
        return open(path, mode) if "b" in mode else open(path, mode, encoding="utf-8", newline="")
    except OSError as error:
        raise translate(error, path) from error


FastGFile = Open = GFile
exists, isdir, listdir, glob, makedirs = Exists, IsDirectory, ListDirectory, Glob, MakeDirs
