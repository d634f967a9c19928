"""Cuts a list of images into rows of cells, whether it is `path label` lines or CSV.

Such lists have no specification. What anchors the reading is the cell that ends in an image's
extension: it tells a separator from a comma or a space inside a path.
"""

import csv
import io
import os
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice

from feedline.errors import DataError, MissingError, UsageError
from feedline.io import paths, storage

Row = tuple[int, list[str]]
"""A line's number and its cells, which may still have spaces around them."""

NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-][0-9]+)?")
SAMPLE_LINES = 100
"""How many lines decide the layout."""

_BLOCK_CHARS = 1 << 18
_EXTENSION = "|".join(map(re.escape, paths.IMAGE_EXTENSIONS))
_MENTIONS_IMAGE = re.compile(rf"(?i:{_EXTENSION})(?![^\s,;|\"])")
_PATH = re.compile(rf'"([^"]*)"(?:\s+|$)|(.*?(?i:{_EXTENSION}))(?:\s+|$)')


def is_image(cell: str) -> bool:
    return cell.rstrip().lower().endswith(paths.IMAGE_EXTENSIONS)


@contextmanager
def open_rows(
    path: str, root: str, encoding: str, delimiter: str | None, skip: int, max_line_bytes: int
) -> Generator[Iterator[Row], None, None]:
    """The rows of a list, without blank lines and `# comments`. A `delimiter` of `" "` is any
    run of white space, and `None` is worked out from the first lines."""
    if delimiter is not None and len(delimiter) != 1:
        raise UsageError(f"delimiter= takes one character, not {delimiter!r}.")
    try:
        file = storage.open_file(path)
    except FileNotFoundError:
        raise MissingError(f"{path}: no such file{paths.whence(path)}.") from None
    except IsADirectoryError:
        raise UsageError(f"{path} is a folder, not a list. image_folder() reads one.") from None
    with file:
        try:
            text = io.TextIOWrapper(file, encoding)
        except LookupError:
            raise UsageError(f"encoding={encoding!r} is not a known text encoding.") from None
        lines = islice(chain.from_iterable(_blocks(text, path, max_line_bytes)), skip, None)
        head = list(islice(lines, SAMPLE_LINES))
        sample = [line for line in head if line.strip()]
        # A header or a title says nothing about how paths are separated.
        sample = [line for line in sample if _MENTIONS_IMAGE.search(line)] or sample
        delimiter = delimiter or _find_delimiter(sample)
        if delimiter == " ":
            yield _spaced_rows(chain(head, lines), skip, sample, root)
        else:
            yield _delimited_rows(chain(head, lines), skip, delimiter, path)


def _blocks(text: io.TextIOWrapper, path: str, limit: int) -> Iterator[list[str]]:
    """Lines, many at a time. Comments become blank lines, so that the numbering holds."""
    advice = 'Pass encoding=, such as "utf-16", "gbk" or "cp1252", if this is a list at all.'
    done = 0
    try:
        while block := text.read(_BLOCK_CHARS):
            block += text.readline(limit + 1)
            if "\0" in block:
                raise UnicodeError
            # Lists that were joined with `cat` have byte-order marks inside.
            lines = block.replace("\ufeff", "").removesuffix("\n").split("\n")
            if max(map(len, lines)) > limit:  # A character is at least a byte.
                number = done + next(n for n, line in enumerate(lines, 1) if len(line) > limit)
                raise DataError(
                    f"{path}:{number}: this line is longer than max_line_bytes={limit:,}. "
                    "Is this a list of images?"
                )
            if "#" in block:
                lines = ["" if line[:2].rstrip() in ("#", "##") else line for line in lines]
            done += len(lines)
            yield lines
    except UnicodeError as error:
        raise DataError(f"{path}: this is not {text.encoding} text. {advice}") from error


def _find_delimiter(sample: list[str]) -> str:
    def separates(line: str, delimiter: str) -> bool:
        cells = [cell.strip(' "') for cell in line.split(delimiter)]
        return len(cells) > 1 and (any(map(is_image, cells)) or not _MENTIONS_IMAGE.search(line))

    # Tabs between a path and a label may give way to spaces further down, so white space is the
    # better reading unless the tabs separate more than that.
    tabbed = any(
        len(cells := line.split("\t")) > 2 or not is_image(cells[0]) for line in sample[:1]
    )
    for delimiter in "\t;,|" if tabbed else ";,|":
        if 2 * sum(separates(line, delimiter) for line in sample) > len(sample):
            return delimiter
    return " "


def _delimited_rows(lines: Iterable[str], skip: int, delimiter: str, path: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                yield skip + reader.line_num, cells
    except csv.Error as error:
        raise DataError(f"{path}:{skip + reader.line_num}: {error}. Is a quote open?") from error


def _spaced_rows(lines: Iterable[str], skip: int, sample: list[str], root: str) -> Iterator[Row]:
    before = _cells_before_path(sample, root)
    rows = [_split(line, before, 1) for line in sample]
    # "golden retriever" is one label, but "3 0.5 1" and "cat 3" are several columns.
    tails = [row[-1].split() for row in rows if len(row) > before + 1 and not is_image(row[-1])]
    counts = {len(words) for words in tails}
    several = len(counts) == 1 and all(any(map(NUMBER.fullmatch, words)) for words in tails)
    after = counts.pop() if several else 1
    if not any(map(_MENTIONS_IMAGE.search, sample)):  # IDs, which seldom hold spaces.
        counts = {len(line.split()) for line in sample}
        after = counts.pop() - 1 if len(counts) == 1 else 1
    width = max((len(_split(line, before, after)) for line in sample), default=0)
    for number, line in enumerate(lines, skip + 1):
        cells = line.split()
        if len(cells) != width or '"' in line:
            cells = _split(line, before, after)
        if any(cells):
            yield number, cells


def _cells_before_path(sample: list[str], root: str) -> int:
    """Whether `3 a.jpg` is a label and a path, or a path with a space in it."""
    rows = [line.split() for line in sample]
    if not rows or not all(is_image(row[-1]) and not any(map(is_image, row[:-1])) for row in rows):
        return 0
    if any(os.path.exists(os.path.join(root, line.strip().replace("\\", "/"))) for line in sample):
        return 0
    return min(map(len, rows)) - 1


def _split(line: str, before: int, after: int) -> list[str]:
    """`before` words, then paths with their spaces, then at most `after` more cells."""
    cells = line.strip().split(None, before)
    rest = cells.pop() if cells else ""
    if not _PATH.match(rest):
        return cells + rest.rsplit(None, after)
    while match := _PATH.match(rest):
        cells.append((match[1] or match[2] or "").strip())
        rest = rest[match.end() :]
    return cells + (rest.split() if after > 1 else [rest] if rest else [])
