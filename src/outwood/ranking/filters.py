"""Which of a ranking's findings the user asked to see."""

from dataclasses import dataclass

import polars as pl

from outwood import units
from outwood.findings.record import Severity
from outwood.ranking.pipeline import Judged, Ranking
from outwood.views.history import CHANGED, NEW
from outwood.views.people.view import DAYS


@dataclass(frozen=True)
class Filters:
    min_severity: Severity = Severity.LOW
    new: bool = False

    def passed(self, ranking: Ranking) -> pl.DataFrame:
        """Rows of the ranking's `order`, which keep their ranks."""
        order = ranking.order.filter(pl.col("severity") >= self.min_severity.level)
        if not self.new:
            return order
        news = pl.concat([_news(each).cast(pl.String) for each in ranking.views])
        return order.filter(pl.col("finding").is_in(news.implode()))

    def left_out(self, count: int) -> str:
        options = [f"--min-severity {self.min_severity}"] * bool(self.min_severity.level) + ["--new"] * self.new
        return f"{' and '.join(options)} left out {units.counted(count, 'finding')}."


def _news(judged: Judged) -> pl.Series:
    view, baseline, found = judged.behaviours.view, judged.behaviours.scene.baseline, judged.found
    # A case is a departure from a person's past, and a log that the baseline never saw is new as a whole.
    if view == DAYS or (baseline and not view.is_in(baseline)):
        return found["finding"]
    return found.filter(NEW | CHANGED if "history" in found else False)["finding"]
