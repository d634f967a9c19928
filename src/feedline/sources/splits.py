"""Folders that are named as the splits of a dataset, such as `train` and `val`."""

import os
import re
from collections.abc import Sequence

from feedline.errors import UsageError
from feedline.io import paths
from feedline.names import is_remote

# The word may have others around it, as in `seg_test`, `test_set` and `val2017`.
_SPLIT = re.compile(
    r"(.*[-_ ])?(?:(train(?:ing)?)|val(?:id(?:ation)?)?|test(?:ing)?|dev|eval)(\d*)([-_ ].*)?",
    re.IGNORECASE,
)


def training_folders(root: str) -> list[str]:
    """Where the training set may be, if this folder is named as a validation or test set."""
    whole = root.rstrip("/") if is_remote(root) else os.path.abspath(root)
    parent, name = os.path.split(whole)
    if not (own := _SPLIT.fullmatch(name)) or own[2]:
        return []
    if is_remote(root):
        word = "Train" if name[len(own[1] or "")].isupper() else "train"
        return [f"{parent}/{own[1] or ''}{word}{end}{own[3]}{own[4] or ''}" for end in ("", "ing")]
    beside = paths.subfolders(parent) if os.access(parent, os.R_OK) else []
    # One with the same number, such as the year, comes first.
    matches = sorted(_training_names(name, beside), key=lambda other: own[3] not in other)
    return [os.path.join(parent, other) for other in matches]


def require_classes(root: str, classes: Sequence[object], discrete: bool) -> None:
    """Refuses labels that nobody would train on: the names of splits, or a single class."""
    names = [name for name in classes if isinstance(name, str)]
    for name in names:
        if training := _training_names(name, names):
            raise UsageError(
                f"{root}: {training[0]!r} and {name!r} look like splits, not classes. Use "
                f'image_folder("{os.path.join(root, training[0])}"), or labels=None for all images '
                "without labels. If they are classes, pass classes=."
            )
    if discrete and len(classes) == 1:
        raise UsageError(
            f"{root}: every image has the class {classes[0]!r}. If the classes are one level down, "
            "give that folder. Otherwise pass labels=None, or name all the classes in classes=."
        )


def _training_names(name: str, others: Sequence[str]) -> list[str]:
    """Those of `others` that name the training set of the validation or test set `name`."""
    if not (own := _SPLIT.fullmatch(name)) or own[2]:
        return []
    matches = filter(None, map(_SPLIT.fullmatch, others))
    return [other[0] for other in matches if other[2] and other.group(1, 4) == own.group(1, 4)]
