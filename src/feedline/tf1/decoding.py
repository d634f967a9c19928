"""Encoded images to TensorFlow's pixels. The content decides the format, and EXIF is ignored."""

import io
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from feedline import buffers
from feedline.errors import DataError
from feedline.formats.layout import Decoding
from feedline.tf1 import dtypes, shapes
from feedline.tf1.colour import convert_image_dtype
from feedline.tf1.evaluate import as_column
from feedline.tf1.graph import Tensor, Trait, apply, typed
from feedline.tf1.parsing import as_blobs

_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8\xff", b"\xff\xda", b"\xff\xd9"
_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # By the header's colour type.
_PNG_LUMA = np.array([[9797], [19234], [3737]])
_BMP_HEADER = struct.Struct("<2s8xIIii2xHI")


@dataclass(frozen=True)
class _Jpeg:
    """The arguments of `decode_jpeg`, and the decoding that they ask for."""

    ratio: int = 1
    fancy: bool = True
    recover: bool = False
    acceptable: float = 1
    fast: bool = True

    def decode(self, data: np.ndarray, channels: int) -> np.ndarray | None:
        """The pixels, or `None` if libjpeg-turbo cannot read the file."""
        import simplejpeg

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
            cut = "end of JPEG" in str(error) or whole.rfind(_JPEG_END) < whole.rfind(_JPEG_SCAN)
            if cut and not self.recover:
                self._black_out(pixels, run(whole + b"\xaa" * 4096, False), sampling)
        if space == "CMYK":
            inks = (pixels if b"Adobe" in data.tobytes() else 255 - pixels).astype(np.uint16)
            pixels = (inks[..., :3] * inks[..., 3:] // 255).astype(np.uint8)
        return _with_channels(pixels, channels)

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


def _with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Drops or adds alpha, and goes between grey and colour by libpng's weights."""
    if (count := pixels.shape[2]) == channels:
        return pixels
    colour = pixels[..., : 1 if count < 3 else 3]
    if channels >= 3:
        colour = np.broadcast_to(colour, (*pixels.shape[:2], 3))
    elif count >= 3:
        rounding = 0 if pixels.dtype == np.uint8 else 1 << 14
        colour = ((colour @ _PNG_LUMA + rounding) >> 15).astype(pixels.dtype)
    opaque = np.full_like(colour[..., :1], np.iinfo(pixels.dtype).max)
    alpha = [] if channels % 2 else [opaque if count % 2 else pixels[..., -1:]]
    return np.concatenate([colour, *alpha], 2)


def _through_pillow(data: bytes, channels: int, dtype: str) -> np.ndarray:
    from feedline.formats.pillow import Picture

    if not data:
        raise DataError("Input is empty.")
    picture = Picture(data, Decoding.max_pixels)
    if picture.format == "PNG":
        stored = _PNG_CHANNELS[data[25]]
        stored += stored % 2 and b"tRNS" in data[: data.find(b"IDAT")]
    else:
        stored = {"1": 1, "L": 1, "I;16": 1, "LA": 2, "RGBA": 4}.get(picture.mode, 3)
        stored = 3 if picture.format == "GIF" else stored
    pixels = picture.decode(Decoding(stored, dtype, orient=False))
    return _with_channels(pixels, channels or stored)


def _stored_bmp(data: np.ndarray, channels: int) -> np.ndarray | None:
    """The bytes of a plain BMP as they lie, palette ignored, or `None` for any other file."""
    if len(data) < _BMP_HEADER.size or channels == 1:
        return None
    magic, start, version, width, height, bits, packing = _BMP_HEADER.unpack_from(data.data)
    stride, count = (width * bits + 31) // 32 * 4, bits // 8
    plain = magic == b"BM" and version >= 40 and bits in (8, 24, 32) and packing in (0, 3)
    if not (plain and width > 0 and 0 < stride * abs(height) <= len(data) - start):
        return None
    rows = data[start : start + stride * abs(height)].reshape(-1, stride)[
        :: -1 if height > 0 else 1
    ]
    pixels = rows[:, : width * count].reshape(-1, width, count)
    return _with_channels(
        pixels.take([2, 1, 0, 3][:count] if count > 1 else [0], 2), channels or count
    )


def _pixels(data: np.ndarray, channels: int, jpeg: _Jpeg, raw_bmp: bool, dtype: str) -> np.ndarray:
    if channels not in (0, 1, 3, 4):
        raise ValueError(f"`channels` must be 0, 1, 3 or 4 but got {channels}")
    pixels = _stored_bmp(data, channels) if raw_bmp else None
    if data[:3].tobytes() == _JPEG_START:
        pixels = jpeg.decode(data, channels)
    if pixels is None:
        return _through_pillow(data.tobytes(), channels, dtype)
    return pixels if dtype == "uint8" else pixels * np.uint16(257)


def _decoder(
    type: str,
    contents: Any,
    decode: Callable[[np.ndarray], np.ndarray],
    dtype: Any,
    dims: shapes.Dims,
    name: str | None,
) -> Tensor:
    x = typed(contents, dtypes.string)
    if x.dims:
        raise ValueError(f"Shape must be rank 0 for {type}, but it is {x.shape}")

    def kernel(column: Any) -> Any:
        files = as_blobs(column)
        if len(files) != len(column):
            raise ValueError("`contents` must be scalar")
        return as_column([decode(files.view(row)) for row in range(len(files))])

    return apply(type, kernel, [x], dtype, dims, name, (), Trait.RAGGED)


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """Pixels by the fast DCT, which are not Pillow's: `tf.image.decode_jpeg(data, channels=3)`."""
    if dct_method not in ("", "INTEGER_FAST", "INTEGER_ACCURATE"):
        raise ValueError('dct_method must be "", "INTEGER_FAST" or "INTEGER_ACCURATE"')
    fast = dct_method != "INTEGER_ACCURATE"
    jpeg = _Jpeg(ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, fast)
    decode = partial(_pixels, channels=channels, jpeg=jpeg, raw_bmp=False, dtype="uint8")
    return _decoder(
        "DecodeJpeg", contents, decode, dtypes.uint8, (None, None, channels or None), name
    )


def decode_png(
    contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None
) -> Tensor:
    """Pixels as uint8 or uint16, alpha never blended: `tf.image.decode_png(data, channels=1)`."""
    if (kind := dtypes.as_dtype(dtype)) not in (dtypes.uint8, dtypes.uint16):
        raise TypeError(f"dtype must be uint8 or uint16, but it is {kind.name}")
    decode = partial(_pixels, channels=channels, jpeg=_Jpeg(), raw_bmp=False, dtype=kind.name)
    return _decoder("DecodePng", contents, decode, kind, (None, None, channels or None), name)


def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    """Pixels, or for an 8-bit file its palette indices: `tf.image.decode_bmp(data)`."""
    decode = partial(_pixels, channels=channels, jpeg=_Jpeg(), raw_bmp=True, dtype="uint8")
    return _decoder(
        "DecodeBmp", contents, decode, dtypes.uint8, (None, None, channels or None), name
    )


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """Of unknown rank, since a GIF gets an axis of frames: `decode_image(data, 3)`."""
    kind = dtypes.uint8 if dtypes.uint8 == dtype else dtypes.uint16

    def decode(data: np.ndarray) -> np.ndarray:
        pixels = _pixels(data, channels or 0, _Jpeg(), True, kind.name)
        if not (expand_animations and data[:3].tobytes() == b"GIF"):
            return pixels
        from PIL import Image, ImageSequence

        frames = ImageSequence.Iterator(Image.open(io.BytesIO(data.data)))
        scale = kind.numpy.type(kind.max // 255)
        return np.stack([np.asarray(frame.convert("RGB")) * scale for frame in frames])

    dims = None if expand_animations else (None, None, channels or None)
    return convert_image_dtype(_decoder("DecodeImage", contents, decode, kind, dims, name), dtype)
