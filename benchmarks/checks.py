"""Refuses a batch that is not what its recipe asks for."""

from typing import Any

import numpy as np

from .recipes import BOXES, CLASSES, OUTPUTS, SEGMENTS, SMOOTHING, VOID, Output
from .workloads import Job


def check(job: Job, *fields: Any) -> None:
    output = OUTPUTS[job.recipe]
    lengths = [len(np.asarray(fields[0])), *map(len, fields[1:])]
    if set(lengths) != {job.batch}:
        raise ValueError(f"the fields have {lengths} rows, not {job.batch}")
    count = 2 if output.targets == "boxes" else 1
    views = [view for field in fields[:-count] for view in _views(np.asarray(field))]

    shapes = [view.shape[1:] for view in views]
    first = output.shapes[0]
    turned = [first[-1:] + first[:-1]]  # Channels that come last may come first instead.
    if shapes != list(output.shapes) and not (first[-1:] == (3,) and shapes == turned):
        raise ValueError(f"samples have shapes {shapes}, not {list(output.shapes)}")
    for view in views:
        _values(view, output)
    if len({view[0].tobytes() for view in views}) < len(views):
        raise ValueError("two views of a photo are the same")
    if job.recipe == "crop":
        rows = views[0].reshape(job.batch, -1)
        if abs(rows.mean(1)).max() > 0.01 or abs(np.median(rows.std(1)) - 1) > 0.01:
            raise ValueError("images are not standardised")
    if output.targets:
        _TARGETS[output.targets](output, *fields[-count:])


def _views(values: np.ndarray) -> list[np.ndarray]:
    """Views of a photo come as a field each, or stacked after the batch's axis."""
    return list(values.swapaxes(0, 1)) if values.ndim == 5 else [values]


def _values(values: np.ndarray, output: Output) -> None:
    if values.dtype != output.dtype:
        raise ValueError(f"values are {values.dtype}, not {output.dtype}")
    least, most, low, high = values.min(), values.max(), output.low, output.high
    if not low - 1e-3 <= least <= most <= high + 1e-3:
        raise ValueError(f"values span {least} to {most}, outside {low} to {high}")
    if most - least < output.spread or low < 0 <= least:
        raise ValueError(f"values span only {least} to {most} of {low} to {high}")


def _whole(name: str, values: np.ndarray, allowed: Any) -> None:
    if values.dtype.kind not in "iu" or not np.isin(values, allowed).all():
        raise ValueError(f"{name} are {values.dtype} from {values.min()} to {values.max()}")


def _labels(output: Output, labels: Any) -> None:
    labels = np.asarray(labels)
    _whole("labels", labels, (0, 1))  # The photos lie in two class folders.
    if labels.ndim != 1:
        raise ValueError(f"labels have shape {labels.shape}")


def _mixed_labels(output: Output, labels: Any) -> None:
    labels = np.asarray(labels)
    if labels.dtype != np.float32 or labels.shape[1:] != (CLASSES,):
        raise ValueError(f"labels are {labels.dtype} {labels.shape}")
    if not np.allclose(labels.sum(1), 1, atol=1e-4):
        raise ValueError("labels do not add up to 1")
    if not np.allclose(labels[:, 2:], SMOOTHING / CLASSES):
        raise ValueError("labels are not smoothed")


def _boxes(output: Output, boxes: Any, labels: Any) -> None:
    for corners, classes in zip(boxes, labels, strict=True):
        corners = np.asarray(corners)
        if corners.dtype != np.float32 or corners.shape != (len(classes), 4):
            raise ValueError(f"boxes are {corners.dtype} {corners.shape} for {len(classes)} labels")
    corners = np.concatenate(boxes)
    if not BOXES / 2 < len(corners) / len(boxes) <= BOXES:
        raise ValueError(f"{len(boxes)} photos have {len(corners)} boxes")
    if not ((corners >= 0) & (corners <= output.shapes[0][-1])).all():
        raise ValueError("a box lies outside its image")
    if (corners[:, 2:] - corners[:, :2]).min() < 1 - 1e-3:
        raise ValueError("a box is under a pixel wide or tall")
    _whole("labels", np.concatenate(labels), range(BOXES))


def _masks(output: Output, masks: Any) -> None:
    masks = np.asarray(masks)
    if masks.shape[1:] != output.shapes[0][1:]:
        raise ValueError(f"masks have shape {masks.shape[1:]}")
    _whole("masks", masks, (0, *SEGMENTS, VOID))
    if not np.isin(SEGMENTS, masks).all():
        raise ValueError("the masks lack a class")


_TARGETS = {"labels": _labels, "mixed labels": _mixed_labels, "boxes": _boxes, "masks": _masks}
