"""The fields of a chunk that follow its images through a run of geometry ops."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from feedline.data.chunk import Errors
from feedline.data.columns import Column
from feedline.images.column import Images
from feedline.images.marks import Boxes, Matrices, Points
from feedline.images.origins import Encoded
from feedline.images.padding import IGNORED, PaddedMasks
from feedline.images.values import Values
from feedline.images.views import Pass
from feedline.ops.facts import Facts
from feedline.plan import annotations

PICTURES = ("image", "mask", "depth")
"""The roles of fields that hold pixels."""
_MARKS: Mapping[str | None, Callable[[Column, str], Boxes | Points | Matrices]] = {
    "boxes": Boxes,
    "points": Points,
    "matrix": Matrices,
}


class Followers:
    """Marks are moved op by op, and pictures get the image's passes once those are known."""

    def __init__(
        self,
        columns: Mapping[str, Column],
        pictures: Mapping[str, Images],
        sizes: np.ndarray,
        facts: Facts,
    ) -> None:
        self._pictures, self._roles, self._filled = pictures, facts.roles, facts.filled
        self._factors: dict[str, np.ndarray] = {}
        self.dtypes = [images.origin.form.dtype for images in pictures.values()]
        self.errors: Errors = {}
        self.marks = {
            name: _MARKS[role](columns[name], name)
            for name, role in facts.roles.items()
            if role in _MARKS and name in columns
        }
        for marks in self.marks.values():
            if isinstance(marks, Boxes):
                marks.require_corners(None if facts.moved else sizes)
            self.errors |= marks.errors
        for name, images in pictures.items():
            if facts.roles[name] == "image":
                self._factors[name], errors = annotations.multiples(images, sizes, name)
            else:
                errors = annotations.mask_errors(images, sizes, name)
            self.errors |= errors

    def moved(self, passes: Sequence[Pass]) -> dict[str, Column]:
        changed = {name: marks.column() for name, marks in self.marks.items()}
        for name, images in self._pictures.items():
            for step in passes:
                images = self._then(name, images, step)
            changed[name] = images
        return changed

    def _then(self, name: str, images: Images, step: Pass) -> Images:
        if self._roles[name] == "image":
            return images.then(step.followed(step.fill, self._factors[name], False), Values())
        stated = 0 if self._roles[name] == "depth" else step.mask_fill
        own = step.followed((IGNORED if stated is None else stated,), 1, True)
        # In pixels that an earlier op may have padded, 255 says nothing about the stored mask.
        stored = not self._filled or isinstance(images.origin.source(images.rows)[0], Encoded)
        if stated is None and stored and (padded := step.padded()).any():
            return images.through(PaddedMasks(images.origin, images.rows, own, padded))
        return images.then(own, Values())
