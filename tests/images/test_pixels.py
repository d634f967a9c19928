"""Cutting, resampling, padding and value ops, against Pillow, TensorFlow and plain NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
from batches import needs_pillow_13
from hypothesis import given
from hypothesis import strategies as st
from images.helpers import cut, paint, scene, view, views, whole
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from feedline._native import images as native
from feedline.images.layout import METHODS, Style
from feedline.images.pixels import paint as render
from feedline.images.pixels import use_instruction_set

sides = st.integers(1, 150)
styles = st.builds(Style, st.booleans(), st.just((7,)))
fast_dtypes = st.sampled_from(["uint8", "uint16", "float32"])


def noise(shape, dtype="uint8"):
    top = 65536 if dtype == "uint16" else 256
    return np.random.default_rng(shape).uniform(0, top, shape).astype(dtype)


def resized(pixels, size, method):
    kind = Image.Resampling[method.upper()]
    planes = pixels.transpose(2, 0, 1)
    return np.dstack([Image.fromarray(plane).resize(size[::-1], kind) for plane in planes])


def step_by_step(pixels, row, resize, fill=7):
    pixels = cut(pixels, row[:4])
    pixels = resize(np.ascontiguousarray(pixels[:, ::-1] if row[4] else pixels), tuple(row[5:7]))
    padded = np.pad(pixels, [(99, 99), (99, 99), (0, 0)], constant_values=fill)
    pixels = cut(padded, (row[7] + 99, row[8] + 99, *row[9:11]))
    return pixels[:, ::-1] if row[11] else pixels


@given(shape=st.tuples(sides, sides, st.integers(1, 4)), data=st.data())
@pytest.mark.parametrize("method", METHODS)
@needs_pillow_13
def test_a_view_is_within_one_level_of_pillow(isa, method, shape, data):
    pixels, row = noise(shape), data.draw(views(*shape[:2], method))
    expected = step_by_step(pixels, row, lambda image, size: resized(image, size, method))
    got = paint(pixels, row, Style(fill=(7,)))
    assert_allclose(got.astype(int), expected, rtol=0, atol=method != "nearest")


@pytest.mark.parametrize(
    ("shape", "size"), [((168, 18), (45, 246)), ((240, 135), (232, 188)), ((60, 90), (99, 40))]
)
@needs_pillow_13
def test_bicubic_is_two_levels_from_pillow_only_at_rare_hard_edges(isa, shape, size):
    pixels = (noise((*shape, 3)) > 127) * np.uint8(255)
    got = paint(pixels, view(whole(pixels), size, method="bicubic"))
    distance = np.abs(got.astype(int) - resized(pixels, size, "bicubic"))
    assert distance.max() <= 2
    assert (distance == 2).mean() < 0.001


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("shape", "size"),
    [((1, 5000), (9, 3)), ((5000, 1), (3, 9)), ((1, 1), (40, 700)), ((300, 1500), (224, 224))],
)
def test_extreme_shapes_are_within_one_level_of_pillow(isa, method, shape, size):
    pixels = noise((*shape, 3))
    got = paint(pixels, view(whole(pixels), size, method=method))
    assert_allclose(
        got.astype(int), resized(pixels, size, method), rtol=0, atol=method != "nearest"
    )


@given(shape=st.tuples(sides, sides), size=st.tuples(sides, sides))
@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
@pytest.mark.parametrize(("dtype", "error"), [("uint16", 1), ("float32", 1e-3)])
def test_deep_images_are_resampled_as_in_pillow(method, dtype, error, shape, size):
    pixels = noise((*shape, 1), dtype)
    if dtype == "uint16":
        pixels = pixels // 2 + 16384  # Where a cubic overshoots 16 bits, Pillow wraps around.
    got = paint(pixels, view(whole(pixels), size, method=method))
    assert_allclose(got.astype(float), resized(pixels, size, method), rtol=0, atol=error)


@pytest.mark.large
@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
def test_without_antialiasing_it_is_within_one_level_of_tensorflow(isa, method):
    import tensorflow as tf

    for height, width, *size in np.random.default_rng(0).integers(1, 300, (40, 4)).tolist():
        pixels = noise((height, width, 3))
        expected = tf.image.resize(pixels, size, method).numpy().clip(0, 255)
        got = paint(pixels, view(whole(pixels), size, method=method), Style(antialias=False))
        assert_allclose(got, expected, rtol=0, atol=1)


@given(shape=st.tuples(sides, sides, st.just(3)), style=styles, dtype=fast_dtypes, data=st.data())
def test_one_view_equals_its_steps_exactly_on_every_instruction_set(shape, style, dtype, data):
    pixels, row = noise(shape, dtype), data.draw(views(*shape[:2]))
    expected = step_by_step(
        pixels, row, lambda a, size: paint(a, view(whole(a), size, method=METHODS[row[13]]), style)
    )
    before = native.instruction_set()
    try:
        for name in native.instruction_sets():
            use_instruction_set(name)
            assert_array_equal(paint(pixels, row, style), expected)
    finally:
        use_instruction_set(before)


def laid_out(array, kind):
    """The same values, [n, h, w, c], with other strides."""
    if kind == "planar":
        return array.transpose(0, 3, 1, 2).copy().transpose(0, 2, 3, 1)
    if kind == "backwards":
        return array[::-1, ::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1, ::-1]
    if kind == "records":
        records = np.zeros(len(array), [("label", "u1"), ("image", array.dtype, array.shape[1:])])
        records["image"] = array
        return records["image"]
    return array.copy("F" if kind == "columns" else "C")


layouts = st.sampled_from(["plain", "planar", "backwards", "records", "columns"])


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 9), st.integers(1, 600), st.integers(1, 4)),
    dtypes=st.tuples(fast_dtypes, st.sampled_from(["u1", "u2", "f2", "f4", "f8", "i1", "i8"])),
    kinds=st.tuples(layouts, layouts),
    reverse=st.booleans(),
    mirror=st.booleans(),
)
def test_value_ops_equal_numpy_in_any_layout(isa, shape, dtypes, kinds, reverse, mirror):
    images, channels = noise(shape, dtypes[0]), shape[3]
    scale, offset = (0.3, -1.7, 2.0, 0.01)[:channels], (-5.5, 400.0, 0.0, 1.0)[:channels]
    out = laid_out(np.zeros(shape, dtypes[1]), kinds[1])
    table = np.array([view(whole(images[0]), after=mirror)] * len(images))
    style = Style(reverse_channels=reverse, scale=scale, offset=offset)
    render(laid_out(images, kinds[0]), table, style, out)

    images = images[..., [2, 1, 0, 3][:channels]] if reverse and channels >= 3 else images
    values = (images[:, :, ::-1] if mirror else images) * np.float32(scale) + np.float32(offset)
    if out.dtype.kind != "f":
        values = values.clip(np.iinfo(out.dtype).min, np.iinfo(out.dtype).max)
    with np.errstate(over="ignore"):
        assert_array_equal(out, values.astype(out.dtype))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int8", "int32", "int64"])
def test_casts_to_integers_truncate_and_saturate(isa, dtype):
    values = np.float32([np.nan, -np.inf, np.inf, -1e30, 1e30, 2.9, -0.9]).reshape(1, -1, 1)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    got = paint(values, view(whole(values)), dtype=dtype)
    assert got.ravel().tolist() == [0, low, high, low, high, 2, 0]


def test_float16_rounds_as_in_numpy(isa):
    # Every float16, every tie between two of them, and the floats on either side of those.
    bits = np.arange(1 << 20, dtype=np.uint32)[:, None] << 12
    values = (bits + np.array([0, 1, 4095], np.uint32)).view(np.float32).reshape(1024, -1, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        expected = values.astype(np.float16)
    assert np.array_equal(paint(values, view(whole(values)), dtype="f2"), expected, equal_nan=True)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "float64"])
def test_standardizing_counts_the_padding(isa, dtype):
    pixels = scene(300, 310).astype(dtype)
    row = view(whole(pixels), out=(-5, 3, 320, 300))
    padded = step_by_step(pixels, row, lambda image, _: image).astype(float)
    got = paint(pixels, row, Style(fill=(7,), standardize=True), "float32")
    assert_allclose(got, (padded - padded.mean()) / padded.std(), atol=1e-5)


def test_a_flat_image_standardizes_to_zero(isa):
    pixels = np.full((30, 30, 3), 255, np.uint8)
    assert not paint(pixels, view(whole(pixels)), Style(standardize=True), "float32").any()


@given(data=st.data())
@pytest.mark.parametrize("dtype", ["bool", "int8", "int16", ">u2", "int64", "uint64", "float64"])
def test_any_dtype_is_moved_exactly(dtype, data):
    places = np.arange(20 * 30 * 2, dtype=np.int32).reshape(20, 30, 2)
    numbers = np.random.default_rng(0).integers(1 << 62, size=places.size)
    values = np.append(numbers % 2 if dtype == "bool" else numbers, 1).astype(dtype)
    row = data.draw(views(20, 30, "nearest"))
    moved = step_by_step(places, row, lambda image, size: resized(image, size, "nearest"), fill=-1)
    got = paint(values[places], row, Style(fill=(1,)))
    assert_array_equal(got, values[moved])


@pytest.mark.parametrize(
    "row",
    [view((0, 0, 11, 10)), view((-1, 0, 5, 5)), view((0, 0, 0, 5), (5, 5)), view((6, 6, 5, 5))],
)
def test_a_view_outside_its_image_is_refused(row):
    with pytest.raises(ValueError, match="does not fit"):
        paint(noise((10, 10, 3)), row)


def test_the_environment_chooses_the_instruction_set():
    def run(name):
        code = "import feedline.images.pixels as p; print(p.native.instruction_set())"
        env = os.environ | {"FEEDLINE_ISA": name}
        return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)

    assert run("portable").stdout == "portable\n"
    assert "FEEDLINE_ISA is 'mmx'" in run("mmx").stderr


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(("width", "channels"), [(64, 3), (63, 3), (66, 4), (8, 1), (104, 2)])
@pytest.mark.parametrize("shift", [0, 1, 4])
def test_batches_that_are_written_past_the_cache_equal_numpy(isa, width, channels, shift, planar):
    shape = (600_000 // (20 * width * channels), 20, width, channels)
    images = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    memory = np.full(images.size + 64, -1, np.float32)
    start = -memory.ctypes.data % 64 // 4 + shift
    out = memory[start : start + images.size]
    out = (
        out.reshape(-1, channels, 20, width).transpose(0, 2, 3, 1) if planar else out.reshape(shape)
    )
    views = np.tile(view((0, 0, 20, width)), (len(images), 1))
    scale = (0.5, 2.0, 4.0, 0.25)[:channels]
    render(images, views, Style(scale=scale, offset=(3.0,)), out)
    np.testing.assert_array_equal(out, images * np.float32(scale) + 3)
    assert (memory == -1).sum() == 64
