"""One timeline of all the sources, around a time."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from outwood.common import units
from outwood.common.units import DAY, HOUR, MICROSECONDS, MINUTE
from outwood.errors import InputError
from outwood.findings.profile import Timeline, TimelineEntry
from outwood.findings.record import iso_time
from outwood.logs.formats.times import parse_moment
from outwood.settings import DateOrder

if TYPE_CHECKING:
    from outwood.review.pivot.index import Pivot

USUAL_WINDOW = "5m"
MOST_ENTRIES, LONGEST_TEXT = 200, 400
SECONDS_IN = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}
DURATION = r"(\d{1,6}(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:rs?|ours?)?|d(?:ays?)?)"
TIME_OF_DAY = r"(?i)\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:[a-z]{1,4}|[+-]\d\d:?\d\d)?"
# What a line says of each kind of event, by the names that records give their fields. Other kinds give all their text.
TOLD = {
    "flow": ("port", "service", "conn_state", "name"),
    "dns": ("query", "answers"),
    "web": ("method", "host", "uri", "status_code", "user_agent"),
    "tls": ("server_name", "subject"),
    "authentication": ("method", "result", "reason", "service"),
    "action": ("action", "target", "detail"),
    "process": ("act", "run", "target"),
    "alert": ("note", "msg"),
    "file_hash": ("md5", "sha1", "sha256"),
}
ENDS = {
    "source": ("id.orig_h", "source", "src", "workstation", "pc", "machine"),
    "destination": ("id.resp_h", "destination", "dst"),
    "user": ("user",),
}
UNTOLD = {"log", "uid", "id", "realm", "login", *(name for names in ENDS.values() for name in names)}


def timeline(
    pivot: "Pivot", around: str, what: str | None = None, window: str = USUAL_WINDOW, order: DateOrder | None = None
) -> Timeline:
    """All records within `window` of a time as a user typed it, or only those of `what`. Like records are one entry."""
    start, end = period_around(around, window, pivot.span, pivot.timezone, order)
    subject, findings, parts = pivot.during(what, start, end)
    entries, left_out = entries_of(parts, pivot.timezone, (start + end) // 2, MOST_ENTRIES)

    def moment(ts: int) -> str:
        return iso_time(ts, pivot.timezone)

    return Timeline(
        subject=subject,
        around=moment((start + end) // 2),
        start=moment(start),
        end=moment(end),
        timezone=pivot.timezone,
        records={rows["log"][0]: len(rows) for rows in parts},
        # One that lasts all day says less of this time than one that began or ended then.
        findings=sorted(findings, key=lambda each: each.first_seen < moment(start) and each.last_seen > moment(end)),
        entries=entries,
        left_out=left_out,
    )


def entries_of(parts: list[pl.DataFrame], zone: str, near: int, most: int) -> tuple[list[TimelineEntry], int]:
    """Those nearest to a time, in order, and how many more there are."""
    entries = pl.concat([_folded(rows) for rows in parts]) if parts else pl.DataFrame(schema={"first": pl.Int64})
    nearest = entries.sort((pl.col("first") - near).abs(), maintain_order=True).head(most)
    listed = [
        TimelineEntry(time=iso_time(row.pop("first"), zone), last=iso_time(row.pop("last"), zone), **row)
        for row in nearest.sort("first", maintain_order=True).iter_rows(named=True)
    ]
    return listed, len(entries) - len(nearest)


def reach_of(window: str) -> int:
    if not (length := re.fullmatch(DURATION, window.strip().lower())) or not float(length[1]):
        raise InputError(f"--window is {window!r}; expected a length of time such as 30s, 5m or 2h.")
    return int(float(length[1]) * SECONDS_IN[length[2][0]] * MICROSECONDS)


def period_around(
    around: str, window: str, span: tuple[int, int], zone: str, order: DateOrder | None = None
) -> tuple[int, int]:
    """From when, and before when. A time with no date is taken on the one day in the logs' `span` that has it."""
    reach = reach_of(window)
    covered = f"The logs run from {' to '.join(iso_time(each)[:16].replace('T', ' ') for each in span)} {zone}"
    moments = list(_readings(around.strip(), span, zone, order))
    inside = [each for each in moments if span[0] <= each <= span[1]]
    near = inside or [each for each in moments if span[0] - reach < each <= span[1] + reach]
    if not near:
        raise InputError(f"{covered}, so they hold nothing within {units.duration(reach / MICROSECONDS)} of {around}.")
    if len(near) > 1:
        raise InputError(f"{covered}, so give a date too, as in --around {iso_time(near[-1])[:16]}.")
    return near[0] - reach, near[0] + reach


def _readings(text: str, span: tuple[int, int], zone: str, order: DateOrder | None) -> Iterator[int]:
    if not re.fullmatch(TIME_OF_DAY, text):
        yield parse_moment(text, "--around", order, zone)
        return
    day = DAY * MICROSECONDS
    first, last = span[0] // day, span[1] // day
    # Logs of many days have the time near both their ends, which is enough to refuse it.
    for number in sorted({*range(first - 1, first + 2), *range(last - 1, last + 2)} - {-1}):
        try:
            yield parse_moment(f"{iso_time(number * day)[:10]} {text}", "--around", order, zone)
        except InputError:
            raise InputError(f"--around is {text!r}; expected a time such as 13:20 or 2024-04-19T13:20.") from None


def _folded(rows: pl.DataFrame) -> pl.DataFrame:
    """Takes one kind's records as they may be shown, each with its `moment`."""

    def first_of(*names: str) -> pl.Expr:
        return pl.coalesce(*(pl.col(name).cast(pl.String) for name in names if name in rows), pl.lit(None, pl.String))

    result = first_of("success").replace_strict({"true": "success", "false": "failure"}, default=None)
    port = pl.concat_str(first_of("id.resp_p"), first_of("proto"), separator="/")
    made = {"port": port, "result": result, "run": first_of("command", "program")}
    texts = [name for name in rows.select(pl.col(pl.String, pl.Categorical)).columns if name not in UNTOLD]
    words = [made[name] if name in made else first_of(name) for name in TOLD.get(rows["log"][0], texts)]
    text = pl.concat_str(first_of(), *words, separator=" ", ignore_nulls=True).str.head(LONGEST_TEXT)
    return (
        rows.with_columns(**{end: first_of(*names) for end, names in ENDS.items()}, text=text)
        .group_by("log", *ENDS, "text", maintain_order=True)
        .agg(first=pl.min("moment"), last=pl.max("moment"), records=pl.len())
    )
