"""`Session` and its options."""

import atexit
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from feedline.data import buffers
from feedline.tf1 import errors
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import owned, row_of
from feedline.tf1.graph.evaluate import DEAD, Resources, Run
from feedline.tf1.graph.nests import map_nested
from feedline.tf1.graph.nodes import (
    Graph,
    Operation,
    Tensor,
    defaults,
    get_default_graph,
    pushed,
)
from feedline.tf1.graph.plan import Plan
from feedline.tf1.ops.sparse import SparseTensor, SparseTensorValue
from feedline.tf1.runtime.store import Fifo

_PLANS = 256
_EXIT_SECONDS = 1.0


class ConfigProto(SimpleNamespace):
    """Session options. Only one has an effect: `tf.ConfigProto(operation_timeout_in_ms=500)`."""

    def __init__(self, **options: Any) -> None:
        graph = SimpleNamespace(optimizer_options=SimpleNamespace())
        groups = {"gpu_options": SimpleNamespace(), "graph_options": graph, "device_count": {}}
        super().__init__(**groups | options)


class RunOptions(SimpleNamespace):
    """Options of one run: `sess.run(batch, options=tf.RunOptions(timeout_in_ms=500))`."""


def disable_v2_behavior() -> None:
    """Does nothing, since graphs are all there is: `tf.disable_v2_behavior()`."""


def executing_eagerly() -> bool:
    """Never, since graphs are all there is: `tf.executing_eagerly()`."""
    return False


class Session:
    """Runs a graph, and owns the contents of its queues.

    Example:
        >>> with tf.Session() as sess:
        ...     sess.run({"sum": tf.constant([1, 2]) + 1})
        {'sum': array([2, 3], dtype=int32)}
    """

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        self.graph = graph or get_default_graph()
        self._timeout = getattr(config, "operation_timeout_in_ms", 0)
        self._resources = Resources()
        self._plans: dict[tuple, Plan] = {}
        self._threads: list[threading.Thread] = []
        self._on_raise: dict[Exception, Callable[[], None]] = {}
        self._contexts = ExitStack()
        _sessions.add(self)

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        """The values of `fetches`, nested as they are. Each operation runs at most once."""
        if self._resources.closed:
            raise RuntimeError("Attempted to use a closed Session.")
        timeout = getattr(options, "timeout_in_ms", 0) or self._timeout
        run = Run(self._resources, deadline=time.monotonic() + timeout / 1000 if timeout else None)
        for key, value in (feed_dict or {}).items():
            self._feed(run, key, value)
        wanted: list[Any] = []
        map_nested(lambda fetch: wanted.extend(self._parts(fetch)), fetches)
        pool = buffers.use(self._resources.batches)
        try:
            run.execute(self._plan(tuple(wanted), frozenset(run.values)))
        except errors.OpError as error:
            if report := self._on_raise.get(error):
                report()
            raise
        finally:
            buffers.use(pool)
        return map_nested(lambda fetch: self._result(run, fetch), fetches)

    def make_callable(self, fetches: Any, feed_list: Any = None) -> Callable[..., Any]:
        return lambda *values: self.run(fetches, dict(zip(feed_list or (), values, strict=True)))

    def close(self) -> None:
        """Closes every queue, which ends the runners' threads."""
        resources = self._resources
        resources.closed = True
        for state in list(resources.states.values()):
            if isinstance(state, Fifo):
                state.close(cancel=True)
        deadline = time.monotonic() + _EXIT_SECONDS
        for thread in self._threads:
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join(max(0, deadline - time.monotonic()))
        resources.release()

    def as_default(self) -> AbstractContextManager[Self]:
        return pushed(defaults.sessions, self)

    def __enter__(self) -> Self:
        self._contexts.enter_context(self.graph.as_default())
        return self._contexts.enter_context(self.as_default())

    def __exit__(self, *exception: object) -> None:
        self._contexts.close()
        self.close()

    def _parts(self, fetch: Any) -> list[Any]:
        if isinstance(fetch, SparseTensor):
            return fetch.parts
        if isinstance(fetch, str):
            find = (
                self.graph.get_tensor_by_name if ":" in fetch else self.graph.get_operation_by_name
            )
            try:
                return [find(fetch)]
            except LookupError as error:
                raise ValueError(f"{fetch!r} is not an element of this graph.") from error
        if not isinstance(fetch, Tensor | Operation):
            raise TypeError(
                f"Argument {fetch!r} has invalid type {type(fetch).__name__}: it must be a tensor, "
                "an operation or a name. Was its variable overwritten by an earlier result?"
            )
        if fetch.graph is not self.graph:
            raise ValueError(f"{fetch!r} is not an element of this graph.")
        return [fetch]

    def _feed(self, run: Run, key: Any, value: Any) -> None:
        if isinstance(key, SparseTensor | tuple):
            for part, item in zip(key if isinstance(key, tuple) else key.parts, value, strict=True):
                self._feed(run, part, item)
            return
        try:
            (tensor,) = self._parts(key)
        except ValueError as error:
            raise TypeError(f"Cannot interpret feed_dict key as Tensor: {error}") from None
        if isinstance(value, Tensor):
            raise TypeError(f"The value of a feed cannot be a tf.Tensor, but got {value!r}.")
        is_text = tensor.dtype is dtypes.string
        array = dtypes.to_strings(value) if is_text else np.asarray(value, tensor.dtype.numpy)
        if not shapes.compatible(tensor.dims, array.shape):
            raise ValueError(
                f"Cannot feed value of shape {array.shape} for Tensor {tensor.name}, "
                f"which has shape {tensor.shape}"
            )
        run.values[tensor] = column = array[None]
        column.flags.writeable = False  # The caller may reuse it, so whoever keeps it copies it.

    def _plan(self, wanted: tuple, fed: frozenset[Tensor]) -> Plan:
        if (plan := self._plans.get((wanted, fed))) is None:
            if len(self._plans) >= _PLANS:
                self._plans.clear()
            targets = [getattr(item, "op", item) for item in wanted if item not in fed]
            plan = self._plans[wanted, fed] = Plan(targets, fed)
        return plan

    def _result(self, run: Run, fetch: Any) -> Any:
        if isinstance(fetch, SparseTensor):
            return SparseTensorValue(*(self._result(run, part) for part in fetch.parts))
        (found,) = self._parts(fetch)
        if isinstance(found, Operation):
            return None
        if (column := run.values[found]) is DEAD:
            raise errors.InvalidArgumentError(
                f"{found.name} does not have a value: this run took the other side of a `switch`."
            )
        return owned(row_of(column, 0))


class InteractiveSession(Session):
    """A session that is the default until it is closed: `sess = tf.InteractiveSession()`."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        super().__init__(target, graph, config)
        if graph is not None:
            self._contexts.enter_context(graph.as_default())
        self._contexts.enter_context(self.as_default())

    def close(self) -> None:
        self._contexts.close()
        super().close()


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    # A thread that is inside a kernel when the interpreter goes away would abort the process.
    for session in list(_sessions):
        Session.close(session)


def get_default_session() -> Session | None:
    """The session whose `with` block this is, if any: `tf.get_default_session().run(x)`."""
    return defaults.sessions[-1] if defaults.sessions else None
