"""Folders and files that are named as the splits of a dataset, such as `train` and `val`."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple, NoReturn

from feedline.errors import DataError, NotClasses
from feedline.names import is_remote

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
_FILLER = "set|data|dataset|images?|imgs?|list|labels?"
_SPLIT = re.compile(
    r"(?:(train(?:ing|val)?)|val(?:id(?:ation)?)?|test(?:ing)?|dev|eval(?:uation)?|holdout)"
    rf"(?:{_FILLER})?",
    re.IGNORECASE,
)
_LEVELS = 2  # As in `val/images` and `seg_test/seg_test`.
_LETTERS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_SHARD_SPLITS = {
    **dict.fromkeys(["train", "training", "trainval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "eval"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


class _Name(NamedTuple):
    text: str
    trains: bool
    words: frozenset[str]
    """Those that say more than which split it is: `seg` in `seg_test`, but none in `val2017`."""
    split: str
    """The word for the split, as it is spelled."""

    @classmethod
    def of(cls, text: str) -> "_Name | None":
        words = _WORD.findall(text)
        if not (split := next(filter(None, map(_SPLIT.fullmatch, words)), None)):
            return None
        rest = {word.lower() for word in words if word != split[0] and not word.isdigit()}
        rest = {word for word in rest if not re.fullmatch(_FILLER, word)}
        return cls(text, bool(split[1]), frozenset(rest), split[0])

    def goes_with(self, other: "_Name") -> bool:
        return self.words <= other.words or self.words >= other.words


def training_places(
    path: str, inside: Callable[[str], list[str] | None] = lambda folder: None
) -> Iterator[str]:
    """Where the training set may be, if this path is named as a validation or test set.

    `inside` lists a folder that lies in an archive.
    """
    parent = path.rstrip("/") if is_remote(path) else os.path.abspath(path)
    below: list[str] = []
    for _ in range(_LEVELS):
        parent, name = os.path.split(parent)
        if own := _Name.of(name):
            if own.trains:
                return
            for other in _beside(parent, own, inside(parent)):
                # As in `val/val`, or `val.zip/val` beside `train.zip/train`.
                twins = {name.partition(".")[0]: other.partition(".")[0], name: other}
                yield os.path.join(parent, other, *(twins.get(b, b) for b in below))
                if below and below[0] in twins:  # Only one of the two may have such a top folder.
                    yield os.path.join(parent, other, *below[1:])
        below.insert(0, name)


def _beside(parent: str, own: _Name, listed: list[str] | None) -> list[str]:
    """The likeliest first: with the same words, and then with the same number, such as a year."""
    if listed is None and is_remote(parent):
        word = "Train" if own.split[0].isupper() else "train"
        return [own.text.replace(own.split, word + end, 1) for end in ("", "ing")]
    if listed is None:
        listed = sorted(os.listdir(parent)) if os.access(parent, os.R_OK) else []
    names = [name for name in map(_Name.of, listed) if name and name.trains and name.goes_with(own)]
    numbers = re.findall(r"\d+", own.text)
    names.sort(key=lambda n: (len(n.words ^ own.words), re.findall(r"\d+", n.text) != numbers))
    return [name.text for name in names if not name.text.startswith(".")]


def require_classes(root: str, classes: Sequence[object], discrete: bool) -> None:
    """Refuses labels that nobody would train on: the names of splits, or a single class."""

    def refuse(problem: str) -> NoReturn:
        error = NotClasses(f"{root}: {problem}")
        error.classes = list(map(str, classes))
        raise error

    named = filter(None, (_Name.of(name) for name in classes if isinstance(name, str)))
    splits = sorted(named, key=lambda name: not name.trains)
    # Among many classes, `train` and `test_tube` are a vehicle and a glass.
    most = 2 * len(splits) > len(classes)
    training = [name for name in splits if name.trains]
    for first, other in product(training or splits[:1], splits):
        if first.split.lower() == other.split.lower() or other.trains:
            continue
        if (first.trains and first.words == other.words) or (most and first.goes_with(other)):
            refuse(
                f"{first.text!r} and {other.text!r} look like splits, not classes. Use "
                f'image_folder("{os.path.join(root, first.text)}"), or labels=None for all images '
                "without labels. If they are classes, pass classes=."
            )
    if discrete and len(classes) == 1:
        refuse(
            f"every image has the class {classes[0]!r}. If the classes are one level down, "
            "give that folder. Otherwise pass labels=None, or name all the classes in classes=."
        )


def refuse_several(folder: str, files: Sequence[str]) -> None:
    """Refuses to join the shards of a training and a test set because they share a folder."""
    examples: dict[frozenset[str], str] = {}
    for name in (file.removeprefix(folder) for file in files):
        words = (word.lower() for word in _LETTERS.findall(name))
        if splits := frozenset(_SHARD_SPLITS[word] for word in words if word in _SHARD_SPLITS):
            examples.setdefault(splits, name)
    if len(examples) > 1:
        names = sorted(examples.values(), key=lambda name: "train" not in name.lower())
        one = re.sub(r"\d+(?=-of-\d)|(?<=[-_])\d+(?=\.|$)", "*", names[0])
        raise DataError(
            f"{folder}: this folder holds several splits: {', '.join(names)}. Name one, such as "
            f'"{folder}{one}", or pass "{folder}*" to read them all together.'
        )
