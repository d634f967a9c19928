"""`tf.python_io`: TFRecord files outside the graph."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from stat import S_ISREG
from typing import Any, Self

import numpy as np

from feedline.errors import FeedlineError
from feedline.io import storage
from feedline.io.publish import status_of
from feedline.records import tfrecord
from feedline.records.writing.single import SingleFile
from feedline.tf1.errors import DataLossError, FailedPreconditionError, OutOfRangeError, translate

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
    """Writes a file that appears, whole, at the first `flush`, at `close`, or when it is dropped.

    It replaces only records, and not by none. If an exception ends the program, or the `with`
    block, the records are kept under another name, which is printed.

    Example:
        >>> with tf.python_io.TFRecordWriter("train.tfrecords") as writer:
        ...     writer.write(example.SerializeToString())
    """

    def __init__(self, path: Any, options: Any = None) -> None:
        self._path, self._closed, kind = os.fsdecode(path), False, compression(options)
        self._file: SingleFile | tfrecord.RecordWriter
        with self._translated():
            os.stat(os.path.dirname(self._path) or os.curdir)  # TensorFlow makes no folders.
            if (status := status_of(self._path, follow=True)) and not S_ISREG(status.st_mode):
                # A pipe or a device has nothing to lose.
                self._file = tfrecord.RecordWriter(open(self._path, "wb"), kind)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            else:
                self._file = SingleFile(self._path, kind)
                weakref.finalize(self, self._file.left_open)

    def write(self, record: bytes | str) -> None:
        self._check_open()
        self._file.write(record.encode() if isinstance(record, str) else record)

    def flush(self) -> None:
        self._check_open()
        with self._translated():
            self._file.flush()

    def close(self) -> None:
        self._closed = True
        with self._translated():
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        # `OutOfRangeError` is how a loop over `session.run` ends.
        if isinstance(self._file, SingleFile) and not isinstance(error, OutOfRangeError | None):
            self._file.give_up(f"its `with` block ended in {type(error).__name__}")
        self.close()

    def _check_open(self) -> None:
        if self._closed or getattr(self._file, "closed", False):
            raise FailedPreconditionError(f"{self._path}: Writer is closed.")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except FeedlineError as error:
            raise FailedPreconditionError(str(error)) from error
        except OSError as error:
            raise translate(error, self._path) from error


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
