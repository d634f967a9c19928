"""Encoded images to TensorFlow's pixels. The content decides the format, and EXIF is ignored."""

import io
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline.errors import DataError
from feedline.images.layout import OUT_HEIGHT, OUT_WIDTH, Decoding, Style
from feedline.images.pixels import paint
from feedline.tf1.graph import dtypes
from feedline.tf1.graph.columns import as_blobs, as_column, row_of
from feedline.tf1.graph.conversion import integers, typed
from feedline.tf1.graph.dtypes import DType
from feedline.tf1.graph.nodes import Tensor, Trait, apply
from feedline.tf1.image.colour import convert_image_dtype
from feedline.tf1.image.geometry import crop_to_bounding_box
from feedline.tf1.image.jpeg import Jpeg, is_jpeg
from feedline.tf1.ops.arrays import unstack
from feedline.tf1.ops.painting import sizes_of, windows

if TYPE_CHECKING:
    from feedline.images.formats.picture import Picture

_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # By the header's colour type.
_PNG_LUMA = np.array([[9797], [19234], [3737]])
_LEVELS = np.arange(256) / 255
_BMP_HEADER = struct.Struct("<2s8xIIii2xHI")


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
    from feedline.images.formats.opening import open_picture

    if not data:
        raise DataError("Input is empty.")
    picture = open_picture(data, Decoding.max_pixels)
    if picture.format == "PNG":
        return _png(picture, data, channels, dtype)
    if picture.format == "GIF":
        return _on_black(_whole(picture, 4, dtype))
    stored = {"1": 1, "L": 1, "I;16": 1, "LA": 2, "RGBA": 4}.get(picture.mode, 3)
    return _whole(picture, stored, dtype)


def _whole(picture: "Picture", channels: int, dtype: str) -> np.ndarray:
    from feedline.images import conversion

    window = (0, 0, picture.height, picture.width)
    return conversion.decode(picture, Decoding(channels, dtype, orient=False), window)


def _on_black(rgba: np.ndarray) -> np.ndarray:
    return rgba[..., :3] * (rgba[..., 3:] > 0)


def _png(picture: "Picture", data: bytes, channels: int, dtype: str) -> np.ndarray:
    """What libpng gives, as TensorFlow sets it up."""
    header, depth, stored = data[: data.find(b"IDAT")], data[24], _PNG_CHANNELS[data[25]]
    if picture.mode == "P" or (channels == 4 and stored % 2):
        stored += b"tRNS" in header
    to_grey = channels == 1 and stored >= 3
    if to_grey and depth == 16:
        grey = _with_channels(_whole(picture, stored, "uint16"), 1)
        return grey if dtype == "uint16" else (grey >> 8).astype(np.uint8)
    pixels = _whole(picture, stored, dtype)
    if channels == 4 and stored % 2 and depth < 8:
        pixels = _with_channels(pixels, 4)
        pixels[..., 3] = 2**depth - 1  # Opaque at the file's depth, and never scaled up.
    _, declared, rest = header.partition(b"gAMA")
    gamma = 0.45455 if b"sRGB" in header else int.from_bytes(rest[:4]) / 1e5 if declared else 1
    if to_grey and dtype == "uint8" and gamma and abs(gamma - 1) > 0.05:  # Mixed in linear light.
        linear, back = (
            np.floor(255 * _LEVELS**power + 0.5).astype(np.uint8) for power in (1 / gamma, gamma)
        )
        mixed = back[(linear[pixels[..., :3]] @ _PNG_LUMA + (1 << 14)) >> 15]
        return np.where(np.ptp(pixels[..., :3], 2, keepdims=True), mixed, pixels[..., :1])
    return pixels


def _stored_bmp(data: np.ndarray) -> np.ndarray | None:
    """The bytes of a plain BMP as they lie, palette ignored, or `None` for any other file."""
    if len(data) < _BMP_HEADER.size:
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
    return pixels.take([2, 1, 0, 3][:count] if count > 1 else [0], 2)


@dataclass(frozen=True)
class _Decoder:
    """The kernel of each of these ops."""

    channels: int
    dtype: DType = dtypes.uint8
    jpeg: Jpeg = field(default_factory=Jpeg)
    raw_bmp: bool = False

    def __call__(self, column: Any, views_of: Callable = windows) -> Any:
        """The images, or the windows that `views_of` picks, given their sizes."""
        files, shape = as_blobs(column)
        if len(shape) != 1:
            raise ValueError("`contents` must be scalar")
        if self.channels not in (0, 1, 3, 4):
            raise ValueError(f"`channels` must be 0, 1, 3 or 4 but got {self.channels}")
        images: list = [None] * len(files)
        if self.dtype is dtypes.uint8:
            images = self.jpeg.decode_regular(files, self.channels, views_of)
        for row in [row for row, image in enumerate(images) if image is None]:
            images[row] = whole = self._decode(files.view(row))
            if views_of is not windows:
                view = views_of(sizes_of([whole]))
                size = view[0, OUT_HEIGHT : OUT_WIDTH + 1]
                images[row] = np.empty((*size, whole.shape[2]), whole.dtype)
                paint([whole], view, Style(), [images[row]])
        return as_column(images)

    def _decode(self, data: np.ndarray) -> np.ndarray:
        pixels = _stored_bmp(data) if self.raw_bmp and self.channels != 1 else None
        if pixels is None:
            pixels = self.jpeg.decode(data, self.channels)
        if pixels is None:
            pixels = _through_pillow(data.tobytes(), self.channels, self.dtype.name)
            if is_jpeg(data):  # An unusual chroma sampling.
                pixels = pixels[:: self.jpeg.ratio, :: self.jpeg.ratio]
        elif self.dtype is dtypes.uint16:
            pixels = pixels * np.uint16(257)
        return _with_channels(pixels, self.channels or pixels.shape[2])


