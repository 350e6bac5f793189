"""The features of a source that scans or sweeps, and of a target that is probed.

Each is an aggregate over the conversations that its view owns, or an expression over the row that those make.
"""

from collections.abc import Mapping
from typing import Any

import polars as pl

from outwood.analysis.behaviours.feature import Feature, fact, ramp
from outwood.analysis.behaviours.history import HABITUAL, with_history
from outwood.analysis.behaviours.view import ONSET, SPAN, BaseView
from outwood.analysis.views.traffic.conversations import INBOUND, INTERNAL
from outwood.analysis.views.traffic.grouping import SOUGHT
from outwood.analysis.views.traffic.open_ports import with_ports_apart
from outwood.analysis.views.traffic.peer_software import SHARING_PHRASE, TRAVERSAL_PHRASE
from outwood.analysis.views.traffic.summaries import CONVERSATION
from outwood.analysis.views.traffic.terms import COUNT, PORT, UDP
from outwood.common import units
from outwood.common.units import MINUTE
from outwood.logs.entities import protocols

_TRIED = COUNT - pl.col("strays")
_RETRIED_SITE = PORT.is_in(protocols.WEB_PORTS) & ~INTERNAL & (COUNT > 1)
_TOTALS = [
    pl.col("wide").any(),
    pl.col("count", "failed", "sent", "received").sum(),
    pl.col("first", "port", "host_first").min(),
    pl.col("end", "last", "host_last").max(),
    pl.col("persistent").mean(),
    INTERNAL.mean().alias("internal_share"),
    PORT.is_in([*protocols.WEB_PORTS, *protocols.HOUSEKEEPING_PORTS]).mean().alias("everyday_share"),
    pl.col("pair_size", "pair_sought").max(),
    SOUGHT.sum().alias("sought"),
    (UDP & PORT.is_in(protocols.DEVICE_PORTS)).mean().alias("device_share"),
    pl.col("in_a_row", "sharing", "traversal").mean(),
    ((pl.col("sharing") + pl.col("traversal") == 0) & pl.col("swept") & ~_RETRIED_SITE).sum().alias("unexplained"),
    (~INTERNAL & pl.col("main_name").is_not_null()).mean().alias("named_share"),
    (PORT >= protocols.FIRST_EPHEMERAL_PORT).mean().alias("ephemeral_share"),
    pl.col("destination").filter("swept").n_unique().alias("hosts"),
    pl.col("source").filter(_TRIED > 0).n_unique().alias("sources"),
    pl.col("source").n_unique().alias("senders"),
    PORT.filter(_TRIED > 0).n_unique().alias("ports"),
    _TRIED.sum().alias("attempts"),
    pl.len().alias("probes"),
]
_INSIDE, _HOSTS, _HOURS = pl.col("internal_share"), pl.col("hosts"), pl.col("hours")

_UNANSWERED = pl.col("failed") / COUNT
# A few tries say as much as this many, at most, where they are aimed as an intruder's are.
ENOUGH = 30


def _ports_phrase(row: Mapping[str, Any]) -> str:
    sought = f", and {row['sought']:,} tries at services that intruders seek" * (row["ports_tried"] > row["pair_size"])
    return f"{units.counted(row['pair_size'], 'port')} tried on one host{sought}"


def _hosts_phrase(row: Mapping[str, Any]) -> str:
    inside = round(row["hosts"] * row["internal_share"])
    aim = ", address after address" if row["in_a_row"] > 0.5 else ", for a service that intruders seek"
    return f"{units.counted(inside, 'inside host')} probed{aim * (row['hosts_tried'] > 1.5 * inside)}"


def _probers_phrase(row: Mapping[str, Any]) -> str:
    strays = row["senders"] - row["sources"]
    but = f", {strays:,} of them only with stray packets" * (strays > 0)
    return f"{units.counted(row['senders'], 'outside host')} probed it{but}"


