"""Two pictures side by side, cut apart and augmented alike by giving both one seed."""

import common
import tensorflow.compat.v1 as tf

MIXING = [[0.41, 0.21, 0.02], [0.36, 0.72, 0.12], [0.18, 0.07, 0.95]]


def augmented(image):
    image = tf.image.random_flip_left_right(image, seed=7)
    image = tf.image.resize_images(image, [40, 40], method=tf.image.ResizeMethod.AREA)
    corner = tf.cast(tf.floor(tf.random_uniform([2], 0, 9, seed=7)), dtype=tf.int32)
    return tf.image.crop_to_bounding_box(image, corner[0], corner[1], 32, 32)


files = tf.train.string_input_producer(tf.train.match_filenames_once("pets/*.jpg"), num_epochs=1)
path, data = tf.WholeFileReader().read(files)
photo = tf.image.decode_jpeg(data)
both = tf.image.decode_png(tf.image.encode_png(tf.concat([photo, photo], 1)))
both = tf.image.convert_image_dtype(both, dtype=tf.float32)
with tf.control_dependencies([tf.assert_equal(tf.shape(both)[2], 3, message="not RGB")]):
    both = tf.identity(both)
both.set_shape([None, None, 3])
width = tf.shape(both)[1]
left, right = both[:, : width // 2, :] * 2 - 1, both[:, width // 2 :, :] * 2 - 1
aligned = tf.reduce_all(tf.equal(augmented(left), augmented(right)))
mixed = tf.reshape(tf.matmul(tf.reshape(both, [-1, 3]) ** 2.4, tf.constant(MIXING)), tf.shape(both))
small = tf.image.resize_images(mixed, [8, 16], method=tf.image.ResizeMethod.AREA)
common.show(common.drain(tf.train.batch([path, aligned, small], 4)))
