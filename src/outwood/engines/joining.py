"""Joins labels to their connections by `uid`, whichever come first, in bounded memory and in the logs' order."""

from collections.abc import Iterable, Iterator

import polars as pl

from outwood.engines.spool import Spool
from outwood.findings.shards import scatter
from outwood.readers.labels import LABELS, labelled, one_each
from outwood.readers.zeek import Part

WAITING_IN_MEMORY = 256 * 2**20
ROWS_A_JOIN = 4_000_000
_NO_UIDS = pl.DataFrame(schema={"uid": pl.String, "frame": pl.UInt32})


def in_period(parts: Iterable[Part], period: tuple[int, int]) -> Iterator[Part]:
    within = pl.col("ts").is_between(*period, closed="left")
    return (Part(kind, rows if kind == "labels" else rows.filter(within)) for kind, rows in parts)


def unjoined(parts: Iterable[Part]) -> Iterator[pl.DataFrame]:
    return (rows for kind, rows in parts if kind != "labels")


def joined(parts: Iterable[Part]) -> Iterator[pl.DataFrame]:
    waiting, counts = Spool(WAITING_IN_MEMORY), {"connections": 0, "labels": 0}
    for kind, rows in parts:
        if kind == "lookups":
            yield rows
        else:
            waiting.add(rows, kind)
            counts[kind] += len(rows)
    if not counts["labels"]:
        yield from waiting.frames("connections")
        return
    # Only uids go through the join. The labels that they meet are then filed under their connections' frames.
    uids = (rows.select("uid", frame=pl.lit(n, pl.UInt32)) for n, rows in enumerate(waiting.frames("connections")))
    shards, met = sum(counts.values()) // ROWS_A_JOIN + 1, Spool(WAITING_IN_MEMORY)
    for wanted, labels in zip(_sharded(uids, shards), _sharded(waiting.frames("labels"), shards), strict=True):
        found = pl.concat([_NO_UIDS, *wanted]).join(one_each(pl.concat([LABELS.to_frame(), *labels])), on="uid")
        for (frame,), part in found.partition_by("frame", as_dict=True, include_key=False).items():
            met.add(part, frame)
    for frame, rows in enumerate(waiting.frames("connections")):
        yield labelled(rows, pl.concat([LABELS.to_frame(), *met.frames(frame)]).unique("uid"))


def _sharded(frames: Iterable[pl.DataFrame], shards: int) -> Iterator[Iterable[pl.DataFrame]]:
    if shards == 1:
        yield frames
        return
    spool = Spool()
    for frame in frames:
        spool.add_each(dict(scatter(frame, "uid", shards)))
    yield from map(spool.frames, range(shards))
