"""Files on disk to training batches: list, shuffle, read, decode, transform and batch.

The names in `__all__`, `feedline.tf1` and the command line are public. All else is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from feedline.dataset import Dataset
from feedline.errors import FeedlineError, SampleError
from feedline.integrations.trainers import for_keras, for_lightning
from feedline.loader import Loader
from feedline.ops.decode import Decode, DecodeMask
from feedline.ops.geometry import (
    CropOrPad,
    RandomCrop,
    RandomFlip,
    RandomResizedCrop,
    RandomScale,
    Resize,
)
from feedline.ops.labels import OneHot
from feedline.ops.pixels import (
    Cast,
    ChannelsFirst,
    ChannelsLast,
    Normalize,
    Rescale,
    Standardize,
    ToBGR,
)

if TYPE_CHECKING:
    from feedline.api.images import files, image_folder, image_list
    from feedline.api.memory import from_arrays, from_iterable
    from feedline.api.records import TFRecordWriter, tfrecords, write_tfrecords
    from feedline.api.tables import csv, fixed_records, text_lines
    from feedline.formats.features import Feature

__version__ = "0.1.0"

__all__ = [
    "Cast",
    "ChannelsFirst",
    "ChannelsLast",
    "CropOrPad",
    "Dataset",
    "Decode",
    "DecodeMask",
    "Feature",
    "FeedlineError",
    "Loader",
    "Normalize",
    "OneHot",
    "RandomCrop",
    "RandomFlip",
    "RandomResizedCrop",
    "RandomScale",
    "Rescale",
    "Resize",
    "SampleError",
    "Standardize",
    "TFRecordWriter",
    "ToBGR",
    "csv",
    "files",
    "fixed_records",
    "for_keras",
    "for_lightning",
    "from_arrays",
    "from_iterable",
    "image_folder",
    "image_list",
    "text_lines",
    "tfrecords",
    "write_tfrecords",
]

# The sources are slow to import, and most programs use one of them.
_ON_FIRST_USE = {
    **dict.fromkeys(["files", "image_folder", "image_list"], "feedline.api.images"),
    **dict.fromkeys(["from_arrays", "from_iterable"], "feedline.api.memory"),
    **dict.fromkeys(["TFRecordWriter", "tfrecords", "write_tfrecords"], "feedline.api.records"),
    **dict.fromkeys(["csv", "fixed_records", "text_lines"], "feedline.api.tables"),
    "Feature": "feedline.formats.features",
}

if not TYPE_CHECKING:  # Type checkers would take any misspelt name for one of these.

    def __getattr__(name: str) -> Any:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module 'feedline' has no attribute {name!r}")
        return getattr(importlib.import_module(_ON_FIRST_USE[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
