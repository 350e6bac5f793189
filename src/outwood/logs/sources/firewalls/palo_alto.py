"""The traffic and threat logs of Palo Alto's PAN-OS, whose fields stand in a fixed order."""

import polars as pl

from outwood.logs.events.web import WEB
from outwood.logs.formats.batches import Lines
from outwood.logs.mapping.fields import first
from outwood.logs.mapping.source import Kind, Reading
from outwood.logs.sources.firewalls.sessions import IN_SESSION, firewall, state_of, threats, untranslated

_MARK = r"[0-9]*,[0-9]{4}/[0-9/]{5} [0-9:]{8},[^,]*,"
# By their places, counted from one. Releases add fields only at the end.
_SESSION = {
    5: "subtype", 7: "stamp", 8: "src", 9: "dst", 10: "nat_src", 11: "nat_dst", 25: "sport", 26: "dport",
    28: "nat_dport", 30: "proto", 31: "action",
}  # fmt: skip
_TRAFFIC = _SESSION | {
    33: "sent",
    34: "received",
    36: "began",
    37: "seconds",
    45: "sent_packets",
    46: "received_packets",
}
_THREAT = _SESSION | {32: "url", 33: "threat", 34: "category", 35: "severity"}
_CELL = r'(?:"(?:[^"]|"")*"|[^,"]*)'
# A visit to any other category of site is no alert.
_BAD_SITES = ["command-and-control", "malware", "phishing", "ransomware"]


def _cells(fields: dict[int, str]) -> str:
    return ",".join(f"(?P<{fields[at]}>{_CELL})" if at in fields else _CELL for at in range(5, max(fields) + 1))


def _prepared(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    # A session is logged some time after it ends, so its start is the better guide.
    began = pl.col("began").str.to_datetime("%Y/%m/%d %H:%M:%S", strict=False)
    ended = began + pl.duration(seconds=pl.col("seconds").cast(pl.Int32, strict=False))
    subtype, category = pl.col("subtype"), pl.col("category")
    url = pl.when(subtype == "url").then(pl.col("url").str.strip_chars('"'))
    return untranslated(rows).with_columns(
        stamp=pl.coalesce(ended.dt.to_string("%F %T"), "stamp"),
        session=pl.col("threat").is_null() & (subtype != "start"),
        threat=first(
            (subtype != "url", pl.col("threat").str.strip_chars('"').str.replace(r"(.)\([0-9]+\)$", "$1")),
            (category.is_in(_BAD_SITES), "URL category " + category),
        ),
        severity=first((subtype == "url", "medium"), (True, pl.col("severity"))),
        site=url.str.extract("^([^/]+)"),
        path=url.str.extract("(/.*)"),
        state=state_of((pl.col("action") != "allow") & (pl.col("received") == "0")),
    )


PALO_ALTO = firewall(
    "palo-alto",
    Lines(
        (f"{_MARK}TRAFFIC,{_cells(_TRAFFIC)}", f"{_MARK}THREAT,{_cells(_THREAT)}(?:,|$)"),
        mark=_MARK + "[A-Z-]+,",
        wanted=_MARK + "(?:TRAFFIC|THREAT),",
    ),
    _prepared,
    [",TRAFFIC,", ",THREAT,", ",SYSTEM,"],
    "Palo Alto's traffic log does not show names, or sessions that have not ended.",
    [
        threats("Palo Alto"),
        Kind("http", WEB, {**IN_SESSION, "host": "site", "uri": "path"}, pl.col("site").is_not_null()),
    ],
)
