"""Follows the range of a field's values through the steps, and refuses an op meant for another."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from feedline.errors import UsageError
from feedline.ops.base import ValueOp
from feedline.ops.branches import RandomChoice
from feedline.ops.decode import Decode
from feedline.ops.values import Cast, Normalize, Rescale, Standardize
from feedline.plan.plan import Recipe
from feedline.plan.steps import Function, Step, is_map
from feedline.plan.tables import Mapped, Table

_BYTES = 255
_STANDARD = 6  # Three standard deviations to each side.
_SMALL = 8  # No usual way to normalise a photo spreads its values wider.
_SETTLE = 'If that is meant, put Cast("float32") before it.'


class Span(NamedTuple):
    width: float
    """From black to white."""
    cause: Step
    """The step that made it so."""


def require_fitting(recipe: Recipe, op: ValueOp) -> None:
    meant = _meant_for(op)
    for span in _after(_of_table(recipe.base, op.field), recipe.steps, op.field) if meant else ():
        if span and meant == "unit" and span.width == _BYTES:
            raise UsageError(
                f'{op} suits values in 0..1, but "{op.field}" is 0..255. Rescale(1 / 255) gives '
                f"0..1. {_SETTLE}"
            )
        if span and meant == "bytes" and span.width <= _SMALL:
            raise UsageError(
                f"{op} suits pixels in 0..255, but {span.cause} has scaled them down. Drop one. "
                + _SETTLE
            )


def _meant_for(op: ValueOp) -> Literal["bytes", "unit"] | None:
    """The range that an op's numbers give away, if they do."""
    if isinstance(op, Cast):
        return "bytes" if op.truncates and op.dtype != "bool" else None
    if isinstance(op, Rescale):
        scale, offset = np.abs(op.scale), np.abs(op.offset)
        if np.all(scale == 255) or np.all((scale == 127.5) & (offset == 127.5)):
            return "unit"
        if np.all((scale >= 1 / 256) & (scale <= 1 / 127)) and np.all(offset <= 1):
            return "bytes"
    if isinstance(op, Normalize):
        mean, std = np.asarray(op.mean), np.asarray(op.std)
        if np.all((mean > 0) & (mean <= 1)) and np.all(std <= 1):
            return "unit"
        if np.all(mean > _SMALL) or np.all((std >= 127) & (std <= 256)):
            return "bytes"
    return None


def _of_table(table: object, field: str) -> list[Span | None]:
    """The spans that the parts of a `concat`, a `zip` or a `cache` leave. `None` is not known."""
    if not isinstance(table, Table) or not table.parts:
        return [None]
    spans = (span for part in table.parts for span in _of_table(part, field))
    distinct = list({span and span.width: span for span in spans}.values())
    return _after(distinct, table.steps, field) if isinstance(table, Mapped) else distinct


def _after(spans: list[Span | None], steps: Sequence[Step], field: str) -> list[Span | None]:
    for step in steps:
        if isinstance(step, Function) and is_map(step):
            spans = [None]
        elif isinstance(step, RandomChoice):
            after = (span for chain in step.chains for span in _after(spans, chain, field))
            spans = list({span and span.width: span for span in after}.values())
        elif isinstance(step, Decode | ValueOp) and step.field == field:
            spans = [_next(span, step) for span in spans]
    return spans


def _next(span: Span | None, op: Decode | ValueOp) -> Span | None:
    if isinstance(op, Decode):
        return Span(_BYTES, op) if op.dtype in (None, "uint8") else None
    if isinstance(op, Cast):
        return span if op.dtype in ("float16", "float64") else None
    if isinstance(op, Standardize):
        return span and Span(_STANDARD, op)
    if not isinstance(op, Rescale | Normalize):
        return span
    if not span and op.field == "image" and _meant_for(op) == "bytes":
        span = Span(_BYTES, op)
    factor = op.scale if isinstance(op, Rescale) else np.divide(1, op.std)
    return span and Span(span.width * float(np.max(np.abs(factor))), op)
