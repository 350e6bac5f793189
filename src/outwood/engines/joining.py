"""Joins labels to their connections by `uid`, whichever come first, in bounded memory."""

from collections.abc import Iterable, Iterator

import polars as pl

from outwood.engines.spool import Spool
from outwood.findings.shards import scatter
from outwood.readers.labels import LABELS, labelled
from outwood.readers.zeek import Part

WAITING_IN_MEMORY = 192 * 2**20


def in_period(parts: Iterable[Part], period: tuple[int, int]) -> Iterator[Part]:
    within = pl.col("ts").is_between(*period, closed="left")
    return (Part(kind, rows if kind == "labels" else rows.filter(within)) for kind, rows in parts)


def joined_here(parts: Iterable[Part], shards: int) -> Iterator[pl.DataFrame]:
    waiting, any_labels = Spool(WAITING_IN_MEMORY), False
    for kind, rows in parts:
        if kind == "lookups":
            yield rows
        elif kind == "connections" and not any_labels:
            waiting.add(rows)
        else:
            any_labels = True
            _shelve(waiting, kind, rows, shards)
    if not any_labels:
        yield from waiting.frames()
        return
    for rows in waiting.frames():
        _shelve(waiting, "connections", rows, shards)
    for shard in range(shards):
        yield from joined(waiting.frames(("connections", shard)), waiting.frames(("labels", shard)))


def _shelve(spool: Spool, kind: str, rows: pl.DataFrame, shards: int) -> None:
    for shard, part in scatter(rows, "uid", shards):
        spool.add(part, (kind, shard))


def joined(connections: Iterable[pl.DataFrame], labels: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """For one shard of uids."""
    if frames := list(connections):
        yield labelled(pl.concat(frames), pl.concat([LABELS.to_frame(), *labels]))


def unjoined(parts: Iterable[Part]) -> Iterator[pl.DataFrame]:
    return (rows for kind, rows in parts if kind != "labels")
