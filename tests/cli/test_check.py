import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from images.helpers import tiff
from PIL import Image

import feedline as fl


def keys(findings):
    return [finding["key"] for finding in findings]


@pytest.fixture
def dirty(run, photo):
    for name in ["cat/1.jpg", "cat/2.jpg", "dog/1.jpg"]:
        photo(f"d/{name}")
    shutil.copy("d/cat/1.jpg", "d/cat/copy.jpg")
    shutil.copy("d/cat/2.jpg", "d/dog/conflict.jpg")
    photo("d/cat/png.jpg", format="PNG")
    photo("d/cat/cmyk.jpg", mode="CMYK")
    photo("d/dog/tiny.jpg", (3, 2))
    exif = Image.Exif()
    exif[274] = 6
    photo("d/dog/turned.jpg", exif=exif)
    Path("d/dog/cut.jpg").write_bytes(Path("d/dog/1.jpg").read_bytes()[:-200])
    Path("d/dog/empty.jpg").touch()
    Path("d/dog/lost.jpg").symlink_to("nowhere.jpg")
    Path("d/bird").mkdir()
    return Path("d")


def test_every_kind_of_finding(run, dirty):
    result = run("check", dirty, "--json")
    report = json.loads(result.out)
    assert result.status == 1
    assert report["readable"] == 9
    assert keys(report["unreadable"]) == ["d/dog/cut.jpg", "d/dog/empty.jpg"]
    assert "truncated" in report["unreadable"][0]["reason"]
    assert report["unreadable"][1]["reason"] == "the file is empty."
    assert keys(report["missing"]) == ["d/dog/lost.jpg"]
    assert report["misnamed"] == [{"key": "d/cat/png.jpg", "format": "PNG"}]
    assert report["unusual_modes"] == [{"key": "d/cat/cmyk.jpg", "mode": "CMYK"}]
    assert report["rotated"] == [{"key": "d/dog/turned.jpg", "orientation": 6}]
    assert report["extreme_sizes"] == [{"key": "d/dog/tiny.jpg", "height": 2, "width": 3}]
    assert report["duplicates"] == [
        {"keys": ["d/cat/1.jpg", "d/cat/copy.jpg"], "labels": ["cat", "cat"]}
    ]
    assert report["conflicting_duplicates"] == [
        {"keys": ["d/cat/2.jpg", "d/dog/conflict.jpg"], "labels": ["cat", "dog"]}
    ]
    assert report["empty_classes"] == ["bird"]
    assert report["classes"] == {"bird": 0, "cat": 5, "dog": 4}
    assert report["formats"] == {"JPEG": 8, "PNG": 1}
    assert report["sizes"]["width"] == {"min": 3, "median": 48, "max": 48}


def test_the_text_names_every_file_and_the_data_is_untouched(run, dirty):
    def state():
        return {path: path.lstat().st_mtime_ns for path in Path().rglob("*")}

    before, out = state(), run("check", dirty).out
    for name in ["cut", "empty", "lost", "png", "cmyk", "turned", "tiny", "copy", "conflict"]:
        assert f"/{name}.jpg" in out
    assert out.endswith("9 samples readable, 2 unreadable, 1 missing.\n")
    assert state() == before


def test_remarks_alone_do_not_fail(run, photo):
    photo("d/cat/png.jpg", format="PNG")
    Path("d/cat/notes.PDF").touch()
    result = run("check", "d")
    assert result.status == 0
    assert "1 .pdf" in result.err


