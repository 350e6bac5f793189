"""The columns that every firewall's lines are brought to, and the events that those are."""

from collections.abc import Callable, Sequence

import polars as pl

from outwood.logs.events import tcp
from outwood.logs.events.alert import ALERT
from outwood.logs.events.flow import FLOW
from outwood.logs.events.kind import TIME
from outwood.logs.events.outside_view import OUTSIDE_VIEW
from outwood.logs.formats.batches import Lines, Quirks
from outwood.logs.formats.values import SECONDS
from outwood.logs.mapping.fields import first
from outwood.logs.mapping.source import Fields, Kind, Reading
from outwood.logs.sources.lines import LINE_UID, LineSource

ECHO_REQUEST = "8"
REFUSED = r"(?i)den(?:y|ied)|drop|block|reject|discard"

_PROTO = tcp.transport(pl.col("proto"))
_FLOW: Fields = {
    # A connection is logged when it ends.
    "ts": pl.col("stamp") - pl.col("seconds").fill_null(0),
    "uid": LINE_UID,
    "source": "src",
    "destination": "dst",
    "source_port": tcp.port(_PROTO, "sport", pl.col("icmp_type").fill_null(ECHO_REQUEST)),
    "port": tcp.port(_PROTO, "dport", pl.lit("0")),
    "proto": _PROTO,
    "duration": "seconds",
    "conn_state": "state",
    "orig_ip_bytes": "sent",
    "resp_ip_bytes": "received",
    "orig_pkts": "sent_packets",
    "resp_pkts": "received_packets",
}
_OUTSIDE: Fields = {
    "ts": _FLOW["ts"], "source": "outer_src", "source_port": "outer_sport", "destination": "outer_dst",
    "port": "outer_dport",
}  # fmt: skip
IN_SESSION: Fields = {
    "ts": "stamp", "uid": LINE_UID, "source": "src", "source_port": "sport", "destination": "dst", "port": "dport",
}  # fmt: skip
"""The fields of something that the firewall saw in a session."""
# Snort's priorities, from 1 for the worst.
_PRIORITIES = {"critical": "1", "high": "1", "medium": "2"}


def threats(tool: str) -> Kind:
    """For rows that name a `threat`, and give its `severity` in a word."""
    priority = pl.col("severity").str.to_lowercase().replace_strict(_PRIORITIES, default="3")
    ends = {name: given for name, given in IN_SESSION.items() if name != "uid"}
    fields: Fields = {**ends, "note": "threat", "priority": priority, "tool": pl.lit(tool)}
    return Kind("firewall alert", ALERT, fields, pl.col("threat").is_not_null())


def firewall(
    name: str,
    lines: Lines,
    prepare: Callable[[pl.DataFrame, Reading], pl.DataFrame],
    keywords: Sequence[str],
    lacks: str,
    kinds: Sequence[Kind] = (),
) -> LineSource:
    """`prepare` gives the columns above, and says which rows are a `session`. The ends are the real ones."""
    return LineSource(
        name,
        kinds=[*kinds, Kind("conn", FLOW, _FLOW, pl.col("session") == "true")],
        also=[Kind("", OUTSIDE_VIEW, _OUTSIDE, pl.col("outer_src").is_not_null())],
        types={"stamp": TIME, "seconds": SECONDS},
        time_column="stamp",
        local_times=True,
        quirks=Quirks(lines=lines),
        prepare=prepare,
        keywords=[[each] for each in keywords],
        cannot_show=lacks,
    )


def state_of(refused: pl.Expr) -> pl.Expr:
    """Where packets are counted and the firewall let them by, the counts tell whether anyone answered."""
    return first((refused, "S0"))


def untranslated(rows: pl.DataFrame) -> pl.DataFrame:
    """For a log that has the ends as they arrived, and `nat_src`, `nat_dst` and `nat_dport` as they left."""
    source, destination = (pl.col(name).replace(["0.0.0.0", "", "::"], None) for name in ("nat_src", "nat_dst"))
    inward = (destination != pl.col("dst")).fill_null(False)
    return rows.with_columns(
        outer_src=first((inward, pl.col("src")), (source != pl.col("src"), source)),
        outer_dst="dst",
        outer_dport="dport",
        dst=pl.coalesce(destination, "dst"),
        dport=pl.coalesce(pl.when(inward).then(pl.col("nat_dport").replace("0", None)), "dport"),
    )
