"""Parquet files, against what pyarrow reads from them."""

import datetime
import decimal
import os
from pathlib import Path

import numpy as np
import packages
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from batches import frozen
from hypothesis import given
from hypothesis import strategies as st
from packages import survivors

import feedline as fl
from feedline.sources.archives.parquet import row_groups

pytestmark = pytest.mark.usefixtures("quick_files")


def write(path="a.parquet", options=None, **columns):
    pq.write_table(pa.table(columns), path, **options or {})
    return path


def values(dataset, field="x"):
    return [sample[field] for sample in dataset]


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([1, 2], pa.uint8()), np.uint8([1, 2])),
        (pa.array([2**64 - 1, 0], pa.uint64()), np.uint64([2**64 - 1, 0])),
        (pa.array([0.1, np.nan]), np.float64([0.1, np.nan])),
        (pa.array(np.float16([1, 2])), np.float16([1, 2])),
        (pa.array([True, False]), np.array([True, False])),
        (pa.array([decimal.Decimal("1.5")] * 2), np.float64([1.5, 1.5])),
        (pa.array([datetime.date(2020, 1, 2)] * 2), np.array(["2020-01-02"] * 2, "M8[D]")),
        (pa.array(["é", ""]), ["é", ""]),
        (pa.array(["b", "a"]).dictionary_encode(), ["b", "a"]),
        (pa.array(["b", "a"], pa.large_string()), ["b", "a"]),
        (pa.array(["b", "a"], pa.string_view()), ["b", "a"]),
        (pa.array([b"", b"\0"]), [b"", b"\0"]),
        (pa.array([b"a", b"bc"], pa.large_binary()), [b"a", b"bc"]),
        (pa.array([b"a", b"bc"], pa.binary_view()), [b"a", b"bc"]),
        (pa.array([[1, 2], [3, 4]]), np.int64([[1, 2], [3, 4]])),
        (pa.array([[1], []], pa.large_list(pa.int8())), [np.int8([1]), np.int8([])]),
        (pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)), np.int8([[1, 2], [3, 4]])),
        (pa.array([[[1, 2]], []]), [np.int64([[1, 2]]), np.int64([])]),
        (pa.array([[[1, 2], [3]], [[4]]]), [[np.int64([1, 2]), np.int64([3])], np.int64([[4]])]),
        (pa.array([["a"], ["b", "c"]]), [["a"], ["b", "c"]]),
        (pa.array([["a"], []], pa.list_(pa.string_view())), [["a"], []]),
        (pa.array([{"a": 1}, {"a": None}]), [{"a": 1}, {"a": None}]),
        (pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 3, 4))), np.ones((2, 3, 4))),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
@pytest.mark.parametrize("rows", [1, 2])
def test_each_type_of_column(array, expected, rows):
    try:
        path = write(x=array, options={"row_group_size": rows})
    except pa.ArrowNotImplementedError:
        pytest.skip("this pyarrow cannot write the type")
    dataset = fl.parquet(path)
    assert frozen(next(iter(dataset.batch(2)))["x"]) == frozen(expected)
    assert frozen([dataset[1]["x"], dataset[0]["x"]]) == frozen([expected[1], expected[0]])


@given(
    sizes=st.lists(st.integers(0, 40), min_size=1, max_size=3).filter(any),
    group=st.integers(1, 40),
    block=st.integers(1, 9),
    room=st.sampled_from([0, 300, 1 << 20]),
    picks=st.lists(st.integers(0, 1000), min_size=1, max_size=60),
)
def test_any_rows_in_any_order(monkeypatch, sizes, group, block, room, picks):
    monkeypatch.setattr(row_groups, "_MOST_ROWS_OF_BYTES", block)
    schema, rows = pa.schema({"n": pa.int32(), "data": pa.binary()}), []
    for file, size in enumerate(sizes):
        own = [{"n": file * 100 + n, "data": b"%d" % n * file} for n in range(size)]
        pq.write_table(pa.Table.from_pylist(own, schema), f"{file}.pq", row_group_size=group)
        rows += [row | {"key": f"{file}.pq:{n}"} for n, row in enumerate(own)]
    dataset = fl.parquet([f"{file}.pq" for file in range(len(sizes))], cache_bytes=room)
    indices = [pick % len(rows) for pick in picks]
    assert len(dataset) == len(rows)
    assert list(dataset.select(indices).loader(threads=3)) == [rows[i] for i in indices]


def test_one_large_row_group_is_never_held_whole():
    data = [b"%d" % n + bytes(10_000) for n in range(4000)]
    write(x=data, options={"write_batch_size": 16, "use_dictionary": False})
    before, most = pa.total_allocated_bytes(), 0
    for number, sample in enumerate(fl.parquet("a.parquet").loader(threads=1)):
        assert sample["x"] == data[number]
        most = max(most, pa.total_allocated_bytes() - before)
    assert most < 30e6


def test_what_waits_for_its_turn_stays_within_the_cache():
    write(x=[b"%d" % n + bytes(10_000) for n in range(1000)], options={"row_group_size": 20})
    dataset, before = fl.parquet("a.parquet", cache_bytes=1 << 20), pa.total_allocated_bytes()
    assert all(dataset[n]["x"].startswith(b"%d" % n) for n in range(0, 1000, 20))
    assert pa.total_allocated_bytes() - before < 1.5e6


