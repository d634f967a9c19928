"""WebDataset's convention: members that share a name up to its first dot are one sample."""

import io
import json
from collections import Counter
from collections.abc import Callable, Container, Generator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from feedline.data.chunk import Errors
from feedline.data.columns import Blobs, Column
from feedline.errors import DataError, UsageError
from feedline.io.paths import IMAGE_EXTENSIONS, is_image
from feedline.sources.archives.members import is_hidden

SHOWN_EXTENSIONS = 8
MOST_WAITING = 1 << 28
"""Bytes that a stream may read between the members of one sample."""
_OBJECT_BYTES = 512

# What a stream's fields are inferred from. Results depend on these, so they must not change.
_SAMPLED_MEMBERS, _SAMPLED_BYTES = 1000, 1 << 24
_IMAGES = tuple(extension[1:] for extension in IMAGE_EXTENSIONS)
_LABELS = ("cls", "cls2", "class", "label")
_NUMBERS = (*_LABELS, "count", "index", "inx", "id")
_TEXTS = ("txt", "text", "caption", "transcript")


class Field(NamedTuple):
    extensions: tuple[str, ...]
    """The first of these that a sample has is read."""
    path: tuple[str | int, ...] = ()
    """Of a value inside JSON."""


class Layout(NamedTuple):
    fields: dict[str, Field]
    plain: bool = False
    """Whether each photo is a sample by itself, whatever dots its name has."""


PLAIN = Layout({"image": Field(_IMAGES)}, plain=True)


def split(name: str, plain: bool = False) -> tuple[str, str]:
    """The sample's name, and the extension in lower case. A member of no sample has none."""
    if is_hidden(name):
        return name, ""
    start = name.rfind("/") + 1
    dot = name.rfind(".", start) if plain else name.find(".", start)
    return (name, "") if dot < 0 else (name if plain else name[:dot], name[dot + 1 :].lower())


def group(names: Sequence[str]) -> np.ndarray:
    """For each member, the number of its sample and of its extension, in order of appearance.

    Both are -1 for a member of no sample. An extension that a name has had already begins another
    sample, as where shards have been joined.
    """
    kinds: dict[str, int] = {}
    latest: dict[str, int] = {}
    owners: dict[tuple[str, int], int] = {}
    result: list[int] = []
    count = 0
    for base, extension in map(split, names):
        sample = kind = -1
        if extension:
            kind = kinds.setdefault(extension, len(kinds))
            sample = latest.setdefault(base, count)
            if owners.get((base, kind)) == sample:
                sample = latest[base] = count
            owners[base, kind] = sample
            count += sample == count
        result += sample, kind
    return np.array(result, np.int64).reshape(-1, 2)


def of_stream(members: Generator[tuple[str, object], None, None]) -> Layout | None:
    """`infer` from the first members, or from more of them if those of a sample lie apart."""
    names, size, apart = [], 0, False
    with closing(members):
        for name, content in members:
            names.append(name)
            size += held_bytes(content)
            enough = len(names) == _SAMPLED_MEMBERS or size > _SAMPLED_BYTES
            if size > MOST_WAITING or (enough and not apart and not (apart := _lie_apart(names))):
                break
    return of_names(names)


def held_bytes(content: object) -> int:
    return _OBJECT_BYTES + (len(content) if isinstance(content, bytes) else 0)


def _lie_apart(names: Sequence[str]) -> bool:
    """As when `tar` takes a folder in the order of the disk: there are members of several kinds,
    but few follow another of their sample."""
    samples, kinds = (table := group(names))[table[:, 0] >= 0].T
    mixed = 10 * np.bincount(kinds).max(initial=0) < 9 * len(kinds)
    return bool(mixed and 4 * np.count_nonzero(np.diff(samples) == 0) < len(samples))


def require_read(file: object, own: Layout, layout: Layout, fields: Container[str]) -> None:
    """Refuses to pass over these fields, where a shard's `own` layout shows that it has them."""
    read = {extension for field in layout.fields.values() for extension in field.extensions}
    for name, field in own.fields.items():
        if name in fields and read.isdisjoint(field.extensions):
            wanted = {name: each.extensions[0] for name, each in own.fields.items()}
            raise DataError(
                f'{file}: its samples have the field "{name}", which the first members of the data '
                f"did not show. Say what is to be read, as in fields={json.dumps(wanted)}."
            )


def of_names(names: Sequence[str]) -> Layout | None:
    extensions = dict.fromkeys(extension for _, extension in map(split, names) if extension)
    samples, kinds = group(names).T
    return infer(samples, kinds, list(extensions))


