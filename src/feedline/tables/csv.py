"""Tables of delimited text: the header, and which columns make which field."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import Any, TypeGuard

from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs
from feedline.errors import DataError, UsageError
from feedline.io import compression
from feedline.io.lines import MOST_COLUMNS, Block, Dialect
from feedline.io.record_files import Parser
from feedline.tables.csv_types import Typing
from feedline.tables.schema import Schema
from feedline.tables.text import TextFormat

ColumnId = str | int
Columns = Sequence[ColumnId] | Mapping[str, ColumnId | Sequence[ColumnId]]

_GLANCE = 50  # Rows that show whether the first one has the table's shape.
_DELIMITERS = ",;\t|"


class CsvFormat(TextFormat):
    name = "csv"

    def __init__(
        self,
        paths: Sequence[str],
        dialect: Dialect,
        limit: int,
        *,
        header: bool,
        columns: Any,
        defaults: Any,
        dtypes: Any,
        decimal: str,
    ) -> None:
        super().__init__(dialect)
        if columns is not None and not isinstance(columns, Mapping):
            columns = list(columns) if _is_several(columns) else [columns]
        self._header = header
        self._path, line, top = self._glance(paths, limit)
        where = f"{self._path}:{line}"
        self._check_shape(where, line, top, chosen=columns is not None)
        self._names = self._name_columns(where, top[0], columns)
        self.identity = (dialect.skip, self._names if header else None)
        fields = self._choose(where, columns)
        guessed = header and columns is None
        self._typing = Typing(where, self._names, fields, defaults, dtypes, decimal, guessed)

    def blocks(self, path: str, pieces: Iterable[bytes]) -> Iterator[Block]:
        blocks = super().blocks(path, pieces)
        if self._header and (first := next(blocks, None)):
            rows, lines, offset = first
            names = self._cells(f"{path}:{lines[0]}", rows[0])
            if names != self._names:
                raise DataError(
                    f"{path}:{lines[0]}: the header is {_show(names)}, but that of {self._path} "
                    f"was {_show(self._names)}. Every file needs the same header."
                )
            if len(rows) > 1:
                yield Block(rows[1:], lines[1:], offset)
        yield from blocks

    def parser(self, sample: Callable[[], Chunk]) -> Parser:
        return partial(_parse, self._typing.schema(self.dialect, sample()))

    def _cells(self, where: str, row: bytes) -> list[str]:
        try:
            return [cell.strip() for cell in self.dialect.cells(row.decode(self.dialect.codec))]
        except UnicodeError as error:
            raise DataError(f"{where}: {self.dialect.undecodable(error)}") from error

    def _glance(self, paths: Sequence[str], limit: int) -> tuple[str, int, list[list[str]]]:
        """The first file that has rows, the line of its first row, and its top rows' cells."""
        for path in paths:
            with closing(compression.pieces(path, limit)) as pieces:
                if block := next(self.dialect.split(path, pieces), None):
                    line = int(block.numbers[0])
                    below = (row.decode(self.dialect.codec, "replace") for row in block.rows[1:])
                    first = self._cells(f"{path}:{line}", block.rows[0])
                    return path, line, [first, *map(self.dialect.cells, islice(below, _GLANCE))]
        after = f" after the {self.dialect.skip} lines to skip" if self.dialect.skip else ""
        raise DataError(f"{paths[0]}: this file has no rows{after}.")

    def _check_shape(self, where: str, line: int, top: list[list[str]], chosen: bool) -> None:
        """Refuses a first row that is a title, or that has another delimiter."""
        first, widths = top[0], Counter(map(len, top[1:]))
        if len(first) > MOST_COLUMNS:
            raise DataError(f"{where}: this row is past the limit of {MOST_COLUMNS:,} columns.")
        other = max(_DELIMITERS.replace(str(self.dialect.delimiter), ""), key="".join(first).count)
        delimited = "".join(first).count(other) >= max(1, len(first) - 1)
        if delimited and not chosen:
            raise DataError(
                f"{where}: this row splits into {_show(first)}. Pass delimiter={other!r}, or "
                "name the columns with `columns` if that is right."
            )
        if widths and 2 * widths[len(first)] < widths.total():
            width = widths.most_common(1)[0][0]
            title = next(row for row, cells in enumerate(top) if len(cells) == width)
            raise DataError(
                f"{where}: this row has {len(first)} cell(s), {_show(first)}, but most rows below "
                f"have {width}. If the table starts further down, pass the number of lines above "
                f"it, such as skip={line + title - 1}. Otherwise check `delimiter`."
            )

    def _name_columns(self, where: str, first: list[str], columns: Columns | None) -> list[str]:
        if self._header:
            return first
        if not isinstance(columns, list) or not all(isinstance(c, str) for c in columns):
            return [str(number) for number in range(len(first))]
        if len(columns) != len(first):
            raise DataError(
                f"{where}: `columns` names {len(columns)} columns, but this row has {len(first)}: "
                f"{_show(first)}. Check `delimiter`, or choose columns by number, as in "
                'columns={"label": 0}.'
            )
        return list(columns)

    def _choose(self, where: str, columns: Columns | None) -> dict[str, int | list[int]]:
        """The column, or the list of columns, of each field."""
        places: dict[str, list[int]] = {}
        for number, name in enumerate(self._names):
            places.setdefault(name, []).append(number)

        def find(column: Any) -> int:
            if hasattr(column, "__index__") and -len(self._names) <= column < len(self._names):
                return int(column) % len(self._names)
            found = places.get(column, []) if isinstance(column, str) else []
            if len(found) == 1:
                return found[0]
            problem = f"there are {len(found)} columns" if found else "there is no column"
            raise DataError(
                f"{where}: {problem} {column!r} among {_show(self._names)}. `columns` takes names, "
                "or numbers from 0. If that is not the header, check `header`, `skip` and "
                "`delimiter`."
            )

        fields: dict[str, int | list[int]]
        if columns is None:
            fields = {name: find(name) for name in self._names if name}
        elif isinstance(columns, Mapping):
            fields = {
                name: [find(c) for c in chosen] if _is_several(chosen) else find(chosen)
                for name, chosen in columns.items()
            }
        else:
            fields = {self._names[number] or str(number): number for number in map(find, columns)}
        if "key" in fields:
            raise UsageError(
                f'{where}: "key" is the field that says where a sample came from. Give the column '
                'another name, as in columns={"id": "key", ...}.'
            )
        if not fields or [] in fields.values():
            raise UsageError("`columns` must give at least one column for each field.")
        return fields


def _parse(schema: Schema, chunk: Chunk) -> Chunk:
    rows = chunk.columns["data"]
    assert isinstance(rows, Blobs)
    if fields := schema.read_plain(rows):
        return Chunk({"key": chunk.columns["key"], **fields}, chunk.failures)
    from feedline.tables.cells import Cells  # It imports pyarrow.

    return Cells(schema).parse(chunk)


def _is_several(columns: Any) -> TypeGuard[Iterable]:
    return isinstance(columns, Iterable) and not isinstance(columns, str)


def _show(cells: Sequence[str]) -> str:
    shown = chain((repr(cell[:60]) for cell in cells[:30]), ["..."] if len(cells) > 30 else [])
    return f"[{', '.join(shown)}]"
