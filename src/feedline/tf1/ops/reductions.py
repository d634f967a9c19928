"""Ops that combine the elements along an axis."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.conversion import alike, convert_to_tensor
from feedline.tf1.graph.nodes import Tensor, apply
from feedline.tf1.ops.arrays import axis_of, known
from feedline.tf1.ops.maths import cast


def _reduction(type: str, function: Callable) -> Callable[..., Tensor]:
    def op(
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool = False,
    ) -> Tensor:
        x, keep = convert_to_tensor(input_tensor), bool(keepdims or keep_dims)
        axis = reduction_indices if axis is None else axis
        axes = None if axis is None else np.ravel(known(axis, "axis")).astype(int).tolist()

        def chosen(rank: int) -> list[int]:
            return [shapes.position(at, rank) for at in (range(rank) if axes is None else axes)]

        def kernel(column: np.ndarray) -> np.ndarray:
            along = tuple(at + 1 for at in chosen(column.ndim - 1))
            return function(column, along, keepdims=keep).astype(column.dtype)

        dims: shapes.Dims = () if axes is None and not keep else None
        if x.dims is not None:
            gone = chosen(len(x.dims))
            dims = tuple(
                1 if i in gone else n for i, n in enumerate(x.dims) if keep or i not in gone
            )
        return apply(type, kernel, [x], x.dtype, dims, name)

    op.__doc__ = f"Over the given axes, or over all: `tf.{type}(image, axis=[0, 1])`."
    return op


def _mean(column: np.ndarray, along: tuple, keepdims: bool) -> np.ndarray:
    count = math.prod(column.shape[at] for at in along)
    return column.sum(along, np.float64, keepdims=keepdims) / count


def _extreme(function: Callable) -> Callable:
    """Over no elements it gives the far end of the dtype's range."""

    def reduce(column: np.ndarray, along: tuple, keepdims: bool) -> np.ndarray:
        kind = dtypes.as_dtype(column.dtype)
        ends = (-np.inf, np.inf) if kind.is_floating else (kind.min, kind.max)
        return function(column, along, keepdims=keepdims, initial=ends[function is np.min])

    return reduce


reduce_sum = _reduction("reduce_sum", np.sum)
reduce_mean = _reduction("reduce_mean", _mean)
reduce_prod = _reduction("reduce_prod", np.prod)
reduce_max = _reduction("reduce_max", _extreme(np.max))
reduce_min = _reduction("reduce_min", _extreme(np.min))
reduce_all = _reduction("reduce_all", np.all)
reduce_any = _reduction("reduce_any", np.any)


def count_nonzero(
    input_tensor: Any,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
    reduction_indices: Any = None,
    keep_dims: bool = False,
) -> Tensor:
    """The number of elements that are not 0: `tf.count_nonzero(mask)`."""
    ones = cast(cast(input_tensor, dtypes.bool), dtype)
    return reduce_sum(ones, axis, keepdims, name, reduction_indices, keep_dims)


def _position(type: str, function: Callable) -> Callable[..., Tensor]:
    def op(
        input: Any,
        axis: Any = None,
        name: str | None = None,
        dimension: Any = None,
        output_type: Any = dtypes.int64,
    ) -> Tensor:
        x, kind = convert_to_tensor(input), dtypes.as_dtype(output_type)
        at = known(next(given for given in (axis, dimension, 0) if given is not None), "axis")
        dims = shapes.splice(x.dims, at, 1)
        return apply(
            type, lambda c: function(c, axis_of(c, at)).astype(kind.numpy), [x], kind, dims, name
        )

    op.__doc__ = f"The index of the extreme along an axis: `tf.{type.lower()}(scores, 1)`."
    return op


argmax, argmin = _position("ArgMax", np.argmax), _position("ArgMin", np.argmin)


def cumsum(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Running sums along an axis: `tf.cumsum(lengths, exclusive=True)`."""
    x, at, way = convert_to_tensor(x), known(axis, "axis"), -1 if reverse else 1

    def kernel(column: np.ndarray) -> np.ndarray:
        values = np.moveaxis(column, axis_of(column, at), 0)[::way]
        sums = np.concatenate([np.zeros_like(values[:1]), values.cumsum(0, values.dtype)])
        return np.moveaxis((sums[:-1] if exclusive else sums[1:])[::way], 0, axis_of(column, at))

    return apply("Cumsum", kernel, [x], x.dtype, x.dims, name)


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of matrices, or of batches of them: `tf.matmul(pixels, rgb_to_xyz)`."""
    inputs, turned = alike([a, b]), (transpose_a or adjoint_a, transpose_b or adjoint_b)

    def product(*operands: Any) -> shapes.Dims:
        if any(dims is not None and len(dims) < 2 for dims in operands):
            raise ValueError(
                f"matmul takes matrices, but got shapes {list(map(shapes.show, operands))}"
            )
        left, right = (
            (dims or (None, None))[-2:][:: -1 if t else 1]
            for dims, t in zip(operands, turned, strict=True)
        )
        if not shapes.compatible(left[1:], right[:1]):
            raise ValueError(f"Matrix size-incompatible: {shapes.show(left)}, {shapes.show(right)}")
        batch = shapes.broadcast(*(dims and dims[:-2] for dims in operands))
        return shapes.join(batch, (left[0], right[1]))

    def kernel(*columns: np.ndarray) -> np.ndarray:
        product(*(column.shape[1:] for column in columns))
        x, y = (c.mT if t else c for c, t in zip(shapes.aligned(columns), turned, strict=True))
        return x @ y

    return apply(
        "MatMul", kernel, inputs, inputs[0].dtype, product(*(x.dims for x in inputs)), name
    )


for _name, _op in {"__matmul__": matmul, "__rmatmul__": lambda b, a: matmul(a, b)}.items():
    setattr(Tensor, _name, _op)
