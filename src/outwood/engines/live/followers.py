"""Reads what is new in a folder, a file or standard input."""

import os
import select
import sys
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from outwood.common.units import WEEK
from outwood.engines.job import Job
from outwood.engines.live import tailing
from outwood.engines.live.checkpoint import Checkpoint, Cursor
from outwood.engines.live.parsing import ParsedChunk, parse_chunk
from outwood.engines.live.tailing import NOT_IN_LINES, Chunk, FileTail, advance, overlong, whole_lines
from outwood.errors import InputError
from outwood.logs.formats.archives import is_archive
from outwood.logs.formats.compression import opener
from outwood.logs.formats.failures import FAILURES, as_input_error
from outwood.logs.formats.files import BLOCK_SIZE, HEAD_SIZE, LONGEST_LINE, LogFile, SkippedFile, find_files
from outwood.logs.mapping.source import Source
from outwood.logs.reading.reader import Reader
from outwood.logs.sources.linux.years import MOST_SIBLINGS
from outwood.logs.sources.zeek.log_names import reading_order

# How long a cursor outlives its file, which may come back compressed.
FORGET_AFTER_SECONDS = WEEK
POLL_SECONDS = 0.2

Step = list[ParsedChunk] | None
"""Chunks that belong in one checkpoint, or None once all that is there for now has been read."""


@dataclass
class Follower:
    """Making one checks its path."""

    path: str
    job: Job
    reader: Reader
    own_files: set[Path]
    stop: threading.Event
    once: bool

    def steps(self, progress: Checkpoint) -> Generator[Step, None, None]:
        """Until the input ends or the watch is stopped. `progress` is already past the step that is handed out."""
        while not self.stop.is_set():
            started, idle = time.monotonic(), True
            for chunk in self._chunks(progress.cursors):
                idle = idle and bool(chunk.trouble)
                yield [parse_chunk(chunk, self.reader)]
                if self.stop.is_set():
                    return
            if self._finished():
                return
            looked = time.monotonic() - started if idle else 0
            yield None
            # Looking through a large archive must not take all of a core.
            self.stop.wait(max(POLL_SECONDS, 4 * looked))

    def _chunks(self, cursors: dict[str, Cursor]) -> Iterator[Chunk]:
        """One pass over what is new."""
        raise NotImplementedError

    def _finished(self) -> bool:
        return self.once

    def _note_watched(self, files: list[LogFile]) -> None:
        """Lines with no year take it from some of the other logs, as in a hunt."""
        logs = [file for file in files if not isinstance(file, SkippedFile)]
        self.reader.watched = logs[:: len(logs) // MOST_SIBLINGS + 1]


class Visit(NamedTuple):
    signature: tuple[int, ...] = ()
    unchanged_since: float = 0
    tail: FileTail | None = None


@dataclass
class FileFollower(Follower):
    _visits: dict[Path, Visit] = field(default_factory=dict)
    _told: set[SkippedFile] = field(default_factory=set)

    def __post_init__(self) -> None:
        if "://" in self.path:
            raise InputError(f"The local engine follows only local files; add --engine spark to watch {self.path}.")
        find_files([self.path])

    def _chunks(self, cursors: dict[str, Cursor]) -> Iterator[Chunk]:
        # A followed file is absent for a moment while it is rotated.
        folder = Path(self.path)
        files = find_files([folder]) if os.path.exists(folder) else []  # noqa: PTH110 (Path.exists can raise)
        if alone := not os.path.isdir(folder):  # noqa: PTH112
            files = [*self._rotated(folder, files, cursors), *files]
        else:
            files.sort(key=lambda file: reading_order(file.name))
            self._note_watched(files)
        known, now = self._visits, time.time()
        self._visits = {file.path: known[file.path] for file in files if file.path in known}
        for file in files:
            if isinstance(file, SkippedFile) and file.trouble and file not in self._told:
                self._told.add(file)
                yield Chunk(file, trouble=file.trouble)
            elif file.path and file.path.resolve() not in self.own_files:
                yield from self._follow(file, file.path, cursors, known_only=alone and not file.named)
        for key in [key for key, cursor in cursors.items() if now - cursor.seen > FORGET_AFTER_SECONDS]:
            del cursors[key]

    def _rotated(self, path: Path, live: list[LogFile], cursors: dict[str, Cursor]) -> list[LogFile]:
        """Files beside a followed one that may be its earlier self, with last rows still unread.

        If the followed file is new, those that were written since the last look were once it too.
        """

        def missing_key(file: LogFile) -> str | None:
            return FileTail(file, cursors, self.reader.recogniser, settled=False, last=False).missing_key()

        stem, rotated = path.name.split(".")[0], []
        with suppress(OSError, InputError):
            others = [other for other in sorted(path.parent.iterdir()) if other.name.startswith(stem) and other != path]
            rotated = [LogFile(other, named=False) for other in others if other.is_file()]
            if live and cursors and missing_key(live[0]) is not None:
                looked = max(cursor.seen for cursor in cursors.values())
                for file in rotated:
                    missed = file.stem == live[0].stem and Path(file.name).stat().st_mtime > looked
                    if missed and (key := missing_key(file)):
                        cursors[key] = Cursor(0, seen=looked)
                        self._visits.pop(Path(file.name), None)
        return rotated

    def _follow(self, file: LogFile, path: Path, cursors: dict[str, Cursor], known_only: bool) -> Iterator[Chunk]:
        now = time.time()
        try:
            status = path.stat()
            signature, visit = (status.st_ino, status.st_size, status.st_mtime_ns), self._visits.get(path, Visit())
            # A log that is of no use stays so for as long as it only grows.
            if visit.tail and visit.tail.unused and visit.signature[0] == signature[0] and visit.signature < signature:
                return
            if visit.signature != signature:
                visit = Visit(signature, min(now, status.st_mtime))
            settled = self.once or now - visit.unchanged_since >= tailing.SETTLE_SECONDS
            tail = visit.tail
            if tail is None or self.once or (tail.unsure and settled):
                tail = FileTail(file, cursors, self.reader.recogniser, settled, self.once, known_only)
                yield from tail.chunks()
        except FAILURES as failure:
            error = failure if isinstance(failure, OSError) else as_input_error(failure, file.name)
            if os.path.lexists(path) and not known_only:
                if self.once and file.named:
                    raise InputError(f"Cannot read {file.name}: {_reason(error)}.") from None
                yield Chunk(file, trouble=f"it cannot be read ({_reason(error)}), and will be tried again.")
            return
        self._visits[path] = visit._replace(tail=tail)
        for key in filter(cursors.__contains__, tail.keys):
            cursors[key].seen = now


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).rpartition(": ")[2].rstrip(".")


