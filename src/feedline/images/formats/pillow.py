"""Images that Pillow decodes, from a file's bytes or as the user's own Pillow image."""

import io
import struct
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile

from feedline.errors import DataError
from feedline.images.formats import guard
from feedline.images.formats.picture import Picture, Stored
from feedline.images.forms import load_pillow
from feedline.images.layout import SCAN_BITS, Decoding

_DTYPES = {"I": np.int32, "F": np.float32} | dict.fromkeys(
    ("I;16", "I;16L", "I;16B", "I;16N"), np.uint16
)
_STRETCHED = {"L;2": 85, "L;4": 17}
"""The factor by which Pillow brings grey of fewer bits to 0..255."""
_STRAIGHT_ALPHA = {"La": "LA", "RGBa": "RGBA"}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Reading EPS would run Ghostscript on the file. Pillow recognises the others, but has no decoder.
_NOT_READ = frozenset({"EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"})


class PillowPicture(Picture):
    """The formats that need no more than Pillow gives. The others derive from it."""

    def __init__(self, image: Image.Image, data: bytes, max_pixels: float) -> None:
        self._data, self._max_pixels = data, max_pixels
        self.format, self.mode = image.format or "Pillow", image.mode
        self.width, self.height = image.size
        if self.width <= 0 or self.height <= 0:
            raise DataError(f"the {self.format} image has no pixels.")
        self.lossy = (
            self.format in ("JPEG", "MPO", "AVIF")
            or image.info.get("compression") in ("jpeg", "tiff_jpeg")
            or (self.format == "WEBP" and bool(data) and b"VP8L" not in data)
        )
        tiles = getattr(image, "tile", None)
        self._raw_mode = _raw_mode(tiles[0]) if tiles else ""
        self._deep_colour = self.mode in ("RGB", "RGBA") and self._raw_mode.endswith(
            (";16B", ";16L", ";16N")
        )
        self.bands = self.colour_bands = (
            2 if self._raw_mode == "LA;16B" else Image.getmodebands(self.mode)
        )
        if self._deep_colour or self.mode in _DTYPES:
            self.dtype = np.dtype(_DTYPES.get(self.mode, np.uint16))
        with guard.reading(self.format, max_pixels):
            self.orientation = self._orientation(image)
        # Pixels that were loaded on the way are dropped: a chunk's images are decoded one by one.
        self._image = image if tiles else None

    def load(self, decoding: Decoding) -> Stored:
        image = self._loaded(self._take(), decoding)
        if self._deep_colour:
            high_bytes_do = decoding.dtype == "uint8" and not decoding.mask
            if high_bytes_do and np.max(image.getextrema()[:3]) >> (SCAN_BITS - 8):
                return image
            samples = np.asarray(image, np.uint16) << 8 | self._low_bytes(decoding)
            return samples[..., [0, 3]] if self.bands == 2 else samples
        if self.mode in _DTYPES:
            return np.asarray(image).astype(self.dtype, copy=False)[..., None]
        if decoding.mask and self._raw_mode in _STRETCHED:
            return np.asarray(image)[..., None] // np.uint8(_STRETCHED[self._raw_mode])
        return image.convert(_STRAIGHT_ALPHA[self.mode]) if self.mode in _STRAIGHT_ALPHA else image

    def _orientation(self, image: Image.Image) -> int:
        return orientation_of(image)

    def _turn(self, decoding: Decoding) -> int:
        """The orientation that is left to apply to the image that Pillow loads."""
        return self.orientation if decoding.orient else 1

    def _take(self) -> Image.Image:
        """An image that has not been loaded yet."""
        image, self._image = self._image, None
        return identify(self._data, self._max_pixels) if image is None else image

    def _loaded(self, image: Image.Image, decoding: Decoding) -> Image.Image:
        with guard.reading(self.format, self._max_pixels, decoding.truncated):
            image.load()
            turn = self._turn(decoding)
            return image if turn == 1 else image.transpose(_UPRIGHT[turn])

    def _low_bytes(self, decoding: Decoding) -> np.ndarray:
        """Pillow keeps one byte of 16-bit colour. Told the wrong order, it keeps the other."""
        image, mode = identify(self._data, self._max_pixels), self._raw_mode
        big = mode[-1] == "B" or (mode[-1] == "N" and sys.byteorder == "big")
        # Grey with alpha has no such mode, but its four bytes can be read as four channels.
        other = "RGBA" if mode == "LA;16B" else mode[:-1] + ("L" if big else "B")
        image.tile = [
            tile._replace(args=(other, *tile.args[1:]) if isinstance(tile.args, tuple) else other)
            for tile in image.tile
        ]
        pixels = np.asarray(self._loaded(image, decoding))
        return pixels[..., [1, 1, 1, 3]] if mode == "LA;16B" else pixels


class HeldPicture(PillowPicture):
    """A Pillow image in a field. Its pixels are never changed."""

    def __init__(self, image: Image.Image, decoding: Decoding) -> None:
        with guard.reading(image.format or "image", decoding.max_pixels, decoding.truncated):
            guard.check_size(image.size)
            load_pillow(image)
        super().__init__(image, b"", decoding.max_pixels)
        self._held = image

    def _take(self) -> Image.Image:
        return self._held


def identify(data: bytes, max_pixels: float) -> ImageFile.ImageFile:
    """Like `Image.open`, which keeps the reason for a refusal to itself."""
    failure = None
    for format, has_signature in _candidates(data):
        try:
            return open_as(format, data, max_pixels)
        except guard.TooLarge:
            raise
        except DataError as error:
            failure = failure or (error if has_signature else None)
    raise failure or _not_an_image(data)


def require_image(start: bytes, max_pixels: float) -> None:
    """Refuses a file whose first bytes rule out every format."""
    if not any(has_signature for _, has_signature in _candidates(start)):
        identify(start, max_pixels)


def open_as(format: str, data: bytes, max_pixels: float) -> ImageFile.ImageFile:
    with guard.reading(format, max_pixels):
        image = Image.OPEN[format][0](io.BytesIO(data), "")
        guard.check_size(image.size)
    image.decodermaxblock = len(data)  # It is all in memory already.
    return image


def orientation_of(image: Image.Image) -> int:
    try:
        value = image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, TypeError, struct.error):
        return 1  # Damaged metadata says nothing about the pixels.
    return int(value) if value in _UPRIGHT else 1


def _candidates(data: bytes) -> Iterator[tuple[str, bool]]:
    """The formats that the file may have, and whether it starts with their signature."""
    if not data:  # Every missing file comes here too, and asking each plugin is slow.
        return
    start, asked = data[:16], set(_NOT_READ)
    for load_plugins in (Image.preinit, Image.init):
        load_plugins()
        for format in [format for format in Image.ID if format not in asked]:
            asked.add(format)
            accept = Image.OPEN[format][1]
            try:
                verdict = accept is None or accept(start)  # Text means that a codec is missing.
            except (IndexError, struct.error):
                continue
            if verdict and not isinstance(verdict, str):
                yield format, accept is not None


def _not_an_image(data: bytes) -> DataError:
    start = data[:256].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not data:
        return DataError("the file is empty.")
    if start.startswith(b"version https://git-lfs"):
        return DataError("this is a Git LFS pointer, not an image. Run `git lfs pull`.")
    if start.startswith(b"<") and any(tag in start for tag in (b"html", b"<head", b"<body")):
        return DataError("this is an HTML page, not an image. Did its download fail?")
    return DataError(f"this is not an image in a known format: it starts with {data[:12]!r}.")


def _raw_mode(tile: Any) -> str:
    mode = tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args
    return mode if isinstance(mode, str) else ""
