"""Turns the SOURCE of a command, and the options that go with it, into a dataset."""

import ast
import inspect
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import typer

import feedline as fl
from feedline.cli import annotated, archives, console, pictures
from feedline.dataset import tool_loader
from feedline.errors import DataError, LabelError, NotClasses, UsageError
from feedline.io import paths, storage
from feedline.io.paths import is_image
from feedline.names import name_of
from feedline.records import shards
from feedline.sources.image_folder import prefix

Source = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE",
        help="A folder or zip of images, a YOLO folder, a list, a COCO file, or TFRecord, tar or "
        "Parquet files (a file, a folder or a quoted glob).",
    ),
]
Labels = Annotated[
    str,
    typer.Option(
        metavar="RULE",
        help="Where a folder's labels come from: folder, prefix (cat.0.jpg), none, or a regex "
        "whose group 1 is the class.",
    ),
]
Root = Annotated[
    str | None, typer.Option(metavar="FOLDER", help="The folder that listed paths start from.")
]
Field = Annotated[
    str | None, typer.Option(metavar="NAME", help="The feature of records that holds the image.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Any other argument of the source, such as encoding=gbk. May be repeated.",
    ),
]

HOW_TO_SET = 'On the command line, pass an argument as --set "NAME=VALUE".'
_LIST_ENDINGS = (".txt", ".csv", ".tsv", ".lst", ".list")


class Call(NamedTuple):
    """The source function that reads SOURCE, and its arguments."""

    function: Callable[..., fl.Dataset]
    path: str
    arguments: dict[str, Any]
    only_looks: bool = False
    """Nothing is trained or written, so a single class, or splits for classes, do no harm."""

    def open(self, **more: Any) -> fl.Dataset:
        if self.function is fl.from_arrays:
            return fl.from_arrays(**self.arguments)
        try:
            return _call(self.function, self.path, self.arguments | more)
        except NotClasses as error:
            if not self.only_looks:
                raise
            console.note(console.plain(f"Not for training as it is. {error}"))
            return self.open(**more, **annotated.to_look_anyway(error))


def open_source(
    text: str,
    labels: str = "auto",
    root: str | None = None,
    settings: Sequence[str] | None = None,
    field: str | None = None,
    *,
    to_view: bool = False,
    doubts: list[LabelError] | None = None,
) -> fl.Dataset:
    """The dataset of a folder, a list or records. Encoded images are in the field `image`.

    `to_view` also brings out records' raw pictures, masks and boxes, which takes some guessing.
    Labels that could mean two things are added to `doubts`, if that is given, and left out.
    """
    call = find_call(text, labels, root, settings)._replace(only_looks=True)
    try:
        return open_call(call, field, to_view)
    except LabelError as error:
        if doubts is None:
            raise
        doubts.append(error)
        return call.open(**error.without_labels)


def open_call(call: Call, field: str | None, to_view: bool) -> fl.Dataset:
    dataset = call.open()
    if call.function in archives.SHARD_SOURCES:
        return pictures.named(call.path, dataset, first_sample(dataset), field)
    if call.function is not fl.tfrecords:
        return dataset
    return pictures.find(call.path, call.open, dataset, first_sample(dataset), field, to_view)


