"""Finds the numeric arrays in a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.data.columns import Compact


def map_arrays(convert: Callable[[np.ndarray], Any], value: Any) -> Any:
    """`value` with each numeric array converted. Text and bytes come as plain lists.

    `convert` gets arrays that any library can share: dense, writable, in native byte order.
    """
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind not in "biufc":
            return value
        native = np.asarray(value, value.dtype.newbyteorder("="))
        return convert(np.require(native, None, ("C", "ALIGNED", "WRITEABLE")))
    if isinstance(value, dict):
        return {name: map_arrays(convert, item) for name, item in value.items()}
    if isinstance(value, Compact):
        value = list(value)
    if type(value) in (list, tuple) and value and not isinstance(value[0], str | bytes):
        return type(value)(map_arrays(convert, item) for item in value)
    return value
