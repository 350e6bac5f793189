"""Gives each conversation to the view that explains it.

A scan is thousands of conversations but one behaviour. So the conversations of a scan or a sweep are
seen by source, and probing from outside by target. What a proxy only passed on has no view.
The rest are judged one by one.
"""

from functools import partial
from itertools import chain

import polars as pl

from outwood.analysis.behaviours.view import SPAN
from outwood.analysis.views.traffic.conversations import HOUSEKEEPING_PORT, INBOUND, INTERNAL, OUTBOUND, SERVICE
from outwood.analysis.views.traffic.roles import DNS
from outwood.analysis.views.traffic.summaries import BULKY_BYTES, CONVERSATION
from outwood.common.large_tables import Groups, at_rows
from outwood.common.threads import together
from outwood.common.units import MICROSECONDS
from outwood.logs.entities import protocols
from outwood.logs.entities.networks import as_numbers

OWNERS = pl.Enum(["conversation", "scanner", "sweeper", "target", "echo"])

# Fewer ports or hosts than these are tried by ordinary clients that fall back from one to the next. These
# are also too few for a finding, so that no severity jumps here.
SCAN_PORTS = 11
SWEEP_HOSTS_INSIDE = 11
SWEEP_HOSTS_OUTSIDE = 8
# It takes fewer of the services that intruders seek: on one host, on a few hosts in all, or one of them on each.
SOUGHT_ON_ONE, SOUGHT_IN_ALL, FEW_HOSTS = 4, 8, 5
# A few ports on each of several inside hosts add up to a scan too.
BLOCK_PORTS, BLOCK_PROBES = 4, 40
# Resolvers and time clients work through long lists of servers, some dead. So do file sharers, on any port.
SWEEP_HOSTS_HOUSEKEEPING = 100
SWEEP_HOSTS_ANY_PORT, SWEEP_HOSTS_ANY_PORT_INSIDE = 200, 30
# Browsing leaves a few dead hosts among many that answer.
SWEEP_SHARE = 1 / 3
# A monitor, or a bot with a list of controllers, comes back again and again. A sweep moves on,
# unless it goes round a range as large as this.
PROBE_PACKETS = 20
PERSISTENT_CONNECTIONS, PERSISTENT_SECONDS = 20, 1200
REPEATED_SWEEP_HOSTS = 100
# A conversation far busier than the rest of a scan, or one with real content, is something else.
SCAN_CONNECTIONS = 50
SCAN_TIMES_THE_MEAN = 10
SLIGHT_CONNECTIONS = 10
SLIGHT_SECONDS = 300
REGULAR_SECONDS = 3600
# A relay retries. Beyond this, it has business of its own with the peer.
ECHOES_A_REQUEST = 3

FLOOD_CONNECTIONS, FLOOD_CONNECTION_RATE = 1000, 20
FLOOD_PACKETS, FLOOD_PACKET_RATE = 10_000, 500
CROWD_SIZE, CROWD_SECONDS = 200, 10
# A UDP probe is as small as it can be. A flood's packets are not.
STUFFED_PACKET_BYTES = 400

