from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline.errors import DataError
from feedline.sources import api
from feedline.sources.arrays import Arrays

pytestmark = pytest.mark.filterwarnings("ignore:.*seem to be missing")

COLUMNS = {"image": 0, "boxes": [1, 2, 3, 4], "label": 5}


def objects(dataset):
    return [(Path(s["image"]).name, s["boxes"].tolist(), s["label"].tolist()) for s in dataset]


@pytest.mark.parametrize("header", ["", "file,xmin,ymin,xmax,ymax,class\n"])
@pytest.mark.parametrize("empty", [",,,,,", ",,,,,no finding", ",NA,NA,NA,NA,NA", ", , , , , "])
@pytest.mark.parametrize("many", [1, 150])
def test_a_row_with_empty_cells_is_an_image_without_objects(load, header, empty, many):
    bare = [f"{n}.jpg" for n in range(many)]
    text = header + "".join(f"{name}{empty}\n" for name in bare)
    text += f"a.jpg,1,2,20,30,cow\nb.jpg{empty}\nb.jpg,3,4,5,6,ant\n"
    dataset = load(text, columns=COLUMNS)
    filled = [("a.jpg", [[1, 2, 20, 30]], [1]), ("b.jpg", [[3, 4, 5, 6]], [0])]
    assert objects(dataset) == [(name, [], []) for name in bare] + filled
    assert dataset.classes == ["ant", "cow"]
    assert (dataset[0]["boxes"].shape, dataset[0]["label"].dtype) == ((0, 4), np.int64)


def test_other_columns_are_per_box_and_may_be_empty_with_it(load, monkeypatch):
    text, columns = "a.jpg,,,,,,,\nb.jpg,1,2,3,4,7,0.5,x\n", COLUMNS | {"score": 6, "by": 7}
    batch = load(text, columns=columns).batch(2)[0]
    assert [[x.tolist() for x in batch[n]] for n in ("score", "by")] == [[[], [0.5]], [[], ["x"]]]
    assert objects(load("a.jpg,,,,,\nb.jpg\nc.jpg,,,,,\n", columns=COLUMNS))[1] == ("b.jpg", [], [])
    monkeypatch.setattr(api, "Dataset", lambda source: source)
    assert load(text, columns=columns).roles == {"score": "per_box", "by": "per_box"}


@pytest.mark.parametrize(
    ("row", "words"),
    [("1,2,,4,cow", "lacks a number"), ("1,2,x,4,cow", "'x'"), ("1,2,3,4,", r"no label.*c\.jpg")],
)
def test_half_a_row_is_an_error(load, row, words):
    with pytest.raises(DataError, match=rf"list\.txt:3: .*{words}"):
        load(f"a.jpg,1,2,3,4,cow\nb.jpg,,,,,\nc.jpg,{row}\n", columns=COLUMNS)


def test_the_fingerprint_of_a_table_of_boxes_never_changes(load, monkeypatch):
    monkeypatch.setattr(api, "Dataset", lambda source: source)
    source = load("b.jpg,1,2,3,4,x\na.jpg,0,0,9,9,y\nb.jpg,5,6,7,8.5,y\n", columns=COLUMNS)
    assert source.fingerprint() == "783d6f7e6d8bfaa5cd021e47f4dc7f24"
    assert list(source.names()) == [b"b.jpg", b"a.jpg"] and source.origin(1).endswith(":2")


box = st.tuples(*[st.integers(-5, 40)] * 2, *[st.sampled_from([50, 60.5])] * 2, st.integers(0, 3))


@given(
    st.lists(st.lists(box, max_size=3), min_size=1, max_size=6).filter(any),
    st.sampled_from(["{}.jpg", "my photos/{}, x.jpg"]),
    st.sampled_from([" ", "\t", "  "]),
    st.sampled_from(["\n", " \r\n", "\n\n# A comment.\n"]),
)
def test_boxes_on_the_line(load, images, name, space, end):
    lines = [
        [name.format(n), *(",".join(map(str, b)) for b in own)] for n, own in enumerate(images)
    ]
    assert objects(load("".join(space.join(line) + end for line in lines))) == [
        (Path(name.format(n)).name, [list(b[:4]) for b in own], [b[4] for b in own])
        for n, own in enumerate(images)
    ]


