import numpy as np
import pytest
from records.helpers import example, plain, read_all, sequence_example, write

import feedline as fl
from feedline import Feature
from feedline.data.columns import Blobs

EMPTY_FLOATS = {"float_list": {}}


@pytest.fixture
def load(tmp_path):
    def load(payloads, features=None):
        return fl.tfrecords(write(tmp_path / "a.tfrecord", payloads), features)

    return load


@pytest.mark.parametrize(
    ("stored", "feature", "expected"),
    [
        ([7], Feature("int64"), np.int64(7)),
        ([7], Feature("int64", 1), np.int64([7])),
        ([1, 0], Feature(bool, 2), np.array([True, False])),
        ([1, 2, 3, 4], Feature("int16", (2, 2)), np.int16([[1, 2], [3, 4]])),
        ([1, 2, 3, 4], Feature("uint8", (-1, 2)), np.uint8([[1, 2], [3, 4]])),
        ([0.5], Feature(np.float32), np.float32(0.5)),
        ([0.5, 2.0], Feature("float64", (None,)), np.float64([0.5, 2])),
        ([b"\1\0\2\0"], Feature("uint16", 2, raw=True), np.uint16([1, 2])),
        ([b"\1\0\2\0"], Feature(">u2", (None,), raw=True), np.uint16([256, 512])),
        ([b"ab", b"cd"], Feature("uint8", (2, 2), raw=True), np.uint8([[97, 98], [99, 100]])),
    ],
)
def test_numbers_come_with_the_declared_dtype_and_shape(load, stored, feature, expected):
    for sample in load([example(x=stored, other=[1])] * 3, {"x": feature}):
        assert sample.keys() == {"key", "x"}
        np.testing.assert_array_equal(sample["x"], expected, strict=True)


def test_text_is_bytes_or_str_as_declared(load):
    features = {
        "one": Feature(bytes),
        "text": Feature(str, name="one"),
        "grid": Feature("str", (1, 2), name="two"),
        "two": Feature("bytes", (None,)),
    }
    sample = load([example(one=["é\0".encode()], two=[b"a", b""])], features)[0]
    assert plain(sample) == {
        "one": b"\xc3\xa9\0",
        "text": "é\0",
        "grid": [["a", ""]],
        "two": [b"a", b""],
    }


def test_encoded_images_are_not_copied_out_of_the_read_buffer():
    payloads = Blobs.of([example(image=[b"jpeg"]), example(image=[b"png"])])
    columns, _ = fl.records.feature_parser.FeatureParser({"image": Feature("bytes")})(payloads)
    assert columns["image"].data is payloads.data and columns["image"] == [b"jpeg", b"png"]


@pytest.mark.parametrize("absent", [b"", example(x=None), example(x=EMPTY_FLOATS)])
@pytest.mark.parametrize(
    ("feature", "stored", "found", "filled"),
    [
        (Feature("float32", default=-1), [2.0], 2, -1),
        (Feature("float32", 2, default=9), [1.0, 2.0], [1, 2], [9, 9]),
        (Feature("float32", (None, 2)), [1.0, 2.0], [[1, 2]], []),
        (Feature("float32", (None,), default=[5]), [1.0, 2.0], [1, 2], [5]),
    ],
)
def test_what_is_absent_is_the_default_or_empty(load, absent, feature, stored, found, filled):
    dataset = load([absent, example(x=stored), absent], {"x": feature})
    assert [plain(sample["x"]) for sample in dataset] == [filled, found, filled]


def test_defaults_for_text_and_raw_arrays(load):
    features = {"s": Feature(str, default="?"), "r": Feature("uint16", 2, [1, 2], raw=True)}
    dataset = load([b"", example(s=[b""], r=[bytes(4)])], features)
    assert plain(list(dataset)) == [{"s": "?", "r": [1, 2]}, {"s": "", "r": [0, 0]}]


