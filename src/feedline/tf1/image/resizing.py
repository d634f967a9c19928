"""`resize_images`, with the sampling of TensorFlow 1."""

from collections.abc import Callable
from typing import Any

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.conversion import convert_to_tensor, integers
from feedline.tf1.graph.folding import static_value
from feedline.tf1.graph.nodes import Tensor, Trait, apply
from feedline.tf1.image import sampling
from feedline.tf1.image.geometry import image_tensor, pad_to_bounding_box, resized
from feedline.tf1.image.sampling import Grid
from feedline.tf1.ops import arrays, indexing, maths, reductions
from feedline.tf1.ops.painting import per_image


class ResizeMethod:
    """The methods by number: `tf.image.resize_images(x, size, ResizeMethod.NEAREST_NEIGHBOR)`."""

    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


_SAMPLERS = (sampling.bilinear, sampling.nearest, sampling.bicubic, sampling.area)


def _method(method: Any) -> int:
    names = [sampler.__name__ for sampler in _SAMPLERS]
    if (method := names.index(method) if method in names else method) not in range(len(names)):
        raise ValueError(f"Resize method is not implemented: {method!r}")
    return method


def _resize(x: Tensor, size: Any, method: int, grid: Grid, name: str | None) -> Tensor:
    size = integers(size)
    if not shapes.compatible(size.dims, (2,)):
        raise ValueError("'size' must be a 1-D Tensor of 2 elements: new_height, new_width")
    dtype = x.dtype if method == ResizeMethod.NEAREST_NEIGHBOR else dtypes.float32

    def write(images: Any, out: Any) -> None:
        for image, target in zip(images, out, strict=True):
            if not image.size:
                raise ValueError("input image must be of non-zero size")
            _SAMPLERS[method](image, target, grid)

    def kernel(column: Any, sizes: list[int]) -> Any:
        if min(sizes) <= 0:
            raise ValueError(f"output dimensions must be positive, but they are {sizes}")
        if all(grid):
            raise ValueError("If half_pixel_centers is True, align_corners must be False.")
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
    method = _method(method)
    own = list((image_tensor(x).dims or ())[-3:-1])
    if preserve_aspect_ratio:
        current = maths.to_float(indexing.getitem(arrays.shape(x), slice(-3, -1)))
        scale = reductions.reduce_min(maths.divide(maths.to_float(size), current))
        size = maths.to_int32(maths.round(maths.multiply(current, scale)))
    if None not in own and own == static_value(size):
        return x
    return _resize(x, size, method, Grid(bool(align_corners)), name)


def resize_image_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Tensor:
    """Fits the image into a size, centred among zeros: `resize_image_with_pad(x, 224, 224)`."""
    x, target = image_tensor(image), maths.to_float([target_height, target_width])
    own = maths.to_float(indexing.getitem(arrays.shape(x), slice(-3, -1)))
    fitted = maths.divide(own, reductions.reduce_max(maths.divide(own, target)))
    margins = maths.maximum(maths.to_int32(maths.floordiv(maths.subtract(target, fitted), 2.0)), 0)
    smaller = _resize(x, maths.to_int32(fitted), _method(method), Grid(bool(align_corners)), None)
    top, left = arrays.unstack(margins)
    return pad_to_bounding_box(smaller, top, left, target_height, target_width)


def _resizer(method: int, title: str) -> Callable[..., Tensor]:
    def op(
        images: Any,
        size: Any,
        align_corners: bool = False,
        name: str | None = None,
        half_pixel_centers: bool = False,
    ) -> Tensor:
        if half_pixel_centers and method == ResizeMethod.AREA:
            raise TypeError("resize_area does not take half_pixel_centers: it always uses them.")
        x = convert_to_tensor(images)
        x.set_shape([None] * 4)
        return _resize(x, size, method, Grid(bool(align_corners), bool(half_pixel_centers)), name)

    op.__doc__ = f"Resizes a batch by one method: `tf.image.resize_{title}(images, [32, 32])`."
    return op


resize_bilinear = _resizer(ResizeMethod.BILINEAR, "bilinear")
resize_nearest_neighbor = _resizer(ResizeMethod.NEAREST_NEIGHBOR, "nearest_neighbor")
resize_bicubic = _resizer(ResizeMethod.BICUBIC, "bicubic")
resize_area = _resizer(ResizeMethod.AREA, "area")
