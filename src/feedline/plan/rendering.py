"""The kernel calls of a fused step, worked out for a chunk and made for any run of its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feedline._native.work import Call
from feedline.data.columns import Column
from feedline.errors import UsageError
from feedline.images import codecs as kernel
from feedline.images.layout import Style
from feedline.images.values import Values
from feedline.images.views import Pass
from feedline.plan.annotations import Errors
from feedline.plan.context import Context, Destination, anywhere
from feedline.plan.forms import Form


class Shortcut(NamedTuple):
    """How to fill an array with finished pixels, without any Python."""

    shape: tuple[int, ...]
    """Of one image."""
    form: Form
    call: Callable[[np.ndarray, int, int], Call]
    """Takes the form's view of the array, the first row, and a number of parts."""


@dataclass(slots=True)
class _Call:
    views: np.ndarray
    style: Style
    form: Form
    sizes: np.ndarray


class Rendering:
    """Takes `images` through the passes, and applies `values` in the last."""

    def __init__(
        self, images: Any, form: Form, passes: list[Pass], values: Values, seek: Any
    ) -> None:
        self._calls = []
        for step in passes:
            if len(step.fill) not in (1, form.channels):
                raise UsageError(f"fill={step.fill} does not fit {form.channels} channel(s).")
            geometry = step.method or "nearest", step.antialias, step.fill
            if step is passes[-1]:
                reverse = values.reverse_channels and form.channels >= 3
                style = Style(*geometry, values.standardize, reverse, values.scale, values.offset)
                planar = values.layout == "first" if values.layout else form.planar
                form = Form(
                    form.channels, values.dtype(form.dtype), form.flat and not planar, planar
                )
            else:
                style = Style(*geometry)
            self._calls.append(_Call(step.table.T.copy(), style, form, step.sizes))
        first = self._calls[0]
        self._source = kernel.Painting(images, first.views, first.style, first.form.dtype, seek)

    def run(
        self, rows: slice, name: str, destination: Destination, context: Context
    ) -> tuple[Column, Errors]:
        """The finished rows, and the errors by row of the chunk."""
        images = None
        for call in self._calls:
            to = destination if call is self._calls[-1] else anywhere
            column, out = call.form.allocate(call.sizes[:, rows], name, to, context)
            if images is None:
                errors, native, pillow = self._source.write(out, rows.start)
                context.counts["native"] += native
                context.counts["pillow"] += pillow
            else:
                kernel.render(images, call.views[rows], call.style, out)
            images = out
        return column, errors

    def shortcut(self) -> Shortcut | None:
        """For the native decoder's rows, if they all end alike and it can finish them at once."""
        first, call = self._calls[0], self._source.call
        each = first.form.common(first.sizes)
        return Shortcut(each, first.form, call) if call and each and len(self._calls) == 1 else None
