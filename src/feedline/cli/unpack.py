"""`feedline unpack`."""

import errno
import hashlib
import io
import os
import re
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from feedline.cli import console, pictures
from feedline.cli import source as sources
from feedline.data.chunk import Sample
from feedline.dataset import tool_loader
from feedline.errors import DataError, UsageError
from feedline.images.codecs import describe_image
from feedline.io import locks
from feedline.io.publish import Publication, hidden_folder
from feedline.records.encoder import PICTURE_FIELDS
from feedline.records.features import to_bytes, to_text
from feedline.records.writing import encoding
from feedline.records.writing.pictures import ReadPictures

_EXTENSIONS = {"JPEG": "jpg", "MPO": "jpg"}
# Separators, what some file systems refuse, a dot that would hide or climb, and the escape itself.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f\ud800-\udfff/\\:*?"<>|%]|^\.')
_INSIDE = "pictures"  # What the files are together called, within a folder that exists.
# Some mounts of object stores rename files, but no folders or only small ones.
_NO_FOLDER_RENAME = {*locks.UNSUPPORTED, errno.EXDEV, errno.EMFILE}
_LONGEST_NAME = 200  # Bytes. File systems allow 255.


def unpack(
    source: Annotated[
        str, typer.Argument(metavar="RECORDS", help="A TFRecord file, a folder or a quoted glob.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where the pictures go.")],
    count: Annotated[
        int | None, typer.Option("--count", "-n", min=1, help="Stop after this many.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Write into a folder that is not empty.")
    ] = False,
    field: sources.Field = None,
    settings: sources.Settings = None,
) -> None:
    """Save the pictures in records as files, in a folder per label.

    Encoded images keep their bytes, and raw pixels become PNGs, or TIFF or NumPy files where a PNG
    would change them. Files are named by their position among the records, and appear only once all
    are complete. The exit status is 1 if some records could not be read.
    """
    folder = folder.expanduser()
    is_new = not folder.exists()
    if not (force or is_new) and set(os.listdir(folder)) - {hidden_folder(_INSIDE)}:
        raise UsageError(f"{folder} is not empty. Pass --force to write into it all the same.")
    dataset = sources.open_source(source, settings=settings, field=field, to_view=True)
    first = sources.first_sample(dataset)
    if not (sources.has_encoded_images(first) or pictures.is_array(first.get("image"), deep=True)):
        raise DataError(f"{source}: found no image to save. `feedline inspect` lists the features.")
    classes, total, saved = dataset.classes, sources.length(dataset), 0
    files = dataset.map(ReadPictures(lends=False), _as_files)
    # A new folder is published from beside it, and the files of any other from within.
    whole = folder.resolve()
    output, top = (whole, whole.name) if is_new else (folder / _INSIDE, "")
    if not is_new and (whole.parent / hidden_folder(whole.name)).exists():
        Publication(str(whole)).close()  # Clears what a killed run left there.
    names = []
    with (
        closing(Publication(str(output))) as publication,
        tool_loader(files) as loader,
        console.progress() as bar,
    ):
        task = bar.add_task("Unpacking", total=min(filter(None, [count, total]), default=None))
        for sample in islice(loader, count):
            place = os.path.join(top, _folder_name(sample.get("label"), classes))
            os.makedirs(publication.path(place), exist_ok=True)
            for ending, content in sample["files"].items():
                names.append(os.path.join(place, f"{saved + len(loader.errors):06d}{ending}"))
                Path(publication.path(names[-1])).write_bytes(content)
            saved += 1
            bar.advance(task)
        errors = list(loader.errors)
        _publish(publication, names, top)
    console.report_skipped(errors)
    console.say(f"Saved {console.count(saved, 'picture')} in {folder}")
    if errors:
        raise typer.Exit(1)


def _publish(publication: Publication, names: list[str], new_folder: str) -> None:
    with publication.publishing():
        if new_folder and names:
            try:
                return publication.commit({new_folder: True})
            except OSError as error:
                if error.errno not in _NO_FOLDER_RENAME:
                    raise
        for path in (os.path.join(publication.parent, name) for name in names):
            if os.path.islink(path):
                raise UsageError(f"{path} is a link to another file. Choose another folder.")
        publication.commit(dict.fromkeys(names, True))


def _as_files(sample: Sample) -> Sample:
    """Adds `files`: each file's content by the ending of its name."""
    files = {}
    for field, infix in zip(PICTURE_FIELDS, ("", ".mask"), strict=True):
        value = pixels = sample.get(field)
        if isinstance(pixels, np.ndarray) and pixels.ndim > 1:
            value = encoding.exact_image(pixels, prefer_png=True)
            if value is None:
                np.save(content := io.BytesIO(), pixels, allow_pickle=False)
                files[f"{infix}.npy"] = content.getvalue()
        if isinstance(value, bytes):
            format = describe_image(value).format
            files[f"{infix}.{_EXTENSIONS.get(format, format.lower())}"] = value
    return sample | {"files": files}


def _folder_name(label: Any, classes: Sequence[str] | None) -> str:
    """One harmless name for each label. A picture with none, or with several, gets no folder."""
    labels = set() if label is None else set(np.array(label, object).flat)
    if len(labels) != 1:
        return ""
    [label] = labels
    if classes and isinstance(label, int | np.integer) and 0 <= label < len(classes):
        label = classes[int(label)]
    text = to_text(label) if isinstance(label, bytes) else str(label)
    name = _UNSAFE.sub(lambda match: "".join(f"%{b:02X}" for b in to_bytes(match[0])), text)
    if len(data := to_bytes(name)) > _LONGEST_NAME:
        start = data[: _LONGEST_NAME - 20].decode(errors="ignore")
        return f"{start}%{hashlib.sha256(data).hexdigest()[:16]}"
    return name
