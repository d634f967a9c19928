"""From a file's stored values to the class numbers of `DecodeMask`."""

import numpy as np
from PIL import Image

from feedline.errors import DataError
from feedline.images.formats.picture import Picture, Stored
from feedline.images.layout import CHANNEL_NAMES, Decoding, NeedsArgument, ValueMap


def dtype_of(picture: Picture, decoding: Decoding) -> np.dtype:
    if decoding.values:
        return _numbers(decoding.values).dtype
    if picture.lossy:
        raise NeedsArgument(
            f"the mask is a lossy {picture.format}, which has blurred its classes into many "
            "values. Pass the true ones, as in DecodeMask(values={0: 0, 255: 1}), and the nearest "
            "is taken.",
            "values",
        )
    return np.promote_types(picture.dtype, np.int32) if picture.dtype.kind == "i" else picture.dtype


def classes(picture: Picture, stored: Stored, decoding: Decoding) -> np.ndarray:
    """The whole mask, as `[height, width, 1]`."""
    values, channel = decoding.values, decoding.channel
    by_colour, colour_bands = _by_colour(values), picture.colour_bands
    if isinstance(stored, Image.Image):
        if stored.mode in ("P", "PA") and (by_colour or channel is not None):
            stored = stored.convert("RGBA" if stored.has_transparency_data else "RGB")
        elif channel == "alpha" and stored.has_transparency_data:
            stored = stored.convert("RGBA")
        elif stored.mode in ("CMYK", "YCbCr"):
            stored = stored.convert("RGB")
        # A bilevel image's booleans are stored as 0 and 255, which only a comparison makes 1.
        samples = np.atleast_3d(np.asarray(stored))
        samples = (samples != 0).astype(np.uint8) if stored.mode == "1" else samples
        colour_bands = samples.shape[2]
    else:
        samples = stored
    if channel is None:
        samples = _without_alpha(picture, samples, colour_bands)
    else:
        samples = _chosen(picture, samples, colour_bands, channel)
    if values:
        return _mapped(samples, values, by_colour, nearest=picture.lossy)
    if samples.shape[2] > 1 and (samples[..., 1:] != samples[..., :1]).any():
        raise NeedsArgument(
            f"the mask holds {picture.mode} colours, not class numbers. Pass DecodeMask(values="
            '{(0, 0, 0): 0, (128, 0, 0): 1, ...}) with the class of each, or channel="red" if one '
            "channel holds the classes.",
            "values",
        )
    return samples[..., :1].astype(dtype_of(picture, decoding), copy=False)


def classes_of_bytes(decoding: Decoding) -> list[int] | None:
    """What `classes` makes of each palette index or grey value, with -1 where it fails.

    `None` if that depends on the file, or if the classes are no bytes.
    """
    values = decoding.values
    if decoding.channel is not None or _by_colour(values):
        return None
    if not values:
        return list(range(256))
    if _numbers(values).dtype != np.uint8:
        return None
    numbers = dict(values)
    return [numbers.get(value, -1) for value in range(256)]


def _by_colour(values: ValueMap | None) -> bool:
    return any(isinstance(value, tuple) for value, _ in values or ())


def _without_alpha(picture: Picture, samples: np.ndarray, colour_bands: int) -> np.ndarray:
    if samples.shape[2] > colour_bands:
        raise NeedsArgument(
            f"{picture.content}. Pass the number of the one with the classes, as in "
            "DecodeMask(channel=0).",
            "channel",
        )
    if colour_bands % 2:
        return samples
    colours, alpha = samples[..., :-1], samples[..., -1]
    if alpha.min() != alpha.max() and (colours == colours[0, 0]).all():
        raise NeedsArgument(
            'the mask lies wholly in the alpha channel. Pass DecodeMask(channel="alpha").',
            "channel",
        )
    return colours


def _chosen(
    picture: Picture, samples: np.ndarray, colour_bands: int, channel: int | str
) -> np.ndarray:
    number: int | None
    if isinstance(channel, int):
        number = channel if channel < samples.shape[2] else None
    elif channel == "alpha":
        number = colour_bands - 1 if colour_bands in (2, 4) else None
    else:  # Grey is the same in red, green and blue.
        number = CHANNEL_NAMES.index(channel) * (colour_bands >= 3) if colour_bands else None
    if number is None:
        raise DataError(f"the mask is {picture.mode}, which has no channel {channel!r}.")
    return samples[..., number, None]


def _mapped(samples: np.ndarray, values: ValueMap, by_colour: bool, nearest: bool) -> np.ndarray:
    width = 3 if by_colour else samples.shape[2]  # Among colours, a number stands for its grey.
    known = np.array([np.broadcast_to(value, width) for value, _ in values], np.float64)
    if width == 1 and samples.dtype == np.uint8:
        places = _places(np.arange(256)[:, None], known, nearest)[samples[..., 0]]
    else:
        places = _places(np.broadcast_to(samples, (*samples.shape[:2], width)), known, nearest)
    if places.min() < 0:
        value = samples.reshape(places.size, -1)[places.argmin()].tolist()
        shown = value[0] if len(value) == 1 else tuple(value)
        raise DataError(f"the mask holds {shown}, which is not in DecodeMask's values=.")
    return _numbers(values)[places][..., None]


def _places(samples: np.ndarray, known: np.ndarray, nearest: bool) -> np.ndarray:
    """The row of `known` that each sample equals or is nearest to, or else -1."""
    if nearest:
        places, least = np.zeros(samples.shape[:-1], np.int32), np.full(samples.shape[:-1], np.inf)
        for place, value in enumerate(known):
            distance = np.square(samples - value).sum(axis=-1)
            places[distance < least] = place
            np.minimum(least, distance, out=least)
        return places
    codes, known_codes = _codes(samples), _codes(known)
    order = np.argsort(known_codes).astype(np.int32)
    places = order[np.searchsorted(known_codes[order], codes).clip(max=len(order) - 1)]
    return np.where(known_codes[places] == codes, places, -1)


def _codes(samples: np.ndarray) -> np.ndarray:
    """One number for each sample. Three channels of 16 bits fit a float64 exactly."""
    codes = samples[..., 0].astype(np.float64)
    for channel in range(1, samples.shape[-1]):
        codes *= 1 << 16
        codes += samples[..., channel]
    return codes


def _numbers(values: ValueMap) -> np.ndarray:
    numbers = [number for _, number in values]
    return np.array(numbers, np.uint8 if 0 <= min(numbers) <= max(numbers) <= 255 else np.int32)
