"""Reads Zeek logs into connections, and keeps account of all else that they hold."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import polars as pl

from outwood.errors import InputError
from outwood.events import enrichment as labels
from outwood.sources import gaps as side_logs
from outwood.sources import zeek_columns
from outwood.entities.background import Background
from outwood.formats.batches import LINE, Batch
from outwood.formats.files import LogFile
from outwood.formats.reading import UnknownFormatError, column_again, frame_batch, read_batches
from outwood.sources.layouts import explained, no_layout
from outwood.events.dns import lookups
from outwood.events.reflections import turned
from outwood.formats.tally import Tally
from outwood.formats.times import Clock
from outwood.sources.unread import EMPTY, Stranger, claims_to_be, reason_for, strangers_warnings
from outwood.formats.values import TEXT, ValueType, typed
from outwood.sources.zeek_columns import CHECKS, CONN_TYPES, LOOKUP, NEEDED, PROTOCOLS, TELLTALES
from outwood.sources.zeek_logs import CONN_LOGS, by_log, is_read, names_open_connections, why_unused
from outwood.settings import Settings

# For open rows that come after their closed one, in a file whose name does not announce them.
RECENT_UIDS = 2_000_000
NO_UIDS = pl.Series("uid", [], pl.String)
RENAMED = {"id.orig_h": "source", "id.orig_p": "source_port", "id.resp_h": "destination", "id.resp_p": "port"}


class Part(NamedTuple):
    kind: Literal["connections", "lookups", "labels"]
    rows: pl.DataFrame

    @property
    def records(self) -> int:
        return len(self.rows) * (self.kind == "connections")


@dataclass
class ZeekReader:
    """Yields the logs' rows in parts. Its other fields are complete once the last has been taken."""

    settings: Settings
    advance: Callable[[int], None] = lambda size: None
    extra: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Further columns to keep as text, with their spellings."""
    columns: set[str] = field(default_factory=set)
    """Every column that a conn log's header names."""
    lenient: bool = False
    """Many bad rows get a warning, not a refusal. A live log cannot be mended and tried again."""
    files: int = 0
    unread: Counter[str] = field(default_factory=Counter)
    """The other files, by the reason."""
    skipped: int = 0
    rows: Counter[str] = field(default_factory=Counter)
    """Good rows by kind of log."""
    warnings: list[str] = field(default_factory=list)
    checks_off: dict[str, str] = field(default_factory=dict)
    """For each check that a missing column switches off, the warning."""
    background: Background = field(default_factory=Background)
    still_open: list[pl.DataFrame] = field(default_factory=list)
    _closed_uids: list[pl.Series] = field(default_factory=list)
    _strangers: list[Stranger] = field(default_factory=list)

    def connections(self, logs: list[LogFile] | Any) -> pl.DataFrame:
        """All of them at once, without labels."""
        return pl.concat(rows for kind, rows in self.read(logs) if kind == "connections")

    def read(self, logs: list[LogFile] | Any) -> Iterator[Part]:
        """Files, or a data frame."""
        if isinstance(logs, list):
            # Open connections come first, so that each can be struck off when its closed row goes by.
            for file in sorted(logs, key=lambda file: not names_open_connections(file)):
                yield from self.read_file(file)
        else:
            batch = frame_batch(logs, zeek_columns.vocabulary(self.settings.columns, self.extra))
            yield from self.read_batches([batch], LogFile(None, named=True), "The data frame")
        yield from self.finish()

    def read_file(self, file: LogFile) -> Iterator[Part]:
        vocabulary = zeek_columns.vocabulary(self.settings.columns, self.extra)
        if not is_read(file, vocabulary):
            self.unread[str(why_unused(file))] += 1
            self.advance(file.size)
            return
        try:
            batches = read_batches(file, vocabulary, self.advance)
            yield from self.read_batches(batches, file, whole_file=partial(column_again, file, vocabulary, "ts"))
        except UnknownFormatError as error:
            error = explained(error, file.name, self.settings.columns)
            if file.named or claims_to_be(file, CONN_LOGS):
                raise error from None
            self.unread[reason_for(error)] += 1
            self._strangers.append((file.name, str(error)))

    def blank(self) -> "ZeekReader":
        return ZeekReader(self.settings, extra=self.extra)

    def account(self, start: "ZeekReader") -> "ZeekReader":
        """What this reader learned since it was a copy of `start`, small enough to send back to it."""
        was, now = (pl.concat([NO_UIDS, *(rows["uid"] for rows in each.still_open)]) for each in (start, self))
        new = [rows.filter(~pl.col("uid").is_in(was.implode())) for rows in self.still_open]
        return replace(self, still_open=new, _closed_uids=[was.filter(~was.is_in(now.implode())).hash()])

    def absorb(self, other: "ZeekReader") -> None:
        self.files, self.skipped = self.files + other.files, self.skipped + other.skipped
        self.rows.update(other.rows)
        self.unread.update(other.unread)
        self.checks_off = other.checks_off | self.checks_off
        self.background.absorb(other.background)
        for name in ("warnings", "still_open", "_closed_uids", "_strangers"):
            getattr(self, name).extend(getattr(other, name))

    def read_batches(
        self,
        batches: Iterable[Batch],
        file: LogFile,
        name: str = "",
        whole_file: Callable[[], Iterable[pl.Series]] = tuple,
    ) -> Iterator[Part]:
        tally = Tally(name or file.name)
        clock = Clock(tally.name, self.settings.date_order, whole_file=whole_file)
        types = {"ts": clock.value_type, **CONN_TYPES, **dict.fromkeys(self.extra, TEXT)}
        columns: set[str] = set()
        beside = side_logs.Columns()
        used, first = False, None
        for batch in batches:
            tally.reject(batch.malformed, batch.fault)
            for log, rows in by_log(batch, file):
                used, first = used or log != "other", first or replace(batch, rows=batch.rows.head(1))
                if log in ("conn", "open_conn"):
                    _require_columns(batch, rows, tally, self.settings)
                    self.columns.update(batch.header or set(rows.columns) - {LINE})
                    # JSON leaves out the duration of a connection that had none.
                    columns |= {*rows.columns, *["duration"] * (batch.header is None)}
                    rows = _as_connections(typed(rows, types, NEEDED, tally, blanks=batch.header is not None))
                    if batch.header and not batch.log:
                        clock.refuse_day_numbers(rows["ts"])
                else:
                    beside.add(log, rows, batch.header)
                    rows = side_logs.well_formed(rows, log, clock.value_type, tally)
                self.rows[log] += len(rows)
                if log == "conn":
                    self._strike_off(rows["uid"])
                    yield Part("connections", rows)
                elif log == "open_conn":
                    self.still_open.append(rows)
                elif log == "dns":
                    yield from _lookups(rows, types, tally)
                elif log in labels.LOGS:
                    yield Part("labels", labels.labels(rows, log))
                self.background.read(rows, log)
        if not used and (first or not tally.bad):
            if not (reason := why_unused(file, first) if first else EMPTY):
                raise no_layout(tally.name, first.seen if first else (), self.settings.columns)
            self.unread[reason] += 1
            return
        lacking = [(check, needs[0]) for check, needs in CHECKS.items() if columns and columns.isdisjoint(needs)]
        for check, column in [*lacking, *beside.lacking()]:
            self.checks_off.setdefault(check, f"{tally.name} has no {column} column, so these are off for it: {check}.")
        self.files += 1
        self.skipped += tally.bad
        self.warnings += tally.verdict(self.lenient)

    def _strike_off(self, uids: pl.Series) -> None:
        self.still_open = [
            rows.filter(~pl.col("uid").is_in(uids.implode()).fill_null(False)) for rows in self.still_open
        ]
        if len(self.still_open) > 1:
            self.still_open = [pl.concat(self.still_open)]
        self._closed_uids.append(uids.drop_nulls().hash())
        while sum(map(len, self._closed_uids)) > RECENT_UIDS:
            del self._closed_uids[0]

    def finish(self) -> Iterator[Part]:
        """Yields the connections that never closed."""
        self.warnings += strangers_warnings(self._strangers)
        self.warnings += self.checks_off.values()
        if self.still_open:
            closed = pl.concat([NO_UIDS.hash(), *self._closed_uids])
            rows = latest_open(pl.concat(self.still_open))
            yield Part("connections", rows.filter(~pl.col("uid").hash().is_in(closed.implode())))
        if not self.rows["conn"] and not self.rows["open_conn"]:
            found = ", ".join(f"{count:,} {log} rows" for log, count in sorted(self.rows.items()) if count)
            only = f", only {found}" if found else ""
            raise InputError(
                " ".join(
                    [f"Found no connection records{only}; expected a Zeek conn log, or activity logs.", *self.warnings]
                )
            )


