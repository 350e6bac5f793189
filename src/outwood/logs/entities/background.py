"""What the logs say of the site at large: names, leases, certificates, logons, capture loss and staff."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from outwood.common.large_tables import lean
from outwood.common.units import DAY, HOUR, MICROSECONDS, MINUTE
from outwood.logs.entities.networks import ON_LINK, PRIVATE, Inside, within
from outwood.logs.entities.protocols import PROXY_PORTS
from outwood.logs.events.action import ACTION
from outwood.logs.events.activity import MAIL
from outwood.logs.events.dns import DNS
from outwood.logs.events.enrichment import LONGEST_TEXT, host_name, with_text
from outwood.logs.events.kind import Events
from outwood.logs.events.logon import CONSOLE, DESKTOP, KERBEROS, LOGON, PROMPT, TICKET, with_accounts
from outwood.logs.events.match import MATCH
from outwood.logs.events.outside_view import OUTSIDE_VIEW
from outwood.logs.events.rpc import RPC
from outwood.logs.events.site import CALLER, LEASE, LOSS, STAFF
from outwood.logs.events.tls import CERTIFICATE, FINGERPRINT_DIGITS, ISSUER, STATED, SUBJECT, TLS
from outwood.logs.events.web import WEB

_NAMED_IN = {
    DNS: ("dns", "query", "answers"),
    TLS: ("ssl", "server_name", "destination"),
    WEB: ("http", "host", "destination"),
    CALLER: ("dns", "machine", "source"),
}
SERVICE_NAME = r"(?:^|\.)_(?:tcp|udp|sub)\.|^_"
MAIL_DOMAIN = r"@([\w.-]+)"
# Other SIDs are the same on every machine.
ACCOUNT_SID = r"^s-1-(?:5-21|12-1)-[0-9-]+$"
# Longer names than this carry data, and would each be kept for nothing.
LONGEST_USEFUL_NAME = 80
MOST_UNCOMPACTED, FEWEST_TO_COMPACT = 64, 200_000
UNSTATED_ACKS = 1000
# Of a rule's alerts between two hosts, one in this many minutes is kept.
ALERT_MINUTES = 5


def _sightings(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """How often each name was seen for each address, and whether it was a client at a `public` one that gave it."""
    log, name, address = _NAMED_IN[events]
    text = with_text(rows, *dict.fromkeys([name, address, "source"]))
    return (
        text.with_columns(public=~within(text["source"], PRIVATE + ON_LINK) & (log != "dns"))
        .group_by(name, address, pl.col("public").fill_null(False))
        .len("count")
        .select(
            "count", "public", name=host_name(pl.col(name)), address=pl.col(address).str.extract_all(r"[^\s,\[\]\"']+")
        )
        .filter(pl.col("name").str.len_bytes() <= LONGEST_USEFUL_NAME)
        .explode("address")
        .drop_nulls()
        .with_columns(log=pl.lit(log))
    )


def _leases(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    text = with_text(rows, "assigned_addr", "client_addr", "host_name")
    return text.select(rows["ts"], address=pl.coalesce("assigned_addr", "client_addr"), name="host_name").drop_nulls()


def _changes_of_hands(leases: pl.DataFrame) -> pl.DataFrame:
    """One lease a day is enough to tell who held an address."""
    day = pl.col("ts") // (DAY * MICROSECONDS)
    return leases.group_by("address", "name", day.alias("day"), maintain_order=True).agg(pl.min("ts")).drop("day")


def _certificates(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    # A file with several logs in it has both the ssl log's columns and the x509 log's.
    rows = rows.with_columns(**{
        name: pl.coalesce(pl.col(each).cast(pl.String) for each in (f"certificate.{name}", name) if each in rows)
        for name in ("subject", "issuer") if f"certificate.{name}" in rows
    })  # fmt: skip
    key = STATED if events == TLS else pl.col("fingerprint").str.head(FINGERPRINT_DIGITS)
    described = with_text(rows, "fingerprint", "subject", "issuer").drop_nulls("subject").unique(maintain_order=True)
    self_signed = pl.col("subject").eq_missing(pl.col("issuer"))
    return described.select(SUBJECT, ISSUER, key=key, self_signed=self_signed).drop_nulls("key")


def _losses(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    acks = pl.col("acks").fill_null(UNSTATED_ACKS)
    return rows.select("ts", acks, share=pl.col("percent_lost") / 100).drop_nulls("share")


def _clients(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    text = pl.coalesce("user_agent", "ja4", "ja3").str.head(LONGEST_TEXT)
    return (
        with_text(rows, "source", "user_agent", "ja4", "ja3").select(address="source", text=text).drop_nulls().unique()
    )


def _senders(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    senders = rows.group_by("user", "from").len("count")
    return senders.with_columns(domain=pl.col("from").str.extract(MAIL_DOMAIN).str.to_lowercase()).drop_nulls("domain")


def _controllers(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """Only a domain controller hands out tickets, or answers the calls of directory replication."""
    text = with_text(rows, "destination", "method", "success", "reason", "endpoint")
    issues = pl.col("method").is_in([KERBEROS, TICKET]) & pl.col("success").is_not_null()
    return (
        text.filter(issues | (pl.col("endpoint") == "drsuapi"))
        .group_by(address="destination")
        .agg(prompts=(pl.col("reason") == PROMPT).any())
        .drop_nulls()
    )


def _sessions(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """Logons at a keyboard, a desktop or a shell."""
    rows = rows.filter(with_text(rows, "method")["method"].is_in([CONSOLE, DESKTOP, "ssh"]))
    text = with_text(rows, "user", "destination", "source", "success").with_columns(rows["ts"])
    logons = with_accounts(text.filter(pl.col("success") == "true"))
    return logons.select("ts", "source", "user", "realm", machine="destination").drop_nulls(["user", "machine"])


def _accounts(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """Whoever fails to log on may claim any domain, so only those that were let in show what domains there are."""
    spelled = rows.select(name for name in ("user", "sid", "success") if name in rows).unique()
    text = with_text(spelled, "user", "sid", "success").filter((pl.col("success") == "true") | (events == ACTION))
    sid = pl.col("sid").str.to_lowercase().str.extract(ACCOUNT_SID, 0)
    return with_accounts(text).with_columns(sid).drop_nulls(["user", "realm"])


def _first_each_hour(sessions: pl.DataFrame) -> pl.DataFrame:
    hour = (pl.col("ts") // (HOUR * MICROSECONDS)).alias("hour")
    return sessions.group_by(pl.exclude("ts"), hour, maintain_order=True).agg(pl.min("ts")).drop("hour")


def _first_alerts(alerts: pl.DataFrame) -> pl.DataFrame:
    spell = (pl.col("ts") // (ALERT_MINUTES * MINUTE * MICROSECONDS)).alias("spell")
    return alerts.group_by(pl.exclude("ts"), spell, maintain_order=True).agg(pl.min("ts")).drop("spell")


def _calls_to_proxies(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """Many programs call a proxy, and only the time tells which of them a request came from."""
    calls = rows.filter(pl.col("port").is_in(PROXY_PORTS)).drop_nulls(["source", "program"])
    into_hour = pl.col("ts") % (HOUR * MICROSECONDS)
    seconds = pl.concat_list(into_hour // MICROSECONDS)
    return _by_hour(calls.select("source", "program", pl.col("ts") - into_hour, seconds=seconds))


def _by_hour(calls: pl.DataFrame) -> pl.DataFrame:
    seconds = pl.col("seconds").explode().unique().sort()
    return calls.group_by("source", "program", "ts", maintain_order=True).agg(seconds)


def _outside_views(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    hour = pl.col("ts") - pl.col("ts") % (HOUR * MICROSECONDS)
    back = rows.select(hour, source="destination", destination="source", port="source_port")
    return (
        pl.concat([rows.select(hour, "source", "destination", "port"), back]).drop_nulls().unique(maintain_order=True)
    )


class Table(NamedTuple):
    events: tuple[Events, ...]
    columns: dict[str, type[pl.DataType] | pl.DataType]
    read: Callable[[pl.DataFrame, Events], pl.DataFrame]
    compact: Callable[[pl.DataFrame], pl.DataFrame]
    most_live: int
    """How many rows a watch keeps."""


TABLES = {
    "sightings": Table(
        tuple(_NAMED_IN),
        {"address": pl.String, "name": pl.String, "log": pl.String, "public": pl.Boolean, "count": pl.Int64},
        _sightings, lambda seen: seen.group_by(pl.exclude("count"), maintain_order=True).agg(pl.sum("count")), 100_000,
    ),
    "leases": Table(
        (LEASE,), {"address": pl.String, "name": pl.String, "ts": pl.Int64}, _leases, _changes_of_hands, 100_000
    ),
    "certificates": Table(
        (CERTIFICATE, TLS), {"key": pl.String, "subject": pl.String, "issuer": pl.String, "self_signed": pl.Boolean},
        _certificates, lambda seen: seen.unique(maintain_order=True), 100_000,
    ),
    "clients": Table(
        (WEB, TLS), {"address": pl.String, "text": pl.String}, _clients, lambda seen: seen.unique(maintain_order=True),
        100_000,
    ),
    "controllers": Table(
        (LOGON, RPC), {"address": pl.String, "prompts": pl.Boolean}, _controllers,
        lambda seen: seen.group_by("address", maintain_order=True).agg(pl.any("prompts")), 10_000,
    ),
    "sessions": Table(
        (LOGON,), {**dict.fromkeys(["user", "realm", "machine", "source"], pl.String), "ts": pl.Int64}, _sessions,
        _first_each_hour, 100_000,
    ),
    "accounts": Table(
        (LOGON, ACTION), {"user": pl.String, "realm": pl.String, "sid": pl.String}, _accounts,
        lambda seen: seen.unique(keep="last", maintain_order=True), 1_000_000,
    ),
    "alerts": Table(
        (MATCH,),
        {**dict.fromkeys(["source", "destination", "rule", "tool"], pl.String), "gravity": pl.Int64, "ts": pl.Int64},
        lambda rows, events: rows.rename({"indicator": "rule"}), _first_alerts, 100_000,
    ),
    "outside_views": Table(
        (OUTSIDE_VIEW,), {"source": pl.String, "destination": pl.String, "port": pl.UInt16, "ts": pl.Int64},
        _outside_views, lambda seen: seen.unique(maintain_order=True), 200_000,
    ),
    "callers": Table(
        (CALLER,), {"source": pl.String, "destination": pl.String, "port": pl.UInt16, "program": pl.String},
        lambda rows, events: rows.drop("ts", "machine").drop_nulls().unique(maintain_order=True),
        lambda seen: seen.unique(keep="last", maintain_order=True), 100_000,
    ),
    "proxy_calls": Table(
        (CALLER,), {"source": pl.String, "program": pl.String, "ts": pl.Int64, "seconds": pl.List(pl.UInt16)},
        _calls_to_proxies, _by_hour, 20_000,
    ),
    "losses": Table(
        (LOSS,), {"ts": pl.Int64, "acks": pl.Float64, "share": pl.Float64}, _losses, lambda seen: seen, 400
    ),
    "staff": Table(
        (STAFF,), {"user": pl.String, "since": pl.Date, "role": pl.String, "email": pl.String},
        lambda rows, events: rows.with_columns(pl.col("since").str.to_date("%Y-%m-%d")),
        lambda seen: seen.unique(maintain_order=True), 1_000_000,
    ),
    "senders": Table(
        (MAIL,), {"user": pl.String, "domain": pl.String, "count": pl.Int64}, _senders,
        lambda seen: seen.group_by("user", "domain", maintain_order=True).agg(pl.sum("count")), 100_000,
    ),
}  # fmt: skip


@dataclass
class Background:
    parts: dict[str, list[pl.DataFrame]] = field(default_factory=dict)

    def read(self, rows: pl.DataFrame, events: Events) -> None:
        """The rows' times and numbers are already typed."""
        for name, table in TABLES.items():
            if events in table.events:
                self._add(name, table.read(rows, events).select(*table.columns).cast(pl.Schema(table.columns)))

    def absorb(self, other: "Background") -> None:
        for name in other.parts:
            self._add(name, other[name])

    def _add(self, name: str, rows: pl.DataFrame) -> None:
        parts = self.parts.setdefault(name, [])
        parts.append(rows)
        if len(parts) > MOST_UNCOMPACTED:
            parts[1:] = [pl.concat(parts[1:], rechunk=True)]
        # Only once it has doubled, or a table that keeps growing would cost the square of its size.
        if len(parts) > 1 and sum(map(len, parts)) > max(2 * len(parts[0]), FEWEST_TO_COMPACT):
            self.parts[name] = [lean(self[name])]

    def __getitem__(self, name: str) -> pl.DataFrame:
        table = TABLES[name]
        return table.compact(pl.concat([pl.DataFrame(schema=table.columns), *self.parts.get(name, [])], how="diagonal"))

    def sightings(self, inside: Inside) -> pl.DataFrame:
        """Those that vouch for something. An outsider may ask an inside host for any name, and a service is no host."""
        seen = self["sightings"]
        claimed = pl.col("public").fill_null(False)
        local = pl.col("address").is_in(inside.among(seen.filter(claimed)["address"]).implode())
        return seen.filter(~(claimed & local), ~pl.col("name").str.contains(SERVICE_NAME))
