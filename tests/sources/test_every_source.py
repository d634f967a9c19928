"""What every source promises, checked on the same photos in each form. A new source joins here."""

import base64
import gzip
import io
import json
import pickle
import shutil
from pathlib import Path

import fsspec
import numpy as np
import packages
import pytest
from batches import epochs, frozen, sized
from packages import label_of
from PIL import Image

import feedline as fl
from feedline.io.identity import ChangedError

PHOTOS = list(packages.photos(22).items())
RECORD = 4096


def write(top, photos):
    """Every form of these photos, in their order wherever the form has one."""
    top.mkdir(exist_ok=True)
    packages.folder(top / "photos", photos)
    (top / "list.txt").write_text("".join(f"photos/{n} {label_of(n)}\n" for n, _ in photos))
    packages.folder(top / "masks", photos)
    rows = [(n.partition(".")[0] + ".txt", b"%d .5 .5 .2 .2" % label_of(n)) for n, _ in photos]
    packages.folder(top / "labels", rows)
    coco = {
        "images": [{"id": i, "file_name": name} for i, (name, _) in enumerate(photos)],
        "annotations": [
            {"id": i, "image_id": i, "category_id": label_of(name), "bbox": [1, 1, 5, 5]}
            for i, (name, _) in enumerate(photos)
        ],
        "categories": [{"id": i, "name": name} for i, name in enumerate(packages.CLASSES)],
    }
    (top / "coco.json").write_text(json.dumps(coco))
    packages.zipped(top / "photos.zip", photos)
    packages.tar(top / "photos.tar", photos)
    for number, part in enumerate((photos[:9], photos[9:10], photos[10:])):
        packages.shard(top / f"shard-{number}.tar", part)
        packages.shard(top / f"shard-{number}.tgz", part, mode="w:gz")
        packages.table(top / f"part-{number}.parquet", part, row_group_size=4)
    samples = [{"image": data, "label": label_of(name)} for name, data in photos]
    fl.write_tfrecords(samples, top / "records", shards=2)
    fl.write_tfrecords(samples, top / "zipped", shards=2, compression="gzip")
    lines = "".join(f"{base64.b64encode(d).decode()},{label_of(n)}\n" for n, d in photos)
    (top / "table.csv").write_text("image,label\n" + lines)
    (top / "lines.txt.gz").write_bytes(gzip.compress(lines.encode()))
    records = (bytes([label_of(name)]) + data.ljust(RECORD, b"\0") for name, data in photos)
    (top / "fixed.bin").write_bytes(b"".join(records))


def from_file(sample):
    return {"image": sample["data"], "label": label_of(sample["key"].rpartition("photos/")[2])}


def from_boxes(sample):
    return {"image": sample["image"], "label": sample["label"][0]}


def from_pair(sample):
    return {"image": sample["image"], "label": label_of(sample["mask"].rpartition("masks/")[2])}


def from_row(sample):
    return sample | {"image": base64.b64decode(sample["image"])}


def from_line(sample):
    image, label = sample["text"].split(",")
    return {"image": base64.b64decode(image), "label": int(label)}


def from_record(sample):
    return {"image": sample["image"].tobytes(), "label": int(sample["label"])}


def generate():
    return ({"image": data, "label": label_of(name)} for name, data in PHOTOS)


# Those whose files hold many samples each.
PACKED = {
    "zip": lambda top: fl.image_folder(f"{top}/photos.zip"),
    "tar": lambda top: fl.image_folder(f"{top}/photos.tar"),
    "webdataset": lambda top: fl.webdataset(f"{top}/shard-{{0..2}}.tar"),
    "webdataset.gz": lambda top: fl.webdataset(f"{top}/shard-*.tgz"),
    "parquet": lambda top: fl.parquet(f"{top}/part-*.parquet"),
    "parquet without a cache": lambda top: fl.parquet(f"{top}/part-*.parquet", cache_bytes=0),
    "tfrecords": lambda top: fl.tfrecords(f"{top}/records-*"),
    "tfrecords.gz": lambda top: fl.tfrecords(f"{top}/zipped-*"),
    "csv": lambda top: fl.csv(f"{top}/table.csv").map(from_row),
    "text_lines.gz": lambda top: fl.text_lines(f"{top}/lines.txt.gz").map(from_line),
    "fixed_records": lambda top: fl.fixed_records(
        f"{top}/fixed.bin", {"label": "u1", "image": ("u1", RECORD)}
    ).map(from_record),
}
ON_DISK = PACKED | {
    "image_folder": lambda top: fl.image_folder(f"{top}/photos"),
    "image_list": lambda top: fl.image_list(f"{top}/list.txt"),
    "files": lambda top: fl.files(f"{top}/photos").map(from_file),
    "coco": lambda top: fl.coco(f"{top}/coco.json", f"{top}/photos").map(from_boxes),
    "yolo": lambda top: fl.yolo(f"{top}/photos", f"{top}/labels").map(from_boxes),
    "image_pairs": lambda top: fl.image_pairs(image=f"{top}/photos", mask=f"{top}/masks").map(
        from_pair
    ),
}
SOURCES = ON_DISK | {
    "from_arrays": lambda _: fl.from_arrays(
        image=[data for _, data in PHOTOS], label=[label_of(name) for name, _ in PHOTOS]
    ),
    "from_dataset": lambda _: fl.from_dataset(list(generate())),
    "from_iterable": lambda _: fl.from_iterable(generate, repeatable=True),
}
CASES = [(name, False) for name in SOURCES] + [(name, True) for name in ON_DISK]

pytestmark = pytest.mark.filterwarnings("ignore:Shuffling parquet")


