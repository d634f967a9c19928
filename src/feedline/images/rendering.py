"""One pass over some rows of an origin, as the origin of the next."""

import numpy as np

from feedline.data.chunk import Errors
from feedline.errors import UsageError
from feedline.images import layout
from feedline.images.edits import NO_PROGRAMS
from feedline.images.erasing import Erasure
from feedline.images.forms import Form
from feedline.images.layout import Style
from feedline.images.origins import Counts, Origin, area
from feedline.images.pixels import Arrays, paint
from feedline.images.values import Values
from feedline.images.views import Pass

_MOST_HELD = 32 << 20  # Bytes between two passes, unless one image has more.


class Rendering(Origin):
    """A view of each row, written in one style."""

    def __init__(self, origin: Origin, rows: np.ndarray, step: Pass, values: Values) -> None:
        form, channels = origin.form, step.channels or origin.form.channels
        if len(step.fill) not in (1, channels):
            raise UsageError(f"fill={step.fill} does not fit {channels} channel(s).")
        planar = values.layout == "first" if values.layout else form.planar
        flat = form.flat and not planar and channels == 1
        self.form = Form(channels, values.dtype(form.dtype), flat, planar)
        self.origin, self._rows, self.sizes = origin, rows, step.sizes
        self._views, programs = step.table.T.copy(), NO_PROGRAMS
        if step.program:
            programs = np.array(step.program).transpose(2, 0, 1).copy()
            self._views[:, layout.PROGRAM] = np.arange(len(rows))
        reverse = values.reverse_channels and channels >= 3
        self._style = Style(
            step.antialias,
            step.fill,
            programs,
            values.standardize,
            reverse,
            values.scale,
            values.offset,
            step.across_first,
        )
        self._erasures = [Erasure.of(areas, fill, self.form) for areas, fill in step.erasures]
        self._passes_on = step.is_empty and values == Values() and origin.exact
        """Whether later passes can take their views straight from the origin."""

    def output_weights(self, rows: np.ndarray) -> np.ndarray:
        """The bytes that it takes to `render` each row."""
        own = area(self.sizes)[rows] * self.form.pixel_bytes
        return own + self.origin.weights(self._rows[rows])

    def render(self, rows: np.ndarray, out: Arrays, counts: Counts) -> Errors:
        errors = self.origin.paint(self._rows[rows], self._views[rows], self._style, out, counts)
        for erasure in self._erasures:
            erasure.apply(rows, out)
        return errors

    def weights(self, rows: np.ndarray) -> np.ndarray | int:
        if self._passes_on:
            return self.origin.weights(self._rows[rows])
        return self.output_weights(rows)

    def reserve(self, rows: np.ndarray, views: np.ndarray) -> np.ndarray:
        if self._passes_on:
            return self.origin.reserve(self._rows[rows], views)
        self.reserve_own(rows)
        return views

    def reserve_own(self, rows: np.ndarray) -> None:
        self._views[rows] = self.origin.reserve(self._rows[rows], self._views[rows])

    def source(self, rows: np.ndarray) -> tuple[Origin, np.ndarray]:
        return self.origin.source(self._rows[rows])

    def paint(
        self, rows: np.ndarray, views: np.ndarray, style: Style, out: Arrays, counts: Counts
    ) -> Errors:
        if self._passes_on:
            return self.origin.paint(self._rows[rows], views, style, out, counts)
        sizes = self.sizes[:, rows]
        if len(rows) > 1 and area(sizes).sum() * self.form.pixel_bytes > _MOST_HELD:
            half = len(rows) // 2
            errors = self.paint(rows[:half], views[:half], style, out[:half], counts)
            later = self.paint(rows[half:], views[half:], style, out[half:], counts)
            return errors | {half + place: error for place, error in later.items()}
        images = self.form.scratch(sizes)
        errors = self.render(rows, images, counts)
        if (channels := out[0].shape[2]) != self.form.channels:  # See `Pass.channels`.
            images = [np.broadcast_to(i[..., :1], (*i.shape[:2], channels)) for i in images]
        paint(images, views, style, out)
        return errors
