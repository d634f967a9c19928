"""Fuzzes the native parsers under AddressSanitizer and UBSan. Needs clang, CMake and Ninja.

    python fuzz/run.py            every target briefly, then the ThreadSanitizer checks (for CI)
    python fuzz/run.py 900        the same, with 15 minutes for each target
    python fuzz/run.py 900 jpeg   one target

A target is NAME_fuzz.cpp, with NAME_seeds.py to write its seeds into a folder. NAME_threads.cpp,
where there is one, runs on those seeds under ThreadSanitizer. What the fuzzer learns is kept in
build/fuzz/corpus for the next run, and an input that fails is saved in build/fuzz/findings.
"""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build" / "fuzz"
TARGETS = sorted(path.name.removesuffix("_fuzz.cpp") for path in HERE.glob("*_fuzz.cpp"))

# Older sanitizers crash at start under the wide address randomisation of newer Linux kernels.
LAUNCHER = ["setarch", platform.machine(), "-R"] if sys.platform == "linux" else []


def run(*command):
    if status := subprocess.run(command, check=False).returncode:
        sys.exit(f"{' '.join(map(str, command))} failed with status {status}")


def folder(*parts):
    path = BUILD.joinpath(*parts)
    path.mkdir(parents=True, exist_ok=True)
    return path


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("seconds", nargs="?", type=int, default=5, help="for each target")
    parser.add_argument("target", nargs="?", choices=TARGETS)
    options = parser.parse_args()
    names = [options.target] if options.target else TARGETS
    threaded = [name for name in TARGETS if (HERE / f"{name}_threads.cpp").exists()]
    threaded = [] if options.target else threaded

    compiler = os.environ.get("CLANG", "clang++")
    run("cmake", "-S", HERE, "-B", BUILD, "-G", "Ninja", f"-DCMAKE_CXX_COMPILER={compiler}")
    programs = [f"{name}_fuzz" for name in names] + [f"{name}_threads" for name in threaded]
    run("cmake", "--build", BUILD, "--target", *programs)
    for name in names:
        run(sys.executable, HERE / f"{name}_seeds.py", folder("seeds", name))
        run(
            *LAUNCHER,
            BUILD / f"{name}_fuzz",
            f"-max_total_time={max(options.seconds, 1)}",
            "-timeout=20",
            "-verbosity=0",
            "-print_final_stats=1",
            f"-artifact_prefix={folder('findings')}/{name}-",
            folder("corpus", name),
            folder("seeds", name),
        )
    for name in threaded:
        run(*LAUNCHER, BUILD / f"{name}_threads", *sorted(folder("seeds", name).iterdir()))


if __name__ == "__main__":
    main()
