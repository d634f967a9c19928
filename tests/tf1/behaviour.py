"""Evaluates the expressions in cases/ under TensorFlow or under `feedline.tf1`.

`python tests/tf1/behaviour.py record` writes TensorFlow's answers to recorded*.json. The
cases run in a scratch folder that holds the files of `samples.py`.
"""

import contextlib
import functools
import hashlib
import importlib
import json
import pickle
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
if __name__ == "__main__":
    sys.path[0] = str(HERE.parent)

from tf1 import programs, samples, scripted  # noqa: E402


def cases():
    """A case is a line, with the indented lines that follow it."""
    found = []
    for path in sorted((HERE / "cases").glob("*.txt")):
        lines = path.read_text("utf-8").replace("\n    ", " ").splitlines()
        found += [line for line in lines if line and not line.startswith("#")]
    return found


class Helpers:
    """The names that a case may use, besides `tf`, `np` and those of `samples.py`."""

    def __init__(self, tf, stack):
        self.tf, self.stack = tf, stack

    def session(self, start=True, timeout=20_000):
        tf = self.tf
        sess = tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=timeout))
        self.stack.callback(sess.close)
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        self.coord = tf.train.Coordinator()
        if start:
            threads = tf.train.start_queue_runners(sess, self.coord)
            self.stack.callback(self.attempt, lambda c=self.coord: c.join(threads))
            self.stack.callback(self.coord.request_stop)
        return sess

    def module(self, path):
        """One of TensorFlow's inner modules, such as "python.ops.control_flow_ops"."""
        return importlib.import_module(f"{self.tf.__name__.partition('.compat')[0]}.{path}")

    def within(self, context, function):
        with context:
            return function()

    def after(self, controls, value):
        return self.within(self.tf.control_dependencies(controls), lambda: self.tf.identity(value))

    def steps(self, *steps):
        """The runs of one session, in which nothing is initialized. A tuple has its feeds."""
        sess = self.stack.enter_context(self.tf.Session())
        pairs = [step if isinstance(step, tuple) else (step,) for step in steps]
        return [self.attempt(functools.partial(sess.run, *pair)) for pair in pairs]

    def attempt(self, function):
        """The result, or the name of the error."""
        try:
            return function()
        except Exception as error:
            kinds = (TypeError, ValueError, RuntimeError)
            return next((k for k in kinds if isinstance(error, k)), type(error)).__name__

    def run(self, fetches, feeds=None):
        return self.session().run(fetches, feeds)

    def fed(self, function, value, shape=None):
        """`function` of a placeholder, so that nothing is known of the value before the run."""
        x = self.tf.placeholder(self.tf.convert_to_tensor(value).dtype, shape)
        y = function(x)
        return [static(y), self.attempt(lambda: self.run(y, {x: value}))]

    def runs(self, fetches, count):
        sess = self.session()
        return [self.attempt(lambda: sess.run(fetches)) for _ in range(count)]

    def drain_all(self, *fetches):
        sess = self.session()
        return [result for fetch in fetches for result in self.drain(fetch, sess)[:-1]]

    def drain(self, fetches, sess=None):
        """Every run up to the first error, and that error. An endless input stops at 100."""
        sess, results = sess or self.session(), []
        while len(results) < 100 and not (results and isinstance(results[-1], str)):
            results.append(self.attempt(lambda: sess.run(fetches)))
        return results

    def cause(self, fetches):
        """The error that `join` raises once the input has stopped."""
        self.drain(fetches)
        self.coord.request_stop()
        return self.attempt(self.coord.join)

    def names(self, *paths, epochs=1):
        return self.tf.train.string_input_producer(list(paths), epochs, shuffle=False)

    def rows(self, *columns, epochs=1):
        return self.tf.train.slice_input_producer(list(columns), epochs, shuffle=False)

    def count(self, limit, epochs=1):
        return self.rows(np.arange(limit), epochs=epochs)[0]

    def queued(self, function, *columns):
        """`function` of each row, behind a batch: `feedline.tf1` does many rows at once there."""
        result = function(*self.rows(*columns))
        tensors = list(result) if isinstance(result, list | tuple) else [result]
        return self.run(self.tf.train.batch(tensors, len(columns[0]), dynamic_pad=True))

    def digest(self, fetches):
        """Shape and hash of a large result, which must be equal bit for bit."""
        result = self.attempt(lambda: self.run(fetches))
        if isinstance(result, str):
            return result
        return f"{result.dtype} {result.shape} {hashlib.sha1(result.tobytes()).hexdigest()[:12]}"

    def crops(self, *arguments, **options):
        """The distribution of the sides and the sizes of 3,000 distorted boxes."""
        sample = functools.partial(self.tf.image.sample_distorted_bounding_box, seed=1, **options)
        fetch = self.tf.map_fn(lambda _: sample(*arguments)[2], np.zeros(3000, "f"))
        top, left, bottom, right = self.run(fetch).reshape(-1, 4).T
        values = np.array([top, left, bottom, right, bottom - top, right - left])
        return [(values <= limit).mean(1).tolist() for limit in (0.11, 0.31, 0.51, 0.71, 0.91)]

    def hashed(self, data):
        return hashlib.sha1(data).hexdigest()[:12]

    def image(self, decoder, path, **options):
        return self.digest(getattr(self.tf.image, decoder)(self.tf.read_file(path), **options))


