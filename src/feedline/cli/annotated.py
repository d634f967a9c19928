"""Recognises a COCO file or a YOLO folder as the SOURCE of a command."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from itertools import chain, pairwise
from typing import Any

import feedline as fl
from feedline.cli import console
from feedline.errors import DataError, MissingError, NotClasses, UsageError
from feedline.io import compression, paths, sniff, storage
from feedline.sources.annotations import yolo_files
from feedline.sources.annotations.coco import coco
from feedline.sources.annotations.yolo import SeveralSplits, yolo
from feedline.tables.layout import NUMBER

Found = tuple[Callable[..., fl.Dataset], str, dict[str, Any]]
"""The source function, its first argument, and the others."""

_FILE_NAME = re.compile(rb'"file_name"\s*:\s*("(?:[^"\\]|\\.)*")')
_PROBES = 64


def find(text: str, files: Sequence[str], labels: str, arguments: dict[str, Any]) -> Found | None:
    """`files` are those that `text` stands for, and `labels` is the option, which overrules."""
    if labels != "auto":
        return None
    folder = paths.normalize(text).rstrip("/") + "/"
    if not files[0].startswith(folder):
        return _coco(files[0], arguments) if len(files) == 1 else None
    names = [file.removeprefix(folder) for file in files if paths.is_image(file)]
    if not names or not arguments.keys() <= {"labels", "classes"}:
        return None
    return _yolo(paths.normalize(text), names, arguments)


def to_look_anyway(error: NotClasses) -> dict[str, Any]:
    """The arguments with which a source that is not for training opens."""
    if isinstance(error, SeveralSplits):
        return {"labels": error.labels}
    return {"classes": error.classes}


def _coco(path: str, arguments: dict[str, Any]) -> Found | None:
    if not path.lower().endswith(".json") and not _holds_json(path):
        return None
    if "root" not in arguments:
        arguments = arguments | {"root": _image_folder(path)}
        console.note(console.plain(f"Taking the images from {arguments['root']} (see --root)."))
    return coco, path, arguments


def _holds_json(path: str) -> bool:
    with suppress(DataError), closing(compression.pieces(path, compression.LIMIT)) as pieces:
        return sniff.format_of(next(pieces, b"")[: sniff.HEAD_BYTES]) == sniff.JSON
    return False


def _image_folder(path: str) -> str:
    """The nearby folder that has the first image. Splits may repeat names, so theirs come first."""
    own, name = os.path.split(path)
    above = os.path.dirname(own) if os.path.basename(own).strip(".") else os.path.join(own, "..")
    stem = name.partition(".")[0]
    splits = dict.fromkeys([stem, stem.rpartition("_")[2]])  # As in `instances_val2017.json`.
    inner = [form.format(split) for split in splits for form in ("{}", "images/{}", "{}/images")]
    folders = [os.path.join(top, folder) for top in (own, above) for folder in inner]
    folders += [os.path.join(top, end) for top in (own, above) for end in ("", "images", "data")]
    first = _first_file_name(path)
    for folder in folders:
        with suppress(OSError, ValueError):
            storage.stat(os.path.join(folder, first))
            return folder.rstrip("/") or os.curdir
    raise UsageError(f"{path}: found no {first} nearby. Give the folder of the images as --root.")


def _first_file_name(path: str) -> str:
    with closing(compression.pieces(path, compression.LIMIT)) as pieces:
        for before, piece in pairwise(chain([b""], pieces)):
            if match := _FILE_NAME.search(before[-4096:] + piece):
                with suppress(ValueError):
                    return json.loads(match[1]).replace("\\", "/")
    raise DataError(f"{path}: not a COCO file, since it has no images with a file_name.")


def _yolo(images: str, names: list[str], arguments: dict[str, Any]) -> Found | None:
    """Text files beside images may be captions, so a row has to show what they are."""
    stated = arguments.get("labels")
    if stated in ("folder", "prefix") or not isinstance(arguments.get("labels", ""), str):
        return None
    try:
        found = yolo_files.find_labels(images, names, stated and paths.normalize(stated))
    except MissingError:
        return (yolo, images, arguments) if stated else None
    texts = [found.path(name) for name in found.names if name]
    contents, _ = storage.read_files(texts[:: 1 + len(texts) // _PROBES])
    rows = (line.split() for content in contents for line in yolo_files.lines_of(content))
    if not stated and not any(len(row) > 4 and all(map(NUMBER.fullmatch, row)) for row in rows):
        return None
    console.note(console.plain(f"Reading YOLO labels from {found.folder} (see --labels)."))
    return yolo, images, arguments
