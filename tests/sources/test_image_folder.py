import os
import pickle
import re
import shutil

import fsspec
import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline.errors import DataError, MissingError, UsageError


def listing(dataset, root):
    return [(os.path.relpath(s["image"], root), s["label"]) for s in dataset]


def test_class_folders_are_searched_recursively(touch):
    root = touch("dog/b.png", "dog/old/a.JPEG", "cat/a.JPG", "cat/b.jfif")
    dataset = fl.image_folder(root)
    assert list(dataset.classes) == ["cat", "dog"]
    expected = [("cat/a.JPG", 0), ("cat/b.jfif", 0), ("dog/b.png", 1), ("dog/old/a.JPEG", 1)]
    assert listing(dataset, root) == expected
    assert dataset[2]["key"] == dataset[2]["image"] == str(root / "dog/b.png")
    assert next(iter(dataset.batch(4)))["label"].dtype == np.int64


def test_junk_is_neither_a_sample_nor_a_class(touch):
    root = touch(
        *("cat/1.jpg", "dog/1.jpg", ".DS_Store", "cat/._cat.1.jpg", "cat/Thumbs.db", "notes.txt"),
        *(".ipynb_checkpoints/1.jpg", "cat/.ipynb_checkpoints/1.jpg", "__MACOSX/cat/1.jpg"),
        *("cat/notes.txt", "docs/notes.txt"),
    )
    dataset = fl.image_folder(root)
    assert list(dataset.classes) == ["cat", "dog"]
    assert listing(dataset, root) == [("cat/1.jpg", 0), ("dog/1.jpg", 1)]


def test_an_empty_class_folder_keeps_its_number(touch):
    root = touch("ant/1.jpg", "bee/.gitkeep", "cat/1.jpg")
    assert listing(fl.image_folder(root), root) == [("ant/1.jpg", 0), ("cat/1.jpg", 2)]


def test_classes_sort_as_numbers_only_when_all_are_numbers(touch):
    root = touch("0/a.jpg", "1/a.jpg", "2/a.jpg", "10/a.jpg")
    assert list(fl.image_folder(root).classes) == ["0", "1", "2", "10"]
    assert dict(listing(fl.image_folder(root), root))["10/a.jpg"] == 3
    assert list(fl.image_folder(touch("x/a.jpg")).classes) == ["0", "1", "10", "2", "x"]


def test_given_classes_keep_the_numbering(touch):
    root = touch("train/ant/1.jpg", "train/bee/1.jpg", "val/bee/1.jpg", "test/cow/1.jpg")
    classes = fl.image_folder(root / "train").classes
    validation = fl.image_folder(root / "val", classes=classes)
    assert (validation[0]["label"], validation.classes) == (1, classes)
    with pytest.raises(DataError, match=r"cow/1.jpg: the class 'cow' is not in classes="):
        fl.image_folder(root / "test", classes=classes)


def test_a_flat_folder_points_to_the_other_rules(touch):
    root = touch("cat.0.jpg", "dog_1.jpg", "dog-2.jpg")
    with pytest.raises(UsageError, match=r'labels="prefix".*labels=None'):
        fl.image_folder(root)
    dataset = fl.image_folder(root, labels="prefix")
    assert listing(dataset, root) == [("cat.0.jpg", 0), ("dog-2.jpg", 1), ("dog_1.jpg", 1)]
    unlabelled = fl.image_folder(root, labels=None)
    assert (unlabelled[0].keys(), unlabelled.classes) == ({"key", "image"}, None)


def test_a_stray_image_beside_class_folders_is_left_out_with_a_warning(touch):
    root = touch("cat/1.jpg", "dog/1.jpg", "overview.png")
    with pytest.warns(UserWarning, match=r"overview\.png") as caught:
        assert len(fl.image_folder(root)) == 2
    assert caught[0].filename == __file__


def test_a_regex_sees_the_path_below_the_root(touch):
    root = touch("great_dane_1.jpg", "pug_22.jpg")
    dataset = fl.image_folder(root, labels=re.compile(r"^(.+)_\d+\.jpg"))
    assert list(dataset.classes) == ["great_dane", "pug"]
    with pytest.raises(DataError, match=r"other\.jpg.*finds no class"):
        fl.image_folder(touch("other.jpg"), labels=re.compile(r"^(.+)_\d+\.jpg"))


