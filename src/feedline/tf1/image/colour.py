"""Image ops that change values. Those that adjust work on floats in 0..1, and convert back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedline._native import tf1 as native
from feedline.data import buffers
from feedline.images import pixels
from feedline.images.layout import Style
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.conversion import convert_to_tensor
from feedline.tf1.graph.nodes import Tensor, Trait, apply
from feedline.tf1.ops.maths import cast
from feedline.tf1.ops.painting import per_image, sizes_of, windows
from feedline.tf1.ops.random import random_uniform

_GREY = np.array([0.2989, 0.5870, 0.1140], np.float32)


def _converted(values: np.ndarray, target: np.dtype, saturate: bool) -> np.ndarray:
    source = values.dtype
    if source == target or source.kind == target.kind == "f":
        return values.astype(target, copy=False)
    if target.kind == "f":
        return values.astype(target) * target.type(1 / np.iinfo(source).max)
    top = np.iinfo(target).max
    if source.kind == "f":
        values = values * source.type(top + 0.5)
    elif (own := np.iinfo(source).max) > top:
        values = values // ((own + 1) // (top + 1))
    else:
        return values.astype(target) * target.type((top + 1) // (own + 1))
    return pixels.cast(values, target) if saturate else values.astype(target)


def convert_image_dtype(
    image: Any, dtype: Any, saturate: bool = False, name: str | None = None
) -> Tensor:
    """Converts and rescales, floats being in 0..1: `convert_image_dtype(image, tf.float32)`."""
    x, kind = convert_to_tensor(image), dtypes.as_dtype(dtype)
    if x.dtype is kind:
        return x
    return apply(
        "ConvertImage", lambda c: _converted(c, kind.numpy, saturate), [x], kind, x.dims, name
    )


def per_image_standardization(image: Any) -> Tensor:
    """Mean 0 and variance 1 over each image: `tf.image.per_image_standardization(image)`."""
    x = convert_to_tensor(image)
    if x.dims is not None and len(x.dims) < 3:
        raise ValueError(f"'image' must be at least three-dimensional, but has shape {x.shape}.")

    def write(images: Any, out: Any) -> None:
        if len(images) and images[0].shape[2] > 4:  # The layout means nothing to this op.
            images, out = (
                [image.reshape(len(image), -1, 1) for image in part] for part in (images, out)
            )
        if len(images):
            views = windows(sizes_of(images))
            pixels.paint(images, views, Style(standardize=True), out)

    def kernel(column: Any) -> Any:
        return per_image(column, None, np.float32, write)

    return apply("Standardize", kernel, [x], dtypes.float32, x.dims, traits=Trait.RAGGED)


def rgb_to_grayscale(images: Any, name: str | None = None) -> Tensor:
    """One channel from three, in the same dtype: `tf.image.rgb_to_grayscale(image)`."""
    x = convert_to_tensor(images)
    dims = shapes.splice(x.dims, -1, 1, 1)
    shapes.merge(x.dims, shapes.splice(x.dims, -1, 1, 3))

    def kernel(column: np.ndarray) -> np.ndarray:
        red, green, blue = np.moveaxis(_converted(column, _GREY.dtype, False), -1, 0)
        grey = red * _GREY[0] + green * _GREY[1] + blue * _GREY[2]
        return _converted(grey[..., None], column.dtype, False)

    return apply("RGBToGrayscale", kernel, [x], x.dtype, dims, name)


def grayscale_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """Three equal channels from one: `tf.image.grayscale_to_rgb(grey)`."""
    x = convert_to_tensor(images)
    shapes.merge(x.dims, shapes.splice(x.dims, -1, 1, 1))
    dims = shapes.splice(x.dims, -1, 1, 3)
    return apply("GrayscaleToRGB", lambda column: column.repeat(3, -1), [x], x.dtype, dims, name)


def _adjust(
    type: str, function: Callable, image: Any, amount: Any, saturate: bool = True
) -> Tensor:
    x = convert_to_tensor(image)

    def kernel(column: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        floats = _converted(column, np.dtype(np.float32), False)
        return _converted(function(*shapes.aligned([floats, amounts])), column.dtype, saturate)

    return apply(type, kernel, [x, cast(amount, dtypes.float32)], x.dtype, x.dims)


def adjust_brightness(image: Any, delta: Any) -> Tensor:
    """Adds `delta`: `tf.image.adjust_brightness(image, 0.1)`."""
    return _adjust("AdjustBrightness", np.add, image, delta)


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    """Scales each channel around its mean: `tf.image.adjust_contrast(image, 1.5)`."""

    def function(x: np.ndarray, factor: np.ndarray) -> np.ndarray:
        # Halves are added to each other until one pixel is left, which rounds as TensorFlow does.
        sums = np.moveaxis(x.reshape(*x.shape[:-3], -1, x.shape[-1]), -2, 0).copy("K")
        count = left = len(sums)
        while left > 1:
            half, left = left // 2, left - left // 2
            sums[:half] += sums[left : left + half]
        # A whole line of means, since NumPy is slow to broadcast along three channels.
        mean = (sums[0] * (1 / np.float32(count)))[..., None, None, :].repeat(x.shape[-2], -2)
        return (x - mean) * factor + mean

    return _adjust("AdjustContrast", function, images, contrast_factor)


def _by_pixel(adjust: Callable) -> Callable:
    def function(x: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        if x.shape[-1] != 3:
            raise ValueError(f"input must have 3 channels but instead has {x.shape[-1]} channels.")
        out = buffers.empty(x.shape, np.float32)
        for pixels_in, amount, pixels_out in zip(x, amounts, out, strict=True):
            source = np.require(pixels_in, requirements=["C", "A"]).reshape(-1, 3)
            adjust(source, amount.item(), pixels_out.reshape(-1, 3))
        return out

    return function


def adjust_saturation(image: Any, saturation_factor: Any, name: str | None = None) -> Tensor:
    """Scales the saturation, up to full: `tf.image.adjust_saturation(image, 1.5)`."""
    function = _by_pixel(native.adjust_saturation)
    return _adjust("AdjustSaturation", function, image, saturation_factor, saturate=False)


def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Tensor:
    """Turns the hue by a share of the circle: `tf.image.adjust_hue(image, 0.2)`."""
    return _adjust("AdjustHue", _by_pixel(native.adjust_hue), image, delta, saturate=False)


def adjust_gamma(image: Any, gamma: Any = 1, gain: float = 1) -> Tensor:
    """`gain * image ** gamma`: `tf.image.adjust_gamma(image, 0.8)`."""
    if not isinstance(gamma, Tensor) and gamma < 0:
        raise ValueError("Gamma should be a non-negative real number.")
    return _adjust("AdjustGamma", lambda x, power: np.float32(gain) * x**power, image, gamma)


def _recolour(type: str, function: Callable, images: Any, name: str | None) -> Tensor:
    x = convert_to_tensor(images)
    if not x.dtype.is_floating:
        raise TypeError(f"{type} takes floats. Use `convert_image_dtype` on {x.dtype.name} first.")
    dims = shapes.merge(x.dims, shapes.splice(x.dims, -1, 1, 3))
    return apply(
        type, lambda c: np.stack(function(*np.moveaxis(c, -1, 0)), -1), [x], x.dtype, dims, name
    )


def rgb_to_hsv(images: Any, name: str | None = None) -> Tensor:
    """Hue, saturation and value, each in 0..1: `tf.image.rgb_to_hsv(image)`."""

    def function(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> list:
        top = np.maximum(np.maximum(red, green), blue)
        spread = top - np.minimum(np.minimum(red, green), blue)
        scale = 1 / spread * (1 / 6)
        hues = [scale * (green - blue), scale * (blue - red) + 2 / 6, scale * (red - green) + 4 / 6]
        hue = np.where(spread > 0, np.select([red == top, green == top], hues[:2], hues[2]), 0)
        return [hue + (hue < 0), np.where(top > 0, spread / top, 0), top]

    return _recolour("RGBToHSV", function, images, name)


def hsv_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """The reverse of `rgb_to_hsv`: `tf.image.hsv_to_rgb(hsv)`."""

    def function(hue: np.ndarray, saturation: np.ndarray, value: np.ndarray) -> list:
        shares = [abs(hue * 6 - 3) - 1, 2 - abs(hue * 6 - 2), 2 - abs(hue * 6 - 4)]
        return [(1 - saturation + saturation * share.clip(0, 1)) * value for share in shares]

    return _recolour("HSVToRGB", function, images, name)


def _between(lower: float, upper: float, seed: int | None, least: float = 0) -> Tensor:
    if not least <= lower <= upper:
        raise ValueError(f"The range from {lower} to {upper} is not valid here.")
    return random_uniform([], lower, upper, seed=seed)


def random_brightness(image: Any, max_delta: float, seed: int | None = None) -> Tensor:
    """Adds up to `max_delta` either way: `tf.image.random_brightness(image, 0.2)`."""
    return adjust_brightness(image, _between(-max_delta, max_delta, seed, -np.inf))


def random_contrast(image: Any, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """A contrast factor from a range: `tf.image.random_contrast(image, 0.2, 1.8)`."""
    return adjust_contrast(image, _between(lower, upper, seed))


def random_saturation(image: Any, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """A saturation factor from a range: `tf.image.random_saturation(image, 0.5, 1.5)`."""
    return adjust_saturation(image, _between(lower, upper, seed))


def random_hue(image: Any, max_delta: float, seed: int | None = None) -> Tensor:
    """Turns the hue by up to `max_delta` either way: `tf.image.random_hue(image, 0.2)`."""
    return adjust_hue(image, _between(-max_delta, max_delta, seed, -0.5))
