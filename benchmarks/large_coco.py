"""Time to open a large COCO file, and the memory that stays resident afterwards.

The file is made up, in the proportions of COCO's train2017: 118,000 images, 860,000 objects with
polygons, and half a gigabyte. A scale of 10 needs 5 GB of disk and 10 GB of memory.

Usage: python benchmarks/large_coco.py [--scales 1 10]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

IMAGES, OBJECTS = 118_000, 860_000
TARGET_SECONDS, TARGET_MB = 5, 150

OPEN = """
import os, resource, subprocess, sys, time

start = time.perf_counter()
import feedline as fl

dataset = fl.coco(sys.argv[1], os.path.dirname(sys.argv[1]))
seconds = time.perf_counter() - start
assert len(dataset) == int(sys.argv[2])
resident = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) * 1024
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(seconds, resident / 1e6, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


def write_coco(path: Path, images: int, objects: int) -> None:
    rng = random.Random(0)

    def numbers(count: int) -> str:
        return json.dumps([round(rng.uniform(0, 320), 2) for _ in range(count)])

    polygons = [numbers(2 * rng.randint(5, 50)) for _ in range(1000)]
    boxes = [numbers(4) for _ in range(1000)]
    ids = rng.sample(range(5 * images), images)
    with open(path, "w") as file:
        file.write('{"images": [')
        for n, number in enumerate(ids):
            name = f"{number:012}.jpg"
            file.write(
                f'{", " * (n > 0)}{{"license": 3, "file_name": "{name}", "height": 480, '
                f'"width": 640, "coco_url": "http://example.com/train2017/{name}", '
                f'"date_captured": "2013-11-14 11:18:45", "id": {number}}}'
            )
        file.write('], "annotations": [')
        for n in range(objects):
            file.write(
                f'{", " * (n > 0)}{{"segmentation": [{rng.choice(polygons)}], "area": 702.10575, '
                f'"iscrowd": {int(n % 100 == 0)}, "image_id": {rng.choice(ids)}, "bbox": '
                f'{rng.choice(boxes)}, "category_id": {rng.randint(1, 80)}, "id": {n}}}'
            )
        categories = [{"id": n, "name": f"class {n}"} for n in range(1, 81)]
        file.write(f'], "categories": {json.dumps(categories)}}}')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scales", type=float, nargs="+", default=[1, 10])
    missed = False
    for scale in parser.parse_args().scales:
        images, objects, share = int(scale * IMAGES), int(scale * OBJECTS), max(scale, 1)
        with tempfile.TemporaryDirectory() as folder:
            write_coco(path := Path(folder, "instances.json"), images, objects)
            size = path.stat().st_size / 1e6
            output = subprocess.check_output([sys.executable, "-c", OPEN, path, str(images)])
        seconds, resident, peak = map(float, output.split())
        missed |= seconds > share * TARGET_SECONDS or resident > share * TARGET_MB
        print(
            f"{objects:>10,} objects in {size:5,.0f} MB: {seconds:4.1f} s "
            f"(target {share * TARGET_SECONDS:.0f}), {resident:4,.0f} MB resident "
            f"(target {share * TARGET_MB:,.0f}), {peak:,.0f} MB at the peak"
        )
    sys.exit(missed)


if __name__ == "__main__":
    main()
