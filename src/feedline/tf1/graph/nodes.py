"""The lazy graph: operations, the tensors between them, and what is known before a run.

A kernel computes many runs of its operation at once. Each of its inputs and results is a column
with a row per run: as a rule, an array with one more axis in front than the tensor has.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from enum import Flag, auto
from typing import Any

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.dtypes import DType
from feedline.tf1.graph.shapes import Dims, TensorShape


class Defaults(threading.local):
    """The graphs and sessions whose `with` blocks this thread is in."""

    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.sessions: list[Any] = []


defaults = Defaults()


@contextmanager
def pushed(stack: list, item: Any) -> Iterator[Any]:
    stack.append(item)
    try:
        yield item
    finally:
        del stack[len(stack) - 1 - stack[::-1].index(item)]


class GraphKeys:
    """Names of collections: `tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)`."""

    QUEUE_RUNNERS = "queue_runners"


class Graph:
    """A set of operations, with its own queue runners: `with tf.Graph().as_default(): ...`."""

    def __init__(self) -> None:
        self.seed: int | None = None
        self._operations: dict[str, Operation] = {}
        self._collections: dict[str, list] = defaultdict(list)
        self._uses: dict[str, int] = defaultdict(int)
        self._scopes = [""]

    def as_default(self) -> AbstractContextManager["Graph"]:
        return pushed(defaults.graphs, self)

    def name_scope(self, name: str | None) -> AbstractContextManager[str]:
        if name and not name.endswith("/"):
            name = self.unique_name(name) + "/"
        return pushed(self._scopes, name or "")

    def unique_name(self, name: str) -> str:
        unique = name = self._scopes[-1] + name
        while self._uses[unique]:
            unique = f"{name}_{self._uses[name]}"
            self._uses[name] += 1
        self._uses[unique] = 1
        return unique

    def add_to_collection(self, name: str, value: Any) -> None:
        self._collections[name].append(value)

    def get_collection(self, name: str, scope: str | None = None) -> list:
        return [
            item for item in self._collections[name] if not scope or item.name.startswith(scope)
        ]

    def get_operations(self) -> list["Operation"]:
        return list(self._operations.values())

    def get_operation_by_name(self, name: str) -> "Operation":
        if name not in self._operations:
            raise KeyError(f"The graph has no operation named {name!r}.")
        return self._operations[name]

    def get_tensor_by_name(self, name: str) -> "Tensor":
        operation, _, index = name.rpartition(":")
        return self.get_operation_by_name(operation).outputs[int(index)]

    def finalize(self) -> None:
        """Does nothing: adding operations is safe at any time."""


_global = [Graph()]


def get_default_graph() -> Graph:
    """The graph that new operations join: `tf.get_default_graph().get_tensor_by_name("x:0")`."""
    return (defaults.graphs or _global)[-1]


def reset_default_graph() -> None:
    """Starts afresh, without the earlier queue runners: `tf.reset_default_graph()`."""
    _global[0] = Graph()


def name_scope(name: str | None, default_name: Any = None, values: Any = None) -> Any:
    """Prefixes the names of new operations: `with tf.name_scope("input"): ...`."""
    return get_default_graph().name_scope(name or default_name)


def add_to_collection(name: str, value: Any) -> None:
    """Keeps a value in the default graph: `tf.add_to_collection("inputs", images)`."""
    get_default_graph().add_to_collection(name, value)


def get_collection(key: str, scope: str | None = None) -> list:
    """The values kept under a name: `tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)`."""
    return get_default_graph().get_collection(key, scope)


class Trait(Flag):
    """What the evaluator must know of a kernel."""

    PURE = 0
    RAGGED = auto()
    """It takes columns in any form, lists of arrays and `Blobs` included."""
    STATEFUL = auto()
    """It runs anew each time, and its first argument is a `Call`."""
    SOURCE = auto()
    """It consumes input, and returns as many rows as it has at hand: at least one."""
    SINGLE = auto()
    """A run that includes it cannot be merged with others."""


class Operation:
    """A node of the graph. Running one gives `None`: `sess.run(queue.close())`.

    Its kernel gets a column for each of `inputs`, and then a Python value for each of `params`,
    which are tensors such as sizes and axes. It returns a column, or a tuple with one per output.
    """

    def __init__(
        self,
        type: str,
        kernel: Callable[..., Any],
        inputs: Sequence["Tensor"] = (),
        outputs: Sequence[tuple[DType, Dims]] = (),
        params: Sequence["Tensor"] = (),
        traits: Trait = Trait.PURE,
        name: str | None = None,
        graph: Graph | None = None,
    ) -> None:
        self.type = type
        self.kernel = kernel
        self.inputs = tuple(inputs)
        self.params = tuple(params)
        self.needs = (*inputs, *params)
        self.ragged, self.stateful, self.source, self.single = (trait in traits for trait in Trait)
        # Python operands have just become constants of the default graph, so any other one wins.
        default = get_default_graph()
        others = (tensor.graph for tensor in self.needs if tensor.graph is not default)
        self.graph: Graph = graph or next(others, default)
        self.name = self.graph.unique_name(name or type)
        self.graph._operations[self.name] = self
        self.outputs = [Tensor(self, index, *output) for index, output in enumerate(outputs)]
        self.origin: Tensor | None = next(
            (t.op.origin for t in inputs if t.op.origin is not None), None
        )
        """The file name or record key that this operation's input came from, for messages."""
        self.fused: Operation | None = None
        self.skipped: Sequence[Tensor] = ()

    def offer(
        self,
        kernel: Callable,
        skipped: Sequence["Tensor"],
        params: Sequence["Tensor"],
        traits: Trait,
    ) -> None:
        """Offers a faster kernel, for runs in which nothing else needs the `skipped` tensors.

        They form a chain that leads here, and the kernel starts from the inputs of the first.
        """
        self.fused = Operation(
            f"Fused{self.type}", kernel, skipped[0].op.inputs, (), params, traits
        )
        self.fused.outputs, self.skipped = self.outputs, skipped

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        default_session(session).run(self, feed_dict)

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"


