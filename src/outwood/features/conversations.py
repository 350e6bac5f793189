"""Stage 2 begins: summaries become conversations, and each is given to the view that explains it.

A scan is thousands of conversations but one behaviour. So a scan's conversations belong to the
source view, and probing from outside to the target view. The rest are judged one by one.
"""

import polars as pl

from outwood.features import protocols
from outwood.features.summaries import CONVERSATION, TOTALS, split_repeated
from outwood.readers.times import MICROSECONDS

OWNERS = pl.Enum(["conversation", "source", "target"])

# Fewer ports or hosts than these are tried by ordinary clients that fall back from one to the next.
SCAN_PORTS = 15
SWEEP_HOSTS_INSIDE = 15
SWEEP_HOSTS_OUTSIDE = 8
# Resolvers and time clients work through long lists of servers, some dead. So do file sharers, on any port.
SWEEP_HOSTS_HOUSEKEEPING = 100
SWEEP_HOSTS_ANY_PORT = 200
# Browsing leaves a few dead hosts among many that answer.
SWEEP_SHARE = 1 / 3
# A monitor comes back to a live host again and again. A sweep moves on.
PROBE_PACKETS = 20
# A conversation far busier than the rest of a scan, or one with real content, is something else.
SCAN_CONNECTIONS = 50
SCAN_TIMES_THE_MEAN = 10
SLIGHT_CONNECTIONS = 10
SLIGHT_BYTES = 20_000
SLIGHT_SECONDS = 300

FLOOD_CONNECTIONS = 1000
FLOOD_CONNECTION_RATE = 20
FLOOD_PACKETS = 10_000
FLOOD_PACKET_RATE = 500
CROWD_SOURCES = 200

SERVICE = ("destination", "proto", "port")
INBOUND = pl.col("direction") == "inbound"
INTERNAL = pl.col("direction") == "internal"
# Where neither end is known to be local, the source is given no benefit of being far away.
OUTBOUND = pl.col("direction").is_in(["outbound", "unplaced"])
UNANSWERED = pl.col("failed") / pl.col("count")
HOUSEKEEPING_PORT = (pl.col("proto") == "udp") & pl.col("port").is_in(protocols.HOUSEKEEPING_PORTS)

_PEAKS = pl.col("busiest_hour", "connection_rate", "packet_rate").max()


def conversations(summaries: pl.DataFrame) -> pl.DataFrame:
    """One row for each conversation, over all of its hours."""
    count, packets = pl.col("count"), pl.col("packets")
    hourly = summaries.drop("seconds", "uids", "prominence", "largest_at", "largest_uid", "bucket").with_columns(
        hours=pl.lit(1, pl.UInt32),
        busiest_hour=count,
        connection_rate=count / _seconds("last").clip(lower_bound=1),
        packet_rate=packets / _seconds("end").clip(lower_bound=1),
    )
    alone, repeated = split_repeated(hourly, CONVERSATION)
    merged = repeated.lazy().group_by(CONVERSATION).agg(*TOTALS, pl.col("hours").sum(), _PEAKS)
    return pl.concat([alone, merged.select(alone.columns).collect()])


def _seconds(until: str) -> pl.Expr:
    return (pl.col(until) - pl.col("first")) / MICROSECONDS


def with_owners(table: pl.DataFrame) -> pl.DataFrame:
    """Adds `owner`, and the measures of breadth that decide it."""
    count, probe, dead = pl.col("count"), pl.col("probe"), pl.col("dead")
    pair, sweep = ("source", "destination"), ("source", "proto", "port", "direction")
    attempted = (count > pl.col("strays")) & ~pl.col("broadcast")
    traceroute = (pl.col("proto") == "udp") & pl.col("port").is_between(*protocols.TRACEROUTE_PORTS)
    one_way = (pl.col("replies") * 20 < pl.col("packets")) & (pl.col("packets") >= FLOOD_PACKETS)
    # Only inside is an answered probe telling: browsers open connections that they never use.
    swept = probe & (dead | ~OUTBOUND) & ~traceroute
    measured = (
        table.lazy()
        .with_columns(dead=attempted & (pl.col("failed") == count))
        .with_columns(
            probe=dead | (attempted & (pl.col("carried") == 0) & (pl.col("packets") <= PROBE_PACKETS)),
            flooding=((pl.col("busiest_hour") >= FLOOD_CONNECTIONS) & (pl.col("connection_rate") >= FLOOD_CONNECTION_RATE))
            | (one_way & (pl.col("packet_rate") >= FLOOD_PACKET_RATE)),
        )
        .with_columns(
            pair_probes=(probe & ~traceroute & (pl.col("proto") != "icmp")).sum().over(pair),
            pair_size=pl.len().over(pair),
            pair_mean=count.mean().over(pair),
            sweep_probes=swept.sum().over(sweep),
            sweep_size=pl.len().over(sweep),
            sweep_mean=count.mean().over(sweep),
            dead_hosts=(dead & (pl.col("first") == pl.col("first").min().over(pair))).sum().over("source"),
            source_size=pl.len().over("source"),
            crowd=(INBOUND & (pl.col("carried") == 0)).sum().over(*SERVICE, pl.col("first") // (10 * MICROSECONDS)),
        )
    )
    slight = (
        (count < SLIGHT_CONNECTIONS)
        & (pl.col("largest") < SLIGHT_BYTES)
        & (pl.col("longest") < SLIGHT_SECONDS * MICROSECONDS)
    )

    def part_of(mean: pl.Expr) -> pl.Expr:
        in_proportion = (count <= SCAN_CONNECTIONS) | (count <= SCAN_TIMES_THE_MEAN * mean)
        return (slight | ((pl.col("carried") == 0) & in_proportion)) & ~pl.col("flooding")

    least_hosts = (
        pl.when(HOUSEKEEPING_PORT & OUTBOUND)
        .then(SWEEP_HOSTS_HOUSEKEEPING)
        .when(OUTBOUND)
        .then(SWEEP_HOSTS_OUTSIDE)
        .otherwise(SWEEP_HOSTS_INSIDE)
    )
    scanned = (pl.col("pair_probes") >= SCAN_PORTS) & (2 * pl.col("pair_probes") >= pl.col("pair_size"))
    wide = (pl.col("sweep_probes") >= least_hosts) & (pl.col("sweep_probes") >= SWEEP_SHARE * pl.col("sweep_size"))
    scattered = (pl.col("dead_hosts") >= SWEEP_HOSTS_ANY_PORT) & (2 * pl.col("dead_hosts") >= pl.col("source_size"))
    in_scan, in_sweep = pl.col("in_scan"), pl.col("in_sweep")
    weather = (in_scan | in_sweep | ((pl.col("carried") == 0) & (dead | slight))) & ~pl.col("flooding")
    owner = pl.when(INBOUND & weather).then(pl.lit("target", OWNERS))
    owner = owner.when(~INBOUND & (in_scan | in_sweep)).then(pl.lit("source", OWNERS))
    return (
        measured.with_columns(
            in_scan=scanned & part_of(pl.col("pair_mean")),
            in_sweep=(wide & part_of(pl.col("sweep_mean"))) | (scattered & dead & slight),
            flooding=pl.col("flooding") | (INBOUND & (pl.col("crowd") >= CROWD_SOURCES) & (pl.col("carried") == 0)),
        )
        .with_columns(owner=owner.otherwise(pl.lit("conversation", OWNERS)))
        .drop("pair_mean", "sweep_size", "sweep_mean", "source_size")
        .collect()
    )
