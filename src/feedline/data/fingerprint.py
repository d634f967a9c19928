"""What a saved loader state knows its data and its order by."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from feedline.data.ownership import size_of
from feedline.names import name_of

_MOST_BYTES = 1 << 27  # Of one column, so that the first saved state is quick for any size.


class Amended(str):
    """A fingerprint, or a part of one, for which release 0.1 had another value: `former`.

    A state with either value is for this data.
    """

    former: str


def amended(value: str, former: str) -> str:
    if value == former:
        return value
    result = Amended(value)
    result.former = former
    return result


def former(value: Any) -> Any:
    return value.former if isinstance(value, Amended) else value


def digest(*parts: str | np.ndarray) -> str:
    """A fingerprint. Loader states store these, so the method must not change."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            data = part.encode(errors="surrogatepass")
        else:
            data = part.astype(part.dtype.newbyteorder("<")).tobytes()
        total.update(len(data).to_bytes(8, "little") + data)
    value = total.hexdigest()[:32]
    if any(isinstance(part, Amended) for part in parts):
        return amended(value, digest(*map(former, parts)))
    return value


def column_digest(column: np.ndarray | list) -> str:
    """A fingerprint of all values or, past a size, of evenly spread rows. It too must not change.

    Text that is all paths counts from the folder that they share, so moved data is the same data.
    """
    size = column.nbytes if isinstance(column, np.ndarray) else sum(map(size_of, column))
    rows = column[:: 1 + size // _MOST_BYTES]
    if isinstance(rows, list) and all(isinstance(row, str) for row in rows):
        names = list(map(name_of, rows))
        start = os.path.commonprefix(names).rfind("/") + 1  # noqa: RUF071
        return digest("\0".join(name[start:] for name in names))
    return digest(*_parts(rows))


def _parts(value: Any) -> Iterator[str | np.ndarray]:
    if isinstance(value, bytes | bytearray):
        yield np.frombuffer(value, np.uint8)
    elif isinstance(value, str | int | float | None):
        yield repr(value) if not isinstance(value, np.generic) else repr(value.item())
    elif isinstance(value, Mapping):
        yield from _parts(sorted(value.items(), key=lambda item: str(item[0])))
    elif isinstance(value, Set):
        yield from sorted(digest(*_parts(item)) for item in value)
    elif isinstance(value, Sequence):
        yield str(len(value))
        for item in value:
            yield from _parts(item)
    elif hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        yield f"{array.dtype.name}{array.shape}"
        yield from _parts(array.tolist()) if array.dtype.hasobject else [array]
    elif attributes := getattr(value, "__dict__", None):
        # Private ones may be caches, and those that are objects too may lead back here.
        own = {k: v for k, v in attributes.items() if k[0] != "_" and not hasattr(v, "__dict__")}
        yield from _parts(own or repr(value).partition(" at 0x")[0])
    else:  # A date or a decimal, say. An address would differ from run to run.
        yield repr(value).partition(" at 0x")[0]
