"""Where `feedline.tf1` differs from TensorFlow on purpose, and what no single run can show."""

import importlib
import io
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from tf1 import programs, samples

from feedline.errors import FeedlineWarning
from feedline.tf1.graph import waiting


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(waiting, "_POLL_SECONDS", 0.01)


def drain(tf, fetches):
    """The usual loop. Returns the results and the error that ended it."""
    results = []
    with tf.Session() as sess:
        coord = tf.train.Coordinator()
        tf.train.start_queue_runners(coord=coord)
        with pytest.raises(tf.errors.OpError) as caught:
            while not coord.should_stop():
                results.append(sess.run(fetches))
                time.sleep(0.002)
        assert coord.should_stop() != isinstance(caught.value, tf.errors.OutOfRangeError)
    return results, caught.value


def names(tf, *paths, epochs=1):
    return tf.train.string_input_producer(list(paths), epochs, shuffle=False)


@pytest.mark.parametrize("read", ["reader", "read_file"])
@pytest.mark.parametrize(
    ("bad", "kind", "cause"),
    [
        ("missing", "NotFoundError", "No such file"),
        ("folder", "FailedPreconditionError", "directory"),
        ("empty", "InvalidArgumentError", "empty"),
        ("cut.jpg", "InvalidArgumentError", "truncated"),
        ("lines", "InvalidArgumentError", "not an image"),
        ("grey.jpg", "InvalidArgumentError", "Shape mismatch"),
    ],
)
def test_bad_file_raises_its_own_error_after_the_good_ones(tf, read, bad, kind, cause):
    queue = names(tf, *["420.jpg"] * 21, bad, *["420.jpg"] * 9)
    data = (
        tf.WholeFileReader().read(queue)[1] if read == "reader" else tf.read_file(queue.dequeue())
    )
    inner = tf.train.batch([tf.image.decode_jpeg(data)], 3, shapes=[[37, 45, 3]])
    batches, error = drain(tf, tf.train.batch([inner], 1))
    assert (len(batches), type(error).__name__) == (7, kind)
    assert error.message.startswith(bad) and cause in error.message


def test_bad_line_is_named_by_its_number(tf, tmp_path):
    (path := tmp_path / "table").write_text("1\n" * 700 + "x\n" + "1\n" * 50)
    (number,) = tf.decode_csv(tf.TextLineReader().read(names(tf, path))[1], [[0]])
    batches, error = drain(tf, tf.train.batch([number], 100))
    assert len(batches) == 7
    assert error.message == f"{path}:701: Field 0 is not a valid int32: 'x'"


def test_error_is_raised_without_a_coordinator(tf):
    batch = tf.train.shuffle_batch([tf.read_file(names(tf, "missing").dequeue())], 2, 9, 1, 4)
    with tf.Session() as sess, pytest.raises(tf.errors.NotFoundError, match="missing"):
        tf.train.start_queue_runners()
        sess.run(batch)


@pytest.mark.parametrize(
    ("reader", "path", "good"),
    [(("TFRecordReader",), "cut-header", 2), (("FixedLengthRecordReader", 1, 9), "a", 0)],
)
def test_short_file_is_not_the_end_of_the_input(tf, reader, path, good):
    _, value = getattr(tf, reader[0])(*reader[1:]).read(names(tf, path, "records"))
    batches, error = drain(tf, tf.train.batch([value], 1))
    assert len(batches) == good
    assert isinstance(error, tf.errors.DataLossError) and path in error.message


def test_runners_that_were_never_started_are_an_error(tf):
    with tf.Session() as sess:
        tf.train.start_queue_runners()
        late = tf.train.batch([names(tf, "a").dequeue()], 1)
        with pytest.raises(tf.errors.FailedPreconditionError, match="start_queue_runners"):
            sess.run(late)
        tf.train.start_queue_runners()
        assert sess.run(late).tolist() == [b"a"]


@pytest.mark.parametrize(
    "build",
    [
        lambda tf: tf.train.slice_input_producer([np.zeros(0)]),
        lambda tf: tf.train.batch(
            tf.TextLineReader(1).read(names(tf, "head-only", epochs=None)), 1
        ),
        lambda tf: tf.train.string_input_producer(
            tf.train.match_filenames_once("*.none")
        ).dequeue(),
    ],
)
def test_endless_input_with_nothing_in_it_is_an_error(tf, build):
    results, error = drain(tf, build(tf))
    assert not results and not isinstance(error, tf.errors.OutOfRangeError)


