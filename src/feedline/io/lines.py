"""Text files as rows: lines, or the rows of a table, whose quoted cells may span lines."""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from feedline._native import tables as native
from feedline.data.columns import Blobs
from feedline.errors import DataError, UsageError
from feedline.io import sniff


class Block(NamedTuple):
    """Some rows or records of one file, in order."""

    rows: Blobs
    """A row of text includes its line end, unless the file ends without one."""
    numbers: np.ndarray
    """The number in each one's key."""
    offset: int
    """Where `rows.data` begins in the file."""


@dataclass(frozen=True)
class Dialect:
    """How text splits into rows. See native/files/lines.h."""

    encoding: str
    skip: int
    max_line_bytes: int
    delimiter: str | None = None
    quoting: bool | None = False
    """With None, quotes count, and text after a closing one is refused."""

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except (LookupError, TypeError) as error:
            raise UsageError(f"encoding={self.encoding!r} is not a text encoding.") from error

    @cached_property
    def seekable(self) -> bool:
        """Whether rows can be found and decoded one by one, which UTF-16 does not allow."""
        signs = b'\t\n\r ",;'
        stateful = codecs.lookup(self.encoding).name.startswith(("iso2022", "utf-7", "hz"))
        return not stateful and signs.decode(self.encoding, "replace") == signs.decode()

    @cached_property
    def codec(self) -> str:
        """The encoding of the rows that `split` gives."""
        name = codecs.lookup(self.encoding).name
        return name if self.seekable and name != "utf-8-sig" else "utf-8"

    def split(self, path: str, pieces: Iterable[bytes]) -> Iterator[Block]:
        """The rows of a file's content. Memory is bounded by a piece and the longest row."""
        delimiter = ord(self.delimiter) if self.delimiter else native.NO_DELIMITER
        strict = self.quoting is None and self.delimiter != " "
        held: list[bytes] = []
        offset, line, unfinished, fresh = 0, 1, 0, 0
        for piece in chain(pieces if self.seekable else self._as_utf8(path, pieces), [None]):
            if piece is not None:
                held.append(piece)
                # A long row is scanned again only once it has doubled, or passed the limit.
                fresh += len(piece)
                if fresh < unfinished <= self.max_line_bytes - fresh:
                    continue
            text = b"".join(held)
            if offset == 0:
                self._check_start(path, text)
                offset = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
                text = text[offset:]
            table, used, line, stray_quote = native.scan_lines(
                text, piece is None, line, self.skip, delimiter, self.quoting is not False, strict
            )
            starts, sizes, lines = np.frombuffer(table, np.int64).reshape(-1, 3).T.copy()
            if len(sizes):
                if sizes.max() > self.max_line_bytes:
                    raise self._too_long(path, lines[(sizes > self.max_line_bytes).argmax()])
                yield Block(Blobs(np.frombuffer(text, np.uint8), starts, sizes), lines, offset)
            if stray_quote:
                raise DataError(
                    f"{path}:{line}: a cell opens with a quote, but does not end with one. If "
                    "quotes are ordinary characters here, pass quoting=False. With quoting=True, "
                    "text may follow a closing quote. Or is the file cut short?"
                )
            held, offset, unfinished, fresh = [text[used:]], offset + used, len(text) - used, 0
            if unfinished > self.max_line_bytes:
                raise self._too_long(path, line)

    def undecodable(self, error: UnicodeError | str) -> str:
        return (
            f"this is not {self.encoding} text ({getattr(error, 'reason', error)}). Pass the "
            'file\'s encoding, such as encoding="cp1252", "gbk" or "utf-16".'
        )

    def _check_start(self, path: str, text: bytes) -> None:
        sniff.refuse_other_format(path, text, sniff.TEXT)
        if b"\0" in text[:16]:
            raise DataError(f"{path}: {self.undecodable(f'it begins with {text[:16]!r}')}")

    def _as_utf8(self, path: str, pieces: Iterable[bytes]) -> Iterator[bytes]:
        try:
            yield from (text.encode() for text in codecs.iterdecode(pieces, self.encoding))
        except UnicodeError as error:
            raise DataError(f"{path}: {self.undecodable(error)}") from error

    def _too_long(self, path: str, line: int) -> DataError:
        return DataError(
            f"{path}:{line}: this line is longer than the limit of {self.max_line_bytes:,} bytes. "
            + ("Is a quote left open? " if self.quoting is not False else "")
            + "Raise `max_line_bytes` if it really is that long."
        )


def index_rows(blocks: Iterable[Block]) -> np.ndarray:
    """One file's part of a `RowIndex`: the row count, each row's offset, and three numbers a run.

    A run is a stretch of rows that lie end to end on consecutive lines, so a clean file is one run.
    Its numbers are its first row, that row's line, and the offset at which the run ends.
    """
    offsets, runs = [], [np.empty((0, 3), np.int64)]
    count, end, line = 0, -1, -1
    for rows, lines, offset in blocks:
        starts = rows.starts + offset
        ends_before = np.append(end, starts[:-1] + rows.sizes[:-1])
        firsts = np.flatnonzero((starts != ends_before) | (np.diff(lines, prepend=line) != 1))
        runs.append(np.column_stack([firsts + count, lines[firsts], ends_before[firsts]]))
        offsets.append(starts)
        count, end, line = count + len(starts), starts[-1] + rows.sizes[-1], lines[-1]
    table = np.concatenate(runs)
    table[:, 2] = np.append(table[1:, 2], end)  # So far, each run held the end of the one before.
    return np.concatenate([[count], *offsets, table.ravel()])


class RowIndex:
    """Where each row of some files lies, at 8 bytes a row."""

    def __init__(self, parts: Sequence[np.ndarray]) -> None:
        counts = [int(part[0]) for part in parts]
        offsets = [part[1 : 1 + count] for part, count in zip(parts, counts, strict=True)]
        runs = [part[1 + count :].reshape(-1, 3) for part, count in zip(parts, counts, strict=True)]
        self._offsets = np.concatenate(offsets) if len(parts) > 1 else offsets[0]
        self._files = np.repeat(np.arange(len(parts)), [len(table) for table in runs])
        firsts, self._lines, self._ends = np.concatenate(runs).T.copy()
        self._firsts = np.append(firsts + np.cumsum([0, *counts])[self._files], sum(counts))

    def __len__(self) -> int:
        return len(self._offsets)

    def locate(self, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        """The file, offset, size and line of each row."""
        runs = self._firsts.searchsorted(indices, "right") - 1
        offsets, following = self._offsets[indices], indices + 1
        ends_run = following == self._firsts[runs + 1]
        ends = np.where(ends_run, self._ends[runs], self._offsets.take(following, mode="clip"))
        lines = self._lines[runs] + indices - self._firsts[runs]
        return self._files[runs], offsets, ends - offsets, lines
