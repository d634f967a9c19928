"""Who may change a value. A source or a cache keeps its own, and whoever gets one owns it.

An array that is shared is marked read-only, so that it is copied only if someone needs to own it.
Nothing else can be marked, and so is always copied.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_IMMUTABLE = (str, bytes, int, float, complex, np.number, np.bool_, type(None))
_SMALL = 64  # Bytes of an object that does not tell its size.


def copied(value: Any) -> Any:
    """A value that shares nothing changeable with this one."""
    if isinstance(value, _IMMUTABLE):
        return value
    if type(value) in (list, tuple):
        return type(value)(map(copied, value))
    if type(value) is dict:
        return {name: copied(item) for name, item in value.items()}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.copy()
    if hasattr(value, "__torch_function__"):  # `deepcopy` would take all the storage of a view.
        return value.clone()
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error):  # An open file, a lock or the like has no copy.
        return value


def shared(value: Any) -> Any:
    """The value of someone who keeps it, with an array marked as such."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def frozen(value: Any) -> Any:
    """A copy to keep."""
    return shared(copied(value))


def owned(value: Any) -> Any:
    """A value that its receiver may change without touching a source or a cache."""
    if isinstance(value, np.ndarray) and value.flags.carray and not value.dtype.hasobject:
        return value  # It is writable and contiguous.
    return copied(value)


def taken(value: Any) -> Any:
    """A value that the user's code has returned. They may keep it, and a view must not keep a
    larger array alive."""
    return shared(value) if isinstance(value, np.ndarray) and value.base is None else copied(value)


def size_of(value: Any) -> int:
    """Roughly the bytes that a value holds."""
    if isinstance(value, np.ndarray | np.generic):
        return value.nbytes
    if isinstance(value, str | bytes | bytearray):
        return len(value)
    if isinstance(value, int | float):
        return _SMALL
    if isinstance(value, Mapping):
        return sum(map(size_of, value.values()))
    if isinstance(value, Sequence):
        plain = len(value) > _SMALL and isinstance(value[0], int | float)
        return len(value) * _SMALL if plain else sum(map(size_of, value))
    if hasattr(value, "getbands"):  # A Pillow image.
        return value.width * value.height * len(value.getbands())
    size = getattr(value, "nbytes", None)
    return size if isinstance(size, int) else _SMALL
