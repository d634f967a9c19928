"""The codec of Pillow and the extras."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from feedline.data import buffers
from feedline.data.chunk import drop_frames
from feedline.errors import DataError
from feedline.images import layout
from feedline.images.codecs.interface import Headers, Statuses
from feedline.images.files import Files, Heads
from feedline.images.forms import Form
from feedline.images.layout import Decoding, Style
from feedline.images.pixels import Arrays, paint

if TYPE_CHECKING:
    from feedline.images.formats.picture import Picture

# Smaller files are read whole, as a few old formats show what they are only further in.
_LARGE_FILE = 16 << 20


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
