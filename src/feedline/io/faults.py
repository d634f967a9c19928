"""Faults of a mount or of the machine, which say nothing about a file, and trying again."""

import errno
import os
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from feedline.errors import StorageError, UsageError

T = TypeVar("T")

FIRST_PAUSE = 0.25  # Seconds. It doubles with each retry,
LONGEST_PAUSE = 10.0  # up to this.

# What NFS, SMB, Lustre, Ceph and FUSE give while their server is away. EAGAIN is also what opening
# a file gives while a file server on this machine holds a lease on it.
_PASSING_NAMES = {
    *("EIO", "EREMOTEIO", "ESTALE", "EAGAIN", "EBUSY", "ETIMEDOUT", "ESHUTDOWN", "ENOTCONN"),
    *("ECONNABORTED", "ECONNRESET", "ECONNREFUSED", "EHOSTDOWN", "EHOSTUNREACH", "ENETDOWN"),
    *("ENETUNREACH", "ENETRESET", "ENOLINK", "ECOMM", "ENOBUFS"),
}
PASSING = frozenset(number for number, name in errno.errorcode.items() if name in _PASSING_NAMES)
PASSING |= {errno.EAGAIN}  # `errorcode` may know it by its other name.
EXHAUSTED = frozenset({errno.EMFILE, errno.ENFILE, errno.ENOMEM})


def setting(name: str, default: float) -> float:
    text = os.environ.get(name) or str(default)
    if not text.replace(".", "", 1).isdecimal():
        raise UsageError(f"{name} must be a number that is not negative, but it is {text!r}.")
    return float(text)


def retries() -> int:
    return int(setting("FEEDLINE_RETRIES", 6))


def pauses() -> Iterator[bool]:
    """Waits before each further attempt."""
    pause = FIRST_PAUSE
    for _ in range(retries()):
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)
        yield True


def lasting(number: int, path: object) -> StorageError:
    attempts = retries() + 1 if number in PASSING else 1
    end = f". Gave up after {attempts} attempts." if attempts > 1 else ""
    return StorageError(f"{path}: {os.strerror(number)}{end}")


def retried(attempt: Callable[[], T], path: object) -> T:
    """The result of the first attempt that meets no such fault, or else a `StorageError`."""
    further = None
    while True:
        try:
            return attempt()
        except OSError as error:
            if error.errno is None or error.errno not in PASSING | EXHAUSTED:
                raise
            further = further or pauses()
            if error.errno in EXHAUSTED or not next(further, False):
                raise lasting(error.errno, path) from error


def is_of_storage(error: BaseException) -> bool:
    """Whether the user's code has met such a fault. One of its own connections does not count."""
    if not isinstance(error, OSError) or error.errno not in PASSING | EXHAUSTED:
        return False
    return error.filename is not None or error.errno in {errno.EIO, errno.ESTALE, errno.ESHUTDOWN}
