"""`tf.strings`: ops on byte strings."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.conversion import convert_to_tensor, integers, typed
from feedline.tf1.graph.dtypes import DType
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, apply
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
    string_tensor: Any = None,
    out_type: Any = dtypes.float32,
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    """Parses each string: `tf.string_to_number(label, tf.int32)`."""
    x, dtype = (
        typed(string_tensor if input is None else input, dtypes.string),
        dtypes.as_dtype(out_type),
    )

    def kernel(column: np.ndarray) -> np.ndarray:
        try:
            return to_numbers(column.ravel().tolist(), dtype).reshape(column.shape)
        except ValueError as error:
            raise ValueError(f"could not correctly convert a string, which {error}") from None

    return apply("StringToNumber", kernel, [x], dtype, x.dims, name)


def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Each number as `printf` gives it: `tf.as_string(index, width=6, fill="0") + ".jpg"`."""
    x = convert_to_tensor(input)
    if x.dtype is dtypes.string:
        return x
    letter = "d" if x.dtype.is_integer else "g" if shortest else "e" if scientific else "f"
    digits = f".{precision}" * (precision >= 0)
    form = f"%{fill}{width if width > 0 else ''}{digits}{letter}".encode()

    def text(value: Any) -> bytes:
        return str(value).lower().encode() if x.dtype.is_bool else form % value

    def kernel(column: np.ndarray) -> np.ndarray:
        if fill not in ("", " ", "+", "-", "0", "#") or (scientific and shortest):
            raise ValueError(f"fill={fill!r} is not supported, or both notations were chosen")
        if (scientific or shortest or digits) and not x.dtype.is_floating:
            raise ValueError(f"precision and notation are not supported for {x.dtype.name}")
        return dtypes.each(text, column)

    return apply("AsString", kernel, [x], dtypes.string, x.dims, name)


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
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = " ",
    name: str | None = None,
) -> sparse.SparseTensor:
    """Splits a vector of strings at any byte of `sep`: `tf.string_split([line]).values`."""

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


def _each(type: str, function: Callable, dtype: DType, input: Any, name: str | None) -> Tensor:
    x = typed(input, dtypes.string)
    return apply(type, lambda c: dtypes.each(function, c, dtype.numpy), [x], dtype, x.dims, name)


def string_strip(input: Any, name: str | None = None) -> Tensor:
    """Without white space at either end: `tf.string_strip(line)`."""
    return _each("StringStrip", bytes.strip, dtypes.string, input, name)


def length(input: Any, name: str | None = None) -> Tensor:
    """The number of bytes in each string: `tf.strings.length(line)`."""
    return _each("StringLength", len, dtypes.int32, input, name)


to_number, join, strip = string_to_number, string_join, string_strip
