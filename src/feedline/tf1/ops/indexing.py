"""Ops that take a part of a tensor."""

import builtins
import operator
from typing import Any, NamedTuple

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import as_column
from feedline.tf1.graph.conversion import convert_to_tensor, integers, typed
from feedline.tf1.graph.folding import static_value
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, apply
from feedline.tf1.ops.arrays import axis_of, known, unstack
from feedline.tf1.ops.maths import equal


def _replaced(key: tuple, function: Any) -> tuple:
    """The index with `function` applied to each of its numbers and tensors."""

    def one(part: Any) -> Any:
        if isinstance(part, builtins.slice):
            return builtins.slice(one(part.start), one(part.stop), one(part.step))
        return part if part is None or part is ... else function(part)

    return tuple(map(one, key))


_UNKNOWN = object()


def _indexed(dims: shapes.Dims, key: tuple) -> shapes.Dims:
    if dims is None:
        return None
    if (spare := len(dims) - sum(part is not None and part is not ... for part in key)) < 0:
        raise ValueError(f"Too many indices for shape {shapes.show(dims)}")
    sizes, result = iter(dims), list[int | None]()
    for part in key if ... in key else (*key, ...):
        if part is None or part is ...:
            result += [1] if part is None else [next(sizes) for _ in range(spare)]
            continue
        size = next(sizes)
        if isinstance(part, builtins.slice):
            unknown = _UNKNOWN in (part.start, part.stop, part.step)
            result.append(None if size is None or unknown else len(range(size)[part]))
        elif size is not None and part is not _UNKNOWN and not -size <= part < size:
            raise ValueError(f"slice index {part} is out of bounds for a size of {size}.")
    return tuple(result)


def getitem(tensor: Tensor, key: Any, name: str | None = None) -> Tensor:
    """`tensor[key]`, with numbers, scalar tensors, slices of them, `None` and `...`."""
    if isinstance(key, Tensor | np.ndarray) and key.dtype == np.dtype(bool):
        return boolean_mask(tensor, key)
    params: list[Tensor] = []

    def collect(part: Any) -> Any:
        if not isinstance(part, Tensor):
            return operator.index(part)
        params.append(integers(part))
        return _UNKNOWN

    def filled(values: Any) -> tuple:
        rest = (_UNKNOWN if value is None else value for value in values)
        return _replaced(key, lambda part: next(rest) if part is _UNKNOWN else part)

    def kernel(column: np.ndarray, *values: int) -> np.ndarray:
        return column[:, *(filled(values) if values else key)]

    key = _replaced(tuple(key) if isinstance(key, tuple | list) else (key,), collect)
    dims = _indexed(tensor.dims, filled(map(static_value, params)))
    return apply("StridedSlice", kernel, [tensor.current()], tensor.dtype, dims, name, params)


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """`x[begin:end:stride]` on each axis: `tf.strided_slice(record, [1], [3073])`."""
    starts, stops = (unstack(x) if isinstance(x, Tensor) else x for x in (begin, end))
    steps = [1] * len(starts) if strides is None else known(strides, "strides")
    key: list[Any] = []
    for axis, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        bit = 1 << axis
        if (ellipsis_mask | new_axis_mask) & bit:
            key.append(... if ellipsis_mask & bit else None)
        elif shrink_axis_mask & bit:
            key.append(start)
        else:
            start, stop = None if begin_mask & bit else start, None if end_mask & bit else stop
            key.append(builtins.slice(start, stop, step))
    return getitem(convert_to_tensor(input_), key, name)


def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """A window, where a size of -1 runs to the end: `tf.slice(record, [1], [3072])`."""
    x, begin, size = convert_to_tensor(input_), integers(begin), integers(size)

    def lengths(dims: Any, starts: list, sizes: list) -> tuple:
        result = []
        for total, start, length in zip(dims, starts, sizes, strict=True):
            if total is not None and start is not None:
                if start < 0 or not -1 <= (length or 0) <= total - start or start > total:
                    raise ValueError(f"Cannot slice {sizes} at {starts} from {shapes.show(dims)}")
                length = total - start if length == -1 else length
            result.append(None if length == -1 else length)
        return tuple(result)

    def kernel(column: np.ndarray, starts: list[int], sizes: list[int]) -> np.ndarray:
        stops = map(operator.add, starts, lengths(column.shape[1:], starts, sizes))
        return column[:, *map(builtins.slice, starts, stops)]

    dims = x.dims and (None,) * len(x.dims)
    if sizes := static_value(size):
        unknown = [None] * len(sizes)
        dims = lengths(x.dims or unknown, static_value(begin) or unknown, sizes)
    return apply("Slice", kernel, [x], x.dtype, dims, name, [begin, size])


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    name: str | None = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Tensor:
    """The slices at `indices`: `tf.gather(class_names, label)`."""
    x, indices = convert_to_tensor(params), integers(indices)
    axis = batch_dims if axis is None else known(axis, "axis") if isinstance(axis, Tensor) else axis
    shared = 1 + batch_dims  # The axis of runs is one more batch axis.

    def kernel(column: np.ndarray, rows: np.ndarray) -> np.ndarray:
        at = axis_of(column, axis)
        if (bad := rows[(rows < 0) | (rows >= column.shape[at])]).size:
            raise ValueError(f"indices = {bad[0]} is not in [0, {column.shape[at]})")
        batch = np.indices(rows.shape[:shared] + (1,) * (rows.ndim - shared), sparse=True)
        taken = np.moveaxis(column, at, shared)[*batch[:shared], rows]
        return np.moveaxis(taken, range(shared, rows.ndim), range(at, at + rows.ndim - shared))

    own = indices.dims and indices.dims[batch_dims:]
    dims = None if own is None else shapes.splice(x.dims, axis, 1, *own)
    return apply("GatherV2", kernel, [x, indices], x.dtype, dims, name)


