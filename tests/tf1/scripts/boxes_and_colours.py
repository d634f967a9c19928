"""Records with boxes, a distorted crop, and colour changes chosen by `switch` and `merge`."""

import common
import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import control_flow_ops

SIDES = ("ymin", "xmin", "ymax", "xmax")
tf.app.flags.DEFINE_integer("side", 299, "Height and width of the result.")
tf.app.flags.DEFINE_boolean("distort", False, "Whether to crop and recolour at random.")
FLAGS = tf.app.flags.FLAGS


def write(path):
    with tf.python_io.TFRecordWriter(path) as writer:
        for number, name in enumerate(sorted(tf.gfile.Glob("pets/*.jpg"))):
            example = tf.train.Example()
            feature = example.features.feature
            feature["photo"].bytes_list.value.append(tf.gfile.FastGFile(name, "rb").read())
            feature["number"].int64_list.value.append(number)
            for side, place in zip(SIDES, (0.1, 0.2, 0.7, 0.9), strict=True):
                feature[side].float_list.value.extend([place] * (number % 3))
            writer.write(example.SerializeToString())


def one_of(image, choice, functions):
    sides = [control_flow_ops.switch(image, tf.equal(choice, k))[1] for k in range(len(functions))]
    return control_flow_ops.merge([f(x) for f, x in zip(functions, sides, strict=True)])[0]


def prepare(record):
    wanted = dict.fromkeys(SIDES, tf.VarLenFeature(tf.float32))
    wanted["photo"] = tf.FixedLenFeature([], tf.string, default_value="")
    wanted["number"] = tf.FixedLenFeature([1], tf.int64, default_value=-1)
    parsed = tf.parse_single_example(record, wanted)
    number = tf.cast(parsed["number"], tf.int32)[0]
    boxes = tf.concat(axis=0, values=[tf.expand_dims(parsed[side].values, 0) for side in SIDES])
    boxes = tf.transpose(tf.expand_dims(boxes, 0), [0, 2, 1])
    with tf.name_scope(values=[record], name=None, default_name="decode"):
        image = tf.image.decode_jpeg(parsed["photo"], channels=3)
        image = tf.image.convert_image_dtype(image, dtype=tf.float32)
    marked = tf.image.draw_bounding_boxes(tf.expand_dims(image, 0), boxes)
    tf.summary.image("marked", marked)

    with tf.op_scope([image, boxes], None, "crop"):
        if FLAGS.distort:
            begin, size, _ = tf.image.sample_distorted_bounding_box(
                tf.shape(image), bounding_boxes=boxes, use_image_if_no_bounding_boxes=True
            )
            image = tf.image.random_flip_left_right(tf.slice(image, begin, size))
            image.set_shape([None, None, 3])
            image = tf.image.random_hue(tf.image.random_saturation(image, 0.5, 1.5), 0.2)
        else:
            image = tf.image.central_crop(marked[0], central_fraction=0.875)
    size = [FLAGS.side] * 2
    image = one_of(
        image, number % 4, [lambda x, m=m: tf.image.resize_images(x, size, m) for m in range(4)]
    )
    recolourings = [
        lambda x: tf.image.adjust_hue(tf.image.adjust_brightness(x, 0.1), 0.15),
        lambda x: tf.image.adjust_contrast(tf.image.adjust_saturation(x, 1.3), 0.6),
    ]
    image = tf.clip_by_value(one_of(image, number // 6, recolourings), 0.0, 1.0)
    return [number, tf.multiply(tf.subtract(image, 0.5), 2.0)]


def main(_):
    write("boxes.tfrecords")
    files = tf.train.string_input_producer(["boxes.tfrecords"], num_epochs=1, capacity=16)
    records = tf.RandomShuffleQueue(capacity=20, min_after_dequeue=5, dtypes=[tf.string])
    reads = [records.enqueue([tf.TFRecordReader().read(files)[1]]) for _ in range(2)]
    tf.train.queue_runner.add_queue_runner(tf.train.queue_runner.QueueRunner(records, reads))
    record = records.dequeue()
    examples = common.drain(tf.train.batch_join([prepare(record) for _ in range(4)], batch_size=4))
    if FLAGS.distort:
        examples = [[n, image.shape, np.abs(image).max() <= 1] for n, image in examples]
    common.show(examples)


if __name__ == "__main__":
    tf.app.run()
