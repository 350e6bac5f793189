"""Keeps what was marked a threat among the findings for as long as it shows its signs.

Anything that recurs becomes a habit, and a habit is doubted until it is too faint to report. A verdict settles that.
"""

from collections.abc import Sequence
from functools import partial

import polars as pl

from outwood.analysis.behaviours.model import Model
from outwood.analysis.behaviours.site import Network
from outwood.analysis.behaviours.table import Behaviours
from outwood.analysis.detections.detection import Detection, of_kind
from outwood.analysis.detections.evidence import Evidence, level_of, score_of
from outwood.analysis.ranking import scoring
from outwood.analysis.verdicts.file import Verdict
from outwood.analysis.verdicts.similarity import Traits
from outwood.common.shards import Tables


def with_threats(
    behaviours: Behaviours,
    model: Model,
    detections: Sequence[Detection],
    verdicts: Sequence[Verdict],
    named: pl.DataFrame,
) -> pl.DataFrame:
    """Once the verdict has doubled their points, such behaviours have at least those that their signs give."""
    view, network = behaviours.view, behaviours.scene.site.network
    threats = [
        each for each in verdicts if each.verdict == "threat" and each.subject and each.subject.view == view.name
    ]
    families = {each.subject.kind for each in threats if each.subject}
    parts = []
    for place, kind in scoring.of_view(view, detections).items():
        if kind.family_name not in families:
            continue
        rows = pl.concat(behaviours.held.gather(partial(_marked, kind, threats, network)))
        if len(rows):
            points = _undoubted(kind).points(rows) * scoring.detector_share(model, rows)
            rows = rows.with_columns(kind=pl.lit(place, pl.Int32), points=points, impact=scoring.number(kind.impact))
            rows = rows.filter(level_of(score_of(pl.col("points")), pl.col("impact")) >= 0)
            parts.append(rows.with_columns(pl.col("points") / 2, aside=False))
    if not any(map(len, parts)):
        return named
    both = [named.with_columns(stood=True), *(each.with_columns(stood=False) for each in parts)]
    # Kinds that share their evidence are names for one thing, which keeps the name that it was marked under.
    senses = pl.Series([[each.weighed for each in detections].index(one.weighed) for one in detections])
    same, stood = [*view.key, pl.lit(senses).gather(pl.col("kind")).alias("sense")], pl.col("stood")
    merit = (2 * of_kind(detections, "family_name").is_in(families) + stood).rank("ordinal", descending=True)
    table = pl.concat(both, how="vertical_relaxed").with_columns(
        points=pl.max("points").over(same),
        aside=pl.when(stood.any().over(same))
        .then(pl.col("aside").any().over(same))
        .otherwise(stood.any().over(view.key)),
    )
    return table.filter(merit.over(same) == 1).drop("stood")


def _undoubted(kind: Detection) -> Evidence:
    return Evidence(kind.weighed.signs, kind.weighed.support)


def _marked(kind: Detection, threats: Sequence[Verdict], network: Network, tables: Tables) -> pl.DataFrame:
    table = tables[kind.view.name]
    rows = table.filter(_undoubted(kind).points(table) >= scoring.WEAK)
    return rows.filter(Traits(kind, rows, network).likeness(threats, "threat")[0] >= 1) if len(rows) else rows