def test_a_null_is_a_bad_sample_unless_it_has_a_default():
    write(x=[1, None, 3, 4], y=[[1], [2], [None], [4]], z=[None] * 4)
    samples, errors = survivors(fl.parquet("a.parquet", ["x", "y"]))
    assert frozen(values(samples)) == frozen(list(np.int64([1, 4])))
    assert [str(e)[:24] for e in errors] == ['a.parquet:1: "x" is null', 'a.parquet:2: "y" is null']
    filled = fl.parquet("a.parquet", ["x", "z"], defaults={"x": -1, "z": ""})
    assert values(filled) == [1, -1, 3, 4] and values(filled, "z") == [""] * 4
    with pytest.raises(ValueError, match="default 'a' does not fit"):
        fl.parquet("a.parquet", ["x"], defaults={"x": "a"})[0]


def test_columns_are_chosen_renamed_and_reached_inside_structs():
    boxes = [{"bbox": [[1.0, 2, 3, 4]], "id": [7]}, {"bbox": [], "id": []}]
    write(key=["a", "b"], objects=boxes, people=[[{"age": 3}, {"age": 4}], []])
    assert list(fl.parquet("a.parquet")[0]) == ["key", "stored_key", "objects", "people"]
    columns = {"name": "key", "boxes": ("objects", "bbox"), "ages": ("people", "age")}
    batch = fl.parquet("a.parquet", columns).batch(2)[0]
    assert batch["name"] == ["a", "b"] and [a.tolist() for a in batch["ages"]] == [[3, 4], []]
    assert [b.tolist() for b in batch["boxes"]] == [[[1, 2, 3, 4]], []]
    with pytest.raises(fl.FeedlineError, match=r"a\.parquet needs one column 'box'.*'bbox'"):
        fl.parquet("a.parquet", {"boxes": ("objects", "box")})


def test_images_come_as_bytes_or_as_paths():
    photos = list(packages.photos(3).items())
    packages.folder("data", photos[:1])
    packages.folder(".", photos[1:2])
    files = [{"bytes": None, "path": name} for name, _ in photos[:2]]
    files += [{"bytes": photos[2][1], "path": None}, {"bytes": None, "path": None}, None]
    write("data/a.parquet", image=files)
    expected = values(fl.from_arrays(image=[data for _, data in photos]).map(fl.Decode()), "image")
    samples, errors = survivors(fl.parquet("data").map(fl.Decode()))
    assert frozen(values(samples, "image")) == frozen(expected) and len(errors) == 2
    listed = fl.parquet(write(image=[photos[0][0]]), root="data").map(fl.Decode())
    assert np.array_equal(listed[0]["image"], expected[0])


def test_class_names_and_labels_are_known_without_the_images():
    photos = packages.photos(12)
    data = Path(packages.table("a.parquet", photos, compression="gzip")).read_bytes()
    Path("a.parquet").write_bytes(data[:4] + bytes(2000) + data[2004:])
    dataset = fl.parquet("a.parquet")
    assert (
        dataset.classes == packages.CLASSES and fl.parquet("a.parquet", ["image"]).classes is None
    )
    assert [len(part) for part in dataset.split(0.75, 0.25, stratify=True)] == [9, 3]


def test_a_damaged_row_group_fails_its_own_rows():
    options = {"row_group_size": 2, "write_page_checksum": True, "write_statistics": False}
    data = Path(write(x=["one", "two", "three", "four"], options=options)).read_bytes()
    Path("a.parquet").write_bytes(data.replace(b"two", b"twa"))
    samples, errors = survivors(fl.parquet("a.parquet"))
    assert values(samples) == ["three", "four"]
    assert [error.key for error in errors] == ["a.parquet:0", "a.parquet:1"]
    assert "row group 0 is damaged" in errors[0].reason


def test_a_cut_at_any_byte_is_an_error():
    for length in range(os.path.getsize(write(x=[1, 2])))[::-1]:
        os.truncate("a.parquet", length)
        with pytest.raises(fl.FeedlineError, match=r"^a\.parquet: this Parquet file is cut short"):
            fl.parquet("a.parquet")


def test_files_that_do_not_belong_together_are_refused():
    with pytest.raises(fl.FeedlineError, match=r'"x" is string in 2\.pq, but int64 in 1\.pq'):
        fl.parquet([write("1.pq", x=[1]), write("2.pq", x=["a"])])
    other = write(image=[{"bytes": b"", "path": ""}], label=[0])
    with pytest.raises(fl.FeedlineError, match="other class names"):
        fl.parquet([packages.table("b.parquet", packages.photos(1)), other])
    with pytest.raises(fl.FeedlineError, match=r"this is a tar archive.*webdataset"):
        fl.parquet(packages.tar("a.tar", {"1.jpg": b""}))


def test_the_advised_window_reads_each_row_group_about_once(monkeypatch):
    write(x=[b"%d" % n + bytes(1000) for n in range(4000)], options={"row_group_size": 20})
    dataset = fl.parquet("a.parquet", cache_bytes=1 << 20)
    advice = dataset._recipe.base.source.shuffle_advice
    window = int(advice(None).rpartition("window=")[2].rstrip(")."))
    assert advice(window) is None and advice(2) == advice(3000) == advice(None)
    opened, real = [], pq.ParquetFile
    monkeypatch.setattr(pq, "ParquetFile", lambda *a, **k: opened.append(1) or real(*a, **k))
    assert sum(len(batch["x"]) for batch in dataset.shuffle(window=window).batch(50)) == 4000
    assert len(opened) < 2 * 200
