"""From a record's bytes to tensors: Examples and raw arrays."""

import math
import os
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from feedline.data.columns import Blobs
from feedline.records import example
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.evaluate import Vector, as_array, as_blobs, as_column
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, apply, typed
from feedline.tf1.ops import sparse

_KINDS = {dtypes.string: example.BYTES, dtypes.float32: example.FLOAT, dtypes.int64: example.INT64}


class FixedLenFeature(NamedTuple):
    """A feature of one shape: `tf.FixedLenFeature([], tf.int64, default_value=-1)`."""

    shape: Any
    dtype: Any
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """A feature of any length, parsed as a sparse tensor: `tf.VarLenFeature(tf.float32)`."""

    dtype: Any


class _Feature:
    """One requested feature, checked."""

    def __init__(self, name: str, feature: Any) -> None:
        if not isinstance(feature, FixedLenFeature | VarLenFeature):
            raise ValueError(f"Invalid feature {name}: {feature!r}.")
        self.name = os.fsdecode(name)
        self.dtype = dtypes.as_dtype(feature.dtype)
        if self.dtype not in _KINDS:
            raise TypeError(f"Feature {name}: the dtype must be float32, int64 or string.")
        self.kind = _KINDS[self.dtype]
        self.dims: Any = None
        self.default = None
        if isinstance(feature, FixedLenFeature):
            self.dims = shapes.to_dims(feature.shape)
            if not shapes.is_known(self.dims):
                raise ValueError(f"All dimensions of shape for feature {name} need to be known.")
            if feature.default_value is not None:
                default = dtypes.to_array(feature.default_value, self.dtype)
                self.default = default.reshape(math.prod(self.dims))

    def check_kinds(self, found: Any) -> None:
        if (wrong := found.kinds[(found.kinds != self.kind) & (found.kinds != example.NONE)]).size:
            raise ValueError(
                f"Key: {self.name}. Data types don't match. Data type: "
                f"{example.KIND_NAMES[wrong[0]]} but expected type: {self.dtype.name}"
            )

    def dense(self, found: Any, values: Any) -> Any:
        size = math.prod(self.dims)
        if found.common_count == size:
            return as_array(values).reshape(len(found.counts), *self.dims) if self.dims else values
        self.check_kinds(found)
        present = found.kinds != example.NONE
        if (wrong := found.counts[present & (found.counts != size)]).size:
            raise ValueError(
                f"Key: {self.name}. Can't parse serialized Example: it holds {wrong[0]} values, "
                f"but shape {list(self.dims)} needs {size}."
            )
        dense = np.empty((len(present), size), self.dtype.numpy)
        dense[present] = as_array(values).reshape(present.sum(), size)
        if not present.all():
            if self.default is None:
                raise ValueError(
                    f"Feature: {self.name} (data type: {self.dtype.name}) is required but could "
                    "not be found. `feedline inspect` shows what the records hold."
                )
            dense[~present] = self.default
        return dense.reshape(len(present), *self.dims)

    def ragged(self, found: Any, values: Any, batched: bool) -> list:
        self.check_kinds(found)
        counts, values = found.counts, as_array(values)
        if batched:
            return [part[None] for part in sparse.from_counts(values, counts)]
        indices = as_column([np.arange(count)[:, None] for count in counts.tolist()])
        return [indices, as_column(np.split(values, np.cumsum(counts)[:-1])), counts[:, None]]


def _one_row(column: Any) -> Any:
    return Vector(column) if isinstance(column, Blobs) else column[None]


def _parse(serialized: Any, features: dict, batched: bool, name: str | None) -> dict:
    if not features:
        raise ValueError(f"Argument `features` cannot be empty, but got {features!r}.")
    x, wanted = typed(serialized, dtypes.string), [_Feature(*item) for item in features.items()]
    stored = [example.Stored(feature.name.encode(), feature.kind) for feature in wanted]
    leading = shapes.merge(x.dims, (None,) if batched else ())

    def kernel(column: Any) -> tuple:
        payloads, shape = as_blobs(column)
        if len(shape) != 1 + batched:
            raise ValueError(f"Input serialized must be a {'vector' if batched else 'scalar'}")
        parsed, malformed = example.parse_examples(payloads, stored)
        if malformed:
            start = payloads[malformed[0]][:32]
            raise ValueError(f"Could not parse example input, which starts with {start!r}")
        results = []
        for feature, found in zip(wanted, parsed, strict=True):
            values = example.flat_values(found, feature.kind, payloads)
            if feature.dims is None:
                results += feature.ragged(found, values, batched)
            else:
                dense = feature.dense(found, values)
                results.append(_one_row(dense) if batched else dense)
        return tuple(results)

    outputs = []
    for feature in wanted:
        fixed = [(feature.dtype, shapes.join(leading, feature.dims))]
        outputs += sparse.layout(feature.dtype, 1 + batched) if feature.dims is None else fixed
    traits = Trait.RAGGED | Trait.SINGLE if batched else Trait.RAGGED
    tensors = iter(Operation("ParseExample", kernel, [x], outputs, (), traits, name).outputs)
    return {
        key: sparse.SparseTensor(*islice(tensors, 3)) if feature.dims is None else next(tensors)
        for key, feature in zip(features, wanted, strict=True)
    }


def parse_single_example(
    serialized: Any, features: dict, name: str | None = None, example_names: Any = None
) -> dict:
    """One Example's features: `parse_single_example(value, {"y": VarLenFeature(tf.int64)})`."""
    return _parse(serialized, features, False, name)


def parse_example(
    serialized: Any, features: dict, name: str | None = None, example_names: Any = None
) -> dict:
    """The features of a vector of Examples: `tf.parse_example(batch_of_values, features)`."""
    return _parse(serialized, features, True, name)


def decode_raw(
    input_bytes: Any = None,
    out_type: Any = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: Any = None,
) -> Tensor:
    """Reinterprets bytes as a vector of numbers: `tf.decode_raw(features["image"], tf.uint8)`."""
    x = typed(bytes if input_bytes is None else input_bytes, dtypes.string)
    dtype = dtypes.as_dtype(out_type)
    if dtype is dtypes.string:
        raise TypeError("decode_raw gives numbers, so out_type cannot be string.")
    stored = dtype.numpy.newbyteorder("<" if little_endian else ">")

    def kernel(column: Any) -> np.ndarray:
        strings, shape = as_blobs(column)
        size = int(strings.sizes.max(initial=0))
        if (strings.sizes != size).any():
            raise ValueError("DecodeRaw requires input strings to all be the same size")
        if size % dtype.size:
            raise ValueError(
                f"Input to DecodeRaw has length {size} that is not a multiple of {dtype.size}, "
                f"the size of {dtype.name}"
            )
        numbers = example.join(strings).view(stored).astype(dtype.numpy, copy=False)
        return numbers.reshape(*shape, size // dtype.size)

    return apply(
        "DecodeRaw", kernel, [x], dtype, shapes.join(x.dims, (None,)), name, (), Trait.RAGGED
    )
