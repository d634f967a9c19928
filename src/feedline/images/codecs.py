"""Encoded or decoded images to views of them: the native decoder where it can, else Pillow."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from feedline._native import images as native
from feedline._native.work import Call
from feedline.data.columns import Blobs
from feedline.errors import DataError
from feedline.images import layout
from feedline.images.files import Heads
from feedline.images.layout import Decoding, Style
from feedline.images.pixels import WRITABLE, Images, cast, dtype_of, native_style, paint

if TYPE_CHECKING:
    from feedline.images.pillow import Picture

SeekCache = native.SeekCache

_warned: WeakValueDictionary[int, Decoding] = WeakValueDictionary()


class ImageInfo(NamedTuple):
    """An image's header. The size is as stored, before any EXIF orientation."""

    format: str
    mode: str
    height: int
    width: int
    orientation: int


@dataclass
class Opened:
    """Encoded images whose headers have been read."""

    encoded: Sequence[bytes]
    decoding: Decoding
    sizes: np.ndarray
    """Height and width after decoding, or 1 x 1 for a row in `errors`."""
    rotated: np.ndarray
    """Whether the EXIF orientation is 2 to 8, applied or not."""
    dtypes: list[np.dtype]
    dtype: np.dtype
    channels: int
    jpegs: native.Jpegs | None = None
    errors: dict[int, Exception] = field(default_factory=dict)
    pictures: dict[int, "Picture"] = field(default_factory=dict)
    """The rows that go to Pillow."""

    def __len__(self) -> int:
        return len(self.sizes)


class Rendered(NamedTuple):
    """Failures by row, and the number of images decoded on each path."""

    errors: dict[int, Exception]
    native: int = 0
    pillow: int = 0


def describe_image(data: bytes) -> ImageInfo:
    """Reads an image's header, or raises `DataError` with the reason why it cannot."""
    picture = _picture(data, math.inf)
    return ImageInfo(
        picture.format, picture.mode, picture.height, picture.width, picture.orientation
    )


def open_images(encoded: Sequence[bytes], decoding: Decoding) -> Opened:
    """Reads the headers, which is all that geometry ops need."""
    count = len(encoded)
    dtype = np.dtype(decoding.dtype)
    channels = 1 if decoding.mask else decoding.channels
    sizes, rotated = np.empty((count, 2), np.int32), np.empty(count, bool)
    sizes.fill(1)
    rotated.fill(False)  # `np.zeros` would hand over the GIL.
    opened = Opened(encoded, decoding, sizes, rotated, [dtype] * count, dtype, channels)
    declined: Sequence[int] = range(count)
    if decoding.native:
        limit = min(int(decoding.max_pixels), 1 << 32)
        opened.jpegs = native.Jpegs(_files(encoded), bool(decoding.orient), limit, sizes, rotated)
        declined = opened.jpegs.declined
    for row in declined:
        try:
            picture = opened.pictures[row] = _picture(encoded[row], decoding.max_pixels)
        except DataError as error:
            opened.errors[row] = error
            continue
        size = (picture.height, picture.width)
        sizes[row] = size[::-1] if decoding.orient and picture.orientation >= 5 else size
        rotated[row] = picture.orientation > 1
        if decoding.mask:
            opened.dtypes[row] = picture.mask_dtype
            opened.dtype = np.promote_types(opened.dtype, picture.mask_dtype)
        elif picture.deep and dtype == np.uint8:
            _warn_of_lost_bits(decoding)
    return opened


class Painting:
    """A view of each image, to be written all at once or a run of rows at a time."""

    def __init__(
        self,
        images: Opened | Images,
        views: np.ndarray,
        style: Style,
        dtype: np.dtype,
        seek: tuple[SeekCache, np.ndarray] | None = None,
    ) -> None:
        self._images, self._style = images, style
        self._views = np.ascontiguousarray(views, np.int32)
        self._decode: Callable[[Images, int], list[int]] | None = None
        """The native part of `write`. It returns the rows that turned out to be irregular."""
        self.call: Callable[[np.ndarray, int, int], Call] | None = None
        """The same, in some number of parts for a pool to run, if it needs no Python."""
        if isinstance(images, Opened) and (jpegs := images.jpegs):
            reduce = bool(images.decoding.reduce)
            jpegs.aim(self._views, native_style(style), reduce, *(seek or (None, None)))
            if dtype in WRITABLE:
                self._decode, self.call = jpegs.decode, jpegs.call
            else:
                self._decode = partial(_through_floats, jpegs)

    def write(self, out: Images, first: int = 0) -> Rendered:
        """Fills `out`, which has the final dtype, from row `first` on.

        Rows that fail are reported, and what they leave in `out` is undefined.
        """
        images, span = self._images, range(first, first + len(out))
        if not isinstance(images, Opened):
            rows = slice(span.start, span.stop)
            paint(images[rows], self._views[rows], self._style, out)
            return Rendered({})
        errors = {row: error for row, error in images.errors.items() if row in span}
        others = [row for row in images.pictures if row in span]
        if self._decode and len(others) + len(errors) < len(span):
            others += self._decode(out, first)
        decoded = len(span) - len(errors) - len(others)
        for row in others:
            try:
                _through_pillow(images, row, self._views[row].copy(), self._style, out[row - first])
            except DataError as error:
                errors[row] = error
        return Rendered(errors, decoded, len(span) - len(errors) - decoded)


def render(
    images: Opened | Images,
    views: np.ndarray,
    style: Style,
    out: Images,
    seek: tuple[SeekCache, np.ndarray] | None = None,
) -> Rendered:
    """Writes each image's view into `out`. See `Painting`."""
    if not len(views):
        return Rendered({})
    return Painting(images, views, style, dtype_of(out), seek).write(out)


def _files(encoded: Sequence[bytes]) -> Any:
    if isinstance(encoded, Heads):
        return encoded.files
    return encoded.arrays if isinstance(encoded, Blobs) else tuple(encoded)


def _through_floats(jpegs: native.Jpegs, out: Images, first: int) -> list[int]:
    """`jpegs.decode`, for a dtype that the kernels lack."""
    floats = [np.zeros(target.shape, np.float32) for target in out]
    irregular = jpegs.decode(floats, first)
    for values, target in zip(floats, out, strict=True):
        target[...] = cast(values, target.dtype)
    return irregular


def _through_pillow(
    images: Opened, row: int, view: np.ndarray, style: Style, out: np.ndarray
) -> None:
    decoding = images.decoding
    picture = images.pictures.get(row) or _picture(images.encoded[row], decoding.max_pixels)
    pixels = picture.decode(decoding, tuple(view[: layout.WIDTH + 1].tolist()))
    view[layout.TOP] = view[layout.LEFT] = 0
    paint([pixels.astype(images.dtype, copy=False)], view[None], style, [out])


def _picture(data: bytes, max_pixels: float) -> "Picture":
    from feedline.images.pillow import Picture

    return Picture(data, max_pixels)


def _warn_of_lost_bits(decoding: Decoding) -> None:
    """Once for each decoding step, whatever the warning filters are."""
    if id(decoding) not in _warned:
        _warned[id(decoding)] = decoding
        warnings.warn(
            '16-bit images are cut to their high byte. Decode(dtype="uint16") keeps all the bits.',
            stacklevel=1,
        )
