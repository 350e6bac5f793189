"""Takes a network's conversations through fitting, scoring and ranking."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from outwood.detectors.spec import Spec
from outwood.features.conversations import conversations
from outwood.features.feature import View
from outwood.features.network import CONVERSATIONS, VIEWS, behaviours
from outwood.features.owners import with_owners
from outwood.features.past import remembered
from outwood.features.places import Inside, find_inside, with_directions
from outwood.features.summaries import CONVERSATION, PORT
from outwood.findings import ranking
from outwood.findings.allowing import expected_behaviours
from outwood.findings.baseline import Normal
from outwood.findings.explaining import explain, members_of
from outwood.findings.model import Model, fit, fit_sample
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, Severity
from outwood.settings import Settings


@dataclass(frozen=True)
class Verdict:
    conversations: pl.DataFrame
    summaries: pl.DataFrame
    seen: dict[View, pl.DataFrame]
    """Every behaviour."""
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
        names = dict(self.names.select("address", "name").iter_rows())
        return list(explain(shown, self.found, self.models, self.conversations, self.summaries, names, mask))

    def normal(self) -> Normal:
        samples = {view.name: fit_sample(view, self.seen[view]) for view in VIEWS}
        return Normal(samples, remembered(self.seen[CONVERSATIONS]), self.inside)

    def members(self, ranks: Sequence[int]) -> pl.DataFrame:
        """The conversations of these findings, each with its finding's `rank`."""
        chosen = self.order.select("finding", "rank").filter(pl.col("rank").is_in(ranks))
        parts = [
            members_of(view, found.join(chosen, on="finding", how="semi"), self.conversations)
            for view, found in self.found.items()
        ]
        return pl.concat(parts).join(chosen, on="finding").select(*CONVERSATION, "rank")

    def scores(self, connections: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Each record takes its behaviour's score, within a band for its severity, so scores follow ranks."""
        band = pl.col("severity").fill_null(-1) + 1
        parts = []
        for view, seen in self.seen.items():
            scored = seen.select(*view.key, self.models[view].score(seen))
            graded = scored.join(self.found[view].group_by(view.key).agg(pl.max("severity")), on=view.key, how="left")
            owned = self.conversations.filter(pl.col("owner") == view.name).select(CONVERSATION)
            parts.append(
                owned.join(graded, on=view.key).select(
                    *CONVERSATION, score=(band + pl.col("score")) / (len(Severity) + 1)
                )
            )
        scored = pl.concat(parts)
        for frame in connections:
            keys = frame.select("uid", "source", "destination", "proto", PORT)
            yield keys.join(scored, on=CONVERSATION, how="left", maintain_order="left").select("uid", "score")


@dataclass(frozen=True)
class Judge:
    """All that a verdict depends on, besides the traffic."""

    settings: Settings
    spec: Spec
    seed: int
    normal: Normal | None = None

    @cached_property
    def _normal_models(self) -> dict[View, Model] | None:
        return self.normal and {view: fit(view, self.normal.sample(view), self.spec, self.seed) for view in VIEWS}

    def __call__(self, summaries: pl.DataFrame, names: pl.DataFrame) -> Verdict:
        table = conversations(summaries)
        inside = find_inside(table, self.settings.local_networks, self.normal and self.normal.inside)
        table = with_owners(with_directions(table, inside))
        seen = {view: behaviours(view, table, summaries, self.normal and self.normal.conversations) for view in VIEWS}
        models = self._normal_models or {
            view: fit(view, fit_sample(view, seen[view]), self.spec, self.seed) for view in VIEWS
        }
        found, allowed = {}, 0
        for view in VIEWS:
            candidates = ranking.named(view, seen[view])
            candidates = candidates.with_columns(models[view].score(candidates))
            expected = expected_behaviours(self.settings.allow, view, candidates, table, names)
            found[view] = ranking.folded(view, candidates.filter(~expected))
            allowed += ranking.folded(view, candidates.filter(expected))["finding"].n_unique() if expected.any() else 0
        found = ranking.corroborated(found)
        return Verdict(table, summaries, seen, found, models, ranking.ranked(found), inside, names, allowed)
