"""Several Parquet files as one dataset: their folders, types and classes, and choosing from it."""

import os
import warnings
from pathlib import Path

import numpy as np
import packages
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from packages import CLASSES

import feedline as fl

pytestmark = pytest.mark.usefixtures("quick_files")


def write(path="a.parquet", **columns):
    pq.write_table(pa.table(columns), path)
    return path


def test_columns_that_are_stored_in_the_names_of_folders_are_fields():
    table = pa.table({"x": range(4), "label": ["a/b", "é c"] * 2, "year": [7, 7, 7, 2020]})
    pq.write_to_dataset(table, "data", ["label", "year"])
    rows = sorted(fl.parquet("data"), key=lambda row: row["x"])
    assert [{name: row[name] for name in table.column_names} for row in rows] == table.to_pylist()
    numbered = fl.parquet("data", ["label"], classes=["é c", "a/b"])
    names = fl.parquet("data").column("label").tolist()
    assert [numbered.classes[label] for label in numbered.column("label")] == names


def test_a_folders_value_keeps_its_zeros_and_may_be_null():
    pq.write_to_dataset(pa.table({"x": [1, 2], "zip": ["007", None]}), "data", ["zip"])
    assert fl.parquet("data", defaults={"zip": "?"}).column("zip").tolist() == ["007", "?"]


def test_a_stored_column_counts_before_a_folders_name():
    os.mkdir("x=5")
    assert fl.parquet(write("x=5/a.parquet", x=[1]))[0]["x"] == 1


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (pa.array(["a"]), pa.array(["b"], pa.large_string()), ["a", "b"]),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"]), ["a", "b"]),
        (pa.array([None]), pa.array([2]), [0, 2]),
        (pa.array([[]]), pa.array([[2]], pa.large_list(pa.int8())), [[], [2]]),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_files_may_store_the_same_values_in_other_types(one, other, expected, step):
    files = [write("1.pq", x=one), write("2.pq", x=other)][::step]
    batch = fl.parquet(files, defaults={"x": expected[0]}).batch(2)[0]
    assert [np.asarray(value).tolist() for value in batch["x"]] == expected[::step]


def test_a_column_that_only_a_later_file_has_is_not_lost():
    files = [write("1.pq", x=[1]), write("2.pq", x=[2], label=[3])]
    with pytest.raises(fl.FeedlineError, match=r"1\.pq.*'label'"):
        fl.parquet(files)
    assert fl.parquet(files, ["x"]).column("x").tolist() == [1, 2]


def test_given_classes_number_the_labels_by_name():
    photos, classes = packages.photos(6), ["new", *CLASSES[::-1]]
    dataset = fl.parquet(packages.table("a.parquet", photos), classes=classes)
    assert list(dataset.classes) == classes
    assert [classes[s["label"]] for s in dataset] == [name.partition("/")[0] for name in photos]
    lists = fl.parquet(write("b.pq", label=[["dog", "new"], []]), classes=classes)
    assert [sample["label"].tolist() for sample in lists] == [[2, 0], []]
    assert fl.parquet(write("c.pq", label=[3]), classes=classes)[0]["label"] == 3
    with pytest.raises(fl.FeedlineError, match=r"d\.pq.*'cow'"):
        fl.parquet(write("d.pq", label=["cow"]), classes=classes)[0]
    with pytest.raises(fl.FeedlineError, match='classes= names the field "label"'):
        fl.parquet("a.parquet", ["image"], classes=classes)


def test_the_mark_of_a_sample_without_a_label_stays():
    table = pq.read_table(packages.table("a.parquet", packages.photos(2)))
    pq.write_table(table.set_column(1, "label", [[-1, 0]]), "b.parquet")
    assert fl.parquet("b.parquet", classes=CLASSES[::-1]).column("label").tolist() == [-1, 2]


def test_rows_with_paths_are_split_and_joined_as_their_files_are():
    photos = packages.photos(20)
    folder = fl.image_folder(packages.folder("photos", photos), labels=None)
    names = [name.replace("/", "\\") for name in reversed(photos)]
    table = fl.parquet(write(image=names), root="photos")
    ours, theirs = (sorted(each.split(0.7, 0.3)[1].column("image")) for each in (table, folder))
    assert ours == theirs
    joined = table.join(fl.from_arrays(id=range(20), n=range(20)), on="id")
    assert joined.column("n").tolist() == [int(Path(name).stem) for name in reversed(photos)]


def test_paths_are_known_for_paths():
    packages.folder(".", {"1.jpg": b"one"})
    cells = [{"bytes": None, "path": "1.jpg"}, {"bytes": b"two", "path": "2.jpg"}]
    dataset = fl.parquet(write(image=["1.jpg"] * 2, edited=cells))
    fl.write_tfrecords(dataset, "records")
    found = [(sample["image"], sample["edited"]) for sample in fl.tfrecords("records")]
    assert found == [(b"one", b"one"), (b"one", b"two")]
    with pytest.warns(UserWarning, match='Nothing decodes "image"'):
        dataset.batch(2).loader()


def test_a_null_elsewhere_does_not_keep_a_column_from_being_read():
    images = ["a.jpg", None, "b.jpg", None]
    dataset = fl.parquet(write(image=images, site=[1, 1, 2, 2], label=[0, 1] * 2))
    assert dataset.column("site").tolist() == [1, 1, 2, 2]
    for part in dataset.split(0.5, 0.5, stratify=True):
        assert sorted(part.column("label")) == [0, 1]


@pytest.fixture
def large():
    table = pa.table({"x": [b"%d" % n + bytes(1000) for n in range(4000)], "label": [0, 1] * 2000})
    pq.write_table(table, "large.parquet", row_group_size=20)
    return fl.parquet("large.parquet", cache_bytes=1 << 20)


def small():
    return fl.from_arrays(x=[b""] * 4, label=[0, 1] * 2)


@pytest.mark.parametrize(
    "order",
    [
        lambda d: d.shuffle().batch(4),
        lambda d: d.sample("balanced").batch(4),
        lambda d: d.batch(4, per_class=2),
        lambda d: d.split(0.5, 0.5)[0].map(dict).shuffle().batch(4),
        lambda d: small().concat(d).shuffle().batch(4),
        lambda d: fl.mix([small(), d], [1, 1]).batch(4),
    ],
)
def test_an_order_that_reads_row_groups_many_times_over_warns(large, order):
    for start in fl.Dataset.loader, iter:
        with pytest.warns(UserWarning, match=r"large\.parquet.*shuffle\(window=\d+\)"):
            start(order(large))


@pytest.mark.parametrize(
    "order",
    [
        lambda d: d,
        lambda d: d.shuffle(window=300),
        lambda d: d.cache().shuffle(),
        lambda d: fl.mix([small(), d.shuffle(window=300)], [1, 1]),
    ],
)
def test_other_orders_do_not_warn(large, order):
    with warnings.catch_warnings(record=True, action="always") as caught:
        order(large).batch(4).loader()
    assert not caught


def test_images_are_found_beside_a_file_in_a_folder_with_a_question_mark(tmp_path):
    folder = tmp_path / "why?" / "set"
    folder.mkdir(parents=True)
    (folder / "a.jpg").touch()
    pq.write_table(pa.table({"image": ["a.jpg"]}), folder / "t.parquet")
    assert fl.parquet(folder / "t.parquet")[0]["image"] == str(folder / "a.jpg")
