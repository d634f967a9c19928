"""The source behind `image_folder` and `image_list`: image paths, and what goes with each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs, Column
from feedline.data.fingerprint import digest
from feedline.data.source import Indexed
from feedline.names import describe_call, is_remote, name_of
from feedline.sources.path_table import PathTable


@dataclass(eq=False, repr=False)
class ImageFiles(Indexed):
    """Gives paths only. `Decode` reads the files, so a filter or a failed mask wastes no read."""

    gives_paths = True

    function: str
    path: str
    """Of the folder or the list."""
    paths: dict[str, PathTable]
    """`image`, and perhaps `mask`."""
    values: dict[str, np.ndarray]
    """Perhaps `label`, `boxes` and others, with a row for each row of `paths`. Text is `object`."""
    classes: Sequence[str] | None = None
    lines: np.ndarray | None = None
    """Each row's line in the list."""
    groups: tuple[np.ndarray, np.ndarray] | None = None
    """With a row a box, `(rows, starts)`: sample `i` is `rows[starts[i] : starts[i + 1]]`."""

    def __post_init__(self) -> None:
        self.remote = is_remote(self.paths["image"].take(np.zeros(1, np.int64))[0])
        self.ragged = frozenset(self.values if self.groups else ())

    def __len__(self) -> int:
        return len(self.groups[1]) - 1 if self.groups else len(self.paths["image"])

    def describe(self) -> str:
        return describe_call(self.function, self.path)

    def fingerprint(self) -> str:
        return self._fingerprint

    def labels(self) -> np.ndarray | None:
        labels = None if self.groups else self.values.get("label")
        return None if labels is None else labels.copy()

    def names(self) -> Blobs:
        return (
            self.paths["image"]
            .listed_names(self.folder)
            .take(self._first_rows(np.arange(len(self))))
        )

    def origin(self, index: int) -> str | None:
        """The list and the line that name this sample."""
        if self.lines is None:
            return None
        return f"{name_of(self.path)}:{self.lines[self._first_rows(np.array([index]))[0]]}"

    def read(self, indices: np.ndarray) -> Chunk:
        rows = self._first_rows(indices)
        paths = {name: table.take(rows) for name, table in self.paths.items()}
        columns: dict[str, Column] = {"key": self.paths["image"].keys(paths["image"]), **paths}
        for name, values in self.values.items():
            if self.groups:
                order, starts = self.groups
                columns[name] = [values[order[starts[i] : starts[i + 1]]] for i in indices]
            else:
                picked = values[indices]
                columns[name] = picked.tolist() if values.dtype == object else picked
        return Chunk(columns)

    def _first_rows(self, indices: np.ndarray) -> np.ndarray:
        return self.groups[0][self.groups[1][indices]] if self.groups else indices

    @cached_property
    def _fingerprint(self) -> str:
        parts = {name: table.fingerprint() for name, table in self.paths.items()} | self.values
        parts |= {name: ascii(x.tolist()) for name, x in self.values.items() if x.dtype == object}
        return digest("images", *(x for name in sorted(parts) for x in (name, parts[name])))