def test_threads_end_with_the_input_or_with_the_session(tf):
    finite = tf.train.batch([names(tf, "a").dequeue()], 1)
    with tf.Session() as sess:
        coord = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(coord=coord)
        coord.join()
        assert sess.run(finite).tolist() == [b"a"]
        tf.train.batch([names(tf, "a", epochs=None).dequeue()], 1, num_threads=3)
        threads += tf.train.start_queue_runners(coord=coord)
    coord.join()
    assert not any(thread.is_alive() for thread in threads)


PROGRAM = """
import feedline.tf1.compat.v1 as tf
queue = tf.train.string_input_producer(["420.jpg"])
image = tf.image.decode_jpeg(tf.WholeFileReader().read(queue)[1], 3)
image = tf.image.resize_images(image, [99, 99])
batch = tf.train.batch([image], 8, num_threads=4, capacity=200)
sess, coord = tf.Session(), tf.train.Coordinator()
tf.train.start_queue_runners(sess, coord, daemon={daemon})
sess.run(batch)
print("running", flush=True)
"""


def start(ending="", daemon=True):
    command = [sys.executable, "-c", PROGRAM.format(daemon=daemon) + ending]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("daemon", [True, False])
def test_exit_without_stopping_is_quiet(tf, daemon):
    with start(daemon=daemon) as process:
        assert (process.communicate(), process.returncode) == (("running\n", ""), 0)


@pytest.mark.parametrize("ending", ["coord.join()", "sess.run(tf.FIFOQueue(1, 'int32').dequeue())"])
def test_wait_that_nothing_can_end_is_an_error(tf, ending):
    with start(ending) as process:
        assert "would never end" in process.communicate()[1]


def test_ctrl_c_ends_a_blocked_run(tf):
    options = "tf.RunOptions(timeout_in_ms=10**6)"
    with start(f"sess.run(tf.FIFOQueue(1, 'int32').dequeue(), options={options})") as process:
        process.stdout.readline()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].endswith("KeyboardInterrupt\n")


def test_queue_fed_by_the_users_thread_keeps_copies(tf):
    queue, row = tf.FIFOQueue(4, [tf.int64], [[1]]), tf.placeholder(tf.int64, [1])
    enqueue, close, buffer = queue.enqueue([row]), queue.close(), np.zeros(1, np.int64)

    def feed():
        time.sleep(0.2)
        for buffer[0] in range(30):
            sess.run(enqueue, {row: buffer})
        sess.run(close)

    with tf.Session() as sess:
        threading.Thread(target=feed).start()
        assert sess.run(queue.dequeue_up_to(99)).ravel().tolist() == list(range(30))


def test_results_belong_to_the_caller(tf):
    constant = tf.constant([1, 2]) + 1
    (row,) = tf.train.slice_input_producer([samples.noise(5, 300, 300)], shuffle=False)
    batch = tf.train.batch([tf.to_float(row)], 1)
    with tf.Session() as sess:
        tf.train.start_queue_runners()
        sess.run(constant)[:] = 0
        kept = [sess.run(batch) for _ in range(40)]
        assert sess.run(constant).tolist() == [2, 3]
    np.testing.assert_array_equal(
        np.concatenate(kept), np.tile(samples.noise(5, 300, 300), (8, 1, 1))
    )


@settings(max_examples=25)
@given(
    st.integers(1, 150),
    st.integers(1, 40),
    st.integers(0, 30),
    st.integers(1, 40),
    st.integers(1, 4),
    st.booleans(),
)
def test_shuffling_loses_and_repeats_nothing(count, size, reserve, spare, threads, large):
    import feedline.tf1 as tf

    with tf.Graph().as_default(), tf.Session() as sess:
        number = tf.train.range_input_producer(count, 1).dequeue()
        example = [number, tf.fill([16_400 if large else 2], number), tf.as_string(number)]
        options = {"num_threads": threads, "allow_smaller_final_batch": True}
        batch = tf.train.shuffle_batch(example, size, reserve + spare, reserve, **options)
        tf.train.start_queue_runners()
        batches = [sess.run(batch) for _ in range(0, count, size)]
        with pytest.raises(tf.errors.OutOfRangeError):
            sess.run(batch)
    numbers, rows, texts = map(np.concatenate, zip(*batches, strict=True))
    assert sorted(numbers) == list(range(count))
    assert (rows == numbers[:, None]).all() and list(map(int, texts)) == list(numbers)


