"""Syslog's lines, in the classic, ISO and RFC 5424 forms, split into a time, a host, a program and a message."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

import polars as pl

from outwood.formats.batches import LINE, Batch
from outwood.formats.files import Block

COLUMNS = ("stamp", "host", "program", "pid", "message")
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"
_CLASSIC = rf"(?:{'|'.join(MONTHS)}) +[0-9]{{1,2}} {_CLOCK}"
_ISO = rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ]{_CLOCK}(?:Z|[+-][0-9]{{2}}:?[0-9]{{2}})?"
_ELEMENTS = r'(?:-|(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+)'
_AGAIN = "last message repeated [0-9]+ times?$"
# Each has a group for each of the columns. They are anchored, so no message can stand in for a header.
FORMS = (
    rf"^(?:<[0-9]+>)?({_CLASSIC}|{_ISO}) ([^ ]+) (?:([^ \[:]+)(?:\[([0-9]+)\])?: *|{_AGAIN})(.*)$",
    rf"^(?:<[0-9]+>)?1 ({_ISO}) ([^ ]+) ([^ ]+) ([^ ]+) [^ ]+ {_ELEMENTS}[ \x{{feff}}]*(.*)$",
)
START = re.compile(rf"(?:<\d+>)?(?:{_CLASSIC} \S+ \S|{_ISO} \S+ [^\s\[:]+(?:\[\d+\])?: |1 {_ISO} \S)".encode())
# A file's own time may come from a clock in another zone.
CLOCK_SLACK = timedelta(days=2)


def starts_as_syslog(text: bytes) -> bool:
    """The first line may be cut short, or be journalctl's title."""
    return any(map(START.match, text.lstrip().split(b"\n", 2)[:2]))


def read_syslog(blocks: Iterable[Block]) -> Iterator[Batch]:
    """`times` is how many lines each row stands for. A line that names no program has no message."""
    text, message = pl.col("text"), pl.col("message")
    for block in blocks:
        lines = pl.scan_lines(block.text, name="text", row_index_name=LINE).select(
            pl.col(LINE).cast(pl.Int64) + block.first_line, text.str.strip_chars(" \t\0\ufeff")
        )
        rows = lines.filter(text != "", ~text.str.starts_with("-- ")).collect()
        tagged, numbered = (rows["text"].str.extract_groups(form).struct.rename_fields(COLUMNS) for form in FORMS)
        rows = rows.with_columns(tagged.struct[name].fill_null(numbered.struct[name]) for name in COLUMNS)
        unread = rows["stamp"].is_null() & ~rows["text"].str.contains(rf"^(?:<[0-9]+>)?(?:{_CLASSIC}|{_ISO}) [^ ]+ ")
        again = pl.col("stamp").is_not_null() & pl.col("program").is_null()
        folded = message.str.extract_groups(r"^message repeated ([0-9]{1,9}) times: \[ ?(.*?) ?\]$").struct
        good = (
            rows.filter(~unread)
            .with_columns(
                pl.when(~again).then(pl.col("program", "pid", "message")).forward_fill().over("host"),
                times=pl.when(again).then(text.str.extract(r" ([0-9]{1,9}) times?$")),
            )
            .with_columns(message=pl.coalesce(folded[1], message), times=pl.coalesce("times", folded[0], pl.lit("1")))
        )
        yield Batch(good.drop("text"), rows.filter(unread)[LINE], "it does not start with syslog's time and host")


def with_years(stamps: pl.Series, written: datetime) -> pl.Series:
    """Classic stamps as ISO's. The last is as late as it can be, and the year turns where the months wrap round."""
    parts = stamps.str.extract_groups(r"^([A-Z][a-z]{2}) +([0-9]+) (.*)$").struct.rename_fields(
        ["month", "day", "time"]
    )
    month, day = pl.col("month"), pl.col("day")
    dates = parts.struct.unnest().with_columns(
        month.replace_strict(MONTHS, range(1, 13), default=None, return_dtype=pl.Int32), day.cast(pl.Int32)
    )
    if (known := dates.drop_nulls()).is_empty():
        return stamps
    step = month.forward_fill().diff().fill_null(0)
    turns = ((step < -6).cast(pl.Int32) - (step > 6).cast(pl.Int32)).cum_sum()
    dates, latest = dates.with_columns(year=turns - turns.last()), written + CLOCK_SLACK
    year = latest.year - (known.row(-1)[:2] > (latest.month, latest.day))
    if len(leap_days := dates.filter(month == 2, day == 29)):
        year -= (year + leap_days["year"][-1]) % 4
    two_digits = (each.cast(pl.String).str.zfill(2) for each in (month, day))
    return (
        dates.select(pl.format("{}-{}-{} {}", pl.col("year") + year, *two_digits, "time")).to_series().fill_null(stamps)
    )
