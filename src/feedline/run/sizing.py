"""How many samples go in a chunk. This affects speed and memory, and never a result."""

_FIRST = 4  # Small, for a quick first batch, and because nothing is known of the samples yet.
_LANES = 4  # The JPEG decoder advances this many images side by side.
_MOST = 8192
# Long enough that the Python around a chunk is about 1% of it, short enough to stop promptly.
_SECONDS = 0.06
_LONGEST_SECONDS = 0.4
# Up to `_LARGE` samples, a chunk may hold `_MOST_BYTES`. More are only worth having while they stay
# in the processor's cache.
_LARGE = 64
_MOST_BYTES = 64 << 20
_CACHED_BYTES = 16 << 20
# The threads take turns at the GIL, once for each chunk. Past this many of them, chunks grow in
# proportion, which trades memory for fewer turns.
_MANY_THREADS = 8
_MOST_GROWTH = 4
# Chunks of photos share their planning, in lots. Slower photos than this hide its cost.
_FEWEST_FOR_LOTS = 16
_LOT_BYTES = 48 << 20


class Sizer:
    def __init__(self, threads: int = 1) -> None:
        self.size = _FIRST
        self.lot = 0
        """How many photos may be read and planned together."""
        self._growth = min(max(1, threads / _MANY_THREADS), _MOST_GROWTH)
        self.lot_bytes = _LOT_BYTES * self._growth
        """A lot's files are meant to fill a third of this. Past all of it, it is given up."""
        self._samples = self._seconds = self._bytes = self._encoded = self._ahead = 0.0

    @property
    def informed(self) -> bool:
        return self._samples > 0

    def observe(
        self, samples: int, seconds: float, held: float, encoded: float, ahead: float
    ) -> None:
        """Takes in a finished chunk. Threads may race here: that only blurs an estimate.

        `encoded` of the bytes `held`, and `ahead` of the `seconds`, are what a lot would take on.
        """
        self._samples = self._samples * 0.7 + samples
        self._seconds = self._seconds * 0.7 + seconds
        self._bytes = self._bytes * 0.7 + held
        self._encoded = self._encoded * 0.7 + encoded
        self._ahead = self._ahead * 0.7 + ahead
        rate = self._samples / max(self._seconds, 1e-9)
        density = self._samples / max(self._bytes, 1)
        by_time = max(rate * _SECONDS * self._growth, min(_LANES, rate * _LONGEST_SECONDS))
        by_bytes = max(min(_LARGE, density * _MOST_BYTES), density * _CACHED_BYTES) * self._growth
        self.size = max(1, int(min(by_time, by_bytes, _MOST)))
        if encoded:
            by_room = self.lot_bytes / 3 / self._encoded
            # No batch comes while lots are being read, so that may take no longer than a chunk.
            share = min(by_room, _SECONDS * self._growth / max(self._ahead, 1e-9))
            self.lot = int(share * self._samples) if self.size >= _FEWEST_FOR_LOTS else 0
