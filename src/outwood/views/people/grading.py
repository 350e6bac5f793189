"""Scores user-days, and folds each person's suspicious days into one case."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from outwood.detectors.base import Fitted
from outwood.detectors.forest import Forest
from outwood.detectors.spec import Spec
from outwood.views.people.acts import Concern
from outwood.views.people.standing import SETTLED_DAYS, SIGNALS, Angle, History
from outwood.ranking.allowing import expected_days
from outwood.detections.detection import CRITICAL, HIGH, LOW, MEDIUM, grade
from outwood.views.model import ORDINARY_ROWS
from outwood.settings import Rule

# All but a fiftieth of days have no signal at all, so trees need a large sample to meet the rest.
TREES, SAMPLE = 256, 4096

# In the units of a signal, where 1 is notable and each doubling adds 1.
NOTABLE, STRONG, VERY_STRONG, EXTREME = 0.65, 1.35, 2.2, 5.0
SUSTAINED_DAYS, SUSTAINED_WITHIN = 5, "21d"
# Looking for a job, or for a tool, comes this long before the act.
LEAD_UP_DAYS = 45
# The ways in which data can leave.
LEAVING = (Concern.MEDIA, Concern.UPLOAD, Concern.MAIL)


def fit_days(signals: np.ndarray, spec: Spec, seed: int) -> Fitted:
    rows = np.vstack([signals, np.zeros((ORDINARY_ROWS, len(SIGNALS)), signals.dtype)])
    return spec.build(Forest(TREES, SAMPLE, scale=False, seed=seed), len(SIGNALS)).fit(rows)


@dataclass(frozen=True)
class Casebook:
    history: History
    signals: np.ndarray
    detector: Fitted
    days: pl.DataFrame
    """Every reported user-day: `row`, `user`, `day` and `score`."""
    suspicious: pl.DataFrame
    """Those that belong to a case, with `severity` and the strength of each concern."""
    order: pl.DataFrame
    allowed: int


def open_cases(
    history: History, signals: np.ndarray, detector: Fitted, reported: pl.Expr, rules: Sequence[Rule]
) -> Casebook:
    strengths = {
        concern.name: signals[:, [i for i, signal in enumerate(SIGNALS) if signal.act.concern is concern]].max(axis=1)
        for concern in Concern
    }
    firsts = [i for i, (act, angle) in enumerate(SIGNALS) if angle is Angle.FIRST and act.concern in LEAVING]
    days = (
        history.counts.select("user", "day", "events", "first", "last", "fresh")
        .with_row_index("row")
        .with_columns(
            score=detector.score(signals),
            settled=history.known_days >= SETTLED_DAYS,
            new=signals[:, firsts].max(axis=1) > 0,
            **strengths,
        )
    )
    unfiltered = _graded(days).filter(reported)["user"].n_unique()
    days = days.with_columns(
        pl.when(expected_days(rules, concern)).then(0).otherwise(concern.name).alias(concern.name)
        for concern in Concern
    )
    suspicious = _graded(days).filter(reported)
    worst = pl.col("severity").max().over("user")
    # Months of small oddities would blur when a serious spell began and ended.
    suspicious = suspicious.filter(pl.col("severity") >= pl.min_horizontal(worst, MEDIUM))
    suspicious = pl.concat([suspicious, _leading_up(days.filter(reported), suspicious)])
    order = (
        suspicious.group_by("user")
        .agg(pl.col("severity", "score").max())
        .sort("severity", "score", "user", descending=[True, True, False])
    )
    return Casebook(
        history,
        signals,
        detector,
        days.filter(reported).select("row", "user", "day", "score"),
        suspicious,
        order,
        unfiltered - len(order),
    )


def _leading_up(days: pl.DataFrame, suspicious: pl.DataFrame) -> pl.DataFrame:
    """Days of unusual browsing before and during a case. They would not make one alone."""
    spans = suspicious.group_by("user").agg(opens=pl.min("day") - pl.duration(days=LEAD_UP_DAYS), closes=pl.max("day"))
    browsing = days.filter(pl.col(Concern.SITES.name) >= NOTABLE).join(suspicious, on="row", how="anti")
    within = browsing.join(spans, on="user").filter(pl.col("day").is_between("opens", "closes"))
    return within.select(*days.columns, severity=pl.lit(LOW, suspicious["severity"].dtype))


def _graded(days: pl.DataFrame) -> pl.DataFrame:
    """The days that pass the floor. Severity rises when data may be leaving, and when concerns coincide."""
    hours, machines, media, mail, upload, sites = (pl.col(concern.name) for concern in Concern)
    leaving = pl.max_horizontal(concern.name for concern in LEAVING)
    # A big day of an old habit may coincide with anything.
    telling = (leaving >= VERY_STRONG) | ((leaving >= STRONG) & pl.col("new"))
    concerns = pl.sum_horizontal(each >= NOTABLE for each in (hours, machines, media, mail, upload, sites))
    passing = days.filter(
        (leaving >= STRONG) | (concerns >= 2) | (pl.max_horizontal(hours, machines, sites) >= 2 * STRONG)
    )
    strong_days = (leaving >= STRONG).cast(pl.Int32).rolling_sum_by("day", SUSTAINED_WITHIN).over("user")
    high = pl.col("settled") & (
        (telling & (concerns >= 2)) | (leaving >= EXTREME) | ((leaving >= STRONG) & (strong_days >= SUSTAINED_DAYS))
    )
    severity = grade(high=high, medium=(leaving >= STRONG) | (concerns >= 3) | ((leaving >= NOTABLE) & (concerns >= 2)))
    everything = (severity == HIGH) & (media >= STRONG) & (upload >= STRONG) & (concerns >= 3)
    return passing.with_columns(severity=pl.when(everything).then(CRITICAL).otherwise(severity))
