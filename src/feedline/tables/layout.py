"""Works out from its first rows how a table or a list is laid out.

1. The delimiter is the one that splits the most rows, and then the most alike.
2. A row is a header if it has a word above a column of values, or the names that `columns` asks
   for. It is data if it has values there, or a cell that recurs below.
3. Rows that do not fit the table are a title if a header follows them.
4. The decimal mark is a comma if numbers are written with that and never with a point.
"""

import re
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from feedline.arguments import choice
from feedline.errors import DataError, UsageError
from feedline.io import sniff
from feedline.io.lines import Dialect

ColumnId = str | int
Columns = Mapping[str, ColumnId | Sequence[ColumnId]]
Row = list[str]

NUMBER = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")
MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N")
"""Cells that hold no number."""
PADDING = " \t\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\ufeff"
"""With the byte order marks that `cat` leaves inside a file."""

_TOP_ROWS, _TOP_BYTES, _MOST_COLUMNS = 100, 1 << 20, 1 << 18
_QUOTED = r'"((?:[^"]++|"")*+)"'
_ROW = re.compile(rf'(?:[^"\n]++|(?<![^\s,;|]){_QUOTED}(?![^\s,;|])|")+')
_WORD = re.compile(rf"{_QUOTED}(?!\S)|(\S+)")
_COMMA_NUMBER = re.compile(r"[-+]?[0-9]++,[0-9]++(?:[eE][-+]?[0-9]++)?")
_VALUE = re.compile(rf"{NUMBER.pattern}|{_COMMA_NUMBER.pattern}|(?i:nan|-?inf|true|false)")


def top_rows(
    path: str, pieces: Generator[bytes, None, None], dialect: Dialect, most: int = _TOP_ROWS
) -> dict[int, str]:
    """The first rows that are not blank, by line."""
    text, count = bytearray(), 0
    with closing(pieces):
        blocks = replace(dialect, delimiter=None, quoting=False).split(path, pieces)
        for line in chain.from_iterable(block.rows for block in blocks):
            text += line.rstrip(b"\r\n") + b"\n"
            count += line.lstrip(b" \t\r\n,;|")[:1] not in b"#"
            if count == most or (len(text) > _TOP_BYTES and count > 2):
                break
    sniff.refuse_other_format(path, bytes(text))
    top, rows, number, done = text.decode(dialect.codec, "surrogateescape"), {}, dialect.skip + 1, 0
    for row in re.finditer(".+" if dialect.quoting is False else _ROW, top):
        number, done = number + top.count("\n", done, row.start()), row.start()
        if row[0].strip(PADDING + (dialect.delimiter or ",;|")):
            rows[number] = row[0]
    return rows


