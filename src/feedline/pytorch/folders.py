"""torchvision's `ImageFolder`, also under `Subset` and `ConcatDataset`, read a batch at a time."""

import operator
import os
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import ConcatDataset, Subset, default_collate

from feedline.plan.context import Context
from feedline.plan.steps import Expanding
from feedline.pytorch.native import Native
from feedline.pytorch.translation import Translation, name_of
from feedline.pytorch.values import Declined, require

_ROWS = 32  # Planned at once. It bounds the encoded bytes that a thread holds.

Allocator = Callable[[tuple[int, ...], np.dtype], torch.Tensor]


class Item(NamedTuple):
    folder: Any
    path: Any
    target: Any

    @property
    def label(self) -> Any:
        transform = self.folder.target_transform
        return self.target if transform is None else transform(self.target)


class Folders:
    """Raises `Declined` for a dataset that does anything else than load and transform files."""

    def __init__(self, dataset: Any) -> None:
        self._translations: dict[int, Translation] = {}
        """By the identity of the transform."""
        self._natives: dict[int, Native] = {}
        """By the identity of the folder."""
        self._item = self._reader(dataset)
        self.lines = [line for own in self._translations.values() for line in own.lines]

    def read(
        self, indices: Sequence[Any], draws: np.ndarray, context: Context, allocate: Allocator
    ) -> tuple[torch.Tensor, list[Item]]:
        """The stacked images, and what else is known of each."""
        items = [self._item(operator.index(index)) for index in indices]
        groups: dict[Native, list[int]] = {}
        for row, item in enumerate(items):
            groups.setdefault(self._natives[id(item.folder)], []).append(row)
        batch = _Batch(len(items), allocate)
        for native, rows in groups.items():
            for start in range(0, len(rows), _ROWS):
                own = rows[start : start + _ROWS]
                paths = [items[row].path for row in own]
                parts = native.render(paths, draws[own], context, partial(batch.room, own))
                batch.rows.update(zip(own, (row for part in parts for row in part), strict=True))
        return batch.stacked(), items

    def _reader(self, dataset: Any) -> Callable[[int], Item]:
        if _reads_as(dataset, Subset):
            inner = self._reader(dataset.dataset)
            return lambda index: inner(operator.index(dataset.indices[index]))
        if _reads_as(dataset, ConcatDataset):
            readers = [self._reader(part) for part in dataset.datasets]
            starts = [0, *dataset.cumulative_sizes]

            def item(index: int) -> Item:
                index = range(starts[-1])[index]
                part = bisect_right(starts, index) - 1
                return readers[part](index - starts[part])

            return item
        self._natives[id(dataset)] = self._native(dataset)
        return lambda index: Item(dataset, *dataset.samples[index])

    def _native(self, dataset: Any) -> Native:
        name = type(dataset).__name__
        inherited = (kind.__module__ for kind in type(dataset).__mro__)
        require("torchvision.datasets.folder" in inherited, f"{name} is no ImageFolder")
        from torchvision import get_image_backend
        from torchvision.datasets import folder

        require(_reads_as(dataset, folder.DatasetFolder), f"{name} has its own __getitem__")
        transform = dataset.transform
        loaders: list[Any] = [str, os.fspath] if isinstance(transform, Expanding) else []
        loaders += [folder.pil_loader] + [folder.default_loader] * (get_image_backend() == "PIL")
        require(dataset.loader in loaders, f"{name} has its own loader, {name_of(dataset.loader)}")
        require(transform is not None, f"{name} has no transform")
        if id(transform) not in self._translations:
            self._translations[id(transform)] = Translation(transform)
        translation = self._translations[id(transform)]
        if translation.reasons:
            raise Declined("; ".join(translation.reasons))
        kinds = [native.value.kind for native in translation.parts]
        require(kinds in (["tensor"], ["tv_image"]), "the transform gives no tensor")
        return translation.parts[0]


def _reads_as(dataset: Any, base: type) -> bool:
    """A subclass may differ in anything but how it gives samples."""
    return isinstance(dataset, base) and all(
        getattr(type(dataset), method, None) is getattr(base, method, None)
        for method in ("__getitem__", "__getitems__")
    )


class _Batch:
    """Neighbouring rows are rendered straight into the tensor. Others are copied there."""

    def __init__(self, size: int, allocate: Allocator) -> None:
        self._size, self._allocate = size, allocate
        self._tensor: Any = None
        self.rows: dict[int, np.ndarray] = {}

    def room(
        self, rows: list[int], start: int, field: str, shape: tuple[int, ...], dtype: np.dtype
    ) -> np.ndarray:
        first, last = rows[start], rows[start + shape[0] - 1]
        own = self._array(shape[1:], dtype)[first : last + 1]
        return own if (own.shape, own.dtype) == (shape, dtype) else np.empty(shape, dtype)

    def stacked(self) -> torch.Tensor:
        rows = [self.rows[row] for row in range(self._size)]
        if len({(row.shape, row.dtype) for row in rows}) != 1:
            return default_collate([torch.from_numpy(row) for row in rows])  # PyTorch decides.
        array = self._array(rows[0].shape, rows[0].dtype)
        for place, row in enumerate(rows):
            array[place] = row  # NumPy skips a row that lies there already.
        return self._tensor

    def _array(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        if self._tensor is None:
            self._tensor = self._allocate((self._size, *shape), dtype)
        return self._tensor.numpy()
