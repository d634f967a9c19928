import numpy as np
import pytest
from batches import many, picture
from numpy.testing import assert_allclose, assert_array_equal

import feedline as fl

WHITE = np.full((40, 60, 3), 255, np.uint8)


def rectangles(erased):
    """Top, left, height and width of what is 0 in each image, which must be one rectangle."""
    rows, columns = (erased == 0).any(axis=2), (erased == 0).any(axis=1)
    assert_array_equal(erased == 0, rows[:, :, None] & columns[:, None])
    return np.array([rows.argmax(1), columns.argmax(1), rows.sum(1), columns.sum(1)])


def test_rectangles_are_within_the_ranges_for_the_given_share():
    op = fl.RandomErasing(0.25, scale=(0.1, 0.2), ratio=(0.5, 1))
    top, left, height, width = (found := rectangles(many(WHITE, 4000, op)[..., 0]))[:, found[2] > 0]
    assert 900 < len(top) < 1100
    assert (top.min(), left.min(), (top + height).max(), (left + width).max()) == (0, 0, 40, 60)
    for values, ends in (height * width / 2400, (0.1, 0.2)), (height / width, (0.5, 1)):
        assert_allclose([values.min(), values.max()], ends, rtol=0.07)


@pytest.mark.large
def test_rectangles_are_spread_as_torchvisions():
    import torch
    from torchvision.transforms import v2

    torch.manual_seed(0)
    erasing = v2.RandomErasing(1)
    theirs = rectangles(np.array([erasing(torch.ones(1, 12, 60))[0].numpy() for _ in range(4000)]))
    ours = rectangles(many(WHITE[:12], 4000, fl.RandomErasing(1))[..., 0])
    quantiles = np.linspace(0.1, 0.9, 9)
    assert_allclose(np.quantile(ours, quantiles, 1), np.quantile(theirs, quantiles, 1), atol=2)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64", "int32"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (9, 7, 3), (9, 7, 4), (20, 30, 6)])
def test_the_fill_is_in_the_values_of_its_step_in_either_layout(shape, dtype):
    image, fill = picture(0, *shape), tuple(range(1, shape[2] + 1))
    where = many(np.ones(shape, np.uint8), 20, fl.RandomErasing(1)) == 0
    expected = np.where(where, fill, image).astype(dtype)
    op = fl.RandomErasing(1, fill=fill)
    assert_array_equal(many(image, 20, fl.Cast(dtype), op), expected, strict=True)
    assert_array_equal(many(image, 20, op, fl.Rescale(2)), expected * 2.0)
    if shape[2] <= 4:
        planes = many(image, 20, fl.ChannelsFirst(), dict, op)
        assert_array_equal(planes, expected.transpose(0, 3, 1, 2))


def test_noise_is_normal_on_floats_and_uniform_on_bytes():
    op = fl.RandomErasing(1, fill="noise")
    where = many(WHITE, 200, fl.RandomErasing(1)) == 0
    floats, levels = many(WHITE, 200, fl.Cast("float32"), op), many(WHITE, 200, op)
    assert (floats[~where] == 255).all() and (levels[~where] == 255).all()
    assert_allclose(np.quantile(floats[where], [0.0228, 0.5, 0.8413]), [-2, 0, 1], atol=0.03)
    assert abs(np.corrcoef(floats[where][:-1], floats[where][1:])[0, 1]) < 0.01
    assert_allclose(np.bincount(levels[where]) / where.sum(), np.full(256, 1 / 256), rtol=0.2)
    planes = many(WHITE, 200, fl.Cast("float32"), fl.ChannelsFirst(), op)
    assert_array_equal(planes, floats.transpose(0, 3, 1, 2))


def test_a_fill_that_does_not_fit_is_refused():
    with pytest.raises(fl.FeedlineError, match="noise"):
        fl.RandomErasing(fill="random")
    with pytest.raises(fl.FeedlineError, match="does not fit 3 channel"):
        many(WHITE, 1, fl.RandomErasing(fill=(1, 2)))
