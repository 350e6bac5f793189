"""Sorts findings for the daily list: new, marked a threat and still active, seen before, or decided."""

import polars as pl

from outwood.analysis.behaviours.history import NEW
from outwood.analysis.behaviours.view import BaseView
from outwood.findings.record import Status

SAME_AS_THREAT, LIKE_BENIGN = pl.col("like_threat") >= 1, pl.col("like_benign") > 0.5


def _goes_on(view: BaseView) -> pl.Expr:
    """A further host that takes up a threat's peer is news. A verdict on an account fits that account alone."""
    return SAME_AS_THREAT & ~NEW.fill_null(False) if view.key[0] == "source" else SAME_AS_THREAT


def apart(view: BaseView, table: pl.DataFrame) -> list[pl.Expr]:
    """Behaviours that differ in one of these have different verdicts, and must not fold together."""
    return [LIKE_BENIGN, SAME_AS_THREAT, _goes_on(view)] * ("like_benign" in table)


def with_statuses(
    order: pl.DataFrame, found: dict[BaseView, pl.DataFrame], threats: pl.Series, has_past: bool
) -> pl.DataFrame:
    """`threats` says of each finding whether it was itself marked as one."""
    judged = [
        each.group_by("finding").agg(goes_on=_goes_on(view).any(), benign=LIKE_BENIGN.all())
        for view, each in found.items()
        if "like_benign" in each
    ]

    def holds(column: str) -> pl.Expr:
        return pl.col("finding").is_in([key for each in judged for key in each.filter(column)["finding"]])

    status = (
        pl.when(holds("goes_on") | threats).then(pl.lit(Status.ACTIVE.value))
        .when(holds("benign")).then(pl.lit(Status.DECIDED.value))
        .when(pl.col("is_new") | (not has_past)).then(pl.lit(Status.NEW.value))
        .otherwise(pl.lit(Status.SEEN.value))
    )  # fmt: skip
    return order.with_columns(status=status)
