"""Takes a network's conversations through fitting, scoring and ranking."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from outwood.detectors.spec import Spec
from outwood.features.feature import View
from outwood.features.network import VIEWS, behaviours
from outwood.features.summaries import CONVERSATION, PORT
from outwood.findings import ranking
from outwood.findings.explaining import explain, members_of
from outwood.findings.model import Model, fit
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, Severity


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

    def findings(self, top: int, names: dict[str, str], mask: Mask) -> list[Finding]:
        shown = self.order.head(top) if top else self.order
        return list(explain(shown, self.found, self.models, self.conversations, self.summaries, names, mask))

    def members(self, ranks: Sequence[int]) -> pl.DataFrame:
        """The conversations of these findings, each with its finding's `rank`."""
        chosen = self.order.select("finding").with_row_index("rank", 1).filter(pl.col("rank").is_in(ranks))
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


def judge(
    conversations: pl.DataFrame, summaries: pl.DataFrame, spec: Spec, seed: int, models: dict[View, Model] | None = None
) -> Verdict:
    seen = {view: behaviours(view, conversations, summaries) for view in VIEWS}
    models = models or {view: fit(view, seen[view], spec, seed) for view in VIEWS}
    found = {}
    for view in VIEWS:
        candidates = ranking.named(view, seen[view])
        found[view] = ranking.folded(view, candidates.with_columns(models[view].score(candidates)))
    found = ranking.corroborated(found)
    return Verdict(conversations, summaries, seen, found, models, ranking.ranked(found))
