"""Protobuf's encoding of numbers."""

_LONGEST_VARINT = 10


def read_varint(data: bytes, start: int) -> tuple[int, int]:
    """The number at `start`, and where it ends. One that is cut short ends past the data."""
    value = 0
    for place, byte in enumerate(data[start : start + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    return value, len(data) + 1
