"""ArcSight's Common Event Format, in which many firewalls log their connections and their alerts."""

import polars as pl

from outwood.common.large_tables import on_all_cores
from outwood.logs.events.alert import ALERT
from outwood.logs.formats.batches import Lines
from outwood.logs.mapping.fields import first
from outwood.logs.mapping.source import Fields, Kind, Reading
from outwood.logs.sources.firewalls.sessions import REFUSED, firewall, state_of, untranslated
from outwood.logs.sources.lines import values_of

_MARK = r"CEF: ?[01]\|"
_HEADER = "".join(
    rf"(?P<{name}>(?:[^|\\]|\\.)*)\|" for name in ("vendor", "product", "version", "class", "name", "severity")
)
_KEYS = {
    **{name: name for name in ("rt", "start", "end", "act", "cat", "proto", "in", "out")},
    "eventtime": "FTNTFGTeventtime",
    "src": "(?:src|c6a2)", "dst": "(?:dst|c6a3)", "sport": "spt", "dport": "dpt", "nat_src": "sourceTranslatedAddress",
    "nat_dst": "destinationTranslatedAddress", "nat_dport": "destinationTranslatedPort",
    "seconds": "(?:FTNTFGTduration|PanOSSessionDuration)", "sent_packets": "(?:FTNTFGTsentpkt|PanOSPacketsSent)",
    "received_packets": "(?:FTNTFGTrcvdpkt|PanOSPacketsReceived)",
}  # fmt: skip
_THREAT = r"(?i)threat|\bips\b|intrusion|virus|malware|spyware|exploit|attack|anomaly|smartdefense|anti.?bot"
_ALERT: Fields = {
    "ts": "stamp", "source": "src", "source_port": "sport", "destination": "dst", "port": "dport",
    "note": "name", "priority": "priority", "tool": "vendor",
}  # fmt: skip


def _prepared(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    # A value may have spaces, but its equals signs are escaped.
    pairs = on_all_cores(rows, pl.col("pairs").str.replace_all(r" +([A-Za-z0-9_.]+=)", "\n$1"))
    rows = untranslated(pairs.with_columns(values_of(pairs["pairs"], **_KEYS)))
    # By the standard, `in` is from the source to the destination. These two have it the other way.
    turned = (pl.col("vendor") == "Fortinet") | (
        (pl.col("vendor") == "Palo Alto Networks") & (pl.col("product") == "LF")
    )
    start, end = (pl.col(name).cast(pl.Int64, strict=False) for name in ("start", "end"))
    seconds = pl.coalesce("seconds", ((end - start) / 1000).cast(pl.String))
    sort = pl.concat_str("product", "class", "name", "cat", separator=" ", ignore_nulls=True)
    severity = pl.col("severity").str.to_lowercase()
    interim = (pl.col("class") == "start") | (pl.col("act") == "start") | (pl.col("class") == "00020")
    return rows.with_columns(
        stamp=pl.coalesce(pl.when(seconds.is_not_null()).then("end"), "rt", "start", "eventtime", "stamp"),
        seconds=seconds,
        sent=pl.when(turned).then("out").otherwise("in"),
        received=pl.when(turned).then("in").otherwise("out"),
        session=pl.all_horizontal(pl.col("src", "dst", "proto").is_not_null(), ~interim.fill_null(False))
        & (pl.col("dport").is_not_null() | ~pl.col("proto").str.contains("(?i)^(?:6|17|tcp|udp)$")),
        state=state_of(pl.col("act").str.contains(REFUSED)),
        priority=first(
            (~sort.str.contains(_THREAT) | pl.col("src").is_null(), None),
            (severity.is_in(["9", "10", "very-high"]), "1"),
            (severity.is_in(["7", "8", "high"]), "2"),
            (True, "3"),
        ),
    )


CEF = firewall(
    "cef",
    Lines((f"{_MARK}{_HEADER}(?P<pairs>.*)",), mark=_MARK),
    _prepared,
    ["CEF:"],
    "Of CEF, only connections and network alerts are used. They do not show names.",
    [Kind("cef alert", ALERT, _ALERT, pl.col("priority").is_not_null())],
)
