"""The features of network behaviour, seen by conversation, by source and by target.

A conversation's feature is an expression over its row. A source's or a target's is an aggregate
over the conversations that its view owns.
"""

import polars as pl

from outwood import units
from outwood.entities import protocols
from outwood.formats.times import MICROSECONDS
from outwood.views.feature import Feature
from outwood.views.history import RECURRING, with_clients, with_history
from outwood.views.traffic.conversations import HOUSEKEEPING_PORT, INBOUND, INTERNAL, OUTBOUND, SERVICE, UNANSWERED
from outwood.views.traffic.grouping import (
    CROWD_SIZE,
    FLOOD_CONNECTION_RATE,
    FLOOD_PACKET_RATE,
    SCAN_PORTS,
    SWEEP_HOSTS_INSIDE,
)
from outwood.views.traffic.rhythm import SHORTEST_PERIOD
from outwood.views.traffic.roles import DNS, WEB, Census
from outwood.views.traffic.summaries import CONVERSATION, SIZE_SPREAD
from outwood.views.view import BaseView

_COUNT = pl.col("count")
SERVER = pl.col("role").is_not_null()
"""The source serves or watches other hosts. Servers are compared with servers."""
_LIKE = (*SERVICE, SERVER)
# One or two connections are always alike, and always all answered or not.
_REPEATED = _COUNT >= 10
# Housekeeping messages are small. Larger ones on those ports are something else.
HOUSEKEEPING_PACKET_BYTES = 600
# Names, time and discovery still count for a little, so that their extremes can be ranked.
HOUSEKEEPING_WEIGHT = 0.2
# Of two behaviours that are otherwise alike, the new one comes first.
RECURRING_WEIGHT = 0.7

CONNECTIONS = Feature(
    "connections", _COUNT, usual=2, large=1000, suffices=True,
    phrase="{value} connection[s] (typical {typical})",
)  # fmt: skip
ACTIVE_HOURS = Feature(
    "active_hours", pl.col("hours"), usual=1, large=24,
    phrase="active in {value} separate hour[s] (typical {typical})",
)  # fmt: skip
STEADINESS = Feature(
    "steadiness", pl.when(pl.col("period") >= SHORTEST_PERIOD).then("in_step").otherwise(0), usual=0, large=0.7,
    phrase="{value} of the gaps are in step (typical {typical})", unit=units.percent,
)  # fmt: skip
SAMENESS = Feature(
    "sameness", pl.when(_REPEATED & (pl.col("sent") > 0)).then((1 - SIZE_SPREAD).clip(0)).otherwise(0),
    usual=0, large=0.85,
    phrase="request sizes are {value} alike (typical {typical})", unit=units.percent,
)  # fmt: skip
UNANSWERED_SHARE = Feature(
    "unanswered", pl.when(pl.col("broadcast")).then(0).otherwise(UNANSWERED), usual=0, large=0.7,
    phrase="{value} went unanswered (typical {typical})", unit=units.percent,
)  # fmt: skip
CONNECTION_RATE = Feature(
    "connections_a_second", pl.when(pl.col("busiest_hour") >= 100).then("connection_rate").otherwise(1),
    usual=1, large=FLOOD_CONNECTION_RATE,
    phrase="{value} connection[s] a second (typical {typical})",
)  # fmt: skip
PACKET_RATE = Feature(
    "unanswered_packets_a_second",
    pl.col("packet_rate") * (1 - 4 * pl.col("replies") / pl.col("packets").clip(1)).clip(0),
    usual=1, large=FLOOD_PACKET_RATE,
    phrase="{value} one-way packet[s] a second (typical {typical})",
)  # fmt: skip
CROWD = Feature(
    "simultaneous_conversations", pl.col("crowd"), usual=0, large=CROWD_SIZE,
    phrase="{value} empty conversation[s] began within ten seconds (typical {typical})",
)  # fmt: skip
BYTES_SENT = Feature(
    "bytes_sent", pl.when(INBOUND).then("received").otherwise("sent"), usual=2e3, large=50e6, suffices=True,
    phrase="{value} sent by the inside host (typical {typical})", unit=units.size,
)  # fmt: skip
LONGEST = Feature(
    "longest_connection", pl.col("longest") / MICROSECONDS, usual=5, large=4 * 3600,
    phrase="one connection lasted {value} (typical {typical})", unit=units.duration,
)  # fmt: skip
CLIENTS = Feature(
    "hosts_using_service", pl.when(~INBOUND).then("clients"), usual=5, large=1,
    phrase="this service is used by {value} host[s] (typical {typical})",
)  # fmt: skip
OUTSIZED = Feature(
    "times_other_clients",
    pl.when(pl.col("like_clients") >= 5, CONNECTIONS.value >= CONNECTIONS.large)
    .then(_COUNT / pl.col("like_count"))
    .otherwise(1),
    usual=1, large=20, suffices=True,
    phrase="{value} times as many connections as this service's typical client",
)  # fmt: skip
PORT_USERS = Feature(
    "hosts_using_port",
    pl.when(pl.col("unlisted_port")).then("port_users"),
    usual=10, large=1,
    phrase="an uncommon port, used by {value} host[s] here",
)  # fmt: skip

