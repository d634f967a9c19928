"""Folders that are named as splits are numbered alike, and are never taken for classes."""

import re

import pytest

import feedline as fl


def tree(root, *folders):
    for folder in folders:
        (root / folder).mkdir(parents=True)
        (root / folder / f"{folder.split('/')[-1]}_0.jpg").write_bytes(b"")
    return root


def labels(dataset):
    return [int(sample["label"]) for sample in dataset]


@pytest.mark.parametrize("rule", ["folder", "prefix", re.compile(r"^(\w+)/")])
@pytest.mark.parametrize(
    ("train", "other"),
    [
        ("train", "val"),
        ("Training", "Testing"),
        ("seg_train", "seg_test"),
        ("training_set", "test_set"),
        ("train2017", "val2017"),
        ("train", "test1"),
        ("TrainSet", "HoldoutSet"),
        ("train", "test_stg1"),
    ],
)
def test_a_held_out_folder_is_numbered_as_the_training_folder_is(tmp_path, train, other, rule):
    tree(tmp_path, *(f"{train}/{name}" for name in ("ant", "bee", "cow")), f"{other}/cow")
    held = fl.image_folder(tmp_path / other, rule)
    assert (held.classes, labels(held)) == (["ant", "bee", "cow"], [2])
    with pytest.raises(fl.FeedlineError, match=f"look like splits.*{train}"):
        fl.image_folder(tmp_path)
    assert len(fl.image_folder(tmp_path, classes=[train, other])) == 4


@pytest.mark.parametrize("inner", ["images", None])
def test_the_classes_may_lie_a_level_below_the_split(tmp_path, inner):
    train, test = (f"{split}/{inner or split}" for split in ("seg_train", "seg_test"))
    tree(tmp_path, f"{train}/ant", f"{train}/bee", f"{test}/bee")
    assert labels(fl.image_folder(tmp_path / test)) == [1]
    assert labels(fl.image_folder(tmp_path / test, lambda path: path.split("/")[-2])) == [1]


def test_a_state_from_before_the_numbering_names_the_classes_that_load_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tree(tmp_path, "train/a", "train/b", "train/c", "val/a", "val/c") / "val")
    state = fl.image_folder(".", classes=["a", "c"]).loader().state_dict()
    with pytest.raises(fl.FeedlineError, match=r"classes=\['a', 'c'\]"):
        fl.image_folder(".").loader().load_state_dict(state)


def test_a_class_that_training_lacks_is_an_error_unless_all_are_new(tmp_path):
    tree(tmp_path, "train/a", "train/c", "val/a", "val/b", "test/x", "test/y")
    with pytest.raises(fl.FeedlineError, match=r"'b', which .*train lacks.*classes="):
        fl.image_folder(tmp_path / "val")
    assert fl.image_folder(tmp_path / "test").classes == ["x", "y"]


@pytest.mark.parametrize("rule", ["folder", "prefix", lambda path: "a", lambda path: 0])
def test_a_single_class_is_refused(tmp_path, rule):
    with pytest.raises(fl.FeedlineError, match=r"labels=None.*classes="):
        fl.image_folder(tree(tmp_path, "a"), rule)
    assert labels(fl.image_folder(tmp_path, rule, classes=["a", "b"])) == [0]


def test_a_train_may_be_a_vehicle(tmp_path):
    assert len(fl.image_folder(tree(tmp_path, "bus", "car", "train", "test_tube")).classes) == 4


def test_many_images_outside_the_class_folders_are_not_left_out_unasked(tmp_path):
    tree(tmp_path, *"abcde")
    for number in range(4):
        (tmp_path / f"{number}.jpg").write_bytes(b"")
    with pytest.raises(fl.FeedlineError, match=r"4 of 9 images.*classes="):
        fl.image_folder(tmp_path)
    with pytest.warns(fl.FeedlineWarning, match="left out"):
        assert len(fl.image_folder(tmp_path, classes=list("abcde"))) == 5
