"""Datasets from arrays and from Python code."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from feedline.dataset import Dataset
from feedline.sources.arrays import Arrays
from feedline.sources.iterable import Generated


def from_arrays(**columns: Any) -> Dataset:
    """A sample for each row of the given arrays, memory maps, lists or pandas columns.

    Rows are taken by position, and arrays are not copied or changed. A column of paths can be
    decoded. `key` defaults to the row number.

    Example:
        >>> fl.from_arrays(image=table["path"], label=table["class"]).map(fl.Decode())
    """
    return Dataset(Arrays(columns))


def from_iterable(
    factory: Callable[[], Iterable[Mapping[str, Any]]], *, repeatable: bool = False
) -> Dataset:
    """A stream of the dicts that `factory()` yields. It is called once an epoch, on a thread.

    `key` defaults to the sample's number. Resuming and sharding need the factory to give the same
    samples in the same order in every process. `repeatable=True` says that it does, and sharding is
    refused without it.

    Example:
        >>> fl.from_iterable(lambda: ({"x": i, "square": i * i} for i in range(100))).batch(10)
    """
    return Dataset(Generated(factory, repeatable))