OF_CONVERSATIONS = (
    CONNECTIONS, ACTIVE_HOURS, STEADINESS, SAMENESS, UNANSWERED_SHARE, CONNECTION_RATE, PACKET_RATE,
    CROWD, BYTES_SENT, LONGEST, CLIENTS, OUTSIZED, PORT_USERS,
)  # fmt: skip
ROUTINE_WEIGHT = (
    pl.when(pl.col("housekeeping")).then(HOUSEKEEPING_WEIGHT).when(RECURRING).then(RECURRING_WEIGHT).otherwise(1.0)
)

PORTS_TRIED = Feature(
    "ports_tried", pl.col("pair_size").max(), usual=1, large=SCAN_PORTS,
    phrase="{value} port[s] tried on one host (typical {typical})",
)  # fmt: skip
HOSTS_TRIED = Feature(
    "hosts_tried", pl.col("destination").filter("swept").n_unique(), usual=1, large=SWEEP_HOSTS_INSIDE,
    phrase="{value} host[s] probed (typical {typical})",
)  # fmt: skip
ATTEMPTS = Feature(
    "connections", _COUNT.sum(), usual=2, large=1000,
    phrase="{value} connection[s]",
)  # fmt: skip
ATTEMPTS_UNANSWERED = Feature(
    "unanswered", pl.col("failed").sum() / _COUNT.sum(), usual=0, large=0.7,
    phrase="{value} went unanswered (typical {typical})", unit=units.percent,
)  # fmt: skip
PROBERS = Feature(
    "outside_sources", pl.col("source").n_unique(), usual=1, large=100,
    phrase="{value} outside host[s] probed it",
)  # fmt: skip
PORTS_PROBED = Feature(
    "ports_probed", pl.col("port").n_unique(), usual=1, large=100,
    phrase="{value} port[s] tried",
)  # fmt: skip

OF_SWEEPERS = (HOSTS_TRIED, ATTEMPTS_UNANSWERED, ATTEMPTS)
OF_SCANNERS = (PORTS_TRIED, *OF_SWEEPERS)
OF_TARGETS = (PROBERS, PORTS_PROBED, ATTEMPTS_UNANSWERED, ATTEMPTS)

# What kinds need to know of a source or target, besides its features.
_GROUP_FACTS = [
    pl.col("wide").any(),
    pl.col("count", "sent", "received").sum(),
    pl.col("first", "port", "host_first").min(),
    pl.col("end", "last", "host_last").max(),
    pl.col("persistent").mean(),
    INTERNAL.mean().alias("internal_share"),
]


def together(view: BaseView, conversations: pl.DataFrame) -> pl.DataFrame:
    """One row for each source or target, with its features."""
    own = pl.col("owner") == view.name
    side = conversations.lazy().filter(INBOUND if view.key == ("destination",) else ~INBOUND)
    # A host that owns no conversation is measured on all of its own, and so shows what is typical.
    counted = own | ((pl.col("owner") == "conversation") & ~own.any().over(view.key))
    return side.filter(counted).group_by(view.key).agg(*view.values, *_GROUP_FACTS, owns=own.any()).collect()


