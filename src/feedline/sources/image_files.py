"""The source behind folders, lists and annotation files: image paths, and what goes with each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs, Column
from feedline.data.fingerprint import digest
from feedline.data.ragged import Ragged
from feedline.data.source import Indexed
from feedline.names import describe_call, is_remote, name_of
from feedline.sources.path_table import PathTable


@dataclass(eq=False, repr=False)
class ImageFiles(Indexed):
    """Gives paths only. `Decode` reads the files, so a filter or a failed mask wastes no read."""

    function: str
    path: str
    """Of the folder or the list."""
    paths: dict[str, PathTable]
    """`image`, and perhaps `mask` or others. Keys come from `image`, or else from the first."""
    values: dict[str, np.ndarray]
    """Perhaps `label` and others, with a row for each sample. Text is `object`."""
    classes: Sequence[str] | None = None
    lines: np.ndarray | None = None
    """Each sample's line in the list."""
    objects: dict[str, np.ndarray] = field(default_factory=dict)
    """`boxes`, and the other fields that have a row for each box."""
    offsets: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    """Sample `i` has the rows of `objects` from `offsets[i]` up to `offsets[i + 1]`."""

    def __post_init__(self) -> None:
        self.path_fields, self.lists_files = frozenset(self.paths), True
        self._main = "image" if "image" in self.paths else next(iter(self.paths))
        first = np.zeros(1, np.int64)
        self.remote = any(is_remote(table.take(first)[0]) for table in self.paths.values())
        self.ragged = frozenset(self.objects)
        self.roles = {name: "per_box" for name in self.objects if name not in ("boxes", "label")}

    def __len__(self) -> int:
        return len(self.paths[self._main])

    def describe(self) -> str:
        return describe_call(self.function, self.path)

    def fingerprint(self) -> str:
        return self._fingerprint

    def labels(self) -> np.ndarray | None:
        labels = self.values.get("label")
        return None if labels is None else labels.copy()

    def names(self) -> Blobs:
        return self.paths[self._main].listed_names(self.folder)

    def origin(self, index: int) -> str | None:
        """The list and the line that name this sample."""
        return None if self.lines is None else f"{name_of(self.path)}:{self.lines[index]}"

    def read(self, indices: np.ndarray) -> Chunk:
        paths = {name: table.take(indices) for name, table in self.paths.items()}
        columns: dict[str, Column] = {"key": self.paths[self._main].keys(paths[self._main])}
        columns |= paths
        for name, values in self.objects.items():
            columns[name] = Ragged(values, self.offsets).take(indices)
        for name, values in self.values.items():
            picked = values[indices]
            columns[name] = picked.tolist() if values.dtype == object else picked
        return Chunk(columns)

    def gathered(self, samples: np.ndarray) -> "ImageFiles":
        """The rows that have one number in `samples` as one sample, with the boxes of them all.

        The numbers count from 0, in the order of first sight.
        """
        assert self.lines is not None
        firsts = np.unique(samples, return_index=True)[1]
        owners = samples.repeat(np.diff(self.offsets))
        order, offsets = by_owner(owners, len(firsts))
        paths = {name: table.select(firsts) for name, table in self.paths.items()}
        objects = {name: values[order] for name, values in self.objects.items()}
        result = ImageFiles(
            self.function, self.path, paths, {}, self.classes, self.lines[firsts], objects, offsets
        )
        result._fingerprint = self._fingerprint  # States know a list by its rows as they stand.
        return result

    @cached_property
    def _fingerprint(self) -> str:
        values = self.values | self.objects
        if ((counts := np.diff(self.offsets)) != 1).any():
            values[""] = counts
        parts = {name: table.fingerprint() for name, table in self.paths.items()} | values
        parts |= {name: ascii(x.tolist()) for name, x in values.items() if x.dtype == object}
        return digest("images", *(x for name in sorted(parts) for x in (name, parts[name])))


def by_owner(owners: np.ndarray, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """The order that puts each sample's boxes together, and the samples' offsets in it."""
    counts = np.bincount(owners, minlength=samples)
    return np.argsort(owners, kind="stable"), np.append(0, counts.cumsum())
