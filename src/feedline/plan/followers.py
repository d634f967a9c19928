"""The fields of a chunk that follow its images through a run of geometry ops."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from feedline.data.chunk import Errors
from feedline.data.columns import Column
from feedline.errors import UsageError
from feedline.images.column import Images
from feedline.images.marks import Boxes, Matrices, Points
from feedline.images.padding import IGNORED, PaddedMasks
from feedline.images.pixels import cast
from feedline.images.values import Values
from feedline.images.views import Pass
from feedline.ops.base import Op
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
        self._pictures, self._facts, self._keys = pictures, facts, columns["key"]
        self._unlinked = annotations.unlinked(columns, facts)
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

    def require_all(self, op: Op, sizes: np.ndarray) -> None:
        """Fails the rows in which `op`, on images of these sizes, would leave a field behind."""
        for name, own in self._unlinked.items():
            if own is None:
                rows = np.arange(len(self._keys))
            elif name in self._facts.apart and not (op.random or self._facts.drawn):
                continue  # Its own ops may well do the same.
            else:
                rows = np.flatnonzero((own == sizes).all(axis=1).any(axis=0))
            for row in rows.tolist():
                self.errors.setdefault(row, annotations.left_behind(self._keys[row], name, op))

    def moved(self, passes: Sequence[Pass]) -> dict[str, Column]:
        changed = {name: marks.column() for name, marks in self.marks.items()}
        for name, images in self._pictures.items():
            for step in passes:
                images = self._then(name, images, step)
            changed[name] = images
        return changed

    def _then(self, name: str, images: Images, step: Pass) -> Images:
        role, form = self._facts.roles[name], images.origin.form
        if role == "image":
            fill = step.fill if len(step.fill) == form.channels else (float(np.mean(step.fill)),)
            return images.then(step.followed(fill, self._factors[name], False), Values())
        stated = 0 if role == "depth" else step.mask_fill
        number = IGNORED if stated is None else stated
        own = step.followed((number,), 1, True)
        if form.dtype.kind != "f" and cast(np.array([number]), form.dtype)[0] != number:
            for row in np.flatnonzero(step.padded()).tolist():
                self.errors[row] = UsageError(
                    f'{self._keys[row]}: "{name}" is {form.dtype}, and so cannot be padded with '
                    f'{number}. Pass a mask_fill=, or put Cast("int64", field="{name}") first.'
                )
        elif stated is None and (padded := step.padded()).any():
            masks = PaddedMasks(images.origin, images.rows, own, padded, self._facts.moved)
            return images.through(masks)
        return images.then(own, Values())
