"""The fused step: decode, geometry and value ops on one field, as one call of the kernel."""

import warnings
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.columns import Column
from feedline.errors import UsageError
from feedline.images import codecs as kernel
from feedline.images.layout import Style
from feedline.images.pixels import cast
from feedline.images.values import Layout, Values
from feedline.images.views import Pass, Views
from feedline.ops.base import GeometryOp, Op
from feedline.ops.decode import Decode, DecodeMask
from feedline.order.randomness import ChunkRandom
from feedline.plan import annotations, forms, stages
from feedline.plan.annotations import Errors
from feedline.plan.context import Context, anywhere
from feedline.plan.decoding import open_column
from feedline.plan.forms import Form
from feedline.plan.rendering import Rendering


class Prepared(NamedTuple):
    """A chunk that lacks only its pixels."""

    chunk: Chunk
    finish: Callable[[Chunk, slice, Context], Chunk]
    """Given those rows of `chunk`, or `chunk` itself, adds their pixels in place."""
    rendering: Rendering
    unusual: Collection[int]
    """The rows that have failed, or that Pillow decodes."""


@dataclass
class FusedStage(stages.Stage):
    """The planner fills this in, op by op."""

    name: str
    target: str
    """The field."""
    layout: Layout | None = None
    """The input's layout as far as the steps tell. It decides where the shape does not."""
    ops: list[Op] = field(default_factory=list)
    decode: Decode | DecodeMask | None = None
    geometry: list[tuple[GeometryOp, int]] = field(default_factory=list)
    """With each op's rank among the random ones."""
    values: Values = field(default_factory=Values)
    expects_unit_range: bool = False
    final: bool = False
    """No later stage changes the field, so it can be written straight into the batch."""

    def explain(self) -> str:
        return "fused native step: " + " -> ".join(map(str, self.ops))

    def __call__(self, chunk: Chunk, context: Context) -> Chunk:
        column = stages.column(chunk, self.target, self.ops[0])
        inputs = [] if self.decode else [(column, self.layout)]
        if self.geometry and self.target == "image" and "mask" in chunk.columns:
            inputs.append((chunk.columns["mask"], None))
        kinds = [[forms.kind(v, hint) for v in c] for c, hint in inputs if isinstance(c, list)]
        if kinds and len(set(rows := list(zip(*kinds, strict=True)))) > 1:
            return self._by_kind(chunk, context, rows)
        return self._run(chunk, context)

    def _by_kind(self, chunk: Chunk, context: Context, kinds: Sequence[Hashable]) -> Chunk:
        """One kernel call takes one dtype and channel count, so unlike rows go separately."""
        numbers: dict[Hashable, int] = {}
        groups = np.full(len(chunk), -1)
        groups[chunk.good_slots()] = [numbers.setdefault(kind, len(numbers)) for kind in kinds]

        def run(group: int, slots: np.ndarray) -> Chunk:
            part = chunk.take(slots)
            try:
                return part if group < 0 else self._run(part, context.part(context.draws[slots]))
            except UsageError as error:
                return part.refuse(error)

        return Chunk.grouped(groups, run)

    def prepare(self, chunk: Chunk, context: Context) -> Prepared | None:
        """Does all that comes before the decoder, if the rows can then be finished in runs."""
        if chunk.failures or "mask" in chunk.columns:
            return None
        stages.column(chunk, self.target, self.ops[0])
        return self._describe(chunk, context)

    def _run(self, chunk: Chunk, context: Context) -> Chunk:
        column = chunk.columns[self.target]
        if self.decode or self._is_image(column[0], chunk):
            prepared = self._describe(chunk, context)
            return prepared.finish(prepared.chunk, slice(0, chunk.rows), context)
        return Chunk(chunk.columns | {self.target: self._in_numpy(column, chunk)}, chunk.failures)

    def _describe(self, chunk: Chunk, context: Context) -> Prepared:
        """Works out what to take from each image. No pixel is touched yet."""
        columns = dict(chunk.columns)
        column = columns[self.target]
        annotated = self.target == "image" and ("mask" in columns or "boxes" in columns)
        masked = annotated and "mask" in columns
        errors: Errors = {}
        seek = None
        if self.decode:
            encoded = open_column(self.decode, column, chunk, context)
            images, errors = encoded.opened, encoded.named(encoded.errors, chunk)
            sizes, form = images.sizes.T, Form(images.channels, images.dtype, images.decoding.mask)
            context.counts["encoded"] = 0 if masked else context.counts["bytes"] - encoded.spare
            if context.seek is not None:
                seek = context.seek, encoded.identities(self.target)
            if annotated and isinstance(self.decode, Decode) and self.decode.orient is None:
                errors = annotations.rotated_errors(images.rotated) | errors
        else:
            images, sizes, form = forms.examine(column, self.layout)
        self._check_values(form.channels, form.dtype, chunk)

        views = Views([Pass.whole(sizes)])
        if masked and (self.decode or self.geometry):
            errors = annotations.check_masks(columns["mask"], sizes) | errors
        if annotated and "boxes" in columns and self.geometry:
            views.boxes, failed = annotations.gather_boxes(columns["boxes"], sizes)
            errors = failed | errors
        draws = context.row_draws(chunk)
        for op, rank in self.geometry:
            op.apply(views, ChunkRandom(draws, rank))
        rendering = Rendering(images, form, views.passes, self.values, seek)
        if views.boxes:
            columns["boxes"] = annotations.scatter_boxes(views.boxes, chunk.rows)
        columns[self.target] = []
        narrows = self.decode and form.flat and not self.values.sums and not self.values.cast

        def finish(part: Chunk, rows: slice, context: Context) -> Chunk:
            destination = context.destination if self.final and not chunk.failures else anywhere
            pixels, failed = rendering.run(rows, self.target, destination, context)
            if failed or errors:
                failed = (encoded.named(failed, chunk) if self.decode else failed) | errors
                inside = range(rows.start, rows.stop)
                failed = {row - rows.start: e for row, e in failed.items() if row in inside}
            part.columns[self.target] = _narrowed(pixels, images.dtypes) if narrows else pixels
            if masked and self.geometry:
                annotations.require_decoded_masks(chunk, self.geometry[0][0])
                part.columns["mask"] = self._follow(chunk, views, failed, context)
            return part.fail(failed) if failed else part

        unusual = {*errors, *images.pictures} if self.decode else errors
        return Prepared(Chunk(columns, chunk.failures), finish, rendering, unusual)

    def _follow(self, chunk: Chunk, views: Views, errors: Errors, context: Context) -> Column:
        """The masks, through the same passes as their images."""
        masks = chunk.columns["mask"]
        self._is_image(masks[0], chunk, "mask")
        images, _, form = forms.examine(masks, None)
        images = list(images) if errors else images
        for row in errors:  # A failed row's view may not fit its mask.
            top, left, height, width = views.passes[0].table[:4, row].tolist()
            images[row] = np.zeros((top + height, left + width, form.channels), form.dtype)
        for step in views.passes:
            masks, out = form.allocate(step.sizes, "mask", anywhere, context)
            style = Style("nearest", fill=(step.mask_fill,))
            kernel.render(images, step.table.T.copy(), style, out)
            images = out
        return masks

    def _is_image(self, value: Any, chunk: Chunk, name: str | None = None) -> bool:
        """Whether the kernel can take rows like this one. Geometry ops need that it can."""
        where = f'{chunk.columns["key"][0]}: "{name or self.target}"'
        array = None if annotations.is_encoded(value) else np.asarray(value)
        if array is None or array.dtype.kind not in "biuf":
            raise UsageError(
                f"{where} holds {type(value).__name__}, but {self.ops[0]} needs numbers. "
                "If it is an image, put Decode() first."
            )
        shape, planar = array.shape, forms.is_planar(array.shape, None if name else self.layout)
        fits = array.size > 0 and (
            array.ndim == 2
            or (array.ndim == 3 and shape[0 if planar else 2] <= forms.MOST_CHANNELS)
        )
        if not self.geometry:
            return fits and (array.ndim == 3 or len(self.values.scale + self.values.offset) == 2)
        moved_last = not name and self.ops[0] is not self.geometry[0][0]
        if not fits or (planar and not moved_last):
            raise UsageError(
                f"{where} has the shape {shape}, but {self.geometry[0][0]} takes [height, width] "
                "or [height, width, 1 to 4]. If its channels come first, put ChannelsLast() "
                "before that op."
            )
        return True

    def _check_values(self, channels: int, dtype: np.dtype, chunk: Chunk) -> None:
        count = max(len(self.values.scale), len(self.values.offset))
        if count not in (1, channels):
            raise UsageError(
                f'{chunk.columns["key"][0]}: "{self.target}" has {channels} channel(s), but '
                f"{' -> '.join(map(str, self.ops))} gives values for {count}."
            )
        if self.expects_unit_range and dtype == np.uint8:
            self.expects_unit_range = False
            warnings.warn(
                "Normalize has a mean and std for values in 0..1, but the pixels are uint8, "
                "0..255. Put Rescale(1 / 255) before it.",
                stacklevel=1,
            )

    def _in_numpy(self, column: Column, chunk: Chunk) -> Column:
        """Value ops on what is no image: numbers, vectors, or more than four channels."""
        if isinstance(column, list):
            return [self._in_numpy(np.asarray(value)[None], chunk)[0] for value in column]
        values, array = self.values, np.asarray(column)
        if values.layout and array.ndim < 4:
            raise UsageError(
                f'{chunk.columns["key"][0]}: "{self.target}" has the shape {array.shape[1:]}, '
                "so it has no channels to move."
            )
        planar = forms.is_planar(array.shape[1:], self.layout)
        array = np.moveaxis(array, 1, -1) if planar else array
        channels = array.shape[-1] if array.ndim > 1 else 1
        self._check_values(channels, array.dtype, chunk)
        if values.standardize and array.ndim == 1:
            raise UsageError(
                f"{chunk.columns['key'][0]}: Standardize works within each sample, so it would "
                f'make the one number in "{self.target}" 0. Use Normalize(mean, std).'
            )
        if values.standardize and array.size:
            axes, floor = tuple(range(1, array.ndim)), array[0].size ** -0.5
            array = array - array.mean(axes, np.float64, keepdims=True)
            array = array / np.maximum(array.std(axes, keepdims=True), floor)
        if values.reverse_channels and channels >= 3:
            array = array[..., [2, 1, 0, *range(3, channels)]]
        if values.sums:
            array = (array * np.array(values.scale) + np.array(values.offset)).astype(np.float32)
        if values.layout == "first" or (planar and not values.layout):
            array = np.moveaxis(array, -1, 1)
        return np.ascontiguousarray(cast(array, values.dtype(array.dtype)))


def _narrowed(masks: Column, dtypes: Sequence[Any]) -> Column:
    """Each mask in its own dtype, so that it does not depend on the others in its chunk."""
    if len(set(dtypes)) == 1:
        return masks
    return [mask.astype(dtype, copy=False) for mask, dtype in zip(masks, dtypes, strict=True)]
