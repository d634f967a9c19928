import gzip
import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline.errors import DataError, MissingError
from feedline.sources.annotations.coco import Coco


def document():
    return {
        "images": [
            {"id": 9, "file_name": "b.jpg", "width": 64, "height": 48},
            {"id": 0, "file_name": "sub\\é.jpg", "width": 64, "height": 48},
            {"id": 4, "file_name": "a.jpg", "width": 64, "height": 48},
        ],
        "annotations": [
            {"image_id": 4, "category_id": 90, "bbox": [8, 4, 16, 20], "segmentation": [[1, 2]]},
            {"image_id": 9, "category_id": 0, "bbox": [1.5, 2, 0, 4], "iscrowd": 0},
            {"image_id": 4, "category_id": 7, "bbox": [0, 0, 9, 9], "iscrowd": 1},
        ],
        "categories": [{"id": 90, "name": "a"}, {"id": 0, "name": "z"}, {"id": 7, "name": "m"}],
    }


EXPECTED = [(9, [[1.5, 2, 1.5, 6]], [0]), (0, [], []), (4, [[8, 4, 24, 24]], [2])]


def load(content=None, **arguments):
    text = content if isinstance(content, bytes) else json.dumps(content or document()).encode()
    Path("a.json").write_bytes(text)
    Path("img").mkdir(exist_ok=True)
    return fl.coco("a.json", "img", **arguments)


def rows(dataset):
    return [(s["image_id"], s["boxes"].tolist(), s["label"].tolist()) for s in dataset]


def test_ids_with_gaps_and_images_without_objects():
    dataset = load()
    assert rows(dataset) == EXPECTED
    assert dataset.classes == ["z", "m", "a"]
    assert dataset.category_ids == [0, 7, 90]
    batch = dataset.batch(3)[0]
    assert list(batch["key"]) == list(batch["image"]) == ["img/b.jpg", "img/sub/é.jpg", "img/a.jpg"]
    assert [(b.shape, b.dtype) for b in batch["boxes"]] == [((n, 4), "f4") for n in (1, 0, 1)]
    assert {label.dtype for label in batch["label"]} == {batch["image_id"].dtype, np.dtype("i8")}
    assert "iscrowd" not in batch


def test_crowds_on_request():
    batch = load(crowd=True).batch(3)[0]
    assert [crowds.tolist() for crowds in batch["iscrowd"]] == [[0], [], [0, 1]]
    assert batch["label"][2].tolist() == [2, 1]
    large = load(crowd=True).map(fl.FilterBoxes(min_size=10)).batch(3)[0]
    assert [crowds.tolist() for crowds in large["iscrowd"]] == [[], [], [0]]


@pytest.mark.large
@given(st.data())
def test_it_agrees_with_pycocotools(data):
    from pycocotools.coco import COCO

    ids = st.lists(st.integers(0, 10**12), min_size=1, max_size=6, unique=True)
    images, categories, crowd = data.draw(ids), data.draw(ids), data.draw(st.booleans())
    fields = {
        "image_id": st.sampled_from(images),
        "category_id": st.sampled_from(categories),
        "bbox": st.lists(st.floats(0, 5000), min_size=4, max_size=4),
        "iscrowd": st.integers(0, 1),
    }
    objects = data.draw(st.lists(st.fixed_dictionaries(fields), max_size=20))
    content = {
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in images],
        "annotations": [each | {"id": n} for n, each in enumerate(objects)],
        "categories": [{"id": n, "name": f"class {n}"} for n in categories],
    }
    dataset, theirs = load(content, crowd=crowd), COCO("a.json")
    assert [sample["image_id"] for sample in dataset] == theirs.getImgIds()
    assert dataset.classes == [c["name"] for c in theirs.loadCats(sorted(theirs.getCatIds()))]
    for sample in dataset:
        own = theirs.loadAnns(theirs.getAnnIds([sample["image_id"]], iscrowd=None if crowd else 0))
        boxes = [[x, y, x + w, y + h] for x, y, w, h in (each["bbox"] for each in own)]
        assert np.array_equal(sample["boxes"], np.float32(boxes).reshape(-1, 4))
        names = [theirs.cats[each["category_id"]]["name"] for each in own]
        assert [dataset.classes[label] for label in sample["label"]] == names


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace('"iscrowd": 1', '"iscrowd": true').encode(),
        lambda text: text.replace('"iscrowd": 0', '"iscrowd": "0"').encode(),
        lambda text: text.replace('"image_id": 4', '"image_id": "4"').encode(),
        lambda text: text.replace('"category_id": 90', '"category_id": 90.0').encode(),
        lambda text: text.replace("1.5", '"1.5"').replace("48", "null").encode(),
    ],
)
def test_files_as_other_tools_write_them(save):
    assert rows(load(save(json.dumps(document(), indent=1, ensure_ascii=False)))) == EXPECTED


