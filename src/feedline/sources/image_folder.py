"""Finds the images below a folder, and takes their labels from their paths."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from feedline.data.source import Indexed
from feedline.errors import DataError, MissingError, RefusedError, StorageError, UsageError, warn
from feedline.io import paths, sniff, storage
from feedline.io.storage import is_remote
from feedline.sources import splits
from feedline.sources.archives.folder import ArchiveFolder, is_named, open_folder
from feedline.sources.archives.members import MOST_BYTES
from feedline.sources.image_files import ImageFiles
from feedline.sources.labels import Labels, from_names, from_numbers, sort_classes
from feedline.sources.path_table import PathTable

LabelRule = str | re.Pattern[str] | Callable[[str], Any] | None

_FEW_LOOSE = 3  # Such as a chart or a contact sheet beside the classes.
_SHARDS = (sniff.PARQUET, sniff.TFRECORD)
_PREFIX_END = re.compile(r"[._-]")


def prefix(name: str) -> str:
    """A file's name up to its first `.`, `_` or `-`."""
    return _PREFIX_END.split(name.rpartition("/")[2], maxsplit=1)[0]


def scan(
    root: str,
    rule: LabelRule,
    classes: list[str] | None,
    extensions: Iterable[str] | None,
    max_member_bytes: int = MOST_BYTES,
) -> Indexed:
    if not (rule in ("folder", "prefix", None) or isinstance(rule, re.Pattern) or callable(rule)):
        raise UsageError(
            f'labels= takes "folder", "prefix", a function, None or a compiled regex '
            f"(re.compile(...)), not {rule!r:.80}."
        )
    if isinstance(rule, re.Pattern) and not rule.groups:
        raise UsageError(f"labels={rule!r} needs a group, (...), around the class.")
    if rule is None and classes is not None:
        raise UsageError("classes= names labels, but labels=None asks for none.")

    extensions = extensions if isinstance(extensions, str | None) else list(extensions)
    if (folder := open_folder(root, classes or (), max_member_bytes)) is None:
        return _listed(root, _walk(root), None, rule, classes, extensions)[0]
    return folder.source(*_listed(folder.path, folder.files, folder, rule, classes, extensions))


def _listed(
    root: str,
    everything: list[str],
    inside: ArchiveFolder | None,
    rule: LabelRule,
    classes: list[str] | None,
    extensions: Iterable[str] | None,
) -> tuple[ImageFiles, list[str]]:
    """The samples as paths, and their names below `root`."""
    names = _images(root, everything, extensions)
    if rule == "folder":
        names = _in_class_folders(root, names, classes is None)
    table = {"image": PathTable(root, names if inside else paths.spelled(root, names))}
    if rule is None:
        return ImageFiles("image_folder", root, table, {}), names
    own = classes
    if rule == "folder" and classes is None:
        subfolders = inside.subfolders if inside else paths.subfolders(root)
        own = _class_folders(root, names, everything, subfolders)
    values, own = _labels(root, names, rule, own)
    hint = ""
    if classes is None:
        if own and (train := _training_classes(root, inside, own, rule, extensions)):
            hint = f"If release 0.1 saved it, pass classes={own!r:.200}, as that numbered them."
            values, own = from_names(own, train, lambda _: root).values[values], train
        splits.require_classes(root, own or np.unique(values).tolist(), values.dtype.kind == "i")
    source = ImageFiles("image_folder", root, table, {"label": values}, own)
    source.hint = hint
    return source, names


def _training_classes(
    root: str,
    inside: ArchiveFolder | None,
    own: list[str],
    rule: LabelRule,
    extensions: Iterable[str] | None,
) -> list[str] | None:
    """Those of the training folder beside a validation or test folder, where they differ."""
    for place in splits.training_places(*((inside.given, inside.listing) if inside else (root,))):
        folder = inside.signed(place) if inside else place
        if not (inside or is_remote(folder) or os.path.isdir(folder) or is_named(folder)):
            continue
        try:
            plain = rule == "folder" and os.path.isdir(folder)
            if plain and set(paths.subfolders(folder)) == set(own):
                return None  # Without listing all the training images.
            classes = scan(folder, rule, None, extensions).classes
        except Exception as error:  # It is no such set, or the user's function is not for it.
            if isinstance(error, StorageError) and not isinstance(error, RefusedError):
                raise
            continue
        if not classes or classes == own or set(own).isdisjoint(classes):
            return None
        if extra := [name for name in own if name not in classes]:
            raise DataError(
                f"{root} has the class {extra[0]!r}, which {folder} lacks, so their labels would "
                "not agree. Pass both the same classes=."
            )
        return list(classes)
    return None


