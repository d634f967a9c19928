from itertools import product

import numpy as np
import pytest
from batches import encoded, one, picture
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import feedline as fl
from feedline.data.ragged import Ragged

IMAGE = picture(0, 20, 40)
FORMATS = {"xyxy": [4, 2, 14, 8], "xywh": [4, 2, 10, 6], "cxcywh": [9, 5, 10, 6]}
FORMATS |= {f"{name}_relative": np.divide(box, [40, 20] * 2) for name, box in FORMATS.items()}


@pytest.mark.parametrize(("source", "target"), list(product(FORMATS, FORMATS)))
def test_boxes_convert_between_all_formats(source, target):
    steps = fl.Decode(), fl.ChannelsFirst(), fl.ConvertBoxes(source, target)
    got = one(encoded(IMAGE), *steps, boxes=[FORMATS[source]])["boxes"]
    assert got.dtype == np.float32
    assert_allclose(got, [FORMATS[target]], rtol=1e-6)


def test_shares_are_of_the_size_at_their_own_step():
    steps = (
        fl.ConvertBoxes("cxcywh_relative"),
        fl.Letterbox(80),
        fl.ConvertBoxes("xyxy", "xyxy_relative"),
    )
    got = one(encoded(IMAGE), fl.Decode(), *steps, boxes=[FORMATS["cxcywh_relative"]])["boxes"]
    assert_allclose(got * 80, [[8, 24, 28, 36]], rtol=1e-6)


BOXES = np.float32([[0, 0, 4, 4], [8, 2, 12, 6], [12, 2, 22, 12], [16, 9, 16.5, 12]])
FIELDS = {
    "boxes": BOXES,
    "label": np.arange(4),
    "name": list("abcd"),
    "pose": np.arange(4.0).repeat(6).reshape(4, 3, 2),
}


@pytest.mark.parametrize(
    ("op", "kept"),
    [
        (fl.FilterBoxes(), [1, 2]),
        (fl.FilterBoxes(0), [1, 2, 3]),
        (fl.FilterBoxes(5), [2]),
        (fl.FilterBoxes(0, min_visible=0.5), [1, 2, 3]),
        (fl.FilterBoxes(0, min_visible=0.6), [2, 3]),
        (fl.FilterBoxes(0, min_visible=0.9), [3]),
        (fl.FilterBoxes(99), []),
    ],
)
def test_small_and_cropped_boxes_go_with_their_rows(op, kept):
    columns = {name: [value, value[:0], value] for name, value in FIELDS.items()}
    source = fl.from_arrays(image=[IMAGE] * 3, **columns).link(name="per_box", pose="points")
    steps = fl.Crop(0, 10, 20, 30), fl.Resize((40, 60)), fl.Resize((20, 30)), fl.CropOrPad((20, 30))
    batch = source.map(*steps, fl.Crop(0, 0, 20, 10), op).batch(3)[0]
    assert all(isinstance(batch[name], list) for name in FIELDS)
    for row, rows in enumerate([kept, [], kept]):
        assert_array_equal(batch["boxes"][row], (BOXES[rows] - [10, 0] * 2).clip(0, [10, 20] * 2))
        assert batch["label"][row].tolist() == rows
        assert list(batch["name"][row]) == [FIELDS["name"][i] for i in rows]
        assert_array_equal(batch["pose"][row], FIELDS["pose"][rows] - [10, 0])


def test_what_a_choice_has_cut_off_is_known_beside_rows_that_it_left_alone():
    source = fl.from_arrays(image=[IMAGE] * 20, boxes=[[[8, 8, 18, 18]]] * 20)
    for sample in source.map(fl.RandomChoice(fl.Crop(0, 0, 10, 10), []), fl.FilterBoxes(1, 0.5)):
        assert len(sample["boxes"]) == (sample["image"].shape == IMAGE.shape)
    with pytest.raises(fl.FeedlineError, match=r"before cache\(\) or concat"):
        source.map(fl.CenterCrop(9)).concat(source).map(fl.FilterBoxes(1, 0.5))