def _as_connections(rows: pl.DataFrame) -> pl.DataFrame:
    unlabelled = {name: pl.lit(None, kind) for name, kind in labels.LABEL_COLUMNS.items()}
    rows = rows.drop(LINE).rename(RENAMED).with_columns(pl.col("proto").to_physical().cat.to(PROTOCOLS), **unlabelled)
    return turned(rows)


def _lookups(rows: pl.DataFrame, types: Mapping[str, ValueType], tally: Tally) -> Iterator[Part]:
    if len(asked := lookups(rows)):
        tally.good -= len(asked)
        checked = typed(asked, {**types, **dict.fromkeys(labels.LABEL_COLUMNS, TEXT)}, NEEDED, tally)
        own = [pl.lit(LOOKUP, PROTOCOLS).alias("proto"), checked["name"].cast(pl.Categorical), checked["context"]]
        yield Part("lookups", _as_connections(checked).with_columns(own))


def _require_columns(batch: Batch, rows: pl.DataFrame, tally: Tally, settings: Settings) -> None:
    # In JSON a missing key is one row's fault, unless no row of the file has had it.
    if any(name not in rows for name in NEEDED) and (batch.header or not tally.good):
        error = no_layout(tally.name, batch.seen, settings.columns)
        # A conn log that lacks a column is damaged. Any other table may merely lie in the folder.
        damaged = tally.good or batch.log or any(name in rows for name in TELLTALES["conn"])
        raise InputError(error) if damaged else error


def latest_open(still_open: pl.DataFrame) -> pl.DataFrame:
    """An open connection keeps its start time, so its latest row is the one that has grown most."""
    grown = ["duration", "orig_pkts", "resp_pkts"]
    ordered = still_open.sort(*grown, *(name for name in still_open.columns if name not in grown))
    return ordered.unique(["uid", "source", "source_port", "destination", "port"], keep="last")
