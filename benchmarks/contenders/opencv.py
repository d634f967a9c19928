"""Albumentations over simplejpeg and OpenCV, in a DataLoader.

Workers send uint8 planes, since a batch of floats costs more in shared memory than in arithmetic.
A lookup table then normalises them.
"""

import random
from contextlib import contextmanager

import albumentations as A
import cv2
import numpy as np
import simplejpeg
import torch
from PIL import Image

from .. import recipes
from ..recipes import GREY, JITTER, MEAN, STD, VIEWS, VOID, View
from ..workloads import Job
from .dataloader import Samples, boxes_as_lists, data_loader

TABLES = np.float32([(np.arange(256) - mean) / std for mean, std in zip(MEAN, STD, strict=True)])


def read(path: str) -> np.ndarray:
    if path.endswith(".png"):
        return cv2.imread(path, cv2.IMREAD_COLOR_RGB)
    with open(path, "rb", buffering=0) as file:
        return simplejpeg.decode_jpeg(file.read(), strict=False)


def planes(image: np.ndarray) -> np.ndarray:
    out = np.empty((3, *image.shape[:2]), np.uint8)
    cv2.split(image, list(out))
    return out


def normalised(images: torch.Tensor) -> torch.Tensor:
    out = np.empty(images.shape, np.float32)
    for image, floats in zip(images.numpy(), out, strict=True):
        for channel, table in enumerate(TABLES):
            cv2.LUT(image[channel], table, floats[channel])
    return torch.from_numpy(out)


def loader_of(job: Job, samples: Samples, composes: list[A.Compose], **options):
    def seed(_):
        """Each `Compose` has generators of its own, which forked workers would all repeat."""
        for compose in composes:
            compose.set_random_seed(random.getrandbits(32))

    return data_loader(job, samples, worker_init_fn=seed, **options)


def classify(job: Job, views: list[list]):
    """Each view of a photo is a field."""
    composes = [A.Compose(steps) for steps in views]

    def load(path, label):
        image = read(path)
        return *(planes(compose(image=image)["image"]) for compose in composes), label

    loader = loader_of(job, Samples(load, *job.photos()), composes)
    return lambda: ((*map(normalised, images), labels) for *images, labels in loader)


def png(job: Job):
    return classify(job, [[A.RandomResizedCrop((224, 224)), A.HorizontalFlip()]])


def multi_view(job: Job):
    def augment(view: View) -> list:
        return [
            A.RandomResizedCrop((view.size, view.size), view.scale),
            A.HorizontalFlip(),
            A.ColorJitter(*JITTER[job.recipe], p=0.8),
            A.ToGray(p=0.2),
            A.GaussianBlur(sigma_limit=(0.1, 2), p=view.blur),
            A.Solarize(p=view.solarize),
        ]

    return classify(job, [augment(view) for view in VIEWS[job.recipe]])


def rand_augment() -> A.BaseCompose:
    """Two of timm's fifteen ops, each at a chance of 0.5, with strengths up to its magnitude 9."""
    warp = {"interpolation": cv2.INTER_CUBIC, "fill": tuple(map(round, MEAN))}
    shear, shift, none = (-15, 15), (-0.405, 0.405), (0, 0)
    brighter = np.uint8([level + 99 * (level < 128) for level in range(256)])

    def solarize_add(image, **_):
        return cv2.LUT(image, brighter)

    ops = [
        A.AutoContrast(method="pil"),
        A.Equalize(),
        A.InvertImg(),
        A.Posterize(1),
        A.Solarize((0.1, 0.1)),
        A.Lambda(solarize_add, p=0.5),
        A.ColorJitter(0.81, 0, 0, 0),
        A.ColorJitter(0, 0.81, 0, 0),
        A.ColorJitter(0, 0, 0.81, 0),
        A.Sharpen(),
        A.Affine(rotate=(-27, 27), **warp),
        A.Affine(shear={"x": shear, "y": none}, **warp),
        A.Affine(shear={"x": none, "y": shear}, **warp),
        A.Affine(translate_percent={"x": shift, "y": none}, **warp),
        A.Affine(translate_percent={"x": none, "y": shift}, **warp),
    ]
    return A.RandomOrder(ops, n=2, replace=True)


def deit(job: Job):
    from timm.data.mixup import cutmix_bbox_and_lam, mixup_target
    from timm.data.random_erasing import RandomErasing

    crop = A.RandomResizedCrop((224, 224), interpolation=cv2.INTER_CUBIC)
    epoch = classify(job, [[crop, A.HorizontalFlip(), rand_augment()]])
    erase = RandomErasing(recipes.ERASING, mode="pixel", device="cpu")

    def mix(images, labels):
        """As timm's `Mixup`, but in place, and a pair at a time so that it stays in cache."""
        cut = random.random() < 0.5
        alpha = recipes.CUTMIX if cut else recipes.MIXUP
        weight = random.betavariate(alpha, alpha)
        if cut:
            (top, bottom, left, right), weight = cutmix_bbox_and_lam(images.shape, weight)
            window = images[..., top:bottom, left:right]
            window.copy_(window.flip(0))
        else:
            for row in range(len(images) // 2):
                one, other = images[row], images[-1 - row]
                before = one.clone()
                one.lerp_(other, 1 - weight)
                other.lerp_(before, 1 - weight)
        return images, mixup_target(labels, recipes.CLASSES, weight, recipes.SMOOTHING)

    return lambda: (mix(erase(images), labels) for images, labels in epoch())


def detect(job: Job):
    steps = [
        A.LongestMaxSize(640),
        A.PadIfNeeded(640, 640, fill=GREY),
        A.Affine((0.5, 1.5), (-0.1, 0.1), keep_ratio=True, fill=GREY, p=1),
        A.ColorJitter(*JITTER["detect"], p=1),
        A.HorizontalFlip(),
    ]
    boxes = A.BboxParams("pascal_voc", min_width=1, min_height=1, check_each_transform=False)
    compose = A.Compose(steps, boxes)

    def load(path, corners, labels):
        result = compose(image=read(path), bboxes=np.column_stack([corners, labels]))
        rows = np.float32(result["bboxes"]).reshape(-1, 5)
        return planes(result["image"]), rows[:, :4], rows[:, 4].astype(np.int64)

    samples = Samples(load, *job.objects())
    return loader_of(job, samples, [compose], collate_fn=boxes_as_lists).__iter__


def segment(job: Job):
    steps = [
        A.RandomScale((-0.5, 1), p=1),
        A.RandomCrop(512, 512, pad_if_needed=True, pad_position="random", fill_mask=VOID),
        A.HorizontalFlip(),
        A.ColorJitter(*JITTER["segment"], p=1),
    ]
    compose = A.Compose(steps)

    def load(path, mask_path):
        # OpenCV would give the palette's colours, and not its indices.
        result = compose(image=read(path), mask=np.asarray(Image.open(mask_path)))
        return planes(result["image"]), result["mask"]

    loader = loader_of(job, Samples(load, *job.pairs()), [compose])
    return lambda: ((normalised(images), masks) for images, masks in loader)


@contextmanager
def pipeline(job: Job):
    cv2.setNumThreads(1)  # Forked workers inherit it.
    builders = {"deit": deit, "detect": detect, "segment": segment, "png": png}
    yield builders.get(job.recipe, multi_view)(job)
