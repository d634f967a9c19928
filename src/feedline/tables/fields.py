"""Which columns of a table or a list make which field, with which type and default."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline.data.columns import Blobs
from feedline.errors import DataError, UsageError
from feedline.tables.dtypes import FLOAT32, FLOAT32_EXACT, TEXT, Evidence, common_dtype, weigh
from feedline.tables.layout import Layout, chosen_columns, is_several
from feedline.tables.schema import Field, Schema

_SAMPLED_ROWS = 200
_MOST_CELLS = 1 << 20  # A wider table has fewer of its rows looked at.


class Fields:
    """Checks `defaults` and `dtypes` at once, and infers what they leave open on first use."""

    def __init__(self, layout: Layout, columns: Any, defaults: Any, dtypes: Any) -> None:
        self._layout = layout
        self._fields = _choose(layout, columns)
        self._defaults = self._by_field("defaults", defaults)
        self._dtypes = {n: _checked(n, t) for n, t in self._by_field("dtypes", dtypes).items()}
        # One default for all suits either the numbers or the text, and the others go without.
        self._one_default = not isinstance(defaults, Mapping | list | tuple)

    @property
    def infers(self) -> bool:
        """Whether `schema` needs any rows."""
        return bool(self._fields.keys() - self._dtypes.keys())

    def schema(self, sample: Any) -> Schema:
        evidence = self._examine(sample)
        schema = Schema(self._layout, [self._field(name, evidence) for name in self._fields])
        dtypes: dict[int, np.dtype] = {}
        for field, column in ((f, column) for f in schema.fields for column in f.columns):
            if dtypes.setdefault(column, field.dtype) != field.dtype:
                raise UsageError(
                    f"column {self._layout.names[column] or column!r} is in fields of two types, "
                    f"{dtypes[column].name} and {field.dtype.name}. Give them one in `dtypes`."
                )
            if field.inferred and field.dtype != TEXT and (cell := evidence[column].unreadable):
                raise DataError(f"{self._layout.path}: {schema.complaint(field, column, cell)}")
        return schema

    def _examine(self, rows: Any) -> dict[int, Evidence]:
        """What these rows show of each column whose type is not given."""
        layout = self._layout
        chosen = [chosen for name, chosen in self._fields.items() if name not in self._dtypes]
        columns = set(chosen_columns(chosen))

        def examine(rows: Sequence[bytes]) -> dict[int, Evidence]:
            good = list(filter(layout.fits, (layout.cells(layout.text(row)) for row in rows)))
            return {c: weigh([r[c] for r in good if c < len(r)], layout.decimal) for c in columns}

        # The native reader confirms plain numbers in a sample in a tenth of the time.
        rows = rows[:: -1 - len(rows) * layout.width // _MOST_CELLS] if columns else []
        seen = examine(rows[:: 1 + len(rows) // _SAMPLED_ROWS])
        kinds = {c: TEXT if e.dtype is None or e.code else e.dtype for c, e in seen.items()}
        guess = Schema(layout, [Field(str(c), (c,), False, kind) for c, kind in kinds.items()])
        plain = guess.read_plain(rows) if isinstance(rows, Blobs) else None
        if plain is None or any(np.abs(x).max(initial=0) >= FLOAT32_EXACT for x in plain.values()):
            return examine(rows)
        return seen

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
        for name in values.keys() - self._fields.keys():
            raise UsageError(f"`{argument}` names {name!r}, but the fields are {[*self._fields]}.")
        return {name: value for name, value in values.items() if value is not None}

    def _field(self, name: str, evidence: dict[int, Evidence]) -> Field:
        chosen, default = self._fields[name], self._defaults.get(name)
        columns, vector = tuple(chosen_columns([chosen])), isinstance(chosen, list)
        seen = [evidence[column] for column in columns if column in evidence]
        empty, textual = all(column.dtype is None for column in seen), isinstance(default, str)
        if name in self._dtypes:
            dtype = self._dtypes[name]
        elif textual and (empty or not self._one_default):
            dtype = TEXT
        elif empty and default is None:
            dtype = TEXT if len(columns) == 1 else FLOAT32
        else:
            numeric = vector or not (default is None or self._one_default)
            dtype = common_dtype(seen, numeric, isinstance(default, float | np.floating))
        if default is not None and not _fits(default, dtype):
            if not self._one_default or textual == (dtype == TEXT):
                raise UsageError(
                    f'the default {default!r} does not fit "{name}", which is {dtype.name}. '
                    "Change the default, or the type with `dtypes`."
                )
            default = None
        return Field(name, columns, vector, dtype, default, name not in self._dtypes)


def _choose(layout: Layout, columns: Any) -> dict[str, int | list[int]]:
    """The column, or the list of columns, of each field."""
    names, find = layout.names, layout.find
    fields: dict[str, int | list[int]]
    if isinstance(columns, Mapping):
        fields = {f: list(map(find, c)) if is_several(c) else find(c) for f, c in columns.items()}
    elif columns is None and layout.header:
        # pandas writes its index as a first column without a name.
        for n in (n for row in layout.sample for n in range(1, len(row[: layout.width])) if row[n]):
            if not names[n]:
                raise DataError(
                    f"{layout.where}: column {n} has no name. If this row is a title, pass "
                    f"skip={layout.line}. If it is the header, choose the fields with `columns`."
                )
        fields = {name: find(name) for name in names if name}
    elif columns and not layout.header and all(isinstance(name, str) for name in columns):
        if len(columns) != layout.width:
            raise DataError(
                f"{layout.where}: `columns` names {len(columns)} columns, but there are "
                f'{layout.show()}. Check delimiter=, or choose by number: columns={{"label": 0}}.'
            )
        fields = {name: number for number, name in enumerate(columns)}
    else:
        numbers = range(layout.width) if columns is None else map(find, columns)
        fields = {names[number] or str(number): number for number in numbers}
    if "key" in fields:
        raise UsageError(
            f'{layout.where}: "key" is the field that says where a sample came from. Give the '
            'column another name, as in columns={"id": "key", ...}.'
        )
    if not fields or [] in fields.values():
        raise UsageError("`columns` must give at least one column for each field.")
    return fields


def _checked(name: str, given: Any) -> np.dtype:
    try:
        dtype = np.dtype(given)
    except (TypeError, ValueError):
        dtype = np.dtype(object)
    if dtype.kind not in "biufU" or (dtype.kind == "f" and dtype.itemsize > 8):
        raise UsageError(f'`dtypes` gives {given!r} for "{name}". Give a number type, bool or str.')
    return TEXT if dtype.kind == "U" else dtype.newbyteorder("=")


def _fits(default: Any, dtype: np.dtype) -> bool:
    if dtype == TEXT or not isinstance(default, int | float | np.number | np.bool):
        return dtype == TEXT and isinstance(default, str)
    with np.errstate(invalid="ignore"):
        return dtype.kind == "f" or bool(np.array(default).astype(dtype) == default)
