"""Every image that the native decoder declines, and the reason when one cannot be read."""

import io
import struct
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile

from feedline.errors import DataError
from feedline.images.layout import Decoding

Window = tuple[int, int, int, int]

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_MASK_DTYPES = {"I": np.int32, "F": np.float32}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

_thread = threading.local()


# Pillow's warnings and its pixel limit are set for the whole process. The two hooks below act only
# on a thread that is inside `_reading`, so the user's own use of Pillow is unchanged.


def _limit() -> float | None:
    return getattr(_thread, "max_pixels", None)


class _WhileReading(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _limit() is not None


class _AnyWarning(Warning, metaclass=_WhileReading):
    """A category for the warning filters. `warnings.catch_warnings` is not thread-safe."""


def _check_size(size: tuple[int, int], **options: Any) -> None:
    """Pillow calls this before it allocates an image, a frame or a canvas."""
    limit = _limit()
    if limit is None:
        _pillows_check(size, **options)
    elif size[0] * size[1] > limit:
        raise _TooLarge(
            f"the image claims {size[1]:,} x {size[0]:,} pixels, more than "
            f"max_pixels={limit:,}. If it is real, pass a larger max_pixels to Decode."
        )


_pillows_check = Image._decompression_bomb_check
Image._decompression_bomb_check = _check_size


class _TooLarge(DataError):
    pass


@contextmanager
def _reading(format: str, max_pixels: float) -> Iterator[None]:
    """Silences Pillow's remarks on metadata, and turns its many errors into `DataError`."""
    if not warnings.filters or warnings.filters[0][2] is not _AnyWarning:
        warnings.simplefilter("ignore", _AnyWarning)
    _thread.max_pixels = max_pixels
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        cause = f"truncated, damaged or of an unsupported kind ({error})"
        if "truncated" in str(error).lower():
            cause = "truncated. Copy or download it again"
        raise DataError(f"the {format} file is {cause}.") from error
    finally:
        _thread.max_pixels = None


def _not_an_image(data: bytes) -> DataError:
    start = data[:256].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not data:
        return DataError("the file is empty.")
    if start.startswith(b"version https://git-lfs"):
        return DataError("this is a Git LFS pointer, not an image. Run `git lfs pull`.")
    if start.startswith(b"<") and any(tag in start for tag in (b"html", b"<head", b"<body")):
        return DataError("this is an HTML page, not an image. Did its download fail?")
    return DataError(f"this is not an image in a known format: it starts with {data[:12]!r}.")


def _identify(data: bytes, max_pixels: float) -> ImageFile.ImageFile:
    """Like `Image.open`, which keeps the reason for a refusal to itself."""
    if not data:  # Every missing file comes here too, and asking each plugin is slow.
        raise _not_an_image(data)
    failure = None
    for load_plugins in (Image.preinit, Image.init):
        load_plugins()
        for format in tuple(Image.ID):
            factory, accept = Image.OPEN[format]
            if format == "EPS":  # Reading it would run Ghostscript on the file.
                continue
            recognised = False
            try:
                with _reading(format, max_pixels):
                    verdict = accept and accept(data[:16])  # Text means that a codec is missing.
                    recognised = bool(verdict) and not isinstance(verdict, str)
                    if recognised or accept is None:
                        image = factory(io.BytesIO(data), "")
                        _check_size(image.size)
                        image.decodermaxblock = len(data)  # It is all in memory already.
                        return image
            except _TooLarge:
                raise
            except DataError as error:
                failure = failure or (error if recognised else None)
    raise failure or _not_an_image(data)


def _orientation(image: ImageFile.ImageFile, data: bytes) -> int:
    # PNG's own method decodes the whole image, in case the EXIF block comes last.
    skip_pixels = image.format == "PNG" and b"eXIf" not in data
    try:
        exif = Image.Image.getexif(image) if skip_pixels else image.getexif()
        value = exif.get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, TypeError, struct.error):
        return 1  # Damaged metadata says nothing about the pixels.
    return int(value) if value in _UPRIGHT else 1


def _raw_mode(tile: Any) -> str:
    mode = tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args
    return mode if isinstance(mode, str) else ""


