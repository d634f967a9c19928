"""A text file of paths, a decoder chosen by each one's ending, and a flip chosen by its label."""

import common
import tensorflow.compat.v1 as tf


def read(path):
    length = tf.py_func(len, [path], [tf.int64])[0]
    image = tf.cond(
        tf.equal(tf.substr(path, length - 3, 3), "jpg"),
        lambda: tf.image.decode_jpeg(tf.read_file(path)),
        lambda: tf.image.decode_png(tf.read_file(path)),
    )
    image = tf.image.convert_image_dtype(image[: tf.shape(image)[0] * 4 // 5], tf.float32)
    return tf.image.resize_images(image, [16, 24], tf.image.ResizeMethod.AREA)


def tinted(*images):
    white = tf.ones([tf.shape(images[0])[0], tf.shape(images[0])[1]])
    tint = tf.stack([white * share for share in tf.unstack(tf.lin_space(0.8, 1.2, 3))], axis=2)
    return [tf.clip_by_value(image**0.9 * tint, 0, 1) for image in images]


_, line = tf.TextLineReader().read(tf.train.string_input_producer(["pets.txt"], num_epochs=1))
words = tf.string_split([line]).values
left, right = read(tf.string_join(["./", words[0]])), read(tf.constant("RGB.png"))
odd = tf.string_to_number(words[1], tf.int32)
axes = tf.boolean_mask([0, 1, 2], tf.greater(tf.stack([0, odd, 0]), 0))
left, right = tf.cond(odd > 0, lambda: tinted(right, left), lambda: [left, right])
pair = [tf.reverse_v2(image, axes) for image in (left, right)]
batch = tf.train.shuffle_batch([words[0], *pair], 4, 12, 4, 2, shapes=[[], *[[16, 24, 3]] * 2])
common.show(common.drain(batch))
