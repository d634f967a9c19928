import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import feedline as fl
from feedline.errors import DataError, MissingError
from feedline.sources.annotations import yolo

ROW, BOX = "1 0.25 0.5 0.25 0.5", [8, 12, 24, 36]


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture
def load(photo):
    photo("images/a.jpg")

    def load(content, **arguments):
        write("labels/a.txt", content)
        return fl.yolo("images", **arguments)

    return load


@pytest.mark.parametrize(
    ("image", "label", "given", "labels"),
    [
        ("d/images/train/a.jpg", "d/labels/train/a.txt", "d/images/train", None),
        ("d/images/train/a.jpg", "d/labels/train/a.txt", "d", None),
        ("d/train/images/x/a.1.JPG", "d/train/labels/x/a.1.txt", "d/train/images/", None),
        ("images/d/images/a.png", "images/d/labels/a.txt", "images/d/images", None),
        ("VOC/JPEGImages/a.jpg", "VOC/labels/a.txt", "VOC/JPEGImages", None),
        ("images/obj/a.jpg", "images/obj/a.txt", "images/obj", None),
        ("photos/a.jpg", "boxes/A.TXT", "photos", "boxes"),
        ("images/a.jpg", "labels/a.jpg.txt", "images", None),
        ("images/\xe9.jpg", "labels/e\u0301.txt", "images", None),
    ],
)
def test_layouts(photo, image, label, given, labels):
    photo(image), write(label, ROW)
    (sample,) = fl.yolo(given, labels)
    assert sample["image"] == sample["key"] == image
    assert (sample["boxes"].tolist(), sample["label"].tolist()) == ([BOX], [1])


def test_from_inside_the_folder_and_after_leaving_it(load):
    load(ROW), os.chdir("images")
    dataset = pickle.loads(pickle.dumps(fl.yolo(".")))
    os.chdir("/")
    assert dataset[0]["boxes"].tolist() == [BOX]


def test_images_without_a_label_file_have_no_objects_unless_none_has_one(photo):
    for name in "abc":
        photo(f"images/{name}.jpg")
    write("labels/other.txt", ROW)
    with pytest.raises(MissingError, match=r"a\.txt, in labels or images.*labels="):
        fl.yolo("images")
    write("labels/b.txt", f"{ROW}\n{ROW}\n"), write("labels/c.txt", "")
    batch = fl.yolo("images").batch(3)[0]
    assert [(b.shape, b.dtype) for b in batch["boxes"]] == [((n, 4), "f4") for n in (0, 2, 0)]
    assert [(x.tolist(), x.dtype) for x in batch["label"]] == [([1] * n, "i8") for n in (0, 2, 0)]


@pytest.mark.parametrize("folder", ["images/{}", "{}/images"])
def test_splits_are_not_merged_unasked(photo, folder):
    for split in ("train", "val"):
        photo(f"d/{folder.format(split)}/a.jpg")
        write(f"d/{folder.format(split).replace('images', 'labels')}/a.txt", ROW)
    with pytest.raises(fl.FeedlineError, match=rf'yolo\("d/{folder.format("train")}"\).*labels='):
        fl.yolo("d")
    assert [sample["boxes"].tolist() for sample in fl.yolo("d", labels="d")] == [[BOX]] * 2


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{ROW} \r\n\r\n",
        f"# class x y w h\n{ROW}",
        "1.0\t2.5e-01  5E-1 .25 +0.5",
        "1 0.125 0.25 0.375 0.5 0.25 0.75",
        "1 0.125 0.25 0.375 0.25 0.375 0.75 0.125 0.75",
        f"{ROW} 0.3 0.4 2",
        f"{ROW} 0.3 0.4 2 0 0 0",
        ROW + " 0.3 0.4 1" * 4,
    ],
)
def test_rows_as_they_are_written_and_polygons_and_poses(load, text):
    (sample,) = load(text)
    assert (sample["boxes"].tolist(), sample["label"].tolist()) == ([BOX], [1])


def test_poses_without_visibility_are_known_by_the_yaml(load):
    write("data.yaml", "kpt_shape: [2, 2]\nnames: [a, b]")
    assert load(f"{ROW} 0.3 0.4 0.2 0.6")[0]["boxes"].tolist() == [BOX]


