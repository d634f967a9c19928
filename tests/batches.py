"""Small datasets, and exact comparison of batches."""

import io

import numpy as np
import PIL
import pytest
from PIL import Image

import feedline as fl
from feedline.run.sizing import PLANNING, RENDERING, Sizer

needs_pillow_13 = pytest.mark.skipif(
    int(PIL.__version__.partition(".")[0]) < 13, reason="older ones never resample down first"
)


def picture(seed, height, width, channels=3):
    """Smooth colour with some noise, so that both resampling and JPEG have work to do."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(x / rng.uniform(2, 9) + y / rng.uniform(2, 9)) for _ in range(channels)]
    noise = rng.normal(0, 12, (height, width, channels))
    return np.clip(np.stack(waves, -1) * 110 + 128 + noise, 0, 255).astype(np.uint8)


def encoded(array, format="JPEG", **options):
    buffer = io.BytesIO()
    Image.fromarray(array).save(buffer, format, **options)
    return buffer.getvalue()


def jpegs(count):
    images = [encoded(picture(i, 20 + i * 7 % 30, 24 + i * 11 % 40)) for i in range(count)]
    return fl.from_arrays(image=images, label=np.arange(count))


def numbers(count):
    return fl.from_arrays(x=np.arange(count))


def marked(sample, epoch):
    """It lies here because a worker process cannot import a test's own module."""
    return sample | {"label": sample["label"] + 100 * epoch}


def xs(items):
    """The `x` of samples, or of batches."""
    return [np.asarray(item["x"]).tolist() for item in items]


def one(image, *ops, **fields):
    """The sample that results from one image."""
    columns = {name: [value] for name, value in fields.items()}
    return fl.from_arrays(image=[image], **columns).map(*ops)[0]


def many(image, count, *ops):
    """The results of so many draws on one image."""
    return fl.from_arrays(image=[image] * count).map(*ops).batch(count)[0]["image"]


def frozen(value):
    """A value that equals another only if dtypes, shapes and bytes all do."""
    if isinstance(value, dict):
        return {name: frozen(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, str | bytes | int | float | None):
        return value
    return [frozen(item) for item in value]


def epochs(dataset, count=1, **options):
    with dataset.loader(**{"seed": 0} | options) as loader:
        return [frozen(batch) for _ in range(count) for batch in loader]


def sized(patch, rendered, planned=None):
    """Makes every task take this many samples, whatever has been measured."""
    sizes = {RENDERING: rendered, PLANNING: planned or rendered}
    size = property(lambda sizer: sizes[sizer._target], lambda *_: None)
    patch.setattr(Sizer, "size", size, raising=False)
