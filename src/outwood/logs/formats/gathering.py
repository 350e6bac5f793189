"""Joins the batches of a wordy log. A block of it holds few rows, and a batch has a cost however few it holds."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from outwood.logs.formats import files
from outwood.logs.formats.batches import Batch
from outwood.logs.formats.failures import FAILURES

# A batch is full with the rows that a block would have if they were this long, or with this many blocks.
ROW_BYTES, MOST_BLOCKS = 250, 6


def gathered(batches: Iterable[Batch]) -> Iterator[Batch]:
    """What was read before a failure is still given."""
    held: list[Batch] = []
    try:
        for batch in batches:
            if not all(_are_alike(batch, each) for each in held):
                yield _joined(held)
            held.append(batch)
            if len(held) == MOST_BLOCKS or sum(len(each.rows) for each in held) * ROW_BYTES >= files.BLOCK_SIZE:
                yield _joined(held)
    except FAILURES:
        yield from [_joined(held)] if held else ()
        raise
    if held:
        yield _joined(held)


def _are_alike(one: Batch, other: Batch) -> bool:
    types = other.rows.schema
    same_types = all(types.get(name, kind) == kind for name, kind in one.rows.schema.items())
    return same_types and (one.header, one.log, one.fault) == (other.header, other.log, other.fault)


def _joined(held: list[Batch]) -> Batch:
    """Empties the list."""
    rows, malformed = pl.concat((each.rows for each in held), how="diagonal"), [each.malformed for each in held]
    batch = replace(held[0], rows=rows, malformed=pl.concat(malformed), unended=held[-1].unended)
    held.clear()
    return batch
