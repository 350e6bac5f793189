"""The recent past of a live log, by the log's own clock, in bounded memory."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from outwood.features.summaries import CONVERSATION, IS_LOOKUP, merge, summarise
from outwood.readers.background import TABLES, Background
from outwood.readers.labels import LABELS, labelled, one_each
from outwood.readers.times import MICROSECONDS
from outwood.readers.zeek import latest_open
from outwood.readers.zeek_columns import PROTOCOLS, SERVICES, STATES
from outwood.storage.bundle import Tables

MOST_SUMMARIES = 400_000
MOST_OPEN = 50_000
# Zeek writes a label when a connection begins, so labels wait long. A connection waits only for a file that is late.
MOST_LABELS, MOST_UNLABELLED = 1_000_000, 100_000

_TEXT = pl.col("source", "destination", "name")
_ENUMS = {"proto": PROTOCOLS, "service": SERVICES, "conn_state": STATES}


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
        typed = {
            name: table.cast({key: kind for key, kind in _ENUMS.items() if key in table})
            for name, table in tables.items()
        }
        return Window(seconds, typed, Background({name: [typed.pop(name)] for name in TABLES if name in typed}))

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
        self.tables["open"] = latest_open(self._extended("open", still_open)).tail(MOST_OPEN)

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
            done = met | ((~met).cum_sum(reverse=True) > MOST_UNLABELLED)
            self._fresh["summaries"].append(summarise(labelled(waiting.filter(done), one_each(labels.filter(used)))))
            self.tables["unlabelled"] = _copied(waiting.filter(~done))
            labels = labels.filter(~used)
        self.tables["labels"] = _copied(labels.tail(MOST_LABELS))

    def _settle(self) -> None:
        self._match()
        if self._fresh["summaries"]:
            self.tables["summaries"] = merge([self._extended("summaries", *self._fresh.pop("summaries"))])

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

    def trim(self, now: int) -> int:
        """Forget what has aged out, and then what there is no room for. Returns how many records the latter were."""
        self._settle()
        self._arrivals = []
        self.background.forget_oldest()
        oldest = now - self.seconds * MICROSECONDS
        if "unlabelled" in self.tables:
            end = pl.col("ts") + pl.col("duration").fill_null(0) * MICROSECONDS
            self.tables["unlabelled"] = self.tables["unlabelled"].filter(end >= oldest)
        if "summaries" not in self.tables:
            return 0
        table = self.tables["summaries"].filter(pl.col("end") >= oldest)
        before = int(table["count"].sum())
        if len(table) > MOST_SUMMARIES:
            # A flood of new addresses must not push out a slow beacon, so one-off conversations go first.
            recurs = pl.col("count").sum().over(CONVERSATION) > 2
            table = (
                table.with_columns(recurs=recurs)
                .sort("recurs", "last", *CONVERSATION)
                .tail(MOST_SUMMARIES)
                .drop("recurs")
            )
        self.tables["summaries"] = _copied(table)
        return before - int(table["count"].sum())


def _stacked(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """By name, because the release that saved a table may have had its columns in another order."""
    return pl.concat(parts, how="diagonal")


def _copied(table: pl.DataFrame) -> pl.DataFrame:
    """A view of text would keep alive every buffer that it was ever part of."""
    return table.with_columns(pl.col(pl.String) + "").rechunk()


def as_text(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(_TEXT.cast(pl.String))
