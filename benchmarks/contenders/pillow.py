"""What most people run: torchvision's or timm's transforms on Pillow images, in a DataLoader."""

import random
from contextlib import contextmanager
from functools import partial

import torch
from PIL import Image, ImageFilter
from torchvision import transforms, tv_tensors
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from .. import recipes
from ..recipes import GREY, JITTER, VIEWS, VOID, View
from ..workloads import Job
from .dataloader import Samples, boxes_as_lists, data_loader

MEAN, STD = ([value / 255 for value in values] for values in (recipes.MEAN, recipes.STD))
FLOATS = [transforms.ToTensor(), transforms.Normalize(MEAN, STD, inplace=True)]
IMAGENET = transforms.Compose(
    [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), *FLOATS]
)


def read(path: str) -> Image.Image:
    image = Image.open(path)
    return image if image.mode == "RGB" else image.convert("RGB")


def classify(transform, path: str, label: int):
    return transform(read(path)), label


def deit(job: Job):
    from timm.data import Mixup, create_transform

    transform = create_transform(
        224,
        is_training=True,
        interpolation="bicubic",
        auto_augment=recipes.POLICY,
        re_prob=recipes.ERASING,
        re_mode="pixel",
    )
    mix = Mixup(
        recipes.MIXUP,
        recipes.CUTMIX,
        label_smoothing=recipes.SMOOTHING,
        num_classes=recipes.CLASSES,
    )
    loader = data_loader(job, ImageFolder(job.path, transform, loader=read))
    return lambda: (mix(*batch) for batch in loader)


def blur(image: Image.Image) -> Image.Image:
    """Pillow's, as in DINO's own code. torchvision's goes through floats."""
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))


def augment(recipe: str, view: View):
    return transforms.Compose(
        [
            transforms.RandomResizedCrop(view.size, view.scale),
            transforms.RandomHorizontalFlip(),
            transforms.RandomApply([transforms.ColorJitter(*JITTER[recipe])], 0.8),
            transforms.RandomGrayscale(0.2),
            transforms.RandomApply([blur], view.blur),
            transforms.RandomSolarize(128, view.solarize),
            *FLOATS,
        ]
    )


def multi_view(job: Job):
    views = [augment(job.recipe, view) for view in VIEWS[job.recipe]]

    def load(path, label):
        image = read(path)
        return *(view(image) for view in views), label

    return data_loader(job, Samples(load, *job.photos())).__iter__


def detect(job: Job):
    steps = v2.Compose(
        [
            v2.RandomAffine(0, (0.1, 0.1), (0.5, 1.5), interpolation=Image.BILINEAR, fill=GREY),
            v2.ColorJitter(*JITTER["detect"]),
            v2.RandomHorizontalFlip(),
            v2.PILToTensor(),
            v2.SanitizeBoundingBoxes(),
        ]
    )
    fit = v2.Resize(None, max_size=640)

    def load(path, corners, labels):
        image = read(path)
        boxes = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=image.size[::-1])
        image, boxes = fit(image, boxes)
        wide, tall = 640 - image.width, 640 - image.height
        border = [wide // 2, tall // 2, wide - wide // 2, tall - tall // 2]
        image, boxes = v2.functional.pad(image, border, GREY), v2.functional.pad(boxes, border)
        image, target = steps(image, {"boxes": boxes, "labels": torch.tensor(labels)})
        return image, target["boxes"].numpy(), target["labels"].numpy()

    return data_loader(job, Samples(load, *job.objects()), collate_fn=boxes_as_lists).__iter__


def segment(job: Job):
    steps = v2.Compose(
        [
            v2.RandomCrop(512, pad_if_needed=True, fill={tv_tensors.Mask: VOID, "others": 0}),
            v2.RandomHorizontalFlip(),
            v2.ColorJitter(*JITTER["segment"]),
        ]
    )
    floats = transforms.Compose(FLOATS)

    def load(path, mask_path):
        image, scale = read(path), random.uniform(0.5, 2)
        size = round(image.width * scale), round(image.height * scale)
        mask = tv_tensors.Mask(Image.open(mask_path).resize(size, Image.NEAREST))
        image, mask = steps(image.resize(size, Image.BILINEAR), mask)
        return floats(image), mask.data[0]

    return data_loader(job, Samples(load, *job.pairs())).__iter__


def png(job: Job):
    return data_loader(job, Samples(partial(classify, IMAGENET), *job.photos())).__iter__


@contextmanager
def pipeline(job: Job):
    builders = {"deit": deit, "detect": detect, "segment": segment, "png": png}
    yield builders.get(job.recipe, multi_view)(job)
