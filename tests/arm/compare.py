"""Checks that the NEON kernels, under QEMU, give the same bytes as this machine's kernels.

Needs CMake, Ninja, and Debian's g++-aarch64-linux-gnu and qemu-user. The other tests compare this
machine's kernels with Pillow.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "arm"
CROSS = [
    "-DCMAKE_SYSTEM_NAME=Linux",
    "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
    "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++",
    "-DCMAKE_EXE_LINKER_FLAGS=-static",
]


def build(name: str, *options: str) -> Path:
    folder = BUILD / name
    configure = ["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "-DFEEDLINE_DRIVER=ON"]
    subprocess.run([*configure, *options], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", folder, "--", "--quiet"], check=True)
    return folder / "driver"


def write_jpegs() -> list[str]:
    """Every sampling: smooth, noisy, turned, and with restart markers."""
    rng = np.random.default_rng(0)
    smooth = Image.fromarray(rng.integers(0, 256, (9, 12, 3), np.uint8)).resize((421, 333))
    noisy = Image.fromarray(rng.integers(0, 256, (97, 150, 3), np.uint8))
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    kinds = {
        "smooth": (smooth, {"quality": 75}),
        "noisy": (noisy, {"quality": 100, "optimize": True}),
        "turned": (noisy, {"quality": 30, "exif": turned}),
        "restarts": (smooth, {"quality": 95, "restart_marker_blocks": 7}),
    }
    names = []
    for kind, (image, options) in kinds.items():
        for sampling in ("grey", "4:4:4", "4:2:2", "4:2:0"):
            names.append(f"{kind}-{sampling.replace(':', '')}.jpg")
            if sampling == "grey":
                image.convert("L").save(BUILD / names[-1], **options)
            else:
                image.save(BUILD / names[-1], subsampling=sampling, **options)
    return names


def digests(*command: str | Path) -> list[str]:
    return subprocess.check_output(command, cwd=BUILD, text=True).splitlines()


def main() -> None:
    host, arm = build("host"), build("aarch64", *CROSS)
    jpegs = write_jpegs()
    expected = digests(host, "fastest", *jpegs)
    wrong = [
        f"{isa}: {own.partition(':')[0]}"
        for isa in ("neon", "portable")
        for own, other in zip(digests("qemu-aarch64", arm, isa, *jpegs), expected, strict=True)
        if own != other
    ]
    if wrong:
        sys.exit("\n".join([f"{len(wrong)} outputs differ on Arm. The first are:", *wrong[:20]]))
    print(f"All {len(expected):,} outputs are the same on Arm, with NEON and without.")


if __name__ == "__main__":
    main()
