"""Tells a file's format from its first bytes, never from its name, and reads it as batches."""

import io
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import polars as pl

from outwood.errors import InputError
from outwood.readers import delimited, jsonlines
from outwood.readers.batches import LINE, NO_LINES, Batch, Vocabulary
from outwood.readers.files import Block, DamagedError, LogFile, head_block, opened, read_blocks
from outwood.storage.places import local_copy

PARQUET_MAGIC = b"PAR1"
PARQUET_BATCH_ROWS = 250_000


class UnknownFormatError(InputError):
    """The file is no kind of log at all."""


def peek_columns(file: LogFile, vocabulary: Vocabulary) -> set[str]:
    """The wanted columns that a file's start shows. It can still be read afterwards."""
    with opened(file) as stream:
        start = stream.peek()
        if start.startswith(PARQUET_MAGIC):
            try:
                return set() if file.pipe else set(vocabulary.locate(pl.read_parquet_schema(_footer(stream, file))))
            except pl.exceptions.PolarsError:
                return set()
    head = head_block(start)
    if head.text.lstrip().startswith(b"{"):
        return set(vocabulary.locate(re.findall(r'"([^"]{1,80})"\s*:', head.text.decode())))
    return set(vocabulary.locate(delimited.find_header(head, vocabulary) or ()))


def _footer(stream: io.BufferedReader, file: LogFile) -> bytes:
    """A Parquet file without its rows. It ends with the footer, four bytes of its length, and the magic."""
    stream.seek(max(file.size - 8, 0))
    length = int.from_bytes(stream.read(4), "little")
    if length + 8 > file.size:
        return PARQUET_MAGIC
    stream.seek(file.size - 8 - length)
    return PARQUET_MAGIC + stream.read(length + 8)


def read_batches(file: LogFile, vocabulary: Vocabulary, advance: Callable[[int], None]) -> Iterator[Batch]:
    with opened(file) as stream:
        start = stream.peek(len(PARQUET_MAGIC))
        if start.startswith(PARQUET_MAGIC):
            if file.remote:
                # polars would hold the whole of a remote stream in memory.
                with local_copy(file.remote) as copy, copy.open("rb") as local:
                    yield from _read_parquet(local, file.name, vocabulary)
            else:
                yield from _read_parquet(stream if stream.seekable() else stream.read(), file.name, vocabulary)
            advance(file.size)
            return
        try:
            yield from text_batches(read_blocks(stream, start, file.name, advance), file.name, vocabulary)
        except DamagedError as damage:
            fault = "the gzip is cut off or damaged, so whatever followed is lost"
            yield Batch(NO_LINES.to_frame(), pl.Series(LINE, [damage.line]), fault)


def text_batches(blocks: Iterator[Block], name: str, vocabulary: Vocabulary) -> Iterator[Batch]:
    first = next((block for block in blocks if not block.text.isspace()), None)
    if first is None:
        return
    if not first.text.lstrip().startswith(b"{") and delimited.find_header(first, vocabulary):
        yield from delimited.read_delimited(chain([first], blocks), vocabulary)
    elif jsonlines.looks_like_json(first):
        yield from jsonlines.read_json_lines(chain([first], blocks), vocabulary)
    elif re.search(rb"(?m)^[^#\n]", first.text):
        raise UnknownFormatError(
            f"{name} is not a log that Outwood reads; expected UTF-8 text with a header that names"
            " the columns, JSON lines or Parquet, plain or gzipped."
        )


def _read_parquet(source: Any, name: str, vocabulary: Vocabulary) -> Iterator[Batch]:
    try:
        table = pl.scan_parquet(source)
        header = tuple(table.collect_schema())
        for rows in _wanted(table, header, vocabulary).collect_batches(chunk_size=PARQUET_BATCH_ROWS):
            yield Batch(rows, NO_LINES, header=header)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{name} is a damaged Parquet file: {str(error).splitlines()[0]}") from None


def frame_batch(frame: Any, vocabulary: Vocabulary) -> Batch:
    """A polars frame, or any other that speaks Arrow, such as pandas'."""
    if hasattr(frame, "reset_index"):
        # pandas users often index by time, and their frames hold labels of any type.
        frame = frame.reset_index(drop=frame.index.name in (None, *frame.columns)).rename(columns=str)
        header = tuple(frame.columns)
        frame = frame.iloc[:, sorted(set(vocabulary.locate(header).values()))]
        mixed = {name: "string" for name, kind in frame.dtypes.items() if kind == "object"}
        table = pl.from_pandas(frame.astype(mixed)).lazy()
    else:
        table = frame.lazy() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame).lazy()
        header = tuple(table.collect_schema())
    return Batch(_wanted(table, tuple(table.collect_schema()), vocabulary).collect(), NO_LINES, header=header)


def _wanted(table: pl.LazyFrame, header: tuple[str, ...], vocabulary: Vocabulary) -> pl.LazyFrame:
    columns = [pl.nth(place).alias(name) for name, place in vocabulary.locate(header).items()]
    return table.select(*columns, pl.int_range(1, pl.len() + 1, dtype=pl.Int64).alias(LINE))