@pytest.mark.parametrize(
    ("good", "bad", "feature", "message"),
    [
        ([1], [1.0], Feature("int64", default=0), r"stored as float_list.*'int64'.*\"float32\""),
        ([1], [b"x"], Feature("int64", (None,)), "stored as bytes_list.*raw=True"),
        ([1], [1, 2], Feature("int64", default=0), r"holds 2 values, but int64 \(\) needs 1"),
        ([1], None, Feature("int64"), "missing or empty.*default"),
        ([1], [256], Feature("uint8"), "holds 256, which does not fit uint8"),
        ([1, 2], [1, 2, 3], Feature("int64", (None, 2)), "3 values.*multiple of 2"),
        ([b"ab"], [b"abc"], Feature("int16", (None,), raw=True), "3 bytes.*multiple of 2"),
        (
            [bytes(10800)],
            [bytes(3600)],
            Feature("uint8", (60, 60, 3), raw=True),
            r"3,600 bytes, but uint8 \(60, 60, 3\) needs 10,800. Was this image stored as grey",
        ),
    ],
)
def test_a_misfit_names_feature_declared_and_found_and_fails_alone(
    load, good, bad, feature, message
):
    dataset = load([example(x=good), example(x=bad), example(x=good)], {"x": feature})
    with pytest.raises(fl.SampleError, match=f'a.tfrecord:1: feature "x" .*{message}'):
        list(dataset)
    samples, _ = read_all(dataset)
    assert plain(samples) == [plain(dataset[0])] * 2


def test_payloads_that_are_not_examples_point_to_parse_false(load):
    with pytest.raises(fl.FeedlineError, match=r"not Examples.*parse=False"):
        load([b"\xff\xff", b"plain text"])
    with pytest.raises(fl.SampleError, match=r":1: .*not an Example.*parse=False"):
        list(load([example(x=[1]), b"\xff\xff"]))


def test_inference_takes_what_every_record_agrees_on(load):
    def record(tokens, rare):
        fixed = {"one": [1], "pair": [1.0, 2.0], "image/object/label": [3], "key": [b"id"]}
        return example(fixed, tokens=tokens, rare=rare, never=None)

    dataset = load([record([1], None), record([1, 2], [0.5])])
    batch = next(iter(dataset.batch(2)))
    assert plain(batch) == {
        "one": [1, 1],
        "pair": [[1, 2], [1, 2]],
        "image/object/label": [[3], [3]],
        "stored_key": [b"id", b"id"],
        "tokens": [[1], [1, 2]],
        "rare": [[], [0.5]],
        "never": [[], []],
    }
    assert batch["pair"].dtype == np.float32 and isinstance(batch["image/object/label"], list)
    padded = next(iter(dataset.batch(2, pad_value={"tokens": -1})))
    assert padded["tokens"].tolist() == [[1, -1], [1, 2]]


def test_inference_refuses_names_without_end(load):
    payloads = [example({f"{row}/{n}": [1] for n in range(101)}) for row in range(100)]
    with pytest.raises(fl.FeedlineError, match="more than 10,000 features"):
        load(payloads)
    assert load(payloads, {"0/0": Feature("int64")})[0]["0/0"] == 1


def test_sequence_examples_give_context_and_feature_lists(load):
    lists = {
        "frames": [[1.0, 2.0], [3.0, 4.0]],
        "ids": [[1], [2], [3]],
        "words": [[b"a", b"b"], None, [b"c"]],
        "both": [[7], [8]],
        "rgb": [[b"ab"], [b"cd"]],
    }
    payloads = [sequence_example({"both": [5]}, lists), sequence_example({"both": [6]}, {})]
    first, second = load(payloads)
    assert plain(first) == {
        "both": 5,
        "both/steps": [7, 8],
        "frames": [[1, 2], [3, 4]],
        "ids": [1, 2, 3],
        "rgb": [b"ab", b"cd"],
        "words": [[b"a", b"b"], [], [b"c"]],
    }
    assert second["frames"].shape == (0, 2) and second["words"] == []
    raw = load(payloads, {"rgb": Feature("uint8", (None, 2), raw=True)})
    assert raw[0]["rgb"].tolist() == [[97, 98], [99, 100]]
    with pytest.raises(fl.SampleError, match=r"step of 2 values.*needs 1 in each"):
        load(payloads, {"frames": Feature("float32", (None,))})[0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Feature("int65"),
        lambda: Feature(None),
        lambda: Feature("bytes", raw=True),
        lambda: Feature("int64", (2.5,)),
        lambda: Feature("int64", (-2,)),
        lambda: Feature("int64", 2, default=[1, 2, 3]),
        lambda: Feature("int64", default=0.5),
        lambda: Feature("uint8", default=-1),
        lambda: Feature("bytes", default=3),
        lambda: fl.tfrecords("a", {"x": "int64"}),
        lambda: fl.tfrecords("a", {"key": Feature("bytes")}),
        lambda: fl.tfrecords("a", {"x": Feature("bytes")}, parse=False),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(make):
    with pytest.raises(fl.errors.UsageError):
        make()


def test_an_integer_feature_is_numpys_own_int64(tmp_path):
    fl.write_tfrecords([{"label": 300}], tmp_path / "one")
    assert type(fl.tfrecords(tmp_path / "one")[0]["label"]) is np.int64
