"""What a saved loader state knows its data and its order by."""

import hashlib

import numpy as np


def digest(*parts: str | np.ndarray) -> str:
    """A fingerprint. Loader states store these, so the method must not change."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            data = part.encode(errors="surrogatepass")
        else:
            data = part.astype(part.dtype.newbyteorder("<")).tobytes()
        total.update(len(data).to_bytes(8, "little") + data)
    return total.hexdigest()[:32]
