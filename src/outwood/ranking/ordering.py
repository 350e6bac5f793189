"""Folds the repeats among behaviours, and ranks what is left."""

from collections.abc import Callable, Sequence

import polars as pl

from outwood.bulk import lean
from outwood.detections.detection import Detection
from outwood.detections.evidence import SUPPORTED_FROM
from outwood.findings.record import CRITICAL
from outwood.views.view import BaseView

# Steps of one act follow within this many microseconds.
STEP_GAP = 3600 * 10**6
# Of two such steps, the weaker adds this share of its points beyond a low finding's.
STEP_SHARE = 0.3


def is_of_kind(detections: Sequence[Detection], wanted: Callable[[Detection], bool]) -> pl.Expr:
    return pl.col("kind").is_in([place for place, each in enumerate(detections) if wanted(each)])


def absorbed(detections: Sequence[Detection], tables: dict[BaseView, pl.DataFrame]) -> dict[BaseView, pl.DataFrame]:
    """Leaves out the behaviours that are steps of another's, and gives that one their weight."""
    tables, pair = dict(tables), ["source", "destination"]
    ends = pl.col(pair).cast(pl.String), pl.col("first", "end", "points")
    for place, whole in enumerate(detections):
        if not whole.absorbs or whole.view not in tables:
            continue
        if "absorbed" not in tables[whole.view]:
            tables[whole.view] = tables[whole.view].with_columns(absorbed=pl.lit([], pl.List(pl.String)))
        for kind, step in enumerate(detections):
            if step.name not in whole.absorbs or step.view not in tables or step.view == whole.view:
                continue
            own, others = tables[whole.view].with_row_index("row"), tables[step.view].with_row_index("step")
            steps = others.filter(pl.col("kind") == kind, ~pl.col("expected")).select("step", *ends)
            met = own.filter(kind=place).select("row", *ends).join(steps, on=pair)
            met = met.filter(
                pl.col("first_right") <= pl.col("end") + STEP_GAP, pl.col("first") <= pl.col("end_right") + STEP_GAP
            )
            tables[step.view] = others.filter(~pl.col("step").is_in(met["step"].implode())).drop("step")
            both, taken = ("points", "taken"), pl.col("taken").is_not_null()
            weaker = taken * STEP_SHARE * (pl.min_horizontal(both) - SUPPORTED_FROM).clip(0)
            tables[whole.view] = (
                own.join(met.group_by("row").agg(taken=pl.max("points_right")), "row", "left", maintain_order="left")
                .with_columns(
                    points=pl.max_horizontal(both) + weaker,
                    absorbed=pl.when(taken).then(pl.concat_list("absorbed", pl.lit(step.name))).otherwise("absorbed"),
                )
                .drop("row", "taken")
            )
    return tables


def folded(view: BaseView, detections: Sequence[Detection], scored: pl.DataFrame) -> pl.DataFrame:
    """Adds `finding`, which is the same for the behaviours of one finding and is what its id is made from.

    Behaviours that are `expected` fold apart from the rest, but still claim their ids, so that none passes to another.
    """
    own = scored.lazy().select(own=_identity(view, view.key)).collect()
    table = scored.with_columns(*own, finding=pl.lit(None, pl.String))
    parts = [_fold(detections[place], part) for (place,), part in table.partition_by("kind", as_dict=True).items()]
    table = pl.concat([table.clear(), *parts]).with_columns(pl.col("finding").fill_null(pl.col("own")))
    # Findings of two kinds or severities may have one key. It stays with the first, and the rest add to it.
    order = (pl.col("aside") * 100 + CRITICAL - pl.col("severity")) * 100 + pl.col("kind")
    names = pl.col("kind").replace_strict(dict(enumerate(kind.name for kind in detections)), return_dtype=pl.String)
    longer = pl.concat_str("finding", names, "severity", separator=" ")
    first = table.lazy().select(order == order.min().over(pl.col("finding").hash())).collect().to_series()
    return table if first.all() else table.with_columns(pl.when(first).then("finding").otherwise(longer))


def _identity(view: BaseView, key: Sequence[str]) -> pl.Expr:
    columns = dict.fromkeys([*view.key, *key])
    parts = [pl.col(name).cast(pl.String).fill_null("") if name in key else pl.lit("*") for name in columns]
    return pl.concat_str(pl.lit(view.name), *parts, separator=" ")


def _fold(kind: Detection, table: pl.DataFrame) -> pl.DataFrame:
    finding = pl.col("finding")
    for fold in kind.folds:
        free = finding.is_null() & fold.where
        group = [*fold.key, "expected", free.alias("free"), *["severity"] * (not fold.whole)]
        chosen = table.lazy().select(free & (pl.len().over(group) >= fold.least)).collect().to_series()
        if not chosen.any():
            continue
        changed = table.lazy().select(
            finding.fill_null(pl.when(chosen).then(_identity(kind.view, fold.key))),
            severity=pl.when(chosen).then(pl.max("severity").over(group)).otherwise("severity"),
        )
        table = table.with_columns(lean(changed.collect()))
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
