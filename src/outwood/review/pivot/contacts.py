"""Events of every kind as one narrow table of who dealt with whom, which is small enough to keep in memory."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from outwood.analysis.views.people.counts import HOST
from outwood.logs.events.declared import declared_events
from outwood.logs.events.enrichment import host_name
from outwood.logs.events.kind import Events, from_zone
from outwood.review.pivot.saved import SavedHunt
from outwood.review.pivot.witnesses import testimony

if TYPE_CHECKING:
    from outwood.engines.result import Hunt

PARTIES = ("source", "destination", "name", "user")


def judged_events(result: "Hunt") -> list[Events]:
    """Those with a `log` field repeat a record of another kind, and stand for it only where nothing else is kept."""
    read = (digest.events for each in result.ranking.detections for digest in each.view.digests)
    held = [each for each in dict.fromkeys(read) if "ts" in each.fields and any(result.gather(each, len))]
    return [events for events in held if "log" not in events.fields] or held


def kept_events(result: "Hunt | SavedHunt") -> tuple[list[Events], int]:
    """First those that were judged, and how many they are. The rest only describe them, as handshakes do."""
    if isinstance(result, SavedHunt):
        return result.kinds, result.note.judged
    judged = judged_events(result)
    others = (each for each in declared_events().values() if each not in judged and "log" not in each.fields)
    return [*judged, *(each for each in others if any(result.gather(each, len)))], len(judged)


def batches(result: "Hunt | SavedHunt", events: Events, as_logged: bool = False) -> Iterator[pl.DataFrame]:
    """In the same order every time. People's earlier days are kept as history, and are no part of the period."""
    since = result.scene.since
    return result.gather(
        events, lambda rows: rows.filter(pl.col("ts") >= since) if events.local_time else rows, as_logged
    )


def contacts(result: "Hunt | SavedHunt") -> Iterator[pl.DataFrame]:
    """A batch at a time. `log` is a place in `kept_events`, and `batch` and `row` lead back to the record."""
    zone, accounts = result.scene.settings.timezone, result.scene.site.network.accounts
    return (
        _narrowed(events, rows, zone if events.local_time and zone != result.summary.timezone else None).with_columns(
            log=pl.lit(log, pl.UInt8), batch=pl.lit(batch, pl.UInt32)
        )
        for log, events in enumerate(kept_events(result)[0])
        for batch, rows in enumerate(map(accounts.resolved, batches(result, events)))
    )


def spans(contacts: pl.DataFrame) -> pl.DataFrame:
    return contacts.group_by("log").agg(first=pl.min("ts"), last=pl.max("ts"))


def _narrowed(events: Events, rows: pl.DataFrame, zone: str | None) -> pl.DataFrame:
    """Times on the clocks of `zone` become UTC."""

    def first(kind: type[pl.DataType], *names: str) -> pl.Expr:
        present = [pl.col(name).cast(kind, strict=False) for name in names if name in rows]
        return pl.coalesce(present) if present else pl.lit(None, kind)

    if events.labelled or "log" in rows:
        name = pl.col("name")
    else:
        asked = first(pl.String, "query", "host", "server_name")
        name = host_name(pl.coalesce(asked, first(pl.String, "url").str.extract(HOST)))
    ts = from_zone(pl.col("ts"), zone) if zone else pl.col("ts")
    source = first(pl.Categorical, "source", "workstation", "pc", "machine", "src")
    return rows.with_row_index("row").select(
        "row",
        *testimony(events),
        ts=ts,
        source=source,
        destination=first(pl.Categorical, "destination", "dst"),
        name=name.cast(pl.Categorical),
        user=first(pl.Categorical, "user"),
        port=first(pl.UInt16, "port"),
        udp=first(pl.String, "proto") == "udp",
        icmp=first(pl.String, "proto") == "icmp",
        sent=first(pl.Int64, "orig_ip_bytes", "orig_bytes"),
        received=first(pl.Int64, "resp_ip_bytes", "resp_bytes"),
        lookup=pl.lit("query" in rows),
        at_machine=pl.lit("pc" in rows or "machine" in rows),
    )
