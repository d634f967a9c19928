"""Reads a list of images into compact columns, a block of rows at a time."""

import os
import re
import unicodedata
import warnings
from array import array
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter

import numpy as np

from feedline.errors import DataError
from feedline.io.paths import IMAGE_EXTENSIONS
from feedline.io.storage import is_remote
from feedline.sources.image_files import ImageFiles
from feedline.sources.labels import Labels, Where, from_names, from_numbers
from feedline.sources.list_layout import Columns, Layout, find_layout
from feedline.sources.path_table import PathTable
from feedline.tables.lists import NUMBER, SAMPLE_LINES, Row, is_image

_ROWS_AT_ONCE = 256  # Few enough to die before the garbage collector looks at them.
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+")


def read_list(
    path: str,
    rows: Iterator[Row],
    root: str | None,
    classes: list[str] | None,
    columns: Columns | None,
    header: bool | None,
    extension: str | None,
) -> ImageFiles:
    sample = list(islice(rows, SAMPLE_LINES))
    if not sample:
        raise DataError(f"{path}: this list is empty.")
    layout = find_layout(path, sample, columns, header)
    sample = sample[layout.header :]
    _, first = _cells(path, layout, sample)
    readers = {
        field: _PathColumn(path, layout, names[0], root, extension if field == "image" else None)
        for field in ("image", "mask")
        if (names := first.get(field))
    }

    lines, codes, boxes = array("I"), array("i"), array("f")
    texts = _Codes()
    rows = chain(sample, rows)
    while block := list(islice(rows, _ROWS_AT_ONCE)):
        numbers, cells = _cells(path, layout, block)
        lines.fromlist(numbers)
        for field, reader in readers.items():
            reader.extend(cells[field], numbers)
        codes.fromlist(list(map(texts.__getitem__, cells.get("label", ()))))
        boxes.extend(_coordinates(path, cells.get("boxes", []), numbers))

    tables = {field: reader.table for field, reader in readers.items()}
    values, groups = {}, None
    if texts:
        labels, classes = _labels(path, list(texts), np.asarray(codes), lines, classes)
        values["label"] = labels[np.asarray(codes)]
    if boxes:
        values["boxes"] = np.asarray(boxes).reshape(-1, 4)
        groups = _group(tables["image"])
    _warn_if_all_missing(path, tables["image"])
    return ImageFiles("image_list", path, tables, values, classes, np.asarray(lines), groups)


class _Codes(dict[str, int]):
    """Numbers texts in the order of first sight."""

    def __missing__(self, text: str) -> int:
        code = self[text] = len(self)
        return code


