"""Joins neighbouring small files of one source, since each batch has a cost however few rows it holds."""

import re
from collections.abc import Sequence

from outwood.formats.compression import DAMAGE
from outwood.formats.files import LogFile, opened, read_chunks

SMALL_FILE = 2**18
LONGEST_RUN = 8 * 2**20


def run_from(files: Sequence[LogFile], start: int, pattern: bytes) -> list[bytes]:
    """The texts of the files from `start` on, for as long as they are small and whole, and begin with `pattern`."""
    texts, size = list[bytes](), 0
    while size < LONGEST_RUN and start + len(texts) < len(files):
        text = _whole(files[start + len(texts)])
        if not re.match(pattern, text):
            break
        texts.append(text)
        size += len(text)
    return texts


def _whole(file: LogFile) -> bytes:
    if file.pipe or file.size > SMALL_FILE:
        return b""
    with opened(file) as stream:
        chunks = read_chunks(file, stream, lambda size: None)
        try:
            text = next(chunks, b"")
            return b"" if next(chunks, b"") else text
        except DAMAGE:
            return b""
