import numpy as np
import pytest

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
