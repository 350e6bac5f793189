"""Reads small files of one layout end to end, since a batch has a cost however few rows it holds.

The result is that of reading them one by one. Where anything is amiss they are read so, and a message names its file.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from outwood.logs.formats.archives import is_archive, members_of
from outwood.logs.formats.batches import FILE, LINE
from outwood.logs.formats.failures import FAILURES
from outwood.logs.formats.files import HEAD_SIZE, Block, LogFile, SkippedFile, start_of
from outwood.logs.formats.small_files import SmallFile, as_small_file
from outwood.logs.formats.sniffing import FileStart, has_row_a_line, opening_of, text_batches
from outwood.logs.mapping.source import Rows, Source
from outwood.logs.reading.converted_folder import is_converted
from outwood.logs.reading.inventory import Entry, Inventory
from outwood.logs.reading.reader import Part, Reader

MOST_TEXT = 24 * 2**20
# A run that cannot be read as one is tried again in this many pieces.
PIECES = 8

Numbered = tuple[int, LogFile]


def read_logs(reader: Reader, logs: list[LogFile] | Any) -> Iterator[tuple[int, Part]]:
    """Files, or a data frame. Each part comes with its file's number, unless its rows have a `FILE` of their own."""
    if isinstance(logs, list):
        return read_files(reader, list(enumerate(logs)), count(len(logs)))
    return ((0, part) for part in reader.read_frame(logs))


def read_files(reader: Reader, files: Sequence[Numbered], spare: Iterator[int]) -> Iterator[tuple[int, Part]]:
    """The members of archives come last, and take their numbers from `spare`."""
    archives = list[LogFile]()
    yield from _read_plain(reader, files, archives)
    for archive in archives:
        for members in members_of(archive):
            inner = reader.copy(advance=lambda size: None, hunted=[*members, *reader.hunted])
            yield from _read_plain(inner, [(next(spare), member) for member in members], [])
        reader.advance(archive.size)


def _is_archive(file: LogFile) -> bool:
    """Whatever is wrong with a file will be told when it is read."""
    with suppress(*FAILURES):
        return not isinstance(file, SkippedFile) and is_archive(start_of(file))
    return False


def _read_plain(reader: Reader, files: Sequence[Numbered], archives: list[LogFile]) -> Iterator[tuple[int, Part]]:
    """Those that are `archives` are added to that list."""
    taken, size = list[SmallFile | Numbered](), 0
    if converted := [file for _, file in files if is_converted(file)]:
        from outwood.logs.reading.converted import read_converted, reading_order

        for file in sorted(converted, key=reading_order):
            yield from ((0, part) for part in read_converted(reader, file))
    for number, file in (each for each in files if not is_converted(each[1])):
        each = as_small_file(number, file) if len(files) > 1 else None
        if not each and _is_archive(file):
            archives.append(file)
            continue
        taken.append(each or (number, file))
        if (size := size + (len(each.body) if each else 0)) >= MOST_TEXT:
            yield from _in_order(reader, taken)
            taken, size = [], 0
    yield from _in_order(reader, taken)


def _in_order(reader: Reader, files: Sequence[SmallFile | Numbered]) -> Iterator[tuple[int, Part]]:
    """The events of each kind come in the order of their files."""
    alone = [each for each in files if not isinstance(each, SmallFile)]
    parts = defaultdict[tuple[Any, bool], list[pl.DataFrame]](list)
    for source, run in _runs(reader, [each for each in files if isinstance(each, SmallFile)]):
        for events, rows, still_open in _read_run(reader, source, run, alone):
            if events is None:
                yield run[0].number, Part(None, rows)
            else:
                parts[events, still_open].append(rows)
    waiting = {kind: pl.concat(parts.pop(kind), how="diagonal").sort(FILE, maintain_order=True) for kind in list(parts)}
    for number, file in sorted(alone, key=lambda each: each[0]):
        for part in reader.read_file(file):
            held = waiting.get(kind := (part.events, part.still_open))
            if held is not None and (earlier := int(held[FILE].search_sorted(float(number)))):
                yield number, part._replace(rows=held[:earlier])
                waiting[kind] = held[earlier:]
            yield number, part
    yield from ((0, Part(events, rows, still_open)) for (events, still_open), rows in waiting.items())


