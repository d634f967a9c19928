"""Sparse tensors, as far as variable-length features need them."""

from typing import Any, NamedTuple

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import as_column, row_of
from feedline.tf1.graph.conversion import convert_to_tensor, integers
from feedline.tf1.graph.folding import static_dims
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, apply


class SparseTensorValue(NamedTuple):
    """What a run gives for a sparse tensor: `sess.run(features["boxes"]).values`."""

    indices: np.ndarray
    values: np.ndarray
    dense_shape: np.ndarray


class SparseTensor:
    """Values and their places: `tf.SparseTensor([[0], [2]], [5, 7], [4])` stands for 5 0 7 0."""

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        self.indices = convert_to_tensor(indices, dtypes.int64)
        self.values = convert_to_tensor(values)
        self.dense_shape = convert_to_tensor(dense_shape, dtypes.int64)
        self.dtype = self.values.dtype
        self.parts = [self.indices, self.values, self.dense_shape]
        self.op, self.graph = self.values.op, self.values.graph

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> "SparseTensor":
        value = sparse_tensor_value
        return cls(value.indices, value.values, value.dense_shape)

    def with_values(self, new_values: Any) -> "SparseTensor":
        return SparseTensor(self.indices, new_values, self.dense_shape)

    def get_shape(self) -> shapes.TensorShape:
        return shapes.TensorShape(static_dims(self.dense_shape))

    shape = property(get_shape)

    def eval(self, feed_dict: Any = None, session: Any = None) -> SparseTensorValue:
        return Tensor.eval(self, feed_dict, session)  # type: ignore[arg-type]


def layout(dtype: dtypes.DType, rank: int | None) -> list[tuple[dtypes.DType, shapes.Dims]]:
    """The outputs of an operation that makes a sparse tensor."""
    return [(dtypes.int64, (None, rank)), (dtype, (None,)), (dtypes.int64, (rank,))]


def from_counts(values: np.ndarray, counts: np.ndarray) -> SparseTensorValue:
    """A matrix whose row `i` starts with the next `counts[i]` values."""
    rows = np.repeat(np.arange(len(counts)), counts)
    places = np.arange(len(values)) - (np.cumsum(counts) - counts)[rows]
    shape = np.array([len(counts), counts.max(initial=0)], np.int64)
    return SparseTensorValue(np.column_stack([rows, places]), values, shape)


def sparse_tensor_to_dense(
    sp_input: SparseTensor,
    default_value: Any = None,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """The dense form, with 0 or `b""` in the gaps: `tf.sparse_tensor_to_dense(features["ids"])`."""
    if not isinstance(sp_input, SparseTensor):
        raise TypeError("Input must be a SparseTensor.")
    dtype = sp_input.dtype
    if default_value is None:
        default_value = b"" if dtype is dtypes.string else dtype.numpy.type(0)

    def kernel(
        indices: np.ndarray, values: np.ndarray, fill: np.ndarray, shape: list
    ) -> np.ndarray:
        dense = np.empty((len(values), *shape), dtype.numpy)
        dense[...] = fill.reshape(-1, *[1] * len(shape))
        dense[np.arange(len(values))[:, None], *np.moveaxis(indices, 2, 0)] = values
        return dense

    inputs = [sp_input.indices, sp_input.values, convert_to_tensor(default_value, dtype)]
    dims = static_dims(sp_input.dense_shape)
    return apply("SparseToDense", kernel, inputs, dtype, dims, name, [sp_input.dense_shape])


def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """Values at places, an old way to one-hot: `tf.sparse_to_dense(label, [10], 1.0, 0.0)`."""
    values, shape = convert_to_tensor(sparse_values), integers(output_shape)

    def kernel(indices: list, sizes: list, value: Any, fill: Any) -> np.ndarray:
        dense = np.full(sizes, fill, values.dtype.numpy)
        places = np.array(indices, np.int64).reshape(-1, len(sizes)).T
        dense.flat[np.ravel_multi_index(tuple(places), sizes)] = value
        return dense[None]

    params = [
        integers(sparse_indices),
        shape,
        values,
        convert_to_tensor(default_value, values.dtype),
    ]
    return apply("SparseToDense", kernel, [], values.dtype, static_dims(shape), name, params)


def sparse_to_indicator(sp_input: SparseTensor, vocab_size: int, name: Any = None) -> Tensor:
    """True at each id, in place of the last axis: `tf.sparse_to_indicator(labels, 100)`."""

    def kernel(indices: np.ndarray, ids: np.ndarray, shape: list) -> np.ndarray:
        if (ids < 0).any():
            raise ValueError(f"id {ids.min()} is not in [0, {vocab_size})")
        dense = np.zeros((len(ids), *shape[:-1], vocab_size), bool)
        dense[np.arange(len(ids))[:, None], *np.moveaxis(indices, 2, 0)[:-1], ids] = True
        return dense

    inputs = [sp_input.indices, integers(sp_input.values)]
    dims = shapes.splice(static_dims(sp_input.dense_shape), -1, 1, vocab_size)
    return apply(
        "SparseToIndicator", kernel, inputs, dtypes.bool, dims, name, [sp_input.dense_shape]
    )


def box(tensor: SparseTensor, many: bool) -> Tensor:
    """Wraps each sparse example in one object, which a queue carries as it would a string."""

    def split(indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> np.ndarray:
        members = (indices[:, 0] == row for row in range(shape[0]))
        return np.fromiter(((indices[m, 1:], values[m], shape[1:]) for m in members), object)

    def kernel(*columns: Any) -> Any:
        examples = [[row_of(column, row) for column in columns] for row in range(len(columns[0]))]
        if many:
            return as_column([split(*example) for example in examples])
        return np.fromiter(examples, object)

    dims = (None,) if many else ()
    return apply("BoxSparse", kernel, tensor.parts, dtypes.string, dims, traits=Trait.RAGGED)


def unbox(boxes: Tensor, like: SparseTensor, many: bool) -> SparseTensor:
    """Joins a batch of boxed examples into one sparse tensor."""

    def kernel(column: np.ndarray) -> tuple:
        indices, values, sizes = zip(*column[0], strict=True)
        rows = np.repeat(np.arange(len(values)), [len(part) for part in values])
        shape = np.array([len(values), *np.max(sizes, 0)], np.int64)
        places = np.column_stack([rows, np.concatenate(indices)])
        return places[None], np.concatenate(values)[None], shape[None]

    rank = shapes.count(like.dense_shape.dims)
    outputs = layout(like.dtype, rank if many or rank is None else rank + 1)
    return SparseTensor(
        *Operation("UnboxSparse", kernel, [boxes], outputs, traits=Trait.SINGLE).outputs
    )


to_dense, to_indicator = sparse_tensor_to_dense, sparse_to_indicator