class Picture:
    """An image whose header has been read. `height` and `width` are as stored."""

    def __init__(self, data: bytes, max_pixels: float) -> None:
        self._data, self._max_pixels = data, max_pixels
        image = _identify(data, max_pixels)
        self.format, self.mode = image.format or "", image.mode
        self.width, self.height = image.size
        if self.width <= 0 or self.height <= 0:
            raise DataError(f"the {self.format} image has no pixels.")
        self._deep_colour = self.mode in ("RGB", "RGBA") and any(
            _raw_mode(tile).endswith((";16B", ";16L", ";16N")) for tile in image.tile
        )
        with _reading(self.format, self._max_pixels):
            self.orientation = _orientation(image, data)
        if self.format == "TIFF" and self.orientation >= 5:  # Pillow turns these by itself.
            self.width, self.height = self.height, self.width
        # Pixels that were loaded on the way are dropped: a chunk's images are decoded one by one.
        self._image = image if image.tile else None

    @property
    def mask_dtype(self) -> np.dtype:
        deep = self.mode.startswith("I;16")
        return np.dtype(np.uint16 if deep else _MASK_DTYPES.get(self.mode, np.uint8))

    @property
    def deep(self) -> bool:
        """Whether it has more than 8 bits a sample."""
        return self._deep_colour or self.mode.startswith("I")

    def decode(self, decoding: Decoding, window: Window) -> np.ndarray:
        """That window of the pixels, as [height, width, channels]."""
        image, self._image = self._image or _identify(self._data, self._max_pixels), None
        wide = decoding.dtype == "uint16"
        twice = wide and self._deep_colour
        second_copy = _identify(self._data, self._max_pixels) if twice else None
        top, left, height, width = window
        with _reading(self.format, self._max_pixels):
            turned = self._load(image, decoding)
            if top + height > turned.height or left + width > turned.width:
                raise ValueError("it gives two different sizes")
            if decoding.mask:
                return self._classes(turned)[top : top + height, left : left + width]
            box = (left, top, left + width, top + height)
            if (width, height) != turned.size:  # Leaving Pillow is slow, so the rest stays.
                turned = turned.crop(box)
            if self.mode.startswith("I"):
                grey = np.asarray(turned).clip(0, 65535).astype(np.uint16)[..., None]
                pixels = _with_channels(grey, decoding.channels)
                return pixels if wide else (pixels >> 8).astype(np.uint8)
            if second_copy is not None:
                low = self._low_bytes(second_copy, decoding, box)
                return _with_channels(np.asarray(turned, np.uint16) << 8 | low, decoding.channels)
            if turned.mode != _MODES[decoding.channels]:
                turned = turned.convert(_MODES[decoding.channels])
            pixels = np.atleast_3d(np.asarray(turned))
            return pixels * np.uint16(257) if wide else pixels

    def _load(self, image: Image.Image, decoding: Decoding) -> Image.Image:
        image.load()
        turn = self.orientation if decoding.orient else 1
        if self.format == "TIFF":
            turn = 1 if decoding.orient else {6: 8, 8: 6}.get(self.orientation, self.orientation)
        return image if turn == 1 else image.transpose(_UPRIGHT[turn])

    def _low_bytes(self, image: ImageFile.ImageFile, decoding: Decoding, box: Window) -> np.ndarray:
        """Pillow keeps one byte of 16-bit colour. Told the wrong order, it keeps the other."""
        mode = _raw_mode(image.tile[0])
        big = mode[-1] == "B" or (mode[-1] == "N" and sys.byteorder == "big")
        # Grey with alpha has no such mode, but its four bytes can be read as four channels.
        other = "RGBA" if mode == "LA;16B" else mode[:-1] + ("L" if big else "B")
        image.tile = [
            tile._replace(args=(other, *tile.args[1:]) if isinstance(tile.args, tuple) else other)
            for tile in image.tile
        ]
        pixels = np.asarray(self._load(image, decoding).crop(box))
        return pixels[..., [1, 1, 1, 3]] if mode == "LA;16B" else pixels

    def _classes(self, image: Image.Image) -> np.ndarray:
        pixels = np.atleast_3d(np.asarray(image))
        if pixels.shape[2] >= 3 and (pixels[..., 1:3] != pixels[..., :1]).any():
            raise DataError(
                f"the mask holds {self.mode} colours, not class numbers. Save it with a palette or "
                'as grey, or read it with Decode(field="mask") and map the colours yourself.'
            )
        classes = pixels[..., :1]
        return (classes != 0 if self.mode == "1" else classes).astype(self.mask_dtype, copy=False)


def _with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Pillow's conversions between grey, RGB and RGBA, for 16 bits."""
    colour = pixels[..., :3]
    if channels >= 3:
        colour = np.broadcast_to(colour, (*pixels.shape[:2], 3))
    elif colour.shape[2] == 3:
        colour = (colour @ np.array([[0.299], [0.587], [0.114]]) + 0.5).astype(np.uint16)
    if channels in (1, 3):
        return colour
    alpha = pixels[..., 3:] if pixels.shape[2] == 4 else np.full_like(colour[..., :1], 65535)
    return np.concatenate([colour, alpha], axis=2)
