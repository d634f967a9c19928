"""The native decoder's fast DCT against libjpeg-turbo's, which is what TensorFlow runs."""

import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tf1 import samples

import feedline.tf1 as tf
from feedline._native import images as native


@pytest.fixture(scope="module", params=native.instruction_sets())
def instruction_set(request):
    before = native.instruction_set()
    native.use_instruction_set(request.param)
    yield
    native.use_instruction_set(before)


def decoded(files, step=lambda image: image):
    """Each file through `decode_jpeg` and `step`, with libjpeg-turbo out of reach."""
    with tf.Graph().as_default(), tf.Session() as sess, pytest.MonkeyPatch.context() as patch:
        patch.delattr(simplejpeg, "decode_jpeg")
        data = tf.placeholder(tf.string, [])
        image = step(tf.image.decode_jpeg(data, 3))
        return [sess.run(image, {data: file}) for file in files]


@given(st.integers(5, 70), st.integers(5, 70), st.sampled_from([0, 1, 2, "L"]), st.integers(0, 999))
def test_any_size_sampling_and_quantizer(instruction_set, height, width, sampling, seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (height, width, 3)) if seed % 2 else samples.photo(height, width)
    image = Image.fromarray(pixels.astype(np.uint8))
    options = {"qtables": rng.integers(1, rng.choice([3, 30, 256]), (2, 64)).tolist()}
    if sampling == "L":
        file = samples.encoded(image.convert("L"), "JPEG", **options)
    else:
        file = samples.encoded(image, "JPEG", subsampling=sampling, **options)
    np.testing.assert_array_equal(decoded([file])[0], simplejpeg.decode_jpeg(file, fastdct=True))


def test_real_photos_whole_and_cropped(instruction_set, data):
    files = [path.read_bytes() for path in sorted(data.glob("pets/*.jpg"))[::8]]
    windows = decoded(files, lambda image: tf.image.resize_image_with_crop_or_pad(image, 30, 41))
    for file, whole, window in zip(files, decoded(files), windows, strict=True):
        expected = simplejpeg.decode_jpeg(file, fastdct=True)
        top, left = (expected.shape[0] - 30) // 2, (expected.shape[1] - 41) // 2
        np.testing.assert_array_equal(whole, expected)
        np.testing.assert_array_equal(window, expected[top : top + 30, left : left + 41])
