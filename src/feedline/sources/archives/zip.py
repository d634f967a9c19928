"""Zip files. `zipfile` reads the directory, and members are then read by their ranges."""

import struct
import zipfile
import zlib
from contextlib import suppress

import numpy as np

from feedline.data import buffers
from feedline.data.chunk import Errors
from feedline.data.columns import Blobs
from feedline.errors import DataError, FeedlineError
from feedline.io.pinned import File, Files
from feedline.sources.archives.members import Members, cached_members, cleaned, encoded, too_large

_MAGIC = b"PK\x03\x04"
_HEADER = struct.Struct("<4s22xHH")  # Then come a name and extra fields of these two lengths.
_END, _END_MAGIC = struct.Struct("<4sH16x"), b"PK\x05\x06"  # With the number of this part.
_LONGEST_HEADER = _HEADER.size + 2 * 0xFFFF
_HAS_PASSWORD, _HAS_UTF8_NAME = 1, 1 << 11
_FIELD, _UNICODE_PATH = struct.Struct("<HH"), 0x7075  # An extra field's kind and size.
_ENCRYPTED = -1  # In place of a method.


def members(file: File) -> Members:
    """A row is a member's offset, the bytes that it may span with its header, its stored and its
    full size, its CRC-32 and its method."""
    return cached_members(file, "zip 2", lambda: list_members(file))


def list_members(file: File) -> Members:
    try:
        with file.open() as stored:
            infos = (archive := zipfile.ZipFile(stored)).infolist()
            stored.seek(file.info.size - len(archive.comment) - _END.size)
            magic, part = _END.unpack(stored.read(_END.size))
            stored.seek(0)
            starts_with_member = stored.read(len(_MAGIC)) == _MAGIC
        if magic == _END_MAGIC and 0 < part < 0xFFFF:
            raise DataError(
                f"{file}: this is the last part of a split zip file. Join the parts with "
                "`zip -s 0 NAME.zip --out whole.zip`."
            )
        table = np.array([*map(_row, infos)], np.int64).reshape(-1, 6)
        starts = np.unique(np.append(table[:, 0], file.info.size))
        # After a cut, the last directory that is left may be that of a zip file among the members.
        if table.min(initial=0) < _ENCRYPTED or (starts_with_member and starts[0]):
            raise zipfile.BadZipFile("its directory does not fit its members")
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OverflowError) as error:
        for own in (error, error.__context__):  # `zipfile` takes any OSError for a bad file.
            if isinstance(own, FeedlineError):
                raise own from None
        raise DataError(f"{file}: this zip file is cut short or damaged ({error}).") from error
    ends = starts.take(starts.searchsorted(table[:, 0], "right"), mode="clip")
    table[:, 1] = (np.minimum(ends, file.info.size) - table[:, 0]).clip(0)
    return Members(cleaned(encoded([*map(_name, infos)])), table)


def read(files: Files, which: np.ndarray, rows: np.ndarray, limit: int) -> tuple[Blobs, Errors]:
    """The content of the members with these rows, with its checksum verified."""
    offsets, spans, stored_sizes, sizes = rows.T[:4]
    largest = np.maximum(stored_sizes, sizes)
    fits = largest <= limit
    spans, sizes = np.minimum(spans, stored_sizes * fits + _LONGEST_HEADER) * fits, sizes * fits
    contents = Blobs(buffers.empty((int(sizes.sum()),), np.uint8), sizes.cumsum() - sizes, sizes)
    stored, errors = files.read_ranges(which, offsets * (spans > 0), spans)
    for row, (_, _, stored_size, size, crc, method) in enumerate(rows.tolist()):
        try:
            if not fits[row]:
                raise too_large(largest[row], limit)
            if row not in errors:
                data = _unpacked(stored.view(row).data, stored_size, size, crc, method)
                contents.view(row).data[:] = data
        except DataError as error:
            errors[row] = error
    return contents, errors


def _row(info: zipfile.ZipInfo) -> tuple[int, ...]:
    method = _ENCRYPTED if info.flag_bits & _HAS_PASSWORD else info.compress_type
    return info.header_offset, 0, info.compress_size, info.file_size, info.CRC, method


def _name(info: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so, and PowerShell writes backslashes."""
    name = info.orig_filename
    if not (name.isascii() or info.flag_bits & _HAS_UTF8_NAME):
        stored = name.encode("cp437")
        with suppress(UnicodeError):
            name = (_unicode_path(info.extra, stored) or stored).decode()
    return name.partition("\0")[0].replace("\\", "/")


def _unicode_path(extra: bytes, stored: bytes) -> bytes | None:
    """What Windows archivers add to a name in the local code page. Python 3.11 overlooks it."""
    while len(extra) >= _FIELD.size:
        kind, size = _FIELD.unpack_from(extra)
        field, extra = extra[_FIELD.size :][:size], extra[_FIELD.size + size :]
        if kind == _UNICODE_PATH and field[:5] == struct.pack("<BI", 1, zlib.crc32(stored)):
            return field[5:]
    return None


def _unpacked(
    span: memoryview, stored_size: int, size: int, crc: int, method: int
) -> bytes | memoryview:
    from isal import isal_zlib

    if method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        known = zipfile.compressor_names.get(method, method)  # type: ignore[attr-defined]
        how = "encrypted" if method == _ENCRYPTED else f"compressed with the method {known}"
        raise DataError(f"this member is {how}. Unpack the zip file, or make it with `zip -r`.")
    if len(span) < _HEADER.size or span[: len(_MAGIC)] != _MAGIC:
        raise DataError("this member's header is damaged.")
    data: bytes | memoryview = span[_HEADER.size + sum(_HEADER.unpack_from(span)[1:]) :]
    data = data[:stored_size]
    if method == zipfile.ZIP_DEFLATED:
        try:
            data = isal_zlib.decompressobj(-15).decompress(data, size + 1)
        except isal_zlib.error as error:  # type: ignore[misc]
            raise DataError(f"this member is damaged ({error}).") from None
    if len(data) > size:
        raise DataError(f"this member inflates past the {size:,} bytes that the directory states.")
    if len(data) < size or isal_zlib.crc32(data) != crc:
        raise DataError(f"this member is damaged: its checksum does not match its {size:,} bytes.")
    return data
