import os
from pathlib import Path

import numpy as np
import pytest
from batches import encoded
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline.errors import DataError, MissingError, UsageError


def pairs(dataset, *fields):
    return [tuple(sample[field] for field in fields or ("image", "mask")) for sample in dataset]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}.jpg", "{}.png"),
        ("{}.JPG", "{}_mask.png"),
        ("{}_leftImg8bit.png", "{}_gtFine_labelIds.png"),
        ("{}.png", "{}x2.png"),
        ("{}.jpg", "{}.jpg.png"),
        ("{}/a.jpg", "{}/a_m.png"),
        ("{}/image.jpg", "{}/mask.png"),
        ("\xe9{}.jpg", "e\u0301{}.png"),
    ],
)
@pytest.mark.parametrize("numbers", [[7], [10, 20], range(12)])
def test_files_pair_by_name_less_a_shared_suffix(touch, image, mask, numbers):
    expected = sorted((f"i/{image.format(n)}", f"m/{mask.format(n)}") for n in numbers)
    touch(*np.ravel(expected), "m/notes.txt", "m/._1.png")
    assert pairs(fl.image_pairs(image="i", mask=Path("m"))) == expected


def test_any_fields_in_any_order(touch):
    touch("a/1.png", "a/2.png", "b/1_d.png", "b/2_d.png", "c/1.jpg", "c/2.jpg")
    three = fl.image_pairs(depth="b", target="a", image="c")
    assert pairs(three, "key", "target", "depth")[1] == ("c/2.jpg", "a/2.png", "b/2_d.png")
    assert fl.image_pairs(low="a", high="c")[0] == {
        "key": "a/1.png",
        "low": "a/1.png",
        "high": "c/1.jpg",
    }


def test_globs_choose_among_files_and_take_off_a_prefix(touch):
    touch(*(f"d [1]/{name}" for n in (1, 10) for name in (f"img_{n}.jpg", f"seg_{n}_ids.png")))
    touch("d [1]/seg_1_colour.png")
    found = fl.image_pairs(image="d [1]/img_*", mask="d [1]/seg_*_ids.png")
    assert pairs(found) == [(f"d [1]/img_{n}.jpg", f"d [1]/seg_{n}_ids.png") for n in (1, 10)]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ("i/1.jpg i/2.jpg i/3.jpg m/1_m.png m/3_m.png", r"i/2\.jpg has no partner in m"),
        ("i/1.jpg i/3.jpg m/1.png m/2.png m/3.png", r"m/2\.png has no partner in i"),
        ("i/11.jpg i/21.jpg m/12_m.png m/22_m.png", "no partner.*1 more"),
        ("i/1.jpg i/2.jpg m/10.png m/20.png", "no partner"),
        ("i/a/1.jpg i/b/1.jpg m/a/1.png m/c/1.png", r"i/b/1\.jpg has no partner"),
        ("i/cat.jpg m/cow.png", "no partner"),
        ("i/1.jpg i/1.png m/1.png", r"i/1\.jpg and i/1\.png"),
    ],
)
def test_a_file_without_exactly_one_partner_is_an_error(touch, names, words):
    touch(*names.split())
    with pytest.raises(DataError, match=words):
        fl.image_pairs(image="i", mask="m")


def test_wrong_arguments(touch):
    touch("i/1.jpg", "m/1.xml")
    for folders in ({"image": "i"}, {"image": "i", "key": "m"}, {"image": "i", "mask": "i/"}):
        with pytest.raises(UsageError, match="image_pairs"):
            fl.image_pairs(**folders)
    for mask, words in [("m", "no images"), ("x", "no such folder"), ("m/*.png", "no file")]:
        with pytest.raises(MissingError, match=words):
            fl.image_pairs(image="i", mask=mask)


def test_masks_follow_their_images_from_urls(photo, upload):
    for n in (1, 10):
        photo(f"i/{n}.png", box=(n, 0, 30, 20)), photo(f"m/{n}_m.png", box=(n, 0, 30, 20))
    url = upload()
    dataset = fl.image_pairs(image=f"{url}/i", mask=f"{url}/m/*.png")
    batch = dataset.map(fl.Decode(), fl.DecodeMask(), fl.RandomCrop(40)).batch(2)[0]
    assert batch["mask"].any() and np.array_equal(batch["image"][..., 0], batch["mask"])


def from_a_list(images, masks):
    Path("list.txt").write_text("".join(map("{} {}\n".format, images, masks)))
    return fl.image_list("list.txt")


def renamed(sample):
    return {"mask": sample["image"]}


