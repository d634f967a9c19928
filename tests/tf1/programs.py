"""Five input programs as TensorFlow 1 users wrote them. Each returns its examples, by label.

With `old=True` they use the spellings from before TensorFlow 1.0, which only `feedline.tf1` has.
"""

import os

import numpy as np
from PIL import Image


def _examples(tf, *batches):
    """The usual loop, until the input ends. Every batch holds a key that orders its examples."""
    results = [[] for _ in batches]
    with tf.Session() as sess:
        sess.run(tf.group(tf.global_variables_initializer(), tf.local_variables_initializer()))
        coord = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(coord=coord)
        try:
            for batch, found in zip(batches, results, strict=True):
                try:
                    while not coord.should_stop():
                        found.extend(zip(*sess.run(batch), strict=True))
                except tf.errors.OutOfRangeError:
                    found.sort(key=lambda example: np.ravel(example[0]).tolist())
        finally:
            coord.request_stop()
        coord.join(threads)
    return [np.array(column) for found in results for column in zip(*found, strict=True)]


def cats_and_dogs(tf, old=False):
    files = sorted(os.listdir("pets"))
    image_list = ["pets/" + name for name in files]
    label_list = [2 * int(name.split(".")[1]) + name.startswith("dog") for name in files]

    def get_batch(batcher, **options):
        image = tf.cast(image_list, tf.string)
        label = tf.cast(label_list, tf.int32)
        input_queue = tf.train.slice_input_producer([image, label], num_epochs=2)
        image = tf.image.decode_jpeg(tf.read_file(input_queue[0]), channels=3)
        image = tf.image.resize_image_with_crop_or_pad(image, 208, 208)
        image = (tf.image.per_image_whitening if old else tf.image.per_image_standardization)(image)
        images, labels = batcher([image, input_queue[1]], batch_size=4, num_threads=8, **options)
        return tf.reshape(labels, [4]), tf.cast(images, tf.float32)

    plain = get_batch(tf.train.batch, capacity=16)
    return _examples(
        tf, plain, get_batch(tf.train.shuffle_batch, capacity=16, min_after_dequeue=15)
    )


def glyph_pairs(tf, old=False):
    files = ["glyphs/" + name for name in sorted(os.listdir("glyphs"))]
    queue = tf.train.string_input_producer(files, shuffle=False, num_epochs=2)
    reader = tf.WholeFileReader()

    def read():
        key, value = reader.read(queue)
        label = tf.string_to_number(tf.substr(key, 10, 1), tf.int32)
        return label, tf.reshape(tf.image.decode_bmp(value), [20, 18, 3])

    stack = tf.pack if old else tf.stack
    labels, images = (stack(pair) for pair in zip(read(), read(), strict=True))
    labels, images = _examples(tf, tf.train.batch([labels, tf.to_float(images) / 256], 3))
    # The two reads of a run come in no fixed order.
    order, pairs = np.argsort(labels, 1), np.arange(len(labels))[:, None]
    labels, images = labels[pairs, order], images[pairs, order]
    order = np.lexsort([images.sum((1, 2, 3, 4)), labels[:, 0]])
    return [labels[order], images[order]]


def records(tf, old=False):
    path = f"{tf.__name__}.tfrecords"
    writer = tf.python_io.TFRecordWriter(path)
    for index, name in enumerate(sorted(os.listdir("pets"))):
        img_raw = Image.open("pets/" + name).resize((60, 60)).tobytes()
        feature = {
            "label": tf.train.Feature(int64_list=tf.train.Int64List(value=[index])),
            "img_raw": tf.train.Feature(bytes_list=tf.train.BytesList(value=[img_raw])),
        }
        writer.write(
            tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()
        )
    writer.close()

    _, serialized = tf.TFRecordReader().read(tf.train.string_input_producer([path], num_epochs=3))
    wanted = {
        "label": tf.FixedLenFeature([], tf.int64),
        "img_raw": tf.FixedLenFeature([], tf.string),
    }
    features = tf.parse_single_example(serialized, features=wanted)
    image = tf.reshape(tf.decode_raw(features["img_raw"], tf.uint8), [60, 60, 3])
    image = tf.cast(image, tf.float32) * (1.0 / 255) - 0.5
    label = tf.cast(features["label"], tf.int32)
    labels, images = tf.train.shuffle_batch(
        [label, image], 6, capacity=2000, min_after_dequeue=1000
    )
    return _examples(tf, [labels, images, tf.one_hot(labels, 10)])


