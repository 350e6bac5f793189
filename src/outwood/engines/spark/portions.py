"""Executors read a watched file from its cursors, and the driver gets what is new a portion at a time."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

from outwood.engines.live.checkpoint import Cursor
from outwood.engines.live.parsing import ParsedChunk, parse_chunk
from outwood.engines.live.tailing import FileTail
from outwood.engines.spark.shards import on_disk
from outwood.errors import InputError
from outwood.logs.formats.files import BLOCK_SIZE, find_files, opened
from outwood.logs.reading.reader import Reader

# A portion ends with the chunk that takes it past this many bytes. The driver fetches a few at once.
PORTION_BYTES, PORTIONS_A_FETCH = BLOCK_SIZE // 2, 4
Task = tuple[str, int | None]
"""A path, and the size at which that file counts as finished; None for any."""


class Portion(NamedTuple):
    chunks: list[ParsedChunk]
    cursors: dict[str, Cursor]
    """Of the files that begin as this one does, as they stand after these chunks."""
    size: int | None = None
    """The file's, in its last portion."""
    unsure: bool = False


def portions(
    context: Any, tasks: list[Task], known: dict[str, Cursor], reader: Reader
) -> Iterator[tuple[str, Portion | InputError]]:
    """Each with its path, in order. An error means that the file was out of reach, not that its content is bad."""
    least = PORTION_BYTES

    def numbered(place: int) -> Iterator[tuple[tuple[int, int], Portion | InputError]]:
        return (((place, turn), each) for turn, each in enumerate(_read(tasks[place], known, reader, least)))

    fetched = results = on_disk(context.parallelize(range(len(tasks)), len(tasks)).flatMap(numbered))
    if len(keys := results.keys().collect()) > len(tasks):
        fetches = {key: place // PORTIONS_A_FETCH for place, key in enumerate(keys)}
        fetched = results.partitionBy(fetches[keys[-1]] + 1, fetches.get)
        fetched = fetched.mapPartitions(lambda own: sorted(own, key=itemgetter(0)))
    try:
        yield from ((tasks[place][0], portion) for (place, _), portion in fetched.toLocalIterator())
    finally:
        results.unpersist()


def _read(task: Task, known: dict[str, Cursor], reader: Reader, least: int) -> Iterator[Portion | InputError]:
    (path, final_size), own = task, {key: copy(cursor) for key, cursor in known.items()}

    def cursors() -> dict[str, Cursor]:
        return {key: copy(cursor) for key, cursor in own.items() if key in tail.keys or cursor != known.get(key)}

    try:
        [file] = (replace(found, named=False) for found in find_files([path]))
        size, settled, chunks, held = file.size, final_size in (None, file.size), [], 0
        tail = FileTail(file, own, reader.recogniser, settled, last=settled)
        for chunk in tail.chunks():
            chunks.append(parsed := parse_chunk(chunk, reader))
            if chunk.whole and chunk.file.remote and parsed.inventory.damage():
                # An outage must not cost a file. The content is to blame only if the file can be fetched.
                with opened(file) as stream:
                    while stream.read(BLOCK_SIZE):
                        pass
            if (held := held + (chunk.file.size if chunk.whole else len(chunk.text))) >= least:
                yield Portion(chunks, cursors())
                chunks, held = [], 0
        yield Portion(chunks, cursors(), size, tail.unsure)
    except InputError as error:
        yield error
    except OSError as error:
        yield InputError(f"Cannot read {path}: {error.strerror}.")
