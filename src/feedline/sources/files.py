"""One whole file a sample."""

import os
import re

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs
from feedline.data.fingerprint import digest
from feedline.data.source import Indexed
from feedline.io import storage
from feedline.io.paths import Paths, WorkingFolder, as_list, expand
from feedline.names import describe_call, is_remote
from feedline.sources.path_table import PathTable


class WholeFiles(Indexed):
    def __init__(self, given: Paths) -> None:
        entries = as_list(given)
        paths = expand(entries)
        # A folder, or the folder in which a glob starts.
        start = re.split(r"(?<=/)[^/]*[*?\[]|^[^/]*[*?\[]", entries[0])[0]
        self._root = os.path.join(start, "") if len(entries) == 1 else None
        self._paths = PathTable("", paths)
        self._folder = WorkingFolder(paths)
        self._description = describe_call("files", paths[0], len(paths))
        self.remote = any(map(is_remote, paths))

    def __len__(self) -> int:
        return len(self._paths)

    def describe(self) -> str:
        return self._description

    def fingerprint(self) -> str:
        return digest("files", self._paths.fingerprint())

    def names(self) -> Blobs:
        return self._paths.names(self._root)

    def read(self, indices: np.ndarray) -> Chunk:
        paths = self._paths.take(indices)
        data, errors = storage.read_files(self._folder.addresses(paths))
        keys = self._paths.keys(paths)
        for row, error in errors.items():
            if isinstance(error, OSError):
                error.filename = keys[row]
        return Chunk({"key": keys, "data": data}).fail(errors)
