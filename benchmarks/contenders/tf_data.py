"""tf.data: JPEGs are cropped while they are decoded, and records are parsed after batching."""

import random
from contextlib import contextmanager

import tensorflow as tf

from ..recipes import WINDOW
from ..workloads import Job
from . import tf_ops
from .packing import packing

BUFFER = 1 << 20


def crop(tf, data):
    shape = tf.image.extract_jpeg_shape(data)[:2]
    size = tf.minimum(shape, 208)
    window = tf.concat([(shape - size) // 2, size], 0)
    image = tf.image.decode_and_crop_jpeg(data, window, channels=3)
    before = (208 - size) // 2
    image = tf.pad(image, tf.concat([tf.stack([before, 208 - size - before], 1), [[0, 0]]], 0))
    return tf.image.per_image_standardization(tf.ensure_shape(image, [208, 208, 3]))


def photos(job: Job) -> tf.data.Dataset:
    recipes = {"crop": crop, "imagenet": tf_ops.random_resized_crop, "resize": tf_ops.resize}

    def load(path, label):
        return recipes[job.recipe](tf.compat.v1, tf.io.read_file(path)), label

    files = tf.data.Dataset.from_tensor_slices(job.photos()).shuffle(job.samples)
    return files.map(load, 2 * job.threads, deterministic=False).batch(job.batch)


def records(job: Job) -> tf.data.Dataset:
    def parse(batch):
        return tf_ops.parse(tf.compat.v1, job.recipe, batch)

    if job.recipe == "records":
        source = tf.data.TFRecordDataset(job.path, buffer_size=BUFFER)
    elif job.recipe == "cifar":
        source = tf.data.FixedLengthRecordDataset(job.path, 3073, buffer_size=BUFFER)
    else:
        source = tf.data.TextLineDataset(job.path, buffer_size=BUFFER).skip(1)
    return source.shuffle(WINDOW).batch(job.batch).map(parse, 2 * job.threads, deterministic=False)


def write(job: Job, out: str) -> None:
    """The usual writer loop."""
    samples = list(zip(*job.photos(), strict=True))
    random.shuffle(samples)
    with tf.io.TFRecordWriter(out) as writer:
        for path, label in samples:
            example = tf.train.Example()
            with open(path, "rb") as file:
                example.features.feature["image"].bytes_list.value.append(file.read())
            example.features.feature["label"].int64_list.value.append(label)
            writer.write(example.SerializeToString())


@contextmanager
def pipeline(job: Job):
    if job.recipe == "pack":
        yield packing(job, lambda out: write(job, out))
        return
    batches = records(job) if job.recipe in ("records", "cifar", "csv") else photos(job)
    options = tf.data.Options()
    options.autotune.enabled = False  # Fixed parallelism is as fast, and needs no time to settle.
    options.threading.max_intra_op_parallelism = 1
    batches = batches.prefetch(2).with_options(options)
    yield lambda: batches
