"""Fusion changes nothing: a function between two ops keeps the planner from joining them."""

import numpy as np
import pytest
from batches import encoded, frozen, picture
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl

sides = st.integers(1, 40)
sizes = st.tuples(sides, sides)
methods = st.sampled_from(["nearest", "bilinear", "bicubic", ("lanczos", "nearest")])
fills = st.sampled_from([0, 17, (5, 6, 7)])
geometry = st.one_of(
    st.builds(fl.Resize, sizes, method=methods, antialias=st.booleans()),
    st.builds(fl.Resize, shorter=st.integers(2, 24)),
    st.builds(fl.CropOrPad, sizes, fill=fills, mask_fill=st.integers(9, 11)),
    st.builds(fl.RandomCrop, sizes, st.integers(0, 4), fill=fills),
    st.builds(fl.RandomResizedCrop, sizes, method=methods),
    st.just(fl.RandomScale(0.5, 1.5)),
    st.just(fl.RandomFlip()),
)
turns = st.one_of(
    st.builds(fl.CenterCrop, sizes),
    st.builds(fl.Letterbox, sizes, fills),
    st.builds(fl.RandomCrop, sizes, padding=st.just(3), padding_mode=st.just("reflect")),
    st.builds(fl.RandomAffine, st.just(30), st.just(0.2), p=st.just(0.7), fill=fills),
    st.just(fl.RandomFlip(direction="vertical")),
    st.just(fl.RandomRot90()),
    st.just(fl.RandomErasing(0.9, fill=3)),
    st.just(fl.RandomChoice(fl.RandomRot90(), fl.Resize(11), [])),
)
colours = st.sampled_from(
    [
        fl.ColorJitter(0.4, 0.4, 0.4, 0.2, p=0.8),
        fl.Grayscale(0.5),
        fl.Solarize((0, 256)),
        fl.Posterize((1, 8)),
        fl.Equalize(0.7),
        fl.AutoContrast(),
        fl.Invert(0.5),
        fl.Sharpness((0, 2)),
        fl.GaussianBlur(p=0.8),
        fl.RandAugment(),
        fl.TrivialAugment("bilinear", 17),
        fl.RandAugment.timm(),
        fl.RandomErasing(fill="noise"),
    ]
)
values = st.sampled_from(
    [
        fl.Rescale(0.3, 2),
        fl.Rescale((1, 0.5, 0.25)),
        fl.Normalize((10, 20, 30), (2, 3, 4)),
        fl.ToBGR(),
        fl.Cast("float32"),
        fl.Cast("uint8"),
    ]
)
endings = st.lists(
    st.sampled_from([fl.ChannelsFirst(), fl.ToBGR(), fl.Normalize((3, 2, 1), 9)]), max_size=2
)

SHAPES = [(33, 47), (16, 16), (50, 21), (9, 64), (41, 40)]
SOURCE = fl.from_arrays(
    image=[
        encoded(picture(i, *shape), "PNG" if i == 1 else "JPEG") for i, shape in enumerate(SHAPES)
    ],
    mask=[encoded(picture(i, *shape)[..., 0] // 50, "PNG") for i, shape in enumerate(SHAPES)],
    boxes=[np.array([[2, 3, 14, 8], [0, 0, 16, 9]], np.float32)[: i % 3] for i in range(5)],
)


def both_ways(ops):
    ops = [fl.Decode(), fl.DecodeMask(), *ops]
    apart = [step for op in ops for step in (op, dict)]
    return zip(SOURCE.map(*ops), SOURCE.map(*apart), strict=True)


@settings(max_examples=250)
@given(
    st.lists(st.sampled_from([geometry, turns, colours]).flatmap(lambda kind: kind), max_size=4),
    st.lists(st.sampled_from([geometry, turns, values]).flatmap(lambda kind: kind), max_size=5),
    st.booleans(),
    endings,
)
def test_fused_equals_step_by_step(first, ops, standardize, ending):
    # Standardising a flat image would blow the allowed rounding up into whole values.
    standardize &= not any(isinstance(op, fl.Rescale | fl.Normalize) for op in ops)
    for fused, apart in both_ways([*first, *ops, *[fl.Standardize()] * standardize, *ending]):
        ours, theirs = fused.pop("image"), apart.pop("image")
        assert frozen(fused) == frozen(apart)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        allowed = 0 if ours.dtype == np.uint8 else 1e-5 * max(np.ptp(theirs), np.abs(theirs).max())
        assert np.abs(ours.astype(float) - theirs).max() <= allowed


def test_float16_is_within_one_unit():
    ops = fl.Resize(20), fl.Rescale(1 / 255), fl.Normalize(0.45, 0.22), fl.Cast("float16")
    for fused, apart in both_ways(ops):
        assert (np.abs(fused["image"] - apart["image"]) <= np.spacing(np.abs(apart["image"]))).all()


@pytest.mark.parametrize(
    ("ops", "runs"),
    [
        ([fl.CropOrPad(208), fl.Standardize()], 1),
        (
            [
                fl.RandomResizedCrop(9),
                fl.RandomFlip(),
                fl.OneHot(2),
                fl.Rescale(2),
                fl.Normalize(9),
                fl.ChannelsFirst(),
                fl.Cast("float16"),
            ],
            1,
        ),
        ([fl.RandomCrop(9), fl.RandomFlip(), fl.Resize(5), fl.CropOrPad(7), fl.RandomFlip()], 1),
        (
            [fl.Letterbox(9), fl.RandAugment(), fl.RandomFlip(), fl.Rescale(2), fl.RandomErasing()],
            1,
        ),
        ([fl.Resize(9), fl.Resize(5)], 2),
        ([fl.Rescale(2), fl.CropOrPad(5)], 2),
        ([dict, fl.Resize(5)], 2),
    ],
)
def test_explain_counts_the_fused_steps(ops, runs):
    assert SOURCE.map(fl.Decode(), *ops).explain().count("fused native step") == runs


def test_decoding_the_mask_does_not_end_the_images_run():
    plan = SOURCE.map(fl.Decode(), fl.DecodeMask(), fl.Resize(8)).explain()
    assert "fused native step: Decode() -> Resize(size=8)" in plan


def test_unlike_images_in_one_chunk_each_get_their_own_result():
    images = [picture(0, 9, 9), picture(1, 8, 9, 1), picture(2, 7, 9)[..., 0].astype("float32")] * 3
    together = list(fl.from_arrays(image=images).map(fl.Resize(5)))
    for image, sample in zip(images, together, strict=True):
        alone = fl.from_arrays(image=[image]).map(fl.Resize(5))[0]
        assert frozen(sample["image"]) == frozen(alone["image"])
