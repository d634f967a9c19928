"""TFRecord files: indexed where they are plain and local, and otherwise a stream."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs
from feedline.errors import DataError
from feedline.io import sniff
from feedline.io.offsets import cached_index, index_each
from feedline.io.pinned import File, Files
from feedline.io.record_files import Errors, Format, Index, Parser, Pieces, Scanned
from feedline.names import is_remote
from feedline.records import tfrecord
from feedline.records.encoder import PICTURE_FIELDS
from feedline.records.feature_parser import FeatureParser
from feedline.records.features import Feature
from feedline.records.schema import Stated
from feedline.records.sidefile import check_count
from feedline.records.tfrecord import FRAME_BYTES, HEADER_BYTES, Limits

_INDEX_KIND = "tfrecord 1"


class TFRecordFormat(Format):
    """Without `features`, samples hold their payload as `data`."""

    name = "tfrecords"
    identity = ()
    holds_images = True

    def __init__(self, features: dict[str, Feature] | None, stated: Stated, limits: Limits) -> None:
        self.features = features
        self.stated = stated
        self.limits = limits
        self.rules, self.counts = (limits,), stated.records
        self.classes = stated.classes if features else None
        # Pictures of several sizes are treated in a batch as if they came from files.
        varying = (field for field, feature in (features or {}).items() if None in feature.shape)
        self.ragged = frozenset(varying).difference(PICTURE_FIELDS)

    def why_streamed(self, files: Files) -> str | None:
        for file in files:
            if is_remote(file.path):
                return f"{file} is remote"  # Indexing it would download it.
        for file, head in zip(files, files.heads(HEADER_BYTES), strict=True):
            if tfrecord.compression_of(head):
                return f"{file} is compressed"
        return None

    def scan(self, file: File | str, limit: int) -> Generator[Scanned, None, None]:
        path, count, end, failed = str(file), 0, 0, False
        limits = replace(self.limits, max_decompressed_bytes=limit)
        for payloads, first, offsets, errors in tfrecord.read_records(file, limits):
            count, end = first + len(payloads), offsets[-1] + payloads.sizes[-1] + FRAME_BYTES
            failed = len(payloads) - 1 in errors
            check_count(path, count - failed, self.stated.records)
            yield payloads, np.arange(first, count), errors
        if count < self.stated.records.get(path, 0) and not failed:
            yield Blobs.of([b""]), np.array([count]), {0: self._too_few(path, end)}

    def index(self, files: Files, pieces: Pieces) -> Index:
        return _Bounds(index_each(self._bounds, files))

    def fetch(
        self, files: Files, which: np.ndarray, offsets: np.ndarray, sizes: np.ndarray
    ) -> tuple[Blobs, Errors]:
        # Of a record past the limit, the header is enough to say so.
        sizes[sizes > self.limits.max_record_bytes + FRAME_BYTES] = HEADER_BYTES
        records, unread = files.read_ranges(which, offsets, sizes)
        payloads, errors = tfrecord.unframe(records, offsets, self.limits)
        for row in errors:
            if not sizes[row]:
                errors[row] = self._too_few(files[which[row]].path, offsets[row])
            elif offsets[row] == 0:  # The index gave only a header, which may not tell the format.
                with files[which[row]].open() as file:
                    if problem := tfrecord.other_format(file.read(sniff.HEAD_BYTES)):
                        errors[row] = DataError(problem)
        return payloads, errors | unread

    def parser(self, sample: Callable[[], Chunk]) -> Parser:
        if self.features is None:
            return lambda chunk: chunk
        parse = FeatureParser(self.features)

        def parse_chunk(chunk: Chunk) -> Chunk:
            payloads = chunk.columns["data"]
            assert isinstance(payloads, Blobs)
            columns, errors = parse(payloads)
            return Chunk({"key": chunk.columns["key"], **columns}, chunk.failures).fail(errors)

        return parse_chunk

    def _bounds(self, file: File) -> np.ndarray:
        bounds = cached_index(file, _INDEX_KIND, partial(tfrecord.index_records, file))
        has_fragment = len(bounds) > 1 and bounds[-1] - bounds[-2] < FRAME_BYTES
        check_count(file.path, len(bounds) - 1 - int(has_fragment), self.stated.records)
        if len(bounds) - 1 < self.stated.records.get(file.path, 0) and not has_fragment:
            return np.append(bounds, bounds[-1])  # An empty entry stands for the lost records.
        return bounds

    def _too_few(self, path: str, offset: int) -> DataError:
        return DataError(
            f"the file ends at offset {offset}, but was written with {self.stated.records[path]:,} "
            "records. If it was shortened on purpose, delete its side file, .NAME.feedline.json."
        )


class _Bounds:
    """For each file in turn, where its records start and where the last one ends."""

    def __init__(self, parts: Sequence[np.ndarray]) -> None:
        counts = np.array([len(part) - 1 for part in parts])
        self._ends = counts.cumsum()
        self._firsts = self._ends - counts
        self._bounds = np.concatenate(parts)

    def __len__(self) -> int:
        return int(self._ends[-1])

    def locate(self, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        files = self._ends.searchsorted(indices, "right")
        places = indices + files
        offsets = self._bounds[places]
        return files, offsets, self._bounds[1:][places] - offsets, indices - self._firsts[files]
