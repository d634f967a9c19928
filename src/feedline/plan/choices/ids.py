"""Which file an ID in a table means. Names are compared by their hashes, a block at a time."""

import os
import unicodedata
from collections.abc import Iterable

import numpy as np

from feedline.data.columns import Blobs
from feedline.errors import DataError, UsageError
from feedline.order.randomness import hashes
from feedline.plan import fields
from feedline.plan.tables import Table

_ROWS = 1 << 14
_CODEC = ("utf-8", "surrogateescape")


class Stems:
    """Each file's name less its folder and extension, and which of those an ID means."""

    def __init__(self, paths: Blobs) -> None:
        self.own, self._names = np.empty(len(paths), np.uint64), np.empty(len(paths), np.uint64)
        self._bare = True
        """Whether no name has an extension, as for the samples of WebDataset shards."""
        stored = np.argsort(paths.starts, kind="stable")
        for start in range(0, len(paths), _ROWS):
            data, starts, sizes = paths.take(rows := stored[start : start + _ROWS]).arrays
            block = Blobs(data[starts[0] : (starts + sizes).max()], starts - starts[0], sizes)
            if not (text := block.data.tobytes()).isascii() or b" " in text or b"\\" in text:
                block = _encoded(map(_text, block))
            block = _less_folders(block)
            self._names[rows] = hashes(block)
            self.own[rows] = hashes(_plain(short := _less_extensions(block)))
            self._bare &= np.array_equal(short.sizes, block.sizes)

    def of(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each ID's stem, and whether it has a folder."""
        stems, names = np.empty(len(ids), np.uint64), np.empty(len(ids), np.uint64)
        has_folder, has_dot = np.empty((2, len(ids)), bool)
        for start in range(0, len(ids), _ROWS):
            rows = slice(start, start + _ROWS)
            block = _less_folders(whole := _encoded(map(_text, ids[rows].tolist())))
            has_folder[rows] = block.starts > whole.starts
            has_dot[rows] = (short := _less_extensions(block)).sizes < block.sizes
            block = short if self._bare else block
            stems[rows], names[rows] = hashes(_plain(block)), hashes(block)
        if has_dot.any():  # It is an extension if a file has that name.
            order = np.argsort(self._names)
            firsts, counts = _find(names, self._names[order])
            del names
            stems[counts > 0] = self.own[order[firsts[counts > 0]]]
        return stems, has_folder


def rows_for(files: Table, table: Table, on: str) -> np.ndarray:
    """For each file, the row of `table` whose field `on` is its stem, its name or its path."""
    if (paths := files.names()) is None:
        raise UsageError(
            f"join() matches files by name, but {files.describe()} has no names. Put the table's "
            "rows in the order of its column(), with select(), and use zip()."
        )
    ids, stems = fields.column(table, on, "join()"), Stems(paths)
    own, (theirs, has_folder) = stems.own, stems.of(ids)
    del stems
    order = np.argsort(theirs)
    theirs = theirs[order]
    firsts, counts = _find(own, theirs)
    del own, theirs
    result = order.take(firsts, mode="clip") if len(order) else firsts
    for file in np.flatnonzero((counts != 1) | (len(ids) and has_folder[result])):
        path, candidates = os.fsdecode(paths[file]), order[firsts[file] :][: counts[file]]
        rows = [row for row in candidates if _agree(_text(path), _text(ids[row]))]
        if len(rows) != 1:
            example = f' Its first is "{_text(ids[0]):.80}".' if len(ids) and not rows else ""
            raise DataError(
                f'{path} needs exactly one row whose "{on}" names it, but {table.describe()} has '
                f"{len(rows)}.{example} Mend the table, or leave the file out with select()."
            )
        result[file] = rows[0]
    del order, firsts, counts
    names, of_row = hashes(paths), np.empty(len(ids), np.int64)
    of_row[result] = np.arange(len(result))
    for file in np.flatnonzero(names[of_row[result]] != names)[:1]:
        one, other = (os.fsdecode(paths[each]) for each in (file, of_row[result[file]]))
        raise DataError(
            f'"{on}" is "{ids[result[file]]}" in {table.describe()}, which could mean {one} or '
            f"{other}. Give their folders and extensions in that column."
        )
    return result


def _text(value: object) -> str:
    """One spelling for what Windows, macOS, a spreadsheet or a record makes of a name."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip().replace("\\", "/"))
    if isinstance(value, bytes):
        return _text(value.decode(*_CODEC))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _encoded(texts: Iterable[str]) -> Blobs:
    return Blobs.of([text.encode(*_CODEC) for text in texts])


def _find(wanted: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each value starts in a sorted array, and how often it is there."""
    order = np.argsort(wanted)  # Searching in order is several times quicker.
    firsts, counts = np.empty(len(wanted), np.int64), np.empty(len(wanted), np.int32)
    for start in range(0, len(order), _ROWS):
        rows = order[start : start + _ROWS]
        firsts[rows] = known.searchsorted(wanted[rows])
        counts[rows] = known.searchsorted(wanted[rows], "right") - firsts[rows]
    return firsts, counts


def _agree(path: str, given: str) -> bool:
    """Whether the folders, as far as both have any, are the same."""
    return all(
        a == b for a, b in zip(path.split("/")[-2::-1], given.split("/")[-2::-1], strict=False)
    )


def _last(names: Blobs, where: np.ndarray) -> np.ndarray:
    """The last of these bytes up to the end of each name, which may lie before its start."""
    places = np.append(-1, np.flatnonzero(where))
    return places[places.searchsorted(names.starts + names.sizes) - 1]


def _first(names: Blobs, where: np.ndarray) -> np.ndarray:
    """The first of these bytes from the start of each name on, which may lie past its end."""
    where = np.append(where, True)
    rises = np.append(np.flatnonzero(where[1:] > where[:-1]) + 1, len(where))
    return np.where(where[names.starts], names.starts, rises[rises.searchsorted(names.starts)])


def _starting_at(names: Blobs, starts: np.ndarray) -> Blobs:
    starts = np.maximum(starts, names.starts)
    return Blobs(names.data, starts, names.starts + names.sizes - starts)


def _less_folders(paths: Blobs) -> Blobs:
    return _starting_at(paths, _last(paths, paths.data == ord("/")) + 1)


def _less_extensions(names: Blobs) -> Blobs:
    sizes = _last(names, names.data == ord(".")) - names.starts
    return Blobs(names.data, names.starts, np.where(sizes > 0, sizes, names.sizes))


def _plain(stems: Blobs) -> Blobs:
    """Numbers less their leading zeros: a table's reader may have made 7 of `007`."""
    data, ends = stems.data, stems.starts + stems.sizes
    numbers = _first(stems, (data < ord("0")) | (data > ord("9"))) >= ends
    firsts = np.minimum(_first(stems, data != ord("0")), ends - 1)
    return _starting_at(stems, np.where(numbers, firsts, 0))
