"""From a file's stored values to the channels and the dtype that `Decode` was asked for.

What would lose the picture is refused. Each such check looks at the header or at the whole image,
never at the window.
"""

from typing import NoReturn

import numpy as np
from PIL import Image

from feedline.errors import DataError
from feedline.images import masks
from feedline.images.formats import guard
from feedline.images.formats.picture import MODES, Picture, white_of
from feedline.images.forms import Form
from feedline.images.layout import DTYPES, SCAN_BITS, Decoding, NeedsArgument

Window = tuple[int, int, int, int]

_FLAT = 3 / 255
"""A spread up to this share of white is the noise of lossy compression, and no picture."""
_LUMA = (0.299, 0.587, 0.114)
_LUMA_OF_BYTES = np.array([[19595], [38470], [7471]], np.uint32)  # Pillow's, in 16 bits.


def form_of(picture: Picture, decoding: Decoding) -> Form:
    """What `decode` will give, or the error that the header already shows."""
    if decoding.mask:
        return Form(1, masks.dtype_of(picture, decoding), flat=True)
    channels = _channels(picture, decoding)
    if "dtype" in decoding.unstated and _is_measurement(picture):
        _refuse_dtype(picture, f" up to {picture.white:,}" if picture.stated_white else "")
    return Form(channels, np.dtype(decoding.dtype))


def decode(picture: Picture, decoding: Decoding, window: Window) -> np.ndarray:
    """That window of the pixels, as `[height, width, channels]`."""
    stored, (top, left, height, width) = picture.load(decoding), window
    size = stored.size[::-1] if isinstance(stored, Image.Image) else stored.shape[:2]
    if top + height > size[0] or left + width > size[1]:
        raise DataError(f"the {picture.format} file is damaged: it gives two different sizes.")
    part = np.s_[top : top + height, left : left + width]
    if decoding.mask:
        with guard.reading(picture.format, decoding.max_pixels):
            return masks.classes(picture, stored, decoding)[part]
    channels = _channels(picture, decoding)
    if isinstance(stored, Image.Image):
        with guard.reading(picture.format, decoding.max_pixels):
            if not _alpha_matters(stored, decoding):
                if (height, width) != size:  # Leaving Pillow is slow, so the rest stays.
                    stored = stored.crop((left, top, left + width, top + height))
                if stored.mode != MODES[channels]:
                    stored = stored.convert(MODES[channels])
                return _in_dtype(np.atleast_3d(np.asarray(stored)), 255, decoding)
            stored = np.asarray(stored.convert("RGBA"))
    elif channels == picture.bands > picture.colour_bands:
        _check_values(picture, stored, stored, decoding)
        return _in_dtype(stored[part], picture.white, decoding)
    else:
        stored = stored[..., : picture.colour_bands]

    white = picture.white if stored.dtype == picture.dtype else white_of(stored.dtype)
    has_alpha = stored.shape[2] % 2 == 0
    _check_values(picture, stored, stored[..., :-1] if has_alpha else stored, decoding)
    if has_alpha and drops_alpha_unasked(decoding) and _is_in_alpha(stored, white):
        raise NeedsArgument(
            "the picture lies wholly in the alpha channel, and its colours are flat. Pass "
            'Decode(background="white") to blend it onto a colour, or channels=4 to keep alpha.',
            "background",
        )
    pixels = stored[part]
    if has_alpha and decoding.background:
        pixels = _blended(pixels, white, decoding.background)
    scaled = (pixels.dtype.name, decoding.dtype) in (("uint8", "uint16"), ("uint16", "uint8"))
    pixels = _in_dtype(pixels, white, decoding)
    return _with_channels(pixels, channels, white_of(pixels.dtype) if scaled else white)


def _channels(picture: Picture, decoding: Decoding) -> int:
    bands, colours, channels = picture.bands, picture.colour_bands, decoding.channels
    stated = "channels" not in decoding.unstated
    if bands == colours and channels in MODES:
        return channels
    if channels == bands if stated else not colours:
        return bands
    if stated and colours and channels in MODES:
        return channels
    if bands == colours:
        raise DataError(f"{picture.content}, but Decode has channels={channels}.")
    dtype = f', dtype="{_keeping(picture)}"' * (picture.dtype != np.uint8)
    some = f"only the first {colours} are colours" if colours else "they are not colours"
    raise NeedsArgument(
        f"{picture.content}, and {some}. Pass Decode(channels={bands}{dtype}) to keep them all"
        + (f", or channels={colours} for the colours." if colours else "."),
        "channels",
    )


def _is_measurement(picture: Picture) -> bool:
    """Whether the header shows that its values are not shades which 8 bits can stand for."""
    if picture.dtype == np.uint16:
        return picture.stated_white is not None and not picture.photo
    return picture.dtype != np.uint8


