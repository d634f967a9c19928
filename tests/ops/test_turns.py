"""Flips, turns and warps, and the crops and sizes that follow torchvision."""

import numpy as np
import pytest
from batches import many, one, picture
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import feedline as fl
from feedline.images.pixels import use_instruction_set

sides = st.integers(1, 48)
sizes = st.tuples(sides, sides)
channels = st.sampled_from([1, 3, 4])
dtypes = st.sampled_from(["uint8", "uint16", "float32", "int64"])
methods = st.sampled_from(["nearest", "bilinear", "bicubic"])


def by_band(image, change):
    """Pillow would weigh the colours by alpha."""
    return np.dstack([change(Image.fromarray(band)) for band in image.transpose(2, 0, 1)])


def assert_close_but_for_ties(got, expected):
    wrong = (np.abs(got.astype(int) - expected) > 1).any(axis=2)
    assert wrong.sum() <= max(0.005 * wrong.size, 2)


@given(sizes, channels, dtypes)
def test_flips_and_quarter_turns_equal_numpy(isa, size, count, dtype):
    image = picture(0, *size, count).astype(dtype)
    assert_array_equal(one(image, fl.RandomFlip(1, "vertical"))["image"], image[::-1])
    turns = {np.rot90(image, k).tobytes() for k in range(4)}
    got = fl.from_arrays(image=[image] * 40).map(fl.RandomRot90())
    assert {sample["image"].tobytes() for sample in got} == turns


def test_quarter_turns_are_drawn_evenly_for_the_given_share():
    corners = many(np.uint8([[0, 1], [3, 2]]), 4000, fl.RandomRot90(0.5))[:, 0, 0]
    assert_allclose(np.bincount(corners) / 4000, [5 / 8, 1 / 8, 1 / 8, 1 / 8], atol=0.02)


@given(sizes, channels, st.floats(-180, 180), methods)
def test_a_rotation_is_within_a_level_of_pillow(isa, size, count, angle, method):
    image, angle = picture(1, *size, count), angle + 0.123
    kind = Image.Resampling[method.upper()]
    expected = by_band(image, lambda band: band.rotate(-angle, kind, fillcolor=9))
    got = one(image, fl.RandomAffine((angle, angle), method=method, fill=9))["image"]
    assert_close_but_for_ties(got, expected)


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_a_warp_gives_the_same_bytes_on_every_instruction_set(isa, dtype, method):
    image, op = picture(1, 90, 150).astype(dtype), fl.RandomAffine((17, 17), method=method)
    got = one(image, op)["image"]
    use_instruction_set("portable")
    assert_array_equal(got, one(image, op)["image"])


@pytest.mark.large
@given(sizes, channels, st.integers(0, 999), methods)
def test_affine_is_within_a_level_of_torchvision(isa, size, count, seed, method):
    from torchvision.transforms import InterpolationMode, functional

    image, rng = picture(2, *size, count), np.random.default_rng(seed)
    angle, scale, x, y = rng.uniform([-180, 0.4, -40, -40], [180, 2, 40, 40]) * (
        rng.integers(2, size=4) | [0, 1, 0, 0]
    )
    op = fl.RandomAffine((angle, angle), 0.3, scale, (x, x, y, y), method, fill=200)
    got = fl.from_arrays(image=[image]).link(matrix="matrix").map(op)[0]
    centre = np.array([size[1] / 2, size[0] / 2, 1])
    shift = np.rint(got["matrix"] @ centre - centre)[:2].tolist()
    kind = InterpolationMode(method)
    expected = by_band(
        image, lambda b: functional.affine(b, angle, shift, scale, [x, y], kind, 200)
    )
    assert_close_but_for_ties(got["image"], expected)


def test_affine_draws_within_its_ranges():
    op = fl.RandomAffine(30, (0.1, 0.25), (0.5, 2), p=0.75)
    photos = fl.from_arrays(image=[picture(0, 40, 80)] * 2000).link(matrix="matrix")
    matrices = photos.map(op).batch(2000)[0]["matrix"]
    assert 0.22 < (matrices == np.eye(3)).all(axis=(1, 2)).mean() < 0.28
    cos, sin = matrices[:, 0, 0], matrices[:, 1, 0]
    shifts = (matrices @ [40, 20, 1] - [40, 20, 1]).T
    values = [np.degrees(np.arctan2(sin, cos)), np.hypot(cos, sin), *shifts[:2]]
    assert_allclose(np.min(values, axis=1), [-30, 0.5, -8, -10], rtol=0.02)
    assert_allclose(np.max(values, axis=1), [30, 2, 8, 10], rtol=0.02)


