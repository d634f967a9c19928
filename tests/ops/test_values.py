import numpy as np
import pytest
from batches import one, picture

import feedline as fl

IMAGE = picture(0, 7, 9)
MEAN, STD = np.array([100, 110, 120]), np.array([50, 60, 70])


def check(result, expected, dtype=np.float32):
    assert (result.dtype, result.shape) == (dtype, np.shape(expected))
    np.testing.assert_allclose(
        result, expected, rtol=1e-3 if dtype == np.float16 else 1e-5, atol=1e-5
    )


@pytest.mark.parametrize(
    ("ops", "expected"),
    [
        ([fl.Rescale(1 / 256, -0.5)], IMAGE / 256 - 0.5),
        ([fl.Normalize(MEAN, STD)], (IMAGE - MEAN) / STD),
        ([fl.ToBGR(), fl.Normalize(MEAN)], IMAGE[..., ::-1] - MEAN),
        ([fl.Normalize(MEAN), fl.ToBGR()], (IMAGE - MEAN)[..., ::-1]),
        ([fl.ChannelsFirst(), fl.Normalize(MEAN, STD)], ((IMAGE - MEAN) / STD).transpose(2, 0, 1)),
        ([fl.Standardize(), fl.Rescale(2, 1)], (IMAGE - IMAGE.mean()) / IMAGE.std() * 2 + 1),
        ([fl.Cast("float32")], IMAGE),
    ],
)
def test_value_ops_match_numpy(ops, expected):
    check(one(IMAGE, *ops)["image"], expected)


def test_a_constant_image_standardises_to_zeros():
    check(one(np.full((5, 5, 3), 77, np.uint8), fl.Standardize())["image"], np.zeros((5, 5, 3)))


@pytest.mark.parametrize("shape", [(4,), (1, 4), (1, 4, 1)])
def test_cast_truncates_and_saturates(shape):
    values = np.array([-3, 1.9, 300, np.nan], np.float32).reshape(shape)
    check(one(values, fl.Cast(np.uint8))["image"], np.reshape([0, 1, 255, 0], shape), np.uint8)


def test_channels_move_both_ways():
    planar = IMAGE.transpose(2, 0, 1)
    check(one(planar, fl.ChannelsLast())["image"], IMAGE, np.uint8)
    check(
        one(planar, fl.ChannelsLast(), fl.RandomFlip(1), fl.ChannelsFirst())["image"],
        planar[..., ::-1],
        np.uint8,
    )
    check(one(IMAGE[..., 0], fl.ChannelsFirst())["image"], planar[:1], np.uint8)
    assert one(IMAGE, fl.ChannelsFirst())["image"].flags.c_contiguous


def test_value_ops_work_on_vectors_numbers_and_many_channels():
    table = np.random.default_rng(0).normal(size=(6, 5))
    cube = picture(0, 6, 7, channels=8)
    dataset = fl.from_arrays(x=table, y=np.arange(6), image=[cube] * 6).map(
        fl.Normalize(table.mean(0), table.std(0), field="x"),
        fl.Rescale(0.5, field="y"),
        fl.Cast("float16", field="y"),
        fl.Standardize(),
        fl.ChannelsFirst(),
    )
    batch = dataset.batch(6)[0]
    check(batch["x"], (table - table.mean(0)) / table.std(0))
    check(batch["y"], np.arange(6) / 2, np.float16)
    check(batch["image"][5], ((cube - cube.mean()) / cube.std()).transpose(2, 0, 1))


def test_ops_after_batch_equal_ops_before():
    source = fl.from_arrays(image=np.stack([picture(i, 8, 8) for i in range(5)]), label=range(5))
    ops = fl.CropOrPad(6), fl.Standardize(), fl.OneHot(5)
    before, after = source.map(*ops).batch(5)[0], source.batch(5).map(*ops)[0]
    check(after["image"], before["image"])
    check(after["label"], np.eye(5))
    assert after["key"] == before["key"]


def test_statistics_for_the_unit_range_are_refused_on_uint8():
    one(IMAGE, fl.Rescale(1 / 255), fl.Normalize(0.45, 0.22))
    one(IMAGE, fl.Normalize(MEAN, STD))
    cast = one(IMAGE, fl.Cast("float32"), fl.Normalize(0.5, 0.5))["image"]
    np.testing.assert_array_equal(cast, IMAGE * 2.0 - 1)
    with pytest.raises(fl.FeedlineError, match=r"Rescale\(1 / 255\)"):
        one(IMAGE, fl.Normalize(0.45, 0.22))


def test_statistics_for_another_channel_count_are_refused():
    with pytest.raises(fl.FeedlineError, match=r"1 channel.*values for 3"):
        one(IMAGE[..., :1], fl.Normalize(MEAN))


@pytest.mark.parametrize("through_python", [False, True])
def test_one_hot_refuses_labels_out_of_range(through_python):
    source = fl.from_arrays(label=[2, 3, -1, 0])
    source = source.map(dict) if through_python else source
    loader = source.map(fl.OneHot(3)).batch(4).loader(on_error="skip")
    check(next(iter(loader))["label"], [[0, 0, 1], [1, 0, 0]])
    assert [str(error) for error in loader.errors] == [
        "1: label 3 is not one of 0 to 2.",
        "2: label -1 is not one of 0 to 2.",
    ]
