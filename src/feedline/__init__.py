"""Files on disk to training batches: list, shuffle, read, decode, transform and batch.

The names in `__all__`, `feedline.tf1` and the command line are public. All else is internal.
"""

from feedline.api.images import files, image_folder, image_list
from feedline.api.memory import from_arrays, from_iterable
from feedline.api.records import TFRecordWriter, tfrecords, write_tfrecords
from feedline.api.tables import csv, fixed_records, text_lines
from feedline.dataset import Dataset
from feedline.errors import FeedlineError, SampleError
from feedline.formats.features import Feature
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
