"""Reads times however they are spelled, into microseconds since 1970 in UTC."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from outwood.common.large_tables import on_all_cores
from outwood.common.units import DAY, MICROSECONDS
from outwood.errors import InputError
from outwood.logs.formats.values import ValueType, decimal, trimmed
from outwood.logs.formats.zones import minutes_east
from outwood.settings import DateOrder

# In seconds this is the year 2286, so a larger number must count a smaller unit.
LAST_SECOND = 1e10
SPREADSHEET_DAYS = (36_526, 54_789)  # the years 2000 to 2049
ZONE_YEARS = (1970, 2037)  # those that the time zone database spells out
ISO_UTC = "%Y-%m-%dT%H:%M:%S%.fZ"
# The lowest and highest character at each place of a plain date and time.
LEAST_PLAIN, MOST_PLAIN = b"---------- 00:00:00", b"9999999999T29:59:59"
CLOCK_DIGITS = {11: 36_000, 12: 3600, 14: 600, 15: 60, 17: 10, 18: 1}
PARTS = (
    r"(?i)^(?P<date>.*?\w)[T\s,_@]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap]m\b)?\s*(?P<zone>Z|[a-z]{3,5})?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?(?: [a-z]{3,5})?$"
)
# Access logs join the clock to the date with a colon.
APACHE_DATE = r"^([0-9]{2}/[A-Za-z]{3}/[0-9]{4}):"
# As .NET writes JSON. The milliseconds are in UTC, whatever offset follows them.
DOT_NET = r"^\\?/Date\((-?\d+)(?:[+-]\d{4})?\)\\?/$"
# A number, or a time that says its own zone.
ABSOLUTE = rf"(?i)^[\d.,e+]+$|{DOT_NET}|:\d\d(?:[.,]\d+)?\s*(?:[ap]m\s*)?(?:z|[a-z]{{3,5}}|[a-z]*[+-]\d\d.*)$"
# Every mark in a date has become one space by the time these apply.
PLAIN_DATES = {
    r"^\d{4} \d\d? \d\d?$": "%Y %m %d",
    r"^\d{8}$": "%Y%m%d",
    r"^\d\d? [a-z]+ \d{4}$": "%d %B %Y",
    r"^\d\d? [a-z]+ \d\d$": "%d %B %y",
    r"^[a-z]+ \d\d? \d{4}$": "%B %d %Y",
}
ORDERS: dict[DateOrder, str] = {"day-first": "%d %m", "month-first": "%m %d"}


class OpenOrderError(InputError):
    """Nothing says whether the day or the month comes first."""


@dataclass
class Clock:
    """Reads one file's times. It remembers the file's date order from one batch to the next."""

    name: str
    order: DateOrder | None = None
    assumed: bool = False
    """The order came from custom, not from the dates or a setting."""
    zone: str = "UTC"
    """Times are returned as this zone's clocks show them. Those with no offset are taken to be so already."""
    whole_file: Callable[[], Iterable[pl.Series]] = tuple
    """Reads the file's times again, for when those at hand leave the order open."""
    usual_order: DateOrder | None = None
    """That of the program that wrote the file, where it is known. The dates themselves overrule it."""
    span: tuple[int, int] = (0, int(LAST_SECOND) * MICROSECONDS)
    """A time outside it is a bad value. No log predates 1970, though a birthday may."""
    home: str | None = None
    """The `timezone` setting. It settles an abbreviation that several zones have, such as CST."""

    @property
    def value_type(self) -> ValueType:
        return ValueType("a date and time", lambda column: self._local(_epoch(column)), self.read)

    def read(self, text: pl.Series) -> pl.Series:
        times = self._read_plain(text)
        if times is None:
            iso = pl.col("text").str.to_datetime(ISO_UTC, time_unit="us", strict=False).dt.epoch("us")
            times = text.to_frame("text").select(self._local(iso)).to_series()
        if times.null_count() > text.null_count():
            dot_net = text.str.extract(DOT_NET).cast(pl.Float64, strict=False) * 1000
            since_1970 = pl.coalesce(_epoch(pl.lit(decimal(text))), dot_net.cast(pl.Int64, strict=False))
            times = times.fill_null(pl.select(self._local(since_1970)).to_series()).fill_null(self._read_words(text))
        return times.set(~times.is_between(*self.span).fill_null(True), None)

    def read_as_utc(self, text: pl.Series, local: bool = True) -> pl.Series:
        """If `local`, the times that name no zone are in the zone `home`."""
        self.zone, home = "UTC", self.home or "UTC"
        times = self.read(text)
        if home == "UTC" or not local:
            return times
        shown = times.cast(pl.Datetime("us")).dt.replace_time_zone(home, ambiguous="earliest", non_existent="null")
        return times.zip_with(text.str.contains(ABSOLUTE).fill_null(True), shown.dt.epoch("us"))

    def _local(self, utc: pl.Expr) -> pl.Expr:
        if self.zone == "UTC":
            return utc
        moment = utc.cast(pl.Datetime("us", "UTC"))
        return moment.dt.convert_time_zone(self.zone).dt.replace_time_zone(None).dt.epoch("us")

    def _read_plain(self, text: pl.Series) -> pl.Series | None:
        """A ten-character date and `HH:MM:SS` in every row, which is usual, and far quicker to read."""
        if text.null_count() == len(text) or not (text.str.len_bytes() == len(LEAST_PLAIN)).all():
            return None
        joined = text.fill_null(LEAST_PLAIN.decode()).str.join().item().encode()
        digits = np.frombuffer(joined, np.uint8).reshape(len(text), -1).T.copy()
        seconds = sum((digits[at] - np.int32(ord("0"))) * worth for at, worth in CLOCK_DIGITS.items())
        if not (
            (digits.min(axis=1) >= list(LEAST_PLAIN)).all()
            and (digits.max(axis=1) <= list(MOST_PLAIN)).all()
            and ((digits[10] == ord(" ")) | (digits[10] == ord("T"))).all()
            and np.max(seconds) < DAY
        ):
            return None
        dates = text.str.head(10).rle().struct.unnest()
        day = self._days(dates["value"]).gather(np.arange(len(dates)).repeat(dates["len"].to_numpy()))
        return (day * DAY + pl.Series(np.asarray(seconds))) * MICROSECONDS

    def refuse_day_numbers(self, times: pl.Series) -> None:
        """A spreadsheet counts days since 1900. Taken for seconds, they would shrink a year to minutes."""
        seconds = times / MICROSECONDS
        if (
            len(times) > 1
            and seconds.is_between(*SPREADSHEET_DAYS).all()
            and (seconds - seconds[0]).abs().lt(366).all()
        ):
            raise InputError(
                f"{self.name} has times such as {seconds[0]:.3f}, which look like a spreadsheet's day numbers;"
                " format that column as a date and time, and save it again."
            )

    def _read_words(self, text: pl.Series) -> pl.Series:
        split = pl.col("text").str.replace(APACHE_DATE, "$1 ").str.extract_groups(PARTS)
        parts = on_all_cores(text.to_frame("text"), split).unnest("text")
        hour, minute, hours, minutes = (
            pl.col(name).cast(pl.Int64, strict=False) for name in ("hour", "minute", "hours", "minutes")
        )
        second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        half = pl.col("half").str.to_lowercase()
        clock_hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
        offset = (hours * 60 + minutes.fill_null(0)) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
        day = pl.lit(self._days(parts["date"]))
        zone = pl.col("zone").str.to_uppercase()
        named = self._named_offsets(parts.select(zone=pl.when(offset.is_null()).then(zone), day=day))
        whole_minutes = (day * 24 + clock_hour) * 60 + minute - offset.fill_null(named)
        time = whole_minutes * 60 * MICROSECONDS + (second * MICROSECONDS).round().cast(pl.Int64)
        time = pl.when(pl.coalesce("zone", "sign").is_null()).then(time).otherwise(self._local(time))
        return parts.select(pl.when(hour < 24, minute < 60, second < 61).then(time)).to_series()

    def _named_offsets(self, rows: pl.DataFrame) -> pl.Series:
        """In minutes, for each `zone` on its `day`. No zone gives 0, and a word that is no zone's gives null."""
        zone, year = pl.col("zone"), pl.col("day").cast(pl.Date).dt.year().clip(*ZONE_YEARS)
        rows = rows.select(zone.replace(["Z", "UTC", "GMT"], [None] * 3), year=year)
        known = rows.drop_nulls().unique().sort("zone", "year")
        east = pl.Series([minutes_east(word, y, self.home, self.name) for word, y in known.rows()], dtype=pl.Int64)
        rows = rows.join(known.with_columns(east=east), on=["zone", "year"], how="left", maintain_order="left")
        return rows.select(pl.when(zone.is_null()).then(0).otherwise("east")).to_series()

    def _days(self, text: pl.Series) -> pl.Series:
        spellings = text.unique().drop_nulls()
        dates = spellings.str.to_lowercase().str.replace_all(r"[^a-z0-9]+", " ")
        dates = dates.str.replace(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]* ", "")
        readings = {
            order: _first_fit(dates, {r"^\d\d? \d\d? \d{4}$": f"{form} %Y", r"^\d\d? \d\d? \d\d$": f"{form} %y"})
            for order, form in ORDERS.items()
        }
        if self.order is None or self.assumed:
            self._settle_order(spellings, readings)
        days = _first_fit(dates, PLAIN_DATES).fill_null(readings[self.order or "month-first"])
        return text.replace_strict(spellings, days, default=None, return_dtype=pl.Int64)

    def _settle_order(self, spellings: pl.Series, readings: dict[DateOrder, pl.Series]) -> None:
        day_first, month_first = readings["day-first"], readings["month-first"]
        differ = day_first.ne_missing(month_first)
        if not differ.any():
            return
        only_day = (month_first.is_null() & differ).any()
        only_month = (day_first.is_null() & differ).any()
        shown: DateOrder | None = None if only_day == only_month else "day-first" if only_day else "month-first"
        if shown and self.order in (None, shown):
            self.order, self.assumed = shown, False
            return
        if not only_day and not only_month:
            self.order = self.order or self._order_further_on()
            if self.order is None:
                # Wherever dates are written with dots, the day comes first.
                dotted = spellings.filter(differ).str.contains(r"^\d+\. ?\d+\. ?\d{4}$").all()
                self.order, self.assumed = "day-first" if dotted else self.usual_order, True
            if self.order:
                return
        raise OpenOrderError(
            f"{self.name} has dates such as {spellings.filter(differ).min()!r} that could be day-first or"
            ' month-first; set date_order = "day-first" or "month-first" in the --config file.'
        )

    def _order_further_on(self) -> DateOrder | None:
        for text in self.whole_file():
            scout = Clock(self.name)
            with suppress(OpenOrderError):
                scout.read(trimmed(text))
            if scout.order and not scout.assumed:
                return scout.order
        return None


