"""Worker threads, and how they end: when their loader closes, and when the program exits."""

import atexit
import ctypes
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from queue import SimpleQueue

from feedline.data import buffers
from feedline.plan.context import Cancelled

# Stopping waits this long for threads, so that a user's slow function cannot hold up Ctrl-C.
# A thread that is left behind is a daemon, and ends after the sample that it is on.
_GRACE_SECONDS = 0.8
_EXIT_SECONDS = 60
_BUSY_SHARE = 0.05


class Pool:
    """Runs tasks in the order given. Unlike the standard executor's, its threads do not keep a
    program from exiting, and it needs no future per task."""

    def __init__(self, name: str, size: int, memory: buffers.BufferPool) -> None:
        self.size, self.memory = size, memory
        self._tasks: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self.submit = self._tasks.put
        """The task must not raise. One that comes after `shut_down` never runs."""
        self.threads = [
            threading.Thread(target=self._work, name=f"feedline-{name}-{i}", daemon=True)
            for i in range(size)
        ]
        _pools.add(self)
        try:
            for thread in self.threads:
                thread.start()
        except BaseException:  # Ctrl-C, or no more threads.
            self.shut_down()
            join([self])
            raise

    def shut_down(self) -> None:
        """Lets the threads end after the tasks that are queued."""
        for _ in self.threads:
            self._tasks.put(None)

    def _work(self) -> None:
        buffers.use(self.memory)
        try:
            while task := self._tasks.get():
                task()
                del task  # An idle thread must not keep a batch alive.
        except Cancelled:
            pass


def join(pools: Iterable[Pool]) -> list[threading.Thread]:
    """Waits a moment for the threads of pools that were shut down. Gives those that are left."""
    deadline = time.monotonic() + _GRACE_SECONDS
    # The garbage collector can close a loader from one of its own threads.
    threads = [t for pool in pools for t in pool.threads if t is not threading.current_thread()]
    for thread in filter(threading.Thread.is_alive, threads):
        thread.join(max(0, deadline - time.monotonic()))
    return [thread for thread in threads if thread.is_alive()]


def _at_exit() -> None:
    """Python ends a daemon thread by unwinding it, which aborts the process if it is inside a C++
    library such as PyTorch. So each is interrupted, and awaited for as long as it computes."""
    pools = list(_pools)
    for pool in pools:
        pool.shut_down()
        for thread in filter(threading.Thread.is_alive, pool.threads):
            identity = ctypes.c_ulong(thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(identity, ctypes.py_object(Cancelled))
    deadline, used = time.monotonic() + _EXIT_SECONDS, time.process_time()
    while join(pools) and time.monotonic() < deadline:
        before, used = used, time.process_time()
        if used - before < _BUSY_SHARE * _GRACE_SECONDS:
            break


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()
atexit.register(_at_exit)
os.register_at_fork(after_in_child=_pools.clear)