def test_string_ids():
    content = {
        "images": [{"id": "x7", "file_name": "a.jpg"}, {"id": "007", "file_name": "b.jpg"}],
        "annotations": [{"image_id": "007", "category_id": "10", "bbox": [1, 2, 3, 4]}],
        "categories": [{"id": "10", "name": "ten"}, {"id": "9", "name": "nine"}],
    }
    assert rows(load(content)) == [("x7", [], []), ("007", [[1, 2, 4, 6]], [1])]


def test_a_test_set_has_no_annotations():
    assert rows(load({"images": document()["images"]})) == [(n, [], []) for n in (9, 0, 4)]


@pytest.mark.parametrize(
    ("section", "change", "words"),
    [
        ("annotations", {"image_id": 5}, 'image_id 5, which is not in "images"'),
        ("annotations", {"category_id": "cat"}, "category_id 'cat'"),
        ("annotations", {"bbox": [1, 2, 3]}, "bbox"),
        ("annotations", {"bbox": [1, 2, None, 4]}, "bbox"),
        ("annotations", {"bbox": [9, 9, -3, 4]}, "width and height"),
        ("annotations", {"bbox": [9, 9, "nan", 4]}, "width and height"),
        ("annotations", {"bbox": [9, 9, 1e300, 4]}, "width and height"),
        ("images", {"id": "9"}, r"as images\[0\]"),
        ("images", {"file_name": "a\0b"}, "file_name"),
        ("images", {"file_name": None}, "file_name"),
        ("categories", {"id": 90}, r"as categories\[0\]"),
    ],
)
def test_a_bad_entry_is_named(section, change, words):
    content = document()
    content[section][1] |= change
    with pytest.raises(DataError, match=rf"a\.json: {section}\[1\].*{words}"):
        load(content)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "cut short"),
        (json.dumps(document()).encode()[:-40], "cut short"),
        (b'{"images": [\n{"id": 1, "area": NaN}]}', "2: .*NaN"),
        (b'[{"image_id": 1, "score": 0.5}]', "not a COCO file"),
        (b'{"shapes": []}', "not a COCO file"),
        (b'{"images": []}', "empty"),
        ('{"images": []}'.encode("utf-16"), "UTF-8"),
        ('{"images": [{"id": 1, "file_name": "é"}]}'.encode("cp1252"), "UTF-8"),
        (b'{"info": ' + b"[" * 100_000, "JSON"),
        (b"version https://git-lfs", "git lfs"),
    ],
    ids=range(10),
)
def test_other_files_are_refused(content, words):
    with pytest.raises(DataError, match=rf"a\.json:.*{words}"):
        load(content)


