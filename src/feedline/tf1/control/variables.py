"""Variables, for preloaded data and counters. Their values belong to a session."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.tf1.control.flow import cond, group
from feedline.tf1.errors import FailedPreconditionError, OutOfRangeError
from feedline.tf1.graph import shapes
from feedline.tf1.graph.conversion import convert_to_tensor
from feedline.tf1.graph.dtypes import bool as boolean
from feedline.tf1.graph.evaluate import Call
from feedline.tf1.graph.nodes import (
    GraphKeys,
    Operation,
    Tensor,
    Trait,
    apply,
    default_session,
    defaults,
)
from feedline.tf1.graph.scopes import control_dependencies, get_collection

_ALONE = Trait.STATEFUL | Trait.SINGLE


class _Slot:
    """A variable's value in one session, as a column of one row that is never written to."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.column: np.ndarray | None = None


class Variable(Tensor):
    """A value that lasts from run to run. There are no gradients.

    Example:
        >>> data = tf.placeholder(tf.int32, [3])
        >>> preloaded = tf.Variable(data, trainable=False, collections=[])
        >>> sess.run(preloaded.initializer, {data: [1, 2, 3]})
    """

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Any = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        expected_shape: Any = None,
        import_scope: Any = None,
        constraint: Any = None,
        use_resource: Any = None,
        synchronization: Any = None,
        aggregation: Any = None,
        shape: Any = None,
    ) -> None:
        with control_dependencies(None):
            value = initial_value() if callable(initial_value) else initial_value
            value = value.initialized_value() if isinstance(value, Variable) else value
            self.initial_value = first = convert_to_tensor(value, dtype)
            dims = shapes.to_dims(shape) if shape is not None or not validate_shape else first.dims
            if validate_shape and shape is None and not shapes.is_known(dims):
                raise ValueError(f"initial_value must have a shape specified: {first}")
            op = Operation(
                "Variable", self._read, traits=Trait.STATEFUL, name=name, graph=first.graph
            )
            super().__init__(op, 0, first.dtype, dims)
            op.outputs.append(self)
            self.initializer = assign(self, first, validate_shape).op
        self.trainable = trainable is None or trainable
        keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
        for key in {*keys, *[GraphKeys.TRAINABLE_VARIABLES] * self.trainable}:
            self.graph.add_to_collection(key, self)

    def _slot(self, call: Call) -> _Slot:
        return call.run.resources.state(self, _Slot)

    def _read(self, call: Call) -> np.ndarray:
        if (column := self._slot(call).column) is None:
            raise FailedPreconditionError(
                f"Attempting to use uninitialized value {self.op.name}. Run its `initializer` or "
                "`tf.global_variables_initializer()` first, before the queue runners start."
            )
        return column

    def _update(self, type: str, function: Callable, inputs: list, dims: Any, name: Any) -> Tensor:
        """An op that stores `function(call, *columns)`, and gives it."""

        def kernel(call: Call, *columns: np.ndarray) -> np.ndarray:
            slot = self._slot(call)
            with slot.lock:
                slot.column = column = function(call, *columns)
                column.flags.writeable = False
            return column

        outputs = [(self.dtype, dims)]
        return Operation(type, kernel, inputs, outputs, (), _ALONE, name, self.graph).outputs[0]

    def current(self) -> Tensor:
        """In a branch or a loop, or under control dependencies, the value is read anew there."""
        return self.read_value() if len(defaults.controls) > 1 else self

    def read_value(self) -> Tensor:
        outputs = [(self.dtype, self.dims)]
        op = Operation("Read", self._read, (), outputs, traits=Trait.STATEFUL, graph=self.graph)
        return op.outputs[0]

    value = current

    def initialized_value(self) -> Tensor:
        return cond(is_variable_initialized(self), self.read_value, lambda: self.initial_value)

    def eval(self, session: Any = None) -> Any:  # type: ignore[override]
        return default_session(session).run(self)

    def load(self, value: Any, session: Any = None) -> None:
        default_session(session).run(self.initializer, {self.initial_value: value})

    def assign(self, value: Any, use_locking: Any = None, name: str | None = None) -> Tensor:
        return assign(self, value, name=name)

    def assign_add(self, delta: Any, use_locking: Any = None, name: str | None = None) -> Tensor:
        return self._step(np.add, delta, name)

    def assign_sub(self, delta: Any, use_locking: Any = None, name: str | None = None) -> Tensor:
        return self._step(np.subtract, delta, name)

    def _step(self, function: Callable, delta: Any, name: str | None) -> Tensor:
        x = convert_to_tensor(delta, self.dtype)

        def stepped(call: Call, column: np.ndarray) -> np.ndarray:
            shapes.merge((old := self._read(call)).shape[1:], column.shape[1:])
            return function(old, column)

        return self._update("AssignStep", stepped, [x], shapes.merge(self.dims, x.dims), name)

    def count_up_to(self, limit: int) -> Tensor:
        def counted(call: Call) -> np.ndarray:
            if (old := self._read(call))[0] >= limit:
                raise OutOfRangeError(f"Reached limit of {limit}")
            return old + 1

        new = self._update("CountUpTo", counted, [], (), None)
        return apply("Previous", lambda column: column - 1, [new], self.dtype, ())

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}>"

    __str__ = __repr__


