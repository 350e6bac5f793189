"""A picture for each kind of finding: the one from which an analyst would decide."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, num2date
from matplotlib.ticker import FuncFormatter, MaxNLocator

from outwood import units
from outwood.findings.detail import CaseDetail, Detail, Picture, RecordsDetail
from outwood.findings.record import Finding
from outwood.outputs.html.charts import ALERT, FAINT, INK, MAIN, QUIET, Chart, chart, legend_above

MOST_POINTS = 300
MOST_BARS = 72
MOST_WEEKS, WEEKS_BEFORE, WEEKS_AFTER = 78, 16, 4
# For ticks a year, month, day, hour, minute or second apart. A bare day of the month would read as an hour.
TICKS = ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%H:%M:%S"]
FIRST_TICKS = ["%Y", "%b %Y", "%b %d", "%b %d", "%H:%M", "%H:%M:%S"]
SECOND = 1_000_000
BAR_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 86_400, 7 * 86_400, 30 * 86_400, 365 * 86_400, 3650 * 86_400)
MEASURES: dict[str, Callable[[float], str]] = {
    "connections": units.number,
    "bytes": units.size,
    "packets": units.number,
}


def pictures(finding: Finding, detail: Detail) -> list[Chart]:
    if isinstance(detail, CaseDetail):
        return [
            chart("Daily scores", partial(_calendar, detail.days), height=2.1),
            chart(f"{detail.act.capitalize()} a day", partial(_against_past, detail.days)),
        ]
    # A few events need no chart of their times beside another.
    chosen = [each for each in detail.pictures if each != Picture.OVER_TIME or len(detail.records) >= 10]
    return [_picture(each, finding, detail) for each in chosen or detail.pictures]


def _picture(picture: Picture, finding: Finding, detail: RecordsDetail) -> Chart:
    rows = detail.records
    sampled, noun = " (a sample)" * (len(rows) > MOST_POINTS), "Connections" if "conn_state" in rows else "Events"
    match picture:
        case Picture.PORTS:
            return chart(f"Ports tried{sampled}", partial(_tried, rows, pl.col("port"), "Port"))
        case Picture.HOSTS:
            reached = pl.col("ts").min().over("destination").rank("dense")
            return chart(f"Hosts tried{sampled}", partial(_tried, rows, reached, "Host, in order tried"))
        case Picture.AGAINST_USUAL:
            packets = "orig_pkts" in rows and (len(rows) < 1000 or rows["orig_pkts"].sum() > 5 * len(rows))
            sent = any(reason.feature == "bytes_sent" for reason in finding.reasons[:2])
            measure = "bytes" if sent else "packets" if packets else "connections"
            title = f"{measure.capitalize()}, against the host's other traffic"
            return chart(title, partial(_against_usual, detail, measure))
        case Picture.LOOKUPS:
            return chart("Lookups over time", partial(_over_time, rows, "Lookups", "Answered", "No such name"))
        case Picture.NAME_LENGTHS:
            return chart("Characters before the domain", partial(_lengths, rows))
        case Picture.SPANS:
            return chart("The longest connections", partial(_spans, rows))
        case Picture.GAPS:
            return chart(f"Gaps between {noun.lower()}", partial(_gaps, rows))
        case Picture.SIZES:
            return chart(f"Size of each connection{sampled}", partial(_sizes, rows))
        case Picture.OVER_TIME:
            outcomes = ("Answered", "Refused or silent") if "conn_state" in rows else ("Succeeded", "Failed")
            return chart(f"{noun} over time", partial(_over_time, rows, noun, *outcomes))


def _times(microseconds: np.ndarray | pl.Series) -> np.ndarray:
    return np.asarray(microseconds).astype("datetime64[us]")


def _time_axis(axes: Axes, label: str = "UTC") -> None:
    low, high = axes.get_xlim()
    # Matplotlib would spread a single moment over years.
    if axes.dataLim.width < 20 / 86_400 and label:
        axes.set_xlim((low + high) / 2 - 10 / 86_400, (low + high) / 2 + 10 / 86_400)
    locator = AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(
        ConciseDateFormatter(locator, None, TICKS, zero_formats=FIRST_TICKS, show_offset=False)
    )
    start = f"{num2date(axes.dataLim.x0):%Y-%m-%d}"
    axes.set_xlabel(f"{label}, from {start}" if label else f"From {start}")


def _value_axis(axes: Axes, label: str, unit: Callable[[float], str] = units.number) -> None:
    if axes.get_yscale() == "linear":
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: unit(value)))
    axes.minorticks_off()
    axes.set_ylabel(label)


def _bars(first: int, last: int) -> tuple[np.ndarray, str]:
    seconds = next(each for each in BAR_SECONDS if (last - first) / SECOND <= each * MOST_BARS)
    step = seconds * SECOND
    return np.arange(first // step, last // step + 2) * step, f"per {units.duration(seconds)}"


def _thinned(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.gather_every(-(-len(rows) // MOST_POINTS) or 1)


def _tried(rows: pl.DataFrame, value: pl.Expr, label: str, axes: Axes) -> None:
    rows = rows.with_columns(value=value)
    silent, answered = _thinned(rows.filter(~pl.col("answered"))), _thinned(rows.filter("answered"))
    axes.plot(_times(silent["ts"]), silent["value"], ".", color=QUIET, markersize=3, label="Refused or silent")
    axes.plot(_times(answered["ts"]), answered["value"], "D", color=ALERT, markersize=4, label="Answered")
    if label == "Port":
        axes.set_yscale("symlog", linthresh=10)
        axes.set_ylim(0, 100_000)
    _value_axis(axes, label)
    _time_axis(axes)
    legend_above(axes)


def _over_time(rows: pl.DataFrame, what: str, worked: str, failed: str, axes: Axes) -> None:
    edges, per = _bars(rows["ts"][0], rows["ts"][-1])
    every, answered = (np.histogram(part["ts"], edges)[0] for part in (rows, rows.filter("answered")))
    axes.stairs(answered, _times(edges), fill=True, color=MAIN, label=worked)
    if (every > answered).any():
        axes.stairs(
            every,
            _times(edges),
            baseline=answered,
            fill=True,
            color=QUIET,
            hatch="////",
            linewidth=0,
            label=failed,
        )
    _value_axis(axes, f"{what} {per}")
    _time_axis(axes)
    legend_above(axes)


def _gaps(rows: pl.DataFrame, axes: Axes) -> None:
    gaps = rows.select(pl.col("ts").diff().over("peer") / SECOND).to_series().drop_nulls().to_numpy()
    reach = max(2 * np.median(gaps), 1.2 * np.quantile(gaps, 0.9), 1) if len(gaps) else 1
    counts, edges = np.histogram(np.minimum(gaps, reach), 50, (0, reach))
    axes.stairs(counts, edges, fill=True, color=MAIN)
    axes.set_xlabel("Seconds since the last connection" + " (longer gaps in the last bar)" * bool((gaps > reach).any()))
    _value_axis(axes, "Gaps")


def _lengths(rows: pl.DataFrame, axes: Axes) -> None:
    axes.stairs(*np.histogram(rows["sent"], 50, (0, 250)), fill=True, color=MAIN)
    axes.set_xlabel("Characters in a name")
    _value_axis(axes, "Lookups")


def _sizes(rows: pl.DataFrame, axes: Axes) -> None:
    rows = rows.with_columns(size=(pl.col("sent") + pl.col("received")).clip(1))
    shown, largest = _thinned(rows), rows.top_k(1, by="size")
    axes.plot(_times(shown["ts"]), shown["size"], ".", color=MAIN, markersize=4, label="A connection")
    label = f"Largest: {units.size(largest['size'][0])}, lasting {units.duration(largest['duration'][0] or 0)}"
    axes.plot(_times(largest["ts"]), largest["size"], "D", color=ALERT, label=label)
    axes.set(yscale="log", ylim=(10, 10 * max(largest["size"][0], 100)))
    _value_axis(axes, "Bytes, both ways", units.size)
    _time_axis(axes)
    legend_above(axes)


def _spans(rows: pl.DataFrame, axes: Axes) -> None:
    longest = rows.drop_nulls("duration").top_k(12, by="duration").sort("ts")
    ends = longest["ts"] + (longest["duration"] * SECOND).cast(pl.Int64)
    axes.hlines(range(len(longest)), _times(longest["ts"]), _times(ends), color=MAIN, linewidth=6)
    axes.set_yticks(range(len(longest)), [units.size(size) for size in longest["sent"] + longest["received"]])
    axes.set_ylim(len(longest), -1)
    _time_axis(axes)


def _against_usual(detail: RecordsDetail, measure: str, axes: Axes) -> None:
    rows, usual = detail.records, detail.usual
    everything = pl.concat([rows["ts"], usual["ts"]]).to_numpy()
    edges, per = _bars(everything.min(), max(everything.max(), everything.min() + 30 * 60 * SECOND))
    amounts = {
        "connections": None,
        "bytes": pl.max_horizontal("sent", "received"),
        "packets": pl.col("orig_pkts").fill_null(1).clip(1),
    }
    weights = None if amounts[measure] is None else rows.select(amounts[measure]).to_series()
    own = np.histogram(rows["ts"], edges, weights=weights)[0]
    axes.stairs(own, _times(edges), fill=True, color=ALERT, label="This finding")
    axes.stairs(
        np.histogram(usual["ts"], edges, weights=usual[measure])[0], _times(edges), color=MAIN, label="All else"
    )
    axes.set(yscale="log", ylim=(1000 if measure == "bytes" else 0.8, None))
    _value_axis(axes, f"{measure.capitalize()} {per}", MEASURES[measure])
    _time_axis(axes)
    legend_above(axes)


def _around_the_case(days: pl.DataFrame) -> pl.DataFrame:
    case = days.filter("in_case")["day"]
    end = min(days["day"][-1], case[-1] + timedelta(weeks=WEEKS_AFTER))
    start = max(end - timedelta(weeks=MOST_WEEKS), case[0] - timedelta(weeks=WEEKS_BEFORE))
    return days.filter(pl.col("day").is_between(start, end))


def _calendar(days: pl.DataFrame, axes: Axes) -> None:
    days = _around_the_case(days).with_columns(week=pl.col("day").dt.truncate("1w"), weekday=pl.col("day").dt.weekday())
    raised = pl.col("score") > pl.col("score").min() + 0.05
    size = min(5.5, 240 / days["week"].n_unique())
    sorts = [
        ("Ordinary day", ~pl.col("in_case") & ~raised, "s", FAINT),
        ("Raised score", ~pl.col("in_case") & raised, "o", MAIN),
        ("In this case", pl.col("in_case"), "D", ALERT),
    ]
    for label, condition, marker, colour in sorts:
        part = days.filter(condition)
        scores = f" ({part['score'].min():.2f} to {part['score'].max():.2f})" if len(part) and colour != FAINT else ""  # type: ignore[str-bytes-safe]
        axes.plot(part["week"].to_numpy(), part["weekday"], marker, color=colour, markersize=size, label=label + scores)
    axes.set_yticks([1, 3, 5, 7], ["Mon", "Wed", "Fri", "Sun"])
    axes.set_ylim(7.8, 0.2)
    axes.grid(False)
    _time_axis(axes, "")
    legend_above(axes, columns=2)


def _against_past(days: pl.DataFrame, axes: Axes) -> None:
    days = _around_the_case(days)
    for label, part, colour in (
        ("Other days", days.filter(~pl.col("in_case")), QUIET),
        ("In this case", days.filter("in_case"), ALERT),
    ):
        part = part.filter(pl.col("amount") > 0)
        # One line with gaps is far smaller than a line for each day.
        heights = np.column_stack([np.zeros(len(part)), part["amount"], np.full(len(part), np.nan)]).ravel()
        axes.plot(part["day"].to_numpy().repeat(3), heights, color=colour, linewidth=1 + (colour == ALERT), label=label)
    axes.plot(days["day"].to_numpy(), days["usual"], color=MAIN, label="Their usual")
    axes.plot(days["day"].to_numpy(), days["peers"], color=INK, linestyle=":", label="Their peers")
    _value_axis(axes, "")
    _time_axis(axes, "")
    legend_above(axes, columns=2)