@pytest.mark.parametrize(
    ("row", "box"),
    [
        ("0 0.5 0.5 1.0004 1.002", [0, 0, 64, 48]),
        ("0 0.499 0.501 1 1", [0, 0.048, 63.936, 48]),
        ("0 -0.001 0.5 0.5 0.5", [0, 12, 15.936, 36]),
        ("0 -1e-4 0 1.003 0.5 0.5 1", [0, 0, 64, 48]),
        ("0 0.875 0.5 0.5 0.5", [40, 12, 72, 36]),
    ],
)
def test_only_rounding_is_clipped(load, row, box):
    assert load(row)[0]["boxes"][0] == pytest.approx(box, abs=1e-4)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("0 32 24 10 10", "outside 0..1"),
        ("0 0.5 0.5 -0.2 0.2", "outside 0..1"),
        ("0 0.5 nan 0.2 0.2", "outside 0..1"),
        ("0 0.1 0.1 0.2 0.2 1.5 0.3", "outside 0..1"),
        ("0 0.5 0.5 0.2", "width and height"),
        (f"{ROW} 0.93", "width and height"),
        ("0", "width and height"),
        ("0.5 0.5 0.2 0.2 1", "class number"),
        ("-1 0.5 0.5 0.2 0.2", "class number"),
        ("cat 0.5 0.5 0.2 0.2", "not numbers"),
        ("0 0,5 0,5 0,2 0,2", "not numbers"),
        ("2 0.5 0.5 0.2 0.2", "2 classes in classes="),
    ],
)
def test_a_bad_row_is_named(load, row, words):
    with pytest.raises(DataError, match=rf"labels/a\.txt:3: .*{words}"):
        load(f"{ROW}\r\n\r\n{row}\r\n", classes=["a", "b"])


def test_a_label_file_that_cannot_be_read_is_not_taken_for_no_objects(load, photo):
    photo("images/b.jpg"), load(ROW), Path("labels/b.txt").symlink_to("nowhere")
    with pytest.raises(DataError, match=r"labels/b\.txt"):
        fl.yolo("images")


@given(st.lists(st.lists(st.integers(0, 48), min_size=4, max_size=4), max_size=5))
def test_boxes_come_back_in_pixels(load, corners):
    boxes = np.sort(np.reshape(corners, (-1, 2, 2)), axis=1)
    shares = np.hstack([boxes.mean(axis=1), boxes[:, 1] - boxes[:, 0]]) / [64, 48, 64, 48]
    text = "".join("{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(n, *r) for n, r in enumerate(shares))
    sample = load(text)[0]
    assert sample["boxes"] == pytest.approx(boxes.reshape(-1, 4), abs=1e-3)
    assert sample["label"].tolist() == list(range(len(boxes)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d/labels/train/classes.txt", "\ufeffno\r\nfire truck \r\n\r\n"),
        ("d/obj.names", "no\nfire truck"),
        ("d/data.yaml", "nc: 2\nnames: ['no', fire truck]  # Two.\n"),
        ("d/data.yaml", "names:\n  1: fire truck\n  0: no\n"),
    ],
)
def test_class_names_from_a_file(photo, name, text):
    photo("d/images/train/a.jpg"), write("d/labels/train/a.txt", ROW), write("classes.txt", "x\ny")
    assert fl.yolo("d/images/train").classes is None
    write(name, text)
    assert fl.yolo("d/images/train").classes == ["no", "fire truck"]
    assert fl.yolo("d/images/train", classes=["a", "b"]).classes == ["a", "b"]


@pytest.mark.parametrize("text", ["names: [a", "names: {0: a, 2: b}", "names: [a]", "- a"])
def test_names_that_do_not_fit_are_an_error_until_classes_are_given(load, text):
    write("data.yaml", text)
    with pytest.raises(DataError, match=r"data\.yaml"):
        load(ROW)
    assert len(load(ROW, classes=["a", "b"])) == 1


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_boxes_are_on_the_upright_photo(photo, white, name, orientation):
    photo(f"images/{name}", box=BOX, orientation=orientation), write("labels/a.txt", ROW)
    sample = fl.yolo("images").map(fl.Decode())[0]
    assert sample["boxes"].tolist() == [white(sample["image"])] == [BOX]


def test_a_photo_without_a_header_is_a_bad_sample_but_one_that_needs_an_argument_is_not(load):
    write("images/0.jpg", "text"), write("labels/b.txt", ROW)
    Image.new("F", (64, 48)).save("images/b.tif")
    with load(ROW).loader(on_error="skip", max_errors=1) as loader:
        assert [sample["boxes"].tolist() for sample in loader] == [[BOX]] * 2
    assert [error.key for error in loader.errors] == ["images/0.jpg"]


def test_urls(photo, white, upload):
    photo("d/images/a.jpg", box=BOX), write("d/labels/a.txt", ROW), write("d/classes.txt", "x\ny")
    dataset = fl.yolo(f"{upload()}/d/images").map(fl.Decode())
    assert dataset[0]["boxes"].tolist() == [white(dataset[0]["image"])]
    assert dataset.classes == ["x", "y"]


def test_the_fingerprint_never_changes(load, monkeypatch):
    monkeypatch.setattr(yolo, "Dataset", lambda source: source)
    known = "79fdcf02148a44e8c978f05508f6b875"
    assert load(ROW).fingerprint() == fl.yolo(Path("images").resolve()).fingerprint() == known
    assert load("0" + ROW[1:]).fingerprint() != known