_AIMED_PORTS = pl.max_horizontal(5 * pl.col("pair_sought"), 2.5 * pl.col("sought")) * ramp(_UNANSWERED, 0.1, 0.4)
# A large scan has the number of its probes to speak for it.
_AIMED_PORTS = _AIMED_PORTS.clip(0, ENOUGH) * (1 - ramp(pl.col("probes"), 60, 400))
PORTS_TRIED = Feature(
    "ports_tried", pl.max_horizontal("pair_size", _AIMED_PORTS), usual=8, large=30, phrase=_ports_phrase
)
PROBES = Feature("probes", pl.col("probes"), usual=20, large=120, phrase="{value} ports tried over all hosts")
_AIM = (pl.col("sought") / pl.col("probes") + pl.col("in_a_row")) * ramp(_UNANSWERED, 0.1, 0.4)
_AIMED_HOSTS = _HOSTS * _INSIDE * (1 + _AIM * (1 + ramp(_HOSTS * MINUTE / SPAN.clip(1), 0.5, 5)))
HOSTS_TRIED = Feature(
    "hosts_tried", pl.max_horizontal(_HOSTS * _INSIDE, _AIMED_HOSTS.clip(0, ENOUGH)), 8, 30, _hosts_phrase
)
HOSTS_TRIED_OUTSIDE = Feature(
    "outside_hosts_tried", _HOSTS * (1 - _INSIDE), usual=3, large=30, phrase="{value} outside host[s] probed"
)
OUTSIDE = fact("outside", 1 - _INSIDE, "dead addresses outside may be only a stale list")
UNANSWERED = Feature("unanswered", _UNANSWERED, 0, 0.7, "{value} went unanswered", units.percent)
ODD_PORTS = fact(
    "away_from_the_web",
    (1 - pl.col("everyday_share")) * (1 - _INSIDE),
    "it calls outside, on other ports than the web's",
)
# Inside, a sweep that every host answers knew where they were, as an inventory tool does.
KNEW_THEM = fact("all_answered", 1 - ramp(UNANSWERED.value, 0.05, 0.3), "nearly every host answered")
MONITORING = fact(
    "monitoring", _INSIDE * pl.col("persistent") * (1 - UNANSWERED.value), "it keeps polling the same hosts"
)
# A site's own scanner works fast, or in a nightly window. One that creeps is hiding, however long it has done so.
_OPENLY = pl.max_horizontal(ramp(COUNT / _HOURS, 100, 1000), 1 - ramp(_HOURS / pl.col("days_alike"), 2, 8))
OWN_SCANNER = fact(
    "habit",
    _INSIDE * HABITUAL * _OPENLY,
    lambda row: f"it has done so openly on {units.counted(row['habit_days'], 'day')}",
)
# Peers that look for each other, as Windows does to share updates, each try a few dozen hosts.
PEER_TO_PEER = fact(
    "hosts_alike",
    ramp(pl.col("sweepers"), 2, 6) * (1 - ramp(_HOSTS, 60, 150)) * ~PORT.is_in(list(protocols.REMOTE_SERVICES)),
    lambda row: f"{units.counted(row['sweepers'], 'host')} here do the same",
)
# Such software must not hide a sweep that its host makes besides.
_NOTHING_ELSE = 1 - ramp(pl.col("unexplained"), 10, 40)
FILE_SHARING = fact("file_sharing", pl.col("sharing") * _NOTHING_ELSE, SHARING_PHRASE)
TRAVERSAL = fact("real_time", pl.col("traversal") * _NOTHING_ELSE, TRAVERSAL_PHRASE)
LOOKED_UP = fact("looked_up", pl.col("named_share"), "it had looked those hosts up by name")
_SCATTERED = (1 - _INSIDE) * (1 - ramp(pl.col("in_a_row"), 0.2, 0.6))
# A search for web servers goes through thousands of addresses.
CUT_OFF = fact(
    "cut_off",
    _SCATTERED * pl.col("everyday_share") * ramp(COUNT / pl.col("probes"), 1, 2) * (1 - ramp(_HOSTS, 100, 600)),
    "it keeps trying a few web servers, as a client that is cut off does",
)
FOR_PRINTERS = fact("seeks_printers", _INSIDE * pl.col("device_share"), "drivers look for printers on that port")
# Of addresses picked at random, next to none answer.
FROM_A_LIST = fact(
    "from_a_list",
    _SCATTERED * ramp(1 - _UNANSWERED, 0.05, 0.25) * (1 - ramp(_HOSTS, 50, 300)) * ~PORT.is_in(protocols.SOUGHT_PORTS),
    "many answered, as the servers on a program's list do",
)
REPLIES = fact(
    "clients_ports",
    ramp(pl.col("ephemeral_share"), 0.7, 0.95),
    "the ports are those that clients call from, so these may be replies",
)

PROBERS = Feature("outside_sources", pl.col("sources"), usual=3, large=40, phrase=_probers_phrase)
PORTS_PROBED = Feature("ports_probed", pl.col("ports"), usual=3, large=20, phrase="{value} port[s] tried")
ATTEMPTS = Feature("connections", pl.col("attempts"), usual=8, large=60, phrase="{value} connection[s]")
SWEPT = fact("part_of_a_sweep", pl.col("wide"), "it is one of many that a source tried")

OF_SCANNERS = (PORTS_TRIED, PROBES, UNANSWERED, OWN_SCANNER, REPLIES, TRAVERSAL)
OF_SWEEPERS = (
    HOSTS_TRIED,
    HOSTS_TRIED_OUTSIDE,
    OUTSIDE,
    UNANSWERED,
    ODD_PORTS,
    KNEW_THEM,
    MONITORING,
    OWN_SCANNER,
    PEER_TO_PEER,
    FILE_SHARING,
    TRAVERSAL,
    LOOKED_UP,
    CUT_OFF,
    FOR_PRINTERS,
    FROM_A_LIST,
)
OF_TARGETS = (PROBERS, PORTS_PROBED, ATTEMPTS, SWEPT)


def together(view: BaseView, conversations: pl.DataFrame) -> pl.DataFrame:
    """One row for each source or target that the view owns conversations of."""
    side, totals = (INBOUND, _TOTALS) if view.key == ("destination",) else (~INBOUND, [*_TOTALS, ONSET.alias("onset")])
    rows = conversations.lazy().filter(side, pl.col("owner") == view.name).group_by(view.key).agg(totals).collect()
    return with_ports_apart(rows, conversations.lazy().filter(side), view.key)


def probers(
    view: BaseView, conversations: pl.DataFrame, hours: pl.LazyFrame, past: pl.DataFrame | None
) -> pl.DataFrame:
    """Scanners or sweepers, each against its own past. The table holds whole sources."""
    owned = conversations.lazy().filter(pl.col("owner") == view.name).select(CONVERSATION)
    own_hours = (
        hours.join(owned, on=CONVERSATION, how="semi")
        .group_by("source", "bucket")
        .agg(pl.sum("count", "sent"))
        .collect()
    )
    busy = own_hours.group_by("source").agg(hours=pl.col("bucket").n_unique())
    return with_history(
        together(view, conversations).join(busy, on="source", how="left"), own_hours.lazy(), view.key, past
    )
