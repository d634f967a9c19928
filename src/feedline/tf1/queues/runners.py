"""The threads that fill queues, and the coordinator that stops them."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from feedline.data import buffers
from feedline.tf1 import errors
from feedline.tf1.graph.evaluate import Run
from feedline.tf1.graph.nodes import GraphKeys, default_session
from feedline.tf1.graph.plan import Plan
from feedline.tf1.graph.waiting import wait
from feedline.tf1.queues.queues import FIFOQueue
from feedline.tf1.runtime.session import Session
from feedline.tf1.runtime.store import Fifo

_CHUNK_SECONDS = 0.016  # Long enough to hide Python's share, short enough to stop promptly.
_MOST_ROWS = 1024
_IDLE_SECONDS = 1.0


class Coordinator:
    """Tells a set of threads to stop, and carries the first error among them to `join`.

    Example:
        >>> coord = tf.train.Coordinator()
        >>> threads = tf.train.start_queue_runners(sess, coord)
        >>> coord.request_stop()
        >>> coord.join(threads)
    """

    def __init__(self, clean_stop_exception_types: Iterable[type] | None = None) -> None:
        clean = clean_stop_exception_types
        self._clean = (errors.OutOfRangeError,) if clean is None else tuple(clean)
        self._changed = threading.Condition()
        self._threads: set[threading.Thread] = set()
        self.clear_stop()

    def clear_stop(self) -> None:
        self.joined = self._stopped = False
        self._error: BaseException | None = None

    def should_stop(self) -> bool:
        return self._stopped

    def request_stop(self, ex: Any = None) -> None:
        """Sets the flag. `ex` is an exception or `sys.exc_info()`; only a first call's is kept."""
        with self._changed:
            self._keep(ex[1] if isinstance(ex, tuple) else ex)
            self._stopped = True
            self._changed.notify_all()

    def _keep(self, error: BaseException | None) -> None:
        with self._changed:
            if not (self._stopped or self._error or isinstance(error, self._clean)):
                self._error = error

    @contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.request_stop(sys.exc_info())

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(self.should_stop, timeout)

    def register_thread(self, thread: threading.Thread) -> None:
        self._threads.add(thread)

    def raise_requested_exception(self) -> None:
        if self._error:
            raise self._error

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Waits for the threads to end or for a stop, and raises the error that was kept."""
        everyone = self._threads.union(threads or ())

        def alive() -> list[threading.Thread]:
            return [thread for thread in everyone if thread.is_alive()]

        with self._changed:
            what = "threads that were not told to stop with `coord.request_stop()`"
            wait(self._changed, lambda: self._stopped or not alive(), what)
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in alive():
            thread.join(max(0, deadline - time.monotonic()))
        self.joined, self._threads = True, set()
        self.raise_requested_exception()
        if (names := [thread.name for thread in alive()]) and not ignore_live_threads:
            raise RuntimeError(f"Coordinator stopped with threads still running: {' '.join(names)}")


class QueueRunner:
    """Runs each enqueue operation over and over, on a thread of its own.

    Example:
        >>> tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue(example)] * 2))
    """

    def __init__(
        self,
        queue: FIFOQueue,
        enqueue_ops: Iterable[Any],
        close_op: Any = None,
        cancel_op: Any = None,
        queue_closed_exception_types: Any = None,
    ) -> None:
        self.close_op, self.cancel_op = close_op, cancel_op
        self.queue = queue
        self.name = queue.name
        self.enqueue_ops = list(enqueue_ops)
        if not self.enqueue_ops:
            raise ValueError("Must provide queue and enqueue_ops.")
        self.exceptions_raised: list[Exception] = []
        self._ends = tuple(queue_closed_exception_types or [errors.OutOfRangeError])
        queue.has_runner = True

    def create_threads(
        self,
        sess: Session,
        coord: Coordinator | None = None,
        daemon: bool = False,
        start: bool = False,
    ) -> list[threading.Thread]:
        """A thread for each operation and, with `coord`, one that closes the queue on a stop."""
        contents = self.queue.contents(sess._resources)
        running: list[Plan] = sess._resources.state(self, list)
        if running:
            return []
        running += [Plan([getattr(op, "op", op)]) for op in self.enqueue_ops]
        jobs: list[tuple] = [
            (self._run, (sess, coord, contents, running, plan)) for plan in running
        ]
        if coord:
            jobs.append((self._close_on_stop, (sess, coord, contents)))
        name = f"QueueRunnerThread-{self.name}"
        threads = [threading.Thread(None, job, name, args, daemon=daemon) for job, args in jobs]
        contents.feeders += threads[: len(running)]
        sess._threads += threads[: len(running)]
        for thread in threads:
            if coord:
                coord.register_thread(thread)
            if start:
                thread.start()
        return threads

    def _run(
        self, sess: Session, coord: Coordinator | None, contents: Fifo, running: list, plan: Plan
    ) -> None:
        buffers.use(sess._resources.scratch)
        rows = each = 1
        try:
            while not (contents.closed or (coord and coord.should_stop())):
                # A queue that is kept nearly full must not be topped up a few elements at a time.
                room = max(contents.room(), contents.capacity // 4)
                run = Run(sess._resources, max(1, min(rows, room // each)))
                began = time.thread_time()
                run.execute(plan)
                if plan.mergeable:
                    each = max(1, run.enqueued // run.rows)
                    affordable = run.rows * _CHUNK_SECONDS / max(time.thread_time() - began, 1e-6)
                    rows = max(1, min(int(affordable), 2 * rows, _MOST_ROWS))
        except (errors.CancelledError, *self._ends):
            pass
        except Exception as error:
            self.exceptions_raised.append(error)
            _fail(sess, coord, contents, error)
        finally:
            running.remove(plan)
            if not running:
                contents.close(error=coord._error if coord and coord.should_stop() else None)
                _run_if_open(sess, self.close_op)

    def _close_on_stop(self, sess: Session, coord: Coordinator, contents: Fifo) -> None:
        with suppress(errors.CancelledError), coord._changed:
            wait(coord._changed, lambda: coord.should_stop() or contents.closed, "a stop")
        contents.close(cancel=True, error=coord._error)
        _run_if_open(sess, self.cancel_op if coord.should_stop() else None)


def _run_if_open(sess: Session, op: Any) -> None:
    if op is not None and not sess._resources.closed:
        with suppress(errors.CancelledError):
            sess.run(op)


def _fail(sess: Session, coord: Coordinator | None, contents: Fifo, error: Exception) -> None:
    """Puts the error at the end of the queue, and requests a stop once `Session.run` raised it.

    An earlier stop would end a `while not coord.should_stop()` loop as if the data had run out.
    """
    if coord:
        coord._keep(error)
        sess._on_raise[error] = coord.request_stop
    contents.close(cancel=True, error=error)
    if coord:
        size = None
        while size != contents.size and not sess._resources.closed:  # Someone is still reading.
            size = contents.size
            coord.wait_for_stop(_IDLE_SECONDS)
        coord.request_stop()


def add_queue_runner(qr: QueueRunner, collection: str = GraphKeys.QUEUE_RUNNERS) -> None:
    """Lets `start_queue_runners` find a runner: `tf.train.add_queue_runner(runner)`."""
    qr.queue.graph.add_to_collection(collection, qr)


def start_queue_runners(
    sess: Session | None = None,
    coord: Coordinator | None = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """Starts the runners built so far: `threads = tf.train.start_queue_runners(sess, coord)`."""
    session = default_session(sess)
    if not isinstance(session, Session):
        raise TypeError(f"sess must be a `tf.Session` object, but got {type(session).__name__}.")
    runners = session.graph.get_collection(collection)
    return [thread for qr in runners for thread in qr.create_threads(session, coord, daemon, start)]
