"""The shorter side scaled, and a crop guarded by assertions."""

import common
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import dtypes, ops
from tensorflow.python.ops import control_flow_ops
from tensorflow.python.platform import gfile


def scaled(image, shorter):
    height, width = tf.unstack(tf.to_float(tf.shape(image)[:2]))
    factor = tf.cond(tf.greater(height, width), lambda: shorter / width, lambda: shorter / height)
    size = tf.to_int32(tf.rint([height * factor, width * factor]))
    image = tf.squeeze(tf.image.resize_bilinear(tf.expand_dims(image, 0), size, align_corners=True))
    image.set_shape([None, None, 3])
    return image


def centre(image, side):
    three = tf.Assert(tf.equal(tf.rank(image), 3), ["rank of", image.name, tf.rank(image)])
    shape = control_flow_ops.with_dependencies([three], tf.shape(image))
    corner = tf.to_int32(tf.stack([(shape[0] - side) / 2, (shape[1] - side) / 2, 0]))
    size = tf.stack([side, side, shape[2]])
    with tf.control_dependencies([tf.assert_greater_equal(shape[:2], side, message="too small")]):
        window = tf.slice(image, corner, size)
    return tf.reshape(window, size)


paths = ops.convert_to_tensor(sorted(gfile.Glob("pets/*")), dtype=dtypes.string)
with tf.variable_scope("input"), tf.device("/cpu:0"):
    path, turns = tf.train.slice_input_producer([paths, tf.range(12)], num_epochs=1)
    image = centre(scaled(tf.image.decode_jpeg(tf.read_file(path), 3), 40.0), 32)
    image = tf.image.rot90(image, turns)
    image.set_shape(image.get_shape().with_rank(3).merge_with([32, 32, 3]))
    channels = tf.split(axis=2, num_or_size_splits=3, value=image)
    image = tf.concat(
        [x - mean for x, mean in zip(channels, (123.7, 116.8, 103.9), strict=True)], 2
    )
    names, images = tf.train.batch([path, image], 4, num_threads=3)
    common.show(common.drain([names, tf.map_fn(tf.image.transpose_image, images) / 128]))
