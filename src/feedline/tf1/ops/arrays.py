"""Ops that reshape, join and split tensors. In a kernel, axis 0 counts the runs."""

import math
from typing import Any

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import row_of
from feedline.tf1.graph.conversion import alike, convert_to_tensor, integers
from feedline.tf1.graph.folding import static_dims, static_value
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, apply
from feedline.tf1.ops.painting import interleaved
from feedline.tf1.ops.sparse import SparseTensor


def axis_of(column: np.ndarray, axis: int) -> int:
    """Where a tensor's axis lies in its column."""
    return 1 + shapes.position(axis, column.ndim - 1)


def known(value: Any, what: str) -> Any:
    """The Python value of an argument that the graph's structure depends on."""
    found = static_value(integers(value))
    if found is None or None in np.ravel(found):
        raise ValueError(f"{what} must be known when the graph is built, but got {value!r}.")
    return found


def identity(input: Any, name: str | None = None) -> Tensor:
    """The same value under another name: `tf.identity(image, name="input")`."""
    x = convert_to_tensor(input)
    return apply("Identity", lambda column: column, [x], x.dtype, x.dims, name, (), Trait.RAGGED)


def shape(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    """The shape as a run finds it: `height = tf.shape(image)[0]`."""
    dtype = dtypes.as_dtype(out_type or dtypes.int32)
    if isinstance(input, SparseTensor):
        sizes = input.dense_shape
        return apply("Cast", lambda c: c.astype(dtype.numpy), [sizes], dtype, sizes.dims, name)
    x = convert_to_tensor(input)

    def kernel(column: Any) -> np.ndarray:
        if isinstance(column, list):
            return np.array([row.shape for row in column], dtype.numpy)
        return np.tile(np.array(row_of(column, 0).shape, dtype.numpy), (len(column), 1))

    dims = (None if x.dims is None else len(x.dims),)
    return apply("Shape", kernel, [x], dtype, dims, name, (), Trait.RAGGED)


def size(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    """The number of elements: `tf.size(labels)`."""
    sizes = shape(input, out_type=out_type)
    return apply("Size", lambda x: x.prod(1, x.dtype), [sizes], sizes.dtype, (), name)


def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of axes, as a run finds it: `tf.rank(image)`."""
    if isinstance(input, SparseTensor):
        return size(input.dense_shape, name)

    def kernel(column: Any) -> np.ndarray:
        if isinstance(column, list):
            return np.array([row.ndim for row in column], np.int32)
        return np.full(len(column), row_of(column, 0).ndim, np.int32)

    return apply(
        "Rank", kernel, [convert_to_tensor(input)], dtypes.int32, (), name, (), Trait.RAGGED
    )


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements in another shape, where one size may be -1: `tf.reshape(x, [28, -1])`."""
    x, shape = convert_to_tensor(tensor), integers(shape)
    dims, sizes, total = static_dims(shape), static_value(shape), shapes.count(x.dims)
    if total is not None and isinstance(sizes, list) and None not in sizes:
        dims = _resolved(total, sizes)

    def kernel(column: np.ndarray, sizes: Any) -> np.ndarray:
        sizes = sizes if isinstance(sizes, list) else [sizes]
        return column.reshape(len(column), *_resolved(math.prod(column.shape[1:]), sizes))

    return apply("Reshape", kernel, [x], x.dtype, dims, name, [shape])


def _resolved(total: int, sizes: list[int]) -> tuple[int, ...]:
    given = math.prod(size for size in sizes if size != -1)
    dims = tuple(total // max(given, 1) if size == -1 else size for size in sizes)
    if math.prod(dims) != total or sizes.count(-1) > 1 or min(dims, default=0) < 0:
        raise ValueError(
            f"Input to reshape is a tensor with {total} values, but the requested shape {sizes} "
            f"has {'a multiple of ' * (-1 in sizes)}{given}"
        )
    return dims


def expand_dims(input: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """Adds an axis of size 1: `tf.expand_dims(image, 0)`."""
    x, (at,) = convert_to_tensor(input), np.ravel(known(dim if axis is None else axis, "axis"))
    dims = shapes.splice(x.dims, at, 0, 1)
    return apply(
        "ExpandDims", lambda c: np.expand_dims(c, at + (at >= 0)), [x], x.dtype, dims, name
    )


def squeeze(
    input: Any, axis: Any = None, name: str | None = None, squeeze_dims: Any = None
) -> Tensor:
    """Removes the given axes of size 1, or all of them: `tf.squeeze(images, [0])`."""
    x, axis = convert_to_tensor(input), squeeze_dims if axis is None else axis
    axes = [] if axis is None else np.ravel(axis).tolist()

    def squeezed(dims: tuple) -> tuple:
        gone = {shapes.position(at, len(dims)) for at in axes}
        if any(dims[at] not in (1, None) for at in gone):
            raise ValueError(f"Can not squeeze axes {axes} of shape {shapes.show(dims)}")
        return tuple(
            size for at, size in enumerate(dims) if (at not in gone if axes else size != 1)
        )

    dims = None if x.dims is None or (None in x.dims and not axes) else squeezed(x.dims)
    return apply(
        "Squeeze", lambda c: c.reshape(len(c), *squeezed(c.shape[1:])), [x], x.dtype, dims, name
    )


def transpose(a: Any, perm: Any = None, name: str | None = None, conjugate: bool = False) -> Tensor:
    """Reorders the axes, by default backwards: `tf.transpose(planes, [1, 2, 0])`."""
    x = convert_to_tensor(a)
    if perm is None:
        dims = x.dims and x.dims[::-1]
        return apply("Transpose", lambda c: np.moveaxis(c.T, -1, 0), [x], x.dtype, dims, name)
    order = known(perm, "perm")
    order = [shapes.position(at, len(order)) for at in order]
    sizes: Any = shapes.merge(x.dims, (None,) * len(order))
    dims, axes = tuple(sizes[at] for at in order), [0, *(at + 1 for at in order)]
    return apply("Transpose", lambda c: interleaved(c.transpose(axes)), [x], x.dtype, dims, name)


def stack(values: Any, axis: int = 0, name: str | None = None) -> Tensor:
    """Joins tensors along a new axis: `tf.stack([height, width, 3])`. Once named `pack`."""
    if axis == 0:
        return convert_to_tensor(values, name=name)
    parts = alike(values)
    dims = shapes.splice(shapes.merge(*(part.dims for part in parts)), axis, 0, len(parts))
    return apply(
        "Pack", lambda *c: np.stack(c, axis + (axis >= 0)), parts, parts[0].dtype, dims, name
    )


def unstack(
    value: Any, num: int | None = None, axis: int = 0, name: str | None = None
) -> list[Tensor]:
    """The slices along an axis: `red, green, blue = tf.unstack(image, axis=2)`."""
    x = convert_to_tensor(value)
    (count,) = shapes.merge((num,), x.dims and (x.dims[shapes.position(axis, len(x.dims))],)) or [
        None
    ]
    if count is None:
        raise ValueError(f"Cannot infer argument `num` from shape {x.shape}")

    def kernel(column: np.ndarray) -> tuple:
        parts = tuple(np.moveaxis(column, axis_of(column, axis), 0))
        if len(parts) != count:
            raise ValueError(f"Input shape axis {axis} must equal {count}, got {column.shape[1:]}")
        return parts

    outputs = [(x.dtype, shapes.splice(x.dims, axis, 1))] * count
    return list(Operation("Unpack", kernel, [x], outputs, name=name).outputs)


def concat(
    values: Any, axis: Any = None, name: str | None = None, concat_dim: Any = None
) -> Tensor:
    """Joins along an axis: `tf.concat([a, b], 2)`, or as before 1.0 `tf.concat(2, [a, b])`."""
    if isinstance(values, int | np.integer):
        values, axis = axis, values
    at = known(concat_dim if axis is None else axis, "axis")
    parts = alike(values if isinstance(values, list | tuple) else [values])
    others = shapes.merge(*(shapes.splice(part.dims, at, 1) for part in parts))
    sizes: list[Any] = [part.dims and part.dims[at] for part in parts]
    dims = shapes.splice(others, at, 0, None if None in sizes else sum(sizes))

    def kernel(*columns: np.ndarray) -> np.ndarray:
        along = axis_of(columns[0], at)
        if along == columns[0].ndim - 1 and all(column.shape[-1] == 1 for column in columns):
            return np.stack([column[..., 0] for column in columns], -1)
        return np.concatenate(columns, along)

    return apply("ConcatV2", kernel, parts, parts[0].dtype, dims, name)


def split(
    value: Any = None,
    num_or_size_splits: Any = None,
    axis: Any = 0,
    num: int | None = None,
    name: str | None = None,
    split_dim: Any = None,
    num_split: Any = None,
) -> list[Tensor]:
    """Cuts along an axis: `tf.split(image, 3, 2)`, or as before 1.0 `tf.split(2, 3, image)`."""
    if isinstance(value, int | np.integer):
        value, axis = axis, value
    x, at = convert_to_tensor(value), known(axis if split_dim is None else split_dim, "axis")
    given = integers(num_or_size_splits if num_split is None else num_split)
    if (planned := static_value(given)) is None and (num is None or given.dims == ()):
        raise ValueError(f"The number of parts must be known, but got {given!r}. Pass `num`.")

    def lengths(total: int | None, parts: Any) -> list:
        wanted = parts if isinstance(parts, list) else [-1] * parts
        if total is None or None in wanted:
            return [None if size == -1 else size for size in wanted]
        share = (total - sum(size for size in wanted if size != -1)) // max(wanted.count(-1), 1)
        sizes = [share if size == -1 else size for size in wanted]
        if sum(sizes) != total or min(sizes) < 0:
            raise ValueError(f"Cannot split a size of {total} evenly into {parts}")
        return sizes

    def kernel(column: np.ndarray, parts: Any) -> tuple:
        along = axis_of(column, at)
        return tuple(np.split(column, np.cumsum(lengths(column.shape[along], parts))[:-1], along))

    total = None if x.dims is None else x.dims[shapes.position(at, len(x.dims))]
    sizes = lengths(total, [None] * (num or 0) if planned is None else planned)
    outputs = [(x.dtype, shapes.splice(x.dims, at, 1, size)) for size in sizes]
    return list(Operation("Split", kernel, [x], outputs, [given], name=name).outputs)


def reverse(tensor: Any, axis: Any = None, name: str | None = None, dims: Any = None) -> Tensor:
    """Reverses the listed axes: `tf.reverse(image, [1])`. Before 1.0 `axis` was a bool per axis."""
    x, axis = convert_to_tensor(tensor), convert_to_tensor(dims if axis is None else axis)

    def kernel(column: np.ndarray, axes: list) -> np.ndarray:
        axes = np.flatnonzero(axes).tolist() if axis.dtype.is_bool else axes
        return np.flip(column, tuple(axis_of(column, at) for at in axes))

    return apply("ReverseV2", kernel, [x], x.dtype, x.dims, name, [axis])


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """Repeats along each axis: `tf.tile(grey, [1, 1, 3])`."""
    x, multiples = convert_to_tensor(input), integers(multiples)
    dims = times = static_dims(multiples)
    if times is not None:
        pairs = zip(shapes.merge(x.dims, (None,) * len(times)) or (), times, strict=True)
        dims = tuple(shapes.count(pair) for pair in pairs)
    return apply(
        "Tile", lambda c, times: np.tile(c, [1, *times]), [x], x.dtype, dims, name, [multiples]
    )


def pad(
    tensor: Any,
    paddings: Any,
    mode: str = "CONSTANT",
    name: str | None = None,
    constant_values: Any = 0,
) -> Tensor:
    """Pads each axis before and after: `tf.pad(image, [[4, 4], [4, 4], [0, 0]])`."""
    x, paddings = convert_to_tensor(tensor), integers(paddings)
    if mode.upper() not in ("CONSTANT", "REFLECT", "SYMMETRIC"):
        raise ValueError(f'mode must be "CONSTANT", "REFLECT" or "SYMMETRIC", but it is {mode!r}')
    dims = x.dims and (None,) * len(x.dims)
    if x.dims and (margins := static_value(paddings)):
        parts: list[Any] = [[size, *pair] for size, pair in zip(x.dims, margins, strict=True)]
        dims = tuple(None if None in part else sum(part) for part in parts)

    def kernel(column: np.ndarray, margins: list, value: Any) -> np.ndarray:
        if mode.upper() != "CONSTANT":
            return np.pad(column, [(0, 0), *margins], mode.lower())  # type: ignore[call-overload]
        return np.pad(column, [(0, 0), *margins], constant_values=np.array(value, column.dtype))

    value = b"" if x.dtype is dtypes.string and constant_values == 0 else constant_values
    return apply("Pad", kernel, [x], x.dtype, dims, name, [paddings, convert_to_tensor(value)])


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """Repeats along new axes and those of size 1: `tf.broadcast_to(mean, tf.shape(image))`."""
    x, sizes = convert_to_tensor(input), integers(shape)

    def kernel(column: np.ndarray, sizes: list[int]) -> np.ndarray:
        padded = column[:, *[None] * (len(sizes) + 1 - column.ndim)]
        return np.broadcast_to(padded, (len(column), *sizes))

    return apply("BroadcastTo", kernel, [x], x.dtype, static_dims(sizes), name, [sizes])
