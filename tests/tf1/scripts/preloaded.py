"""Arrays fed once into variables, sliced into batches, and scored by a fixed matrix."""

import common
import numpy as np
import tensorflow.compat.v1 as tf

rows = np.fromfile("cifar.bin", np.uint8).reshape(-1, 3073)
arrays = [rows[:, 0], rows[:, 1:50] / np.float32(255)]

with tf.Graph().as_default():
    with tf.name_scope("input"):
        feeds = [tf.placeholder(dtype=array.dtype, shape=array.shape) for array in arrays]
        stored = [tf.Variable(feed, trainable=False, collections=[]) for feed in feeds]
        number, pixels = tf.train.slice_input_producer(stored, num_epochs=2)
        numbers, images = tf.train.batch([tf.cast(number, tf.int32), pixels], batch_size=10)
    weights = tf.Variable(tf.reshape(tf.sin(tf.range(490.0)), [49, 10]), name="weights")
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(
        labels=tf.to_int64(tf.floor_div(numbers, 4)), logits=tf.matmul(images, weights)
    )

    def load(sess):
        for variable, feed, array in zip(stored, feeds, arrays, strict=True):
            sess.run(variable.initializer, feed_dict={feed: array})

    common.show(common.drain([numbers, loss], load)[::4])
