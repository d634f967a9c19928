"""The native decoder against Pillow, bit for bit."""

import platform
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from images.helpers import (
    cut,
    decode,
    encode,
    paint,
    pillow,
    random_window,
    scene,
    view,
    views,
    whole,
    windows,
)
from images.jpeg_helpers import SAMPLINGS, check_windows, jpeg, jpegs, mutated
from numpy.testing import assert_array_equal
from PIL import Image

from feedline.images.codecs import SeekCache
from feedline.images.layout import Style


@given(files=st.lists(jpegs(), min_size=1, max_size=5), channels=st.integers(1, 4), data=st.data())
def test_any_window_equals_pillow_as_the_index_grows(isa, files, channels, data):
    orient = data.draw(st.booleans())
    expected = [pillow(file, channels, orient) for file in files]
    cache = SeekCache(1 << 20)
    for _ in range(3):
        chosen = [data.draw(windows(*pixels.shape[:2])) for pixels in expected]
        done = check_windows(files, expected, chosen, cache, channels=channels, orient=orient)
        assert done.native == len(files)


@given(file=jpegs(), data=st.data())
def test_a_fused_view_equals_that_of_the_decoded_image(isa, file, data):
    pixels = pillow(file)
    row = data.draw(views(*pixels.shape[:2]))
    antialias = data.draw(st.booleans())
    style = Style(antialias, (1, 2, 3), standardize=data.draw(st.booleans()), scale=(9,))
    dtype = data.draw(st.sampled_from(["uint8", "float16", "float32", "int64"]))
    (got,), _ = decode([file], [row], style, out_dtype=dtype)
    assert_array_equal(got, paint(pixels, row, style, dtype))


def test_every_real_photo_equals_pillow_and_nearly_all_are_native(isa, data):
    paths = [*(data / "pets").glob("*.jpg"), *(data / "imagenet").glob("*.JPEG")]
    rng, native = np.random.default_rng(0), 0
    for start in range(0, len(paths), 16):
        files = [path.read_bytes() for path in paths[start : start + 16]]
        expected, cache = [pillow(file) for file in files], SeekCache(1 << 30)
        native += check_windows(files, expected, list(map(whole, expected)), cache).native
        check_windows(files, expected, [random_window(rng, pixels) for pixels in expected], cache)
    assert native >= 0.98 * len(paths) > 0


def test_every_pair_of_chroma_values_converts_as_in_pillow(isa):
    cb, cr = np.indices((256, 256), np.uint8).repeat(8, 1).repeat(8, 2)
    image = Image.merge("YCbCr", [Image.fromarray(p) for p in (np.full_like(cb, 128), cb, cr)])
    file = encode(image, quality=100, subsampling=0)
    assert np.array_equal(decode([file])[0][0], pillow(file))


def test_quantizers_of_sixteen_bits_are_native():
    file = jpeg(scene(40, 40), qtables=[[3] + [300] * 63] * 2)
    assert check_windows([file], [pillow(file)], [(0, 0, 40, 40)]).native == 1


@pytest.mark.parametrize("budget", [0, 1000, 1 << 20])
def test_a_full_index_keeps_what_it_holds(budget):
    files = [jpeg(scene(100, 200, seed)) for seed in range(8)]
    expected, cache, rng = list(map(pillow, files)), SeekCache(budget), np.random.default_rng(0)
    for _ in range(4):
        check_windows(files, expected, [random_window(rng, pixels) for pixels in expected], cache)
    assert cache.entries == {0: 0, 1000: 2, 1 << 20: 8}[budget]
    assert (cache.hits, cache.hits + cache.misses) == (3 * cache.entries, 32)
    assert cache.nbytes <= budget


def test_a_file_replaced_by_another_of_the_same_length_is_indexed_again():
    pair = [jpeg(scene(100, 200, seed)) for seed in range(2)]
    pair = [file.ljust(max(map(len, pair)), b"\0") for file in pair]
    cache = SeekCache(1 << 20)
    for file in (pair[0], pair[1], pair[1]):
        assert check_windows([file], [pillow(file)], [(60, 130, 40, 70)], cache).native == 1
    assert (cache.hits, cache.misses, cache.entries) == (1, 2, 1)


def test_threads_can_share_an_index():
    files = [jpeg(scene(100, 200, seed)) for seed in range(6)]
    expected, cache = list(map(pillow, files)), SeekCache(1 << 20)

    def work(seed):
        rng = np.random.default_rng(seed)
        check_windows(files, expected, [random_window(rng, pixels) for pixels in expected], cache)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(40)))
    assert cache.hits + cache.misses == 240


def check_mutants(seed, count):
    """Returns how many were decoded natively."""
    rng, native = np.random.default_rng(seed), 0
    originals = [
        jpeg(scene(40, 90, seed), sampling, quality=q, optimize=q > 50, restart_marker_blocks=r)
        for sampling in SAMPLINGS
        for q, r in [(3, 0), (50, 4), (98, 0)]
    ]
    for number in range(count):
        file, cache = mutated(rng, originals[number % len(originals)]), SeekCache(1 << 20)
        (pixels,), done = decode([file], max_pixels=1 << 16)
        # The reference is the Pillow path, which a 16-bit decode always takes.
        (wide,), slow = decode([file], max_pixels=1 << 16, dtype="uint16")
        assert done.errors.keys() == slow.errors.keys(), number
        for window in [whole(pixels), random_window(rng, pixels), random_window(rng, pixels)][::-1]:
            (got,), part = decode([file], [view(window)], cache=cache, max_pixels=1 << 16)
            assert part.errors.keys() == slow.errors.keys(), number
            assert part.errors or np.array_equal(got, cut(wide, window) >> 8), number
            native += part.native
    return native


@pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"),
    reason="on other processors, Pillow lets impossible coefficients overflow differently",
)
def test_a_damaged_file_gives_pillows_pixels_or_its_error_in_any_window(isa):
    assert check_mutants(0, 500) > 300


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("side", [90, 45, 22])  # Reductions of 2, 4 and 8.
def test_reduce_stays_close_to_the_full_decode(isa, sampling, side):
    blurred = np.asarray(Image.fromarray(scene(50, 55, noise=0)).resize((443, 403)))
    row = view((13, 21, 370, 375), (side, side), before=True)
    files = [jpeg(blurred, sampling, quality=95, orientation=turn) for turn in (1, 3, 6)]
    exact, _ = decode(files, [row] * 3)
    reduced, done = decode(files, [row] * 3, reduce=True)
    moved = np.abs(np.array(reduced, int) - exact)
    assert done.native == 3
    # Halved chroma is reduced as much as luma, which shows in colours as strong as these.
    assert 0 < moved.mean() < 370 / side * (0.3 if sampling in ("4:2:2", "4:2:0") else 0.12)

    part = view(row[:4], (side, side), (3, 5, 9, 11), before=True)
    assert_array_equal(decode(files, [part] * 3, reduce=True)[0], np.array(reduced)[:, 3:12, 5:16])


def test_reduce_changes_nothing_unless_the_image_shrinks_fourfold():
    file, row = jpeg(scene(100, 100)), view((0, 0, 100, 100), (26, 10))
    assert_array_equal(decode([file], [row], reduce=True)[0], decode([file], [row])[0])
