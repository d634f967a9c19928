"""The photos of an annotated dataset: which there are, and the sizes that their headers give."""

import os
from typing import Any, NamedTuple

import numpy as np

from feedline.data.chunk import Chunk, Errors
from feedline.errors import MissingError, UsageError
from feedline.images import files
from feedline.images.layout import Decoding
from feedline.images.origins import Encoded
from feedline.io import paths
from feedline.names import is_remote

_ANY_SIZE = 1 << 62  # `Decode` has the limit, and a header takes no memory.
_UPRIGHT, _STORED = (Decoding(orient=orient, max_pixels=_ANY_SIZE) for orient in (True, False))


def require_folder(folder: str) -> None:
    if is_remote(folder) or os.path.isdir(folder):
        return
    if os.path.exists(folder):
        raise UsageError(f"{folder} is a file. Give the folder that holds the images.")
    raise MissingError(f"{folder}: no such folder{paths.whence(folder)}.")


def images_in(folder: str) -> list[str]:
    """The sorted names of the images at any depth below a folder."""
    require_folder(folder)
    if not (names := list(filter(paths.is_image, paths.walk(folder)))):
        raise MissingError(f"{folder}: this folder holds no images.")
    return names


class Measured(NamedTuple):
    chunk: Chunk
    upright: np.ndarray
    """`[n, 2]` widths and heights, once the EXIF orientation is applied."""
    stored: np.ndarray
    errors: Errors
    """The rows whose size is not known."""


def measure(chunk: Chunk, folder: str) -> Measured:
    """Reads the headers of `image`. A URL is fetched whole, so its bytes take its place."""
    listed: Any = chunk.columns["image"]
    opened = files.read_heads(listed, folder)
    upright = stored = Encoded(opened, chunk.columns["key"], _UPRIGHT)
    if upright.headers.rotated.any():
        stored = Encoded(opened, chunk.columns["key"], _STORED)
    if not isinstance(opened.contents, files.Heads):
        fetched = [
            opened.contents[row] if is_remote(path) and row not in upright.errors else path
            for row, path in enumerate(listed)
        ]
        chunk = chunk.replacing({"image": fetched})
    return Measured(chunk, upright.sizes[::-1].T, stored.sizes[::-1].T, upright.errors)
