"""Draws docs/gallery.jpg: each op on one picture. Run it from anywhere: python gallery.py [FILE]"""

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
    gallery().save(sys.argv[1] if sys.argv[1:] else Path(__file__).with_suffix(".jpg"), quality=85)
