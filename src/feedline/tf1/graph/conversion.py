"""From the arguments that users pass to tensors."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.dtypes import DType
from feedline.tf1.graph.nodes import Operation, Tensor, apply


def constant(
    value: Any,
    dtype: Any = None,
    shape: Any = None,
    name: str | None = None,
    verify_shape: bool = False,
) -> Tensor:
    """A fixed value: `tf.constant([[1, 2], [3, 4]])`. The last element fills up `shape`."""
    array = dtypes.to_array(value, None if dtype is None else dtypes.as_dtype(dtype))
    if shape is not None:
        dims: Any = shapes.to_dims(shape)
        if verify_shape and array.shape != dims:
            raise TypeError(f"Expected a value of shape {dims}, but got shape {array.shape}.")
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


def convert_to_tensor(
    value: Any,
    dtype: Any = None,
    name: str | None = None,
    preferred_dtype: Any = None,
    dtype_hint: Any = None,
) -> Tensor:
    """A tensor for a value, or for a list that holds tensors: `tf.convert_to_tensor(paths)`."""
    found = first_tensor(value)
    if found is None:
        if dtype is None and (hint := dtype_hint or preferred_dtype) is not None:
            with suppress(TypeError):
                return constant(value, hint, name=name)
        return constant(value, dtype, name=name)
    if dtype is not None and found.dtype != dtype:
        raise ValueError(f"Tensor conversion requested {dtypes.as_dtype(dtype)!r} for {found!r}")
    if found is value:
        return found.current()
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


def is_tensor(x: Any) -> bool:
    """Whether only a run can give the value, as of a tensor or a variable: `tf.is_tensor(size)`."""
    return isinstance(getattr(x, "op", None), Operation)
