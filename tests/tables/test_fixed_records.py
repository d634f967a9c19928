import bz2
import gzip
import lzma
import struct

import numpy as np
import pytest

import feedline as fl

CIFAR = {"label": "u1", "image": ("u1", (3, 32, 32))}


def whole(dataset):
    (batch,) = dataset.batch(10**6)
    return batch


def test_mnist_images_equal_the_files_bytes(data):
    path = data / "fixed/mnist-t10k-first1000-images-idx3-ubyte"
    batch = whole(fl.fixed_records(path, {"image": ("u1", (28, 28, 1))}, header_bytes=16))
    assert batch["image"].shape == (1000, 28, 28, 1)
    assert batch["image"].tobytes() == path.read_bytes()[16:]


def test_mnist_labels_are_the_known_ones(data):
    path = data / "fixed/mnist-t10k-first1000-labels-idx1-ubyte"
    labels = whole(fl.fixed_records(path, {"label": "u1"}, header_bytes=8))["label"]
    assert (len(labels), labels[:10].tolist()) == (1000, [7, 2, 1, 0, 4, 1, 4, 9, 5, 9])


def test_cifar_layout_files_equal_numpy(data):
    paths = sorted(data.glob("fixed/cifar10-*.bin"))
    records = np.concatenate([np.fromfile(path, np.uint8) for path in paths]).reshape(-1, 3073)
    batch = whole(fl.fixed_records(data / "fixed/cifar10-*.bin", CIFAR))
    assert np.array_equal(batch["label"], records[:, 0])
    assert np.array_equal(batch["image"], records[:, 1:].reshape(-1, 3, 32, 32))
    assert batch["key"][:2] == [f"{paths[0]}:0", f"{paths[1]}:0"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_mixed_fields_between_a_header_and_a_footer(tmp_path, pack):
    for name, numbers in {"a": range(3), "b": range(0), "c": range(3, 5)}.items():
        records = b"".join(struct.pack(">Bi2f3s", n, -n, n / 2, 1, b"n%d" % n) for n in numbers)
        (tmp_path / name).write_bytes(pack(b"head" + records + b"footer"))
    layout = {"small": "u1", "big": ">i4", "pair": (">f4", 2), "name": "S3"}
    batch = whole(fl.fixed_records(tmp_path, layout, header_bytes=4, footer_bytes=6))
    assert batch["small"].tolist() == [0, 1, 2, 3, 4]
    assert (batch["big"].dtype, batch["big"].tolist()) == (np.int32, [0, -1, -2, -3, -4])
    assert batch["pair"].tolist() == [[n / 2, 1] for n in range(5)]
    assert list(batch["name"]) == [b"n0", b"n1", b"n2", b"n3", b"n4"]
    assert [key[-3:] for key in batch["key"]] == ["a:0", "a:1", "a:2", "c:0", "c:1"]


def test_records_that_straddle_the_pieces_of_a_stream(tmp_path):
    content = np.random.default_rng(0).bytes(3073 * 800)
    (tmp_path / "x").write_bytes(gzip.compress(b"12345" + content + b"12", 0))
    batch = whole(fl.fixed_records(tmp_path / "x", {"x": ("u1", 3073)}, 5, 2))
    assert batch["x"].tobytes() == content


def test_a_shuffle_gives_each_record_once_under_its_own_key(tmp_path):
    for file in range(3):
        np.arange(file * 100, file * 100 + 100, dtype="<i4").tofile(tmp_path / str(file))
    batch = whole(fl.fixed_records(tmp_path, {"n": "<i4"}).shuffle())
    numbers = batch["n"].tolist()
    assert numbers != sorted(numbers) == list(range(300))
    assert list(batch["key"]) == [f"{tmp_path}/{n // 100}:{n % 100}" for n in numbers]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_bytes_left_over_are_an_error(tmp_path, pack):
    (tmp_path / "images").write_bytes(pack(bytes(16 + 784 * 3)))
    with pytest.raises(fl.FeedlineError, match=r"images: 16 bytes are left over.*header_bytes"):
        list(fl.fixed_records(tmp_path, {"image": ("u1", 784)}))
    with pytest.raises(fl.FeedlineError, match="too few for header_bytes=9999"):
        list(fl.fixed_records(tmp_path, {"image": ("u1", 784)}, header_bytes=9999))


def test_a_file_that_shrinks_under_a_dataset_is_an_error(tmp_path):
    (tmp_path / "x").write_bytes(bytes(3073 * 10))
    dataset = fl.fixed_records(tmp_path, CIFAR)
    assert len(dataset) == 10
    (tmp_path / "x").write_bytes(bytes(3073 * 4))
    with pytest.raises(fl.FeedlineError, match="x has changed"):
        list(dataset)


@pytest.mark.parametrize(
    "layout", [{}, "u1", {"x": "u3"}, {"x": object}, {"x": None}, {"x": ("u1", 0)}, {"key": "u1"}]
)
def test_a_layout_that_cannot_work_is_refused(layout):
    with pytest.raises(fl.FeedlineError, match="layout"):
        fl.fixed_records(__file__, layout)
