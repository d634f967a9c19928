"""`Session`, and the ops that only steer a run."""

import atexit
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from feedline.data import buffers
from feedline.tf1 import errors
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.evaluate import Call, Plan, Resources, Run, row_of
from feedline.tf1.graph.nodes import (
    Graph,
    Operation,
    Tensor,
    Trait,
    apply,
    convert_to_tensor,
    defaults,
    get_default_graph,
    pushed,
    typed,
)
from feedline.tf1.ops.sparse import SparseTensor, SparseTensorValue
from feedline.tf1.runtime.store import Fifo

_PLANS = 256
_EXIT_SECONDS = 1.0


class ConfigProto(SimpleNamespace):
    """Session options. Only one has an effect: `tf.ConfigProto(operation_timeout_in_ms=500)`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"gpu_options": SimpleNamespace(), **options})


class RunOptions(SimpleNamespace):
    """Options of one run: `sess.run(batch, options=tf.RunOptions(timeout_in_ms=500))`."""


def disable_v2_behavior() -> None:
    """Does nothing, since graphs are all there is: `tf.disable_v2_behavior()`."""


def device(device_name: Any) -> AbstractContextManager[None]:
    """Does nothing, since all runs on the CPU: `with tf.device("/cpu:0"): ...`."""
    return nullcontext()


def map_nested(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to the leaves of lists, tuples and dicts."""
    if isinstance(value, Mapping):
        kind: Any = dict if hasattr(value, "default_factory") else type(value)
        return kind((key, map_nested(function, item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))([map_nested(function, item) for item in value])
    return function(value)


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
        return None if isinstance(found, Operation) else _owned(row_of(run.values[found], 0))


def _owned(array: np.ndarray) -> Any:
    """A value as the user's code gets it: a scalar, or an ordinary array that it may change."""
    return np.require(array, requirements=["C", "W", "A"]) if array.ndim else array[()]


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


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    """A value that each run is fed: `x = tf.placeholder(tf.int32); sess.run(x * 2, {x: 3})`."""

    def kernel(call: Call) -> None:
        raise errors.InvalidArgumentError(
            f"You must feed a value for placeholder tensor '{result.op.name}' "
            f"with dtype {result.dtype.name} and shape {result.shape}"
        )

    dtype, dims = dtypes.as_dtype(dtype), shapes.to_dims(shape)
    result = apply("Placeholder", kernel, [], dtype, dims, name, traits=Trait.STATEFUL)
    return result


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """A placeholder that need not be fed: `tf.placeholder_with_default(32, [])`."""
    input = convert_to_tensor(input)
    dims, traits = shapes.to_dims(shape), Trait.STATEFUL | Trait.RAGGED
    return apply(
        "PlaceholderWithDefault", lambda _, x: x, [input], input.dtype, dims, name, traits=traits
    )


def group(*inputs: Any, name: str | None = None) -> Operation:
    """One operation that runs all of `inputs`: `tf.group(enqueue_images, enqueue_labels)`."""
    leaves: list[Any] = []
    map_nested(leaves.append, inputs)
    targets = [getattr(leaf, "op", leaf) for leaf in leaves]

    def kernel(call: Call) -> None:
        call.run.execute(Plan(targets, call.run.fed))

    graph = targets[0].graph if targets else None
    return Operation("NoOp", kernel, traits=Trait.STATEFUL | Trait.SINGLE, name=name, graph=graph)


def no_op(name: str | None = None) -> Operation:
    """An operation that does nothing, as each initializer does here: `sess.run(tf.no_op())`."""
    return group(name=name)


def cond(pred: Any, true_fn: Any, false_fn: Any, name: str | None = None) -> Any:
    """Runs one of two branches: `tf.cond(training, lambda: flipped, lambda: image)`."""
    branches: list[list[Tensor]] = [[], []]
    for branch, function in zip(branches, (false_fn, true_fn), strict=True):
        structure = function()
        map_nested(lambda leaf, found=branch: found.append(convert_to_tensor(leaf)), structure)  # type: ignore[misc]
    outputs = []
    for a, b in zip(*branches, strict=True):
        outputs.append((typed(a, b.dtype).dtype, shapes.common(a.dims, b.dims)))

    def kernel(call: Call, chosen: bool) -> tuple:
        run = call.run
        run.execute(Plan([t.op for t in branches[chosen] if t not in run.fed], run.fed))
        return tuple(run.values[tensor] for tensor in branches[chosen])

    traits = Trait.STATEFUL | Trait.SINGLE
    op = Operation("cond", kernel, [], outputs, [typed(pred, dtypes.bool)], traits, name)
    results = iter(op.outputs)
    return op.outputs[0] if len(outputs) == 1 else map_nested(lambda _: next(results), structure)


def py_func(func: Any, inp: Any, Tout: Any, stateful: bool = True, name: str | None = None) -> Any:
    """Calls Python on NumPy values in each run: `tf.py_func(np.load, [path], tf.float32)`."""
    several = isinstance(Tout, list | tuple)
    kinds = [dtypes.as_dtype(kind) for kind in (Tout if several else [Tout])]

    def kernel(call: Call, *columns: np.ndarray) -> tuple:
        try:
            # Copies, because other operations of the run may read the same values.
            results = func(*(_owned(column.copy()[0, ...]) for column in columns))
        except StopIteration as error:
            raise errors.OutOfRangeError(f"{op.name}: StopIteration") from error
        if not isinstance(results, list | tuple):
            results = [] if results is None else [results]
        elif not several and len(results) != 1:
            results = [results]
        arrays = [dtypes.to_array(np.asarray(r) if _is_number(r) else r) for r in results]
        if (found := [dtypes.as_dtype(array.dtype) for array in arrays]) != kinds:
            raise ValueError(f"the function of py_func returned {found}, but Tout is {kinds}")
        return tuple(array[None] for array in arrays)

    inputs, outputs = [convert_to_tensor(value) for value in inp], [(kind, None) for kind in kinds]
    op = Operation("PyFunc", kernel, inputs, outputs, (), Trait.STATEFUL | Trait.SINGLE, name)
    return (list(op.outputs) or op) if several else op.outputs[0]


def _is_number(value: Any) -> bool:
    return np.asarray(value).dtype.kind in "biuf"
