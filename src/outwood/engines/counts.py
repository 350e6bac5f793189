"""Counts what becomes of a hunt's events, and sets aside the few that are dated far from the rest."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from outwood.common.units import DAY, MICROSECONDS
from outwood.engines.duplicates import KEYS, copies
from outwood.engines.job import NEVER, Period, Periods
from outwood.logs.events.flow import ENDED, FLOW
from outwood.logs.events.kind import RETOLD_UID, Events

# Rows are misdated when they are this few, and lie further from the rest than this and than the rest's own span.
FEW_ROWS, FEW_SHARE, MOST_SHARE = 20, 0.001, 0.1
FAR_DAYS = 30
ONE_DAY = DAY * MICROSECONDS


@dataclass
class EventCounts:
    """The counts of parts add up."""

    read: Counter[Events | None] = field(default_factory=Counter)
    """Before copies are dropped and parts are joined. Labels count under None."""
    days: list[pl.DataFrame] = field(default_factory=list)
    """Of those, how many `rows` ended on each `day`, with their `local_time`."""
    copies: Counter[Events] = field(default_factory=Counter)
    kept: Counter[Events] = field(default_factory=Counter)
    """Misdated events are not among them."""
    spans: list[tuple[Events, int, int]] = field(default_factory=list)
    """The first and last times in each batch of those."""
    misdated: list[tuple[Events, pl.DataFrame]] = field(default_factory=list)

    def add(self, other: "EventCounts") -> None:
        for name, counted in vars(other).items():
            setattr(self, name, getattr(self, name) + counted)

    def note_read(self, events: Events | None, rows: pl.DataFrame) -> None:
        self.read[events] += len(rows)
        if events:
            days = (_ends(rows) // ONE_DAY).cast(pl.Int64).alias("day").value_counts(name="rows")
            self.days.append(days.with_columns(pl.col("rows").cast(pl.Int64), local_time=events.local_time))

    def usual_periods(self, asked: Periods) -> Periods:
        """Where all that is asked for lies after the rest, the rest is its history, and it is not misdated."""
        periods = {}
        for (local,), days in pl.concat(self.days).group_by("local_time") if self.days else ():
            since, until = _usual_period(days)
            is_asked = ((days["day"] + 1) * ONE_DAY).is_between(asked[local][0], until, "right").any()
            periods[local] = since, until if is_asked else NEVER
        return periods

    def copies_among(self, events: Events, keys: pl.DataFrame) -> pl.Series:
        marks = copies(keys.select(KEYS.names()))
        self.copies[events.whole] += int((marks & ~keys["open"]).sum())
        return marks

    def without_misdated(self, events: Events, rows: pl.DataFrame, usual: Periods, asked: Periods) -> pl.DataFrame:
        """Counts these whole events, and sets the misdated aside."""
        inside, since = _ends(rows).is_between(*usual[events.local_time], "left"), asked[True][0] * events.local_time
        if not inside.all():
            if len(misdated := rows.filter(~inside, pl.col("ts") >= since)):
                self.misdated.append((events, misdated))
            rows = rows.filter(inside)
        # Whole days are reported, and those before them are only history.
        times = own_times(events, rows)
        if len(times := times.filter(times >= since // ONE_DAY * ONE_DAY)):
            self.kept[events] += len(times)
            self.spans.append((events, times.min(), times.max()))  # type: ignore[arg-type]
        return rows

    def is_record(self, events: Events) -> bool:
        return is_record(events, self.kept)

    @property
    def records(self) -> int:
        sizes = [*self.kept.items(), *((events, len(rows)) for events, rows in self.misdated)]
        return sum(size for events, size in sizes if self.is_record(events))

    @property
    def duplicates(self) -> int:
        return sum(self.copies[events] for events in self.kept if self.is_record(events))

    @property
    def span(self) -> Period:
        """The times of the first record and the last."""
        times = [time for events, *ends in self.spans if self.is_record(events) for time in ends]
        return min(times), max(times)


def own_times(events: Events, rows: pl.DataFrame) -> pl.Series:
    """Those of the rows that count. The rest retell an event of another kind."""
    if events.apart is None:
        return rows["ts"]
    return rows["ts"].filter(~rows["uid"].str.starts_with(RETOLD_UID).fill_null(False))


def is_record(events: Events, kept: Iterable[Events]) -> bool:
    # A match repeats a record of another kind, and stands for it only if that is kept nowhere else.
    others = (each == FLOW or ("log" in events.fields and "log" not in each.fields) for each in kept)
    return not (events.beside and any(others))


def _ends(rows: pl.DataFrame) -> pl.Series:
    return rows.select(ENDED if "duration" in rows else "ts").to_series()


def _usual_period(days: pl.DataFrame) -> Period:
    table = days.group_by("day").agg(pl.sum("rows")).sort("day")
    day, upto = table["day"].to_numpy(), table["rows"].to_numpy().cumsum()
    few = min(max(FEW_ROWS, FEW_SHARE * upto[-1]), MOST_SHARE * upto[-1])
    first, last = np.searchsorted(upto, few, "right"), np.searchsorted(upto, upto[-1] - few)
    gaps = np.flatnonzero(np.diff(day) > max(FAR_DAYS, day[last] - day[first]))
    before, after = (day[each + 1] * ONE_DAY for each in (gaps[gaps < first], gaps[gaps >= last]))
    return int(before.max(initial=0)), int(after.min(initial=NEVER))