def probers(
    view: BaseView, conversations: pl.DataFrame, hours: pl.LazyFrame, past: pl.DataFrame | None
) -> pl.DataFrame:
    """Scanners or sweepers, each against its own past."""
    owned = conversations.lazy().filter(pl.col("owner") == view.name).select(CONVERSATION)
    own_hours = hours.join(owned, on=CONVERSATION).collect()
    busy = own_hours.group_by("source").agg(hours=pl.col("bucket").n_unique())
    return with_history(
        together(view, conversations).join(busy, on="source", how="left"), own_hours.lazy(), view.key, past
    )


def one_by_one(view: BaseView, conversations: pl.DataFrame, census: Census, past: pl.DataFrame | None) -> pl.DataFrame:
    """The conversations that no other view owns, with their features. The table holds whole services."""
    own = conversations.filter(pl.col("owner") == "conversation").join(
        census.port_users, on=["proto", "port"], how="left"
    )
    own = _off_site(with_clients(census.with_roles(own), SERVICE, past, census.local_clients))
    return _with_context(own, census).with_columns(view.values).collect()


def _off_site(table: pl.DataFrame) -> pl.DataFrame:
    """A client may give any name. One that alone uses a popular name at an address of its own gets no cover from it."""
    named = pl.col("routed") & ~pl.col("relayed") & (pl.col("address") != pl.col("destination"))
    if not table["routed"].any():
        return table.with_columns(off_site=False)
    company = pl.col("company")
    sites = (1 / company).sum().over(SERVICE).round()
    alone = (company == 1) & ((company == 1).sum().over(SERVICE) == 1)
    return (
        table.with_columns(company=pl.when(named).then(named.sum().over(*SERVICE, "address")))
        .with_columns(
            off_site=(alone & pl.col("settled") & (company.median().over(SERVICE) >= (2 * sites).clip(5))).fill_null(
                False
            )
        )
        .with_columns(clients=pl.when("off_site").then(1).otherwise("clients"))
        .drop("company")
    )


def _with_context(conversations: pl.DataFrame, census: Census) -> pl.LazyFrame:
    port, service = pl.col("port"), pl.col("service")
    expected = HOUSEKEEPING_PORT & (service.is_null() | service.is_in(protocols.HOUSEKEEPING_SERVICES))
    small = pl.col("sent") <= HOUSEKEEPING_PACKET_BYTES * pl.max_horizontal("packets", "count")
    # Windows RPC and FTP agree on a high port for each session.
    negotiated = (INTERNAL & (port >= protocols.FIRST_EPHEMERAL_PORT)) | service.is_in(["ftp-data", "dce_rpc"])
    has_ports = pl.col("proto").is_in(["tcp", "udp"]) & (pl.col("strays") < _COUNT) & ~pl.col("broadcast")
    # Where the network has its own resolver, a host that goes round it to a server of its own is not excused.
    own_server = DNS & OUTBOUND & pl.col("few_name_servers") & (pl.col("clients") <= 2)
    bypass = (
        own_server & (len(census.resolvers) > 0) & ~pl.col("source").cast(pl.String).is_in(census.resolvers.implode())
    )
    announcement = pl.col("broadcast") | ((pl.col("proto") == "icmp") & (pl.col("strays") > 0))
    alike = {"like_clients": pl.len().over(_LIKE), "like_count": _COUNT.median().over(_LIKE)}
    return (
        conversations.lazy()
        .with_columns(**alike)
        .with_columns(
            # Unless the logs name what the proxy was asked for, its web traffic may be any client's.
            on_behalf=(
                (pl.col("role") == "proxy") & WEB & ~(pl.col("relay") & (pl.col("address") != pl.col("destination")))
            ).fill_null(False),
            server=pl.when("relayed").then("destination").otherwise("address"),
            housekeeping=(expected & small & ~bypass & (OUTSIZED.value < OUTSIZED.large)) | announcement,
            unlisted_port=has_ports & ~port.is_in(protocols.EVERYDAY_PORTS) & ~negotiated.fill_null(False),
            # Periods within about a tenth of each other share a pace.
            pace=(pl.col("period").log() * 10).round(),
        )
    )
