"""Gives a year to classic syslog lines, such as `Mar 27 13:06:56`, which name none."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import islice

import polars as pl

from outwood.common.decoding import as_utf8
from outwood.errors import InputError
from outwood.logs.formats.batches import LINE, numbered_lines
from outwood.logs.formats.failures import FAILURES
from outwood.logs.formats.files import DamagedError, LogFile, files_beside, opened, read_blocks, read_chunks
from outwood.logs.formats.sniffing import peek_batches
from outwood.logs.formats.syslog import MONTHS
from outwood.logs.formats.times import Clock
from outwood.logs.formats.values import trimmed
from outwood.logs.mapping.recognising import Recogniser
from outwood.logs.mapping.source import Reading

Day = tuple[int, int]
"""A month, and a day of it."""

# A file's own time may come from a clock in another zone.
CLOCK_SLACK = timedelta(days=2)
# Logs that were collected together lie this near each other.
NEAR = timedelta(days=45)
# Rotated logs, or those of several machines, may be joined this far out of order. A longer step back is a new year.
DISORDER, DISORDER_OF_MANY = timedelta(days=100), timedelta(days=183)
# An archive gives its files such a time when it keeps none.
NO_TIME = date(1990, 1, 1)
MOST_SIBLINGS = 24
NAMED_DATE = r"(?<!\d)((?:19|20)\d\d)[-_.]?(0[1-9]|1[0-2])(?:[-_.]?(0[1-9]|[12]\d|3[01]))?(?!\d)"
_DAY = rf"^(?:<[0-9]+>)?((?:{'|'.join(MONTHS)}) +[0-9]{{1,2}}) "


def with_years(rows: pl.DataFrame, reading: Reading) -> pl.Series:
    """The `stamp` of rows that are in order of time, with each classic one as ISO's."""
    spelled = rows["stamp"].str.extract(_DAY)
    if spelled.null_count() == len(rows):
        return rows["stamp"]
    spelled = spelled.forward_fill().backward_fill()
    days = [_day(each) for each in spelled.rle().struct["value"]]
    years = _years(days, rows, reading)
    dates = pl.Series([f"{year}-{month:02}-{day:02} " for year, (month, day) in zip(years, days, strict=False)])
    each_row = dates.gather(spelled.rle_id())
    return (each_row + rows["stamp"].str.extract(r"^[A-Z][a-z]{2} +[0-9]+ (.*)")).fill_null(rows["stamp"])


def _day(spelled: str) -> Day:
    return MONTHS.index(spelled[:3]) + 1, int(spelled[3:])


def _on(year: int, day: Day) -> date:
    """A day that the month lacks runs on into the next."""
    return date(year, day[0], 1) + timedelta(day[1] - 1)


def _years(days: list[Day], rows: pl.DataFrame, reading: Reading) -> list[int]:
    """Those of the days, and perhaps of later ones in the file."""
    file, today = reading.file, datetime.now(UTC).date()
    changed = file.modified.date() if file.modified and file.modified.date() > NO_TIME else today
    latest = changed + CLOCK_SLACK
    if not _ends_at(days, changed) and file.path and not file.pipe:
        last_line = rows.select(pl.max(LINE)).item()
        days = days + [day for line, day in _days_of(file, file.modified) if line > last_line]
    last = latest.year - (_on(latest.year, days[-1]) > latest)
    years = _counted_back(days, last, latest, DISORDER if rows["host"].n_unique() == 1 else DISORDER_OF_MANY)
    if leap_years := [year for year, day in zip(years, days, strict=True) if day == (2, 29)]:
        years = [year - leap_years[-1] % 4 for year in years]
    if _ends_at(days, changed):
        return years
    span = _on(years[0], days[0]), _on(years[-1], days[-1])
    for dates in _other_dates(rows, reading):
        if len(shifts := {shift for each in dates for shift in _shifts(span, each)}) == 1:
            return [year + min(shifts) for year in years]
    basis = "when the file was last changed" if file.modified else "today's date"
    reading.tally.warn(
        f"its lines name no year, so the last was taken to be in {years[-1]}, going by {basis}. If that is wrong,"
        f" put the date in the file's name, as in auth.log-{years[-1] - 1}{days[-1][0]:02}{days[-1][1]:02}."
    )
    return years


def _ends_at(days: list[Day], changed: date) -> bool:
    """A log that was not copied was last changed when its last line was written."""
    return any(abs(_on(changed.year + shift, days[-1]) - changed) <= CLOCK_SLACK for shift in (-1, 0, 1))


def _counted_back(days: list[Day], year: int, latest: date, disorder: timedelta) -> list[int]:
    """From the last day, which is in `year`. Each is as late as it can be, and none is after `latest`."""
    years, following = [], _on(year, days[-1])
    for day in reversed(days):
        bound = min(following + disorder, latest)
        year = max(bound.year - (_on(bound.year, day) > bound), date.min.year + 1)
        years.append(year)
        following = _on(year, day)
    return years[::-1]


def _shifts(span: tuple[date, date], other: date) -> list[int]:
    """By how many years back a span could be moved so as to lie near another date. It stays, if it does so already."""
    shifts = range(0, min(other.year - span[1].year - 2, -1), -1)
    near = (s for s in shifts if span[0] - NEAR <= other - timedelta(round(365.25 * s)) <= span[1] + NEAR)
    return list(islice(near, 1))


def _other_dates(rows: pl.DataFrame, reading: Reading) -> Iterator[list[date]]:
    """The evidence, best first: the file's own dated lines, its name, and the logs beside it."""
    yield _dates(rows["stamp"].filter(~rows["stamp"].str.contains(_DAY)).head(1))
    named = re.findall(NAMED_DATE, reading.file.plain_name)
    yield [_on(int(year), (int(month), int(day or 15))) for year, month, day in named]
    # A watch of one file looks in its folder. A pipe could not be read again.
    others = reading.hunted or reading.watched or files_beside(reading.file)
    siblings = [each for each in others if each != reading.file and each.path and not each.pipe]
    yield [
        each
        for file in siblings[:: len(siblings) // MOST_SIBLINGS + 1]
        for each in _first_dates(file, reading.recogniser, file.modified)
    ]


def _dates(times: pl.Series) -> list[date]:
    with suppress(InputError):
        return Clock("").read(trimmed(times)).drop_nulls().cast(pl.Datetime("us")).dt.date().unique().to_list()
    return []


@lru_cache(maxsize=4 * MOST_SIBLINGS)
def _first_dates(file: LogFile, recogniser: Recogniser, modified: datetime | None) -> list[date]:
    with suppress(*FAILURES):
        source = recogniser.of_file(file)
        for batch in peek_batches(file, recogniser[source]):
            if source.time in batch.rows:
                return _dates(batch.rows[source.time])
    return []


@lru_cache(maxsize=8)
def _days_of(file: LogFile, modified: datetime | None) -> list[tuple[int, Day]]:
    """The last line of each run of one day, in the whole file. A large one is read in parts, and so is a watch's."""
    runs = []
    with suppress(InputError, DamagedError), opened(file) as stream:
        for block in read_blocks(as_utf8(read_chunks(file, stream)), file.name):
            lines = numbered_lines(block.text, block.first_line)
            days = lines.select(LINE, day=pl.col("text").str.head(12).str.extract(_DAY)).drop_nulls()
            runs += days.filter(pl.col("day").ne_missing(pl.col("day").shift(-1))).collect().rows()
    return [(line, _day(day)) for line, day in runs]
