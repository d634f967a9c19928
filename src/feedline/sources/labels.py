"""Class names and the numbers that stand for them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from feedline.errors import DataError, LabelError, UsageError
from feedline.tables.dtypes import FLOAT32_EXACT
from feedline.tables.layout import NUMBER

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


def is_numeral(name: str) -> bool:
    """`3e1` is likelier a code than a number: programs write `3e+01`."""
    return bool(NUMBER.fullmatch(name)) and not re.search("[eE][0-9]", name)


def sort_classes(names: Iterable[str] | Mapping[str, int], where: str) -> list[str]:
    """By value when every name is a number, and otherwise as text. `names` may give counts.

    Names that differ only in Unicode form are one class. Other near twins are refused.
    """
    counts = Counter(names)
    ordered = sorted({_composed(name): name for name in sorted(counts)}.values())
    twins = Counter(map(_folded, ordered))
    if alike := sorted((name for name in ordered if twins[_folded(name)] > 1), key=_folded):
        fix = "Pass classes= with one spelling of each to merge them, or with all to keep them."
        problem = "these classes differ only in case, or in the form of a character"
        raise LabelError.of("alike_classes", where, problem, {n: counts[n] for n in alike}, fix)
    return sorted(ordered, key=float) if all(map(is_numeral, ordered)) else ordered


def from_names(names: Sequence[str], classes: list[str] | None, where: Where) -> Labels:
    """Each name's place in `classes`, which default to the sorted names.

    A name that is not there as it is goes to the one class that is spelled nearly so.
    """
    classes = sort_classes(names, where(0)) if classes is None else classes
    places = {name: place for place, name in enumerate(classes)}
    for spell in (_composed, _folded):
        twins = Counter(map(spell, classes))
        near = {spell(name): n for n, name in enumerate(classes) if twins[spell(name)] == 1}
        places |= {
            name: near[spell(name)] for name in set(names) - set(places) if spell(name) in near
        }
    if unknown := [name for name in names if name not in places]:
        shown = ", ".join(map(repr, classes[:10])) + (", ..." if len(classes) > 10 else "")
        raise DataError(
            f"{where(names.index(unknown[0]))}: the class {unknown[0]!r:.80} is not in "
            f"classes=[{shown}]. Add it there, or remove its samples."
        )
    return Labels(np.array([places[name] for name in names], np.int64), classes)


def from_numbers(numbers: Sequence[int | float], classes: list[str] | None, where: Where) -> Labels:
    """The numbers as they are: int64, or floats if any is one. `classes` only name them."""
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
    if not any(isinstance(number, float) for number in numbers):
        return Labels(np.array(numbers, np.int64), classes)
    large = any(abs(number) > FLOAT32_EXACT for number in numbers)
    return Labels(np.array(numbers, np.float64 if large else np.float32), classes)


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _folded(name: str) -> str:
    """Typed labels drift: "cat", "Cat", "cat.". Single letters do differ by case, though."""
    folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
    return folded if len(folded) > 1 else _composed(name)
