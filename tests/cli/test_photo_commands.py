import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline.cli.source import open_source

RED, BLUE = (200, 0, 0), (0, 0, 200)


def tiles(path, colour):
    """How many whole tiles of the sheet have this colour."""
    pixels = np.asarray(Image.open(path)).astype(int)
    return round((abs(pixels - colour).max(axis=2) <= 2).sum() / 224**2)


@pytest.fixture
def colours(run):
    for name, colour in [("red/1", RED), ("red/2", RED), ("blue/1", BLUE)]:
        Path("d", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (32, 32), colour).save(f"d/{name}.png")
    return Path("d")


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        (["a/1.jpg", "b/1.jpg"], ["a", "b"]),
        (["cat.0.jpg", "cat.1.jpg", "dog.0.jpg", "dog.1.jpg"], ["cat", "dog"]),
        (["IMG_1.jpg", "IMG_2.jpg", "IMG_3.jpg"], []),
        (["2023-1.jpg", "2023-2.jpg", "2024-1.jpg", "2024-2.jpg"], []),
        (["beach.jpg", "hill.jpg"], []),
    ],
)
def test_a_folders_labels_are_worked_out(photo, tmp_path, names, classes):
    for name in names:
        photo(name)
    dataset = open_source(str(tmp_path))
    assert (len(dataset), list(dataset.classes or ())) == (len(names), classes)


def test_options_reach_the_source(colours):
    assert list(open_source("d", labels=r"(\d)").classes) == ["1", "2"]
    assert open_source("d", labels="none").classes is None
    assert [sample["key"] for sample in open_source("d/*/1.png")] == ["d/blue/1.png", "d/red/1.png"]
    Path("l.csv").write_text("1.png,5,6\n", "utf-16")
    settings = ["encoding=utf-16", "columns={'image': 0, 'label': 2}"]
    sample = open_source("l.csv", root="d/red", settings=settings)[0]
    assert (sample["image"], sample["label"]) == ("d/red/1.png", 6)


def test_demo_draws_its_own_images_and_leaves_only_the_sheet(run):
    result = run("demo")
    assert result.status == 0
    assert "draws some JPEGs" in result.out
    assert re.search(r"384 images took .* images a second", result.out)
    assert list(Path().iterdir()) == [Path("feedline-demo.png")]
    with Image.open("feedline-demo.png") as sheet:
        assert sheet.width > 4 * 224


def test_demo_undoes_normalisation_and_passes_over_a_bad_file(run, colours):
    (colours / "red/bad.jpg").touch()
    result = run("demo", colours, "-o", "out/sheet.png")
    assert "4 images in 2 classes: blue, red" in result.out
    assert "d/red/bad.jpg" in result.err
    assert (tiles("out/sheet.png", RED), tiles("out/sheet.png", BLUE)) == (2, 1)


@pytest.mark.parametrize("command", ["demo", "preview"])
def test_a_sheet_never_lands_in_the_data(run, colours, monkeypatch, tmp_path, command):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(colours)
    before = sorted(Path().rglob("*"))
    saved = run(command, ".").out.split()[-1]
    assert sorted(Path().rglob("*")) == before
    assert tiles(saved, RED) == 2


def test_preview_of_a_folder_a_list_and_records(run, colours):
    Path("list.txt").write_text("d/red/1.png a\nd/red/2.png a\nd/blue/1.png b\nd/gone.png b\n")
    samples = [{"png": path.read_bytes()} for path in colours.glob("*/*")]
    fl.write_tfrecords(samples, "records.gz", compression="gzip")
    for source in ["d", "list.txt", "records.gz"]:
        assert run("preview", source, "-o", "sheet.png").out == "Saved 3 samples to sheet.png\n"
        assert (tiles("sheet.png", RED), tiles("sheet.png", BLUE)) == (2, 1)
    assert "Saved 1 sample " in run("preview", "d", "-n", 1).out


@pytest.mark.parametrize("command", ["demo", "preview", "bench"])
def test_nothing_readable_is_an_error(run, command):
    Path("d/cat").mkdir(parents=True)
    Path("d/cat/1.jpg").touch()
    result = run(command, "d")
    assert result.status == 2
    assert "d/cat/1.jpg" in result.err
    assert "could be read" in result.err


@pytest.mark.parametrize(
    ("recipe", "op"),
    [("crop", "CropOrPad"), ("imagenet", "RandomResizedCrop"), ("resize", "Resize")],
)
def test_bench_has_a_row_for_each_thread_count(run, colours, recipe, op):
    out = run("bench", "d", "--recipe", recipe, "--seconds", 0, "--threads", 1, "--threads", 3).out
    assert op in out
    rows = re.findall(r"^ +(\d) +[\d,]+ +([\d,]+) +([\d.]+)x", out, re.MULTILINE)
    (one, slow, _), (three, fast, scaling) = [[float(x.replace(",", "")) for x in r] for r in rows]
    assert (one, three) == (1, 3)
    assert scaling == pytest.approx(fast / slow, rel=0.1, abs=0.01)


def test_records_without_images_are_timed_but_not_shown(run):
    fl.write_tfrecords([{"x": float(n)} for n in range(10)], "records")
    assert "First read of 10 samples" in run("bench", "records", "--seconds", 0).out
    assert "needs encoded images" in run("bench", "records", "--recipe", "crop").err
    assert "no image to show" in run("preview", "records").err
