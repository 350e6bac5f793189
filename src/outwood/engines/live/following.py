"""Hands out the whole lines that are new in a folder, a file or standard input.

A file is known by its first row, not by its name, so a cursor follows it through rotation and
compression, and a file that was emptied and written anew is a new file.
"""

import gzip
import hashlib
import io
import os
import re
import select
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

from outwood.readers.batches import Vocabulary
from outwood.readers.delimited import MOST_TITLE_LINES, is_header
from outwood.readers.files import BLOCK_SIZE, GZIP_MAGIC, HEAD_SIZE, LONGEST_LINE, LogFile, count_lines, find_files
from outwood.readers.zeek_kinds import is_read, reading_order

# How long a cursor outlives its file, which may come back compressed.
FORGET_AFTER_SECONDS = 7 * 86_400
HEADER_LINE = re.compile(rb"#(?:path|fields|unset_field|empty_field)\W.*\n")
GZIP_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile)


@dataclass
class Cursor:
    offset: int = 0
    """In bytes, before compression."""
    line: int = 1
    header: str = ""
    """The lines that give the layout at this point."""
    seen: float = 0


class Piece(NamedTuple):
    file: LogFile
    header: bytes
    text: bytes
    line: int
    overlong: bool = False


def _advance(cursor: Cursor, file: LogFile, text: bytes, vocabulary: Vocabulary) -> Piece:
    piece = Piece(file, cursor.header.encode("latin-1"), text, cursor.line)
    cursor.offset, cursor.line = cursor.offset + len(text), cursor.line + count_lines(text)
    if b"#" in text and (
        lines := [m[0] for m in HEADER_LINE.finditer(text) if text[m.start() - 1 : m.start()] in b"\n"]
    ):
        latest = {line[:5]: line for line in [*piece.header.splitlines(keepends=True), *lines]}
        cursor.header = b"".join(latest.values()).decode("latin-1")
    elif not cursor.header and piece.line <= MOST_TITLE_LINES and not text.startswith(b"{"):
        headers = (
            line
            for line in text[:HEAD_SIZE].splitlines(keepends=True)[:MOST_TITLE_LINES]
            if is_header(line, vocabulary)
        )
        cursor.header = next(headers, b"").decode("latin-1")
    return piece


def _unpacked(raw: io.BufferedReader) -> BinaryIO:
    return gzip.GzipFile(fileobj=raw) if raw.peek().startswith(GZIP_MAGIC) else raw  # type: ignore[return-value]


def _read(stream: BinaryIO, most: int) -> tuple[bytes, bool]:
    """What can be read, and whether a gzip then proved unfinished."""
    parts, size = [], 0
    try:
        while size < most and (part := stream.read1(most - size)):  # type: ignore[attr-defined]
            parts.append(part)
            size += len(part)
    except GZIP_DAMAGE:
        return b"".join(parts), True
    return b"".join(parts), False


