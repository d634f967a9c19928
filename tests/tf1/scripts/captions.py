"""SequenceExamples of a photo and its words, in batches that are padded to the longest."""

import common
import tensorflow.compat.v1 as tf


def integers(*values):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


names = sorted(tf.gfile.Glob("pets/*.jpg"))
if not names:
    tf.logging.fatal("No photos")
with tf.python_io.TFRecordWriter("captions.tfrecords") as writer:
    for number, name in enumerate(names):
        with tf.gfile.GFile(name, "rb") as file:
            photo = tf.train.Feature(bytes_list=tf.train.BytesList(value=[file.read()]))
        words = tf.train.FeatureList(feature=[integers(number + k) for k in range(2 + number % 5)])
        example = tf.train.SequenceExample(
            context=tf.train.Features(feature={"photo": photo}),
            feature_lists=tf.train.FeatureLists(feature_list={"words": words}),
        )
        writer.write(example.SerializeToString())

files = tf.train.string_input_producer(["captions.tfrecords"], 1, shuffle=False, name="shards")
records = tf.FIFOQueue(capacity=9, dtypes=[tf.string], name="records")
read = records.enqueue([tf.TFRecordReader().read(files).value])
tf.train.add_queue_runner(tf.train.QueueRunner(records, [read]))
tf.summary.scalar(f"{records.name}/full", tf.cast(records.size(), tf.float32) / 9)
context, lists = tf.parse_single_sequence_example(
    records.dequeue(),
    context_features={"photo": tf.FixedLenFeature([], dtype=tf.string)},
    sequence_features={"words": tf.FixedLenSequenceFeature([], dtype=tf.int64)},
)
image = tf.image.convert_image_dtype(tf.image.decode_jpeg(context["photo"], 3), tf.float32)
image = tf.image.resize_image_with_crop_or_pad(tf.image.resize_images(image, size=[35, 35]), 30, 30)
steps = tf.expand_dims(tf.subtract(tf.shape(lists["words"])[0], 1), 0)
before, after = (tf.slice(lists["words"], [start], steps) for start in (0, 1))
example = [before, after, tf.ones(steps, dtype=tf.int32), image]
common.show(common.drain(tf.train.batch_join([example], batch_size=3, dynamic_pad=True)))
