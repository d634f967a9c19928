import io
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from records.helpers import detection_example, example, framed, plain, write

import feedline as fl
from feedline.cli.source import open_source
from feedline.records.writing import packing
from feedline.records.writing.pictures import ReadPictures


@pytest.fixture
def pets(photo):
    """Each photo's bytes, with its class."""
    paths = [photo(f"pets/{name}/{n}.jpg") for name in ("cat", "dog") for n in range(6)]
    return [(path.read_bytes(), path.parent.name) for path in paths]


def contents(path):
    dataset = fl.tfrecords(path)
    return [(sample["image"], dataset.classes[sample["label"]]) for sample in dataset]


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def test_pack_shuffles_the_original_bytes_into_shards(run, pets):
    assert 'fl.tfrecords("out/a")' in run("pack", "pets", "out/a", "--shards", 3).out
    shards = [f"a-0000{n}-of-00003" for n in range(3)]
    assert sorted(os.listdir("out")) == [".a.feedline.json", *shards]
    assert sorted(packed := contents("out/a")) == sorted(pets) and packed != pets
    run("pack", "pets", "out/", "--compression", "gzip")
    assert contents("out/data-*") == packed
    run("pack", "pets", "b", "--seed", 1)
    assert contents("b") != packed


def test_pack_resizes_as_pillow_does_and_unpack_gives_those_pixels(run, photo):
    expected = Image.open(photo("pets/cat/1.png")).resize((30, 20), Image.BILINEAR)
    packed = run("pack", "pets", "raw", "--size", "20x30", "--raw", "--set", "classes=['cat']")
    assert "20 high and 30 wide" in packed.err
    pixels = fl.tfrecords("raw")[0]["image"]
    assert pixels.dtype == np.uint8
    np.testing.assert_allclose(pixels.astype(int), expected, atol=1)
    assert run("unpack", "raw", "back").status == 0
    np.testing.assert_array_equal(Image.open("back/cat/000000.png"), pixels)
    run("pack", "raw", "small", "--size", 8)
    small = Image.open(io.BytesIO(fl.tfrecords("small")[0]["image"]))
    assert (small.format, small.size) == ("JPEG", (8, 8))


@pytest.mark.parametrize("options", [[], ["--raw"], ["--size", "40x48"]])
def test_masks_stay_class_numbers_through_pack_and_unpack(run, photo, options):
    mask = Image.open(photo("m.png", mode="P"))
    Path("pairs.txt").write_text(f"{photo('i.jpg').name} m.png\n")
    run("pack", "pairs.txt", "a", *options)
    run("unpack", "a", "back")
    np.testing.assert_array_equal(Image.open("back/000000.mask.png"), mask)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_packing_records_keeps_every_feature(run, compression):
    samples = [{"n": n, "name": str(n), "v": np.ones(n, np.int16), "label": 0} for n in range(20)]
    fl.write_tfrecords(samples, "a", 2, compression, classes=["x"])
    assert run("pack", "a", "a", "--shards", 3, "--force").status == 0
    dataset = fl.tfrecords("a-*")
    assert len(dataset) == 20 and dataset.classes == ["x"]
    again = plain(list(dataset))
    assert sorted(again, key=lambda sample: sample["n"]) == plain(samples) != again


def test_packing_other_tools_records_into_more_shards_than_records(run):
    payloads = [example(x=[n]) for n in range(3)]
    write(Path("a"), payloads)
    run("pack", "a", "b", "--shards", 5)
    assert sorted(sample["data"] for sample in fl.tfrecords("b", parse=False)) == payloads
    assert run("inspect", "b").err == ""


def test_pack_overwrites_only_by_force_and_only_when_it_succeeds(run, pets):
    run("pack", "pets", "out/a", "--shards", 3)
    before = files("out")
    assert "--force" in run("pack", "pets", "out/a").err
    Path("pets/cat/page.jpg").write_text("<html></html>")
    result = run("pack", "pets", "out/a", "--force")
    assert result.status == 2 and "pets/cat/page.jpg" in result.err and "--skip-bad" in result.err
    assert files("out") == before and "raised" not in result.err
    result = run("pack", "pets", "out/a", "--force", "--skip-bad")
    assert result.status == 0 and "Skipped pets/cat/page.jpg" in result.err
    assert sorted(files("out")) == [".a.feedline.json", "a-00000-of-00001"]
    assert sorted(contents("out")) == sorted(pets)


