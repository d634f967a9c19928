"""Writes the seek index target's seeds into the folder given: `python seek_seeds.py FOLDER`."""

import struct
import sys
import tempfile
from pathlib import Path

import jpeg_seeds

FIXTURE = Path(__file__).resolve().parents[1] / "tests" / "images" / "seek-v1"


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (stored,) = (path.read_bytes() for path in FIXTURE.glob("*.seek"))
    with tempfile.TemporaryDirectory() as photos:
        jpeg_seeds.main(Path(photos))
        for path in [FIXTURE / "photo.jpg", *Path(photos).iterdir()]:
            photo = path.read_bytes()
            choices = photo[-jpeg_seeds.CHOICE_BYTES :]
            seed = struct.pack("<H", len(photo)) + photo + stored + choices
            (folder / f"seek-{path.stem}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
