"""JPEGs of every kind that the native decoder takes, damaged ones, and a check of windows."""

import numpy as np
from hypothesis import strategies as st
from images.helpers import cut, decode, encode, scene, view

SAMPLINGS = ["grey", "4:4:4", "4:2:2", "4:2:0"]


def jpeg(pixels, sampling="4:2:0", **options):
    if sampling == "grey":
        return encode(pixels[..., 0], **options)
    return encode(pixels, subsampling=sampling, **options)


@st.composite
def jpegs(draw):
    size = draw(st.integers(1, 90)), draw(st.integers(5, 200))
    pixels = scene(*size, draw(st.integers(0, 99)), noise=draw(st.sampled_from([0, 20, 150])))
    return jpeg(
        pixels,
        draw(st.sampled_from(SAMPLINGS)),
        quality=draw(st.sampled_from([1, 10, 50, 75, 90, 100])),
        # Pillow's buffer for optimised files is too small for pure noise.
        optimize=draw(st.booleans()) and pixels.size < 30_000,
        restart_marker_blocks=draw(st.sampled_from([0, 0, 0, 1, 3, 8, 25])),
        orientation=draw(st.none() | st.integers(1, 8)),
    )


def check_windows(files, expected, chosen, cache=None, **decoding):
    out, done = decode(files, [view(window) for window in chosen], cache=cache, **decoding)
    assert not done.errors
    for got, pixels, window in zip(out, expected, chosen, strict=True):
        assert np.array_equal(got, cut(pixels, window)), window
    return done


def mutated(rng, file):
    data = bytearray(file)
    scan = file.index(b"\xff\xda")
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(scan if rng.random() < 0.5 else 2, len(data))
        change = rng.choice(["flip", "set", "drop", "add"], p=[0.5, 0.3, 0.1, 0.1])
        new = {"flip": [data[at] ^ 1 << rng.integers(8)], "drop": []}.get(change)
        data[at : at + (change != "add")] = [rng.integers(256)] if new is None else new
    return bytes(data)
