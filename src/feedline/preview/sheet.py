"""A contact sheet: samples side by side, with their labels, masks and boxes."""

import colorsys
import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from feedline.errors import UsageError

_TILE = 224
_GAP = 8
_LINE = 18
_FONT_SIZE = 13
_PAPER, _INK, _FAINT = "#f2f2f2", "#111111", "#666666"
_IGNORED = 255  # The usual mask value for "no class", and what padding fills masks with.
# Pillow's own font has little beyond ASCII.
_WIDE_FONTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "DejaVuSans.ttf")

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def contact_sheet(
    samples: list[dict[str, Any]], classes: Sequence[str] | None, field: str = "image"
) -> Image.Image:
    """A grid of the uint8 `[h, w, c]` images in `field`, each above its label and its key."""
    if not samples:
        raise UsageError("There is no sample to show.")
    titles = [_title(sample, classes) for sample in samples]
    names = [_printable(str(sample.get("key", "")).rpartition("/")[2]) for sample in samples]
    font = _font("".join([*titles, *names, *(classes or ())]))
    tiles = [_tile(sample, field, classes, font) for sample in samples]

    columns = math.ceil(math.sqrt(len(samples)))
    tallest = max(tile.height for tile in tiles)
    across, down = _TILE + _GAP, tallest + _LINE * (1 + any(titles)) + _GAP
    size = (columns * across + _GAP, math.ceil(len(samples) / columns) * down + _GAP)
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


def _tile(
    sample: dict[str, Any], field: str, classes: Sequence[str] | None, font: Font
) -> Image.Image:
    pixels = np.atleast_3d(sample[field])
    height, width, channels = pixels.shape
    image = Image.fromarray(pixels[..., [0, 1, 2] if channels > 2 else [0, 0, 0]])
    scale = _TILE / max(height, width)
    size = (max(round(width * scale), 1), max(round(height * scale), 1))
    # Small images show their pixels as they are.
    tile = image.resize(size, Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.LANCZOS)
    if field == "image":
        if np.shape(sample.get("mask", ())) in ((height, width), (height, width, 1)):
            tile = _with_mask(tile, np.reshape(sample["mask"], (height, width)))
        _draw_boxes(tile, sample, scale, classes, font)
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
    tile: Image.Image,
    sample: dict[str, Any],
    scale: float,
    classes: Sequence[str] | None,
    font: Font,
) -> None:
    boxes = np.reshape(sample.get("boxes", ()), (-1, 4)) * scale
    labels = np.ravel(sample["label"]).tolist() if _labels_boxes(sample) else [None] * len(boxes)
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


def _labels_boxes(sample: dict[str, Any]) -> bool:
    return "boxes" in sample and np.shape(sample.get("label", 0)) == (len(sample["boxes"]),)


def _title(sample: dict[str, Any], classes: Sequence[str] | None) -> str:
    if "label" not in sample or _labels_boxes(sample):
        return ""
    label = np.ravel(sample["label"])
    if len(label) > 1 and label.dtype.kind in "biuf" and np.isin(label, (0, 1)).all():
        label = np.flatnonzero(label)  # One-hot, or several hot.
    return ", ".join(_name(value, classes) for value in label[:16].tolist())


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
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:256])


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
