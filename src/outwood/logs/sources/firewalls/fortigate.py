"""FortiGate's traffic and UTM logs, in pairs of keys and values."""

import polars as pl

from outwood.common.large_tables import on_all_cores
from outwood.logs.events.dns import DNS
from outwood.logs.events.web import WEB
from outwood.logs.formats.batches import Lines
from outwood.logs.mapping.fields import first
from outwood.logs.mapping.source import Fields, Kind, Reading
from outwood.logs.sources.firewalls.sessions import IN_SESSION, firewall, state_of, threats, untranslated
from outwood.logs.sources.lines import values_of

_PAIR = r'[a-z_]+=(?:"(?:[^"\\]|\\.)*"|[^ ,"]*)'
_MARK = rf"(?:{_PAIR}[ ,])*?log_?id="
_KEYS = {
    **{name: name for name in ("date", "time", "tz", "eventtime", "type", "logid", "action", "proto")},
    "src": "srcip", "dst": "dstip", "sport": "srcport", "dport": "dstport", "nat_src": "transip", "nat_dst": "tranip",
    "nat_dport": "tranport", "seconds": "duration", "sent": "sentbyte", "received": "rcvdbyte",
    "sent_packets": "sentpkt", "received_packets": "rcvdpkt",
}  # fmt: skip
_UTM_KEYS = (
    "subtype", "attack", "virus", "severity", "hostname", "url", "httpmethod", "agent", "eventtype", "qname", "qtype",
    "xid",
)  # fmt: skip
# The counts so far of a session that goes on. Its last line has them all.
INTERIM = "00020"


def _prepared(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    pairs = on_all_cores(rows, pl.col("pairs").str.extract_all(_PAIR).list.join("\n"))
    action, interim = pl.col("action"), pl.col("logid").str.ends_with(INTERIM).fill_null(False)
    pairs = pairs.with_columns(values_of(pairs["pairs"], **_KEYS))
    of_utm = pairs.select(pl.when(type="utm").then("pairs"))
    pairs = pairs.hstack(values_of(of_utm["pairs"], **{key: key for key in _UTM_KEYS}))
    return untranslated(pairs).with_columns(
        threat=pl.coalesce("attack", "virus"),
        severity=first((pl.col("virus").is_not_null(), "high"), (True, pl.col("severity"))),
        # The log has a whole URL, as if the firewall were a proxy.
        url=pl.col("url").str.replace(r"^https?://[^/]*", ""),
        stamp=pl.coalesce("eventtime", pl.col("date") + " " + pl.col("time") + pl.col("tz").fill_null(""), "stamp"),
        # The actions dns and ip-conn are remarks on a session that has its own line.
        session=(pl.col("type") == "traffic") & ~interim & ~action.is_in(["start", "dns", "ip-conn"]),
        state=state_of(action == "deny"),
    )


_REQUEST: Fields = {**IN_SESSION, "host": "hostname", "uri": "url", "method": "httpmethod", "user_agent": "agent"}
_LOOKUP: Fields = {**IN_SESSION, "query": "qname", "qtype_name": "qtype", "trans_id": "xid"}
_UTM = (
    threats("FortiGate"),
    Kind("http", WEB, _REQUEST, (pl.col("subtype") == "webfilter") & pl.col("hostname").is_not_null()),
    # A lookup has one line for its query and one for its answer, and a profile may log either alone.
    Kind("dns", DNS, _LOOKUP, (pl.col("subtype") == "dns") & pl.col("qname").is_not_null()),
)

FORTIGATE = firewall(
    "fortigate",
    Lines((f"(?P<pairs>{_MARK}.*)",), mark=_MARK),
    _prepared,
    ["logid="],
    "FortiGate's traffic log does not show names, or sessions that have not ended.",
    _UTM,
)
