"""The records of a selection, a page at a time, and the counts of their values.

Everything here works on records as they may be shown, so under a mask no filter or count can tell of a real name.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl

from outwood.engines.result import Hunt
from outwood.errors import InputError
from outwood.logs.formats.times import parse_moment
from outwood.review.pivot.index import ALWAYS, Pivot, Search
from outwood.review.pivot.timeline import ENDS
from outwood.review.selection import Selection

ROWS_A_PAGE, ROWS_PREVIEWED = 100, 5
LONGEST_IN_A_CELL = 70
LOOSELY = "~"
"""Before a field's name, it makes one of the values that differ only in their numbers."""
TIMES = ("ts", "time")
PARTY_FIELDS = {"name", "host", "query", *(name for names in ENDS.values() for name in names)}


class Cell(NamedTuple):
    text: str | None
    key: int
    """What a `Selection` knows its value by."""


class Table(NamedTuple):
    """One page of some rows."""

    rows: list[dict[str, Any]]
    first: int
    total: int
    fields: list[str]
    local: bool
    """Its times are on the office's clocks, and not in UTC."""
    has_long_text: bool = False
    """Such as command lines, beside which no table would fit on a screen."""


class Records:
    def __init__(self, result: Hunt, pivot: Pivot) -> None:
        self._result, self._pivot = result, pivot
        self.findings = {each.id: each for each in result.findings}
        self.links = {each.id: each for each in (*scope.links, *scope.uncertain)} if (scope := result.scope) else {}
        # An analyst narrows and counts one set of records many times over.
        self._found = lru_cache(2)(self._find)

    def kinds(self, selection: Selection) -> dict[str, int]:
        return {} if selection.finding else self._pivot.kinds(self._search(selection))

    def fields(self, log: str) -> list[str]:
        return _countable(self._pivot.fields[log])

    def selected(self, selection: Selection, as_logged: bool = False) -> pl.DataFrame:
        """Pages mask the passwords in command lines. A download may have them `as_logged`."""
        whole = selection.but(where=())
        rows = self._found(whole)
        fitting = (_key(_field(rows, field)) == pl.lit(key, pl.UInt64) for field, key in selection.where)
        places = rows.with_row_index().filter(True, *fitting)["index"]
        return (self._find(whole, as_logged) if as_logged else rows)[places]

    def required(self, selection: Selection) -> dict[str, str | None]:
        """The value that each field in its `where` must have."""
        rows = self.selected(selection)
        return {field: rows.select(_field(rows, field).cast(pl.String).first()).item() for field, _ in selection.where}

    def page(self, selection: Selection, first: int) -> Table:
        return _table(self.selected(selection), first, ROWS_A_PAGE)

    def previews(self, selection: Selection) -> dict[str, Table]:
        """The first few records of each kind."""
        search = self._search(selection)
        return {
            log: _table(self._pivot.records_of(log, search, ROWS_PREVIEWED), 0, ROWS_PREVIEWED)._replace(total=total)
            for log, total in self._pivot.kinds(search).items()
        }

    def counts(self, selection: Selection, field: str, first: int, commonest: bool = False) -> Table:
        """A row for each `value`, the rarest first, with its `records`, how many `hosts` had it, and when."""
        rows = self.selected(selection)
        time, sources = _time(rows), [pl.col(name).cast(pl.String) for name in ENDS["source"] if name in rows]
        hosts = pl.coalesce(*sources, pl.lit(None, pl.String))
        counts = (
            rows.select(value=_field(rows, field).cast(pl.String), time=time, host=hosts)
            .group_by("value")
            .agg(
                records=pl.len(),
                hosts=pl.col("host").drop_nulls().n_unique(),
                first=pl.min("time"),
                last=pl.max("time"),
            )
            .sort("records", "first", "value", descending=[commonest, False, False])
        )
        shown = counts.slice(first, ROWS_A_PAGE).with_columns(
            _clock(pl.col("first", "last")), key=_key(pl.col("value"))
        )
        return Table(shown.to_dicts(), first, len(counts), _countable(_filled(rows)), time == "time")

    def _find(self, selection: Selection, as_logged: bool = False) -> pl.DataFrame:
        if not selection.finding:
            return self._pivot.records_of(selection.log, self._search(selection), as_logged=as_logged)
        if not (found := self.findings.get(selection.finding) or self.links.get(selection.finding)):
            raise InputError("No finding in this review has that id.")
        return self._result.records(found, as_logged=as_logged)

    def _search(self, selection: Selection) -> Search:
        since, until = (
            parse_moment(given, "A time", None, self._pivot.timezone) if given else never
            for given, never in zip((selection.since, selection.until), ALWAYS, strict=True)
        )
        return Search(selection.text or selection.what, bool(selection.text), (since, until))


def _table(rows: pl.DataFrame, first: int, count: int) -> Table:
    """Each row has its `time`, and `cells` by field. Fields that are empty throughout the page are left out."""
    shown, time = rows.slice(first, count), _time(rows)
    names = [name for name in _filled(shown) if name != time and (name != "log" or rows["log"].n_unique() > 1)]
    names.sort(key=lambda name: name in ("uid", "id"))
    texts, keys = shown.select(pl.col(names).cast(pl.String)), shown.select(_key(pl.col(names)))
    page = [
        {"time": moment, "cells": dict(zip(names, map(Cell, own_texts, own_keys), strict=True))}
        for moment, own_texts, own_keys in zip(
            shown.select(_clock(pl.col(time))).to_series(), texts.rows(), keys.rows(), strict=True
        )
    ]
    is_long = any((each.str.len_chars() > LONGEST_IN_A_CELL).any() for each in texts)
    return Table(page, first, len(rows), _countable(_filled(rows)), time == "time", is_long)


def _time(rows: pl.DataFrame) -> str:
    return next(name for name in TIMES if name in rows)


def _clock(time: pl.Expr) -> pl.Expr:
    return time.dt.strftime("%Y-%m-%d %H:%M:%S")


def _filled(rows: pl.DataFrame) -> list[str]:
    return [each.name for each in rows if each.null_count() < len(each) and not each.dtype.is_nested()]


def _countable(fields: list[str]) -> list[str]:
    return sorted(set(fields) - {*TIMES, "log"})


def _field(rows: pl.DataFrame, name: str) -> pl.Expr:
    if name.startswith(LOOSELY):
        return _field(rows, name.lstrip(LOOSELY)).cast(pl.String).str.replace_all(r"\d+", "#")
    if name not in rows or rows.schema[name].is_nested():
        raise InputError("These records have no such field.")
    return pl.col(name)


def _key(values: pl.Expr) -> pl.Expr:
    """It need only last as long as the review does."""
    return values.cast(pl.String).hash()
