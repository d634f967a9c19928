"""What tells a file, local or remote, from what was there before it was rewritten."""

from typing import NamedTuple

from feedline.errors import DataError


class FileInfo(NamedTuple):
    size: int
    stamp: int
    """An int64 that changes whenever the file is written."""
    versioned: bool = True
    """False where a server gives no ETag or date, so that the stamp reflects the size alone."""


class ChangedError(DataError):
    """A file is no longer the one that its reader knows. This is never a bad sample."""

    address: str

    @classmethod
    def at(cls, address: str, path: str | None = None) -> "ChangedError":
        error = cls(
            f"{path or address} has changed since it was first opened, so samples could be lost "
            "or repeated. Make the dataset again."
        )
        error.address = address
        return error
