"""An object with `__len__` and `__getitem__`, as a source of positions and a function of each.

As a function, it gets all that the user's other code gets: processes, seeds, bounded memory and the
error policy.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline.data.chunk import Chunk, Sample, blame
from feedline.data.fingerprint import column_digest, digest
from feedline.data.source import Indexed
from feedline.errors import UsageError


class Positions(Indexed):
    def __init__(self, dataset: Any) -> None:
        self._name = type(dataset).__name__
        named = isinstance(dataset, Mapping) and 0 not in dataset
        if named or isinstance(dataset, str | bytes | os.PathLike | type):
            raise UsageError(
                f"from_dataset takes a dataset whose items are numbered, not {dataset!r:.60}. "
                "Use image_folder for a path, and from_arrays for columns. Of splits, pass one."
            )
        if not (hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")):
            raise UsageError(
                f"from_dataset needs __len__ and __getitem__, but {self._name} lacks one. For a "
                "DataLoader, pass its dataset. For what can only be iterated, use from_iterable."
            )
        self._dataset, self._length = dataset, len(dataset)
        classes = getattr(dataset, "classes", None)
        # A `target_transform` may number the labels in another way.
        if isinstance(classes, list | tuple) and not getattr(dataset, "target_transform", None):
            self.classes = [str(name) for name in classes]

    def __len__(self) -> int:
        return self._length

    def read(self, indices: np.ndarray) -> Chunk:
        if len(self._dataset) != self._length:
            raise UsageError(
                f"{self._name} had {self._length:,} items, and now has {len(self._dataset):,}. "
                "Call from_dataset again."
            )
        return Chunk({"key": list(map(str, indices.tolist()))})

    def describe(self) -> str:
        return f"from_dataset({self._name})"

    def fingerprint(self) -> str:
        """Its items cannot be asked, since they may be random."""
        return digest("from_dataset", self._name, str(self._length))

    def content(self) -> str:
        """Tells two `Subset`s of one length apart, such as folds."""
        indices = getattr(self._dataset, "indices", None)
        return column_digest(np.asarray(indices)) if hasattr(indices, "__len__") else ""


class ItemReader:
    def __init__(self, dataset: Any, fields: Sequence[str]) -> None:
        names = fields if isinstance(fields, list | tuple) else ()
        if not names or len({name for name in names if isinstance(name, str)}) != len(names):
            raise UsageError(
                f'fields must be a tuple of different names, such as ("image",), not {fields!r}.'
            )
        self.__name__ = f"{type(dataset).__name__}.__getitem__"
        self._dataset, self._fields = dataset, tuple(names)

    def __call__(self, position: Sample) -> Sample:
        item = self._dataset[int(position["key"])]
        if isinstance(item, Mapping):
            sample = dict(item)
        elif len(self._fields) == 1 and not isinstance(item, tuple):
            sample = {self._fields[0]: item}
        elif isinstance(item, tuple | list) and len(item) == len(self._fields):
            sample = dict(zip(self._fields, item, strict=True))
        else:
            count = len(item) if isinstance(item, tuple | list) else 1
            problem = (
                f"{self.__name__} gave {count} value(s), but fields= names {self._fields}. Give "
                'from_dataset a name for each, as in fields=("image",) for one.'
            )
            raise blame(position["key"], UsageError(f"{position['key']}: {problem}"))
        return sample | {"key": str(sample.get("key", position["key"]))}
