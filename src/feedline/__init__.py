"""Files on disk to training batches: list, shuffle, read, decode, transform and batch.

The names in `__all__`, `feedline.tf1` and the command line are public. All else is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from feedline.dataset import Dataset, aspect_buckets, mix
    from feedline.errors import FeedlineError, FeedlineWarning, SampleError
    from feedline.integrations.trainers import for_keras, for_lightning
    from feedline.loader import Loader
    from feedline.ops.boxes import ConvertBoxes, FilterBoxes
    from feedline.ops.branches import MultiView, RandomChoice
    from feedline.ops.buckets import FitBucket
    from feedline.ops.colour import (
        AutoContrast,
        ColorJitter,
        Equalize,
        GaussianBlur,
        Grayscale,
        Invert,
        Posterize,
        Sharpness,
        Solarize,
    )
    from feedline.ops.crops import CenterCrop, Crop, CropOrPad, RandomCrop
    from feedline.ops.decode import Decode, DecodeMask
    from feedline.ops.erasing import RandomErasing
    from feedline.ops.labels import OneHot
    from feedline.ops.mixing import CutMix, MixUp
    from feedline.ops.policies import RandAugment, TrivialAugment
    from feedline.ops.resizing import Letterbox, RandomResizedCrop, RandomScale, Resize
    from feedline.ops.turns import RandomAffine, RandomFlip, RandomRot90
    from feedline.ops.values import (
        Cast,
        ChannelsFirst,
        ChannelsLast,
        Normalize,
        Rescale,
        Standardize,
        ToBGR,
    )
    from feedline.pytorch.apply import Apply
    from feedline.pytorch.data_loader import DataLoader as DataLoader  # It needs PyTorch.
    from feedline.records.api import tfrecords
    from feedline.records.features import Feature
    from feedline.records.writing.writer import TFRecordWriter, write_tfrecords
    from feedline.sources.annotations.coco import coco
    from feedline.sources.annotations.pairs import image_pairs
    from feedline.sources.annotations.yolo import yolo
    from feedline.sources.api import files, image_folder, image_list
    from feedline.sources.archives.api import parquet, webdataset
    from feedline.sources.memory import from_arrays, from_dataset, from_frame, from_iterable
    from feedline.tables.api import csv, fixed_records, text_lines

__version__ = "0.2.0"

__all__ = [
    "Apply",
    "AutoContrast",
    "Cast",
    "CenterCrop",
    "ChannelsFirst",
    "ChannelsLast",
    "ColorJitter",
    "ConvertBoxes",
    "Crop",
    "CropOrPad",
    "CutMix",
    "Dataset",
    "Decode",
    "DecodeMask",
    "Equalize",
    "Feature",
    "FeedlineError",
    "FeedlineWarning",
    "FilterBoxes",
    "FitBucket",
    "GaussianBlur",
    "Grayscale",
    "Invert",
    "Letterbox",
    "Loader",
    "MixUp",
    "MultiView",
    "Normalize",
    "OneHot",
    "Posterize",
    "RandAugment",
    "RandomAffine",
    "RandomChoice",
    "RandomCrop",
    "RandomErasing",
    "RandomFlip",
    "RandomResizedCrop",
    "RandomRot90",
    "RandomScale",
    "Rescale",
    "Resize",
    "SampleError",
    "Sharpness",
    "Solarize",
    "Standardize",
    "TFRecordWriter",
    "ToBGR",
    "TrivialAugment",
    "aspect_buckets",
    "coco",
    "csv",
    "files",
    "fixed_records",
    "for_keras",
    "for_lightning",
    "from_arrays",
    "from_dataset",
    "from_frame",
    "from_iterable",
    "image_folder",
    "image_list",
    "image_pairs",
    "mix",
    "parquet",
    "text_lines",
    "tfrecords",
    "webdataset",
    "write_tfrecords",
    "yolo",
]

# A program uses few of these, and `feedline.tf1` none, so each module is imported on first use.
_MODULES = {
    "dataset": ["Dataset", "aspect_buckets", "mix"],
    "errors": ["FeedlineError", "FeedlineWarning", "SampleError"],
    "integrations.trainers": ["for_keras", "for_lightning"],
    "loader": ["Loader"],
    "ops.boxes": ["ConvertBoxes", "FilterBoxes"],
    "ops.branches": ["MultiView", "RandomChoice"],
    "ops.buckets": ["FitBucket"],
    "ops.colour": [
        "AutoContrast",
        "ColorJitter",
        "Equalize",
        "GaussianBlur",
        "Grayscale",
        "Invert",
        "Posterize",
        "Sharpness",
        "Solarize",
    ],
    "ops.crops": ["CenterCrop", "Crop", "CropOrPad", "RandomCrop"],
    "ops.decode": ["Decode", "DecodeMask"],
    "ops.erasing": ["RandomErasing"],
    "ops.labels": ["OneHot"],
    "ops.mixing": ["CutMix", "MixUp"],
    "ops.policies": ["RandAugment", "TrivialAugment"],
    "ops.resizing": ["Letterbox", "RandomResizedCrop", "RandomScale", "Resize"],
    "ops.turns": ["RandomAffine", "RandomFlip", "RandomRot90"],
    "ops.values": [
        "Cast",
        "ChannelsFirst",
        "ChannelsLast",
        "Normalize",
        "Rescale",
        "Standardize",
        "ToBGR",
    ],
    "pytorch.apply": ["Apply"],
    "pytorch.data_loader": ["DataLoader"],
    "records.api": ["tfrecords"],
    "records.features": ["Feature"],
    "records.writing.writer": ["TFRecordWriter", "write_tfrecords"],
    "sources.annotations.coco": ["coco"],
    "sources.annotations.pairs": ["image_pairs"],
    "sources.annotations.yolo": ["yolo"],
    "sources.api": ["files", "image_folder", "image_list"],
    "sources.archives.api": ["parquet", "webdataset"],
    "sources.memory": ["from_arrays", "from_dataset", "from_frame", "from_iterable"],
    "tables.api": ["csv", "fixed_records", "text_lines"],
}
_HOMES = {name: f"feedline.{module}" for module, names in _MODULES.items() for name in names}

# Names that people bring along from torchvision.
_INSTEAD = {
    "Compose": "map(a, b)",
    "RandomHorizontalFlip": "RandomFlip()",
    "RandomVerticalFlip": 'RandomFlip(direction="vertical")',
    "RandomRotation": "RandomAffine(degrees)",
    "ToTensor": 'Rescale(1 / 255), ChannelsFirst() and loader(framework="torch")',
}

if not TYPE_CHECKING:  # Type checkers would take any misspelt name for one of these.

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            fix = f". Use {_INSTEAD[name]}." if name in _INSTEAD else ""
            raise AttributeError(f"module 'feedline' has no attribute {name!r}{fix}")
        return globals().setdefault(name, getattr(importlib.import_module(_HOMES[name]), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
