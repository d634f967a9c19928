"""Checks of the user's arguments, made when the dataset is described and not when it runs."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from feedline.errors import UsageError

T = TypeVar("T")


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
