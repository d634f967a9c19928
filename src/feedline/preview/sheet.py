"""A contact sheet: samples side by side, with their labels, masks, boxes and points."""

import colorsys
import contextlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from feedline.errors import UsageError
from feedline.names import printable

_TILE = 224
_GAP = 8
_LINE = 18
_FONT_SIZE = 13
_PAPER, _INK, _FAINT = "#f2f2f2", "#111111", "#666666"
_IGNORED = 255  # The usual mask value for "no class", and what padding fills masks with.
# Pillow's own font has little beyond ASCII.
_WIDE_FONTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "DejaVuSans.ttf")

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


class Tile(NamedTuple):
    pixels: np.ndarray
    """uint8 `[height, width, channels]`."""
    key: str
    label: Any = None
    mask: Any = None
    boxes: Any = None
    points: Any = None

    @property
    def labels_boxes(self) -> bool:
        return self.boxes is not None and np.shape(self.label) == (len(self.boxes),)


def contact_sheet(samples: list[dict[str, Any]], classes: Sequence[str] | None) -> Image.Image:
    """Of samples that have the usual fields."""
    fields = ("label", "mask", "boxes")
    return sheet_of(
        [Tile(s["image"], s.get("key", ""), *map(s.get, fields)) for s in samples], classes
    )


