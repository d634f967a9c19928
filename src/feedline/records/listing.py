"""Which of the files in a folder, or behind a glob, are the records that the user means."""

import re
from collections.abc import Iterable
from itertools import compress

import numpy as np

from feedline.io import sniff, storage
from feedline.io.paths import Paths, as_list
from feedline.records import shards
from feedline.sources import splits

RECORDS_NAME = re.compile(r"(?:-\d+-of-\d+|\.(?:tf)?rec(?:ords?)?)(?:\.(?:gz|zlib|bz2|xz))?$")
# A record's length has zero bytes in it, and compressed data soon has control codes too.
_BINARY = re.compile(rb"[\x00-\x08]")
_TEXT_ENDINGS = (".html", ".htm", ".json", ".txt", ".md")
_NUMBER = re.compile(r"\d+")


def find_records(paths: Paths) -> tuple[list[str], set[str]]:
    """`shards.find`, less the text that lies beside the records, such as `dataset_info.json`."""
    entries = as_list(paths)
    files, named = shards.find(entries)
    notes = _notes(file for file in files if file not in named and not RECORDS_NAME.search(file))
    files = [file for file in files if file not in notes] or files
    for folder in (entry.rstrip("/") + "/" for entry in entries if entry not in named):
        splits.refuse_several(folder, [file for file in files if file.startswith(folder)])
    return files, named


def _notes(files: Iterable[str]) -> set[str]:
    """The text files. One that is numbered like files of records stands where a shard should be."""
    series: dict[str, list[str]] = {}
    for file in files:
        series.setdefault(_NUMBER.sub("0", file), []).append(file)
    is_text = storage.for_each(lambda name: all(map(_is_note, series[name])), list(series))
    return set().union(*compress(series.values(), is_text))


def _is_note(path: str) -> bool:
    size = np.array([min(storage.stat(path).size, sniff.HEAD_BYTES)])
    (head,), errors = storage.read_ranges([path], size * 0, size * 0, size)
    if errors or not head or _BINARY.search(head):
        return False
    failed_download = sniff.format_of(head) in (sniff.WEB_PAGE, sniff.LFS_POINTER)
    return not failed_download or path.lower().endswith(_TEXT_ENDINGS)