def test_files_that_need_an_argument_are_listed_with_it(run, photo):
    jpeg, png = photo("d/whole.jpg").read_bytes(), photo("d/whole.png", dpi=(9, 9)).read_bytes()
    Path("d/no_end.jpg").write_bytes(jpeg[:-2])
    Path("d/checksum.png").write_bytes(png.replace(b"pHYs\0", b"pHYs\1"))
    stroke = np.eye(32, dtype=np.uint8) * np.uint8(255)
    Image.fromarray(np.dstack([0 * stroke, stroke])).save("d/ink.png")
    Image.fromarray(stroke * np.uint16(16)).save("d/scan.png")
    Path("d/depth.tif").write_bytes(depth := tiff(stroke / np.float32(7)))
    Path("d/depth_cut.tif").write_bytes(depth[:-99])
    Path("d/infrared.tif").write_bytes(tiff(np.dstack([stroke] * 4), extrasamples=[0]))
    result = run("check", "d", "--json")
    report = json.loads(result.out)
    assert (report["readable"], keys(report["unreadable"])) == (8, ["d/depth_cut.tif"])
    assert keys(report["needs_dtype"]) == ["d/depth.tif", "d/scan.png"]
    assert keys(report["needs_channels"]) == ["d/infrared.tif"]
    assert keys(report["needs_background"]) == ["d/ink.png"]
    assert keys(report["flawed"]) == ["d/checksum.png", "d/no_end.jpg"]
    out = run("check", "d").out
    assert "(Decode needs dtype=): 2" in out and 'Decode(dtype="uint16")' in out
    assert out.endswith("8 samples readable (4 only with an argument), 1 unreadable.\n")


def test_masks_that_need_an_argument_are_listed_with_it(run, photo):
    photo("a.jpg", (32, 32)), photo("colour.png", (32, 32)), photo("lossy.jpg", (32, 32), "L")
    Image.fromarray(np.dstack([np.zeros((32, 32)), np.eye(32)]).astype(np.uint8)).save("alpha.png")
    Path("pairs").write_text("a.jpg colour.png\na.jpg lossy.jpg\na.jpg alpha.png\n")
    report = json.loads(run("check", "pairs", "--json").out)
    files = [f["reason"].split(":")[0] for f in report["needs_values"] + report["needs_channel"]]
    assert [os.path.basename(file) for file in files] == ["colour.png", "lossy.jpg", "alpha.png"]


def test_a_list_that_cannot_be_split_into_rows_says_what_settles_it(run, photo):
    photo("a.jpg"), photo("b.jpg"), photo("c.jpg")
    Path("list.csv").write_text('file,label\na.jpg,"cat\nb.jpg,dog\nc.jpg,dog\n')
    result = run("check", "list.csv")
    assert result.status == 2
    assert "quoting=" in result.err and "--set" in result.err


@pytest.mark.parametrize(
    ("labels", "kind", "counts", "fix"),
    [
        (["cat", "Cat", "cat"], "alike_classes", {"Cat": 1, "cat": 2}, "classes="),
        (["cat|dog", "cat", "dog"], "several_labels", {"cat|dog": 1}, "label_separator="),
        (["1", "NA", "2"], "words_among_numbers", {"NA": 1}, "classes="),
        (["cat", "dog", ""], "no_label", {"c.jpg": 1}, "columns="),
    ],
)
def test_ambiguous_labels_are_counted_and_the_images_still_checked(
    run, photo, labels, kind, counts, fix
):
    photo("a.jpg"), photo("c.jpg")
    rows = map("{}.jpg,{}\n".format, "abc", labels)
    Path("list.csv").write_text("file,label\n" + "".join(rows))
    report = json.loads(run("check", "list.csv", "--json").out)
    (doubt,) = report["ambiguous_labels"]
    assert (doubt["kind"], doubt["counts"]) == (kind, counts) and fix in doubt["fix"]
    assert (report["readable"], keys(report["missing"])) == (2, ["b.jpg"])
    result = run("check", "list.csv")
    assert result.status == 1 and fix in result.out and "--set" in result.out


def test_class_folders_that_differ_only_in_case(run, photo):
    photo("d/cat/1.jpg"), photo("d/cat./2.jpg")
    result = run("check", "d", "--json")
    assert (result.status, json.loads(result.out)["readable"]) == (1, 2)


