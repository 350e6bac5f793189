"""Drops copies and wild times, and joins labels to their connections, in bounded memory and in the logs' order.

None of that can be done before the last row is read. So the rows wait, and only their keys are compared.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from outwood.engines.copies import KEYS, copies, keys_of
from outwood.engines.spool import Spool
from outwood.views.periods import by_day, tame_period
from outwood.views.traffic.summaries import ENDED, IS_LOOKUP
from outwood.shards import scatter
from outwood.events.enrichment import LABELS, labelled, one_each
from outwood.sources.reader import Part

WAITING_IN_MEMORY = 256 * 2**20
ROWS_A_JOIN = 4_000_000
_NO_UIDS = pl.DataFrame(schema={"uid": pl.String, "frame": pl.UInt32})
_NO_KEYS = pl.DataFrame(schema={**KEYS, "frame": pl.UInt32, "place": pl.UInt32})


def in_period(parts: Iterable[Part], period: tuple[int, int]) -> Iterator[Part]:
    within = pl.col("ts").is_between(*period, closed="left")
    return (Part(kind, rows if kind == "labels" else rows.filter(within)) for kind, rows in parts)


@dataclass
class Count:
    """What became of the rows. Counts of parts add up."""

    records: int = 0
    duplicates: int = 0
    days: list[pl.DataFrame] = field(default_factory=list)

    def add(self, other: "Count") -> None:
        self.records, self.duplicates = self.records + other.records, self.duplicates + other.duplicates
        self.days += other.days

    def note_times(self, rows: pl.DataFrame) -> None:
        self.days.append(by_day(rows.select(ENDED).to_series()))

    @property
    def all_days(self) -> pl.DataFrame:
        return pl.concat([by_day(pl.Series(dtype=pl.Int64)), *self.days])

    def kept(self, rows: pl.DataFrame, period: tuple[int, int], copied: pl.Series) -> pl.DataFrame:
        """`copied` holds the places of the copies."""
        self.duplicates += len(copied)
        if len(copied):
            rows = rows.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(copied.implode()))
        rows = rows.filter(ENDED.is_between(*period, closed="left"))
        self.records += rows.select((~IS_LOOKUP).sum()).item()
        return rows


def joined(parts: Iterable[tuple[int, Part]], count: Count) -> Iterator[pl.DataFrame]:
    """Each part comes with its file's number."""
    waiting, keys, kinds, total, any_labels = Spool(WAITING_IN_MEMORY), Spool(WAITING_IN_MEMORY), [], 0, False
    for file, (kind, rows) in parts:
        total += len(rows)
        if kind == "labels":
            waiting.add(rows, kind)
            any_labels |= len(rows) > 0
        else:
            count.note_times(rows)
            keys.add(keys_of(rows, file).with_columns(frame=pl.lit(len(kinds), pl.UInt32), place=_PLACE))
            waiting.add(rows)
            kinds.append(kind)
    shards, copied, period = total // ROWS_A_JOIN + 1, Spool(WAITING_IN_MEMORY), tame_period(count.all_days)
    for held in _sharded(keys.frames(), "group", shards):
        whole = pl.concat([_NO_KEYS, *held])
        _file_by_frame(whole.filter(copies(whole)).select("frame", "place"), copied)
    del keys, whole
    met = _labels_by_frame(waiting, kinds, shards) if any_labels else None
    for frame, rows in enumerate(waiting.frames()):
        rows = count.kept(rows, period, pl.concat([_NO_KEYS.select("place"), *copied.frames(frame)])["place"])
        if met and kinds[frame] == "connections":
            rows = labelled(rows, pl.concat([LABELS.to_frame(), *met.frames(frame)]).unique("uid"))
        yield rows


_PLACE = pl.int_range(pl.len(), dtype=pl.UInt32)


def _labels_by_frame(waiting: Spool, kinds: list[str], shards: int) -> Spool:
    met = Spool(WAITING_IN_MEMORY)
    uids = (
        rows.select("uid", frame=pl.lit(frame, pl.UInt32))
        for frame, rows in enumerate(waiting.frames())
        if kinds[frame] == "connections"
    )
    for wanted, labels in zip(
        *(_sharded(each, "uid", shards) for each in (uids, waiting.frames("labels"))), strict=True
    ):
        _file_by_frame(
            pl.concat([_NO_UIDS, *wanted]).join(one_each(pl.concat([LABELS.to_frame(), *labels])), on="uid"), met
        )
    return met


def _file_by_frame(rows: pl.DataFrame, spool: Spool) -> None:
    spool.add_each(
        {frame: part for (frame,), part in rows.partition_by("frame", as_dict=True, include_key=False).items()}
    )


def _sharded(frames: Iterable[pl.DataFrame], column: str, shards: int) -> Iterator[Iterable[pl.DataFrame]]:
    if shards == 1:
        yield frames
        return
    spool = Spool()
    for frame in frames:
        spool.add_each(dict(scatter(frame, column, shards)))
    yield from map(spool.frames, range(shards))
