"""`tf.errors`: what `Session.run` raises."""

from typing import Any

from feedline.errors import FeedlineError
from feedline.io.compression import StreamError


class OpError(FeedlineError):
    """The base of these errors: `except tf.errors.OpError as error: print(error.message)`.

    It takes a message alone, or TensorFlow's `(node_def, op, message)`.
    """

    def __init__(
        self, node_def: Any = None, op: Any = None, message: str | None = None, *args: Any
    ) -> None:
        self.node_def, self.op = None if message is None else node_def, op
        self.message = str(node_def if message is None else message)
        super().__init__(self.message)


class OutOfRangeError(OpError):
    """The input has ended, and never anything else: `except tf.errors.OutOfRangeError: break`."""


class InvalidArgumentError(OpError):
    """A value does not suit an op, such as text given to `tf.image.decode_jpeg`."""


class NotFoundError(OpError):
    """A file is missing, as in `tf.read_file("no/such/file")`."""


class PermissionDeniedError(OpError):
    """A file may not be read, as in `tf.read_file` of another user's file."""


class DataLossError(OpError):
    """A file of records is damaged, such as a TFRecord file that is cut short."""


class FailedPreconditionError(OpError):
    """The run cannot work as things stand, such as before `tf.train.start_queue_runners`."""


class CancelledError(OpError):
    """The queue or the session was closed, as in `queue.enqueue` after `queue.close`."""


class DeadlineExceededError(OpError):
    """The run outlasted its limit, such as `tf.ConfigProto(operation_timeout_in_ms=500)`."""


class AlreadyExistsError(OpError):
    """A file is in the way, as in `tf.gfile.Copy` without `overwrite`."""


class UnimplementedError(OpError):
    """TensorFlow's, for `except` clauses that name it. Nothing here raises it."""


class InternalError(OpError):
    """TensorFlow's, for `except` clauses that name it. Nothing here raises it."""


class AbortedError(OpError):
    """TensorFlow's, for `except` clauses that name it. Nothing here raises it."""


class ResourceExhaustedError(OpError):
    """Memory has run out, as for `tf.zeros([10**6, 10**6])`."""


class UnknownError(OpError):
    """Any other failure, such as an exception in `tf.py_func`. It is in `__cause__`."""


_KINDS: tuple[tuple[Any, type[OpError]], ...] = (
    (FileNotFoundError, NotFoundError),
    (FileExistsError, AlreadyExistsError),
    (MemoryError, ResourceExhaustedError),
    (PermissionError, PermissionDeniedError),
    (IsADirectoryError | NotADirectoryError, FailedPreconditionError),
    (StreamError, DataLossError),
    (ValueError | TypeError | IndexError | OverflowError, InvalidArgumentError),
    (Exception, UnknownError),
)


def translate(error: Exception, where: str) -> OpError:
    """The `OpError` that stands for a Python exception, with `where` in front of its message."""
    if isinstance(error, OpError):
        return error
    kind = next(kind for cause, kind in _KINDS if isinstance(error, cause))
    if isinstance(error, OSError) and error.strerror:
        result = kind(f"{where}; {error.strerror}")
    else:
        result = kind(f"{where}: {error}")
    result.__cause__ = error
    return result
