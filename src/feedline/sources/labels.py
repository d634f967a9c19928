"""Class names and the numbers that stand for them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from feedline.errors import DataError, UsageError
from feedline.tables.lists import NUMBER

Where = Callable[[int], str]
"""Says where the label at a position came from, for a message."""


class Labels(NamedTuple):
    values: np.ndarray
    classes: list[str] | None


def given_classes(classes: Iterable[object] | None) -> list[str] | None:
    """Checks the `classes` argument."""
    if classes is None:
        return None
    if isinstance(classes, str | set | frozenset | dict) or not isinstance(classes, Iterable):
        raise UsageError(f"classes= takes a list of names in label order, not {classes!r:.80}.")
    names = [str(name) for name in classes]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(f"classes= holds {twice[0]!r} more than once.")
    return names


def sort_classes(names: Iterable[str]) -> list[str]:
    """By value when every name is a number, and otherwise as text."""
    ordered = sorted(set(names))
    return sorted(ordered, key=float) if all(map(NUMBER.fullmatch, ordered)) else ordered


def from_names(names: Sequence[str], classes: list[str] | None, where: Where) -> Labels:
    """Each name's place in `classes`, which default to the sorted names."""
    classes = sort_classes(names) if classes is None else classes
    places = {name: place for place, name in enumerate(classes)}
    try:
        return Labels(np.array([places[name] for name in names], np.int64), classes)
    except KeyError as error:
        (name,) = error.args
        shown = ", ".join(map(repr, classes[:10])) + (", ..." if len(classes) > 10 else "")
        raise DataError(
            f"{where(names.index(name))}: the class {name!r} is not in classes=[{shown}]. "
            "Add it there, or remove its samples."
        ) from None


def from_numbers(numbers: Sequence[int | float], classes: list[str] | None, where: Where) -> Labels:
    """The numbers as they are: int64, or float32 if any is a float. `classes` only name them."""
    whole = not any(isinstance(number, float) for number in numbers)
    for position, number in enumerate(numbers):
        if classes is not None and number not in range(len(classes)):
            raise DataError(
                f"{where(position)}: the label {number} is not one of the {len(classes)} classes "
                f"in classes=, which are numbered from 0 to {len(classes) - 1}."
            )
        if abs(number) >= 2**63:
            raise DataError(
                f"{where(position)}: the label {number} does not fit in 64 bits. "
                "If it is a name, pass all the names as classes=."
            )
    return Labels(np.array(numbers, np.int64 if whole else np.float32), classes)
