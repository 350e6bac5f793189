"""A second, small view: each host or account, scored on its behaviours' evidence. Weak signs add up here."""

from collections.abc import Sequence

import polars as pl

from outwood.analysis.behaviours.view import BaseView
from outwood.analysis.detections.detection import Detection, of_kind
from outwood.analysis.detections.evidence import Impact, level_of, score_of
from outwood.analysis.views.traffic.network import CONVERSATIONS
from outwood.common.large_tables import has_twin, lean
from outwood.findings.record import CRITICAL, HIGH

# Another behaviour's points count from here. A desktop has a few just under it.
ORDINARY_POINTS = 3.0
# Only a host's strongest few count, so that a busy one gains nothing by being busy.
MOST_SIGNS = 3
# They raise a behaviour's points by at most this share, and by half of it when they add up to the second number.
MOST_RAISE, HALF_AT = 0.35, 4.0
# To be critical, a finding must be this clearly high, so that a little less of it is still high.
CRITICAL_POINTS = 8.0


def graded(detections: Sequence[Detection], tables: dict[BaseView, pl.DataFrame]) -> dict[BaseView, pl.DataFrame]:
    """Adds `corroboration` (the share that other signs added), `score` and `severity`. The weak have -1."""
    if not tables:
        return tables
    family, stage = (of_kind(detections, name) for name in ("family_name", "stage"))
    # The conversations with one peer are one sign. In other views, so are all the behaviours of one kind.
    signs = pl.concat(
        table.select(
            "points", "impact", "expected", view=pl.lit(view.name), stage=stage,
            entity=pl.col(view.key[0]).cast(pl.String).hash(),
            peer=pl.col("destination").cast(pl.String) if view == CONVERSATIONS else family,
        )
        for view, table in tables.items()
    )  # fmt: skip
    signs = _corroborated(lean(signs)).with_columns(points=pl.col("points") * (1 + pl.col("corroboration")))
    signs = signs.with_columns(score=score_of(pl.col("points"))).with_columns(
        severity=level_of(pl.col("score"), pl.col("impact"))
    )
    # A host that both calls a controller and acts on others is critical on both counts.
    serious = (pl.col("severity") == HIGH) & ~pl.col("expected") & (pl.col("stage") != "")
    stages = pl.when(serious).then("stage")
    critical = serious & (stages.min() != stages.max()).over("entity") & (pl.col("points") >= CRITICAL_POINTS)
    signs = signs.lazy().with_columns(severity=pl.when(critical).then(CRITICAL).otherwise("severity")).collect()
    added = {
        view: signs.filter(view=view.name).select("corroboration", "points", "score", "severity") for view in tables
    }
    return {view: table.with_columns(lean(added[view])) for view, table in tables.items()}


def at_least(severity: int, tables: dict[BaseView, pl.DataFrame]) -> dict[BaseView, pl.DataFrame]:
    return {view: table.filter(pl.col("severity") >= severity) for view, table in tables.items()}


def _corroborated(signs: pl.DataFrame) -> pl.DataFrame:
    counts = ~pl.col("expected") & (pl.col("impact") > Impact.WEATHER)
    excess = pl.col("excess")
    sign = ["entity", "stage", "peer"]
    # In a flood, most hosts have one sign and so nothing to back it.
    strongest = (
        signs.filter(counts, has_twin(signs["entity"]))
        .group_by(sign)
        .agg(excess=(pl.max("points") - ORDINARY_POINTS).clip(0))
        .sort("excess", *sign, descending=True)
        .filter(pl.int_range(pl.len()).over("entity") <= MOST_SIGNS)
    )
    totals = strongest.group_by("entity").agg(
        total=excess.sum(), spare=pl.when(pl.len() > MOST_SIGNS).then(excess.min()).otherwise(0)
    )
    # They back the host's strongest signs. An infected host's updater is still an updater.
    leading = (pl.col("points") / (pl.col("points") * counts).max().over("entity")).fill_nan(0).clip(0, 1) ** 4
    others = (pl.col("total") - pl.coalesce(excess, "spare")).fill_null(0).clip(0)
    joined = (
        signs.lazy()
        .join(strongest.lazy(), on=sign, how="left", maintain_order="left")
        .join(totals.lazy(), on="entity", how="left", maintain_order="left")
    )
    return signs.hstack(
        joined.select(corroboration=MOST_RAISE * others / (others + HALF_AT) * counts * leading).collect()
    )
