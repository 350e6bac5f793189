"""No id, fold, verdict, allow rule, baseline or limit hides an act that the analyst has not seen."""

from functools import partial

import polars as pl
import pytest
from small_network import CONTROLLER, FILE_SERVER, Network
from tenants import SETTINGS, Tenant
from watches import findings_in, run_watch

from outwood import Settings, hunt, learn
from outwood.analysis.ranking.rule_drafts import draft_rules
from outwood.common.units import DAY, HOUR
from outwood.demo.office import Office
from outwood.demo.traffic import START
from outwood.engines.job import Job
from outwood.settings import load_settings
from outwood.verdicts import record_verdict

HOST = "10.0.0.5"


def watch(folder, config=None):
    """Runs once more, and gives what it emitted this time."""
    output = folder.with_name("found.jsonl")
    before = len(findings_in(output))
    for line in run_watch(folder, output, folder.with_name("state"), Job([], load_settings(config))).splitlines():
        print(line)
    return findings_in(output)[before:]


def allowing(result, finding):
    return {"allow": [{"why": "Known", **draft_rules(result.ranking, [finding])[finding.id]}]}


def forward(tenant, day, to):
    tenant.act("u1", day, "New-InboxRule", "forwarding", target="u1", detail=to)
    return tenant


@pytest.fixture
def rules(tmp_path):
    """One account's first mail rule, and three days later its second."""
    first, second = Tenant(tmp_path / "first", days=1), Tenant(tmp_path / "second", days=0)
    return forward(first, 0, "one@home.example"), forward(second, 3, "two@drop.example")


def test_a_second_mail_rule_is_new_beside_a_baseline_that_holds_the_first(rules, tmp_path):
    first, second = rules
    [before] = learn(first.write(), tmp_path / "normal", config=SETTINGS).findings
    [after] = second.hunt(baseline=tmp_path / "normal", new=True).findings
    assert (after.severity, after.history) == ("high", "new") and after.id != before.id
    assert "two@drop.example" in after.title
    assert first.hunt(baseline=tmp_path / "normal", new=True).findings == []


@pytest.mark.slow
def test_a_verdict_or_a_rule_on_one_mail_rule_leaves_the_next_alone(rules, tmp_path):
    (first, second), verdicts = rules, {"verdicts": str(tmp_path / "verdicts.jsonl")}
    result = first.hunt()
    record_verdict(result, result.findings[0], "benign", "Asked", Settings(**verdicts))
    first.acts += second.acts
    assert [(each.severity, each.count) for each in first.hunt(config=verdicts).findings] == [("high", 1), ("low", 1)]
    [left] = first.hunt(config=allowing(result, result.findings[0])).findings
    assert left.severity == "high" and "two@drop.example" in left.title


def test_without_a_baseline_what_begins_on_a_later_day_is_new_even_for_a_newcomer(tmp_path):
    network = Network(days=4)
    network.beacon(HOST, period=1800)
    network.beacon("10.0.0.6", "203.0.113.9", period=900, start=2 * DAY)
    network.write(tmp_path / "logs")
    tenant = forward(forward(Tenant(tmp_path / "logs", days=0), 0, "one@home.example"), 3, "two@drop.example")
    found = (result := tenant.hunt(new=True)).findings
    assert "--new left out 2 findings, including 2 high or critical." in result.summary.warnings
    assert result.summary.by_status["seen"] == 2
    assert sorted((each.source or each.user, each.count == 1) for each in found) == [("10.0.0.6", False), ("u1", True)]


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["dc1", "fs1"])
def test_a_watch_emits_a_second_clearing_of_a_log(tmp_path, machine):
    tenant = Tenant(tmp_path / "logs", days=0)
    emitted = []
    for day, where in ((0, "fs1"), (2, machine)):
        tenant.act("admin1", day, "log cleared", "log cleared", destination=where)
        emitted.append(watch(tenant.write(), SETTINGS))
    assert [[each["title"] for each in run] for run in emitted] == [
        [f"admin1 cleared a log on {where}."] for where in ("fs1", machine)
    ]
    assert emitted[0][0]["id"] != emitted[1][0]["id"] and watch(tenant.folder, SETTINGS) == []


def timers(days=1):
    network = Network(seed=5, days=days)
    for n in range(14):
        network.names[f"198.18.{n}.1"] = f"updates.vendor{n}.example"
        network.beacon(HOST, f"198.18.{n}.1", period=60 + n, jitter=0)
    return network


@pytest.mark.slow
def test_a_hosts_timers_swallow_no_beacon_in_a_watch_or_a_hunt(tmp_path):
    network = timers()
    network.beacon(HOST, start=12 * HOUR)
    network.write(tmp_path / "whole")
    rows, logs = network.connections(), tmp_path / "logs"
    logs.mkdir()
    for log in (tmp_path / "whole").iterdir():
        if not log.name.startswith("conn"):
            (logs / log.name).write_bytes(log.read_bytes())
    rows.filter(pl.col("ts") < START + 12 * HOUR).write_ndjson(logs / "conn.1.json")
    assert [each["destination_count"] for each in watch(logs)] == [14]
    rows.filter(pl.col("ts") >= START + 12 * HOUR).write_ndjson(logs / "conn.2.json")
    assert [each["destination"] for each in watch(logs)] == [CONTROLLER]
    assert sorted(each.destination_count for each in hunt(logs).findings) == [1, 14]


def beacons(*hosts, day=0, calls=80):
    network = Network(seed=day, days=day + 1)
    for n in hosts:
        network.connect(network.every(DAY / calls, 0.2, start=day * DAY), HOST, f"203.0.{n}.9", 443, service="ssl")
    return network.connections()


