"""The loop that ends each script."""

import json

import numpy as np
import tensorflow.compat.v1 as tf


def drain(batch, prepare=None):
    """Every example of a batch until the input ends, ordered by the first field."""
    examples = []
    with tf.Session() as sess:
        sess.run(tf.group(tf.global_variables_initializer(), tf.local_variables_initializer()))
        if prepare:
            prepare(sess)
        coord = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(sess=sess, coord=coord)
        try:
            while not coord.should_stop():
                examples += zip(*sess.run(batch), strict=True)
        except tf.errors.OutOfRangeError:
            pass
        finally:
            coord.request_stop()
        coord.join(threads)
    return sorted(examples, key=lambda example: np.ravel(example[0]).tolist())


def describe(value):
    """Short values whole; long ones by their shape and by means that a shift or a flip changes."""
    value = np.asarray(value)
    if value.dtype.kind in "OS":
        return repr(value.tolist())
    if value.size <= 12:
        return value.tolist()
    waves = [np.cos(np.arange(value.size) * pace) for pace in (0, 0.0007, 0.11, 2.1)]
    return [str(value.dtype), value.shape, *(float(np.mean(value.ravel() * w)) for w in waves)]


def show(examples):
    print(json.dumps([[describe(field) for field in example] for example in examples]))
