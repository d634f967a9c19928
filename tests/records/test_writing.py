import json
import os
import resource
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from records.helpers import example, plain, read_all, write

import feedline as fl
from feedline.records.messages import Example

VERSION_1 = Path(__file__).parent / "version-1"
WITH_CHECKSUMS = VERSION_1.with_name("version-1-checksums")
DTYPES = ["?", "u1", "i1", "u2", ">i2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8"]


def numbered(count, tag="new"):
    return [{"n": n, "tag": tag} for n in range(count)]


def names(folder):
    return sorted(os.listdir(folder))


@given(st.data(), st.sampled_from(DTYPES), st.integers(0, 3), st.booleans())
def test_any_array_comes_back_with_its_dtype_and_shape(tmp_path, data, dtype, rank, alike):
    shapes = arrays.array_shapes(min_dims=rank, max_dims=rank, min_side=0, max_side=3)
    values = arrays.arrays(dtype, data.draw(shapes) if alike else shapes)
    written = data.draw(st.lists(values, min_size=1, max_size=4))
    fl.write_tfrecords([{"x": value.T} for value in written], tmp_path / "a")
    for sample, value in zip(fl.tfrecords(tmp_path / "a"), written, strict=True):
        assert sample.keys() == {"key", "x"}
        expected = value.T.astype(value.dtype.newbyteorder("="))
        np.testing.assert_array_equal(sample["x"], expected, strict=True)


def test_python_values_come_back_equal(tmp_path):
    first = {
        "time": 1.7e9 + 0.1,
        "flag": True,
        "text": "名\udcff\0",
        "blob": b"\xff\0",
        "n": -(2**63),
    }
    samples = [
        first | {"words": [], "boxes": [], "ids": [1], "never": []},
        first | {"words": ["a", "b\0"], "boxes": [[0.1, 2, 3, 4]], "ids": [], "never": []},
    ]
    fl.write_tfrecords(samples, tmp_path / "a")
    dataset = fl.tfrecords(tmp_path / "a")
    assert plain(list(dataset)) == samples
    assert dataset[0]["boxes"].shape == (0, 4) and dataset[0]["flag"].dtype == bool


@pytest.mark.parametrize("compression", [None, "gzip", "ZLIB"])
@pytest.mark.parametrize("source", [list, iter])
@pytest.mark.parametrize("count", [0, 2, 10])
def test_shards_keep_the_order(tmp_path, compression, source, count):
    paths = fl.write_tfrecords(source(numbered(count)), tmp_path / "x[1]/train", 3, compression)
    shards = [f"train-0000{n}-of-00003" for n in range(3)]
    assert paths == [str(tmp_path / "x[1]" / name) for name in shards]
    assert names(tmp_path / "x[1]") == [".train.feedline.json", *shards]
    for given_as in (paths, *(tmp_path / "x[1]" / end for end in ("train", "train-*", ""))):
        assert plain(list(fl.tfrecords(given_as))) == numbered(count)
    sizes = [len(list(fl.tfrecords(path))) for path in paths]
    assert max(sizes) - min(sizes) <= 1


def test_a_folder_keeps_its_files_bytes_and_its_classes(tmp_path):
    for name in ("dog/1.jpg", "cat/2.png"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(name.encode())
    fl.write_tfrecords(fl.image_folder(tmp_path), tmp_path / "a", shards=2)
    dataset = fl.tfrecords(tmp_path / "a")
    assert dataset.classes == ["cat", "dog"]
    expected = [{"image": b"cat/2.png", "label": 0}, {"image": b"dog/1.jpg", "label": 1}]
    assert plain(list(dataset)) == expected


def test_without_the_side_file_the_values_are_the_same(tmp_path):
    image = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    sample = {"image": image, "label": 3, "score": 0.1, "grid": np.eye(2), "blob": b"x"}
    fl.write_tfrecords([sample] * 2, tmp_path / "a", classes=["x"])
    (tmp_path / ".a.feedline.json").unlink()
    dataset = fl.tfrecords(tmp_path / "a")
    assert plain(dataset[0]) == plain(sample) and dataset.classes is None


def test_serialised_records_keep_their_classes_and_their_count(tmp_path, recwarn):
    paths = fl.write_tfrecords([example(label=[0])] * 2, tmp_path / "a", 2, classes=["x"])
    Path(paths[1]).write_bytes(b"")
    dataset = fl.tfrecords(tmp_path / "a")
    samples, errors = read_all(dataset)
    assert (dataset.classes, plain(samples), len(errors)) == (["x"], [{"label": 0}], 1)
    assert not recwarn


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "a")
    with pytest.raises(fl.FeedlineError, match="pipe"):
        fl.TFRecordWriter(tmp_path / "a")


