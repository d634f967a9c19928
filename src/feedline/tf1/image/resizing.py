"""`resize_images`, with the sampling of TensorFlow 1."""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedline._native import tf1 as native
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.nodes import Tensor, Trait, apply, convert_to_tensor, integers, static_value
from feedline.tf1.image.geometry import image_tensor, resized
from feedline.tf1.ops import arrays, indexing, maths
from feedline.tf1.ops.painting import per_image


class ResizeMethod:
    """The methods by number: `tf.image.resize_images(x, size, ResizeMethod.NEAREST_NEIGHBOR)`."""

    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


def _positions(source: int, target: int, align: bool) -> tuple[np.ndarray, np.float32]:
    """Where each output samples the input, with no half-pixel offset, and the step between them."""
    less = bool(align and target > 1)
    scale = np.float32(source - less) / np.float32(target - less)
    return np.arange(target, dtype=np.float32) * scale, scale


def _nearest(source: int, target: int, align: bool) -> np.ndarray:
    at = _positions(source, target, align)[0].astype(np.float64)
    return np.minimum((at + 0.5 * bool(align)).astype(int), source - 1)


def _bicubic(at: np.ndarray, scale: np.float32) -> tuple[np.ndarray, np.ndarray]:
    taps, a = np.arange(-1, 3), -0.75
    x = np.abs(np.rint(at % 1 * 1024)[:, None] / 1024 - taps)
    weights = np.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4))
    return at.astype(int)[:, None] + taps, weights


def _area(at: np.ndarray, scale: np.float32) -> tuple[np.ndarray, np.ndarray]:
    scale = scale or np.float32(1)  # It is 0 where a single pixel's corners are aligned.
    taps, end = at.astype(int)[:, None] + np.arange(int(scale) + 2), at + scale
    return taps, (np.minimum(taps + 1, end[:, None]) - np.maximum(taps, at[:, None])).clip(
        0
    ) / scale


def _resample(image: np.ndarray, out: np.ndarray, method: int, align: bool) -> None:
    if method == ResizeMethod.BILINEAR:
        source = np.require(image, np.uint8 if image.dtype == np.uint8 else np.float32, ["C", "A"])
        native.resize_bilinear(source, out, bool(align))
        return
    for axis in (0, 1):
        before, after = image.shape[axis], out.shape[axis]
        if method == ResizeMethod.NEAREST_NEIGHBOR:
            image = image.take(_nearest(before, after, align), axis)
            continue
        taps, weights = (_area if method == ResizeMethod.AREA else _bicubic)(
            *_positions(before, after, align)
        )
        weights = weights.astype(np.float32).reshape(after, -1, *[1] * (2 - axis))
        image = (image.take(taps, axis, mode="clip") * weights).sum(axis + 1)
    out[...] = image


def _resize(x: Tensor, size: Any, method: int, align: bool, name: str | None) -> Tensor:
    size = integers(size)
    if not shapes.compatible(size.dims, (2,)):
        raise ValueError("'size' must be a 1-D Tensor of 2 elements: new_height, new_width")
    dtype = x.dtype if method == ResizeMethod.NEAREST_NEIGHBOR else dtypes.float32

    def write(images: Any, out: Any) -> None:
        for image, target in zip(images, out, strict=True):
            if not image.size:
                raise ValueError("input image must be of non-zero size")
            _resample(image, target, method, align)

    def kernel(column: Any, sizes: list[int]) -> Any:
        if min(sizes) <= 0:
            raise ValueError(f"output dimensions must be positive, but they are {sizes}")
        return per_image(column, tuple(sizes), dtype.numpy, write)

    dims = resized(x, *(static_value(size) or [None, None]))
    return apply("Resize", kernel, [x], dtype, dims, name, [size], Trait.RAGGED)


def resize_images(images: Any, size: Any = None, *args: Any, **options: Any) -> Tensor:
    """Resizes with no half-pixel offset and no antialiasing: `resize_images(image, [200, 200])`.

    `method`, `align_corners`, `preserve_aspect_ratio` and `name` follow. As before TensorFlow 1.0,
    the size may also be two arguments, `new_height` and `new_width`.
    """
    if size is None or convert_to_tensor(size).dims == ():
        height = options.pop("new_height") if size is None else size
        width, *args = args or [options.pop("new_width", None)]  # type: ignore[assignment]
        if width is None:
            raise ValueError("'size' must be a 1-D Tensor of 2 elements: new_height, new_width")
        size = [height, width]
    return _resize_images(convert_to_tensor(images), integers(size), *args, **options)


def _resize_images(
    x: Tensor,
    size: Tensor,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    if x.dims is None:
        raise ValueError("'images' contains no shape. Call `set_shape([None, None, 3])` first.")
    names = ["bilinear", "nearest", "bicubic", "area"]
    if (method := names.index(method) if method in names else method) not in range(4):
        raise ValueError(f"Resize method is not implemented: {method!r}")
    own = list((image_tensor(x).dims or ())[-3:-1])
    if preserve_aspect_ratio:
        current = maths.to_float(indexing.getitem(arrays.shape(x), slice(-3, -1)))
        scale = maths.reduce_min(maths.divide(maths.to_float(size), current))
        size = maths.to_int32(maths.round(maths.multiply(current, scale)))
    if None not in own and own == static_value(size):
        return x
    return _resize(x, size, method, align_corners, name)


def _resizer(method: int, title: str) -> Callable[..., Tensor]:
    def op(images: Any, size: Any, align_corners: bool = False, name: str | None = None) -> Tensor:
        x = convert_to_tensor(images)
        x.set_shape([None] * 4)
        return _resize(x, size, method, align_corners, name)

    op.__doc__ = f"Resizes a batch by one method: `tf.image.resize_{title}(images, [32, 32])`."
    return op


resize_bilinear = _resizer(ResizeMethod.BILINEAR, "bilinear")
resize_nearest_neighbor = _resizer(ResizeMethod.NEAREST_NEIGHBOR, "nearest_neighbor")
resize_bicubic = _resizer(ResizeMethod.BICUBIC, "bicubic")
resize_area = _resizer(ResizeMethod.AREA, "area")
