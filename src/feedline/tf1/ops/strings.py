"""`tf.strings`: ops on byte strings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.dtypes import DType
from feedline.tf1.graph.nodes import (
    Operation,
    Tensor,
    Trait,
    apply,
    convert_to_tensor,
    integers,
    typed,
)
from feedline.tf1.ops import sparse


def _number(text: bytes, dtype: DType) -> Any:
    try:
        if b"_" not in text:
            if dtype.is_floating:
                return float.fromhex(text.decode()) if b"x" in text.lower() else float(text)
            return dtype.numpy.type(int(text))
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"is not a valid {dtype.name}: {text.decode(errors='replace')!r}")


def to_numbers(texts: Sequence[bytes], dtype: DType) -> np.ndarray:
    """Parses as TensorFlow does: as Python, but with hexadecimal floats and no underscores."""
    try:
        if b"_" not in b"".join(texts):
            return np.fromiter(map(float if dtype.is_floating else int, texts), dtype.numpy)
    except (ValueError, OverflowError):
        pass
    return np.array([_number(text, dtype) for text in texts], dtype.numpy)


def string_to_number(
    string_tensor: Any, out_type: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """Parses each string: `tf.string_to_number(label, tf.int32)`."""
    x, dtype = typed(string_tensor, dtypes.string), dtypes.as_dtype(out_type)

    def kernel(column: np.ndarray) -> np.ndarray:
        try:
            return to_numbers(column.ravel().tolist(), dtype).reshape(column.shape)
        except ValueError as error:
            raise ValueError(f"could not correctly convert a string, which {error}") from None

    return apply("StringToNumber", kernel, [x], dtype, x.dims, name)


def as_string(input: Any, name: str | None = None) -> Tensor:
    """Each number as text, floats with six decimals: `tf.as_string(index) + ".jpg"`."""
    x = convert_to_tensor(input)

    def text(value: Any) -> bytes:
        return b"%f" % value if x.dtype.is_floating else str(value).lower().encode()

    if x.dtype is dtypes.string:
        return x
    return apply("AsString", lambda c: dtypes.each(text, c), [x], dtypes.string, x.dims, name)


def substr(input: Any, pos: Any, len: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """`len` bytes from `pos`, which may count from the end: `tf.substr(key, -5, 1)`."""
    inputs = [typed(input, dtypes.string), integers(pos), integers(len)]
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise ValueError(f'unit must be "BYTE" or "UTF8_CHAR", but it is {unit!r}')
    function = np.frompyfunc(_substring if unit == "BYTE" else _characters, 3, 1)

    def kernel(*columns: np.ndarray) -> np.ndarray:
        return function(*shapes.aligned(columns))

    dims = shapes.broadcast(inputs[0].dims, inputs[1].dims)
    return apply("Substr", kernel, inputs, dtypes.string, dims, name)


def _substring(text: Any, start: int, length: int) -> Any:
    if abs(start) > len(text):
        raise ValueError(f"pos {start} out of range for string {text!r}")
    return text[start:] if length < 0 else text[start:][:length]


def _characters(text: bytes, start: int, length: int) -> bytes:
    return _substring(text.decode(), start, length).encode()


def string_join(inputs: Any, separator: str = "", name: str | None = None) -> Tensor:
    """Joins strings element by element: `tf.string_join([folder, name], "/")`."""
    first, *others = (typed(value, dtypes.string) for value in inputs)
    result: Any = first
    for tensor in others:
        result = result + separator + tensor
    return result


def string_split(
    source: Any,
    delimiter: Any = " ",
    skip_empty: bool = True,
    sep: Any = None,
    name: str | None = None,
) -> sparse.SparseTensor:
    """Splits a vector of strings at any byte of `delimiter`: `tf.string_split([line]).values`."""

    def kernel(column: np.ndarray, marks: bytes) -> tuple:
        if column.ndim != 2:
            raise ValueError(f"input must be a vector, got shape: {list(column.shape[1:])}")
        table = bytes.maketrans(marks, marks[:1] * len(marks))
        rows = []
        for text in column[0]:
            parts = text.translate(table).split(marks[:1]) if marks else [bytes([b]) for b in text]
            rows.append([part for part in parts if text and (part or not skip_empty)])
        values = np.array([part for row in rows for part in row], object)
        return tuple(x[None] for x in sparse.from_counts(values, np.array([*map(len, rows)], int)))

    inputs, marks = (
        [typed(source, dtypes.string)],
        typed(delimiter if sep is None else sep, dtypes.string),
    )
    op = Operation(
        "StringSplit", kernel, inputs, sparse.layout(dtypes.string, 2), [marks], Trait.SINGLE, name
    )
    return sparse.SparseTensor(*op.outputs)


to_number, join = string_to_number, string_join
