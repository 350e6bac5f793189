"""Stage 2 begins: summaries become conversations, and each is given to the view that explains it.

A scan is thousands of conversations but one behaviour. So a scan's conversations belong to the
source view, and probing from outside to the target view. The rest are judged one by one.
"""

import polars as pl

from outwood.features import protocols
from outwood.features.summaries import CONVERSATION, TOTALS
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
CROWD_SOURCES, CROWD_SECONDS = 200, 10

SERVICE = ("destination", "proto", "port")
INBOUND = pl.col("direction") == "inbound"
INTERNAL = pl.col("direction") == "internal"
# Where neither end is known to be local, the source is given no benefit of being far away.
OUTBOUND = pl.col("direction").is_in(["outbound", "unplaced"])
UNANSWERED = pl.col("failed") / pl.col("count")
HOUSEKEEPING_PORT = (pl.col("proto") == "udp") & pl.col("port").is_in(protocols.HOUSEKEEPING_PORTS)

_PEAKS = pl.col("busiest_hour", "connection_rate", "packet_rate").max()
_COUNT, _PACKETS = pl.col("count"), pl.col("packets")
_EMPTY = pl.col("carried") == 0
_UNFED = INBOUND & _EMPTY
_ATTEMPTED = (pl.col("strays") < _COUNT) & ~pl.col("broadcast")
_DEAD = _ATTEMPTED & (pl.col("failed") == _COUNT)
_SLIGHT = (
    (_COUNT < SLIGHT_CONNECTIONS)
    & (pl.col("largest") < SLIGHT_BYTES)
    & (pl.col("longest") < SLIGHT_SECONDS * MICROSECONDS)
)
_OUTCOMES = {
    "probe": pl.col("dead") | (_ATTEMPTED & _EMPTY & (_PACKETS <= PROBE_PACKETS)),
    "flooding": ((pl.col("busiest_hour") >= FLOOD_CONNECTIONS) & (pl.col("connection_rate") >= FLOOD_CONNECTION_RATE))
    | (
        (_PACKETS >= FLOOD_PACKETS) & (pl.col("packet_rate") >= FLOOD_PACKET_RATE) & (pl.col("replies") * 20 < _PACKETS)
    ),
}


def conversations(summaries: pl.DataFrame) -> pl.DataFrame:
    """One row for each conversation, over all of its hours."""
    count, packets = pl.col("count"), pl.col("packets")
    hourly = summaries.lazy().with_columns(
        busiest_hour=count,
        connection_rate=(count / _seconds("last").clip(lower_bound=1)).cast(pl.Float32),
        packet_rate=(packets / _seconds("end").clip(lower_bound=1)).cast(pl.Float32),
    )
    return hourly.group_by(CONVERSATION).agg(*TOTALS, _PEAKS, hours=pl.len()).collect()


def _seconds(until: str) -> pl.Expr:
    return (pl.col(until) - pl.col("first")) / MICROSECONDS


def with_owners(table: pl.DataFrame) -> pl.DataFrame:
    """Adds `owner`, and the measures of breadth that decide it."""
    table = table.hstack(table.lazy().with_columns(dead=_DEAD).select("dead", **_OUTCOMES).collect())
    breadth = _breadth(table)
    flooding = pl.col("flooding") | (_UNFED & (pl.col("crowd") >= CROWD_SOURCES))
    in_either = pl.col("in_scan") | pl.col("in_sweep")
    weather = (in_either | (_UNFED & (pl.col("dead") | _SLIGHT))) & ~pl.col("flooding")
    owner = (
        pl.when(INBOUND & weather)
        .then(pl.lit("target", OWNERS))
        .when(~INBOUND & in_either)
        .then(pl.lit("source", OWNERS))
        .otherwise(pl.lit("conversation", OWNERS))
    )
    verdicts = (
        table.hstack(breadth)
        .lazy()
        .with_columns(in_scan=_in_scan(), in_sweep=_in_sweep(), flooding=flooding)
        .select("in_scan", "in_sweep", "flooding", "pair_size", "crowd", owner=owner)
    )
    return table.drop("flooding").hstack(verdicts.collect())


def _breadth(table: pl.DataFrame) -> pl.DataFrame:
    """For each conversation, how much else its source tried: on that host, on that port, and at all."""
    probe, dead = pl.col("probe"), pl.col("dead")
    pair, sweep = ("source", "destination"), ("source", "proto", "port", "direction")
    traceroute = (pl.col("proto") == "udp") & pl.col("port").is_between(*protocols.TRACEROUTE_PORTS)
    marks = table.select(
        *CONVERSATION, "direction", "count",
        scanned=probe & ~traceroute & (pl.col("proto") != "icmp"),
        # Only inside is an answered probe telling: browsers open connections that they never use.
        swept=probe & (dead | ~OUTBOUND) & ~traceroute,
        unfed=_UNFED,
        dead=dead & ~traceroute,
        moment=pl.col("first") // (CROWD_SECONDS * MICROSECONDS),
    )  # fmt: skip
    return (
        marks.lazy()
        .with_columns(pair_size=pl.len().over(pair))
        .with_columns(dead_share=dead / pl.col("pair_size"), host_share=1 / pl.col("pair_size"))
        .select(
            "pair_size",
            pair_probes=pl.col("scanned").sum().over(pair),
            pair_count=_COUNT.sum().over(pair),
            sweep_size=pl.len().over(sweep),
            sweep_probes=pl.col("swept").sum().over(sweep),
            sweep_count=_COUNT.sum().over(sweep),
            dead_hosts=pl.col("dead_share").sum().over("source"),
            hosts=pl.col("host_share").sum().over("source"),
            crowd=pl.col("unfed").sum().over(*SERVICE, "moment"),
        )
        .with_columns(pl.col("dead_hosts", "hosts").round(3))
        # Only this engine shares one grouping among windows.
        .collect(engine="in-memory")
    )


def _in_scan() -> pl.Expr:
    probes = pl.col("pair_probes")
    return (probes >= SCAN_PORTS) & (2 * probes >= pl.col("pair_size")) & _in_proportion("pair")


def _in_sweep() -> pl.Expr:
    least = (
        pl.when(HOUSEKEEPING_PORT & OUTBOUND)
        .then(SWEEP_HOSTS_HOUSEKEEPING)
        .when(OUTBOUND)
        .then(SWEEP_HOSTS_OUTSIDE)
        .otherwise(SWEEP_HOSTS_INSIDE)
    )
    probes, dead_hosts = pl.col("sweep_probes"), pl.col("dead_hosts")
    one_port = (probes >= least) & (probes >= SWEEP_SHARE * pl.col("sweep_size")) & _in_proportion("sweep")
    any_port = (dead_hosts >= SWEEP_HOSTS_ANY_PORT) & (2 * dead_hosts >= pl.col("hosts")) & pl.col("dead") & _SLIGHT
    return one_port | (any_port & ~pl.col("port").is_in(protocols.WEB_PORTS))


def _in_proportion(group: str) -> pl.Expr:
    mean = pl.col(f"{group}_count") / pl.col(f"{group}_size")
    no_busier = (_COUNT <= SCAN_CONNECTIONS) | (SCAN_TIMES_THE_MEAN * mean >= _COUNT)
    return (_SLIGHT | (_EMPTY & no_busier)) & ~pl.col("flooding")
