"""Events that are not yet summarised: those that wait for their labels, and those that are still open."""

from collections.abc import Callable, Iterable, Iterator

import polars as pl

from outwood.common.units import MICROSECONDS
from outwood.engines.live.eviction import ends_of, stays
from outwood.engines.live.state_table import StateTable, copied
from outwood.logs.events.enrichment import LABELS, labelled, one_each
from outwood.logs.events.kind import SECOND_HAND_UID, SOCKET, Events

MOST_OPEN = 50_000
# A label is written when its connection begins, so labels wait long. A connection waits only for a file that is late.
MOST_LABELS, MOST_UNLABELLED = 1_000_000, 100_000


class EventQueue:
    """Of one kind of event."""

    def __init__(self, events: Events) -> None:
        self.fresh: list[pl.DataFrame] = []
        self.unlabelled = StateTable(f"unlabelled/{events.name}", events.empty(), events.needed)
        self.open = StateTable(f"open/{events.name}", events.empty(), events.needed)
        self._seconds = pl.col("duration").fill_null(0) if "duration" in self.open.schema else pl.lit(0)

    def add(self, rows: pl.DataFrame) -> None:
        self.fresh.append(rows)
        if len(self.open.rows):
            self.open.rows = self.open.rows.join(rows.select("uid"), on="uid", how="anti")

    def add_open(self, rows: pl.DataFrame) -> None:
        """An open connection keeps its start time, so its latest row is the one that has grown most."""
        rows = self.open.extended(rows)
        amounts = [name for name, kind in rows.schema.items() if kind.is_numeric()]
        same = [name for name in SOCKET if name in rows and name != "ts"]
        rows = rows.sort(self._seconds, *amounts).unique(same, keep="last").sort("ts", "uid")
        self.open.rows = copied(rows.filter(stays(rows, MOST_OPEN, ends_of(rows, "uid"), need=self._seconds)))

    def withdraw(self, is_replaced: Callable[[pl.DataFrame], pl.Series]) -> pl.DataFrame:
        """Takes back those of the second-hand rows that are replaced. What is already summarised has to stay."""
        rows = self.unlabelled.extended(*self.fresh)
        second_hand = rows["uid"].str.starts_with(SECOND_HAND_UID).fill_null(False)
        gone = second_hand.clone().scatter(second_hand.arg_true(), is_replaced(rows.filter(second_hand)))
        waited, kept = int((~gone).head(len(self.unlabelled.rows)).sum()), rows.filter(~gone)
        self.unlabelled.rows, self.fresh = kept.head(waited), [kept.slice(waited)]
        return rows.filter(gone)

    def take_outside(self, since: int, until: int) -> pl.DataFrame:
        """Gives up waiting for the labels of those that lie outside this period."""
        rows = self.unlabelled.rows
        current = (pl.col("ts") + self._seconds * MICROSECONDS >= since) & (pl.col("ts") <= until)
        self.unlabelled.rows = rows.filter(current)
        return self.unlabelled.typed(rows.filter(~current))


class PendingEvents:
    def __init__(self, kinds: Iterable[Events]) -> None:
        self.queues = {events: EventQueue(events) for events in kinds}
        self.labels = StateTable("labels", LABELS.to_frame(), ["uid"])
        self.fresh_labels: list[pl.DataFrame] = []

    @property
    def fresh_rows(self) -> int:
        return sum(map(len, self.fresh_labels)) + sum(len(rows) for each in self.queues.values() for rows in each.fresh)

    def release(self) -> Iterator[tuple[Events, pl.DataFrame]]:
        """Events that need no labels, those that have met theirs, and those that there is no room to wait for."""
        if not self.fresh_rows:
            return
        labels, self.fresh_labels = self.labels.extended(*self.fresh_labels), []
        for events, queue in self.queues.items():
            waiting, queue.fresh = queue.unlabelled.extended(*queue.fresh), []
            if events.labelled:
                met = waiting["uid"].is_in(labels["uid"].implode()).fill_null(False)
                used = labels["uid"].is_in(waiting["uid"].filter(met).implode())
                crowded = ~stays(waiting.filter(~met), MOST_UNLABELLED, ends_of(waiting, "uid"))
                done = met.clone().scatter((~met).arg_true(), crowded)
                queue.unlabelled.rows = copied(waiting.filter(~done))
                yield events, labelled(queue.unlabelled.typed(waiting.filter(done)), one_each(labels.filter(used)))
                labels = labels.filter(~used)
            else:
                yield events, queue.unlabelled.typed(waiting)
        self.labels.rows = copied(labels.filter(stays(labels, MOST_LABELS, ["name"])))

    def snapshot(self, events: Events) -> pl.DataFrame:
        """Those that still wait, as they stand for now."""
        queue = self.queues[events]
        rows = queue.unlabelled.typed(queue.unlabelled.extended(queue.open.rows))
        return labelled(rows, one_each(self.labels.rows.join(rows, on="uid", how="semi"))) if events.labelled else rows
