"""`tf.logging`, through Python's own: `tf.logging.info("%d files", len(files))`."""

import collections
import logging
import sys
from logging import DEBUG, ERROR, FATAL, INFO, WARN  # noqa: F401
from typing import Any

_logger = logging.getLogger("feedline.tf1")
_logger.addHandler(logging.StreamHandler())
_logger.propagate = False
_calls: collections.Counter[tuple] = collections.Counter()

debug, info, warning, error = _logger.debug, _logger.info, _logger.warning, _logger.error
warn, get_verbosity = warning, _logger.getEffectiveLevel
log = vlog = _logger.log
fatal = _logger.critical  # As in TensorFlow, the program goes on.


def get_logger() -> logging.Logger:
    """Python's logger behind these functions: `tf.get_logger().setLevel("ERROR")`."""
    return _logger


def set_verbosity(v: int | str) -> None:
    """Shows messages from this level up: `tf.logging.set_verbosity(tf.logging.INFO)`."""
    _logger.setLevel(v)


def log_if(level: int, msg: str, condition: Any, *args: Any) -> None:
    """Logs if the condition holds: `tf.logging.log_if(tf.logging.INFO, "done", step == 9)`."""
    if condition:
        log(level, msg, *args)


def _earlier_calls() -> int:
    """How often the user's line has called before."""
    frame = sys._getframe(2)
    _calls[line := (frame.f_code.co_filename, frame.f_lineno)] += 1
    return _calls[line] - 1


def log_every_n(level: int, msg: str, n: int, *args: Any) -> None:
    """Logs on every `n`th call from a line: `log_every_n(tf.logging.INFO, "image %d", 100, i)`."""
    log_if(level, msg, _earlier_calls() % n == 0, *args)


def log_first_n(level: int, msg: str, n: int, *args: Any) -> None:
    """Logs on the first `n` calls from a line: `log_first_n(tf.logging.WARN, "grey photo", 3)`."""
    log_if(level, msg, _earlier_calls() < n, *args)
