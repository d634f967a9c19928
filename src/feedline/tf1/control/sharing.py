"""Variables by name: `variable_scope`, `get_variable` and its initializers."""

import functools
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from feedline.tf1.control.variables import Variable
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.conversion import constant
from feedline.tf1.graph.nodes import GraphKeys, get_default_graph, pushed
from feedline.tf1.graph.scopes import get_collection, get_collection_ref, name_scope
from feedline.tf1.ops import random

AUTO_REUSE = "auto"

# The graph's collections of open scopes, of the names of all scopes, and of variables by name.
_OPEN, _NAMES, _SHARED = "__variable_scopes", "__variable_scope_names", "__shared_variables"


@dataclass
class VariableScope:
    """What `tf.variable_scope` yields: `scope.reuse_variables()`."""

    name: str = ""
    reuse: Any = False
    initializer: Any = None

    def reuse_variables(self) -> None:
        self.reuse = True

    def qualified(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


def get_variable_scope() -> VariableScope:
    """The scope whose `with` block this is: `tf.get_variable_scope().name`."""
    if not (scopes := get_collection_ref(_OPEN)):
        scopes.append(VariableScope())
    return scopes[-1]


@contextmanager
def variable_scope(
    name_or_scope: Any,
    default_name: str | None = None,
    values: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    custom_getter: None = None,
    reuse: Any = None,
    *,
    auxiliary_name_scope: bool = True,
) -> Iterator[VariableScope]:
    """Prefixes the names of operations and variables: `with tf.variable_scope("input"): ...`."""
    outer, used = get_variable_scope(), get_collection_ref(_NAMES)
    if name_or_scope is None:
        if default_name is None:
            raise TypeError("If default_name is None then name_or_scope is required")
        numbered = itertools.chain(
            [default_name], (f"{default_name}_{n}" for n in itertools.count(1))
        )
        name_or_scope = next(name for name in numbered if outer.qualified(name) not in used)
    if isinstance(name_or_scope, VariableScope):
        scope, last = replace(name_or_scope), name_or_scope.name.rpartition("/")[2]
    else:
        scope, last = replace(outer, name=outer.qualified(name_or_scope)), name_or_scope
    scope.reuse = reuse or scope.reuse
    scope.initializer = scope.initializer if initializer is None else initializer
    used.append(scope.name)
    current = get_default_graph().get_name_scope()
    prefix = last if last and auxiliary_name_scope else current and f"{current}/"
    with name_scope(prefix), pushed(get_collection_ref(_OPEN), scope):
        yield scope


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
) -> Variable:
    """A new variable, or in a reusing scope the old one: `tf.get_variable("n", initializer=0)`."""
    scope, dims = get_variable_scope(), shapes.to_dims(shape)
    name = scope.qualified(name)
    if (found := dict(get_collection(_SHARED)).get(name)) is not None:
        if not scope.reuse:
            raise ValueError(f"Variable {name} already exists. Did you mean to set reuse=True?")
        shapes.merge(found.dims, dims)
        return found
    if scope.reuse is True:
        raise ValueError(f"Variable {name} does not exist, or was not made by `get_variable`.")
    value = scope.initializer if initializer is None else initializer
    if value is None or callable(value):
        if not shapes.is_known(dims):
            raise ValueError(f"The shape of variable {name} must be fully defined, but is {shape}.")
        dtype = dtypes.as_dtype(dtype or dtypes.float32)
        make = value() if isinstance(value, type) else value or _default_initializer(dims, dtype)
        value = functools.partial(make, dims, dtype)
    elif shape is not None:
        raise ValueError("If initializer is a constant, do not specify shape.")
    with name_scope(None):
        variable = Variable(value, trainable, collections, validate_shape, name=name, dtype=dtype)
    get_collection_ref(_SHARED).append((name, variable))
    return variable


def _default_initializer(dims: Any, dtype: dtypes.DType) -> Callable:
    """Zeros, or for floats Glorot's uniform numbers."""
    if not dtype.is_floating:
        return zeros_initializer()
    *window, inward, outward = dims if len(dims) > 1 else (dims or (1,)) * 2
    limit = (6 / max(2, (shapes.count(window) or 1) * (inward + outward))) ** 0.5
    return random_uniform_initializer(-limit, limit)


class constant_initializer:
    """One value throughout, or an array's: `tf.constant_initializer(0)`."""

    def __init__(self, value: Any = 0, dtype: Any = dtypes.float32) -> None:
        self.value, self.dtype = value, dtype

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        return constant(self.value, dtype or self.dtype, shape)


class zeros_initializer(constant_initializer):
    """Zeros: `tf.get_variable("n", [], initializer=tf.zeros_initializer())`."""

    def __init__(self, dtype: Any = dtypes.float32) -> None:
        super().__init__(False, dtype)


class ones_initializer(constant_initializer):
    """Ones: `tf.get_variable("scale", [3], initializer=tf.ones_initializer())`."""

    def __init__(self, dtype: Any = dtypes.float32) -> None:
        super().__init__(True, dtype)


def random_uniform_initializer(
    minval: Any = 0, maxval: Any = None, seed: int | None = None, dtype: Any = dtypes.float32
) -> Callable:
    """Draws as `random_uniform` does: `tf.random_uniform_initializer(-0.1, 0.1)`."""
    return lambda shape, dtype=dtype: random.random_uniform(shape, minval, maxval, dtype, seed)


def _normal(draw: Callable) -> Callable[..., Callable]:
    def initializer(
        mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> Callable:
        return lambda shape, dtype=dtype: draw(shape, mean, stddev, dtype, seed)

    initializer.__doc__ = f"Draws as `tf.{draw.__name__}` does."
    return initializer


random_normal_initializer = _normal(random.random_normal)
truncated_normal_initializer = _normal(random.truncated_normal)


def get_or_create_global_step(graph: Any = None) -> Variable:
    """The graph's int64 counter, which starts at 0: `tf.train.get_or_create_global_step()`."""
    with (graph or get_default_graph()).as_default(), name_scope(None):
        if not get_collection(GraphKeys.GLOBAL_STEP):
            keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP]
            Variable(0, False, keys, name="global_step", dtype=dtypes.int64)
        return get_collection(GraphKeys.GLOBAL_STEP)[0]
