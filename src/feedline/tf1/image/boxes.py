"""Ops on boxes, which are `[top, left, bottom, right]` as shares of the image's size."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import row_of
from feedline.tf1.graph.conversion import convert_to_tensor, integers, typed
from feedline.tf1.graph.evaluate import Call
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, apply
from feedline.tf1.ops.random import Seed

# The boxes take these in turn. Each is red, green, blue and alpha, in halves.
_COLOURS = np.array(
    [
        [int(digit) / 2 for digit in f"{colour}2"]
        for colour in ("220", "002", "200", "020", "101", "110", "100", "001", "022", "202")
    ]
)


class _Sample(NamedTuple):
    begin: Tensor
    size: Tensor
    bboxes: Tensor


def _window(
    height: int, width: int, aspect: float, areas: Sequence[float], draws: Sequence[float]
) -> list[int] | None:
    """A window of this width over height, or `None` if none has an area in range.

    It is its height that is uniform, and not its area. `draws` are three numbers in `[0, 1)`.
    """
    least, most = (float(np.float32(share) * width * height) for share in areas)
    tallest = min(round(math.sqrt(most / aspect)), height)
    if round(tallest * aspect) > width:
        tallest = int((width + 0.5) / aspect)
        tallest -= round(tallest * aspect) > width
    shortest = min(round(math.sqrt(least / aspect)), tallest)
    rows = shortest + int(draws[0] * (tallest - shortest + 1))
    rows += rows * round(rows * aspect) < least
    rows -= rows * round(rows * aspect) > most
    columns = round(rows * aspect)
    if not (least <= rows * columns <= most and 0 < rows <= height and 0 < columns <= width):
        return None
    # As in TensorFlow, a smaller window never touches the bottom or the right edge.
    top, left = int(draws[1] * (height - rows)), int(draws[2] * (width - columns))
    return [top, left, top + rows, left + columns]


def _covers(window: list[int], box: list[int], share: float) -> bool:
    rows, columns = (
        max(0, min(window[i + 2], box[i + 2]) - max(window[i], box[i])) for i in (0, 1)
    )
    area = (box[2] - box[0]) * (box[3] - box[1])
    return area >= 1 and float(np.float32(rows * columns / area)) >= share


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> _Sample:
    """A random window that covers a part of some box, or if none is found the whole image.

    Example:
        >>> begin, size, box = tf.image.sample_distorted_bounding_box(tf.shape(image), boxes)
        >>> window = tf.slice(image, begin, size)
    """
    sizes, boxes = integers(image_size), typed(bounding_boxes, dtypes.float32)
    shapes.merge(sizes.dims, (3,))
    shapes.merge(boxes.dims, (None, None, 4))
    aspects = (0.75, 1.33) if aspect_ratio_range is None else tuple(aspect_ratio_range)
    areas = (0.05, 1) if area_range is None else tuple(area_range)
    attempts = 100 if max_attempts is None else max_attempts
    state = Seed(((seed or 0) + ((seed2 or 0) << 32)) or None)

    def sample(rng: np.random.Generator, size: list, given: np.ndarray, share: float) -> list[int]:
        height, width, _ = size
        whole = [0, 0, height, width]
        if not ((given >= 0) & (given <= 1)).all():
            raise ValueError(f"All bounding box coordinates must be in [0.0, 1.0]: {given.ravel()}")
        if not (given.size or use_image_if_no_bounding_boxes):
            raise ValueError("No bounding boxes. Pass `use_image_if_no_bounding_boxes=True`.")
        scales = np.array([height, width] * 2, np.float32)
        objects = (given.reshape(-1, 4) * scales).astype(int).tolist()
        # Each sample takes as many numbers, so that two ops with one seed stay in step.
        for turn, *draws in map(np.ndarray.tolist, rng.random((attempts, 4))):
            window = _window(
                height, width, aspects[0] + turn * (aspects[1] - aspects[0]), areas, draws
            )
            if window and any(_covers(window, box, share) for box in objects or [whole]):
                return window
        return whole

    def kernel(call: Call, size_column: Any, box_column: Any, share: float) -> tuple:
        if min(*aspects, *areas, attempts) <= 0 or max(areas) > 1 or share < 0:
            raise ValueError(
                "aspect_ratio_range and max_attempts must be positive, area_range within (0, 1] "
                "and min_object_covered not negative"
            )
        own = np.array([row_of(size_column, row) for row in range(call.rows)])
        rows = enumerate(own.tolist())
        found = np.array([sample(state.of(call), n, row_of(box_column, i), share) for i, n in rows])
        begin, size = np.zeros_like(own), np.full_like(own, -1)
        begin[:, :2], size[:, :2] = found[:, :2], found[:, 2:] - found[:, :2]
        return begin, size, (found / np.tile(own[:, :2], 2)).astype(np.float32)[:, None, None]

    outputs = [(sizes.dtype, (3,)), (sizes.dtype, (3,)), (dtypes.float32, (1, 1, 4))]
    params, traits = [typed(min_object_covered, dtypes.float32)], Trait.STATEFUL | Trait.RAGGED
    op = Operation(
        "SampleDistortedBoundingBox", kernel, [sizes, boxes], outputs, params, traits, name
    )
    return _Sample(*map(state.used_by, op.outputs))


def draw_bounding_boxes(
    images: Any, boxes: Any, name: str | None = None, colors: Any = None
) -> Tensor:
    """A batch of float images with outlines: `tf.image.draw_bounding_boxes(images, boxes)`."""
    x = convert_to_tensor(images, dtype_hint=dtypes.float32)
    boxes = typed(boxes, dtypes.float32)
    if not x.dtype.is_floating:
        raise TypeError(f"draw_bounding_boxes takes floats, but got {x.dtype.name}.")
    dims = shapes.merge(x.dims, (None,) * 4)
    shapes.merge(boxes.dims, (dims and dims[0], None, 4))  # type: ignore[arg-type]

    def kernel(column: np.ndarray, places: np.ndarray, given: Any = None) -> np.ndarray:
        *leading, height, width, channels = column.shape
        shapes.merge(places.shape, (*leading, None, 4))
        if channels not in (1, 3, 4):
            raise ValueError("Channel depth should be either 1 (grey), 3 (RGB), or 4 (RGBA)")
        colours = np.array(given) if given else np.ones((1, 1)) if channels == 1 else _COLOURS
        corners = (places * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64)
        result = column.copy()
        for index in np.ndindex(corners.shape[:-1]):
            colour = colours[index[-1] % len(colours), :channels]
            _outline(result[index[:-1]], corners[index].tolist(), colour)
        return result

    params = [] if colors is None else [typed(colors, dtypes.float32)]
    return apply("DrawBoundingBoxes", kernel, [x, boxes], x.dtype, dims, name, params)


def _outline(image: np.ndarray, corners: list[int], colour: Any) -> None:
    """Draws those sides that lie inside the image."""
    top, left, bottom, right = corners
    if max(top, 0) <= bottom and max(left, 0) <= right:
        rows, columns = slice(max(top, 0), bottom + 1), slice(max(left, 0), right + 1)
        image[[row for row in (top, bottom) if 0 <= row < image.shape[0]], columns] = colour
        image[rows, [column for column in (left, right) if 0 <= column < image.shape[1]]] = colour
