"""Sets of files named `NAME-00000-of-00008`: finding all of one, and replacing one safely."""

import contextlib
import glob
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from feedline.errors import DataError, MissingError, UsageError
from feedline.io import paths as paths_module
from feedline.io import storage
from feedline.io.paths import Paths, expand
from feedline.records.sidefile import SideFile, side_path

_SHARD = re.compile(r"(.*)-([0-9]{1,9})-of-([0-9]{1,9})((?:\.[^/]*)?)", re.DOTALL)


class Shard(NamedTuple):
    """A file's place in its set. A file with any other name is a set of one."""

    output: str
    number: int
    total: int
    suffix: str = ""

    @classmethod
    def of(cls, path: str) -> "Shard":
        match = _SHARD.fullmatch(path)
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
        try:
            files += expand(entry)
        except MissingError:
            if not (found := shards_of(entry)):
                raise
            files += found
    return files, set(entries).intersection(files)


def shards_of(output: str) -> list[str]:
    """The files named as shards of `output`, in a set of any size."""
    folder, slash, name = output.rpartition("/")
    try:
        found = expand(f"{folder}{slash}{glob.escape(name)}-*-of-*")
    except MissingError:
        return []
    names = ((path, Shard.of(path.rpartition("/")[2])) for path in found)
    return [path for path, shard in names if shard.output == name]


def check_whole(files: Sequence[str]) -> None:
    """Refuses files of a set that lacks a shard. Choosing some of a whole set is fine."""
    sets: dict[tuple[str, str], dict[int, set[int]]] = {}
    for shard in map(Shard.of, files):
        totals = sets.setdefault((shard.output, shard.suffix), {})
        totals.setdefault(shard.total, set()).add(shard.number)
    for (output, suffix), totals in sets.items():
        if len(totals) > 1:
            raise DataError(
                f"{output}: these files belong to sets of {' and '.join(map(str, sorted(totals)))} "
                "shards. Delete the older set, or pass `partial=True` to read them all."
            )
        [(total, numbers)] = totals.items()
        if len(numbers) < total:
            others = map(Shard.of, shards_of(output))
            numbers |= {s.number for s in others if (s.total, s.suffix) == (total, suffix)}
        if len(numbers) < total:
            start = 1 if total in numbers else 0  # Some tools count from 1.
            absent = next(n for n in range(start, total + 1) if n not in numbers)
            raise MissingError(
                f"{output}: {total - len(numbers):,} of {total:,} shards missing, starting with "
                f"{output}-{absent:05d}-of-{total:05d}{suffix}. Was writing or copying cut short? "
                "Pass `partial=True` to read the rest anyway."
            )


def check_output(path: paths_module.PathLike) -> str:
    output = paths_module.normalize(path)
    if storage.is_remote(output):
        raise UsageError(
            f"{output}: records can only be written to local paths. Upload them after."
        )
    if os.path.isdir(output) or not os.path.basename(output):
        raise UsageError(
            f"{output} is a folder. Give a name in it: {os.path.join(output, 'train')}"
        )
    if os.path.exists(output) and not os.path.isfile(output):
        raise UsageError(f"{output} is a device or a pipe, but records need a regular file.")
    return output


class Staging:
    """A hidden folder beside the output, where files wait until all of them are complete."""

    def __init__(self, output: str) -> None:
        self._output = os.path.join(os.getcwd(), output)  # The working folder may change.
        parent, name = os.path.split(self._output)
        self._stem = os.path.join(parent, f".{name}.partial-")
        self.folder = self._stem + os.urandom(4).hex()
        os.makedirs(self.folder)

    def clear_leftovers(self) -> None:
        """Removes what killed writers of this output left. A live one then fails, and loudly."""
        for folder in glob.glob(glob.escape(self._stem) + "[0-9a-f]" * 8):
            if folder != self.folder:
                shutil.rmtree(folder, ignore_errors=True)

    def path(self, name: object) -> str:
        return os.path.join(self.folder, str(name))

    def publish(self, targets: Sequence[str], side: SideFile | None) -> None:
        """Gives `path(0)`, `path(1)` and so on their final names, in place of any earlier output.

        All old files go before any new one comes, so a kill at any moment leaves part of one set,
        which readers refuse, and never a mix of two.
        """
        parent = os.path.dirname(self._output)
        targets = [os.path.join(parent, os.path.basename(target)) for target in targets]
        moves = [(self.path(number), target) for number, target in enumerate(targets)]
        if side is not None:
            with open(self.path("side"), "w", encoding="ascii") as file:
                file.write(side.dumps())
            moves.insert(0, (self.path("side"), side_path(self._output)))
        for source, _ in moves:
            sync(source)
        # Listing the folder for each of many single files would take quadratic time.
        alone = targets == [self._output] and not os.path.exists(side_path(self._output))
        old = [self._output] if alone else earlier_output(self._output)
        for path in [*old, *map(side_path, {self._output, *old})]:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
        for source, target in moves:
            os.replace(source, target)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def sync(path: str) -> None:
    """Waits for the disk, so that a power cut cannot leave a final name on an unfinished file."""
    with open(path, "rb") as file:
        os.fsync(file.fileno())


def earlier_output(output: str) -> list[str]:
    """The files that writing shards of `output` replaces."""
    shards = [path for path in shards_of(output) if not Shard.of(path).suffix]
    return [output, *shards] if os.path.isfile(output) else shards
