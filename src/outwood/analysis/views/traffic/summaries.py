"""Connections become one summary for each conversation and hour.

Summaries merge exactly. However the rows are split up or ordered, the result is the same: sums are
of integers, and timing is kept as the set of seconds in which a connection began. A histogram of
gaps could not do that, because Zeek writes a connection when it ends, out of order.
"""

import polars as pl

from outwood.analysis.behaviours.merging import merged
from outwood.analysis.behaviours.view import BUCKET_SECONDS, Digest
from outwood.common.hashing import hash_rows, tie_breaker
from outwood.common.large_tables import has_twin
from outwood.common.units import MICROSECONDS
from outwood.logs.entities import protocols
from outwood.logs.events.enrichment import FACTS, HAS_WARNING, about
from outwood.logs.events.flow import FLOW
from outwood.logs.events.outcomes import (
    BAD_CHECKSUM,
    BARE_PACKET_BYTES,
    FAILED,
    FRAGMENT,
    HEADER_BYTES,
    ONE_SIDED,
    UNASKED,
    UNHEARD,
    UNKNOWN,
    VOLUMES,
)

CONVERSATION = ("source", "destination", "proto", "port")
# Sizes are summed as logarithms, in steps of this fraction of a doubling.
SIZE_STEPS = 16
# A refused login is a key exchange and little more. A connection this large did something.
BULKY_BYTES = 20_000

_ICMP, _TCP = pl.col("proto") == "icmp", pl.col("proto") == "tcp"
_STATE = pl.col("conn_state")

# Zeek puts an ICMP message's type in the source port. The type is what tells conversations apart.
PORT = pl.when(_ICMP).then(pl.col("source_port").fill_null(0)).otherwise("port").alias("port")

_SUMS = (
    "count", "failed", "carried", "strays", "sent", "received", "packets", "replies", "size_sum", "size_squares",
    "small_sum", "small_squares", "bulky", "bulky_bytes", "requests", "one_sided", "gapped", "checksums", "unknown",
    "fragments", "unasked", "midstream",
)  # fmt: skip
TOTALS = [
    pl.col(_SUMS).sum(),
    pl.col("first", "lowest_source_port").min(),
    pl.col("highest_source_port").max(),
    pl.col("last", "end", "longest", "largest", "service", "source_flagged", "destination_flagged").max(),
]
"""How the parts of a summary add up, over any set of summaries."""

ONLY_ADDED_UP = (
    "received", "packets", "replies", "size_sum", "size_squares", "small_sum", "small_squares", "bulky", "bulky_bytes",
    "requests", "unknown", "midstream", "end", "longest", "obscurity",
)  # fmt: skip
"""Nothing asks for these hour by hour. They are two fifths of a summary's size."""
_COUNT = pl.col("count")
SIZE_SPREAD = (pl.col("size_squares") / _COUNT - (pl.col("size_sum") / _COUNT) ** 2).clip(0).sqrt() / SIZE_STEPS
"""Of what the connections sent, in doublings."""

_PLAIN_KEY = (*CONVERSATION, "bucket")
_NAME = ("name", "far_port")
# A summary keeps the hashes of the certificates and client programs of all its connections, or the lowest of very many.
IDS = {"certificate_ids": ("certificate",), "client_ids": ("user_agent", "tls_client")}
MOST_IDS = 32


def summarise(connections: pl.DataFrame) -> pl.DataFrame:
    alone, beats = _each_alone(connections), connections["beats"]
    if beats.null_count() < len(beats):
        alone = pl.concat([alone, _later_requests(alone, beats)])
    return _merged(alone, listed=False)


