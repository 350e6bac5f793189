"""Names behaviours, folds their repeats, and ranks what is left."""

from collections.abc import Callable, Sequence

import polars as pl

from outwood.detections.detection import Detection
from outwood.findings.record import CRITICAL, HIGH
from outwood.views.history import NEW
from outwood.views.view import BaseView


def is_of_kind(detections: Sequence[Detection], wanted: Callable[[Detection], bool]) -> pl.Expr:
    return pl.col("kind").is_in([place for place, each in enumerate(detections) if wanted(each)])


def named(view: BaseView, detections: Sequence[Detection], behaviours: pl.DataFrame) -> pl.DataFrame:
    """The behaviours that pass some kind's floor, with `kind` (its place in the list) and `severity`."""
    places = len(detections)
    kinds = {str(place): kind for place, kind in enumerate(detections) if kind.view == view}
    merits = {
        place: pl.when(kind.floor).then(kind.severity * places + (places - 1 - int(place)))
        for place, kind in kinds.items()
    }
    fits = behaviours.lazy().select(**merits).collect(engine="in-memory")

    def chosen(merit: pl.Series, aside: bool) -> pl.DataFrame:
        marked = behaviours.with_columns(kind=places - 1 - merit % places, severity=merit // places, aside=aside)
        return marked.drop_nulls("kind")

    asides = []
    for place, kind in kinds.items():
        if kind.beside:
            both = pl.any_horizontal(pl.col(other).is_not_null() for other in kinds if kinds[other].name in kind.beside)
            asides.append(chosen(fits.select(pl.when(both).then(place)).to_series(), aside=True))
            fits = fits.with_columns(pl.when(~both).then(place))
    return pl.concat([chosen(fits.max_horizontal(), aside=False), *asides])


def folded(view: BaseView, detections: Sequence[Detection], scored: pl.DataFrame) -> pl.DataFrame:
    """Adds `finding`, which is the same for the behaviours of one finding and is what its id is made from.

    Behaviours that are `expected` fold apart from the rest, but still claim their ids, so that none passes to another.
    """
    least_score = pl.col("kind").replace_strict(dict(enumerate(kind.least_score for kind in detections)))
    table = scored.filter(pl.col("score") >= least_score.cast(pl.Float64))
    table = table.with_columns(own=_identity(view, view.key), finding=pl.lit(None, pl.String))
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
        # Severities stay apart, so that a serious behaviour cannot hide among its routine neighbours.
        repeats = pl.len().over(*fold.key, "severity", "expected", finding.is_null())
        table = table.with_columns(
            finding.fill_null(pl.when(repeats >= fold.least).then(_identity(kind.view, fold.key)))
        )
    return table


def corroborated(detections: Sequence[Detection], tables: dict[BaseView, pl.DataFrame]) -> dict[BaseView, pl.DataFrame]:
    """A host that both calls a controller and acts on other hosts is critical on both counts."""

    def calling(table: pl.DataFrame) -> pl.Expr:
        # An intruder's host also runs the software that its neighbours do.
        own = (pl.col("clients") <= 2) | NEW if "clients" in table else True
        return (pl.col("severity") == HIGH) & is_of_kind(detections, lambda each: each.stage == "control") & own

    def acting(table: pl.DataFrame) -> pl.Expr:
        return (pl.col("severity") == HIGH) & is_of_kind(detections, lambda each: each.stage == "action")

    def sources(serious: Callable[[pl.DataFrame], pl.Expr]) -> pl.Expr:
        hosts = pl.concat([table.filter(serious(table))["source"] for table in tables.values() if "source" in table])
        return pl.col("source").is_in(hosts.implode())

    if not any("source" in table for table in tables.values()):
        return tables
    both = sources(calling) & sources(acting)

    def raised(table: pl.DataFrame) -> pl.DataFrame:
        either = calling(table) | acting(table)
        return table.with_columns(severity=pl.when(both & either).then(CRITICAL).otherwise("severity"))

    return {view: raised(table) if "source" in table else table for view, table in tables.items()}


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
