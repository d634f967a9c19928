"""Rows of a table to typed columns, through pyarrow.

Every column's type is fixed beforehand, so a row's result never depends on the rows beside it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from feedline.chunk import Chunk
from feedline.columns import Blobs, Column
from feedline.errors import DataError
from feedline.formats.lines import Dialect

TEXT = np.dtype(str)
MISSING = ("", " ", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N")
"""Cells that hold no number."""

_LINE_ENDS = b"\n\r"


@dataclass(frozen=True)
class Field:
    name: str
    columns: tuple[int, ...]
    vector: bool
    dtype: np.dtype
    default: Any
    """For a missing cell. With None, a missing number is an error."""


class Cells:
    """Reads `fields` from rows whose columns have these `names`."""

    def __init__(
        self, dialect: Dialect, decimal: str, names: Sequence[str], fields: Sequence[Field]
    ) -> None:
        self._dialect = dialect
        self._decimal = decimal
        self._names = names
        self._fields = fields
        self._codec = dialect.codec
        self._splitting = pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char='"' if dialect.quoting else False,
            newlines_in_values=dialect.quoting,
        )
        self._converting = self._convert({c: f.dtype for f in fields for c in f.columns})
        self._ids = [str(column) for column in range(len(names))]

    def __call__(self, chunk: Chunk) -> Chunk:
        """Parses the rows in a chunk's `data`."""
        if (table := self._read(chunk.columns["data"], self._converting)) is None:
            chunk = chunk.fail(dict(self._sift(chunk.columns["data"], 0)))
            table = self._read(chunk.columns["data"], self._converting)
        holes: dict[int, DataError] = {}
        columns = {field.name: self._column(table, field, holes) for field in self._fields}
        return Chunk({"key": chunk.columns["key"], **columns}, chunk.failures).fail(holes)

    def _convert(self, dtypes: dict[int, np.dtype]) -> Any:
        def arrow_type(dtype: np.dtype) -> Any:
            return pa.from_numpy_dtype(np.float32 if dtype == np.float16 else dtype)

        return pyarrow.csv.ConvertOptions(
            include_columns=[str(column) for column in dtypes],
            column_types={str(column): arrow_type(dtype) for column, dtype in dtypes.items()},
            null_values=MISSING,
            decimal_point=self._decimal,
        )

    def _read(self, rows: Any, converting: Any) -> Any:
        """A table with a row for each of `rows`, or None if any of them is bad."""
        try:
            text = _joined(rows)
            if self._codec != "utf-8":
                text = np.frombuffer(str(text.data, self._codec).encode(), np.uint8)
            # Arrow's own threads release the buffer, which must not need the interpreter. The
            # blank line stops Arrow from taking the first row's start for a byte order mark.
            buffer = pa.allocate_buffer(len(text) + 1)
            content = np.frombuffer(buffer, np.uint8)
            content[0], content[1:] = _LINE_ENDS[0], text
            reading = pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=self._ids
            )
            table = pyarrow.csv.read_csv(buffer, reading, self._splitting, converting)
        except (pa.ArrowInvalid, UnicodeError):
            return None
        return table if table.num_rows == len(rows) else None

    def _sift(self, rows: Any, first: int) -> Iterator[tuple[int, DataError]]:
        """Finds the bad ones among rows that have some. Arrow says only that one is there."""
        if len(rows) == 1:
            yield first, DataError(self._diagnose(rows))
            return
        middle = len(rows) // 2
        for start, half in ((0, rows[:middle]), (middle, rows[middle:])):
            if self._read(half, self._converting) is None:
                yield from self._sift(half, first + start)

    def _diagnose(self, row: Blobs) -> str:
        try:
            cells = self._dialect.cells(row[0].decode(self._codec))
        except UnicodeError as error:
            return self._dialect.undecodable(error)
        if len(cells) != len(self._names):
            return f"this row has {len(cells)} cells, but the table has {len(self._names)} columns."
        for field in self._fields:
            for column in field.columns:
                if self._read(row, self._convert({column: field.dtype})) is None:
                    return self.complaint(field, column, cells[column])
        return "this row cannot be read as CSV."

    def complaint(self, field: Field, column: int, cell: str) -> str:
        """Why a cell is not of its field's type, and the argument that may help."""
        other = "," if self._decimal == "." else "."
        try:
            float(cell.replace(self._decimal, "."))
            advice = f'For fractions or large numbers, pass dtypes={{"{field.name}": "float64"}}.'
        except ValueError:
            advice = f'To read it as text, pass dtypes={{"{field.name}": str}}.'
            if other in cell and self._decimal not in cell:
                advice = f'If "{other}" is the decimal mark, pass decimal="{other}". {advice}'
        name = self._names[column]
        return f'column "{name}" holds {cell[:60]!r}, which is not {field.dtype}. {advice}'

    def _column(self, table: Any, field: Field, holes: dict[int, DataError]) -> Column:
        if field.dtype == TEXT:
            parts = [table.column(str(column)).to_pylist() for column in field.columns]
            if field.default:
                parts = [[cell or field.default for cell in part] for part in parts]
            return list(map(list, zip(*parts, strict=True))) if field.vector else parts[0]
        values = np.empty((len(field.columns), table.num_rows), field.dtype)
        for out, column in zip(values, field.columns, strict=True):
            cells = table.column(str(column)).combine_chunks()
            if not cells.null_count:
                out[:] = cells.to_numpy(zero_copy_only=False)
                continue
            missing = cells.is_null().to_numpy(zero_copy_only=False)
            out[~missing] = cells.drop_null().to_numpy(zero_copy_only=False)
            out[missing] = field.default or 0
            if field.default is None:
                reason = (
                    f'column "{self._names[column]}" has no value. To fill such cells, pass '
                    f'defaults={{"{field.name}": 0}} or another value.'
                )
                for row in np.flatnonzero(missing).tolist():
                    holes.setdefault(row, DataError(reason))
        return np.ascontiguousarray(values.T) if field.vector else values[0]


def _joined(rows: Blobs) -> np.ndarray:
    """The rows end to end, each with a line end."""
    starts, ends = rows.starts, rows.starts + rows.sizes
    if len(rows) and (starts[1:] == ends[:-1]).all():
        last_bytes = rows.data[ends[:-1] - 1]
        if ((last_bytes == _LINE_ENDS[0]) | (last_bytes == _LINE_ENDS[1])).all():
            return rows.data[starts[0] : ends[-1]]
    data = rows.data.data
    bounds = zip(starts.tolist(), ends.tolist(), strict=True)
    return np.frombuffer(b"\n".join([data[start:end] for start, end in bounds]), np.uint8)
