"""The public function that reads TFRecord files."""

from collections.abc import Mapping
from typing import Any

from feedline import arguments
from feedline.dataset import Dataset
from feedline.errors import UsageError
from feedline.io.paths import Paths
from feedline.io.pinned import Files
from feedline.io.record_files import open_records
from feedline.records import shards as sets
from feedline.records.features import Feature
from feedline.records.listing import find_records
from feedline.records.schema import infer_features, read_side_files
from feedline.records.source import TFRecordFormat
from feedline.records.tfrecord import Limits


def tfrecords(
    paths: Paths,
    features: Mapping[str, Feature] | None = None,
    parse: bool = True,
    *,
    partial: bool = False,
    max_record_bytes: int = Limits.max_record_bytes,
    max_decompressed_bytes: int = Limits.max_decompressed_bytes,
) -> Dataset:
    """The records of TFRecord files, with a field for each feature. Every checksum is checked.

    Plain local files have a length, random access and a global shuffle. Compressed or remote files
    are a stream, which shuffles its files and a window of samples.

    Args:
        paths: A file, a folder, a glob, a URL or a list of these. `NAME` also finds the shards
            `NAME-00000-of-00008` and so on. Text and JSON beside the records are left out.
        features: A `Feature` for each field. By default they come from the side file that our
            writers leave, or else are inferred from the first records.
        parse: `False` gives each record's bytes as `data`.
        partial: Accept a set of shards that lacks some.
        max_record_bytes: A longer record is refused.
        max_decompressed_bytes: A compressed file that grows past this is refused.

    Example:
        >>> photos = fl.tfrecords("train-*").shuffle().map(fl.Decode(field="image/encoded"))
    """
    limits = Limits(
        arguments.whole("max_record_bytes", max_record_bytes),
        arguments.whole("max_decompressed_bytes", max_decompressed_bytes),
    )
    if features is not None:
        features = _checked(features, parse)
    files, named = find_records(paths)
    pinned = Files(files)  # First, or they could be replaced once their side file is read.
    stated = read_side_files(files, limits)
    if not partial and not (len(files) == 1 and named):
        # Naming files one by one is a choice, unless we wrote them and know that there are more.
        sets.check_whole([file for file in files if file not in named or file in stated.records])
    if parse and features is None:
        features = stated.features or infer_features(files, limits)
    format = TFRecordFormat(features, stated, limits)
    return Dataset(open_records(pinned, format, limits.max_decompressed_bytes))


def _checked(features: Any, parse: bool) -> dict[str, Feature]:
    if not parse:
        raise UsageError("parse=False gives whole payloads, so it takes no features. Drop one.")
    form = 'such as {"label": fl.Feature("int64")}'
    if not isinstance(features, Mapping) or not features:
        raise UsageError(f"features must map each field's name to a Feature, {form}.")
    for field, feature in features.items():
        if not isinstance(field, str) or not isinstance(feature, Feature):
            raise UsageError(f"features holds {field!r}: {feature!r}, but needs entries {form}.")
    if "key" in features:
        raise UsageError(
            '"key" says where a sample came from. Read a feature of that name as another field: '
            '{"id": fl.Feature("str", name="key")}.'
        )
    return dict(features)
