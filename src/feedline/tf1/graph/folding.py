"""What is known of a tensor's value before any run."""

from typing import Any

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.nodes import Tensor
from feedline.tf1.graph.shapes import Dims

_MOVES = {"Pack", "ConcatV2", "StridedSlice", "Unpack", "Identity"}


def _static(tensor: Tensor) -> np.ndarray | None:
    """The tensor's column, if known. Parts that are not known are `None` in an object array."""
    op = tensor.op
    if op.type == "Shape" and (dims := op.inputs[0].dims) is not None:
        return np.array([dims], tensor.dtype.numpy if shapes.is_known(dims) else object)
    if op.type == "Rank" and (dims := op.inputs[0].dims) is not None:
        return np.array([len(dims)], np.int32)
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


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """A tensor's value, or `None` if only a run can tell: `tf.get_static_value(tf.range(3))`."""
    if not isinstance(tensor, Tensor):
        return tensor
    op = tensor.op
    if (column := _static(tensor)) is not None and (partial or column.dtype != object):
        return column[0]
    found = [] if op.stateful else [get_static_value(need) for need in op.needs]
    if op.stateful or any(value is None for value in found):
        return None
    arrays = [np.asarray(v, t.dtype.numpy) for v, t in zip(found, op.needs, strict=True)]
    inputs, params = arrays[: len(op.inputs)], arrays[len(op.inputs) :]
    result = op.kernel(*(x[None] for x in inputs), *(x.tolist() for x in params))
    return (result[op.outputs.index(tensor)] if isinstance(result, tuple) else result)[0]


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


constant_value = get_static_value