_COUNT, _PACKETS, _PORT = pl.col("count"), pl.col("packets"), pl.col("port")
_PAIR, _SWEEP = ("source", "destination"), ("source", "proto", "port", "direction")
_UDP = pl.col("proto") == "udp"
_EMPTY = pl.col("carried") == 0
_ATTEMPTED = (pl.col("strays") + pl.col("unknown") < _COUNT) & ~pl.col("broadcast")
_DEAD = _ATTEMPTED & (pl.col("failed") == _COUNT)
_PROBE = _DEAD | (_ATTEMPTED & _EMPTY & (_PACKETS <= PROBE_PACKETS))
_SLIGHT = (
    (_COUNT < SLIGHT_CONNECTIONS)
    & (pl.col("largest") < BULKY_BYTES)
    & (pl.col("longest") < SLIGHT_SECONDS * MICROSECONDS)
)
_STUFFED = (
    _UDP
    & (_DEAD | (INBOUND & (pl.col("failed") == _COUNT) & ~pl.col("broadcast")))
    & (pl.col("sent") > STUFFED_PACKET_BYTES * _PACKETS.clip(1))
)
_MOMENT = pl.col("first") // (CROWD_SECONDS * MICROSECONDS)
_TRACEROUTE = _UDP & _PORT.is_between(*protocols.TRACEROUTE_PORTS)
SOUGHT = (pl.col("proto") == "tcp") & _PORT.is_in(protocols.SOUGHT_PORTS)
_LOGIN_PORT = (pl.col("proto") == "tcp") & _PORT.is_in([*protocols.LOGIN_PORTS, *protocols.REMOTE_SERVICES])
_MANY_CONNECTIONS = (pl.col("busiest_hour") >= FLOOD_CONNECTIONS) & (pl.col("connection_rate") >= FLOOD_CONNECTION_RATE)
_MANY_PACKETS = (_PACKETS >= FLOOD_PACKETS) & (pl.col("packet_rate") >= FLOOD_PACKET_RATE)

_MARKS = {
    "slight": _SLIGHT,
    "dead": _DEAD & ~_TRACEROUTE,
    "flooding": _MANY_CONNECTIONS | (_MANY_PACKETS & (pl.col("replies") * 20 < _PACKETS)),
    "persistent": (_COUNT >= PERSISTENT_CONNECTIONS) & (SPAN >= PERSISTENT_SECONDS),
    "regular": ~_EMPTY & (SPAN >= REGULAR_SECONDS),
    "scanned": _PROBE & ~_TRACEROUTE & (pl.col("proto") != "icmp"),
    # Outside, an answered probe tells nothing: browsers open connections that they never use. Inside,
    # even a brief exchange at a login service does, when it is repeated on host after host.
    "swept": ((_PROBE & (_DEAD | ~OUTBOUND)) | (INTERNAL & _SLIGHT & _LOGIN_PORT)) & ~_TRACEROUTE,
}


def with_owners(table: pl.DataFrame) -> pl.DataFrame:
    """Adds `owner`, and the measures of breadth that the views need. The table holds whole sources."""
    marks = table.select(
        *CONVERSATION, "direction", "count", "carried", "broadcast", **_MARKS,
        stuffed=_STUFFED, moment=_MOMENT, in_a_row=_in_a_row(table), probe=_PROBE & ~_TRACEROUTE,
    )  # fmt: skip
    in_either, flooding = pl.col("in_scan") | pl.col("in_sweep"), pl.col("flooding")
    weather = (in_either | (_EMPTY & (pl.col("dead") | pl.col("slight")))) & ~flooding
    owner = pl.coalesce(
        pl.when(INBOUND).then(pl.when(weather).then(_owner("target")).otherwise(_owner("conversation"))),
        pl.when("in_scan").then(_owner("scanner")).when("in_sweep").then(_owner("sweeper")),
        _owner("conversation"),
    )
    verdicts = (
        _with_breadth(marks)
        .with_columns(flooding=flooding | (pl.col("stuffed") & (pl.col("crowd") >= CROWD_SIZE)))
        .with_columns(in_scan=_in_scan() & ~flooding, in_sweep=_in_sweep() & ~flooding)
        .select(
            "flooding",
            "swept",
            "persistent",
            "pair_size",
            "pair_sought",
            "in_a_row",
            "crowd",
            "few_name_servers",
            "has_resolver",
            wide=in_either,
            owner=owner,
        )
    )
    return table.hstack(verdicts)


def with_crowds(table: pl.DataFrame) -> pl.DataFrame:
    """Many outsiders at once are a flood, not weather. The table holds whole destinations."""
    # To a blind sensor, the acknowledgements of a busy server's clients look like a crowd.
    crowding = INBOUND & ((_EMPTY & (_UDP | (pl.col("strays") < _COUNT) | (pl.col("blindness") == 0))) | _STUFFED)
    [size] = Groups(table, "destination", pl.when(~_STUFFED).then(_PORT), _MOMENT).sums(table, size=crowding)
    crowded = pl.lit(table.select(crowding).to_series() & (size >= CROWD_SIZE))
    return table.with_columns(
        crowd=pl.max_horizontal("crowd", size),
        flooding=pl.col("flooding") | crowded,
        owner=pl.when(crowded).then(_owner("conversation")).otherwise("owner"),
    )


