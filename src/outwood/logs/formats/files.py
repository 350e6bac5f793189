"""Finds log files and reads them as blocks of whole lines."""

import io
import os
import re
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np

from outwood.common.decoding import as_utf8
from outwood.common.storage.hdfs import HdfsPath
from outwood.common.storage.places import PathLike, locate
from outwood.errors import InputError
from outwood.logs.formats.compression import DAMAGE, LONGEST_MAGIC, opener, read_to_damage
from outwood.logs.formats.failures import UnreadableError

STANDARD_INPUT = "-"
LONGEST_LINE = 16 * 2**20
# Large enough to keep polars' threads busy, and no larger than the longest line.
BLOCK_SIZE = 12 * 2**20
# A piece of text that stays in the processor's cache from one pass over it to the next.
CACHED_BYTES = 2**18
HEAD_SIZE = 2**16
PACKED_ENDING = r"\.(?:gz|zstd?|xz|bz2)$"
# Rotation adds a number or a date.
LOG_ENDING = r"\.(?:log|csv|tsv|json|jsonl|ndjson|parquet|evtx)(?:[._-][\d._-]+)?$"
# A file that is named as one of these, and is none, has lost its first bytes.
KNOWN_BY_START = r"\.(?:evtx|zip|tar|tgz)$"
HIDDEN, DAMAGED, UNKNOWN = "hidden", "damaged or unreadable", "an unknown form"


@dataclass(frozen=True)
class LogFile:
    path: Path | None
    """None for standard input. For a file with a `label`, only its last part means anything."""
    named: bool
    """The user named this file, rather than a folder that holds it."""
    remote: HdfsPath | None = None
    label: str = ""
    """The name of one that is not on this machine's disk, but on HDFS or in an archive."""
    listed_size: int = 0
    listed_time: datetime | None = None
    """Both are for such a file, from its folder's listing, which spares the NameNode a call for each."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the file for itself, so `pipe` stays behind."""
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    @property
    def name(self) -> str:
        return self.label or str(self.path or "standard input")

    @property
    def stem(self) -> str:
        """`conn` for `conn.19:00:00-20:00:00.log.gz`."""
        return self.path.name.split(".")[0].lower() if self.path else ""

    @property
    def plain_name(self) -> str:
        """The last part of its name, in lower case and as it was before it was compressed."""
        return re.sub(PACKED_ENDING, "", self.path.name.lower()) if self.path else ""

    @property
    def is_named_as_log(self) -> bool:
        return re.search(LOG_ENDING, self.plain_name) is not None

    @property
    def is_packed(self) -> bool:
        """Going by its name."""
        return re.search(rf"{PACKED_ENDING}|\.(?:parquet|zip|tgz)$", self.name.lower()) is not None

    @cached_property
    def size(self) -> int:
        # One that has gone is told of when it is opened.
        with suppress(OSError):
            return self.path.stat().st_size if self.path and not self.label else self.listed_size
        return 0

    @cached_property
    def modified(self) -> datetime | None:
        """When it was last changed. None for a pipe, a data frame, or a file that has gone."""
        with suppress(OSError):
            if self.path and not self.label and not self.pipe:
                return datetime.fromtimestamp(self.path.stat().st_mtime, UTC)
        return self.listed_time

    @cached_property
    def pipe(self) -> io.BufferedReader | None:
        """What can be read only once is opened only once, so that a look at its start costs nothing."""
        if self.label:
            return None
        if self.path is None:
            # A buffer of its own, which Python will not wait for when it exits.
            return open(sys.stdin.fileno(), "rb", HEAD_SIZE, closefd=False)  # type: ignore[return-value]
        return self.open() if os.path.exists(self.path) and not self.path.is_file() else None  # noqa: PTH110

    @cached_property
    def piped(self) -> tuple[bytes, Iterator[bytes]]:
        """A pipe's first chunk, which is kept so that it can be looked at, and the chunks to come."""
        assert self.pipe
        chunks = _chunks(self.pipe, self.taken.append, BLOCK_SIZE)
        return next(chunks, b""), chunks

    @cached_property
    def taken(self) -> list[int]:
        """The size of each read from a pipe so far."""
        return []

    def open(self) -> io.BufferedReader:
        if self.remote:
            return self.remote.open(HEAD_SIZE)
        assert self.path
        return cast(io.BufferedReader, self.path.open("rb", HEAD_SIZE))


