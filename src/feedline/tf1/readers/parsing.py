"""From a record's bytes to tensors: Examples and raw arrays."""

import math
import os
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from feedline.data.columns import Blobs
from feedline.records import example
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import Vector, as_array, as_blobs, as_column
from feedline.tf1.graph.conversion import typed
from feedline.tf1.graph.folding import get_static_value
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, apply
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


class FixedLenSequenceFeature(NamedTuple):
    """Any number of steps of one shape: `tf.FixedLenSequenceFeature([], tf.int64)`."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


def _one_row(column: Any) -> Any:
    return Vector(column) if isinstance(column, Blobs) else column[None]


class _Feature:
    """One requested feature, checked. `listed` is for a SequenceExample's feature lists."""

    def __init__(self, name: str, feature: Any, batched: bool, listed: bool = False) -> None:
        fixed = () if listed else FixedLenFeature
        if not isinstance(feature, (fixed, FixedLenSequenceFeature, VarLenFeature)):
            raise ValueError(f"Invalid feature {name}: {feature!r}.")
        self.name, self.batched, self.listed = os.fsdecode(name), batched, listed
        self.dtype = dtypes.as_dtype(feature.dtype)
        if self.dtype not in _KINDS:
            raise TypeError(f"Feature {name}: the dtype must be float32, int64 or string.")
        self.kind = _KINDS[self.dtype]
        self.stepped = isinstance(feature, FixedLenSequenceFeature)
        self.optional = getattr(feature, "allow_missing", True)
        self.dims: Any = None
        self.default = None
        if isinstance(feature, VarLenFeature):
            return
        self.dims = shapes.to_dims(feature.shape)
        if not shapes.is_known(self.dims):
            raise ValueError(f"All dimensions of shape for feature {name} need to be known.")
        if not (self.optional or listed):
            raise ValueError(f"Feature {name} needs `allow_missing=True` outside a feature list.")
        if feature.default_value is not None:
            default = dtypes.to_array(get_static_value(feature.default_value), self.dtype)
            self.default = default.reshape(1 if self.stepped else math.prod(self.dims))

    def outputs(self, leading: shapes.Dims) -> list[tuple]:
        if self.dims is None:
            return sparse.layout(self.dtype, 1 + (self.batched or self.listed))
        return [(self.dtype, shapes.join(leading, (None,) * self.stepped, self.dims))]

    def columns(self, found: Any, values: Any) -> list:
        """A column for each of `outputs`."""
        if self.dims is not None and not self.stepped:
            dense = self._dense(found, values)
            return [_one_row(dense) if self.batched else dense]
        self._check_kinds(found)
        counts, values = found.counts, as_array(values)
        if self.dims is None and self.batched:
            return [part[None] for part in sparse.from_counts(values, counts)]
        rows = np.split(values, np.cumsum(counts)[:-1])
        if self.dims is not None:
            return [self._steps(found, rows)]
        if self.listed:
            steps = np.split(found.step_counts, np.cumsum(found.steps.clip(0))[:-1])
            parts = zip(*map(sparse.from_counts, rows, steps), strict=True)
            return [as_column(list(part)) for part in parts]
        indices = as_column([np.arange(count)[:, None] for count in counts.tolist()])
        return [indices, as_column(rows), counts[:, None]]

    def _check_kinds(self, found: Any) -> None:
        if (wrong := found.kinds[(found.kinds != self.kind) & (found.kinds != example.NONE)]).size:
            raise ValueError(
                f"Key: {self.name}. Data types don't match. Data type: "
                f"{example.KIND_NAMES[wrong[0]]} but expected type: {self.dtype.name}"
            )

    def _check_counts(self, wrong: np.ndarray, what: str) -> None:
        if wrong.size:
            raise ValueError(
                f"Key: {self.name}. Can't parse serialized Example: {what} holds {wrong[0]} "
                f"values, but shape {list(self.dims)} needs {math.prod(self.dims)}."
            )

    def _absent(self) -> ValueError:
        return ValueError(
            f"Feature{' list' * self.listed}: {self.name} (data type: {self.dtype.name}) is "
            "required but could not be found. `feedline inspect` shows what the records hold."
        )

    def _dense(self, found: Any, values: Any) -> Any:
        size = math.prod(self.dims)
        if found.common_count == size:
            return as_array(values).reshape(len(found.counts), *self.dims) if self.dims else values
        self._check_kinds(found)
        present = found.kinds != example.NONE
        self._check_counts(found.counts[present & (found.counts != size)], "it")
        dense = np.empty((len(present), size), self.dtype.numpy)
        dense[present] = as_array(values).reshape(present.sum(), size)
        if not present.all():
            if self.default is None:
                raise self._absent()
            dense[~present] = self.default
        return dense.reshape(len(present), *self.dims)

    def _steps(self, found: Any, rows: list[np.ndarray]) -> Any:
        size = math.prod(self.dims)
        if self.listed and not self.optional and (found.steps < 0).any():
            raise self._absent()
        last = found.step_counts if self.listed else (found.counts - 1) % size + 1
        self._check_counts(last[last != size], "a step")
        if not self.batched:
            return as_column([row.reshape(-1, *self.dims) for row in rows])
        padded = np.empty((len(rows), found.counts.max(initial=0)), self.dtype.numpy)
        empty = b"" if self.dtype is dtypes.string else 0
        padded[...] = empty if self.default is None else self.default
        padded[np.arange(padded.shape[1]) < found.counts[:, None]] = np.concatenate(rows)
        return padded.reshape(1, len(rows), padded.shape[1] // size, *self.dims)


def _parse(serialized: Any, wanted: list[_Feature], name: str | None) -> list:
    """A tensor or a sparse tensor for each feature."""
    if not wanted:
        raise ValueError("There are no features to parse: the dict is empty.")
    x, batched = typed(serialized, dtypes.string), wanted[0].batched
    stored = [example.Stored(f.name.encode(), f.kind, f.listed) for f in wanted]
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
            results += feature.columns(found, example.flat_values(found, feature.kind, payloads))
        return tuple(results)

    outputs = [output for feature in wanted for output in feature.outputs(leading)]
    traits = Trait.RAGGED | Trait.SINGLE if batched else Trait.RAGGED
    tensors = iter(Operation("ParseExample", kernel, [x], outputs, (), traits, name).outputs)
    return [
        sparse.SparseTensor(*islice(tensors, 3)) if feature.dims is None else next(tensors)
        for feature in wanted
    ]


def parse_single_example(
    serialized: Any, features: dict, name: str | None = None, example_names: Any = None
) -> dict:
    """One Example's features: `parse_single_example(value, {"y": VarLenFeature(tf.int64)})`."""
    wanted = [_Feature(*item, batched=False) for item in (features or {}).items()]
    return dict(zip(features, _parse(serialized, wanted, name), strict=True))


def parse_example(
    serialized: Any, features: dict, name: str | None = None, example_names: Any = None
) -> dict:
    """The features of a vector of Examples: `tf.parse_example(batch_of_values, features)`."""
    wanted = [_Feature(*item, batched=True) for item in (features or {}).items()]
    return dict(zip(features, _parse(serialized, wanted, name), strict=True))


def parse_single_sequence_example(
    serialized: Any,
    context_features: dict | None = None,
    sequence_features: dict | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[dict, dict]:
    """One SequenceExample's context, and its feature lists with an axis of steps in front.

    Example:
        >>> words = {"caption": tf.FixedLenSequenceFeature([], tf.int64)}
        >>> context, lists = tf.parse_single_sequence_example(value, sequence_features=words)
    """
    context, lists = context_features or {}, sequence_features or {}
    wanted = [_Feature(*item, batched=False) for item in context.items()]
    wanted += [_Feature(*item, batched=False, listed=True) for item in lists.items()]
    parsed = iter(_parse(serialized, wanted, name))
    return {key: next(parsed) for key in context}, {key: next(parsed) for key in lists}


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
