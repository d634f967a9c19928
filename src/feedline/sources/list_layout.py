"""What a list of images adds to a table's layout. Where it has two readings, the disk decides."""

import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from typing import Any

from feedline.errors import DataError, UsageError
from feedline.io.paths import IMAGE_EXTENSIONS, is_image
from feedline.sources.annotations import box_lists
from feedline.tables.layout import NUMBER, Columns, Layout, Row, chosen_columns, uncommented

ENDINGS = [form for e in IMAGE_EXTENSIONS for form in (e, e.upper(), e.title())]
_EXTENSION = "(?i:" + "|".join(map(re.escape, IMAGE_EXTENSIONS)) + ")"
MENTIONS_IMAGE = re.compile(rf"{_EXTENSION}(?![^\s,;|\"])")
_PATH = re.compile(rf'"([^"]*+)"(?:\s+|$)|(.*?{_EXTENSION})(?:\s+|$)')
_DEEPEST = 64  # Folders in a path, for the search in other Unicode forms.
_BOX = ("xmin", "ymin", "xmax", "ymax")
# Headings, in lower case and without punctuation. For images, the earlier pattern wins.
_IMAGE_HEADINGS = (r"(image|img|file|photo)+(name|path|url|id)?s?|fname|path|url", r"id|name")
_LABEL_HEADING = r"(label|class|category|target|breed|species)(s|es|name|id|index|idx)?|y"
_HEADING = "|".join([*_IMAGE_HEADINGS, _LABEL_HEADING])
_MASK_HEADING = r"(mask|seg|annotation|label|gt|target).*"
_COUNTER_HEADING = r"|id|idx|index|no|row|unnamed0"


class Disk:
    """The files below a folder. A folder is listed once, which is quicker than a call a file."""

    def __init__(self, path: str, root: str | None, extension: str | None) -> None:
        self.root, self.stated = os.path.dirname(path) if root is None else root, root is not None
        self.extension = extension
        self._names = cache(self._list)

    def find(self, name: str, endings: Sequence[str]) -> str | None:
        """The name as the disk spells it, in any Unicode form and with the first of `endings`."""
        folder, slash, base = name.rpartition("/")
        if not folder.isascii() and folder.count("/") < _DEEPEST:
            folder = self.find(folder, [""]) or folder
        names = self._names(folder + slash)
        forms = (unicodedata.normalize(form, base) for form in ("NFC", "NFD"))
        spellings = [base] if base.isascii() else [base, *forms]
        found = (s + ending for ending in endings for s in spellings if s + ending in names)
        return next((folder + slash + file for file in found), None)

    def locate(self, name: str) -> str | None:
        """The file that a name or an ID stands for."""
        if os.path.isfile(os.path.join(self.root, name)):
            return name
        if is_image(name):
            return None if name.isascii() else self.find(name, [""])
        return self.find(name, ENDINGS)

    def has(self, cell: str) -> bool:
        name = cell.replace("\\", "/")
        return bool(name and (self.locate(name) or self.locate(name.lstrip("/"))))

    def _list(self, folder: str) -> set[str]:
        try:
            return set(os.listdir(os.path.join(self.root, folder) or "."))
        except (OSError, ValueError):
            return set()