@pytest.mark.parametrize("folder", [VERSION_1, WITH_CHECKSUMS])
def test_version_1_files_still_load(folder):
    dataset = fl.tfrecords(folder / "tiny")
    assert dataset.classes == ["cat", "dog"]
    assert dataset[1]["image"].dtype == np.uint16 and dataset[1]["label"].dtype == np.uint8
    assert plain(list(dataset)) == [
        {"image": [[1, 2]], "label": 0, "name": "Tom", "score": 0.1},
        {"image": [[3], [400]], "label": 1, "name": "Rex", "score": 0.2},
    ]


def test_the_side_file_is_written_as_version_1(tmp_path):
    fl.write_tfrecords(fl.tfrecords(VERSION_1 / "tiny"), tmp_path / "tiny", shards=2)
    ours, first, later = (
        json.loads((folder / ".tiny.feedline.json").read_text())
        for folder in (tmp_path, VERSION_1, WITH_CHECKSUMS)
    )
    assert ours == later == first | {"checksums": later["checksums"]}


@pytest.mark.parametrize("content", ['{"version": 2}', '{"version": 1', "[]", ""])
def test_a_side_file_that_cannot_be_read_is_named(tmp_path, content):
    fl.write_tfrecords(numbered(1), tmp_path / "a")
    (tmp_path / ".a.feedline.json").write_text(content)
    with pytest.raises(fl.FeedlineError, match=r"\.a\.feedline\.json: .*delete it"):
        fl.tfrecords(tmp_path / "a")


def test_files_written_apart_are_read_together_unless_their_classes_differ(tmp_path):
    for number in range(2):
        with fl.TFRecordWriter(tmp_path / f"a-0000{number}-of-00002", classes=["x"]) as writer:
            writer.write({"v": np.ones(number + 1, np.uint8)})
    assert plain(list(fl.tfrecords(tmp_path))) == [{"v": [1]}, {"v": [1, 1]}]
    fl.write_tfrecords([{"v": np.ones(1, np.uint8)}], tmp_path / "b", classes=["y"])
    with pytest.raises(fl.FeedlineError, match="other classes"):
        fl.tfrecords(tmp_path)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("kept", [0, 2])
def test_a_shard_cut_between_records_is_noticed(tmp_path, compression, kept):
    paths = fl.write_tfrecords(numbered(8), tmp_path / "a", 2, compression)
    payloads = [sample["data"] for sample in fl.tfrecords(paths[0], parse=False)]
    write(Path(paths[0]), payloads[:kept], compression)
    samples, [error] = read_all(fl.tfrecords(tmp_path / "a"))
    assert [sample["n"] for sample in samples] == [*range(kept), 4, 5, 6, 7]
    assert error.key == f"{paths[0]}:{kept}" and "written with 4 records" in error.reason


def test_a_set_with_a_shard_missing_is_not_read_as_whole(tmp_path):
    paths = fl.write_tfrecords(numbered(8), tmp_path / "a", shards=4)
    assert len(fl.tfrecords(paths[:2])) == len(fl.tfrecords(tmp_path / "a-0000[01]*")) == 4
    os.remove(paths.pop(2))
    for given_as in (tmp_path, tmp_path / "a", tmp_path / "a-*", paths):
        with pytest.raises(fl.FeedlineError, match=r"1 of 4 shards missing.*a-00002-of-00004"):
            fl.tfrecords(given_as)
        assert len(fl.tfrecords(given_as, partial=True)) == 6
    assert len(fl.tfrecords(paths[0])) == 2
    (tmp_path / ".a.feedline.json").unlink()
    with pytest.raises(fl.FeedlineError, match="missing"):
        fl.tfrecords(tmp_path / "a-*")


