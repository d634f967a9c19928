"""The rows of data in a file: those that are not its title, its header or a comment."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from feedline.errors import DataError
from feedline.io.lines import Block
from feedline.tables.layout import Layout, show


def data_rows(
    layout: Layout, path: str, pieces: Iterable[bytes], tidied: set[str]
) -> Iterator[Block]:
    """Python looks only at the few rows whose first byte, size or lines give it a reason.

    `tidied` gets the path if a row below the header is left out.
    """
    header = layout.first_row.encode(layout.dialect.codec, "surrogateescape")
    # In one column, or under names that are numbers, a row like the header may well be data.
    may_recur = layout.header and layout.width > 1 and not layout.is_value(layout.names[-1])
    awaited, found = layout.header, None
    for rows, lines, offset in layout.dialect.split(path, pieces):
        keep, row = np.ones(len(rows), bool), 0
        while awaited and row < len(rows) and (found is None or lines[row] <= layout.line):
            text, keep[row], row = layout.text(rows[row]), False, row + 1
            awaited = not layout.is_header(text)
            found = found if layout.is_comment(text) else show(layout.cells(text))
        if awaited and row < len(rows):
            break
        starts = rows.data[rows.starts]
        odd = (starts == ord("#")) | (starts == 0xEF)  # With which a byte order mark begins.
        odd |= (starts == ord('"')) & (rows.sizes < 3 * (layout.width + 1))  # Perhaps `"",""`.
        odd |= may_recur & (starts == header[0]) & (abs(rows.sizes - len(header) - 1) < 2)
        for row in np.flatnonzero(keep & odd).tolist() if layout.padding else ():
            text = layout.text(rows[row])
            keep[row] = not (layout.is_comment(text) or (may_recur and layout.is_header(text)))
            tidied.update([] if keep[row] else [path])
        if layout.doubts_quotes and ord('"') in rows.data:
            for row in np.flatnonzero(keep & (np.diff(lines, append=0) != 1)).tolist():
                _refuse_swallowed_rows(layout, f"{path}:{lines[row]}", layout.text(rows[row]))
        if keep.any():
            yield Block(rows if keep.all() else rows[keep], lines[keep], offset)
    if awaited and found:
        raise DataError(
            f"{path}: the header is {found}, but that of {layout.where} was {show(layout.names)}. "
            "Every file needs the same header."
        )


def _refuse_swallowed_rows(layout: Layout, where: str, text: str) -> None:
    """A quoted cell whose lines each have the shape of a row began with a stray quote."""
    rows = map(layout.cells, re.findall(r"[^\r\n]+", text.replace('"', "")))
    shapes = [list(map(layout.is_value, row)) for row in rows if any(row)]
    if shapes[1:] and shapes[0] in shapes[1:] and min(map(len, shapes)) >= max(layout.width, 2):
        raise DataError(
            f"{where}: a quoted cell spans {len(shapes):,} lines that each look like a row. "
            "Pass quoting=False if they are rows, or quoting=True if they are one cell."
        )
