import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline.errors import UsageError
from feedline.preview.sheet import contact_sheet

RED, BLUE = (200, 0, 0), (0, 0, 200)


def flat(colour, height=224, width=224):
    return np.full((height, width, len(colour)), colour, np.uint8)


def sheet(*samples, classes=None):
    return np.asarray(contact_sheet([{"key": "a.jpg", **s} for s in samples], classes))


def where(pixels, colour):
    rows, columns = np.nonzero((pixels == colour).all(axis=2))
    return rows.min(), columns.min(), np.ptp(rows) + 1, np.ptp(columns) + 1


def test_images_keep_their_order_and_proportions():
    pixels = sheet({"image": flat(RED, 500, 1000)}, {"image": flat(BLUE, 8, 4)})
    assert where(pixels, RED)[2:] == (112, 224)
    assert where(pixels, BLUE)[2:] == (224, 112)
    assert where(pixels, RED)[1] < where(pixels, BLUE)[1]


@pytest.mark.parametrize(("colour", "shown"), [((7,), 7), ((7, 0), 7), ((*RED, 0), RED)])
def test_grey_is_shown_and_alpha_is_ignored(colour, shown):
    assert where(sheet({"image": flat(colour)}), shown)[2:] == (224, 224)


def test_the_caption_follows_the_label_however_it_is_written():
    def caption(label):
        return sheet({"image": flat(RED), "label": label}, classes=["cat", "dog"])

    assert np.array_equal(caption(np.int64(1)), caption(np.float32([0, 1])))
    assert np.array_equal(caption(1), caption("1: dog"))
    assert not np.array_equal(caption(1), caption(0))


def test_a_mask_tints_its_classes_and_spares_the_background():
    mask = np.zeros((224, 224), np.uint8)
    mask[100:, :112], mask[100:, 112:] = 1, 2
    pixels = sheet({"image": flat(RED), "mask": mask})
    top, left, height, width = where(pixels, RED)
    assert (height, width) == (100, 224)
    assert (pixels[top + 150, left + 50] != pixels[top + 150, left + 150]).any()


def test_boxes_are_scaled_with_the_image():
    image = flat(RED, 448, 448)
    boxes = np.float32([[100, 40, 300, 440], [448, 0, 448, 9]])
    plain, boxed = sheet({"image": image}), sheet({"image": image, "boxes": boxes})
    top, left, *_ = where(plain, RED)
    assert where((plain != boxed).any(axis=2)[..., None], True) == (top + 20, left + 50, 200, 100)


def test_awkward_text_stays_in_its_cell():
    key = "\x1b[31m\n\udcff猫" + "long" * 5000
    awkward = sheet({"image": flat(RED, 1, 5000), "key": key, "label": 0}, classes=["a\nb\0"])
    usual = sheet({"image": flat(RED, 1, 5000), "label": 0})
    assert awkward.shape == usual.shape
    assert np.array_equal(awkward[:, :6], usual[:, :6])


def test_no_samples_is_an_error():
    with pytest.raises(UsageError, match="no sample"):
        contact_sheet([], None)


def changed(before, after):
    return where((np.asarray(before) != np.asarray(after)).any(axis=2)[..., None], True)


def test_points_that_are_seen_are_drawn_where_they_have_moved():
    source = fl.from_arrays(image=[flat(RED)], eyes=[[[24, 60, 2], [9, 9, 0]]])
    plain, dotted = (
        source.link(eyes=role).map(fl.RandomFlip(1)).preview() for role in (None, "points")
    )
    top, left, *_ = where(np.asarray(plain), RED)
    assert changed(plain, dotted) == (top + 57, left + 197, 7, 7)


def test_boxes_are_drawn_in_pixels_whatever_the_model_takes():
    source = fl.from_arrays(image=[flat(RED)], boxes=[[[10, 20, 90, 70]]], label=[[1]])
    converted = source.map(fl.ConvertBoxes("xyxy", "cxcywh_relative"), fl.ChannelsFirst())
    assert converted.preview().tobytes() == source.preview().tobytes()


def test_each_view_has_a_tile_without_its_normalisation():
    tail = [fl.Normalize(99, 50), fl.ChannelsFirst()]
    views = fl.MultiView(pair=[tail, [fl.Invert(), *tail]], grey=[fl.Grayscale(), *tail])
    pixels = np.asarray(fl.from_arrays(image=[flat(RED)]).map(views).batch(1).preview())
    for colour in RED, (55, 255, 255), (60, 60, 60):
        assert (pixels == colour).all(axis=2).sum() // 224**2 == 1


def test_mixed_samples_are_shown_with_the_share_of_each_class():
    source = fl.from_arrays(image=[flat(RED), flat(BLUE)], label=[0, 2])
    mixed = source.map(fl.OneHot(3), fl.Rescale(1 / 255)).batch(3, "pad").map(fl.MixUp(9))
    share, pixels = mixed[0]["label"][0, 0], np.rint(mixed[0]["image"] * 255).astype(np.uint8)
    captions = [(0, 2), (2, 0)] if share > 0.5 else [(2, 0), (0, 2)]
    high = max(share, 1 - share)
    expected = [
        {"image": image, "key": str(row), "label": f"{high:.0%} {a} + {1 - high:.0%} {b}"}
        for row, (image, (a, b)) in enumerate(zip(pixels, captions, strict=False))
    ]
    np.testing.assert_array_equal(mixed.preview(), sheet(*expected))


def test_a_notebook_shows_the_sheet():
    source = fl.from_arrays(image=[flat(RED)] * 9, boxes=[[[10, 20, 90, 70]]] * 9).batch(3)
    (data,) = re.findall(r'base64,([^"]+)', source._repr_html_())
    assert Image.open(io.BytesIO(base64.b64decode(data))).tobytes() == source.preview(4).tobytes()
