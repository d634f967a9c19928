"""A policy gives the pictures that its oracle gives, as often."""

import random
from collections import Counter

import numpy as np
import pytest
from batches import many, picture
from PIL import Image

import feedline as fl

IMAGE = picture(0, 37, 53) // 2 + 40
PHOTO = Image.fromarray(IMAGE)


def tally(images):
    counts = Counter(image.tobytes() for image in np.array(images))
    distinct = [np.frombuffer(data, np.uint8) for data in counts]
    return np.array(distinct, np.int16), np.array([*counts.values()])


def assert_same_odds(ours, theirs, tolerance):
    """Each of our pictures is one of theirs, and each of theirs comes about as often."""
    theirs, odds = tally(theirs)
    found = np.zeros(len(theirs))
    for image, count in zip(*tally(ours), strict=True):
        distances = np.abs(theirs - image)
        nearest = distances.sum(axis=1).argmin()
        assert (distances[nearest] > 1).mean() <= 0.005
        found[nearest] += count
    assert np.abs(found / found.sum() - odds / odds.sum()).max() < tolerance
    assert np.count_nonzero(found) > 0.95 * len(found)


def torchvision_outcomes(space, magnitudes, method):
    from torchvision.transforms import InterpolationMode, autoaugment

    return [
        autoaugment._apply_op(PHOTO, name, sign * amount, InterpolationMode(method), [7, 8, 9])
        for name, (amounts, signed) in space.items()
        for amount in (float(amounts[m]) if amounts.ndim else 0 for m in magnitudes)
        for sign in (1, -1 if signed else 1)
    ]


@pytest.mark.large
@pytest.mark.parametrize(
    ("magnitude", "method"), [(9, "nearest"), (23, "bilinear"), (30, "bicubic")]
)
def test_rand_augment_has_torchvisions_ops_strengths_and_odds(isa, magnitude, method):
    from torchvision.transforms import RandAugment

    space = RandAugment()._augmentation_space(31, IMAGE.shape[:2])
    ours = many(IMAGE, 2000, fl.RandAugment(1, magnitude, method, (7, 8, 9)))
    assert_same_odds(ours, torchvision_outcomes(space, [magnitude], method), 0.02)


@pytest.mark.large
def test_trivial_augment_has_torchvisions_ops_strengths_and_odds():
    from torchvision.transforms import TrivialAugmentWide

    space = TrivialAugmentWide()._augmentation_space(31)
    ours = many(IMAGE, 5000, fl.TrivialAugment(fill=(7, 8, 9)))
    assert_same_odds(ours, torchvision_outcomes(space, range(31), "nearest"), 0.015)


def timm_outcomes(config, count, image=PHOTO):
    from timm.data.auto_augment import rand_augment_transform

    settings = {"img_mean": (124, 116, 104), "interpolation": Image.BICUBIC}
    policy = rand_augment_transform(config, settings)
    random.seed(0)
    np.random.seed(0)
    return np.array([policy(image) for _ in range(count)])


@pytest.mark.large
@pytest.mark.parametrize(
    "config", ["rand-m9-n1-inc1", "rand-m3-n1-p0.9", "rand-m15-mmax20-n1-inc1"]
)
def test_timms_policy_has_its_ops_strengths_and_odds(config):
    ours = many(IMAGE, 3000, fl.RandAugment.timm(config))
    assert_same_odds(ours, timm_outcomes(config, 3000), 0.03)


@pytest.mark.large
@pytest.mark.parametrize(
    "config", ["rand-m9-mstd0.5-inc1", "rand-m5-mstd3-n3", "rand-mstd101-inc1"]
)
def test_timms_policy_changes_pictures_as_much_as_timm_does(config):
    ours, theirs = (
        np.sort(np.abs(results - IMAGE.astype(np.int16)).mean(axis=(1, 2, 3)))
        for results in (many(IMAGE, 4000, fl.RandAugment.timm(config)), timm_outcomes(config, 4000))
    )
    steps = np.linspace(0.5, 100, 200)
    assert np.abs(ours.searchsorted(steps) - theirs.searchsorted(steps)).max() < 0.04 * 4000


@pytest.mark.parametrize(
    "op", [fl.RandAugment(), fl.TrivialAugment(), fl.RandAugment.timm()], ids=str
)
@pytest.mark.parametrize("size", [(1, 1), (2, 33), (21, 17)])
def test_a_policy_treats_grey_and_rgba_as_it_treats_rgb(isa, op, size):
    grey = picture(1, *size, 1)
    rgb = many(grey.repeat(3, 2), 100, op)
    assert (many(np.dstack([grey] * 3 + [255 - grey]), 100, op)[..., :3] == rgb).all()
    if op.fill == 0:
        assert (many(grey, 100, op) == rgb).all()
    else:
        assert many(grey, 100, op).shape == (100, *size, 1)


def test_a_policy_moves_the_mask_and_keeps_its_classes():
    mask = np.full((30, 40), 1, np.uint8)
    mask[8:20, 10:25] = 200
    pairs = fl.from_arrays(image=[mask] * 200, mask=[mask] * 200).link(matrix="matrix")
    moved = 0
    for sample in pairs.map(fl.RandAugment(1, 20, fill=255)):
        still = (sample["matrix"] == np.eye(3)).all()
        assert (sample["mask"] == (mask if still else sample["image"])).all()
        moved += not still
    assert 50 < moved < 95


@pytest.mark.parametrize(
    ("make", "fix"),
    [
        (lambda: fl.RandAugment(magnitude=31), "0 to 30"),
        (lambda: fl.RandAugment("rand-m9"), r"RandAugment.timm\('rand-m9'\)"),
        (lambda: fl.RandAugment.timm("original"), "rand-m9-mstd0.5-inc1"),
        (lambda: fl.RandAugment.timm("rand-m9-tweights"), "mstd, mmax, inc"),
    ],
)
def test_bad_arguments_are_refused_with_the_fix(make, fix):
    with pytest.raises(fl.FeedlineError, match=fix):
        make()
