"""Files of text as samples: lines, or the rows of a table."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs
from feedline.errors import DataError
from feedline.io import storage
from feedline.io.lines import Block, Dialect, RowIndex, index_rows
from feedline.io.offsets import cached_index
from feedline.io.pinned import File, Files
from feedline.io.record_files import ContentFormat, Index, Parser, Pieces
from feedline.tables.fields import Fields
from feedline.tables.layout import Layout
from feedline.tables.rows import data_rows

_INDEX_VERSION = 2


class TextFormat(ContentFormat):
    name = "text_lines"

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.identity = (dialect.skip,)
        self.rules = (dialect,)
        self._tidied: set[str] = set()  # Files with comments or headers among their rows.
        if not dialect.seekable:
            self.unseekable = f"is {dialect.encoding} text"

    def blocks(self, path: str, pieces: Iterable[bytes]) -> Iterator[Block]:
        return self.dialect.split(path, pieces)

    def index(self, files: Files, pieces: Pieces) -> Index:
        def build(file: File) -> np.ndarray:
            with closing(pieces(file)) as content:
                rows = index_rows(self.blocks(file.path, content))
            return np.append(rows, file.path in self._tidied)

        def part(file: File) -> np.ndarray:
            return cached_index(file, kind, lambda: build(file))

        kind = ascii((self.name, _INDEX_VERSION, self.rules, self.identity))
        parts = storage.for_each(part, files)
        # Leaving rows out moves the later ones, so a state that counted them must not load.
        self.findings = ("tidied",) if any(part[-1] for part in parts) else ()
        return RowIndex([part[:-1] for part in parts])

    def parser(self, sample: Callable[[], Chunk]) -> Parser:
        return self._decode

    def _decode(self, chunk: Chunk) -> Chunk:
        rows = chunk.columns["data"]
        assert isinstance(rows, Blobs)
        data, codec = rows.data.tobytes(), self.dialect.codec
        lines: list[str] = []
        errors = {}
        for start, size in zip(rows.starts.tolist(), rows.sizes.tolist(), strict=True):
            try:
                lines.append(data[start : start + size].decode(codec).rstrip("\r\n"))
            except UnicodeError as error:
                errors[len(lines)] = DataError(self.dialect.undecodable(error))
                lines.append("")
        return Chunk({"key": chunk.columns["key"], "text": lines}, chunk.failures).fail(errors)


class CsvFormat(TextFormat):
    name = "csv"

    def __init__(self, layout: Layout, fields: Fields) -> None:
        super().__init__(layout.dialect)
        self._layout, self._fields = layout, fields
        self.identity = (layout.dialect.skip, layout.names if layout.header else None)
        self.rules += (layout.padding, layout.line, layout.width, layout.doubts_quotes)

    def blocks(self, path: str, pieces: Iterable[bytes]) -> Iterator[Block]:
        return data_rows(self._layout, path, pieces, self._tidied)

    def parser(self, sample: Callable[[], Chunk]) -> Parser:
        rows = sample().columns.get("data", []) if self._fields.infers else []
        return self._fields.schema(rows).parse
