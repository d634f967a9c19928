import numpy as np
import pytest
from batches import frozen
from numpy.testing import assert_allclose, assert_array_equal

import feedline as fl

IMAGES = np.random.default_rng(0).uniform(1, 9, (5, 12, 20, 3)).astype(np.float32)
SAMPLES = fl.from_arrays(image=IMAGES, label=np.arange(5))
VECTORS = SAMPLES.map(fl.OneHot(5))


def batches(op, count, dataset=VECTORS):
    return list(dataset.repeat(count).batch(5).map(op).loader(seed=1))


def test_smoothing_spreads_a_share_over_all_classes():
    labels = SAMPLES.map(fl.OneHot(5, smoothing=0.1)).batch(5)[0]["label"]
    assert_allclose(labels, np.eye(5) * 0.9 + 0.02, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_mixup_blends_with_the_row_before_by_the_labels_weight(dtype):
    for batch in batches(fl.MixUp(), 5, VECTORS.map(fl.Cast(dtype))):
        own = batch["label"][0, 0]
        assert batch["image"].dtype == dtype
        for got, rows in (batch["image"], IMAGES), (batch["label"], np.eye(5)):
            assert_allclose(got, own * rows + (1 - own) * np.roll(rows, 1, 0), rtol=2e-3)


@pytest.mark.parametrize("planar", [False, True])
def test_cutmix_weighs_labels_by_the_area_really_pasted(planar):
    for batch in batches(fl.CutMix(), 30, VECTORS.map(*[fl.ChannelsFirst()] * planar)):
        images = np.moveaxis(batch["image"], 1, 3) if planar else batch["image"]
        pasted = images[0, ..., :1] != IMAGES[0, ..., :1]
        assert_array_equal(pasted, pasted.any(0) & pasted.any(1, keepdims=True))
        assert_array_equal(images, np.where(pasted, np.roll(IMAGES, 1, 0), IMAGES))
        assert_allclose(batch["label"][1, :2], [pasted.mean(), 1 - pasted.mean()], atol=1e-6)


def test_cutmix_takes_every_band_of_planes():
    planes = np.arange(2.0).repeat(8 * 32 * 32).reshape(2, 8, 32, 32)
    mixed = fl.from_arrays(image=planes, label=np.eye(2)).batch(2).map(fl.CutMix(50))[0]
    assert_allclose(mixed["image"][0].mean(axis=(1, 2)), [mixed["label"][0, 1]] * 8)


@pytest.mark.large
@pytest.mark.parametrize("name", ["MixUp", "CutMix"])
def test_weights_are_spread_as_torchvisions(name):
    import torch
    from torchvision.transforms import v2

    torch.manual_seed(0)
    mix, images = getattr(v2, name)(alpha=0.5), torch.from_numpy(IMAGES).permute(0, 3, 1, 2)
    theirs = np.sort([mix(images, torch.eye(5))[1][0, 0] for _ in range(3000)])
    ours = np.sort([batch["label"][0, 0] for batch in batches(getattr(fl, name)(0.5), 3000)])
    steps = np.linspace(0.013, 0.99, 50)
    assert np.abs(ours.searchsorted(steps) - theirs.searchsorted(steps)).max() < 0.04 * 3000


def test_p_and_a_choice_are_drawn_once_a_batch():
    kinds = []
    for batch in batches(fl.RandomChoice(fl.MixUp(9), fl.Rescale(-1), fl.MixUp(p=0)), 600):
        (kind,) = {"same" if row[i] == 1 else "mixed" for i, row in enumerate(batch["label"])}
        (sign,) = np.unique(np.sign(batch["image"]))
        kinds.append((kind, sign))
    for outcome in ("mixed", 1), ("same", -1), ("same", 1):
        assert 165 < kinds.count(outcome) < 235


@pytest.mark.parametrize("op", [fl.MixUp(), fl.CutMix(0.2)])
def test_padded_and_bad_rows_take_no_part(op):
    labels = fl.from_arrays(image=IMAGES, label=[0, 1, 9, 3, 4]).map(fl.OneHot(5))
    (padded,) = labels.batch(7, last="pad").map(op).loader(on_error="skip")
    (short,) = labels.batch(7).map(op).loader(on_error="skip")
    assert padded["valid"].tolist() == [1, 1, 0, 1, 1, 0, 0]
    assert short["label"][2, 1] > 0
    for name in "image", "label":
        assert_array_equal(padded[name][padded["valid"]], short[name])
        assert not padded[name][~padded["valid"]].any()


def test_what_a_function_or_a_cache_keeps_is_not_changed():
    kept, cached = IMAGES.copy(), VECTORS.cache()
    first = cached.batch(5).map(lambda batch: batch | {"image": kept}, fl.MixUp())[0]
    assert_array_equal(kept, IMAGES)
    assert first["image"].flags.writeable
    assert frozen(cached.batch(5).map(fl.MixUp())[0]) == frozen(first)


@pytest.mark.parametrize(
    ("make", "fix"),
    [
        (lambda: VECTORS.map(fl.MixUp()), r"\.batch\(n\)\.map\(MixUp\(\)\)"),
        (lambda: VECTORS.map(fl.RandomChoice(fl.MixUp(), fl.CutMix())), r"\.batch\(n\)"),
        (lambda: SAMPLES.batch(5).map(fl.MixUp())[0], r"OneHot\(classes\)"),
        (lambda: SAMPLES.batch(5).map(fl.CutMix(p=0))[0], r"OneHot\(classes\)"),
        (lambda: VECTORS.map(fl.Cast("uint8")).batch(5).map(fl.MixUp())[0], "Put Rescale"),
        (
            lambda: VECTORS.zip(fl.from_arrays(mask=IMAGES)).batch(5).map(fl.CutMix())[0],
            "mask=None",
        ),
        (
            lambda: SAMPLES.batch(5).map(lambda b: b | {"label": b["label"][:, None]}, fl.MixUp())[
                0
            ],
            "OneHot",
        ),
        (lambda: fl.MixUp(0), "above 0"),
        (lambda: fl.OneHot(5, smoothing=10), "between 0 and 1"),
    ],
)
def test_misuse_names_the_fix(make, fix):
    with pytest.raises(fl.FeedlineError, match=fix):
        make()