@pytest.mark.parametrize(
    "join",
    [
        lambda images, masks: fl.from_arrays(image=images, mask=masks),
        lambda images, masks: fl.from_arrays(noisy=np.array(images), clean=[*map(Path, masks)]),
        lambda images, masks: fl.from_arrays(x=images).zip(fl.from_arrays(y=masks)),
        lambda _, masks: fl.image_folder("i", None).zip(
            fl.from_arrays(mask=masks).map(fl.DecodeMask())
        ),
        lambda *_: fl.image_folder("i", None).zip(fl.image_folder("m", None).map(renamed)),
        from_a_list,
    ],
)
@pytest.mark.parametrize("mask", ["m/{}_mask.png", "m/seg{}x2.png"])
def test_sorted_lists_in_another_order_are_refused(touch, join, mask):
    images, masks = ([form.format(n) for n in range(12)] for form in ("i/{}.jpg", mask))
    touch(*images, *masks)
    with pytest.raises(UsageError, match=r"1\.jpg would get .*10.*image_pairs"):
        join(sorted(images), sorted(masks))
    for _ in range(2):
        os.remove(images.pop()), os.remove(masks.pop())
    assert len(join(images, masks)) == 10


@given(st.permutations(range(5)))
def test_only_the_matching_order_is_accepted(order):
    columns = {"image": [f"i/{n}/a.jpg" for n in range(5)], "mask": [f"m/{n}/a.png" for n in order]}
    if list(order) == sorted(order):
        assert len(fl.from_arrays(**columns)) == 5
    else:
        with pytest.raises(UsageError, match="image_pairs"):
            fl.from_arrays(**columns)


def test_lists_that_slip_where_files_are_missing_are_refused():
    images, masks = [f"i/{n}.jpg" for n in (1, 2, 4, 5, 6)], [f"m/{n}.png" for n in (1, 2, 3, 4, 6)]
    with pytest.raises(UsageError, match=r"4\.jpg would get m/3\.png"):
        fl.from_arrays(image=images, mask=masks)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("i/1.jpg i/2.jpg i/3.jpg", "i/3.jpg i/1.jpg i/2.jpg"),
        ("i/0.jpg i/1.jpg i/2.jpg i/3.jpg", "m/1.png m/2.png m/3.png m/4.png"),
        ("i/a.jpg i/b.jpg i/c.jpg", "m/3.png m/1.png m/2.png"),
        ("q/1.jpg q/1.jpg q/2.jpg", "g/2.jpg g/1.jpg g/1.jpg"),
    ],
)
def test_pairs_that_were_chosen_on_purpose_stay(left, right):
    left, right = left.split(), right.split()
    assert pairs(fl.from_arrays(image=left, mask=right)) == list(zip(left, right, strict=True))


@pytest.fixture
def pictures():
    """Each field's file has a grey of its own."""
    for grey, name in enumerate(["low", "high", "depth"]):
        Path("data", name).mkdir(parents=True)
        Path("data", name, "1.png").write_bytes(encoded(np.full((4, 4), grey, np.uint8), "PNG"))
    Path("elsewhere").mkdir()
    return {name: f"data/{name}" for name in ("low", "high", "depth")}


@pytest.mark.parametrize(
    "join",
    [
        lambda d: d,
        lambda d: fl.from_arrays(n=[1]).zip(d),
        lambda d: fl.image_pairs(**{n: f"../data/{n}" for n in ("low", "high", "depth")}).concat(d),
    ],
    ids=["alone", "zip", "concat"],
)
def test_every_field_is_found_after_a_chdir(pictures, join):
    dataset = fl.image_pairs(**pictures)
    os.chdir("elsewhere")
    dataset = join(dataset).map(*(fl.Decode(field=name) for name in pictures))
    os.chdir("/")
    for sample in dataset:
        assert [sample[name].max() for name in pictures] == [0, 1, 2]


def test_any_path_that_is_decoded_is_found_after_a_chdir(pictures):
    listed = fl.from_arrays(depth=["data/depth/1.png"])
    os.chdir("elsewhere")
    dataset = fl.from_arrays(n=[1]).zip(listed).map(fl.Decode(field="depth"))
    assert dataset[0]["depth"].max() == dataset.column("depth").max() == 2


def test_every_field_is_written_as_its_files_bytes(pictures):
    fl.write_tfrecords(fl.image_pairs(**pictures), "records")
    sample = fl.tfrecords("records")[0]
    assert [sample[name] for name in pictures] == [
        Path(folder, "1.png").read_bytes() for folder in pictures.values()
    ]
