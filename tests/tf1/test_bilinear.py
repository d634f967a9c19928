"""The bilinear kernel on each instruction set, against its formula in NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tf1 import samples

import feedline.tf1 as tf
from feedline._native import images as native


def blended(image, axis, size):
    at = np.arange(size, dtype="f") * (np.float32(image.shape[axis]) / np.float32(size))
    low, high = (image.take(f(at).astype(int), axis, mode="clip") for f in (np.floor, np.ceil))
    return low + (high - low) * (at % 1).reshape(-1, *[1] * (2 - axis))


@pytest.mark.parametrize("instruction_set", native.instruction_sets())
@settings(max_examples=60)
@given(st.tuples(*[st.integers(1, 23)] * 4), st.integers(1, 9), st.sampled_from(["B", "f"]))
def test_any_size_and_channels_follow_the_formula(instruction_set, sizes, channels, dtype):
    image = samples.noise(*sizes[:2], channels, dtype=dtype)
    before = native.instruction_set()
    try:
        native.use_instruction_set(instruction_set)
        with tf.Graph().as_default(), tf.Session() as sess:
            (found,) = sess.run(tf.image.resize_bilinear(image[None], sizes[2:]))
    finally:
        native.use_instruction_set(before)
    expected = blended(blended(image.astype("f"), 1, sizes[3]), 0, sizes[2])
    np.testing.assert_array_equal(found, expected, strict=True)
