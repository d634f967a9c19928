"""The graph of each recipe, for both TensorFlow contenders. `tf` has TensorFlow 1's names."""

from ..recipes import MEAN, STD


def random_resized_crop(tf, data):
    """Decodes only the window, as TensorFlow's own ResNet input code does."""
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        tf.image.extract_jpeg_shape(data),
        tf.zeros([1, 0, 4]),
        min_object_covered=0.0,
        aspect_ratio_range=(3 / 4, 4 / 3),
        area_range=(0.08, 1.0),
        max_attempts=10,
        use_image_if_no_bounding_boxes=True,
    )
    window = tf.stack([begin[0], begin[1], size[0], size[1]])
    image = tf.image.decode_and_crop_jpeg(data, window, channels=3)
    image = tf.image.random_flip_left_right(tf.image.resize_images(image, [224, 224]))
    # Whole rows of statistics: broadcasting along an axis of three does not vectorise.
    rows = tf.reshape(image, [224, 224 * 3])
    rows = (rows - tf.constant(MEAN * 224)) * tf.constant([1 / s for s in STD] * 224)
    return tf.reshape(rows, [224, 224, 3])


def resize(tf, data):
    return tf.image.resize_images(tf.image.decode_jpeg(data, channels=3), [200, 200])


def parse(tf, recipe, records):
    """Values and labels from a vector of records."""
    if recipe == "records":
        features = {
            "image": tf.FixedLenFeature([], tf.string),
            "label": tf.FixedLenFeature([], tf.int64),
        }
        parsed = tf.parse_example(records, features)
        pixels = tf.reshape(tf.decode_raw(parsed["image"], tf.uint8), [-1, 60, 60, 3])
        return tf.cast(pixels, tf.float32) * (1 / 255) - 0.5, parsed["label"]
    if recipe == "cifar":
        rows = tf.decode_raw(records, tf.uint8)
        pixels = tf.transpose(tf.reshape(rows[:, 1:], [-1, 3, 32, 32]), [0, 2, 3, 1])
        return tf.cast(pixels, tf.float32) * (1 / 255), rows[:, 0]
    *columns, labels = tf.decode_csv(records, [[0.0]] * 20 + [[0]])
    return tf.stack(columns, axis=1), labels
