import numpy as np
import pytest
from batches import encoded, needs_pillow_13, one, picture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import feedline as fl

sides = st.integers(1, 48)
sizes = st.tuples(sides, sides)
FILTERS = {"nearest": Image.NEAREST, "bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).max()


def centred(image, size, fill):
    for axis, want in enumerate(size):
        extra = image.shape[axis] - want
        if extra >= 0:
            image = image.take(range(extra // 2, extra // 2 + want), axis)
        else:
            widths = [(0, 0)] * image.ndim
            widths[axis] = (-extra // 2, -extra - -extra // 2)
            image = np.pad(image, widths, constant_values=fill)
    return image


def coordinates(height, width):
    """Each pixel holds its own position, counted from 1, so that padding is 0."""
    return np.stack(np.mgrid[1 : height + 1, 1 : width + 1], -1).astype(np.float32)


def draws(image, op, count, **fields):
    columns = {name: [value] * count for name, value in fields.items()}
    return list(fl.from_arrays(image=[image] * count, **columns).map(op))


@given(sizes, sizes, st.sampled_from(list(FILTERS)))
@needs_pillow_13
def test_resize_is_within_a_level_of_pillow(before, after, method):
    image = picture(0, *before)
    result = one(image, fl.Resize(after, method=method))["image"]
    assert result.dtype == np.uint8
    assert (
        distance(result, np.array(Image.fromarray(image).resize(after[::-1], FILTERS[method]))) <= 1
    )


@given(sizes, sizes, sizes)
def test_a_crop_before_resize_is_crop_then_resize(before, window, after):
    image = picture(1, *before)
    result = one(image, fl.CropOrPad(window, fill=9), fl.Resize(after))["image"]
    expected = Image.fromarray(centred(image, window, 9)).resize(after[::-1], Image.BILINEAR)
    assert distance(result, np.array(expected)) <= 1


@pytest.mark.parametrize(("before", "after"), [((30, 50), (16, 26)), ((50, 30), (26, 16))])
def test_shorter_keeps_the_proportions(before, after):
    assert one(picture(0, *before), fl.Resize(shorter=16))["image"].shape == (*after, 3)


@given(sizes, sizes, st.sampled_from(["uint8", "float32", "int64", "float64"]), st.booleans())
def test_crop_or_pad_keeps_values_and_dtype(before, after, dtype, flat):
    image = picture(2, *before).astype(dtype)
    image = image[..., 0] if flat else image
    result = one(image, fl.CropOrPad(after, fill=7))["image"]
    assert result.dtype == dtype
    np.testing.assert_array_equal(result, centred(image, after, 7))


def test_fill_is_in_the_values_of_its_step():
    image = picture(0, 2, 2)
    assert one(image, fl.CropOrPad(4), fl.Rescale(1, -5))["image"][0, 0, 0] == -5
    assert one(image, fl.Rescale(1, -5), fl.CropOrPad(4))["image"][0, 0, 0] == 0
    assert one(image, fl.CropOrPad(4, fill=(1, 2, 3)), fl.ToBGR())["image"][0, 0].tolist() == [
        3,
        2,
        1,
    ]


@pytest.mark.parametrize(
    ("side", "padding", "corners"), [(6, 0, 3), (4, 1, 3), (2, 0, 3), (4, 0, 1)]
)
def test_random_crop_reaches_every_window(side, padding, corners):
    image = coordinates(side, side)
    margin = padding + max(0, 4 - side - 2 * padding)
    padded = np.pad(image, [(margin, margin), (margin, margin), (0, 0)])
    windows = {
        padded[y : y + 4, x : x + 4].tobytes() for y in range(corners) for x in range(corners)
    }
    assert {s["image"].tobytes() for s in draws(image, fl.RandomCrop(4, padding), 200)} == windows


def test_random_flip_mirrors_the_given_share():
    image = picture(0, 3, 5)
    results = [s["image"] for s in draws(image, fl.RandomFlip(0.25), 2000)]
    mirrored = sum(np.array_equal(result, image[:, ::-1]) for result in results)
    assert mirrored + sum(np.array_equal(result, image) for result in results) == 2000
    assert 430 < mirrored < 570


def test_random_resized_crop_draws_windows_within_its_ranges():
    op = fl.RandomResizedCrop(100, scale=(0.2, 0.5), ratio=(0.5, 2), method="nearest")
    images = np.array([s["image"] for s in draws(coordinates(100, 100), op, 300)])
    low, high = images.min(axis=(1, 2)), images.max(axis=(1, 2))
    height, width = (high - low + 1).T
    assert (low.min(), high.max()) == (1, 100)
    assert 0.19 < (height * width).min() / 1e4 < 0.22
    assert 0.48 < (height * width).max() / 1e4 < 0.51
    assert 0.48 < (width / height).min() < 0.55
    assert 1.85 < (width / height).max() < 2.08


def test_random_resized_crop_falls_back_to_the_centre():
    op = fl.RandomResizedCrop((3, 4), scale=(0.9, 1))
    np.testing.assert_array_equal(
        one(coordinates(3, 51), op)["image"], coordinates(3, 51)[:, 23:27]
    )


def test_random_scale_uses_one_factor_for_both_sides():
    shapes = np.array(
        [s["image"].shape for s in draws(picture(0, 20, 40), fl.RandomScale(0.5, 1.5), 300)]
    )
    assert (shapes[:, 0].min(), shapes[:, 0].max()) == (10, 30)
    assert np.abs(shapes[:, 1] - 2 * shapes[:, 0]).max() <= 1


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int64"])
def test_masks_and_boxes_follow_the_image(dtype):
    mask = np.zeros((40, 60), dtype)
    mask[10:30, 12:32] = 200
    ops = (
        fl.RandomFlip(),
        fl.RandomScale(0.8, 2, method="nearest"),
        fl.RandomCrop(48, padding=6, mask_fill=3),
        fl.RandomFlip(),
    )
    image = np.stack([mask, np.ones_like(mask)], -1).astype(np.uint8)
    boxes = [[12, 10, 32, 30]]
    dataset = fl.from_arrays(image=[image] * 60, mask=[mask] * 60, boxes=[boxes] * 60)
    for sample in dataset.map(*ops):
        inside = sample["image"][..., 1] == 1
        assert sample["mask"].dtype == dtype
        np.testing.assert_array_equal(sample["mask"], np.where(inside, sample["image"][..., 0], 3))
        assert (sample["boxes"].dtype, sample["boxes"].shape) == (np.float32, (1, 4))
        ys, xs = np.nonzero(sample["mask"] == 200)
        x0, y0, x1, y1 = sample["boxes"][0]
        if len(xs):
            assert (
                distance(
                    sample["boxes"][0], np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])
                )
                <= 1
            )
        else:
            assert min(x1 - x0, y1 - y0) <= 1


def test_boxes_are_clipped_and_never_dropped():
    boxes = [[0, 0, 2, 2], [4, 4, 9, 9]]
    result = one(picture(0, 10, 10), fl.CropOrPad(4), fl.CropOrPad(6), boxes=boxes)["boxes"]
    assert result.tolist() == [[1, 1, 1, 1], [2, 2, 5, 5]]
    assert one(picture(0, 10, 10), fl.Resize(4), boxes=[])["boxes"].shape == (0, 4)


def test_a_palette_mask_keeps_its_class_numbers(tmp_path):
    classes = np.random.default_rng(0).choice([0, 3, 20], (30, 30)).astype(np.uint8)
    mask = Image.fromarray(classes).convert("P")
    mask.putpalette([255 - i for i in range(256) for _ in range(3)])
    mask.save(tmp_path / "mask.png")
    ops = fl.Decode(), fl.DecodeMask(), fl.Resize((17, 41))
    result = one(encoded(picture(0, 30, 30)), *ops, mask=tmp_path / "mask.png")["mask"]
    np.testing.assert_array_equal(result, Image.fromarray(classes).resize((41, 17), Image.NEAREST))


def test_a_masks_dtype_does_not_depend_on_its_neighbours():
    masks = [encoded(np.full((4, 4), 7, dtype), "PNG") for dtype in ("uint8", "uint16") * 4]
    samples = fl.from_arrays(mask=masks).map(fl.DecodeMask())
    assert [sample["mask"].dtype for sample in samples] == ["uint8", "uint16"] * 4


@pytest.mark.parametrize("ops", [(), (fl.Resize(8),)])
def test_a_mask_of_another_size_is_an_error_with_both_sizes(ops):
    mask = encoded(np.zeros((5, 6), np.uint8), "PNG")
    with pytest.raises(fl.SampleError, match=r"image is 10x12 .* mask is 5x6"):
        one(encoded(picture(0, 10, 12)), fl.Decode(), fl.DecodeMask(), *ops, mask=mask)


def test_a_missing_mask_is_named():
    with pytest.raises(fl.SampleError, match=r"^0: no/mask.png: .*No such file"):
        one(picture(0, 4, 4), fl.DecodeMask(), mask="no/mask.png")


def test_a_rotated_photo_with_boxes_needs_orient():
    exif = Image.Exif()
    exif[0x0112] = 6
    photo, boxes = encoded(picture(0, 16, 32), exif=exif), [[2, 2, 9, 9]]
    assert one(photo, fl.Decode())["image"].shape == (32, 16, 3)
    with pytest.raises(fl.SampleError, match="orient=True"):
        one(photo, fl.Decode(), boxes=boxes)
    upright = one(photo, fl.Decode(orient=True), boxes=boxes)
    assert (upright["image"].shape, upright["boxes"]) == ((32, 16, 3), boxes)
    assert one(photo, fl.Decode(orient=False), boxes=boxes)["image"].shape == (16, 32, 3)


def test_boxes_in_unit_range_are_refused():
    with pytest.raises(fl.SampleError, match=r"0\.\.1"):
        one(picture(0, 9, 9), fl.Resize(4), boxes=[[0.1, 0.2, 0.5, 0.9]])


@pytest.mark.parametrize(
    ("image", "ops", "fields", "message"),
    [
        ("a.jpg", [fl.Resize(4)], {}, r"Decode\(\) first"),
        (np.zeros((3, 9, 9)), [fl.Resize(4)], {}, r"ChannelsLast\(\)"),
        (np.zeros((9, 9, 3)), [fl.ChannelsFirst(), fl.RandomFlip()], {}, r"ChannelsLast\(\)"),
        (np.zeros(9), [fl.Resize(4)], {}, r"shape \(9,\)"),
        (np.zeros((9, 9)), [fl.Resize(4)], {"mask": "m.png"}, r"DecodeMask\(\)"),
        (np.zeros((9, 9)), [fl.Decode()], {}, "already holds pixels"),
        (np.zeros((9, 9)), [fl.Resize(4, field="photo")], {}, r"photo.*\['key', 'image'\]"),
    ],
)
def test_misuse_names_the_fix(image, ops, fields, message):
    with pytest.raises(fl.FeedlineError, match=message):
        one(image, *ops, **fields)


@pytest.mark.parametrize(
    "make",
    [
        lambda: fl.Resize(224, 224),
        lambda: fl.Resize(),
        lambda: fl.Resize((224, 224, 3)),
        lambda: fl.Resize(0),
        lambda: fl.Resize(0.5),
        lambda: fl.Resize(8, method="cubic"),
        lambda: fl.RandomScale(2, 1),
        lambda: fl.RandomFlip(2),
        lambda: fl.Decode(channels=0),
        lambda: fl.Normalize(0, 0),
        lambda: fl.Cast("pixels"),
    ],
)
def test_bad_arguments_are_refused_at_once(make):
    with pytest.raises(fl.FeedlineError):
        make()


@pytest.mark.large
@given(sizes, sizes)
def test_agrees_with_tensorflow(before, after):
    import tensorflow as tf

    image = picture(3, *before)
    resized = one(image, fl.Resize(after, antialias=False))["image"]
    assert distance(resized, tf.image.resize(image, after).numpy()) <= 1
    cropped = tf.image.resize_with_crop_or_pad(image, *after)
    np.testing.assert_array_equal(one(image, fl.CropOrPad(after))["image"], cropped)
    standard = one(image, fl.CropOrPad(after), fl.Standardize())["image"]
    assert distance(standard, tf.image.per_image_standardization(cropped).numpy()) < 1e-4
