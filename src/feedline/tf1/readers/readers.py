"""`read_file`, `write_file`, and the readers that turn a queue of file names into records."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from feedline.data.columns import Blobs, Keys
from feedline.io import compression, storage
from feedline.names import name_of
from feedline.tf1 import python_io
from feedline.tf1.errors import DataLossError, FailedPreconditionError, OpError, translate
from feedline.tf1.graph import dtypes
from feedline.tf1.graph.columns import Vector, as_array
from feedline.tf1.graph.conversion import integers, typed
from feedline.tf1.graph.evaluate import Call
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, apply
from feedline.tf1.python_io import Block
from feedline.tf1.queues.queues import FIFOQueue

_BLOCK = 1 << 20
_ALONE = Trait.STATEFUL | Trait.SINGLE
_EMPTY_PASSES = 1000  # After so many passes over files without a record, none will ever come.


def read_file(filename: Any, name: str | None = None) -> Tensor:
    """A file's bytes, read anew in each run: `tf.image.decode_jpeg(tf.read_file(path))`."""
    path = typed(filename, dtypes.string)
    if path.dims:
        raise ValueError(f"read_file takes one name, but got shape {path.shape}")

    def kernel(call: Call, column: np.ndarray) -> Blobs:
        contents, errors = storage.read_files([os.fsdecode(item) for item in column])
        if errors:
            raise errors[min(errors)]
        return contents

    result = apply("ReadFile", kernel, [path], dtypes.string, (), name, (), Trait.STATEFUL)
    result.op.origin = path
    return result


def write_file(filename: Any, contents: Any, name: str | None = None) -> Operation:
    """Writes a file, making its folder: `tf.write_file("out/a.png", tf.image.encode_png(x))`."""

    def kernel(call: Call, paths: np.ndarray, column: np.ndarray) -> None:
        path = Path(os.fsdecode(paths[0]))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(column[0])

    inputs = [typed(filename, dtypes.string), typed(contents, dtypes.string)]
    op = Operation("WriteFile", kernel, inputs, traits=_ALONE, name=name)
    op.origin = inputs[0]
    return op


