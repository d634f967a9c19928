"""JPEG files to TensorFlow's pixels, which by default come from the fast DCT."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import simplejpeg

from feedline.data import buffers
from feedline.data.columns import Blobs
from feedline.errors import DataError
from feedline.images.codecs import Headers, JpegCodec
from feedline.images.files import Files
from feedline.images.layout import OUT_HEIGHT, OUT_WIDTH, Decoding, Style

_START, _SCAN, _END = b"\xff\xd8\xff", b"\xff\xda", b"\xff\xd9"
_PLAIN = Style()


def is_jpeg(data: np.ndarray) -> bool:
    return data[:3].tobytes() == _START


def _is_grey(data: np.ndarray) -> bool:
    return simplejpeg.decode_jpeg_header(data, strict=False)[2] == "Gray"


@dataclass(frozen=True)
class Jpeg:
    """The arguments of `decode_jpeg`, and the decoding that they ask for."""

    ratio: int = 1
    fancy: bool = True
    recover: bool = False
    acceptable: float = 1
    fast: bool = True

    def decode_regular(self, files: Blobs, channels: int, views_of: Callable) -> list:
        """Views of the files by our own decoder, with `None` for those that it declines."""
        if not (channels in (0, 3) and self.ratio == 1 and self.fancy):
            return [None] * len(files)
        codec = JpegCodec(Files(files, {}, ()), Decoding(orient=False, fast_dct=self.fast))
        rows, headers = np.arange(len(files)), Headers.blank(len(files))
        if len(codec.probe(rows, headers)) == len(files):
            return [None] * len(files)
        views = views_of(headers.sizes.T)
        shapes = views[:, OUT_HEIGHT : OUT_WIDTH + 1].tolist()
        images: list = [buffers.empty((*shape, 3), np.uint8) for shape in shapes]
        for row in codec.render(rows, views, _PLAIN, images):
            images[row] = None
        for row, image in enumerate(images if channels == 0 else []):
            if image is not None and _is_grey(files.view(row)):
                images[row] = image[..., :1]
        return images

    def decode(self, data: np.ndarray, channels: int) -> np.ndarray | None:
        """Grey or RGB by libjpeg-turbo, or `None` for a file that it cannot read."""
        if not is_jpeg(data):
            return None
        if self.ratio not in (1, 2, 4, 8):
            raise ValueError(f"ratio must be 1, 2, 4, or 8, got {self.ratio}")
        try:
            height, width, stored, sampling = simplejpeg.decode_jpeg_header(data, strict=False)
        except (ValueError, KeyError):
            return None
        if not 0 < height * width <= Decoding.max_pixels:
            return None
        channels = channels or (1 if stored == "Gray" else 3)
        space = "CMYK" if stored in ("CMYK", "YCCK") else "GRAY" if channels == 1 else "RGB"
        height, width = -(-height // self.ratio), -(-width // self.ratio)

        def run(data: Any, strict: bool) -> np.ndarray:
            out = buffers.empty(
                (height * width * (1 if space == "GRAY" else len(space)),), np.uint8
            )
            size = (height, width, self.ratio) if self.ratio > 1 else (0, 0, 1)
            return simplejpeg.decode_jpeg(
                data, space, self.fast, not self.fancy, *size, out, strict
            )

        try:
            pixels = run(data, True)
        except ValueError as error:
            try:
                pixels = run(data, False)  # TensorFlow overlooks every warning but one.
            except ValueError:
                return None
            whole = data.tobytes()
            cut = "end of JPEG" in str(error) or whole.rfind(_END) < whole.rfind(_SCAN)
            if cut and not self.recover:
                self._black_out(pixels, run(whole + b"\xaa" * 4096, False), sampling)
        if space == "CMYK":
            inks = (pixels if b"Adobe" in data.tobytes() else 255 - pixels).astype(np.uint16)
            pixels = (inks[..., :3] * inks[..., 3:] // 255).astype(np.uint8)
        return pixels

    def _black_out(self, pixels: np.ndarray, otherwise: np.ndarray, sampling: str) -> None:
        """Clears the rows of a truncated file that depend on how it would have gone on."""
        rows = np.flatnonzero((pixels != otherwise).any((1, 2)))
        tall = sampling in ("420", "440")
        strip = max((16 if tall else 8) // self.ratio, 1)
        good = (
            (rows[0] + tall) // strip * strip - 2 * (tall and self.fancy)
            if len(rows)
            else len(pixels)
        )
        if self.acceptable >= 1 or good < self.acceptable * len(pixels):
            raise DataError("jpeg::Uncompress failed. Invalid JPEG data: the file is truncated.")
        pixels[max(good, 0) :] = 0
