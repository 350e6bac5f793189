"""Finds the events that arrived twice, without holding their text."""

from collections.abc import Iterator

import polars as pl

from outwood.engines.copies import fingerprint, repeated
from outwood.engines.spool import Spool

KEYS = ("identity", "has_id", "file")
IN_MEMORY = 256 * 2**20
EVENTS_A_SHARD = 4_000_000


def event_keys(events: pl.DataFrame, file: int) -> pl.DataFrame:
    """Exports may each number their rows from one, so an id alone tells nothing."""
    text = (pl.col(name).str.to_lowercase() if name in ("user", "pc") else pl.col(name) for name in events.columns)
    return events.select(
        identity=fingerprint(*(each.hash() for each in text)),
        has_id=pl.col("id").is_not_null(),
        file=pl.lit(file % 2**32, pl.UInt32),
    )


def by_identity(events: pl.DataFrame, shards: int) -> dict[int, pl.DataFrame]:
    parts = events.with_columns(shard=pl.col("identity") % shards).partition_by(
        "shard", as_dict=True, include_key=False
    )
    return {shard: part for (shard,), part in parts.items()}


def copies_among(events: pl.DataFrame) -> pl.DataFrame:
    return events.filter(repeated(events)).drop(KEYS)


class EventCopies:
    """Takes each log's events, as they are counted and with their keys."""

    def __init__(self) -> None:
        self._spool = Spool(IN_MEMORY)
        self._counts: dict[str, int] = {}

    def add(self, log: str, events: pl.DataFrame) -> None:
        self._spool.add(events, log)
        self._counts[log] = self._counts.get(log, 0) + len(events)

    def found(self) -> Iterator[tuple[str, pl.DataFrame]]:
        for log, count in self._counts.items():
            if (shards := count // EVENTS_A_SHARD + 1) == 1:
                yield log, copies_among(self._spool.whole(log))
                continue
            sharded, used = Spool(), set[int]()
            for events in self._spool.frames(log):
                sharded.add_each(parts := by_identity(events, shards))
                used.update(parts)
            yield from ((log, copies_among(sharded.whole(shard))) for shard in used)
