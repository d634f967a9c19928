"""The start of a fused step that decodes: fetch each image's bytes and read its header."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.data.chunk import Chunk, blame, drop_frames
from feedline.data.columns import Blobs, Paths
from feedline.errors import DataError, UsageError
from feedline.images import codecs as images
from feedline.images import files
from feedline.io import storage
from feedline.ops.decode import Decode, DecodeMask
from feedline.plan.context import Context


@dataclass(slots=True)
class Encoded:
    opened: images.Opened
    errors: dict[int, Exception]
    origins: Any
    """By row, the path of the image, or else the sample's key."""
    hashes: np.ndarray | None
    spare: int
    """The bytes read that a lot would have left for the decoder to read."""

    def identities(self, field: str) -> np.ndarray:
        """What the seek index knows each image by. A clash costs time, never a wrong pixel."""
        if self.hashes is not None:
            return self.hashes
        return np.fromiter(map(hash, self.origins), np.int64, len(self.origins)) ^ hash(field)

    def named(self, errors: dict[int, Exception], chunk: Chunk) -> dict[int, Exception]:
        """The errors, each naming its file where the sample's key does not."""
        for row, error in errors.items():
            drop_frames(error)
            origin = self.origins[row]
            if origin != chunk.columns["key"][row]:
                errors[row] = DataError(f"{origin}: {blame(origin, error).reason}")
                errors[row].__cause__ = error
        return errors


def open_column(op: Decode | DecodeMask, values: Any, chunk: Chunk, context: Context) -> Encoded:
    errors: dict[int, Exception] = {}
    origins, hashes = chunk.columns["key"], None
    with context.timing("read"):
        kinds = None if isinstance(values, Blobs | Paths) else set(map(type, values))
        if isinstance(values, Blobs) or kinds == {bytes}:
            blobs: Any = values
        elif isinstance(values, Paths) or kinds == {str}:
            origins = values
            if context.head_bytes and op.decoding.native:
                blobs, errors, hashes = files.read_heads(values, context.head_bytes)
            else:
                blobs, errors, hashes = storage.read_identified(values)
            held = blobs.data if isinstance(blobs, Blobs) else blobs.files
            context.counts["bytes"] += held.nbytes
        else:
            blobs, origins, errors = _gather(op, list(values), list(origins))
    opened = images.open_images(blobs, op.decoding)
    for error in opened.errors.values():
        drop_frames(error)  # Some are overridden here, and their frames would form a cycle.
    whole_files = hashes is not None and not context.head_bytes
    spare = opened.jpegs.coded_bytes if opened.jpegs and whole_files else 0
    return Encoded(opened, opened.errors | errors, origins, hashes, spare)


def _gather(
    op: Decode | DecodeMask, values: list[Any], origins: list[Any]
) -> tuple[list[bytes], list[Any], dict[int, Exception]]:
    """Any mix of paths and bytes."""
    errors: dict[int, Exception] = {}
    paths: list[int] = []
    for row, value in enumerate(values):
        if isinstance(value, str | os.PathLike):
            origins[row] = str(os.fspath(value))
            paths.append(row)
        elif isinstance(value, np.ndarray) and value.ndim > 1:
            raise UsageError(
                f'{origins[row]}: "{op.field}" already holds pixels, {value.dtype} {value.shape}. '
                f"Remove {op}."
            )
        elif isinstance(value, bytes | bytearray | memoryview | np.ndarray):
            values[row] = bytes(value)
        else:
            errors[row] = DataError(f'"{op.field}" is {value!r:.60}, not a path or encoded bytes.')
            values[row] = b""
    if paths:
        contents, failed = storage.read_files([origins[row] for row in paths])
        errors.update((paths[i], error) for i, error in failed.items())
        for row, content in zip(paths, contents, strict=True):
            values[row] = content
    return values, origins, errors