def _runs(reader: Reader, files: list[SmallFile]) -> list[tuple[Source | None, list[SmallFile]]]:
    """The files that can be read as one, with their source. The others have none."""
    runs, openings = defaultdict[tuple[Source | None, object], list[SmallFile]](list), dict[object, FileStart]()
    documents = b"|".join(each.document_start for each in reader.sources if each.document_start)
    layouts = [found[0] if documents and (found := re.match(documents, each.body)) else each.layout for each in files]
    alike = Counter(layouts)
    for each, layout in zip(files, layouts, strict=True):
        key: tuple[Source | None, object] = None, None
        if alike[layout] > 1:
            text = (each.head + each.body[:HEAD_SIZE])[:HEAD_SIZE]
            with suppress(*FAILURES):
                opening = openings.get(layout) or openings.setdefault(layout, opening_of(each.file, text))
                if opening.header is None:
                    source = reader.recogniser.of_opening(FileStart(text, known=opening.known), each.file)
                    key = (source, (layout, source.in_name(each.file))) if source.in_name else key
        runs[key].append(each)
    return [(source, run) for (source, _), run in runs.items()]


def _read_run(reader: Reader, source: Source | None, run: list[SmallFile], alone: list[Numbered]) -> Iterator[Part]:
    """Files that must be read one by one are added to `alone`."""
    if source is None or len(run) == 1 or not _has_rows(reader, source, run[0]):
        alone += [(each.number, each.file) for each in run]
    elif (parts := _as_one(reader, source, run)) is not None:
        reader.advance(sum(each.file.size for each in run))
        yield from parts
    else:
        step = -(-len(run) // PIECES) if len(run) > 4 * PIECES else 1
        for at in range(0, len(run), step):
            yield from _read_run(reader, source, run[at : at + step], alone)


def _has_rows(reader: Reader, source: Source, each: SmallFile) -> bool:
    with suppress(*FAILURES):
        is_document = bool(not each.head and source.document_start and re.match(source.document_start, each.body))
        return is_document or has_row_a_line(each.head, each.body, reader.vocabulary(source))
    return False


def _as_one(reader: Reader, source: Source, run: list[SmallFile]) -> list[Part] | None:
    first = run[0]
    starts = np.cumsum([first.head.count(b"\n") + 1, *(each.body.count(b"\n") for each in run[:-1])])
    numbers, records = np.array([each.number for each in run], float), np.zeros(len(run), int)
    used, unused = np.zeros(len(run), bool), dict[int, str]()

    def with_files(found: Rows) -> Rows:
        places = np.searchsorted(starts, found.rows[LINE].to_numpy(), "right") - 1
        records[:] += (counts := np.bincount(places, minlength=len(run)))
        if found.events:
            used[counts > 0] = True
        else:
            unused.update({place: unused.get(place, found.unused) for place in np.flatnonzero(counts).tolist()})
        return found._replace(rows=found.rows.with_columns(pl.Series(FILE, numbers[places])))

    trial, name = reader.copy(inventory=Inventory()), first.file.name
    reading = reader.reading(source, first.file)
    # One file's dates must not settle the order of another's.
    clock = reading.clock
    clock.whole_file = tuple
    text = b"".join([first.head, *(each.body for each in run)])
    try:
        if reason := reader.passed_over(source, first.file):
            reader.inventory.entries += [Entry(each.file.name, source.name, unread=reason) for each in run]
            return []
        batches = text_batches(iter([Block(text, 1)]), name, reader.vocabulary(source))
        parts = list(trial.parts_of(source, batches, reading, with_files))
    except FAILURES:
        return None
    inferred = clock.order not in (None, reader.settings.date_order, clock.usual_order)
    inventory, told = trial.inventory, all(used[place] or unused.get(place) for place in range(len(run)))
    if inferred or inventory.warnings or reading.tally.bad or not told or records.sum() != reading.tally.good:
        return None
    inventory.entries = [
        Entry(each.file.name, source.name, int(records[place]))
        if used[place]
        else Entry(each.file.name, source.name, unread=unused[place])
        for place, each in enumerate(run)
    ]
    reader.inventory.add(inventory)
    own = pl.lit(numbers[0]).alias(FILE)
    return [p._replace(rows=p.rows.with_columns(own)) if p.events and FILE not in p.rows else p for p in parts]
