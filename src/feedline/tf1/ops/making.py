"""Ops that make a tensor from sizes, bounds or indices."""

import builtins
import math
from typing import Any

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.conversion import alike, constant, convert_to_tensor, integers
from feedline.tf1.graph.folding import static_dims, static_value
from feedline.tf1.graph.nodes import Tensor, apply
from feedline.tf1.ops.arrays import broadcast_to, reshape, shape, size


def fill(dims: Any, value: Any, name: str | None = None) -> Tensor:
    """A tensor with one value throughout: `tf.fill([2, 3], 9)`."""
    x, sizes = convert_to_tensor(value), integers(dims)

    def kernel(column: np.ndarray, sizes: Any) -> np.ndarray:
        sizes = np.ravel(sizes).astype(int)
        return np.repeat(column, sizes.prod()).reshape(len(column), *sizes)

    return apply("Fill", kernel, [x], x.dtype, static_dims(sizes), name, [sizes])


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """A tensor of zeros: `tf.zeros([28, 28])`."""
    dtype = dtypes.as_dtype(dtype)
    return fill(shape, constant(b"" if dtype is dtypes.string else False, dtype), name)


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """A tensor of ones: `tf.ones([28, 28])`."""
    return fill(shape, constant(True, dtype), name)


def zeros_like(
    tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Zeros in the shape of a tensor: `tf.zeros_like(mask)`."""
    x = convert_to_tensor(tensor)
    return zeros(shape(x), dtype or x.dtype, name)


def ones_like(
    tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Ones in the shape of a tensor: `tf.ones_like(mask)`."""
    x = convert_to_tensor(tensor)
    return ones(shape(x), dtype or x.dtype, name)


def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = None
) -> Tensor:
    """Evenly spaced numbers, as Python's `range`: `tf.range(10)`."""
    bounds = [
        convert_to_tensor(x)
        for x in ((0, start, delta) if limit is None else (start, limit, delta))
    ]
    widest = max((x.dtype for x in bounds), key=lambda kind: (kind.is_floating, kind.size))
    kind, values = dtypes.as_dtype(dtype or widest), [static_value(x) for x in bounds]
    dims = (None if None in values else max(0, math.ceil((values[1] - values[0]) / values[2])),)
    return apply(
        "Range", lambda *b: np.arange(*b).astype(kind.numpy)[None], [], kind, dims, name, bounds
    )


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """A row for each index, all zeros if it is out of range: `tf.one_hot(label, 10)`."""
    indices, depth, at = integers(indices), integers(depth), -1 if axis is None else axis
    given = [convert_to_tensor(x).dtype for x in (on_value, off_value) if x is not None]
    kind = dtypes.as_dtype(dtype or (given[0] if given else dtypes.float32))
    pairs = ((on_value, True), (off_value, False))
    values = [convert_to_tensor(default if x is None else x, kind) for x, default in pairs]

    def kernel(column: np.ndarray, count: int, on: Any, off: Any) -> np.ndarray:
        hot = np.moveaxis(column[..., None] == np.arange(count), -1, at + (at >= 0))
        return np.where(hot, np.array(on, kind.numpy), np.array(off, kind.numpy))

    dims = shapes.splice(indices.dims, at, 0, static_value(depth))
    return apply("OneHot", kernel, [indices], kind, dims, name, [depth, *values])


def linspace(start: Any, stop: Any, num: Any, name: str | None = None) -> Tensor:
    """`num` evenly spaced numbers, with both ends: `tf.linspace(0.5, 2.0, 7)`."""
    (first, last), count = alike([start, stop]), integers(num)
    if not first.dtype.is_floating:
        raise TypeError(f"linspace takes floats, but got {first.dtype.name}.")

    def kernel(a: np.ndarray, b: np.ndarray, count: int) -> np.ndarray:
        step = (b - a) / a.dtype.type(max(count - 1, 1))
        values = a[:, None] + step[:, None] * np.arange(count, dtype=a.dtype)
        values[:, max(count - 1, 1) :] = b[:, None]
        return values

    dims = (static_value(count),)
    return apply("LinSpace", kernel, [first, last], first.dtype, dims, name, [count])


def meshgrid(*args: Any, indexing: str = "xy", name: str | None = None) -> list[Tensor]:
    """Each vector spread over the grid of all: `x, y = tf.meshgrid(columns, rows)`."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f'indexing must be "xy" or "ij", but it is {indexing!r}')
    axes = list(builtins.range(len(args)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    sizes = [size(args[axis]) for axis in axes]
    vectors = (reshape(x, [-1 if at == i else 1 for at in axes]) for i, x in enumerate(args))
    return [broadcast_to(vector, sizes) for vector in vectors]


def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: str | None = None
) -> Tensor:
    """True at the first `length` places of each row: `tf.sequence_mask(lengths, 20)`."""
    x, kind = convert_to_tensor(lengths), dtypes.as_dtype(dtype)
    width = x if maxlen is None else integers(maxlen)

    def kernel(column: np.ndarray, widths: Any) -> np.ndarray:
        return (np.arange(np.max(widths, initial=0)) < column[..., None]).astype(kind.numpy)

    dims = shapes.join(x.dims, (None if maxlen is None else static_value(width),))
    return apply("SequenceMask", kernel, [x], kind, dims, name, [width])