class _Place:
    """How far one reader has come in one session."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.names: deque[bytes] = deque()
        self.path = ""
        self.blocks: Iterator[Block] = iter(())
        self.block: Block = (Blobs.of([]), np.empty(0, np.int64))
        self.row = 0
        self.fault: OpError | None = None
        self.open = False
        self.records = self.files = 0


class ReaderBase:
    """What the readers share: `key, value = reader.read(filename_queue)`."""

    def __init__(self, name: str | None = None) -> None:
        """Takes a name as TensorFlow does. Only operations have one here."""

    def read(self, queue: FIFOQueue, name: str | None = None) -> tuple[Tensor, Tensor]:
        """The next record's key and bytes."""

        def kernel(call: Call) -> tuple:
            return self._next(call, queue, call.rows)

        return self._op(kernel, queue, (), [], Trait.SOURCE, name)

    def read_up_to(
        self, queue: FIFOQueue, num_records: Any, name: str | None = None
    ) -> tuple[Tensor, Tensor]:
        """Vectors of keys and bytes, which stop short at the end of a file."""

        def kernel(call: Call, count: int) -> tuple:
            if count < 1:
                raise ValueError(f"num_records must be positive, but it is {count}")
            return self._vectors(call, queue, count)

        return self._op(kernel, queue, (None,), [integers(num_records)], Trait.SOURCE, name)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        """How many records have been read so far."""
        return self._counter("records", name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        """How many files have been finished."""
        return self._counter("files", name)

    def reset(self, name: str | None = None) -> Operation:
        """Leaves the current file, and counts from 0 again."""

        def kernel(call: Call) -> None:
            call.run.resources.states.pop(self, None)

        return Operation("ReaderReset", kernel, traits=_ALONE, name=name)

    def _counter(self, field: str, name: str | None) -> Tensor:
        def kernel(call: Call) -> np.ndarray:
            return np.array([getattr(call.run.resources.state(self, _Place), field)], np.int64)

        return apply("ReaderCount", kernel, [], dtypes.int64, (), name, (), _ALONE)

    def _op(
        self,
        kernel: Any,
        queue: FIFOQueue,
        dims: tuple,
        params: list,
        trait: Trait,
        name: str | None,
    ) -> Any:
        if not isinstance(queue, FIFOQueue) or queue.dtypes != [dtypes.string]:
            raise TypeError(
                f"A reader takes a queue of file names, but got {queue!r}. "
                "Make one with `tf.train.string_input_producer`."
            )
        outputs, traits = [(dtypes.string, dims)] * 2, Trait.STATEFUL | trait
        op = queue.operation("ReaderRead", kernel, name, traits, outputs=outputs, params=params)
        op.origin = op.outputs[0]
        return _Read(*op.outputs)

    def _blocks(self, path: str) -> Iterator[Block]:
        raise NotImplementedError

    def _next(self, call: Call, queue: FIFOQueue, count: int) -> tuple:
        place = call.run.resources.state(self, _Place)
        with place.lock:
            self._find_record(call, queue, place)
            return _advance(place, count)

    def _vectors(self, call: Call, queue: FIFOQueue, count: int) -> tuple:
        place = call.run.resources.state(self, _Place)
        with place.lock:
            self._find_record(call, queue, place)
            if rows := min(call.rows, (len(place.block[1]) - place.row) // count):
                return tuple(Vector(column, rows) for column in _advance(place, rows * count))
            parts = []
            while count > 0 and _has_record(place):
                parts.append(_advance(place, count))
                count -= len(parts[-1][0])
        columns = zip(*parts, strict=True)
        return tuple(Vector(np.concatenate([*map(as_array, column)])) for column in columns)

    def _find_record(self, call: Call, queue: FIFOQueue, place: _Place) -> None:
        empty: dict[str, int] = {}
        while not _has_record(place):
            if fault := place.fault:
                place.fault = fault if isinstance(fault, DataLossError) else None
                raise fault
            empty[place.path] = empty.get(place.path, 0) + 1
            if empty[place.path] > _EMPTY_PASSES:
                raise FailedPreconditionError(f"{place.path} holds no record, nor do the others.")
            place.path = os.fsdecode(_names(call, queue, 1)[0])
            place.blocks, place.open = self._blocks(place.path), True


class _Read(NamedTuple):
    key: Tensor
    value: Tensor


def _names(call: Call, queue: FIFOQueue, count: int) -> list[bytes]:
    (parts,) = queue.take(call, 1, count)
    return [name for part in parts for name in as_array(part).ravel().tolist()]


def _has_record(place: _Place) -> bool:
    """Whether the current file has another record. A fault ends the file, and is kept."""
    while place.row == len(place.block[1]):
        try:
            place.block, place.row = next(place.blocks), 0
        except StopIteration:
            place.files, place.open = place.files + place.open, False
            return False
        except Exception as error:
            place.fault = translate(error, place.path)
            return False
    return True


def _advance(place: _Place, count: int) -> tuple[Keys, Any]:
    values, numbers = (part[place.row : place.row + count] for part in place.block)
    place.row += len(numbers)
    place.records += len(numbers)
    return Keys([f"{name_of(place.path)}:"], np.zeros(len(numbers), np.int64), numbers), values


class WholeFileReader(ReaderBase):
    """A record for each file, with its path as the key: `tf.WholeFileReader().read(queue)`."""

    def _next(self, call: Call, queue: FIFOQueue, count: int) -> tuple:
        place = call.run.resources.state(self, _Place)
        with place.lock:
            names = [place.names.popleft() for _ in range(min(count, len(place.names)))]
        names = names or _names(call, queue, count)
        contents, errors = storage.read_files([os.fsdecode(name) for name in names])
        good = min(errors, default=len(names))
        place.names.extendleft(reversed(names[good:]))
        if not good:
            raise translate(errors[0], os.fsdecode(names[0]))
        with place.lock:
            place.files = place.records = place.records + good
        keys = [os.fsencode(name_of(os.fsdecode(n))) if b"://" in n else n for n in names[:good]]
        return np.array(keys, object), contents[:good]

    def _vectors(self, call: Call, queue: FIFOQueue, count: int) -> tuple:
        names, contents = self._next(call, queue, call.rows)
        return Vector(names, len(names)), Vector(contents, len(names))


class TextLineReader(ReaderBase):
    """A record for each line, without its LF or CRLF: `tf.TextLineReader(1).read(queue)`."""

    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        self._skip = skip_header_lines or 0

    def _blocks(self, path: str) -> Iterator[Block]:
        with storage.open_file(path) as file:
            number = 1
            while block := file.read(_BLOCK) + file.readline():
                if not block.endswith((b"\n", b"\n\r")) and block != b"\r":
                    block += b"\n"
                data = np.frombuffer(block, np.uint8)
                ends = np.flatnonzero(data == ord("\n"))
                starts = np.append(0, ends + 1)[:-1]
                ends -= (ends > starts) & (data[ends - 1] == ord("\r"))
                numbers, skip = number + np.arange(len(ends)), max(0, self._skip + 1 - number)
                yield Blobs(data, starts, ends - starts)[skip:], numbers[skip:]
                number += len(ends)


class FixedLengthRecordReader(ReaderBase):
    """Records of one size; a partial last one is dropped: `tf.FixedLengthRecordReader(3073)`."""

    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self._size, self._hop = int(record_bytes), int(hop_bytes or record_bytes)
        self._header, self._footer = header_bytes or 0, footer_bytes or 0
        self._compression = python_io.compression(encoding)
        if min(self._size - 1, self._hop - 1, self._header, self._footer) < 0:
            raise ValueError("record_bytes must be positive, and the other sizes not negative")

    def _blocks(self, path: str) -> Iterator[Block]:
        with storage.open_file(path) as stored:
            data, start, number, size = b"", self._header, 0, 0
            for piece in compression.content(stored, self._compression, max(_BLOCK, self._size)):
                size += len(piece)
                data, start = data[start:] + piece, max(0, start - len(data))
                starts = np.arange(start, len(data) - self._footer - self._size + 1, self._hop)
                records = Blobs(
                    np.frombuffer(data, np.uint8), starts, np.full(len(starts), self._size)
                )
                yield records, np.arange(number, number + len(starts))
                start, number = start + len(starts) * self._hop, number + len(starts)
        if size < self._header:
            raise DataLossError(f"{path}: {size} bytes are too few for `header_bytes`.")


class TFRecordReader(ReaderBase):
    """The payloads of TFRecord files, keyed by offset: `tf.TFRecordReader().read(queue)`."""

    def __init__(self, name: str | None = None, options: Any = None) -> None:
        self._compression = python_io.compression(options)

    def _blocks(self, path: str) -> Iterator[Block]:
        return python_io.record_blocks(path, self._compression)
