"""Drops copies, joins the parts of events, and labels connections, in bounded memory.

None of that can be done before the last row is read. So the rows wait, in the logs' order, and only their keys are
compared.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import polars as pl

from outwood.common.shards import scatter
from outwood.common.threads import prefetched, side_by_side
from outwood.engines.counts import EventCounts
from outwood.engines.duplicates import keys_of
from outwood.engines.job import Periods
from outwood.engines.spool import SHARDS_AT_ONCE, Spool
from outwood.logs.events.enrichment import LABELS, labelled, one_each
from outwood.logs.events.kind import Events
from outwood.logs.formats.batches import FILE
from outwood.logs.reading.converted_folder import ORIGIN
from outwood.logs.reading.reader import Part

ROWS_IN_MEMORY, KEYS_IN_MEMORY = 256 * 2**20, 128 * 2**20
ROWS_A_JOIN = 2_500_000
# Each frame has a cost however few rows it holds, so small parts are put together.
FEWEST_ROWS, MOST_PARTS = 30_000, 500
PLACE = pl.int_range(pl.len(), dtype=pl.UInt32)


def in_period(part: Part, periods: Periods) -> Part:
    """Earlier days stay, as history, for events in `local_time`."""
    if part.events is None:
        return part
    since, until = periods[part.events.local_time]
    since = 0 if part.events.local_time else since
    return part._replace(rows=part.rows.filter(pl.col("ts").is_between(since, until, "left")))


class Assembler:
    """Parts go in as they are read, and whole events come out once all have been."""

    def __init__(self, counts: EventCounts, dropped: Callable[[Events, pl.DataFrame], None] | None = None) -> None:
        """`dropped` is given the copies."""
        self._counts, self._dropped = counts, dropped
        self._rows, self._copy_keys = Spool(ROWS_IN_MEMORY), Spool(KEYS_IN_MEMORY)
        self._gathered = defaultdict[tuple[Events, bool], list[pl.DataFrame]](list)
        self._frames: list[Events] = []

    def add(self, file: int, part: Part) -> None:
        if part.rows.is_empty():
            return
        if part.events is None:
            self._counts.note_read(None, part.rows)
            self._rows.add(part.rows, "labels")
            return
        rows = part.rows if FILE in part.rows else part.rows.with_columns(pl.lit(float(file)).alias(FILE))
        gathered = self._gathered[kind := (part.events, part.still_open)]
        gathered.append(rows)
        if len(gathered) >= MOST_PARTS or sum(map(len, gathered)) >= FEWEST_ROWS:
            self._flush(*kind)

    def _flush(self, events: Events, still_open: bool) -> None:
        parts, frame = self._gathered.pop((events, still_open)), len(self._frames)
        rows = pl.concat(parts, how="diagonal", rechunk=len(parts) > 1)
        self._counts.note_read(events, rows)
        keys = keys_of(Part(events, rows.drop(ORIGIN, strict=False), still_open), 0)
        self._copy_keys.add(keys.with_columns(frame=pl.lit(frame, pl.UInt32), place=PLACE), events)
        self._rows.add(rows.drop(FILE), frame)
        self._frames.append(events)

    def events(self, asked: Periods) -> Iterator[tuple[Events, pl.DataFrame]]:
        whole, usual = self.whole_events(), self._counts.usual_periods(asked)
        for events, rows in whole:
            yield events, self._counts.without_misdated(events, rows, usual, asked)

    def whole_events(self) -> Iterator[tuple[Events, pl.DataFrame]]:
        """The misdated among them."""
        for gathered in list(self._gathered):
            self._flush(*gathered)
        return self._whole_events()

    def _whole_events(self) -> Iterator[tuple[Events, pl.DataFrame]]:
        copied, read = self._copies(), self._counts.read
        met, parts = self._labels() if read[None] else None, Spool(ROWS_IN_MEMORY)
        for frame, events in enumerate(self._frames):
            rows = self._rows.take(frame)
            if frame in copied.keys:
                is_copy = PLACE.is_in(copied.take(frame)["place"].implode())
                if self._dropped:
                    self._dropped(events, rows.filter(is_copy))
                rows = rows.filter(~is_copy)
            if events.parts_of:
                parts.add(rows.with_columns(meeting=events.parts_of.meeting), events)
                continue
            if met and events.labelled:
                rows = labelled(rows, pl.concat([LABELS.to_frame(), *met.frames(frame)]))
            yield events, rows
        for events in parts.keys:
            shards = _sharded(parts.frames(events), "meeting", read[events])
            for shard in sorted(shards.keys):
                yield from assembled(events, shards.take(shard).drop("meeting"))

    def _copies(self) -> Spool:
        """Their places, under their frames."""
        copied = Spool(KEYS_IN_MEMORY)
        for events in self._copy_keys.keys:
            shards = _sharded(self._copy_keys.frames(events), "group", self._counts.read[events])
            for counts, places in side_by_side(partial(_copies_in, events, shards), shards.keys, SHARDS_AT_ONCE):
                self._counts.add(counts)
                _file_by_frame(places, copied)
        self._copy_keys = Spool()
        return copied

    def _labels(self) -> Spool:
        """Only uids go through the join. The labels that they meet are then filed under their connections' frames."""
        met = Spool(ROWS_IN_MEMORY)
        size = sum(count for events, count in self._counts.read.items() if not events or events.labelled)
        uids = (
            self._rows.whole(frame, ["uid"]).unique().with_columns(frame=pl.lit(frame, pl.UInt32))
            for frame, events in enumerate(self._frames)
            if events.labelled
        )
        wanted, labels = (_sharded(each, "uid", size) for each in (uids, self._rows.frames("labels")))
        for shard in set(wanted.keys) & set(labels.keys):
            # Lists are slow to move, so each label is moved only once.
            own = one_each(labels.take(shard))
            places = wanted.take(shard).join(own.select("uid", place=PLACE), on="uid").partition_by("frame")
            met.add_each({each["frame"][0]: own[each["place"].sort()] for each in places})
        return met


def assembled(events: Events, rows: pl.DataFrame) -> Iterator[tuple[Events, pl.DataFrame]]:
    """The whole events, if these are parts."""
    if not events.parts_of:
        yield events, rows
    elif len(rows := events.parts_of.assemble(rows)):
        yield events.parts_of.whole, rows


def _copies_in(events: Events, shards: Spool, shard: int) -> tuple[EventCounts, pl.DataFrame]:
    counts, keys = EventCounts(), shards.take(shard)
    return counts, keys.select("frame", "place").filter(counts.copies_among(events, keys))


def _file_by_frame(rows: pl.DataFrame, spool: Spool) -> None:
    parts = rows.partition_by("frame", as_dict=True, include_key=False)
    spool.add_each({frame: part for (frame,), part in parts.items()})


def _sharded(frames: Iterable[pl.DataFrame], column: str, size: int) -> Spool:
    """With a key for each shard, in which rows that agree on the column meet. A lone shard stays in memory."""
    shards = size // ROWS_A_JOIN + 1
    spool = Spool(2**62 if shards == 1 else 0)
    for parts in prefetched({0: each} if shards == 1 else dict(scatter(each, column, shards)) for each in frames):
        spool.add_each(parts)
    return spool