def test_wrong_paths():
    load()
    with pytest.raises(MissingError, match=r"b\.json: no such file"):
        fl.coco("b.json", "img")
    with pytest.raises(MissingError, match="photos: no such folder"):
        fl.coco("a.json", "photos")
    with pytest.raises(fl.FeedlineError, match="JSON file comes first"):
        fl.coco("img", "a.json")
    with pytest.raises(fl.SampleError, match=r"img/a\.jpg.*a\.json: images\[2\]"):
        load().map(fl.Decode())[2]


@pytest.mark.parametrize(
    ("size", "resized", "box"),
    [
        ((64, 48), None, (8, 4, 24, 24)),
        ((32, 24), None, (4, 2, 12, 12)),
        ((128, 96), None, (16, 8, 48, 48)),
        ((43, 32), None, (5, 3, 16, 16)),
        ((32, 48), True, (4, 4, 12, 24)),
        ((32, 24), False, (8, 4, 24, 24)),
    ],
)
def test_boxes_stay_on_the_object_in_a_resized_copy(photo, white, size, resized, box):
    photo("img/a.jpg", size, box), photo("img/b.jpg"), photo("img/sub/é.jpg", (9, 99))
    dataset = load(resized=resized).map(fl.Decode())
    for _ in range(2):
        same, _, copy = dataset
        assert copy["boxes"][0] == pytest.approx(white(copy["image"]), abs=0.5)
        assert same["boxes"].tolist() == EXPECTED[0][1]


@pytest.mark.parametrize(
    ("size", "bbox"), [((48, 64), [8, 4, 9, 9]), ((64, 64), [8, 4, 9, 9]), ((128, 96), [80] * 4)]
)
def test_a_photo_that_may_be_no_resized_copy_is_a_bad_sample(photo, size, bbox):
    photo("img/a.jpg", size)
    content = document()
    content["annotations"][0]["bbox"] = bbox
    words = rf"img/a\.jpg: .*{size[0]}x{size[1]}.*64x48.*resized=.*images\[2\]"
    with pytest.raises(fl.SampleError, match=words):
        load(content)[2]


@pytest.mark.parametrize("scale", [1, 2])
def test_decode_is_told_which_way_up_a_rotated_photo_was_annotated(photo, white, scale):
    upright, stored = np.array([[8, 4, 24, 24], [24, 8, 44, 24]]) * scale
    for orient, size, box in [(True, (64, 48), upright), (False, (48, 64), stored)]:
        photo("img/a.jpg", np.multiply(size, scale), box, orientation=6)
        sample = load().map(fl.Decode(orient=orient))[2]
        assert sample["boxes"].tolist() == [white(sample["image"])]
        with pytest.raises(fl.SampleError, match="orient="):
            load().map(fl.Decode())[2]


def test_urls(photo, white, upload):
    photo("img/a.jpg", (32, 24), (4, 2, 12, 12)), load()
    url = upload()
    dataset = fl.coco(f"{url}/a.json", f"{url}/img").map(fl.Decode())
    assert dataset[2]["key"] == f"{url}/img/a.jpg"
    assert dataset[2]["boxes"].tolist() == [white(dataset[2]["image"])]
    with pytest.raises(fl.SampleError, match=r"b\.jpg"):
        dataset[0]


def test_a_copy_is_the_same_data_and_other_boxes_are_not():
    def fingerprint(content):
        load(content)
        return Coco("a.json", "img", False, None).fingerprint()

    moved, changed = document(), document()
    moved["annotations"][1]["image_id"] = 0
    changed["annotations"][0]["bbox"][0] = 7
    assert len(set(map(fingerprint, [moved, changed, document()]))) == 3
    shutil.copytree(".", "../copy")
    copy = Coco(os.path.abspath("../copy/a.json"), "../copy/img", False, None)
    assert copy.fingerprint() == fingerprint(document()) == "4a7a91045876e8b3e9a451e77ce1aa50"
    assert list(copy.names()) == [b"b.jpg", "sub/é.jpg".encode(), b"a.jpg"]
    assert rows(pickle.loads(pickle.dumps(load()))) == EXPECTED