def test_a_function_gives_names_or_numbers_that_are_kept(touch):
    root = touch("7.jpg", "30.jpg")

    def labels(function):
        dataset = fl.image_folder(root, lambda path: function(os.path.basename(path)[:-4]))
        return next(iter(dataset.batch(2)))["label"].tolist(), dataset.classes

    assert labels(int) == ([30, 7], None)
    assert labels(lambda stem: stem == "7") == ([0, 1], None)
    assert labels(lambda stem: int(stem) / 2) == ([15.0, 3.5], None)
    assert labels(str)[0] == [1, 0]
    with pytest.raises(UsageError, match=r"7\.jpg: the labels function gave None"):
        labels({"30": "a"}.get)
    with pytest.raises(KeyError) as caught:
        labels({"30": "a"}.__getitem__)
    assert "7.jpg" in caught.value.__notes__[0]


@pytest.mark.parametrize("name", ["a b", "[1] (x)*?", "猫", os.fsdecode(b"\xff\xfe"), "a\nb\\c"])
def test_awkward_names_are_listed_and_decoded(tmp_path, name):
    (tmp_path / name / name).mkdir(parents=True)
    Image.new("RGB", (3, 2), (1, 2, 3)).save(file := tmp_path / name / name / f"{name}.png")
    dataset = fl.image_folder(tmp_path / name, classes=[name])
    sample = dataset.map(fl.Decode())[0]
    assert (list(dataset.classes), sample["key"]) == ([name], str(file))
    assert sample["image"].tolist() == [[[1, 2, 3]] * 3] * 2


def test_home_links_and_loops(touch, monkeypatch):
    home = touch("data/cat/1.jpg", "store/1.jpg")
    (home / "data/dog").symlink_to("../store")
    (home / "data/again").symlink_to(".")
    (home / "data/cat/up").symlink_to("..")
    monkeypatch.setenv("HOME", str(home))
    dataset = fl.image_folder("~/data")
    assert listing(dataset, home / "data") == [("cat/1.jpg", 0), ("dog/1.jpg", 1)]
    assert list(dataset.classes) == ["cat", "dog"]


def test_extensions(touch):
    root = touch("a/1.JPG", "a/2.png", "a/3.dcm")
    assert len(fl.image_folder(root, None, extensions="jpg")) == 1
    assert len(fl.image_folder(root, None, extensions=[".PNG", "*.dcm"])) == 2
    with pytest.raises(MissingError, match=r"1 ending in '\.dcm'.*extensions="):
        fl.image_folder(touch("b/c/3.dcm") / "b")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"labels": r"(\w+)"}, "re.compile"),
        ({"labels": re.compile("cat")}, "group"),
        ({"classes": "cat"}, "list of names"),
        ({"classes": {"cat", "dog"}}, "in label order"),
        ({"classes": ["cat", "cat"]}, "more than once"),
        ({"labels": None, "classes": ["cat"]}, "labels=None"),
    ],
)
def test_bad_arguments_are_refused(touch, arguments, words):
    with pytest.raises(UsageError, match=words):
        fl.image_folder(touch("cat/1.jpg"), **arguments)


def test_a_wrong_root_is_named(touch):
    root = touch("list.txt")
    with pytest.raises(MissingError, match="gone: no such folder"):
        fl.image_folder(root / "gone")
    with pytest.raises(UsageError, match="image_list"):
        fl.image_folder(root / "list.txt")


def test_a_copy_and_a_pickle_read_the_same(touch):
    root = touch("here/cat/1.jpg", "here/dog/1.jpg")
    shutil.copytree(root / "here", root / "there")
    copied = pickle.loads(pickle.dumps(fl.image_folder(root / "there")))
    assert listing(copied, root / "there") == listing(fl.image_folder(root / "here"), root / "here")


def test_a_url(tmp_path):
    top = f"memory://{tmp_path.name}"
    for name, shade in [("cat/1.png", 10), ("dog/1.png", 20), ("dog/._1.png", 0)]:
        with fsspec.open(f"{top}/{name}", "wb") as file:
            Image.new("L", (1, 1), shade).save(file, "png")
    samples = fl.image_folder(top + "/").map(fl.Decode(channels=1))
    found = [(s["key"], s["label"], s["image"].item()) for s in samples]
    assert found == [(f"{top}/cat/1.png", 0, 10), (f"{top}/dog/1.png", 1, 20)]


def test_files_gives_whole_files_and_names_a_lost_one(tmp_path):
    contents = {"a.bin": b"\0\1", "b.bin": b"", "c.bin": bytes(range(256)) * 999}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    dataset = fl.files(tmp_path / "*.bin")
    assert {os.path.basename(s["key"]): s["data"] for s in dataset} == contents
    (tmp_path / "b.bin").unlink()
    with pytest.raises(fl.SampleError, match=r"b\.bin: No such file"):
        list(dataset)


def test_real_pets(data):
    dataset = fl.image_folder(data / "pets", labels="prefix")
    names = sorted(os.listdir(data / "pets"))
    assert listing(dataset, data / "pets") == [(n, int(n.startswith("dog"))) for n in names]
