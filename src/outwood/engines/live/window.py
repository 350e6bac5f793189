"""The recent past of a live log, by the log's own clock, in bounded memory.

No rule can tell rows with a wrong date from the first rows after an outage. So the clock follows every leap at once,
but what a leap takes out of the window is only set aside, and comes back if rows of its own time come again.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from outwood.engines.live.shares import stays, thinned
from outwood.entities.background import TABLES, Background
from outwood.entities.networks import Inside
from outwood.events.enrichment import FINGERPRINT, LABELS, labelled, one_each
from outwood.formats.times import MICROSECONDS
from outwood.sources.reader import latest_open
from outwood.storage.bundle import Tables
from outwood.views.traffic.summaries import BUCKET_SECONDS, IS_LOOKUP, merge, summarise

MOST_SUMMARIES = 400_000
MOST_OPEN = 50_000
# Zeek writes a label when a connection begins, so labels wait long. A connection waits only for a file that is late.
MOST_LABELS, MOST_UNLABELLED = 1_000_000, 100_000
# The clock has leapt if no row accounts for this share of the window's length.
LEAP_SHARE = 0.25
SET_ASIDE_AT = "set_aside_at"

_TEXT = pl.col("source", "destination", "name")
_ENDS = ("source", "destination")


@dataclass
class Window:
    """Addresses are kept as text. Polars frees its table of categories only when none is in use."""

    seconds: int
    tables: Tables = field(default_factory=dict)
    background: Background = field(default_factory=Background)
    _fresh: defaultdict[str, list[pl.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    _arrivals: list[pl.Series] = field(default_factory=list)

    @staticmethod
    def restored(seconds: int, tables: Tables) -> "Window":
        return Window(seconds, tables, Background({name: [tables.pop(name)] for name in TABLES if name in tables}))

    def saved(self) -> Tables:
        self._settle()
        return self.tables | {name: self.background[name] for name in self.background.parts}

    def add(self, summaries: pl.DataFrame) -> None:
        self._fresh["summaries"].append(summaries)
        # A dns log may be read far ahead of its conn log, so it does not move the clock.
        self._arrivals.append(summaries.filter(~IS_LOOKUP)["last"].clone())

    def add_unlabelled(self, connections: pl.DataFrame) -> None:
        self._fresh["unlabelled"].append(connections)
        self._arrivals.append(connections["ts"].clone())

    def add_labels(self, labels: pl.DataFrame) -> None:
        self._fresh["labels"].append(labels)
        if sum(map(len, self._fresh["labels"])) > MOST_LABELS:
            self._match()

    def close(self, uids: pl.DataFrame) -> None:
        if "open" in self.tables:
            self.tables["open"] = self.tables["open"].join(uids, on="uid", how="anti")

    def add_open(self, still_open: pl.DataFrame) -> None:
        rows = latest_open(self._extended("open", still_open)).sort("ts", "uid")
        self.tables["open"] = rows.filter(stays(rows, MOST_OPEN, _ENDS, need=pl.col("duration").fill_null(0)))

    def _extended(self, name: str, *parts: pl.DataFrame) -> pl.DataFrame:
        return _stacked([self.tables[name], *parts] if name in self.tables else parts)

    def _match(self) -> None:
        """Summarise the connections that have met their labels, and those that there is no room to wait for."""
        if not (self._fresh["labels"] or self._fresh["unlabelled"]):
            return
        labels = self._extended("labels", LABELS.to_frame(), *self._fresh.pop("labels"))
        if self._fresh["unlabelled"] or "unlabelled" in self.tables:
            waiting = self._extended("unlabelled", *self._fresh.pop("unlabelled"))
            met = waiting["uid"].is_in(labels["uid"].implode()).fill_null(False)
            used = labels["uid"].is_in(waiting["uid"].filter(met).implode())
            done = met.clone().scatter((~met).arg_true(), ~stays(waiting.filter(~met), MOST_UNLABELLED, _ENDS))
            self._fresh["summaries"].append(summarise(labelled(waiting.filter(done), one_each(labels.filter(used)))))
            self.tables["unlabelled"] = _copied(waiting.filter(~done))
            labels = labels.filter(~used)
        self.tables["labels"] = _copied(labels.filter(stays(labels, MOST_LABELS, ["name"])))

    def _settle(self) -> None:
        self._match()
        self._recall()
        if self._fresh["summaries"]:
            self.tables["summaries"] = merge([self._extended("summaries", *self._fresh.pop("summaries"))])

    def _recall(self) -> None:
        """Bring back what was set aside, if it lies within a window's length of a row that has just come."""
        if "aside" in self.tables and self._arrivals:
            hours = (pl.concat(self._arrivals) // (BUCKET_SECONDS * MICROSECONDS)).cast(pl.Int32).unique().sort()
            aside = self.tables["aside"].sort("bucket")
            near = aside.select("bucket").join_asof(
                pl.DataFrame({"hour": hours}), left_on="bucket", right_on="hour", strategy="nearest"
            )
            due = ((near["hour"] - near["bucket"]).abs() <= -(-self.seconds // BUCKET_SECONDS)).fill_null(False)
            self._fresh["summaries"].append(aside.filter(due).drop(SET_ASIDE_AT))
            self.tables["aside"] = aside.filter(~due)

    def summaries(self) -> pl.DataFrame | None:
        self._settle()
        parts = [self.tables["summaries"]] if "summaries" in self.tables else []
        if passing := [self.tables[name] for name in ("unlabelled", "open") if len(self.tables.get(name, []))]:
            rows = _stacked(passing)
            labels = self.tables.get("labels", LABELS.to_frame()).join(rows, on="uid", how="semi")
            parts = [merge([_stacked([*parts, summarise(labelled(rows, one_each(labels)))])])]
        return parts[0].with_columns(_TEXT.cast(pl.Categorical)) if parts and len(parts[0]) else None

    @property
    def now(self) -> int:
        """The middle time of what came since the last trim, or 0. Rows with a wild time cannot hold it."""
        return int(pl.concat(self._arrivals).quantile(0.5) or 0) if self._arrivals else 0

    def leapt(self, before: int, now: int) -> bool:
        """Whether the clock got here by a leap, rather than by rows all along the way."""
        held = [
            self.tables[name][column]
            for name, column in (("summaries", "last"), ("unlabelled", "ts"))
            if name in self.tables
        ]
        times = pl.concat([pl.Series([before, now]), *(part.rename("") for part in (*held, *self._arrivals))])
        gaps = times.filter(times.is_between(min(before, now), max(before, now))).sort().diff()
        return bool((gaps > LEAP_SHARE * self.seconds * MICROSECONDS).any())

    def trim(self, before: int, now: int, inside: Inside, found: Sequence[pl.DataFrame]) -> bool:
        """Move the window to `now`, and thin what there is no room for. Returns whether the window was full."""
        length, today = self.seconds * MICROSECONDS, time.time()
        # Time cannot really have passed beyond the present.
        passed = not self.leapt(before, now) and now <= (today + BUCKET_SECONDS) * MICROSECONDS
        self._settle()
        self._arrivals = []
        if "unlabelled" in self.tables:
            waiting = self.tables["unlabelled"]
            end = pl.col("ts") + pl.col("duration").fill_null(0) * MICROSECONDS
            current = (end >= now - length) & (pl.col("ts") <= now + length)
            self._fresh["summaries"].append(summarise(waiting.filter(~current)))
            self.tables["unlabelled"] = waiting.filter(current)
            self._settle()
        if "summaries" not in self.tables:
            return False
        table = self.tables["summaries"]
        current = (pl.col("end") >= now - length) & (pl.col("first") <= now + length)
        aged = pl.col("end").is_between(before - length, now - length) & passed
        aside = self._extended("aside", table.filter(~current, ~aged).with_columns(pl.lit(today).alias(SET_ASIDE_AT)))
        aside = aside.filter(pl.col(SET_ASIDE_AT) > today - self.seconds)
        self.tables["aside"] = _copied(thinned(aside, MOST_SUMMARIES, inside, found))
        table = table.filter(current)
        self.tables["summaries"] = _copied(thinned(table, MOST_SUMMARIES, inside, found))
        self._thin_background()
        return len(table) > MOST_SUMMARIES

    def _thin_background(self) -> None:
        """What explains many of the window's rows is needed most."""
        rows = [self.tables[name] for name in ("summaries", "unlabelled", "aside") if name in self.tables]
        addresses = pl.col("source").append(pl.col("destination"))
        mentions = {
            "sightings": ("address", addresses),
            "leases": ("address", addresses),
            "certificates": ("fingerprint", pl.col("context").str.extract(rf"{FINGERPRINT}\t(\w+)")),
        }
        for name in self.background.parts:
            table, most = self.background[name], TABLES[name].most_live
            if name in mentions and len(table) > most:
                key, mention = mentions[name]
                counts = pl.concat(each.select(mention.alias(key)) for each in rows).drop_nulls().group_by(key).len()
                need = pl.col(key).replace_strict(counts[key], counts["len"], default=0) / pl.len().over(key)
                table = table.filter(stays(table, most, [key], need))
            self.background.parts[name] = [table.tail(most)]


def _stacked(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """By name, because the release that saved a table may have had its columns in another order."""
    return pl.concat(parts, how="diagonal")


def _copied(table: pl.DataFrame) -> pl.DataFrame:
    """A view of text would keep alive every buffer that it was ever part of."""
    return table.with_columns(pl.col(pl.String) + "").rechunk()


def as_text(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(_TEXT.cast(pl.String))
