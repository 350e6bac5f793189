"""Nothing stored is destroyed, and what an earlier release saved keeps its effect."""

import os
import re
import shutil
import stat
import tomllib

import polars as pl
import pytest
from conftest import ROOT
from released import write_day
from small_network import Network
from tenants import SETTINGS, Tenant
from test_news import watch

from outwood import InputError, Settings, hunt, learn
from outwood.common.hashing import stable_hash, tie_breaker
from outwood.common.units import DAY, HOUR
from outwood.verdicts import record_verdict

SAVED = ROOT / "tests/saved/format-2"
KINDS = {"beacon", "large-upload", "port-scan", "web-shell", "mail-rule", "logging-change"}


def night(day, rows=None):
    network = Network(seed=1)
    network.connect(network.at_work(300), "10.0.0.6", "10.0.0.10", 443)
    network.upload("10.0.0.8", size=4e8)
    return network.connections().head(rows or 10**6).with_columns(pl.col("ts") + day * DAY)


@pytest.fixture(scope="module")
def three_nights(tmp_path_factory):
    path = tmp_path_factory.mktemp("nights") / "normal"
    learn(pl.concat(map(night, range(3))), path, update=True)
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stray", "warning"),
    [
        (night(3652, rows=15), "in the future"),
        (night(3652), "in the future"),
        (night(365, rows=15), "far past the rest"),
        (night(28, rows=15), "far past the rest"),
        (night(365), "older days are kept"),
        (night(-9000), "days before the baseline's last"),
    ],
)
def test_wrong_dates_erase_no_baseline(three_nights, tmp_path, stray, warning):
    path = shutil.copy(three_nights, tmp_path)
    assert warning in " ".join(learn(stray, path, update=True).summary.warnings)
    assert hunt(night(3), baseline=path, new=True).findings == []


@pytest.mark.slow
def test_after_a_long_outage_the_old_days_drop_out_with_the_second_new_one(three_nights, tmp_path):
    path = shutil.copy(three_nights, tmp_path)
    for day, known in ((100, True), (101, False)):
        learn(night(day, rows=250), path, update=True)
        assert (hunt(night(102), baseline=path, new=True).findings == []) == known


@pytest.mark.parametrize("update", [False, True])
def test_learn_replaces_a_baseline_and_no_other_file(three_nights, tmp_path, update):
    (notes := tmp_path / "notes.txt").write_text("Call the vendor.")
    with pytest.raises(InputError, match="is not a baseline"):
        learn(night(0), notes, update=update)
    assert notes.read_text() == "Call the vendor."
    learn(night(3), path := shutil.copy(three_nights, tmp_path), update=update)
    assert hunt(night(4), baseline=path, new=True).findings == []


def test_the_stored_hashes_have_these_values_for_good():
    row = pl.DataFrame({"text": ["10.0.0.5"], "number": [-7]})
    hashes = row.select(
        a=stable_hash("text"), b=stable_hash("text", "number"), c=tie_breaker(*map(pl.col, row.columns), 48)
    )
    assert hashes.row(0) == (5668869195865801734, 11922465755825435380, 248482234720480)
    many = pl.concat([row] * 3000).with_columns(pl.when(pl.int_range(pl.len()) > 0).then("text"))
    alone = (part.select(stable_hash("text")).item() for part in (many[:1], row))
    assert many.select(stable_hash("text")).to_series().unique(maintain_order=True).to_list() == list(alone)


@pytest.mark.slow
def test_another_hash_in_polars_changes_no_result(tmp_path, monkeypatch):
    def run(folder, upgrade):
        write_day(folder / "logs")
        learn(folder / "logs", folder / "normal", config=SETTINGS, update=True)
        first = watch(folder / "logs", SETTINGS)
        upgrade()
        pl.read_ndjson(folder / "logs/conn.json").reverse().write_csv(folder / "logs/conn.again.csv")
        learn(write_day(folder / "next", 1), folder / "normal", config=SETTINGS, update=True)
        found = hunt(write_day(folder / "last", 2), baseline=folder / "normal", config=SETTINGS).findings
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("builtins.print", (told := []).append)
            again = watch(folder / "logs", SETTINGS)
        return first, found, again, told[-1]

    def reseed():
        for owner, name in ((pl.Expr, "hash"), (pl.Series, "hash"), (pl.DataFrame, "hash_rows")):
            real = getattr(owner, name)
            monkeypatch.setattr(owner, name, lambda own, *_, real=real: real(own, 99))

    for name in ("same", "upgraded"):
        (tmp_path / name).mkdir()
    same = run(tmp_path / "same", lambda: None)
    assert run(tmp_path / "upgraded", reseed) == same and same[2] == [] and "dropped as copies" in same[3]