def _keeping(picture: Picture) -> str:
    """The `dtype=` that keeps its values."""
    if picture.dtype.kind in "if" and np.can_cast(picture.dtype, np.float32):
        return "float32"
    return picture.dtype.name if picture.dtype.name in DTYPES else "float64"


def _refuse_dtype(picture: Picture, values: str, dtype: str = "uint8") -> NoReturn:
    shades = ', or dtype="uint8" for their highest 8 bits' * (picture.dtype == np.uint16)
    raise NeedsArgument(
        f"{picture.content}{values}, which {dtype} would not keep. Pass "
        f'Decode(dtype="{_keeping(picture)}") for the stored values{shades * (dtype == "uint8")}.',
        "dtype",
    )


def _check_values(
    picture: Picture, stored: np.ndarray, colours: np.ndarray, decoding: Decoding
) -> None:
    """Refuses values that the dtype would lose. `colours` is `stored` without its alpha."""
    target = np.dtype(decoding.dtype)
    if stored.dtype == np.uint16 and target == np.uint8:
        doubted = "dtype" in decoding.unstated and not picture.photo
        if doubted and 0 < (largest := int(colours.max())) < 1 << SCAN_BITS:
            _refuse_dtype(picture, f" with values up to only {largest:,}")
    elif not np.can_cast(stored.dtype, target):
        with np.errstate(all="ignore"):
            result = stored.astype(target)
        rounds = stored.dtype.kind == target.kind == "f"  # Less precision is what was asked for.
        if (np.isinf(result) != np.isinf(stored) if rounds else result != stored).any():
            low, high = np.fmin.reduce(stored, None), np.fmax.reduce(stored, None)
            _refuse_dtype(picture, f" from {low} to {high}", target.name)


def _in_dtype(pixels: np.ndarray, white: int, decoding: Decoding) -> np.ndarray:
    """Between uint8 and uint16, white stays white. All other values stay as they are."""
    if pixels.dtype == np.uint8 and decoding.dtype == "uint16":
        return pixels * np.uint16(257)
    if pixels.dtype == np.uint16 and decoding.dtype == "uint8":
        return (pixels >> 8 if white == 65535 else np.rint(pixels * (255 / white))).astype(np.uint8)
    return pixels.astype(decoding.dtype, copy=False)


def drops_alpha_unasked(decoding: Decoding) -> bool:
    return "background" in decoding.unstated and decoding.channels in (1, 3)


def _alpha_matters(image: Image.Image, decoding: Decoding) -> bool:
    """Whether it has to be blended, or may lie in its alpha, which a few pixels often rule out."""
    if not image.has_transparency_data:
        return False
    if not drops_alpha_unasked(decoding):
        return decoding.background is not None
    few = image.resize((8, 8), Image.Resampling.NEAREST).convert("RGBA")
    ranges: tuple = few.getextrema()
    return all(high - low <= _FLAT * 255 for low, high in ranges[:3])


def _is_in_alpha(stored: np.ndarray, white: int) -> bool:
    *colours, alpha = np.moveaxis(stored, 2, 0)

    def flat(plane: np.ndarray) -> bool:
        return float(plane.max()) - float(plane.min()) <= _FLAT * white

    return not flat(alpha) and all(map(flat, colours))


def _blended(pixels: np.ndarray, white: int, background: tuple[float, ...]) -> np.ndarray:
    opacity = pixels[..., -1:] / white
    blend = pixels[..., :-1] * opacity + np.multiply(background, white / 255) * (1 - opacity)
    return (blend if pixels.dtype.kind == "f" else np.rint(blend)).astype(pixels.dtype)


def _with_channels(pixels: np.ndarray, channels: int, opaque: int) -> np.ndarray:
    """Pillow's conversions between grey and RGB, each with or without alpha, for any dtype."""
    if (count := pixels.shape[2]) == channels:
        return pixels
    colour = pixels[..., : 1 if count < 3 else 3]
    if channels >= 3:
        colour = np.broadcast_to(colour, (*pixels.shape[:2], 3))
    elif count >= 3 and pixels.dtype == np.uint8:
        colour = ((colour @ _LUMA_OF_BYTES + (1 << 15)) >> 16).astype(np.uint8)
    elif count >= 3:
        grey = (colour @ np.array(_LUMA))[..., None]
        colour = (grey if pixels.dtype.kind == "f" else np.floor(grey + 0.5)).astype(pixels.dtype)
    if channels % 2:
        return colour
    opaque = opaque if pixels.dtype.kind == "f" else min(opaque, white_of(pixels.dtype))
    alpha = np.full_like(colour[..., :1], opaque) if count % 2 else pixels[..., -1:]
    return np.concatenate([colour, alpha], axis=2)
