"""Sources for fixed-length records, lines of text and CSV."""

from collections.abc import Mapping
from typing import Any

from feedline.arguments import choice, whole
from feedline.dataset import Dataset
from feedline.errors import UsageError
from feedline.io import compression
from feedline.io.lines import Dialect
from feedline.io.paths import Paths, expand
from feedline.io.record_files import open_records
from feedline.tables.csv import Columns, CsvFormat
from feedline.tables.fixed import FixedFormat
from feedline.tables.text import TextFormat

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
    columns: Columns | None = None,
    defaults: Any = None,
    header: bool = True,
    delimiter: str = ",",
    *,
    dtypes: Any = None,
    decimal: str = ".",
    quoting: bool = True,
    skip: int = 0,
    encoding: str = "utf-8-sig",
    max_line_bytes: int = _LINE_LIMIT,
    max_decompressed_bytes: int = compression.LIMIT,
) -> Dataset:
    """The rows of a table, with a field for each column. Compressed files are a stream.

    Each field's type is inferred once, from up to 10,000 rows: int64, float32, bool or text. A row
    that does not fit the types is a bad sample. Blank rows are left out.

    Args:
        paths: A path, a folder, a glob or a URL, or a list of these.
        columns: The columns to read, by name or by number from 0. A dict maps each field to a
            column, or to a list of columns, which makes a vector. Without a header, a list of
            names gives every column its name.
        defaults: What a missing cell stands for: a dict by field, a list with an entry for each
            field, or one value for all. A missing number without a default is an error.
        header: Whether the first row of each file names the columns.
        delimiter: The character between cells.
        dtypes: NumPy types or `str` in place of the inferred ones, given like `defaults`.
        decimal: The decimal mark, `"."` or `","`.
        quoting: Whether a cell in double quotes may hold delimiters and line ends.
        skip: Lines to pass over at the top of each file, such as a title.
        encoding: The files' encoding.
        max_line_bytes: A file with a longer row is refused.
        max_decompressed_bytes: A compressed file that grows past this is refused.

    Example:
        >>> fields = {"x": ["length", "width"], "label": "species"}
        >>> table = fl.csv("iris.csv", fields, defaults={"x": 0.0}).shuffle().batch(32)
    """
    signs = {chr(code) for code in range(1, 128)} - set('"\r\n')
    if not isinstance(delimiter, str) or delimiter not in signs:
        raise UsageError(
            f'delimiter must be one ASCII character, such as ";" or "\\t", not {delimiter!r}.'
        )
    if not isinstance(header, bool):  # In pandas, header=0 means that there is one.
        raise UsageError(f"header must be True or False, not {header!r}. See also `skip`.")
    longest = whole("max_line_bytes", max_line_bytes)
    dialect = Dialect(encoding, whole("skip", skip, 0), longest, delimiter, bool(quoting))
    limit = whole("max_decompressed_bytes", max_decompressed_bytes)
    files = expand(paths)
    format = CsvFormat(
        files,
        dialect,
        limit,
        header=header,
        columns=columns,
        defaults=defaults,
        dtypes=dtypes,
        decimal=choice("decimal", decimal, (".", ",")),
    )
    return Dataset(open_records(files, format, limit))