def with_echoes(table: pl.DataFrame) -> pl.DataFrame:
    """What a relay asks of a peer because its clients did is theirs already. The table holds whole destinations."""
    if not table["relayed"].any():
        return table
    asked = table.filter("relayed").group_by(pl.col("address").alias("source"), *SERVICE).agg(asked=_COUNT.sum())
    echo = _COUNT <= ECHOES_A_REQUEST * pl.col("asked") + SLIGHT_CONNECTIONS
    joined = table.join(asked, on=CONVERSATION, how="left", maintain_order="left")
    return joined.with_columns(
        owner=pl.when(echo, pl.col("owner") == "conversation").then(_owner("echo")).otherwise("owner")
    ).drop("asked")


def _owner(name: str) -> pl.Expr:
    return pl.lit(name, OWNERS)


def _in_a_row(table: pl.DataFrame) -> pl.Series:
    """Whether each is a ping or a TCP probe at the address after one of its source's like probes."""
    tried = (INTERNAL & _PROBE) | (OUTBOUND & _DEAD)
    probes = table.lazy().with_row_index("row").filter(tried, ~_UDP).select("row", *_SWEEP, "destination")
    addresses = probes.select(pl.col("destination").unique()).collect()
    numbered = probes.join(addresses.with_columns(number=as_numbers(addresses.to_series())).lazy(), on="destination")
    following = numbered.join(numbered.with_columns(pl.col("number") + 1), on=[*_SWEEP, "number"], how="semi")
    return at_rows(table, following.select("row", found=True).collect()).to_series().fill_null(False)


def _with_breadth(marks: pl.DataFrame) -> pl.DataFrame:
    """For each conversation, how much else its source tried: on that host, on that port, and at all."""
    pair_size, dead, one = pl.col("pair_size"), pl.col("dead"), pl.lit(1, pl.UInt32)
    marks = marks.with_columns(passing=pl.col("swept") & ~pl.col("persistent"), refused=dead & ~pl.col("persistent"))
    brief = pl.col("probe") & ~pl.col("persistent")
    marks = marks.with_columns(sought=brief & SOUGHT, telling=brief & ~OUTBOUND & (SOUGHT | pl.col("in_a_row")))
    by_pair = {
        "pair_sought": pl.col("sought"), "pair_size": one, "pair_probes": pl.col("scanned"),
        "pair_refused": pl.col("refused"), "pair_count": _COUNT,
    }  # fmt: skip
    by_port = {
        "sweep_telling": pl.col("telling"), "sweep_size": one, "sweep_probes": pl.col("swept"),
        "sweep_passing": pl.col("passing"), "sweep_count": _COUNT,
    }  # fmt: skip
    totals = {_PAIR: by_pair, _SWEEP: by_port, (*_PAIR, "moment"): {"crowd": pl.col("stuffed")}}
    sums = together(*(partial(Groups(marks, *key).sums, marks, **values) for key, values in totals.items()))
    marks = marks.with_columns(chain(*sums)).with_columns(
        in_block=INTERNAL & (pl.col("pair_refused") >= BLOCK_PORTS),
        # Each host counts once, in whole thousandths so that the sum is exact in any order.
        host=1000 // pair_size,
        dead_host=dead * 1000 // pair_size,
    )
    by_source = Groups(marks, "source").sums(
        marks,
        block_probes=pl.col("in_block"),
        sought_in_all=pl.col("sought") & (pl.col("pair_sought") > 1) & ~OUTBOUND,
        hosts=pl.col("host"),
        servers_outside=DNS & OUTBOUND,
        servers_inside=DNS & INTERNAL & ~pl.col("broadcast"),
        dead_hosts=pl.col("dead_host"),
        hosts_inside=pl.col("host") * INTERNAL,
        dead_hosts_inside=pl.col("dead_host") * INTERNAL * ~pl.col("persistent"),
    )
    # A resolver that works from the root down asks many servers.
    return marks.with_columns(by_source).with_columns(
        few_name_servers=pl.col("servers_outside") <= 4, has_resolver=pl.col("servers_inside") > 0
    )


