"""What `tf.io.serialize_tensor` gives: a TensorProto, whose values lie raw at its end."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from feedline.data.columns import Blobs
from feedline.records.wire import read_varint

# The tags of a TensorProto's fields.
_DTYPE, _SHAPE, _CONTENT = 0x08, 0x12, 0x22
# A dimension in the shape, with its length unless that is 0.
_DIMENSION = re.compile(rb"\x12\x00|\x12[\x02-\x0a]\x08([\x80-\xff]{0,8}[\x00-\x7f])")
_LONGEST_HEADER = 256
# By their numbers in TensorFlow's types.proto.
_DTYPES = {
    **{1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 8: "complex64"},
    **{9: "int64", 10: "bool", 14: "bfloat16", 17: "uint16", 18: "complex128", 19: "float16"},
    **{22: "uint32", 23: "uint64"},
}


class Tensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    start: int
    """Where the values begin in the string."""

    def advice(self) -> str:
        """What to say of a feature that holds this, after its name."""
        found = f"holds a tensor from `serialize_tensor`, of {self.dtype} {self.shape}."
        if self.dtype == "bfloat16":
            return f'{found} NumPy lacks that type, so read it as fl.Feature("bytes").'
        return f'{found} fl.Feature("{self.dtype}", {self.shape}, raw=True) reads it.'


def find_tensors(strings: Blobs) -> Iterator[tuple[int, Tensor]]:
    """The rows that are tensors. Dtype, shape and size must all agree, which raw values do not."""
    rows = np.flatnonzero(strings.sizes >= 4)
    starts = strings.starts[rows]
    for row in rows[
        (strings.data[starts] == _DTYPE) & (strings.data[starts + 2] == _SHAPE)
    ].tolist():
        if tensor := _parse(strings.view(row)[:_LONGEST_HEADER].tobytes(), int(strings.sizes[row])):
            yield row, tensor


def _parse(head: bytes, size: int) -> Tensor | None:
    length, at = read_varint(head, 3)
    end, shape = at + length, []
    while dimension := _DIMENSION.match(head, at, min(end, len(head))):
        shape.append(read_varint(dimension[1] or b"\0", 0)[0])
        at = dimension.end()
    if at != end or (dtype := _DTYPES.get(head[1])) is None:
        return None
    stored = 0
    if head[at : at + 1] == bytes([_CONTENT]):
        stored, at = read_varint(head, at + 1)
    needed = math.prod(shape) * (2 if dtype == "bfloat16" else np.dtype(dtype).itemsize)
    return Tensor(dtype, tuple(shape), at) if stored == needed == size - at else None