def infer(samples: np.ndarray, kinds: np.ndarray, extensions: Sequence[str]) -> Layout | None:
    """The fields that most samples have, given what `group` found. None without any sample."""
    if not extensions:
        return None
    samples, kinds = samples[kinds >= 0], kinds[kinds >= 0]
    images = np.array([is_image(f".{extension}") for extension in extensions])[kinds]
    photos = np.bincount(samples, images)
    others = np.bincount(samples, ~images)
    if 2 * np.count_nonzero(photos) >= len(photos):  # Then the rest are strays, such as a README.
        kinds = kinds[photos[samples] > 0]
        others, photos = others[photos > 0], photos[photos > 0]
    counts = Counter(dict(zip(extensions, np.bincount(kinds).tolist(), strict=False)))
    usual = [name for name, count in counts.items() if 2 * count > len(photos)]
    views = [name for name in usual if not name[0].isdigit()]  # `cat.0.jpg` is no view of `cat`.
    alone = 2 * np.count_nonzero(others) <= len(others) and not any(map(counts.get, _LABELS))
    if photos.all() and alone and len(views) < 2:
        return PLAIN
    fields = {}
    for field, choices in {"image": _IMAGES, "label": _LABELS, "text": _TEXTS}.items():
        least = 0 if field == "label" else len(photos) / 2  # A label is never dropped in silence.
        if sum(counts[name] for name in choices) > least:
            beside = [name for name in choices if name in usual][1:]
            fields[field] = Field(tuple(name for name in choices if name not in beside))
    for name in usual:
        if not any(name in field.extensions for field in fields.values()):
            fields[f"stored_{name}" if name in ("key", *fields) else name] = Field((name,))
    return Layout(fields or {name: Field((name,)) for name in extensions[:1]})


def given(fields: Any) -> Layout:
    """Checks the `fields` argument."""
    form = 'such as {"image": "jpg;png", "width": ("json", "width")}'
    if not isinstance(fields, Mapping) or not fields:
        raise UsageError(f"fields must map each field's name to a member's extension, {form}.")
    result = {}
    for name, spec in fields.items():
        first, *path = spec if isinstance(spec, tuple | list) and spec else [spec]
        if not (isinstance(name, str) and isinstance(first, str)) or name == "key":
            raise UsageError(f"fields holds {name!r}: {spec!r}, but needs entries {form}.")
        extensions = tuple(each.strip().lstrip(".").lower() for each in first.split(";"))
        if not all(extensions) or (path and any(_decoder(e) is not _json for e in extensions)):
            raise UsageError(f"fields holds {name!r}: {spec!r}, but needs entries {form}.")
        result[name] = Field(extensions, tuple(path))
    return Layout(result)


def missing(name: str, field: str, layout: Layout) -> DataError:
    extensions = layout.fields[field].extensions
    others = " or the like" if len(extensions) > 1 else ""
    return DataError(
        f'there is no member {name}.{extensions[0]}{others} for the field "{field}". '
        "Pass fields= to choose what is read."
    )


def none_wanted(extensions: Sequence[str]) -> DataError:
    found = ", ".join(f".{extension}" for extension in extensions[:SHOWN_EXTENSIONS])
    return DataError(f"no member has the extension of any field. They end in {found}. See fields=.")


def parse(field: Field, contents: Blobs, extension: Callable[[int], str]) -> tuple[Column, Errors]:
    """Members as values, each by the `extension` of its row. Nothing is ever unpickled."""
    decoders = set(map(_decoder, field.extensions))
    if decoders == {bytes}:
        return contents, {}
    values: list[Any] = [0] * len(contents)
    errors: Errors = {}
    for row, data in enumerate(contents):
        own = field.extensions[0] if len(decoders) == 1 else extension(row)
        try:
            values[row] = _inside(_decoder(own)(data), field.path)
        except (ValueError, RecursionError) as error:
            errors[row] = DataError(f"its .{extension(row)} member cannot be read: {error}")
    return np.array(values, np.int64) if decoders == {_number} else values, errors


def _decoder(extension: str) -> Callable[[bytes], Any]:
    last = extension.rpartition(".")[2]
    if last in _NUMBERS:
        return _number
    return _text if last in _TEXTS else {"json": _json, "npy": _array}.get(last, bytes)


def _number(data: bytes) -> np.int64:
    try:
        return np.int64(int(_text(data)))
    except (ValueError, OverflowError):
        raise ValueError(f"{data[:40]!r} is not a whole number.") from None


def _text(data: bytes) -> str:
    return data.decode().removeprefix("\ufeff")


def _json(data: bytes) -> Any:
    return json.loads(data)


def _array(data: bytes) -> np.ndarray:
    try:
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except Exception as error:  # NumPy lets through whatever parsing the header raises.
        raise ValueError(error) from None


def _inside(value: Any, path: tuple) -> Any:
    for step in path:
        try:
            value = value[step] if isinstance(value, dict | list) else None
        except (LookupError, TypeError):
            value = None
        if value is None:
            raise ValueError(f"it has no value for {step!r}.")
    return value
