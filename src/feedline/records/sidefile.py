"""The side file, `.NAME.feedline.json`: what the records of NAME cannot say about themselves.

It is a stored format. docs/records.md describes it.
"""

import json
import os
import zlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from feedline.errors import DataError
from feedline.io import faults, storage
from feedline.records.features import Feature
from feedline.records.shards import Shard, shard_paths, side_path
from feedline.records.tfrecord import Limits, peek, read_records

_VERSION = 1
_PROBE_BYTES = 4096  # Part of the format.


class Checksums(NamedTuple):
    """What tells a shard from another of its name, without reading all of it."""

    size: int
    first: int
    """The CRC-32 of its first payload, or 0."""
    probes: int
    """The CRC-32 of the file's start, middle and end. The end holds its last record's checksum."""

    @classmethod
    def of(cls, path: str, first: int) -> "Checksums":
        with open(path, "rb", buffering=0) as file:
            size, probes = file.seek(0, os.SEEK_END), 0
            for part in range(3):
                file.seek(max(0, size - _PROBE_BYTES) * part // 2)
                probes = zlib.crc32(file.read(_PROBE_BYTES), probes)
        return cls(size, first, probes)


@dataclass(frozen=True)
class SideFile:
    features: dict[str, Feature]
    classes: Sequence[str] | None
    records: Sequence[int]
    """The number in each shard."""
    checksums: Sequence[Checksums] = ()
    """Of each shard. Release 0.1.0 wrote none."""

    def dumps(self) -> str:
        features = {
            field: {"dtype": f.dtype, "shape": f.shape, "raw": f.raw, "name": f.name}
            for field, f in self.features.items()
        }
        classes = None if self.classes is None else list(self.classes)
        content = {"features": features, "classes": classes, "records": list(self.records)}
        checksums = [shard._asdict() for shard in self.checksums]
        return json.dumps({"version": _VERSION, **content, "checksums": checksums}) + "\n"

    @classmethod
    def loads(cls, text: bytes, path: str) -> "SideFile":
        try:
            content = json.loads(text)
            if content["version"] != _VERSION:
                raise ValueError(f"it is of version {content['version']}, so upgrade Feedline")
            features = {
                field: Feature(f["dtype"], f["shape"], raw=f["raw"], name=f["name"])
                for field, f in content["features"].items()
            }
            classes = None if content["classes"] is None else list(map(str, content["classes"]))
            records = list(map(int, content["records"]))
            checksums = [
                Checksums(*(int(shard[name]) for name in Checksums._fields))
                for shard in content.get("checksums", ())
            ]
            if len(checksums) not in (0, len(records)):
                raise ValueError("its lists differ in length")
            return cls(features, classes, records, checksums)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise DataError(
                f"{path}: cannot read this side file ({error}). If you delete it, the records "
                "still load, without their class names and exact dtypes."
            ) from error

    def own_shards(self, output: str, files: Mapping[str, Shard], limits: Limits) -> dict[str, int]:
        """The number of each file that is one of its shards. Refuses any that took their place.

        Files of another set beside its own, and damaged shards, are left to the reader.
        """
        total = len(self.records)
        numbers = {file: s.number for file, s in files.items() if s.number < s.total == total}
        own = [output] * (total == 1) + shard_paths(output, total)
        if not numbers and not any(map(os.path.isfile, own)):
            raise describes_others(next(iter(files)), output)
        checked = list(numbers) if self.checksums else []
        if checked and storage.is_remote(output):  # Asking about each would take too long.
            checked = sorted({checked[0], checked[-1]})
        verdicts = storage.for_each(lambda f: self._is_other(f, numbers[f], limits), checked)
        for file, is_other in zip(checked, verdicts, strict=True):
            if is_other:
                raise describes_others(file, output)
        return numbers

    def _is_other(self, path: str, number: int, limits: Limits) -> bool:
        records, stated = self.records[number], self.checksums[number]
        same_size, remote = storage.stat(path).size == stated.size, storage.is_remote(path)
        probed = partial(Checksums.of, path, stated.first)
        if same_size and not remote and faults.retried(probed, path) == stated:
            return False
        if same_size and remote and (payload := peek(path, limits)) is not None:
            return zlib.crc32(payload) != stated.first
        count = 0
        with closing(read_records(path, limits)) as blocks:
            for payloads, first, _, errors in blocks:
                if first == 0 and 0 not in errors and zlib.crc32(payloads[0]) != stated.first:
                    return True
                if errors or (same_size and remote):  # Not every server sends ranges to probe.
                    return False
                if (count := count + len(payloads)) > records:
                    return True
        return 0 < count == records  # One that has fewer was cut, and fails at its end.


def check_count(path: str, found: int, stated: Mapping[str, int]) -> None:
    """Refuses a file with more records than its side file says, which may have no checksums."""
    if found > stated.get(path, found):
        raise describes_others(path, Shard.of(path).output)


def describes_others(path: str, output: str) -> DataError:
    return DataError(
        f"{side_path(output)} was written for other records than those in {path}, so its class "
        "names and dtypes may be wrong. Copy the set again, whole and with its own side file. If "
        "the records were rewritten on purpose, delete the side file."
    )
