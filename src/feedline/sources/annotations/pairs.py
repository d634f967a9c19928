"""Files in several folders that belong together by name, such as images and their masks."""

import os
import re
from typing import NamedTuple

from feedline.dataset import Dataset
from feedline.errors import DataError, UsageError
from feedline.io import paths
from feedline.names import unescaped
from feedline.plan.matching import less_suffix, stems_of
from feedline.sources.annotations import photos
from feedline.sources.image_files import ImageFiles
from feedline.sources.path_table import PathTable


def image_pairs(**folders: paths.PathLike) -> Dataset:
    """The images of several folders, paired by name: a field of paths for each keyword.

    Files pair by their path below the folder, less the extension and any suffix that all of that
    folder's files share, as `a/1.jpg` does with `a/1_mask.png`. One without a partner is an error.
    `mask` follows geometry ops on `image`. For other fields, `link` says how.

    Args:
        **folders: Each is a folder, a URL, or a glob that chooses among a folder's files. What
            stands before a glob's first wildcard is no part of the names.

    Example:
        >>> fl.image_pairs(image="images", mask="masks").map(fl.Decode(), fl.DecodeMask())
        >>> fl.image_pairs(image="tiles/*_sat.jpg", mask="tiles/*_mask.png")
    """
    if len(folders) < 2 or "key" in folders:
        raise UsageError(
            'image_pairs needs two or more folders by field, other than "key", as in '
            'image_pairs(image="images", mask="masks").'
        )
    sides = {field: _list(paths.normalize(folders[field])) for field in folders}
    first = sides.get("image") or next(iter(sides.values()))
    tables = {}
    for field, side in sides.items():
        names = side.names if side is first else _partners(first, side)
        tables[field] = PathTable(side.root, paths.spelled(side.root, names))
    return Dataset(ImageFiles("image_pairs", first.given, tables, {}))


class _Side(NamedTuple):
    given: str
    root: str
    names: list[str]
    stems: list[str]

    def path(self, row: int) -> str:
        return os.path.join(self.root, self.names[row])


def _list(given: str) -> _Side:
    if os.path.isdir(given) or not re.search(r"[*?\[]", given):
        names = photos.images_in(given)
        return _Side(given, given, names, stems_of(names))
    files = paths.expand(given)
    files = list(filter(paths.is_image, files)) or files
    start = os.path.commonprefix([re.sub("(?<=[^:/])/+", "/", given), *files])  # noqa: RUF071
    root = start[: start.rfind("/") + 1]
    stems = stems_of(unescaped(given, file[len(start) :]) for file in files)
    return _Side(given, root, [unescaped(given, file[len(root) :]) for file in files], stems)


def _partners(first: _Side, other: _Side) -> list[str]:
    """The names of `other`, in the order of `first`."""
    if first.path(0) == other.path(0):
        raise UsageError(
            f"image_pairs was given {first.path(0)} for two fields. For files in one folder, give "
            'globs that tell them apart, such as "tiles/*_mask.png".'
        )
    # One missing file can lengthen the suffix that a folder's files share, so both ways are tried.
    readings = [
        (own, theirs)
        for own in (first.stems, less_suffix(first.stems))
        for theirs in (other.stems, less_suffix(other.stems))
    ]
    own, theirs = max(readings, key=lambda pair: len({*pair[0]} & {*pair[1]}))
    rows, their_rows = _rows(first, own), _rows(other, theirs)
    for side, lone, partner in (
        (first, [row for stem, row in rows.items() if stem not in their_rows], other),
        (other, [row for stem, row in their_rows.items() if stem not in rows], first),
    ):
        if lone:
            more = f", nor do {len(lone) - 1:,} more" * (len(lone) > 1)
            raise DataError(
                f"{side.path(lone[0])} has no partner in {partner.given}{more}. The files there "
                f"are named like {partner.names[0]}. Add or remove files, or give a glob that "
                'chooses them and spells out any prefix, such as "masks/seg_*_ids.png".'
            )
    return [other.names[their_rows[stem]] for stem in own]


def _rows(side: _Side, stems: list[str]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, stem in enumerate(stems):
        if (twin := rows.setdefault(stem, row)) != row:
            raise DataError(
                f"{side.path(twin)} and {side.path(row)} would have the same partner. Remove one, "
                f'or give a glob such as "{side.given}/**/*{os.path.splitext(side.names[row])[1]}".'
            )
    return rows
