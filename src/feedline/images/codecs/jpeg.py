"""The native JPEG decoder."""

import numpy as np

from feedline._native import images as native
from feedline.images import layout
from feedline.images.codecs.interface import Headers, Statuses
from feedline.images.files import Files
from feedline.images.layout import Decoding, Style
from feedline.images.pixels import WRITABLE, Arrays, cast, dtype_of, native_style

SeekCache = native.SeekCache
SeekIndex = native.SeekIndex

_NO_IDS = np.empty(0, np.int64)


class JpegCodec:
    """Baseline JPEGs, of which it decodes only the window."""

    name = "native"

    def __init__(
        self,
        files: Files,
        decoding: Decoding,
        seek: SeekIndex | None = None,
        ids: np.ndarray = _NO_IDS,
    ) -> None:
        self._decoding = decoding
        usual = decoding.dtype == "uint8" and decoding.channels <= layout.MOST_CHANNELS
        self._applies = usual and not decoding.mask
        options = bool(decoding.orient), bool(decoding.reduce), decoding.fast_dct
        self.jpegs = native.Jpegs(files.for_kernels(), *options, seek, ids)

    def probe(self, rows: np.ndarray, headers: Headers) -> Statuses:
        if not self._applies:
            return dict.fromkeys(range(len(rows)))
        limit = min(int(self._decoding.max_pixels), 1 << 32)
        return dict.fromkeys(self.jpegs.probe(rows, limit, headers.sizes, headers.rotated))

    def render(self, rows: np.ndarray, views: np.ndarray, style: Style, out: Arrays) -> Statuses:
        if not self._applies or out[0].shape[2] > layout.MOST_CHANNELS:
            return dict.fromkeys(range(len(rows)))
        if dtype_of(out) in WRITABLE:
            return dict.fromkeys(self.jpegs.render(rows, views, native_style(style), out))
        floats = [np.zeros(target.shape, np.float32) for target in out]
        statuses = self.render(rows, views, style, floats)
        for values, target in zip(floats, out, strict=True):
            target[...] = cast(values, target.dtype)
        return statuses