@pytest.mark.slow
def test_a_new_beacon_is_shown_apart_from_its_hosts_like_ones(tmp_path, cli):
    learn(beacons(1, 2, 3), tmp_path / "normal")
    beacons(1, 2, 3, 4, day=1).write_csv(tmp_path / "conn.csv")
    command = ["hunt", tmp_path / "conn.csv", "--baseline", tmp_path / "normal", "--new"]
    [found] = cli(*command, "--format", "json").json["findings"]
    assert (found["destination"], found["history"]) == ("203.0.4.9", "new")
    assert len(cli(*command, "--records", found["id"]).out.splitlines()) == found["count"] + 1


def test_an_id_names_the_same_behaviours_after_a_verdict_or_a_rule_and_no_others(tmp_path):
    rows = pl.concat([beacons(1, 2, 3), beacons(4, 5, 6, calls=22)])
    result, verdicts = hunt(rows), {"verdicts": str(tmp_path / "verdicts.jsonl")}
    stronger, weaker = result.findings
    named = {each.id: set(each.destinations) for each in result.findings}
    record_verdict(result, stronger, "benign", "Ours", Settings(**verdicts))
    assert {each.id: set(each.destinations) for each in hunt(rows, config=verdicts).findings} == named
    assert [each.id for each in hunt(rows, config=allowing(result, stronger)).findings] == [weaker.id]
    assert hunt(beacons(7, 8, 9)).findings[0].id not in named


def test_a_rule_for_a_wide_fold_hides_no_further_peer():
    result = hunt(beacons(*range(30)))
    [fold] = result.findings
    [left] = hunt(beacons(*range(31)), config=allowing(result, fold)).findings
    assert (fold.destination_count, left.destination) == (30, "203.0.30.9")


def scan(target, at, network="10.0.9", port=0):
    traffic = Network(seed=int(at), days=9)
    traffic.sweep(HOST, network, port, at) if port else traffic.scan(HOST, target, 100, at)
    return traffic.connections()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "is_news"),
    [
        (scan(FILE_SERVER, HOUR), scan("10.0.0.11", 20 * HOUR), True),
        (scan(FILE_SERVER, HOUR), scan(FILE_SERVER, 3 * DAY), True),
        (scan(FILE_SERVER, HOUR), scan(FILE_SERVER, DAY + HOUR), False),
        (scan("", HOUR, port=445), scan("", DAY, port=22), True),
        (scan("", HOUR, port=445), scan("", DAY, "10.0.8", 445), True),
    ],
    ids=["another target", "days later", "each night", "another port", "another network"],
)
def test_a_further_scan_by_one_host(tmp_path, first, second, is_news):
    learn(first, tmp_path / "normal")
    assert len(hunt(second, baseline=tmp_path / "normal", new=True).findings) == is_news
    (logs := tmp_path / "logs").mkdir()
    for name, rows, emitted in (("conn.1.json", first, 1), ("conn.2.json", second, is_news)):
        rows.write_ndjson(logs / name)
        assert len(watch(logs)) == emitted


def test_what_a_baseline_knew_as_ordinary_is_new_once_it_turns_bad(tmp_path):
    before, after = Network(seed=1), Network(seed=2, days=2)
    before.connect(before.at_work(60), HOST, CONTROLLER, 443, service="ssl", sent=before.sizes(2000, 60))
    after.connect(after.every(1200, 0.1, start=DAY), HOST, CONTROLLER, 443, service="ssl")
    assert learn(before.connections(), tmp_path / "normal").findings == []
    [found] = hunt(after.connections(), baseline=tmp_path / "normal", new=True).findings
    assert (found.kind, found.history) == ("beacon", "changed")


@pytest.mark.slow
def test_a_watch_tells_when_a_spray_that_it_told_of_gets_in(tmp_path):
    tenant = Tenant(tmp_path / "logs", days=0)
    attempt = partial(tenant.log_on, source="10.0.0.66")
    for n in range(30):
        attempt(f"user{n}", n / DAY, success="false", reason="bad password")
    [spray] = watch(tenant.write(), SETTINGS)
    attempt("user30", 30 / DAY, reason="")
    [worse] = watch(tenant.write(), SETTINGS)
    assert spray["severity"] == worse["severity"] == "high" and "let in as user30" in worse["title"]


@pytest.mark.slow
def test_a_watch_tells_of_a_persons_second_spell(tmp_path):
    emitted = []
    for day in (70, 125):
        office = Office(days=140).ordinary_life(people=8)
        for night in (70, 125):
            office.night_copying("U001", day=night)
        (tmp_path / "logs").mkdir(exist_ok=True)
        for name, rows in office.logs().items():
            if "date" in rows:
                known = (rows["date"] - rows["date"].min()).dt.total_days() <= day + 12
                rows.filter(known).write_csv(tmp_path / "logs" / f"{name}.csv")
        emitted.append([each["user"] for each in watch(tmp_path / "logs")].count("U001"))
    assert emitted == [1, 1]


@pytest.mark.slow
def test_with_new_no_finding_is_cut_off_and_a_report_holds_every_serious_one(tmp_path, cli):
    network = Network(days=2)
    for n in range(25):
        network.scan(f"10.0.1.{n}", f"10.0.2.{n}", ports=300, at=DAY + n * 600)
    network.write(tmp_path / "logs")
    learn(beacons(1), tmp_path / "normal")
    assert len(hunt(tmp_path / "logs", baseline=tmp_path / "normal", new=True).findings) == 25
    assert "Not shown: 5 findings (5 high)" in cli("hunt", tmp_path / "logs", "--report", tmp_path / "page.html").out
    page = (tmp_path / "page.html").read_text()
    assert page.count('<details class="finding"') == 25 and 'data-total="25"' in page
