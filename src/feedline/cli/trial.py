"""Decodes one file for `feedline check`, as `Decode()` or `DecodeMask()` would."""

from collections import Counter

import numpy as np

import feedline as fl
from feedline.errors import DataError
from feedline.images import files
from feedline.images.codecs import ImageInfo, describe_image, require_image
from feedline.images.layout import Decoding, NeedsArgument, Style
from feedline.images.origins import Encoded
from feedline.images.views import Pass, Views
from feedline.names import name_of

REMARKS = (
    *("needs_dtype", "needs_channels", "needs_background", "needs_values", "needs_channel"),
    "flawed",
)

Remarks = tuple[tuple[str, str], ...]

_IMAGE, _MASK = fl.Decode(orient=False).decoding, fl.DecodeMask().decoding


def decode(value: str | bytes, key: str, mask: bool = False) -> tuple[bytes, ImageInfo, Remarks]:
    """The file, its header and the remarks on it, or the error that no argument would end."""
    where = f"{name_of(value)}: " if isinstance(value, str) and name_of(value) != key else ""
    try:
        data = _read(value) if isinstance(value, str) else value
        remarks = _remarks(data, _MASK if mask else _IMAGE)
    except DataError as error:
        raise DataError(f"{where}{error}") from error
    return data, describe_image(data), tuple((kind, where + reason) for kind, reason in remarks)


def _read(path: str) -> bytes:
    opened = files.read_heads([path])
    if opened.errors:
        raise opened.errors[0]
    require_image(opened, 0, Decoding.max_pixels)
    return bytes(opened.contents[0])


def _remarks(data: bytes, decoding: Decoding) -> list[tuple[str, str]]:
    from feedline.images.formats import jpeg, opening, png

    remarks = []
    try:
        _decode_last_pixel(data, decoding)
    except NeedsArgument as error:
        remarks.append((f"needs_{error.argument}", str(error)))
        opening.open_picture(data, decoding.max_pixels).load(decoding)  # It may be damaged too.
    if jpeg.lacks_end_marker(data):
        remarks.append(("flawed", "the JPEG has all its pixels, but no end marker."))
    if png.has_damaged_metadata(data):
        remarks.append(("flawed", "the PNG's metadata has a wrong checksum."))
    return remarks


def _decode_last_pixel(data: bytes, decoding: Decoding) -> None:
    """To reach it, every codec goes through the whole file, and a JPEG's takes no memory."""
    encoded = Encoded(files.Files([data], {}, [""]), [""], decoding)
    if not (errors := encoded.errors):
        form, views = encoded.headers.forms.get(0, encoded.form), Views([Pass.whole(encoded.sizes)])
        views.crop(encoded.sizes - 1, 1)
        out = np.empty((1, 1, 1, form.channels), form.dtype)
        errors = encoded.paint(
            np.arange(1), views.passes[0].table.T.copy(), Style(), out, Counter()
        )
    if errors:
        raise errors[0]