def test_boxes_on_the_line_with_class_names_or_without_classes(load, touch):
    named = load("a.jpg 1,2,3,4,dog 5,6,7,8,cat\nb.jpg\na.jpg 0,0,1,1,cat\n")
    assert named.classes == ["cat", "dog"] and named[0]["label"].tolist() == [1, 0, 0]
    touch("a.png", "b.png")
    plain = load("a 1,2,3,4 5,6,7,8\nb 1,2,3,4\n")
    assert "label" not in plain[1] and plain[1]["boxes"].tolist() == [[1, 2, 3, 4]]


@pytest.mark.parametrize(
    "tail", ["1,2,3", "1,2,3,4", "1,2,3,4,0 x", "1,2,x,4,0", "1,2,3,1e99,0", "cat"]
)
def test_a_line_that_is_not_boxes_is_named(load, tail):
    with pytest.raises(DataError, match=r"list\.txt:2: "):
        load(f"a.jpg 1,2,3,4,0\nb.jpg {tail}\nc.jpg 1,2,3,4,1 1,2,3,4,1\n")


@pytest.mark.parametrize("comma", [",", ", "])
@pytest.mark.parametrize("between", [" ", ";", " | "])
def test_other_ways_to_write_boxes_on_the_line(load, comma, between):
    text = f"a.jpg 1,2,3,4,fire truck{between}5,6,7,8,cat\nb.jpg 1,2,3,5,fire truck\n"
    assert objects(load(text.replace(",", comma))) == [
        ("a.jpg", [[1, 2, 3, 4], [5, 6, 7, 8]], [1, 0]),
        ("b.jpg", [[1, 2, 3, 5]], [1]),
    ]


def test_a_class_before_the_box_is_not_taken_for_x0(load):
    with pytest.raises(DataError, match="class seems to come first"):
        load("".join(f"{n}.jpg {n % 2},{n},5,30,{40 + n}\n" for n in range(9)))


def test_several_labels_are_not_taken_for_boxes(load):
    with pytest.raises(DataError, match="label_separator"):
        load("a.jpg 0,1,0,0,1\nb.jpg 1,0,0,1,0\n")
    labelled = load("a.jpg 1,2,3,4\nb.jpg 0,1,2,3\n", label_separator=",")
    assert labelled[0]["label"].tolist() == [0, 1, 1, 1, 1]


@pytest.mark.parametrize("counts", [(2, 0, 1), (2, 2, 2)])
@pytest.mark.parametrize("form", [list, np.array])
def test_per_box_labels_from_arrays_are_batched_as_lists(counts, form):
    labels = [list(range(n)) for n in counts]
    boxes = [np.ones((n, 4), np.float32) for n in counts]
    dataset = fl.from_arrays(boxes=boxes, label=list(map(form, labels)), size=[[4, 3]] * 3)
    for size in (1, 3):
        batches = list(dataset.batch(size))
        assert all(isinstance(batch["label"], list) for batch in batches)
        found = [(x.tolist(), x.dtype) for batch in batches for x in batch["label"]]
        assert found == [(own, np.int64) for own in labels]
        assert batches[0]["size"].shape == (size, 2)


def test_other_per_box_fields_from_arrays():
    columns = {
        "boxes": [np.ones((2, 4)), np.ones((1, 4))],
        "area": [[1.5, 2], [3]],
        "name": [["a", "b"], ["c"]],
        "keypoints": [np.ones((2, 5, 3)), np.ones((1, 5, 3))],
    }
    batch = fl.from_arrays(**columns).batch(2)[0]
    assert all(list(map(len, batch[name])) == [2, 1] for name in columns)
    assert Arrays(columns).roles == {"area": "per_box", "name": "per_box"}
