"""Which members of some plain tar files make up each sample."""

from typing import Any

import numpy as np

from feedline.data.columns import Rows
from feedline.errors import DataError
from feedline.io.offsets import index_each
from feedline.io.paths import is_image
from feedline.io.pinned import File, Files
from feedline.sources.archives import tar
from feedline.sources.archives.members import Members, as_blobs, as_text, cached_members
from feedline.sources.archives.webdataset import layout as layouts
from feedline.sources.archives.webdataset.layout import Layout


class _Shard:
    def __init__(self, file: File) -> None:
        def build() -> Members:
            members = tar.list_members(file)
            return Members(members.text, np.hstack([members.table, layouts.group(members.names())]))

        self.file, self.members = file, cached_members(file, "webdataset 2", build)
        self.samples, self.kinds = self.members.table.T[2:]

    def extensions(self) -> list[str]:
        """By number."""
        kinds, firsts = np.unique(self.kinds, return_index=True)
        names = as_blobs(self.members.text).take(firsts[kinds >= 0])
        return [layouts.split(as_text(name))[1] for name in names]

    def locate(self, layout: Layout) -> np.ndarray:
        """For each sample, the number of some member and then of each field's, or -1."""
        extensions = self.extensions()
        images = np.array([*(is_image(f".{each}") for each in extensions), False])[self.kinds]
        if layout.plain:
            found = np.flatnonzero(images)[:, None].repeat(2, axis=1)
        else:
            found = np.full((self.samples.max(initial=-1) + 1, 1 + len(layout.fields)), -1)
            found[self.samples[images], 0] = np.flatnonzero(images)  # No photo is left out.
            for column, field in enumerate(layout.fields.values(), start=1):
                for extension in filter(extensions.__contains__, reversed(field.extensions)):
                    rows = np.flatnonzero(self.kinds == extensions.index(extension))
                    found[self.samples[rows], 0] = found[self.samples[rows], column] = rows
            found = found[found[:, 0] >= 0]
        if len(self.kinds) and self.members.table[-1, 1] <= tar.CUT:
            return np.vstack([found, np.full(found.shape[1], len(self.kinds) - 1)])
        if extensions and not len(found):
            raise DataError(f"{self.file}: {layouts.none_wanted(extensions)}")
        return found


class ShardIndex:
    """The lost rest of a file is one sample, whose members cannot be read."""

    def __init__(self, files: Files, layout: Layout | None) -> None:
        shards = index_each(_Shard, files)
        inferred = (layouts.infer(s.samples, s.kinds, s.extensions()) for s in shards)
        self.layout = layout or next(filter(None, inferred), layouts.PLAIN)
        for shard in shards if layout is None and "label" not in self.layout.fields else ():
            if own := layouts.infer(shard.samples, shard.kinds, shard.extensions()):
                layouts.require_read(shard.file, own, self.layout, ["label"])
        parts, start = [], 0
        for shard in shards:
            found = shard.locate(self.layout)
            parts.append(np.where(found < 0, -1, found + start))
            start += len(shard.kinds)
        self._named, *by_field = np.concatenate(parts).T
        self.members = dict(zip(self.layout.fields, by_field, strict=True))
        """By field and sample, a row of `table`, or -1."""
        self.files = np.arange(len(shards)).repeat([len(part) for part in parts])
        self.table = np.concatenate([shard.members.table[:, :2] for shard in shards])
        self._text = b"".join(shard.members.text for shard in shards)
        self._names = as_blobs(self._text)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_names": None}  # A column is pickled as a list.

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_names": as_blobs(state["_text"])}

    def names(self, samples: Rows) -> list[str]:
        names = map(as_text, self._names.take(self._named[samples]))
        return [layouts.split(name, self.layout.plain)[0] for name in names]

    def extension(self, member: int) -> str:
        return layouts.split(as_text(self._names.item(member)), self.layout.plain)[1]
