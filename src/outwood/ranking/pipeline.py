"""Takes a network's summaries through the stages, one shard at a time, to a ranked verdict.

What a source does is judged in shards that hold whole sources, and what a service sees in shards that hold
whole destinations. Only a census, the fit samples and the behaviours near a floor ever come together.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from outwood.detectors.spec import Spec
from outwood.entities import networks as places
from outwood.views.traffic.roles import COUNTS, Census
from outwood.views.feature import View
from outwood.views.lookups import LOOKUPS
from outwood.views.traffic.features import CONVERSATIONS, SCANNERS, SWEEPERS, TARGETS, VIEWS
from outwood.views.traffic.destinations import ROUTE, Directory
from outwood.entities.networks import Inside
from outwood.views import evidence as facts
from outwood.ranking import ordering as ranking
from outwood.views.traffic import stages
from outwood.ranking.allowing import expected_behaviours
from outwood.views.baseline import Normal
from outwood.stories.explaining import explain, steps_by_story
from outwood.entities.hosts import Hosts
from outwood.views.model import Model, fit, fit_sample
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, Sensor
from outwood.ranking.scores import Scoring, record_scores
from outwood.views.traffic.sensor import check_sensor
from outwood.shards import ROWS, Shards, Whole
from outwood.stories.joining import with_stories
from outwood.entities.background import Background
from outwood.settings import Settings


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
    hosts: Hosts
    pulses: pl.DataFrame
    allowed: int

    def findings(self, shown: pl.DataFrame, mask: Mask) -> list[Finding]:
        """`shown` is some of the rows of `order`."""
        if shown.is_empty():
            return []
        found = self._found_in(shown)
        known = facts.gather_facts(_keys(found), self.by_source, self.by_destination)
        steps = steps_by_story(self.order, shown["story"], mask)
        return list(explain(shown, found, self.models, known, steps, self.hosts, mask))

    def _found_in(self, shown: pl.DataFrame) -> dict[View, pl.DataFrame]:
        return {view: table.join(shown, on="finding", how="semi") for view, table in self.found.items()}

    def sensor(self, mask: Mask, until: int = 2**62) -> tuple[Sensor, dict[str, str]]:
        return check_sensor(
            self.pulses.filter(pl.col("first") <= until), self.hosts.background["losses"], self.inside, mask
        )

    def normal(self) -> Normal:
        shards = [*self.by_source.gather(stages.source_pasts), *self.by_destination.gather(stages.destination_pasts)]
        names = {name for shard in shards for name in shard}
        past = {name: pl.concat(shard[name] for shard in shards if name in shard) for name in names}
        return Normal({view.name: sample.drop("chance") for view, sample in self.samples.items()}, past, self.inside)

    def members(self, ranks: Sequence[int]) -> pl.DataFrame:
        """The routes of these findings, each with its finding's `rank` and a number for its `peer`."""
        chosen = self.order.select("finding", "rank").filter(pl.col("rank").is_in(ranks))
        members = pl.concat(self.by_destination.gather(partial(facts.members, _keys(self._found_in(chosen)))))
        return facts.by_route(members.join(chosen, on="finding"), self.by_source).select(
            *ROUTE, "rank", peer=pl.col("destination").to_physical()
        )

    @property
    def scoring(self) -> Scoring:
        graded = {view: table.group_by(view.key).agg(pl.max("severity", "score")) for view, table in self.found.items()}
        return Scoring(self.models, graded)

    def scores(self, connections: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        scored = facts.by_route(pl.concat(self.by_destination.gather(self.scoring)), self.by_source)
        return (record_scores(frame, scored) for frame in connections)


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

    def __call__(self, summaries: pl.DataFrame | Shards, background: Background) -> Verdict:
        """`summaries` is one merged table, or shards of whole sources that are yet to be merged."""
        whole = isinstance(summaries, pl.DataFrame)
        shards = Whole({ROWS: summaries}) if isinstance(summaries, pl.DataFrame) else summaries
        inside, past = self._inside(shards), self.normal.past if self.normal else {}
        directory = Directory.of(background["sightings"], inside)
        by_source, moved = shards.regroup(partial(stages.by_source, whole, inside, directory, past), "destination")
        counts, pulses = zip(
            *by_source.gather(lambda held: ([held[name] for name in COUNTS], held[stages.PULSE])), strict=True
        )
        census = Census.of(counts)
        by_destination = moved.map(partial(stages.by_destination, census, past))
        hosts = Hosts(background, census.roles)

        samples, shortlists = {}, {}
        for held, views in ((by_source, (SCANNERS, SWEEPERS)), (by_destination, (CONVERSATIONS, TARGETS, LOOKUPS))):
            offers = list(held.gather(partial(stages.offer, views)))
            for view in views:
                samples[view] = fit_sample(view, pl.concat(offer[view.name][0] for offer in offers))
                shortlists[view] = pl.concat(offer[view.name][1] for offer in offers)
        shortlists[CONVERSATIONS] = ranking.without_echoes(shortlists[CONVERSATIONS])
        models = self._normal_models or {view: fit(view, samples[view], self.spec, self.seed) for view in VIEWS}

        found, allowed = {}, 0
        for view in VIEWS:
            candidates = ranking.named(view, shortlists[view])
            candidates = candidates.with_columns(models[view].score(candidates))
            expected = expected_behaviours(
                self.settings.allow, view, candidates, by_source, by_destination, hosts.names
            )
            folded = ranking.folded(view, candidates.with_columns(expected=expected))
            found[view] = folded.filter(~pl.col("expected"))
            allowed += folded.filter("expected")["finding"].n_unique()
        found = ranking.corroborated(found)
        order = with_stories(ranking.ranked(found), found)
        return Verdict(
            by_source, by_destination, samples, found, models, order, inside, hosts, pl.concat(pulses), allowed
        )

    def _inside(self, shards: Shards) -> Inside:
        if self.settings.local_networks:
            return Inside(self.settings.local_networks, pl.Series([], dtype=pl.String))

        def from_pairs(work: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
            return pl.concat(shards.gather(lambda tables: work(tables[ROWS]), places.PAIR_COLUMNS))

        flagged = from_pairs(places.flagged)["address"].unique()
        if self.normal:
            known = self.normal.inside
            return Inside(known.networks, pl.concat([flagged, known.flagged]).unique(), known.assumed)
        unplaced = from_pairs(partial(places.unplaced_sites, inside=Inside(places.PRIVATE, flagged)))
        return Inside(
            places.PRIVATE, flagged, places.assumed_networks(unplaced, lambda: from_pairs(places.count_pairs))
        )