def _variable(ref: Any) -> Variable:
    if not isinstance(ref, Variable):
        raise TypeError(f"Only a `tf.Variable` can be assigned to, but got {ref!r}.")
    return ref


def assign(
    ref: Any, value: Any, validate_shape: Any = None, use_locking: Any = None, name: Any = None
) -> Tensor:
    """Stores a value and gives it: `sess.run(tf.assign(data, rows))`."""
    variable = _variable(ref)
    x = convert_to_tensor(value, variable.dtype)
    required = None if validate_shape is False else variable.dims

    def stored(call: Call, column: np.ndarray) -> np.ndarray:
        shapes.merge(required, column.shape[1:])
        # A feed is its caller's to change, and a constant may be shared but is never written to.
        return column if x.op.type == "Const" and x not in call.run.fed else column.copy()

    return variable._update("Assign", stored, [x], shapes.merge(required, x.dims), name)


def assign_add(ref: Any, value: Any, use_locking: Any = None, name: Any = None) -> Tensor:
    """Adds to a variable and gives the sum: `tf.assign_add(step, 1)`."""
    return _variable(ref).assign_add(value, name=name)


def assign_sub(ref: Any, value: Any, use_locking: Any = None, name: Any = None) -> Tensor:
    """Subtracts from a variable and gives the rest: `tf.assign_sub(left, 1)`."""
    return _variable(ref).assign_sub(value, name=name)


def count_up_to(ref: Any, limit: int, name: str | None = None) -> Tensor:
    """A variable's value before adding 1, and at `limit` the end: `tf.count_up_to(step, 9)`."""
    return _variable(ref).count_up_to(limit)


def is_variable_initialized(variable: Variable) -> Tensor:
    """Whether it has a value in this session: `tf.is_variable_initialized(data)`."""

    def kernel(call: Call) -> np.ndarray:
        return np.array([variable._slot(call).column is not None])

    op = Operation("IsInitialized", kernel, (), [(boolean, ())], (), _ALONE, None, variable.graph)
    return op.outputs[0]


def global_variables(scope: str | None = None) -> list[Variable]:
    """The variables made without `collections`: `tf.global_variables()`."""
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Variable]:
    """Those in `GraphKeys.LOCAL_VARIABLES`. Epoch counters are not among them."""
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    """Those made without `trainable=False`: `tf.trainable_variables()`."""
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def variables_initializer(var_list: Any, name: str = "init") -> Operation:
    """Gives each variable its first value: `sess.run(tf.variables_initializer([data]))`."""
    return group([variable.initializer for variable in var_list], name=name)


def global_variables_initializer() -> Operation:
    """Initializes the variables made so far: `sess.run(tf.global_variables_initializer())`."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    """Initializes the local variables made so far. Epoch counters start at 0 by themselves."""
    return variables_initializer(local_variables())
