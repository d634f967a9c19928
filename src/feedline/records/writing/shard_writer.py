"""One file of samples or payloads, with what its side file needs to know."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from feedline.errors import DataError, UsageError
from feedline.records.encoder import Encoder, widen
from feedline.records.features import Feature
from feedline.records.sidefile import SideFile
from feedline.records.tfrecord import RecordWriter


class Written(NamedTuple):
    records: int
    features: dict[str, Feature] | None
    """None if some records came serialised already."""


class ShardWriter:
    """Writes straight to `path`. Errors speak of `output`, the name that the user knows."""

    def __init__(
        self, path: str, output: str, compression: str | None, encoder: Encoder | None = None
    ) -> None:
        self.output = output
        self._encoder = encoder or Encoder()
        self._records = 0
        self._opaque = False
        self._file = RecordWriter(path, compression)

    def write(self, record: Any) -> None:
        payload = self._serialise(record)
        try:
            self._file.write(payload)
        except OSError as error:
            error.filename = self.output
            raise
        self._records += 1

    def write_all(self, records: Iterable[Any]) -> Written:
        try:
            for record in records:
                self.write(record)
            return self.close()
        finally:
            self.abort()

    def _serialise(self, record: Any) -> bytes:
        if isinstance(record, Mapping):
            try:
                return self._encoder.encode(record)
            except DataError as error:
                key = record.get("key")
                which = key if isinstance(key, str) else f"sample {self._records}"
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
            self._file.close()
        except OSError as error:
            error.filename = self.output
            raise
        return Written(self._records, None if self._opaque else self._encoder.features)

    def abort(self) -> None:
        """Lets go of a file that will be thrown away. The disk may be full."""
        with suppress(OSError):
            self._file.close()


def side_file(shards: Sequence[Written], classes: Sequence[str] | None) -> SideFile | None:
    """None for a single file of which there is nothing to tell but its length."""
    features: dict[str, Feature] = {}
    if all(shard.features is not None for shard in shards):
        for name, feature in (item for shard in shards for item in (shard.features or {}).items()):
            features[name] = widen(name, features.get(name, feature), feature)
    if len(shards) == 1 and not features and classes is None:
        return None
    return SideFile(features, classes, [shard.records for shard in shards])