@given(
    st.lists(
        st.lists(st.text("0123456789.-+e ", max_size=20), min_size=2, max_size=2),
        min_size=1,
        max_size=3,
    )
)
def test_plain_and_quoted_csv_agree(rows):
    import feedline.tf1 as tf

    def parsed(quote):
        lines = [",".join(quote + field + quote for field in row) for row in rows]
        try:
            return [x.tolist() for x in sess.run(tf.decode_csv(lines, [np.ones(1), [7]]))]
        except tf.errors.InvalidArgumentError as error:
            return error.message.partition(":")[2]

    with tf.Graph().as_default(), tf.Session() as sess:
        assert parsed("") == parsed('"')


def test_records_span_the_blocks_that_files_are_read_in(tf, monkeypatch):
    monkeypatch.setattr(tf.readers.readers, "_BLOCK", 3)
    lines = tf.TextLineReader(1).read_up_to(names(tf, "lines"), 9).value
    hops = tf.FixedLengthRecordReader(2, 1, 2, hop_bytes=6).read_up_to(names(tf, "digits"), 9).value
    ((lines, hops),), _ = drain(tf, [lines, hops])
    assert lines.tolist() == [b"one", b"", b"in\rner\r", b"last"]
    assert hops.tolist() == [b"12", b"78", b"de"]


@pytest.mark.parametrize(
    ("decoder", "path", "mode"),
    [
        ("decode_jpeg", "P.bmp", "RGB"),
        ("decode_jpeg", "moving.gif", "RGB"),
        ("decode_png", "RGB.bmp", "RGBA"),
        ("decode_bmp", "RGBA.png", "RGB"),
        ("decode_bmp", "L.bmp", "L"),
    ],
)
def test_images_that_tensorflow_refuses_are_read(tf, decoder, path, mode):
    image = getattr(tf.image, decoder)(tf.read_file(path), channels=len(mode))
    with Image.open(path) as expected:
        np.testing.assert_array_equal(
            tf.Session().run(image), np.atleast_3d(expected.convert(mode))
        )


def test_labels_survive_a_trip_through_strings(tf):
    texts = [tf.convert_to_tensor([3, -4], tf.string), tf.cast([3, -4], tf.string), ["3", "-4"]]
    assert (
        np.array(tf.Session().run([tf.cast(x, tf.int32) for x in texts])).tolist() == [[3, -4]] * 3
    )


def test_spellings_from_before_1_0(tf):
    x = tf.constant(samples.CUBE)
    pairs = [
        (tf.split(2, 2, x), tf.split(x, 2, 2)),
        (tf.concat(concat_dim=1, values=[x, x]), tf.concat([x, x], 1)),
        (tf.unpack(tf.sub(tf.neg(x), 1)), tf.unstack(-x - 1)),
        (tf.reverse(x, [False, True, False]), x[:, ::-1]),
        (tf.image.random_crop(x, [1, 2], seed=1), tf.random_crop(x, [1, 2, 4], seed=1)),
        (tf.image.resize_images(x, 5, 2, 1), tf.image.resize_images(x, [5, 2], method=1)),
        (tf.image.resize_images(x, new_height=5, new_width=2), tf.image.resize(x, size=[5, 2])),
    ]
    for old, new in tf.Session().run(pairs):
        np.testing.assert_array_equal(old, new)


@pytest.mark.parametrize("program", programs.ALL)
def test_program_gives_the_same_in_either_spelling(tf, program):
    modern = program(tf)
    tf.reset_default_graph()
    for old, new in zip(program(tf, old=True), modern, strict=True):
        assert len(new) >= 12
        np.testing.assert_array_equal(old, new, strict=True)