@dataclass
class PipeFollower(Follower):
    _ended: bool = False
    _cursor: Cursor = field(default_factory=lambda: Cursor(0))
    _rest: bytes = b""
    _source: Source | None = None

    def _finished(self) -> bool:
        return self._ended

    def _chunks(self, cursors: dict[str, Cursor]) -> Iterator[Chunk]:
        file, pipe = LogFile(None, named=True), sys.stdin.fileno()
        while not self._ended:
            parts, size = [self._rest], 0
            # A short wait gathers a fast writer's lines into one chunk.
            while size < BLOCK_SIZE and not self._ended and select.select([pipe], [], [], 0.02 if size else 0)[0]:
                parts.append(os.read(pipe, BLOCK_SIZE))
                size, self._ended = size + len(parts[-1]), not parts[-1]
                if len(parts) > 400:
                    break
            start = (fresh := b"".join(parts))[:HEAD_SIZE]
            if not self._cursor.offset and (opener(start) or is_archive(start) or NOT_IN_LINES.match(start)):
                raise InputError(
                    "A watch reads standard input as plain text with a record on each line;"
                    " convert it, or watch the file itself."
                )
            text, self._rest = whole_lines(fresh + b"\n" * self._ended)
            if text.strip():
                source = self._recognised(file, text)
                yield advance(self._cursor, file, text, source, self.reader.recogniser[source])
            if len(self._rest) > LONGEST_LINE:
                self._rest = b""
                yield overlong(file, self._cursor.line)
            if size < BLOCK_SIZE:
                return

    def _recognised(self, file: LogFile, text: bytes) -> Source:
        """The first lines may show too little. So the source that takes what no other does is never final."""
        if self._source in (None, self.reader.recogniser.last):
            self._source = self.reader.recogniser.of_file(
                file, (self._cursor.header.encode("latin-1") + text)[:HEAD_SIZE]
            )
        assert self._source
        return self._source
