"""JPEG 2000. Pillow shifts its values to fill 8 or 16 bits, and has only 8 bits for colour."""

import numpy as np
from PIL import ImageFile

from feedline.errors import DataError
from feedline.images.formats import guard
from feedline.images.formats.picture import Stored
from feedline.images.formats.pillow import PillowPicture
from feedline.images.layout import Decoding

_CODESTREAM = b"\xff\x4f\xff\x51"
_FIRST_DEPTH = 42  # From there to the first component's sign and number of bits.


class Jpeg2000Picture(PillowPicture):
    def __init__(self, image: ImageFile.ImageFile, data: bytes, max_pixels: float) -> None:
        super().__init__(image, data, max_pixels)
        at = data.find(_CODESTREAM) + _FIRST_DEPTH
        if not _FIRST_DEPTH <= at < len(data):
            raise DataError("the JPEG2000 file is truncated. Copy or download it again.")
        signed, self._bits = data[at] >> 7, (data[at] & 0x7F) + 1
        size = 1 if self._bits <= 8 else 2 if self._bits <= 16 else 4
        self.dtype = np.dtype(f"{'i' if signed else 'u'}{size}")
        if self.dtype == np.uint16 and self._bits < 16:
            self.stated_white = (1 << self._bits) - 1
        if self._needs_extra:
            guard.extra("imagecodecs", self.content)

    @property
    def _needs_extra(self) -> bool:
        return self.dtype != (np.uint16 if self.mode == "I;16" else np.uint8)

    def load(self, decoding: Decoding) -> Stored:
        if self._needs_extra:
            library = guard.extra("imagecodecs", self.content)
            with guard.reading(self.format, self._max_pixels):
                samples = library.jpeg2k_decode(self._data, planar=False)
                return samples.reshape(self.height, self.width, self.bands)
        stored, shift = super().load(decoding), 8 * self.dtype.itemsize - self._bits
        if shift and (self.mode == "I;16" or (decoding.mask and self.mode == "L")):
            return np.atleast_3d(np.asarray(stored)) >> shift
        return stored