def test_positional_loss_names_the_keywords(tf):
    with pytest.raises(ValueError, match=r"labels=.*logits="):
        tf.nn.softmax_cross_entropy_with_logits([1.0], [1.0])


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("gradients", "gradients"),
        ("layers", "layers"),
        ("nn.conv2d", "layers"),
        ("contrib.slim.conv2d", "layers"),
        ("train.AdamOptimizer", "optimisers"),
        ("train.Saver", "checkpoints"),
    ],
)
def test_names_out_of_scope_point_to_the_guide(tf, name, kind):
    with pytest.raises(AttributeError, match=rf"tf\.{name}`.*: {kind} .*out of scope.*porting\.md"):
        eval(f"tf.{name}")


def test_later_namespaces_resolve(tf):
    assert importlib.import_module("feedline.tf1.compat.v1") is tf.compat.v1 is tf
    assert tf.io.read_file is tf.read_file and tf.random.uniform is tf.random_uniform


def test_writer_that_is_never_closed_loses_nothing(tf, tmp_path):
    tf.io.TFRecordWriter(tmp_path / "out").write(b"abc")
    assert Path(tmp_path / "out").read_bytes() == samples.framed(b"abc")


def test_script_with_flags_and_logging(tmp_path):
    (script := tmp_path / "script.py").write_text("""
import feedline.tf1 as tf
FLAGS = tf.app.flags.FLAGS
tf.app.flags.DEFINE_integer("size", 1, "100% of a batch")
tf.flags.DEFINE_string("folder", "data", "")
tf.flags.DEFINE_boolean("shuffle", True, "")
def main(argv):
    tf.logging.set_verbosity(tf.logging.INFO)
    tf.logging.info("%r %r %r %r", FLAGS.size, FLAGS.folder, FLAGS.shuffle, argv[1:])
tf.app.run()
""")
    command = [sys.executable, script, "--size=8", "--shuffle=false", "rest"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == "8 'data' False ['rest']\n"


def test_summaries_from_before_1_0_are_empty_and_the_writer_says_so(tf, tmp_path):
    number = tf.train.range_input_producer(9, shuffle=False).dequeue()
    tf.merge_summary([tf.image_summary("a", samples.TINY[None], max_images=1)])
    tf.histogram_summary("b", tf.select(True, number, 0))
    with tf.Session() as sess, pytest.warns(FeedlineWarning, match="nothing is written"):
        tf.train.start_queue_runners()
        with tf.train.SummaryWriter(tmp_path, sess.graph) as writer:
            writer.add_summary(summary := sess.run(tf.merge_all_summaries()), 0)
        assert (summary, sess.run(number), list(tmp_path.iterdir())) == (b"", 1, [])


def test_failed_assertion_names_the_file_and_shows_its_data(tf):
    image = tf.image.decode_jpeg(tf.read_file(names(tf, "420.jpg", "grey.jpg").dequeue()))
    with tf.control_dependencies([tf.Assert(tf.shape(image)[2] > 1, ["shape", tf.shape(image)])]):
        size = tf.size(image)
    batches, error = drain(tf, tf.train.batch([size], 1))
    assert (len(batches), error.message) == (1, "grey.jpg: assertion failed: [shape] [37 45 1]")


def test_variable_keeps_a_copy_of_what_it_was_fed(tf):
    rows, feed = np.arange(3), tf.placeholder(tf.int64, [3])
    variable = tf.Variable(feed)
    with tf.Session() as sess:
        sess.run(variable.initializer, {feed: rows})
        rows[0] = sess.run(variable)[1] = 9
        assert variable.eval().tolist() == [0, 1, 2]


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_pillow_reads_an_encoded_png(tf, mode):
    pixels = samples.noise(5, 7, len(mode))
    with Image.open(io.BytesIO(tf.Session().run(tf.image.encode_png(pixels)))) as image:
        assert image.mode == mode
        np.testing.assert_array_equal(np.atleast_3d(image), pixels)


def test_gfile_keeps_the_order_of_mixed_writes(tf, tmp_path):
    with tf.gfile.GFile(tmp_path / "out", "w") as file:
        file.writelines(["a\n"])
        file.write(b"b\n")
        assert file.size() == 4
    assert (tmp_path / "out").read_text() == "a\nb\n"