def _in_scan() -> pl.Expr:
    probes = pl.col("pair_probes")
    one_host = (probes >= SCAN_PORTS) & (2 * probes >= pl.col("pair_size"))
    sought = pl.col("pair_sought")
    few = (sought >= SOUGHT_ON_ONE) | ((sought > 1) & (pl.col("sought_in_all") >= SOUGHT_IN_ALL))
    # On many hosts, those few are one sweep, and must not be told as a scan besides.
    few &= pl.col("sweep_passing") < SWEEP_HOSTS_INSIDE
    return (
        one_host | (few & pl.col("probe")) | (pl.col("in_block") & (pl.col("block_probes") >= BLOCK_PROBES))
    ) & _in_proportion("pair")


def _in_sweep() -> pl.Expr:
    least = (
        pl.when(HOUSEKEEPING_PORT & OUTBOUND)
        .then(SWEEP_HOSTS_HOUSEKEEPING)
        .when(OUTBOUND)
        .then(SWEEP_HOSTS_OUTSIDE)
        .otherwise(SWEEP_HOSTS_INSIDE)
    )
    probes, dead_hosts = pl.col("sweep_probes"), pl.col("dead_hosts")
    wide = (
        (pl.col("sweep_passing") >= least) | (probes >= REPEATED_SWEEP_HOSTS) | (pl.col("sweep_telling") >= FEW_HOSTS)
    )
    one_port = wide & (probes >= SWEEP_SHARE * pl.col("sweep_size")) & _in_proportion("sweep")
    any_port = (dead_hosts >= 1000 * SWEEP_HOSTS_ANY_PORT) & (2 * dead_hosts >= pl.col("hosts")) & pl.col("refused")
    dead_inside = pl.col("dead_hosts_inside")
    roaming = (dead_inside >= 1000 * SWEEP_HOSTS_ANY_PORT_INSIDE) & (2 * dead_inside >= pl.col("hosts_inside"))
    any_port |= roaming & INTERNAL & pl.col("refused")
    any_port |= INBOUND & (dead_hosts >= 1000 * SWEEP_HOSTS_OUTSIDE) & pl.col("refused")
    # What a host gets from web servers while it sweeps for others is taken to be its browsing.
    browsing = OUTBOUND & _PORT.is_in(protocols.WEB_PORTS)
    # Nor are the servers that it keeps using part of a sweep that passed once.
    own_servers = pl.col("regular") & (pl.col("sweep_count") < 2 * pl.col("sweep_size"))
    return (one_port & ~(browsing & ~_EMPTY) & ~own_servers) | (any_port & ~browsing)


def _in_proportion(group: str) -> pl.Expr:
    mean = pl.col(f"{group}_count") / pl.col(f"{group}_size")
    no_busier = (_COUNT <= SCAN_CONNECTIONS) | (_COUNT <= SCAN_TIMES_THE_MEAN * mean)
    return pl.col("slight") | (_EMPTY & no_busier)


# A proxy passes a request on within this long.
RELAY_LAG = 10_000_000


def without_echoes(conversations: pl.DataFrame) -> pl.DataFrame:
    """A proxy's conversation that has no name, but begins and ends with one that it relayed, is that one again."""
    asked = conversations.filter("relayed").select("first", source="address", last_asked="last").sort("first")
    passed_on = (
        conversations.with_row_index("row")
        .filter("on_behalf")
        .sort("first")
        .join_asof(asked, on="first", by="source", strategy="nearest", tolerance=RELAY_LAG, check_sortedness=False)
        .filter((pl.col("last") - pl.col("last_asked")).abs() <= RELAY_LAG)
    )
    return conversations.filter(~pl.int_range(pl.len()).is_in(passed_on["row"].implode()))
