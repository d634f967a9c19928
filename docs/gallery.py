"""Draws gallery.jpg, each op on one picture, and the README's samples.jpg.

Usage: python gallery.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import feedline as fl
from feedline.preview.sheet import Tile, sheet_of

SIDE = 224
OPS = {
    "The picture": [],
    "CenterCrop": [fl.CenterCrop(128)],
    "Crop": [fl.Crop(0, 100, 110, 124)],
    "CropOrPad": [fl.CropOrPad((160, 300))],
    "RandomCrop, reflected": [fl.RandomCrop(SIDE, padding=70, padding_mode="reflect")],
    "RandomResizedCrop": [fl.RandomResizedCrop(SIDE, (0.2, 0.4))],
    "Resize": [fl.Resize((112, SIDE))],
    "RandomScale": [fl.RandomScale(0.5, 0.7), fl.CropOrPad(SIDE, fill=242)],
    "Letterbox": [fl.Letterbox((140, SIDE))],
    "RandomFlip": [fl.RandomFlip(1)],
    "RandomRot90": [fl.RandomRot90()],
    "RandomAffine": [fl.RandomAffine((15, 25), 0.1, 0.8, 10)],
    "ColorJitter": [fl.ColorJitter(0.3, 0.3, 0.3, (0.15, 0.25))],
    "Grayscale": [fl.Grayscale()],
    "Solarize": [fl.Solarize()],
    "Posterize": [fl.Posterize(2)],
    "Equalize": [fl.Equalize()],
    "AutoContrast": [fl.AutoContrast()],
    "Invert": [fl.Invert()],
    "Sharpness": [fl.Sharpness(9)],
    "GaussianBlur": [fl.GaussianBlur(3)],
    "RandAugment": [fl.RandAugment(3, 15)],
    "RandAugment.timm": [fl.RandAugment.timm("rand-m7-p1-inc1")],
    "TrivialAugment": [fl.TrivialAugment()],
    "RandomErasing": [fl.RandomErasing(1, (0.1, 0.2), fill="noise")],
    "RandomChoice": [fl.RandomChoice(fl.Grayscale(), fl.Invert())],
}
MIXES = {"MixUp": fl.MixUp(50), "CutMix": fl.CutMix(50)}


def picture():
    """A house under the sun, in colours that leave room for more contrast."""
    sky = np.linspace((70, 120, 190), (190, 205, 215), SIDE)[:, None].repeat(SIDE, 1)
    draw = ImageDraw.Draw(image := Image.fromarray(sky.astype(np.uint8)))
    draw.ellipse((-60, 150, 300, 330), (80, 150, 80))
    draw.circle((180, 42), 24, (215, 195, 70))
    draw.rectangle((45, 110, 135, 185), (205, 190, 160))
    draw.polygon([(33, 110), (90, 62), (147, 110)], (175, 65, 55))
    draw.rectangle((58, 135, 82, 185), (95, 65, 50))
    draw.rectangle((98, 128, 122, 152), (110, 160, 200), (60, 60, 60), 2)
    for x in range(150, SIDE, 9):
        draw.rectangle((x, 160, x + 3, 190), (210, 210, 205))
    return np.asarray(image)


def boat():
    sky = np.linspace((240, 150, 90), (250, 225, 160), SIDE)[:, None].repeat(SIDE, 1)
    draw = ImageDraw.Draw(image := Image.fromarray(sky.astype(np.uint8)))
    draw.circle((48, 140), 30, (250, 245, 215))
    draw.rectangle((0, 150, SIDE, SIDE), (40, 95, 150))
    for x in range(0, SIDE, 32):
        draw.arc((x, 192, x + 24, 206), 0, 180, (170, 205, 230), 2)
    draw.polygon([(70, 155), (190, 155), (170, 180), (88, 180)], (110, 55, 40))
    draw.polygon([(126, 35), (126, 148), (76, 148)], (245, 245, 240))
    draw.polygon([(132, 55), (132, 148), (182, 148)], (200, 55, 60))
    return np.asarray(image)


def flower():
    draw = ImageDraw.Draw(image := Image.new("RGB", (SIDE, SIDE), (185, 220, 195)))
    draw.line((112, 95, 100, SIDE), (50, 120, 65), 8)
    draw.ellipse((104, 170, 165, 192), (70, 150, 75))
    for angle in np.linspace(0, 2 * np.pi, 7, endpoint=False):
        draw.circle((112 + 44 * np.cos(angle), 92 + 44 * np.sin(angle)), 24, (160, 80, 175))
    draw.circle((112, 92), 26, (240, 200, 60))
    return np.asarray(image)


def samples():
    """A row for each drawing: itself, and what five epochs make of it."""
    drawings = fl.from_arrays(image=[picture(), boat(), flower()])
    augment = fl.RandomResizedCrop(SIDE, (0.3, 1)), fl.RandomFlip(), fl.RandAugment(2, 12)
    with drawings.map(*augment).batch(3).loader(seed=1) as loader:
        batches = [drawings.batch(3)[0], *(batch for _ in range(5) for batch in loader)]
    margins = (0, 0), (4, 4), (4, 4), (0, 0)
    columns = [np.vstack(np.pad(b["image"], margins, constant_values=255)) for b in batches]
    return Image.fromarray(np.hstack(columns)).reduce(2)


def boldest(image, ops):
    """Of a few draws, the one that changes the most."""
    results = fl.from_arrays(image=[image] * 6).map(*ops).batch(6)[0]["image"]
    if results.shape[1:] != image.shape:
        return results[0]
    return results[np.abs(results - image.astype(int)).sum(axis=(1, 2, 3)).argmax()]


def gallery():
    image = picture()
    tiles = [Tile(boldest(image, ops), name) for name, ops in OPS.items()]
    pair = fl.from_arrays(image=[image, image[::-1, ::-1, ::-1]], label=np.eye(2))
    for name, op in MIXES.items():
        mixed = pair.map(fl.Cast("float32")).batch(2).map(op)[0]
        tiles.append(Tile(mixed["image"][0].astype(np.uint8), name))
    views = pair.map(
        fl.MultiView(views=[[fl.RandomResizedCrop(SIDE), fl.ColorJitter(hue=0.2)]] * 2)
    )
    tiles += [Tile(view, f"MultiView, view {n}") for n, view in enumerate(views[0]["views"])]
    return sheet_of(tiles, None)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    gallery().save(folder / "gallery.jpg", quality=85)
    samples().save(folder / "samples.jpg", quality=92, subsampling=0)
