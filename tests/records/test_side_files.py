"""A side file counts only for the records that it was written with."""

import json
import shutil
from pathlib import Path

import fsspec
import pytest
from records.helpers import example, read_all, write
from records.publishing import NEW, OLD, got, put, tree

import feedline as fl

pytestmark = pytest.mark.usefixtures("quick_sync")


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize(
    "numbers", [[9, 1, 2, 3], [0, 1, 2, 9], [0, 1, 9], [0, 1, 2, 3, 2, 3], [0, 1, 2, 3, 4, 5]]
)
def test_shards_that_were_copied_over_others_are_refused(tmp_path, numbers, compression):
    fl.write_tfrecords([{"n": n} for n in OLD[1]], tmp_path / "a", 2, compression, classes=["x"])
    for path in fl.write_tfrecords([{"n": n} for n in numbers], tmp_path / ".b/a", 2, compression):
        shutil.copy(path, tmp_path)
    with pytest.raises(fl.FeedlineError, match=r"\.a\.feedline\.json was written for other"):
        fl.tfrecords(tmp_path / "a")
    (tmp_path / ".a.feedline.json").unlink()
    assert got(tmp_path / "a") == (None, sorted(numbers))


@pytest.mark.parametrize("remote", [False, True])
def test_a_side_file_of_another_set_is_refused(tmp_path, remote):
    def load(folder):
        if remote:
            files = {f"{folder}/{name}": content for name, content in tree(folder).items()}
            fsspec.filesystem("memory").pipe(files)
        return fl.tfrecords("memory://" * remote + f"{folder}/a")

    put(tmp_path / "a", OLD, 2)
    for shards in (2, 3):
        put((folder := tmp_path / str(shards)) / "a", NEW, shards)
        assert load(folder).classes == NEW[0]
        shutil.copy(tmp_path / ".a.feedline.json", folder)
        with pytest.raises(fl.FeedlineError, match="written for other records"):
            load(folder)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("records", [[example(n=[0.5])], [example(n=[1])] * 5])
def test_a_side_file_without_checksums_is_held_to_its_features_and_count(
    tmp_path, records, compression
):
    put(tmp_path / "a", OLD)
    content = json.loads((side := tmp_path / ".a.feedline.json").read_text())
    del content["checksums"]
    side.write_text(json.dumps(content))
    write(tmp_path / "a", records, compression)
    with pytest.raises(fl.FeedlineError, match="written for other records"):
        read_all(fl.tfrecords(tmp_path / "a"))


@pytest.mark.parametrize("place", [14, 40, -1])
def test_a_damaged_shard_is_not_taken_for_another(tmp_path, place):
    path = Path(put(tmp_path / "a", OLD, 2)[0])
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)
    samples, errors = read_all(dataset := fl.tfrecords(tmp_path / "a"))
    assert (dataset.classes, len(samples), len(errors)) == (OLD[0], 3, 1)
