import json

import numpy as np
import pytest
from records.helpers import example, plain

import feedline as fl

pytestmark = pytest.mark.large


@pytest.fixture(scope="module")
def tf():
    import tensorflow

    return tensorflow


def flat(value):
    value = plain(value)
    return [x for item in value for x in flat(item)] if isinstance(value, list) else [value]


def test_every_feature_of_other_peoples_files_equals_tensorflows(tf, data):
    folder = data / "tfrecords"
    dtypes = {"bytes_list": tf.string, "float_list": tf.float32, "int64_list": tf.int64}
    for name, facts in json.loads((folder / "expected.json").read_text())["files"].items():
        if facts["features"] is None:
            continue
        compression = facts["compression"].replace("NONE", "")
        payloads = list(
            tf.data.TFRecordDataset(str(folder / name), compression).as_numpy_iterator()
        )
        context, lists = {}, {}
        for message in map(tf.train.SequenceExample.FromString, payloads):
            steps = [
                (k, f) for k, v in message.feature_lists.feature_list.items() for f in v.feature
            ]
            for spec, features in ((context, message.context.feature.items()), (lists, steps)):
                kinds = {key: feature.WhichOneof("kind") for key, feature in features}
                spec.update((k, tf.io.RaggedFeature(dtypes[v])) for k, v in kinds.items() if v)
        theirs = tf.io.parse_sequence_example(payloads, context, lists)
        ours = list(fl.tfrecords(folder / name))
        for feature, rows in (theirs[0] | theirs[1]).items():
            expected = list(map(flat, rows.to_list()))
            assert [flat(sample[feature]) for sample in ours] == expected, (name, feature)


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_tensorflow_reads_what_we_write(tf, tmp_path, compression):
    images = np.random.default_rng(0).integers(0, 256, (5, 4, 6, 3), np.uint8)
    samples = [
        {"image": image, "label": -n, "score": n / 3, "name": f"é{n}", "ids": list(range(n))}
        for n, image in enumerate(images)
    ]
    paths = fl.write_tfrecords(samples, tmp_path / "a", 2, compression)
    spec = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "image/shape": tf.io.FixedLenFeature([3], tf.int64),
        "label": tf.io.FixedLenFeature([], tf.int64),
        "score": tf.io.FixedLenFeature([], tf.float32),
        "name": tf.io.FixedLenFeature([], tf.string),
        "ids": tf.io.RaggedFeature(tf.int64),
    }
    for payload, sample in zip(tf.data.TFRecordDataset(paths, compression), samples, strict=True):
        got = tf.io.parse_single_example(payload, spec)
        got["image"] = tf.reshape(tf.io.decode_raw(got["image"], tf.uint8), got.pop("image/shape"))
        expected = sample | {"score": np.float32(sample["score"]), "name": sample["name"].encode()}
        assert {name: plain(value.numpy()) for name, value in got.items()} == plain(expected)


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_we_read_what_tensorflow_writes(tf, tmp_path, compression):
    messages = [
        tf.train.Example(features={"feature": {"n": {"int64_list": {"value": [n]}}}})
        for n in range(1000)
    ]
    with tf.io.TFRecordWriter(str(tmp_path / "theirs"), compression) as writer:
        for message in messages:
            writer.write(message.SerializeToString())
    assert [sample["n"] for sample in fl.tfrecords(tmp_path / "theirs")] == list(range(1000))
    fl.write_tfrecords(messages, tmp_path / "ours")
    assert compression or (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()


@pytest.mark.parametrize("shape", [(), (1,), (0, 3), (200, 130, 2)])
def test_serialized_tensors_of_every_type(tf, tmp_path, shape):
    kinds = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 float32 float64"
    values = np.random.default_rng(0).uniform(0, 100, shape)
    arrays = {
        kind: np.asarray(values, kind) for kind in [*kinds.split(), "complex64", "complex128"]
    }
    stored = {kind: [tf.io.serialize_tensor(array).numpy()] for kind, array in arrays.items()}
    with tf.io.TFRecordWriter(str(tmp_path / "a")) as writer:
        writer.write(example(stored))
    features = {kind: fl.Feature(kind, (None,) * len(shape), raw=True) for kind in arrays}
    sample = fl.tfrecords(tmp_path / "a", features)[0]
    for kind, array in arrays.items():
        np.testing.assert_array_equal(sample[kind], array, strict=True)


def test_tensorflows_snappy_records_are_named(tf, tmp_path):
    records = tf.data.Dataset.from_tensor_slices([example(n=[1])] * 50)
    tf.data.experimental.TFRecordWriter(str(tmp_path / "a"), "SNAPPY").write(records)
    with pytest.raises(fl.FeedlineError, match="compressed with Snappy"):
        fl.tfrecords(tmp_path / "a")
