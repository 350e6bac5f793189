"""A picture for each kind of finding: the one from which an analyst would decide."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from outwood.common import units
from outwood.common.units import DAY, HOUR, MICROSECONDS
from outwood.findings.detail import CaseDetail, Detail, Picture, RecordsDetail
from outwood.findings.record import Finding
from outwood.outputs.html.plot import (
    ALERT,
    CAUTION,
    DIAMOND,
    DOT,
    FAINT,
    HATCHED,
    HOLLOW,
    INK,
    MAIN,
    QUIET,
    SQUARE,
    Chart,
    Plot,
)
from outwood.outputs.html.scales import A_MONDAY, Scale, categories, in_time, in_weeks, linear, logarithmic

MOST_POINTS = 300
MOST_BARS = 72
MOST_WEEKS, WEEKS_BEFORE, WEEKS_AFTER = 78, 16, 4
BAR_SECONDS = (1, 5, 15, 60, 300, 900, HOUR, 4 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY, 3650 * DAY)


class Outcome(NamedTuple):
    noun: str
    worked: pl.Expr
    """Unset where the log does not say."""
    words: tuple[str, str]
    """For those that worked, and for those that did not."""


_HEARD_BACK = pl.coalesce(
    pl.col("conn_state", "resp_pkts", "resp_ip_bytes", "resp_bytes").cast(pl.String)
).is_not_null()
# By a field that only its kind of event has. The other kinds, such as the start of a process, have no outcome.
OUTCOMES = {
    "conn_state": Outcome("Connections", pl.when(_HEARD_BACK).then("answered"), ("Answered", "Refused or silent")),
    "exists": Outcome("Lookups", pl.col("exists"), ("Answered", "No such name")),
    "success": Outcome("Logons", pl.col("success"), ("Succeeded", "Failed")),
    "status_code": Outcome(
        "Requests", pl.col("status_code").cast(pl.Int64, strict=False) < 400, ("Served", "Not served")
    ),
    "denied": Outcome("Actions", ~pl.col("denied").fill_null(False), ("Not denied", "Denied")),
}
UNKNOWN = "Result unknown"


def pictures(finding: Finding, detail: Detail) -> list[Chart]:
    if isinstance(detail, CaseDetail):
        return [
            _calendar(detail.days).chart("Daily scores"),
            _against_past(detail.days).chart(f"{detail.act.capitalize()} a day"),
        ]
    # A few events need no chart of their times, unless it is their only one and shows how they ended.
    chosen = [each for each in detail.pictures if each != Picture.OVER_TIME or len(detail.records) >= 10]
    if not chosen and _outcome(detail.records):
        chosen = list(detail.pictures)
    return [_picture(each, finding, detail) for each in chosen]


def _outcome(rows: pl.DataFrame) -> Outcome | None:
    known = next((outcome for field, outcome in OUTCOMES.items() if field in rows), None)
    # A plug-in's view may say which of its own events failed.
    return known or (None if rows["answered"].all() else Outcome("Events", pl.col("answered"), ("Others", "Failed")))


def _picture(picture: Picture, finding: Finding, detail: RecordsDetail) -> Chart:
    rows, outcome = detail.records, _outcome(detail.records)
    sampled, noun = " (a sample)" * (len(rows) > MOST_POINTS), outcome.noun if outcome else "Events"
    rows = rows.with_columns(answered=outcome.worked) if outcome else rows
    match picture:
        case Picture.PORTS:
            return _tried(rows, pl.col("port"), "Port").chart(f"Ports tried{sampled}")
        case Picture.HOSTS:
            reached = pl.col("ts").min().over("destination").rank("dense")
            return _tried(rows, reached, "Host, in order tried").chart(f"Hosts tried{sampled}")
        case Picture.AGAINST_USUAL:
            packets = "orig_pkts" in rows and (len(rows) < 1000 or rows["orig_pkts"].sum() > 5 * len(rows))
            sent = any(reason.feature == "bytes_sent" for reason in finding.reasons[:2])
            measure = "bytes" if sent else "packets" if packets else "connections"
            title = f"{measure.capitalize()}, against the host's other traffic"
            return _against_usual(detail, measure).chart(title)
        case Picture.NAME_LENGTHS:
            lengths = _histogram(rows["sent"], 250, "Characters in a name", "Lookups")
            return lengths.chart("Characters before the domain")
        case Picture.SPANS:
            return _spans(rows).chart("The longest connections")
        case Picture.GAPS:
            return _gaps(rows).chart(f"Gaps between {noun.lower()}")
        case Picture.SIZES:
            return _sizes(rows).chart(f"Size of each connection{sampled}")
        case Picture.OVER_TIME | Picture.LOOKUPS:
            return _over_time(rows, noun, outcome).chart(f"{noun} over time")


def _bars(first: int, last: int) -> tuple[np.ndarray, str]:
    seconds = next(each for each in BAR_SECONDS if (last - first) / MICROSECONDS <= each * MOST_BARS)
    step, monday = seconds * MICROSECONDS, A_MONDAY * MICROSECONDS
    return np.arange(first - (first - monday) % step, last + step + 1, step), f"per {units.duration(seconds)}"


def _thinned(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.gather_every(-(-len(rows) // MOST_POINTS) or 1)


def _period(times: object, zone: str = "UTC") -> Scale:
    moments = np.asarray(times)
    return in_time(moments.min(), moments.max(), zone) if len(moments) else in_time(0, 0, zone)


def _tried(rows: pl.DataFrame, value: pl.Expr, label: str) -> Plot:
    rows = rows.with_columns(value=value)
    styles = {False: (DOT, 2.5, QUIET, "Refused or silent"), True: (DIAMOND, 5, ALERT, "Answered")}
    sorts = [(rows.filter(answered=answered), style) for answered, style in styles.items()]
    if rows["answered"].has_nulls():
        sorts.append((rows.filter(pl.col("answered").is_null()), (SQUARE, 3, CAUTION, UNKNOWN)))
    if label == "Port":
        scale = logarithmic(0, 100_000, label, units.number)
    else:
        scale = linear(rows["value"].to_numpy().max(), label)
    plot = Plot(_period(rows["ts"]), scale, *(style[-1] for _, style in sorts))
    for part, style in sorts:
        shown = _thinned(part).drop_nulls("value")
        plot.points(shown["ts"], shown["value"], *style)
    return plot


def _over_time(rows: pl.DataFrame, what: str, outcome: Outcome | None) -> Plot:
    edges, per = _bars(rows["ts"][0], rows["ts"][-1])
    worked, failed = outcome.words if outcome else ("", "")
    sorts = [(True, worked, MAIN, ""), (False, failed, QUIET, HATCHED), (None, UNKNOWN, CAUTION, HOLLOW)]
    times = {answered: rows.filter(pl.col("answered").eq_missing(answered))["ts"] for answered, *_ in sorts}
    sorts = [each for each in sorts if len(times[each[0]])]
    scale = linear(np.histogram(rows["ts"], edges)[0].max(), f"{what} {per}")
    plot, below = Plot(_period(edges), scale, *(label for _, label, *_ in sorts if label)), np.zeros(len(edges) - 1)
    for answered, label, colour, texture in sorts:
        tops = below + np.histogram(times[answered], edges)[0]
        plot.bars(edges, tops, colour, label, below, texture)
        below = tops
    return plot


def _histogram(values: object, reach: float, across: str, up: str) -> Plot:
    counts, edges = np.histogram(np.asarray(values), 50, (0, reach))
    plot = Plot(linear(reach, across), linear(counts.max(), up))
    plot.bars(edges, counts, MAIN)
    return plot


def _gaps(rows: pl.DataFrame) -> Plot:
    gaps = rows.select(pl.col("ts").diff().over("peer") / MICROSECONDS).to_series().drop_nulls().to_numpy()
    reach = max(2 * np.median(gaps), 1.2 * np.quantile(gaps, 0.9), 1) if len(gaps) else 1
    label = "Seconds since the last connection" + " (longer gaps in the last bar)" * bool((gaps > reach).any())
    return _histogram(np.minimum(gaps, reach), reach, label, "Gaps")


def _sizes(rows: pl.DataFrame) -> Plot:
    rows = rows.with_columns(size=(pl.col("sent") + pl.col("received")).clip(1))
    shown, largest = _thinned(rows), rows.top_k(1, by="size")
    label = f"Largest: {units.size(largest['size'][0])}, lasting {units.duration(largest['duration'][0] or 0)}"
    scale = logarithmic(10, 10 * max(largest["size"][0], 100), "Bytes, both ways", units.size)
    plot = Plot(_period(rows["ts"]), scale, "A connection", label)
    plot.points(shown["ts"], shown["size"], DOT, 3, MAIN, "A connection")
    plot.points(largest["ts"], largest["size"], DIAMOND, 6, ALERT, label)
    return plot


def _spans(rows: pl.DataFrame) -> Plot:
    longest = rows.drop_nulls("duration").top_k(12, by="duration").sort("ts")
    starts = longest["ts"].to_numpy()
    ends, places = starts + longest["duration"].to_numpy() * MICROSECONDS, np.arange(len(longest))
    sizes = [units.size(size) for size in longest["sent"] + longest["received"]]
    period = _period(np.r_[starts, ends])
    plot = Plot(period, categories(sizes))
    # The briefest must still show.
    ends = np.maximum(ends, starts + (period.high - period.low) / 200)
    plot.segments((starts, places), (ends, places), MAIN, width=6)
    return plot


def _against_usual(detail: RecordsDetail, measure: str) -> Plot:
    rows, usual = detail.records, detail.usual
    everything = pl.concat([rows["ts"], usual["ts"]]).to_numpy()
    edges, per = _bars(everything.min(), max(everything.max(), everything.min() + 30 * 60 * MICROSECONDS))
    amounts = {
        "connections": None,
        "bytes": pl.max_horizontal("sent", "received"),
        "packets": pl.col("orig_pkts").fill_null(1).clip(1),
    }
    weights = None if amounts[measure] is None else rows.select(amounts[measure]).to_series()
    own = np.histogram(rows["ts"], edges, weights=weights)[0]
    others = np.histogram(usual["ts"], edges, weights=usual[measure])[0]
    low = 1000 if measure == "bytes" else 0.8
    high = 2 * float(max(own.max(), others.max(), 10 * low))
    scale = logarithmic(low, high, f"{measure.capitalize()} {per}", units.size if measure == "bytes" else units.number)
    plot = Plot(_period(edges), scale, "This finding", "All else")
    plot.bars(edges, own, ALERT, "This finding")
    plot.outline(edges, others, MAIN, "All else", width=1)
    return plot


def _around_the_case(days: pl.DataFrame) -> pl.DataFrame:
    case = days.filter("in_case")["day"]
    end = min(days["day"][-1], case[-1] + timedelta(weeks=WEEKS_AFTER))
    start = max(end - timedelta(weeks=MOST_WEEKS), case[0] - timedelta(weeks=WEEKS_BEFORE))
    return days.filter(pl.col("day").is_between(start, end))


def _midnights(days: pl.Series) -> np.ndarray:
    return days.cast(pl.Int64).to_numpy() * DAY * MICROSECONDS


def _calendar(days: pl.DataFrame) -> Plot:
    days = _around_the_case(days).with_columns(week=pl.col("day").dt.truncate("1w"), weekday=pl.col("day").dt.weekday())
    raised = pl.col("score") > pl.col("score").min() + 0.05
    sorts = [
        ("Ordinary day", ~pl.col("in_case") & ~raised, SQUARE, FAINT),
        ("Raised score", ~pl.col("in_case") & raised, DOT, MAIN),
        ("In this case", pl.col("in_case"), DIAMOND, ALERT),
    ]
    marks = {}
    for label, condition, shape, colour in sorts:
        part = days.filter(condition)
        scores = f" ({part['score'].min():.2f} to {part['score'].max():.2f})" if len(part) and colour != FAINT else ""  # type: ignore[str-bytes-safe]
        marks[label + scores] = part, shape, colour
    weekdays = Scale(7.8, 0.2, [(1, "Mon"), (3, "Wed"), (5, "Fri"), (7, "Sun")])
    plot = Plot(in_weeks(*_midnights(days["week"].sort())[[0, -1]].tolist()), weekdays, *marks, grid=False)
    size = 240 / days["week"].n_unique()
    for label, (part, shape, colour) in marks.items():
        plot.points(_midnights(part["week"]), part["weekday"], shape, min(size, 6.5), colour, label)
    return plot


def _against_past(days: pl.DataFrame) -> Plot:
    days = _around_the_case(days)
    times, most = _midnights(days["day"]), np.nanmax(days["amount", "usual", "peers"].to_numpy(), initial=1)
    labels = ("Other days", "In this case", "Their usual", "Their peers")
    plot = Plot(_period(times, ""), linear(most, ""), *labels)
    for label, in_case, colour in ((labels[0], False, QUIET), (labels[1], True, ALERT)):
        part = days.filter(pl.col("amount") > 0, in_case=in_case)
        at = _midnights(part["day"])
        plot.segments((at, 0), (at, part["amount"].to_numpy()), colour, label, width=1 + in_case)
    plot.line(times, days["usual"], MAIN, labels[2])
    plot.line(times, days["peers"], INK, labels[3], dashes="dotted")
    return plot