def default_session(session: Any) -> Any:
    if session is None and not defaults.sessions:
        raise ValueError("No default session. Use `with tf.Session() as sess:`, or pass `sess`.")
    return session or defaults.sessions[-1]


class Tensor:
    """A value that a run will compute: `sess.run(tf.constant([1, 2]) * 3)`.

    Its operators are attached by the modules that define them.
    """

    __array_ufunc__ = None  # Makes `array - tensor` call our operator, not NumPy's.

    def __init__(self, op: Operation, index: int, dtype: DType, dims: Dims) -> None:
        self.op = op
        self.graph = op.graph
        self.name = f"{op.name}:{index}"
        self.dtype = dtype
        self.dims = dims

    def get_shape(self) -> TensorShape:
        return TensorShape(self.dims)

    shape = property(get_shape)

    def set_shape(self, shape: Any) -> None:
        self.dims = shapes.merge(self.dims, shapes.to_dims(shape))

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        return default_session(session).run(self, feed_dict)

    def __bool__(self) -> bool:
        raise TypeError(f"Using {self} as a Python bool is not allowed: it has no value yet.")

    def __array__(self, *args: Any, **kwargs: Any) -> np.ndarray:
        raise TypeError(f"{self} has no value yet. `sess.run` gives it as a NumPy array.")

    def __str__(self) -> str:
        shape = "" if self.dims is None else f"shape={self.shape}, "
        return f'Tensor("{self.name}", {shape}dtype={self.dtype.name})'

    def __repr__(self) -> str:
        return f"<tf.Tensor '{self.name}' shape={self.shape} dtype={self.dtype.name}>"


def apply(
    type: str,
    kernel: Callable[..., Any],
    inputs: Sequence[Tensor],
    dtype: DType,
    dims: Dims,
    name: str | None = None,
    params: Sequence[Tensor] = (),
    traits: Trait = Trait.PURE,
) -> Tensor:
    """Adds an operation with one output."""
    return Operation(type, kernel, inputs, [(dtype, dims)], params, traits, name).outputs[0]


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = None) -> Tensor:
    """A fixed value: `tf.constant([[1, 2], [3, 4]])`. The last element fills up `shape`."""
    array = dtypes.to_array(value, None if dtype is None else dtypes.as_dtype(dtype))
    if shape is not None:
        dims: Any = shapes.to_dims(shape)
        if (missing := int(np.prod(dims)) - array.size) < 0:
            raise ValueError(f"Too many elements: {array.size} for shape {dims}")
        array = np.pad(array.ravel(), (0, missing), "edge").reshape(dims)
    array.flags.writeable = False
    return apply("Const", lambda: array[None], [], dtypes.as_dtype(array.dtype), array.shape, name)


