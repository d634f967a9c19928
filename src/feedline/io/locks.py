"""Locks between writers. The system releases them when their process dies, however it does."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from feedline.errors import StorageError

UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOLCK}
"""What mounts answer to a call that they lack."""

_LONGEST_WAIT = 600  # Seconds.


def take(file: BinaryIO) -> bool:
    """Locks a file until it is closed, unless another has. On a mount without locks, none has."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
    return True


def is_held(path: str) -> bool:
    try:
        with open(path, "r+b") as file:  # NFS locks only what is open for writing.
            return not take(file)
    except FileNotFoundError:
        return False
    except PermissionError:  # Another user's, so there is no telling.
        return True


@contextmanager
def exclusive(folder: str) -> Iterator[None]:
    """Holds the lock in `folder`. The folder is made for this, and goes if it is left empty."""
    path = os.path.join(folder, "lock")
    try:
        with _wait_for(path):
            try:
                yield
            finally:
                with suppress(OSError):
                    os.unlink(path)
    finally:
        with suppress(OSError):
            os.rmdir(folder)


def _wait_for(path: str) -> ExitStack:
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(path))
        # Its last holder may remove the lock and the folder at any point before we have them.
        with ExitStack() as stack, suppress(FileNotFoundError):
            file = stack.enter_context(open(path, "ab"))
            if take(file) and os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                return stack.pop_all()
        time.sleep(0.01)
    raise StorageError(f"{path}: could not get this lock in {_LONGEST_WAIT} seconds.")