def upload(top):
    memory = fsspec.filesystem("memory")
    for file in filter(Path.is_file, top.rglob("*")):
        memory.pipe(str(file), file.read_bytes())
    return f"memory://{str(top).lstrip('/')}"


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    write(top := tmp_path_factory.mktemp("forms"), PHOTOS)
    upload(top)
    return top


@pytest.fixture(scope="module")
def reversed_top(tmp_path_factory):
    """The same names, each with another's photo, in the other order."""
    photos = [(name, data) for (name, _), (_, data) in zip(PHOTOS[::-1], PHOTOS, strict=True)]
    write(top := tmp_path_factory.mktemp("reversed"), photos[1:])
    return top


@pytest.fixture(params=CASES, ids=[name + " at a URL" * remote for name, remote in CASES])
def source(request, top):
    name, remote = request.param
    return SOURCES[name](f"memory://{str(top).lstrip('/')}" if remote else top)


def training(source, size):
    whole = source._recipe.stream_reason() is None
    steps = fl.Decode(), fl.RandomResizedCrop(8), fl.RandomFlip()
    return source.shuffle(window=None if whole else 7).map(*steps).batch(size, last="drop")


def test_the_pixels_and_labels_are_those_of_the_photos(source):
    samples = list(source.map(fl.Decode()))
    assert [sample["label"] for sample in samples] == [label_of(name) for name, _ in PHOTOS]
    assert len({sample["key"] for sample in samples}) == len(PHOTOS)
    for sample, (_, data) in zip(samples, PHOTOS, strict=True):
        assert np.array_equal(sample["image"], Image.open(io.BytesIO(data)))


def test_neither_threads_nor_tasks_nor_a_pickle_change_a_batch(source, monkeypatch):
    batches = training(source, 4)
    expected = epochs(batches, 2, threads=1, seek_cache=0)
    assert len(expected) == 10 and expected[:5] != expected[5:]
    assert epochs(batches, 2, threads=4) == expected
    sized(monkeypatch, 3, 5)
    assert epochs(pickle.loads(pickle.dumps(batches)), 2, threads=2) == expected


@pytest.mark.parametrize("world", [2, 3])
def test_ranks_share_out_each_global_batch(source, world):
    def steps(size, shard):
        with training(source, size).loader(seed=0, shard=shard, threads=1) as loader:
            return [list(zip(b["key"], map(frozen, b["image"]), strict=True)) for b in loader]

    ranks = [steps(6 // world, (rank, world)) for rank in range(world)]
    joined = [[sample for part in parts for sample in part] for parts in zip(*ranks, strict=True)]
    assert len(joined) == 3 and joined == steps(6, (0, 1))


def test_a_state_from_every_step_resumes_exactly(source):
    batches, states, expected = training(source, 6), [], []
    with batches.loader(seed=1, threads=2) as loader:
        for _ in range(2):
            for batch in loader:
                expected.append(frozen(batch))
                states.append(json.dumps(loader.state_dict()))
    for done, state in enumerate(states[:-1], start=1):
        with batches.loader(seed=1, threads=1) as loader:
            loader.load_state_dict(json.loads(state))
            assert list(map(frozen, loader)) == expected[done : done - done % 3 + 3]


@pytest.mark.parametrize("name", ON_DISK)
def test_a_state_fits_a_copy_and_no_other_data(name, top, reversed_top, tmp_path):
    state = training(ON_DISK[name](top), 4).loader().state_dict()
    training(ON_DISK[name](shutil.copytree(top, tmp_path / "copy")), 4).loader().load_state_dict(
        state
    )
    with pytest.raises(fl.FeedlineError, match="data"):
        training(ON_DISK[name](reversed_top), 4).loader().load_state_dict(state)


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("name", PACKED)
def test_a_file_that_changes_is_an_error(name, remote, top, reversed_top, tmp_path):
    own = shutil.copytree(top, tmp_path / "data")
    dataset = PACKED[name](place := upload(own) if remote else own)
    assert len(packages.survivors(dataset)[0]) == len(PHOTOS)
    assert next(iter(dataset))  # So that something is left in any cache.
    shutil.copytree(reversed_top, own, dirs_exist_ok=True)
    if remote:
        upload(own)
    with pytest.raises(ChangedError, match=r"has changed.*Make the dataset again"):
        packages.survivors(dataset)
    assert len(packages.survivors(PACKED[name](place))[0]) == len(PHOTOS) - 1


@pytest.mark.parametrize("name", sorted(ON_DISK.keys() - PACKED.keys()))
def test_a_photo_that_changes_is_read_afresh(name, top, tmp_path):
    dataset = ON_DISK[name](own := shutil.copytree(top, tmp_path / "data")).map(fl.Decode())
    assert not np.array_equal(dataset[0]["image"], dataset[1]["image"])
    (own / "photos" / PHOTOS[0][0]).write_bytes(PHOTOS[1][1])
    assert np.array_equal(dataset[0]["image"], dataset[1]["image"])


@pytest.mark.parametrize("name", ["zip", "tar", "webdataset", "parquet"])
def test_photos_in_an_archive_give_the_folders_batches_through_the_seek_index(name, top):
    def run(source):
        batches = training(SOURCES[source](top), 4)
        with batches.loader(seed=0, fields=("image", "label")) as loader:
            return [frozen(batch) for _ in range(2) for batch in loader], loader.stats()

    (batches, stats), (expected, of_folder) = run(name), run("image_folder")
    assert batches == expected
    assert stats.seek_bytes == of_folder.seek_bytes > 0


@pytest.mark.parametrize("name", PACKED)
def test_reading_writes_nothing_beside_the_data(name, top):
    before = sorted(top.rglob("*"))
    assert len(list(PACKED[name](top))) == len(PHOTOS)
    assert sorted(top.rglob("*")) == before
