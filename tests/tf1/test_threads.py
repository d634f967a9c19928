"""What must stay paired, or repeat, when several threads fill a batch."""

import numpy as np
import pytest
from tf1 import samples


def batches(tf, example, threads, count=30):
    batch = tf.train.batch(example, 16, num_threads=threads)
    with tf.Session() as sess:
        tf.train.start_queue_runners()
        return [
            np.concatenate(x) for x in zip(*(sess.run(batch) for _ in range(count)), strict=True)
        ]


def slowly(tf, value):
    """The value, after work during which other threads get their turn."""
    path = tf.cond(tf.constant(True), lambda: "420.jpg", lambda: "")
    with tf.control_dependencies([tf.image.decode_jpeg(tf.read_file(path))]):
        return tf.identity(value)


def distorted(tf, x):
    box = tf.image.sample_distorted_bounding_box(tf.shape(x), [[[0.0, 0.0, 1.0, 1.0]]], seed=3)
    return tf.image.resize_images(tf.slice(x, box.begin, box.size), [4, 4])[..., 0]


@pytest.mark.parametrize(
    "augment",
    [
        lambda tf, x: tf.image.random_flip_up_down(tf.random_crop(x, [4, 4, 3], seed=1), seed=2),
        lambda tf, x: tf.image.random_brightness(tf.random_shuffle(x, seed=1), 0.3, seed=1),
        lambda tf, x: tf.map_fn(lambda row: tf.random_shuffle(row, seed=5), x[:2]),
        distorted,
    ],
)
@pytest.mark.parametrize("merged", [False, True])
def test_ops_with_one_seed_stay_in_step(tf, augment, merged):
    paths = tf.train.slice_input_producer([["420.jpg"]] * 2)
    pair = [tf.image.decode_jpeg(tf.read_file(path), 3) for path in paths]
    pair = [tf.reshape(x if merged else slowly(tf, x), [37, 45, 3]) for x in pair]
    images, masks = batches(tf, [augment(tf, x) for x in pair], 4, count=10)
    np.testing.assert_array_equal(images, masks)
    assert len({image.tobytes() for image in images}) > 100


def test_two_queues_with_one_seed_stay_in_step(tf):
    names = tf.gfile.Glob("glyphs/*")
    queues = [tf.train.string_input_producer(names, seed=4) for _ in range(2)]
    images, masks = batches(tf, [tf.WholeFileReader().read(queue).key for queue in queues], 4)
    assert images.tolist() == masks.tolist()


def test_seeds_give_the_numbers_of_release_0_1_0(tf):
    tf.set_random_seed(5)
    tf.summary.scalar("one", 1)
    (number,) = tf.train.slice_input_producer([list(range(100))])
    number = tf.cond(number > 50, lambda: number, lambda: number + 100)
    image = tf.image.random_flip_left_right(samples.RAMP, seed=1)
    twin = tf.image.random_flip_left_right(samples.RAMP, seed=1)
    drawn = tf.random_uniform([], 0, 1000, tf.int32)
    found = batches(tf, [number, image[0, 0, 0], twin[0, 0, 0], drawn], 1, count=1)
    assert [x[:5].tolist() for x in found] == [
        [77, 117, 125, 51, 70],
        [0, 30, 0, 0, 0],
        [0, 30, 0, 0, 0],
        [703, 451, 855, 538, 615],
    ]


def test_counter_loses_no_step(tf):
    counter = tf.Variable(0)
    batch = tf.train.batch([counter.assign_add(1)], 500, num_threads=4)
    with tf.Session() as sess:
        counter.initializer.run()
        tf.train.start_queue_runners()
        assert len(set(sess.run(batch))) == 500