def gather_nd(params: Any, indices: Any, name: str | None = None) -> Tensor:
    """The slices at the coordinates in the last axis: `tf.gather_nd(boxes, tf.where(keep))`."""
    x, indices = convert_to_tensor(params), integers(indices)

    def kernel(column: np.ndarray, places: np.ndarray) -> np.ndarray:
        if (places < 0).any():
            raise ValueError(f"index {places.min()} does not index into shape {column.shape[1:]}")
        runs = np.arange(len(places)).reshape(-1, *[1] * (places.ndim - 2))
        return column[runs, *np.moveaxis(places, -1, 0)]

    dims = None
    if x.dims is not None and indices.dims and indices.dims[-1] is not None:
        dims = (*indices.dims[:-1], *x.dims[indices.dims[-1] :])
    return apply("GatherNd", kernel, [x, indices], x.dtype, dims, name)


def boolean_mask(tensor: Any, mask: Any, name: str | None = None, axis: Any = None) -> Tensor:
    """The rows where `mask` is true: `tf.boolean_mask(boxes, areas > 0)`."""
    x, mask, at = convert_to_tensor(tensor), typed(mask, dtypes.bool), axis or 0

    def kernel(column: np.ndarray, keep: np.ndarray) -> Any:
        before = [builtins.slice(None)] * at
        return as_column([row[*before, chosen] for row, chosen in zip(column, keep, strict=True)])

    dims = None
    if x.dims is not None and mask.dims is not None:
        shapes.merge(x.dims[at : at + len(mask.dims)], mask.dims)
        dims = (*x.dims[:at], None, *x.dims[at + len(mask.dims) :])
    return apply("BooleanMask", kernel, [x, mask], x.dtype, dims, name)


def dynamic_partition(
    data: Any, partitions: Any, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    """The rows of each group: `train, test = tf.dynamic_partition(paths, is_test, 2)`."""
    count = operator.index(num_partitions)

    def kernel(column: np.ndarray) -> np.ndarray:
        if (outside := column[(column < 0) | (column >= count)]).size:
            raise ValueError(f"partitions holds {outside[0]}, which is not in [0, {count})")
        return column

    data, groups = convert_to_tensor(data), typed(partitions, dtypes.int32)
    groups = apply("DynamicPartition", kernel, [groups], groups.dtype, groups.dims, name)
    return [boolean_mask(data, equal(groups, group)) for group in range(count)]


class _Unique(NamedTuple):
    y: Tensor
    idx: Tensor


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> _Unique:
    """A vector's values by first appearance, and each one's place there: `tf.unique(labels)`."""
    x, kind = convert_to_tensor(x), dtypes.as_dtype(out_idx)

    def kernel(column: np.ndarray) -> tuple:
        if column.ndim != 2:
            raise ValueError("unique expects a 1D vector.")
        values, first, places = np.unique(column[0], return_index=True, return_inverse=True)
        order = first.argsort()
        return values[order][None], order.argsort()[places].astype(kind.numpy)[None]

    outputs = [(x.dtype, (None,)), (kind, x.dims)]
    return _Unique(*Operation("Unique", kernel, [x], outputs, (), Trait.SINGLE, name).outputs)


def _iterate(tensor: Tensor) -> Any:
    if not tensor.dims or tensor.dims[0] is None:
        raise TypeError(f"Cannot iterate over {tensor}: its first size must be known.")
    return iter(unstack(tensor))


Tensor.__getitem__, Tensor.__iter__ = getitem, _iterate  # type: ignore[attr-defined, misc]
