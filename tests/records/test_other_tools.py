"""Folders and records as other tools leave them."""

import struct

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, duration_pb2, struct_pb2
from records.helpers import example, read_all, sequence_example, write

import feedline as fl

NOTES = {
    "dataset_info.json": '{"name": "toy"}',
    "label.labels.txt": "cat\ndog\n",
    "LICENSE": "Free to use.",
    "index.html": "<!DOCTYPE html>",
    "test_results.csv": "a,b\n",
}


def shards(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write(folder / name, [example(n=[number])])


def numbers(paths):
    return [int(sample["n"]) for sample in fl.tfrecords(paths)]


@pytest.mark.parametrize("form", ["toy-train.tfrecord-0000{}-of-00002", "part-r-{}", "{}.json"])
@pytest.mark.parametrize("pattern", ["", "/*"])
def test_text_beside_the_shards_is_left_out(tmp_path, form, pattern):
    shards(tmp_path, form.format(0), form.format(1))
    for name, text in (NOTES | {form.format(0) + ".idx": "0 31\n"}).items():
        (tmp_path / name).write_text(text)
    assert numbers(f"{tmp_path}{pattern}") == [0, 1]


@pytest.mark.parametrize(
    ("name", "text"),
    [("part-0", "Access denied"), ("b.tfrecord", "Not found"), ("rest", "version https://git-lfs")],
)
def test_text_in_the_place_of_a_shard_is_an_error(tmp_path, name, text):
    shards(tmp_path, "part-1")
    (tmp_path / name).write_text(text)
    with pytest.raises(fl.SampleError, match=f"{name}:0: Not a TFRecord file"):
        numbers(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        ["toy-test.tfrecord-00000-of-00001", "toy-train.tfrecord-00000-of-00001"],
        ["train/0.tfrec", "val/0.tfrec"],
        ["petsEval.record", "petsTrain.record"],
    ],
)
def test_a_folder_of_several_splits_is_refused_with_two_ways_out(tmp_path, names):
    shards(tmp_path, *names)
    with pytest.raises(fl.FeedlineError, match="several splits") as caught:
        fl.tfrecords(tmp_path)
    assert all(name in str(caught.value) for name in names)
    one, both = str(caught.value).split('"')[1::2]
    assert numbers(one) == [n for n, name in enumerate(names) if "train" in name.lower()]
    assert numbers(both) == [0, 1]


def test_words_that_only_hold_a_splits_name_are_no_splits(tmp_path):
    shards(tmp_path / "test", "contest-train-0", "interval-train-1", "latest")
    assert numbers(tmp_path / "test") == [0, 1, 2]


def field(number, body):
    return bytes([number << 3 | 2, len(body)]) + body


OTHER_MESSAGES = [
    duration_pb2.Duration(seconds=5).SerializeToString(),
    descriptor_pb2.FileDescriptorProto(dependency=["a"]).SerializeToString(),
    struct_pb2.ListValue(values=[{"number_value": 1}]).SerializeToString(),
    b"\x09" + struct.pack("<d", 1.5) + field(2, b"\x08\x05"),
    field(1, example(n=[1])),
]


@pytest.mark.parametrize("payload", OTHER_MESSAGES)
def test_another_protobuf_is_not_an_empty_example(tmp_path, payload):
    with pytest.raises(fl.FeedlineError, match=r"not Examples\. `parse=False`"):
        fl.tfrecords(write(tmp_path / "a", [payload]))
    path = write(tmp_path / "b", [example(n=[1]), payload, example(), example(other=None), b""])
    for feature in (fl.Feature("int64", (None,)), fl.Feature("int64", default=0)):
        good, [error] = read_all(fl.tfrecords(path, {"n": feature}))
        assert len(good) == 4 and error.key.endswith(":1") and "parse=False" in error.reason


def tensor(array):
    """A small float32 TensorProto. test_against_tensorflow.py has TensorFlow's own."""
    shape = b"".join(field(2, bytes([8, length])) for length in array.shape)
    return b"\x08\x01" + field(2, shape) + field(4, array.astype("<f4").tobytes())


def raw(path, dtype, shape):
    return [s["x"] for s in fl.tfrecords(path, {"x": fl.Feature(dtype, shape, raw=True)})]


@pytest.mark.parametrize("shape", [(2, 3), (None, 3), (None, None)])
def test_a_serialized_tensor_is_read_as_its_array(tmp_path, shape):
    arrays = np.arange(12).reshape(2, 2, 3)
    path = write(tmp_path / "a", [example(x=[tensor(array)]) for array in arrays])
    assert np.array_equal(raw(path, "float32", shape), arrays)
    assert fl.tfrecords(path)[0]["x"] == tensor(arrays[0])


def test_each_step_of_a_feature_list_may_be_a_tensor(tmp_path):
    steps = np.arange(6).reshape(3, 2)
    path = write(tmp_path / "a", [sequence_example({}, {"x": [[tensor(s)] for s in steps]})])
    assert np.array_equal(raw(path, "float32", (None, 2)), [steps])


@pytest.mark.parametrize(("dtype", "shape"), [("int32", (2, 3)), ("float32", (3, 2))])
def test_a_tensor_that_is_declared_otherwise_names_its_feature(tmp_path, dtype, shape):
    path = write(tmp_path / "a", [example(x=[tensor(np.ones((2, 3)))])])
    with pytest.raises(fl.SampleError, match=r'serialize_tensor.*"float32", \(2, 3\), raw=True'):
        raw(path, dtype, shape)


def test_raw_values_that_begin_like_a_tensor_stay_as_they_are(tmp_path):
    values = tensor(np.ones(3)) + b"\7"
    path = write(tmp_path / "a", [example(x=[values])])
    assert raw(path, "uint8", (None,))[0].tobytes() == values
