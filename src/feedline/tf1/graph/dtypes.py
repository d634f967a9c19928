"""`tf.dtypes`: element types, and how Python values become arrays of them."""

import builtins
import os
from typing import Any

import numpy as np

from feedline.tf1.graph.shapes import Dimension


class DType:
    """An element type: `tf.float32.as_numpy_dtype` is `np.float32`. Strings are `bytes` objects."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.numpy = np.dtype(object if name == "string" else name)
        self.as_numpy_dtype = object if name == "string" else self.numpy.type
        self.base_dtype = self.real_dtype = self
        self.is_complex = self.is_quantized = False
        self.size = self.numpy.itemsize
        self.is_floating = self.numpy.kind == "f"
        self.is_integer = self.numpy.kind in "iu"
        self.is_unsigned = self.numpy.kind == "u"
        self.is_bool = self.numpy.kind == "b"
        if self.is_floating or self.is_integer:
            limits: Any = np.finfo(name) if self.is_floating else np.iinfo(name)
            self.min, self.max = limits.min, limits.max

    def is_compatible_with(self, other: Any) -> builtins.bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: '{self.name}'>"


_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_ALL = {n: DType(n) for n in (*_INTEGERS, "float16", "float32", "float64", "bool", "string")}
int8, int16, int32, int64, uint8, uint16, uint32, uint64, *_OTHERS = _ALL.values()
float16, float32, float64, bool, string = _OTHERS
half, double = float16, float64


def as_dtype(type_value: Any) -> DType:
    """The `DType` for a name or a NumPy type: `tf.as_dtype("float32")`."""
    if isinstance(type_value, DType):
        return type_value
    if type_value is float or (isinstance(type_value, str) and type_value == "float"):
        return float32
    if isinstance(type_value, str) and type_value in _ALL:
        return _ALL[type_value]
    if type_value is not None:
        found = np.dtype(type_value)
        if (name := "string" if found.kind in "OSU" else found.name) in _ALL:
            return _ALL[name]
    raise TypeError(f"Cannot convert {type_value!r} to a TensorFlow DType.")


def each(function: Any, values: np.ndarray, dtype: Any = object) -> np.ndarray:
    """An array of `function(value)` in the shape of `values`."""
    return np.fromiter(map(function, values.flat), dtype, values.size).reshape(values.shape)


def _to_bytes(value: Any) -> bytes:
    if isinstance(value, bytes):
        return bytes(value)
    if isinstance(value, str | os.PathLike):
        return os.fsencode(value)
    if isinstance(value, int | np.integer):
        return b"%d" % value
    raise TypeError(f"Expected a string, but got {value!r} of type '{type(value).__name__}'.")


def to_strings(value: Any) -> np.ndarray:
    """An object array of `bytes`. NumPy's own string types would lose trailing NULs."""
    return each(_to_bytes, np.asarray(value, object))


def to_array(value: Any, dtype: DType | None = None) -> np.ndarray:
    """A new array by TensorFlow's rules: arrays are cast freely, Python values only upward."""
    if value is None:
        raise ValueError("None values not supported.")
    array = np.asarray(value)
    typed = hasattr(value, "__array__")
    if array.dtype == object and array.size and isinstance(array.flat[0], int | float | Dimension):
        array = np.array(each(lambda x: int(x) if isinstance(x, Dimension) else x, array).tolist())
    if dtype is string or (dtype is None and array.dtype.kind in "OSU"):
        return to_strings(value)
    if dtype is None:
        if not typed and array.dtype == np.float64:
            return array.astype(np.float32)
        if not typed and array.dtype == np.int64 and (array.astype(np.int32) == array).all():
            return array.astype(np.int32)
        return array.astype(as_dtype(array.dtype).numpy)
    allowed = "biuf" if typed or dtype.is_floating else "biu" if dtype.is_integer else "b"
    if array.size and array.dtype.kind not in allowed:
        found = array.item(0)
        raise TypeError(
            f"Expected {dtype.name}, but got {found!r} of type '{type(found).__name__}'."
        )
    return array.astype(dtype.numpy)
