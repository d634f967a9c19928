"""The native PNG decoder. ISA-L inflates each file, and the kernels do the rest for several."""

import numpy as np

from feedline._native import png as native
from feedline.images import layout
from feedline.images.codecs.interface import Headers, Statuses
from feedline.images.files import Files
from feedline.images.layout import Decoding, Style
from feedline.images.pixels import Arrays, paint

_GROUP_BYTES = 16 << 20
"""Of the pixels that are held at once, unless one image has more. Each group takes the GIL three
times, and finds Python's caches cold."""


class PngCodec:
    """PNGs of up to 8 bits a sample that are not interlaced. It declines what may be an error."""

    name = "native"

    def __init__(self, files: Files, decoding: Decoding) -> None:
        self._files, self._decoding = files, decoding
        self._pngs: native.Pngs | None = None  # Most chunks of JPEGs never need it.

    def probe(self, rows: np.ndarray, headers: Headers) -> Statuses:
        self._pngs = self._pngs or _open(self._files, self._decoding)
        if self._pngs is None:
            return dict.fromkeys(range(len(rows)))
        limit = min(int(self._decoding.max_pixels), 1 << 32)
        return dict.fromkeys(self._pngs.probe(rows, limit, headers.sizes))

    def render(self, rows: np.ndarray, views: np.ndarray, style: Style, out: Arrays) -> Statuses:
        if (pngs := self._pngs) is None:
            return dict.fromkeys(range(len(rows)))
        statuses: Statuses = {}
        start = 0
        while start < len(rows):
            shape, streams = pngs.gather(rows[start:], _GROUP_BYTES)
            group = slice(start, start + shape[0])
            inflated = _inflate(streams)
            del streams
            pixels = np.empty(shape, np.uint8)
            if declined := pngs.decode(rows[group], inflated, views[group], pixels):
                statuses |= dict.fromkeys(start + i for i in declined)
                done = [place for place in range(start, group.stop) if place not in statuses]
                images = [pixels[place - start] for place in done]
                paint(images, views[done], style, [out[place] for place in done])
            else:
                paint(pixels, views[group], style, out[group])
            start = group.stop
            del inflated, pixels  # The next group then reuses their memory, without page faults.
        return statuses


def _open(files: Files, decoding: Decoding) -> native.Pngs | None:
    """`None` for a decoding that the kernels cannot do."""
    from feedline.images import conversion, masks

    classes = masks.classes_of_bytes(decoding) if decoding.mask else None
    most_channels = 1 if decoding.mask else layout.MOST_CHANNELS
    usual = decoding.dtype == "uint8" and decoding.channels <= most_channels
    if not usual or (decoding.mask and classes is None):
        return None
    alpha = decoding.background is not None, conversion.drops_alpha_unasked(decoding)
    return native.Pngs(files.for_kernels(), decoding.channels, *alpha, classes)


def _inflate(streams: list[tuple[bytes, int]]) -> tuple[bytes, ...]:
    """Each is empty unless it ends within its limit, and with the right checksum."""
    from isal.igzip_lib import DECOMP_ZLIB, IgzipDecompressor, IsalError

    results = []
    for stream, limit in streams:
        inflater = IgzipDecompressor(DECOMP_ZLIB)
        try:
            data = inflater.decompress(stream, limit)
        except IsalError:  # type: ignore[misc]
            data = b""
        results.append(data if inflater.eof else b"")
    return tuple(results)
