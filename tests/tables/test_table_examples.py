import runpy
import struct
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs an example. Gives its names and what it printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        names = runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return names, capsys.readouterr().out

    return run


def test_cifar10_gives_crops_of_the_padded_pictures(run, tmp_path):
    records = np.random.default_rng(0).integers(0, 256, (10, 3073), np.uint8)
    records[:, 0] = range(10)
    records.tofile(path := tmp_path / "data_batch_1.bin")
    names, output = run("cifar10.py", path)
    assert output.startswith("(10, 32, 32, 3) float32")
    (batch,) = names["pipeline"](path)
    assert batch["label"].dtype == np.int64
    for image, label in zip(batch["image"], batch["label"], strict=True):
        picture = records[label, 1:].reshape(3, 32, 32).transpose(1, 2, 0)
        padded = np.pad(picture, ((4, 4), (4, 4), (0, 0))) / 255
        crops = [padded[y : y + 32, x : x + 32] for y in range(9) for x in range(9)]
        assert any(np.allclose(image, crop[:, ::step]) for crop in crops for step in (1, -1))


def test_mnist_keeps_each_image_with_its_label(run, tmp_path):
    labels = np.arange(200, dtype=np.uint8) % 10
    paths = tmp_path / "images", tmp_path / "labels"
    paths[0].write_bytes(struct.pack(">4i", 0x803, 200, 28, 28) + labels.repeat(784).tobytes())
    paths[1].write_bytes(struct.pack(">2i", 0x801, 200) + labels.tobytes())
    names, output = run("mnist.py", *paths)
    assert output == "(100, 28, 28, 1) float32 (100, 10)\n" * 2
    for batch in names["pipeline"](*paths):
        assert np.allclose(batch["image"][:, 5, 5, 0] * 255, batch["label"].argmax(1))


def test_csv_table_splits_the_rows(run, tmp_path):
    (path := tmp_path / "t.csv").write_text("a,y,b\n" + "".join(f"{n},{n},\n" for n in range(40)))
    names, output = run("csv_table.py", path, "y", "a", "b")
    assert output.startswith("train (32, 2) float32")
    (train,), (test,) = names["pipelines"](path, "y", "a", "b")
    assert sorted([*train["label"], *test["label"]]) == list(range(40))
    assert test["x"].tolist() == [[label, 0] for label in test["label"]]
