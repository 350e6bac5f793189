"""Which of a ranking's findings the user asked to see."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from outwood.analysis.ranking.pipeline import Ranking
from outwood.common import units
from outwood.findings.record import HIGH, Severity, Status


class LeftOut(NamedTuple):
    findings: int = 0
    serious: int = 0

    @staticmethod
    def of(ranking: Ranking, passed: pl.DataFrame) -> "LeftOut":
        severities = ranking.order.join(passed, on="rank", how="anti")["severity"]
        return LeftOut(len(severities), int((severities >= HIGH).sum()))


@dataclass(frozen=True)
class Filters:
    min_severity: Severity = Severity.LOW
    new: bool = False

    def passed(self, ranking: Ranking) -> pl.DataFrame:
        """Rows of the ranking's `order`, which keep their ranks."""
        order = ranking.order.filter(pl.col("severity") >= self.min_severity.level)
        return order.filter(pl.col("is_new") | (pl.col("status") == Status.ACTIVE)) if self.new else order

    def warning(self, left_out: LeftOut) -> str:
        options = [f"--min-severity {self.min_severity}"] * bool(self.min_severity.level) + ["--new"] * self.new
        serious = f", including {left_out.serious:,} high or critical" * (left_out.serious > 0)
        return f"{' and '.join(options)} left out {units.counted(left_out.findings, 'finding')}{serious}."
