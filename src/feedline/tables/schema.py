"""What a table's rows hold, and the quick way to read those that hold plain numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from feedline._native import tables as native
from feedline.data import buffers
from feedline.data.columns import Blobs, Column
from feedline.io.lines import Dialect

TEXT = np.dtype(str)
MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N")
"""Cells that hold no number."""
TRUE = ("true", "True", "TRUE")
FALSE = ("false", "False", "FALSE")

_PLAIN_TYPES = tuple(map(np.dtype, (np.float32, np.float64, np.int64)))
_PLAIN_DELIMITERS = (",", ";", "\t", "|", " ")


@dataclass(frozen=True)
class Field:
    name: str
    columns: tuple[int, ...]
    vector: bool
    dtype: np.dtype
    default: Any
    """For a missing cell. With None, a missing number is an error."""


@dataclass(frozen=True)
class Schema:
    """Every type is fixed here, so a row's result never depends on the rows beside it."""

    dialect: Dialect
    decimal: str
    names: Sequence[str]
    """Of all the columns."""
    fields: Sequence[Field]

    def read_plain(self, rows: Blobs) -> dict[str, Column] | None:
        """The fields, or None unless every row is plain. See native/files/numbers.h."""
        if not self._may_be_plain:
            return None
        outs = [
            (buffers.empty((len(rows), len(f.columns)), f.dtype), f.columns) for f in self.fields
        ]
        delimiter, width = ord(str(self.dialect.delimiter)), len(self.names)
        if not native.read_numbers(*rows.arrays, delimiter, width, outs):
            return None
        pairs = zip(self.fields, outs, strict=True)
        return {field.name: out if field.vector else out[:, 0] for field, (out, _) in pairs}

    @cached_property
    def _may_be_plain(self) -> bool:
        columns = [column for field in self.fields for column in field.columns]
        return (
            (self.dialect.codec, self.decimal) == ("utf-8", ".")
            and self.dialect.delimiter in _PLAIN_DELIMITERS
            and all(field.dtype in _PLAIN_TYPES for field in self.fields)
            and len(set(columns)) == len(columns)
        )

    def complaint(self, field: Field, column: int, cell: str) -> str:
        """Why a cell is not of its field's type, and the argument that may help."""
        other = "," if self.decimal == "." else "."
        try:
            float(cell.replace(self.decimal, "."))
            advice = f'For fractions or large numbers, pass dtypes={{"{field.name}": "float64"}}.'
        except ValueError:
            advice = f'To read it as text, pass dtypes={{"{field.name}": str}}.'
            if other in cell and self.decimal not in cell:
                advice = f'If "{other}" is the decimal mark, pass decimal="{other}". {advice}'
        name = self.names[column]
        return f'column "{name}" holds {cell[:60]!r}, which is not {field.dtype}. {advice}'
