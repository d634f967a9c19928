"""Writes the PNG target's seeds into the folder given: `python png_seeds.py FOLDER`."""

import itertools
import struct
import sys
import zlib
from pathlib import Path

import numpy as np

CHOICE_BYTES = 96  # After the last chunk. png_fuzz.cpp reads its options and windows from them.
KINDS = [(2, 8, 3), (4, 8, 2), (6, 8, 4), *itertools.product([0, 3], [1, 2, 4, 8], [1])]
METADATA = [(b"gAMA", bytes(4)), (b"tEXt", b"Title\0a"), (b"iTXt", b"exi\0"), (b"eXIg", b"MM")]


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    cases = itertools.product(KINDS, [(1, 1), (5, 40), (70, 9)], [False, True])
    for number, ((colour_type, depth, samples), (height, width), keyed) in enumerate(cases):
        rows = rng.integers(0, 256, (height, 1 + (width * samples * depth + 7) // 8), np.uint8)
        rows[:, 0] %= 5
        chunks = [(b"IHDR", struct.pack(">IIBBxxx", width, height, depth, colour_type))]
        chunks += [(b"PLTE", rng.bytes(3 << depth))] * (colour_type == 3)
        chunks += [(b"tRNS", bytes(2 * samples))] * (keyed and samples % 2)
        chunks += [(b"IDAT", part.tobytes()) for part in np.array_split(rows.ravel(), 2)]
        chunks += [METADATA[number % len(METADATA)], (b"IEND", b"")]
        file = b"\x89PNG\r\n\x1a\n" + b"".join(itertools.starmap(chunk, chunks))
        (folder / f"png-{number}").write_bytes(file + rng.bytes(CHOICE_BYTES))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
