import pickle

import numpy as np
import pytest
from batches import encoded, epochs, picture
from PIL import Image

import feedline as fl


class Squares:
    classes = ("even", "odd")

    def __init__(self, count=10, indices=None):
        self.count, self.indices, self.asked = count, indices, []

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        assert type(index) is int
        self.asked.append(index)
        return np.full(2, index**2), index % 2


def test_items_are_read_lazily_and_named():
    squares = Squares()
    dataset = fl.from_dataset(squares)
    assert (len(dataset), dataset.classes) == (10, ["even", "odd"])
    assert "from_dataset(Squares)" in dataset.explain() and not squares.asked
    (batch,) = dataset.select([7, 2]).batch(2)
    assert (batch["key"], batch["label"].tolist()) == (["7", "2"], [1, 0])
    assert batch["image"].tolist() == [[49, 49], [4, 4]] and sorted(squares.asked) == [2, 7]


@pytest.mark.parametrize(
    ("items", "fields", "expected"),
    [
        ([{"a": 1, "key": 5}], ("image", "label"), {"a": 1, "key": "5"}),
        ([[1, 2, 3]], ["a", "b", "c"], {"a": 1, "b": 2, "c": 3, "key": "0"}),
        ([[1]], ("a",), {"a": [1], "key": "0"}),
        ([(1,)], ("a",), {"a": 1, "key": "0"}),
        ({0: "text"}, ("a",), {"a": "text", "key": "0"}),
    ],
)
def test_each_form_of_item(items, fields, expected):
    assert fl.from_dataset(items, fields)[0] == expected


def test_it_combines_like_any_indexed_source():
    arrays = fl.from_arrays(image=np.arange(10).repeat(2).reshape(10, 2) ** 2, label=[0, 1] * 5)

    def combined(dataset):
        train, valid = dataset.split(0.6, 0.4, stratify=True)
        return valid.cache().concat(train).shuffle().batch(3)

    expected = epochs(combined(arrays), 2)
    assert epochs(pickle.loads(pickle.dumps(combined(fl.from_dataset(Squares())))), 2) == expected


def test_a_batch_does_not_share_the_datasets_memory():
    items = [(np.zeros(3), [0])]
    (sample,) = fl.from_dataset(items)
    sample["image"] += 1
    sample["label"].append(1)
    assert not items[0][0].any() and items[0][1] == [0]


@pytest.mark.parametrize("processes", [0, 1])
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # Pillow's file.
def test_pillow_images_go_on_to_ops_and_a_cut_one_is_a_bad_sample(tmp_path, processes):
    whole = encoded(picture(0, 64, 64))
    (tmp_path / "0.jpg").write_bytes(whole)
    (tmp_path / "1.jpg").write_bytes(whole[:-400])

    class Photos:
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return Image.open(tmp_path / f"{index}.jpg"), index

    dataset = fl.from_dataset(Photos()).map(fl.CropOrPad(32)).batch(3)
    with dataset.loader(on_error="skip", processes=processes) as loader:
        (batch,) = loader
    with Image.open(tmp_path / "0.jpg") as image:
        np.testing.assert_array_equal(batch["image"], np.asarray(image)[None, 16:48, 16:48])
    assert [error.key for error in loader.errors] == ["1", "2"]


def test_a_state_from_another_dataset_is_refused():
    state = fl.from_dataset(Squares(2, [0, 1])).loader().state_dict()
    fl.from_dataset(Squares(2, np.arange(2))).loader().load_state_dict(state)
    for other in (Squares(3, [0, 1]), Squares(2, [2, 3])):
        with pytest.raises(fl.FeedlineError, match="data"):
            fl.from_dataset(other).loader().load_state_dict(state)


def test_mistakes_name_the_fix():
    for wrong, message in [("photos", "image_folder"), (iter([]), "from_iterable")]:
        with pytest.raises(fl.FeedlineError, match=message):
            fl.from_dataset(wrong)
    for fields in ("image", (), ("a", "a")):
        with pytest.raises(fl.FeedlineError, match="fields must be"):
            fl.from_dataset(Squares(), fields)
    with pytest.raises(fl.FeedlineError, match=r"gave 3 value.*fields="):
        list(fl.from_dataset([(1, 2), (1, 2, 3)]).loader(on_error="skip"))
    dataset = fl.from_dataset(squares := Squares())
    squares.count += 1
    with pytest.raises(fl.FeedlineError, match="from_dataset again"):
        list(dataset)
