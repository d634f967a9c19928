"""One record file that is written bit by bit, and what becomes of it if it is never closed."""

import os
import sys
from collections.abc import Sequence
from typing import Any

from feedline.errors import DataError, FeedlineError
from feedline.io.publish import hidden_folder, sync
from feedline.records.shards import side_path
from feedline.records.writing.output import Output, replaced_by
from feedline.records.writing.shard_writer import ShardWriter


class SingleFile:
    """What the public writers share. Each calls `left_open` when it is dropped, or at exit."""

    def __init__(
        self, path: str, compression: str | None, classes: Sequence[str] | None = None
    ) -> None:
        replaced_by(path, [path])
        self._output = Output(path)
        self._target = os.path.join(self._output.parent, os.path.basename(path))
        self._shard = ShardWriter(self._output.file, path, compression)
        self._classes = classes
        self._process, self._earlier_error = os.getpid(), _uncaught()
        self._published = False
        self.closed = False

    def write(self, record: Any) -> None:
        if self._shard.torn:
            self.close()
        try:
            self._shard.write(record)
        except OSError:
            if self._shard.torn:  # The disk is full, or worse.
                self.discard()
            raise

    def flush(self) -> None:
        """Publishes the records so far. Later ones are added in place, so this is only for files
        of serialised records, which have no side file."""
        self._shard.stream.flush()
        if not self._published and self._shard.written.records:
            try:
                self._publish()
                self._shard.stream.file = open(self._target, "ab")  # noqa: SIM115
            except BaseException:
                self.discard()
                raise
            self._output.close()

    def close(self) -> None:
        if self.closed:
            return
        if self._shard.torn:
            raise DataError(self._set_aside("a write was interrupted"))
        try:
            if self._published:
                self._shard.close()
                sync(self._target)
            else:
                with self._output.turn():
                    self._shard.close()
                    self._publish()
        finally:
            self.discard()

    def discard(self) -> None:
        if not self.closed:
            self.closed = True
            self._shard.abort()
            self._output.close()

    def give_up(self, why: str) -> None:
        """Keeps the records under a name of their own, and says so."""
        if self._published or not self._shard.written.records:
            self.discard()
        elif not self.closed:
            print(FeedlineError(self._set_aside(why)), file=sys.stderr)

    def left_open(self) -> None:
        """Publishes the file, as Python would flush one, unless it is likely to be unfinished."""
        if self.closed or self._process != os.getpid():  # A forked child leaves it to its parent.
            return
        try:
            if _uncaught() not in (None, self._earlier_error):
                self.give_up("the program failed before its writer was closed")
            elif not self._published and self._output.overtaken:
                self.give_up("its writer was never closed, and a later one has written it")
            else:
                self.close()
        except (FeedlineError, OSError) as error:  # There is no caller to raise it to.
            print(f"A TFRecordWriter was never closed. {error}", file=sys.stderr)

    def _publish(self) -> None:
        with self._output.turn():
            self._output.adopt(os.path.basename(self._target))
            self._output.publish([self._target], [self._shard.written], self._classes)
        self._published = True

    def _set_aside(self, why: str) -> str:
        """The name is hidden, so that no folder or glob takes these records for part of a set."""
        output, name = self._output, f"{hidden_folder(self._target)}-{os.urandom(4).hex()}"
        kept = os.path.join(output.parent, name)
        try:
            with output.turn():
                written = self._shard.close()
                output.adopt(name)
                if output.describe(kept, [kept], [written], self._classes):
                    os.replace(output.staged(side_path(kept)), side_path(kept))
                os.replace(output.staged(kept), kept)
        finally:
            self.discard()
        return f"{output.output} is unchanged, because {why}. The records so far are in {kept}"


def _uncaught() -> BaseException | None:
    """The last exception to reach the top of the program, or the interactive prompt."""
    return getattr(sys, "last_value", None)
