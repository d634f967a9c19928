"""Views of decoded images, for every dtype. The kernels do the common ones directly."""

import os
from dataclasses import replace

import numpy as np

from feedline._native import images as native
from feedline.errors import UsageError
from feedline.images import edits, layout
from feedline.images.layout import Style

Arrays = np.ndarray | list[np.ndarray]
"""Images as `[height, width, channels]`, stacked or in a list."""

READABLE = frozenset(map(np.dtype, ("uint8", "uint16", "float32")))
WRITABLE = READABLE | {np.dtype("float16")}


def use_instruction_set(name: str) -> None:
    """Makes the kernels use this instruction set from now on, in the whole process."""
    if not native.use_instruction_set(name):
        known = ", ".join(native.instruction_sets())
        raise UsageError(f"FEEDLINE_ISA is {name!r}, but this processor can run only: {known}.")


if _chosen := os.environ.get("FEEDLINE_ISA"):
    use_instruction_set(_chosen)


def native_style(style: Style) -> native.Style:
    return native.Style(
        bool(style.antialias),
        style.fill,
        bool(style.standardize),
        bool(style.reverse_channels),
        style.scale,
        style.offset,
        style.programs,
        style.across_first,
    )


def dtype_of(images: Arrays) -> np.dtype:
    return (images[0] if isinstance(images, list) else images).dtype


def paint(images: Arrays, views: np.ndarray, style: Style, out: Arrays) -> None:
    """Writes each image's view into `out`."""
    if not len(views):
        return
    if images[0].shape[2] > layout.MOST_CHANNELS:
        for image, view, target in zip(images, views, out, strict=True):
            _paint_bands(image, view, style, target)
    elif dtype_of(images) in READABLE and dtype_of(out) in WRITABLE:
        native.paint(images, views, native_style(style), out)
    else:
        for image, view, target in zip(images, views, out, strict=True):
            target[...] = cast(_values(_geometry(image, view, style), style), target.dtype)


def cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Like `astype`, but integers saturate, and NaN gives 0."""
    if dtype.kind not in "iu" or np.can_cast(values.dtype, dtype):
        with np.errstate(over="ignore"):
            return values.astype(dtype, copy=False)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if values.dtype.kind == "f":
        values = np.nan_to_num(values.astype(np.float64))
    with np.errstate(invalid="ignore"):
        result = values.astype(dtype)
    result[values <= low] = low
    result[values >= high] = high
    return result


def _paint_bands(image: np.ndarray, view: np.ndarray, style: Style, out: np.ndarray) -> None:
    """An image with more channels than the kernel takes, a few at a time."""
    if style.standardize:  # The mean and the deviation are those of all channels together.
        moved = np.empty(out.shape, image.dtype)
        _paint_bands(image, view, _plain(style), moved)
        deviation = max(float(moved.std(dtype=np.float64)), moved.size**-0.5)
        image = ((moved - moved.mean(dtype=np.float64)) / deviation).astype(np.float32)
        view = _whole(image)[0]
        style = replace(style, standardize=False, programs=edits.NO_PROGRAMS)
    for start in range(0, image.shape[2], layout.MOST_CHANNELS):
        some = slice(start, start + layout.MOST_CHANNELS)
        fill, scale, offset = (
            values if len(values) == 1 else values[some]
            for values in (style.fill, style.scale, style.offset)
        )
        reverse = style.reverse_channels and not start
        own = replace(style, fill=fill, scale=scale, offset=offset, reverse_channels=reverse)
        paint([image[..., some]], view[None], own, [out[..., some]])


def _whole(image: np.ndarray) -> np.ndarray:
    """A table with the one view that changes nothing."""
    return layout.whole_views(np.array(image.shape[:2])[:, None]).T


def _plain(style: Style) -> Style:
    """Without its changes of values."""
    return Style(style.antialias, style.fill, style.programs, across_first=style.across_first)


def _geometry(image: np.ndarray, view: np.ndarray, style: Style) -> np.ndarray:
    """The view of one image, in the image's own dtype."""
    plain = _plain(style)
    shape = (*layout.out_sizes(view), image.shape[2])
    size = view[[layout.HEIGHT, layout.WIDTH]]
    scaled = view[[layout.SCALED_HEIGHT, layout.SCALED_WIDTH]]

    def run(source: np.ndarray, style: Style, target: np.ndarray) -> np.ndarray:
        native.paint([source], view[None], native_style(style), [target])
        return target

    if image.dtype in READABLE:
        return run(image, plain, np.empty(shape, image.dtype))
    resampled = view[layout.METHOD] and (size != scaled).any()
    if resampled or edits.blends(style.programs[view[layout.PROGRAM]]):
        blended = run(cast(image, np.dtype(np.float32)), plain, np.empty(shape, np.float32))
        return cast(blended if image.dtype.kind == "f" else np.rint(blended), image.dtype)
    # Values that are only moved stay exact: each travels as up to four channels of its bits.
    bits = np.uint8 if image.itemsize == 1 else np.uint16
    fill = cast(np.resize(np.array(style.fill), shape[2]), image.dtype)
    result = np.empty(shape, image.dtype)
    for channel in range(shape[2]):
        source, padding, target = (a[..., channel, None].view(bits) for a in (image, fill, result))
        run(source, replace(plain, fill=tuple(padding.tolist())), target)
    return result


def _values(image: np.ndarray, style: Style) -> np.ndarray:
    if style.reverse_channels and image.shape[2] >= 3:
        image = image[..., [2, 1, 0, 3][: image.shape[2]]]
    if not style.standardize and set(style.scale) == {1} and set(style.offset) == {0}:
        return image
    values = Style(standardize=style.standardize, scale=style.scale, offset=style.offset)
    result = np.empty(image.shape, np.float32)
    native.paint([cast(image, result.dtype)], _whole(image), native_style(values), [result])
    return result