@dataclass
class FileFollower:
    path: str
    vocabulary: Vocabulary
    cursors: dict[str, Cursor]
    own_files: set[Path]
    warn_of: Callable[[str, str], None]
    finished = False
    _read_to_end: dict[Path, tuple[tuple[int, ...], str]] = field(default_factory=dict)

    def pieces(self, last_pass: bool) -> Iterator[Piece]:
        """One pass over what is new. Each cursor is already past the piece that is handed out."""
        # A followed file is absent for a moment while it is rotated.
        folder = Path(self.path)
        files = find_files([folder]) if folder.exists() else []
        if not folder.is_dir():
            rotated = self._rotated(folder)
            self._adopt_missed(files, rotated)
            files = [*rotated, *files]
        else:
            files.sort(key=lambda file: reading_order(file.name))
        known, now = self._read_to_end, time.time()
        self._read_to_end = {file.path: known[file.path] for file in files if file.path in known}
        for file in files:
            if file.path and file.path.resolve() not in self.own_files and is_read(file):
                try:
                    yield from self._follow(file, file.path, last_pass, now)
                except FileNotFoundError:
                    continue
        for key in [key for key, cursor in self.cursors.items() if now - cursor.seen > FORGET_AFTER_SECONDS]:
            del self.cursors[key]

    def _rotated(self, path: Path) -> list[LogFile]:
        """Files beside a followed one that may be its earlier self, with last rows still unread."""
        stem = path.name.split(".")[0]
        return [
            LogFile(other, named=False)
            for other in sorted(path.parent.iterdir())
            if other.name.startswith(stem) and other.is_file() and other != path
        ]

    def _adopt_missed(self, live: list[LogFile], rotated: list[LogFile]) -> None:
        """If the followed file is new, those that were written since the last look were once it too."""
        if not (live and self.cursors) or self._key(live[0]) in self.cursors:
            return
        looked = max(cursor.seen for cursor in self.cursors.values())
        for file in rotated:
            with suppress(FileNotFoundError):
                if file.stem == live[0].stem and Path(file.name).stat().st_mtime > looked and (key := self._key(file)):
                    self.cursors.setdefault(key, Cursor(seen=looked))

    def _key(self, file: LogFile) -> str:
        with suppress(FileNotFoundError), Path(file.name).open("rb") as raw:
            return self._identify(_read(_unpacked(raw), HEAD_SIZE)[0], last_pass=False)
        return ""

    def _follow(self, file: LogFile, path: Path, last_pass: bool, now: float) -> Iterator[Piece]:
        status = path.stat()
        signature = (status.st_ino, status.st_size, status.st_mtime_ns)
        before, key = self._read_to_end.get(path, ((), ""))
        if before == signature and not last_pass:
            self.cursors.get(key, Cursor()).seen = now
            return
        with path.open("rb") as raw:
            stream = _unpacked(raw)
            packed = stream is not raw
            head, _ = _read(stream, HEAD_SIZE)
            key = self._identify(head, last_pass)
            if key and (key in self.cursors or file.named or Path(self.path).is_dir()):
                cursor = self.cursors.setdefault(key, Cursor())
                cursor.seen = now
                yield from self._rest(file, stream, cursor, packed, last_pass)
        self._read_to_end[path] = signature, key

    def _identify(self, head: bytes, last_pass: bool) -> str:
        """Empty until the file has a whole row."""
        end = 0
        for line in head.splitlines(keepends=True):
            end += len(line)
            whole = line.endswith(b"\n") or last_pass or len(head) == HEAD_SIZE
            if whole and line.strip() and not line.startswith(b"#") and not is_header(line, self.vocabulary):
                return hashlib.sha256(head[:end].rstrip()).hexdigest()[:24]
        return ""

    def _rest(self, file: LogFile, stream: BinaryIO, cursor: Cursor, packed: bool, last_pass: bool) -> Iterator[Piece]:
        try:
            stream.seek(cursor.offset)
        except GZIP_DAMAGE:
            return
        rest, damaged = b"", False
        while not damaged:
            chunk, damaged = _read(stream, BLOCK_SIZE)
            if not chunk:
                break
            text, rest = _whole_lines(rest + chunk)
            if text:
                yield _advance(cursor, file, text, self.vocabulary)
            elif len(rest) > LONGEST_LINE:
                cursor.offset, rest = cursor.offset + len(rest), b""
                yield Piece(file, b"", b"", cursor.line, overlong=True)
        if damaged and last_pass:
            self.warn_of(file.name, f"it is cut off or damaged at line {cursor.line:,}; whatever followed is lost.")
        elif rest and last_pass and not packed and not _looks_whole(rest, cursor.header.encode("latin-1")):
            self.warn_of(file.name, f"line {cursor.line:,} is half written, and waits for its end.")
        # In a finished file, a last line with no end will never get one.
        elif rest and (last_pass or (packed and not damaged)):
            piece = _advance(cursor, file, rest + b"\n", self.vocabulary)
            cursor.offset -= 1
            yield piece


def _looks_whole(line: bytes, header: bytes) -> bool:
    if line.startswith(b"{"):
        return line.rstrip().endswith(b"}")
    names = fields[1] if (fields := re.search(rb"#fields.(.*)", header)) else header
    return all(line.count(separator) >= names.count(separator) for separator in b"\t,;|")


def _whole_lines(text: bytes) -> tuple[bytes, bytes]:
    cut = text.rfind(b"\n") + 1
    return text[:cut], text[cut:]


@dataclass
class PipeFollower:
    vocabulary: Vocabulary
    finished: bool = False
    _cursor: Cursor = field(default_factory=Cursor)
    _rest: bytes = b""

    def pieces(self, last_pass: bool) -> Iterator[Piece]:
        file, pipe = LogFile(None, named=True), sys.stdin.fileno()
        while not self.finished:
            parts, size = [self._rest], 0
            # A short wait gathers a fast writer's lines into one piece.
            while size < BLOCK_SIZE and not self.finished and select.select([pipe], [], [], 0.02 if size else 0)[0]:
                parts.append(os.read(pipe, BLOCK_SIZE))
                size, self.finished = size + len(parts[-1]), not parts[-1]
                if len(parts) > 400:
                    break
            text, self._rest = _whole_lines(b"".join(parts) + b"\n" * self.finished)
            if text.strip():
                yield _advance(self._cursor, file, text, self.vocabulary)
            if len(self._rest) > LONGEST_LINE:
                self._rest = b""
                yield Piece(file, b"", b"", self._cursor.line, overlong=True)
            if size < BLOCK_SIZE:
                return
