"""What is known of some TFRecord files before an epoch: their side files and their features."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import reduce

from feedline.data.chunk import blame
from feedline.data.columns import Blobs
from feedline.errors import DataError, RefusedError, StorageError, warn
from feedline.io import publish, storage
from feedline.records import example, survey
from feedline.records.encoder import widen
from feedline.records.features import SHAPE_SUFFIX, Feature, kind_of, to_bytes
from feedline.records.shards import Shard, side_path
from feedline.records.sidefile import SideFile, describes_others
from feedline.records.tfrecord import Limits, peek, read_records

# Features are inferred from the start of a few files, spread over the list.
_SAMPLED_FILES = 4
_SAMPLED_BYTES = 8 << 20
_SAMPLED_RECORDS = 20_000


@dataclass
class Stated:
    """What the side files of some files say, taken together."""

    features: dict[str, Feature] = field(default_factory=dict)
    classes: Sequence[str] | None = None
    records: dict[str, int] = field(default_factory=dict)
    """By path, for the files that have a side file."""


def read_side_files(files: Sequence[str], limits: Limits) -> Stated:
    stated = Stated()
    first = None
    forms: list[dict[str, Feature]] = []  # The distinct ones. Each costs a read to confirm.
    for output, (side, shards) in _side_files(files).items():
        if not (numbers := side.own_shards(output, shards, limits)):
            continue
        path = side_path(output)
        if side.features and side.features not in forms:
            if not _describes(side, list(numbers), limits):
                raise describes_others(next(iter(numbers)), output)
            forms.append(side.features)
        stated.records.update((file, side.records[number]) for file, number in numbers.items())
        if side.classes is None:
            continue
        if first is None:
            first, stated.classes = path, side.classes
        elif side.classes != stated.classes:
            raise DataError(
                f"{path} lists other classes than {first}, so their labels do not mean the same. "
                "Load them apart, or write them again with one list of classes."
            )
    stated.features = reduce(_in_common, forms) if forms else {}
    return stated


def infer_features(files: Sequence[str], limits: Limits) -> dict[str, Feature]:
    """The features of the first records. If none is good, the first fault is raised."""
    count = 1 if storage.is_remote(files[0]) else min(_SAMPLED_FILES, len(files))
    budget = _SAMPLED_RECORDS // count, _SAMPLED_BYTES // count
    faults: list[Exception] = []
    payloads = []
    for part in range(count):
        group = files[part * len(files) // count : (part + 1) * len(files) // count]
        payloads += _first_payloads(group, limits, *budget, faults)
    if faults and not payloads:
        raise faults[0]
    if any(payloads) and all(map(example.is_other_message, filter(None, payloads))):
        raise DataError(
            f"{files[0]}: these records are not Examples. `parse=False` gives them as they are."
        )
    return survey.infer(Blobs.of(payloads))


def _first_payloads(
    files: Sequence[str], limits: Limits, count: int, size: int, faults: list[Exception]
) -> list[bytes]:
    """Up to `count` good payloads, or about `size` bytes, of the first file that has any."""
    payloads: list[bytes] = []
    for path in files:
        with closing(read_records(path, limits)) as blocks:
            for block in blocks:
                for row, payload in enumerate(block.payloads):
                    if row in block.errors:
                        if not faults:
                            faults.append(blame(f"{path}:{block.first + row}", block.errors[row]))
                        continue
                    payloads.append(payload)
                    if (size := size - len(payload)) <= 0 or len(payloads) == count:
                        return payloads
        if payloads:
            break
    return payloads


def _side_files(files: Sequence[str]) -> dict[str, tuple[SideFile, dict[str, Shard]]]:
    """Each side file by the name of its set, with the files that have that name."""
    found: dict[str, tuple[SideFile, dict[str, Shard]]] = {}
    shards = {file: shard for file in files if not (shard := Shard.of(file)).suffix}
    sides = _load({shard.output for shard in shards.values()})
    # A single file can be given a shard's name. Asking a server about each would take too long.
    alone = {
        file: Shard(publish.final_path(file), 0, 1)
        for file in files
        if (file not in shards or shards[file].output not in sides) and not storage.is_remote(file)
    }
    sides |= _load({shard.output for shard in alone.values()})
    for file, shard in (shards | alone).items():
        if side := sides.get(shard.output):
            found.setdefault(shard.output, (side, {}))[1][file] = shard
    return found


def _load(outputs: set[str]) -> dict[str, SideFile]:
    """The side files that exist. A URL with a query, such as a signed one, has no neighbours."""
    names = [name for name in outputs if not (storage.is_remote(name) and "?" in name)]
    paths = [side_path(name) for name in names]
    try:
        contents, errors = storage.read_files(paths)
    except StorageError as error:
        # Some servers answer 403 for whatever they lack, and some for every hidden name.
        if not all(map(storage.is_remote, paths)) or not isinstance(error, RefusedError):
            raise
        warn(f"Reading on without a side file. {error}")
        return {}
    for row, cause in errors.items():
        if isinstance(cause, PermissionError):
            raise StorageError(f"{paths[row]}: cannot read this side file: {cause.strerror}.")
    rows = (row for row in range(len(names)) if row not in errors)
    return {names[row]: SideFile.loads(contents[row], paths[row]) for row in rows}


def _describes(side: SideFile, files: Sequence[str], limits: Limits) -> bool:
    """Whether the first record has the side file's features: another tool may have rewritten it."""
    first = peek(files[0], limits)
    payloads = [first] if first else _first_payloads(files, limits, 1, 1, [])
    if not payloads:
        return True
    kinds = {stored.name: stored.kind for stored in example.list_features(Blobs.of(payloads))}
    for name, feature in side.features.items():
        kind = kinds.pop(to_bytes(feature.name or name), None)
        if kind not in (kind_of(feature), example.NONE) and not (kind is None and feature.name):
            return False
        for suffix in ("", SHAPE_SUFFIX):
            kinds.pop(to_bytes(name + suffix), None)
    return not kinds


def _in_common(one: dict[str, Feature], other: dict[str, Feature]) -> dict[str, Feature]:
    """Features that read the records of both, or none, which leaves them to inference."""
    try:
        return {name: widen(name, one[name], other[name]) for name in one | other}
    except (KeyError, DataError):
        return {}