def _walk(root: str) -> list[str]:
    if is_remote(root) or os.path.isdir(root):
        return paths.walk(root)
    if os.path.exists(root):
        if sniff.format_of(head := storage.read_head(root, sniff.HEAD_BYTES)) in _SHARDS:
            sniff.refuse_other_format(root, head)
        raise UsageError(f"{root} is a file, not a folder. image_list() reads a list of images.")
    advice = " Give the folder itself, not a glob: it is searched at any depth." * ("*" in root)
    raise MissingError(f"{root}: no such folder{paths.whence(root)}.{advice}")


def _images(root: str, everything: list[str], extensions: Iterable[str] | None) -> list[str]:
    wanted: tuple[str, ...] = paths.IMAGE_EXTENSIONS
    if extensions is not None:
        given = [extensions] if isinstance(extensions, str) else extensions
        wanted = tuple(ending and "." + ending.lower().lstrip("*.") for ending in given)
    if names := [name for name in everything if name.lower().endswith(wanted)]:
        return names
    if not everything:
        raise MissingError(f"{root}: this folder holds no files.")
    endings = Counter(os.path.splitext(name)[1].lower() for name in everything)
    found = ", ".join(f"{count:,} ending in {end!r}" for end, count in endings.most_common(5))
    raise MissingError(
        f"{root}: none of the files has an image's extension ({found}). "
        "If they are images, pass extensions=."
    )


def _in_class_folders(root: str, names: list[str], strict: bool) -> list[str]:
    loose = [name for name in names if "/" not in name]
    if 2 * len(loose) > len(names):
        raise UsageError(
            f"{root}: images such as {loose[0]!r} lie directly in this folder, not in class "
            'folders. Pass labels="prefix" for names like cat.0.jpg, or labels=None for no labels.'
        )
    if loose:
        problem = f"{len(loose):,} of {len(names):,} images, such as {loose[0]!r}, lie "
        problem += "outside the class folders"
        if strict and len(loose) > max(_FEW_LOOSE, len(names) // 100):
            raise DataError(f"{root}: {problem}. Move them, or pass classes= to leave them out.")
        warn(f"{root}: {problem}, and are left out.")
    return [name for name in names if "/" in name]


def _class_folders(
    root: str, names: list[str], everything: list[str], subfolders: list[str]
) -> list[str]:
    """An empty folder is a class, so that splits agree. One with only other files is not."""
    with_files = {name.partition("/")[0] for name in everything}
    empty = set(subfolders) - with_files
    return sort_classes(empty | {name.partition("/")[0] for name in names}, root)


def _labels(root: str, names: list[str], rule: LabelRule, classes: list[str] | None) -> Labels:
    def where(row: int) -> str:
        return os.path.join(root, names[row])

    if callable(rule):
        return _from_function(rule, [where(row) for row in range(len(names))], classes)
    if isinstance(rule, re.Pattern):
        found = [match[1] if (match := rule.search(name)) else "" for name in names]
    elif rule == "prefix":
        found = [prefix(name) for name in names]
    else:
        found = [name.partition("/")[0] for name in names]
    if not all(found):
        row = next(row for row, label in enumerate(found) if not label)
        raise DataError(f"{where(row)}: labels={rule!r} finds no class in {names[row]!r}.")
    return from_names(found, classes, where)


def _from_function(
    function: Callable[[str], Any], files: list[str], classes: list[str] | None
) -> Labels:
    found = []
    for file in files:
        try:
            found.append(function(file))
        except Exception as error:
            error.add_note(f"The labels function was given {file!r}.")
            raise
    kind: Any = str if isinstance(found[0], str) else Real | np.bool_
    for file, label in zip(files, found, strict=True):
        if not isinstance(label, kind):
            raise UsageError(
                f"{file}: the labels function gave {label!r:.80}. It must give a class name for "
                "every file, or a number for every file."
            )
    if kind is str:
        return from_names(found, classes, files.__getitem__)
    numbers = [int(x) if isinstance(x, Integral | np.bool_) else float(x) for x in found]
    return from_numbers(numbers, classes, files.__getitem__)
