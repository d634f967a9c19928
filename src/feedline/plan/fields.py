"""One field of every sample of a table, for choosing samples by it."""

import functools
import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from feedline.data.buffers import Meter, OverLimit
from feedline.data.chunk import Chunk
from feedline.data.columns import exact_array
from feedline.errors import UsageError, warn
from feedline.images.column import Lazy
from feedline.ops.facts import Facts
from feedline.ops.links import Link
from feedline.order.pools import numbered
from feedline.plan import stages
from feedline.plan.context import Context
from feedline.plan.gather import Gather
from feedline.plan.plan import decoded_fields, inner_steps
from feedline.plan.steps import Function, Transform, is_map
from feedline.plan.tables import Cached, Mapped, Narrowed, Read, Table, Zip, mapped

_ROWS = 4096
_SLOW_SAMPLES = 50_000


def read(table: Table, indices: np.ndarray) -> Chunk:
    context = Context(table.folder, decoded=decoded_fields(inner_steps(table)))
    return table.read(indices, indices.astype(np.uint64), context)


def scan(table: Table, name: str, purpose: str, fallback: np.ndarray | None = None) -> np.ndarray:
    """Reads all the samples. A bad one is an error, unless there is a `fallback` value for each."""
    parts: list[np.ndarray] = [] if len(table) else [np.empty(0, np.int64)]
    start, rows, needed = 0, 1, only_for({name}, table)
    while start < len(table):
        indices = np.arange(start, min(start + rows, len(table)))
        try:
            with Meter(stages.MOST_BYTES if rows > 1 else math.inf) as meter:
                chunk = read(needed, indices)
                if isinstance(chunk.columns.get(name), Lazy):
                    chunk = stages.render(chunk, Context(table.folder))
        except OverLimit:
            rows //= 2
            continue
        chunk.check(tolerant=fallback is not None)
        if chunk.rows and name not in chunk.columns:
            known = list(read(table, indices).columns)
            raise UsageError(f'{purpose} needs the field "{name}", but the samples have {known}.')
        values: Any = chunk.columns.get(name, [])
        if fallback is not None and chunk.failures:
            values = list(values)
            for slot in sorted(chunk.failures):
                values.insert(slot, fallback[start + slot])
        parts.append(as_array(values))
        start += len(indices)
        rows = min(2 * rows, _ROWS) if 4 * meter.used < stages.MOST_BYTES else rows
    alike = len({(part.dtype.kind, part.shape[1:]) for part in parts}) == 1
    return np.concatenate(parts) if alike else as_array([value for p in parts for value in p])


def column(table: Table, name: str, purpose: str) -> np.ndarray:
    untouched = name == "label" and not any(map(is_map, inner_steps(only_for({name}, table))))
    listed = table.labels() if untouched else None
    return scan(table, name, purpose) if listed is None else listed.copy()


def only_for(names: set[str], table: Table) -> Table:
    """The table without the reads and ops that these fields do not need. A function may use any."""
    if isinstance(table, Read):
        return Read(table.source.only(names))
    if isinstance(table, Mapped):
        facts = [*accumulate(table.steps, _after, initial=table.parts[0].facts)]
        kept: list[Transform] = []
        for at, step in reversed([*enumerate(table.steps)]):
            if isinstance(step, Function):
                return mapped(table.parts[0], [*table.steps[: at + 1], *kept])
            if names & step.writes(facts[at]):
                names = names | step.reads(facts[at]) | {step.field}
            elif not isinstance(step, Link):
                continue
            kept.insert(0, step)
        return mapped(only_for(names, table.parts[0]), kept)
    parts = [only_for(names, part) for part in table.parts]
    if isinstance(table, Gather):
        alike = [Narrowed(part, names) for part in parts]
        return Gather(alike, table.depths, table.indices, table.calls)
    if isinstance(table, Cached) and not table.has_functions:
        return parts[0]
    return Zip(*parts) if isinstance(table, Zip) else table


def _after(facts: Facts, step: Transform) -> Facts:
    return facts if isinstance(step, Function) else step.after(facts)


