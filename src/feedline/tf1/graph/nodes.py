"""The lazy graph: operations, the tensors between them, and what is known before a run.

A kernel computes many runs of its operation at once. Each of its inputs and results is a column
with a row per run: as a rule, an array with one more axis in front than the tensor has.
"""

import itertools
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import Flag, auto
from typing import Any

import numpy as np

from feedline.tf1.graph import shapes
from feedline.tf1.graph.dtypes import DType
from feedline.tf1.graph.shapes import Dims, TensorShape


class Defaults(threading.local):
    """The `with` blocks that this thread is in."""

    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.sessions: list[Any] = []
        self.controls: list[tuple[Operation, ...]] = [()]
        """The last entry is what new operations must wait for."""


defaults = Defaults()
numbers = itertools.count()
"""Orders operations by the time at which they were built."""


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
    GLOBAL_VARIABLES = VARIABLES = "variables"
    LOCAL_VARIABLES = "local_variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    GLOBAL_STEP = "global_step"
    SUMMARIES = "summaries"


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

    def get_name_scope(self) -> str:
        return self._scopes[-1].removesuffix("/")

    def control_dependencies(self, control_inputs: Any) -> AbstractContextManager[Any]:
        if control_inputs is None:
            return pushed(defaults.controls, ())
        return pushed(defaults.controls, (*defaults.controls[-1], *operations(control_inputs)))

    def device(self, device_name_or_function: Any) -> AbstractContextManager[None]:
        return nullcontext()

    def unique_name(self, name: str) -> str:
        if name.endswith("/") and name[:-1] not in self._operations:  # A scope's own name.
            return name[:-1]
        unique = name = name[:-1] if name.endswith("/") else self._scopes[-1] + name
        while self._uses[unique]:
            unique = f"{name}_{self._uses[name]}"
            self._uses[name] += 1
        self._uses[unique] = 1
        return unique

    def add_to_collection(self, name: str, value: Any) -> None:
        self._collections[name].append(value)

    def get_collection(self, name: str, scope: str | None = None) -> list:
        items = self._collections[name]
        return [item for item in items if not scope or re.match(scope, getattr(item, "name", ""))]

    def get_collection_ref(self, name: str) -> list:
        return self._collections[name]

    def clear_collection(self, name: str) -> None:
        self._collections.pop(name, None)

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
    `controls` are operations that must run first, though it takes no value from them.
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
        controls: Sequence["Operation"] = (),
    ) -> None:
        self.type = type
        self.kernel = kernel
        self.inputs = tuple(inputs)
        self.params = tuple(params)
        self.needs = (*inputs, *params)
        self.ragged, self.stateful, self.source, self.single = (trait in traits for trait in Trait)
        # Python operands have just become constants of the default graph, so any other one wins.
        default = get_default_graph()
        graphs = [tensor.graph for tensor in self.needs] + [op.graph for op in controls]
        self.graph: Graph = graph or next((g for g in graphs if g is not default), default)
        self.controls: tuple[Operation, ...] = (
            *controls,
            *(op for op in defaults.controls[-1] if op.graph is self.graph),
        )
        self.number = next(numbers)
        self.seeds: tuple[Any, ...] = ()
        """The `Seed` of each random generator that its kernel draws from."""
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
        self.fused.controls += tuple(op for tensor in skipped for op in tensor.op.controls)
        self.fused.outputs, self.skipped = self.outputs, skipped

    @property
    def control_inputs(self) -> list["Operation"]:
        return list(self.controls)

    def values(self) -> tuple["Tensor", ...]:
        return tuple(self.outputs)

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        default_session(session).run(self, feed_dict)

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"


def operations(values: Any) -> list[Operation]:
    """Each of a list of operations and tensors, as an operation."""
    found = [getattr(value, "op", value) for value in values]
    for op in found:
        if not isinstance(op, Operation):
            raise TypeError(f"Expected an operation or a tensor, but got {op!r}.")
    return found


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

    def current(self) -> "Tensor":
        """The tensor that an operation built now should take. A variable's differs."""
        return self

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