@pytest.fixture
def team(small, tmp_path, monkeypatch):
    """Marks the beacon as someone, and gives the warnings and the beacon's severity afterwards."""
    settings = Settings(verdicts=str(tmp_path / "team.jsonl"))
    result = hunt(small.connections())
    [beacon] = [each for each in result.findings if each.kind == "beacon"]

    def mark(author, verdict):
        monkeypatch.setenv("LOGNAME", author)
        warnings = record_verdict(result, beacon, verdict, "Looked at it", settings)
        after = hunt(small.connections(), config=settings)
        return " ".join(warnings + after.summary.warnings), next(
            f.severity for f in after.findings if f.id == beacon.id
        )

    return mark


def test_a_colleagues_threat_stays_in_force_and_is_told_of(team):
    team("first", "threat")
    told, severity = team("second", "benign")
    assert "first marked" in told and "as a threat" in told and severity == "high"
    assert team("first", "benign") == ("", "low")


@pytest.mark.parametrize("length", [5, 70])
def test_a_torn_line_of_verdicts_costs_only_itself(team, tmp_path, length):
    team("first", "threat")
    with (tmp_path / "team.jsonl").open("rb+") as file:
        file.write(file.read()[:length] + "é".encode()[:1])
    told, severity = team("first", "benign")
    assert "line 2" in told and "torn" in told and severity == "low"


def test_a_new_verdicts_file_in_a_teams_folder_can_be_written_by_the_team(team, tmp_path):
    tmp_path.chmod(0o2770)
    before = os.umask(0o022)
    team("first", "threat")
    os.umask(before)
    assert stat.S_IMODE((tmp_path / "team.jsonl").stat().st_mode) == 0o660


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return write_day(tmp_path_factory.mktemp("released"))


def test_released_verdicts_and_allow_rules_keep_their_effect(logs):
    assert {f.kind for f in hunt(logs, config=SETTINGS).findings if f.severity != "low"} == KINDS
    marked = hunt(logs, config=SETTINGS | {"verdicts": str(SAVED / "verdicts.jsonl")}).findings
    assert {(each.kind, each.severity) for each in marked} == {(kind, "low") for kind in KINDS}
    allowed = hunt(logs, config=tomllib.loads((SAVED / "settings.toml").read_text()))
    assert (allowed.findings, allowed.summary.allowed) == ([], len(KINDS))


def test_a_released_baseline_knows_its_behaviours_and_rolls_on(tmp_path):
    path, today = shutil.copy(SAVED / "normal.baseline", tmp_path), write_day(tmp_path / "logs", 1)
    # Each day's change to an account is an act of its own.
    fresh = {"mail-rule", "logging-change"}
    assert {each.kind for each in hunt(today, baseline=path, new=True, config=SETTINGS).findings} == fresh
    learn(today, path, update=True, config=SETTINGS)
    assert hunt(today, baseline=path, new=True, config=SETTINGS).findings == []


@pytest.mark.slow
def test_a_released_watch_repeats_nothing_and_tells_of_what_follows(tmp_path, capsys):
    shutil.copy(SAVED / "watch.state", tmp_path / "state")
    logs = write_day(tmp_path / "logs")
    pl.read_ndjson(logs / "conn.json").write_csv(logs / "conn.again.csv")
    more, tenant = Network(seed=9), Tenant(logs / "later", days=0)
    more.connect(23 * HOUR, "10.0.0.9", "10.0.0.10", 443)
    more.connections().write_ndjson(logs / "conn.more.json")
    assert watch(logs, SETTINGS) == []
    before, after = map(int, re.findall(r"after (\d+) records", capsys.readouterr().out))
    assert after == before + 1
    tenant.act("CORP\\u1", 1, "New-InboxRule", "forwarding", target="u1", detail="two@drop.example")
    tenant.write()
    assert ["two@drop.example" in each["title"] for each in watch(logs, SETTINGS)] == [True]
