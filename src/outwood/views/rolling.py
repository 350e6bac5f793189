"""Adds what was just learned to a baseline, and drops what has grown too old."""

from collections.abc import Iterable
from datetime import date, timedelta

import polars as pl

from outwood.storage.bundle import Tables
from outwood.views import days
from outwood.views.baseline import BY_DAY, MARKS, MARKS_OF, PAST, SAMPLE, Baseline
from outwood.views.model import merged_sample
from outwood.views.people.view import DAYS
from outwood.views.view import BaseView

DAYS_KEPT, DAYS_KEPT_OF_ACCOUNTS = 30, 183


def rolled(old: Baseline | None, new: Baseline, views: Iterable[BaseView], newest: date) -> Baseline:
    """`new` was learned against `old`, from logs that end on `newest`. Views with no part in it stay as they were."""
    old = old or Baseline(new.detector, {}, {})
    tables, ends = old.tables | new.tables, dict(old.note.get("newest", {}))
    for view in (each for each in views if each.is_in(new)):
        ends[view.name] = max(ends.get(view.name, ""), newest.isoformat())
        kept = DAYS_KEPT_OF_ACCOUNTS if "user" in view.key else DAYS_KEPT
        recent = pl.col("day") > date.fromisoformat(ends[view.name]) - timedelta(kept)
        if view == DAYS:
            # These hold the old days already, since each person was judged against them.
            tables |= {name: new.tables[name].filter(recent) for name in ("counts", "machine_use")}
        else:
            tables |= _rolled(view, old, new, newest, kept, recent)
    note = {name: value for name, value in old.note.items() if name not in ("format", "version", "logs")}
    return Baseline(new.detector, tables, note | new.note | {"newest": ends})


def _rolled(view: BaseView, old: Baseline, new: Baseline, newest: date, kept: int, recent: pl.Expr) -> Tables:
    name, key, tables = view.name, view.key, {}
    if (added := new.tables.get(BY_DAY + name)) is not None:
        before = old.tables.get(BY_DAY + name)
        if before is None and (past := old.past(view)) is not None:
            before = days.dated(key, past, newest, kept - 1)
        after = (added if before is None else days.merged(key, before, added)).filter(recent)
        if BY_DAY + name in old.tables and _total(after) == _total(old.tables[BY_DAY + name]):
            # Logs that were added before look routine the second time, which must not reach the model.
            return {part + name: old.tables[part + name] for part in (BY_DAY, PAST, SAMPLE, MARKS_OF)}
        tables = {BY_DAY + name: after, PAST + name: days.past_of(key, after)}
    offers = [_offers(view, each, newest) for each in (new, old) if view.is_in(each)]
    latest = pl.concat(offers).filter(recent).sort("day", descending=True, maintain_order=True)
    sample = merged_sample(latest.unique(["chance", "telling"], keep="first", maintain_order=True))
    return tables | {
        SAMPLE + name: sample.drop(*MARKS, "day").cast(pl.Float32),
        MARKS_OF + name: sample.select(*MARKS, "day"),
    }


def _total(table: pl.DataFrame) -> int:
    """The same for the same days, in any order."""
    return int((table.drop("alarm", "moments").hash_rows() % 2**32).sum())


def _offers(view: BaseView, baseline: Baseline, newest: date) -> pl.DataFrame:
    """The rows of its sample, with what `merged_sample` chooses by."""
    sample = baseline.tables[SAMPLE + view.name]
    if "telling" not in sample:
        sample = pl.concat(sample.with_columns(telling=side) for side in (False, True))
    marks = baseline.tables.get(MARKS_OF + view.name)
    if marks is None:
        marks = sample.select(**dict.fromkeys(MARKS, pl.int_range(pl.len()).hash()))
    values = [
        (pl.col(each.name) if each.name in sample else pl.lit(each.usual)).cast(pl.Float32).alias(each.name)
        for each in view.features
    ]
    dates = marks if "day" in marks else marks.with_columns(day=newest)
    return sample.hstack(dates).select(*values, pl.col("telling").cast(pl.Boolean), *MARKS, "day")
