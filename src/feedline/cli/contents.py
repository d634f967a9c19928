"""What `inspect` finds out: a report, and any further arguments that loading the source takes."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
from rich.progress import Progress

from feedline.cli import archives, pictures
from feedline.cli.source import Call, length
from feedline.data.chunk import Sample, blame
from feedline.data.columns import Blobs, take
from feedline.dataset import tool_loader
from feedline.errors import DataError, SampleError, StorageError
from feedline.io import storage
from feedline.records import tfrecord
from feedline.records.encoder import PICTURE_FIELDS
from feedline.records.example import KIND_NAMES
from feedline.records.feature_parser import FeatureParser
from feedline.records.features import Feature, to_text
from feedline.records.listing import find_records
from feedline.records.schema import infer_features, read_side_files
from feedline.records.source import TFRecordFormat
from feedline.records.survey import Span, Survey, Usage, common_shape, infer
from feedline.records.tensors import find_tensors

Report = dict[str, Any]

_BATCH = 4096
_LABELS = (*pictures.LABELS, *pictures.OBJECT_LABELS)
_LONGEST_NAME = 256
_MOST_CLASSES = 100_000  # Beyond this, labels are measurements or names of things.


def of_images(call: Call, bar: Progress) -> tuple[Report, dict[str, Any]]:
    dataset = call.open()
    task = bar.add_task("Inspecting", total=len(dataset))
    usages: defaultdict[str, Usage] = defaultdict(Usage)
    labels: Counter = Counter()
    last: Sample = {}
    errors, files, size = [], 0, None
    for batch in tool_loader(dataset.batch(_BATCH), on_error="raise"):
        last = {name: column[-1] for name, column in batch.items() if name != "key"}
        labels.update(_labels(batch.get("label", ())))
        for name in last:
            usages[name].records += len(batch[name])
            usages[name].lengths.add(np.array([np.size(value) for value in batch[name]]))
        for name in filter(last.__contains__, PICTURE_FIELDS):
            files += len(batch[name])
            sizes = []
            for path in batch[name]:
                try:
                    if isinstance(path, bytes):
                        sizes.append(len(path))
                    elif not storage.is_remote(path):
                        sizes.append(storage.stat(path).size)
                except StorageError:
                    raise
                except (OSError, DataError) as error:
                    errors.append(blame(path, error))
            usages[name].sizes.add(np.array(sizes))
            size = (size or 0) + sum(sizes) if sizes else size
        bar.advance(task, len(batch["key"]))
    features = {}
    for name, value in last.items():
        shape = (None, *np.shape(value)[1:]) if np.ndim(value) else ()
        read_as = Feature(getattr(value, "dtype", type(value).__name__), shape)
        features[name] = _feature("file" if name in PICTURE_FIELDS else "", read_as, usages[name])
    report = _report(call, len(dataset), files, size, features, errors)
    return report | {"classes": _balance(labels, dataset.classes)}, {}


def of_archives(call: Call, bar: Progress) -> tuple[Report, dict[str, Any]]:
    dataset, files = call.open(), archives.files_of(call.function, call.path)
    task = bar.add_task("Inspecting", total=length(dataset))
    usages: defaultdict[str, Usage] = defaultdict(Usage)
    kinds: dict[str, tuple[str, tuple]] = {}
    labels: Counter = Counter()
    count = 0
    with tool_loader(dataset) as loader:
        facts = (_facts(sample, labels) for sample in loader)
        while some := list(islice(facts, _BATCH)):
            for name in some[0]:
                dtypes, shapes, sizes = zip(*(each[name] for each in some), strict=True)
                shape = reduce(_either, {*shapes, kinds.get(name, ("", shapes[0]))[1]})
                kinds[name] = dtypes[0], shape
                usages[name].records += len(some)
                usages[name].lengths.add(np.array([math.prod(shape) for shape in shapes]))
                usages[name].sizes.add(np.array([size for size in sizes if size is not None]))
            count += len(some)
            bar.advance(task, len(some))
    features = {
        name: _feature("", None, usages[name]) | {"dtype": dtype, "shape": list(shape)}
        for name, (dtype, shape) in kinds.items()
    }
    sizes, compressions = zip(*storage.for_each(_size_and_compression, files), strict=True)
    report = _report(call, count, len(files), sum(sizes), features, loader.errors)
    report["compression"] = sorted(set(compressions) - {None, "zlib"})  # A name may look like that.
    return report | {"classes": _balance(labels, dataset.classes)}, {}


def _facts(sample: Sample, labels: Counter) -> dict[str, tuple[str, tuple, int | None]]:
    """Each field's type, shape and number of bytes. The label is counted."""
    label = sample.get("label")
    labels.update(
        _labels([label.tolist() if isinstance(label, np.ndarray | np.generic) else label])
    )
    return {
        name: (
            str(getattr(value, "dtype", type(value).__name__)),
            (len(value),) if isinstance(value, list) else getattr(value, "shape", ()),
            len(value) if isinstance(value, bytes) else None,
        )
        for name, value in sample.items()
        if name != "key"
    }


def _either(one: tuple, other: tuple) -> tuple:
    return (
        common_shape(one, other) if len(one) == len(other) else (None,) * max(len(one), len(other))
    )


