"""The codec interface, and its two implementations: the native JPEG decoder, and libraries."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from feedline._native import images as native
from feedline.data import buffers
from feedline.data.chunk import drop_frames
from feedline.data.columns import Blobs
from feedline.errors import DataError
from feedline.images import layout
from feedline.images.files import Files, Heads
from feedline.images.forms import Form
from feedline.images.layout import Decoding, Style
from feedline.images.pixels import WRITABLE, Arrays, cast, dtype_of, native_style, paint

if TYPE_CHECKING:
    from feedline.images.formats.picture import Picture

SeekCache = native.SeekCache

Statuses = dict[int, Exception | None]
"""The rows that are not done, by their place among those given. `None` declines a row, so that the
next codec takes it. `files.Changed` has it planned again, and any other error makes it bad."""

_NO_IDS = np.empty(0, np.int64)
# Smaller files are read whole, as a few old formats show what they are only further in.
_LARGE_FILE = 16 << 20


@dataclass(slots=True)
class Headers:
    """What probing finds out about each file."""

    sizes: np.ndarray
    """`[2, n]` heights and widths after decoding."""
    rotated: np.ndarray
    """Whether the EXIF orientation is 2 to 8, applied or not."""
    forms: dict[int, Form] = field(default_factory=dict)
    """By row, where the file and not the op decides."""

    @classmethod
    def blank(cls, count: int) -> "Headers":
        headers = cls(np.empty((2, count), np.int32), np.empty(count, bool))
        headers.sizes.fill(1)
        headers.rotated.fill(False)  # `np.zeros` would hand over the GIL.
        return headers


class Codec(Protocol):
    """It is made for the files of one chunk. `rows` are int64 numbers among them."""

    name: str
    """Of its counter in `stats()`."""

    def probe(self, rows: np.ndarray, headers: Headers) -> Statuses:
        """Reads the headers, which is all that geometry ops need."""

    def render(self, rows: np.ndarray, views: np.ndarray, style: Style, out: Arrays) -> Statuses:
        """Writes a view of each row into `out`. Threads may render different rows at once."""


class JpegCodec:
    """Baseline JPEGs, of which it decodes only the window."""

    name = "native"

    def __init__(
        self,
        files: Files,
        decoding: Decoding,
        seek: SeekCache | None = None,
        ids: np.ndarray = _NO_IDS,
    ) -> None:
        contents, self._decoding = files.contents, decoding
        held: Any = contents.files if isinstance(contents, Heads) else contents
        if not isinstance(contents, Heads):
            held = contents.arrays if isinstance(contents, Blobs) else tuple(contents)
        usual = decoding.dtype == "uint8" and decoding.channels <= layout.MOST_CHANNELS
        self._applies = usual and not decoding.mask
        options = bool(decoding.orient), bool(decoding.reduce), decoding.fast_dct
        self.jpegs = native.Jpegs(held, *options, seek, ids)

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


class LibraryCodec:
    """Every other image. It declines nothing, and so says what is wrong with a bad file."""

    name = "pillow"

    def __init__(self, files: Files, decoding: Decoding) -> None:
        self._files, self._decoding = files, decoding
        self._pictures: dict[int, Picture] = {}

    def probe(self, rows: np.ndarray, headers: Headers) -> Statuses:
        from feedline.images import conversion

        statuses: Statuses = {}
        decoding = self._decoding
        usual = Form(decoding.channels, np.dtype(decoding.dtype), flat=decoding.mask)
        for place, row in enumerate(rows.tolist()):
            try:
                require_image(self._files, row, decoding.max_pixels)
                buffers.charge(self._files.size(row))
                picture = self._open(row)
                form = conversion.form_of(picture, decoding)
            except DataError as error:
                statuses[place] = _without_frames(error)
                continue
            self._pictures[row], size = picture, (picture.height, picture.width)
            turned = decoding.orient and picture.orientation >= 5
            headers.sizes[:, row] = size[::-1] if turned else size
            headers.rotated[row] = picture.orientation > 1
            if form != usual:
                headers.forms[row] = form
        return statuses

    def render(self, rows: np.ndarray, views: np.ndarray, style: Style, out: Arrays) -> Statuses:
        from feedline.images import conversion

        statuses: Statuses = {}
        inside = views.copy()
        inside[:, [layout.TOP, layout.LEFT]] = 0
        windows = views[:, : layout.WIDTH + 1].tolist()
        for place, row in enumerate(rows.tolist()):
            try:
                picture = self._pictures.pop(row, None) or self._open(row)
                pixels = conversion.decode(picture, self._decoding, tuple(windows[place]))
            except DataError as error:
                statuses[place] = _without_frames(error)
            else:
                paint([pixels], inside[place : place + 1], style, [out[place]])
        return statuses

    def _open(self, row: int) -> "Picture":
        from feedline.images.formats import opening, pillow

        decoding = self._decoding
        if row in self._files.held:
            return pillow.HeldPicture(self._files.held[row], decoding)
        channels = None if "channels" in decoding.unstated else decoding.channels
        return opening.open_picture(self._files.contents[row], decoding.max_pixels, channels)


def require_image(files: Files, row: int, max_pixels: float) -> None:
    """Refuses a large file that is no image from its first bytes, before the rest is read."""
    if isinstance(files.contents, Heads) and files.size(row) > _LARGE_FILE:
        from feedline.images.formats import opening

        opening.require_image(files.contents.files.head(row), max_pixels)


class ImageInfo(NamedTuple):
    """An image's header. The size is as stored, before any EXIF orientation."""

    format: str
    mode: str
    height: int
    width: int
    orientation: int


def describe_image(data: bytes) -> ImageInfo:
    """Reads an image's header, or raises `DataError` with the reason why it cannot."""
    from feedline.images.formats.opening import open_picture

    picture = open_picture(data, math.inf)
    return ImageInfo(
        picture.format, picture.mode, picture.height, picture.width, picture.orientation
    )


def _without_frames(error: Exception) -> Exception:
    drop_frames(error)
    return error