def test_the_label_of_the_whole_image_stays_and_is_stacked():
    source = fl.from_arrays(image=[IMAGE] * 2, boxes=[BOXES[:2]] * 2, label=[1, 0])
    assert source.map(fl.FilterBoxes(9)).batch(2)[0]["label"].tolist() == [1, 0]
    assert source.map(fl.OneHot(2)).batch(2)[0]["label"].tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("between", [lambda d: d, lambda d: d.map(dict), lambda d: d.concat(d)])
@pytest.mark.parametrize(
    ("label", "expected"), [(1, [0, 1]), ([1, 0], [[0, 1]])], ids=["image", "boxes"]
)
def test_a_one_hot_label_is_filtered_only_if_each_box_has_one(between, label, expected):
    source = fl.from_arrays(boxes=[[[0, 0, 9, 9], [0, 0, 2, 2]]], label=[label])
    sample = between(source.map(fl.OneHot(2))).map(fl.FilterBoxes(5))[0]
    assert (len(sample["boxes"]), sample["label"].tolist()) == (1, expected)


@pytest.mark.parametrize("counts", [(2, 2), (0, 3)])
def test_labels_of_boxes_come_as_lists_whatever_gives_them(counts):
    samples = [{"boxes": BOXES[:n], "label": list(range(n))} for n in counts]
    (batch,) = fl.from_iterable(lambda: samples).batch(2)
    assert isinstance(batch["label"], list)
    assert [list(row) for row in batch["label"]] == [s["label"] for s in samples]


def test_named_fields_come_as_lists():
    images = fl.from_arrays(image=[IMAGE, IMAGE[:5]], label=[3, 4])
    batch = images.batch(2, ragged=["image", "label"])[0]
    assert ([image.shape[0] for image in batch["image"]], batch["label"]) == ([20, 5], [3, 4])
    with pytest.raises(fl.FeedlineError, match=r"ragged names .*imag"):
        images.batch(2, ragged="imag")[0]


@pytest.mark.parametrize(
    ("ops", "fields", "fix"),
    [
        ([fl.Resize(9)], {"boxes": [[9, 9, 4, 4]]}, r'\[9, 9, 4, 4\] .*ConvertBoxes\("xywh"\)'),
        ([fl.FilterBoxes()], {"boxes": [[9, 9, 4, 4]]}, "ConvertBoxes"),
        ([fl.FilterBoxes()], {"boxes": [[0.1, 0.1, 0.4, 0.4]]}, "xyxy_relative"),
        ([fl.RandomFlip()], {"boxes": [[0, -0.001, 0.5, 1.001]]}, "xyxy_relative"),
        ([fl.RandomFlip()], {"boxes": [[1, 1, np.nan, 4]]}, "finite"),
        ([fl.ConvertBoxes("xywh_relative")], {"boxes": BOXES}, r"not in 0\.\.1"),
        ([fl.ConvertBoxes("xywh")], {"boxes": [[1, 1, -1, 1]]}, "negative size"),
        ([fl.ConvertBoxes("xyxy", "xywh"), fl.Resize(9)], {}, "Move it before ConvertBoxes"),
        ([fl.FilterBoxes()], {"boxes": BOXES, "label": [1, 0]}, r"4 boxes.*link\(label=None\)"),
        ([fl.RandomCrop(9), dict, fl.FilterBoxes(1, 0.5)], {}, r"Move it before map\(dict\)"),
    ],
)
def test_boxes_in_another_form_are_refused_with_the_fix(ops, fields, fix):
    with pytest.raises(fl.FeedlineError, match=fix):
        one(IMAGE, *ops, **fields)


@given(st.lists(st.lists(st.integers(0, 9), max_size=4), min_size=1, max_size=5), st.data())
def test_a_ragged_column_acts_as_its_list_of_rows(rows, data):
    column = Ragged.counted(np.array([n for row in rows for n in row], int), [*map(len, rows)])
    chosen = data.draw(st.lists(st.integers(0, len(rows) - 1)))
    joined = column.take(np.array(chosen, int)).followed_by([column[1:]])
    evens = joined.where(joined.values % 2 == 0)
    expected = [[n for n in row if n % 2 == 0] for row in [*(rows[i] for i in chosen), *rows[1:]]]
    assert [row.tolist() for row in evens] == expected
    assert column[-1].tolist() == rows[-1]
