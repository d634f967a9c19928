"""Any rows of a table to typed columns, through pyarrow, with an error for each bad row."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs, Column
from feedline.errors import DataError
from feedline.tables.schema import FALSE, MISSING, TEXT, TRUE, Field, Schema

_LINE_ENDS = b"\n\r"


class Cells:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        dialect = schema.dialect
        self._codec = dialect.codec
        self._splitting = pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char='"' if dialect.quoting else False,
            newlines_in_values=dialect.quoting,
        )
        self._converting = self._convert({c: f.dtype for f in schema.fields for c in f.columns})
        self._ids = [str(column) for column in range(len(schema.names))]

    def parse(self, chunk: Chunk) -> Chunk:
        """Parses the rows in a chunk's `data`."""
        if (table := self._read(chunk.columns["data"], self._converting)) is None:
            chunk = chunk.fail(dict(self._sift(chunk.columns["data"], 0)))
            table = self._read(chunk.columns["data"], self._converting)
        holes: dict[int, DataError] = {}
        columns = {field.name: self._column(table, field, holes) for field in self._schema.fields}
        return Chunk({"key": chunk.columns["key"], **columns}, chunk.failures).fail(holes)

    def _convert(self, dtypes: dict[int, np.dtype]) -> Any:
        def arrow_type(dtype: np.dtype) -> Any:
            return pa.from_numpy_dtype(np.float32 if dtype == np.float16 else dtype)

        return pyarrow.csv.ConvertOptions(
            include_columns=[str(column) for column in dtypes],
            column_types={str(column): arrow_type(dtype) for column, dtype in dtypes.items()},
            null_values=_spaced(MISSING),
            true_values=_spaced([*TRUE, "1"]),
            false_values=_spaced([*FALSE, "0"]),
            decimal_point=self._schema.decimal,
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
            cells = self._schema.dialect.cells(row[0].decode(self._codec))
        except UnicodeError as error:
            return self._schema.dialect.undecodable(error)
        if len(cells) != (width := len(self._schema.names)):
            return f"this row has {len(cells)} cell(s), but the table has {width} columns."
        for field in self._schema.fields:
            for column in field.columns:
                if self._read(row, self._convert({column: field.dtype})) is None:
                    return self._schema.complaint(field, column, cells[column])
        return "this row cannot be read as CSV."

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
                    f'column "{self._schema.names[column]}" has no value. To fill such cells, pass '
                    f'defaults={{"{field.name}": 0}} or another value.'
                )
                for row in np.flatnonzero(missing).tolist():
                    holes.setdefault(row, DataError(reason))
        return np.ascontiguousarray(values.T) if field.vector else values[0]


def _spaced(words: Sequence[str]) -> list[str]:
    """Arrow passes over the space in `a, b` before a number, but not before a word."""
    return [space + word for word in words for space in ("", " ")]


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
