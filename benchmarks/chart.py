"""A bar chart of the main workloads: `python -m benchmarks.chart results.json > chart.svg`."""

import json
import sys
from html import escape
from pathlib import Path
from statistics import median
from typing import Any

from .report import ALL, FIRST, LATER, best, rates

PANELS = (
    ("deit", "simclr", "dino"),
    ("detect", "segment", "png"),
    ("imagenet", "tar", "parquet"),
    ("script", "records", "csv"),
)
OURS = (
    ("feedline", LATER, "Feedline, later epochs", "#0b5fa5"),
    ("feedline", FIRST, "Feedline, first epoch", "#4a9bd8"),
    ("feedline-no-seek", ALL, "Feedline, no seek index", "#4a9bd8"),
    ("feedline-in-pytorch", FIRST, "Feedline, first epoch", "#4a9bd8"),
)
PEERS = {
    "tf.data": "tf.data",
    "queues": "TF queue runners",
    "pool": "Thread pool, OpenCV",
    "dali": "DALI on the CPU",
    "ffcv": "FFCV",
    "turboloader": "TurboLoader",
    "dataloader": "PyTorch DataLoader",
    "pytorch": "PyTorch DataLoader",
    "timm": "timm",
    "torchvision": "torchvision on Pillow",
    "albumentations": "Albumentations",
    "webdataset": "webdataset",
    "datasets": "Hugging Face datasets",
}
WIDTH, LABEL, BAR, ROW = 350, 150, 120, 20


def _bars(contenders: dict) -> list[tuple[str, float, str]]:
    peers = [
        (label, median(best(contenders[name])), "#9aa3ad")
        for name, label in PEERS.items()
        if name in contenders
    ]
    ours = [
        (label, median(rates(contenders[name], part)), colour)
        for name, part, label, colour in OURS
        if name in contenders
    ]
    return ours + sorted(peers, key=lambda bar: -bar[1])


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def svg(results: dict[str, Any]) -> str:
    title = f"Samples a second on {results['threads']} threads, {results['processor']}"
    parts = [_text(10, 20, title, 'font-size="14"')]
    top = 50
    for names in PANELS:
        panels = {name: _bars(results["turns"][name]) for name in names if name in results["turns"]}
        for column, (name, bars) in enumerate(panels.items()):
            left = column * WIDTH + LABEL
            parts.append(_text(left, top, name, 'font-weight="bold"'))
            for row, (label, value, colour) in enumerate(bars, 1):
                y, length = top + row * ROW, BAR * value / max(bar[1] for bar in bars)
                parts += [
                    _text(left - 6, y, label, 'text-anchor="end"'),
                    f'<path d="M{left} {y - 12}h{length:.1f}v15H{left}z" fill="{colour}"/>',
                    _text(left + length + 5, y, f"{value:,.0f}"),
                ]
        top += max((ROW * (len(bars) + 2) for bars in panels.values()), default=0)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {3 * WIDTH + 10} {top - ROW}" '
            'font-family="sans-serif" font-size="12" fill="#1f2328">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    print(svg(json.loads(Path(sys.argv[1]).read_text())), end="")
