"""Takes the summaries of connections through two stages, one shard at a time, and learns the network on the way.

What a source does is judged in shards that hold whole sources, and what a service sees in shards that hold
whole destinations. Only a census ever comes together.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from outwood.analysis.behaviours.baseline import Baseline, require
from outwood.analysis.behaviours.days import days_of
from outwood.analysis.behaviours.evidence import EVIDENCE, TOTALS
from outwood.analysis.behaviours.history import with_history
from outwood.analysis.behaviours.rhythm import FEWEST_EVENTS, with_rhythms
from outwood.analysis.behaviours.site import Census, Network, Site
from outwood.analysis.behaviours.table import Behaviours, Health, Points
from outwood.analysis.behaviours.view import ROUTES, SUMMARIES, BaseView, Digest, Scene
from outwood.analysis.views.context import HABIT, IS_NEW, SERVER
from outwood.analysis.views.traffic import (
    actions,
    contact,
    context,
    guessing,
    open_ports,
    peer_software,
    peers,
    precursors,
    probing,
    spreading,
)
from outwood.analysis.views.traffic.clues import Clues, with_clues
from outwood.analysis.views.traffic.conversations import INBOUND, conversations, with_bulk_began, with_guesses_before
from outwood.analysis.views.traffic.destinations import Directory, by_peer, routes_of, with_routes
from outwood.analysis.views.traffic.grouping import with_crowds, with_echoes, with_owners, without_echoes
from outwood.analysis.views.traffic.health import BLIND_SENSOR, blindness, pulse
from outwood.analysis.views.traffic.roles import COUNTS, census_of, count_hosts
from outwood.analysis.views.traffic.sensor import check_sensor
from outwood.analysis.views.traffic.summaries import CONNECTIONS, CONVERSATION, ONLY_ADDED_UP
from outwood.analysis.views.traffic.witnesses import reader_of_connections, without_unplaced_relays
from outwood.common.large_tables import is_large, lean, slices
from outwood.common.shards import ROWS, Shards, Tables, Whole
from outwood.common.threads import together
from outwood.findings.pseudonyms import Mask
from outwood.logs.entities import networks
from outwood.logs.entities.accounts import Accounts
from outwood.logs.entities.domains import registered
from outwood.logs.entities.hosts import Hosts
from outwood.logs.entities.networks import Inside
from outwood.settings import is_network

PULSE, SPANS, VISITED, CHECK_INS = "pulse", "spans", "visited", "check-ins"
HOST_SPAN = {"host_first": pl.col("first").min().over("source"), "host_last": pl.col("last").max().over("source")}
# Strangers who visit once are too many to keep, and say nothing of tomorrow.
MEMORABLE = (pl.col("owner") == "conversation") & (~INBOUND | (pl.col("count") >= 10))


@dataclass(frozen=True)
class Survey(Site):
    stages: tuple[Shards, Shards] | None = None
    """By source and by destination, if there are connections."""
    pulses: pl.DataFrame | None = None


def survey(scene: Scene) -> Survey:
    summaries = scene.summaries.get(CONNECTIONS.name)
    inside = _inside(scene, summaries.shards if summaries else None)
    accounts = Accounts.of(scene.background["accounts"], scene.baseline.accounts if scene.baseline else None)
    leavers = {account: day for user, day in scene.leavers.items() for account in accounts.meant_by(user)}
    told: dict[str, Any] = {"controllers": scene.background["controllers"], "leavers": leavers, "accounts": accounts}
    told["declared"] = scene.settings.site
    if summaries is None:
        hosts = Hosts(scene.background, Census.unknown().roles, inside)
        return Survey(replace(Network.unknown(inside), machines=hosts.machines, **told), hosts)
    past = {view.name: scene.baseline.past(view) if scene.baseline else None for view in VIEWS}
    past[CHECK_INS] = scene.baseline.check_ins(CONVERSATIONS) if scene.baseline else None
    directory = Directory.of(scene.background.sightings(inside), inside)
    clues = Clues.of(scene.background)
    first = partial(
        _by_source,
        reader_of_connections(scene),
        inside,
        blindness(summaries.shards),
        directory,
        clues,
        past,
        not scene.may_learn,
    )
    by_source, moved = summaries.shards.regroup(
        first, "destination", (ROWS, ROUTES, precursors.VISITS, context.RESIDENTS)
    )
    counts, pulses, spans, visited = zip(
        *by_source.gather(lambda held: ([held[name] for name in COUNTS], held[PULSE], held[SPANS], held[VISITED])),
        strict=True,
    )
    census = census_of(counts)
    stages = by_source, moved.map(partial(_by_destination, census, past[CONVERSATIONS.name]))
    hosts = Hosts(scene.background, census.roles, inside)
    visited_domains = pl.concat(visited).to_series().unique()
    network = Network(inside, census, pl.concat(spans), visited_domains, machines=hosts.machines, **told)
    return Survey(network, hosts, stages, pl.concat(pulses))


def _inside(scene: Scene, shards: Shards | None) -> Inside:
    def from_pairs(work: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
        assert shards
        return pl.concat(shards.gather(lambda tables: work(tables[ROWS]), networks.PAIR_COLUMNS))

    flagged, given, baseline = pl.Series("address", [], dtype=pl.String), scene.settings.local_networks, scene.baseline
    if shards and not given:
        flagged = from_pairs(networks.flagged)["address"].unique()
    inside = Inside(given or networks.PRIVATE, flagged)
    if learned := not given and baseline and "inside" in baseline.tables:
        assert baseline
        flagged = pl.concat([flagged, baseline.tables["inside"]["address"]]).unique()
        inside = Inside(baseline.words("networks"), flagged, baseline.words("assumed"))
    if not shards:
        return inside
    unplaced = from_pairs(partial(networks.unplaced_sites, inside=inside))
    if not (given or learned):
        inside = replace(inside, assumed=networks.assumed_networks(unplaced, lambda: from_pairs(networks.count_pairs)))
    return replace(inside, transit=networks.is_transit(unplaced))


def _by_source(
    read: Callable[[Tables], pl.DataFrame],
    inside: Inside,
    blind: float,
    directory: Directory,
    clues: Clues,
    past: dict[str, Any],
    last_use: bool,
    tables: Tables,
) -> Tables:
    summaries = read(tables)
    if last_use:
        tables.clear()
    local = inside.among(summaries["source"], summaries["destination"])
    summaries, routes = by_peer(summaries, local, directory)
    table, summaries = lean(conversations(summaries, blind)), summaries.drop(ONLY_ADDED_UP)
    table = networks.with_directions(with_routes(table, routes), local, inside.transit)
    table = lean(with_owners(peer_software.with_peer_software(table)))
    busy = (pl.col("count") + pl.col("requests") >= FEWEST_EVENTS) & (pl.col("owner") == CONVERSATIONS.name)
    more = together(
        lambda: with_rhythms(table, summaries, CONVERSATION, busy, past[CHECK_INS]),
        lambda: with_guesses_before(table, summaries).with_columns(**HOST_SPAN),
        lambda: with_clues(with_bulk_began(table, summaries), summaries, clues),
        lambda: open_ports.with_open_ports(table, summaries),
    )
    table = table.hstack([column for each in more for column in each.drop(table.columns)])
    hours = summaries.lazy().select(*CONVERSATION, "bucket", "count", "sent")
    own, history, pulses, spans, *probers = together(
        lambda: context.among_own(table, directory),
        lambda: with_history(table, hours, CONVERSATION, past[CONVERSATIONS.name], MEMORABLE),
        lambda: pulse(summaries),
        lambda: table.filter(~INBOUND).group_by("source").agg(pl.first(*HOST_SPAN)).cast({"source": pl.String}),
        *(partial(probing.probers, view, table, hours, past[view.name]) for view in (SCANNERS, SWEEPERS)),
    )
    return {
        ROWS: lean(own.hstack(history.drop(table.columns))),
        SUMMARIES: summaries.select(*CONVERSATION, *EVIDENCE),
        ROUTES: routes,
        precursors.VISITS: precursors.visits(table),
        context.RESIDENTS: context.residents(table),
        PULSE: pulses,
        SPANS: spans,
        VISITED: registered(routes["host"].unique().drop_nulls()).unique().drop_nulls().to_frame(),
        SCANNERS.name: probers[0],
        SWEEPERS.name: probers[1],
        **count_hosts(table),
    }


def _by_destination(census: Census, past: pl.DataFrame | None, tables: Tables) -> Tables:
    table = lean(with_echoes(with_crowds(tables[ROWS])))
    own = context.among_peers(table, census, tables[context.RESIDENTS], past)
    own = lean(precursors.with_callbacks(own, tables[precursors.VISITS]))
    own = guessing.with_guessers(spreading.with_sequels(own, census, tables[precursors.VISITS]))
    graded = (part.lazy().with_columns(CONVERSATIONS.values).collect(engine="in-memory") for part in slices(own))
    return {
        ROWS: table.select(*CONVERSATION, *TOTALS, "routed", "owner"),
        ROUTES: tables[ROUTES],
        CONVERSATIONS.name: pl.concat(lean(part, is_large(len(own))) for part in graded),
        TARGETS.name: probing.together(TARGETS, table).with_columns(TARGETS.values),
    }


@dataclass(frozen=True)
class TrafficView(BaseView):
    """Each conversation belongs to one of these views, which is its `owner`."""

    @property
    def digests(self) -> tuple[Digest, ...]:
        return (CONNECTIONS,)

    def behaviours(self, scene: Scene) -> Behaviours:
        stages = scene.once(survey).stages
        assert stages
        if self == CONVERSATIONS:
            return Conversations(self, scene, stages[1], *stages, MEMORABLE)
        if self == TARGETS:
            return Behaviours(self, scene, stages[1], *stages, None)
        # They are few, and are compared with one another.
        rows = pl.concat(stages[0].gather(lambda held: held[self.name])).with_columns(sweepers=pl.len().over("port"))
        return Probers(self, scene, Whole({self.name: rows.with_columns(self.values)}), *stages)

    def members(self, keys: pl.DataFrame, tables: Tables) -> pl.DataFrame:
        return tables[ROWS].filter(pl.col("owner") == self.name).drop("owner").join(keys, on=self.key)

    def routes(self, members: pl.DataFrame, tables: Tables) -> pl.DataFrame:
        return routes_of(members, tables[ROUTES]).with_columns(user=pl.lit(None, pl.String))

    def recalled(self, baseline: Baseline) -> Iterator[tuple[str, pl.DataFrame]]:
        if "inside" in baseline.tables or self.is_in(baseline):
            require(baseline.tables["inside"]["address"].dtype == pl.String and CONVERSATIONS.is_in(baseline))
            require(all(map(is_network, baseline.words("networks") + baseline.words("assumed"))))
        return baseline.recalled(self, with_past=self != TARGETS)


def _conversation_days(scene: Scene) -> pl.DataFrame:
    """Only `learn` needs these, so they are worked out again from the summaries, and cost a hunt nothing."""
    summaries, inside = scene.summaries[CONNECTIONS.name], scene.site.network.inside
    read, directory = reader_of_connections(scene), Directory.of(scene.background.sightings(inside), inside)

    def days(tables: Tables) -> pl.DataFrame:
        hours = read(tables)
        hours, _ = by_peer(hours, inside.among(hours["source"], hours["destination"]), directory)
        return days_of(CONVERSATION, hours, timed=True)

    return pl.concat(summaries.shards.gather(days))


class Probers(Behaviours):
    def by_day(self) -> pl.DataFrame:
        name, days = self.view.name, self.scene.once(_conversation_days)
        owned = pl.concat(self.by_peer.gather(lambda held: held[ROWS].filter(owner=name).select(CONVERSATION)))
        return (
            days.join(owned.cast(days.select(CONVERSATION).schema), CONVERSATION, "semi", nulls_equal=True)
            .group_by(*self.view.key, "day")
            .agg(pl.sum("count", "sent"), pl.col("hours").bitwise_or())
            .with_columns(moments=pl.lit(None, days.schema["moments"]))
        )


class Conversations(Behaviours):
    """These speak for the traffic as a whole too."""

    def by_day(self) -> pl.DataFrame:
        return self.scene.once(_conversation_days)

    def offer(self, points: Points, faint: float, weak: float) -> tuple[pl.DataFrame, pl.DataFrame]:
        sample, chosen = super().offer(points, faint, weak)
        return sample, without_unplaced_relays(without_echoes(chosen))

    def health(self, mask: Mask, until: int) -> Health:
        found = self.scene.once(survey)
        assert found.pulses is not None
        pulses = found.pulses.filter(pl.col("first") <= until)
        sensor, faults = check_sensor(pulses, self.scene.background["losses"], found.network.inside, mask)
        return Health(faults, sensor)

    def remembered(self, sample: pl.DataFrame, suspects: pl.DataFrame) -> tuple[Tables, dict[str, Any]]:
        inside = self.scene.site.network.inside
        tables = super().remembered(sample, suspects)[0] | {"inside": inside.flagged.to_frame("address")}
        return tables, {"networks": inside.networks, "assumed": inside.assumed}


_FEATURES = [each for part in (contact, peers, actions, peer_software, spreading, guessing) for each in part.FEATURES]
CONVERSATIONS = TrafficView(
    "conversation",
    CONVERSATION,
    tuple(dict.fromkeys([*_FEATURES, BLIND_SENSOR, IS_NEW, HABIT, SERVER])),
)
SCANNERS = TrafficView("scanner", ("source",), probing.OF_SCANNERS)
SWEEPERS = TrafficView("sweeper", ("source",), probing.OF_SWEEPERS)
TARGETS = TrafficView("target", ("destination",), probing.OF_TARGETS)
VIEWS = (CONVERSATIONS, SCANNERS, SWEEPERS, TARGETS)
