"""The records behind findings: how they are picked out, masked and shown."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import polars as pl

from outwood.analysis.behaviours.view import Digest
from outwood.common.units import MICROSECONDS, MINUTE
from outwood.findings.detail import RecordsDetail
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import iso_time
from outwood.logs.entities.hosts import Hosts
from outwood.logs.entities.spellings import ADDRESS_LIKE
from outwood.logs.events.as_logged import unmasked, without_originals
from outwood.logs.events.kind import SOCKET, Events

MOST_ROWS_SHOWN = 10
# A record that is this many times the size of any example is shown too, with a label.
OUTSIZE = 10
MEASURES = ("rank", "peer", "answered", "sent", "received")
_HOSTS = pl.Schema({"rank": pl.Int64(), "ts": pl.Int64(), "host": pl.String()})
_STAND_INS = {"source": "host", "destination": "host", "name": "site", "user": "user", "pc": "pc", "machine": "site"}


def own(digest: Digest, links: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """The events that these links lead to, with `MEASURES`."""
    return _own(digest, links, events, digest.linked(events.with_row_index("row")))


def _own(digest: Digest, links: pl.DataFrame, events: pl.DataFrame, linked: pl.DataFrame) -> pl.DataFrame:
    met = linked.join(links, on=digest.link, nulls_equal=True)
    return events[met["row"]].with_columns(met.select(MEASURES))


def own_and_usual(digest: Digest, links: pl.DataFrame, events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A finding is set against the other events of its one source or, failing that, of what it was aimed at."""
    linked = digest.linked(events.with_row_index("row"))
    first, other = digest.link[0], digest.link[:2][-1]
    ends = links.group_by("rank").agg(pl.min(*{first, other}), alone=pl.col(first).n_unique() == 1)
    theirs = pl.concat(
        linked.join(ends.filter(alone=alone).select("rank", end), on=end)
        for end, alone in ((first, True), (other, False))
    )
    packets = pl.sum("orig_pkts") if "orig_pkts" in theirs else pl.len()
    usual = (
        theirs.join(links, on=[*digest.link, "rank"], how="anti", nulls_equal=True)
        .group_by("rank", pl.col("ts") // (MINUTE * MICROSECONDS) * MINUTE * MICROSECONDS)
        .agg(connections=pl.len(), bytes=pl.sum("sent"), packets=packets)
    )
    return _own(digest, links, events, linked), usual


def masked(events: Events, rows: pl.DataFrame, mask: Mask) -> pl.DataFrame:
    """In time order. Under a mask no free text is kept, since it may hold any name."""
    hidden = [name for name, shown in events.shown_as.items() if not shown]
    rows = without_originals(rows).sort("ts", "uid").drop(hidden)
    free = [name for name in rows.select(pl.col(pl.String, pl.Categorical)).columns if name not in (*_STAND_INS, "uid")]
    return rows.with_columns(
        mask.uids(rows["uid"]),
        *(mask.column(kind, rows[name]) for name, kind in _STAND_INS.items() if name in rows),
        *(pl.lit(None, pl.String).alias(name) for name in free if mask.key),
    )


def as_shown(events: Events, rows: pl.DataFrame, mask: Mask) -> pl.DataFrame:
    """With their secrets as they were logged, if the rows still have those."""
    rows = masked(events, unmasked(events, rows), mask).drop(MEASURES)
    rows = rows.drop(name for name in ("name", "far_port") if name in rows and rows[name].is_null().all())
    renamed = {name: shown for name, shown in events.shown_as.items() if shown}
    return rows.with_columns(pl.col("ts").cast(pl.Datetime("us", "UTC"))).rename(renamed)


def machines_in(rows: pl.DataFrame, hosts: Hosts, mask: Mask) -> pl.DataFrame:
    """By `rank`, every spelling that a `host` in these events had at the time, and the one `label` of its machine."""
    ends = (
        rows.select("rank", "ts", host=end)
        for end in ("source", "destination", "workstation", "machine")
        if end in rows
    )
    seen = pl.concat([_HOSTS.to_frame(), *(each.cast(_HOSTS) for each in ends)]).drop_nulls()
    spans = seen.group_by("rank", "host").agg(ts=pl.col("ts").min().append(pl.col("ts").max())).explode("ts")
    spans = spans.hstack(hosts.machines_at(spans["host"], spans["ts"]))
    # Most hosts of a wide finding are known by an address alone.
    named = spans.filter(~pl.col("name").str.contains(ADDRESS_LIKE))
    spelled = hosts.machines.respelled(named, "host", "ts").drop("ts").unique().sort("host", "name")
    labels = [
        (rank, shown, mask.peer(name) + (f" ({mask.peer(address)})" if address else ""))
        for rank, host, name, address in spelled.iter_rows()
        # A record's stand-in goes by its column, and a finding's by whether it is a name.
        for shown in dict.fromkeys([mask.peer(host), mask("host", host)])
    ]
    return pl.DataFrame(labels, {"rank": pl.Int64, "host": pl.String, "label": pl.String}, orient="row")


def detail(events: Events, rows: pl.DataFrame, usual: pl.DataFrame, machines: pl.DataFrame) -> RecordsDetail:
    others = [name for name in rows.columns if name not in (*SOCKET, *MEASURES)]
    cells = {
        "Time": lambda row: iso_time(row["ts"])[:19].replace("T", " "),
        **({"Source": _cell("source")} if "source" in rows else {}),
        **(
            events.brief
            or {name.replace("_", " ").capitalize(): _cell(name) for name in ("destination", *others) if name in rows}
        ),
    }
    examples = _examples(rows).rows(named=True)
    cells |= {"Note": lambda row: "the largest" * row["outsize"], "uid": _cell("uid")}
    columns = {heading: [cell(row) for row in examples] for heading, cell in cells.items()}
    filled = {heading: column for heading, column in columns.items() if any(column)}
    # Only in connections is `name` a site's.
    parties = [name for name in (*_STAND_INS, "workstation") if name != "name" or events.labelled]
    named = (rows[name].drop_nulls().unique(maintain_order=True) for name in parties if name in rows)
    table = list(filled), [list(row) for row in zip(*filled.values(), strict=True)]
    everyone, labels = (*chain.from_iterable(named), *machines["host"]), dict(machines["host", "label"].iter_rows())
    return RecordsDetail(rows, usual, table, parties=everyone, machines=labels)


def _examples(rows: pl.DataFrame) -> pl.DataFrame:
    """Evenly spaced, so that they are typical."""
    count, size = min(len(rows), MOST_ROWS_SHOWN), (pl.col("sent") + pl.col("received")).fill_null(0)
    typical = rows.select(pl.all().gather([(2 * n + 1) * len(rows) // (2 * count) for n in range(count)]))
    largest = rows.filter(size > OUTSIZE * (typical.select(size.max()).item() or 0)).top_k(1, by=size)
    return pl.concat([typical.with_columns(outsize=False), largest.with_columns(outsize=True)])


def _cell(name: str) -> Callable[[dict[str, Any]], str]:
    return lambda row: "" if row[name] is None else str(row[name])