@dataclass(frozen=True)
class SkippedFile(LogFile):
    """Something in a folder or an archive that is accounted for, and never opened."""

    path: None = None
    named: bool = False
    reason: str = ""
    """What the summary counts it under."""
    trouble: str = ""
    """What a warning says after its name, if it needs one."""
    damaged: bool = False


NO_FILE = LogFile(None, named=True)


def unreadable(name: str, trouble: str, damaged: bool = True) -> SkippedFile:
    return SkippedFile(label=name, reason=DAMAGED, trouble=trouble, damaged=damaged)


class Block(NamedTuple):
    text: bytes
    """Whole lines of valid UTF-8, each ended by a line feed."""
    first_line: int
    unended: bool = False
    """This is the file's last line, and the file did not end it."""


class DamagedError(Exception):
    """The rest of a compressed file cannot be read, from this line on."""

    def __init__(self, line: int) -> None:
        self.line = line


def find_files(paths: Iterable[PathLike]) -> list[LogFile]:
    """Each file once, however many paths lead to it, in an order that does not depend on theirs."""
    found: dict[str, LogFile] = {}
    for given in (paths := list(paths)):
        path = locate(given)
        if isinstance(path, HdfsPath):
            for file in _find_on_hdfs(path):
                if file.named or file.name not in found:
                    found[file.name] = file
        elif given == STANDARD_INPUT:
            found[STANDARD_INPUT] = LogFile(None, named=True)
        elif not os.fspath(given) or not os.path.exists(path):  # noqa: PTH110 (Path.exists can raise)
            raise InputError(f"Cannot find {given}; expected a log file, a folder of logs, or - for standard input.")
        elif path.is_dir():
            for file in _walk(path, set()):
                if isinstance(file, SkippedFile) and file.name == str(path) and len(paths) == 1:
                    raise InputError(f"{str(path)!r}: {file.trouble}")
                found.setdefault(_real_path(file), file)
        else:
            found[os.path.realpath(path)] = LogFile(path, named=True)
    return [found[key] for key in sorted(found)]


def _real_path(file: LogFile) -> str:
    """A link that is passed over must not stand in for its target."""
    return os.path.realpath(file.path) if file.path else os.path.abspath(file.name)  # noqa: PTH100


def files_beside(file: LogFile) -> list[LogFile]:
    """Those in the same folder on this machine, itself among them."""
    if file.remote or not file.path:
        return []
    with suppress(OSError):
        return [LogFile(path, named=False) for path in sorted(file.path.parent.iterdir()) if path.is_file()]
    return []


