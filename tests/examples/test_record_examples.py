import runpy
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from records.helpers import detection_example, write

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_folders_become_raw_records_batches_and_pngs(tmp_path, monkeypatch):
    colours = {"cat": (255, 0, 51), "dog": (0, 102, 255)}
    for name, colour in colours.items():
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(3):
            Image.new("RGB", (70 + number, 50), colour).save(
                tmp_path / f"photos/{name}/{number}.png"
            )
    names = run(monkeypatch, "raw_records.py", tmp_path / "photos", tmp_path / "out")
    [batch] = names["pipeline"](tmp_path / "out/train")
    expected = np.array(list(colours.values()))[batch["label"], None, None] / 255 - 0.5
    np.testing.assert_allclose(batch["image"], np.broadcast_to(expected, (6, 60, 60, 3)), atol=1e-6)
    for label, colour in enumerate(colours.values()):
        pictures = map(Image.open, (tmp_path / "out").glob(f"*_label_{label}.png"))
        assert [picture.getcolors() for picture in pictures] == [[(3600, colour)]] * 3


def test_detection_boxes_follow_the_crop(tmp_path, monkeypatch):
    records = write(
        tmp_path / "a", [detection_example((30 + n, 25, 80, 50 + n)) for n in range(16)]
    )
    names = run(monkeypatch, "detection_records.py", records, tmp_path / "sheet.png")
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert sheet.width > 320
    for batch in names["pipeline"](records):
        for image, [box] in zip(batch["image"], batch["boxes"], strict=True):
            white = Image.fromarray(image[..., 0] > 127).getbbox()
            np.testing.assert_allclose(box, white, atol=2)


def test_detection_on_real_records(data, monkeypatch, capsys):
    run(monkeypatch, "detection_records.py", data / "tfrecords/raccoon-detection.record")
    assert capsys.readouterr().out.count("(8, 320, 320, 3)") == 5