def _first_fit(dates: pl.Series, forms: dict[str, str]) -> pl.Series:
    date = pl.col("date")
    readings = [
        pl.when(date.str.contains(shape)).then(date.str.to_date(form, strict=False)) for shape, form in forms.items()
    ]
    return dates.to_frame("date").select(pl.coalesce(readings).cast(pl.Int64)).to_series()


def _epoch(column: pl.Expr) -> pl.Expr:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by size."""
    number = column.cast(pl.Float64, strict=False)
    unit = pl.when(number < 0).then(None)
    for steps in (1, 1e3, 1e6, 1e9):
        unit = unit.when(number < LAST_SECOND * steps).then(MICROSECONDS / steps)  # type: ignore[assignment]
    return (number * unit).round().cast(pl.Int64, strict=False)


def parse_moment(given: str | datetime, option: str, order: DateOrder | None, zone: str = "UTC") -> int:
    """A time that the user typed. A year, month or date alone means its start."""
    text = str(given).strip()
    clock = Clock(option, order, zone=zone, home=zone)
    for spelling in (f"{text}-01-01 00:00", f"{text}-01 00:00", f"{text} 00:00", text)[2 * (len(text) > 7) :]:
        if (moment := clock.read(pl.Series([spelling]))[0]) is not None:
            return int(moment)
    raise InputError(f"{option} is {text!r}; expected a time such as 2024-04-19 or 2024-04-19T14:30:00Z.")
