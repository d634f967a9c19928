"""PNG. Pillow gets only the chunks that make the pixels, so no metadata can make a file fail."""

import struct
import zlib
from collections.abc import Iterator

from isal import igzip_lib
from PIL import Image, PngImagePlugin

from feedline.errors import DataError
from feedline.images.formats.picture import Stored
from feedline.images.formats.pillow import PillowPicture, open_as, orientation_of
from feedline.images.layout import Decoding

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_CHUNK = struct.Struct(">I4s")
_CHECKSUM_BYTES = 4
_OPTIONAL_FOR_PIXELS = frozenset({b"tRNS", b"acTL", b"fcTL", b"fdAT"})
_TEXTS = frozenset({b"tEXt", b"zTXt", b"iTXt"})
# The keywords of texts that may hold an orientation, and their names in Pillow's `info`. The
# native decoder leaves a file with any of them to this module.
_KEYWORDS = {b"exif": "exif", b"Raw profile type exif": None, b"XML:com.adobe.xmp": "xmp"}
_LONGEST_KEYWORD = 79
_LONGEST_TEXT = 16 << 20
"""No more of a compressed text is inflated."""
_PIECE = 1 << 18
"""Of the pixels that are inflated only to be checked."""
_FORM = struct.Struct(">12xBB2x?")  # From "IHDR" on: the depth, colour type and interlacing.
_SAMPLES = {2: 3, 4: 2, 6: 4}  # By the colour type, where it is not one.
# Of each pass of an interlaced file: its first row, the step to the next, and the same for columns.
_PASSES = (
    *((0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4)),
    *((2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)),
)


class PngPicture(PillowPicture):
    def __init__(self, data: bytes, max_pixels: float) -> None:
        self._metadata: dict[bytes, tuple[bytes, bytes]] = {}
        """By keyword, the kind and the content of a chunk that may hold an orientation."""
        kept, position, view = [], 0, memoryview(data)
        for kind, start, end in _metadata_chunks(data):
            kept.append(view[position:start])
            position, body = end, view[start + _CHUNK.size : end - _CHECKSUM_BYTES]
            if kind == b"eXIf":
                self._metadata[b"exif"] = kind, bytes(body)
            elif kind in _TEXTS:
                keyword = bytes(body[:_LONGEST_KEYWORD]).partition(b"\0")[0]
                if keyword in _KEYWORDS:
                    self._metadata[keyword] = kind, bytes(body[len(keyword) + 1 :])
        data = b"".join([*kept, view[position:]]) if kept else data
        image = open_as(PngImagePlugin.PngImageFile.format, data, max_pixels)
        super().__init__(image, data, max_pixels)
        self._frame = image.info.get("bbox", (0, 0, *image.size))

    def load(self, decoding: Decoding) -> Stored:
        stored = super().load(decoding)
        if not decoding.truncated and _has_damaged_pixels(self._data, self._inflated_bytes()):
            raise DataError("the PNG file's pixel data is damaged. Copy or download it again.")
        return stored

    def _inflated_bytes(self) -> int:
        depth, colour_type, interlaced = _FORM.unpack_from(self._data, self._data.index(b"IHDR"))
        bits, (left, top, right, bottom) = depth * _SAMPLES.get(colour_type, 1), self._frame
        return sum(
            len(range(top + y, bottom, down)) * (1 + (width * bits + 7) // 8)
            for y, down, x, across in (_PASSES if interlaced else [(0, 1, 0, 1)])
            if (width := len(range(left + x, right, across)))
        )

    def _orientation(self, image: Image.Image) -> int:
        if not self._metadata:
            return 1
        carrier = Image.Image()  # The PNG's own `getexif` would decode the pixels.
        while self._metadata:
            keyword, chunk = self._metadata.popitem()
            text, name = _text(*chunk), _KEYWORDS[keyword]
            carrier.info[name or keyword.decode()] = text if name else text.decode("latin-1")
        return orientation_of(carrier)


def has_damaged_metadata(data: bytes) -> bool:
    """Whether the checksum of a chunk that the pixels do not need is wrong."""
    return data.startswith(SIGNATURE) and any(
        _has_wrong_checksum(data, start, end) for _, start, end in _metadata_chunks(data)
    )


def _has_damaged_pixels(data: bytes, length: int) -> bool:
    """Pillow fills in rows that are missing, and may stop before it reaches their checksum."""
    chunks = [(start, end) for kind, start, end in _chunks(data) if kind == b"IDAT"]
    inflater, view, total = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB), memoryview(data), 0
    rest = b"".join(view[start + _CHUNK.size : end - _CHECKSUM_BYTES] for start, end in chunks)
    try:
        while not inflater.eof and total <= 2 * length:
            if not (piece := inflater.decompress(rest, _PIECE)):
                break
            rest, total = b"", total + len(piece)
    except igzip_lib.IsalError:  # type: ignore[misc]
        return True
    if inflater.eof:
        return total < length
    # The stream's own checksum is missing or too far on, so those of its chunks decide.
    return any(end <= len(data) and _has_wrong_checksum(data, start, end) for start, end in chunks)


def _has_wrong_checksum(data: bytes, start: int, end: int) -> bool:
    checksum = zlib.crc32(data[start + 4 : end - _CHECKSUM_BYTES])
    return checksum.to_bytes(_CHECKSUM_BYTES) != data[end - _CHECKSUM_BYTES : end]


def _chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The kind, start and end of each chunk."""
    start, last = len(SIGNATURE), len(data) - _CHUNK.size
    while start <= last:
        length, kind = _CHUNK.unpack_from(data, start)
        if kind == b"IEND" or not kind.isalpha():
            return
        end = start + _CHUNK.size + length + _CHECKSUM_BYTES
        yield kind, start, end
        start = end


def _metadata_chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Those that the pixels do not need."""
    for kind, start, end in _chunks(data):
        if kind[:1].islower() and kind not in _OPTIONAL_FOR_PIXELS:
            yield kind, start, end


def _text(kind: bytes, content: bytes) -> bytes:
    """What follows a chunk's keyword, without its flags, and inflated. Empty if it is damaged."""
    compressed = kind == b"zTXt" or (kind == b"iTXt" and content[:1] == b"\1")
    if kind == b"zTXt":
        content = content[1:]
    elif kind == b"iTXt":  # Two flags, a language and a translated keyword.
        content = content[2:].split(b"\0", 2)[-1]
    try:
        return zlib.decompressobj().decompress(content, _LONGEST_TEXT) if compressed else content
    except zlib.error:
        return b""
