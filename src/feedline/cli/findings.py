"""What `feedline check` finds: every sample is read in full, and the facts are compared."""

import hashlib
import os
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import feedline as fl
from feedline.cli import trial
from feedline.cli.source import first_sample, has_encoded_images
from feedline.dataset import tool_loader
from feedline.images.codecs import ImageInfo
from feedline.plan.annotations import other_size

Report = dict[str, Any]

_SMALLEST_SIDE = 16
_MOST_PIXELS = 25_000_000
_WIDEST_RATIO = 10
_ROUNDING = 0.1  # Pixels by which a box may pass the edge.
_SAME_FORMAT = {"MPO": "JPEG"}


class _Facts(NamedTuple):
    key: str
    labels: tuple[Any, ...]
    digest: bytes
    image: ImageInfo | None = None
    """None for records without an encoded image."""
    named: bool = False
    """Whether the key is the name of the image's own file."""
    remarks: tuple[tuple[str, str], ...] = ()
    """Each is one of `trial.REMARKS`, and the reason."""
    boxes: tuple[tuple[str, int, str], ...] = ()
    """For each odd box: the kind of finding, the box's place, and the reason."""


def examine(dataset: fl.Dataset, advance: Callable[[], None]) -> Report:
    """The report that `--json` prints. docs/cli.md describes it."""
    note = _note_image if has_encoded_images(first_sample(dataset)) else _note_record
    facts: list[_Facts] = []
    pixels: Counter[int] = Counter()
    with tool_loader(dataset.map(note)) as loader:
        for sample in loader:
            facts += sample["facts"]
            pixels.update(sample.get("pixels", {}))
            advance()

    kinds = ("unreadable", "missing", *trial.REMARKS, "boxes_outside", "boxes_without_area")
    found: Report = {kind: [] for kind in kinds}
    for error in loader.errors:
        kind = "missing" if _is_missing(error) else "unreadable"
        reason = error.reason.replace(f"{note.__name__} raised ", "", 1)
        found[kind].append({"key": error.key, "reason": reason})
    for fact in facts:
        for kind, reason in fact.remarks:
            found[kind].append({"key": fact.key, "reason": reason})
        for kind, place, reason in fact.boxes:
            found[kind].append({"key": fact.key, "box": place, "reason": reason})
    total = pixels.total()
    return {
        "version": 1,
        "readable": len(facts),
        **found,
        **_about_images(facts),
        **_about_labels(facts, dataset.classes),
        "mask_values": {
            str(value): {"pixels": count, "share": count / total}
            for value, count in sorted(pixels.items())
        },
    }


def _note_record(sample: dict[str, Any]) -> dict[str, Any]:
    digest = hashlib.sha256()
    for name in sorted(sample.keys() - {"key"}):
        value = sample[name]
        numbers = isinstance(value, np.ndarray) and value.dtype != object
        data = value.tobytes() if numbers else ascii(np.asarray(value, object).tolist()).encode()
        digest.update(len(data).to_bytes(8) + data)
    return {"facts": [_Facts(sample["key"], _labels(sample), digest.digest())]}


def _note_image(sample: dict[str, Any]) -> dict[str, Any]:
    """Only the facts are kept, so that a thread holds one file and its pixels at a time."""
    key, mask = sample["key"], sample.get("mask")
    data, image, remarks = trial.decode(sample["image"], key)
    pixels: dict[int, int] = {}
    if isinstance(mask, str | bytes):
        encoded, info, about_mask = trial.decode(mask, key, mask=True)
        remarks += about_mask
        if (info.height, info.width) != (image.height, image.width):
            raise other_size((image.height, image.width), (info.height, info.width))
        if not any(kind.startswith("needs_") for kind, _ in about_mask):
            pixels = _count_values(encoded)
    named, digest = isinstance(sample["image"], str), hashlib.sha256(data).digest()
    boxes = tuple(_odd_boxes(sample.get("boxes", ()), image))
    facts = _Facts(key, _labels(sample), digest, image, named, remarks, boxes)
    return {"facts": [facts], "pixels": pixels}


