"""The recent past of a live log, by the log's own clock, in bounded memory."""

from dataclasses import dataclass, field

import polars as pl

from outwood.features.summaries import CONVERSATION, merge, summarise
from outwood.readers import names
from outwood.readers.times import MICROSECONDS
from outwood.readers.zeek import latest_open
from outwood.readers.zeek_columns import PROTOCOLS, SERVICES, STATES
from outwood.storage.bundle import Tables

MOST_SUMMARIES = 400_000
MOST_OPEN, MOST_SIGHTINGS = 50_000, 100_000

_ADDRESSES = pl.col("source", "destination")
_ENUMS = {"proto": PROTOCOLS, "service": SERVICES, "conn_state": STATES}


@dataclass
class Window:
    """Addresses are kept as text. Polars frees its table of categories only when none is in use."""

    seconds: int
    tables: Tables = field(default_factory=dict)
    _fresh: list[pl.DataFrame] = field(default_factory=list)
    _arrivals: list[pl.Series] = field(default_factory=list)

    @staticmethod
    def restored(seconds: int, tables: Tables) -> "Window":
        typed = {
            name: table.cast({key: kind for key, kind in _ENUMS.items() if key in table})
            for name, table in tables.items()
        }
        return Window(seconds, typed)

    def add(self, summaries: pl.DataFrame) -> None:
        self._fresh.append(summaries)
        self._arrivals.append(summaries["last"].clone())

    def close(self, uids: pl.DataFrame) -> None:
        if "open" in self.tables:
            self.tables["open"] = self.tables["open"].join(uids, on="uid", how="anti")

    def add_open(self, still_open: pl.DataFrame) -> None:
        self.tables["open"] = latest_open(self._extended("open", still_open)).tail(MOST_OPEN)

    def add_sightings(self, sightings: pl.DataFrame) -> None:
        counted = (
            self._extended("names", sightings)
            .group_by("address", "name", "log", maintain_order=True)
            .agg(pl.sum("count"))
        )
        self.tables["names"] = counted.tail(MOST_SIGHTINGS)

    def _extended(self, name: str, *parts: pl.DataFrame) -> pl.DataFrame:
        return pl.concat([*[self.tables.get(name)] * (name in self.tables), *parts])  # type: ignore[type-var,return-value]

    def settle(self) -> None:
        if self._fresh:
            self.tables["summaries"], self._fresh = merge([self._extended("summaries", *self._fresh)]), []

    def summaries(self) -> pl.DataFrame | None:
        self.settle()
        parts = [self.tables["summaries"]] if "summaries" in self.tables else []
        if len(self.tables.get("open", [])):
            parts = [merge([*parts, summarise(self.tables["open"])])]
        return parts[0].with_columns(_ADDRESSES.cast(pl.Categorical)) if parts and len(parts[0]) else None

    def names(self) -> pl.DataFrame:
        return names.best_names(self.tables.get("names", names.SIGHTINGS.to_frame()))

    @property
    def now(self) -> int:
        """The middle time of what came since the last trim, or 0. Rows with a wild time cannot hold it."""
        return int(pl.concat(self._arrivals).quantile(0.5) or 0) if self._arrivals else 0

    def trim(self, now: int) -> int:
        """Forget what has aged out, and then what there is no room for. Returns how many records the latter were."""
        self.settle()
        self._arrivals = []
        if "summaries" not in self.tables:
            return 0
        table = self.tables["summaries"].filter(pl.col("end") >= now - self.seconds * MICROSECONDS)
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
        # Text is copied, since a view of it would keep alive every buffer that it was ever part of.
        self.tables["summaries"] = table.with_columns(pl.col(pl.String) + "").rechunk()
        return before - int(table["count"].sum())


def as_text(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(_ADDRESSES.cast(pl.String))
