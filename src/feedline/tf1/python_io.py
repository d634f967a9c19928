"""`tf.python_io`: TFRecord files outside the graph."""

import os
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from feedline.io import storage
from feedline.records import tfrecord
from feedline.tf1.errors import DataLossError, FailedPreconditionError, translate

Block = tuple[Any, np.ndarray]
"""A column of consecutive records of a file, and the number in the key of each."""


class TFRecordCompressionType:
    """The compressions by number: `TFRecordOptions(TFRecordCompressionType.GZIP)`."""

    NONE, ZLIB, GZIP = range(3)


class TFRecordOptions:
    """How a file is compressed: `tf.python_io.TFRecordOptions("GZIP")`."""

    def __init__(self, compression_type: Any = None, **zlib_settings: Any) -> None:
        self.compression_type = compression_type
        compression(self)


def compression(options: Any) -> str | None:
    kind = getattr(options, "compression_type", options)
    return tfrecord.check_compression({0: None, 1: "zlib", 2: "gzip"}.get(kind, kind))


class TFRecordWriter:
    """Writes records straight to `path`, so that they can be read after `flush`.

    Example:
        >>> with tf.python_io.TFRecordWriter("train.tfrecords") as writer:
        ...     writer.write(example.SerializeToString())
    """

    def __init__(self, path: Any, options: Any = None) -> None:
        self._path, self._closed = os.fsdecode(path), False
        try:
            self._writer = tfrecord.RecordWriter(self._path, compression(options))
        except OSError as error:
            raise translate(error, self._path) from error

    def write(self, record: bytes | str) -> None:
        if self._closed:
            raise FailedPreconditionError(f"{self._path}: Writer is closed.")
        self._writer.write(record.encode() if isinstance(record, str) else record)

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._closed = True
        self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_writer"):  # Programs that never call `close` count on this.
            self.close()


def record_blocks(path: str, declared: str | None) -> Iterator[Block]:
    """The payloads and their offsets, up to the first damaged record."""
    with storage.open_file(path) as file:
        head = file.read(tfrecord.HEADER_BYTES)
    if head and (found := tfrecord.compression_of(head)) != declared:
        raise DataLossError(
            f"{path}: corrupted record at 0: the file's compression is {str(found).upper()}, "
            f"but the options say {str(declared).upper()}."
        )
    for payloads, _, offsets, errors in tfrecord.read_records(path):
        good = min(errors, default=len(offsets))
        yield payloads[:good], offsets[:good]
        if errors:
            fault = "truncated" if "cut short" in str(errors[good]) else "corrupted"
            raise DataLossError(f"{path}: {fault} record at {offsets[good]}: {errors[good]}")


def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    """The records of a file: `for record in tf.python_io.tf_record_iterator(path): ...`."""
    name = os.fsdecode(path)
    try:
        for payloads, _ in record_blocks(name, compression(options)):
            yield from payloads
    except OSError as error:
        raise translate(error, name) from error
