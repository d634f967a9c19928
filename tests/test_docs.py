"""Runs the Python blocks of each page, in order, beside a small folder of photos."""

import re
from pathlib import Path

import pytest
from batches import encoded, picture

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(p.read_text())
]
LARGE = {"pytorch.md"}


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, id=p.name, marks=[pytest.mark.large] * (p.name in LARGE)) for p in PAGES],
)
def test_the_code_on_the_page_runs(page, tmp_path, monkeypatch):
    for i in range(48):
        path = tmp_path / "photos" / ("cat", "dog")[i % 2] / f"{i}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(picture(i, 70 + i, 110 - i)))
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # So that tracebacks give the line.
        exec(compile(padding + block[1], str(page), "exec"), names)
    assert "feedline" in repr([getattr(value, "__name__", "") for value in names.values()])
