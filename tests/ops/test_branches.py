"""RandomChoice and MultiView."""

import numpy as np
import pytest
from batches import encoded, epochs, frozen, jpegs, many, one, picture, sized
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import feedline as fl

COLOUR = [fl.RandomFlip(), fl.ColorJitter(0.4, 0.4, 0.2, 0.1), fl.GaussianBlur(p=0.5)]
BIG = [fl.RandomResizedCrop(16), *COLOUR, fl.Rescale(1 / 255), fl.ChannelsFirst()]
SMALL = [fl.RandomCrop(8, padding=3), fl.RandomChoice([], fl.Invert(), COLOUR)]
VIEWS = fl.MultiView(big=[BIG, [fl.Solarize(), *BIG]], small=[SMALL] * 3, single=BIG)
DEIT = [
    *(fl.RandomResizedCrop(16, method=("bilinear", "bicubic")), fl.RandAugment.timm()),
    *(
        fl.Normalize(128, 60),
        fl.ChannelsFirst(),
        fl.RandomErasing(fill="noise"),
        fl.OneHot(24, 0.1),
    ),
]


def test_a_choice_is_drawn_for_each_sample_at_its_odds():
    op = fl.RandomChoice([], fl.Invert(), [fl.Invert(), fl.Posterize(1)], weights=[1, 2, 5])
    _, counts = np.unique(many(np.uint8([[5]]), 4000, op), return_counts=True)
    assert_allclose(counts / 4000, [1 / 8, 5 / 8, 2 / 8], atol=0.02)


def test_a_choice_moves_linked_fields_and_its_options_draw_apart():
    image = picture(0, 20, 20)[..., 0]
    pairs = fl.from_arrays(image=[image] * 60, mask=[image] * 60)
    choice = fl.RandomChoice(
        fl.RandomCrop(9), [fl.RandomRot90(), fl.CenterCrop(9)], fl.RandomCrop(9)
    )
    batch = pairs.map(choice, fl.RandomFlip()).batch(60)[0]
    assert_array_equal(batch["image"], batch["mask"])
    assert len(np.unique(batch["image"], axis=0)) > 35


fixed = st.lists(
    st.one_of(
        st.builds(
            fl.Crop, st.integers(-20, 50), st.integers(-20, 50), st.integers(1, 30), st.just(9)
        ),
        st.builds(fl.Resize, st.integers(1, 40)),
        st.sampled_from(
            [fl.RandomFlip(1), fl.CenterCrop(14), fl.Equalize(), fl.RandomAffine((9, 9))]
        ),
    ),
    max_size=3,
)


@given(st.lists(fixed, min_size=1, max_size=3), st.sampled_from([[], [fl.Resize(30)], [dict]]))
def test_each_view_equals_its_ops_alone(chains, before):
    photos = jpegs(3).concat(fl.from_arrays(image=[encoded(picture(0, 9, 30), "PNG")], label=[0]))
    photos = photos.map(fl.Decode(), *before)
    views = photos.map(fl.MultiView(**{f"view{i}": chain for i, chain in enumerate(chains)}))
    for i, chain in enumerate(chains):
        assert frozen([s[f"view{i}"] for s in views]) == frozen(
            [s["image"] for s in photos.map(*chain)]
        )


def test_views_are_stacked_and_draw_apart_and_the_photo_is_decoded_once():
    with jpegs(12).map(fl.Decode(), VIEWS).batch(4).loader() as loader:
        batch, *_ = loader
        assert loader.stats().native == 12
    assert {name: np.shape(value) for name, value in batch.items()} == {
        "key": (4,),
        "label": (4,),
        "big": (4, 2, 3, 16, 16),
        "small": (4, 3, 8, 8, 3),
        "single": (4, 3, 16, 16),
    }
    assert len(np.unique(batch["small"].reshape(12, -1), axis=0)) == 12
    assert (batch["single"] != batch["big"][:, 0]).any(axis=(1, 2, 3)).all()


def test_choices_and_views_take_another_field():
    image = picture(0, 9, 9)
    choice = fl.RandomChoice(fl.Invert(), [fl.Solarize(0)], field="photo")
    got = one(image, choice, fl.MultiView(field="photo", two=[[], [fl.Invert()]]), photo=image)
    assert frozen(got) == frozen(
        {"key": "0", "image": image, "two": np.array([255 - image, image])}
    )