@given(sizes, dtypes)
def test_deeper_types_are_warped_as_floats(size, dtype):
    image = picture(3, *size, 1).astype(dtype) * (1 if dtype == "uint8" else 200)
    expected = Image.fromarray(image[..., 0].astype("f4")).rotate(-17, Image.Resampling.BILINEAR)
    got = one(image, fl.RandomAffine((17, 17)))["image"]
    assert got.dtype == dtype
    assert_close_but_for_ties(got, np.atleast_3d(expected))


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric"])
@given(st.tuples(st.integers(1, 6), st.integers(1, 6)), st.integers(0, 4), dtypes)
def test_padding_modes_equal_numpy(mode, size, padding, dtype):
    image = picture(4, *size).astype(dtype)
    margins = [(padding + max(0, 4 - side - 2 * padding),) * 2 for side in size]
    padded = np.pad(image, [*margins, (0, 0)], mode)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (4, 4, 3)).reshape(-1, 4, 4, 3)
    got = many(image, 20, fl.RandomCrop(4, padding=padding, padding_mode=mode))
    assert {own.tobytes() for own in got} <= {window.tobytes() for window in windows}


@given(sizes, sizes, st.tuples(st.integers(-9, 30), st.integers(-9, 30)))
def test_crop_equals_pillow(before, size, corner):
    image, (top, left) = picture(5, *before), corner
    expected = Image.fromarray(image).crop((left, top, left + size[1], top + size[0]))
    assert_array_equal(one(image, fl.Crop(*corner, *size))["image"], expected)


def test_center_crop_rounds_where_crop_or_pad_floors():
    image = np.arange(5, dtype=np.uint8)[None]
    assert one(image, fl.CenterCrop((1, 2)))["image"].tolist() == [[2, 3]]
    assert one(image, fl.CropOrPad((1, 2)))["image"].tolist() == [[1, 2]]


@pytest.mark.large
@given(sizes, sizes, st.integers(48, 90))
def test_center_crop_and_sizes_equal_torchvision(before, after, longer):
    from torchvision.transforms.v2 import functional

    image = picture(6, *before)
    pillow, shorter = Image.fromarray(image), min(after[0], longer - 1)
    expected = functional.center_crop(pillow, after)
    assert_array_equal(one(image, fl.CenterCrop(after))["image"], expected)
    for side in None, shorter:
        size = functional.resize(pillow, side, max_size=longer).size
        assert one(image, fl.Resize(shorter=side, longer=longer))["image"].shape[1::-1] == size


@pytest.mark.parametrize(
    ("shape", "inside"),
    [((30, 50), (6, 0, 19, 32)), ((9, 2), (0, 12, 32, 7)), ((1, 99), (15, 0, 1, 32))],
)
def test_letterbox_fits_and_centres(shape, inside):
    image, (top, left, height, width) = picture(7, *shape), inside
    expected = Image.new("RGB", (32, 32), (114,) * 3)
    expected.paste(Image.fromarray(image).resize((width, height), Image.BILINEAR), (left, top))
    assert_allclose(one(image, fl.Letterbox(32))["image"], np.asarray(expected, int), atol=1)


def test_a_method_is_drawn_for_each_sample():
    image, names = picture(8, 9, 9), ("bilinear", "lanczos")
    each = [one(image, fl.Resize(20, method=name))["image"].tobytes() for name in names]
    drawn = [each.index(got.tobytes()) for got in many(image, 400, fl.Resize(20, method=names))]
    assert 170 < sum(drawn) < 230


@pytest.mark.parametrize(
    ("make", "fix"),
    [
        (lambda: fl.RandomAffine(-10), "degrees"),
        (lambda: fl.RandomAffine(translate=16), "share of the side"),
        (lambda: fl.RandomAffine(scale=0), "scale"),
        (lambda: fl.RandomAffine(shear=(1, 2, 3)), "shear"),
        (lambda: fl.RandomAffine(method="lanczos"), "bicubic"),
        (lambda: fl.RandomFlip(direction="up"), "vertical"),
        (lambda: fl.RandomFlip(swap=[(1, 2), (2, 3)]), "twice"),
        (lambda: fl.RandomCrop(8, padding_mode="wrap"), "reflect"),
        (lambda: fl.CenterCrop(224, 224), r"CenterCrop\(\(224, 224\)\)"),
        (lambda: fl.Resize(8, longer=9), "either"),
    ],
)
def test_bad_arguments_are_refused_with_the_fix(make, fix):
    with pytest.raises(fl.FeedlineError, match=fix):
        make()
