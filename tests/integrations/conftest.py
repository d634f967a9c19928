import os

import numpy as np
import pytest
from PIL import Image

os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")  # Read when JAX is first imported.


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """48 noisy JPEGs in two class folders, which their colour tells apart."""
    root = tmp_path_factory.mktemp("photos")
    rng = np.random.default_rng(0)
    for name, tint in [("red", (120, 0, 0)), ("blue", (0, 0, 120))]:
        (root / name).mkdir()
        for i in range(24):
            pixels = rng.integers(0, 128, (*rng.integers(48, 80, 2), 3)) + tint
            Image.fromarray(pixels.astype(np.uint8)).save(root / name / f"{i}.jpg")
    return root
