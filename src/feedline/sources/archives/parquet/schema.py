"""Which column each field comes from, its type, and its class names."""

import json
import re
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from feedline.errors import DataError, UsageError
from feedline.names import without_query
from feedline.sources.archives.parquet import arrow

Path = tuple[str, ...]
"""A column's name, and perhaps those of fields inside it."""

_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


def fields_of(columns: Any, names: list[str]) -> dict[str, Path]:
    """Checks the `columns` argument."""
    if columns is None:
        columns = [name for name in names if not name.startswith("__index_level_")]
    if not isinstance(columns, Mapping):
        listed = list(columns) if isinstance(columns, list | tuple) else [columns]
        columns = {"stored_key" if name == "key" else str(name): name for name in listed}
    fields = {f: tuple(p) if isinstance(p, tuple | list) else (p,) for f, p in columns.items()}
    names_only = all(
        path and all(isinstance(n, str) for n in (f, *path)) for f, path in fields.items()
    )
    if not fields or not names_only or "key" in fields:
        raise UsageError(
            'columns takes a list of names, or maps fields other than "key" to columns, such as '
            f'{{"image": "img", "boxes": ("objects", "bbox")}}, but is {columns!r:.200}.'
        )
    return fields


def _partitions(path: str) -> dict[str, str | None]:
    """The columns that pandas and Spark store in folders' names, such as `label=cat`."""
    folders = without_query(path).split("/")[-2::-1]
    pairs = [*takewhile(lambda pair: pair[1], (folder.partition("=") for folder in folders))]
    return {unquote(n): None if v == _NULL_FOLDER else unquote(v) for n, _, v in reversed(pairs)}


def folder_columns(paths: Sequence[str], stored: Container[str]) -> dict[str, Any]:
    """For each such column that the files do not hold themselves, an array with a row a file."""
    found, columns = list(map(_partitions, paths)), {}
    for name in found[0]:
        if name not in stored and all(name in each for each in found):
            texts = [each[name] for each in found]
            whole = all(text is None or _WHOLE.fullmatch(text) for text in texts)
            columns[name] = pa.array(texts, pa.string()).cast(pa.int64() if whole else pa.string())
    return columns


def describe(
    files: Sequence[object], footers: Sequence[Any], fields: Mapping[str, Path]
) -> tuple[dict[str, Any], list[str] | None]:
    """Each field's type, and the class names. All files must agree in them."""
    types, classes = _types(files[0], footers[0], fields), _classes(footers[0], fields)
    for file, footer in zip(files, footers, strict=True):
        for field, own in _types(file, footer, fields).items():
            if own == types[field]:
                continue
            try:  # A column of nothing but nulls has no type of its own.
                both = [pa.schema({field: arrow.widest(kind)}) for kind in (own, types[field])]
                types[field] = pa.unify_schemas(both).types[0]
            except pa.ArrowException:
                raise DataError(
                    f'"{field}" is {own} in {file}, but {types[field]} in {files[0]}. '
                    "Read them apart, or leave it out with columns=."
                ) from None
        if _classes(footer, fields) != classes:
            raise DataError(f"{file} has other class names than {files[0]}. Read them apart.")
    return types, classes


def _types(file: object, footer: Any, fields: Mapping[str, Path]) -> dict[str, Any]:
    found, row = {}, pa.struct(footer.schema.to_arrow_schema())
    for field, path in fields.items():
        kind, lists = row, 0
        for name in path:
            while arrow.is_list(kind):
                kind, lists = kind.value_type, lists + 1
            names = [each.name for each in kind] if pa.types.is_struct(kind) else []
            if names.count(name) != 1:
                raise DataError(f"{file} needs one column {name!r}, but has {names}. See columns=.")
            kind = kind.field(name).type
        for _ in range(lists):
            kind = pa.large_list(kind)
        found[field] = arrow.widest(kind) if "_view" in str(kind) else kind
    return found


def _classes(footer: Any, fields: Mapping[str, Path]) -> list[str] | None:
    """Hugging Face's names for `label`, or else for the only field that has any."""
    found = {}
    for field, path in fields.items():
        with suppress(LookupError, TypeError, ValueError):
            feature = json.loads(footer.metadata[b"huggingface"])["info"]["features"]
            for name in path:
                feature = _item(feature[name])
            found[field] = [str(name) for name in feature["names"]]
    if "label" in fields or len(found) != 1:
        return found.get("label")
    return next(iter(found.values()))


def _item(feature: Any) -> Any:
    """The feature of a list's items, in any of the ways in which Hugging Face has written that."""
    if isinstance(feature, list):
        return _item(feature[0])
    return _item(feature["feature"]) if {"_type", "feature"} <= set(feature) else feature