def _later_requests(alone: pl.DataFrame, beats: pl.Series) -> pl.DataFrame:
    """A check-in inside a connection is a summary with a second, and no connection of its own."""
    kept = beats.list.len().fill_null(0) > 0
    rows = alone.filter(kept).with_columns(beat=beats.filter(kept)).explode("beat")
    # A request with a wild time belongs to no hour of its connection.
    rows = rows.filter((pl.col("beat") * MICROSECONDS).is_between(pl.col("first"), pl.col("end") + MICROSECONDS))
    return rows.with_columns(
        *(pl.lit(0, alone.schema[name]).alias(name) for name in _SUMS if name != "requests"),
        bucket=(pl.col("beat") // BUCKET_SECONDS).cast(pl.Int32),
        seconds=(pl.col("beat") % BUCKET_SECONDS).cast(pl.UInt16),
        requests=pl.lit(1, pl.UInt32),
        last=pl.col("beat") * MICROSECONDS,
    ).drop("beat")


def merge(parts: pl.DataFrame) -> pl.DataFrame:
    return _merged(parts, listed=True)


def _merged(parts: pl.DataFrame, listed: bool) -> pl.DataFrame:
    """`listed` says that `seconds` already holds lists."""
    # A conn log alone has no names, and grouping is a third quicker without that column.
    named, seconds = parts["name"].null_count() < len(parts), pl.col("seconds")
    key = (*_PLAIN_KEY, *_NAME) if named else _PLAIN_KEY
    facts = [name for name in FACTS if parts[name].any()]
    ids = [name for name in IDS if parts[name].null_count() < len(parts)]
    # Many rows have no twin, and grouping them would be wasted work.
    twinned = has_twin(parts.select(pl.col(key).to_physical()).hash_rows())
    alone, twins = parts.filter(~twinned), parts.filter(twinned).rechunk()
    if not listed:
        alone = alone.with_columns(seconds.reshape((-1, 1)).arr.to_list())
    totals = [*TOTALS, (seconds.explode() if listed else seconds).unique(), pl.col(facts).max()]
    grouped = merged(twins, key, [*totals, pl.col(ids).explode().drop_nulls().unique()])
    return pl.concat([alone, grouped.with_columns(pl.col(ids).list.sort().list.head(MOST_IDS))])


def with_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds the `IDS` of what each row's `context` holds."""
    if rows["context"].null_count() == len(rows):
        return rows.with_columns(**dict.fromkeys(IDS, pl.lit(None, pl.List(pl.UInt64))))
    for name, topics in IDS.items():
        texts = rows.select(about(*topics)).to_series()
        distinct = texts.explode().unique().drop_nulls()
        ids = pl.element().replace_strict(distinct, hash_rows(distinct.to_frame()), default=None)
        rows = rows.with_columns(texts.list.eval(ids).alias(name))
    return rows


def _each_alone(connections: pl.DataFrame) -> pl.DataFrame:
    second = pl.col("ts") // MICROSECONDS
    length = (pl.col("duration").fill_null(0) * MICROSECONDS).cast(pl.Int64)
    sent, received = pl.col("sent"), pl.col("received")
    size, bulky = _log_size(sent), sent + received >= BULKY_BYTES
    return (
        with_ids(connections)
        .lazy()
        .with_columns(failed=FAILED, one_sided=ONE_SIDED, **VOLUMES)
        .select(
            "source",
            "destination",
            "proto",
            PORT,
            *_NAME,
            "service",
            "context",
            pl.col(FACTS).fill_null(False),
            *IDS,
            bucket=(second // BUCKET_SECONDS).cast(pl.Int32),
            count=pl.lit(1, pl.UInt32),
            failed=pl.col("failed").cast(pl.UInt32),
            carried=(~pl.col("failed") & ~_ICMP & _has_payload()).cast(pl.UInt32),
            strays=_stray().cast(pl.UInt32),
            one_sided=pl.col("one_sided").cast(pl.UInt32),
            gapped=(_TCP & (pl.col("missed_bytes") > 0)).fill_null(False).cast(pl.UInt32),
            checksums=BAD_CHECKSUM.cast(pl.UInt32),
            unknown=UNKNOWN.cast(pl.UInt32),
            fragments=FRAGMENT.cast(pl.UInt32),
            midstream=(_TCP & pl.coalesce(~pl.col("history").str.contains("[SsHh]"), _STATE == "OTH", True)).cast(
                pl.UInt32
            ),
            unasked=UNASKED.cast(pl.UInt32),
            sent=sent,
            received=received,
            packets=pl.col("orig_pkts").fill_null(0),
            replies=pl.when(UNHEARD & (_STATE != "OTH")).then("orig_pkts").otherwise("resp_pkts").fill_null(0),
            size_sum=size,
            size_squares=size * size,
            small_sum=(size * ~bulky).cast(pl.Int64),
            small_squares=(size * size * ~bulky).cast(pl.Int64),
            requests=pl.lit(0, pl.UInt32),
            bulky=bulky.cast(pl.UInt32),
            bulky_bytes=(sent + received) * bulky,
            lowest_source_port="source_port",
            highest_source_port="source_port",
            first="ts",
            last="ts",
            end=pl.col("ts") + length,
            longest=length,
            largest=sent + received,
            source_flagged=pl.col("local_orig").fill_null(False),
            destination_flagged=pl.col("local_resp").fill_null(False),
            # Size first, then an arbitrary order that does not depend on the order of rows.
            prominence=_log_size(sent + received) * 2**48 + tie_breaker(pl.col("uid"), pl.col("ts"), 48),
            largest_at="ts",
            largest_uid="uid",
            smallest_uid="uid",
            seconds=(second % BUCKET_SECONDS).cast(pl.UInt16),
        )
        # A connection that has context, and above all a warning, counts as the least prominent, and so lends it.
        .with_columns(obscurity=pl.col("prominence") - 2**59 * (HAS_WARNING.cast(pl.Int64) + 1).fill_null(0))
        .collect(engine="in-memory")
    )


def _log_size(size: pl.Expr) -> pl.Expr:
    return ((size + 1).cast(pl.Float32).log(2) * SIZE_STEPS).cast(pl.Int64)


def _has_payload() -> pl.Expr:
    payload, wire, packets = (
        pl.coalesce(pl.col(f"orig_{part}") + pl.col(f"resp_{part}"), f"orig_{part}", f"resp_{part}")
        for part in ("bytes", "ip_bytes", "pkts")
    )
    # Some sensors count nothing at all, and then a zero says nothing.
    counted = pl.sum_horizontal(payload, wire, packets) > 0
    payload, wire = pl.when(counted).then(payload), pl.when(counted).then(wire)
    # Keystrokes add too little to their headers to show in the size.
    pushed = pl.col("history").str.contains("h.*[Dd]").fill_null(False)
    return pl.coalesce(payload > 0, (wire > HEADER_BYTES * packets) | pushed, _STATE == "SF", True)


def _stray() -> pl.Expr:
    """Not an attempt to connect: a reply, or a later piece of a connection, logged on its own."""
    backwards = (pl.col("source_port") <= protocols.LAST_SYSTEM_PORT) & (
        pl.col("port") >= protocols.FIRST_EPHEMERAL_PORT
    )
    # With no handshake, data or an answered keep-alive belongs to a connection that began before.
    both_ways = pl.min_horizontal("orig_pkts", "resp_pkts") > 0
    under_way = (pl.col("orig_bytes") + pl.col("resp_bytes") > 0) | ((_STATE == "OTH") & both_ways)
    under_way &= ~pl.col("history").str.starts_with("^h").fill_null(False)
    tcp = (_STATE.is_in(["OTH", "SHR", "RSTRH"]) & backwards) | (_STATE.is_in(["OTH", "RSTRH"]) & under_way)
    # Only a scanner opens without a SYN, and then with a bare packet or two, to a port that a service might have.
    packets = pl.col("orig_pkts")
    stealthy = (packets <= 2) & (pl.col("orig_ip_bytes") <= BARE_PACKET_BYTES * packets)
    stealthy &= (pl.col("port") < protocols.FIRST_EPHEMERAL_PORT) & pl.col("history").ne_missing("R")
    tcp |= (_STATE == "OTH") & (pl.col("resp_pkts") == 0) & ~stealthy & ~BAD_CHECKSUM
    tcp |= UNASKED | (FRAGMENT & (pl.col("orig_pkts") == 0))
    return (
        pl.when(_ICMP)
        .then(~PORT.is_in(protocols.ICMP_REQUESTS))
        .when(_TCP)
        .then(tcp)
        .otherwise(backwards | (_is_service("source_port") & ~_is_service("port") & (pl.col("resp_pkts") == 0)))
        .fill_null(False)
    )


def _is_service(port: str) -> pl.Expr:
    return (pl.col(port) <= protocols.LAST_SYSTEM_PORT) | pl.col(port).is_in(protocols.EVERYDAY_PORTS)


def _linked(connections: pl.DataFrame) -> pl.DataFrame:
    return connections.with_columns(address="destination", own_port=PORT, answered=~FAILED, **VOLUMES)


ROUTE = ("source", "address", "proto", "own_port", *_NAME)
CONNECTIONS = Digest("connections", FLOW, lambda scene: summarise, merge, CONVERSATION, ROUTE, _linked)