def _count_values(encoded: bytes) -> dict[int, int]:
    """How many pixels have each class number. A mask of fractions has none."""
    mask = fl.from_arrays(mask=[encoded]).map(fl.DecodeMask())[0]["mask"]
    if mask.dtype.kind not in "iu":
        return {}
    values, counts = np.unique(mask, return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def _odd_boxes(given: Any, image: ImageInfo) -> Iterator[tuple[str, int, str]]:
    boxes = np.asarray(given)
    if boxes.dtype.kind not in "iuf" or boxes.size % 4:
        return
    boxes = boxes.reshape(-1, 4).astype(np.float64)

    def outside(size: tuple[int, int]) -> np.ndarray:
        return ((boxes < -_ROUNDING) | (boxes > np.tile(size, 2) + _ROUNDING)).any(axis=1)

    # The boxes of a photo that EXIF turns may have been drawn either way up.
    stored = (image.width, image.height)
    sizes = [stored[::-1], stored] if image.orientation >= 5 else [stored]
    size = min(sizes, key=lambda size: outside(size).sum())
    flat = ~(boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    for kind, odd, words in (
        ("boxes_outside", outside(size), "reaches outside {}x{} (width x height).".format(*size)),
        ("boxes_without_area", flat, "has no area."),
    ):
        for place in np.flatnonzero(odd).tolist():
            yield kind, place, "({:g}, {:g}, {:g}, {:g}) ".format(*boxes[place]) + words


def _is_missing(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, FileNotFoundError) or _is_missing(error.__cause__)
    )


def _labels(sample: dict[str, Any]) -> tuple[Any, ...]:
    """The sample's classes: none for a measurement, and one a box for detection."""
    label = np.ravel(sample.get("label", ()))
    countable = label.dtype.kind in "iu" and (len(label) == 1 or "boxes" in sample)
    return tuple(label.tolist()) if countable else ()


def _about_images(facts: list[_Facts]) -> Report:
    from PIL import Image

    formats = Image.registered_extensions() | dict.fromkeys((".heic", ".heif", ".hif"), "HEIF")
    images = [(fact.key, fact.image) for fact in facts if fact.image]
    modes = Counter(image.mode for _, image in images)
    usual = "L" if 2 * modes["L"] > len(images) else "RGB"

    def misnamed(key: str, format: str) -> bool:
        claimed = formats.get(os.path.splitext(key)[1].lower(), format)
        return _SAME_FORMAT.get(claimed, claimed) != _SAME_FORMAT.get(format, format)

    def extreme(image: ImageInfo) -> bool:
        short, long = sorted((image.height, image.width))
        return short < _SMALLEST_SIDE or short * long > _MOST_PIXELS or long > _WIDEST_RATIO * short

    sides = {"height": [i.height for _, i in images], "width": [i.width for _, i in images]}
    return {
        "misnamed": [
            {"key": fact.key, "format": fact.image.format}
            for fact in facts
            if fact.image and fact.named and misnamed(fact.key, fact.image.format)
        ],
        "unusual_modes": [{"key": k, "mode": i.mode} for k, i in images if i.mode != usual],
        "rotated": [
            {"key": k, "orientation": i.orientation} for k, i in images if i.orientation > 1
        ],
        "extreme_sizes": [
            {"key": k, "height": i.height, "width": i.width} for k, i in images if extreme(i)
        ],
        "formats": dict(Counter(image.format for _, image in images).most_common()),
        "sizes": {
            side: {"min": min(values), "median": statistics.median_low(values), "max": max(values)}
            for side, values in sides.items()
            if values
        },
    }


def _about_labels(facts: list[_Facts], classes: Sequence[str] | None) -> Report:
    def name(label: int) -> str:
        return classes[label] if classes and 0 <= label < len(classes) else str(label)

    copies = Counter(fact.digest for fact in facts)
    groups = defaultdict(list)
    for fact in facts:
        if copies[fact.digest] > 1:
            groups[fact.digest].append(fact)
    report: Report = {"duplicates": [], "conflicting_duplicates": []}
    for group in groups.values():
        kind = "conflicting_duplicates" if len({f.labels for f in group}) > 1 else "duplicates"
        labels = [", ".join(map(name, fact.labels)) or None for fact in group]
        report[kind].append({"keys": [fact.key for fact in group], "labels": labels})

    counts = Counter(label for fact in facts for label in fact.labels)
    numbers = sorted({*counts, *range(len(classes or ()))})
    return report | {
        "empty_classes": [name(label) for label in numbers if not counts[label]],
        "classes": {name(label): counts[label] for label in numbers},
    }
