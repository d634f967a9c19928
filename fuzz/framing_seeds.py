"""Writes the framing target's seeds into the folder given: `python framing_seeds.py FOLDER`."""

import random
import sys
from pathlib import Path

from feedline.records.tfrecord import RecordWriter


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)
    # The long ones reach both block sizes of the hardware checksum.
    for number, sizes in enumerate([[0], [3], [0, 1, 7, 8, 9], [20] * 10, [400, 5], [3500]]):
        writer = RecordWriter((folder / f"records-{number}").open("wb"))
        for size in sizes:
            writer.write(rng.randbytes(size))
        writer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
