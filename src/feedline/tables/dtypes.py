"""The type that keeps the values of a column of cells."""

import re
from collections.abc import Iterable, Sequence
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from feedline.tables.layout import MISSING, NUMBER

TEXT, BOOL, INT64, UINT64, FLOAT32, FLOAT64 = map(np.dtype, ("U", "?", "i8", "u8", "f4", "f8"))
TRUE = ("true", "True", "TRUE")
FALSE = ("false", "False", "FALSE")
FLOAT32_EXACT = 2**24
"""Past this, float32 skips whole numbers."""
ZERO_PADDED = re.compile(r"0[0-9]++")

_RARE = 10  # In a column of numbers, one cell, or one in this many, may be a fault and not text.
_WHOLE = re.compile(r"-?[0-9]++")
# A number as people and spreadsheets write one, which would otherwise pass quietly as text.
_DRESSED = re.compile(
    r"[-+(\N{MINUS SIGN}]?[$€£¥]?\s?(?:\d{1,3}(?:[,.'\s]\d{3})+|\d++)"
    r"(?:[.,\N{FULLWIDTH FULL STOP}]\d++)?(?:[eE][-+]?\d++)?\s?[-%€)]?"
)


class Evidence(NamedTuple):
    """What some cells show of their column."""

    dtype: np.dtype | None
    """None if every cell is missing."""
    unreadable: str | None = None
    """A cell, if it is one of many that are not written as plain numbers."""
    large: bool = False
    """Whether float32 would change a value."""
    code: bool = False
    """Whether only text keeps these digits, such as `007`."""


def weigh(column: Iterable[str], decimal: str) -> Evidence:
    cells = list(filterfalse(frozenset(MISSING).__contains__, map(str.strip, column)))
    if not cells or set(cells) <= {*TRUE, *FALSE}:
        return Evidence(BOOL if cells else None)
    pattern = NUMBER.pattern.replace(r"\.", re.escape(decimal))
    is_number = re.compile(rf"{pattern}|[-+]?(?i:nan|infinity|inf)").fullmatch
    numbers = list(filter(is_number, cells))
    others = list(filterfalse(is_number, cells)) if len(numbers) < len(cells) else []
    dressed = list(filter(_DRESSED.fullmatch, others))
    faults = max(len(cells) // _RARE, len(cells) > 2)
    if len(others) - len(dressed) > faults:
        return Evidence(TEXT, others[0])
    if len(dressed) > faults:
        return Evidence(FLOAT32, dressed[0])
    sizes = np.abs([float(cell.replace(decimal, ".")) for cell in numbers])
    large = bool(((sizes > FLOAT32_EXACT) & (sizes < np.inf) | (sizes > 0) & (sizes < 1e-44)).any())
    if not all(map(_WHOLE.fullmatch, numbers)):
        return Evidence(FLOAT32, None, large)
    code = any(map(ZERO_PADDED.fullmatch, numbers))
    if (sizes >= 2**63).sum() <= faults * (sizes.max() > 2**64):  # Those few are faults too.
        return Evidence(INT64, None, large, code)
    values = [int(cell[:30]) for cell in numbers]
    dtype = INT64 if max(values) < 2**63 else UINT64
    fits = min(values) >= (0 if dtype == UINT64 else -(2**63)) and max(values) < 2**64
    return Evidence(dtype if fits else FLOAT64, None, True, code or not fits)


def common_dtype(evidence: Sequence[Evidence], vector: bool, fractions: bool = False) -> np.dtype:
    """The type for a field of these columns. With `fractions`, it must hold those too."""
    found = {seen.dtype for seen in evidence} - {None}
    if found == {TEXT} or (not vector and evidence[0].code):
        return TEXT
    if found <= {INT64, UINT64} and not fractions:
        return UINT64 if UINT64 in found else INT64
    if found == {BOOL}:
        return BOOL
    return FLOAT64 if any(seen.large for seen in evidence) else FLOAT32


def is_changed(cell: str, dtype: np.dtype) -> bool:
    """Whether an inferred type loses some of what the cell says."""
    if dtype.kind != "f":
        return bool(ZERO_PADDED.fullmatch(cell))
    if dtype == FLOAT32:
        return bool(NUMBER.fullmatch(cell)) and abs(float(cell)) > FLOAT32_EXACT
    return bool(_WHOLE.fullmatch(cell)) and f"{abs(float(cell)):.0f}" != (cell.lstrip("-0") or "0")