def is_tensor(value):
    return hasattr(value, "get_shape")


def static(value):
    if is_tensor(value):
        return f"{value.dtype.name} {value.get_shape()}"
    if isinstance(value, dict):
        return {key: static(item) for key, item in value.items()}
    return [static(item) for item in value] if isinstance(value, list | tuple) else None


def plain(value):
    """The value as JSON, with its types."""
    if isinstance(value, np.ndarray | np.generic):
        kind = f"{type(value).__name__} {value.dtype} {value.shape}"
        return {kind: [plain(item) for item in value.ravel().tolist()]}
    if isinstance(value, dict):
        return {key: plain(value[key]) for key in sorted(value)}
    if isinstance(value, tuple):
        return {"tuple": [plain(item) for item in value]}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.7g}") if np.isfinite(value) else repr(value)
    return value if value is None or isinstance(value, int | str) else repr(value)


def holds_tensors(value):
    items = list(value.values()) if isinstance(value, dict) else value
    nested = isinstance(items, list | tuple) and items and all(map(holds_tensors, items))
    return is_tensor(value) or bool(nested)


def outcome(tf, case):
    """What a case gives. Tensors stand for their static types and their values in one run."""
    with tf.Graph().as_default(), contextlib.ExitStack() as stack:
        helpers = Helpers(tf, stack)
        names = {name: getattr(helpers, name) for name in vars(Helpers) if name[0] != "_"}
        names |= vars(samples) | {"tf": tf, "np": np, "time": time, "threading": threading}
        result = helpers.attempt(
            functools.partial(eval, case, names | {"h": helpers, "static": static})
        )
        if holds_tensors(result):
            result = [static(result), helpers.attempt(lambda: helpers.run(result))]
        return plain(result)


def close(ours, theirs, tolerance=2e-6):
    if isinstance(ours, float) and isinstance(theirs, float):
        return abs(ours - theirs) <= tolerance * max(1, abs(theirs))
    if isinstance(ours, dict) and isinstance(theirs, dict) and list(ours) == list(theirs):
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return all(close(a, b, tolerance) for a, b in zip(ours, theirs, strict=True))
    return ours == theirs


def agrees(case, ours, theirs):
    """A case may end in a comment that gives its tolerance: `# within 1e-3`."""
    _, found, tolerance = case.rpartition("# within ")
    return close(ours, theirs, float(tolerance)) if found else close(ours, theirs)


def _tensorflow():
    import tensorflow.compat.v1 as tf

    tf.disable_v2_behavior()
    return tf


def _store(name, answers):
    lines = [f"{json.dumps(key)}: {json.dumps(answer)}" for key, answer in answers.items()]
    (HERE / name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record():
    tf = _tensorflow()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        samples.write_all()
        answers = {case: outcome(tf, case) for case in cases()}
        scripts = {command: scripted.under_tensorflow(tf, command) for command in scripted.COMMANDS}
    _store("recorded.json", answers)
    _store("recorded_scripts.json", plain(scripts))


def answer(job):
    """Replaces a JSON list of cases with TensorFlow's answers to them and to the programs."""
    tf = _tensorflow()
    answers = {case: outcome(tf, case) for case in json.loads(Path(job).read_text())}
    for program in programs.ALL:
        with tf.Graph().as_default():
            answers[program.__name__] = program(tf)
    answers |= {command: scripted.under_tensorflow(tf, command) for command in scripted.COMMANDS}
    Path(job).write_bytes(pickle.dumps(answers))


if __name__ == "__main__":
    {"record": record, "answer": answer}[sys.argv[1]](*sys.argv[2:])
