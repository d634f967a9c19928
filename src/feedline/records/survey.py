"""What a sample of Examples holds, and the `Feature`s that would read it."""

from dataclasses import dataclass, field, replace

import numpy as np

from feedline.data.columns import Blobs
from feedline.errors import DataError
from feedline.records import example
from feedline.records.example import BYTES, FLOAT, INT64, NONE, Stored
from feedline.records.feature_parser import FeatureParser
from feedline.records.features import EXACT_SUFFIX, SHAPE_SUFFIX, Feature, to_text

_DTYPES = {NONE: "bytes", BYTES: "bytes", FLOAT: "float32", INT64: "int64"}
_MOST_FEATURES = 10_000
_CELLS = 1 << 22  # Features times records that are parsed at once.
_PER_OBJECT = "image/object/"  # The Object Detection API's lists, which often have one entry.


@dataclass
class Span:
    """The least and the greatest of some numbers."""

    low: int | None = None
    high: int | None = None

    def add(self, numbers: np.ndarray) -> None:
        if len(numbers):
            low, high = int(numbers.min()), int(numbers.max())
            self.low = low if self.low is None else min(self.low, low)
            self.high = max(self.high or 0, high)

    @property
    def only(self) -> int | None:
        return self.low if self.low == self.high else None


@dataclass
class Usage:
    """How one feature is used."""

    records: int = 0
    """How many have a value for it."""
    lengths: Span = field(default_factory=Span)
    """Values in such a record, or in a step of a feature list."""
    steps: Span = field(default_factory=Span)
    sizes: Span = field(default_factory=Span)
    """Bytes in a string."""


class Survey:
    """Counts of the features in the payloads added so far."""

    def __init__(self) -> None:
        self.examples = 0
        self._usages: dict[Stored, Usage] = {}

    def add(self, payloads: Blobs) -> None:
        wanted = example.list_features(payloads)
        if len(self._usages.keys() | wanted) > _MOST_FEATURES:
            raise DataError(
                f"These records use more than {_MOST_FEATURES:,} features, which is too many to "
                "list. Name those that you need in `features`."
            )
        rows = _CELLS // (len(wanted) + 1)
        for start in range(0, len(payloads), rows):
            self._count(payloads[start : start + rows], wanted)

    def _count(self, payloads: Blobs, wanted: list[Stored]) -> None:
        parsed, malformed = example.parse_examples(payloads, wanted)
        self.examples += len(payloads) - len(malformed)
        for stored, values in zip(wanted, parsed, strict=True):
            usage = self._usages.setdefault(stored, Usage())
            present = (values.counts > 0) & ((values.steps >= 0) == stored.sequence)
            usage.records += int(present.sum())
            usage.lengths.add(values.step_counts if stored.sequence else values.counts[present])
            usage.steps.add(values.steps[present & stored.sequence])
            usage.sizes.add(values.sizes)

    def usages(self) -> dict[Stored, Usage]:
        """By name. A kind without values shows only for a feature that never has any."""
        used = {(s.name, s.sequence) for s, usage in self._usages.items() if usage.records}
        return {
            stored: usage
            for stored, usage in sorted(self._usages.items())
            if usage.records or (stored.name, stored.sequence) not in used
        }


def infer(payloads: Blobs, survey: Survey | None = None) -> dict[str, Feature]:
    """A feature is of fixed length only if every record agrees: of these, or of a wider survey."""
    if survey is None:
        survey = Survey()
        survey.add(payloads)
    # Of one name's kinds, the commonest comes last and wins.
    usages = sorted(survey.usages().items(), key=lambda item: item[1].records)
    in_context = {stored.name for stored, _ in usages if not stored.sequence}
    features = {}
    for stored, usage in usages:
        name, length = to_text(stored.name), usage.lengths.only
        shape: tuple[int | None, ...] = () if length == 1 else (length,)
        if stored.sequence:
            shape = (None, *shape)
        elif usage.records < survey.examples or name.startswith(_PER_OBJECT):
            shape = (None,)
        feature = Feature(_DTYPES[stored.kind], shape)
        if stored.sequence and stored.name in in_context:
            features[f"{name}/steps"] = replace(feature, name=name, sequence=True)
        elif name == "key":  # That field says where a sample came from.
            features["stored_key"] = replace(feature, name=name)
        else:
            features[name] = feature
    features = dict(sorted(features.items()))
    for name in list(features):
        if name in features:
            _absorb_companions(name, features, payloads)
    return features


def common_shape(*shapes: tuple[int | None, ...]) -> tuple[int | None, ...]:
    """The narrowest shape that covers these, which all have as many dimensions."""
    shape = tuple(n[0] if len(set(n)) == 1 else None for n in zip(*shapes, strict=True))
    # Beside a length of zero, the number of values says nothing about the other lengths.
    return (None,) * len(shape) if None in shape and 0 in shape else shape


def _absorb_companions(name: str, features: dict[str, Feature], payloads: Blobs) -> None:
    """Uses the features that our writer puts beside a field, where they fit every record."""
    feature, shapes = features[name], features.get(name + SHAPE_SUFFIX)
    if name + EXACT_SUFFIX in features:
        exact = Feature("float64", feature.shape, raw=True, name=name + EXACT_SUFFIX)
        if not FeatureParser({name: exact})(payloads)[1]:
            features[name] = feature = exact
            del features[name + EXACT_SUFFIX]
    if shapes and shapes.dtype == "int64" and len(shapes.shape) == 1 and shapes.shape[0]:
        if feature == Feature("bytes"):
            feature = Feature("uint8", raw=True)
        shaped = replace(feature, shape=(None,) * shapes.shape[0])
        columns, errors = FeatureParser({name: shaped})(payloads)
        if not errors:
            features[name] = replace(shaped, shape=common_shape(*map(np.shape, columns[name])))
            del features[name + SHAPE_SUFFIX]
