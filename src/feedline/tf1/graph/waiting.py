"""Blocking that ends with an error, rather than never, when nothing could end it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from feedline.tf1.errors import CancelledError, DeadlineExceededError, FailedPreconditionError

_POLL_SECONDS = 0.1
_PATIENCE = 5  # Polls in a row that must find no way out: a thread may be just about to start.

_blocked: dict[threading.Thread, Callable[[], object]] = {}


def _deadlocked() -> bool:
    """Whether every thread of the process waits here, for something that is not so."""
    blocked = _blocked.copy()
    alive = [thread for thread in threading.enumerate() if thread.is_alive()]
    return all(thread in blocked and not blocked[thread]() for thread in alive)


def wait(
    condition: threading.Condition,
    ready: Callable[[], object],
    what: str,
    deadline: float | None = None,
    hopeless: Callable[[], str | None] = lambda: None,
) -> None:
    """Waits, with `condition` held, until `ready()`. `hopeless` may tell why that cannot come."""
    if ready():
        return
    thread, main = threading.current_thread(), threading.main_thread()
    strikes = 0
    try:
        if deadline is None:
            _blocked[thread] = ready
        while not ready():
            left = _POLL_SECONDS if deadline is None else deadline - time.monotonic()
            if left <= 0:
                why = f": {reason}" if (reason := hopeless()) else ""
                raise DeadlineExceededError(f"Timed out waiting for {what}{why}.")
            if condition.wait(min(left, _POLL_SECONDS)) or deadline is not None:
                strikes = 0
                continue
            reason = hopeless()
            if not reason and (thread is main or not main.is_alive()) and _deadlocked():
                reason = "every thread of the program is waiting"
            strikes = strikes + 1 if reason else 0
            if strikes >= _PATIENCE:
                kind = FailedPreconditionError if main.is_alive() else CancelledError
                raise kind(f"Waiting for {what} would never end: {reason}.")
    finally:
        _blocked.pop(thread, None)


class Turns:
    """A lock whose waiters keep their deadlines, and count as waiting."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken = False

    @contextmanager
    def take(self, deadline: float | None) -> Iterator[None]:
        with self._changed:
            wait(self._changed, lambda: not self._taken, "another thread's read", deadline)
            self._taken = True
        try:
            yield
        finally:
            with self._changed:
                self._taken = False
                self._changed.notify_all()
