"""From what users type to the tar or Parquet files that they mean."""

import glob
import os
import re
from collections.abc import Sequence
from itertools import count

from feedline.errors import MissingError, UsageError
from feedline.io.paths import Paths, as_list, expand
from feedline.names import is_remote, without_query
from feedline.sources import splits

TAR_ENDINGS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
PARQUET_ENDINGS = (".parquet", ".parq", ".pq")

_BRACES = re.compile(r"\{(?:([0-9]{1,18})\.\.([0-9]{1,18})|([^{}]*,[^{}]*))\}")
_NUMBERED = re.compile(r"(.+)-([0-9]{1,9})-of-([0-9]{1,9})(?:[-.][^/]*)?")
_ENDINGS = TAR_ENDINGS + PARQUET_ENDINGS
_MOST_NAMES = 1_000_000


def find(paths: Paths, endings: tuple[str, ...], partial: bool = True) -> list[str]:
    """Of a folder or a glob, the files with these endings, if any have one."""
    files = []
    for entry in as_list(paths):
        names = expand_braces(entry)
        for name in names:
            # Asking a server for each of thousands would take minutes. Reading finds a missing one.
            listed = len(names) > 1 and is_remote(name) and "*" not in name
            found = [name] if listed else expand(name)
            found = with_endings(found, endings) or found
            folder = name.rstrip("/") + "/"
            splits.refuse_several(folder, [file for file in found if file.startswith(folder)])
            if not partial and found != [name]:
                _require_whole(found)
            files += found
    return files


def _require_whole(files: Sequence[str]) -> None:
    """Refuses a set like `train-00001-of-00008` that lacks a shard. Choosing some is fine."""
    sets: dict[tuple[str, str], set[int]] = {}
    for match in filter(None, map(_NUMBERED.fullmatch, files)):
        sets.setdefault((match[1], match[3]), set()).add(int(match[2]))
    for (start, total), numbers in sets.items():
        if len(numbers) < int(total):
            others = map(_NUMBERED.fullmatch, expand(f"{glob.escape(start)}-*-of-{total}*"))
            numbers |= {int(m[2]) for m in others if m and with_endings([m[0]], _ENDINGS)}
        if len(numbers) < int(total):
            absent = next(n for n in count(int(int(total) in numbers)) if n not in numbers)
            raise MissingError(
                f"{start}-{absent:0{len(total)}}-of-{total}: this shard is missing, and there are "
                f"only {len(numbers):,} of the {int(total):,}. Was the download cut short? Pass "
                "partial=True to read those."
            )


def with_endings(files: Sequence[str], endings: tuple[str, ...]) -> list[str]:
    return [file for file in files if without_query(file).lower().endswith(endings)]


def expand_braces(path: str) -> list[str]:
    """`{000..123}` and `{a,b}`, as a shell has them. A name that exists is taken as it is."""
    if os.path.lexists(path):
        return [path]
    names, at = [""], 0
    for match in _BRACES.finditer(path):
        first, last, words = match.groups()
        choices: Sequence = words.split(",") if words else range(int(first), int(last) + 1)
        if not 0 < len(names) * len(choices) <= _MOST_NAMES:
            raise UsageError(f"{path}: braces must stand for 1 to {_MOST_NAMES:,} files.")
        width = len(first) if first and first.startswith("0") else 0
        between, at = path[at : match.start()], match.end()
        names = [name + between + str(each).zfill(width) for name in names for each in choices]
    return [name + path[at:] for name in names]
