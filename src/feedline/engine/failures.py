"""The bad samples that a loader passed over, and how many it may."""

from collections.abc import Iterable

from feedline.errors import SampleError, UsageError

_FEWEST_ALLOWED = 10


class Failures:
    def __init__(self, most: float) -> None:
        is_share = isinstance(most, float) and 0 <= most <= 1
        if not is_share and not (isinstance(most, int) and most >= 0):
            raise UsageError(f"max_errors must be a count, or a share up to 1.0, but is {most!r}.")
        self._most = most
        self.distinct: dict[tuple[str, str], SampleError] = {}

    def remember(self, errors: Iterable[SampleError]) -> None:
        for error in errors:
            self.distinct.setdefault((error.key, error.reason), error)

    def excess(
        self, latest: SampleError, count: int, seen: int, epoch: int | None
    ) -> SampleError | None:
        """The error to raise if `count` failures in `seen` samples are too many.

        `epoch` is the length of one epoch, where that is known. A pass under `repeat` covers
        several, and each brings its own allowance.
        """
        epochs = -(-seen // epoch) if epoch else 1
        if isinstance(self._most, float):
            allowed = max(_FEWEST_ALLOWED, int(self._most * (epoch or seen))) * epochs
        else:
            allowed = self._most * epochs
        if count <= allowed:
            return None
        reason = (
            f"{latest.reason} That makes {count:,} bad samples in this epoch, more than the "
            f"{allowed:,} that max_errors={self._most} allows. See loader.errors."
        )
        return SampleError(latest.key, reason, latest.__cause__)


def drop_frames(error: BaseException | None) -> None:
    """A traceback keeps its frames alive, and with them the whole chunk that the sample was in."""
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        error.__traceback__ = None
        error = error.__cause__ or error.__context__
