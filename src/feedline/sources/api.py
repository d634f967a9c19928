"""Sources of image files, and of any other whole files."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

from feedline.arguments import whole
from feedline.dataset import Dataset
from feedline.errors import DataError, LabelError, MissingError, UsageError
from feedline.io.compression import pieces
from feedline.io.lines import Dialect
from feedline.io.paths import PathLike, Paths, normalize, whence
from feedline.sources.archives.members import MOST_BYTES
from feedline.sources.files import WholeFiles
from feedline.sources.image_folder import LabelRule, scan
from feedline.sources.image_list import read_list
from feedline.sources.labels import given_classes
from feedline.sources.list_labels import ListLabels
from feedline.sources.list_layout import Disk, ListLayout
from feedline.tables.fields import Fields
from feedline.tables.layout import Columns, top_rows
from feedline.tables.rows import data_rows

_LIST_LIMIT = 1 << 34  # Of a compressed list, which is held in memory.
_TOP_ROWS = 2000  # Enough to reach the later classes of a sorted list, which may have more words.


def image_folder(
    root: PathLike,
    labels: LabelRule = "folder",
    classes: Iterable[str] | None = None,
    extensions: Iterable[str] | None = None,
    *,
    max_member_bytes: int = MOST_BYTES,
) -> Dataset:
    """The images at any depth below a folder or URL, sorted by path: fields `image` and `label`.

    Args:
        root: The folder. It may be a zip or tar file, or lie in one, as `photos.zip/train` does.
            Hidden files and junk such as `Thumbs.db` are left out.
        labels: `"folder"` takes the class from the top-level subfolder, and `"prefix"` from the
            file's name up to its first `.`, `_` or `-`. A compiled regex is searched for in the
            path below `root`, and group 1 is the class. A function gets the whole path as a `str`,
            and returns a class name, or a number that is kept as it is. `None` gives no labels.
        classes: The class names in label order. By default they are sorted.
        extensions: The file endings to take, in any case. By default, the usual image formats.
        max_member_bytes: A larger file in an archive is a bad sample.

    Example:
        >>> train = fl.image_folder("train")
        >>> validation = fl.image_folder("validation", classes=train.classes)
    """
    limit = whole("max_member_bytes", max_member_bytes)
    return Dataset(scan(normalize(root), labels, given_classes(classes), extensions, limit))


def image_list(
    path: PathLike,
    root: PathLike | None = None,
    classes: Iterable[str] | None = None,
    columns: Columns | None = None,
    *,
    label_separator: str | None = None,
    defaults: Mapping[str, Any] | None = None,
    dtypes: Mapping[str, Any] | None = None,
    extension: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    quoting: bool | None = None,
    skip: int = 0,
    encoding: str = "utf-8-sig",
    max_line_bytes: int = 1 << 20,
) -> Dataset:
    """The images that a text file names, in its order: fields `image`, and `label` or `mask`.

    It reads `path label` lines, image and mask pairs, bare paths, MXNet's `index label path`, and
    CSV with or without a header. Numbers are kept as they are, and names are numbered in sorted
    order. Where a list could mean two things, the error names the argument that settles it.

    Args:
        path: The list, as a path or a URL.
        root: The folder that the paths start from; by default, the list's own. If it is given,
            paths that start with `/` lie under it too, unless they already point inside it.
        classes: The class names in label order.
        columns: Maps `image`, `label`, `mask` and any other field to column names, or numbers from
            0. A list of label columns gives a multi-hot `label`. Mapping `boxes` to four columns
            (x0, y0, x1, y1) gathers the rows of each image into one sample, with a `label` a box.
        label_separator: What stands between several labels in a cell. `label` is then multi-hot.
        defaults: What a missing cell stands for, by field.
        dtypes: NumPy types or `str` for the other fields, in place of the inferred ones.
        extension: Added to image names that have none. By default each file's is looked up.
        header: Whether the first row names the columns. By default that is worked out.
        delimiter: The character between cells; `" "` is any white space. By default, worked out.
        decimal: The decimal mark. By default, worked out. With it, `01` and `1` are one label.
        quoting: Whether a cell may be in double quotes. By default a stray one is an error.
        skip: How many lines to ignore at the top.
        encoding: The list's text encoding.
        max_line_bytes: A list with a longer line is refused.

    Example:
        >>> fl.image_list("train.txt", root="images")
        >>> fl.image_list("labels.csv", columns={"image": "file", "label": "breed"})
    """
    path, root = normalize(path), None if root is None else normalize(root)
    for name, text in {"extension": extension, "label_separator": label_separator}.items():
        if not isinstance(text, str | None):
            raise UsageError(f"{name} must be a str, but is {text!r}.")
    longest = whole("max_line_bytes", max_line_bytes)
    dialect = Dialect(encoding, whole("skip", skip, 0), longest, delimiter, quoting)
    try:
        top = top_rows(path, pieces(path, _LIST_LIMIT), dialect, _TOP_ROWS)
    except FileNotFoundError:
        raise MissingError(f"{path}: no such file{whence(path)}.") from None
    except IsADirectoryError:
        raise UsageError(f"{path} is a folder, not a list. image_folder() reads one.") from None
    if not top:
        raise DataError(f"{path}: this list is empty.")
    disk, several = Disk(path, root, extension), label_separator is not None
    options = {"dialect": dialect, "header": header, "decimal": decimal, "columns": columns}
    layout = ListLayout(path, top, disk, several, **options)
    fields = Fields(layout, layout.fields, defaults, {**(dtypes or {}), **layout.dtypes})
    labels = ListLabels(given_classes(classes), label_separator, decimal is not None)
    with closing(pieces(path, _LIST_LIMIT)) as content:
        try:
            source = read_list(layout, fields, data_rows(layout, path, content, set()), labels)
        except LabelError as error:
            rest = {name: column for name, column in layout.fields.items() if name != "label"}
            error.without_labels = {"columns": rest}
            raise
    return Dataset(source)


def files(paths: Paths) -> Dataset:
    """One whole file a sample, as `bytes` in the field `data`.

    Args:
        paths: A path, a folder, a glob, a URL, or a list of these.

    Example:
        >>> fl.files("clips/*.npy").map(lambda s: {"clip": np.load(io.BytesIO(s["data"]))})
    """
    return Dataset(WholeFiles(paths))
