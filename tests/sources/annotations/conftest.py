from pathlib import Path

import fsspec
import numpy as np
import pytest
from PIL import Image


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photo():
    """Saves a black photo with a white `box`. Both are as seen after the EXIF `orientation`."""
    undo = {3: Image.Transpose.ROTATE_180, 6: Image.Transpose.ROTATE_90}

    def photo(name, size=(64, 48), box=(0, 0, 0, 0), orientation=1):
        pixels = np.zeros((size[1], size[0], 3), np.uint8)
        pixels[box[1] : box[3], box[0] : box[2]] = 255
        image, exif = Image.fromarray(pixels), Image.Exif()
        exif[274] = orientation
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        (image.transpose(undo[orientation]) if orientation > 1 else image).save(name, exif=exif)
        return name

    return photo


@pytest.fixture
def white():
    """The box around an image's white pixels."""

    def white(image):
        rows, columns = np.nonzero(image[..., 0] > 127)
        return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]

    return white


@pytest.fixture
def upload(tmp_path):
    """Copies the test's folder to a URL."""
    memory = fsspec.filesystem("memory")

    def upload():
        for path in filter(Path.is_file, Path().rglob("*")):
            memory.pipe(f"/{tmp_path.name}/{path}", path.read_bytes())
        return f"memory://{tmp_path.name}"

    yield upload
    if memory.exists(f"/{tmp_path.name}"):
        memory.rm(f"/{tmp_path.name}", recursive=True)
