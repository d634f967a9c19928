"""`tf.logging`, through Python's own: `tf.logging.info("%d files", len(files))`."""

import logging
from logging import DEBUG, ERROR, FATAL, INFO, WARN  # noqa: F401

_logger = logging.getLogger("feedline.tf1")
_logger.addHandler(logging.StreamHandler())
_logger.propagate = False

debug, info, warning, error = _logger.debug, _logger.info, _logger.warning, _logger.error
warn, set_verbosity = warning, _logger.setLevel
