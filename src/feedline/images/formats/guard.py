"""Calls into the image libraries, under Feedline's settings and with Feedline's errors.

Warnings, Pillow's pixel limit and its `LOAD_TRUNCATED_IMAGES` are set for the whole process. The
hooks here act only on a thread that is inside `reading`, so the user's own use is unchanged.
"""

import importlib
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from PIL import Image, ImageFile

from feedline.errors import DataError

_FLAG = "LOAD_TRUNCATED_IMAGES"
_PACKAGES = {"pillow_heif": "pillow-heif", "tifffile": "tifffile imagecodecs"}


class _Thread(threading.local):
    max_pixels: float | None = None
    """`None` outside `reading`."""
    truncated = False


_thread = _Thread()


class TooLarge(DataError):
    pass


class Truncated(DataError):
    pass


@contextmanager
def reading(format: str, max_pixels: float, truncated: bool = False) -> Iterator[None]:
    """Silences the libraries' remarks on metadata, and turns their many errors into `DataError`."""
    if not warnings.filters or warnings.filters[0][2] is not _AnyWarning:
        warnings.simplefilter("ignore", _AnyWarning)
    _thread.max_pixels, _thread.truncated = max_pixels, truncated
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        if "truncated" in str(error).lower():
            raise Truncated(
                f"the {format} file is truncated. Copy or download it again."
            ) from error
        cause = f"truncated, damaged or of an unsupported kind ({str(error).strip()})"
        raise DataError(f"the {format} file is {cause}.") from error
    finally:
        _thread.max_pixels = None


def extra(library: str, content: str) -> ModuleType:
    """An optional library, or an error that says what the file holds and what to install."""
    try:
        return importlib.import_module(library)
    except ModuleNotFoundError as error:
        if error.name != library:
            raise
        packages = _PACKAGES.get(library, library)
        raise DataError(f"{content}, which needs {library}. Run: pip install {packages}") from error


def check_size(size: tuple[int, int], **options: Any) -> None:
    """Pillow calls this before it allocates an image, a frame or a canvas."""
    limit = _thread.max_pixels
    if limit is None:
        _pillows_check(size, **options)
    elif size[0] * size[1] > limit:
        raise TooLarge(
            f"the image claims {size[1]:,} x {size[0]:,} pixels, more than "
            f"max_pixels={limit:,}. If it is real, pass a larger max_pixels to Decode."
        )


class _WhileReading(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _thread.max_pixels is not None


class _AnyWarning(Warning, metaclass=_WhileReading):
    """A category for the warning filters. `warnings.catch_warnings` is not thread-safe."""


class _Flag:
    """What Pillow's own code finds under `LOAD_TRUNCATED_IMAGES`."""

    def __init__(self, users: object) -> None:
        self._users = users

    def __bool__(self) -> bool:
        return bool(self._users) if _thread.max_pixels is None else _thread.truncated


class _ImageFileModule(ModuleType):
    """Keeps the flag a `_Flag`, whenever and on whichever thread another library sets it."""

    @property
    def LOAD_TRUNCATED_IMAGES(self) -> bool:
        return bool(vars(self)[_FLAG])

    @LOAD_TRUNCATED_IMAGES.setter
    def LOAD_TRUNCATED_IMAGES(self, value: object) -> None:
        vars(self)[_FLAG] = _Flag(value)

    def __reduce__(self) -> tuple[Any, ...]:  # cloudpickle knows only plain modules.
        return importlib.import_module, (self.__name__,)


_pillows_check = Image._decompression_bomb_check
Image._decompression_bomb_check = check_size
vars(ImageFile)[_FLAG] = _Flag(ImageFile.LOAD_TRUNCATED_IMAGES)
ImageFile.__class__ = _ImageFileModule
logging.getLogger("tifffile").addFilter(lambda record: _thread.max_pixels is None)
