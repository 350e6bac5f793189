"""Stage 5: name the behaviours that pass a floor, fold their repeats, and rank what is left."""

from collections.abc import Sequence

import polars as pl

from outwood.features.feature import View
from outwood.findings.kind import CRITICAL, HIGH, Kind
from outwood.findings.kinds import NETWORK_KINDS

CONTROL_KINDS = ("beacon", "dead-controller")
ACTION_KINDS = ("port-scan", "host-sweep", "flood", "password-guessing", "large-upload", "remote-service")


def named(view: View, behaviours: pl.DataFrame) -> pl.DataFrame:
    """The behaviours that pass some kind's floor, with `kind` (its place in the list) and `severity`."""
    places = len(NETWORK_KINDS)
    fits = [
        pl.when(kind.floor).then(kind.severity * places + (places - 1 - place)).alias(f"fit {place}")
        for place, kind in enumerate(NETWORK_KINDS)
        if kind.view is view
    ]
    best = (
        behaviours.lazy().select(fits).select(best=pl.max_horizontal(pl.all())).collect(engine="in-memory").to_series()
    )
    return behaviours.with_columns(kind=places - 1 - best % places, severity=best // places).drop_nulls("kind")


def folded(view: View, scored: pl.DataFrame) -> pl.DataFrame:
    """Adds `finding`, which is the same for the behaviours of one finding and is what its id is made from."""
    least_score = pl.col("kind").replace_strict(dict(enumerate(kind.least_score for kind in NETWORK_KINDS)))
    table = scored.filter(pl.col("score") >= least_score.cast(pl.Float64)).with_columns(own=_identity(view, view.key))
    table = table.sort("first", "own").with_columns(finding=pl.lit(None, pl.String))
    parts = [_fold(NETWORK_KINDS[place], part) for (place,), part in table.partition_by("kind", as_dict=True).items()]
    return pl.concat([table.clear(), *parts]).with_columns(pl.col("finding").fill_null(pl.col("own")))


def _identity(view: View, key: Sequence[str]) -> pl.Expr:
    parts = [pl.col(name).cast(pl.String) if name in key else pl.lit("*") for name in view.key]
    return pl.concat_str(pl.lit(view.name), *parts, separator=" ")


def _fold(kind: Kind, table: pl.DataFrame) -> pl.DataFrame:
    finding = pl.col("finding")
    for fold in kind.folds:
        # Severities stay apart, so that a serious behaviour cannot hide among its routine neighbours.
        group = [*fold.key, "severity", finding.is_null()]
        identity = _identity(kind.view, fold.key) if fold.own_id else pl.col("own").first().over(group)
        table = table.with_columns(finding.fill_null(pl.when(pl.len().over(group) >= fold.least).then(identity)))
    return table


def corroborated(tables: dict[View, pl.DataFrame]) -> dict[View, pl.DataFrame]:
    """A host that both calls a controller and acts on other hosts is critical on both counts."""

    def serious(names: Sequence[str]) -> pl.Expr:
        places = [place for place, kind in enumerate(NETWORK_KINDS) if kind.name in names]
        return (pl.col("severity") == HIGH) & pl.col("kind").is_in(places)

    def sources(names: Sequence[str]) -> pl.Series:
        return pl.concat([table.filter(serious(names))["source"] for table in tables.values() if "source" in table])

    both = pl.col("source").is_in(sources(CONTROL_KINDS).implode()) & pl.col("source").is_in(
        sources(ACTION_KINDS).implode()
    )
    raised = pl.when(both & serious(CONTROL_KINDS + ACTION_KINDS)).then(CRITICAL).otherwise("severity")
    return {view: table.with_columns(severity=raised) if "source" in table else table for view, table in tables.items()}


def ranked(tables: dict[View, pl.DataFrame]) -> pl.DataFrame:
    """One row for each finding, in order of severity and then score."""
    members = pl.concat([table.select("finding", "kind", "severity", "score") for table in tables.values()])
    return (
        members.group_by("finding")
        .agg(pl.all().max())
        .sort("severity", "score", "finding", descending=[True, True, False])
    )
