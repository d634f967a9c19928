"""Reads the pictures that are still paths, a chunk at a time, on their way into records."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from feedline.data.chunk import Chunk, Errors
from feedline.data.columns import Blobs, Column, PathColumn
from feedline.errors import DataError
from feedline.images.codecs import Headers, JpegCodec, describe_image
from feedline.images.files import Files, under
from feedline.images.layout import Decoding
from feedline.io import storage
from feedline.ops.base import ChunkOp
from feedline.ops.facts import Facts
from feedline.order.randomness import ChunkRandom
from feedline.records.encoder import PICTURE_FIELDS, Lent, unreadable


@dataclass(frozen=True)
class ReadPictures(ChunkOp):
    folder: str = ""
    """Where relative paths start from."""
    check: bool = True
    """Whether a file that has no image's header is a bad sample."""
    lends: bool = True
    """Whether they come as `Lent`, for a writer, and not as `bytes`."""
    more: frozenset[str] = frozenset()
    """The fields that hold paths besides `image` and `mask`."""
    _: KW_ONLY
    field: str = "key"
    """The only one that it requires."""

    def writes(self, facts: Facts) -> frozenset[str]:
        return self.more.union(PICTURE_FIELDS)

    def apply(self, chunk: Chunk, rng: ChunkRandom, facts: Facts) -> Chunk:
        for field in (*PICTURE_FIELDS, *sorted(self.more.difference(PICTURE_FIELDS))):
            if isinstance(chunk.columns.get(field), list | PathColumn | Blobs) and chunk.rows:
                column, errors = self._read(chunk.columns[field])
                errors = (_without_header(column) if self.check else {}) | errors
                if self.lends and isinstance(column, Blobs):
                    column = [column.view(row).view(Lent) for row in range(len(column))]
                chunk = chunk.replacing({field: column}).fail(errors)
        return chunk

    def _read(self, column: Any) -> tuple[Column, Errors]:
        if not (rows := _rows_of(str, column)):
            return column, {}
        paths = column if len(rows) == len(column) else [column[row] for row in rows]
        contents, failed = storage.read_files(under(self.folder, paths))
        errors: Errors = {rows[i]: unreadable(paths[i], error) for i, error in failed.items()}
        if paths is column:
            return contents, errors
        by_row = dict(zip(rows, contents, strict=True))
        return [by_row.get(row, value) for row, value in enumerate(column)], errors


def _rows_of(kind: type, column: Any) -> list[int]:
    if isinstance(column, Blobs):
        return list(range(len(column))) if kind is bytes else []
    return [row for row, value in enumerate(column) if isinstance(value, kind)]


def _without_header(column: Any) -> Errors:
    rows, errors = _rows_of(bytes, column), {}
    contents = column if len(rows) == len(column) else [column[row] for row in rows]
    # Our own reader of JPEG headers is several times as fast as Pillow's.
    codec = JpegCodec(Files(contents, {}, ()), Decoding())
    for declined in codec.probe(np.arange(len(rows)), Headers.blank(len(rows))):
        try:
            describe_image(contents[declined])
        except DataError as error:
            errors[rows[declined]] = error
    return dict(errors)
