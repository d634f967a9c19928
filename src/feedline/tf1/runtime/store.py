"""The contents of a queue in one session. Elements come and go in chunks of columns."""

import threading
from collections import deque
from collections.abc import Sequence

import numpy as np

from feedline.data import buffers
from feedline.tf1.errors import CancelledError, OutOfRangeError
from feedline.tf1.graph.waiting import wait

Chunk = Sequence[np.ndarray | list[np.ndarray]]
"""A column for each component of the elements."""


class Fifo:
    """Elements leave in the order in which they came.

    A chunk goes in whole, and its thread then waits until the queue is within its capacity again.
    That bounds memory just as well as waiting first, with far fewer switches between threads.
    """

    def __init__(self, name: str, capacity: int, reserve: int = 0) -> None:
        self.name = name
        self.capacity = capacity
        self.size = 0
        self.closed = False
        self.feeders: list[threading.Thread] = []
        self._reserve = reserve
        self._chunks: deque[Chunk] = deque()
        self._demands: list[int] = []
        self._cancelled = False
        self._error: BaseException | None = None
        self._changed = threading.Condition()

    def room(self) -> int:
        """How many more elements fit. A waiting batch may need more than the capacity."""
        return max([self.capacity, *self._demands]) - self.size

    def put(self, chunk: Chunk, deadline: float | None) -> None:
        with self._changed:
            if self.closed:
                raise CancelledError(f"{self.name} is closed.")
            if len(chunk[0]):
                self._add(chunk)
            if self._demands and self.size >= min(self._demands):
                self._changed.notify_all()
            try:
                what = f"room in {self.name}"
                wait(self._changed, lambda: self.closed or self.room() >= 0, what, deadline)
            except BaseException:
                self._drop_excess()
                raise
            if self._cancelled:
                raise CancelledError("Enqueue operation was cancelled")

    def take(
        self, least: int, most: int, deadline: float | None, has_runner: bool, partial: bool = False
    ) -> list[Chunk]:
        """Waits for `least` elements, or with `partial` the last few, and takes up to `most`."""

        def hopeless() -> str | None:
            if has_runner and not any(thread.is_alive() for thread in self.feeders):
                return (
                    "its queue runner has not been started in this session. Call "
                    "`tf.train.start_queue_runners(sess)` after building the whole input"
                )
            return None

        demand = least + self._reserve
        with self._changed:
            self._demands.append(demand)
            try:
                self._wake_producers()
                what = f"elements of {self.name}"
                wait(
                    self._changed,
                    lambda: self.closed or self.size >= demand,
                    what,
                    deadline,
                    hopeless,
                )
            finally:
                self._demands.remove(demand)
            if self.size < least and self._error:
                raise self._error
            if self.size < (1 if partial else least):
                raise OutOfRangeError(
                    f"{self.name} is closed and has insufficient elements "
                    f"(requested {least}, current size {self.size})"
                )
            chunks = self._remove(min(most, self.size - (0 if self.closed else self._reserve)))
            self._wake_producers()
            return chunks

    def close(self, cancel: bool = False, error: BaseException | None = None) -> None:
        """Ends the input. With `error`, that is raised where the end would have been."""
        with self._changed:
            if not self.closed:
                self.closed, self._cancelled, self._error = True, cancel, error
                if cancel and not error:
                    self._drop_excess()
                self._changed.notify_all()

    def _wake_producers(self) -> None:
        if self.room() >= 0:
            self._changed.notify_all()

    def _drop_excess(self) -> None:
        while self.size > self.capacity and self._chunks:
            chunk = self._chunks.pop()
            self.size -= len(chunk[0])
            if (keep := self.capacity - self.size) > 0:
                self._add([column[:keep] for column in chunk])

    def _add(self, chunk: Chunk) -> None:
        self._chunks.append(chunk)
        self.size += len(chunk[0])

    def _remove(self, count: int) -> list[Chunk]:
        self.size -= count
        return self._oldest(count)

    def _oldest(self, count: int) -> list[Chunk]:
        found = []
        while count and self._chunks:
            chunk = self._chunks.popleft()
            if len(chunk[0]) > count:
                self._chunks.appendleft([column[count:] for column in chunk])
                chunk = [column[:count] for column in chunk]
            found.append(chunk)
            count -= len(chunk[0])
        return found


class Shuffled(Fifo):
    """Elements leave at random from a pool of the oldest `capacity`.

    They are copied into the pool's slots, since one that lingers must not keep its chunk alive.
    `layout` has an empty array for each component, or `None` where rows stay separate arrays.
    """

    def __init__(
        self, name: str, capacity: int, reserve: int, layout: list, rng: np.random.Generator
    ) -> None:
        super().__init__(name, capacity, reserve)
        self._rng = rng
        self._boxed = [slots is None for slots in layout]
        self._slots = [np.empty(0, object) if slots is None else slots for slots in layout]
        self._order = np.empty(0, np.int64)
        """The numbers of all slots, starting with the `_used` ones."""
        self._used = 0

    def _add(self, chunk: Chunk) -> None:
        super()._add(chunk)
        self._fill()

    def _fill(self) -> None:
        for chunk in self._oldest(self.capacity - self._used):
            count = len(chunk[0])
            if self._used + count > len(self._order):
                self._grow(count)
            places = self._order[self._used : self._used + count]
            self._used += count
            for slots, boxed, column in zip(self._slots, self._boxed, chunk, strict=True):
                if boxed and isinstance(column, np.ndarray):
                    column = [column[row, ...].copy() for row in range(count)]
                slots[places] = np.fromiter(column, object, count) if boxed else column

    def _grow(self, count: int) -> None:
        old = len(self._order)
        new = min(self.capacity, max(4 * old, old + count))
        for index, slots in enumerate(self._slots):
            self._slots[index] = np.empty((new, *slots.shape[1:]), slots.dtype)
            self._slots[index][:old] = slots
        self._order = np.append(self._order, np.arange(old, new))

    def _draw(self, count: int) -> np.ndarray:
        """Frees `count` slots at random, and returns their numbers."""
        chosen = self._rng.choice(self._used, count, replace=False)
        places, kept = self._order[chosen], self._used - count
        self._order[chosen] = -1
        tail = self._order[kept : self._used]
        self._order[chosen[chosen < kept]] = tail[tail >= 0]
        tail[:], self._used = places, kept
        return places

    def _remove(self, count: int) -> list[Chunk]:
        self.size -= count
        found: list[Chunk] = []
        while count:
            spare = self._used - self._reserve if self._chunks else count
            places = self._draw(min(count, spare))
            chunk = []
            for slots, boxed in zip(self._slots, self._boxed, strict=True):
                taken = buffers.empty((len(places), *slots.shape[1:]), slots.dtype)
                slots.take(places, 0, taken, "clip")  # The default mode would copy twice.
                chunk.append(list(taken) if boxed else taken)
                if boxed:
                    slots[places] = None
            found.append(chunk)
            count -= len(places)
            self._fill()
        return found
