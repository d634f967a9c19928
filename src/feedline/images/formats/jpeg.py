"""The JPEGs that the native decoder declines. One that lacks only its end marker is whole."""

import re
from collections.abc import Iterator
from contextlib import suppress

import simplejpeg
from PIL import Image

from feedline.images.formats import guard
from feedline.images.formats.picture import Stored
from feedline.images.formats.pillow import PillowPicture
from feedline.images.layout import Decoding

_START, _END = b"\xff\xd8", b"\xff\xd9"
_SCAN, _END_OF_IMAGE = 0xDA, 0xD9
_SEQUENTIAL, _PROGRESSIVE = (0xC0, 0xC1), 0xC2  # The frames with Huffman codes.
_COEFFICIENTS = 64
_COLOURS = {"L": "GRAY", "RGB": "RGB"}  # Pillow's names, and simplejpeg's.
# Not a stuffed byte, a restart, padding, or another marker that has no length.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")


class JpegPicture(PillowPicture):
    def __init__(self, image: Image.Image, data: bytes, max_pixels: float) -> None:
        super().__init__(image, data, max_pixels)
        self._progressive = "progressive" in image.info

    def load(self, decoding: Decoding) -> Stored:
        if self._progressive and self._needs_no_conversion(decoding):
            # The same libjpeg as Pillow's, without the copies that Pillow makes under the GIL.
            # Pillow decides what becomes of a file that libjpeg warns of.
            with suppress(ValueError):
                return simplejpeg.decode_jpeg(self._data, _COLOURS[self.mode], strict=True)
        try:
            return super().load(decoding)
        except guard.Truncated:
            if not (_has_all_scans(self._data) and self._has_all_bits()):
                raise
        self._data += _END
        return super().load(decoding)

    def _needs_no_conversion(self, decoding: Decoding) -> bool:
        usual = self.mode in _COLOURS and decoding.channels in (self.bands, 3)
        return usual and not decoding.mask and self._turn(decoding) == 1

    def _has_all_bits(self) -> bool:
        """libjpeg warns when it needs a bit past the end. Pillow does not pass that on."""
        colours = "CMYK" if self.mode == "CMYK" else "GRAY"
        try:
            simplejpeg.decode_jpeg(self._data + _END, colours, strict=True)
        except ValueError:
            return False
        return True


def lacks_end_marker(data: bytes) -> bool:
    return (
        data.startswith(_START)
        and not data.endswith(_END)
        and all(marker != _END_OF_IMAGE for marker, _ in _segments(data))
    )


def _has_all_scans(data: bytes) -> bool:
    """Whether the scans that begin in the file bring every coefficient to its last bit."""
    missing: set[tuple[int, int]] | None = None
    progressive = False
    for marker, body in _segments(data):
        if marker in (*_SEQUENTIAL, _PROGRESSIVE):
            missing = {(component, k) for component in body[6::3] for k in range(_COEFFICIENTS)}
            progressive = marker == _PROGRESSIVE
        elif marker == _SCAN and missing and len(body) >= 6:
            first, last, bits = body[-3:] if progressive else (0, _COEFFICIENTS - 1, 0)
            if not bits & 15:
                missing -= {(c, k) for c in body[1:-3:2] for k in range(first, last + 1)}
    return missing == set()


def _segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    position = len(_START)
    while found := _MARKER.search(data, position):
        start = found.end()
        position = start + int.from_bytes(data[start : start + 2])
        yield data[start - 1], data[start + 2 : position]
