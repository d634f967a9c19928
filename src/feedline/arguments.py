"""Checks of the user's arguments, made when the dataset is described and not when it runs."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from feedline.errors import UsageError

T = TypeVar("T")
Span = float | tuple[float, float]


def whole(name: str, value: Any, least: int | None = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise UsageError(f"{name} must be a whole number, but is {value!r}.")
    if least is not None and int(value) < least:
        raise UsageError(f"{name} must be at least {least}, but is {value}.")
    return int(value)


def number(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise UsageError(f"{name} must be a finite number, but is {value!r}.")
    return float(value)


def numbers(name: str, value: Any) -> tuple[float, ...]:
    """One number, or one per channel."""
    try:
        values = np.asarray(value, np.float64).ravel()
    except (TypeError, ValueError):
        values = np.empty(0)
    if not len(values) or not np.isfinite(values).all():
        raise UsageError(f"{name} must be a finite number or one per channel, but is {value!r}.")
    return tuple(values.tolist())


def per_channel(name: str, value: Any) -> float | tuple[float, ...]:
    values = numbers(name, value)
    return values[0] if len(values) == 1 else values


def share(name: str, value: Any) -> float:
    if not 0 <= number(name, value) <= 1:
        raise UsageError(f"{name} must be between 0 and 1, but is {value}.")
    return float(value)


def span(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> Span:
    """One number, or `(low, high)`."""
    try:
        values = numbers(name, value)
    except UsageError:
        values = ()
    if len(values) not in (1, 2) or not least <= values[0] <= values[-1] <= most:
        limits = f", from {least:g}" * (least > -math.inf) + f" to {most:g}" * (most < math.inf)
        raise UsageError(f"{name} must be a number or (low, high){limits}, but is {value!r}.")
    return value if isinstance(value, int | float) else values if len(values) == 2 else values[0]


def interval(name: str, value: Any) -> tuple[float, float]:
    """`(low, high)`, both above 0."""
    values = numbers(name, value)
    if len(values) != 2 or not 0 < values[0] <= values[1]:
        raise UsageError(f"{name} must be (low, high) with 0 < low <= high, but is {value!r}.")
    return values


def pair(name: str, value: Any, least: int = 1) -> tuple[int, int]:
    """`(height, width)`, from that or from one number."""
    sides = list(value) if isinstance(value, tuple | list | np.ndarray) else [value, value]
    if len(sides) != 2:
        raise UsageError(f"{name} must be (height, width) or one number, but is {value!r}.")
    return whole(name, sides[0], least), whole(name, sides[1], least)


def choice(name: str, value: T, options: Sequence[Any]) -> T:
    if value not in options:
        raise UsageError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value
