"""Sets of files named `NAME-00000-of-00008`: finding all of one."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import chain, islice
from typing import NamedTuple

from feedline._native import records as native
from feedline.errors import DataError, MissingError
from feedline.io import paths as paths_module
from feedline.io import publish, storage
from feedline.io.compression import decompress
from feedline.io.paths import IMAGE_EXTENSIONS, Paths, expand
from feedline.records.tfrecord import HEADER_BYTES, compression_of

_SHARD = re.compile(r"(.*)-([0-9]{1,9})-of-([0-9]{1,9})((?:\.[^/]*)?)", re.DOTALL)
_SIDE_ENDING = ".feedline.json"


class Shard(NamedTuple):
    """A file's place in its set. A file with any other name is a set of one."""

    output: str
    number: int
    total: int
    suffix: str = ""

    @classmethod
    def of(cls, path: str) -> "Shard":
        match = _SHARD.fullmatch(path := publish.final_path(path))
        return cls(match[1], int(match[2]), int(match[3]), match[4]) if match else cls(path, 0, 1)


def shard_paths(output: str, total: int) -> list[str]:
    return [f"{output}-{number:05d}-of-{total:05d}" for number in range(total)]


def run_of(number: int, total: int, records: int) -> range:
    """The positions of the records that belong in a shard."""
    return range(number * records // total, (number + 1) * records // total)


def find(paths: Paths) -> tuple[list[str], set[str]]:
    """The files, and those of them that were named outright. NAME also stands for its shards."""
    if isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable):
        paths = [paths]
    entries = [paths_module.normalize(path) for path in paths]
    files = [] if entries else expand([])
    for entry in sorted(entries) if isinstance(paths, set | frozenset) else entries:
        missing = None
        try:
            found = expand(entry)
        except MissingError as error:
            missing, found = error, _without_lookalikes(shards_of(entry))
        if not (found := _as_published(found, entry)):
            raise missing or MissingError(f"{entry}: these shards have been replaced by others.")
        files += found
    named = set(entries)
    return files, {file for file in files if publish.final_path(file) in named}


def shards_of(output: str) -> list[str]:
    """The files named as shards of `output`, in a set of any size. Its name may be hidden."""
    folder, slash, name = output.rpartition("/")
    found = None
    if not storage.is_remote(output):
        with suppress(FileNotFoundError, NotADirectoryError):  # The folder may be a glob.
            names = sorted(n for n in os.listdir(folder + slash or ".") if n.startswith(name))
            found = [folder + slash + n for n in names if not os.path.isdir(folder + slash + n)]
    if found is None:
        try:
            found = expand(f"{folder}{slash}{glob.escape(name)}-*-of-*")
        except MissingError:
            return []
    return [path for path in found if Shard.of(path.rpartition("/")[2]).output == name]


def side_path(output: str) -> str:
    """The side file of the file or set of shards that was written as `output`."""
    folder, slash, name = output.rpartition("/")
    return f"{folder}{slash}.{name}{_SIDE_ENDING}"


def first_header(path: str) -> bytes | None:
    """The header of the first record. `b""` for an empty file, and None for another kind."""
    try:
        with storage.open_file(path) as file:
            if kind := compression_of(head := file.read(HEADER_BYTES)):
                file.seek(0)
                content = chain.from_iterable(decompress(file, kind, HEADER_BYTES))
                head = bytes(islice(content, HEADER_BYTES))
    except (DataError, IsADirectoryError):
        return None
    return head if not head or native.payload_length(head) is not None else None


def check_whole(files: Sequence[str]) -> None:
    """Refuses files of a set that lacks a shard. Choosing some of a whole set is fine."""
    sets: dict[str, list[str]] = {}
    for file in files:
        sets.setdefault(Shard.of(file).output, []).append(file)
    for output, members in sets.items():
        forms: dict[tuple[int, str], set[int]] = {}
        for shard in map(Shard.of, _without_lookalikes(members)):
            forms.setdefault((shard.total, shard.suffix), set()).add(shard.number)
        if len(forms) > 1:
            alike = len({suffix for _, suffix in forms}) == 1
            sizes = (f"{n}" if alike else f"{n} ({end or 'no ending'})" for n, end in sorted(forms))
            raise DataError(
                f"{output}: these files belong to sets of {' and '.join(sizes)} shards. Delete the "
                "older set, name one of them with a glob, or pass `partial=True` to read them all."
            )
        [((total, suffix), numbers)] = forms.items()
        if len(numbers) < total:
            others = map(Shard.of, _as_published(shards_of(output), output))
            numbers |= {s.number for s in others if (s.total, s.suffix) == (total, suffix)}
        if len(numbers) < total:
            start = 1 if total in numbers else 0  # Some tools count from 1.
            absent = next(n for n in range(start, total + 1) if n not in numbers)
            raise MissingError(
                f"{output}: {total - len(numbers):,} of {total:,} shards missing, starting with "
                f"{output}-{absent:05d}-of-{total:05d}{suffix}. Was writing or copying cut short? "
                "Pass `partial=True` to read the rest anyway."
            )


def _without_lookalikes(files: list[str]) -> list[str]:
    """Leaves out what only has a shard's name, such as `NAME-00000-of-00008.idx`."""
    forms: dict[tuple[int, str, int], list[str]] = {}
    for file, shard in zip(files, map(Shard.of, files), strict=True):
        width = len(publish.final_path(file))  # Tells `-1-of-2` from `-00001-of-00002`.
        forms.setdefault((shard.total, shard.suffix, width), []).append(file)
    if len(forms) < 2:
        return files
    real = {file for alike in forms.values() if any(map(first_header, alike)) for file in alike}
    return [file for file in files if file in real] or files


def _as_published(files: list[str], entry: str) -> list[str]:
    """What `entry`, which matches `files`, stands for once every unfinished set is in place."""
    if storage.is_remote(entry):
        return files
    # The commands look at folders of photos through `find`, too.
    names = [entry, *(file for file in files if not file.lower().endswith(IMAGE_EXTENSIONS))]
    places: dict[str, str | None] = {}
    for output in {*names, *(Shard.of(name).output for name in names)}:
        if changes := publish.unfinished(output):
            # A name or a glob may choose among the shards. NAME, or their folder, takes them all.
            pattern, deeper = os.path.basename(entry), output.count("/") > entry.count("/")
            if deeper or not pattern or entry == output or _matches(output, pattern):
                pattern = "*"
            for path, place in changes.items():
                if (path == entry or _matches(path, pattern)) and not path.endswith(_SIDE_ENDING):
                    places[path] = place
    if not places:
        return files
    every = {file: file for file in files} | places
    return [place for _, place in sorted(every.items()) if place]


def _matches(path: str, pattern: str) -> bool:
    return fnmatchcase(os.path.basename(path), pattern)
