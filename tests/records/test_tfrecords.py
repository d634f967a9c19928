import hashlib
import io
import json
import os
import pickle
import resource
import shutil

import numpy as np
import pytest
from PIL import Image
from records.helpers import example, plain, write
from web import serve

import feedline as fl


def shards(folder, compression=None, files=5, each=40):
    folder.mkdir(exist_ok=True)
    for file in range(files):
        payloads = [example(n=[file * each + n]) for n in range(each)]
        write(folder / f"part{file:05d}", payloads, compression)
    return folder


def epoch(loader):
    return [n for batch in loader for n in batch["n"].tolist()]


def test_other_peoples_files_match_their_description(data):
    folder = data / "tfrecords"
    for name, facts in json.loads((folder / "expected.json").read_text())["files"].items():
        dataset = fl.tfrecords(folder / name, parse=False)
        payloads = [sample["data"] for sample in dataset]
        assert len(payloads) == facts["records"]
        assert hashlib.sha256(b"".join(payloads)).hexdigest() == facts["sha256"]
        assert ("is compressed" in dataset.explain()) == (facts["compression"] != "NONE")
        if facts["features"] is None:
            continue
        first, *others = fl.tfrecords(folder / name)
        assert len(others) == facts["records"] - 1
        for feature, form in facts["features"].items():
            assert np.size(first[feature]) == form["length"]
            kind = {"S": "bytes_list", "f": "float_list", "i": "int64_list"}
            assert not form["length"] or kind[np.array(first[feature]).dtype.kind] == form["kind"]
        for feature, form in facts.get("feature_lists", {}).items():
            assert len(first[feature]) == form["steps"]


def test_plain_files_have_a_length_keys_and_a_global_shuffle(tmp_path):
    dataset = fl.tfrecords(shards(tmp_path))
    assert len(dataset) == 200
    assert dataset[-39] == {"key": f"{tmp_path}/part00004:1", "n": 161}
    order = epoch(dataset.shuffle().batch(16).loader())
    assert sorted(order) == list(range(200)) and len({n // 40 for n in order[:16]}) > 2


def test_compressed_files_are_a_stream_whose_order_depends_on_the_seed_alone(tmp_path):
    dataset = fl.tfrecords(shards(tmp_path, "gzip"))
    with pytest.raises(TypeError, match="part00000 is compressed"):
        len(dataset)
    assert epoch(dataset.batch(16).loader()) == list(range(200))
    shuffled = dataset.shuffle(window=20).batch(16)
    loader = shuffled.loader(threads=1)
    first, second = epoch(loader), epoch(loader)
    assert first == epoch(shuffled.loader(seed=0, threads=4)) != second
    assert sorted(first) == sorted(second) == list(range(200))


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_state_resumes_on_a_copy_but_not_on_other_data(tmp_path, compression):
    def loader(folder):
        return fl.tfrecords(folder).shuffle(window=50).batch(16).loader()

    original = loader(shards(tmp_path / "a", compression))
    batches = iter(original)
    next(batches)
    state = original.state_dict()
    copy = loader(shutil.copytree(tmp_path / "a", tmp_path / "b"))
    copy.load_state_dict(state)
    assert epoch(copy) == epoch(batches)
    write(tmp_path / "b/part00001", [example(n=[0])] * 40, compression)
    with pytest.raises(fl.FeedlineError):
        loader(tmp_path / "b").load_state_dict(state)


def test_a_file_that_is_rewritten_is_indexed_again(tmp_path):
    old = fl.tfrecords(write(tmp_path / "a", [example(n=[1]), example(n=[300])]))
    assert old[1]["n"] == 300
    write(tmp_path / "a", [example(n=[300]), example(n=[2])])
    assert fl.tfrecords(tmp_path)[1]["n"] == 2
    write(tmp_path / "a", [example(n=[300]), example(n=[2]), example(n=[3])])
    assert len(fl.tfrecords(tmp_path)) == 3
    with pytest.raises(fl.FeedlineError, match="changed"):
        list(old)


def test_reading_writes_nothing_beside_the_data_and_needs_no_cache(tmp_path, monkeypatch):
    before = sorted(os.listdir(shards(tmp_path)))
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "part00000" / "cannot be a folder"))
    assert len(list(fl.tfrecords(tmp_path))) == 200
    assert sorted(os.listdir(tmp_path)) == before


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_more_shards_than_file_descriptors(tmp_path, compression):
    shards(tmp_path, compression, files=300, each=1)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 40, limits[1]))
    try:
        loader = fl.tfrecords(tmp_path).shuffle(window=100).batch(200).loader(threads=4)
        assert sorted(epoch(loader)) == list(range(300))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_dataset_survives_pickling(tmp_path, compression):
    dataset = fl.tfrecords(shards(tmp_path, compression))
    samples = list(dataset)
    assert list(pickle.loads(pickle.dumps(dataset))) == samples


def test_an_image_in_a_feature_is_decoded_as_pillow_does(tmp_path):
    jpeg = io.BytesIO()
    Image.effect_mandelbrot((40, 24), (-2, -1, 1, 1), 9).convert("RGB").save(jpeg, "JPEG")
    write(tmp_path / "a", [example({"image/encoded": [jpeg.getvalue()]})] * 3)
    batch = fl.tfrecords(tmp_path).map(fl.Decode(field="image/encoded")).batch(3)[0]
    np.testing.assert_array_equal(batch["image/encoded"], [np.asarray(Image.open(jpeg))] * 3)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_raw_arrays_in_a_batch_are_contiguous_and_the_callers_own(tmp_path, compression):
    # Labels below 128 give records of one size, whose pixels are used where they were read.
    images = np.random.default_rng(0).integers(0, 256, (200, 6, 5, 3), np.uint8)
    samples = fl.from_arrays(image=images, label=np.arange(200))
    fl.write_tfrecords(samples, tmp_path / "a", compression=compression)
    dataset = fl.tfrecords(tmp_path / "a")
    assert all(sample["image"].flags.writeable for sample in dataset)
    for batch in [*dataset.batch(8).loader(), *dataset.shuffle(window=100).batch(8).loader()]:
        assert batch["image"].flags.c_contiguous and batch["image"].flags.writeable
        np.testing.assert_array_equal(batch["image"], images[batch["label"]])
    for batch in dataset.map(fl.Rescale(1 / 255, -0.5)).batch(64).loader():
        np.testing.assert_allclose(batch["image"], images[batch["label"]] / 255 - 0.5, atol=1e-6)


def test_remote_shards_are_a_stream_with_their_side_file(tmp_path):
    pytest.importorskip("aiohttp")
    samples = [{"n": n, "name": str(n)} for n in range(100)]
    paths = fl.write_tfrecords(samples, tmp_path / "a", shards=4, classes=["x"])
    with serve(tmp_path) as server:
        dataset = fl.tfrecords(f"{server.url}/a")
        server.faults.extend([None, "reset", None, "cut"])
        assert dataset.classes == ["x"] and plain(list(dataset)) == samples
        assert sorted(epoch(dataset.shuffle(window=10).batch(7).loader())) == list(range(100))
        with pytest.raises(TypeError, match="is remote"):
            len(dataset)
        os.remove(paths[1])
        with pytest.raises(fl.FeedlineError, match="1 of 4 shards missing"):
            fl.tfrecords(f"{server.url}/a-*")
