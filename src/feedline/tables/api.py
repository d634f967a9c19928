"""Sources for fixed-length records, lines of text and CSV."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from feedline.arguments import whole
from feedline.dataset import Dataset
from feedline.errors import DataError
from feedline.io import compression
from feedline.io.lines import Dialect
from feedline.io.paths import Paths, expand
from feedline.io.record_files import open_records
from feedline.tables.fields import Fields
from feedline.tables.fixed import FixedFormat
from feedline.tables.layout import ColumnId, Columns, Layout, is_several, top_rows
from feedline.tables.text import CsvFormat, TextFormat

_LINE_LIMIT = 1 << 25


def fixed_records(
    paths: Paths,
    layout: Mapping[str, Any],
    header_bytes: int = 0,
    footer_bytes: int = 0,
    *,
    max_decompressed_bytes: int = compression.LIMIT,
) -> Dataset:
    """Binary records of one length, as CIFAR-10 and MNIST have. Compressed files are a stream.

    Args:
        paths: A path, a folder, a glob or a URL, or a list of these.
        layout: The fields in stored order, each with a NumPy type or a pair of a type and a
            shape. Give a byte order as in `">i4"`; batches have the machine's own.
        header_bytes: Bytes to pass over at the start of each file.
        footer_bytes: Bytes to pass over at the end of each file.
        max_decompressed_bytes: A compressed file that grows past this is refused.

    Example:
        >>> layout = {"label": "u1", "image": ("u1", (3, 32, 32))}
        >>> cifar = fl.fixed_records("data_batch_*.bin", layout).map(fl.ChannelsLast())
    """
    header, footer = whole("header_bytes", header_bytes, 0), whole("footer_bytes", footer_bytes, 0)
    limit = whole("max_decompressed_bytes", max_decompressed_bytes)
    format = FixedFormat(layout, header, footer)
    return Dataset(open_records(expand(paths), format, limit))


def text_lines(
    paths: Paths,
    skip: int = 0,
    *,
    encoding: str = "utf-8-sig",
    max_line_bytes: int = _LINE_LIMIT,
    max_decompressed_bytes: int = compression.LIMIT,
) -> Dataset:
    """Each line, blank ones too, as `text` without its line end. Compressed files are a stream.

    Args:
        paths: A path, a folder, a glob or a URL, or a list of these.
        skip: Lines to pass over at the top of each file.
        encoding: The files' encoding.
        max_line_bytes: A file with a longer line, counting the line end, is refused.
        max_decompressed_bytes: A compressed file that grows past this is refused.

    Example:
        >>> lines = fl.text_lines("corpus/*.txt").shuffle().batch(32)
    """
    dialect = Dialect(encoding, whole("skip", skip, 0), whole("max_line_bytes", max_line_bytes))
    limit = whole("max_decompressed_bytes", max_decompressed_bytes)
    return Dataset(open_records(expand(paths), TextFormat(dialect), limit))


def csv(
    paths: Paths,
    columns: Columns | Sequence[ColumnId] | None = None,
    defaults: Any = None,
    header: bool | None = None,
    delimiter: str | None = None,
    *,
    dtypes: Any = None,
    decimal: str | None = None,
    quoting: bool | None = None,
    verbatim: bool = False,
    skip: int = 0,
    encoding: str = "utf-8-sig",
    max_line_bytes: int = _LINE_LIMIT,
    max_decompressed_bytes: int = compression.LIMIT,
) -> Dataset:
    """The rows of a table, with a field for each column. Compressed files are a stream.

    The layout is worked out from the first rows, and each field's type from up to 10,000. A row
    that does not fit is a bad sample. Titles, comments and blank rows are left out.

    Args:
        paths: A path, a folder, a glob or a URL, or a list of these.
        columns: The columns to read, by name or by number from 0. A dict maps each field to a
            column, or to a list of columns, which makes a vector. Without a header, a list of
            names gives every column its name.
        defaults: What a missing cell stands for: a dict by field, a list with an entry for each
            field, or one value for all. A missing number without a default is an error.
        header: Whether each file has one. By default it must, and one that looks like data fails.
        delimiter: The character between cells; `" "` is any white space. By default, worked out.
        dtypes: NumPy types or `str` in place of the inferred ones, given like `defaults`.
        decimal: The decimal mark, `"."` or `","`. By default, worked out.
        quoting: Whether a cell in double quotes may hold delimiters and line ends. By default it
            may, and a quote that looks stray is an error.
        verbatim: Keeps the spaces around text, and comments and headers among the rows.
        skip: Lines to pass over at the top of each file.
        encoding: The files' encoding.
        max_line_bytes: A file with a longer row is refused.
        max_decompressed_bytes: A compressed file that grows past this is refused.

    Example:
        >>> fields = {"x": ["length", "width"], "label": "species"}
        >>> table = fl.csv("iris.csv", fields, defaults={"x": 0.0}).shuffle().batch(32)
    """
    longest = whole("max_line_bytes", max_line_bytes)
    dialect = Dialect(encoding, whole("skip", skip, 0), longest, delimiter, quoting)
    files, limit = expand(paths), whole("max_decompressed_bytes", max_decompressed_bytes)
    if columns is not None and not isinstance(columns, Mapping):
        columns = list(columns) if is_several(columns) else cast(Any, [columns])
    for path in files:
        if top := top_rows(path, compression.pieces(path, limit), dialect):
            layout = Layout(path, top, dialect, header, decimal, columns, verbatim)
            format = CsvFormat(layout, Fields(layout, columns, defaults, dtypes))
            return Dataset(open_records(files, format, limit))
    raise DataError(f"{files[0]}: this file has no rows{f' after line {skip}' if skip else ''}.")