def test_a_killed_pack_leaves_no_shard_and_the_next_one_tidies_up(run, pets):
    Path("list.txt").write_text("pets/cat/0.jpg 0\n" * 100_000)
    command = [sys.executable, "-m", "feedline", "pack", "list.txt", "out/a", "--shards", "5000"]
    with subprocess.Popen(command) as process:
        while not list(Path().glob("out/.a.partial/*/new/a-00002-*")) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with pytest.raises(FileNotFoundError):
        fl.tfrecords("out")
    run("pack", "pets", "out/a")
    assert sorted(os.listdir("out")) == [".a.feedline.json", "a-00000-of-00001"]


def test_a_shards_task_gives_the_same_bytes_anywhere_and_again(run, pets):
    run("pack", "pets", "a", "--shards", 3, "--seed", 5)
    dataset = fl.image_folder("pets").map(ReadPictures())
    task = packing.ShardTask(dataset, 5, 1, 3, "alone", "a", None, False)
    for _ in range(2):
        assert pickle.loads(pickle.dumps(task))().written.records == 4
        assert Path("alone").read_bytes() == Path("a-00001-of-00003").read_bytes()


def rotated_photo():
    """Upright it is 80 high and 40 wide, with a white square at the top right."""
    image = Image.new("RGB", (80, 40))
    image.paste("white", (0, 0, 20, 20))
    (exif := image.getexif())[ExifTags.Base.Orientation] = 6
    image.save("a.jpg", exif=exif)
    return Path("a.jpg").read_bytes()


@pytest.mark.parametrize("kind", ["list", "detection records", "mask"])
@pytest.mark.parametrize(
    ("option", "size", "box"),
    [("--orient", (40, 80), (20, 0, 40, 20)), ("--no-orient", (80, 40), (0, 0, 20, 20))],
)
def test_pack_does_not_guess_which_way_up_a_photo_was_labelled(run, kind, option, size, box):
    photo, settings = rotated_photo(), []
    if kind == "list":
        Path("in").write_text("file,class,x0,y0,x1,y1\na.jpg,c,{},{},{},{}\n".format(*box))
        settings = ["--set", "columns={'image': 0, 'label': 1, 'boxes': [2, 3, 4, 5]}"]
    elif kind == "mask":
        (mask := Image.new("L", size)).paste(1, box)
        fl.write_tfrecords([{"image": photo, "mask": np.asarray(mask)}], "in")
    else:
        corners = zip(("xmin", "ymin", "xmax", "ymax"), box, size * 2, strict=True)
        shares = {f"image/object/bbox/{name}": [at / side] for name, at, side in corners}
        write(Path("in"), [example(shares | {"image/encoded": [photo]})])
    result = run("pack", "in", "a", "--size", 40, *settings)
    assert result.status == 2 and "EXIF" in result.err and "--no-orient" in result.err
    assert run("pack", "in", "a", "--size", 40, "--raw", option, *settings).status == 0
    sample = fl.tfrecords("a")[0]
    if kind == "mask":
        marked = sample["mask"] == 1
    else:
        x0, y0, x1, y1 = sample["boxes"][0].round().astype(int)
        (marked := np.zeros((40, 40), bool))[y0:y1, x0:x1] = True
    np.testing.assert_array_equal(sample["image"][..., 0] > 127, marked)


MASKS = [
    np.array(values, dtype).repeat(4).reshape(4, 4)
    for dtype, values in [
        ("u2", [0, 1, 256, 65535]),
        ("i2", [0, 1, -1, 300]),
        ("i4", [0, 70000, -1, 2**31 - 1]),
        ("i8", [0, 1, 2, 255]),
        ("i8", [0, 1, 2**24 + 1, -100]),
        ("f4", [0.1, -3, np.nan, 1e30]),
    ]
]


@pytest.mark.parametrize("mask", MASKS, ids=lambda mask: mask.dtype.name)
def test_masks_of_any_type_keep_their_values(run, photo, mask):
    fl.write_tfrecords([{"image": photo("i.jpg", (4, 4)), "mask": mask}], "in")
    assert run("pack", "in", "a", "--size", 8).status == 0
    doubled = mask.repeat(2, 0).repeat(2, 1)
    np.testing.assert_array_equal(fl.tfrecords("a").map(fl.DecodeMask())[0]["mask"], doubled)
    for name, expected in (("in", mask), ("a", doubled)):
        assert run("unpack", name, f"{name}-back").status == 0
        np.testing.assert_array_equal(Image.open(*Path(f"{name}-back").glob("*.mask.*")), expected)


