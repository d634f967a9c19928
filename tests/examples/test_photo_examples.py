"""Each example runs as a script, and its batches are compared with Pillow and NumPy."""

from pathlib import Path

import numpy as np
from PIL import Image

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def photos(root, names, sizes=((250, 301), (150, 333), (260, 199))):
    rng = np.random.default_rng(0)
    for number, name in enumerate(names):
        save(root / name, rng.integers(0, 256, (*sizes[number % len(sizes)], 3), np.uint8))


def ramp(height, width):
    """Red is the column and green the row, so every pixel says where it came from."""
    rows, columns = np.indices((height, width))
    return np.stack([columns, rows, np.full_like(rows, 200)], axis=2).astype(np.uint8)


def rgb(path, size=None):
    with Image.open(path) as image:
        image = image.convert("RGB")
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR) if size else image, float)


def crop_or_pad(pixels, size):
    extra = [max(size - length, 0) for length in pixels.shape[:2]]
    pixels = np.pad(pixels, [*((n // 2, n - n // 2) for n in extra), (0, 0)])
    top, left = ((length - size) // 2 for length in pixels.shape[:2])
    return pixels[top : top + size, left : left + size]


def samples(dataset, *fields):
    found = [s for batch in dataset for s in zip(*map(batch.get, ("key", *fields)), strict=True)]
    assert found
    return found


def check_cats_and_dogs(example, folder):
    found = samples(example("cats_and_dogs.py", folder)["train"], "image", "label")
    assert sorted(key for key, *_ in found) == sorted(map(str, folder.iterdir()))
    for key, image, label in found[:64]:
        pixels = crop_or_pad(rgb(key), 208)
        np.testing.assert_allclose(image, (pixels - pixels.mean()) / pixels.std(), atol=1e-4)
        assert label == Path(key).name.startswith("dog")


def test_cats_and_dogs(example, tmp_path):
    photos(tmp_path, ["cat.0.jpg", "cat.1.jpg", "dog.0.jpg", "dog.1.jpg"])
    check_cats_and_dogs(example, tmp_path)


def test_real_cats_and_dogs(example, data):
    check_cats_and_dogs(example, data / "pets")


def test_labels_from_paths(example, tmp_path):
    hot = {"a/good/1.bmp": [0, 1], "a/bad/1.jpg": [1, 0], "b/c/good/2.JPEG": [0, 1]}
    photos(tmp_path, [*hot, "a/ugly/1.png"])
    found = samples(example("labels_from_paths.py", tmp_path)["train"], "image", "label")
    assert {str(Path(key).relative_to(tmp_path)): row.tolist() for key, _, row in found} == hot
    for key, image, _ in found:
        np.testing.assert_allclose(image, rgb(key, (128, 128)) / 256 - 0.5, atol=1.01 / 256)


def test_caffe_list(example, tmp_path):
    for number in range(12):
        save(tmp_path / f"images/{number}.png", ramp(120, 200))
    (tmp_path / "list.txt").write_text("".join(f"/{n}.png {n * 10}\n" for n in range(12)))
    arguments = tmp_path / "list.txt", tmp_path / "images"
    dataset = example("caffe_list.py", *arguments)["pipeline"](*arguments)
    widths = set()
    for key, image, label in samples(dataset, "image", "label"):
        assert label == int(Path(key).stem) * 10
        pixels = (image + np.array([104.008, 116.669, 122.675]))[..., ::-1]
        height, width = (int((pixels[..., 2] > 100).any(axis=axis).sum()) for axis in (1, 0))
        assert 150 <= width <= 250 and abs(height - width * 0.6) <= 1
        np.testing.assert_allclose(pixels, crop_or_pad(rgb(key, (width, height)), 321), atol=1.01)
        widths.add(width)
    assert min(widths) < 200 < max(widths)


def test_resize_folder(example, tmp_path):
    photos(tmp_path, [f"{number:03}.jpg" for number in range(101)], [(30, 40), (210, 260)])
    dataset = example("resize_folder.py", tmp_path)["pipeline"](tmp_path)
    assert [batch["image"].shape for batch in dataset] == [(100, 200, 200, 3), (1, 200, 200, 3)]
    for key, image in samples(dataset, "image")[-6:]:
        assert np.abs(image - rgb(key, (200, 200))).max() <= 1


def test_imagenet(example, tmp_path):
    for number in range(16):
        save(tmp_path / f"train/n{number % 2}/{number}.png", ramp(200, 240))
    photos(tmp_path / "val/n1", ["1.jpg", "2.jpg"], [(300, 450), (640, 320)])
    names = example("imagenet.py", tmp_path / "train", tmp_path / "val")

    def pixels(image):
        return (image.transpose(1, 2, 0) * STD + MEAN) * 255

    found = samples(names["valid"], "image", "label")
    for (key, image, label), size in zip(found, [(384, 256), (256, 512)], strict=True):
        np.testing.assert_allclose(pixels(image), crop_or_pad(rgb(key, size), 224), atol=1.01)
        assert label == 1

    flips = set()
    for key, image, label in samples(names["train"], "image", "label"):
        image = pixels(image).round()
        flips.add(flipped := image[0, 0, 0] > image[0, -1, 0])
        image = image[:, ::-1] if flipped else image
        (left, top), (right, bottom) = image[0, 0, :2], image[-1, -1, :2] + 1
        assert 0.075 < (right - left) * (bottom - top) / (200 * 240) <= 1
        crop = Image.open(key).crop((left, top, right, bottom))
        assert np.abs(image - crop.resize((224, 224), Image.Resampling.BILINEAR)).max() <= 1
        assert label == int(Path(key).stem) % 2
    assert flips == {False, True}


def test_segmentation(example, tmp_path):
    image = ramp(200, 250)
    mask = Image.fromarray(image[..., 0] // 50 + 5 * (image[..., 1] // 100))
    mask.putpalette(range(255, 0, -1))
    mask.save(tmp_path / "mask.png")
    save(tmp_path / "image.png", image)
    (path := tmp_path / "pairs.txt").write_text("image.png mask.png\n" * 10)
    for _, image, mask in samples(
        example("segmentation.py", path)["pipeline"](path), "image", "mask"
    ):
        column, row, blue = (image * 255).round().transpose(2, 0, 1)
        mask = mask.reshape(321, 321)
        assert np.array_equal(mask == 255, blue == 0)
        clear = (blue > 0) & (abs(column % 50 - 24.5) < 23) & (abs(row % 100 - 49.5) < 48)
        assert np.array_equal(mask[clear], (column // 50 + 5 * (row // 100))[clear])
        assert set(np.unique(mask)) <= {*range(10), 255}
