"""Hands out what is new in one file, on this machine or on an executor.

A file is known by its content, not by its name, so a cursor follows it through rotation and compression. Its first
line leads to the cursors that may be its own, and the bytes just before each of those tell which one is.
"""

import hashlib
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import BinaryIO, NamedTuple

from outwood.engines.live.checkpoint import TAIL_SIZE, Cursor
from outwood.logs.formats import w3c
from outwood.logs.formats.archives import is_archive, members_of
from outwood.logs.formats.batches import Vocabulary
from outwood.logs.formats.compression import read_to_damage, unpacked
from outwood.logs.formats.delimited import DIRECTIVE, MOST_TITLE_LINES, is_header
from outwood.logs.formats.failures import FAILURES, as_input_error
from outwood.logs.formats.files import BLOCK_SIZE, HEAD_SIZE, LONGEST_LINE, LogFile, SkippedFile, count_lines, opened
from outwood.logs.formats.sniffing import opening_of
from outwood.logs.mapping.recognising import Recogniser
from outwood.logs.mapping.source import Source
from outwood.logs.reading.converted_folder import is_converted
from outwood.logs.sources.zeek.log_names import reading_order

# A file that has not changed for this long is taken to be finished.
SETTLE_SECONDS = 5
# Parquet, UTF-16, a JSON array, JSON whose objects run over several lines, and lines that end in a bare return.
NOT_IN_LINES = re.compile(
    rb"ElfFile\0|PAR1|\xff\xfe|\xfe\xff|[^\n\0]\0[^\n\0]\0|\0[^\n\0]\0|[^\r\n]*\r[^\r\n]"
    rb"|(?:\xef\xbb\xbf)?\s*(?:\[|\{(?:[^\n]*[,\[{])?[ \r]*\n(?!\{))"
)


class Chunk(NamedTuple):
    file: LogFile
    header: bytes = b""
    text: bytes = b""
    line: int = 1
    trouble: str = ""
    """In place of text: what a user should be told of the file."""
    whole: bool = False
    """In place of text: the file has no lines to follow, and is to be read as a hunt would."""
    origin: int = 0
    """The same for every chunk of one file, whatever it is called by then."""
    source: Source | None = None
    """None if there is nothing to read."""


def overlong(file: LogFile, line: int) -> Chunk:
    return Chunk(file, trouble=f"line {line:,} is over 16 MiB long, so it is skipped.")


def advance(cursor: Cursor, file: LogFile, text: bytes, source: Source, vocabulary: Vocabulary) -> Chunk:
    cursor.move(text)
    text = text if text.endswith(b"\n") else text + b"\n"
    chunk = Chunk(file, cursor.header.encode("latin-1"), text, cursor.line, origin=cursor.origin, source=source)
    cursor.line += count_lines(text)
    directives = (w3c.FIELDS if vocabulary.quirks.w3c else DIRECTIVE).finditer(text) if b"#" in text else ()
    if lines := [found[0] for found in directives if text[found.start() - 1 : found.start()] in b"\n"]:
        latest = {line[:5]: line for line in [*chunk.header.splitlines(keepends=True), *lines]}
        cursor.header = b"".join(latest.values()).decode("latin-1")
    elif vocabulary.quirks.lines or vocabulary.quirks.w3c:
        pass
    elif not cursor.header and chunk.line <= MOST_TITLE_LINES and not text.startswith(b"{"):
        headers = (
            line
            for line in text[:HEAD_SIZE].splitlines(keepends=True)[:MOST_TITLE_LINES]
            if is_header(line, vocabulary)
        )
        cursor.header = next(headers, b"").decode("latin-1")
    return chunk


