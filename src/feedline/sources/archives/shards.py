"""From what users type to the tar or Parquet files that they mean."""

import os
import re
from collections.abc import Sequence

from feedline.errors import UsageError
from feedline.io.paths import Paths, as_list, expand
from feedline.names import is_remote
from feedline.sources import splits

TAR_ENDINGS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
PARQUET_ENDINGS = (".parquet", ".parq", ".pq")

_BRACES = re.compile(r"\{(?:([0-9]{1,18})\.\.([0-9]{1,18})|([^{}]*,[^{}]*))\}")
_MOST_NAMES = 1_000_000


def find(paths: Paths, endings: tuple[str, ...]) -> list[str]:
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
            files += found
    return files


def with_endings(files: Sequence[str], endings: tuple[str, ...]) -> list[str]:
    places = (file.partition("?")[0] if is_remote(file) else file for file in files)
    return [f for f, place in zip(files, places, strict=True) if place.lower().endswith(endings)]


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
