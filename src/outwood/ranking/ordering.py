"""Folds the repeats among behaviours, and ranks what is left."""

from collections.abc import Callable, Sequence

import polars as pl

from outwood.detections.detection import Detection
from outwood.findings.record import CRITICAL
from outwood.views.view import BaseView


def is_of_kind(detections: Sequence[Detection], wanted: Callable[[Detection], bool]) -> pl.Expr:
    return pl.col("kind").is_in([place for place, each in enumerate(detections) if wanted(each)])


def folded(view: BaseView, detections: Sequence[Detection], scored: pl.DataFrame) -> pl.DataFrame:
    """Adds `finding`, which is the same for the behaviours of one finding and is what its id is made from.

    Behaviours that are `expected` fold apart from the rest, but still claim their ids, so that none passes to another.
    """
    table = scored.with_columns(own=_identity(view, view.key), finding=pl.lit(None, pl.String))
    parts = [_fold(detections[place], part) for (place,), part in table.partition_by("kind", as_dict=True).items()]
    table = pl.concat([table.clear(), *parts]).with_columns(pl.col("finding").fill_null(pl.col("own")))
    # Findings of two kinds or severities may have one key. It stays with the first, and the rest add to it.
    order = (pl.col("aside") * 100 + CRITICAL - pl.col("severity")) * 100 + pl.col("kind")
    names = pl.col("kind").replace_strict(dict(enumerate(kind.name for kind in detections)), return_dtype=pl.String)
    longer = pl.concat_str("finding", names, "severity", separator=" ")
    return table.with_columns(pl.when(order == order.min().over("finding")).then("finding").otherwise(longer))


def _identity(view: BaseView, key: Sequence[str]) -> pl.Expr:
    columns = dict.fromkeys([*view.key, *key])
    parts = [pl.col(name).cast(pl.String).fill_null("") if name in key else pl.lit("*") for name in columns]
    return pl.concat_str(pl.lit(view.name), *parts, separator=" ")


def _fold(kind: Detection, table: pl.DataFrame) -> pl.DataFrame:
    finding = pl.col("finding")
    for fold in kind.folds:
        free = finding.is_null() & fold.where
        group = [*fold.key, "expected", free.alias("free"), *["severity"] * (not fold.whole)]
        chosen = free & (pl.len().over(group) >= fold.least)
        table = table.with_columns(
            finding.fill_null(pl.when(chosen).then(_identity(kind.view, fold.key))),
            severity=pl.when(chosen).then(pl.max("severity").over(group)).otherwise("severity"),
        )
    return table


def ranked(tables: dict[BaseView, pl.DataFrame]) -> pl.DataFrame:
    """One row for each finding, in order of severity and then score."""
    members = pl.concat(
        [table.select("finding", "kind", "severity", "score") for table in tables.values()], how="vertical_relaxed"
    )
    return (
        members.group_by("finding")
        .agg(pl.all().max())
        .sort("severity", "score", "finding", descending=[True, True, False])
        .with_row_index("rank", 1)
    )