@pytest.mark.parametrize("value", [np.int64(2**40), np.float64(0.1)])
def test_a_mask_that_no_image_holds_is_kept_raw_or_refused(run, photo, value):
    mask = np.full((4, 4), value)
    fl.write_tfrecords([{"image": photo("i.jpg", (4, 4)), "mask": mask}], "in")
    assert "--raw" in run("pack", "in", "a", "--size", 4).err
    run("pack", "in", "a", "--size", 4, "--raw")
    run("unpack", "a", "back")
    np.testing.assert_array_equal(np.load("back/000000.mask.npy"), mask, strict=True)


def test_deep_pixels_are_kept_with_dtype_and_never_put_in_a_jpeg(run):
    scan = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    Image.fromarray(scan).save("scan.png")
    assert "--raw" in run("pack", "scan.png", "a", "--size", 8, "--dtype", "uint16").err
    assert run("pack", "scan.png", "a", "--raw", "--dtype", "uint16").status == 0
    assert "--raw" in run("pack", "a", "b", "--size", 8).err
    run("unpack", "a", "back")
    np.testing.assert_array_equal(np.load("back/000000.npy"), np.dstack([scan] * 3), strict=True)


def test_pack_keeps_the_alpha_of_raw_pixels(run, photo):
    pixels = np.asarray(Image.open(photo("i.png", (4, 4), "RGBA"))) // 2
    fl.write_tfrecords([{"image": pixels}], "in")
    run("pack", "in", "a", "--size", 4)
    np.testing.assert_array_equal(Image.open(io.BytesIO(fl.tfrecords("a")[0]["image"])), pixels)


@pytest.mark.parametrize("name", [".a", ".out/.a", "x[1]/*", "caf\udce9/\udcff"])
def test_hidden_and_odd_names_are_packed_replaced_and_unpacked(run, pets, name):
    if "\udcff" in name and sys.platform == "darwin":
        pytest.skip("macOS takes only UTF-8 names")
    run("pack", "pets", name, "--shards", 3)
    assert "--force" in run("pack", "pets", name).err
    line = run("pack", "pets", name, "--force").out.splitlines()[-1]
    assert len(eval(line, {"fl": fl})) == 12 and sorted(contents(name)) == sorted(pets)
    assert run("unpack", name, f"{name}back").status == 0
    assert len(files(f"{name}back")) == 12


def test_unpack_files_the_original_bytes_by_class(run, pets):
    run("pack", "pets", "a")
    assert "Saved 12 pictures" in run("unpack", "a", "back").out
    assert sorted((data, name[:3]) for name, data in files("back").items()) == sorted(pets)
    assert "--force" in run("unpack", "a", "back").err
    run("unpack", "a", "few", "-n", 2)
    assert len(files("few")) == 2


def test_labels_cannot_leave_the_folder_or_garble_the_terminal(run, pets, tmp_path):
    classes = ["../up", "/abs", "..", "a/b", "a%2Fb", "\x1b[31m[bold]", "長" * 200, "長" * 201]
    samples = [{"image": pets[0][0], "label": label} for label in range(len(classes))]
    fl.write_tfrecords(samples, "a", classes=classes)
    before = files(tmp_path)
    run("unpack", "a", "deep/back")
    assert len(os.listdir("deep/back")) == len(classes)
    new = files(tmp_path).keys() - before
    assert len(new) == 8 and all(re.fullmatch(r"deep/back/[^./][^/]*/\d+\.jpg", n) for n in new)
    shown = run("inspect", "a").out
    assert "\x1b" not in shown and r"\x1b[31m[bold]" in shown


