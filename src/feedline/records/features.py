"""`Feature`: what a user declares about one feature of a TFRecord file's Examples."""

import operator
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from feedline.errors import UsageError
from feedline.records.example import BYTES, FLOAT, INT64

# Features that the writer adds beside a field, for what an Example cannot say by itself.
SHAPE_SUFFIX = "/shape"
EXACT_SUFFIX = "/float64"

_TEXT = {bytes: "bytes", "bytes": "bytes", str: "str", "str": "str", "string": "bytes"}


@dataclass(frozen=True)
class Feature:
    """How `tfrecords` reads one feature of an Example or SequenceExample.

    Args:
        dtype: `"bytes"`, `"str"` (UTF-8), or a NumPy number type. Integers and booleans are read
            from an int64 list, and floats from a float list.
        shape: The shape of one sample's value. `None` is a length that varies.
        default: The value where the feature is absent or empty. Without one, that is an error,
            or an empty value if the length varies.
        raw: Reinterpret the feature's bytes as an array of `dtype`. This also reads what
            `tf.io.serialize_tensor` gave.
        name: The name in the file, if it is not the field's.
        sequence: Read the feature list of this name, even if the context has the name too.

    Example:
        >>> fl.tfrecords("train-*", {
        ...     "image": fl.Feature("uint8", (60, 60, 3), raw=True, name="img_raw"),
        ...     "label": fl.Feature("int64", default=-1),
        ...     "tokens": fl.Feature("int32", (None,)),
        ... })
    """

    dtype: Any
    shape: tuple[int | None, ...] = ()
    default: Any = None
    raw: bool = False
    name: str | None = None
    _: KW_ONLY
    sequence: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", _dtype_name(self.dtype, self.raw))
        object.__setattr__(self, "shape", _lengths(self.shape))
        if not isinstance(self.name, str | None):
            raise UsageError(f"A feature's name must be a str, but it is {self.name!r}.")
        default_of(self)

    def __repr__(self) -> str:
        words = [repr(self.dtype), *([repr(self.shape)] if self.shape else [])]
        for option in ("default", "raw", "name", "sequence"):
            if (value := getattr(self, option)) is not getattr(Feature, option):
                words.append(f"{option}={value!r}")
        return f"Feature({', '.join(words)})"


def is_text(feature: Feature) -> bool:
    return feature.dtype in ("bytes", "str")


def kind_of(feature: Feature) -> int:
    if feature.raw or is_text(feature):
        return BYTES
    return FLOAT if np.dtype(feature.dtype).kind == "f" else INT64


def to_bytes(text: str) -> bytes:
    """UTF-8 that lets file names with undecodable bytes through."""
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _dtype_name(dtype: Any, raw: bool) -> str:
    try:
        if dtype in _TEXT and not raw:
            return _TEXT[dtype]
        if dtype is not None and np.dtype(dtype).kind in ("biufc" if raw else "biuf"):
            return str(np.dtype(dtype))
    except TypeError:
        pass
    choices = "a number type under raw=True" if raw else '"bytes", "str" or a number type'
    raise UsageError(f'A feature\'s dtype must be {choices}, such as "uint8", but it is {dtype!r}.')


def _lengths(shape: Any) -> tuple[int | None, ...]:
    try:
        given = shape if isinstance(shape, Iterable) else [shape]
        lengths = tuple(None if n in (None, -1) else operator.index(n) for n in given)
        if all(n is None or n >= 0 for n in lengths):
            return lengths
    except TypeError:
        pass
    raise UsageError(f"A feature's shape must hold lengths or None, but it is {shape!r}.")


def default_of(feature: Feature) -> np.ndarray | None:
    """The default as an array of the feature's shape. Text is an array of objects."""
    if feature.default is None:
        return None
    try:
        if is_text(feature):
            given = np.array(feature.default, object)
            data = [to_bytes(x) if isinstance(x, str) else b"" + x for x in given.flat]
            value = objects(map(to_text, data) if feature.dtype == "str" else data)
            value = value.reshape(given.shape)
        else:
            value = np.array(feature.default, feature.dtype)
            if value.dtype.kind in "biu" and not np.array_equal(value, feature.default):
                raise ValueError
        own = (1,) * (len(feature.shape) - value.ndim) + value.shape
        lengths = zip(feature.shape, own, strict=True)
        return np.broadcast_to(value, [mine if n is None else n for n, mine in lengths])
    except (TypeError, ValueError, OverflowError):
        raise UsageError(
            f"The default {feature.default!r} is not a {feature.dtype} of shape {feature.shape}."
        ) from None


def objects(items: Iterable[Any]) -> np.ndarray:
    return np.fromiter(items, object)
