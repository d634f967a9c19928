"""PNG. Pillow gets only the chunks that make the pixels, so no metadata can make a file fail."""

import struct
import zlib
from collections.abc import Iterator

from PIL import Image, PngImagePlugin

from feedline.images.formats.pillow import PillowPicture, open_as, orientation_of

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_CHUNK = struct.Struct(">I4s")
_CHECKSUM_BYTES = 4
_OPTIONAL_FOR_PIXELS = frozenset({b"tRNS", b"acTL", b"fcTL", b"fdAT"})
_TEXTS = frozenset({b"tEXt", b"zTXt", b"iTXt"})
# The keywords of texts that may hold an orientation, and their names in Pillow's `info`.
_KEYWORDS = {b"exif": "exif", b"Raw profile type exif": None, b"XML:com.adobe.xmp": "xmp"}
_LONGEST_KEYWORD = 79
_LONGEST_TEXT = 16 << 20
"""No more of a compressed text is inflated."""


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
        zlib.crc32(data[start + 4 : end - _CHECKSUM_BYTES]).to_bytes(_CHECKSUM_BYTES)
        != data[end - _CHECKSUM_BYTES : end]
        for _, start, end in _metadata_chunks(data)
    )


def _metadata_chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The kind, start and end of each chunk that the pixels do not need."""
    start, last = len(SIGNATURE), len(data) - _CHUNK.size
    while start <= last:
        length, kind = _CHUNK.unpack_from(data, start)
        end = start + _CHUNK.size + length + _CHECKSUM_BYTES
        if kind != b"IDAT":
            if kind == b"IEND" or not kind.isalpha():
                return
            if kind[:1].islower() and kind not in _OPTIONAL_FOR_PIXELS:
                yield kind, start, end
        start = end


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
