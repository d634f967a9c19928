"""The library's errors. Each message says where, what was found, and what to do."""

import os
import sys
import warnings
from itertools import islice

from feedline.names import name_of, printable, without_secrets


class FeedlineError(Exception):
    """The base of every error that Feedline raises.

    Its message is one line, in which control characters are escaped and URLs hold no secrets.

    Example:
        >>> try:
        ...     fl.image_folder("no/such/folder")
        ... except fl.FeedlineError as error:
        ...     print(error)
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*(without_secrets(x) if isinstance(x, str) else x for x in args))

    def __str__(self) -> str:
        return printable(super().__str__())

    def add_note(self, note: str) -> None:
        """As for any `FeedlineError` message, the note is made safe to show."""
        super().add_note(printable(note))


class FeedlineWarning(UserWarning):
    """The result is right, but something about it deserves a look, such as its speed.

    Example:
        >>> warnings.simplefilter("error", fl.FeedlineWarning)
    """


class SampleError(FeedlineError):
    """One sample could not be read or transformed. `on_error` decides what happens next.

    Attributes:
        key: Where the sample came from: a path, or `path:N` for a record or a line.
        reason: The cause in words. The exception itself is in `__cause__`.

    Example:
        >>> for error in loader.errors:
        ...     print(error.key, error.reason)
    """

    def __init__(self, key: str, reason: str, cause: BaseException | None = None) -> None:
        self.key = name_of(key) if isinstance(key, str) else key
        self.reason = printable(reason)
        super().__init__(self.key, self.reason, cause)
        self.__cause__ = cause

    def __str__(self) -> str:
        return f"{printable(str(self.key))}: {self.reason}"


class UsageError(FeedlineError, ValueError):
    """The program asks for something that cannot work, whatever the data holds."""


class NotIndexedError(UsageError, TypeError):
    """A stream was asked for a length or an index. `list()` expects a `TypeError` here."""


class DataError(FeedlineError, ValueError):
    """A file's content is not what it should be."""


class LabelError(DataError):
    """Labels that could mean two things, with the facts apart, for a report."""

    kind: str
    counts: dict[str, int]
    """How many samples each of the labels, or files, at fault stands for."""
    fix: str
    without_labels: dict[str, object]
    """The arguments with which the source opens all the same."""

    @classmethod
    def of(
        cls, kind: str, where: str, problem: str, counts: dict[str, int], fix: str
    ) -> "LabelError":
        shown = [f"{name!r:.200} ({count:,})" for name, count in islice(counts.items(), 6)]
        more = f" and {len(counts) - 6:,} more" if len(counts) > 6 else ""
        error = cls(f"{where}: {problem}: {', '.join(shown)}{more}. {fix}")
        error.kind, error.counts, error.fix = kind, counts, fix
        error.without_labels = {"labels": None}
        return error


class NotClasses(UsageError):
    """Labels that nobody would train on, though they may be looked at."""

    classes: list[str]


class MissingError(FeedlineError, FileNotFoundError):
    """A path that the program gave matches nothing."""


class StorageError(FeedlineError, OSError):
    """Storage failed, even after retries. The data may be fine, so this is never a bad sample."""


class RefusedError(StorageError):
    """A server denies access."""


def warn(message: str) -> None:
    """Gives a `FeedlineWarning` that points at the nearest line of the user's own code."""
    frame, level, ours = sys._getframe(), 1, os.path.dirname(__file__) + os.sep
    while frame.f_back and frame.f_code.co_filename.startswith(ours):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), FeedlineWarning, level)
