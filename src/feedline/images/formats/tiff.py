"""TIFF: through Pillow where that gives the stored values, and through tifffile otherwise."""

import io
import json
import math
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, TiffImagePlugin

from feedline.images.formats import guard
from feedline.images.formats.picture import MODES, Picture
from feedline.images.formats.pillow import PillowPicture, open_as
from feedline.images.layout import MOST_CHANNELS, Decoding

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_Tag = ExifTags.Base
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_PREMULTIPLIED, _ALPHA = 1, 2
_KINDS = {1: "uint", 2: "int", 3: "float", 4: "uint"}  # By sample format. 4 is "undefined".


class _Header(NamedTuple):
    """Of the first page. Pillow's reader of tags takes any TIFF, whatever its decoder does."""

    photometric: int
    bands: int
    extras: tuple[int, ...]
    sample_type: str
    """Such as `"uint12"`."""
    planar: bool
    swapped_by_pillow: bool
    """libtiff gives native byte order, and Pillow allows for that only in unsigned samples."""
    band_axis: int | None
    """Where the bands are an axis of an array that tifffile has spread over pages."""

    @classmethod
    def read(cls, data: bytes, channels: int | None) -> "_Header":
        start = data[:16] if b"+" in data[2:4] else data[:8]
        tags: Any = TiffImagePlugin.ImageFileDirectory_v2(start)
        stream = io.BytesIO(data)
        stream.seek(tags.next)
        tags.load(stream)
        bands = tags.get(_Tag.SamplesPerPixel, 1)
        shape = _array_shape(tags.get(_Tag.ImageDescription)) if bands == 1 else None
        axis = _band_axis(shape, channels) if shape else None
        kind = _KINDS.get(tags.get(_Tag.SampleFormat, (1,))[0], "complex")
        return cls(
            tags.get(_Tag.PhotometricInterpretation, _WHITE_IS_ZERO),
            shape[axis] if shape and axis is not None else bands,
            tags.get(_Tag.ExtraSamples, ()),
            f"{kind}{tags.get(_Tag.BitsPerSample, (1,))[0]}",
            tags.get(_Tag.PlanarConfiguration) == 2,
            start[:2] == b"MM" and tags.get(_Tag.Compression, 1) != 1,
            axis,
        )

    @property
    def colour_bands(self) -> int:
        alpha = self.extras[:1] in ((), (_ALPHA,))
        if self.band_axis is not None:
            return 0
        if self.photometric == _RGB:
            return min(self.bands, 3 + alpha)
        return self.bands if self.bands <= 1 + (self.extras == (_ALPHA,)) else 0

    @property
    def suits_pillow(self) -> bool:
        if self.photometric > _RGB:  # A palette, CMYK, YCbCr or Lab.
            return True
        if self.sample_type == "uint8" and self.extras == (_PREMULTIPLIED,):
            return True
        if self.colour_bands != self.bands:
            return False
        if self.sample_type in ("uint1", "uint2", "uint4", "uint8"):
            return not self.planar or self.bands != 2
        if self.planar or self.photometric == _WHITE_IS_ZERO:
            return False
        if self.sample_type == "uint16":
            return self.bands != 2
        wide = self.sample_type in ("int16", "int32", "float32")
        return wide and self.bands == 1 and not self.swapped_by_pillow


def open_tiff(data: bytes, max_pixels: float, channels: int | None) -> Picture:
    """`channels` is the count that the user has stated, if any."""
    with guard.reading("TIFF", max_pixels):
        header = _Header.read(data, channels)
    if header.suits_pillow:
        return _PillowTiff(data, max_pixels, header)
    return _TifffileTiff(data, max_pixels, header)


class _PillowTiff(PillowPicture):
    """Pillow turns a TIFF upright by itself."""

    def __init__(self, data: bytes, max_pixels: float, header: _Header) -> None:
        super().__init__(open_as("TIFF", data, max_pixels), data, max_pixels)
        if self.orientation >= 5:
            self.width, self.height = self.height, self.width
        if header.sample_type == "int16":
            self.dtype = np.dtype(np.int16)

    def _turn(self, decoding: Decoding) -> int:
        return 1 if decoding.orient else {6: 8, 8: 6}.get(self.orientation, self.orientation)


class _TifffileTiff(Picture):
    format = "TIFF"

    def __init__(self, data: bytes, max_pixels: float, header: _Header) -> None:
        self._data, self._max_pixels, self._band_axis = data, max_pixels, header.band_axis
        self.bands, self.colour_bands = header.bands, header.colour_bands
        content = f"{self.bands} band{'s' * (self.bands > 1)} of {header.sample_type}"
        planes = " in separate planes" * header.planar
        self._library = guard.extra("tifffile", f"the TIFF image holds {content}{planes}")
        plain = self.colour_bands == self.bands
        self.mode = f"{MODES[self.bands]} of {header.sample_type}" if plain else content
        with guard.reading(self.format, max_pixels), self._open() as file:
            page = file.pages.first
            self.height, self.width = page.imagelength, page.imagewidth
            if self._band_axis == 2:
                self.height, self.width, _ = file.series[0].shape
            if page.dtype is None or page.dtype.kind not in "iuf" or 0 in (*page.shape, self.bands):
                raise ValueError(f"{self.height} x {self.width} pixels with {content}")
            # The limit is one of memory, so each four bands count as an image.
            guard.check_size((self.width, self.height * math.ceil(self.bands / MOST_CHANNELS)))
            self.dtype = page.dtype.newbyteorder("=")
            if self.dtype == np.uint16 and page.bitspersample < 16:
                self.stated_white = (1 << page.bitspersample) - 1
            orientation = page.tags.valueof(_Tag.Orientation.value)
            self.orientation = int(orientation) if orientation in range(1, 9) else 1

    def load(self, decoding: Decoding) -> np.ndarray:
        with guard.reading(self.format, self._max_pixels), self._open() as file:
            pages = [file.pages.first] if self._band_axis is None else file.series[0].pages
            # tifffile would leave a strip that is not there black.
            ends = (map(sum, zip(p.dataoffsets, p.databytecounts, strict=True)) for p in pages)
            if max(map(max, ends)) > len(self._data):
                raise EOFError("truncated")
            if self._band_axis is None:  # Separate planes, depth, height, width, other bands.
                planes = pages[0].asarray(squeeze=False, maxworkers=1)[:, 0]
                samples = np.moveaxis(planes, 0, 2)
            else:
                samples = np.moveaxis(file.series[0].asarray(maxworkers=1), self._band_axis, 2)
            samples = samples.reshape(self.height, self.width, self.bands)
        turn = self.orientation if decoding.orient else 1
        samples = samples.swapaxes(0, 1) if turn >= 5 else samples
        return samples[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1]

    def _open(self) -> Any:
        return self._library.TiffFile(io.BytesIO(self._data))


def _array_shape(description: object) -> list[int] | None:
    """The shape of a three-dimensional array, as tifffile notes it."""
    if not (isinstance(description, str) and description.startswith('{"shape":')):
        return None
    try:
        shape = [int(side) for side in json.loads(description)["shape"]]
    except (ValueError, TypeError):
        return None
    return shape if len(shape) == 3 and min(shape) > 1 else None


def _band_axis(shape: list[int], channels: int | None) -> int | None:
    """tifffile writes a page for each index of the first axis, even where that is the height."""
    if channels == shape[2] or (channels != shape[0] and shape[2] < min(shape[:2])):
        return 2
    return 0 if channels == shape[0] else None