def of_records(call: Call, bar: Progress) -> tuple[Report, dict[str, Any]]:
    call.open(parse=False, features=None)  # Refuses bad arguments and incomplete sets.
    files, _ = find_records(call.path)
    limits = tfrecord.Limits(**{k: v for k, v in call.arguments.items() if k.startswith("max_")})
    stated = read_side_files(files, limits)
    try:
        features = stated.features or infer_features(files, limits)
    except DataError:
        features = {}  # Not Examples.
    label = next((name for name in _LABELS if name in features), None)
    parse = FeatureParser(features)
    sizes, compressions = zip(*storage.for_each(_size_and_compression, files), strict=True)
    task = bar.add_task("Inspecting", total=len(files))

    survey, payload_sizes, labels = Survey(), Span(), Counter[Any]()
    errors: list[SampleError] = []
    first, count, misfits = Blobs.of([]), 0, 0
    scan = TFRecordFormat(None, stated, limits).scan
    for path in files:
        for payloads, numbers, faults in scan(path, limits.max_decompressed_bytes):
            errors += [blame(f"{path}:{numbers[row]}", fault) for row, fault in faults.items()]
            payloads = payloads.take(np.delete(np.arange(len(payloads)), list(faults)))
            first, count = first or payloads, count + len(payloads)
            survey.add(payloads)
            payload_sizes.add(payloads.sizes)
            misfits += len(parse(payloads)[1])
            if label:
                labels.update(_stored_labels(label, features[label], payloads))
        bar.advance(task)

    arguments: dict[str, Any] = {}
    if count and not survey.usages():
        arguments["parse"] = False
    elif not stated.features and ((whole := infer(first, survey)).keys() - features or misfits):
        # The first records, from which `tfrecords` infers, do not speak for all.
        arguments["features"] = features = whole
    by_name = {(f.name or field, f.sequence): f for field, f in features.items()}
    described = {}
    for stored, usage in survey.usages().items():
        name, kind = to_text(stored.name), KIND_NAMES[stored.kind]
        kind = f"feature list of {kind}" if stored.sequence else kind
        read_as = by_name.get((name, stored.sequence)) or features.get(name)
        described[f"{name} ({kind})" if name in described else name] = _feature(
            kind, read_as, usage
        )
    if "parse" in arguments:
        usage = Usage(count, sizes=payload_sizes)
        described = {"data": _feature("not an Example", Feature("bytes"), usage)}
    report = _report(call, count, len(files), sum(sizes), described, errors)
    report["compression"] = sorted(set(compressions) - {None})
    report["classes"] = _balance(labels, stated.classes)
    report["notes"] = _raw_value_notes(features, first, described)
    if others := count - survey.examples if survey.usages() else 0:
        report["notes"].append(f"Records that are not Examples: {others:,}.")
    return report, arguments


def _report(
    call: Call, samples: int, files: int, size: int | None, features: Report, errors: list
) -> Report:
    return {
        "kind": call.function.__name__,
        "samples": samples,
        "files": files,
        "bytes": size,
        "compression": [],
        "features": features,
        "classes": {},
        "notes": [],
        "errors": [{"key": error.key, "reason": error.reason} for error in errors],
    }


def _feature(stored: str, read_as: Feature | None, usage: Usage) -> Report:
    spans = {"steps": usage.steps, "values": usage.lengths, "bytes": usage.sizes}
    return {
        "stored": stored,
        "dtype": read_as and read_as.dtype,
        "shape": read_as and list(read_as.shape),
        "samples": usage.records,
        **{name: None if s.low is None else [s.low, s.high] for name, s in spans.items()},
    }


def _size_and_compression(path: str) -> tuple[int, str | None]:
    with storage.open_file(path) as file:
        compression = tfrecord.compression_of(file.read(tfrecord.HEADER_BYTES))
        return file.seek(0, os.SEEK_END), compression


def _stored_labels(name: str, feature: Feature, payloads: Blobs) -> list[Any]:
    """A scalar's values, or each object's. A vector, such as a one-hot label, has no classes."""
    if feature.shape not in ((), (None,)):
        return []
    columns, errors = FeatureParser({name: feature})(payloads)
    return _labels(take(columns[name], np.delete(np.arange(len(payloads)), list(errors))))


def _labels(column: Any) -> list[Any]:
    """The whole numbers and names in a column."""
    if isinstance(column, np.ndarray):
        values = column.tolist() if column.ndim == 1 else []
    else:
        values = [value for row in column for value in np.array(row, object).flat]
    return [
        value
        for value in values
        if isinstance(value, int) or (isinstance(value, str | bytes) and len(value) < _LONGEST_NAME)
    ]


def _balance(labels: Counter, classes: Sequence[str] | None) -> dict[str, int]:
    if len(labels) > _MOST_CLASSES:
        return {}
    balance = {name: labels.pop(number, 0) for number, name in enumerate(classes or ())}
    for label, count in sorted(labels.items()):
        name = to_text(label) if isinstance(label, bytes) else str(label)
        balance[f"label {name}" if classes else name] = count
    return balance


def _raw_value_notes(features: dict[str, Feature], first: Blobs, described: Report) -> list[str]:
    columns, errors = FeatureParser(features)(first[:1])
    sample = {name: column[0] for name, column in columns.items() if first and not errors}
    notes = []
    for name, value in sample.items():
        if isinstance(value, bytes) and (tensors := dict(find_tensors(Blobs.of([value])))):
            notes.append(f"{name!r} {tensors[0].advice()}")
            continue
        shape = None if pictures.is_image_file(value) else pictures.raw_shape(value, sample)
        if shape and described.get(name, {}).get("bytes") == [len(value)] * 2:
            raw = Feature("uint8", shape, raw=True, name=features[name].name or name)
            notes.append(f"{name!r} may be raw pixels, which fl.{raw!r} reads.")
    return notes
