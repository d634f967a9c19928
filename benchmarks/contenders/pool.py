"""A thread pool over simplejpeg and OpenCV. A task fills one reused batch, in place."""

import math
import random
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cv2
import numpy as np
import simplejpeg

from ..recipes import MEAN, OUTPUTS, STD
from ..workloads import Job

SCALE = np.tile(1 / np.float32(STD), 224)
OFFSET = np.tile(-np.float32(MEAN) / np.float32(STD), 224)


def crop(image, out):
    top, left = (max(0, (n - 208) // 2) for n in image.shape[:2])
    image = image[top : top + 208, left : left + 208]
    tall, wide = 208 - image.shape[0], 208 - image.shape[1]
    if tall or wide:
        border = (tall // 2, tall - tall // 2, wide // 2, wide - wide // 2)
        image = cv2.copyMakeBorder(image, *border, cv2.BORDER_CONSTANT)
    rows = image.reshape(208, -1)
    mean, std = (value.item() for value in cv2.meanStdDev(rows))
    scale = 1 / max(std, rows.size**-0.5)
    cv2.addWeighted(rows, scale, rows, 0, -mean * scale, out.reshape(208, -1), cv2.CV_32F)


def imagenet(image, out):
    height, width = image.shape[:2]
    for _ in range(10):
        area = height * width * random.uniform(0.08, 1)
        ratio = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        tall, wide = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
        if 0 < tall <= height and 0 < wide <= width:
            top, left = random.randint(0, height - tall), random.randint(0, width - wide)
            image = image[top : top + tall, left : left + wide]
            break
    image = cv2.resize(image, (224, 224))
    if random.random() < 0.5:
        image = cv2.flip(image, 1)
    rows = out.reshape(224, -1)
    rows[...] = image.reshape(224, -1)
    rows *= SCALE
    rows += OFFSET


def resize(image, out):
    out[...] = cv2.resize(image, (200, 200))


@contextmanager
def pipeline(job: Job):
    cv2.setNumThreads(1)
    transform = {"crop": crop, "imagenet": imagenet, "resize": resize}[job.recipe]
    paths, labels = job.photos()
    labels = np.array(labels)
    ahead = job.threads + 1
    buffers = np.empty((ahead + 1, job.batch, *OUTPUTS[job.recipe].shapes[0]), np.float32)

    def load(rows, out):
        for row, slot in zip(rows, out, strict=False):
            with open(paths[row], "rb", buffering=0) as file:
                transform(simplejpeg.decode_jpeg(file.read(), strict=False), slot)
        return out[: len(rows)], labels[rows]

    def epoch():
        order = np.random.default_rng().permutation(len(paths))
        pending = deque()
        for step in range(job.steps):
            rows = order[step * job.batch : (step + 1) * job.batch]
            pending.append(pool.submit(load, rows, buffers[step % len(buffers)]))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    with ThreadPoolExecutor(job.threads) as pool:
        yield epoch
