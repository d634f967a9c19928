"""Cropping, padding, flipping and turning, of one image or of a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.images.layout import Style
from feedline.images.pixels import paint
from feedline.tf1.graph import shapes
from feedline.tf1.graph.conversion import convert_to_tensor, integers
from feedline.tf1.graph.evaluate import Call
from feedline.tf1.graph.folding import static_value
from feedline.tf1.graph.nodes import Tensor, Trait, apply
from feedline.tf1.ops import arrays, indexing, random
from feedline.tf1.ops.painting import per_image, sizes_of, windows
from feedline.tf1.ops.random import Seed


def image_tensor(value: Any) -> Tensor:
    """An image or a batch. One of unknown rank is taken for an image."""
    x = convert_to_tensor(value)
    if x.dims is None:
        x.set_shape([None] * 3)
    if len(x.dims or ()) not in (3, 4):
        raise ValueError(f"'images' must have either 3 or 4 dimensions, but has shape {x.shape}.")
    return x


def resized(x: Tensor, height: Any, width: Any) -> shapes.Dims:
    dims: Any = x.dims
    return (*dims[:-3], height, width, dims[-1])


def _window(type: str, image: Any, size: list, offsets: list, corner: Callable) -> Tensor:
    """Cuts a window of `size` at `corner(own, size, offsets)`, with zeros outside the image."""
    x, params = image_tensor(image), [integers(value) for value in (*size, *offsets)]
    known = [static_value(param) for param in params[:2]]

    def check(sizes: list) -> None:
        if any(size is not None and size <= 0 for size in sizes):
            raise ValueError(f"target_height and target_width must be > 0, but they are {sizes}.")

    def views(own: np.ndarray, height: int, width: int, *at: int) -> np.ndarray:
        check([height, width])
        return windows(own, (height, width), corner(own, np.array([height, width]), np.array(at)))

    def kernel(column: Any, *numbers: int) -> Any:
        def write(images: Any, out: Any) -> None:
            paint(images, views(sizes_of(images), *numbers), Style(), out)

        return per_image(column, numbers[:2], x.dtype.numpy, write)

    def decode_window(files: Any, *numbers: int) -> Any:
        return x.op.kernel(files, views_of=lambda own: views(own, *numbers))

    check(known)
    result = apply(type, kernel, [x], x.dtype, resized(x, *known), None, params, Trait.RAGGED)
    if x.op.type in ("DecodeJpeg", "DecodePng"):
        result.op.offer(decode_window, [x], params, Trait.RAGGED)
    return result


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


def central_crop(image: Any, central_fraction: Any) -> Tensor:
    """The middle part of each side: `tf.image.central_crop(image, 0.875)`."""
    x = image_tensor(image)

    def margin(size: int, fraction: float) -> int:
        if not 0 < fraction <= 1:
            raise ValueError("central_fraction must be within (0, 1]")
        return int((size - size * fraction) / 2)

    def kernel(column: np.ndarray, share: float = central_fraction) -> np.ndarray:
        rows, columns = (slice(margin(n, share), n - margin(n, share)) for n in column.shape[-3:-1])
        return column[..., rows, columns, :]

    if isinstance(central_fraction, Tensor):
        dims = resized(x, None, None)
        return apply("CentralCrop", kernel, [x], x.dtype, dims, None, [central_fraction])
    margin(1, central_fraction)
    sizes = (n and n - 2 * margin(n, central_fraction) for n in (x.dims or ())[-3:-1])
    return apply("CentralCrop", kernel, [x], x.dtype, resized(x, *sizes))


def flip_left_right(image: Any) -> Tensor:
    """The mirror image: `tf.image.flip_left_right(image)`."""
    return arrays.reverse(image_tensor(image), [-2])


def flip_up_down(image: Any) -> Tensor:
    """The image upside down: `tf.image.flip_up_down(image)`."""
    return arrays.reverse(image_tensor(image), [-3])


def transpose_image(image: Any, name: str | None = None) -> Tensor:
    """Exchanges height and width: `tf.image.transpose_image(image)`."""
    x = image_tensor(image)
    return arrays.transpose(x, [1, 0, 2] if len(x.shape) == 3 else [0, 2, 1, 3], name)


def rot90(image: Any, k: Any = 1, name: str | None = None) -> Tensor:
    """`k` quarter turns anticlockwise: `tf.image.rot90(image, k=turns)`."""
    x, turns = image_tensor(image), integers(k)
    if turns.dims:
        raise ValueError(f"k must be a scalar, but has shape {turns.shape}.")
    sizes, known = x.shape.as_list()[-3:-1], static_value(turns)
    if known is None and sizes[0] != sizes[1]:
        sizes = [None, None]
    dims = resized(x, *sizes[:: -1 if (known or 0) % 2 else 1])
    return apply("Rot90", lambda c, k: np.rot90(c, k, (-3, -2)), [x], x.dtype, dims, name, [turns])


def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """`tf.random_crop`. As before 1.0, `size` may also leave out an image's channels."""
    x = convert_to_tensor(value)
    if isinstance(size, list | tuple) and len(size) == 2 and len(x.dims or ()) == 3:
        size = [*size, indexing.getitem(arrays.shape(x), 2)]
    return random.random_crop(x, size, seed, name)


def _random_flip(image: Any, axis: int, seed: int | None) -> Tensor:
    x, state = image_tensor(image), Seed(seed)

    def kernel(call: Call, column: np.ndarray) -> np.ndarray:
        chosen, result = state.of(call).random(column.shape[:-3]) < 0.5, column.copy()
        result[chosen] = np.flip(column[chosen], axis)
        return result

    return state.used_by(apply("RandomFlip", kernel, [x], x.dtype, x.dims, traits=Trait.STATEFUL))


def random_flip_left_right(image: Any, seed: int | None = None) -> Tensor:
    """Mirrors each image half of the time: `tf.image.random_flip_left_right(image)`."""
    return _random_flip(image, -2, seed)


def random_flip_up_down(image: Any, seed: int | None = None) -> Tensor:
    """Turns each image upside down half of the time: `tf.image.random_flip_up_down(image)`."""
    return _random_flip(image, -3, seed)