def find_call(text: str, labels: str, root: str | None, settings: Sequence[str] | None) -> Call:
    arguments = _parse(settings or ()) | ({} if root is None else {"root": root})
    if (names := archives.images_inside(text, labels != "auto", arguments)) is not None:
        return Call(fl.image_folder, text, {"labels": _label_rule(labels, names)} | arguments)
    files = archives.in_braces(text) or shards.find(text)[0]
    if found := annotated.find(text, files, labels, arguments):
        return Call(*found)
    images = [file for file in files if is_image(file)]
    folder = paths.normalize(text).rstrip("/") + "/"
    if files[0].startswith(folder) and (images or "extensions" in arguments):
        if len(images) < len(files) and "extensions" not in arguments:
            endings = Counter(os.path.splitext(f)[1].lower() for f in files if not is_image(f))
            kinds = ", ".join(
                f"{count:,} {end or 'without'}" for end, count in endings.most_common(5)
            )
            console.note(f"Files left out for their extension: {kinds}.")
        rule = _label_rule(labels, [file.removeprefix(folder) for file in images or files])
        return Call(fl.image_folder, text, {"labels": rule} | arguments)
    if labels != "auto":
        raise UsageError(f"--labels is for a folder of images, which {text} is not.")
    if images:
        return Call(fl.from_arrays, text, {"key": list(map(name_of, images)), "image": images})
    if function := archives.source_of(files):
        return Call(function, text, arguments)
    if len(files) == 1 and _is_text(files[0]):
        return Call(fl.image_list, files[0], arguments)
    return Call(fl.tfrecords, text, arguments)


def first_sample(dataset: fl.Dataset) -> dict[str, Any]:
    """The first sample that can be read, or an empty dict."""
    with tool_loader(dataset, threads=1) as loader:
        return next(iter(loader), {})


def has_encoded_images(sample: dict[str, Any]) -> bool:
    image = sample.get("image")
    return isinstance(image, str) or pictures.is_image_file(image)


def length(dataset: fl.Dataset) -> int | None:
    """The number of samples, unless the dataset is a stream."""
    try:
        return len(dataset)
    except TypeError:
        return None


def reads_in_order(dataset: fl.Dataset) -> bool:
    """Whether random access is slow or impossible."""
    return length(dataset) is None or archives.is_parquet(dataset)


def shuffled(dataset: fl.Dataset) -> fl.Dataset:
    return dataset.shuffle(window=1024 if reads_in_order(dataset) else None)


def _parse(settings: Sequence[str]) -> dict[str, Any]:
    arguments = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise UsageError(f"--set takes NAME=VALUE, not {setting!r}.")
        try:
            arguments[name] = ast.literal_eval(value)
        except (ValueError, TypeError, SyntaxError):
            arguments[name] = "\t" if value == r"\t" else value
    return arguments


def _call(function: Callable[..., fl.Dataset], path: str, arguments: dict[str, Any]) -> fl.Dataset:
    known = list(inspect.signature(function).parameters)[1:]
    if unknown := [name for name in arguments if name not in known]:
        raise UsageError(
            f"{path} is read by {function.__name__}, which takes {', '.join(known)}, "
            f"but not {unknown[0]}."
        )
    try:
        return function(path, **arguments)
    except (DataError, UsageError, FileNotFoundError) as error:
        if any(f"{name}=" in str(error) for name in known):
            error.add_note(HOW_TO_SET)
        raise


def _label_rule(labels: str, names: list[str]) -> str | re.Pattern[str] | None:
    if labels == "auto":
        if 2 * sum("/" in name for name in names) >= len(names):
            return "folder"
        prefixes = set(map(prefix, names))
        # A class has several images, and its name is seldom a number or a date.
        if 2 <= len(prefixes) <= len(names) / 2 and all(p[:1].isalpha() for p in prefixes):
            console.note("Taking labels from the start of the file names (--labels prefix).")
            return "prefix"
        console.note("Found no class folders or name prefixes, so no labels (see --labels).")
        return None
    if labels in ("folder", "prefix", "none"):
        return None if labels == "none" else labels
    try:
        if (pattern := re.compile(labels)).groups:
            return pattern
    except re.error as error:
        raise UsageError(f"--labels {labels!r} is not a valid regex: {error}.") from None
    raise UsageError(
        f"--labels takes folder, prefix, none or a regex with a group, not {labels!r}."
    )


def _is_text(path: str) -> bool:
    if path.lower().endswith(_LIST_ENDINGS):
        return True
    with storage.open_file(path) as file:
        head = file.read(512)
    # A record's length has zero bytes in it, and compressed data soon has control codes too.
    return bool(head) and re.search(rb"[\x00-\x08]|^version https://git-lfs", head) is None
