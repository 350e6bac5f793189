"""Argus's flows, as `ra -n -c ,` writes them. Such files often end in `.binetflow`."""

import polars as pl

from outwood.events import tcp
from outwood.events.discovery import as_answers
from outwood.events.flow import FLOW
from outwood.events.kind import TIME
from outwood.formats.values import COUNT
from outwood.sources.mapping import Fields, Kind, Table

COUNTS = [f"{end}{what}" for end in ("Tot", "Src", "Dst") for what in ("Pkts", "Bytes")]
# Argus's own status records, and traffic below IP.
NO_FLOWS = ["man", "arp", "rarp", "llc", "lldp", "decnet", "ipx/spx", "loop", "stp"]
MAC_ADDRESS = r"^(?:[[:xdigit:]]{1,2}:){5}[[:xdigit:]]{1,2}$"

# Argus names some of UDP's payloads as if they were protocols.
_PROTO = tcp.transport(pl.col("Proto").replace(dict.fromkeys(["rtp", "rtcp", "udt"], "udp")))
# With `-Z b` the state is each end's flags, as in `S_RA`.
_SENT, _BACK = (tcp.flags_of(pl.col("State").str.extract(part)) for part in (r"^([A-Z]*)\d*_", r"_([A-Z]*)"))
_RECEIVED = pl.coalesce("DstBytes", pl.col("TotBytes") - pl.col("SrcBytes"))
_REPLIES = pl.coalesce("DstPkts", pl.col("TotPkts") - pl.col("SrcPkts"), pl.when(_RECEIVED == 0).then(0))
# An ICMP message's source port is its code and then its type, in hexadecimal.
_ICMP = pl.coalesce(
    pl.col("Sport").str.extract(r"^0x(\w+)$").str.to_integer(base=16, strict=False),
    pl.col("Sport").cast(pl.Int64, strict=False),
)


def _port(column: str, icmp: pl.Expr) -> pl.Expr:
    other = pl.when(_PROTO == "icmp").then(icmp).fill_null(0).cast(pl.String)
    return pl.when(_PROTO.is_in(["tcp", "udp"])).then(column).otherwise(other)


_FIELDS: Fields = {
    "ts": "StartTime",
    "duration": "Dur",
    "source": "SrcAddr",
    "destination": "DstAddr",
    "source_port": _port("Sport", _ICMP % 256),
    "port": _port("Dport", _ICMP // 256),
    "proto": _PROTO,
    "conn_state": tcp.state(_PROTO, _SENT, _BACK, pl.coalesce(_REPLIES, _RECEIVED) > 0),
    "history": tcp.history(_SENT, _BACK),
    "orig_pkts": pl.coalesce("SrcPkts", pl.col("TotPkts") - _REPLIES),
    "resp_pkts": _REPLIES,
    "orig_ip_bytes": "SrcBytes",
    "resp_ip_bytes": _RECEIVED,
}
_NO_FLOW = pl.col("Proto").is_in(NO_FLOWS) | pl.col("SrcAddr").str.contains(MAC_ADDRESS)

ARGUS = Table(
    "argus",
    telltales=[("StartTime", "SrcAddr", "DstAddr", "Dport")],
    kinds=[Kind("conn", FLOW, _FIELDS, ~_NO_FLOW.fill_null(False), as_answers)],
    types={"StartTime": TIME} | dict.fromkeys(COUNTS, COUNT),
    local_times=True,
    cannot_show="Argus's flows do not show names, DNS queries or services, and a long connection may count as several.",
).source()