def first_tensor(value: Any) -> Tensor | None:
    """The first tensor in a value or in nested lists."""
    if isinstance(value, list | tuple):
        nested = (item for item in value if isinstance(item, list | tuple | Tensor))
        return next((found for found in map(first_tensor, nested) if found is not None), None)
    return value if isinstance(value, Tensor) else None


def convert_to_tensor(value: Any, dtype: Any = None, name: str | None = None) -> Tensor:
    """A tensor for a value, or for a list that holds tensors: `tf.convert_to_tensor(paths)`."""
    found = first_tensor(value)
    if found is None:
        return constant(value, dtype, name=name)
    if dtype is not None and found.dtype != dtype:
        raise ValueError(f"Tensor conversion requested {dtypes.as_dtype(dtype)!r} for {found!r}")
    if found is value:
        return found
    parts = alike(value)
    dims = shapes.join((len(parts),), shapes.merge(*(part.dims for part in parts)))
    return apply("Pack", lambda *columns: np.stack(columns, 1), parts, found.dtype, dims, name)


def alike(values: Sequence[Any]) -> list[Tensor]:
    """Tensors of one dtype: that of the first tensor among `values`, or else of the first value."""
    found = first_tensor(values)
    dtype = (convert_to_tensor(values[0]) if found is None else found).dtype
    for value in values:
        if isinstance(value, Tensor) and value.dtype is not dtype:
            raise TypeError(f"{value!r} does not match type {dtype.name} of the other inputs.")
    return [convert_to_tensor(value, dtype) for value in values]


def typed(value: Any, dtype: DType) -> Tensor:
    """An op's argument that must have one dtype."""
    if isinstance(value, Tensor) and value.dtype is not dtype:
        raise TypeError(f"Expected {dtype.name}, but got {value!r}.")
    return convert_to_tensor(value, dtype)


def integers(value: Any) -> Tensor:
    """An op's argument that holds sizes or indices."""
    empty = isinstance(value, list | tuple) and not value
    tensor = convert_to_tensor(value, dtypes.int32 if empty else None)
    if not tensor.dtype.is_integer:
        raise TypeError(f"Expected integers, but got {tensor.dtype.name}: {value!r}.")
    return tensor


_MOVES = {"Pack", "ConcatV2", "StridedSlice", "Unpack", "Identity"}


def _static(tensor: Tensor) -> np.ndarray | None:
    """The tensor's column, if known. Parts that are not known are `None` in an object array."""
    op = tensor.op
    if op.type == "Shape" and (dims := op.inputs[0].dims) is not None:
        return np.array([dims], tensor.dtype.numpy if shapes.is_known(dims) else object)
    size = shapes.count(tensor.dims)
    if size is None or size > 64 or tensor.dtype is dtypes.string:
        return None
    unknown = np.full(size, None).reshape(1, *tensor.shape)
    if op.stateful:
        return unknown
    found: list[Any] = [_static(need) for need in op.needs]
    exact = found[len(op.inputs) :] if op.type in _MOVES else found
    if any(value is None for value in found) or any(value.dtype == object for value in exact):
        return unknown
    params = [value[0].tolist() for value in found[len(op.inputs) :]]
    with np.errstate(all="ignore"):
        result = op.kernel(*found[: len(op.inputs)], *params)
    column = np.asarray(result[op.outputs.index(tensor)] if isinstance(result, tuple) else result)
    return column if None in column.ravel().tolist() else column.astype(tensor.dtype.numpy)


def static_value(tensor: Tensor) -> Any:
    """A small tensor's value as Python numbers, with `None` for whatever only a run can tell."""
    column = _static(tensor)
    return None if column is None else column.tolist()[0]


def static_dims(shape: Tensor) -> Dims:
    """The shape that a vector of sizes describes. A negative size is unknown."""
    sizes = static_value(shape)
    if not isinstance(sizes, list):
        return None if sizes is None else (sizes,)
    return tuple(None if size is None or size < 0 else size for size in sizes)
