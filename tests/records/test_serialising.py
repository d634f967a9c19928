"""Our own Examples, which are written a chunk at a time, against protobuf's."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from records.helpers import framed

import feedline as fl
from feedline._native import records as native
from feedline.records.encoder import Encoder
from feedline.records.messages import Example

SHAPES = array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=12)
FLOATS = {"allow_nan": False}
VALUES = st.one_of(
    st.binary(max_size=300),
    st.lists(st.text(max_size=3), max_size=3),
    st.integers(-(2**63), 2**63 - 1),
    arrays(st.sampled_from(["i8", ">i4", "u1"]), SHAPES),
    arrays(st.sampled_from(["f4", "f8"]), SHAPES, elements=FLOATS),
)


def by_protobuf(sample):
    example = Example()
    stored = example.features.feature
    for name, value in sample.items():
        if np.ndim(value) > 1:
            stored[f"{name}/shape"].int64_list.value.extend(value.shape)
        if isinstance(value, bytes):
            stored[name].bytes_list.value.append(value)
        elif isinstance(value, list) and value:
            stored[name].bytes_list.value.extend(text.encode() for text in value)
        elif isinstance(value, list):
            stored[name].SetInParent()
        elif np.ndim(value) and value.dtype == np.uint8:
            stored[name].bytes_list.value.append(value.tobytes())
        elif np.asarray(value).dtype.kind == "f":
            stored[name].float_list.value.extend(value.ravel().tolist())
            if value.dtype == np.float64:
                stored[f"{name}/float64"].bytes_list.value.append(value.tobytes())
        else:
            stored[name].int64_list.value.extend(np.ravel(value).tolist())
    return example.SerializeToString(deterministic=True)


@given(st.lists(st.dictionaries(st.text("abé", max_size=2), VALUES, max_size=4), max_size=2))
def test_the_bytes_are_those_of_protobuf(samples):
    ours = native.framed([Encoder().encode(sample) for sample in samples])
    assert ours == framed(map(by_protobuf, samples))


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_chunks_give_the_file_that_single_records_do(tmp_path, quick_sync, compression):
    def samples():
        reused = {"x": np.zeros(3, np.int64)}
        for number in range(1500):
            reused["x"][:] = number
            reused["data"] = b"%d" % number * number
            yield reused

    fl.write_tfrecords(samples(), tmp_path / "a", compression=compression)
    with fl.TFRecordWriter(tmp_path / "b", compression) as writer:
        for sample in samples():
            writer.write(sample)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_datasets_paths_start_where_it_was_made(tmp_path, quick_sync, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.jpg").write_bytes(b"photo")
    dataset = fl.from_arrays(image=["a.jpg", b"bytes"])
    monkeypatch.chdir("/")
    fl.write_tfrecords(dataset, tmp_path / "out")
    assert [sample["image"] for sample in fl.tfrecords(tmp_path / "out")] == [b"photo", b"bytes"]