class ListLayout(Layout):
    """A cell that names an image tells a delimiter from a comma or a space inside a path."""

    _delimiters = "\t,;| "

    def __init__(
        self, path: str, top: dict[int, str], disk: Disk, several_labels: bool, **options: Any
    ) -> None:
        columns = options["columns"]
        if columns is not None and not (isinstance(columns, Mapping) and "image" in columns):
            raise UsageError(f'columns= maps "image" and other fields to columns, not {columns!r}.')
        self.disk, body = disk, uncommented(top)
        named = list(filter(MENTIONS_IMAGE.search, body))
        self._is_file: Callable[[str], bool] = is_image if named else cache(disk.has)
        # Among IDs, the first row may be a header, unless it begins with one.
        doubtful = len(body) > 1 and not named and not any(map(disk.has, body[0].split()[:1]))
        self._split = self._read_words(named or body[doubtful:], columns, several_labels)
        stated = columns or several_labels or options["dialect"].delimiter not in (None, " ", "\t")
        self.line_fields = [] if stated else box_lists.line_fields(path, body)
        """What the list gives, if each line is a path and then boxes."""
        if self.line_fields:
            self._split, columns = box_lists.path_and_tail, {"image": 0}
            options["dialect"] = replace(options["dialect"], delimiter=" ", quoting=False)
        super().__init__(path, top, **options)
        if not self.sample:
            raise DataError(f"{path}: there is a header, but no image is listed.")
        self.fewest_cells = 0  # What a short row lacks is reported by field.
        self.fields: dict[str, Any] = dict(columns or self._guess())
        self.dtypes = {"boxes": "float64"} if "boxes" in self.fields else {}
        for field, count in {"image": 1, "mask": 1, "label": 1, "boxes": 4}.items():
            if len(chosen := chosen_columns([self.fields.get(field, ())])) == count == 1:
                self.fields[field], self.dtypes[field] = chosen[0], "str"
            elif field in self.fields and field != "label" and len(chosen) != count:
                raise UsageError(f"In columns=, {field!r} takes {count} column(s), not {chosen}.")

    def cells(self, row: str, delimiter: str | None = None) -> Row:
        """Tabs may give way to spaces further down."""
        if self.line_fields:
            return self._words(row)
        spaced = delimiter is None and self.delimiter == "\t" and "\t" not in row
        return super().cells(row, " " if spaced else delimiter)

    def _words(self, row: str) -> Row:
        return [cell.strip('"') for cell in self._split(row.strip().lstrip("\ufeff"))]

    def is_value(self, cell: str) -> bool:
        return super().is_value(cell) or self._is_file(cell)

    def is_comment(self, text: str) -> bool:
        """`#1.jpg` may be a file, and `#` the heading of a column. A row of empty cells is none."""
        cells = self.cells(text)
        if text[:1] != "#" or text[:2].rstrip() in ("#", "##"):
            return text[:1] == "#" or not any(cells)
        header = self.delimiter != " " and self.fits(cells) and _headed(cells, _HEADING)
        return not header and not any(map(self.disk.has, filter(self._is_file, cells[:1])))

    def _fit(self, body: list[str], delimiter: str) -> tuple:
        rows = [self.cells(text, delimiter) for text in body]
        found = sum(any(map(self.disk.has, filter(self._is_file, row))) for row in rows[-10:])
        named = sum(len(row) > 1 and any(map(self._is_file, row)) for row in rows)
        splits, *fit = super()._fit(body, delimiter)
        return splits or delimiter == " ", found, named, fit

    def _names_columns(self, row: Row, below: list[Row]) -> bool | None:
        if any(map(self._is_file, row)):
            return False
        if _headed(row, _HEADING) or not set(row).isdisjoint(self._chosen):
            return True
        recurs = (cell for other in below if other != row for cell in {*row} & {*other})
        if any(map(NUMBER.fullmatch, row)) or any(recurs):
            return False
        return super()._names_columns(row, below)

    def _has_header(self, first: Row, below: list[Row]) -> bool:
        return bool(self._names_columns(first, below))

    def _read_words(
        self, lines: list[str], columns: Columns | None, several_labels: bool
    ) -> Callable[[str], Row]:
        """How to cut lines at white space, which paths, IDs and labels may hold as well."""
        words = [line.split() or [""] for line in lines]
        # "golden retriever" is one label, but "3 0.5 1" and "cat 3" are several columns.
        tails = ["".join(_paths_first(line, False)[-1:]).split() for line in lines]
        chosen, before = chosen_columns(columns), min(map(len, words)) - 1
        numbers = all(tail[1:] and any(map(NUMBER.fullmatch, tail)) for tail in tails)
        several = len(set(map(len, tails))) == 1 and (numbers or len(chosen) > 2 or 2 in chosen)
        readings: list[Callable[[str], Row]] = [
            partial(_paths_first, several=several and not several_labels),
            lambda line: line.split(None, before),
            lambda line: line.rsplit(None, 1),
            lambda line: [line],
        ]
        # The first reading holds unless another finds more files.
        if all(is_image(row[-1]) and not any(map(is_image, row[:-1])) for row in words):
            readings[:2] = readings[1::-1]
        elif not several and self._is_file is not is_image and all(w[-1].isdigit() for w in words):
            readings.insert(0, readings.pop(2))

        def found(read: Callable[[str], Row]) -> int:
            rows = (filter(self._is_file, read(line.strip())) for line in lines[-20:])
            return sum(any(map(self.disk.has, files)) for files in rows)

        return max(readings, key=found)

    def _guess(self) -> dict[str, int]:
        names = self.names
        first = next((row for row in self.sample if any(map(self._is_file, row))), self.sample[0])
        cells = [*zip_longest(first, *self.sample, fillvalue=""), *[("",)] * self.width]
        headed = set(_headed(names, _LABEL_HEADING))
        used = [n for n in range(self.width) if any(cells[n])]
        files = [n for n in used if is_image(cells[n][0])]
        if len(files) == 2 and set(files) & set(_headed(names, _MASK_HEADING)) == {files[0]}:
            files.reverse()
        if not files:
            on_disk = sorted(used, key=lambda n: -len(set(filter(self._is_file, cells[n]))))
            files = [*(n for p in _IMAGE_HEADINGS for n in _headed(names, p)), *on_disk, 0][:1]
        fields = dict(zip(("image", "mask"), files, strict=False))
        others = sorted({*used} - {*files})
        if any(names):
            counters = _headed([name or "id" for name in names[: files[0]]], _COUNTER_HEADING)
            others = sorted({*others} - {*counters})
        elif others == [0, 1] and files == [2] and all(NUMBER.fullmatch(first[n]) for n in others):
            others = [1]  # MXNet: index, label, path.
        # A column without a value so far may have labels further down.
        empty = [n for n in range(files[0] + 1, self.width) if not any(cells[n])]
        labels = [n for n in others if n in headed] or [n for n in empty if n in headed][:1]
        labels = labels or others or empty[:1]
        if labels:
            fields["label"] = labels[0]
        # A number before the path that never repeats is likelier to count rows than to be a class.
        unique = len(set(filter(str.isdigit, cells[0]))) == len(cells[0]) - 1 > 2
        counts = not any(names) and labels == [0] and unique
        boxes = [name for side in _BOX for name in names if _letters(name) == side]
        if len(files) <= 2 and len(labels) <= 1 and not counts and len(boxes) != len(_BOX):
            return fields
        example = {field: names[n] or n for field, n in fields.items()}
        advice = ". For several labels an image, give a list of columns, or pass label_separator="
        if len(boxes) == len(_BOX):
            gathered = example | {"boxes": boxes}
            advice = f" for a sample a row, or columns={gathered} for one an image"
        raise DataError(
            f"{self.path}: the columns are {self.show()}. Say which to use, as in "
            f"columns={example}{advice}."
        )


def _paths_first(line: str, several: bool) -> Row:
    """Paths with their spaces, or else one word, and then the rest as one cell or `several`."""
    cells, end = [], 0
    while match := _PATH.match(line, end):
        cells.append((match[1] or match[2] or "").strip())
        end = match.end()
    return cells + line[end:].split(None, -1 if several else 0 if cells else 1)


def _headed(names: Row, pattern: str) -> list[int]:
    """The columns whose heading fits."""
    return [n for n, name in enumerate(names) if name and re.fullmatch(pattern, _letters(name))]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
