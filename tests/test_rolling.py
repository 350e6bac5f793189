"""A baseline that is updated day by day."""

import shutil

import polars as pl
import pytest
from conftest import ROOT
from small_network import Network
from watches import findings_in, run_watch

from outwood import hunt, learn
from outwood.common.storage.bundle import reading_bundle
from outwood.common.units import DAY, HOUR
from outwood.demo.office import Office
from outwood.demo.traffic import START

SAVED = ROOT / "tests/saved"


def later(rows, days):
    return rows.with_columns(pl.col("ts") + days * DAY)


def tables(path):
    with reading_bundle(path, "Outwood baseline", 3, "") as (_, held):
        return {name: sorted(map(repr, table.rows())) for name, table in held.items()}, held


def histories(rows, baseline, **options):
    return {(each.kind, each.history) for each in hunt(rows, baseline=baseline, **options).findings}


def test_a_day_counts_once_and_drops_out_after_thirty(small, tmp_path):
    rows, path = small.connections(), tmp_path / "normal"
    learn(rows, path, update=True)
    once = tables(path)[0]
    learn(rows, path, update=True)
    assert tables(path)[0] == once
    other = rows.with_columns(pl.col("id.orig_h").str.replace("10.0.0", "10.0.9"))
    for days, remembered in ((29, True), (30, False)):
        learn(later(other, days), path, update=True)
        past = tables(path)[1]
        assert ("10.0.0.5" in past["past-conversation"]["source"]) == remembered
        assert ("10.0.0.6" in past["past-scanner"]["source"]) == remembered


@pytest.mark.slow
def test_a_backup_becomes_routine_but_a_high_beacon_does_not(tmp_path):
    network, path = Network(seed=4), tmp_path / "normal"
    network.upload("10.0.0.8")
    # A plain timer is what habit excuses.
    network.connect(network.every(60), "10.0.0.5", "203.0.113.9", 80, service="ssl", sent=400, received=250)
    rows = network.connections()
    first = {each.kind: each.severity.level for each in learn(rows, path, update=True).findings}
    learn(later(rows, 1), path, update=True)
    result = hunt(later(rows, 2), baseline=path)
    after = {each.kind: each.severity.level for each in result.findings}
    assert after["beacon"] == first["beacon"] >= 2 and after.get("large-upload", -1) < first["large-upload"]
    assert result.ranking.views[0].found.filter(source="10.0.0.5")["habit_days"].to_list() == [0]


@pytest.mark.slow
def test_a_daily_hunt_for_what_is_new_finds_a_beacon_that_sleeps_four_hours(tmp_path):
    network, path = Network(seed=3, days=7), tmp_path / "normal"
    network.beacon("10.0.0.5", period=4 * HOUR, jitter=0.1)
    network.beacon("10.0.0.6", "203.0.113.77", period=900)
    day, rows = (pl.col("ts") - START) // DAY, network.connections()
    learn(rows.filter(day == 0), path, update=True)
    learn(rows.filter(day == 1), path, update=True)
    assert [each.source for each in hunt(rows.filter(day == 2)).findings] == ["10.0.0.6"]
    result = hunt(rows.filter(day == 2), baseline=path, new=True, top=1)
    assert [(each.kind, each.source, each.history) for each in result.findings] == [("beacon", "10.0.0.5", "changed")]
    assert "--new left out 1 finding, including 1 high or critical." in result.summary.warnings


def test_an_update_keeps_what_a_baseline_of_format_1_knew(small, tmp_path):
    path = shutil.copy(SAVED / "zeek-1.baseline", tmp_path)
    known = tables(path)[1]["past-conversation"].drop("days_alike")
    learn(later(small.connections(), 400), path, update=True)
    held = tables(path)[1]
    now = pl.concat(held[name].select(known.columns) for name in ("past-conversation", "past-lookups"))
    assert set(known.rows()) < set(now.rows())


def test_peoples_days_are_kept_for_six_months_beside_the_networks(tmp_path):
    path = shutil.copy(SAVED / "activity-1.baseline", tmp_path)
    before = tables(path)[1]["counts"]["day"]
    office = Office(days=0)
    office.night_copying("U001", day=200)
    office.write(tmp_path / "logs")
    learn(tmp_path / "logs", path, update=True)
    days = tables(path)[1]["counts"]["day"]
    assert before.min() < days.min() < before.max() and 180 <= (days.max() - days.min()).days < 183
    network = shutil.copy(SAVED / "zeek-2.baseline", tmp_path)
    learn(tmp_path / "logs", network, update=True)
    assert {"counts", "past-conversation"} <= tables(network)[1].keys()


def test_saved_files_of_format_2_open(small, tmp_path):
    found = histories(later(small.connections(), 1), SAVED / "zeek-2.baseline")
    assert found == {("beacon", "recurring"), ("port-scan", "recurring")}
    small.write(tmp_path / "logs")
    state, told = tmp_path / "state", []
    shutil.copy(SAVED / "watch-2.state", state)
    run_watch(tmp_path / "logs", tmp_path / "found", state, told=told)
    assert f"Resuming after {len(small.connections())} records" in told[0] and "Keeping 2 alerts" in " ".join(told)
    assert not findings_in(tmp_path / "found")