@dataclass
class FileTail:
    """One look at what is new in a file. Its last three fields are complete once the last chunk has been taken."""

    file: LogFile
    cursors: dict[str, Cursor]
    recogniser: Recogniser
    settled: bool
    """The file has stopped changing."""
    last: bool
    """There may be no other look, so a last line that seems whole need not wait for its end."""
    known_only: bool = False
    """The file is read only if it has a cursor already."""
    keys: list[str] = field(default_factory=list)
    """Of the cursors of every file that begins as this one does."""
    unsure: bool = False
    """The file needs another look once it has settled."""
    unused: bool = False
    """Its rows show it to be a log that Outwood has no use for."""

    def chunks(self) -> Iterator[Chunk]:
        """Each cursor is already past the chunk that is handed out."""
        with opened(self.file) as raw:
            stream = unpacked(raw)
            head, damaged = read_to_damage(stream, HEAD_SIZE)
            if is_archive(head):
                yield from self._members(raw, head)
                return
            if is_converted(self.file):
                yield from self._whole(raw, head, self.recogniser.last)
                return
            whole = _is_read_whole(self.file, head)
            source = self.recogniser.of_file(self.file, None if whole else head)
            key = self._identify(head, source)
            if (key or whole) and source.passed_over(self.file, self.recogniser[source]):
                self.unused = True
            elif whole:
                yield from self._whole(raw, head, source)
            elif key:
                yield from self._lines(key, stream, source, packed=stream is not raw)
            elif damaged:
                yield from self._cut_off(1)
            else:
                self.unsure = not self.settled

    def missing_key(self) -> str | None:
        """The key for a new cursor, or None if the file has one. It is empty until the file has a row."""
        with opened(self.file) as raw:
            stream = unpacked(raw)
            head = read_to_damage(stream, HEAD_SIZE)[0]
            key = self._identify(head, self.recogniser.of_file(self.file, head))
            return key and (None if self._own_cursor(key, stream)[0] else _nth(key, len(self.keys)))

    def _whole(self, raw: io.BufferedReader, head: bytes, source: Source) -> Iterator[Chunk]:
        if key := self._new_key(raw, head):
            self.cursors[key] = Cursor(0)
            yield Chunk(self.file, whole=True, origin=self.cursors[key].origin, source=source)

    def _members(self, raw: io.BufferedReader, head: bytes) -> Iterator[Chunk]:
        """Each is known by its content too, so a log that was read before it was archived is not read again."""
        if not (key := self._new_key(raw, head)):
            return
        for group in members_of(self.file):
            for member in sorted(group, key=lambda each: reading_order(each.name)):
                if isinstance(member, SkippedFile):
                    yield from [Chunk(member, trouble=member.trouble)] * bool(member.trouble)
                    continue
                tail = FileTail(member, self.cursors, self.recogniser, settled=True, last=True)
                try:
                    yield from tail.chunks()
                except FAILURES as error:
                    yield Chunk(member, trouble=str(as_input_error(error, member.name)))
                self.keys += tail.keys
        self.cursors[key] = Cursor(0)

    def _new_key(self, raw: io.BufferedReader, head: bytes) -> str | None:
        """For a file that is read whole. None if it has been read, or is not to be just now."""
        if not self.settled:
            self.unsure = True
            return None
        raw.seek(max(raw.seek(0, io.SEEK_END) - HEAD_SIZE, 0))
        self.keys = [key := _digest(head + raw.read(HEAD_SIZE) + b"%d" % raw.tell())]
        return None if key in self.cursors or self.known_only else key

    def _identify(self, head: bytes, source: Source) -> str:
        """Empty until the file has a whole line that is no header."""
        end = 0
        for line in head.splitlines(keepends=True):
            end += len(line)
            whole = line.endswith(b"\n") or self.last or len(head) == HEAD_SIZE
            if whole and line.strip() and not line.startswith(b"#") and not is_header(line, self.recogniser[source]):
                return _digest(head[:end].rstrip())
        return ""

    def _own_cursor(self, key: str, stream: BinaryIO) -> tuple[Cursor | None, bool, bool]:
        """The furthest cursor that fits the file; whether the file ends before some other; and whether in damage."""
        self.keys = list(takewhile(self.cursors.__contains__, (_nth(key, place) for place in count())))
        own = None
        for cursor in sorted((self.cursors[key] for key in self.keys), key=lambda cursor: cursor.offset):
            size = cursor.tail_size or min(cursor.offset, TAIL_SIZE)
            tail, damaged = read_to_damage(stream, size, cursor.offset - size)
            if len(tail) < size:
                return own, True, damaged
            # A cursor that was saved with no checksum belongs to the first file that has a line's end there.
            if not cursor.tail_size and (tail[-1:] in b"\n" or read_to_damage(stream, 1)[0] in b"\r\n"):
                cursor.tail_size, cursor.tail_sum = size, zlib.crc32(tail)
            if cursor.tail_size == size and cursor.tail_sum == zlib.crc32(tail):
                own = cursor
        return own, False, False

    def _lines(self, key: str, stream: BinaryIO, source: Source, packed: bool) -> Iterator[Chunk]:
        cursor, short, damaged = self._own_cursor(key, stream)
        if cursor is None:
            if self.known_only:
                return
            # It may be a copy in the making, of a file that has been read.
            if short and not self.settled:
                self.unsure = True
                return
            if damaged:
                yield Chunk(
                    self.file, trouble="it is cut off, and begins like a log that was read; it waits for its end."
                )
                return
            self.keys.append(_nth(key, len(self.keys)))
            cursor = self.cursors[self.keys[-1]] = Cursor(0)
        stream.seek(cursor.offset)
        rest, damaged = b"", False
        while not damaged:
            block, damaged = read_to_damage(stream, BLOCK_SIZE)
            if not block:
                break
            text, rest = whole_lines(rest + block)
            if text:
                yield advance(cursor, self.file, text, source, self.recogniser[source])
            elif len(rest) > LONGEST_LINE:
                cursor.move(rest)
                rest = b""
                yield overlong(self.file, cursor.line)
        if damaged:
            yield from self._cut_off(cursor.line)
        # In a finished file, a last line with no end will never get one.
        elif rest and (packed or (self.last and _looks_whole(rest, cursor.header.encode("latin-1")))):
            yield advance(cursor, self.file, rest, source, self.recogniser[source])
        elif rest and self.last:
            yield Chunk(self.file, trouble=f"line {cursor.line:,} is half written, and waits for its end.")
        elif rest:
            self.unsure = not self.settled

    def _cut_off(self, line: int) -> Iterator[Chunk]:
        """An archive that is still being written looks just the same."""
        self.unsure = not self.settled
        if self.settled:
            yield Chunk(self.file, trouble=f"it is cut off or damaged at line {line:,}; whatever followed is lost.")


def _is_read_whole(file: LogFile, head: bytes) -> bool:
    """A chunk could end in the middle of a record that runs over several lines."""
    return bool(NOT_IN_LINES.match(head) or head.startswith(b"Record ") or opening_of(file, head).header)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _nth(key: str, place: int) -> str:
    return f"{key}+{place}" if place else key


def _looks_whole(line: bytes, header: bytes) -> bool:
    if line.startswith(b"{"):
        return line.rstrip().endswith(b"}")
    names = fields[1] if (fields := re.search(rb"#fields.(.*)", header)) else header
    return all(line.count(separator) >= names.count(separator) for separator in b"\t,;|")


def whole_lines(text: bytes) -> tuple[bytes, bytes]:
    cut = text.rfind(b"\n") + 1
    return text[:cut], text[cut:]
