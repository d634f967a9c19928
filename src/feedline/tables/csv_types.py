"""The type and the default of each field of a table, from the arguments or from sample rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs
from feedline.errors import DataError, UsageError
from feedline.io.lines import Dialect
from feedline.tables.schema import FALSE, MISSING, TEXT, TRUE, Field, Schema

_BOOL, _INTEGER, _FLOAT = map(np.dtype, (bool, np.int64, np.float32))
_RARE = 10  # In a column of numbers, one cell, or one in this many, may be a fault and not text.
_GLANCE = 200
_MOST_CELLS = 1 << 20  # A wider table has fewer of its rows looked at.

_DIGITS = r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_WHOLE = r"-?[0-9]++"
_NUMBER = rf"[-+]?(?:{_DIGITS}|(?i:nan|infinity|inf))"
_TRUTH = "|".join(TRUE + FALSE)
# A number as people and spreadsheets write one, which would otherwise pass quietly as text.
_DRESSED = re.compile(
    r"[-+(\N{MINUS SIGN}]?[$€£¥]?\s?(?:\d{1,3}(?:[,.'\s]\d{3})+|\d+)"
    r"(?:[.,\N{FULLWIDTH FULL STOP}]\d+)?(?:[eE][-+]?\d+)?\s?[-%€)]?"
)


@dataclass
class _Evidence:
    """What the sample shows of one column."""

    dtype: np.dtype | None
    """None if every cell is missing."""
    unreadable: str | None = None
    """A cell, if it is one of many that are meant as numbers but are not written as such."""


class Typing:
    """Checks `defaults` and `dtypes` at once, and infers what they leave open on first use."""

    def __init__(
        self,
        where: str,
        names: Sequence[str],
        fields: Mapping[str, int | list[int]],
        defaults: Any,
        dtypes: Any,
        decimal: str,
        check_header: bool,
    ) -> None:
        self._where = where
        self._names = names
        self._fields = fields
        self._decimal = decimal
        self._check_header = check_header
        self._defaults = self._by_field("defaults", defaults)
        self._dtypes = {
            name: _checked_dtype(name, dtype)
            for name, dtype in self._by_field("dtypes", dtypes).items()
        }
        # One default for all suits either the numbers or the text, and the others go without.
        self._one_default = not isinstance(defaults, Mapping | list | tuple)

    def schema(self, dialect: Dialect, sample: Chunk) -> Schema:
        evidence = self._examine(dialect, sample.columns.get("data", []))
        if self._check_header:
            self._refuse_false_header(evidence)
        fields = [self._field(name, chosen, evidence) for name, chosen in self._fields.items()]
        schema = Schema(dialect, self._decimal, self._names, fields)
        dtypes: dict[int, np.dtype] = {}
        for field in fields:
            for column in field.columns:
                if dtypes.setdefault(column, field.dtype) != field.dtype:
                    raise UsageError(
                        f'column "{self._names[column]}" is in fields of two types, '
                        f"{dtypes[column].name} and {field.dtype.name}. Give them one in `dtypes`."
                    )
                if field.dtype != TEXT and (cell := evidence[column].unreadable):
                    path = self._where.rpartition(":")[0]
                    raise DataError(f"{path}: {schema.complaint(field, column, cell)}")
        return schema

    def _examine(self, dialect: Dialect, rows: Any) -> list[_Evidence]:
        """What these rows show of each column."""
        width = len(self._names)

        def columns(rows: Iterable[bytes]) -> list[Sequence[str]]:
            split = (dialect.cells(row.decode(dialect.codec, "replace")) for row in rows)
            return [*zip(*(row for row in split if len(row) == width), strict=True)] or [()] * width

        rows = rows[:: -1 - len(rows) * width // _MOST_CELLS]
        # A column whose type is given, or that is not read, needs only a glance.
        untyped = [chosen for name, chosen in self._fields.items() if name not in self._dtypes]
        inferred = set(np.hstack([[], *untyped]).tolist()) | {
            number for number, name in enumerate(self._names) if not name
        }
        # The native reader confirms a glance at plain numbers in a tenth of the time.
        glance = list(map(self._weigh, columns(rows[:: 1 + len(rows) // _GLANCE])))
        guesses = [
            Field("", (column,), False, TEXT if seen.dtype is None else seen.dtype, None)
            for column, seen in enumerate(glance)
            if column in inferred
        ]
        plain = Schema(dialect, self._decimal, self._names, guesses).read_plain
        if isinstance(rows, Blobs) and plain(rows) is not None:
            return glance
        return [
            self._weigh(cells if column in inferred else cells[:: 1 + len(cells) // _GLANCE])
            for column, cells in enumerate(columns(rows))
        ]

    def _by_field(self, argument: str, values: Any) -> dict[str, Any]:
        if isinstance(values, list | tuple):
            if len(values) != len(self._fields):
                raise UsageError(
                    f"`{argument}` has {len(values)} entries, but there are {len(self._fields)} "
                    "fields. A dict can name just some of them."
                )
            values = dict(zip(self._fields, values, strict=True))
        elif not isinstance(values, Mapping):
            values = dict.fromkeys(self._fields, values)
        for name in values:
            if name not in self._fields:
                raise UsageError(
                    f"`{argument}` names {name!r}, but the fields are {list(self._fields)}."
                )
        return {name: value for name, value in values.items() if value is not None}

    def _weigh(self, column: Sequence[str]) -> _Evidence:
        cells = list(filterfalse(frozenset(MISSING).__contains__, map(str.strip, column)))
        if not cells:
            return _Evidence(None)
        number = _NUMBER.replace(r"\.", re.escape(self._decimal))
        for pattern, dtype in ((_WHOLE, _INTEGER), (number, _FLOAT), (_TRUTH, _BOOL)):
            if re.fullmatch(f"(?:(?:{pattern})\0)*+", "\0".join([*cells, ""])):
                return _Evidence(dtype)
        others = list(filterfalse(re.compile(number).fullmatch, cells))
        dressed = list(filter(_DRESSED.fullmatch, others))
        faults = max(len(cells) // _RARE, len(cells) > 2)
        if len(others) - len(dressed) > faults:
            return _Evidence(TEXT, others[0])
        if len(dressed) > faults:
            return _Evidence(_FLOAT, dressed[0])
        whole = len(list(filter(re.compile(_WHOLE).fullmatch, cells)))
        return _Evidence(_INTEGER if whole + len(others) == len(cells) else _FLOAT)

    def _field(self, name: str, chosen: int | list[int], evidence: list[_Evidence]) -> Field:
        columns = tuple(chosen) if isinstance(chosen, list) else (chosen,)
        default = self._defaults.get(name)
        found = {evidence[column].dtype for column in columns} - {None}
        textual = isinstance(default, str)
        if name in self._dtypes:
            dtype = self._dtypes[name]
        elif found == {TEXT} or (textual and not (found and self._one_default)):
            dtype = TEXT
        elif not found and default is None:
            dtype = TEXT if len(columns) == 1 else _FLOAT
        elif found <= {_INTEGER} and not isinstance(default, float | np.floating):
            dtype = _INTEGER
        else:
            dtype = _BOOL if found == {_BOOL} else _FLOAT
        if default is not None and not _fits(default, dtype):
            if not self._one_default or textual == (dtype == TEXT):
                raise UsageError(
                    f'the default {default!r} does not fit "{name}", which is {dtype.name}. '
                    "Change the default, or the type with `dtypes`."
                )
            default = None
        return Field(name, columns, isinstance(chosen, list), dtype, default)

    def _refuse_false_header(self, evidence: list[_Evidence]) -> None:
        way_out = "If it is the header, choose the fields with `columns`."
        # pandas writes its index as a first column without a name.
        nameless = [
            n
            for n, name in enumerate(self._names)
            if n and not name and evidence[n].dtype is not None
        ]
        if nameless:
            raise DataError(
                f"{self._where}: column {nameless[0]} has no name. If this row is a title, pass "
                f"the number of lines above the header as `skip`. {way_out}"
            )
        named = zip(self._names, evidence, strict=True)
        numeric = [name for name, seen in named if name and seen.dtype in {_BOOL, _INTEGER, _FLOAT}]
        numbered = list(self._fields) == [str(n) for n in range(len(self._fields))]
        if numeric and not numbered and self._weigh(numeric).dtype != TEXT:
            raise DataError(
                f"{self._where}: this row holds values such as {numeric[0]!r}, not names. If the "
                f"file has no header, pass header=False. {way_out}"
            )


def _checked_dtype(name: str, given: Any) -> np.dtype:
    try:
        dtype = np.dtype(given)
    except (TypeError, ValueError):
        dtype = np.dtype(object)
    if dtype.kind not in "biufU" or (dtype.kind == "f" and dtype.itemsize > 8):
        raise UsageError(
            f'`dtypes` gives {given!r} for "{name}". Give a NumPy number type, bool or str.'
        )
    return TEXT if dtype.kind == "U" else dtype.newbyteorder("=")


def _fits(default: Any, dtype: np.dtype) -> bool:
    if dtype == TEXT or not isinstance(default, int | float | np.number | np.bool):
        return dtype == TEXT and isinstance(default, str)
    with np.errstate(invalid="ignore"):
        return dtype.kind == "f" or bool(np.array(default).astype(dtype) == default)
