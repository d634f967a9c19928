"""The native parser against protobuf."""

import random

import numpy as np
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st
from records.helpers import example, sequence_example

import feedline as fl
from feedline.data.columns import Blobs
from feedline.records import survey
from feedline.records.example import (
    BYTES,
    FLOAT,
    INT64,
    KIND_NAMES,
    NONE,
    Stored,
    flat_values,
    list_features,
    parse_examples,
)
from feedline.records.feature_parser import FeatureParser
from feedline.records.messages import SequenceExample

NAMES = ["a", "b", "", "é/名"]
WANTED = [
    Stored(name.encode(), kind, sequence)
    for name in NAMES
    for kind in (BYTES, FLOAT, INT64)
    for sequence in (False, True)
]


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def nested(number, content):
    return content.map(lambda data: varint(number << 3 | 2) + varint(len(data)) + data)


def joined(parts, most=3):
    return st.lists(parts, max_size=most).map(b"".join)


# Every encoding that protobuf accepts: packed or not, split, repeated, and with unknown fields.
unknown = st.sampled_from([b"\x78\x81\x01", b"\x79" + bytes(8), b"\x7a\x01x", b"\x7d" + bytes(4)])
integers = st.integers(-(2**63), 2**63 - 1).map(varint)
floats = st.floats(width=32, allow_nan=False).map(lambda x: np.float32(x).tobytes())
lists = st.one_of(
    nested(1, joined(nested(1, st.binary(max_size=200)) | unknown)),
    nested(2, joined(nested(1, joined(floats)) | floats.map(b"\x0d".__add__) | unknown)),
    nested(3, joined(nested(1, joined(integers)) | integers.map(b"\x08".__add__) | unknown)),
)
features = joined(lists | unknown)
names = nested(1, st.sampled_from(NAMES).map(str.encode))


def maps(values):
    return joined(nested(1, joined(names | nested(2, values))) | unknown, 4)


messages = joined(
    nested(1, maps(features)) | nested(2, maps(joined(nested(1, features)))) | unknown
)


def by_protobuf(payload, stored):
    """The values, and the length of each step if they come from a feature list."""
    message, name = SequenceExample.FromString(payload), stored.name.decode()
    if name in message.context.feature and not stored.sequence:
        steps, is_list = [message.context.feature[name]], False
    elif name in message.feature_lists.feature_list:
        steps, is_list = message.feature_lists.feature_list[name].feature, True
    else:
        return [], None
    kind = KIND_NAMES[stored.kind]
    if any(step.WhichOneof("kind") not in (kind, None) for step in steps):
        return [], None
    values = [list(getattr(step, kind).value) for step in steps]
    return [x for step in values for x in step], list(map(len, values)) if is_list else None


def assert_agrees(payloads):
    blobs = Blobs.of(payloads)
    parsed, malformed = parse_examples(blobs, WANTED)
    assert malformed == []
    for stored, values in zip(WANTED, parsed, strict=True):
        rows, steps = zip(*(by_protobuf(payload, stored) for payload in payloads), strict=True)
        assert list(flat_values(values, stored.kind, blobs)) == [x for row in rows for x in row]
        assert values.counts.tolist() == list(map(len, rows))
        assert values.steps.tolist() == [-1 if row is None else len(row) for row in steps]
        assert values.step_counts.tolist() == [n for row in steps for n in row or ()]


@given(st.lists(messages, min_size=1, max_size=3))
def test_any_valid_encoding_parses_as_in_protobuf(payloads):
    assert_agrees(payloads)


values = st.one_of(
    st.none(),
    st.lists(st.binary(max_size=300), min_size=1),
    st.lists(st.floats(width=32, allow_nan=False), min_size=1),
    st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1),
)


@given(st.lists(st.dictionaries(st.sampled_from(NAMES), values), min_size=1, max_size=4))
def test_examples_that_protobuf_wrote_parse_and_list_as_written(rows):
    payloads = list(map(example, rows))
    assert_agrees(payloads)
    kinds = {bytes: BYTES, float: FLOAT, int: INT64}
    assert set(list_features(Blobs.of(payloads))) == {
        Stored(name.encode(), kinds[type(value[0])] if value else NONE)
        for row in rows
        for name, value in row.items()
    }


def mutants(count):
    rng = random.Random(0)
    context = {"a": [bytes(range(12))], "a/shape": [2, 2, 3], "b": [0.5, 2.0], "": [-1, 300]}
    seed = sequence_example(context, {"é/名": [[1, 2], None, [3]], "b": [[b"xy"], [b"zz"]]})
    for _ in range(count):
        data = bytearray(seed)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.choice([0, 1, 1, 1, 1, 2])] = rng.choice([rng.randbytes(1), b"\2"])
        yield bytes(data)


def test_a_mutant_that_both_parsers_accept_has_protobufs_values():
    compared = 0
    for payload in mutants(1500):
        try:
            message = SequenceExample.FromString(payload)
        except DecodeError:
            continue
        size = message.ByteSize()
        message.DiscardUnknownFields()
        # Protobuf's own parsers disagree about a map entry with unknown fields.
        if message.ByteSize() == size and not parse_examples(Blobs.of([payload]), WANTED)[1]:
            assert_agrees([payload])
            compared += 1
    assert compared > 50


def test_mutants_give_a_value_or_an_error_in_every_row():
    payloads = Blobs.of(list(mutants(3000)))
    declared = {
        "a": fl.Feature("uint16", (None, None, 3), raw=True),
        "b": fl.Feature("float16", (2,), default=0),
        "pairs": fl.Feature("str", (None, 1), name="b", sequence=True),
        "": fl.Feature("int8", (None,)),
        "é/名": fl.Feature("int64", (None, None)),
    }
    for features in [*({name: one} for name, one in declared.items()), survey.infer(payloads[:99])]:
        columns, errors = FeatureParser(features)(payloads)
        assert all(len(column) == len(payloads) for column in columns.values())
        assert errors and all(isinstance(error, fl.FeedlineError) for error in errors.values())
