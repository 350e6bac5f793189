"""Reads Zeek logs into connections, and keeps account of all else that they hold."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from outwood.errors import InputError
from outwood.readers import names, zeek_columns
from outwood.readers.batches import LINE, Batch
from outwood.readers.files import LogFile
from outwood.readers.formats import UnknownFormatError, frame_batch, read_batches
from outwood.readers.tally import Tally, strangers_warning
from outwood.readers.times import Clock
from outwood.readers.values import TEXT, typed
from outwood.readers.zeek_columns import CHECKS, CONN_TYPES, NEEDED, TELLTALES
from outwood.settings import Settings

# What else a Zeek log folder holds. These are passed over by name, unopened.
OTHER_LOGS = frozenset(
    """analyzer broker capture_loss cluster conn-summary config dce_rpc dhcp dnp3 dpd files ftp intel irc
    kerberos known_certs known_hosts known_services ldap ldap_search loaded_scripts modbus mqtt_connect
    mqtt_publish mysql notice notice_alarm ntlm ntp ocsp open_http open_ssl packet_filter pe postgresql prof
    quic radius rdp redis reporter rfb signatures sip smb_cmd smb_files smb_mapping smtp snmp socks software
    ssh stats stderr stdout syslog telemetry telemetry_histogram traceroute tunnel websocket weird
    x509""".split()  # noqa: SIM905
)
# These repeat a connection for as long as it stays open.
STILL_OPEN = r"open_conn|conn_long"
# For open rows that come after their closed one, in a file whose name does not announce them.
RECENT_UIDS = 2_000_000
NO_UIDS = pl.Series("uid", [], pl.String)
RENAMED = {"id.orig_h": "source", "id.orig_p": "source_port", "id.resp_h": "destination", "id.resp_p": "port"}


@dataclass
class ZeekReader:
    """Yields frames of connections. Its other fields are complete once the last has been taken."""

    settings: Settings
    advance: Callable[[int], None] = lambda size: None
    extra: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Further columns to keep as text, with their spellings."""
    columns: set[str] = field(default_factory=set)
    """Every column that a conn log's header names."""
    lenient: bool = False
    """Many bad rows get a warning, not a refusal. A live log cannot be mended and tried again."""
    files: int = 0
    skipped: int = 0
    rows: Counter[str] = field(default_factory=Counter)
    """Good rows by kind of log."""
    warnings: list[str] = field(default_factory=list)
    sightings: list[pl.DataFrame] = field(default_factory=list)
    still_open: list[pl.DataFrame] = field(default_factory=list)
    _closed_uids: list[pl.Series] = field(default_factory=list)
    _strangers: list[str] = field(default_factory=list)
    _checks_off: dict[str, str] = field(default_factory=dict)

    def read_files(self, files: Iterable[LogFile]) -> Iterator[pl.DataFrame]:
        # Open connections come first, so that each can be struck off when its closed row goes by.
        for file in sorted(files, key=lambda file: not names_open_connections(file)):
            yield from self.read_file(file)
        yield from self.finish()

    def read_file(self, file: LogFile) -> Iterator[pl.DataFrame]:
        if file.stem in OTHER_LOGS and not file.named:
            self.advance(file.size)
            return
        vocabulary = zeek_columns.vocabulary(self.settings.columns, self.extra)
        try:
            yield from self.read_batches(read_batches(file, vocabulary, self.advance), file)
        except UnknownFormatError:
            if file.stem not in OTHER_LOGS and (file.named or _is_conn(file.stem)):
                raise
            self._strangers += [file.name] * (file.stem not in OTHER_LOGS)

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
        self._checks_off = other._checks_off | self._checks_off
        for name in ("warnings", "sightings", "still_open", "_closed_uids", "_strangers"):
            getattr(self, name).extend(getattr(other, name))

    def read_frame(self, frame: Any) -> Iterator[pl.DataFrame]:
        batch = frame_batch(frame, zeek_columns.vocabulary(self.settings.columns, self.extra))
        yield from self.read_batches([batch], LogFile(None, named=True), "The data frame")
        yield from self.finish()

    def names(self) -> pl.DataFrame:
        return names.best_names(pl.concat([names.SIGHTINGS.to_frame(), *self.sightings]))

    def read_batches(self, batches: Iterable[Batch], file: LogFile, name: str = "") -> Iterator[pl.DataFrame]:
        tally = Tally(name or file.name)
        clock = Clock(tally.name, self.settings.date_order)
        types = {"ts": clock.value_type, **CONN_TYPES, **dict.fromkeys(self.extra, TEXT)}
        columns: set[str] = set()
        for batch in batches:
            tally.reject(batch.malformed, batch.fault)
            for log, rows in _by_log(batch, file):
                if log in ("conn", "open_conn"):
                    _require_columns(batch, rows, tally)
                    self.columns.update(batch.header or set(rows.columns) - {LINE})
                    # JSON leaves out the duration of a connection that had none.
                    columns |= {*rows.columns, *["duration"] * (batch.header is None)}
                    rows = typed(rows, types, NEEDED, tally, blanks=batch.header is not None).drop(LINE).rename(RENAMED)
                    if batch.header and not batch.log:
                        clock.refuse_day_numbers(rows["ts"])
                else:
                    tally.good += len(rows)
                self.rows[log] += len(rows)
                if log == "conn":
                    self._strike_off(rows["uid"])
                    yield rows
                elif log == "open_conn":
                    self.still_open.append(rows)
                elif log in names.TRUST:
                    self.sightings.append(names.sightings(rows, log))
                    if len(self.sightings) % 64 == 0:
                        self.sightings = [names.merged(pl.concat(self.sightings))]
        self._note_checks_off(tally.name, columns)
        self.files += 1
        self.skipped += tally.bad
        if warning := tally.verdict(self.lenient):
            self.warnings.append(warning)

    def _note_checks_off(self, name: str, columns: set[str]) -> None:
        for check, needs in CHECKS.items():
            if columns and columns.isdisjoint(needs):
                self._checks_off.setdefault(check, f"{name} has no {needs[0]} column, so these are off")

    def _strike_off(self, uids: pl.Series) -> None:
        self.still_open = [
            rows.filter(~pl.col("uid").is_in(uids.implode()).fill_null(False)) for rows in self.still_open
        ]
        if len(self.still_open) > 1:
            self.still_open = [pl.concat(self.still_open)]
        self._closed_uids.append(uids.drop_nulls().hash())
        while sum(map(len, self._closed_uids)) > RECENT_UIDS:
            del self._closed_uids[0]

    def finish(self) -> Iterator[pl.DataFrame]:
        """Yields the connections that never closed."""
        self.warnings += strangers_warning(self._strangers, "Zeek logs")
        self.warnings += [f"{cause} for it: {check}." for check, cause in self._checks_off.items()]
        if self.still_open:
            closed = pl.concat([NO_UIDS.hash(), *self._closed_uids])
            yield latest_open(pl.concat(self.still_open)).filter(~pl.col("uid").hash().is_in(closed.implode()))
        if not self.rows["conn"] and not self.rows["open_conn"]:
            found = ", ".join(f"{count:,} {log} rows" for log, count in sorted(self.rows.items()) if count)
            only = f", only {found}" if found else ""
            raise InputError(
                " ".join(
                    [f"Found no connection records{only}; expected a Zeek conn log, or activity logs.", *self.warnings]
                )
            )


