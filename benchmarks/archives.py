"""Time and memory at the limits of tar, zip and Parquet files, each in a fresh process.

It needs about 2.5 GB in the temporary folder. The memory figures need Linux.

Usage: python benchmarks/archives.py [tar] [parquet] [zip]
"""

import io
import os
import struct
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

TAR_MEMBERS, TAR_SECONDS = 100_000, 1
PARQUET_BYTES, PARQUET_MB = 2_000_000_000, 500
ZIP_BYTES, ZIP_SECONDS, ZIP_MB = 4_000_000_000, 1, 500

MEASURED = """
import re, sys, time
import feedline as fl
from feedline.sources.archives.api import parquet, webdataset

path, start = sys.argv[1], time.perf_counter()
{}
seconds = time.perf_counter() - start
print(seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""

STREAM = """
photos = parquet(path).map(fl.Decode(), fl.RandomResizedCrop(224)).batch(64)
with photos.loader(threads=2, seek_cache=0) as loader:
    assert sum(len(batch["key"]) for batch in loader) == len(parquet(path))
"""

REFUSE = """
import resource
photos = fl.image_folder(path, labels=None)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 10**9,) * 2)
try:
    photos[0]
except fl.SampleError as error:
    assert "past the" in error.reason, error
else:
    sys.exit("It was not refused.")
"""


def measure(code: str, path: Path) -> tuple[float, float]:
    """Seconds after the imports, and peak megabytes. No index is cached yet."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", MEASURED.format(code), path]
        output = subprocess.check_output(command, env=os.environ | {"FEEDLINE_CACHE": cache})
    seconds, kibibytes = map(float, output.split())
    return seconds, kibibytes * 1024 / 1e6


def tar(folder: Path) -> bool:
    """The `.jpg` members are larger than a read, and are holes, so that the file needs no room."""
    path, missed = folder / "a.tar", False
    for members in (TAR_MEMBERS, 10 * TAR_MEMBERS):
        with open(path, "wb") as file:
            for number in range(members):
                info = tarfile.TarInfo(f"n{number // 2:08}.{('jpg', 'cls')[number % 2]}")
                info.size = (6656, 1)[number % 2]  # So that a sample fills two pages of 4 KiB.
                file.write(info.tobuf(tarfile.GNU_FORMAT) + b"1")
                file.seek(-(-info.size // 512) * 512 - 1, os.SEEK_CUR)
            file.write(bytes(1024))
        code = f"assert len(webdataset(path)) == {members // 2}"
        (seconds, megabytes), target = measure(code, path), TAR_SECONDS * members / TAR_MEMBERS
        missed |= seconds > target
        print(
            f"tar of {members:,} members: {seconds:.2f} s (target {target:.0f}), {megabytes:.0f} MB"
        )
    return missed


def parquet(folder: Path) -> bool:
    """pyarrow ends a page only between batches of values, which by default are 1,024."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    from PIL import Image

    Image.effect_noise((500, 375), 40).convert("RGB").save(photo := io.BytesIO(), "JPEG")
    count = -(-PARQUET_BYTES // photo.tell())
    table = pa.table({"image": [photo.getvalue() + b"%d" % number for number in range(count)]})
    path, missed = folder / "a.parquet", False
    for page in (100, 1024):
        pq.write_table(table, path, row_group_size=count, write_batch_size=page)
        assert pq.read_metadata(path).num_row_groups == 1
        seconds, megabytes = measure(STREAM, path)
        missed |= megabytes > PARQUET_MB
        print(
            f"one row group of {path.stat().st_size / 1e9:.1f} GB, {page:,} photos a page: "
            f"{megabytes:.0f} MB (target {PARQUET_MB}), {count / seconds:,.0f} photos a second"
        )
    return missed


def zipped(folder: Path) -> bool:
    """A member of zeros, whose directory states its size, or else just under the limit."""
    path, missed, piece = folder / "a.zip", False, bytes(ZIP_BYTES // 400)
    archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("a.jpg", "w", force_zip64=True) as member:
        for _ in range(400):
            member.write(piece)
    data = path.read_bytes()
    for stated in (ZIP_BYTES, (1 << 28) - 1):
        path.write_bytes(data.replace(struct.pack("<Q", ZIP_BYTES), struct.pack("<Q", stated)))
        seconds, megabytes = measure(REFUSE, path)
        missed |= seconds > ZIP_SECONDS or megabytes > ZIP_MB
        print(
            f"zip member of {ZIP_BYTES / 1e9:.0f} GB that states {stated:,} bytes: refused in "
            f"{seconds:.2f} s (target {ZIP_SECONDS}), {megabytes:.0f} MB (target {ZIP_MB})"
        )
    return missed


def main() -> None:
    parts, missed = {"tar": tar, "parquet": parquet, "zip": zipped}, False
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            missed |= parts[name](Path(folder))
    sys.exit(missed)


if __name__ == "__main__":
    main()
