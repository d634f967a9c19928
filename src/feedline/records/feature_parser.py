"""From a batch of Examples to a column per field."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from feedline._native.records import Values
from feedline.data.columns import Blobs, Column
from feedline.errors import DataError
from feedline.records import example
from feedline.records.example import BYTES, FLOAT, INT64, KIND_NAMES, NONE, Stored
from feedline.records.features import (
    EXACT_SUFFIX,
    SHAPE_SUFFIX,
    Feature,
    default_of,
    is_text,
    kind_of,
    objects,
    to_bytes,
    to_text,
)
from feedline.records.tensors import find_tensors

_DECLARE = {BYTES: '"bytes", or a dtype with raw=True', FLOAT: '"float32"', INT64: '"int64"'}
_LARGEST_EMPTY = 1 << 20  # A shape such as (n, 0) takes no bytes to store, but n lists to hold.
_SEE_INSPECT = "`feedline inspect` shows each feature's sizes."

Errors = dict[int, DataError]


class FeatureParser:
    """Turns payloads into columns. Rows with an error hold placeholders."""

    def __init__(self, features: Mapping[str, Feature]) -> None:
        self._fields = {field: _Field(field, feature) for field, feature in features.items()}
        self._wanted = [stored for field in self._fields.values() for stored in field.wanted]

    def __call__(self, payloads: Blobs) -> tuple[dict[str, Column], Errors]:
        parsed, malformed = example.parse_examples(payloads, self._wanted)
        if not any(values.common_count > 0 for values in parsed):
            found = sum((values.kinds != NONE for values in parsed), np.zeros(len(payloads)))
            rows = np.flatnonzero(found == 0).tolist()
            malformed += [row for row in rows if example.is_other_message(payloads[row])]
        problem = "this record is not an Example. `parse=False` gives each payload as it is."
        errors = {row: DataError(problem) for row in malformed}
        columns: dict[str, Column] = {}
        values = iter(parsed)
        for name, field in self._fields.items():
            own, shapes = next(values), next(values) if len(field.wanted) > 1 else None
            column = field.regular(own, payloads)
            columns[name] = (
                field.general(own, shapes, payloads, errors) if column is None else column
            )
        return columns, errors


class _Field:
    """One feature's way from stored values to a column.

    Counts are in *units*: bytes for a raw feature, and values for any other.
    """

    def __init__(self, field: str, feature: Feature) -> None:
        self._feature = feature
        self._name = field if feature.name is None else feature.name
        self._kind = kind_of(feature)
        self._text = is_text(feature)
        self._dtype = np.dtype(object if self._text else feature.dtype)
        self._shape: Any = feature.shape
        self._free = feature.shape.count(None)
        self._unit = self._dtype.itemsize if feature.raw else 1
        self._units = self._units_in(feature.shape)
        self._default = default_of(feature)
        self._shape_name = self._name.removesuffix(EXACT_SUFFIX) + SHAPE_SUFFIX
        self.wanted = [Stored(to_bytes(self._name), self._kind, feature.sequence)]
        if self._free > 1:  # One count cannot settle two lengths.
            self.wanted.append(Stored(to_bytes(self._shape_name), INT64))

    def regular(self, values: Values, payloads: Blobs) -> Column | None:
        """The column, in a few array operations, if every row is just as declared."""
        feature = self._feature
        if self._free or values.common_count != (1 if feature.raw else self._units):
            return None
        flat = example.flat_values(values, self._kind, payloads)
        if isinstance(flat, np.ndarray):
            same = flat.dtype == self._dtype
            return flat.reshape(len(payloads), *self._shape) if same else None
        if self._text and not feature.shape:
            return flat if feature.dtype == "bytes" else list(map(to_text, flat))
        if self._text or (flat.sizes != self._units).any():
            return None
        # In place, values of several bytes would be misaligned.
        units = _as_rows(flat, self._units) if self._unit == 1 else example.join(flat)
        return self._typed(units).reshape(len(flat), *self._shape)

    def general(
        self, values: Values, shapes: Values | None, payloads: Blobs, errors: Errors
    ) -> Column:
        """The column, whatever the rows hold. A row keeps the first error that it gets."""
        for row in np.flatnonzero((values.kinds != self._kind) & (values.kinds != NONE)).tolist():
            found = values.kinds[row]
            problem = f"is stored as {KIND_NAMES[found]}, but {self._feature} needs "
            advice = f"{KIND_NAMES[self._kind]}. Declare it as {_DECLARE[found]}."
            self._fail(errors, row, problem + advice)
        flat = example.flat_values(values, self._kind, payloads)
        tensor_shapes: dict[int, np.ndarray] = {}
        if self._feature.raw and isinstance(flat, Blobs):
            flat, tensor_shapes = self._unwrap_tensors(flat, values, errors)
        flat, counts, steps = self._flatten(flat, values, errors)
        by_row = self._check_steps(values.steps, steps, errors)
        if not self._free:
            return self._stacked(flat, counts, errors)
        ends = counts.cumsum().tolist()
        stated = _split(shapes.integers, shapes.counts) if shapes else [None] * len(ends)
        column = []
        for row, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            if row in by_row and self._feature.shape == (None, None):
                parts = _split(flat[start:end], by_row[row])
                column.append([self._shaped(part, None, row, errors, True) for part in parts])
            else:
                column.append(
                    self._shaped(flat[start:end], tensor_shapes.get(row, stated[row]), row, errors)
                )
        return column

    def _unwrap_tensors(
        self, strings: Blobs, values: Values, errors: Errors
    ) -> tuple[Blobs, dict[int, np.ndarray]]:
        """The strings less the headers of serialized tensors, and those tensors' shapes by row."""
        headers, shapes = np.zeros_like(strings.sizes), {}
        rows = np.repeat(np.arange(len(values.counts)), values.counts)
        for string, tensor in find_tensors(strings):
            if not self._free and strings.sizes[string] == self._units:
                continue  # It is just as declared.
            row, headers[string] = int(rows[string]), tensor.start
            alone = values.counts[row] == 1 and values.steps[row] < 0
            fits = not alone or _fits(list(tensor.shape), self._shape, int(strings.sizes[string]))
            if tensor.dtype != self._feature.dtype or not fits:
                self._fail(errors, row, f"{tensor.advice()} It is declared as {self._declared()}.")
            elif alone:
                shapes[row] = np.array(tensor.shape)
        return Blobs(strings.data, strings.starts + headers, strings.sizes - headers), shapes

    def _flatten(
        self, flat: np.ndarray | Blobs, values: Values, errors: Errors
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All units end to end, and their number in each row and in each step."""
        counts, steps = values.counts, values.step_counts
        if isinstance(flat, Blobs):
            if not self._feature.raw:
                strings = map(to_text, flat) if self._feature.dtype == "str" else flat
                return objects(strings), counts, steps
            in_steps = flat.sizes[np.repeat(values.steps >= 0, counts)]
            return example.join(flat), _sums(flat.sizes, counts), _sums(in_steps, steps)
        with np.errstate(over="ignore", invalid="ignore"):
            cast = flat.astype(self._dtype, copy=False)
        if cast.itemsize < flat.itemsize:  # uint64 is stored as its bits, so it always fits.
            lost = cast != flat if self._kind == INT64 else np.isinf(cast) != np.isinf(flat)
            for at in np.flatnonzero(lost).tolist():
                row = int(counts.cumsum().searchsorted(at, "right"))
                self._fail(errors, row, f"holds {flat[at]}, which does not fit {self._dtype}.")
        return cast, counts, steps

    def _check_steps(
        self, lengths: np.ndarray, steps: np.ndarray, errors: Errors
    ) -> dict[int, np.ndarray]:
        """The units in each step, for the rows that are feature lists."""
        rows = np.flatnonzero(lengths >= 0)
        if not len(rows):
            return {}
        inner = self._feature.shape[1:]
        if None not in inner:
            needed = self._units_in(inner)
            for at in np.flatnonzero(steps != needed).tolist():
                self._fail(
                    errors,
                    int(rows[lengths[rows].cumsum().searchsorted(at, "right")]),
                    f"has a step of {self._amount(steps[at])}, but {self._declared()} needs "
                    f"{needed:,} in each. The shape (None, None) takes steps of any length.",
                )
        return dict(zip(rows.tolist(), _split(steps, lengths[rows]), strict=True))

    def _stacked(self, flat: np.ndarray, counts: np.ndarray, errors: Errors) -> Column:
        shape = self._shape
        good = counts == self._units
        if good.all():
            column = self._typed(flat).reshape(len(counts), *shape)
            return column.tolist() if self._text else column
        failed = ~good if self._default is None else ~good & (counts > 0)
        for row in np.flatnonzero(failed).tolist():
            self._fail(errors, row, self._misfit(int(counts[row])))
        # The zeros of failed rows are never touched, so they cost nothing even if they are many.
        found = self._typed(flat[np.repeat(good, counts)]).reshape(good.sum(), *shape)
        column = np.zeros((len(counts), *shape), found.dtype)
        column[good] = found
        if self._default is not None:
            column[counts == 0] = self._default
        return column.tolist() if self._text else column

    def _shaped(
        self,
        units: np.ndarray,
        stated: np.ndarray | None,
        row: int,
        errors: Errors,
        step: bool = False,
    ) -> Any:
        """One value of varying shape."""
        declared = (None,) if step else self._feature.shape
        if stated is not None and len(stated):
            shape = stated.tolist()
        else:
            length = len(units) // (self._units or 1)
            shape = [length if n is None else n for n in declared]
        if self._free > 1 and len(units) and stated is not None and not len(stated):
            problem = f'has several lengths that vary, so it needs "{self._shape_name}" beside it.'
            return self._fail(errors, row, problem)
        if not len(units) and self._default is not None and not step:
            value = self._default.copy()
        elif _fits(shape, declared, len(units)) and self._units_in(shape) == len(units):
            value = self._typed(units).reshape(shape)
        else:
            return self._fail(errors, row, self._misfit(len(units), shape))
        return value.tolist() if self._text else value

    def _typed(self, units: np.ndarray) -> np.ndarray:
        if not self._feature.raw:
            return units
        return units.view(self._dtype).astype(self._dtype.newbyteorder("="), copy=False)

    def _units_in(self, shape: Iterable[int | None]) -> int:
        return self._unit * math.prod(n for n in shape if n is not None)

    def _misfit(self, count: int, shape: list[int] | None = None) -> str:
        if not count and not self._free:
            return (
                f"is missing or empty, but is declared as {self._declared()}. Give its Feature a "
                f"`default`, or the shape (None,). {_SEE_INSPECT}"
            )
        found = f"holds {self._amount(count)}"
        if self._free > 1:
            return f"{found} with the shape {shape}, but is declared as {self._declared()}."
        grey = self._feature.raw and self._feature.shape[2:] == (3,) and 3 * count == self._units
        return (
            f"{found}, but {self._declared()} needs {'a multiple of ' if self._free else ''}"
            f"{self._units:,}. {'Was this image stored as grey? ' if grey else ''}{_SEE_INSPECT}"
        )

    def _declared(self) -> str:
        return f"{self._feature.dtype} {self._feature.shape}"

    def _amount(self, count: int) -> str:
        return f"{count:,} {'byte' if self._feature.raw else 'value'}{'' if count == 1 else 's'}"

    def _fail(self, errors: Errors, row: int, problem: str) -> None:
        errors.setdefault(row, DataError(f'feature "{self._name}" {problem}'))


def _as_rows(strings: Blobs, size: int) -> np.ndarray:
    """Strings of one size as uint8 `[n, size]`, without a copy if they are evenly spaced."""
    starts = strings.starts
    stride = int(starts[1] - starts[0]) if len(starts) > 1 else 0
    if stride <= 0 or (starts[1:] - starts[:-1] != stride).any():
        return example.join(strings)
    rows = np.ndarray((len(starts), size), np.uint8, strings.data, int(starts[0]), (stride, 1))
    rows.flags.writeable = False  # So the engine makes a compact copy before the caller sees it.
    return rows


def _fits(shape: list[int], declared: tuple[int | None, ...], units: int) -> bool:
    return (
        len(shape) == len(declared)
        and all(n >= 0 and wanted in (None, n) for n, wanted in zip(shape, declared, strict=True))
        and math.prod(max(n, 1) for n in shape) <= max(units, _LARGEST_EMPTY)
    )


def _split(flat: np.ndarray, counts: np.ndarray) -> list[Any]:
    ends = counts.cumsum().tolist()
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _sums(numbers: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The sum of each run of `counts` numbers."""
    totals = np.concatenate([[0], numbers.cumsum()])
    return np.diff(totals[counts.cumsum()], prepend=0)