def _require_columns(batch: Batch, rows: pl.DataFrame, tally: Tally) -> None:
    # In JSON a missing key is one row's fault, unless no row of the file has had it.
    missing = [name for name in NEEDED if name not in rows]
    if missing and (batch.header or not tally.good):
        raise InputError(
            f"{tally.name} has no {' or '.join(missing)} column; expected {', '.join(NEEDED)}, or their"
            f' names here under [columns] in the --config file, as in "{missing[0]}" = "its name".'
        )


def names_open_connections(file: LogFile) -> bool:
    return re.search(STILL_OPEN, file.name.rpartition("/")[2]) is not None


def _is_conn(log: str) -> bool:
    return re.fullmatch(f"conn|{STILL_OPEN}", log) is not None


def latest_open(still_open: pl.DataFrame) -> pl.DataFrame:
    """An open connection keeps its start time, so its latest row is the one that has grown most."""
    grown = ["duration", "orig_pkts", "resp_pkts"]
    ordered = still_open.sort(*grown, *(name for name in still_open.columns if name not in grown))
    return ordered.unique(["uid", "source", "source_port", "destination", "port"], keep="last")


def _by_log(batch: Batch, file: LogFile) -> Iterator[tuple[str, pl.DataFrame]]:
    """A batch's rows by kind of log: conn, open_conn, dns, ssl, http or other."""
    rows = batch.rows
    if rows.is_empty():
        return
    # Where the header alone decides, one row speaks for all.
    row_by_row = batch.header is None or "_path" in rows
    judged = rows if row_by_row else rows.head(1)
    declared = pl.lit(batch.log or None, pl.String)
    if "_path" in rows:
        declared = pl.coalesce(pl.col("_path").cast(pl.String).str.to_lowercase(), declared)

    def has(*columns: str) -> pl.Expr:
        present = [name for name in columns if name in rows]
        if present and row_by_row:
            return pl.any_horizontal(pl.col(present).is_not_null())
        return pl.lit(bool(present))

    is_open = pl.coalesce(declared, pl.lit(file.path.name if file.path else "")).str.contains(STILL_OPEN)
    conn = pl.when(is_open).then(pl.lit("open_conn")).otherwise(pl.lit("conn"))
    told = pl.coalesce(
        pl.when(has(*TELLTALES["conn"]) | declared.is_in(["conn", "open_conn"])).then(conn),
        pl.when(declared.is_in(list(names.TRUST))).then(declared).when(declared.is_not_null()).then(pl.lit("other")),
        *(pl.when(has(*columns)).then(pl.lit(kind)) for kind, columns in TELLTALES.items() if kind != "conn"),
    )
    logs = judged.select(told).to_series()
    if logs.has_nulls():
        # Unless something suggests another log, such a row is taken for a connection, so its faults are told.
        known = set(logs.unique().drop_nulls())
        only_conn = _is_conn(file.stem) or (known <= {"conn", "open_conn"} and (file.named or bool(known)))
        likely = (has("proto") | only_conn) & (file.stem not in OTHER_LOGS)
        logs = judged.select(told.fill_null(pl.when(likely).then(conn).otherwise(pl.lit("other")))).to_series()
    kinds = logs.unique().sort()
    for kind in kinds:
        yield kind, rows if len(kinds) == 1 else rows.filter(logs == kind)
