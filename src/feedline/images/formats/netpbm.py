"""PGM and PPM. Pillow stretches their values to 0..255 or 0..65535, so these are read here."""

import re

import numpy as np
from PIL import ImageFile

from feedline.images.formats import guard
from feedline.images.formats.picture import Stored
from feedline.images.formats.pillow import PillowPicture
from feedline.images.layout import Decoding


class NetpbmPicture(PillowPicture):
    def __init__(self, image: ImageFile.ImageFile, data: bytes, max_pixels: float) -> None:
        super().__init__(image, data, max_pixels)
        decoder, _, self._start, arguments = image.tile[0]
        self._as_text, self._largest = decoder == "ppm_plain", 65535 if self.mode == "I" else 255
        if decoder != "raw" and isinstance(arguments, tuple):
            self._largest = arguments[1]
        if self._largest > 255:
            self.dtype = np.dtype(np.uint16)
            self.stated_white = self._largest if self._largest < 65535 else None

    def load(self, decoding: Decoding) -> Stored:
        if self._largest == 255 or (self._largest < 255 and not decoding.mask):
            return super().load(decoding)
        count, body = self.height * self.width * self.bands, self._data[self._start :]
        with guard.reading(self.format, self._max_pixels):
            if self._as_text:
                found = np.fromstring(re.sub(rb"#[^\r\n]*", b"", body), np.int64, sep=" ")[:count]
            else:
                whole = min(count, len(body) // self.dtype.itemsize)
                found = np.frombuffer(body, self.dtype.newbyteorder(">"), whole)
            if len(found) < count and not decoding.truncated:
                raise EOFError("truncated")
            if found.min(initial=0) < 0 or found.max(initial=0) > self._largest:
                raise ValueError(f"it has a value outside 0..{self._largest}, its header's range")
        samples = np.zeros(count, self.dtype)
        samples[: len(found)] = found
        return samples.reshape(self.height, self.width, self.bands)
