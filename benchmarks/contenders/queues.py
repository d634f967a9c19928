"""TensorFlow 1 queue runners. This one program runs under TensorFlow and under `feedline.tf1`.

Records are read and parsed in bulk, which is fastest. With the option `single` they are read and
parsed one at a time, as most published programs do.
"""

import importlib
from contextlib import contextmanager

from ..recipes import WINDOW
from ..workloads import Job
from . import tf_ops


def crop(tf, data):
    image = tf.image.decode_jpeg(data, channels=3)
    image = tf.image.resize_image_with_crop_or_pad(image, 208, 208)
    return tf.image.per_image_standardization(image)


def photos(tf, job: Job):
    recipes = {"crop": crop, "imagenet": tf_ops.random_resized_crop, "resize": tf_ops.resize}
    path, label = tf.train.slice_input_producer(list(job.photos()), capacity=job.samples)
    image = recipes[job.recipe](tf, tf.read_file(path))
    return tf.train.batch([image, label], job.batch, job.threads, capacity=3 * job.batch)


def records(tf, job: Job):
    if job.recipe == "records":
        reader = tf.TFRecordReader()
    elif job.recipe == "cifar":
        reader = tf.FixedLengthRecordReader(3073)
    else:
        reader = tf.TextLineReader(skip_header_lines=1)
    files = tf.train.string_input_producer([job.path])

    def shuffled(tensors, many):
        capacity = WINDOW + 4 * job.batch
        return tf.train.shuffle_batch(
            tensors, job.batch, capacity, WINDOW, num_threads=job.threads, enqueue_many=many
        )

    if job.options.get("single"):
        return shuffled(parse_one(tf, job.recipe, reader.read(files)[1]), many=False)
    # The queue holds whichever is smaller: the parsed numbers, or the records.
    _, many = reader.read_up_to(files, job.batch)
    if job.recipe == "csv":
        return shuffled(list(tf_ops.parse(tf, job.recipe, many)), many=True)
    return tf_ops.parse(tf, job.recipe, shuffled([many], many=True))


def parse_one(tf, recipe, record):
    if recipe == "records":
        features = {
            "image": tf.FixedLenFeature([], tf.string),
            "label": tf.FixedLenFeature([], tf.int64),
        }
        parsed = tf.parse_single_example(record, features)
        pixels = tf.reshape(tf.decode_raw(parsed["image"], tf.uint8), [60, 60, 3])
        return [tf.cast(pixels, tf.float32) * (1 / 255) - 0.5, parsed["label"]]
    if recipe == "cifar":
        row = tf.decode_raw(record, tf.uint8)
        pixels = tf.transpose(tf.reshape(row[1:], [3, 32, 32]), [1, 2, 0])
        return [tf.cast(pixels, tf.float32) * (1 / 255), row[0]]
    *columns, label = tf.decode_csv(record, [[0.0]] * 20 + [[0]])
    return [tf.stack(columns), label]


@contextmanager
def pipeline(job: Job):
    tf = importlib.import_module(job.options["library"])
    tf.disable_v2_behavior()
    tf.reset_default_graph()
    batch = records(tf, job) if job.recipe in ("records", "cifar", "csv") else photos(tf, job)
    coordinator = tf.train.Coordinator()
    threads = []
    config = tf.ConfigProto(intra_op_parallelism_threads=1)
    with tf.Session(config=config) as session:

        def epoch():
            if not threads:
                threads.extend(tf.train.start_queue_runners(session, coordinator))
            return (session.run(batch) for _ in range(job.steps))

        try:
            yield epoch
        finally:
            coordinator.request_stop()
            coordinator.join(threads)
