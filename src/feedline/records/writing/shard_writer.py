"""One file of samples or payloads, with what its side file needs to know."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from feedline._native import records as native
from feedline.errors import DataError, UsageError
from feedline.io.publish import BUFFER_BYTES, start_syncing
from feedline.records.encoder import Encoder, Example, widen
from feedline.records.features import Feature
from feedline.records.tfrecord import HEADER_BYTES, RecordWriter

_CHUNK_BYTES = 1 << 20  # It stays in the processor's cache until it is written.
_CHUNK_RECORDS = 1024
_OBJECT_BYTES = 64


class Written(NamedTuple):
    records: int
    features: dict[str, Feature] | None
    """None if some records came serialised already."""
    first: int
    """The CRC-32 of the first payload, or 0."""


class ShardWriter:
    """Writes straight to `file`. Errors speak of `output`, the name that the user knows."""

    def __init__(
        self,
        file: str | BinaryIO,
        output: str,
        compression: str | None,
        encoder: Encoder | None = None,
    ) -> None:
        self.output = output
        self.torn = False
        """Whether a write was broken off, so that the file may end in part of a record."""
        self._encoder = encoder or Encoder()
        self._records = self._first = self._syncing = 0
        self._opaque = False
        if isinstance(file, str):
            file = open(file, "wb", buffering=BUFFER_BYTES)  # noqa: SIM115
        self.stream = RecordWriter(file, compression)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        self.abort()

    @property
    def written(self) -> Written:
        return Written(self._records, None if self._opaque else self._encoder.features, self._first)

    def write(self, record: Any) -> None:
        self._write([self._serialise(record, self._records)])

    def write_many(self, records: Iterable[Any], advance: Callable[[int], None]) -> None:
        """Writes a chunk at a time, and tells `advance` how many records each had."""
        for chunk in self._chunks(records):
            self._write(chunk)
            self._syncing = start_syncing(self.stream.file, self._syncing)
            advance(len(chunk))

    def write_all(
        self, records: Iterable[Any], advance: Callable[[int], None] = lambda count: None
    ) -> Written:
        with self:
            self.write_many(records, advance)
            return self.close()

    def _chunks(self, records: Iterable[Any]) -> Iterator[list[bytes | Example]]:
        chunk, size = [], 0
        for number, record in enumerate(records, self._records):
            chunk.append(new := self._serialise(record, number))
            strings = [new] if isinstance(new, bytes) else [s for *_, values in new for s in values]
            size += sum(map(len, strings)) + _OBJECT_BYTES * len(strings)
            if size >= _CHUNK_BYTES or len(chunk) == _CHUNK_RECORDS:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def _write(self, chunk: list[bytes | Example]) -> None:
        framed = native.framed(chunk)
        if not self._records:
            length = native.payload_length(framed[:HEADER_BYTES])
            self._first = zlib.crc32(memoryview(framed)[HEADER_BYTES:][:length])
        self.torn = True
        try:
            self.stream.write_framed(framed)
        except OSError as error:
            error.filename = self.output
            raise
        self._records += len(chunk)
        self.torn = False

    def _serialise(self, record: Any, number: int) -> bytes | Example:
        if isinstance(record, Mapping):
            try:
                return self._encoder.encode(record)
            except DataError as error:
                key = record.get("key")
                which = key if isinstance(key, str) else f"sample {number}"
                raise DataError(f"{self.output}: cannot write {which}: {error}") from error
        if hasattr(record, "SerializeToString"):
            record = record.SerializeToString()
        if not isinstance(record, bytes | bytearray | memoryview):
            raise UsageError(
                f"{self.output}: a record must be a dict of fields, an Example or bytes, "
                f"not {type(record).__name__}."
            )
        self._opaque = True
        return bytes(record)

    def close(self) -> Written:
        try:
            self.stream.close()
        except OSError as error:
            error.filename = self.output
            raise
        return self.written

    def abort(self) -> None:
        """Lets go of a file that will be thrown away. The disk may be full."""
        with suppress(OSError):
            self.stream.close()


def features_of(shards: Sequence[Written]) -> dict[str, Feature]:
    """Features that read all these shards, or none if some records came serialised."""
    features: dict[str, Feature] = {}
    if all(shard.features is not None for shard in shards):
        for name, feature in (item for shard in shards for item in (shard.features or {}).items()):
            features[name] = widen(name, features.get(name, feature), feature)
    return features
