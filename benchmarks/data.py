"""Makes the workloads' input files, once, in a scratch folder."""

import hashlib
import io
import itertools
import json
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from .recipes import BOXES, CSV_FEATURES, SEGMENTS

SHARED = (Path(__file__).resolve().parents[2] / "shared" / "data").resolve()
_BLOCK = 10_000  # Tables repeat a block of this many random samples.


@dataclass(frozen=True)
class Inputs:
    scratch: Path
    pets: Path = SHARED / "pets"
    imagenet: Path = SHARED / "imagenet"

    def path(self, kind: str, samples: int) -> Path:
        """The file or folder that holds `samples` samples of `kind`."""
        origin = hashlib.sha256(bytes(self.pets) + b"\0" + bytes(self.imagenet)).hexdigest()[:8]
        folder = self.scratch / f"{kind}-{samples}-{origin}"
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            MAKERS[kind](self, folder / "data", samples)
            (folder / "done").touch()
        return folder / "data"


def _jpegs(folder: Path, limit: int) -> list[Path]:
    """Up to `limit` photos from all over `folder`, of the kinds that every peer can decode."""
    found = sorted(p for p in folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    usable = []
    for path in found[:: max(1, len(found) // limit)][:limit]:
        try:
            with Image.open(path) as image:
                if image.format == "JPEG" and image.mode in ("RGB", "L"):
                    usable.append(path)
        except OSError:
            continue
    if not usable:
        sys.exit(f"{folder} holds no JPEG photos. Pass a folder of yours: make bench PHOTOS=FOLDER")
    return usable


def _write_photos(out: Path, samples: int, photos: Iterable[bytes], suffix: str = "jpg") -> None:
    for i, photo in zip(range(samples), itertools.cycle(photos)):
        (out / str(i % 2)).mkdir(parents=True, exist_ok=True)
        (out / str(i % 2) / f"{i:06}.{suffix}").write_bytes(photo)


def _encoded(image: Image.Image, format: str, **options: int) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def _opened(inputs: Inputs, limit: int) -> Iterator[Image.Image]:
    return (Image.open(path).convert("RGB") for path in _jpegs(inputs.imagenet, limit))


def _pets(inputs: Inputs, out: Path, samples: int) -> None:
    _write_photos(out, samples, map(Path.read_bytes, _jpegs(inputs.pets, samples)))


def _imagenet(inputs: Inputs, out: Path, samples: int) -> None:
    _write_photos(out, samples, map(Path.read_bytes, _jpegs(inputs.imagenet, samples)))


def _progressive(inputs: Inputs, out: Path, samples: int) -> None:
    photos = (_encoded(i, "JPEG", quality=90, progressive=True) for i in _opened(inputs, 64))
    _write_photos(out, samples, photos)


def _mixed(inputs: Inputs, out: Path, samples: int) -> None:
    """One file in a hundred is progressive."""
    _imagenet(inputs, out, samples)
    for path in sorted(out.glob("*/*"))[::100]:
        image = Image.open(path).convert("RGB")
        path.write_bytes(_encoded(image, "JPEG", quality=90, progressive=True))


def _png(inputs: Inputs, out: Path, samples: int) -> None:
    _write_photos(out, samples, (_encoded(i, "PNG") for i in _opened(inputs, samples)), "png")


def _annotated(inputs: Inputs, out: Path, samples: int, count: int) -> Iterator[tuple]:
    """Copies the photos. For each: its name, its size, and `count` boxes as corners in pixels."""
    _imagenet(inputs, out / "image", samples)
    rng = np.random.default_rng(0)
    for path in sorted(out.glob("image/*/*")):
        with Image.open(path) as image:
            size = image.size
        extent = rng.uniform(0.1, 0.6, (count, 2))
        corner = rng.uniform(0, 1 - extent)
        boxes = (np.hstack([corner, corner + extent]) * (size * 2)).astype(int)
        yield path.relative_to(out / "image"), size, boxes.tolist()


def _coco(inputs: Inputs, out: Path, samples: int) -> None:
    images, objects = [], []
    for i, (name, size, boxes) in enumerate(_annotated(inputs, out, samples, BOXES)):
        images.append({"id": i, "file_name": str(name), "width": size[0], "height": size[1]})
        for label, (left, top, right, bottom) in enumerate(boxes):
            box = [left, top, right - left, bottom - top]
            entry = {"id": len(objects), "image_id": i, "category_id": label, "iscrowd": 0}
            objects.append(entry | {"bbox": box, "area": box[2] * box[3]})
    classes = [{"id": label, "name": f"class {label}"} for label in range(BOXES)]
    coco = {"images": images, "annotations": objects, "categories": classes}
    (out / "coco.json").write_text(json.dumps(coco))


def _masks(inputs: Inputs, out: Path, samples: int) -> None:
    """Ellipses in 8-bit palette PNGs, as in Pascal VOC."""
    palette = np.random.default_rng(0).bytes(3 * 256)
    for name, size, boxes in _annotated(inputs, out, samples, len(SEGMENTS)):
        mask = Image.new("P", size)
        mask.putpalette(palette)
        for index, box in zip(SEGMENTS, boxes, strict=True):
            ImageDraw.Draw(mask).ellipse(box, index)
        path = out / "mask" / name.with_suffix(".png")
        path.parent.mkdir(parents=True, exist_ok=True)
        mask.save(path)


def _labelled(inputs: Inputs, samples: int) -> list[tuple[Path, int]]:
    paths = sorted(inputs.path("imagenet", samples).glob("*/*"), key=lambda path: path.name)
    return [(path, int(path.parent.name)) for path in paths]


def _tar(inputs: Inputs, out: Path, samples: int) -> None:
    photos, shards = _labelled(inputs, samples), 4
    out.mkdir()
    for shard in range(shards):
        with tarfile.open(out / f"{shard:03}.tar", "w") as archive:
            for path, label in photos[shard * samples // shards : (shard + 1) * samples // shards]:
                for suffix, data in (("cls", b"%d" % label), ("jpg", path.read_bytes())):
                    member = tarfile.TarInfo(f"{path.stem}.{suffix}")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))


def _parquet(inputs: Inputs, out: Path, samples: int) -> None:
    """As `datasets` writes photos: not compressed, and with no dictionary to merge the copies."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = [
        {"image": {"bytes": path.read_bytes(), "path": path.name}, "label": label}
        for path, label in _labelled(inputs, samples)
    ]
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": ["0", "1"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.Table.from_pylist(rows, metadata=metadata)
    out.mkdir()
    pq.write_table(table, out / "train.parquet", 100, compression="none", use_dictionary=False)


def _large(inputs: Inputs, out: Path, samples: int) -> None:
    """4000x3000 mosaics, which keep the detail that enlarging one photo would smooth away."""
    tiles = itertools.cycle(image.resize((500, 375)) for image in _opened(inputs, 128))

    def mosaic() -> bytes:
        image = Image.new("RGB", (4000, 3000))
        for corner in itertools.product(range(0, 4000, 500), range(0, 3000, 375)):
            image.paste(next(tiles), corner)
        return _encoded(image, "JPEG", quality=90)

    _write_photos(out, samples, [mosaic() for _ in range(4)])


def _packed(inputs: Inputs, out: Path, samples: int) -> None:
    source = inputs.path("imagenet", samples)
    command = [sys.executable, "-m", "feedline", "pack", source, out / "packed"]
    out.mkdir()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def _repeat(out: Path, samples: int, block: bytes, header: bytes = b"") -> None:
    with out.open("wb") as file:
        file.writelines([header, *[block] * (samples // _BLOCK)])


def _records(inputs: Inputs, out: Path, samples: int) -> None:
    import feedline as fl

    rng = np.random.default_rng(0)
    block = out.with_name("block")
    with fl.TFRecordWriter(block) as writer:
        for i in range(_BLOCK):
            writer.write({"label": i % 10, "image": rng.bytes(60 * 60 * 3)})
    _repeat(out, samples, block.read_bytes())
    block.unlink()


def _cifar(inputs: Inputs, out: Path, samples: int) -> None:
    block = np.random.default_rng(0).integers(0, 256, (_BLOCK, 3073), np.uint8)
    block[:, 0] %= 10
    _repeat(out, samples, block.tobytes())


def _csv(inputs: Inputs, out: Path, samples: int) -> None:
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(_BLOCK, 20)), rng.integers(0, 10, _BLOCK)])
    block = io.BytesIO()
    np.savetxt(block, rows, ["%.6f"] * 20 + ["%d"], ",")
    _repeat(out, samples, block.getvalue(), ",".join([*CSV_FEATURES, "label\n"]).encode())


MAKERS: dict[str, Callable[[Inputs, Path, int], None]] = {
    "pets": _pets,
    "imagenet": _imagenet,
    "progressive": _progressive,
    "mixed": _mixed,
    "png": _png,
    "coco": _coco,
    "masks": _masks,
    "tar": _tar,
    "parquet": _parquet,
    "large": _large,
    "packed": _packed,
    "records": _records,
    "cifar": _cifar,
    "csv": _csv,
}
