"""The work that is done on one shard at a time. A feature added here runs on every engine."""

from collections.abc import Sequence

import polars as pl

from outwood.views.traffic import features as network
from outwood.entities import networks as places
from outwood.views.traffic.roles import Census, count_hosts
from outwood.views.traffic.conversations import conversations
from outwood.views.feature import View
from outwood.views.traffic.health import pulse
from outwood.views.lookups import LOOKUPS, with_lookup_counts
from outwood.views.traffic.features import CONVERSATIONS, SCANNERS, SWEEPERS, TARGETS
from outwood.views.traffic.grouping import with_crowds, with_echoes, with_owners
from outwood.views.history import HOST_SPAN, MEMORABLE, remembered, with_history
from outwood.views.traffic.destinations import Directory, by_peer, with_routes
from outwood.entities.networks import Inside
from outwood.views.traffic.rhythm import rhythms
from outwood.views.traffic.summaries import CONVERSATION, merge
from outwood.views import evidence as facts
from outwood.findings.kinds import near_a_floor
from outwood.views.model import fit_sample
from outwood.shards import ROWS, Tables

PULSE = "pulse"


def by_source(merged: bool, inside: Inside, directory: Directory, past: Tables, tables: Tables) -> Tables:
    summaries = tables[ROWS] if merged else merge([tables[ROWS]])
    local = inside.among(summaries["source"], summaries["destination"])
    summaries, routes = by_peer(summaries, local, directory)
    table = with_owners(places.with_directions(with_routes(conversations(summaries), routes), local))
    table = with_lookup_counts(rhythms(summaries, table), summaries).with_columns(**HOST_SPAN)
    hours = summaries.lazy().select(*CONVERSATION, "bucket", "count", "sent")
    probers = {view.name: network.probers(view, table, hours, past.get(view.name)) for view in (SCANNERS, SWEEPERS)}
    table = with_history(table, hours, CONVERSATION, past.get(CONVERSATIONS.name), MEMORABLE)
    evidence = summaries.select(*CONVERSATION, *facts.EVIDENCE)
    return {
        ROWS: table,
        facts.SUMMARIES: evidence,
        facts.ROUTES: routes,
        PULSE: pulse(summaries),
        **probers,
        **count_hosts(table),
    }


def by_destination(census: Census, past: Tables, tables: Tables) -> Tables:
    table, known = with_echoes(with_crowds(tables[ROWS])), past.get(CONVERSATIONS.name)
    return {
        ROWS: table.select(*facts.MEMBER, "owner"),
        CONVERSATIONS.name: network.one_by_one(table, census, known),
        LOOKUPS.name: network.by_domain(table, census, known),
        TARGETS.name: network.together(TARGETS, table),
    }


def offer(views: Sequence[View], tables: Tables) -> dict[str, tuple[pl.DataFrame, pl.DataFrame]]:
    """For each view, a sample to fit on, and the behaviours that are near a floor."""
    return {
        view.name: (
            fit_sample(view, tables[view.name].filter(view.fitted_on)),
            tables[view.name].filter(near_a_floor(view)),
        )
        for view in views
    }


def source_pasts(tables: Tables) -> Tables:
    return {view.name: remembered(view, tables[view.name].filter("owns")) for view in (SCANNERS, SWEEPERS)}


def destination_pasts(tables: Tables) -> Tables:
    parts = [remembered(view, tables[view.name].filter(MEMORABLE)) for view in (CONVERSATIONS, LOOKUPS)]
    return {CONVERSATIONS.name: pl.concat(parts)}
