"""Any rows of a table or a list to typed columns, through pyarrow, with a reason for each bad row.

`Layout.cells` says what a row holds. Most rows need none of its tidying, and go to pyarrow as they
are. The result is the same, so it never depends on the rows beside them.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from feedline.data.columns import Blobs
from feedline.tables.dtypes import FALSE, TEXT, TRUE
from feedline.tables.layout import MISSING, Layout, show

Columns = dict[int, Any]
"""By number: a list of texts, or an Arrow array."""


def read_cells(
    layout: Layout, rows: Blobs, dtypes: Mapping[int, np.dtype]
) -> tuple[Columns, dict[int, str | int]]:
    """The columns, in which a bad row is empty, and by bad row the reason or the unfit column."""
    if (columns := _as_they_are(layout, rows, dtypes)) is not None:
        return columns, {}
    faults: dict[int, str | int] = {}
    width = layout.width + layout.spare
    texts = list(map(layout.text, rows))
    tidy = []
    for row, cells in enumerate(map(layout.cells, texts)):
        if not layout.fits(cells):
            faults[row] = (
                f"this row, {show(cells)}, has {len(cells)} cell(s), but the table has "
                f"{layout.width} columns. Quote a cell that holds the delimiter, check delimiter=, "
                "or leave out a title with skip=."
            )
            cells = []
        if '"' in texts[row]:
            cells = [c if dtypes.get(n) == TEXT else c.strip() for n, c in enumerate(cells)]
            cells = [cell.replace('"', '""') for cell in cells]
        text = '"' + '","'.join(cells[:width] + [""] * (width - len(cells))) + '"'
        tidy.append(text.encode(errors="surrogatepass"))  # What did not decode stays invalid.

    def read(rows: Sequence[bytes], dtypes: Mapping[int, np.dtype] = dtypes) -> Columns | None:
        return _read(layout, b"\n".join(rows), len(rows), dtypes, ",", True)

    def unfit(start: int, end: int) -> Iterator[int]:
        """Arrow says only that some row is bad."""
        if read(tidy[start:end]) is None:
            middle = (start + end) // 2
            yield from [start] if middle == start else [*unfit(start, middle), *unfit(middle, end)]

    if (columns := read(tidy)) is None:
        for row in list(unfit(0, len(tidy))):
            column = next(c for c in dtypes if read([tidy[row]], {c: dtypes[c]}) is None)
            undecodable = layout.dialect.undecodable(f"invalid bytes in column {column}")
            faults[row] = undecodable if dtypes[column] == TEXT else column
            tidy[row] = b'""' + b"," * (width - 1)
        columns = read(tidy)
    assert columns is not None
    return columns, faults


def _as_they_are(layout: Layout, rows: Blobs, dtypes: Mapping[int, np.dtype]) -> Columns | None:
    text, delimiter, codec = _joined(rows), layout.delimiter, layout.dialect.codec
    if not delimiter.isascii() or (delimiter == " " and (b"\t" in text or b'"' in text)):
        return None
    if codec != "utf-8":
        text = text.decode(codec, "surrogateescape").encode(errors="surrogatepass")
    columns = _read(layout, text, len(rows), dtypes, delimiter, layout.dialect.quoting is not False)
    for cells in (columns or {}).values():
        if isinstance(cells, list) and cells != list(map(str.strip, cells, repeat(layout.padding))):
            return None
    return columns


def _read(
    layout: Layout,
    text: bytes,
    count: int,
    dtypes: Mapping[int, np.dtype],
    delimiter: str,
    quoting: bool,
) -> Columns | None:
    """None unless the text is `count` good rows."""
    names = list(map(str, range(layout.width + layout.spare)))
    types = {names[c]: pa.from_numpy_dtype("f4" if t == "f2" else t) for c, t in dtypes.items()}
    types |= dict.fromkeys(names[layout.width :], pa.string())
    # Arrow's own threads release the buffer, which must not need the interpreter. The blank line
    # stops Arrow from taking the first row's start for a byte order mark.
    buffer = pa.allocate_buffer(len(text) + 1)
    memoryview(buffer).cast("B")[:] = b"\n" + text
    reading = pa.csv.ReadOptions(use_threads=False, block_size=len(text) + 2, column_names=names)
    parsing = pa.csv.ParseOptions(
        delimiter=delimiter, quote_char=quoting and '"', newlines_in_values=quoting
    )
    converting = pa.csv.ConvertOptions(
        include_columns=list(types),
        column_types=types,
        null_values=MISSING,
        true_values=[*TRUE, "1"],
        false_values=[*FALSE, "0"],
        decimal_point=layout.decimal,
    )
    try:
        table = pa.csv.read_csv(buffer, reading, parsing, converting)
    except pa.ArrowInvalid:
        return None
    if table.num_rows != count or any(any(table[n].to_pylist()) for n in names[layout.width :]):
        return None
    arrays = {column: table[names[column]].combine_chunks() for column in dtypes}
    return {c: array.to_pylist() if dtypes[c] == TEXT else array for c, array in arrays.items()}


def _joined(rows: Blobs) -> bytes:
    """The rows end to end, each with a line end."""
    starts, ends = rows.starts, rows.starts + rows.sizes
    if len(rows) and (starts[1:] == ends[:-1]).all() and (rows.data[ends[:-1] - 1] == 10).all():
        return rows.data[starts[0] : ends[-1]].tobytes()
    return b"\n".join(rows)
