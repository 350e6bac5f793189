"""Decides from a sample what each column holds, and reads every batch accordingly."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import numpy as np
import polars as pl

from outwood.common.units import MICROSECONDS
from outwood.errors import InputError
from outwood.logs.formats.times import ORDERS, Clock, OpenOrderError
from outwood.logs.formats.values import FLAG, IPV4, MOST_QUOTED, trimmed
from outwood.outliers.estimators.frames import simplified
from outwood.outliers.tables.numbers import MARKS, Mark, Numbers, unit_of
from outwood.settings import DateOrder

Kind = Literal["number", "time", "boolean", "text"]
T = TypeVar("T")

# A column has a type if this share of its cells fit. So it has if this share of its distinct values do, which
# allows for any amount of one word, such as "unknown".
FITTING_SHARE = 0.8
# Zeros before more of a column's numbers than this are no slip of the hand.
PADDED_SHARE = 0.05
YEARS_1_TO_9999 = (-62_135_596_800 * MICROSECONDS, 253_402_300_800 * MICROSECONDS - 1)
TIME_OF_DAY = r"(?i)^\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]m)?$"
# Enough to tell that a column is not of a type, before all of the sample is tried.
GLANCE = 500


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    parse: Callable[[pl.Series], pl.Series] = field(default=lambda cells: cells)
    plain: bool = False
    """Whether text that a cast can read as a number means that number."""

    def read(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The values, and the places of the stray cells, which have become missing values. Infinity is one."""
        if self.plain:
            # The steps below cost milliseconds however few the cells, which adds up in a wide table.
            values = cells.cast(pl.Float64, strict=False)
            if np.isfinite(values.to_numpy()).sum() + cells.null_count() == len(cells):
                return values, pl.Series(cells.name, [], pl.get_index_type())
        given = _given(cells)
        values = self.parse(given)
        if self.kind == "number":
            values = values.set(~values.is_finite().fill_null(True), None)
        return values.alias(cells.name), (values.is_null() & given.is_not_null()).arg_true()


@dataclass(frozen=True)
class Spelling:
    """How a file writes what could be read in two ways, as far as that is known."""

    mark: Mark | None = None
    order: DateOrder | None = None


def decide(sample: pl.DataFrame, names: Mapping[str, str], told: Spelling, semicolons: bool) -> dict[str, Column]:
    """A column that leaves its spelling open follows what the user `told`, or else the table's other columns."""
    columns, texts = {}, {}
    for key, name in names.items():
        if sample[key].dtype == pl.String:
            texts[key] = trimmed(sample[key]).drop_nulls()
        else:
            columns[key] = Column(name, _kind_of(name, sample[key].dtype))
    marks = {key: fitting for key, text in texts.items() if (fitting := _marks(text))}
    dated = {key: _order(text) for key, text in texts.items() if key not in marks and _holds_dates(text)}
    usual_mark = told.mark or _agreed(fitting[0] for fitting in marks.values() if len(fitting) == 1)
    usual_order = told.order or _agreed(dated.values())
    for key, text in texts.items():
        name = names[key]
        if key in marks:
            mark = marks[key][0] if len(marks[key]) == 1 else usual_mark or _open_mark(name, text, semicolons)
            columns[key] = Column(name, "number", Numbers(mark, unit_of(text)).read, plain=mark == "point")
        elif key in dated:
            columns[key] = Column(name, "time", _Dates(name, told.order or dated[key] or usual_order).read)
        elif _fits(text, _times_of_day):
            columns[key] = Column(name, "time", _times_of_day)
        # Text loses nothing, so a third answer beside yes and no makes a column text.
        elif set(FLAG.patient(text).unique()) == {True, False}:
            columns[key] = Column(name, "boolean", FLAG.patient)
        else:
            columns[key] = Column(name, "text")
    return {key: columns[key] for key in names}


def _kind_of(name: str, kind: pl.DataType) -> Kind:
    if kind.is_nested() or kind in (pl.Binary, pl.Object):
        held = "nested values" if kind.is_nested() else "raw bytes"
        raise InputError(f"The column {name!r} holds {held}, which cannot be judged; leave it out with --ignore.")
    if kind == pl.Boolean:
        return "boolean"
    return "number" if kind.is_numeric() else "time" if kind.is_temporal() else "text"


