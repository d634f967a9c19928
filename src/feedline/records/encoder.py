"""From samples to Examples, noting the `Feature`s that will read them back."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np

from feedline.data.columns import exact_array
from feedline.errors import DataError
from feedline.io import storage
from feedline.records.example import BYTES, FLOAT, INT64, NONE
from feedline.records.features import EXACT_SUFFIX, SHAPE_SUFFIX, Feature, is_text, to_bytes
from feedline.records.survey import common_shape

PICTURE_FIELDS = ("image", "mask")
"""A `str` in these is a path."""

_AS_LISTS = ("int32", "int64", "float32")  # Arrays of any other dtype are stored as their bytes.
_FORMS = "numbers, str, bytes, paths, or arrays or lists of these"

_feature = lru_cache(maxsize=256)(Feature)
_dtype_name = lru_cache(maxsize=256)(attrgetter("name"))  # NumPy works it out in Python.


class Lent(np.ndarray):
    """Bytes that nobody changes. They reach a writer without the copy that `bytes` takes."""


Example = list[tuple[bytes, int, Sequence[bytes | Lent]]]
"""Each feature's name, kind and values: strings, or the memory of a float32 or int64 array."""
_Lists = dict[str, tuple[int, Sequence[bytes | Lent]]]


class Encoder:
    """Takes samples that have the same fields. A refused sample changes nothing."""

    def __init__(self) -> None:
        self.features: dict[str, Feature] = {}
        self._untyped: set[str] = set()  # Fields that have only been `[]` so far.

    def encode(self, sample: Mapping[str, Any]) -> Example:
        """The result shares nothing changeable with the sample, and so can wait for others."""
        if not isinstance(sample.get("key", ""), str):
            raise DataError(
                'the field "key" must be a str, and is not stored. Give your own key another '
                "name, and write samples, not batches."
            )
        names = [name for name in sample if name != "key"]
        if self.features.keys() != set(names):
            if not all(isinstance(name, str) for name in names):
                raise DataError(f"the names of fields must be str, but they are {names}.")
            if earlier := sorted(self.features):
                raise DataError(
                    f"its fields are {sorted(names)}, but earlier samples had {earlier}."
                )
        stored: _Lists = {}
        features, untyped = {}, set()
        for name in names:
            known = self.features.get(name)
            new = _store(stored, name, sample)
            if new is None:
                if known is None or name in self._untyped:
                    untyped.add(name)
                new = _emptied(known or Feature("float32"))
            elif name in self._untyped:
                known = _emptied(new)
            features[name] = new if known is None else widen(name, known, new)
        self.features, self._untyped = features, untyped
        return [(encoded, *stored[name]) for name, encoded in _in_order(*stored)]


@lru_cache(maxsize=256)
def _in_order(*names: str) -> list[tuple[str, bytes]]:
    """As protobuf sorts a map, where a name follows the longer ones that begin with it."""
    return sorted(((name, name.encode()) for name in names), key=lambda pair: pair[1] + b"\xff")


def widen(name: str, one: Feature, other: Feature) -> Feature:
    """The feature that reads what either of these reads."""
    if one is other or one == other:
        return one
    if len(one.shape) == len(other.shape) and (one.raw, one.name) == (other.raw, other.name):
        dtype = one.dtype if one.dtype == other.dtype else None
        if not (dtype or one.raw or is_text(one) or is_text(other)):
            both = np.promote_types(one.dtype, other.dtype)
            if all((np.dtype(f.dtype).kind == "f") == (both.kind == "f") for f in (one, other)):
                dtype = both
        if dtype is not None:
            return replace(one, dtype=dtype, shape=common_shape(one.shape, other.shape))
    raise DataError(
        f'the field "{name}" is {other.dtype} {other.shape} here, but {one.dtype} {one.shape} '
        "earlier. A field must keep its dtype and its number of dimensions."
    )


def _emptied(feature: Feature) -> Feature:
    return replace(feature, shape=(0, *feature.shape[1:]))


def _store(stored: _Lists, name: str, sample: Mapping[str, Any]) -> Feature | None:
    """Puts a field into an Example's map. None stands for an empty list, which has no type."""
    value = sample[name]
    # The commonest values come first, since going through NumPy costs more than all the rest.
    if type(value) is bytes or type(value) is Lent:
        stored[name] = BYTES, (value,)
        return _feature("bytes")
    if type(value) is np.int64 or (type(value) is int and abs(value) < 1 << 63):
        stored[name] = INT64, (int(value).to_bytes(8, "little", signed=True),)
        return _feature("int64")
    if isinstance(value, os.PathLike) or (name in PICTURE_FIELDS and isinstance(value, str)):
        value = read_file(os.fsdecode(value))
    if isinstance(value, bytes | bytearray | memoryview):
        return _store(stored, name, {name: bytes(memoryview(value))})
    if isinstance(value, list | tuple) and not value:
        stored[name] = NONE, ()
        return None

    def companion(suffix: str) -> str:
        if name + suffix in sample:
            raise DataError(f'"{name}{suffix}" is needed to store "{name}". Rename that field.')
        return name + suffix

    array, dtype = _as_array(name, value)
    if array.ndim > 1:
        stored[companion(SHAPE_SUFFIX)] = INT64, (np.array(array.shape, np.int64).tobytes(),)
    if dtype in ("bytes", "str"):
        strings = array.ravel().tolist()
        stored[name] = BYTES, list(map(to_bytes, strings) if dtype == "str" else strings)
    elif dtype == "float64":
        # TensorFlow expects a float list, but that has only 32 bits a value.
        with np.errstate(over="ignore", invalid="ignore"):
            stored[name] = FLOAT, (array.astype(np.float32).tobytes(),)
        stored[companion(EXACT_SUFFIX)] = BYTES, (array.tobytes(),)
        return _feature(dtype, array.shape, raw=True, name=name + EXACT_SUFFIX)
    elif dtype not in _AS_LISTS and (array.ndim or array.dtype.kind == "c" or array.itemsize > 8):
        stored[name] = BYTES, (array.tobytes(),)
        return _feature(dtype, array.shape, raw=True)
    elif array.dtype.kind == "f":
        stored[name] = FLOAT, (array.astype(np.float32, copy=False).tobytes(),)
    else:
        stored[name] = INT64, (array.astype(np.int64, copy=False).tobytes(),)
    return _feature(dtype, array.shape)


def _as_array(name: str, value: Any) -> tuple[np.ndarray, str]:
    """The value as an array, of objects for text, and the name of its dtype."""
    try:
        array = exact_array(value)
    except ValueError:
        raise DataError(f'the field "{name}" holds lists of different lengths.') from None
    if array.dtype.kind in "biufc":
        return array.astype(array.dtype.newbyteorder("="), copy=False), _dtype_name(array.dtype)
    if array.dtype.kind in "OSUT":
        array = np.array(value, object)  # NumPy's own strings drop NULs at their end.
        for text in (bytes, str):
            if all(isinstance(item, text) for item in array.flat):
                return array, text.__name__
    raise DataError(f'the field "{name}" holds {value!r:.60}, but only {_FORMS} can be stored.')


def read_file(path: str) -> bytes:
    """The bytes of a file that a sample names."""
    contents, errors = storage.read_files([path])
    for error in errors.values():
        raise unreadable(path, error)
    return contents[0]


def unreadable(path: str, error: Exception) -> DataError:
    return DataError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}")
