"""Pairs files with the rows of a table that name them."""

import os
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from feedline.data.columns import Blobs
from feedline.errors import DataError, UsageError
from feedline.plan import fields
from feedline.plan.tables import Table

_PROBES = 16


class _Stems:
    """Each file's name less its folder and extension, and which of those an ID means."""

    def __init__(self, names: Blobs) -> None:
        self.paths = [os.fsdecode(name) for name in names]
        by_name = {
            (name := path.rpartition("/")[2]): _plain(os.path.splitext(name)[0])
            for path in self.paths
        }
        self.own = [by_name[path.rpartition("/")[2]] for path in self.paths]
        self._by_name = by_name

    def of(self, ids: Iterable[object]) -> list[str]:
        names = (str(value).rpartition("/")[2] for value in ids)
        return [self._by_name.get(name) or _plain(name) for name in names]


def _plain(stem: str) -> str:
    """A table's reader may have made a number of `007`."""
    return stem.lstrip("0") or "0" if stem.isdigit() else stem


def require_same_order(files: Table, table: Table) -> None:
    """Refuses to pair by position where a column of `table` names these files in another order."""
    if len(table) < 2 or table.has_functions or table.gives_paths or not files.gives_paths:
        return
    probe = fields.read(table, np.arange(min(len(table), _PROBES)))
    columns = {
        name: list(column)
        for name, column in probe.columns.items()
        if probe.rows and name != "label" and (name != "key" or table.names() is not None)
        if isinstance(column, list | np.ndarray) and isinstance(column[0], str | int | np.integer)
    }
    if not columns or (names := files.names()) is None:
        return
    stems = _Stems(names)
    known = set(stems.own)
    for name, first in columns.items():
        if not known.issuperset(stems.of(first)):
            continue
        ids = stems.of(fields.scan(table, name, "zip()", np.full(len(table), "", object)))
        if ids != stems.own and len(known.intersection(ids)) > max(1, len(known) * 0.9):
            row = next(row for row, stem in enumerate(stems.own) if ids[row] != stem)
            if ids[row]:
                raise UsageError(
                    f'zip() pairs by position, but the column "{name}" of {table.describe()} names '
                    f"these files in another order: {stems.paths[row]} would get the row of "
                    f'"{ids[row]}". Use join(table, on="{name}").'
                )


def rows_for(files: Table, table: Table, on: str) -> np.ndarray:
    """For each file, the row of `table` whose field `on` is its stem, its name or its path."""
    if (names := files.names()) is None:
        raise UsageError(f"join() matches files by name, but {files.describe()} has no names.")
    stems, ids = _Stems(names), fields.scan(table, on, "join()").tolist()
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, stem in enumerate(stems.of(ids)):
        rows_of[stem].append(row)
    taken: dict[int, str] = {}
    result = []
    for path, stem in zip(stems.paths, stems.own, strict=True):
        rows = [row for row in rows_of[stem] if _agree(path, str(ids[row]))]
        if len(rows) != 1:
            raise DataError(
                f'{path} needs exactly one row whose "{on}" names it, but {table.describe()} has '
                f"{len(rows)}. Mend the table, or leave the file out with select()."
            )
        if taken.setdefault(rows[0], path) != path:
            raise DataError(
                f'"{on}" is "{ids[rows[0]]}" in {table.describe()}, which could mean '
                f"{taken[rows[0]]} or {path}. Give their folders and extensions in that column."
            )
        result += rows
    return np.array(result, np.int64)


def _agree(path: str, given: str) -> bool:
    """Whether the folders, as far as both have any, are the same."""
    return all(
        a == b for a, b in zip(path.split("/")[-2::-1], given.split("/")[-2::-1], strict=False)
    )
