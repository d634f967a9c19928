"""The stage for a run of ops on images. It adds passes to a lazy column, and touches no pixel."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from feedline.data.chunk import Chunk, Errors, group_slots
from feedline.data.columns import Column
from feedline.errors import UsageError
from feedline.images import files, forms
from feedline.images.column import Images
from feedline.images.forms import Form
from feedline.images.layout import MOST_CHANNELS
from feedline.images.origins import Decoded, Encoded
from feedline.images.values import Values
from feedline.images.views import Pass, Views
from feedline.ops.base import FOLLOWERS, DecodeOp, Fusion
from feedline.ops.decode import Decode
from feedline.order.randomness import ChunkRandom
from feedline.plan import annotations, stages
from feedline.plan.context import Context


class ImageStage(stages.Stage):
    def __init__(self, fusion: Fusion) -> None:
        self.fusion, self.field, self.decodes = fusion, fusion.field, fusion.decode is not None
        self.name = f"{'decode' if self.decodes else 'transform'} {self.field}"
        self.writes = frozenset().union(*(op.writes for op in fusion.ops))
        self._moves = self.field == "image" and bool(fusion.geometry)
        """Whether masks and boxes have to follow."""

    def explain(self) -> str:
        return "fused native step: " + " -> ".join(map(str, self.fusion.ops))

    def needs_pixels(self, chunk: Chunk) -> bool:
        # Only so that a second decoding can say what the field holds.
        return self.decodes and type(chunk.columns.get(self.field)) is Images

    def apply(self, chunk: Chunk, draws: np.ndarray, context: Context) -> Chunk:
        stages.column(chunk, self.field, self.fusion.ops[0])
        if self.fusion.decode:
            chunk = self._probe(self.fusion.decode, chunk, context)
        for name in (self.field, "mask") if self._moves else (self.field,):
            column = chunk.columns.get(name)
            if isinstance(column, list) and any(map(forms.is_pillow, column)):
                chunk = chunk.replacing({name: [forms.from_pillow(v, name) for v in column]})
        groups = _kinds(chunk.columns[self.field], self.fusion.layout)
        if self._moves and "mask" in chunk.columns:
            groups = groups * (chunk.rows + 1) + _kinds(chunk.columns["mask"], None)
        return self._in_groups(chunk, draws, context, groups)

    def _probe(self, op: DecodeOp, chunk: Chunk, context: Context) -> Chunk:
        """Puts a lazy column in place of the paths or bytes."""
        columns = chunk.columns
        with context.timing("read"):
            opened = files.open_column(columns[op.field], columns["key"], op.field, context.folder)
        seek = None if context.seek is None else (context.seek, opened.identities(op.field))
        encoded = Encoded(opened, columns["key"], op.decoding, seek)
        errors: Errors = {}
        if op.field == "image" and "mask" in columns:
            errors |= annotations.mask_errors(columns["mask"], encoded.sizes)
        if op.field == "image" and op.doubts_rotation and FOLLOWERS & columns.keys():
            errors |= annotations.rotated_errors(encoded.headers.rotated)
        changed: dict[str, Column] = {op.field: Images.of(self.name, encoded)}
        if isinstance(op, Decode) and op.size_field:
            changed[op.size_field] = encoded.sizes.T.astype(np.int64, order="C")
        return chunk.replacing(changed).fail(errors | encoded.errors)

    def _in_groups(self, chunk: Chunk, draws: np.ndarray, context: Context, groups: Any) -> Chunk:
        """One pass takes one kind of image, so rows with different numbers go separately."""
        if isinstance(groups, int) or (groups == groups[:1]).all():
            try:
                return self._add_passes(chunk, draws, context) if chunk.rows else chunk
            except UsageError as error:
                return chunk.refuse(error)
        slots = list(group_slots(chunk.by_slot(groups, -1)).values())
        parts = [self._in_groups(chunk.take(each), draws[each], context, 0) for each in slots]
        if len({type(part.columns[self.field]) is Images for part in parts if part.rows}) > 1:
            parts = [stages.render(part, context) for part in parts]
        return Chunk.merge(parts, slots)

    def _add_passes(self, chunk: Chunk, draws: np.ndarray, context: Context) -> Chunk:
        fusion, columns = self.fusion, chunk.columns
        images = self._images(chunk, self.field)
        if images is None:
            return self._of_arrays(chunk)
        form = images.origin.form
        try:
            fusion.values.check(form.channels, form.dtype)
        except UsageError as error:
            raise self._naming(columns["key"][0], error) from None

        views = Views([Pass.whole(images.sizes)])
        errors: Errors = {}
        masks = self._images(chunk, "mask") if self._moves and "mask" in columns else None
        if self._moves and "boxes" in columns:
            views.boxes, errors = annotations.gather_boxes(columns["boxes"])
            if "boxes" not in fusion.written:
                errors |= annotations.unit_errors(views.boxes, views.sizes)
        if masks is not None:
            errors |= annotations.mask_errors(masks, views.sizes)
        keys = chunk.by_row(draws)
        for op, place in fusion.geometry:
            op.apply(views, ChunkRandom(keys, place))
        if views.padded is not None:  # No row's passes may depend on its neighbours.
            return self._in_groups(chunk, draws, context, views.padded.astype(np.int64))

        for step in views.passes:
            if len(step.fill) not in (1, form.channels):
                raise UsageError(f"fill={step.fill} does not fit {form.channels} channel(s).")
            images = images.then(step, fusion.values if step is views.passes[-1] else Values())
            if masks is not None:
                masks = masks.then(Pass(step.table, fill=(step.mask_fill,)), Values())
        changed: dict[str, Column] = {self.field: images}
        if masks is not None:
            changed["mask"] = masks
        if views.boxes:
            changed["boxes"] = annotations.scatter_boxes(views.boxes, chunk.rows)
        return chunk.replacing(changed).fail(errors)

    def _images(self, chunk: Chunk, name: str) -> Images | None:
        """A field whose rows are of one kind as a lazy column, or `None` if they are no images."""
        fusion, column, own = self.fusion, chunk.columns[name], name == self.field
        where = f'{chunk.columns["key"][0]}: "{name}"'
        form: Form | None
        if isinstance(column, Images):
            form = column.origin.form
            shape = form.shape(*column.origin.sizes[:, column.rows[0]].tolist())
        elif forms.is_encoded(column[0]) or np.asarray(column[0]).dtype.kind not in "biuf":
            raise UsageError(
                f"{where} holds {type(column[0]).__name__}, but {fusion.ops[0]} needs numbers. If "
                f"it is an image, put {'Decode()' if own else 'DecodeMask()'} first."
            )
        else:
            first = np.asarray(column[0])
            form, shape = Form.of(first, fusion.layout if own else None), first.shape
            if form and form.channels > MOST_CHANNELS and not (own and fusion.layout):
                form = (
                    None if 2 * shape[0] <= min(shape[1:]) else form
                )  # Planes, by the look of it.
        if fusion.geometry:
            op = fusion.geometry[0][0]
            if not form or (form.planar and (not own or fusion.ops[0] is op)):
                raise UsageError(
                    f"{where} has the shape {shape}, but {op} takes [height, width] or [height, "
                    "width, channels]. If its channels come first, put ChannelsLast() before it."
                )
        if isinstance(column, Images):
            return column
        # Rows of two dimensions with values for each channel are sequences of vectors.
        vectors = len(fusion.values.scale + fusion.values.offset) > 2
        if not form or (
            not fusion.geometry and ((form.flat and vectors) or form.channels > MOST_CHANNELS)
        ):
            return None
        return Images.of(self.name, Decoded(column, form))

    def _of_arrays(self, chunk: Chunk) -> Chunk:
        """Value ops on what is no image. Rows that are not stacked may differ in shape."""
        column, errors = chunk.columns[self.field], {}
        stacked = isinstance(column, np.ndarray)
        results: list[Any] = [column] if stacked else [np.asarray(row)[None] for row in column]
        for row, array in enumerate(results):
            try:
                results[row] = self.fusion.values.of_array(array, self.fusion.layout)
            except UsageError as error:
                errors[row] = self._naming(chunk.columns["key"][row], error)
        if stacked:
            return chunk.refuse(errors[0]) if errors else chunk.replacing({self.field: results[0]})
        return chunk.replacing({self.field: [array[0] for array in results]}).fail(errors)

    def _naming(self, key: str, error: UsageError) -> UsageError:
        return UsageError(f'{key}: "{self.field}" {error}')


def _kinds(column: Column, hint: forms.Layout | None) -> np.ndarray | int:
    """A number below the count of rows for each, equal where one pass can take them together."""
    if isinstance(column, Images) and column.groups is not None:
        return np.unique(column.groups, return_inverse=True)[1]
    if not isinstance(column, list):
        return 0
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(forms.kind(v, hint), len(numbers)) for v in column], int)
