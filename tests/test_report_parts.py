"""The parts of a report that need no browser: its commands and the ticks of its charts."""

import re
import subprocess
from datetime import date, datetime, timedelta

import polars as pl
import pytest

from outwood.analysis.stories.titles import course
from outwood.cli.options import Options
from outwood.findings.detail import CaseDetail
from outwood.outputs.html.commands import typed
from outwood.outputs.html.pictures import pictures
from outwood.outputs.html.scales import in_time


@pytest.mark.parametrize(
    ("wildcard", "count"),
    [("*/*.gz", 1), ("*/conn.*.gz", 1), ("day2/*", 1), ("day1/*.[01]?.*", 4), ("*/*5.log.gz", 1), ("*/*.0[05].*", 8)],
)
def test_a_copied_command_names_exactly_the_files_that_a_wildcard_gave(tmp_path, wildcard, count):
    logs = tmp_path / "it's [my] $(logs)"
    for day in ("day1", "day2"):
        (logs / day).mkdir(parents=True)
        for name in ("notes.txt", *(f"{log}.{hour:02}.log.gz" for log in ("conn", "dns") for hour in range(24))):
            (logs / day / name).touch()
    paths = sorted(map(str, logs.glob(wildcard)))
    words = Options().repeating_command(paths)
    given = words[words.index("hunt") + 1 :]
    printed = subprocess.run(["bash", "-c", f"printf '%s\\n' {typed(given)}"], capture_output=True, check=True)
    assert sorted(printed.stdout.decode().splitlines()) == paths and len(given) == count


@pytest.mark.parametrize("weeks", [1, 2, 3, 7, 20, 70])
def test_a_calendars_ticks_stand_under_the_weeks_that_they_name(weeks):
    monday = date(2025, 1, 6)
    days = pl.DataFrame({"day": pl.date_range(monday, monday + timedelta(weeks=weeks, days=-1), eager=True)})
    days = days.with_columns(in_case=pl.col("day").dt.weekday() == 3, score=0.0, amount=1.0, usual=1.0, peers=1.0)
    calendar = str(pictures(None, CaseDetail(days, "copies"))[0].svg)
    marks = re.findall(r"M([\d.]+) [\d.]+l", calendar)[:weeks]
    ticks = re.findall(r"M([\d.]+) \d+v3.5", calendar)
    named = re.findall(r">(\w{3} \d\d)</text>", calendar)
    assert named and named == [f"{monday + timedelta(weeks=marks.index(each)):%b %d}" for each in ticks]


@pytest.mark.parametrize("days", [9, 30, 70, 150])
def test_a_tick_names_its_own_day(days):
    first = int(datetime.fromisoformat("2025-02-05T13:00Z").timestamp() * 1e6)
    ticks = in_time(first, first + days * 86_400_000_000).ticks
    moments = pl.Series([at for at, _ in ticks]).cast(pl.Datetime("us"))
    assert [text for _, text in ticks] == moments.dt.strftime("%b %d").to_list()
    assert days not in (30, 70) or set(moments.dt.weekday()) == {1}


def test_a_title_says_in_words_how_often_a_step_came():
    steps = ["beacon", "remote-service", "remote-service", *["port-scan"] * 3]
    assert course(steps) == "beacon, then remote service twice, then port scan 3 times"
