"""Evaluates a part of the graph for many runs at once, so that Python works once a chunk."""

import itertools
import os
import threading
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from feedline.data.buffers import BufferPool
from feedline.data.columns import Column
from feedline.tf1.errors import CancelledError, OpError, translate
from feedline.tf1.graph.columns import as_array, as_column, row_of
from feedline.tf1.graph.nodes import Operation, Tensor
from feedline.tf1.graph.plan import Plan
from feedline.tf1.graph.waiting import Turns

T = TypeVar("T")

DEAD = np.full(1, None)
"""The column of a tensor on the side of a `switch` that this run does not take."""


class Resources:
    """All that one session keeps between runs: queues, readers' places, generators, constants."""

    def __init__(self) -> None:
        self.states: dict[Hashable, Any] = {}
        self.fixed: dict[Operation, tuple] = {}
        self.batches = BufferPool(spares=8)
        self.scratch = BufferPool(spares=128)
        self.closed = False
        self._lock = threading.RLock()
        self._lanes: set[tuple[Hashable, int]] = set()

    def state(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if self.closed:
                raise CancelledError("Session has been closed.")
            if key not in self.states:
                self.states[key] = make()
            return self.states[key]

    @contextmanager
    def lane(self, seeds: Collection[Hashable]) -> Iterator[int]:
        """Lends the first set of generators for these seeds that no other run is drawing from.

        If runs on two threads shared a set, two operations with one seed would fall out of step.
        """
        with self._lock:
            for lane in itertools.count():
                if self._lanes.isdisjoint(taken := {(seed, lane) for seed in seeds}):
                    break
            self._lanes |= taken
        try:
            yield lane
        finally:
            with self._lock:
                self._lanes -= taken

    def release(self) -> None:
        self.states, self.fixed = {}, {}
        self.batches.close()
        self.scratch.close()


class Call(NamedTuple):
    """The first argument of a stateful kernel."""

    run: "Run"
    rows: int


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
        self.lane: int | None = None
        self._dead: set[Operation] | None = None
        self._error: OpError | None = None

    def execute(self, plan: Plan) -> None:
        self.fed, ops = plan.fed, plan.ops
        with np.errstate(all="ignore"), ExitStack() as stack:
            if plan.paired and self.lane is None:
                self.lane = stack.enter_context(self.resources.lane(plan.seeds))
            if len(plan.sources) > 1:
                # Queues that move in step, as of images and masks, must do so on any thread.
                reads = ops.index(plan.sources[-1]) + 1
                with self.resources.state(frozenset(plan.sources), Turns).take(self.deadline):
                    self._steps(plan, ops[:reads])
                ops = ops[reads:]
            self._steps(plan, ops)
        if self._error:
            raise self._error

    def _steps(self, plan: Plan, ops: list[Operation]) -> None:
        fixed = self.resources.fixed
        for op in ops:
            if self._dead is not None and self._is_dead(op, self._dead):
                self._dead.add(op)
                results: tuple = (DEAD,) * len(op.outputs)
            elif op in plan.varying:
                results = self._evaluate(op, self.rows)
                if op.source:
                    self.rows = len(results[0])
            elif op in fixed:
                results = fixed[op]
            else:
                results = fixed[op] = tuple(map(_frozen, self._evaluate(op, 1)))
            for tensor, column in zip(op.outputs, results, strict=True):
                self.values.setdefault(tensor, column)
                if column is DEAD and self._dead is None:
                    self._dead = set()

    def _is_dead(self, op: Operation, dead: set[Operation]) -> bool:
        needs = (self.values[tensor] is DEAD for tensor in op.needs)
        return all(needs) if op.type == "Merge" else any(needs) or not dead.isdisjoint(op.controls)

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
