"""The Zeek columns that Outwood uses: their spellings, their types, and what depends on them."""

from collections.abc import Mapping

import polars as pl

from outwood.formats import values
from outwood.formats.batches import Vocabulary, plain

TRANSPORTS = pl.Enum(["tcp", "udp", "icmp", "other"])
LOOKUP = "dns"
"""The protocol of a record made from a DNS query."""
PROTOCOLS = pl.Enum([*TRANSPORTS.categories, LOOKUP])
STATES = pl.Enum(["S0", "S1", "SF", "REJ", "S2", "S3", "RSTO", "RSTR", "RSTOS0", "RSTRH", "SH", "SHR", "OTH"])
# From least to most telling: of a conversation's services, the last in this list stands for all.
SERVICES = pl.Enum(
    ["none", "dns", "ntp", "dhcp", "other", "http", "ssl", "quic", "smtp", "irc", "smb", "dce_rpc", "ftp-data",
     "ftp", "rfb", "rdp", "ssh"]
)  # fmt: skip
PROTOCOL_ALIASES = {"6": "tcp", "17": "udp", "1": "icmp", "58": "icmp", "icmp6": "icmp", "ipv6-icmp": "icmp"}


def _protocol(text: pl.Series) -> pl.Series:
    name = text.str.to_lowercase().replace(PROTOCOL_ALIASES)
    unlisted = name.str.contains(r"^(?:unknown_transport|gre|esp|ah|sctp|igmp|ospf|\d{1,3})$")
    return name.set(unlisted.fill_null(False), "other")


def _service(column: pl.Series) -> pl.Series:
    """Zeek lists every analyser that matched. Keep the most telling."""
    lists = column.cast(pl.String)
    services = lists.cast(SERVICES, strict=False)
    if len(unread := (services.is_null() & lists.is_not_null()).arg_true()):
        distinct = lists.gather(unread).unique()
        words = values.trimmed(distinct).str.to_lowercase().str.extract_all(r"[\w-]+")
        best = words.list.eval(pl.element().cast(SERVICES, strict=False).fill_null("other")).list.max()
        services = services.scatter(unread, lists.gather(unread).replace_strict(distinct, best))
    return services


NEEDED = ("ts", "id.orig_h", "id.resp_h", "id.resp_p", "proto")
CONN_TYPES = {
    "uid": values.TEXT,
    "id.orig_h": values.ADDRESS,
    "id.orig_p": values.PORT,
    "id.resp_h": values.ADDRESS,
    "id.resp_p": values.PORT,
    "proto": values.one_of(TRANSPORTS, "tcp, udp or icmp", _protocol),
    "service": values.ValueType("text", lambda column: column.map_batches(_service, SERVICES), _service),
    "duration": values.SECONDS,
    "orig_bytes": values.COUNT,
    "resp_bytes": values.COUNT,
    "conn_state": values.one_of(STATES, "one of Zeek's states", lambda text: text.str.to_uppercase()),
    "local_orig": values.FLAG,
    "local_resp": values.FLAG,
    "missed_bytes": values.COUNT,
    "history": values.TEXT,
    "orig_pkts": values.COUNT,
    "resp_pkts": values.COUNT,
    "orig_ip_bytes": values.COUNT,
    "resp_ip_bytes": values.COUNT,
}

# A row with one of these belongs to that log, whatever its file is called. The first match wins.
TELLTALES = {
    "conn": ("conn_state", "orig_pkts", "orig_ip_bytes"),
    "dns": ("query", "trans_id"),
    "ssl": ("server_name", "cipher", "established"),
    "notice": ("note",),
    "x509": ("certificate.subject",),
    "dhcp": ("assigned_addr", "host_name"),
    "capture_loss": ("percent_lost",),
    "other": ("facility", "failure_reason", "fuid", "fuids", "call_id", "mailfrom", "helo", "wan_addrs"),
    "http": ("trans_depth", "uri"),
}
SIDE_COLUMNS = (
    "answers", "rcode", "rcode_name", "host", "method", "user_agent", "subject", "issuer", "cert_chain_fps", "msg",
    "fingerprint", "certificate.issuer", "client_addr", "acks",
)  # fmt: skip

OTHER_SPELLINGS = {
    "ts": ("timestamp", "@timestamp", "datetime", "time"),
    "id.orig_h": ("src_ip_zeek", "src_ip"),
    "id.orig_p": ("src_port_zeek", "src_port"),
    "id.resp_h": ("dest_ip_zeek", "dest_ip"),
    "id.resp_p": ("dest_port_zeek", "dest_port"),
    "proto": ("protocol",),
    "_path": ("@stream", "_stream", "@path"),
}

# Each check, and the columns of which it needs at least one.
CHECKS = {
    "scans, sweeps and retries to a dead controller": ("conn_state", "resp_pkts", "resp_bytes", "resp_ip_bytes"),
    "large uploads and logins after guessing": ("orig_ip_bytes", "orig_bytes"),
    "packet floods": ("orig_pkts",),
    "long connections": ("duration",),
    "ping sweeps": ("id.orig_p",),
    "uids as evidence": ("uid",),
}


NAMES = ("ts", *CONN_TYPES, *SIDE_COLUMNS, *(name for names in TELLTALES.values() for name in names), "_path")


def vocabulary(renamed: Mapping[str, str], extra: Mapping[str, tuple[str, ...]] | None = None) -> Vocabulary:
    theirs = {plain(name): spelling for name, spelling in renamed.items()}
    return Vocabulary(
        {
            name: [
                theirs.get(plain(name), name),
                name,
                name.replace(".", "_"),
                *OTHER_SPELLINGS.get(name, ()),
            ]
            for name in NAMES
        }
        | {name: list(spellings) for name, spellings in (extra or {}).items()},
        hints={"ts": pl.Float64()} | {name: kind.hint for name, kind in CONN_TYPES.items() if kind.hint},
    )