def test_unpack_reports_a_damaged_record_and_saves_the_others(run, pets):
    data = bytearray(framed([example(picture=[content], label=[7]) for content, _ in pets[:3]]))
    data[len(data) // 2] ^= 1
    Path("a").write_bytes(data)
    result = run("unpack", "a", "back")
    assert result.status == 1 and "a:1" in result.err
    assert files("back") == {"7/000000.jpg": pets[0][0], "7/000002.jpg": pets[2][0]}


@pytest.mark.parametrize("shape", [(60, 60, 3), (20, 30, 3), (28, 28)])
def test_raw_pixels_without_a_side_file_are_recognised(run, shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    sides = {} if shape[0] == shape[1] else {"height": shape[:1], "width": shape[1:2]}
    write(Path("a"), [example(sides, img_raw=[pixels.tobytes()], label=[1])])
    assert "raw pixels" in run("unpack", "a", "back").err
    np.testing.assert_array_equal(Image.open("back/1/000000.png"), pixels)
    assert run("preview", "a").status == 0
    assert f"Feature('uint8', {np.atleast_3d(pixels).shape}, raw=True" in run("inspect", "a").out


def test_detection_records_are_shown_with_their_boxes(run):
    write(Path("a"), [detection_example((30, 20, 90, 60))])
    sample = open_source("a", to_view=True)[0]
    np.testing.assert_allclose(sample["boxes"], [[30, 20, 90, 60]], rtol=1e-6)
    assert sample["label"] == [b"square"]
    run("preview", "a", "-o", "sheet.png")
    pixels = np.asarray(Image.open("sheet.png")).astype(int)
    assert (np.ptp(pixels, axis=2) > 100).sum() > 500  # The picture itself has no colour.


def test_the_raccoons_come_out_as_stored(run, data):
    path = data / "tfrecords/raccoon-detection.record"
    assert "16 samples" in run("preview", path).out
    run("unpack", path, "back")
    stored = [sample["image/encoded"] for sample in fl.tfrecords(path)]
    assert [content for _, content in sorted(files("back/raccoon").items())] == stored


def report(run, *arguments):
    """What `inspect --json` says, and the dataset that its Python line loads."""
    content = json.loads(run("inspect", *arguments, "--json").out)
    return content, eval(content["python"], {"fl": fl, "re": re})


def test_inspect_describes_folders_lists_and_records_alike(run, pets):
    names = [f"pets/{name}/{n}.jpg {name}\n" for name in ("cat", "dog") for n in range(6)]
    Path("it's.txt").write_text("".join(names))
    run("pack", "pets", "a", "--shards", 2)
    sizes = [len(content) for content, _ in pets]
    for source in (["pets"], ["pets", "--labels", "(cat|dog)"], ["it's.txt"], ["a"], ["a-*"]):
        content, dataset = report(run, *source)
        assert content["samples"] == len(dataset) == 12
        assert content["classes"] == {"cat": 6, "dog": 6} and dataset.classes == ["cat", "dog"]
        assert content["features"]["image"]["bytes"] == [min(sizes), max(sizes)]
        assert content["features"]["label"]["dtype"] == "int64"


def test_inspects_line_loads_records_that_the_first_ones_do_not_speak_for(run, monkeypatch):
    monkeypatch.setattr("feedline.records.schema._SAMPLED_RECORDS", 4)
    write(Path("a"), [example(x=[1])] * 5 + [example(x=[1, 2], late=[b"y"])])
    content, dataset = report(run, "a")
    assert content["features"]["x"]["values"] == [1, 2]
    assert plain(dataset[5]) == {"x": [1, 2], "late": [b"y"]}


def test_inspect_reports_damage(run):
    Path("a").write_bytes(framed([example(x=[1])] * 3)[:-2])
    result = run("inspect", "a")
    assert result.status == 1 and "2 records" in result.out and "a:2" in result.err
    Path("b").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "Not a TFRecord file" in run("inspect", "b").err


def test_inspect_counts_other_peoples_records(run, data):
    expected = json.loads((data / "tfrecords/expected.json").read_text())["files"]
    for name, facts in expected.items():
        content, dataset = report(run, data / "tfrecords" / name)
        assert content["samples"] == facts["records"] and next(iter(dataset))
        assert content["features"].keys() >= set(facts["features"] or ["data"])
        assert len(json.dumps(content)) < 10_000


def test_ctrl_c_ends_a_pack_and_leaves_nothing(run, pets):
    Path("list.txt").write_text("pets/cat/0.jpg 0\n" * 300_000)
    command = [sys.executable, "-m", "feedline", "pack", "list.txt", "out/a", "--shards", "8"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not list(Path().glob("out/.a.partial/*/new/*")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0 and os.listdir("out") == []
