"""`decode_csv`. Its dialect is stricter than that of `feedline.csv`, and a record is a line."""

import re
from collections.abc import Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np

from feedline.tf1 import dtypes, shapes
from feedline.tf1.graph import Operation, Tensor, convert_to_tensor, typed
from feedline.tf1.strings import to_numbers

_TYPES = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64, dtypes.string)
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
            if _is_special(field := record[at:end], quotes):
                raise ValueError("Unquoted fields cannot have quotes/CRLFs inside")
        fields.append(field)
        at = end + 1
    return fields


def _is_special(text: bytes, quotes: bool) -> bool:
    return b"\n" in text or b"\r" in text or (quotes and b'"' in text)


def _columns(records: list[bytes], delimiter: bytes, quotes: bool, width: int, select: Any) -> list:
    """The fields of each wanted column."""
    text = delimiter.join(records)
    plain = select is None and all(records) and not _is_special(text, quotes)
    if plain and all(record.count(delimiter) == width - 1 for record in records):
        fields = text.split(delimiter) if records else []
        return [fields[column::width] for column in range(width)]
    limit = np.inf if select is None else select[-1] + 1
    rows = [_fields(record, delimiter, quotes, limit) for record in records]
    if select is not None:
        rows = [[row[column] for column in select if column < len(row)] for row in rows]
    for index, row in enumerate(rows):
        if len(row) != width:
            raise ValueError(f"Expect {width} fields but have {len(row)} in record {index}")
    return [[row[column] for row in rows] for column in range(width)]


def _values(fields: Sequence[bytes], dtype: dtypes.DType, default: list, na: bytes) -> np.ndarray:
    if b"" in fields or (na and na in fields):
        present = np.array([field not in (b"", na) for field in fields])
        if not default:
            raise ValueError(f"is required but missing in record {present.argmin()}!")
        values = np.array(default * len(fields), dtype.numpy)
        values[present] = _values(list(compress(fields, present)), dtype, default, na)
        return values
    return np.array(fields, object) if dtype is dtypes.string else to_numbers(fields, dtype)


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
    if any(default.dtype not in _TYPES for default in defaults):
        raise TypeError(f"Each of record_defaults must be one of {list(_TYPES)}.")
    if any((shapes.count(default.dims) or 0) > 1 for default in defaults):
        raise ValueError("Each of record_defaults must be a scalar, or a list of one or none.")
    if select_cols is not None:
        if any(a >= b for a, b in pairwise([-1, *select_cols])):
            raise ValueError("select_cols must be strictly increasing, and not negative.")
        if len(select_cols) != len(defaults):
            raise ValueError("Length of select_cols and record_defaults do not match.")

    def kernel(column: np.ndarray, *fallbacks: Any) -> tuple:
        if len(delimiter) != 1:
            raise ValueError("field_delim should be only 1 char")
        lines, results = column.ravel().tolist(), []
        found = _columns(lines, delimiter, use_quote_delim, len(defaults), select_cols)
        for index, (fields, tensor, value) in enumerate(
            zip(found, defaults, fallbacks, strict=True)
        ):
            default = value if isinstance(value, list) else [value]
            try:
                results.append(_values(fields, tensor.dtype, default, na).reshape(column.shape))
            except ValueError as error:
                raise ValueError(f"Field {index} {error}") from None
        return tuple(results)

    outputs = [(default.dtype, x.dims) for default in defaults]
    return list(Operation("DecodeCSV", kernel, [x], outputs, defaults, name=name).outputs)
