import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline.cli import annotated
from feedline.errors import NotClasses
from feedline.io.paths import expand

pytestmark = pytest.mark.usefixtures("run")


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def opened(text, labels="auto", **arguments):
    found = annotated.find(text, expand(text), labels, arguments)
    return found and found[0](found[1], **found[2])


def test_check_finds_boxes_outside_their_image_and_of_no_area(run, photo):
    exif = Image.Exif()
    exif[274] = 6
    photo("a.jpg"), photo("b.jpg"), photo("c.jpg"), photo("turned.jpg", exif=exif)
    lines = "a.jpg 0,0,48.01,40,0 9,9,20,41,1 -2,0,5,5,1\nb.jpg 5,5,5,9,0 9,9,3,20,0\nc.jpg\n"
    write("list.txt", lines + "turned.jpg 0,0,40,48,0\n")
    result = run("check", "list.txt", "--json")
    report = json.loads(result.out)
    assert (result.status, report["version"], report["readable"]) == (0, 1, 4)
    assert [(f["key"], f["box"]) for f in report["boxes_outside"]] == [("a.jpg", 1), ("a.jpg", 2)]
    assert [(f["key"], f["box"]) for f in report["boxes_without_area"]] == [
        ("b.jpg", 0),
        ("b.jpg", 1),
    ]
    assert report["classes"] == {"0": 4, "1": 2} and report["mask_values"] == {}
    out = run("check", "list.txt").out
    assert "a.jpg: box 1, (9, 9, 20, 41) reaches outside 48x40" in out
    assert "b.jpg: box 0, (5, 5, 5, 9) has no area." in out


def test_check_gives_each_mask_values_share(run, photo):
    masks = np.random.default_rng(0).choice(np.uint8([0, 0, 3, 255]), (2, 40, 48))
    photo("a.jpg"), photo("colour.png"), Image.fromarray(masks[0]).save("grey.png")
    palette = Image.fromarray(masks[1])
    palette.putpalette(list(range(256))[::-1] * 3)
    palette.save("palette.png")
    write("list.txt", "a.jpg grey.png\na.jpg palette.png\na.jpg colour.png\n")
    assert json.loads(run("check", "list.txt", "--json").out)["mask_values"] == {
        str(n): {"pixels": (masks == n).sum(), "share": (masks == n).mean()} for n in (0, 3, 255)
    }
    out = run("check", "list.txt").out
    assert "Mask value" in out and f"{(masks == 3).mean():.1%}" in out


@pytest.mark.parametrize(
    ("file", "folder"),
    [
        ("coco/annotations/instances_val2017.json", "coco/val2017"),
        ("annotations/instances_val.json", "images/val"),
        ("valid/_annotations.coco.json", "valid"),
        ("result.JSON", "images"),
        ("labels", "."),
    ],
)
def test_the_images_of_a_coco_file_are_found(photo, file, folder):
    objects = [{"image_id": 1, "category_id": 5, "bbox": [1, 2, 3, 4]}]
    images = [{"id": 1, "file_name": "é.jpg"}]
    write(file, json.dumps({"annotations": objects, "images": images, "categories": [{"id": 5}]}))
    with pytest.raises(fl.FeedlineError, match="--root"):
        opened(file)
    photo(f"{folder}/é.jpg"), photo("other/é.jpg")
    (sample,) = opened(file)
    assert os.path.samefile(sample["image"], f"{folder}/é.jpg")
    assert sample["boxes"].tolist() == [[1, 2, 4, 6]]
    assert opened(file, root="other")[0]["image"] == "other/é.jpg"


def test_a_yolo_folder_is_recognised_unless_labels_are_asked_for_otherwise(photo):
    photo("d/images/a.jpg"), write("d/labels/a.txt", "0 0.5 0.5 0.5 0.5\n")
    write("elsewhere/a.txt", "0 0.5 0.5 1 1\n")
    for folder in ("d", "d/images/"):
        assert opened(folder)[0]["boxes"].tolist() == [[12, 10, 36, 30]]
    assert opened("d/images", classes=["cow"]).classes == ["cow"]
    _, path, arguments = annotated.find("d", expand("d"), "auto", {"labels": "elsewhere"})
    assert (path, arguments) == ("d", {"labels": "elsewhere"})
    assert opened("d", labels="none") is None


def test_the_splits_of_a_yolo_dataset_can_be_looked_at_together(photo):
    for split in ("train", "valid"):
        photo(f"d/{split}/images/a.jpg"), write(f"d/{split}/labels/a.txt", "0 0.5 0.5 1 1\n")
    with pytest.raises(NotClasses) as caught:
        opened("d")
    assert len(fl.yolo("d", **annotated.to_look_anyway(caught.value))) == 2


def test_other_sources_are_left_alone(photo):
    photo("d/cat/a.jpg"), write("d/cat/a.txt", "a photo of 1 grey cat\n"), photo("e/a.jpg")
    write("list.txt", "d/cat/a.jpg 0\n"), fl.write_tfrecords([{"x": 1}], "r/records")
    for source in ("d", "e", "e/a.jpg", "list.txt", "r", "r/records"):
        assert opened(source) is None
    write("other.json", '{"a": 1}')
    with pytest.raises(fl.FeedlineError, match="not a COCO file"):
        opened("other.json")
