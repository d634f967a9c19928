"""One whole file a sample."""

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.fingerprint import digest
from feedline.data.source import Indexed
from feedline.io import storage
from feedline.sources.path_table import PathTable


class Files(Indexed):
    def __init__(self, paths: list[str]) -> None:
        self._paths = PathTable("", paths)
        more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
        self._description = f'files("{paths[0]}"{more})'
        self.remote = any(map(storage.is_remote, paths))

    def __len__(self) -> int:
        return len(self._paths)

    def describe(self) -> str:
        return self._description

    def fingerprint(self) -> str:
        return digest("files", self._paths.fingerprint())

    def read(self, indices: np.ndarray) -> Chunk:
        paths = self._paths.take(indices)
        data, errors = storage.read_files(paths)
        return Chunk({"key": paths, "data": data}).fail(errors)
