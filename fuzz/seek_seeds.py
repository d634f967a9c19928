"""Writes the seek index target's seeds into the folder given: `python seek_seeds.py FOLDER`."""

import struct
import sys
import tempfile
from pathlib import Path

import jpeg_seeds

FIXTURE = Path(__file__).resolve().parents[1] / "tests" / "images" / "seek-v1"


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    indexes = sorted(FIXTURE.glob("*.seek"))
    with tempfile.TemporaryDirectory() as photos:
        jpeg_seeds.main(Path(photos))
        pairs = [(FIXTURE / "photo.jpg", index) for index in indexes]
        pairs += [(path, indexes[0]) for path in Path(photos).iterdir()]
        for path, index in pairs:
            photo = path.read_bytes()
            choices = photo[-jpeg_seeds.CHOICE_BYTES :]
            seed = struct.pack("<H", len(photo)) + photo + index.read_bytes() + choices
            (folder / f"{path.stem}-{index.stem}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
