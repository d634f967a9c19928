"""Works out which column of a list holds what, and refuses where that would be a guess."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

from feedline.errors import DataError, UsageError
from feedline.tables.lists import NUMBER, Row, is_image

Columns = Mapping[str, str | int | Sequence[str | int]]

_BOX = ("xmin", "ymin", "xmax", "ymax")
_FIELDS = ("image", "label", "mask", "boxes")
# Headings, in lower case and without punctuation. For images, the earlier pattern wins.
_IMAGE_HEADINGS = (r"(image|img|file|photo)+(name|path|url|id)?s?|fname|path|url", r"id|name")
_LABEL_HEADING = r"(label|class|category|target|breed|species)(s|es|name|id|index|idx)?|y"
_MASK_HEADING = r"(mask|seg|annotation|label|gt|target).*"
_COUNTER_HEADING = r"|id|idx|index|no|row|unnamed0"


@dataclass(frozen=True)
class Layout:
    header: bool
    width: int
    fields: dict[str, list[int]]
    """The columns of each field: four for `boxes`, and otherwise one."""
    shown: str
    """The columns, in words for a message."""


def find_layout(
    path: str, sample: list[Row], columns: Columns | None, header: bool | None
) -> Layout:
    """The layout of a list that starts with the rows in `sample`."""
    rows = [[cell.strip() for cell in cells] for _, cells in sample]
    if header is None:
        header = _has_header(path, [number for number, _ in sample], rows, columns)
    names, rows = (rows[0], rows[1:]) if header else ([], rows)
    if not rows:
        raise DataError(f"{path}: there is a header, but no image is listed.")
    first = next((row for row in rows if any(map(is_image, row))), rows[0])
    width = max(len(names), len(first))
    names += [""] * (width - len(names))
    rows = [row + [""] * (width - len(row)) for row in [first, *rows]]
    cells = list(zip(*rows, strict=False))[:width]
    shown = ", ".join(
        f"{f'{name!r}' if name else number} (such as {column[0]!r:.60})"
        for number, (name, column) in enumerate(zip(names, cells, strict=True))
    )
    if columns is None:
        fields = {field: [i] for field, i in _guess(path, names, cells, shown).items()}
    else:
        fields = _look_up(path, columns, names, shown)
    return Layout(header, width, fields, shown)


def _has_header(
    path: str, lines: list[int], rows: list[list[str]], columns: Columns | None
) -> bool:
    first = rows[0]
    before = next((i for i, row in enumerate(rows) if any(map(is_image, row))), None)
    if before == 0:
        return False
    if before is None:  # IDs without an extension: only the words can tell.
        named = [name for name in (columns or {}).values() if isinstance(name, str)]
        known = "|".join([*_IMAGE_HEADINGS, _LABEL_HEADING])
        before = next(
            (
                i + 1
                for i, row in enumerate(rows)
                if (named and set(named) <= set(row))
                or (_headed(row[:1], known) and len(row) == 1 == len(rows[-1]))
                or (len(_headed(row, known)) > (i > 0) and not any(map(NUMBER.fullmatch, row)))
            ),
            0,
        )
        if not before:
            return bool(named) or _words_above_numbers(rows)
    if before > 1:
        raise DataError(
            f"{path}:{lines[0]}: {' '.join(first).strip()!r:.80} is neither a sample nor the "
            f"header. To start at line {lines[before - 1]}, pass skip={lines[before - 1] - 1}."
        )
    if any(map(NUMBER.fullmatch, first)) or sum(map(bool, first)) < sum(map(bool, rows[-1])) - 1:
        raise DataError(
            f"{path}:{lines[0]}: {' '.join(first).strip()!r:.80} names no image, and does not look "
            f"like a header. Pass skip={lines[0]} to leave it out, or header=True or header=False."
        )
    return True


def _words_above_numbers(rows: list[list[str]]) -> bool:
    return len(rows) > 1 and any(
        not NUMBER.fullmatch(top) and all(map(NUMBER.fullmatch, below))
        for top, *below in zip(*rows, strict=False)
    )


def _headed(names: list[str], pattern: str) -> list[int]:
    """The columns whose heading fits."""
    return [i for i, name in enumerate(names) if name and re.fullmatch(pattern, _letters(name))]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _guess(path: str, names: list[str], cells: list[tuple[str, ...]], shown: str) -> dict[str, int]:
    used = [i for i, column in enumerate(cells) if any(column)]
    files = [i for i in used if is_image(cells[i][0])]
    if len(files) == 2 and set(files) & set(_headed(names, _MASK_HEADING)) == {files[0]}:
        files.reverse()
    if not files:
        files = (_headed(names, _IMAGE_HEADINGS[0]) or _headed(names, _IMAGE_HEADINGS[1]) or used)[
            :1
        ]
    fields = dict(zip(("image", "mask"), files, strict=False))
    others = [i for i in used if i not in files]
    labels = [i for i in others if i in _headed(names, _LABEL_HEADING)]
    if any(names):
        counters = [
            i for i in range(files[0]) if re.fullmatch(_COUNTER_HEADING, _letters(names[i]))
        ]
        others = [i for i in others if i not in counters]
    elif others == [0, 1] and files == [2] and all(NUMBER.fullmatch(cells[i][0]) for i in others):
        others = [1]  # MXNet: index, label, path.
    labels = labels or others
    if labels:
        fields["label"] = labels[0]
    # A number before the path that never repeats is likelier to count rows than to be a class.
    unique = len(set(filter(str.isdigit, cells[0]))) == len(cells[0]) - 1 > 2
    counts = not any(names) and labels == [0] and unique
    boxes = [name for side in _BOX for name in names if _letters(name) == side]

    if len(files) <= 2 and len(labels) <= 1 and not counts and len(boxes) != len(_BOX):
        return fields
    example = {field: names[i] or i for field, i in fields.items()}
    advice = f"Say which to use, as in columns={example}"
    if len(boxes) == len(_BOX):
        advice += f" for a sample a row, or columns={example | {'boxes': boxes}} for one an image"
    raise DataError(f"{path}: the columns are {shown}. {advice}.")


def _look_up(path: str, columns: Columns, names: list[str], shown: str) -> dict[str, list[int]]:
    if not isinstance(columns, Mapping) or "image" not in columns or set(columns) - set(_FIELDS):
        raise UsageError(
            'columns= maps "image", and perhaps "label", "mask" and "boxes", to column names or '
            f"numbers, but is {columns!r}. For other fields, zip the dataset with csv()."
        )

    def number(column: object) -> int:
        if isinstance(column, Integral) and -len(names) <= int(column) < len(names):
            return int(column) % len(names)
        if isinstance(column, str) and column and column in names:
            return names.index(column)
        raise UsageError(f"{path}: columns= asks for {column!r}, but the columns are {shown}.")

    fields = {}
    for field, wanted in columns.items():
        fields[field] = list(map(number, wanted if isinstance(wanted, list | tuple) else [wanted]))
        if len(fields[field]) != (len(_BOX) if field == "boxes" else 1):
            count = "four columns: x0, y0, x1, y1" if field == "boxes" else "one column"
            raise UsageError(f"In columns=, {field!r} takes {count}.")
    return fields
