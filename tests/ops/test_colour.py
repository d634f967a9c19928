import colorsys
from itertools import permutations

import numpy as np
import pytest
from batches import many, one, picture
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageEnhance, ImageOps

import feedline as fl


@st.composite
def images(draw, least=1):
    """Grey, RGB or RGBA: smooth, noisy, or within a few levels."""
    shape = draw(st.integers(least, 45)), draw(st.integers(least, 70))
    shape += (draw(st.sampled_from([1, 3, 4])),)
    seed, kind = draw(st.integers(0, 99)), draw(st.sampled_from([None, (0, 256), (90, 97)]))
    if kind is None:
        return picture(seed, *shape)
    return np.random.default_rng(seed).integers(*kind, shape, np.uint8)


def colours(image):
    return image[..., :3] if image.shape[2] > 1 else image[..., 0]


def with_alpha(result, image):
    return np.dstack([np.asarray(result), image[..., 3:]])


def by_pillow(image, *changes):
    result = Image.fromarray(colours(image))
    for change in changes:
        result = change(result)
    return with_alpha(result, image)


def enhanced(name, factor):
    return lambda image: getattr(ImageEnhance, name)(image).enhance(factor)


def jitter(name, amount):
    return fl.ColorJitter(**{name: (amount, amount)})


factors = st.floats(0, 3)
changes = st.one_of(
    st.sampled_from(
        [
            (fl.Equalize(), ImageOps.equalize),
            (fl.AutoContrast(), ImageOps.autocontrast),
            (fl.Invert(), ImageOps.invert),
            (fl.Grayscale(), lambda image: image.convert("L").convert(image.mode)),
        ]
    ),
    st.integers(0, 256).map(lambda t: (fl.Solarize(t), lambda i: ImageOps.solarize(i, t))),
    st.integers(1, 8).map(lambda n: (fl.Posterize(n), lambda i: ImageOps.posterize(i, n))),
    factors.map(lambda f: (jitter("brightness", f), enhanced("Brightness", f))),
    factors.map(lambda f: (jitter("contrast", f), enhanced("Contrast", f))),
    factors.map(lambda f: (jitter("saturation", f), enhanced("Color", f))),
    factors.map(lambda f: (fl.Sharpness(f), enhanced("Sharpness", f))),
)


@settings(max_examples=200)
@given(images(), st.lists(changes, min_size=1, max_size=3))
def test_colour_ops_equal_pillow_and_leave_alpha_alone(isa, image, pairs):
    ops, oracles = zip(*pairs, strict=True)
    assert_array_equal(one(image, *ops)["image"], by_pillow(image, *oracles))


@given(st.floats(-0.5, 0.5), st.integers(0, 9))
def test_hue_turns_the_colour_circle(isa, turn, seed):
    image = np.random.default_rng(seed).integers(0, 256, (7, 9, 3), np.uint8)
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in image.reshape(-1, 3).astype(float)]
    expected = [colorsys.hsv_to_rgb((h + turn) % 1, s, v) for h, s, v in hsv]
    assert_allclose(one(image, jitter("hue", turn))["image"].reshape(-1, 3), expected, atol=1)


@given(images(), st.floats(0.1, 6), st.none() | st.sampled_from([1, 5, (3, 23)]))
def test_blur_is_a_gaussian_with_reflected_edges(isa, image, sigma, size):
    expected = np.atleast_3d(colours(image)).astype(float)
    for axis, side in enumerate(np.broadcast_to(size or 2 * np.ceil(3 * sigma) + 1, 2)[::-1]):
        radius, length = int(side) // 2, image.shape[axis]
        bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
        places = np.pad(np.arange(length), radius, "reflect")
        shifted = (expected.take(places[k : k + length], axis) for k in range(len(bell)))
        expected = sum(map(np.multiply, shifted, bell / bell.sum()))
    got = one(image, fl.GaussianBlur(sigma, kernel_size=size))["image"]
    assert_allclose(got, with_alpha(expected, image), atol=1)


@pytest.mark.large
@given(images(least=20), st.floats(-0.5, 0.5), st.floats(0.1, 5))
def test_hue_and_blur_are_within_a_level_of_torchvision(isa, image, turn, sigma):
    import torch
    from torchvision.transforms.v2 import functional

    floats = torch.from_numpy(np.atleast_3d(colours(image))).permute(2, 0, 1) / 255
    for op, expected in [
        (jitter("hue", turn), functional.adjust_hue(floats, turn)),
        (fl.GaussianBlur(sigma, 1, (9, 23)), functional.gaussian_blur(floats, [9, 23], sigma)),
    ]:
        expected = with_alpha(expected.permute(1, 2, 0).numpy() * 255, image)
        assert_allclose(one(image, op)["image"], expected, atol=1)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 1), (5, 7, 3), (5, 7, 4)])
