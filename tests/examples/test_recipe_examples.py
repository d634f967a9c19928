import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from batches import picture
from PIL import Image

import feedline as fl


@pytest.fixture
def photos(tmp_path):
    for i in range(6):
        (folder := tmp_path / "photos" / f"class{i % 3}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture(i, 90, 120)).save(folder / f"{i}.jpg")
    return tmp_path / "photos"


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("deit", {"image": (6, 3, 224, 224), "label": (6, 3)}),
        ("simclr", {"left": (6, 3, 224, 224), "right": (6, 3, 224, 224)}),
        ("dino", {"big": (6, 2, 3, 224, 224), "small": (6, 8, 3, 96, 96)}),
    ],
)
def test_a_recipe_gives_what_its_model_takes(example, photos, tmp_path, name, shapes):
    batch = example(f"recipes/{name}.py", photos, tmp_path / "sheet.png")["train"][0]
    assert {field: value.shape for field, value in batch.items() if field != "key"} == shapes
    assert all(batch[field].dtype == np.float32 and batch[field].std() > 0.1 for field in shapes)
    assert (tmp_path / "sheet.png").exists()


@pytest.mark.large
def test_the_detector_and_the_segmenter_learn(example, tmp_path):
    import torch

    torch.manual_seed(0)
    entries = {"images": [], "annotations": [], "categories": [{"id": 5, "name": "patch"}]}
    for folder in "images", "masks":
        (tmp_path / folder).mkdir()
    for i in range(4):
        mask = np.zeros((200, 240), np.uint8)
        mask[50:150, 30 + 20 * i : 130 + 20 * i] = 1
        Image.fromarray(mask).save(tmp_path / f"masks/{i}.png")
        Image.fromarray(mask * 200).save(tmp_path / f"images/{i}.jpg")
        entries["images"].append({"id": i, "file_name": f"{i}.jpg"})
        box = [30 + 20 * i, 50, 100, 100]
        entries["annotations"].append({"image_id": i, "category_id": 5, "bbox": box})
    (tmp_path / "coco.json").write_text(json.dumps(entries))
    for name, arguments in {
        "detector": (tmp_path / "coco.json", tmp_path / "images"),
        "segmenter": (tmp_path / "images", tmp_path / "masks", 2),
    }.items():
        losses = example(f"recipes/train_{name}.py", *arguments, 8)["losses"]
        assert len(losses) == 8 and np.mean(losses[-3:]) < losses[0]


def test_the_gallery_shows_every_op_that_changes_a_picture():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "gallery.py"))
    shown = {name.partition(",")[0] for name in [*script["OPS"], *script["MIXES"]]}
    modules = ("crops", "resizing", "turns", "colour", "policies", "erasing", "mixing")
    ops = {name for name in fl.__all__ if getattr(fl, name).__module__.endswith(modules)}
    assert len(ops) > 20 and ops <= shown
    image = script["picture"]()
    changed = [
        not np.array_equal(script["boldest"](image, o), image) for o in script["OPS"].values()
    ]
    assert changed == [bool(ops) for ops in script["OPS"].values()]
