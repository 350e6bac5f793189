"""Turns a chunk of a log into events. It can be parsed on one machine and used on another."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import polars as pl

from outwood.common.hashing import stable_hash
from outwood.engines.duplicates import keys_of
from outwood.engines.live.state_table import as_text
from outwood.engines.live.tailing import Chunk
from outwood.logs.formats.batches import FILE, Batch, Vocabulary
from outwood.logs.formats.failures import FAILURES
from outwood.logs.formats.files import Block, SkippedFile, as_lines, count_lines
from outwood.logs.formats.sniffing import read_batches, text_batches
from outwood.logs.mapping.source import Reading, Source
from outwood.logs.reading.converted import read_converted
from outwood.logs.reading.converted_folder import is_converted
from outwood.logs.reading.inventory import Inventory
from outwood.logs.reading.reader import Part, Reader

UNREADABLE = "unreadable"
"""What a damaged log's rows count as, so that a watch that has met nothing else says so."""


@dataclass
class ParsedChunk:
    name: str
    fault: str = ""
    """What a user should be told of the file, such as why the reading ended early."""
    wrong_input: bool = False
    """The fault is at the very start of a file that the user named."""
    parts: list[tuple[Part, pl.DataFrame]] = field(default_factory=list)
    """Events, each with the keys that tell their copies."""
    labels: list[pl.DataFrame] = field(default_factory=list)
    inventory: Inventory = field(default_factory=Inventory)


def parse_chunk(chunk: Chunk, blank: Reader) -> ParsedChunk:
    file, source = chunk.file, chunk.source
    parsed = ParsedChunk(file.name, chunk.trouble and f"{file.name}: {chunk.trouble}")
    if source is None:
        parsed.inventory.rows.update({UNREADABLE: 1} if isinstance(file, SkippedFile) and file.damaged else {})
        return parsed
    reader = blank.copy(inventory=parsed.inventory)
    reading = replace(reader.reading(source, file), earlier=blank.earlier)
    try:
        for part in _parts(chunk, reader, source, reading):
            if part.events is None:
                parsed.labels.append(part.rows)
            elif len(part.rows):
                parsed.parts.append(
                    (
                        part._replace(rows=as_text(part.rows.drop(FILE, strict=False))),
                        keys_of(part, chunk.origin, stable_hash),
                    )
                )
    except FAILURES as error:
        entry = reader.entry_of_failure(error, file, source, reading.tally)
        parsed.fault, parsed.wrong_input = entry.fault, file.named and chunk.line == 1
        lost = max(count_lines(chunk.text) - entry.records, entry.skipped) * entry.damaged
        parsed.inventory.entries.append(entry._replace(skipped=lost))
        parsed.inventory.rows.update({UNREADABLE: max(lost, 1)} if entry.damaged else {})
    return parsed


def _parts(chunk: Chunk, reader: Reader, source: Source, reading: Reading) -> Iterator[Part]:
    if is_converted(chunk.file):
        return read_converted(reader, chunk.file)
    return reader.parts_of(source, _batches(chunk, reader.vocabulary(source)), reading)


def _batches(chunk: Chunk, vocabulary: Vocabulary) -> Iterator[Batch]:
    if chunk.whole:
        return read_batches(chunk.file, vocabulary, lambda size: None)
    block = Block(as_lines(chunk.header + chunk.text), chunk.line - count_lines(chunk.header))
    return text_batches(iter([block]), chunk.file.name, vocabulary)
