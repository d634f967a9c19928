"""The public functions that read WebDataset shards and Parquet files."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from feedline.arguments import whole
from feedline.dataset import Dataset
from feedline.errors import UsageError
from feedline.io import compression
from feedline.io.paths import PathLike, Paths, normalize
from feedline.io.pinned import Files
from feedline.sources.archives import shards
from feedline.sources.archives.members import MOST_BYTES
from feedline.sources.archives.webdataset import layout
from feedline.sources.archives.webdataset.source import open_shards
from feedline.sources.labels import given_classes


def webdataset(
    paths: Paths,
    fields: Mapping[str, str | Sequence[str | int]] | None = None,
    *,
    classes: Iterable[str] | None = None,
    partial: bool = False,
    max_member_bytes: int = MOST_BYTES,
    max_decompressed_bytes: int = compression.LIMIT,
) -> Dataset:
    """The samples of tar files, whose members are grouped by their names up to the first dot.

    Plain local files have a length, random access and a global shuffle. Compressed or remote files
    are a stream, which shuffles its files and a window of samples. Nothing is ever unpickled.

    Args:
        paths: A file, a folder, a glob, a URL or a list of these. `{000..123}` is each number.
        fields: Maps each field to an extension, to several as in `"jpg;png"`, or to a value in
            JSON as in `("json", "width")`. By default they are `image`, `label` (from `.cls`),
            `text` (from `.txt`), and any other extension that most samples have.
        classes: The class names, by label.
        partial: Accepts a folder or glob that lacks some of a set, such as `-00001-of-00008`.
        max_member_bytes: A sample with a larger member is bad.
        max_decompressed_bytes: A compressed file that grows past this is refused.

    Example:
        >>> fl.webdataset("train-{000..123}.tar").shuffle().map(fl.Decode(), fl.Resize(224))
    """
    chosen, names = None if fields is None else layout.given(fields), given_classes(classes)
    limit = whole("max_member_bytes", max_member_bytes)
    most = whole("max_decompressed_bytes", max_decompressed_bytes)
    files = Files(shards.find(paths, shards.TAR_ENDINGS, partial))
    source = open_shards(files, chosen, limit, most)
    source.classes = names
    return Dataset(source)


def parquet(
    paths: Paths,
    columns: Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    *,
    classes: Iterable[str] | None = None,
    defaults: Mapping[str, Any] | None = None,
    root: PathLike | None = None,
    partial: bool = False,
    cache_bytes: int = 1 << 29,
) -> Dataset:
    """The rows of Parquet files, with a field for each column.

    A Hugging Face image column is ready for `Decode`, and its class names are in `classes`. Rows
    are stored in groups, so data that is larger than `cache_bytes` needs `shuffle(window=)`.

    Args:
        paths: A file, a folder, a glob, a URL or a list of these.
        columns: The names of the columns to read, or a mapping from fields to columns. A tuple
            reaches into a struct, as in `{"boxes": ("objects", "bbox")}`.
        classes: The class names, by label. A `label` that is a name, or that Hugging Face has
            named, becomes its place here.
        defaults: What a null stands for, by field. Any other null makes a bad sample.
        root: The folder that the paths of images start from. By default it is the file's own, or
            for an image that is not there, the working folder.
        partial: Accepts a folder or glob that lacks some of a set, such as `-00001-of-00008`.
        cache_bytes: The most memory for rows that are decoded but not yet asked for.

    Example:
        >>> fl.parquet("data/train-*.parquet").shuffle(window=1024).map(fl.Decode())
    """
    from feedline.sources.archives.parquet.source import Parquet

    if not isinstance(defaults, Mapping | None):
        raise UsageError(f"defaults must map fields to values, but is {defaults!r:.80}.")
    room, folder = whole("cache_bytes", cache_bytes, 0), None if root is None else normalize(root)
    files = Files(shards.find(paths, shards.PARQUET_ENDINGS, partial))
    return Dataset(Parquet(files, columns, defaults or {}, folder, room, given_classes(classes)))