def scaled_list(tf, old=False):
    with open("pets.txt") as file:
        paths, labels = zip(*(line.split() for line in file), strict=True)
    paths = tf.convert_to_tensor(paths, dtype=tf.string)
    labels = [2 * index + int(label) for index, label in enumerate(labels)]
    labels = tf.convert_to_tensor(labels, dtype=tf.string if old else tf.int32)
    path, label = tf.train.slice_input_producer([paths, labels], shuffle=True, num_epochs=1)
    image = tf.image.decode_jpeg(tf.read_file(path), channels=3)

    multiply, stack = (tf.mul, tf.pack) if old else (tf.multiply, tf.stack)
    scale = tf.random_uniform([1], minval=0.85, maxval=0.85, dtype=tf.float32, seed=None)
    height = tf.to_int32(multiply(tf.to_float(tf.shape(image)[0]), scale))
    width = tf.to_int32(multiply(tf.to_float(tf.shape(image)[1]), scale))
    image = tf.image.resize_images(image, tf.squeeze(stack([height, width]), squeeze_dims=[1]))
    image = tf.image.resize_image_with_crop_or_pad(image, 161, 201)
    if old:
        red, green, blue = tf.split(split_dim=2, num_split=3, value=image)
        image = tf.concat(2, [blue, green, red])
    else:
        red, green, blue = tf.split(axis=2, num_or_size_splits=3, value=image)
        image = tf.concat([blue, green, red], 2)
    image -= np.array((104.00698793, 116.66876762, 122.67891434), dtype=np.float32)
    return _examples(tf, tf.train.batch([tf.cast(label, tf.int32), image], 4))


def tables_and_cifar(tf, old=False):
    queue = tf.train.string_input_producer(["table.csv"], num_epochs=1)
    _, line = tf.TextLineReader(skip_header_lines=1).read(queue)
    number, x, y, label = tf.decode_csv(line, record_defaults=[[0], [0.0], [1.5], [0]])
    features = (tf.pack if old else tf.stack)([x, y])
    table = tf.train.shuffle_batch([number, features, label], 20, 100, 40, num_threads=2)

    queue = tf.train.string_input_producer(["cifar.bin"], num_epochs=1)
    record = tf.decode_raw(tf.FixedLengthRecordReader(record_bytes=3073).read(queue)[1], tf.uint8)
    label = tf.cast(tf.strided_slice(record, [0], [1]), tf.int32)
    label.set_shape([1])
    image = tf.transpose(tf.reshape(tf.slice(record, [1], [3072]), [3, 32, 32]), [1, 2, 0])
    image = tf.image.per_image_standardization(tf.random_crop(tf.to_float(image), [32, 32, 3]))
    cifar = tf.train.shuffle_batch([label, image], 8, 40, 16, num_threads=16)

    queue = tf.train.string_input_producer(tf.train.match_filenames_once("pets/*.jpg"), 1)
    key, value = tf.WholeFileReader().read(queue)
    image = tf.image.decode_jpeg(value)
    image = tf.image.resize_images(image, *((200, 200) if old else [(200, 200)]))
    image.set_shape((200, 200, 3))
    return _examples(tf, table, cifar, tf.train.batch([key, image], 4))


ALL = [cats_and_dogs, glyph_pairs, records, scaled_list, tables_and_cifar]
