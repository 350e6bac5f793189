"""Takes a network's summaries through the stages, one shard at a time, to a ranked verdict.

What a source does is judged in shards that hold whole sources, and what a service sees in shards that hold
whole destinations. Only a census, the fit samples and the behaviours near a floor ever come together.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from outwood.detectors.spec import Spec
from outwood.features import places
from outwood.features.census import Census, count_hosts
from outwood.features.conversations import conversations
from outwood.features.feature import View
from outwood.features.network import CONVERSATIONS, SCANNERS, SWEEPERS, TARGETS, VIEWS, one_by_one, together
from outwood.features.owners import with_crowds, with_owners
from outwood.features.past import remembered
from outwood.features.places import Inside
from outwood.features.rhythm import rhythms
from outwood.features.summaries import CONVERSATION, PORT, merge
from outwood.findings import facts, ranking
from outwood.findings.allowing import expected_behaviours
from outwood.findings.baseline import Normal
from outwood.findings.explaining import explain
from outwood.findings.kinds import near_a_floor
from outwood.findings.model import Model, fit, fit_sample
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, Severity
from outwood.findings.shards import ROWS, Shards, Tables, Whole
from outwood.settings import Settings

FLAGGED = "flagged"


@dataclass(frozen=True)
class Verdict:
    by_source: Shards
    by_destination: Shards
    samples: dict[View, pl.DataFrame]
    found: dict[View, pl.DataFrame]
    """The behaviours that belong to a finding."""
    models: dict[View, Model]
    order: pl.DataFrame
    inside: Inside
    names: pl.DataFrame
    allowed: int

    def findings(self, shown: pl.DataFrame, mask: Mask) -> list[Finding]:
        """`shown` is some of the rows of `order`."""
        if shown.is_empty():
            return []
        found = self._found_in(shown)
        known = facts.gather_facts(_keys(found), self.by_source, self.by_destination)
        return list(
            explain(shown, found, self.models, known, dict(self.names.select("address", "name").iter_rows()), mask)
        )

    def _found_in(self, shown: pl.DataFrame) -> dict[View, pl.DataFrame]:
        return {view: table.join(shown, on="finding", how="semi") for view, table in self.found.items()}

    def normal(self) -> Normal:
        past = pl.concat(self.by_destination.gather(lambda tables: remembered(tables[CONVERSATIONS.name])))
        return Normal({view.name: sample.drop("chance") for view, sample in self.samples.items()}, past, self.inside)

    def members(self, ranks: Sequence[int]) -> pl.DataFrame:
        """The conversations of these findings, each with its finding's `rank`."""
        chosen = self.order.select("finding", "rank").filter(pl.col("rank").is_in(ranks))
        members = pl.concat(self.by_destination.gather(partial(facts.members, _keys(self._found_in(chosen)))))
        return members.join(chosen, on="finding").select(*CONVERSATION, "rank")

    @property
    def scoring(self) -> "Scoring":
        graded = {view: table.group_by(view.key).agg(pl.max("severity", "score")) for view, table in self.found.items()}
        return Scoring(self.models, graded)

    def scores(self, connections: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        scored = pl.concat(self.by_destination.gather(self.scoring))
        return (record_scores(frame, scored) for frame in connections)


@dataclass(frozen=True)
class Scoring:
    """Gives each conversation its behaviour's score, within a band for its severity, so scores follow ranks."""

    models: dict[View, Model]
    graded: dict[View, pl.DataFrame]

    def __call__(self, tables: Tables) -> pl.DataFrame:
        banded = (pl.col("severity").fill_null(-1) + 1 + pl.col("score")) / (len(Severity) + 1)
        parts = []
        for view, scored in self.graded.items():
            # Every scan and sweep is a finding, unless a rule allows it. The other views hold ordinary behaviour too.
            if view.name in tables:
                seen = tables[view.name]
                scored = seen.select(*view.key, self.models[view].score(seen)).join(
                    scored.drop("score"), on=view.key, how="left"
                )
            owned = tables[ROWS].filter(pl.col("owner") == view.name).select(CONVERSATION)
            parts.append(owned.join(scored, on=view.key, how="left").select(*CONVERSATION, score=banded.fill_null(0)))
        return pl.concat(parts)


def record_scores(connections: pl.DataFrame, scored: pl.DataFrame) -> pl.DataFrame:
    keys = connections.select("uid", "source", "destination", "proto", PORT)
    return keys.join(scored, on=CONVERSATION, how="left", maintain_order="left").select("uid", "score")


def _keys(found: dict[View, pl.DataFrame]) -> dict[View, pl.DataFrame]:
    return {view: table.select(*view.key, "finding", "score") for view, table in found.items()}


@dataclass(frozen=True)
class Judge:
    """All that a verdict depends on, besides the traffic."""

    settings: Settings
    spec: Spec
    seed: int
    normal: Normal | None = None

    @cached_property
    def _normal_models(self) -> dict[View, Model] | None:
        normal = self.normal
        return (
            None if normal is None else {view: fit(view, normal.sample(view), self.spec, self.seed) for view in VIEWS}
        )

    def __call__(self, summaries: pl.DataFrame | Shards, names: pl.DataFrame) -> Verdict:
        """`summaries` is one merged table, or shards of whole sources that are yet to be merged."""
        whole = isinstance(summaries, pl.DataFrame)
        shards = Whole({ROWS: summaries}) if isinstance(summaries, pl.DataFrame) else summaries
        merged = shards.map(partial(_merged, whole))
        inside = self._inside(merged)
        by_source = merged.map(partial(_by_source, inside))
        census = Census.of(by_source.gather(lambda tables: count_hosts(tables[ROWS])))
        past = self.normal.conversations if self.normal else None
        by_destination = by_source.shuffle("destination").map(partial(_by_destination, census, past))

        samples, shortlists = {}, {}
        for held, views in ((by_source, (SCANNERS, SWEEPERS)), (by_destination, (CONVERSATIONS, TARGETS))):
            offers = list(held.gather(partial(_offer, views)))
            for view in views:
                samples[view] = fit_sample(view, pl.concat(offer[view.name][0] for offer in offers))
                shortlists[view] = pl.concat(offer[view.name][1] for offer in offers)
        models = self._normal_models or {view: fit(view, samples[view], self.spec, self.seed) for view in VIEWS}

        found, allowed = {}, 0
        for view in VIEWS:
            candidates = ranking.named(view, shortlists[view])
            candidates = candidates.with_columns(models[view].score(candidates))
            expected = expected_behaviours(self.settings.allow, view, candidates, by_destination, names)
            found[view] = ranking.folded(view, candidates.filter(~expected))
            allowed += ranking.folded(view, candidates.filter(expected))["finding"].n_unique() if expected.any() else 0
        found = ranking.corroborated(found)
        return Verdict(by_source, by_destination, samples, found, models, ranking.ranked(found), inside, names, allowed)

    def _inside(self, shards: Shards) -> Inside:
        if self.settings.local_networks:
            return Inside(self.settings.local_networks, pl.Series([], dtype=pl.String))
        flagged = pl.concat(shards.gather(lambda tables: tables[FLAGGED]["address"]))
        if self.normal:
            known = self.normal.inside
            return Inside(known.networks, pl.concat([flagged, known.flagged]).unique(), known.assumed)
        inside = Inside(places.PRIVATE, flagged.unique())
        unplaced = list(shards.gather(lambda tables: places.unplaced_sites(tables[ROWS], inside)))
        pairs = shards.gather(lambda tables: places.count_pairs(tables[ROWS])) if any(map(len, unplaced)) else []
        return Inside(inside.networks, inside.flagged, places.assumed_networks(pl.concat(unplaced), list(pairs)))


def _merged(already: bool, tables: Tables) -> Tables:
    summaries = tables[ROWS] if already else merge([tables[ROWS]])
    timing = summaries.select(
        *CONVERSATION, "bucket", "seconds", "count", "first", "last", "largest_at", *facts.EVIDENCE
    )
    table = conversations(summaries)
    return {ROWS: table, facts.SUMMARIES: timing, FLAGGED: places.flagged(table).to_frame("address")}


def _by_source(inside: Inside, tables: Tables) -> Tables:
    table = rhythms(tables[facts.SUMMARIES], with_owners(places.with_directions(tables[ROWS], inside)))
    evidence = tables[facts.SUMMARIES].select(*CONVERSATION, *facts.EVIDENCE)
    return {
        ROWS: table,
        facts.SUMMARIES: evidence,
        **{view.name: together(view, table) for view in (SCANNERS, SWEEPERS)},
    }


def _by_destination(census: Census, past: pl.DataFrame | None, tables: Tables) -> Tables:
    table = with_crowds(tables[ROWS])
    views = {CONVERSATIONS.name: one_by_one(table, census, past), TARGETS.name: together(TARGETS, table)}
    return {ROWS: table.select(*facts.MEMBER, "owner"), **views}


def _offer(views: Sequence[View], tables: Tables) -> dict[str, tuple[pl.DataFrame, pl.DataFrame]]:
    return {
        view.name: (fit_sample(view, tables[view.name]), tables[view.name].filter(near_a_floor(view))) for view in views
    }
