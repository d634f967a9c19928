"""WebDataset shards: indexed where they are plain and local, and otherwise a stream."""

import copy
from abc import abstractmethod
from collections.abc import Generator, Sequence, Set
from contextlib import closing

import numpy as np

from feedline.data.chunk import Chunk, Errors
from feedline.data.columns import Blobs, Column
from feedline.data.source import Indexed, Stream
from feedline.errors import DataError
from feedline.io import compression, sniff
from feedline.io.file_stream import FileStream
from feedline.io.pinned import Files
from feedline.io.record_files import FileSource
from feedline.names import is_remote, name_of, printable
from feedline.sources.archives import tar
from feedline.sources.archives.members import encoded
from feedline.sources.archives.webdataset import layout as layouts
from feedline.sources.archives.webdataset import streamed
from feedline.sources.archives.webdataset.index import ShardIndex
from feedline.sources.archives.webdataset.layout import Layout

_CHUNK_BYTES, _CHUNK_SAMPLES = 1 << 20, 256
_LABELS_AT_ONCE = 1 << 14


def open_shards(
    files: Files, layout: Layout | None, limit: int, most_decompressed: int
) -> Indexed | Stream:
    reasons = [f"{file} is remote" for file in files if is_remote(file.path)]
    for file, head in () if reasons else zip(files, files.heads(sniff.HEAD_BYTES), strict=True):
        if not tar.is_tar(head):
            sniff.refuse_other_format(file.path, head, [sniff.TAR])
            reasons += [f"{file} is compressed"] if compression.kind_of(head) else []
    if reasons:
        return _StreamedShards(files, layout, limit, most_decompressed, printable(reasons[0]))
    return _IndexedShards(files, layout, limit)


class _Shards(FileSource):
    def __init__(self, files: Files, layout: Layout | None, limit: int) -> None:
        super().__init__("webdataset", files)
        self._known, self._given, self._limit = layout, layout is not None, limit
        self._places = [name_of(file.path).partition("?") for file in files]

    @abstractmethod
    def _infer(self) -> Layout: ...

    @property
    def _layout(self) -> Layout:
        with self._lock:
            self._known = self._known or self._infer()
            return self._known

    def _key(self, file: int, name: str) -> str:
        """The name goes before a URL's query, which messages may rewrite."""
        place, mark, query = self._places[file]
        if not (name and mark and is_remote(place)):
            return f"{place}{mark}{query}/{name}".rstrip("/")
        return f"{place}/{name}?{query}"


class _IndexedShards(_Shards, Indexed):
    lists_files = True
    _built: ShardIndex | None = None
    _chosen: Set[str] | None = None

    @property
    def _index(self) -> ShardIndex:
        with self._lock:
            if self._built is None:
                self._built = ShardIndex(self._files, self._known)
            return self._built

    def _infer(self) -> Layout:
        return self._index.layout

    def _facts(self) -> tuple:
        return (len(self),)

    def __len__(self) -> int:
        return len(self._index.files)

    def names(self) -> Blobs:
        return Blobs.of(encoded(self._index.names(slice(None))).split(b"\0")[:-1])

    def labels(self) -> np.ndarray | None:
        if "label" not in self._layout.fields or not len(self):
            return None
        parts = []
        for indices in np.array_split(np.arange(len(self)), 1 + len(self) // _LABELS_AT_ONCE):
            column, errors = self._read_field("label", indices)
            if errors or not isinstance(column, np.ndarray):
                return None
            parts.append(column)
        return np.concatenate(parts)

    def only(self, fields: Set[str]) -> Indexed:
        chosen = fields & self._index.layout.fields.keys()
        other = copy.copy(self)
        other._chosen = chosen
        return other

    def read(self, indices: np.ndarray) -> Chunk:
        files, names = self._index.files[indices].tolist(), self._index.names(indices)
        columns: dict[str, Column] = {"key": list(map(self._key, files, names))}
        errors: Errors = {}
        for field in self._layout.fields:
            if self._chosen is None or field in self._chosen:
                columns[field], failed = self._read_field(field, indices)
                errors = failed | errors
        return Chunk(columns).fail(errors)

    def _read_field(self, field: str, indices: np.ndarray) -> tuple[Column, Errors]:
        index, layout = self._index, self._layout
        members = index.members[field][indices]
        rows = index.table[members] * (members >= 0)[:, None]
        contents, errors = tar.read(self._files, index.files[indices], rows, self._limit)
        absent = np.flatnonzero(members < 0)
        for row, name in zip(absent.tolist(), index.names(indices[absent]), strict=True):
            errors[row] = layouts.missing(name, field, layout)
        column, unparsed = layouts.parse(
            layout.fields[field], contents, lambda row: index.extension(members[row])
        )
        return column, unparsed | errors


class _StreamedShards(_Shards, FileStream):
    holds_images = True

    def __init__(
        self, files: Files, layout: Layout | None, limit: int, most_decompressed: int, reason: str
    ) -> None:
        super().__init__(files, layout, limit)
        self._most_decompressed, self.reason = most_decompressed, reason

    def _count_rules(self) -> tuple:
        return self._function, self._layout, self._limit, self._most_decompressed

    def _infer(self) -> Layout:
        streams = (tar.stream(file, self._limit, self._most_decompressed) for file in self._files)
        return next(filter(None, map(layouts.of_stream, streams)), layouts.PLAIN)

    def read_file(self, file: int) -> Generator[Chunk, None, None]:
        held: list[streamed.Sample] = []
        layout, size = self._layout, 0
        with closing(members := self._members(file)):
            for sample in streamed.samples(members, layout):
                held.append(sample)
                size += sample.size
                if size >= _CHUNK_BYTES or len(held) == _CHUNK_SAMPLES:
                    yield self._chunk(file, held)
                    held, size = [], 0
        if held:
            yield self._chunk(file, held)

    def _members(self, file: int) -> Generator[tuple[str, bytes | DataError], None, None]:
        """At its end, a shard may turn out to have fields that its start did not show."""
        names: list[str] = []
        with closing(tar.stream(self._files[file], self._limit, self._most_decompressed)) as found:
            for name, content in found:
                names += () if self._given else (name,)
                yield name, content
        if own := layouts.of_names(names):
            needed = ["label"] if file else own.fields
            layouts.require_read(self._files[file], own, self._layout, needed)

    def _chunk(self, file: int, samples: Sequence[streamed.Sample]) -> Chunk:
        layout = self._layout
        columns: dict[str, Column] = {"key": [self._key(file, sample.name) for sample in samples]}
        errors: Errors = {}
        for name, field in layout.fields.items():
            extensions, found = zip(*(sample.pick(name, layout) for sample in samples), strict=True)
            failed: Errors = {r: e for r, e in enumerate(found) if isinstance(e, DataError)}
            contents = Blobs.of([b"" if row in failed else data for row, data in enumerate(found)])
            columns[name], unparsed = layouts.parse(field, contents, extensions.__getitem__)
            errors = unparsed | failed | errors
        return Chunk(columns).fail(errors)
