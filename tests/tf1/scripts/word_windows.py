"""A text as rows of ids, cut into windows by a queue of positions."""

import common
import tensorflow.compat.v1 as tf

ROWS, STEPS = 3, 4

with tf.gfile.GFile("table.csv", "r") as file:
    words = file.read().replace("\n", ",").split(",")[:100]
ids = tf.convert_to_tensor([sorted(words).index(word) for word in words], tf.int32, name="ids")
length = tf.size(ids) // ROWS
table = tf.reshape(ids[0 : ROWS * length], [ROWS, length])
windows = (length - 1) // STEPS
with tf.control_dependencies([tf.assert_positive(windows, message="the text is too short")]):
    windows = tf.identity(windows, name="windows")
at = tf.train.range_input_producer(windows, num_epochs=1, shuffle=False).dequeue()
x, y = (tf.strided_slice(table, [0, at * STEPS + k], [ROWS, (at + 1) * STEPS + k]) for k in (0, 1))
common.show(common.drain([at * ROWS + tf.range(ROWS), x, y]))