@pytest.mark.parametrize("folders", [["only"], ["train", "val"]])
def test_folders_that_are_no_classes_can_be_looked_at_but_not_packed(run, photo, folders):
    for folder in folders:
        photo(f"d/{folder}/1.jpg")
    for command in ("check", "inspect", "preview"):
        result = run(command, "d")
        assert result.status == 0 and "Not for training" in result.err
    result = run("pack", "d", "records")
    assert result.status == 2 and "classes=" in result.err


def test_a_list_with_missing_files_and_a_mask_of_another_size(run, photo):
    photo("d/1.jpg"), photo("d/1.png", mode="P"), photo("d/2.jpg"), photo("d/2.png", (9, 8), "P")
    Path("pairs").write_text("1.jpg 1.png\n2.jpg 2.png\n3.jpg 1.png\n1.jpg 3.png\n")
    report = json.loads(run("check", "pairs", "--root", "d", "--json").out)
    assert (report["readable"], keys(report["unreadable"])) == (1, ["d/2.jpg"])
    assert all(size in report["unreadable"][0]["reason"] for size in ["40", "48", "8", "9"])
    image, mask = report["missing"]
    assert image["key"] == "d/3.jpg" and "pairs:3" in image["reason"]
    assert "d/3.png" in mask["reason"] and "pairs:4" in mask["reason"]


@pytest.mark.filterwarnings("default::feedline.FeedlineWarning")
def test_any_number_of_failures_is_reported(run):
    Path("list.txt").write_text("".join(f"{n}.jpg 0\n" for n in range(500)))
    result = run("check", "list.txt", "--json")
    assert len(json.loads(result.out)["missing"]) == 500
    assert "root=" in result.err


def test_hostile_names_stay_text(run, photo):
    name = "[red]\x1b[2J" + os.fsdecode(b"\xff")
    photo(f"d/{name}/1.jpg").with_name("a\nb.jpg").touch()
    out = run("check", "d").out
    assert r"d/[red]\x1b[2J\xff/a\nb.jpg: " in out
    assert "\x1b" not in out
    assert json.loads(run("check", "d", "--json").out)["classes"] == {name: 1}


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_images_in_records(run, photo, compression):
    good = photo("a.jpg").read_bytes()
    images = [good, good[:-200], photo("b.png").read_bytes(), good]
    samples = [{"image/encoded": x, "image/class/label": n % 2} for n, x in enumerate(images)]
    fl.write_tfrecords(samples, "records", compression=compression)
    result = run("check", "records", "--json")
    report = json.loads(result.out)
    assert (result.status, keys(report["unreadable"])) == (1, ["records:1"])
    assert report["conflicting_duplicates"][0]["keys"] == ["records:0", "records:3"]
    assert (report["classes"], report["misnamed"]) == ({"0": 2, "1": 1}, [])


def test_a_damaged_record_without_images(run):
    fl.write_tfrecords([{"text": f"number {n}".encode(), "label": n} for n in range(5)], "records")
    assert run("check", "records").status == 0
    Path("records").write_bytes(Path("records").read_bytes().replace(b"number 3", b"number 9"))
    report = json.loads(run("check", "records", "--json").out)
    assert (report["readable"], keys(report["unreadable"])) == (4, ["records:3"])
    assert report["duplicates"] == []


def test_real_files(run, data):
    report = json.loads(run("check", data / "images/misnamed", "--json").out)
    assert [finding["format"] for finding in report["misnamed"]] == ["JPEG", "PNG"]
    report = json.loads(run("check", data / "images/exif-orientation", "--json").out)
    assert [finding["orientation"] for finding in report["rotated"]] == list(range(2, 9))
    expected = json.loads((data / "tfrecords/expected.json").read_text())["files"]
    report = json.loads(run("check", data / "tfrecords/zoo-mnist_train.tfrecord", "--json").out)
    assert report["formats"] == {"PNG": expected["zoo-mnist_train.tfrecord"]["records"]}
