"""Which of a ranking's findings the user asked to see."""

from dataclasses import dataclass

import polars as pl

from outwood.analysis.ranking.pipeline import Ranking
from outwood.common import units
from outwood.findings.record import Severity, Status


@dataclass(frozen=True)
class Filters:
    min_severity: Severity = Severity.LOW
    new: bool = False

    def passed(self, ranking: Ranking) -> pl.DataFrame:
        """Rows of the ranking's `order`, which keep their ranks."""
        order = ranking.order.filter(pl.col("severity") >= self.min_severity.level)
        return order.filter(pl.col("is_new") | (pl.col("status") == Status.ACTIVE)) if self.new else order

    def left_out(self, count: int) -> str:
        options = [f"--min-severity {self.min_severity}"] * bool(self.min_severity.level) + ["--new"] * self.new
        return f"{' and '.join(options)} left out {units.counted(count, 'finding')}."
