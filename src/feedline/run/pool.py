"""The worker threads of one loader."""

import threading
import time
from collections.abc import Callable, Iterable

from feedline._native.work import Queue
from feedline.data import buffers

# Stopping waits this long for threads, so that a user's slow function cannot hold up Ctrl-C.
# A thread that is left behind is a daemon, and ends after the sample that it is on.
_GRACE_SECONDS = 0.8


def start_thread(
    name: str, run: Callable[[], None], memory: buffers.BufferPool
) -> threading.Thread:
    def main() -> None:
        buffers.use(memory)
        run()

    thread = threading.Thread(target=main, name=f"feedline-{name}", daemon=True)
    thread.start()
    return thread


def join(threads: Iterable[threading.Thread]) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    for thread in threads:
        # The garbage collector can close a loader from one of its own threads.
        if thread is not threading.current_thread():
            thread.join(max(0, deadline - time.monotonic()))


class Pool:
    """Runs tasks in the order given. Unlike the standard executor's, its threads do not keep a
    program from exiting, and it needs no future per task. Between tasks they run kernel calls,
    for which they do not take the GIL."""

    def __init__(self, size: int, memory: buffers.BufferPool) -> None:
        self.size = size
        self.memory = memory
        self._tasks = Queue()
        self.start = self._tasks.start
        self.threads = [start_thread(str(i), self._work, memory) for i in range(size)]

    def submit(self, task: Callable[[], None]) -> None:
        """The task must not raise."""
        self._tasks.put(task)

    def shut_down(self) -> None:
        """Lets the threads end after the tasks that are queued."""
        self._tasks.close()
        self.memory.close()

    def _work(self) -> None:
        while task := self._tasks.get():
            task()
            del task  # An idle thread must not keep a batch alive.