def sheet_of(shown: Sequence[Tile], classes: Sequence[str] | None) -> Image.Image:
    """A grid of the images, each above its label and its key."""
    if not shown:
        raise UsageError("There is no sample to show.")
    titles = [_title(tile, classes) for tile in shown]
    names = [_printable(str(tile.key).rpartition("/")[2]) for tile in shown]
    font = _font("".join([*titles, *names, *(classes or ())]))
    tiles = [_drawn(tile, classes, font) for tile in shown]

    columns = math.ceil(math.sqrt(len(tiles)))
    tallest = max(tile.height for tile in tiles)
    across, down = _TILE + _GAP, tallest + _LINE * (1 + any(titles)) + _GAP
    size = (columns * across + _GAP, math.ceil(len(tiles) / columns) * down + _GAP)
    sheet = Image.new("RGB", size, _PAPER)
    draw = ImageDraw.Draw(sheet)
    for number, (tile, title, name) in enumerate(zip(tiles, titles, names, strict=True)):
        x, y = _GAP + number % columns * across, _GAP + number // columns * down + tallest
        sheet.paste(tile, (x + (_TILE - tile.width) // 2, y - tile.height))
        for text, colour in [(title, _INK), (name, _FAINT)][not title :]:
            text = _shorten(text, font)
            draw.text((x + (_TILE - font.getlength(text)) // 2, y + 2), text, colour, font)
            y += _LINE
    return sheet


def _drawn(shown: Tile, classes: Sequence[str] | None, font: Font) -> Image.Image:
    pixels = np.atleast_3d(shown.pixels)
    height, width, channels = pixels.shape
    image = Image.fromarray(pixels[..., [0, 1, 2] if channels > 2 else [0, 0, 0]])
    scale = _TILE / max(height, width)
    size = (max(round(width * scale), 1), max(round(height * scale), 1))
    # Small images show their pixels as they are.
    tile = image.resize(size, Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.LANCZOS)
    if np.shape(shown.mask) in ((height, width), (height, width, 1)):
        tile = _with_mask(tile, np.reshape(shown.mask, (height, width)))
    if shown.boxes is not None:
        _draw_boxes(tile, shown, scale, classes, font)
    if shown.points is not None and np.size(shown.points):
        _draw_points(tile, np.atleast_2d(shown.points), scale)
    return tile


def _with_mask(tile: Image.Image, mask: np.ndarray) -> Image.Image:
    rows = (np.arange(tile.height) + 0.5) * len(mask) / tile.height
    columns = (np.arange(tile.width) + 0.5) * mask.shape[1] / tile.width
    mask = mask[np.ix_(rows.astype(int), columns.astype(int))]
    values, places = np.unique(mask, return_inverse=True)
    colours = [(255, 255, 255) if v == _IGNORED else _colour(v) for v in values.tolist()]
    pixels = np.asarray(tile)
    tinted = (pixels + np.array(colours)[places.reshape(mask.shape)]) // 2
    return Image.fromarray(np.where(mask[..., None] == 0, pixels, tinted).astype(np.uint8))


def _draw_boxes(
    tile: Image.Image, shown: Tile, scale: float, classes: Sequence[str] | None, font: Font
) -> None:
    boxes = np.reshape(shown.boxes, (-1, 4)) * scale
    labels = np.ravel(shown.label).tolist() if shown.labels_boxes else [None] * len(boxes)
    draw = ImageDraw.Draw(tile)
    for (x0, y0, x1, y1), label in zip(boxes.tolist(), labels, strict=True):
        if not (x0 < x1 and y0 < y1):  # Cropped away.
            continue
        colour = _colour(label if isinstance(label, int) else 0)
        draw.rectangle((x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)), outline=colour, width=2)
        if label is not None:
            text = _shorten(_name(label, classes), font)
            draw.rectangle((x0, y0, x0 + font.getlength(text) + 4, y0 + _LINE - 2), colour)
            draw.text((x0 + 2, y0), text, _INK, font)


def _draw_points(tile: Image.Image, points: np.ndarray, scale: float) -> None:
    """Each in the colour of its number, so that a left and a right one can be told apart."""
    draw = ImageDraw.Draw(tile)
    for place, (x, y, *seen) in enumerate(points.reshape(-1, points.shape[-1]).tolist()):
        if all(seen) and 0 <= x * scale <= tile.width and 0 <= y * scale <= tile.height:
            draw.circle((x * scale, y * scale), 3, _colour(place % points.shape[-2]), _INK)


def _title(tile: Tile, classes: Sequence[str] | None) -> str:
    if tile.label is None or tile.labels_boxes:
        return ""
    label = np.ravel(tile.label)
    if len(label) > 1 and label.dtype.kind in "biuf" and np.isin(label, (0, 1)).all():
        label = np.flatnonzero(label)  # One-hot, or several hot.
    elif len(label) > 1 and label.dtype.kind == "f" and label.min() >= 0 and _is_whole(label):
        places = np.argsort(-label, kind="stable")[:2].tolist()  # Mixed or smoothed.
        shares = [(p, label[p]) for p in places if label[p] > label.min() or len(label) == 2]
        return " + ".join(f"{share:.0%} {_name(place, classes)}" for place, share in shares)
    return ", ".join(_name(value, classes) for value in label[:16].tolist())


def _is_whole(shares: np.ndarray) -> bool:
    return abs(float(shares.sum(dtype=np.float64)) - 1) < 1e-3


def _name(label: object, classes: Sequence[str] | None) -> str:
    if isinstance(label, int) and classes is not None and 0 <= label < len(classes):
        return _printable(f"{label}: {classes[label]}")
    if isinstance(label, bytes):
        label = label.decode(errors="backslashreplace")
    return f"{label:.4g}" if isinstance(label, float) else _printable(str(label))


def _colour(number: float) -> tuple[int, ...]:
    """Neighbouring numbers get distant hues."""
    hue = (0.3 + number * 0.618034) % 1 if math.isfinite(number) else 0
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.8, 1))


def _printable(text: str) -> str:
    return printable(text[:256])


def _shorten(text: str, font: Font) -> str:
    """Cuts out the middle, since names tend to differ at their ends."""
    kept, short = len(text) // 2, text
    while font.getlength(short) > _TILE and kept > 1:
        kept -= 1
        short = f"{text[:kept]}...{text[-kept:]}"
    return short


def _font(text: str) -> Font:
    for name in () if text.isascii() else _WIDE_FONTS:
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, _FONT_SIZE)
    return ImageFont.load_default(_FONT_SIZE)
