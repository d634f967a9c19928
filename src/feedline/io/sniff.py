"""Names a file's format from its first bytes, for a source that was given the wrong kind."""

import re
from collections.abc import Container

from feedline._native import records as native
from feedline.errors import DataError

HEAD_BYTES = 512
"""How much of a file's start tells its format."""

TFRECORD = "a TFRecord file"
TAR = "a tar archive"
ZIP = "a ZIP archive"
PARQUET = "a Parquet file"
JSON = "JSON"
WEB_PAGE = "a web page"
LFS_POINTER = "a Git LFS pointer"
TEXT = (JSON, WEB_PAGE)
"""The formats that can also be read as lines of text."""

_UNPACK = "Unpack it, and give its files to their source, such as `fl.image_folder`."
_DECOMPRESS = "Feedline reads GZIP, BZIP2 and XZ. Decompress it first, with `{}`."
_LOAD = "Load it with {}, and give its columns to `fl.from_arrays`."
_IMAGE = "`fl.image_folder` reads a folder of images, and `fl.files` gives any file's bytes."
_TEXT_START = rb"(?=[^\x00-\x08]*\Z)(?:\xef\xbb\xbf)?\s*"
_STRING = rb'"(?:[^"\\\n]|\\.)*"\s*'

# A table or raw records may begin with anything, so a pattern takes in all that its format fixes.
_FORMATS = {
    TAR: (
        rb".{257}ustar(?:\x0000|  \x00)",
        "`fl.webdataset` reads shards, and `fl.image_folder` a tar of class folders.",
    ),
    "an Excel or other Office file": (
        rb"PK\x03\x04.{26}(?:\[Content_Types\]|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0\xa1",
        "Save the sheet as CSV, which `fl.csv` and `fl.image_list` read.",
    ),
    ZIP: (
        rb"PK\x03\x04.\x00|PK\x05\x06\x00{4}",
        "`fl.image_folder` reads the images in it. For other files, unpack it.",
    ),
    "a 7-Zip or RAR archive": (rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07", _UNPACK),
    PARQUET: (rb"PAR1\x15", "`fl.parquet` reads it."),
    "an Arrow file": (rb"ARROW1\x00\x00", _LOAD.format("`pyarrow.feather.read_table`")),
    "an HDF5 file": (rb"\x89HDF\r\n\x1a\n", _LOAD.format("h5py")),
    "a NumPy file": (rb"\x93NUMPY", _LOAD.format("`np.load`")),
    "compressed with Zstandard": (rb"\x28\xb5\x2f\xfd", _DECOMPRESS.format("zstd -d")),
    "compressed with LZ4": (rb"\x04\x22\x4d\x18", _DECOMPRESS.format("lz4 -d")),
    "compressed with Snappy": (rb"\xff\x06\x00\x00sNaPpY", _DECOMPRESS.format("snzip -d")),
    "a JPEG image": (rb"\xff\xd8\xff(?:\xdb\x00|[\xe0-\xef]..[A-Za-z]{4})", _IMAGE),
    "a PNG image": (rb"\x89PNG\r\n\x1a\n", _IMAGE),
    LFS_POINTER: (rb"version https://git-lfs", "Run `git lfs pull`."),
    WEB_PAGE: (
        _TEXT_START + rb"(?i:<!doctype html|<html[\s>])",
        "Did the download fail, or does the server want you to sign in?",
    ),
    JSON: (
        _TEXT_START
        + rb"(?:(?:\[\s*)*\{\s*%b:|(?:\[\s*)+%b[,\]]|\[\s*\[\s*-?[\d.]+[,\]])" % ((_STRING,) * 2),
        "`fl.text_lines` reads JSON Lines, for a `map` with `json.loads`. Load other JSON "
        "yourself, and give its columns to `fl.from_arrays`.",
    ),
}


def format_of(head: bytes) -> str | None:
    """The format of a file that begins so, in words that can follow "this is"."""
    if native.payload_length(head[:12]) is not None:
        return TFRECORD
    found = (name for name, (start, _) in _FORMATS.items() if re.match(start, head, re.DOTALL))
    return next(found, None)


def other_format(head: bytes, accept: Container[str] = ()) -> str | None:
    """Sentences that name the format and the way to read it, unless it is unknown or accepted."""
    name = format_of(head[:HEAD_BYTES])
    if name is None or name in accept:
        return None
    return (
        f"this is {name}. {'`fl.tfrecords` reads it.' if name == TFRECORD else _FORMATS[name][1]}"
    )


def refuse_other_format(path: str, head: bytes, accept: Container[str] = ()) -> None:
    """Raises if `head`, the start of the file's content, shows a format that is not accepted."""
    if problem := other_format(head, accept):
        raise DataError(f"{path}: {problem}")