def test_grayscale_gives_the_channels_that_are_asked_for(shape, channels):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    grey = np.asarray(Image.fromarray(image.squeeze()).convert("L"))
    got = one(image, fl.Grayscale(channels=channels), fl.Rescale([2] * channels))["image"]
    assert_array_equal(np.atleast_3d(got), np.dstack([grey * 2.0] * channels))


def test_jitter_draws_its_factor_evenly_and_applies_to_the_given_share():
    image = np.full((1, 1, 3), 100, np.uint8)
    levels = many(image, 4000, fl.ColorJitter(0.4, p=0.8))[:, 0, 0, 0]
    assert (levels.min(), levels.max()) == (60, 139)
    assert 0.19 < np.mean(levels == 100) < 0.235
    assert_allclose(np.quantile(levels[levels != 100], [0.25, 0.75]), [80, 120], atol=2)


def test_jitter_takes_every_order_equally_often():
    image, amounts = picture(0, 8, 8), {"brightness": 1.7, "contrast": 0.6, "saturation": 2.5}
    orders = [
        one(image, *(jitter(name, amounts[name]) for name in order))["image"].tobytes()
        for order in permutations(amounts)
    ]
    op = fl.ColorJitter(**{name: (amount, amount) for name, amount in amounts.items()})
    counts = np.bincount([orders.index(result.tobytes()) for result in many(image, 1200, op)])
    assert len(counts) == 6 and 160 < counts.min() <= counts.max() < 240


def test_a_range_of_bits_includes_both_ends():
    levels = many(np.full((1, 1), 255, np.uint8), 200, fl.Posterize((1, 3)))
    assert np.unique(levels).tolist() == [128, 192, 224]


def test_an_op_without_a_draw_may_be_cached():
    photos = fl.from_arrays(image=[picture(0, 4, 4)])
    assert len(photos.map(fl.Equalize(), fl.GaussianBlur(1), fl.RandomAffine((5, 5))).cache()) == 1
    for op in fl.Equalize(0.5), fl.GaussianBlur(), fl.Resize(4, method=("nearest", "bicubic")):
        with pytest.raises(fl.FeedlineError, match="same draws"):
            photos.map(op).cache()


@pytest.mark.parametrize(
    ("make", "fix"),
    [
        (lambda: fl.ColorJitter(-0.4), "brightness must be"),
        (lambda: fl.ColorJitter(contrast=(1.4, 0.6)), r"\(low, high\)"),
        (lambda: fl.ColorJitter(hue=30), "to 0.5"),
        (lambda: fl.ColorJitter(p=80), "between 0 and 1"),
        (lambda: fl.Grayscale(3), r"Grayscale\(channels=3\)"),
        (lambda: fl.Grayscale(0.2, channels=1), "Leave channels="),
        (lambda: fl.Solarize(0.5), "Multiply it by 255"),
        (lambda: fl.Posterize(9), "to 8"),
        (lambda: fl.Sharpness(-1), "from 0"),
        (lambda: fl.GaussianBlur(23, (0.1, 2)), "kernel_size=23"),
        (lambda: fl.GaussianBlur(0), "sigma"),
        (lambda: fl.GaussianBlur(kernel_size=4), "odd"),
    ],
)
def test_a_bad_amount_is_refused_with_the_fix(make, fix):
    with pytest.raises(fl.FeedlineError, match=fix):
        make()


@pytest.mark.parametrize("before", [fl.Rescale(0.5), fl.ToBGR(), fl.ChannelsFirst(), fl.Cast("f4")])
@pytest.mark.parametrize("op", [fl.Invert(), fl.RandAugment(), fl.RandomChoice([], fl.Invert())])
def test_a_colour_op_after_a_value_op_is_refused_with_the_fix(before, op):
    with pytest.raises(fl.FeedlineError, match=f"Move it before {type(before).__name__}"):
        fl.from_arrays(image=[picture(0, 4, 4)]).map(before, op)


def test_other_dtypes_need_a_cast():
    deep = picture(0, 5, 5).astype(np.uint16)
    with pytest.raises(fl.FeedlineError, match=r'0: "image" is uint16 .*Cast\("uint8"\)'):
        one(deep, fl.Invert())
    assert_array_equal(one(deep, fl.Cast("uint8"), fl.Invert())["image"], 255 - deep)
