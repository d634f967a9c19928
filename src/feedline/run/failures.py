"""The bad samples that a loader passed over, and how many it may."""

import math
from collections.abc import Iterable, Sequence

from feedline.data.source import Stream
from feedline.errors import SampleError, UsageError
from feedline.plan.plan import Plan

_FEWEST_ALLOWED = 10
_COUNTED_AHEAD = 4  # So that a stream is counted a few times at most.
PATIENCE = 10_000
"""Data without end is given up after this many samples, and two repetitions, with no good one."""


class Failures:
    def __init__(self, most: float) -> None:
        is_share = isinstance(most, float) and 0 <= most <= 1
        if not is_share and not (isinstance(most, int) and most >= 0):
            raise UsageError(f"max_errors must be a count, or a share up to 1.0, but is {most!r}.")
        self.distinct: dict[tuple[str, str], SampleError] = {}

    def remember(self, errors: Iterable[SampleError]) -> None:
        for error in errors:
            self.distinct.setdefault((error.key, error.reason), error)


class Tally:
    """The failures of one epoch. Under `repeat`, each repetition has its own allowance."""

    def __init__(self, most: float, plan: Plan) -> None:
        order = None if plan.is_stream else plan.order
        self._most, self._endless = most, plan.is_endless()
        self._period = order.period if order else None
        self._length = order.length if order else None
        self._source, self._known = plan.base, plan.order.period if plan.order else 0
        """A stream is judged by the samples that go into it, as far as those can be counted."""
        self.count = 0
        # A stream or a mix shows no repetitions, so a sample that fails again counts once.
        uncounted = plan.repeats and (plan.is_stream or plan.mix)
        self._keys: set[str] | None = set() if uncounted else None

    def excess(self, errors: Sequence[SampleError], seen: int) -> SampleError | None:
        """Adds a step's failures. The error to raise, if they are too many for `seen` samples."""
        self.count += len(errors)
        count, latest = self.count, errors[-1]
        if self._keys is not None:
            self._keys.update(error.key for error in errors)
            count = len(self._keys)
        seen = min(seen, self._length or seen)
        allowed = self._most
        if isinstance(allowed, float):
            allowed = self._share(allowed, count, seen)
        allowed *= -(-seen // self._period) if self._period else 1
        if count > allowed:
            why = (
                f"That makes {count:,} bad samples in this epoch, more than the {allowed:,} that "
                f"max_errors={self._most} allows."
            )
        elif self._endless and self.count >= seen > max(2 * (self._period or count), PATIENCE):
            why = "Every sample is bad, so repeat() would never yield."
        else:
            return None
        return SampleError(
            latest.key, f"{latest.reason} {why} See loader.errors.", latest.__cause__
        )

    def _share(self, share: float, count: int, seen: int) -> int:
        def allowed() -> int:
            return max(_FEWEST_ALLOWED, int(share * (self._period or max(seen, self._known))))

        if count > allowed() and share and isinstance(self._source, Stream):
            self._known = self._source.count(math.ceil(_COUNTED_AHEAD * count / share))
        return allowed()
