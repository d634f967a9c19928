"""`tf.compat`, whose `v1` is `feedline.tf1` itself."""

import sys

v1 = sys.modules[f"{__name__}.v1"] = sys.modules["feedline.tf1"]


def as_bytes(bytes_or_text: bytes | str, encoding: str = "utf-8") -> bytes:
    """Text as bytes, and bytes as they are: `tf.compat.as_bytes(name)`."""
    return bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes_or_text


def as_str(bytes_or_text: bytes | str, encoding: str = "utf-8") -> str:
    """Bytes as text, and text as it is: `tf.compat.as_str(sess.run(key))`."""
    return bytes_or_text.decode(encoding) if isinstance(bytes_or_text, bytes) else bytes_or_text


as_text = as_str
