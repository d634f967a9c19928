"""Evaluates a part of the graph for many runs at once, so that Python works once a chunk."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from feedline.data.buffers import BufferPool
from feedline.data.columns import Blobs, Column, Compact
from feedline.tf1.errors import CancelledError, OpError, translate
from feedline.tf1.graph.nodes import Operation, Tensor

T = TypeVar("T")

LARGE = 1 << 16
"""Rows of this many bytes travel as separate arrays: stacking would cost more than it saves."""


class Resources:
    """All that one session keeps between runs: queues, readers' places, generators, constants."""

    def __init__(self) -> None:
        self.states: dict[Hashable, Any] = {}
        self.fixed: dict[Operation, tuple] = {}
        self.batches = BufferPool(spares=8)
        self.scratch = BufferPool(spares=128)
        self.closed = False
        self._lock = threading.RLock()

    def state(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if self.closed:
                raise CancelledError("Session has been closed.")
            if key not in self.states:
                self.states[key] = make()
            return self.states[key]

    def release(self) -> None:
        self.states, self.fixed = {}, {}
        self.batches.close()
        self.scratch.close()


class Call(NamedTuple):
    """The first argument of a stateful kernel."""

    run: "Run"
    rows: int


class Plan:
    """The operations that some targets need, in an order that works."""

    def __init__(self, targets: list[Operation], fed: Collection[Tensor] = ()) -> None:
        ordered = _ordered(targets, fed)
        sources = [op for op in ordered if op.source]
        # A source settles the number of rows, so it goes before any random numbers are drawn.
        self.ops = _ordered([*sources, *ordered], fed)
        self.fed = fed
        self.varying: set[Operation] = set()
        for op in self.ops:
            if op.stateful or any(need in fed or need.op in self.varying for need in op.needs):
                self.varying.add(op)
        steered = any(param.op in self.varying for op in sources for param in op.params)
        self.mergeable = len(sources) <= 1 and not (steered or any(op.single for op in self.ops))
        """Whether many runs at once give what they would one by one. Two sources take turns."""
        uses = Counter(need.op for op in self.ops for need in op.needs) + Counter(targets)
        for op in self.ops[::-1]:
            private = all(tensor not in fed and uses[tensor.op] == 1 for tensor in op.skipped)
            if op.fused and private and op in self.varying and op in self.ops:
                self.ops[self.ops.index(op)] = op.fused
                self.varying.add(op.fused)
                for tensor in op.skipped:
                    self.ops.remove(tensor.op)


def _ordered(targets: list[Operation], fed: Collection[Tensor]) -> list[Operation]:
    done: dict[Operation, None] = {}
    stack = targets[::-1]
    while stack:
        op = stack[-1]
        if missing := [need.op for need in op.needs if need not in fed and need.op not in done]:
            stack.extend(reversed(missing))
        else:
            done[stack.pop()] = None
    return list(done)


class Vector(Compact[np.ndarray]):
    """A column whose rows are vectors of strings, which are made only if someone looks."""

    def __init__(self, strings: Column, rows: int = 1) -> None:
        self.strings, self.shape = strings, (rows, len(strings) // rows)

    def __len__(self) -> int:
        return self.shape[0]

    def item(self, row: int) -> np.ndarray:
        return as_array(self[row : row + 1])[0]

    def take(self, rows: Any) -> "Vector":
        start, stop, _ = rows.indices(len(self))
        return Vector(self.strings[start * self.shape[1] : stop * self.shape[1]], stop - start)


def as_blobs(column: Column) -> tuple[Blobs, tuple[int, ...]]:
    """All the strings of a column in order, and the column's shape."""
    if isinstance(column, Blobs):
        return column, (len(column),)
    if isinstance(column, Vector):
        return as_blobs(column.strings)[0], column.shape
    array = as_array(column)
    return Blobs.of(array.ravel().tolist()), array.shape


def as_array(column: Column) -> np.ndarray:
    """A column whose rows have one shape, as an array."""
    if isinstance(column, Vector):
        return as_array(column.strings).reshape(column.shape)
    if isinstance(column, Blobs):
        spans = map(slice, column.starts.tolist(), (column.starts + column.sizes).tolist())
        return np.fromiter(map(bytes, map(column.data.data.__getitem__, spans)), object)
    if isinstance(column, Compact):
        return np.fromiter(map(os.fsencode, column), object, len(column))
    if isinstance(column, list):
        return column[0][None] if len(column) == 1 else np.stack(column)
    return column


def as_column(rows: list[np.ndarray]) -> Column:
    """One array if the rows are small and alike, and otherwise the list."""
    alike = rows[0].nbytes < LARGE and all(row.shape == rows[0].shape for row in rows)
    return as_array(rows) if alike else rows


def row_of(column: Column, row: int) -> np.ndarray:
    if isinstance(column, np.ndarray):
        return column[row, ...]
    return column[row] if isinstance(column, list) else as_array(column[row : row + 1])[0, ...]


class Run:
    """Up to `rows` runs of a plan.

    A source may have fewer rows at hand, and a row may fail. Then `rows` shrinks, so that the rows
    before the failure reach their queue before `execute` raises.
    """

    def __init__(self, resources: Resources, rows: int = 1, deadline: float | None = None) -> None:
        self.resources = resources
        self.rows = rows
        self.deadline = deadline
        self.enqueued = 0
        self.values: dict[Tensor, Column] = {}
        self.fed: Collection[Tensor] = ()
        self._done: set[Operation] = set()
        self._error: OpError | None = None

    def execute(self, plan: Plan) -> None:
        self.fed = plan.fed
        fixed = self.resources.fixed
        with np.errstate(all="ignore"):
            for op in plan.ops:
                if op in self._done:
                    continue
                if op in plan.varying:
                    results = self._evaluate(op, self.rows)
                elif op in fixed:
                    results = fixed[op]
                else:
                    results = fixed[op] = tuple(map(_frozen, self._evaluate(op, 1)))
                if op.source:
                    self.rows = len(results[0])
                self._done.add(op)
                for tensor, column in zip(op.outputs, results, strict=True):
                    self.values.setdefault(tensor, column)
        if self._error:
            raise self._error

    def _evaluate(self, op: Operation, rows: int) -> tuple:
        columns = [_resized(self.values[tensor], rows) for tensor in op.inputs]
        params = [self.values[tensor] for tensor in op.params]
        uneven = not op.ragged and any(isinstance(column, list) for column in columns)
        if rows > 1 and (uneven or any(len(param) > 1 for param in params)):
            return self._row_by_row(op, columns, params, rows)
        try:
            return self._call(op, columns, params, rows)
        except OpError:
            raise
        except Exception as error:
            if rows == 1:
                raise self._explain(error, op, 0) from error
        return self._row_by_row(op, columns, params, rows)  # To find the row that fails.

    def _row_by_row(self, op: Operation, columns: list, params: list, rows: int) -> tuple:
        params = [_resized(param, rows) for param in params]
        results = []
        for row in range(rows):
            one = slice(row, row + 1)
            try:
                results.append(
                    self._call(op, [c[one] for c in columns], [p[one] for p in params], 1)
                )
            except Exception as error:
                self.rows, self._error = row, self._explain(error, op, row)
                break
        if self._error and not results:
            raise self._error
        outputs = zip(*results, strict=True)
        return tuple(as_column([row_of(part, 0) for part in parts]) for parts in outputs)

    def _call(self, op: Operation, columns: Sequence, params: Sequence, rows: int) -> tuple:
        arguments: list = [Call(self, rows)] if op.stateful else []
        arguments += columns if op.ragged else map(as_array, columns)
        result = op.kernel(*arguments, *[row_of(param, 0).tolist() for param in params])
        return result if isinstance(result, tuple) else () if result is None else (result,)

    def _explain(self, error: Exception, op: Operation, row: int) -> OpError:
        origins = self.values.get(op.origin, []) if op.origin is not None else []
        names: Any = row_of(origins, min(row, len(origins) - 1)).ravel() if len(origins) else []
        if not len(names):
            return translate(error, op.name)
        others = f" or one of the {len(names) - 1} after it" if len(names) > 1 else ""
        return translate(error, os.fsdecode(names[0]) + others)


def _resized(column: Column, rows: int) -> Column:
    """A longer column has lost rows since. A shorter one is a value that all rows share."""
    if len(column) >= rows:
        return column if len(column) == rows else column[:rows]
    shared = as_array(column)
    return np.broadcast_to(shared, (rows, *shared.shape[1:]))


def _frozen(column: Column) -> np.ndarray:
    array = as_array(column).view()
    array.flags.writeable = False
    return array