def _find_on_hdfs(path: HdfsPath) -> list[LogFile]:
    try:
        status = path.status()
        return list(_walk_hdfs(path)) if status.isdir else [_on_hdfs(path, status, named=True)]
    except FileNotFoundError:
        raise InputError(f"Cannot find {path}; expected a log file or a folder of logs.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _on_hdfs(path: HdfsPath, status: Any, named: bool = False) -> LogFile:
    changed = datetime.fromtimestamp(status.modification_time / 1000, UTC)
    return LogFile(Path(str(path)), named, path, str(path), status.length, changed)


def _walk_hdfs(folder: HdfsPath) -> Iterator[LogFile]:
    for inner, status in folder.entries():
        if inner.is_hidden:
            yield SkippedFile(label=str(inner), reason=HIDDEN)
        # Hadoop's tools add this ending while they copy a file.
        elif inner.suffix == "._COPYING_":
            yield SkippedFile(label=str(inner), reason="still being copied")
        elif not status.isdir:
            yield _on_hdfs(inner, status)
        else:
            try:
                yield from _walk_hdfs(inner)
            except OSError as error:
                yield unreadable(str(inner), f"this folder cannot be read ({error.strerror}).")


def _walk(folder: Path, seen: set[Path]) -> Iterator[LogFile]:
    # Zeek's `current` folder is a link, so links are followed; `seen` stops them from looping.
    seen.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        # Many disks have a lost+found at their top, which only root may read.
        yield unreadable(str(folder), f"this folder cannot be read ({error.strerror}).", folder.name != "lost+found")
        return
    for entry in entries:
        file = LogFile(entry, named=False)
        if entry.name.startswith("."):
            yield SkippedFile(label=file.name, reason=HIDDEN)
            continue
        try:
            mode = entry.stat().st_mode
        except OSError as error:
            if os.path.islink(entry):  # noqa: PTH114 (Path.is_symlink can raise)
                lost = file.is_named_as_log or isinstance(error, PermissionError)
                yield unreadable(file.name, f"this link cannot be followed ({error.strerror}).", lost)
            elif not isinstance(error, FileNotFoundError):
                yield unreadable(file.name, f"it cannot be read ({error.strerror}).")
            continue
        if not stat.S_ISDIR(mode):
            yield file if stat.S_ISREG(mode) else SkippedFile(label=file.name, reason="a pipe, a socket or a device")
        elif entry.resolve() not in seen:
            yield from _walk(entry, seen)


@contextmanager
def opened(file: LogFile) -> Iterator[io.BufferedReader]:
    try:
        with nullcontext(file.pipe) if file.pipe else file.open() as stream:
            yield stream
    except OSError as error:
        raise UnreadableError(f"Cannot read {file.name}: {error.strerror or error}.") from None


def start_of(file: LogFile) -> bytes:
    """Its first bytes, uncompressed. Even a pipe can still be read from its start afterwards."""
    with opened(file) as stream:
        return next(read_chunks(file, stream, size=HEAD_SIZE), b"")[:HEAD_SIZE]


def read_chunks(
    file: LogFile, stream: io.BufferedReader, advance: Callable[[int], None] = lambda size: None, size: int = 0
) -> Iterator[bytes]:
    """An opened file's content, uncompressed. The first chunk comes even from a damaged file."""
    return chain(file.piped[:1], file.piped[1]) if file.pipe else _chunks(stream, advance, size or BLOCK_SIZE)


def read_blocks(chunks: Iterable[bytes], name: str) -> Iterator[Block]:
    """The lines in chunks of UTF-8."""
    line, rest = 1, b""
    try:
        for chunk in chunks:
            if len(rest) + len(chunk) > LONGEST_LINE:
                head = chunk[: LONGEST_LINE - len(rest) + 1]
                if b"\n" not in head and b"\r" not in head:
                    raise InputError(f"Line {line:,} of {name} is over 16 MiB long; expected a record a line.")
            # A carriage return at the very end may be the first half of a Windows line ending.
            cut = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if not cut:
                rest += chunk
                continue
            text, rest = _line_feeds(b"".join((rest, memoryview(chunk)[:cut]))), chunk[cut:]
            yield Block(text, line)
            line += count_lines(text)
    except DAMAGE:
        raise DamagedError(line) from None
    if rest:
        yield Block(_line_feeds(rest + b"\n"), line, unended=not rest.endswith(b"\r"))


@dataclass
class Unparsed:
    """The text that has come and is not yet read, for a format whose records may run over many lines."""

    name: str
    line: int = 1
    text: bytes = b""

    def growing(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """The text each time that a chunk joins it. The caller is to `take` the whole records from its start."""
        try:
            for chunk in chunks:
                self.text += chunk
                yield self.text
                if len(self.text) > LONGEST_LINE:
                    where = f"line {self.line:,} of {self.name}"
                    raise InputError(f"The record at {where} is over 16 MiB long, or is never closed.")
        except DAMAGE:
            raise DamagedError(self.line) from None

    def take(self, size: int) -> Block:
        block, self.text = Block(self.text[:size], self.line), self.text[size:]
        self.line += count_lines(block.text)
        return block


def count_lines(text: bytes) -> int:
    data = np.frombuffer(text, np.uint8)
    pieces = (data[at : at + CACHED_BYTES] for at in range(0, len(data), CACHED_BYTES))
    return sum(int(np.count_nonzero(piece == ord("\n"))) for piece in pieces)


def as_lines(text: bytes) -> bytes:
    return _line_feeds(b"".join(as_utf8([text])))


def _line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _chunks(stream: io.BufferedReader, advance: Callable[[int], None], size: int) -> Iterator[bytes]:
    """Yields all that came before any damage."""
    counted, more = _Counted(stream, advance), True
    if not (opens := opener(stream.peek(LONGEST_MAGIC))):
        yield from iter(lambda: counted.read(size), b"")
        return
    with opens(counted) as unpacked:
        while more:
            chunk, damaged = read_to_damage(unpacked, size)
            yield chunk
            if damaged:
                raise EOFError
            more = len(chunk) == size


@dataclass
class _Counted:
    stream: BinaryIO
    advance: Callable[[int], None]

    def read(self, size: int) -> bytes:
        data = self.stream.read(size)
        self.advance(len(data))
        return data

    def seekable(self) -> bool:
        return False


def claims_to_be(file: LogFile, logs: Collection[str]) -> bool:
    """A `conn.log` that cannot be read is a damaged log. A `conn.xlsx` is just another file."""
    as_log = file.stem in logs and (file.is_named_as_log or file.plain_name == file.stem)
    return as_log or re.search(KNOWN_BY_START, file.plain_name) is not None
