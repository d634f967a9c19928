"""The stage for a run of ops on images. It adds passes to a lazy column, and touches no pixel."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from feedline.data.chunk import Chunk, Errors, group_slots
from feedline.data.columns import Column
from feedline.errors import UsageError
from feedline.images import files, forms, marks
from feedline.images.column import Images, Lazy
from feedline.images.forms import Form
from feedline.images.layout import MOST_CHANNELS
from feedline.images.origins import Decoded, Encoded
from feedline.images.several import Stacks
from feedline.images.values import Values
from feedline.images.views import Pass, Views
from feedline.ops.base import DecodeOp, Fusion, ValueOp
from feedline.ops.decode import Decode
from feedline.ops.facts import USUAL_ROLES
from feedline.ops.sizes import with_sides
from feedline.order.randomness import ChunkRandom
from feedline.plan import annotations, stages
from feedline.plan.context import Context
from feedline.plan.followers import PICTURES, Followers


class ImageStage(stages.Stage):
    def __init__(self, fusion: Fusion) -> None:
        self.fusion, self.field, self.decodes = fusion, fusion.field, fusion.decode is not None
        self.name = f"{'decode' if self.decodes else 'transform'} {self.field}"
        self.writes = frozenset().union(*(op.writes(fusion.facts) for op in fusion.ops))
        self._moves = [op for op, _ in fusion.views if op.moves and self.field == "image"]
        """The ops that linked fields follow."""
        self._pictures = fusion.facts.having(*PICTURES) if self._moves else []
        self._points = fusion.facts.having("points") if self._moves else []
        self._takes_any = all(isinstance(op, DecodeOp | ValueOp) for op in fusion.ops)
        """Whether its ops also work on what is no image."""

    def explain(self) -> str:
        return "fused native step: " + " -> ".join(map(with_sides, self.fusion.ops))

    def needs_pixels(self, chunk: Chunk) -> bool:
        # A second decoding needs them only to say what the field holds.
        return isinstance(chunk.columns.get(self.field), Lazy if self.decodes else Stacks)

    def apply(self, chunk: Chunk, draws: np.ndarray, context: Context) -> Chunk:
        stages.column(chunk, self.field, self.fusion.ops[0])
        if self.fusion.decode:
            chunk = self._probe(self.fusion.decode, chunk, context)
        groups: Any = 0
        for name in (self.field, *self._pictures, *self._points):
            column = chunk.columns.get(name)
            if isinstance(column, list) and any(map(forms.is_pillow, column)):
                kind = "image" if self.fusion.facts.roles.get(name) == "image" else name
                chunk = chunk.replacing(
                    {name: (column := [forms.from_pillow(v, kind) for v in column])}
                )
            hint = self.fusion.layout if name == self.field else None
            kind_of = _point_shape if name in self._points else partial(forms.kind, hint=hint)
            groups = groups * (chunk.rows + 1) + _kinds(column, kind_of)
        return self._in_groups(chunk, draws, context, groups)

    def _probe(self, op: DecodeOp, chunk: Chunk, context: Context) -> Chunk:
        """Puts a lazy column in place of the paths or bytes."""
        columns, facts = chunk.columns, self.fusion.facts
        with context.timing("read"):
            opened = files.open_column(columns[op.field], columns["key"], op.field, context.folder)
        seek = None if context.seek is None else (context.seek, opened.identities(op.field))
        encoded = Encoded(opened, columns["key"], op.decoding, seek)
        errors: Errors = {}
        if op.field == "image":
            if "mask" in columns and facts.roles["mask"] == "mask":
                errors |= annotations.mask_errors(columns["mask"], encoded.sizes)
            drawn = columns.keys() & facts.having("mask", "depth", "boxes", "points")
            if drawn and op.doubts_rotation(facts):
                errors |= annotations.rotated_errors(encoded.headers.rotated, facts.upright)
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
        return stages.merge(parts, slots, context)

    def _add_passes(self, chunk: Chunk, draws: np.ndarray, context: Context) -> Chunk:
        fusion, images = self.fusion, self._images(chunk, self.field)
        if images is None:
            return self._of_arrays(chunk)
        form, sizes = images.origin.form, images.sizes
        views = Views([Pass.whole(sizes)], form.channels, [form.dtype])
        followers = self._followers(chunk, sizes) if self._moves else None
        if followers:
            views.marks, views.dtypes = [*followers.marks.values()], [form.dtype, *followers.dtypes]
        keys = chunk.by_row(draws)
        try:
            for op, place in fusion.views + fusion.erasing:
                if op.colours:
                    _require_colours(form, op)
                if followers and op.moves:
                    followers.require_all(op, views.sizes)
                op.apply(views, ChunkRandom(keys, place))
            fusion.values.check(views.channels, form.dtype)
        except UsageError as error:
            raise self._naming(chunk.columns["key"][0], error) from None
        if views.padded is not None:  # No row's passes may depend on its neighbours.
            return self._in_groups(chunk, draws, context, views.padded.astype(np.int64))
        for step in views.passes:
            images = images.then(step, fusion.values if step is views.passes[-1] else Values())
        chunk = chunk.replacing({self.field: images})
        if followers:
            chunk = chunk.replacing(followers.moved(views.passes)).fail(followers.errors)
        return chunk

    def _followers(self, chunk: Chunk, sizes: np.ndarray) -> Followers:
        columns, facts, op = chunk.columns, self.fusion.facts, self._moves[0]
        for name in set(facts.followers) - columns.keys() - USUAL_ROLES.keys():
            raise UsageError(
                f'{columns["key"][0]}: link() names "{name}", but at {op} the sample has '
                f"{list(columns)}."
            )
        found = {name: self._images(chunk, name) for name in self._pictures if name in columns}
        pictures = {name: images for name, images in found.items() if images is not None}
        return Followers(columns, pictures, sizes, facts)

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
                f"it is an image, put {self._decoder(name)} first."
            )
        else:
            first = np.asarray(column[0])
            form, shape = Form.of(first, fusion.layout if own else None), first.shape
            if form and form.channels > MOST_CHANNELS and not (own and fusion.layout):
                form = (
                    None if 2 * shape[0] <= min(shape[1:]) else form
                )  # Planes, by the look of it.
        if not self._takes_any:
            op = fusion.views[0][0] if fusion.views else fusion.ops[-1]
            if not form or (form.planar and fusion.views and (not own or fusion.ops[0] is op)):
                raise UsageError(
                    f"{where} has the shape {shape}, but {op} takes [height, width] or [height, "
                    "width, channels]. If its channels come first, put ChannelsLast() before it."
                )
        if isinstance(column, Images):
            return column
        # Rows of two dimensions with values for each channel are sequences of vectors.
        vectors = len(fusion.values.scale + fusion.values.offset) > 2
        if not form or (
            self._takes_any and ((form.flat and vectors) or form.channels > MOST_CHANNELS)
        ):
            return None
        return Images.of(self.name, Decoded(column, form))

    def _decoder(self, name: str) -> str:
        field = "" if name in ("image", "mask") else f'field="{name}"'
        is_mask = self.fusion.facts.roles.get(name) in ("mask", "depth")
        return f"DecodeMask({field})" if is_mask else f"Decode({field})"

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


def _require_colours(form: Form, op: object) -> None:
    if form.dtype != np.uint8 or form.channels > MOST_CHANNELS:
        raise UsageError(
            f"is {form.dtype} with {form.channels} channel(s), but {op} takes uint8 grey or RGB. "
            'Put it before whatever changes the dtype, or after Cast("uint8") on values in 0..255.'
        )


def _point_shape(value: Any) -> Hashable:
    shape = marks.shape_of(value)
    return (None, *shape[1:]) if len(shape) > 1 else shape


def _kinds(column: Column | None, kind_of: Callable[[Any], Hashable]) -> np.ndarray | int:
    """A number below the count of rows for each, equal where one pass can take them together."""
    if isinstance(column, Images) and column.groups is not None:
        return np.unique(column.groups, return_inverse=True)[1]
    if not isinstance(column, list):
        return 0
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(kind_of(value), len(numbers)) for value in column], int)
