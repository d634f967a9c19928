import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]


def run(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_the_benchmark_runs_on_any_folder_of_photos(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.linear_gradient("L").convert("RGB").resize((64, 48)).save(tmp_path / "photos" / "a.JPG")
    (tmp_path / "photos" / "b.jpg").write_text("not a photo")
    run(
        *("benchmarks", "--workloads", "batch-8", "--contenders", "feedline"),
        *("--rounds", 1, "--seconds", 0, "--photos", tmp_path / "photos"),
        *("--scratch", tmp_path / "scratch", "--out", tmp_path),
    )
    [[turn]] = json.loads((tmp_path / "results.json").read_text())["turns"]["batch-8"]["feedline"]
    assert [epoch["samples"] for epoch in turn["epochs"]] == [256] * 4


def test_a_peer_is_credited_with_its_better_epoch(tmp_path):
    def turn(*rates):
        epochs = [{"samples": 1200, "seconds": 1200 / rate, "cpu": 1} for rate in rates]
        return [[{"epochs": epochs, "first_batch": 0.1, "memory": 1e8}]]

    turns = {"feedline": turn(300, 400, 1200), "tf.data": turn(100, 200), "pool": turn(150)}
    results = {
        "processor": "<A>",
        "threads": 2,
        "rounds": 1,
        "failed": [],
        "turns": {"crop": turns},
    }
    (tmp_path / "results.json").write_text(json.dumps(results))
    table = run("benchmarks.report", tmp_path / "results.json")
    assert "| `crop` | tf.data | 200 ±0% | 1.50x | 2.00x | 3.00x |" in table
    chart = ElementTree.fromstring(run("benchmarks.chart", tmp_path / "results.json"))
    assert [text for text in chart.itertext() if text.isdigit()] == ["600", "300", "200", "150"]


def test_wrong_output_is_refused(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.worker import check
    from benchmarks.workloads import Job

    job = Job("cifar", "", 2, 2, 1, {}, 0, 0)
    good = np.random.default_rng(0).random((2, 32, 32, 3), np.float32)
    check(job, good, [0, 1])
    for bad in (good * 255, good / 255, good[:, :16], good[:1], good.astype(np.float64)):
        with pytest.raises(ValueError):
            check(job, bad, [0, 1])
