"""Runs the Python blocks of each page, in order, beside the data that the pages name."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import packages
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from batches import encoded, picture

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)]+)\)")
PAGES = [
    p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(p.read_text())
]
LARGE = {"pytorch.md"}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """48 photos with a mask and a box each, in every format."""
    top = tmp_path_factory.mktemp("samples")
    categories = [{"id": 17, "name": "cat"}, {"id": 18, "name": "dog"}]
    coco = {"images": [], "annotations": [], "categories": categories}
    files = {"boxes.csv": b"file,class,xmin,ymin,xmax,ymax\n"}
    shards, rows = [[], []], []
    for i in range(48):
        label, pixels = i % 2, picture(i, 70 + i, 110 - i)
        name, photo = categories[label]["name"], encoded(pixels)
        files[f"photos/{name}/{i}.jpg"] = files[f"clean/{name}/{i}.jpg"] = photo
        files[f"masks/{name}/{i}_mask.png"] = encoded(pixels[..., 0] // np.uint8(64), "PNG")
        files[f"labels/{name}/{i}.txt"] = b"%d 0.5 0.5 0.5 0.5\n" % label
        files["boxes.csv"] += f"{name}/{i}.jpg,{name},10,20,40,60\n".encode()
        coco["images"].append({"id": i, "file_name": f"{name}/{i}.jpg"})
        box = {"image_id": i, "category_id": 17 + label, "bbox": [10, 20, 30, 40]}
        coco["annotations"].append(box)
        members = {"jpg": photo, "cls": b"%d" % label, "json": b'{"year": 2020}'}
        shards[i // 24] += [(f"{i}.{extension}", data) for extension, data in members.items()]
        rows.append({"img": {"bytes": photo, "path": None}, "label": label, "tags": [1] * i})
    files["instances.json"] = json.dumps(coco).encode()
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(content)
    for number, members in enumerate(shards):
        packages.tar(top / f"train-{number:03}.tar", members)
    shutil.make_archive(top / "pets", "zip", top, "photos")
    pq.write_table(pa.Table.from_pylist(rows), top / "pets.parquet")
    return top


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, id=p.name, marks=[pytest.mark.large] * (p.name in LARGE)) for p in PAGES],
)
def test_the_code_on_the_page_runs(page, samples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "page"))
    text, names = page.read_text(), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # So that tracebacks give the line.
        exec(compile(padding + block[1], str(page), "exec"), names)
    assert "feedline" in repr([getattr(value, "__name__", "") for value in names.values()])


@pytest.mark.parametrize("page", ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"])
def test_the_links_outside_the_site_lead_somewhere(page):
    """MkDocs checks those inside it."""
    for path, _, anchor in (
        link.partition("#") for link in LINK.findall((ROOT / page).read_text())
    ):
        assert (ROOT / path).exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", (ROOT / path).read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
