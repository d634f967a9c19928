"""The label cells of a list to numbers, classes, or a multi-hot vector a row."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from feedline.errors import DataError, LabelError, UsageError
from feedline.sources import labels
from feedline.sources.labels import Labels, Where, from_names, from_numbers, is_numeral
from feedline.tables.dtypes import ZERO_PADDED

_MOST_HOT_CELLS = 1 << 30


class ListLabels(NamedTuple):
    classes: list[str] | None
    separator: str | None
    stated_numbers: bool
    """Whether `decimal=` was given, which says that labels that look like numbers are."""

    def read(self, counts: dict[str, int], decimal: str, where: Where) -> Labels:
        """The label for each distinct text, of which `counts` has the number of rows."""
        texts, classes = list(counts), self.classes

        def refuse(kind: str, problem: str, culprits: Iterable[str], fix: str) -> None:
            if found := {text: counts[text] for text in culprits}:
                raise LabelError.of(
                    kind, where(texts.index(next(iter(found)))), problem, found, fix
                )

        if self.separator is not None:
            return _multi_hot(counts, classes, self.separator, where)
        numbers = {t: _number(n) for t in texts if is_numeral(n := t.replace(decimal, "."))}
        words = [text for text in texts if text not in numbers]
        for separator in "" if classes or (self.stated_numbers and not words) else "|;, ":
            fix = f"Pass label_separator={separator!r}, or classes= if each cell is one name"
            fix += ', or decimal="," if it is one number.' if separator == "," else "."
            joined = _joined(texts, separator, numbers)
            refuse("several_labels", "these cells seem to hold several labels", joined, fix)
        if not classes and 2 * sum(map(counts.__getitem__, numbers)) > sum(counts.values()):
            fix = "Correct them, or pass classes= if the labels are names."
            refuse("words_among_numbers", "most labels are numbers, but not these", words, fix)
        spellings = Counter(() if classes or self.stated_numbers else numbers.values())
        twins = [text for text, number in numbers.items() if spellings[number] > 1]
        if words or set(texts) <= set(classes or ()) or any(map(ZERO_PADDED.fullmatch, twins)):
            return from_names(texts, classes or labels.sort_classes(counts, where(0)), where)
        fix = f'Pass classes= if they are names, or decimal="{decimal}" if they are numbers.'
        versions = (text for text in twins if isinstance(numbers[text], float))
        refuse("alike_classes", "these labels differ only in zeros", versions, fix)
        # Names such as "1", "2" and "10" must not pass for label numbers because one is unknown.
        if classes and all(map(is_numeral, classes)):
            spelled = {_number(name): name for name in classes}
            names = [t if t in classes else spelled.get(numbers[t], t) for t in texts]
            return from_names(names, classes, where)
        return from_numbers(list(numbers.values()), classes, where)

    def from_columns(
        self, values: np.ndarray, names: list[str], headed: bool, path: str, lines: np.ndarray
    ) -> Labels:
        """Columns of 0 and 1, or of -1 and 1, as multi-hot vectors. Their names are the classes."""
        classes = self.classes or names
        if classes != names if headed else len(classes) != len(names):
            raise UsageError(f"{path}: classes= must match the label columns, {names}.")
        if values.dtype == object:
            raise DataError(f"{path}: the label columns {names} hold words, not 0 and 1.")
        values = (values > 0 if (abs(values) == 1).all() else values).astype(np.float32)
        if len(rows := np.flatnonzero(~((values >= 0) & (values <= 1)).all(1))):
            raise DataError(
                f"{path}:{lines[rows[0]]}: {len(rows):,} row(s) have labels outside 0 to 1, "
                f"such as {values[rows[0]]}. To keep those, rename the field in columns=."
            )
        return Labels(values, classes)


def _multi_hot(counts: dict[str, int], classes: list[str] | None, sep: str, where: Where) -> Labels:
    """Numbers are places in the vector, so that one that never occurs shifts no other."""
    cells = [_parts(text, sep) for text in counts]
    rows = np.repeat(np.arange(len(cells)), list(map(len, cells)))
    names = [name for cell in cells for name in cell]
    if not names and not classes:
        raise DataError(f"{where(0)}: no row has a label. Pass the names as classes=.")
    numeric = all(re.fullmatch("0|[1-9][0-9]{0,4}", name) for name in names)
    if numeric and not any(map(is_numeral, classes or ())):
        numbers = list(map(int, names))
        classes = classes or list(map(str, range(max(numbers) + 1)))
        places, classes = from_numbers(numbers, classes, lambda n: where(rows[n]))
    else:
        places, classes = from_names(names, classes, lambda n: where(rows[n]))
    if (width := len(classes or ())) * sum(counts.values()) > _MOST_HOT_CELLS:
        raise DataError(f"{where(0)}: {width:,} classes a row are past the limit of 4 GiB in all.")
    vectors = np.zeros((len(cells), width), np.float32)
    vectors[rows, places] = 1
    return Labels(vectors, classes)


def _joined(texts: list[str], separator: str, numbers: Collection[str]) -> list[str]:
    """The cells that seem to join labels. Names hold spaces and commas too, but share few parts."""
    cells = {text: parts for text in texts if len(parts := _parts(text, separator)) > 1}
    alone = set(texts) - set(cells)
    if separator in "|;" or len(alone.union(*cells.values())) < len(texts) > len(numbers):
        return list(cells)
    lists = re.compile(r"[0-9, ]++|\S++").fullmatch
    return [t for t in cells if alone.issuperset(cells[t]) or (t not in numbers and lists(t))]


def _parts(text: str, separator: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(separator.strip(" ") or None))))


def _number(text: str) -> int | float:
    if text.lstrip("+-").isdigit() and len(text) < 100:
        return int(text)
    value = float(text)
    return int(value) if value.is_integer() else value
