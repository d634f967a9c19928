"""`tf.compat`, whose `v1` is `feedline.tf1` itself."""


def as_bytes(bytes_or_text: bytes | str, encoding: str = "utf-8") -> bytes:
    """Text as bytes, and bytes as they are: `tf.compat.as_bytes(name)`."""
    return bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes_or_text


def as_str(bytes_or_text: bytes | str, encoding: str = "utf-8") -> str:
    """Bytes as text, and text as it is: `tf.compat.as_str(sess.run(key))`."""
    return bytes_or_text.decode(encoding) if isinstance(bytes_or_text, bytes) else bytes_or_text


def as_str_any(value: object, encoding: str = "utf-8") -> str:
    """Bytes as text, and anything else as `str` gives it: `tf.compat.as_str_any(label)`."""
    return as_str(value, encoding) if isinstance(value, bytes) else str(value)


as_text = as_str
