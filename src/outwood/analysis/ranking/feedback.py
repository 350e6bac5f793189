"""Verdicts move like behaviour. Both steps add `moved`, the change in score, and `verdict`, the cause's place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from outwood.analysis.behaviours.site import Network
from outwood.analysis.behaviours.view import BaseView
from outwood.analysis.detections.detection import Detection
from outwood.analysis.detections.evidence import least_reported, level_of, score_of
from outwood.analysis.ranking.corroboration import CRITICAL_POINTS
from outwood.analysis.verdicts.file import Verdict
from outwood.analysis.verdicts.similarity import Traits
from outwood.findings.record import CRITICAL

Tables = dict[BaseView, pl.DataFrame]
_BENIGN, _THREAT, _POINTS, _SCORE = map(pl.col, ("like_benign", "like_threat", "points", "score"))


@dataclass(frozen=True)
class Feedback:
    verdicts: Sequence[Verdict]
    detections: Sequence[Detection]
    network: Network

    def raised(self, tables: Tables) -> Tables:
        """Comes before grading, so that a sign too weak to report can rise into view."""
        if not self.verdicts:
            return tables
        return {view: _raised(self._compared(view, table)) for view, table in tables.items()}

    def lowered(self, tables: Tables) -> Tables:
        """Comes after grading, so that it takes nothing from the host's other findings."""
        return {view: _lowered(table) for view, table in tables.items()} if self.verdicts else tables

    def _compared(self, view: BaseView, table: pl.DataFrame) -> pl.DataFrame:
        like = {each: np.zeros(len(table)) for each in ("benign", "threat")}
        nearest = {each: np.zeros(len(table), np.int64) for each in like}
        judged = {each.subject.kind for each in self.verdicts if each.subject}
        for kind in table["kind"].unique():
            if self.detections[kind].family_name in judged:
                rows = (table["kind"] == kind).arg_true().to_numpy()
                traits = Traits(self.detections[kind], table[rows], self.network)
                for each in like:
                    like[each][rows], nearest[each][rows] = traits.likeness(self.verdicts, each)
        table = table.with_columns(like_benign=like["benign"], like_threat=like["threat"])
        # The nearer verdict decides, and of two as near, the threat.
        threat = _THREAT >= _BENIGN
        return table.with_columns(
            _BENIGN * ~threat,
            _THREAT * threat,
            verdict=pl.when(threat).then(pl.lit(nearest["threat"])).otherwise(pl.lit(nearest["benign"])),
        )


def _raised(table: pl.DataFrame) -> pl.DataFrame:
    points = _POINTS * (1 + _THREAT)
    return table.with_columns(points=points, moved=score_of(points) - score_of(_POINTS))


def _lowered(table: pl.DataFrame) -> pl.DataFrame:
    impact = pl.col("impact")
    points = _POINTS - _BENIGN * (_POINTS - least_reported(impact)).clip(0)
    score, still = score_of(points), (pl.col("severity") == CRITICAL) & (points >= CRITICAL_POINTS)
    severity = pl.when(still).then(CRITICAL).otherwise(level_of(score, impact))
    changes = {"points": points, "severity": severity, "score": score, "moved": score - _SCORE}
    return table.with_columns(
        pl.when(_BENIGN > 0).then(value).otherwise(name).alias(name) for name, value in changes.items()
    )
