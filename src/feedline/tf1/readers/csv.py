"""`decode_csv`. Its dialect is stricter than that of `feedline.csv`, and a record is a line."""

import re
from collections.abc import Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np

from feedline._native import tf1 as native
from feedline.data.columns import Blobs
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import as_array, as_blobs
from feedline.tf1.graph.conversion import convert_to_tensor, typed
from feedline.tf1.graph.dtypes import DType
from feedline.tf1.graph.nodes import Operation, Tensor, Trait
from feedline.tf1.ops.strings import to_numbers

_LETTERS = {
    dtypes.int32: "i",
    dtypes.int64: "l",
    dtypes.float32: "f",
    dtypes.float64: "f",
    dtypes.string: "s",
}
_QUOTED = re.compile(rb'"((?:[^"]|"")*+)"')


def _fields(record: bytes, delimiter: bytes, quotes: bool, limit: float) -> list[bytes]:
    fields, at = list[bytes](), 0
    while record and at <= len(record) and len(fields) < limit:
        if quotes and record.startswith(b'"', at):
            if not (match := _QUOTED.match(record, at)):
                raise ValueError("Quoted field has to end with quote followed by delim or end")
            field, end = match[1].replace(b'""', b'"'), match.end()
            if record[end : end + 1] not in (b"", delimiter):
                raise ValueError("Quote inside a string has to be escaped by another quote")
        else:
            end = found if (found := record.find(delimiter, at)) >= 0 else len(record)
            field = record[at:end]
            if b"\n" in field or b"\r" in field or (quotes and b'"' in field):
                raise ValueError("Unquoted fields cannot have quotes/CRLFs inside")
        fields.append(field)
        at = end + 1
    return fields


def _columns(records: Blobs, delimiter: bytes, quotes: bool, width: int, select: Any) -> list:
    """The fields of each wanted column."""
    limit = np.inf if select is None else select[-1] + 1
    rows = [_fields(record, delimiter, quotes, limit) for record in records]
    if select is not None:
        rows = [[row[column] for column in select if column < len(row)] for row in rows]
    for index, row in enumerate(rows):
        if len(row) != width:
            raise ValueError(f"Expect {width} fields but have {len(row)} in record {index}")
    return [[row[column] for row in rows] for column in range(width)]


def _values(fields: Sequence[bytes], dtype: DType, default: list, na: bytes) -> np.ndarray:
    if b"" in fields or (na and na in fields):
        present = np.array([field not in (b"", na) for field in fields])
        if not default:
            raise ValueError(f"is required but missing in record {present.argmin()}!")
        values = np.array(default * len(fields), dtype.numpy)
        values[present] = _values(list(compress(fields, present)), dtype, default, na)
        return values
    return np.array(fields, object) if dtype is dtypes.string else to_numbers(fields, dtype)


def _parse_plain(lines: Blobs, delimiter: bytes, kinds: list[DType], defaults: list) -> list:
    """The columns by the native kernel, or none if a record needs a closer look."""
    fields = np.empty((len(lines), len(kinds), 3), np.int64)
    letters = "".join(map(_LETTERS.__getitem__, kinds))
    if not native.parse_plain_csv(*lines.arrays, delimiter[0], letters, fields):
        return []
    starts, sizes, integers = fields.T
    # One cast for all columns of a dtype, since each hands the GIL to another thread.
    tables = {
        kind: (integers.view(np.float64) if kind.is_floating else integers).astype(kind.numpy)
        for kind in set(kinds) - {dtypes.string}
    }
    columns = []
    for index, kind in enumerate(kinds):
        if kind is dtypes.string:
            columns.append(as_array(Blobs(lines.data, lines.starts + starts[index], sizes[index])))
        else:
            columns.append(tables[kind][index])
    for index in np.flatnonzero(~sizes.all(1)).tolist():
        if not defaults[index]:
            return []
        columns[index][sizes[index] == 0] = np.array(defaults[index], columns[index].dtype)
    return columns


def decode_csv(
    records: Any,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    """A tensor a column, typed by its default: `x, y = tf.decode_csv(line, [[0.0], [0]])`."""
    x, defaults = typed(records, dtypes.string), [convert_to_tensor(d) for d in record_defaults]
    delimiter, na = (dtypes.to_strings(text).item() for text in (field_delim, na_value))
    if any(default.dtype not in _LETTERS for default in defaults):
        raise TypeError(f"Each of record_defaults must be one of {list(_LETTERS)}.")
    if any((shapes.count(default.dims) or 0) > 1 for default in defaults):
        raise ValueError("Each of record_defaults must be a scalar, or a list of one or none.")
    if select_cols is not None:
        if any(a >= b for a, b in pairwise([-1, *select_cols])):
            raise ValueError("select_cols must be strictly increasing, and not negative.")
        if len(select_cols) != len(defaults):
            raise ValueError("Length of select_cols and record_defaults do not match.")

    kinds = [default.dtype for default in defaults]

    def kernel(column: Any, *given: Any) -> tuple:
        if len(delimiter) != 1:
            raise ValueError("field_delim should be only 1 char")
        lines, shape = as_blobs(column)
        fallbacks = [value if isinstance(value, list) else [value] for value in given]
        results = [] if na or select_cols else _parse_plain(lines, delimiter, kinds, fallbacks)
        if not results:
            found = _columns(lines, delimiter, use_quote_delim, len(kinds), select_cols)
            for index, arguments in enumerate(zip(found, kinds, fallbacks, strict=True)):
                try:
                    results.append(_values(*arguments, na))
                except ValueError as error:
                    raise ValueError(f"Field {index} {error}") from None
        return tuple(values.reshape(shape) for values in results)

    outputs = [(kind, x.dims) for kind in kinds]
    return list(Operation("DecodeCSV", kernel, [x], outputs, defaults, Trait.RAGGED, name).outputs)