def _decoded(type: str, contents: Any, decoder: _Decoder, name: str | None) -> Tensor:
    x = typed(contents, dtypes.string)
    if x.dims:
        raise ValueError(f"Shape must be rank 0 for {type}, but it is {x.shape}")
    dims = (None, None, decoder.channels or None)
    return apply(type, decoder, [x], decoder.dtype, dims, name, (), Trait.RAGGED)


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
    jpeg = Jpeg(ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, fast)
    return _decoded("DecodeJpeg", contents, _Decoder(channels or 0, jpeg=jpeg), name)


def decode_png(
    contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None
) -> Tensor:
    """Pixels as uint8 or uint16, alpha never blended: `tf.image.decode_png(data, channels=1)`."""
    if (kind := dtypes.as_dtype(dtype)) not in (dtypes.uint8, dtypes.uint16):
        raise TypeError(f"dtype must be uint8 or uint16, but it is {kind.name}")
    return _decoded("DecodePng", contents, _Decoder(channels or 0, kind), name)


def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    """Pixels, or for an 8-bit file its palette indices: `tf.image.decode_bmp(data)`."""
    return _decoded("DecodeBmp", contents, _Decoder(channels or 0, raw_bmp=True), name)


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """Of unknown rank, since a GIF gets an axis of frames: `decode_image(data, 3)`."""
    x, kind = (
        typed(contents, dtypes.string),
        dtypes.uint8 if dtypes.uint8 == dtype else dtypes.uint16,
    )
    image = _decoded("DecodeImage", x, _Decoder(channels or 0, kind, raw_bmp=True), name)

    def expand(files: Any, images: Any) -> Any:
        rows = enumerate(as_blobs(files)[0])
        return as_column(
            [_frames(f, kind) if f[:3] == b"GIF" else row_of(images, row) for row, f in rows]
        )

    if expand_animations:
        image = apply("Frames", expand, [x, image], kind, None, traits=Trait.RAGGED)
    return convert_image_dtype(image, dtype)


def _frames(gif: bytes, dtype: DType) -> np.ndarray:
    from PIL import Image, ImageSequence

    frames = [
        frame.convert("RGBA") for frame in ImageSequence.Iterator(Image.open(io.BytesIO(gif)))
    ]
    return _on_black(np.array(frames)) * dtype.numpy.type(dtype.max // 255)


def decode_gif(contents: Any, name: str | None = None) -> Tensor:
    """All frames, as `[frames, height, width, 3]`: `tf.image.decode_gif(data)`."""

    def kernel(column: np.ndarray) -> Any:
        if not all(file.startswith(b"GIF") for file in column):
            raise ValueError("this is not a GIF file. `decode_image` reads other formats.")
        return as_column([_frames(file, dtypes.uint8) for file in column])

    dims = (None, None, None, 3)
    return apply("DecodeGif", kernel, [typed(contents, dtypes.string)], dtypes.uint8, dims, name)


def extract_jpeg_shape(
    contents: Any, output_type: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """Height, width and channels, from the header alone: `tf.image.extract_jpeg_shape(data)`."""
    kind = dtypes.as_dtype(output_type)

    def shape(file: bytes) -> tuple[int, int, int]:
        from PIL import JpegImagePlugin

        try:
            header = JpegImagePlugin.JpegImageFile(io.BytesIO(file))
        except (SyntaxError, OSError) as error:
            raise ValueError(f"Invalid JPEG data: {error}") from None
        return header.height, header.width, len(header.getbands())

    def kernel(column: np.ndarray) -> np.ndarray:
        return np.array([shape(file) for file in column], kind.numpy)

    return apply("ExtractJpegShape", kernel, [typed(contents, dtypes.string)], kind, (3,), name)


def decode_and_crop_jpeg(contents: Any, crop_window: Any, *args: Any, **options: Any) -> Tensor:
    """`decode_jpeg` of `[top, left, height, width]` alone: `decode_and_crop_jpeg(data, window)`."""
    window = unstack(integers(crop_window), 4)
    return crop_to_bounding_box(decode_jpeg(contents, *args, **options), *window)