def _given(cells: pl.Series) -> pl.Series:
    """Null for every spelling of a missing value, and one type for each kind, whichever format held it."""
    if _kind_of(cells.name, cells.dtype) != "text":
        return cells if cells.dtype == pl.Duration else simplified(cells)
    # A letter and its accent may be saved as one character or as two, and look the same.
    text = trimmed(cells)
    return text if text.str.len_bytes().equals(text.str.len_chars()) else text.str.normalize("NFC")


def _agreed(choices: Iterable[T | None]) -> T | None:
    shown = set(choices) - {None}
    return shown.pop() if len(shown) == 1 else None


def _fits(text: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> bool:
    def share(cells: pl.Series) -> float:
        return 1 - parse(cells).null_count() / len(cells)

    def glance(cells: pl.Series) -> pl.Series:
        return cells.gather_every(len(cells) // GLANCE + 1)

    return len(text) > 0 and any(
        share(glance(cells)) > FITTING_SHARE / 2 and share(cells) >= FITTING_SHARE
        for cells in (text, text.unique(maintain_order=True))
    )


def _marks(text: pl.Series) -> list[Mark]:
    """The decimal marks that read the most cells; none if the column is not of numbers."""
    if len(text) and not text.cast(pl.Float64, strict=False).has_nulls():
        # As programs write them, which is usual, and far quicker to judge.
        either = text.str.contains(r"^[^.]*$|^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$").all()
        return [] if _is_code(text) else [*MARKS] if either else ["point"]
    unit = unit_of(text)
    readers = {mark: Numbers(mark, unit).read for mark in MARKS}
    if not _fits(text, lambda cells: readers["point"](cells).fill_null(readers["comma"](cells))) or _is_code(text):
        return []
    unread = {mark: read(text).null_count() for mark, read in readers.items()}
    return [mark for mark in MARKS if unread[mark] == min(unread.values())]


def _is_code(text: pl.Series) -> bool:
    """Postcodes, account numbers and addresses look like numbers, but have no size."""
    digits = text.filter(text.str.contains(r"^[0-9]+$"))
    padded = digits.str.contains(r"^0.").sum()
    one_length = len(digits) >= FITTING_SHARE * len(text) and digits.str.len_bytes().n_unique() == 1
    addresses = text.str.contains(IPV4).sum() >= FITTING_SHARE * len(text)
    return addresses or (padded > 0 and one_length) or padded > max(1, PADDED_SHARE * len(text))


def _open_mark(name: str, text: pl.Series, semicolons: bool) -> Mark:
    point, comma = (Numbers(mark, unit_of(text)).read(text) for mark in MARKS)
    differ = text.filter(point.ne_missing(comma))
    # Programs write points. Spreadsheets that write decimal commas part their cells with semicolons.
    if differ.is_empty() or not (semicolons or differ.str.contains(",", literal=True).any()):
        return "comma" if semicolons else "point"
    raise InputError(
        f"The column {name!r} has numbers such as {differ[0][:MOST_QUOTED]!r}, whose mark could be for decimals or"
        " for thousands; pass --decimal point or --decimal comma."
    )


@dataclass(frozen=True)
class _Dates:
    name: str
    order: DateOrder | None

    def read(self, text: pl.Series) -> pl.Series:
        try:
            return _moments(text, Clock(self.name, self.order, span=YEARS_1_TO_9999))
        except OpenOrderError:
            day, month = (_Dates(self.name, order).read(text) for order in ORDERS)
            raise InputError(
                f"The column {self.name!r} has dates such as {text.filter(day.ne_missing(month))[0]!r} that could be"
                " day-first or month-first; pass --date-order day-first or --date-order month-first."
            ) from None


def _moments(text: pl.Series, clock: Clock) -> pl.Series:
    """A date alone means its start. That also keeps a bare number from being taken for seconds since 1970."""
    timed = text.zip_with(text.str.contains(":", literal=True).fill_null(True), text + " 00:00:00")
    return clock.read(timed).cast(pl.Datetime("us"))


def _holds_dates(text: pl.Series) -> bool:
    day, month = (_Dates("", order).read for order in ORDERS)
    return not _is_code(text) and _fits(text, lambda cells: day(cells).fill_null(month(cells)))


def _order(text: pl.Series) -> DateOrder | None:
    clock = Clock("")
    with suppress(OpenOrderError):
        _moments(text, clock)
    return clock.order


def _times_of_day(text: pl.Series) -> pl.Series:
    clocks = text.set(~text.str.contains(TIME_OF_DAY).fill_null(True), None)
    return _moments("1970-01-01 " + clocks, Clock("")).dt.time()
