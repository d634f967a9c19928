"""Refuses to pair files by position with rows or other files, where their names say otherwise."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from feedline.errors import UsageError
from feedline.names import name_of
from feedline.plan import fields
from feedline.plan.choices.ids import Stems
from feedline.plan.tables import Mapped, Table

_PROBES = 16
_FILE = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}(?:$|\?)")


def require_same_order(left: Table, right: Table) -> None:
    """Refuses to pair by position where names show that the rows belong together otherwise."""
    if len(left) < 2:
        return
    _require_ids_in_order(left, right)
    _require_ids_in_order(right, left)
    for other in _file_columns(right):
        for files in islice(_file_columns(left), 1):
            _require_paired("zip()", files, other)


def _require_ids_in_order(files: Table, table: Table) -> None:
    if table.has_functions or table.lists_files or not files.lists_files:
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
    stems = Stems(names)
    known = np.unique(stems.own)
    for name, first in columns.items():
        if not np.isin(stems.of(np.array(first, object))[0], known).all():
            continue
        given = fields.scan(table, name, "zip()", np.full(len(table), "", object))
        ids = stems.of(given)[0]
        if (ids != stems.own).any() and np.isin(known, ids).sum() > max(1, len(known) * 0.9):
            row = int((ids != stems.own).argmax())
            if str(given[row]):
                raise UsageError(
                    f'zip() pairs by position, but the column "{name}" of {table.describe()} names '
                    f"these files in another order: {os.fsdecode(names[row])} would get the row of "
                    f'"{given[row]}". Use join(table, on="{name}").'
                )


def _file_columns(table: Table) -> Iterator[tuple[str, list[str]]]:
    """The files that its samples come from, or else those that its fields name."""
    while isinstance(table, Mapped):
        table = table.parts[0]
    if (names := table.names()) is not None and _is_file(os.fsdecode(names[0])):
        yield table.describe(), list(map(os.fsdecode, names))
    elif not table.has_functions:
        for name, column in fields.read(table, np.arange(1)).columns.items():
            if name != "key" and isinstance(column, list) and column and _is_file(column[0]):
                blank = np.full(len(table), "", object)
                yield name, fields.scan(table, name, "zip()", blank).tolist()


def require_paired(where: str, columns: Mapping[str, Any]) -> None:
    """Refuses columns of paths that stand side by side, but whose names match in another order."""
    files = [(n, c) for n, c in columns.items() if n != "key" and len(c) > 1 and _is_file(c[0])]
    files.sort(key=lambda item: item[0] != "image")
    for other in files[1:]:
        _require_paired(where, files[0], other)


def _require_paired(where: str, one: tuple[str, Any], other: tuple[str, Any]) -> None:
    pairs = dict.fromkeys(zip(map(str, one[1]), map(str, other[1]), strict=True))
    left, right = [a for a, _ in pairs], [b for _, b in pairs]
    if not set(left).isdisjoint(right):  # Pairs within one set of files are chosen on purpose.
        return
    for own, theirs in zip(_readings(left), _readings(right), strict=True):
        rows = {stem: row for row, stem in enumerate(theirs)}
        shifts = {row: rows[stem] - row for row, stem in enumerate(own) if stem in rows}
        if len(rows) == len(set(own)) == len(pairs) < 2 * len(shifts):
            # One shift for all is the next frame, or numbers that start from 0 and from 1.
            if len(set(shifts.values())) == 1:
                return
            row = next(row for row, shift in shifts.items() if shift)
            raise UsageError(
                f"{where}: the files of {one[0]} and {other[0]} have matching names, but in "
                f"another order: {left[row]} would get {right[row]}, not {right[rows[own[row]]]}. "
                'Use image_pairs(image="folder", mask="folder"), which pairs files by name.'
            )


def _is_file(value: object) -> bool:
    return isinstance(value, str) and bool(_FILE.search(name_of(value)))


def _readings(paths: list[str]) -> Iterator[list[str]]:
    """What may tie each file to its partner, from the most of its path to the least."""
    start = os.path.commonprefix(paths).rfind("/") + 1  # noqa: RUF071
    yield (whole := stems_of([path[start:] for path in paths]))
    yield (short := less_suffix(whole))
    yield (own := [stem.rpartition("/")[2] for stem in short])
    yield [stem[::-1] for stem in less_suffix([stem[::-1] for stem in own])]


def stems_of(names: Iterable[str]) -> list[str]:
    """Less the extension, and in one Unicode form."""
    return [unicodedata.normalize("NFC", name.rpartition(".")[0] or name) for name in names]


def less_suffix(stems: list[str]) -> list[str]:
    """Less the ending that all of them share. That is never a whole stem, or a part of a number."""
    size = len(os.path.commonprefix([stem[:0:-1] for stem in stems]))  # noqa: RUF071
    joined = str.isdigit if stems[1:] else _same_kind  # One name alone shares all its letters.
    while size and any(joined(stem[-size - 1 :][:2]) for stem in stems):
        size -= 1
    return [stem[:-size] for stem in stems] if size else stems


def _same_kind(characters: str) -> bool:
    return characters.isdigit() or characters.isalpha()
