from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from feedline.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs `feedline` in `tmp_path`. An exception that would show a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as caught:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=caught.value.code, out=out, err=err)

    return run


@pytest.fixture
def photo(tmp_path):
    """Saves an image that differs from every other, and returns its path."""
    rng = np.random.default_rng(0)

    def photo(name, size=(48, 40), mode="RGB", **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 256, (size[1], size[0], 3), np.uint8)
        Image.fromarray(pixels).convert(mode).save(path, **options)
        return path

    return photo
