"""Cisco's ASA, and Firepower's messages of the same numbers."""

import polars as pl

from outwood.common.hashing import fingerprint
from outwood.logs.entities.protocols import port_rank
from outwood.logs.formats.batches import Lines
from outwood.logs.mapping.fields import first
from outwood.logs.mapping.source import Reading
from outwood.logs.sources.firewalls.sessions import firewall

_MARK = r"%(?:ASA|FTD|PIX|FWSM)-(?:[a-z]+-)?[0-7]-"


def _end(name: str, before: str) -> str:
    """An interface, an address and a port. A user's name may follow."""
    return rf"{before}(?P<{name}>[^ /]+)/(?P<{name}_port>[0-9]+)"


_A, _B, _USER = _end("a", "[^:]*:"), _end("b", "[^:]*:"), r"(?: ?\([^)]*\)| [^ ]+)??"
_MESSAGES = {
    "30201[35]": rf"Built (?P<way>inbound|outbound) [^ ]+ connection (?P<number>[0-9]+) for {_A}"
    rf" \({_end('outer_a', '')}\){_USER} to {_B} \({_end('outer_b', '')}\)",
    "30201[46]": rf"Teardown (?P<proto>[^ ]+) connection (?P<number>[0-9]+) for {_A}{_USER} to {_B}{_USER}"
    r" duration (?P<seconds>[0-9:]+) bytes (?P<total>[0-9]+)(?P<reason>.*)",
    "302020": rf"Built (?P<way>inbound|outbound) (?P<proto>ICMP) connection for faddr {_end('a', '')}.* laddr"
    rf" {_end('b', '')}(?:.* type (?P<icmp_type>[0-9]+))?",
    "106023": r"(?P<verdict>Deny) (?:protocol )?(?P<proto>[^ ]+) src [^:]*:(?P<a>[^ /(]+)(?:/(?P<a_port>[0-9]+))?"
    r".*? dst [^:]*:(?P<b>[^ /(]+)(?:/(?P<b_port>[0-9]+))?(?: \(type (?P<icmp_type>[0-9]+))?",
    "106100": r"access-list [^ ]+ (?P<verdict>[^ ]+) (?P<proto>[^ ]+) [^/]*/(?P<a>[^ (]+)\((?P<a_port>[0-9]+)\).*? ->"
    r" [^/]*/(?P<b>[^ (]+)\((?P<b_port>[0-9]+)\)",
    "(?:10600[16]|710003)": r"(?:Inbound |Deny inbound )?(?P<proto>TCP|UDP)"
    rf" (?:connection denied |access denied by ACL )?(?P<verdict>from) {_end('a', '')}"
    r" to (?:[^:]*:)??(?P<b>[0-9a-f:.]+)/(?P<b_port>[0-9]+)",
}  # fmt: skip


def _prepared(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """A teardown names the less trusted end first, and not the caller. The line that built the connection says which
    that was. Where that line is not at hand, or the ports plainly say otherwise, the ports decide."""
    ended, reason = pl.col("total").is_not_null(), pl.col("reason")
    way = pl.col("way").first(ignore_nulls=True).over(fingerprint("number", "a", "a_port"))
    own, other = (pl.col(name).cast(pl.Int32, strict=False) for name in ("a_port", "b_port"))
    ranks = port_rank(own) - port_rank(other)
    told = pl.when(way == "inbound").then(False).when(way == "outbound").then(ranks <= 0)
    serves = told.otherwise((ranks < 0) | ((ranks == 0) & (own < other)))
    turned = rows.lazy().select(pl.when(ended).then(serves).otherwise(pl.col("way") == "outbound")).collect()[:, 0]
    ends = {"src": ("a", "b"), "dst": ("b", "a"), "sport": ("a_port", "b_port"), "dport": ("b_port", "a_port")}
    translated = (pl.col("outer_a") != pl.col("a")) | (pl.col("outer_b") != pl.col("b"))
    return rows.with_columns(
        **{name: pl.when(turned).then(swapped).otherwise(usual) for name, (usual, swapped) in ends.items()},
        session=pl.col("proto").is_not_null() & pl.col("verdict").ne_missing("est-allowed"),
        state=first(
            (pl.col("verdict") != "permitted", "S0"),
            (reason.str.contains("SYN Timeout"), "S0"),
            ((pl.col("total") == "0") & reason.str.contains("Reset"), "REJ"),
            (ended, "SF"),
        ),
        # Most bytes come back, and to call them sent would make an upload of every download.
        received="total",
        sent=pl.when(pl.col("total") == "0").then("total"),
        sent_packets=None,
        icmp_type=pl.coalesce("icmp_type", pl.when(pl.col("verdict").is_not_null()).then("a_port")),
        outer_src=pl.when(translated).then("outer_a"),
        outer_sport="outer_a_port",
        outer_dst="outer_b",
        outer_dport="outer_b_port",
    )


ASA = firewall(
    "cisco-asa",
    Lines(
        tuple(f"{_MARK}{number}:? {message}" for number, message in _MESSAGES.items()),
        mark=_MARK,
        wanted=f"{_MARK}(?:{'|'.join(_MESSAGES)})",
    ),
    _prepared,
    ["%ASA-", "%FTD-", "%PIX-", "%FWSM-"],
    "Cisco ASA's log does not show names, packets, or which way a connection's bytes went.",
)