def test_other_tools_sets_are_checked_too(tmp_path):
    for name in ("a-00001-of-00002.tfrecord", "a-00002-of-00002.tfrecord"):
        write(tmp_path / name, [example(n=[1])])
    assert len(fl.tfrecords(tmp_path)) == 2
    write(tmp_path / "a-00000-of-00001.tfrecord", [example(n=[1])])
    with pytest.raises(fl.FeedlineError, match="sets of 1 and 2"):
        fl.tfrecords(tmp_path)


def test_writing_again_replaces_the_whole_set_and_nothing_else(tmp_path):
    fl.write_tfrecords(numbered(1), tmp_path / "a-b", shards=2)
    others = names(tmp_path)
    fl.write_tfrecords(numbered(6, "old"), tmp_path / "a", shards=3)
    for shards in (2, 1, 4):
        paths = fl.write_tfrecords(numbered(shards), tmp_path / "a", shards)
        assert set(names(tmp_path)) == {*others, ".a.feedline.json", *map(os.path.basename, paths)}
        assert plain(list(fl.tfrecords(tmp_path / "a"))) == numbered(shards)


@pytest.mark.parametrize("shards", [1, 3])
def test_a_full_disk_leaves_earlier_output_untouched(tmp_path, shards):
    fl.write_tfrecords(numbered(3, "old"), tmp_path / "a", shards)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 22, limits[1]))
    try:
        with pytest.raises(OSError, match=f"{tmp_path}/a"):
            fl.write_tfrecords([b"", b"", bytes(5 << 20)], tmp_path / "a", shards)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_writers_file_appears_only_when_it_is_closed(tmp_path):
    with fl.TFRecordWriter(tmp_path / "a") as writer:
        writer.write(example(n=[1]))
        writer.write(Example.FromString(example(n=[2])))
        writer.write({"n": 3})
        assert not (tmp_path / "a").exists()
    writer.close()
    assert names(tmp_path) == ["a"] and [s["n"] for s in fl.tfrecords(tmp_path)] == [1, 2, 3]
    with pytest.raises(fl.FeedlineError, match="closed"):
        writer.write(b"")

    with pytest.raises(KeyboardInterrupt), fl.TFRecordWriter(tmp_path / "a") as writer:
        writer.write({"n": 4})
        raise KeyboardInterrupt
    assert names(tmp_path) == ["a"] and len(fl.tfrecords(tmp_path)) == 3


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"x": 0.5}, r'"x" is float64 \(\) here, but int64 \(\) earlier'),
        ({"x": [1]}, "number of dimensions"),
        ({"y": 1}, r"fields are \['y'\]"),
        ({"x": None}, '"x" holds None'),
        ({"x": 2**70}, '"x" holds 118'),
        ({"x": [[1], [1, 2]]}, "different lengths"),
        ({"x": 1, "key": 7}, '"key" must be a str'),
        ({"x": Path("absent.jpg")}, "cannot read absent.jpg"),
    ],
)
def test_a_sample_that_cannot_be_stored_is_named_and_the_writer_goes_on(tmp_path, sample, message):
    with fl.TFRecordWriter(tmp_path / "a") as writer:
        writer.write({"x": 1})
        with pytest.raises(fl.FeedlineError, match=f"a: cannot write sample 1: .*{message}"):
            writer.write(sample)
        writer.write({"x": 2})
    assert plain(list(fl.tfrecords(tmp_path / "a"))) == [{"x": 1}, {"x": 2}]


def test_arguments_that_cannot_work_are_refused_before_anything_is_written(tmp_path):
    endless = fl.from_arrays(x=[1]).repeat()
    for arguments in [
        ([], tmp_path),
        ([], "memory://bucket/a"),
        ([], tmp_path / "a", 0),
        ([], tmp_path / "a", 1, "zip"),
        (str(tmp_path / "a"), tmp_path / "b"),
        (endless, tmp_path / "a"),
    ]:
        with pytest.raises(fl.errors.UsageError):
            fl.write_tfrecords(*arguments)
    assert names(tmp_path) == []
