"""The seek index in a folder that ranks and runs share. See docs/seek-index.md.

A process gathers new entries in memory and publishes them by renaming a finished file, which then
never changes. That needs no lock, no append and no shared map, so it holds on network mounts too.
"""

import os
import re
import resource
import threading
import time
from contextlib import suppress

from feedline._native.images import SeekStore
from feedline.errors import UsageError, warn
from feedline.io.paths import PathLike, normalize
from feedline.names import is_remote

_NAME = re.compile(r"[0-9a-f]{32}\.seek(\.tmp)?")
_FILE_BYTES = 32 << 20  # New entries are written once they take this much,
_WRITE_SECONDS = 60.0  # or after this long.
_LARGEST_FILE = 128 << 20  # The entry of the largest JPEG fits.
_LOOK_SECONDS = 5.0  # At most, between looks for others' files while photos miss.
_ABANDONED_SECONDS = 3600.0  # A temporary file of this age has lost its writer.
_MOST_OPEN = 1024


def locate(folder: PathLike) -> str:
    """The absolute path of `seek_folder=`, which need not exist yet."""
    path = normalize(folder)
    if not path or is_remote(path) or os.path.isfile(path):
        raise UsageError(
            f"seek_folder must be a folder on a local disk or a network mount, but is {path!r}."
        )
    return os.path.abspath(path)


class SeekFolder:
    """Keeps `index` and the folder in step. `budget` bounds the folder, and `memory` the entries
    that this process has not written."""

    def __init__(self, path: str, budget: int, memory: int) -> None:
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        unlimited = limit == resource.RLIM_INFINITY
        self.index = SeekStore(_MOST_OPEN if unlimited else min(limit // 8, _MOST_OPEN))
        self._path, self._budget, self._memory = path, budget, memory
        self._sizes: dict[str, int] = {}
        """Of the index's files by name, the unusable and the temporary ones included."""
        self._writable = True
        self._began = self._looked = self._wrote = time.monotonic()
        self._misses = self._left = 0
        """The index's misses at the last look, and its unwritten bytes after the last write."""
        self._pid = os.getpid()
        self._busy = threading.Lock()

    def begin_epoch(self) -> None:
        self._began = time.monotonic()
        self.sync()

    def step(self, last: bool) -> None:
        """Does what is due before a batch is handed over. All is written before an epoch's last,
        so that ranks which train in step find each other's entries when the next begins."""
        index, now = self.index, time.monotonic()
        full = index.unwritten - self._left > min(_FILE_BYTES, self._memory // 2)
        # Others may still be writing as an epoch begins, so the pauses start short and double.
        pause = min(self._looked - self._began, _LOOK_SECONDS)
        if index.unwritten and (last or full or now - self._wrote > _WRITE_SECONDS):
            self.sync()
        elif index.misses > self._misses and now - self._looked > pause:
            self.sync(write=False)

    def sync(self, write: bool = True, close: bool = False) -> None:
        """Takes up the files of others, and writes the new entries that they lack. `close` lets go
        of all files until the next call."""
        # Another thread or a signal handler may close a loader. A forked child has stale locks.
        if self._pid != os.getpid() or not self._busy.acquire(blocking=False):
            return
        try:
            self._look()
            if write:
                self._write()
        finally:
            if close:
                self.index.use([])
            self._busy.release()

    def _look(self) -> None:
        self._list()
        finished = [name for name in self._sizes if name.endswith(".seek")]
        self.index.use([os.fsencode(self._at(name)) for name in finished])
        self.index.room = max(0, min(self._memory, self._room()))
        self._looked, self._misses = time.monotonic(), self.index.misses

    def _list(self) -> None:
        known, self._sizes = self._sizes, {}
        with suppress(OSError):  # If the folder is beyond use, writing will tell.
            for name in filter(_NAME.fullmatch, os.listdir(self._path)):
                settled = name in known and name.endswith(".seek")
                with suppress(OSError):
                    self._sizes[name] = known[name] if settled else self._size(name)

    def _size(self, name: str) -> int:
        """Also clears away what a killed writer has left."""
        status = os.stat(self._at(name))
        if name.endswith(".tmp") and time.time() - status.st_mtime > _ABANDONED_SECONDS:
            with suppress(OSError):
                os.unlink(self._at(name))
                return 0
        return status.st_size

    def _write(self) -> None:
        index = self.index
        try:
            # What threads add meanwhile can wait, or it would make many small files.
            for _ in range(0, index.unwritten, _LARGEST_FILE):
                if not (self._writable and self._publish()):
                    break
        except OSError as error:
            self._writable = False  # Trying again could take the last space from someone else.
            warn(
                f"{self._path}: the seek index cannot be written here ({error.strerror}). This "
                "loader reads what the folder has, and keeps new entries in memory. Give "
                "seek_folder= a writable folder with room to share them."
            )
        finally:
            self._wrote, self._left = time.monotonic(), index.unwritten

    def _publish(self) -> bool:
        """Writes one file. False if the budget has no room for it, or it was deleted under us."""
        content = self.index.pack(max(0, min(self._room(), _LARGEST_FILE)))
        if not content:
            return False
        path = self._at(f"{os.urandom(16).hex()}.seek")
        temporary = f"{path}.tmp"
        try:
            os.makedirs(self._path, exist_ok=True)
            with open(temporary, "xb") as file:
                file.write(content)
            self._list()  # Others may have taken the same room.
            if self._room() < 0:
                return False
            os.rename(temporary, path)
        except (FileNotFoundError, FileExistsError):
            return False
        finally:
            with suppress(OSError):
                os.unlink(temporary)
        self._look()
        return True

    def _room(self) -> int:
        return self._budget - sum(self._sizes.values())

    def _at(self, name: str) -> str:
        return os.path.join(self._path, name)
