"""The fields of a table: their types and defaults, and their values in some rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from feedline._native import tables as native
from feedline.data import buffers
from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs, Column
from feedline.errors import DataError
from feedline.tables.dtypes import FLOAT32, FLOAT32_EXACT, FLOAT64, INT64, TEXT, is_changed
from feedline.tables.layout import Layout

_LEADING_ZERO = re.compile(rb"0(?<![\w.:-]0)[0-9]")


@dataclass(frozen=True)
class Field:
    name: str
    columns: tuple[int, ...]
    vector: bool
    dtype: np.dtype
    default: Any = None
    """For a missing cell. With None, a missing number is an error."""
    inferred: bool = False
    """If so, a cell that the type would change is an error. Inference has not seen every row."""

    def may_be_rounded(self, values: np.ndarray) -> bool:
        exact = FLOAT32_EXACT if self.dtype == FLOAT32 else 2**53
        return self.inferred and self.dtype.kind == "f" and bool((abs(values) >= exact).any())


@dataclass(frozen=True)
class Schema:
    """Every type is fixed here, so a row's result never depends on the rows beside it."""

    layout: Layout
    fields: Sequence[Field]

    def parse(self, chunk: Chunk) -> Chunk:
        """Parses the rows in a chunk's `data`."""
        rows = chunk.columns["data"]
        assert isinstance(rows, Blobs)
        fields, reasons = (
            self.read(rows) if (plain := self.read_plain(rows)) is None else (plain, {})
        )
        parsed = Chunk({"key": chunk.columns["key"], **fields}, chunk.failures)
        return parsed.fail({row: DataError(reason) for row, reason in reasons.items()})

    def read_plain(self, rows: Blobs) -> dict[str, Column] | None:
        """The fields, or None unless every row is plain. See native/files/numbers.h."""
        if not self._may_be_plain:
            return None
        outs = [
            (buffers.empty((len(rows), len(f.columns)), f.dtype), f.columns) for f in self.fields
        ]
        delimiter, pairs = ord(self.layout.delimiter), list(zip(self.fields, outs, strict=True))
        done = native.read_numbers(*rows.arrays, delimiter, self.layout.width, outs)
        if not done or any(field.may_be_rounded(out) for field, (out, _) in pairs):
            return None
        return {field.name: out if field.vector else out[:, 0] for field, (out, _) in pairs}

    def read(self, rows: Blobs) -> tuple[dict[str, Any], dict[int, str]]:
        """The fields of any rows, and by bad row the reason."""
        from feedline.tables.cells import read_cells  # It imports pyarrow.

        owners = {column: field for field in self.fields for column in field.columns}
        cells, faults = read_cells(self.layout, rows, {c: f.dtype for c, f in owners.items()})
        fields = {field.name: self._values(field, cells, faults) for field in self.fields}
        for field in self.fields:
            code = field.inferred and field.dtype.kind in "iu" and not field.vector
            if field.may_be_rounded(fields[field.name]) or (
                code and _LEADING_ZERO.search(rows.data.data)
            ):
                texts, _ = read_cells(self.layout, rows, dict.fromkeys(field.columns, TEXT))
                for column, row, cell in ((c, *x) for c in texts for x in enumerate(texts[c])):
                    if is_changed(cell.replace(",", "."), field.dtype):
                        faults.setdefault(row, column)
        reasons = {}
        for row, fault in faults.items():
            if isinstance(fault, int):
                cell = self.layout.cells(self.layout.text(rows[row]))[fault]
                fault = self.complaint(owners[fault], fault, cell)
            reasons[row] = fault
        return fields, reasons

    def complaint(self, field: Field, column: int, cell: str) -> str:
        """Why a cell is not of its field's type, and the argument that may help."""
        decimal, other = (".", ",") if self.layout.decimal == "." else (",", ".")
        advice = f'To read it as text, pass dtypes={{"{field.name}": str}}.'
        if other in cell and decimal not in cell:
            advice = f'If "{other}" is the decimal mark, pass decimal="{other}". {advice}'
        elif re.fullmatch(rf"[-+]?(?!0\d)[\d{decimal}]++([eE][-+]?\d++)?", cell, re.ASCII):
            advice += f' For fractions or large numbers, pass dtypes={{"{field.name}": "float64"}}.'
        name = self.layout.names[column] or column
        return f'column "{name}" holds {cell[:60]!r}, which {field.dtype} cannot hold. {advice}'

    @cached_property
    def _may_be_plain(self) -> bool:
        columns = [column for field in self.fields for column in field.columns]
        return (
            (self.layout.dialect.codec, self.layout.decimal) == ("utf-8", ".")
            and self.layout.delimiter in ",;\t| "
            and all(field.dtype in (FLOAT32, FLOAT64, INT64) for field in self.fields)
            and len(set(columns)) == len(columns)
        )

    def _values(self, field: Field, cells: dict[int, Any], faults: dict[int, Any]) -> Any:
        parts = [cells[column] for column in field.columns]
        if field.dtype == TEXT:
            if field.default:
                parts = [[cell or field.default for cell in part] for part in parts]
            return list(map(list, zip(*parts, strict=True))) if field.vector else parts[0]
        values = np.empty((len(parts), len(parts[0])), field.dtype)
        for out, part, column in zip(values, parts, field.columns, strict=True):
            if not part.null_count:
                out[:] = part.to_numpy(zero_copy_only=False)
                continue
            missing = part.is_null().to_numpy(zero_copy_only=False)
            out[~missing] = part.drop_null().to_numpy(zero_copy_only=False)
            out[missing] = field.default or 0
            reason = (
                f'column "{self.layout.names[column] or column}" has no value. To fill such cells, '
                f'pass defaults={{"{field.name}": 0}} or another value.'
            )
            for row in np.flatnonzero(missing).tolist() if field.default is None else ():
                faults.setdefault(row, reason)
        return np.ascontiguousarray(values.T) if field.vector else values[0]
