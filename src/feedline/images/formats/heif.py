"""HEIC and other HEIF photos, through pillow-heif. Nothing is registered with Pillow."""

import io
from typing import Any

import numpy as np

from feedline.images.formats import guard
from feedline.images.formats.picture import MODES, Picture
from feedline.images.layout import Decoding

_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1")


def is_heif(data: bytes) -> bool:
    """AVIF has the same container, and is Pillow's."""
    if data[4:8] != b"ftyp" or data[8:12] not in _BRANDS:
        return False
    compatible = data[16 : int.from_bytes(data[:4])]
    return b"avif" not in compatible and b"avis" not in compatible


class HeifPicture(Picture):
    """Its turn is part of the format, and every decoder applies it, so `orientation` is 1."""

    format, photo, lossy = "HEIF", True, True

    def __init__(self, data: bytes, max_pixels: float) -> None:
        self._data, self._max_pixels = data, max_pixels
        self._library = guard.extra("pillow_heif", "this is a HEIF (HEIC) photo")
        with guard.reading(self.format, max_pixels):
            file = self._open()
            guard.check_size(file.size)
            self.width, self.height = file.size
            bits, colours = file.info["bit_depth"], file.mode.partition(";")[0]
        self.bands = self.colour_bands = len(colours)
        self.mode = MODES[self.bands]
        if bits > 8:
            self.dtype, self.stated_white = np.dtype(np.uint16), (1 << bits) - 1

    def load(self, decoding: Decoding) -> np.ndarray:
        with guard.reading(self.format, self._max_pixels):
            as_bytes = decoding.dtype == "uint8" and not decoding.mask
            return np.atleast_3d(np.array(self._open(as_bytes)))

    def _open(self, as_bytes: bool = False) -> Any:
        stream = io.BytesIO(self._data)
        return self._library.open_heif(stream, convert_hdr_to_8bit=as_bytes, hdr_to_16bit=False)
