"""Writes the JPEG target's seeds into the folder given: `python jpeg_seeds.py FOLDER`."""

import itertools
import sys
from pathlib import Path

import numpy as np
from PIL import Image

CHOICE_BYTES = 96  # After the end marker. jpeg_check.h reads its views and style from them.


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    kinds = itertools.product([None, 0, 1, 2], [(5, 7), (40, 33), (50, 150)], [0, 1, 4], [0, 1])
    for number, (sampling, (height, width), restart, optimize) in enumerate(kinds):
        coarse = Image.fromarray(rng.integers(0, 256, (height // 5, width // 5, 3), np.uint8))
        image = coarse.resize((width, height)).convert("L" if sampling is None else "RGB")
        exif = Image.Exif()
        exif[0x112] = int(rng.integers(1, 9))
        path = folder / f"jpeg-{number}"
        image.save(
            path,
            "JPEG",
            quality=int(rng.choice([5, 50, 90] if width > 100 else [75, 100])),
            subsampling=sampling or 0,
            restart_marker_blocks=restart,
            optimize=optimize,
            exif=exif.tobytes() if number % 3 == 0 else b"",
            xmp=b'<x tiff:Orientation="6"/>' if number % 7 == 0 else b"",
        )
        path.write_bytes(path.read_bytes() + rng.bytes(CHOICE_BYTES))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
