"""Tells a SOURCE that is zip, tar or Parquet, and which function reads it."""

import json
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any

import numpy as np

import feedline as fl
from feedline.data.chunk import Sample
from feedline.io import compression, paths, sniff, storage
from feedline.io.pinned import Files
from feedline.records.listing import RECORDS_NAME
from feedline.sources.archives import shards, tar
from feedline.sources.archives.api import parquet, webdataset
from feedline.sources.archives.folder import locate, open_folder
from feedline.sources.archives.members import MOST_BYTES
from feedline.sources.archives.webdataset import layout

# img2dataset puts a Parquet file of metadata beside each shard, so shards come first.
SHARD_SOURCES: dict[Callable[..., fl.Dataset], tuple[str, ...]] = {
    webdataset: shards.TAR_ENDINGS,
    parquet: shards.PARQUET_ENDINGS,
}


def images_inside(text: str, has_rule: bool, arguments: Container[str]) -> list[str] | None:
    """The names of the images, if SOURCE is an archive that stands for a folder of them."""
    path = paths.normalize(text)
    if (place := locate(path)) is None or "fields" in arguments or in_braces(path):
        return None
    is_shard = not (place[1] or has_rule) and shards.with_endings([path], shards.TAR_ENDINGS)
    if is_shard and not _holds_only_photos(path):
        return None
    if (folder := open_folder(path)) is None:
        return None
    return list(filter(paths.is_image, folder.files)) or folder.files


def in_braces(text: str) -> list[str]:
    """The shards of a SOURCE such as `train-{000..123}.tar`."""
    names = shards.expand_braces(path := paths.normalize(text))
    endings = shards.TAR_ENDINGS + shards.PARQUET_ENDINGS
    return shards.with_endings(names, endings) if names != [path] else []


def source_of(files: list[str]) -> Callable[..., fl.Dataset] | None:
    """By the files' names, or by the content of a single one."""
    if any(map(RECORDS_NAME.search, files)):
        return None
    for function, endings in SHARD_SOURCES.items():
        if shards.with_endings(files, endings):
            return function
    if len(files) > 1:
        return None
    format = sniff.format_of(storage.read_head(files[0], sniff.HEAD_BYTES))
    return webdataset if format == sniff.TAR else parquet if format == sniff.PARQUET else None


def files_of(function: Callable[..., fl.Dataset], path: str) -> list[str]:
    """The archives that this call reads, if any."""
    if function in SHARD_SOURCES:
        return shards.find(path, SHARD_SOURCES[function])
    place = locate(paths.normalize(path)) if function is fl.image_folder else None
    return [place[0]] if place else []


def is_parquet(dataset: fl.Dataset) -> bool:
    return dataset._recipe.base.describe().startswith("parquet(")


def storable(dataset: fl.Dataset, sample: Sample) -> fl.Dataset:
    """With JSON text in place of what an Example cannot hold, going by the first sample."""
    fields = tuple(name for name, value in sample.items() if _needs_json(value))
    return dataset.map(_AsJson(fields)) if fields else dataset


def _holds_only_photos(path: str) -> bool:
    """Whether this is one plain tar file, whose first members are all photos."""
    if paths.expand(path) != [path] or not tar.is_tar(storage.read_head(path, sniff.HEAD_BYTES)):
        return False
    members = tar.stream(Files([path])[0], MOST_BYTES, compression.LIMIT)
    return layout.of_stream(members) is layout.PLAIN


def _needs_json(value: Any) -> bool:
    if isinstance(value, list):
        return not all(isinstance(item, str | bytes | int | float) for item in value)
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "mM"
    return not isinstance(value, str | bytes | int | float)


@dataclass(frozen=True)
class _AsJson:
    fields: tuple[str, ...]

    def __call__(self, sample: Sample) -> Sample:
        return sample | {name: json.dumps(sample[name], default=_plain) for name in self.fields}


def _plain(value: Any) -> Any:
    numbers = isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "mM"
    return value.tolist() if numbers else list(value) if np.ndim(value) else str(value)
