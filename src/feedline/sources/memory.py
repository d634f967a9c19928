"""Datasets from arrays and from Python code."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from feedline.dataset import Dataset
from feedline.io.paths import PathLike, normalize
from feedline.sources.arrays import Arrays
from feedline.sources.items import ItemReader, Positions
from feedline.sources.iterable import Generated


def from_arrays(**columns: Any) -> Dataset:
    """A sample for each row of the given arrays, memory maps, lists or pandas columns.

    Rows are taken by position, and arrays are not copied or changed. A column of paths can be
    decoded. `key` defaults to the row number.

    Example:
        >>> fl.from_arrays(image=table["path"], label=table["class"]).map(fl.Decode())
    """
    return Dataset(Arrays(columns))


def from_frame(
    frame: Any,
    image: str | None = None,
    root: PathLike | None = None,
    label: str | list[str] | None = None,
    *,
    classes: Iterable[str] | None = None,
    label_separator: str | None = None,
    extension: str | None = None,
) -> Dataset:
    """A sample for each row of a pandas, Polars or Arrow table, with a field for each column.

    Args:
        frame: The table. Its rows are taken by position.
        image: The column of paths or IDs that becomes `image`, as in `image_list`.
        root: The folder that the paths start from; by default, the current one.
        label: The column that becomes `label`: numbers are kept, and names are numbered in sorted
            order. A list of columns gives a multi-hot `label`.
        classes: The class names in label order.
        label_separator: What stands between several labels in a cell. `label` is then multi-hot.
        extension: Added to image names that have none. By default each file's is looked up.

    Example:
        >>> fl.from_frame(table, image="id", root="train", label="breed")
    """
    from feedline.sources.frame import read_frame  # It is slow to import.

    folder = None if root is None else normalize(root)
    return Dataset(read_frame(frame, image, label, folder, classes, label_separator, extension))


def from_dataset(dataset: Any, fields: Sequence[str] = ("image", "label")) -> Dataset:
    """The items of anything with `__len__` and `__getitem__`, such as a PyTorch `Dataset`.

    `fields` names the parts of a tuple, while a dict keeps its own names. `key` defaults to the
    index. Items are read when they are needed: on the loader's threads, several at once, or in its
    processes with `loader(processes=n)`.

    Example:
        >>> fl.from_dataset(photos).shuffle().batch(64).loader(processes=4, framework="torch")
    """
    return Dataset(Positions(dataset)).map(ItemReader(dataset, fields))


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
