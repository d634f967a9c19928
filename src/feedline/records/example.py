"""Batches of Example and SequenceExample messages, parsed as they are stored."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feedline._native import records as native
from feedline._native.records import Values
from feedline.data import buffers
from feedline.data.columns import Blobs

# A feature's kind. NONE stands for an absent feature too.
NONE, BYTES, FLOAT, INT64 = range(4)
KIND_NAMES = ("nothing", "bytes_list", "float_list", "int64_list")


class Stored(NamedTuple):
    """A feature as a message holds it."""

    name: bytes
    kind: int
    sequence: bool = False
    """Whether it is one of a SequenceExample's feature lists."""


def parse_examples(payloads: Blobs, wanted: Sequence[Stored]) -> tuple[list[Values], list[int]]:
    """The values of each wanted feature, and the rows that are not Examples.

    A `Values` has all rows' values end to end (see `flat_values`), and by row `counts` and `kinds`.
    A row whose kind is not the wanted one has a count of 0.
    """
    return native.parse(*payloads.arrays, wanted)


def flat_values(values: Values, kind: int, payloads: Blobs) -> np.ndarray | Blobs:
    """All rows' values end to end. Byte strings point into the payloads' buffer."""
    if kind == BYTES:
        return Blobs(payloads.data, values.starts, values.sizes)
    # The binding gives C's `long long`, whose scalars are no `np.int64` on Linux.
    return values.floats if kind == FLOAT else values.integers.view(np.int64)


def list_features(payloads: Blobs) -> list[Stored]:
    """Every feature of these messages, sorted by name, once for each kind that it appears with."""
    return [Stored(*x) for x in native.features(*payloads.arrays)]


def is_other_message(payload: bytes) -> bool:
    """Whether a payload is some other protobuf message.

    Most parse as an Example without values, since a parser passes over unknown fields.
    """
    features = list_features(Blobs.of([payload]))
    if not payload or any(feature.kind != NONE for feature in features):
        return False
    if any(
        re.match(rb"[\x00-\x1f]", feature.name) for feature in features
    ):  # A message, not a name.
        return True
    from google.protobuf.message import DecodeError

    from feedline.records.messages import SequenceExample

    try:
        message = SequenceExample.FromString(payload)
    except DecodeError:
        return True
    size = message.ByteSize()
    message.DiscardUnknownFields()
    return message.ByteSize() < size


def join(strings: Blobs) -> np.ndarray:
    """The strings end to end, in a new uint8 array."""
    out = buffers.empty((int(strings.sizes.sum()),), np.uint8)
    native.gather(*strings.arrays, out)
    return out
