import json
import subprocess
import sys
import venv
from pathlib import Path
from xml.etree import ElementTree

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


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_a_peer_that_is_not_installed_is_skipped_with_a_line(tmp_path):
    venv.create(tmp_path / "empty")
    report = run(
        *("benchmarks", "--workloads", "decoded-once", "--contenders", "ffcv"),
        *("--vision-python", tmp_path / "empty/bin/python"),
        *("--scratch", tmp_path / "scratch", "--out", tmp_path),
    )
    assert "**Skipped:** ffcv, which is not installed." in report


def turn(*rates):
    epochs = [{"samples": 1200, "seconds": 1200 / rate, "cpu": 1} for rate in rates]
    return [[{"epochs": epochs, "first_batch": 0.1, "memory": 1e8}]]


def saved(folder, turns, **more):
    results = {"processor": "<A>", "threads": 2, "rounds": 1, "failed": [], "turns": turns}
    (folder / "results.json").write_text(json.dumps(results | more))
    return folder / "results.json"


def test_a_peer_is_credited_with_its_better_epoch(tmp_path):
    turns = {"feedline": turn(300, 400, 1200), "tf.data": turn(100, 200), "pool": turn(150)}
    path = saved(tmp_path, {"imagenet": turns})
    table = run("benchmarks.report", path)
    assert "| `imagenet` | tf.data | 200 ±0% | 1.50x | 2.00x | 3.00x |" in table
    chart = ElementTree.fromstring(run("benchmarks.chart", path))
    assert [text for text in chart.itertext() if text.isdigit()] == ["600", "300", "200", "150"]


def test_each_target_gets_its_ratio_and_a_verdict(tmp_path):
    turns = {
        "deit": {"feedline-no-seek": turn(1600), "timm": turn(200), "albumentations": turn(400)},
        "script": {"feedline-in-pytorch": turn(400, 1200), "pytorch": turn(100)},
    }
    path = saved(tmp_path, turns, gil={"deit, first epoch": [0.031]})
    table = run("benchmarks.report", path)
    assert "| 1,600 ±0% | albumentations | 400 ±0% | **4.00x** | 3.5x, met | 100 | 3.1% |" in table
    assert "| 400 ±0% | pytorch | 100 ±0% | **4.00x** | 5x, missed | 100 |  |" in table
    texts = set(ElementTree.fromstring(run("benchmarks.chart", path)).itertext())
    assert {"deit", "script", "Albumentations", "1,600"} <= texts
