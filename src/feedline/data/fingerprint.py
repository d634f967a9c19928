"""What a saved loader state knows its data and its order by."""

import hashlib
from typing import Any

import numpy as np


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
