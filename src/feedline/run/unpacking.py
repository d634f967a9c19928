"""Catches `for images, labels in loader`, which would unpack a dict into its field names.

A batch cannot catch that itself: it has to be a plain dict, since JAX does not look into a
subclass. So this reads the caller's `for` statement. A loop over a wrapper, such as `enumerate`,
passes, because what it unpacks may be the wrapper's tuple.
"""

import dis
from itertools import dropwhile, islice
from types import FrameType

from feedline.errors import UsageError

_UNPACKING_LOOP = ["GET_ITER", "FOR_ITER", "UNPACK_SEQUENCE"]


def refuse_unpacking(caller: FrameType | None) -> None:
    """For an `__iter__` that yields dicts. `caller` is the frame that has called it."""
    if caller is None or dis.opname[caller.f_code.co_code[caller.f_lasti]] != "GET_ITER":
        return
    ahead = dropwhile(lambda op: op.offset < caller.f_lasti, dis.get_instructions(caller.f_code))
    names = (op.opname for op in ahead if op.opname != "EXTENDED_ARG")
    if [*islice(names, len(_UNPACKING_LOOP))] == _UNPACKING_LOOP:
        raise UsageError(
            "This loop unpacks each item, but that is a dict of fields. For tuples, use "
            'dataset.loader(fields=("image", "label")), or else write `for batch in loader`.'
        )
