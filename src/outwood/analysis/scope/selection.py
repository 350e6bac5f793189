"""Counts the kept events where they lie, and leads from each count back to its records."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from outwood.analysis.behaviours import records
from outwood.analysis.behaviours.table import Kept
from outwood.common.units import HOUR, MICROSECONDS
from outwood.findings.pseudonyms import Mask
from outwood.logs.events.kind import Events

Row = dict[str, Any]
TOTALS = {"first": pl.Int64, "last": pl.Int64, "count": pl.Int64, "uid": pl.String, "hours": pl.Int64}
"""`uid` is the first record's, and `hours` has a bit for each hour of the day that has any."""
_MERGED = pl.min("first"), pl.max("last"), pl.sum("count"), pl.col("hours").bitwise_or()


class Reading(NamedTuple):
    events: Events
    shape: Callable[[pl.DataFrame], pl.DataFrame]
    """Keeps some of the events, with their `row`, `ts` and `uid`, and adds the columns to count them by."""


class Selection(NamedTuple):
    """The records of a reading that have these values, within a period."""

    reading: Reading
    values: Mapping[str, object]
    first: int
    last: int
    total: int
    uid: str | None

    @staticmethod
    def of(readings: Sequence[Reading], row: Row, *key: str) -> "Selection":
        """Those behind a row of `tally`, or behind rows that were `merged` by this key."""
        values = {name: row[name] for name in key}
        return Selection(readings[row["reading"]], values, row["first"], row["last"], row["count"], row["uid"])

    def records(self, kept: Kept, mask: Mask) -> pl.DataFrame:
        rows = pl.concat(kept.gather(self.reading.events, self._picked))
        return records.as_shown(self.reading.events, rows.with_columns(**dict.fromkeys(records.MEASURES)), mask)

    def _picked(self, events: pl.DataFrame) -> pl.DataFrame:
        events = events.filter(pl.col("ts").is_between(self.first, self.last))
        shaped = self.reading.shape(events.with_row_index("row"))
        return events[shaped.filter(pl.col(name).eq_missing(value) for name, value in self.values.items())["row"]]


def tally(kept: Kept, readings: Sequence[Reading], key: Mapping[str, Any]) -> pl.DataFrame:
    """The `TOTALS` for each `reading`, by its place, and each value of the key."""
    schema = pl.Schema({"reading": pl.Int64, **key, **TOTALS})
    parts, names = [schema.to_frame()], ["reading", *key]
    for place, reading in enumerate(readings):
        for part in kept.gather(reading.events, partial(_counted, reading, place, schema)):
            parts.append(part)
            # Only once it has doubled, so that a table that keeps growing does not cost the square of its size.
            if sum(map(len, parts)) > 2 * len(parts[0]):
                parts = [merged(pl.concat(parts), names)]
    return merged(pl.concat(parts), names).sort("first", *names)


def merged(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    return rows.group_by(key).agg(*_MERGED, pl.col("uid").sort_by("first", "uid").first()).select(*key, *TOTALS)


def _counted(reading: Reading, place: int, schema: pl.Schema, events: pl.DataFrame) -> pl.DataFrame:
    hours = pl.lit(2, pl.Int64).pow(pl.col("ts") // (HOUR * MICROSECONDS) % 24)
    rows = reading.shape(events.with_row_index("row"))
    rows = rows.with_columns(reading=place, first="ts", last="ts", count=1, hours=hours).select(schema.names())
    return merged(rows.cast(schema), [name for name in schema if name not in TOTALS])