def _cells(path: str, layout: Layout, block: list[Row]) -> tuple[list[int], dict[str, list[str]]]:
    """The rows' line numbers, and each field's cells, row by row."""
    numbers, rows = map(list, zip(*block, strict=True))
    for number, row in block if set(map(len, rows)) != {layout.width} else ():
        if "".join(row[layout.width :]).strip():
            raise DataError(
                f"{path}:{number}: {row!r:.200} has more cells than the columns, which are "
                f"{layout.shown}. Quote a cell that holds the separator, or pass delimiter=."
            )
        row += [""] * (layout.width - len(row))
    cells = {}
    for field, places in layout.fields.items():
        picked = map(itemgetter(*places), rows)
        cells[field] = list(map(str.strip, chain(*picked) if len(places) > 1 else picked))
        if not all(cells[field]):
            number, row = block[cells[field].index("") // len(places)]
            raise DataError(
                f"{path}:{number}: {' '.join(row).strip()!r:.200} has no {field}. The columns are "
                f"{layout.shown}; columns= chooses among them."
            )
    return numbers, cells


class _PathColumn:
    """Turns the cells of one column into paths. The first cell shows how the list writes them."""

    def __init__(
        self, path: str, layout: Layout, first: str, root: str | None, extension: str | None
    ) -> None:
        self._path = path
        folder = os.path.dirname(path) if root is None else root
        name = first.replace("\\", "/")
        rebase = root is not None
        if name.startswith("/") and not os.path.exists(name):
            rebase |= os.path.exists(os.path.abspath(folder) + name)
        inside = {os.path.abspath(folder), os.path.realpath(folder)}
        # What to cut from the start of a name, so that it becomes relative to the folder.
        starts = [*(re.escape(os.path.join(f, "")) for f in inside), "/+"] if rebase else []
        self._start = re.compile("\0(?:" + "|".join([*starts, r"(?:\./)+"]) + ")")
        self.table = PathTable(folder)
        self._extension = ""
        self._dotted = is_image(name)
        if extension is not None:
            self._extension = extension and "." + extension.lstrip(".")
        elif not self._dotted and not is_remote(name):
            file = PathTable(folder, self._clean([name])).take(np.zeros(1, np.int64))[0]
            self._extension = _find_extension(path, file, layout)

    def extend(self, cells: list[str], lines: list[int]) -> None:
        if self._dotted:
            for line, cell in zip(lines, cells, strict=True):
                if "." not in cell:
                    raise DataError(
                        f"{self._path}:{line}: {cell!r:.200} is not an image's name like the "
                        "others. Is this line a footer or a second header?"
                    )
        if self._extension:
            cells = [cell if is_image(cell) else cell + self._extension for cell in cells]
        self.table.extend(self._clean(cells))

    def _clean(self, cells: list[str]) -> list[str]:
        text = "\0" + "\0".join(cells).replace("\\", "/")
        if "\0~/" in text:
            text = text.replace("\0~/", "\0" + os.path.expanduser("~/"))
        return self._start.sub("\0", text).split("\0")[1:]


def _find_extension(path: str, file: str, layout: Layout) -> str:
    """What the first ID needs to become the name of a file."""
    if os.path.isfile(file):
        return ""
    for ending in IMAGE_EXTENSIONS:
        for spelling in (ending, ending.upper(), ending.title()):
            if os.path.isfile(file + spelling):
                return spelling
    raise DataError(
        f"{path}: found no image at {file}, with or without an extension. Pass root= for the "
        'folder of the images, or extension=, such as ".png", to add to each name. The columns '
        f"are {layout.shown}; columns= chooses among them, and header= says if they have names."
    )


def _labels(
    path: str, texts: list[str], codes: np.ndarray, lines: array, classes: list[str] | None
) -> Labels:
    """The label for each distinct text."""

    def where(code: int) -> str:
        return f"{path}:{lines[int(np.argmax(codes == code))]}"

    if classes is not None and set(texts) <= set(classes):
        return from_names(texts, classes, where)
    words = [code for code, text in enumerate(texts) if not NUMBER.fullmatch(text)]
    if not words:
        # Names such as "1", "2" and "10" must not pass for label numbers because one is unknown.
        if classes and all(map(NUMBER.fullmatch, classes)):
            spelled = {_number(name): name for name in classes}
            return from_names([spelled.get(_number(t), t) for t in texts], classes, where)
        return from_numbers([_number(text) for text in texts], classes, where)
    if classes is None:
        commas = [code for code in words if _DECIMAL_COMMA.fullmatch(texts[code])]
        if commas or 2 * np.isin(codes, words).sum() < len(codes):
            code = (commas or words)[0]
            raise DataError(
                f"{where(code)}: the label {texts[code]!r:.80} is not a plain number, though the "
                "column looks numeric. Correct it, or pass classes= if the labels are names."
            )
        _warn_if_alike(texts, where)
    return from_names(texts, classes, where)


def _warn_if_alike(texts: list[str], where: Where) -> None:
    """Typed labels drift: "cat", "Cat", "cat.". Single letters do differ by case, though."""
    firsts: dict[str, str] = {}
    for code, text in enumerate(texts):
        folded = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
        if len(folded) > 1 and (other := firsts.setdefault(folded, text)) != text:
            warnings.warn(
                f"{where(code)}: {text!a} and {other!a} look alike, but are two classes. "
                "Correct one, or pass classes= if that is meant.",
                stacklevel=5,
            )
            return


def _number(text: str) -> int | float:
    if text.lstrip("+-").isdigit() and len(text) < 100:
        return int(text)
    value = float(text)
    return int(value) if value.is_integer() else value


def _coordinates(path: str, cells: list[str], lines: list[int]) -> Iterator[float]:
    for position, cell in enumerate(cells):
        if not NUMBER.fullmatch(cell):
            raise DataError(f"{path}:{lines[position // 4]}: {cell!r:.80} is not a coordinate.")
        yield float(cell)


def _group(images: PathTable) -> tuple[np.ndarray, np.ndarray]:
    """Gathers the rows of each image, with images in the order of first sight."""
    seen = _Codes()
    blocks = np.array_split(np.arange(len(images)), -(-len(images) // _ROWS_AT_ONCE))
    codes = np.fromiter((seen[name] for rows in blocks for name in images.take(rows)), np.int64)
    return np.argsort(codes, kind="stable"), np.append(0, np.bincount(codes).cumsum())


def _warn_if_all_missing(path: str, images: PathTable) -> None:
    files = images.take(np.linspace(0, len(images) - 1, 20, dtype=np.int64))
    if not any(is_remote(file) or os.path.exists(file) for file in files):
        warnings.warn(
            f"{path}: the listed images seem to be missing, starting with {files[0]}. "
            "Pass root= for the folder that the paths start from.",
            stacklevel=4,
        )
