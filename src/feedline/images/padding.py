"""Refuses to pad a mask with 255 by default, where 255 is its foreground."""

from collections import Counter

import numpy as np

from feedline.data.chunk import Errors
from feedline.errors import DataError
from feedline.images import layout
from feedline.images.codecs import describe_image
from feedline.images.layout import Style
from feedline.images.origins import Counts, Encoded, Origin
from feedline.images.pixels import Arrays
from feedline.images.rendering import Rendering
from feedline.images.values import Values
from feedline.images.views import Pass

IGNORED = 255
_GRID = 16  # Most masks show another class on a grid this coarse, and are not looked at again.


class PaddedMasks(Rendering):
    def __init__(
        self, origin: Origin, rows: np.ndarray, step: Pass, padded: np.ndarray, moved: bool
    ) -> None:
        super().__init__(origin, rows, step, Values())
        self._padded, self._moved = padded, moved

    def render(self, rows: np.ndarray, out: Arrays, counts: Counts) -> Errors:
        errors = super().render(rows, out, counts)
        doubtful = self._padded[rows]
        if isinstance(out, np.ndarray):
            doubtful &= _is_binary(out[:, ::_GRID, ::_GRID])
        for place in doubtful.nonzero()[0].tolist():
            if place in errors or not _is_binary(out[place][None]):
                continue
            if self._foreground_is_ignored(rows[place : place + 1]):
                errors[place] = DataError(
                    "the mask holds only 0 and 255, so padding it with 255 would add foreground. "
                    "Pass DecodeMask(values={0: 0, 255: 1}), or give the op that pads a mask_fill=."
                )
        return errors

    def _foreground_is_ignored(self, row: np.ndarray) -> bool:
        source, row = self.source(row)
        if isinstance(source, Encoded) and (
            source.decoding.values or _has_palette(source, int(row[0]))
        ):
            return False
        whole = source.form.scratch(sizes := source.sizes[:, row])
        failed = source.paint(row, layout.whole_views(sizes).T, Style(), whole, Counter())
        if failed or not (_is_binary(whole[0][None]) and whole[0].any()):
            return False
        # An earlier op may have padded a mask of only background, which is then one convex piece.
        empty = whole[0][..., 0] == 0
        edges = [
            np.diff(empty, axis=axis, prepend=False, append=False).sum(axis) for axis in (0, 1)
        ]
        return isinstance(source, Encoded) or not self._moved or max(map(np.max, edges)) > 2


def _is_binary(masks: np.ndarray) -> np.ndarray:
    """For each of a stack."""
    plain = (masks == 0) | (masks == np.int16(IGNORED))
    return plain.all(axis=(1, 2, 3))


def _has_palette(source: Encoded, row: int) -> bool:
    held = source.files.held.get(row)
    return (held or describe_image(source.files.contents[row])).mode in ("P", "PA")
