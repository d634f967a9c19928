"""Values that come from outside the graph: feeds, and Python functions."""

from typing import Any

import numpy as np

from feedline.tf1 import errors
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import owned
from feedline.tf1.graph.conversion import convert_to_tensor
from feedline.tf1.graph.evaluate import Call
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, apply
from feedline.tf1.ops.sparse import SparseTensor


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


def sparse_placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> SparseTensor:
    """A sparse value that each run is fed: `tf.sparse_placeholder(tf.int32)`."""
    dims = shapes.to_dims(shape)
    rank = None if dims is None else len(dims)
    indices, values = placeholder(dtypes.int64, [None, rank]), placeholder(dtype, [None], name)
    return SparseTensor(indices, values, placeholder(dtypes.int64, [rank]))


def py_func(func: Any, inp: Any, Tout: Any, stateful: bool = True, name: str | None = None) -> Any:
    """Calls Python on NumPy values in each run: `tf.py_func(np.load, [path], tf.float32)`."""
    several = isinstance(Tout, list | tuple)
    kinds = [dtypes.as_dtype(kind) for kind in (Tout if several else [Tout])]

    def kernel(call: Call, *columns: np.ndarray) -> tuple:
        try:
            # Copies, because other operations of the run may read the same values.
            results = func(*(owned(column.copy()[0, ...]) for column in columns))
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
