"""Resizing, cropping, padding and flipping, of one image or of a batch."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline import buffers
from feedline._native import tf1 as native
from feedline.formats import layout, pixels
from feedline.tf1 import arrays, dtypes, indexing, maths, shapes
from feedline.tf1.evaluate import LARGE, Call
from feedline.tf1.graph import Tensor, Trait, apply, convert_to_tensor, integers, static_value
from feedline.tf1.random import Seed


class ResizeMethod:
    """The methods by number: `tf.image.resize_images(x, size, ResizeMethod.NEAREST_NEIGHBOR)`."""

    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


def image_tensor(value: Any) -> Tensor:
    """An image or a batch. One of unknown rank is taken for an image."""
    x = convert_to_tensor(value)
    if x.dims is None:
        x.set_shape([None] * 3)
    if len(x.dims or ()) not in (3, 4):
        raise ValueError(f"'images' must have either 3 or 4 dimensions, but has shape {x.shape}.")
    return x


def per_image(
    column: Any, size: tuple | None, dtype: Any, write: Callable[[Any, Any], None]
) -> Any:
    """Makes room for results of `size`, and has `write(images, out)` fill it."""
    if isinstance(column, list):
        if column[0].ndim != 3 or len({row.shape[2:] for row in column}) > 1 or size is None:
            return [per_image(row[None], size, dtype, write)[0] for row in column]
        images, leading = column, (len(column),)
    else:
        images, leading = (
            column.reshape(math.prod(column.shape[:-3]), *column.shape[-3:]),
            column.shape[:-3],
        )
    shape = (*(size or column.shape[-3:-1]), column[0].shape[-1])
    if len(leading) == 1 and math.prod(shape) * np.dtype(dtype).itemsize >= LARGE:
        write(images, rows := [buffers.empty(shape, dtype) for _ in images])
        return rows
    write(images, out := buffers.empty((len(images), *shape), dtype))
    return out.reshape(*leading, *shape)


def windows(images: Any, size: Any, corner: Callable[[np.ndarray], Any]) -> np.ndarray:
    """Views that cut `size` out of each image, at the `corner` for its own size."""
    own = np.array([image.shape[:2] for image in images], np.int32).reshape(-1, 2)
    views = np.zeros((len(own), layout.VIEW_COLUMNS), np.int32)
    views[:, layout.HEIGHT : layout.WIDTH + 1] = own
    views[:, layout.SCALED_HEIGHT : layout.SCALED_WIDTH + 1] = own
    views[:, layout.OUT_TOP : layout.OUT_LEFT + 1] = corner(own)
    views[:, layout.OUT_HEIGHT : layout.OUT_WIDTH + 1] = size
    return views


def _resized(x: Tensor, height: Any, width: Any) -> shapes.Dims:
    dims: Any = x.dims
    return (*dims[:-3], height, width, dims[-1])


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

    dims = _resized(x, *(static_value(size) or [None, None]))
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


def _window(type: str, image: Any, size: list, offsets: list, corner: Callable) -> Tensor:
    """Cuts a window of `size` at `corner(own, size, offsets)`, with zeros outside the image."""
    x, params = image_tensor(image), [integers(value) for value in (*size, *offsets)]
    known = [static_value(param) for param in params[:2]]

    def check(sizes: list) -> None:
        if any(size is not None and size <= 0 for size in sizes):
            raise ValueError(f"target_height and target_width must be > 0, but they are {sizes}.")

    def kernel(column: Any, height: int, width: int, *at: int) -> Any:
        def write(images: Any, out: Any) -> None:
            views = windows(
                images,
                (height, width),
                lambda own: corner(own, np.array([height, width]), np.array(at)),
            )
            paint(images, views, layout.Style(), out)

        check([height, width])
        return per_image(column, (height, width), x.dtype.numpy, write)

    check(known)
    return apply(type, kernel, [x], x.dtype, _resized(x, *known), None, params, Trait.RAGGED)


def paint(images: Any, views: np.ndarray, style: layout.Style, out: Any) -> None:
    """The library's kernel, which takes four channels at a time."""
    if len(views) and (channels := images[0].shape[2]) <= 4:
        pixels.paint(images, views, style, out)
    elif len(views):
        for start in range(0, channels, 4):
            source, target = ([image[..., start : start + 4] for image in x] for x in (images, out))
            pixels.paint(source, views, style, target)


def resize_image_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    """Crops or pads with zeros around the centre: `resize_image_with_crop_or_pad(x, 208, 208)`."""

    def corner(own: np.ndarray, size: np.ndarray, _: np.ndarray) -> np.ndarray:
        return np.sign(own - size) * (np.abs(own - size) // 2)

    return _window("CropOrPad", image, [target_height, target_width], [], corner)


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The window at an offset: `tf.image.crop_to_bounding_box(image, 10, 10, 64, 64)`."""

    def corner(own: np.ndarray, size: np.ndarray, at: np.ndarray) -> np.ndarray:
        if (at < 0).any() or (at + size > own).any():
            raise ValueError(f"a window of {size} at {at} does not fit in an image of {own[0]}")
        return at

    return _window(
        "Crop", image, [target_height, target_width], [offset_height, offset_width], corner
    )


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The image at an offset among zeros: `tf.image.pad_to_bounding_box(image, 4, 4, 40, 40)`."""

    def corner(own: np.ndarray, size: np.ndarray, at: np.ndarray) -> np.ndarray:
        if (at < 0).any() or (at + own > size).any():
            raise ValueError(f"an image of {own[0]} at {at} does not fit in a size of {size}")
        return -at

    return _window(
        "Pad", image, [target_height, target_width], [offset_height, offset_width], corner
    )


def central_crop(image: Any, central_fraction: float) -> Tensor:
    """The middle part of each side: `tf.image.central_crop(image, 0.875)`."""
    if not 0 < central_fraction <= 1:
        raise ValueError("central_fraction must be within (0, 1]")
    x = image_tensor(image)

    def margin(size: int) -> int:
        return int((size - size * central_fraction) / 2)

    def kernel(column: np.ndarray) -> np.ndarray:
        rows, columns = (slice(margin(n), n - margin(n)) for n in column.shape[-3:-1])
        return column[..., rows, columns, :]

    sizes = (size and size - 2 * margin(size) for size in (x.dims or ())[-3:-1])
    return apply("CentralCrop", kernel, [x], x.dtype, _resized(x, *sizes))


def flip_left_right(image: Any) -> Tensor:
    """The mirror image: `tf.image.flip_left_right(image)`."""
    return arrays.reverse(image_tensor(image), [-2])


def flip_up_down(image: Any) -> Tensor:
    """The image upside down: `tf.image.flip_up_down(image)`."""
    return arrays.reverse(image_tensor(image), [-3])


def _random_flip(image: Any, axis: int, seed: int | None) -> Tensor:
    x, state = image_tensor(image), Seed(seed)

    def kernel(call: Call, column: np.ndarray) -> np.ndarray:
        chosen, result = state.of(call).random(column.shape[:-3]) < 0.5, column.copy()
        result[chosen] = np.flip(column[chosen], axis)
        return result

    return apply("RandomFlip", kernel, [x], x.dtype, x.dims, traits=Trait.STATEFUL)


def random_flip_left_right(image: Any, seed: int | None = None) -> Tensor:
    """Mirrors each image half of the time: `tf.image.random_flip_left_right(image)`."""
    return _random_flip(image, -2, seed)


def random_flip_up_down(image: Any, seed: int | None = None) -> Tensor:
    """Turns each image upside down half of the time: `tf.image.random_flip_up_down(image)`."""
    return _random_flip(image, -3, seed)