def test_a_field_keeps_its_draws_when_another_is_added():
    alone = jpegs(4).map(fl.Decode(), fl.MultiView(small=[SMALL] * 3)).batch(4)[0]
    assert_array_equal(alone["small"], jpegs(4).map(fl.Decode(), VIEWS).batch(4)[0]["small"])


@pytest.mark.parametrize("ops", [[VIEWS], DEIT], ids=["views", "deit"])
def test_recipes_are_the_same_at_any_task_size_thread_count_and_world_size(monkeypatch, ops):
    samples = jpegs(24).shuffle().map(fl.Decode(), *ops)
    mixing = [fl.RandomChoice(fl.MixUp(0.8), fl.CutMix())] * (ops is DEIT)
    dataset = samples.batch(6).map(*mixing)
    expected = epochs(dataset, 2, threads=1, seek_cache=0)
    for size, threads in (1, 2), (4, 3), (24, 2):
        sized(monkeypatch, size, 7)
        assert epochs(dataset, 2, threads=threads) == expected
    with dataset.loader(seed=0) as loader:
        for step, _ in enumerate(loader, 1):
            resumed = dataset.loader(seed=0)
            resumed.load_state_dict(loader.state_dict())
            assert frozen(next(iter(resumed))) == expected[step]
    ranks = zip(*(samples.batch(3).loader(seed=0, shard=(r, 2)) for r in (0, 1)), strict=True)
    for whole, halves in zip(samples.batch(6).loader(seed=0), ranks, strict=True):
        for name, values in whole.items():
            assert_array_equal(values, np.concatenate([half[name] for half in halves]))


@pytest.mark.parametrize("damage", [b"no photo", encoded(picture(0, 40, 40))[:-300]])
def test_a_bad_photo_fails_all_its_views_and_no_other(damage):
    photos = [encoded(picture(i, 40, 40)) for i in range(4)]
    good, bad = (
        fl.from_arrays(image=[*photos[:2], third, photos[3]]).map(fl.Decode(), VIEWS).batch(4)
        for third in (photos[2], damage)
    )
    (batch,) = bad.loader(seed=0, on_error="skip")
    for name in "big", "small", "single":
        assert_array_equal(batch[name], good[0][name][[0, 1, 3]])


def test_photos_of_several_sizes_and_bands_keep_their_own():
    images = [picture(0, 20, 9, 6), picture(1, 21, 7, 1)]
    views = fl.MultiView(pair=[[], [fl.RandomFlip(1)]])
    for image, sample in zip(images, fl.from_arrays(image=images).map(views), strict=True):
        assert_array_equal(sample["pair"], [image, image[:, ::-1]])


@pytest.mark.parametrize(
    ("ops", "fields", "fix"),
    [
        (lambda: [fl.MultiView(a=[BIG, SMALL])], {}, "a field of its own"),
        (lambda: [VIEWS], {"boxes": [[0, 0, 2, 2]]}, r"link\(boxes=None\)"),
        (lambda: [VIEWS], {"big": 1}, 'there is a "big"'),
        (lambda: [VIEWS, fl.Rescale(2)], {}, "end of each view"),
        (lambda: [VIEWS, fl.ChannelsFirst(field="small")], {}, "end of each view"),
        (lambda: [fl.MultiView(a=[fl.Rescale(2), fl.Invert()])], {}, "Move it before Rescale"),
        (lambda: [fl.MultiView(a=[fl.Decode()])], {}, "out of MultiView"),
        (lambda: [fl.MultiView(a=[dict])], {}, "A function goes into map"),
        (lambda: [fl.RandomChoice([fl.Invert(), fl.Equalize()])], {}, r"RandomChoice\(\*ops\)"),
        (lambda: [fl.RandomChoice([], [], weights=[1, -1])], {}, "none negative"),
    ],
)
def test_misuse_names_the_fix(ops, fields, fix):
    with pytest.raises(fl.FeedlineError, match=fix):
        one(picture(0, 20, 20), *ops(), **fields)
