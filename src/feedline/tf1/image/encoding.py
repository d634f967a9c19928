"""Pixels to the bytes of image files."""

import io
import struct
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.conversion import convert_to_tensor, typed
from feedline.tf1.graph.nodes import Tensor, apply

_PNG_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # The header's colour type, by the number of channels.
_JPEG_FORMATS = {"": (1, 3), "grayscale": (1,), "rgb": (3,)}
_UNIT_AT = 13  # The byte of a JPEG file that says whether its density is by inch or by centimetre.


def _encoded(type: str, x: Tensor, encode: Callable, name: str | None, dims: Any = ()) -> Tensor:
    def kernel(column: np.ndarray) -> np.ndarray:
        if column.ndim != 4 + len(dims) or not column.size:
            raise ValueError(f"image must be 3-dimensional and not empty: {column.shape[1:]}")
        files = map(encode, column.reshape(-1, *column.shape[-3:]))
        return np.fromiter(files, object).reshape(column.shape[:-3])

    shapes.merge(x.dims, (*dims, None, None, None))
    return apply(type, kernel, [x], dtypes.string, dims, name)


def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: Any = "",
    name: str | None = None,
) -> Tensor:
    """The bytes of a JPEG file: `tf.image.encode_jpeg(image, format="rgb", quality=100)`."""
    if format not in _JPEG_FORMATS or density_unit not in ("in", "cm"):
        raise ValueError('format must be "", "grayscale" or "rgb", and density_unit "in" or "cm"')

    def encode(pixels: np.ndarray) -> bytes:
        from PIL import Image

        if (channels := pixels.shape[2]) not in _JPEG_FORMATS[format]:
            raise ValueError(f"format {format!r} cannot hold {channels} channels")
        if not 0 <= quality <= 100:
            raise ValueError(f"quality must be in [0,100], got {quality}")
        Image.fromarray(pixels[..., 0] if channels == 1 else pixels).save(
            file := io.BytesIO(),
            "JPEG",
            quality=quality,
            progressive=progressive,
            optimize=optimize_size,
            subsampling="4:2:0" if chroma_downsampling and channels == 3 else "4:4:4",
            dpi=(x_density, y_density),
            xmp=dtypes.to_strings(xmp_metadata).item(),
        )
        file.getbuffer()[_UNIT_AT] = 1 if density_unit == "in" else 2
        return file.getvalue()

    return _encoded("EncodeJpeg", typed(image, dtypes.uint8), encode, name)


def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    """The bytes of a PNG file for uint8 or uint16 pixels: `tf.image.encode_png(mask)`."""
    x = convert_to_tensor(image)
    if x.dtype not in (dtypes.uint8, dtypes.uint16):
        raise TypeError(f"encode_png takes uint8 or uint16, but got {x.dtype.name}.")

    def encode(pixels: np.ndarray) -> bytes:
        # Written here, because Pillow has no mode for 16-bit colour.
        height, width, channels = pixels.shape
        if channels not in _PNG_TYPES or not -1 <= compression <= 9:
            raise ValueError("image must have 1 to 4 channels, and compression be in [-1,9]")
        stored = (
            pixels.astype(pixels.dtype.newbyteorder(">"), "C").reshape(height, -1).view(np.uint8)
        )
        # Each line starts with its filter. Filter 2 stores the difference from the line above.
        lines = np.insert(np.diff(stored, axis=0, prepend=np.uint8(0)), 0, 2, axis=1)
        header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, _PNG_TYPES[channels])
        parts = (b"IHDR" + header, b"IDAT" + zlib.compress(lines.tobytes(), compression), b"IEND")
        chunks = ((len(p) - 4).to_bytes(4) + p + zlib.crc32(p).to_bytes(4) for p in parts)
        return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)

    return _encoded("EncodePng", x, encode, name, (x.dims or ())[:-3])
