"""A score for each connection."""

from dataclasses import dataclass

import polars as pl

from outwood.views.feature import View
from outwood.views.traffic.destinations import ROUTE, with_route
from outwood.views.traffic.summaries import CONVERSATION, IS_LOOKUP
from outwood.views.model import Model
from outwood.findings.record import Severity
from outwood.shards import ROWS, Tables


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
            owned = tables[ROWS].filter(pl.col("owner") == view.name).select(*CONVERSATION, "routed")
            parts.append(owned.join(scored, on=view.key).select(*CONVERSATION, "routed", score=banded))
        return pl.concat(parts)


def record_scores(connections: pl.DataFrame, scored: pl.DataFrame) -> pl.DataFrame:
    """`scored` is by route. What a rule allows, and what a relay only passed on, scores nothing."""
    keys = with_route(connections.filter(~IS_LOOKUP)).select("uid", *ROUTE)
    joined = keys.join(scored.select(*ROUTE, "score"), on=ROUTE, how="left", nulls_equal=True, maintain_order="left")
    return joined.select("uid", pl.col("score").fill_null(0))
