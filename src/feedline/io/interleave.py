"""Reads the files of a stream ahead, on threads, in an order that timing cannot change."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import islice
from queue import SimpleQueue

import numpy as np

from feedline.data.chunk import Chunk

# How many shuffled files take turns. Saved states rely on the order that this gives.
WIDTH = 8
_SPARE = 2  # Files that are read before their turn comes.
_DEPTH = 2  # Chunks that each file may be ahead by.
_PATIENCE = 0.5  # Seconds. A thread that is stuck in a read ends by itself when that returns.

ReadFile = Callable[[int], Generator[Chunk, None, None]]


def interleave(
    files: int,
    read: ReadFile,
    shuffle: Callable[[int], np.ndarray] | None,
    run: int = 32,
    width: int = WIDTH,
    spare: int = _SPARE,
) -> Generator[Chunk, None, None]:
    """The samples of `read(0)` to `read(files - 1)`: the body of a `Stream.read`.

    Without `shuffle` they come in stored order. With it, files are opened in shuffled order and
    take turns of `run` samples, so the order does not depend on the sizes of their chunks either.
    An exception from `read` is raised at the place of the chunk that it stands for.
    """
    order = iter(range(files) if shuffle is None else shuffle(files).tolist())
    width = 1 if shuffle is None else width
    readers: deque[_Reader] = deque()  # The first `width` take turns.
    try:
        while True:
            readers.extend(_Reader(read, n) for n in islice(order, width + spare - len(readers)))
            if not readers:
                return
            alone = width == 1 or len(readers) == 1
            yield from readers[0].take(None if alone else run)
            reader = readers.popleft()
            if reader.ended:
                reader.thread.join()
            else:
                readers.insert(min(width - 1, len(readers)), reader)
    finally:
        for reader in readers:
            reader.stop()
        deadline = time.monotonic() + _PATIENCE
        for reader in readers:
            if reader.thread is not threading.current_thread():  # The collector runs anywhere.
                reader.thread.join(max(0.0, deadline - time.monotonic()))


class _Reader:
    """One file, read by a thread of its own."""

    def __init__(self, read: ReadFile, file: int) -> None:
        self.ended = False
        self._chunk = Chunk({"key": []})
        self._taken = 0
        self._results: SimpleQueue[Chunk | BaseException | None] = SimpleQueue()
        self._permits: SimpleQueue[bool] = SimpleQueue()
        for _ in range(_DEPTH):
            self._permits.put(True)
        self.thread = threading.Thread(
            target=self._run, args=(read, file), name="feedline-read", daemon=True
        )
        self._stopped = False
        self.thread.start()

    def take(self, count: int | None) -> Iterator[Chunk]:
        """The next `count` samples, or with None all that are left."""
        while count != 0:
            size = len(self._chunk)
            if self._taken < size:
                start = self._taken
                self._taken = size if count is None else min(size, start + count)
                whole = self._taken - start == size
                yield self._chunk if whole else self._chunk.take(slice(start, self._taken))
                if count is not None:
                    count -= self._taken - start
                continue
            result = self._results.get()
            if isinstance(result, BaseException):
                raise result
            if result is None:
                self.ended = True
                return
            self._permits.put(True)
            self._chunk, self._taken = result, 0

    def stop(self) -> None:
        self._stopped = True
        self._permits.put(True)

    def _run(self, read: ReadFile, file: int) -> None:
        try:
            with closing(read(file)) as chunks:
                while self._permits.get() and not self._stopped:
                    chunk = next(chunks, None)
                    self._results.put(chunk)
                    if chunk is None:
                        return
        except BaseException as error:
            self._results.put(error)
