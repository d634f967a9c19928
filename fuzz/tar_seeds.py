"""Writes the tar target's seeds into the folder given: `python tar_seeds.py FOLDER`."""

import sys
import tarfile
from pathlib import Path


def entry(format, name, type=tarfile.REGTYPE, size=0, **attributes):
    info = tarfile.TarInfo(name)
    info.type, info.size = type, size
    for attribute, value in attributes.items():
        setattr(info, attribute, value)
    return info.tobuf(format) + b"x" * (-(-min(size, 1024) // 512) * 512)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    long = "d" * 90 + "/" + "é" * 20
    for format in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        extended = format != tarfile.USTAR_FORMAT
        seeds = [
            entry(format, "a/", tarfile.DIRTYPE) + entry(format, long, size=3),
            entry(format, "b", tarfile.SYMTYPE, linkname=long if extended else "a"),
            entry(format, "c", tarfile.GNUTYPE_SPARSE, pax_headers={"GNU.sparse.name": "d"}),
            entry(format, "e", size=9 << 30 if extended else 600),
        ]
        for number, seed in enumerate(seeds):
            (folder / f"tar-{format}-{number}").write_bytes(seed + bytes(1024))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
