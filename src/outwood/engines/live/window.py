"""The recent past of one digest, by its events' own clock, in bounded memory.

No rule can tell rows with a wrong date from the first rows after an outage. So the clock follows every leap at once,
but what a leap takes out of the window is only set aside, and comes back if rows of its own time come again.
"""

import time
from collections.abc import Callable

import polars as pl

from outwood.analysis.behaviours.view import BUCKET_SECONDS, Digest
from outwood.common.large_tables import lean
from outwood.common.units import HOUR, MICROSECONDS
from outwood.engines.live.checkpoint import Clock
from outwood.engines.live.state_table import StateTable, as_text, copied

MOST_SUMMARIES, MOST_HISTORY = 400_000, 2_000_000
# The clock has leapt if no row accounts for this share of the window's length.
LEAP_SHARE = 0.25
ONE_HOUR = HOUR * MICROSECONDS
SET_ASIDE_AT = "set_aside_at"

Thinner = Callable[[pl.DataFrame, int], pl.DataFrame]
"""Gives at most that many of the summaries."""


class Window:
    def __init__(self, digest: Digest, empty: pl.DataFrame, seconds: int) -> None:
        self.digest, self.seconds, self.clock = digest, max(seconds, digest.keeps_seconds), Clock()
        complete, dated = ["first", "last", "count"], empty.hstack([pl.Series(SET_ASIDE_AT, dtype=pl.Float64)])
        self.summaries = StateTable(f"summaries/{digest.name}", empty, complete, digest.unit, counts=True)
        self.aside = StateTable(f"aside/{digest.name}", dated, complete, digest.unit, counts=True)
        self._fresh: list[pl.DataFrame] = []
        self._arrivals: list[pl.Series] = []

    @property
    def is_history(self) -> bool:
        """Its views look far back, so it is judged only when events of that sort have come."""
        return self.digest.keeps_seconds > 0

    @property
    def length(self) -> int:
        return self.seconds * MICROSECONDS

    def note(self, times: pl.Series, still_open: bool) -> None:
        """Events of these times have come, though they may not be summarised yet."""
        clock = self.clock
        clock.unjudged, clock.latest = clock.unjudged + len(times), max(clock.latest, int(times.quantile(1) or 0))
        if not still_open:
            clock.began = min(filter(None, (clock.began, int(times.quantile(0.01) or 1))))
            # Months may come before one judgement, and their hours are enough to tell the time by.
            self._arrivals.append((times // ONE_HOUR).unique() * ONE_HOUR if self.is_history else times.clone())

    def add(self, summaries: pl.DataFrame) -> None:
        if len(summaries):
            self._fresh.append(as_text(summaries))

    @property
    def size(self) -> int:
        return len(self.summaries.rows) + sum(map(len, self._fresh))

    def merge_fresh(self) -> None:
        self._recall()
        if self._fresh:
            self.summaries.rows, self._fresh = lean(self.digest.merge(self.summaries.extended(*self._fresh))), []

    def _recall(self) -> None:
        """Bring back what was set aside, if it lies within a window's length of a row that has just come."""
        if len(self.aside.rows) and self._arrivals:
            hours = (pl.concat(self._arrivals) // ONE_HOUR).unique().sort().to_frame("hour")
            aside = self.aside.rows.sort("first")
            near = aside.select(own=pl.col("first") // ONE_HOUR).join_asof(
                hours, left_on="own", right_on="hour", strategy="nearest"
            )
            due = ((near["hour"] - near["own"]).abs() <= -(-self.seconds // BUCKET_SECONDS)).fill_null(False)
            self.add(aside.filter(due).drop(SET_ASIDE_AT))
            self.aside.rows = aside.filter(~due)

    def along_with(self, pending: pl.DataFrame) -> pl.DataFrame:
        """The summaries to judge. Those of `pending` events are not kept."""
        table = self.digest.merge(self.summaries.extended(as_text(pending))) if len(pending) else self.summaries.rows
        return self.summaries.typed(lean(table))

    @property
    def now(self) -> int:
        """The middle time of what came since the last trim. Rows with a wild time cannot hold it."""
        return int(pl.concat(self._arrivals).quantile(0.5) or 0) if self._arrivals else self.clock.judged_at

    @property
    def reported_since(self) -> int:
        """The older half has lost some of its own past, so it is only history, unless rows of its time just came."""
        earliest = int(pl.concat(self._arrivals).quantile(0) or 0) if self._arrivals else 0
        return max(min(earliest, self.clock.judged_at - self.length // 2), 0)

    def leap(self, waiting: pl.Series) -> int:
        """How far the clock has moved, if it got here by a leap rather than by rows all along the way, or else 0."""
        before, now = self.clock.judged_at, self.now
        held = (pl.Series([before, now]), self.summaries.rows["last"], waiting, *self._arrivals)
        times = pl.concat(part.rename("") for part in held)
        gaps = times.filter(times.is_between(min(before, now), max(before, now))).sort().diff()
        return now - before if (gaps > LEAP_SHARE * self.length).any() else 0

    def trim(self, leapt: bool, thinned: Thinner) -> bool:
        """Move the window to `now`, and thin what there is no room for. Returns whether the window was full."""
        before, now, length, today = self.clock.judged_at, self.now, self.length, time.time()
        # Time cannot really have passed beyond the present.
        passed = not leapt and now <= (today + BUCKET_SECONDS) * MICROSECONDS
        self.merge_fresh()
        self._arrivals, self.clock.judged_at, self.clock.unjudged = [], now, 0
        end = pl.col("end" if "end" in self.summaries.rows else "last")
        current = (end >= now - length) & (pl.col("first") <= now + length)
        aged = end.is_between(before - length, now - length) & passed
        left = self.summaries.rows.filter(~current, ~aged).with_columns(pl.lit(today).alias(SET_ASIDE_AT))
        aside = self.aside.extended(left).filter(pl.col(SET_ASIDE_AT) > today - self.seconds)
        table = self.summaries.rows.filter(current)
        most, thin = (MOST_HISTORY, _newest) if self.is_history else (MOST_SUMMARIES, thinned)
        self.summaries.rows, self.aside.rows = copied(thin(table, most)), copied(thin(aside, most))
        return len(table) > most


def _newest(table: pl.DataFrame, most: int) -> pl.DataFrame:
    """A history with holes would make habits look new, so it is shortened instead."""
    return table if len(table) <= most else table.top_k(most, by="last")