def labels(table: Table, steps: Sequence[Transform], purpose: str) -> np.ndarray:
    """Every sample's label, as the user's functions leave it.

    Where they drop it or make a vector of it, as `OneHot` does, it is the source's own.
    """
    functions = max((i + 1 for i, s in enumerate(steps) if isinstance(s, Function)), default=0)
    final, values = mapped(table, steps[:functions]), table.labels()
    if values is None and not table.has_functions and _has_one_label(table):
        values = scan(table, "label", purpose)
    if values is None or (final.has_functions and _has_one_label(final)):
        if values is not None and len(table) > _SLOW_SAMPLES:
            warn(
                f"{purpose} runs your functions on all {len(table):,} samples, since they may "
                "change the label. If they do not, it is quicker before map()."
            )
        values = scan(final, "label", purpose, values)
    return one_each(values, len(table), purpose)


def per_sample(
    table: Table, steps: Sequence[Transform], given: Any, argument: str, rows: bool = False
) -> np.ndarray:
    """An argument that is a field's name, a function of the key, or a value for each sample.

    With `rows`, a value may be a row of numbers, such as a size.
    """
    if isinstance(given, str) and given == "label":
        return labels(table, steps, argument)
    if isinstance(given, str):
        given = column(mapped(table, steps), given, argument)
    elif callable(given):
        given = [given(key) for key in scan(table, "key", argument).tolist()]
    values = as_array(given)
    if rows and values.ndim == 2 and values.size:
        values = functools.reduce(
            _paired, (one_each(own, len(table), argument) for own in values.T)
        )
    return one_each(values, len(table), argument)


def _paired(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    distinct, numbers = numbered(other)
    return numbered(one)[1].astype(np.int64) * len(distinct) + numbers


def class_names(labels: np.ndarray, classes: Sequence[str] | None) -> np.ndarray:
    """Numbers shift when a class is added, and names do not."""
    known = classes and labels.dtype.kind in "iu" and np.isin(labels, range(len(classes))).all()
    return np.array(classes)[labels] if known else labels


def one_each(values: np.ndarray, length: int, purpose: str) -> np.ndarray:
    """The values in a form that can be sorted. None may be missing."""
    if values.shape != (length,):
        raise UsageError(
            f"{purpose} needs one value for each of the {length:,} samples, but has the shape "
            f"{values.shape}."
        )
    require_present(values, purpose)
    if not values.dtype.hasobject:
        return values
    plain = exact_array(values.tolist()) if all(map(np.isscalar, values)) else values
    return np.array([*map(str, plain)]) if plain.dtype.hasobject else plain


def require_present(values: np.ndarray, purpose: str) -> None:
    if values.dtype.hasobject:
        missing = np.array([*map(is_missing, values)])
    else:
        missing = np.char.str_len(values) == 0 if values.dtype.kind in "US" else values != values
    if missing.any():
        row = int(missing.argmax())
        if np.ndim(values[row]):
            raise UsageError(
                f"{purpose} needs one value for each sample, but number {row:,} has an array, such "
                "as the labels of its boxes. Make one value for each, and pass those."
            )
        raise UsageError(
            f"{purpose} has no value for {missing.sum():,} sample(s), such as number {row:,} "
            f"({values[row]!r}). Fill them in, or leave them out with select()."
        )


def as_array(values: Any) -> np.ndarray:
    """Unlike `np.array`, this does not turn a NaN among text into the text "nan"."""
    if hasattr(values, "mask") and np.ma.is_masked(values):
        values = values.tolist()
    if hasattr(values, "__array__") or not isinstance(values, Sequence) or isinstance(values, str):
        return np.array(values)
    values = list(values)
    try:
        if (array := exact_array(values)).dtype.kind not in "US" and not _has_tuples(values):
            return array
    except ValueError:  # Rows of several shapes.
        pass
    return np.fromiter(values, object, len(values))


def _has_tuples(values: list) -> bool:
    """A tuple is one value, such as a site and a patient."""
    return bool(values) and isinstance(values[0], tuple)


def is_missing(value: Any) -> bool:
    if isinstance(value, str | bytes):
        return not value  # An empty cell.
    # pandas's NA is neither equal nor unequal to itself.
    same = value == value
    return value is None or not (isinstance(same, bool | np.bool_) and same)


def _has_one_label(table: Table) -> bool:
    """Going by the first good sample."""
    table = only_for({"label"}, table)
    for index in range(len(table)):
        if (chunk := read(table, np.array([index]))).rows:
            return "label" in chunk.columns and np.ndim(chunk.columns["label"][0]) == 0
        chunk.check(tolerant=True)
    return False