class Layout:
    """Arguments that are None are worked out. `columns` is as the user gave it."""

    _delimiters = ",;\t| "

    def __init__(
        self,
        path: str,
        top: dict[int, str],
        dialect: Dialect,
        header: bool | None,
        decimal: str | None,
        columns: Any,
        verbatim: bool = False,
    ) -> None:
        if not isinstance(header, bool | None):  # In pandas, header=0 means that there is one.
            raise UsageError(f"header must be True or False, not {header!r}. See also `skip`.")
        if dialect.delimiter is not None and not re.fullmatch('[^"\r\n\0]', f"{dialect.delimiter}"):
            raise UsageError(f"delimiter must be one character, not {dialect.delimiter!r}.")
        self.path, self.dialect, self.width = path, dialect, 0
        self._chosen = chosen = chosen_columns(columns)
        self.padding = "" if verbatim else PADDING
        body = uncommented(top)[:_TOP_ROWS]
        if dialect.delimiter == " ":  # Single spaces may stand around empty cells, under a header.
            self.width = 0 if header is False else len(self._words(body[0]))
        self.delimiter = dialect.delimiter or self._find_delimiter(body)
        self.dialect = replace(dialect, delimiter=self.delimiter)
        rows = list(map(self.cells, body))
        self.width, self.fewest_cells = usual, filled = _usual(len, rows), _usual(_filled, rows)
        if not (lines := [*islice((n for n in top if not self.is_comment(top[n])), _TOP_ROWS)]):
            raise DataError(f"{path}: this file has only comments.")
        rows = [[cell.strip() for cell in self.cells(top[line].rstrip(" "))] for line in lines]
        start = 0 if header is False else self._title_rows(rows, lines, filled, usual)
        self.line, first, below = lines[start], rows[start], rows[start + 1 :]
        self.where, self.first_row = f"{path}:{self.line}", top[self.line]
        if len(first) > _MOST_COLUMNS:
            raise DataError(f"{self.where}: this row is past the limit of 262,144 columns.")
        self.header = self._has_header(first, below) if header is None else header
        if self.header and re.search("[\udc80-\udcff]", self.first_row):
            raise DataError(f"{self.where}: {dialect.undecodable('invalid bytes in the header')}")
        if self.header and len(first) < filled:
            raise DataError(
                f"{self.where}: the header {show(first)} has fewer names than the rows have cells "
                f"({filled}). Add the missing name, or pass skip={self.line} to leave it out, with "
                "header=False if no other header follows. Otherwise check delimiter=."
            )
        self.sample = below if self.header else rows
        asked = [int(c) + 1 for c in chosen if hasattr(c, "__index__")] or [len(chosen)]
        used = max(min(usual, max(*asked, *map(_filled, rows))), _filled(first))
        self.names = first if self.header else [""] * used
        self.width, self.spare = len(self.names), max(usual - len(self.names), 0)
        self._places: dict[str, list[int]] = {}
        for number, name in enumerate(first if self.header else ()):
            self._places.setdefault(name, []).append(number)
        self.fewest_cells = _filled(first) if self.header else self.width
        self.decimal = choice("decimal", decimal or self._find_decimal(), (".", ","))
        # Whoever quotes a delimiter, or doubles a quote, writes quotes on purpose.
        quoted = [cell for text in body if "\n" not in text for cell in re.findall(_QUOTED, text)]
        on_purpose = any(self.delimiter in cell or '""' in cell for cell in quoted)
        self.doubts_quotes = dialect.quoting is None and not on_purpose

    def cells(self, row: str, delimiter: str | None = None) -> Row:
        """One row's cells, without the padding outside quotes: at most one past the limit."""
        row, delimiter = row.rstrip("\r\n"), delimiter or self.delimiter
        if delimiter == " " and ("\t" in row or '"' in row or row.count(" ") + 1 != self.width):
            return self._words(row)
        if self.dialect.quoting is False or '"' not in row:
            return [cell.strip(self.padding) for cell in row.split(delimiter, _MOST_COLUMNS)]
        # Python's `csv` would do, but for its limit on a cell's size, which is global.
        end, padding = re.escape(delimiter), self.padding.replace(delimiter, "")
        cell = f"(?:[{padding}\0]*+{_QUOTED})?([^{end}]*){end}"
        parts = islice(re.finditer(cell, row + delimiter), _MOST_COLUMNS + 1)
        return [
            p[2].strip(padding) if p[1] is None else p[1].replace('""', '"') + p[2].rstrip(padding)
            for p in parts
        ]

    def fits(self, cells: Row) -> bool:
        return len(cells) >= self.fewest_cells and not any(cells[self.width :])

    def find(self, column: Any) -> int:
        """The number of the column that the user means."""
        if hasattr(column, "__index__") and -self.width <= column < self.width:
            return int(column) % self.width
        if len(found := self._places.get(column, []) if isinstance(column, str) else []) == 1:
            return found[0]
        problem = f"there are {len(found)} columns" if found else "there is no column"
        raise DataError(
            f"{self.where}: {problem} {column!r} among {self.show()}. "
            "columns= takes names, or numbers from 0. Otherwise check header=, skip= or delimiter=."
        )

    def show(self) -> str:
        """The columns, in words for a message."""
        cells = chain(next(iter(self.sample), []), [""] * self.width)
        pairs = enumerate(zip(self.names[:30], cells, strict=False))
        shown = [f"{name or n!r:.60} (such as {cell!r:.60})" for n, (name, cell) in pairs]
        return ", ".join(shown + ["..."] * (self.width > 30))

    def text(self, row: bytes) -> str:
        return row.decode(self.dialect.codec, "surrogateescape").lstrip("\ufeff")

    def _words(self, row: str) -> Row:
        if self.dialect.quoting is False or '"' not in row:
            return row.lstrip("\ufeff").split(None, _MOST_COLUMNS)
        return [word or quoted.replace('""', '"') for quoted, word in _WORD.findall(row)]

    def is_value(self, cell: str) -> bool:
        return bool(_VALUE.fullmatch(cell))

    def is_comment(self, text: str) -> bool:
        """`#ff0000,red` and `#,name` are rows, if the table has two columns."""
        prose = self.delimiter == " " and text[:2] == "# "
        return prose or (text[:1] == "#" and not self.fits(self.cells(text)))

    def is_header(self, text: str) -> bool:
        cells = [cell.strip() for cell in self.cells(text)]
        return self.header and cells[: _filled(cells)] == self.names[: _filled(self.names)]

    def _fit(self, body: list[str], delimiter: str) -> tuple:
        """How well a delimiter reads the rows. The first item says whether it does at all."""
        rows = [self.cells(text, delimiter) for text in body]
        widths, last = list(map(len, rows)), [cell for row in rows[-5:] for cell in row[:100]]
        usual, values = _usual(len, rows), sum(map(self.is_value, last)) / len(last)
        if delimiter == " ":  # Sentences have spaces too, so this needs numbers as well.
            return usual > 1 and values > (0 if len(set(widths)) == 1 else 0.5), 0
        return usual > 1, len(rows) - widths.count(1), widths.count(usual), values

    def _find_delimiter(self, body: list[str]) -> str:
        fits = {d: self._fit(body, d) for d in self._delimiters if d in "".join(body) + " "}
        return max((d for d in fits if fits[d][0]), key=fits.__getitem__, default=",")

    def _names_columns(self, row: Row, below: list[Row]) -> bool | None:
        """Whether a row is a header, or None if nothing shows it."""
        if (names := {c for c in self._chosen if isinstance(c, str)}) and names <= set(row):
            return True
        below = [other for other in below if other != row]
        values = recurs = False
        for n, name in enumerate(row):
            cells = [other[n] for other in below if n < len(other) and other[n] not in MISSING]
            if name not in MISSING and 2 * sum(map(self.is_value, cells[:9])) > len(cells[:9]):
                if not self.is_value(name):
                    return True
                values = True
            recurs |= name in cells
        names_of_pandas = [str(n) for n in range(len(row) - row.count(""))]
        if list(filter(None, row)) == names_of_pandas and (len(row) > 2 or not recurs):
            return True
        return False if values or recurs else None

    def _title_rows(self, rows: list[Row], lines: list[int], filled: int, usual: int) -> int:
        gaps = [*(np.diff(lines) > 1), False, False]
        apart = int(gaps[0] and not gaps[1])  # A blank line follows the first row alone.
        fits = (n for n, row in enumerate(rows) if filled <= _filled(row) <= usual)
        start = next((n for n in fits if n >= apart and rows[n][0][:1] != "#"), 0)
        header = start and self._names_columns(rows[start], rows[start + 1 :])
        # Among words alone, a row that is one cell short could be the header itself.
        short = _filled(rows[0]) < filled - 1 or 1 == _filled(rows[0]) < len(rows[0])
        if header is None and (gaps[start - 1] or short):
            header = all(_filled(row) < filled for row in rows[:start])
        return start if header else 0

    def _has_header(self, first: Row, below: list[Row]) -> bool:
        header = self._names_columns(first, below)
        if header is False or (header is None and first[0][:2] == "# "):
            raise DataError(
                f"{self.where}: {show(first)} does not look like a header. Pass header=False if it "
                f"is data, skip={self.line} if it is a comment, or header=True if it is the header."
            )
        return True

    def _find_decimal(self) -> str:
        cells = [] if self.delimiter == "," else list(chain.from_iterable(self.sample))
        commas = list(filter(_COMMA_NUMBER.fullmatch, cells))
        thousands = all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
        return "." if thousands or any("." in c and NUMBER.fullmatch(c) for c in cells) else ","


def uncommented(top: dict[int, str]) -> list[str]:
    return [text for text in top.values() if text[0] != "#"] or list(top.values())


def is_several(columns: Any) -> bool:
    return isinstance(columns, Iterable) and not isinstance(columns, str)


def chosen_columns(columns: Any) -> list[Any]:
    parts = columns.values() if isinstance(columns, Mapping) else columns or ()
    return [column for part in parts for column in (part if is_several(part) else [part])]


def show(cells: Sequence[str]) -> str:
    return f"[{', '.join([repr(cell[:60]) for cell in cells[:30]] + ['...'] * (len(cells) > 30))}]"


def _usual(measure: Callable[[Row], int], rows: list[Row]) -> int:
    """The commonest size of the rows below the top, or of two the larger."""
    sizes = list(map(measure, rows[len(rows) // 4 :]))
    return max(sorted(set(sizes), reverse=True), key=sizes.count)


def _filled(row: Row) -> int:
    """The number of cells, less the empty ones at the end."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1]), 0)
