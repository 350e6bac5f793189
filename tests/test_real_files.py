"""Copies, sensor faults, wild times and spellings: what real logs hold besides the truth."""

import gzip
import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from small_network import BACKUP_SERVER, CONTROLLER, RESOLVER, STRANGERS, WEB_SERVER, Network

from outwood import InputError, Severity, hunt
from outwood.common.units import HOUR
from outwood.demo.traffic import START, write_zeek_log

pytestmark = pytest.mark.slow
HOST = "10.0.1.13"


def brief(result):
    return [(f.id, f.kind, f.severity, f.count) for f in result.findings]


@pytest.fixture
def rows(office):
    office.beacon(HOST)
    office.guess("10.0.1.14", BACKUP_SERVER, attempts=12)
    return office.connections()


def again(rows, n, lag):
    return rows.with_columns(pl.col("uid") + str(n), pl.col("ts") + lag, pl.col("orig_ip_bytes") - n)


def test_a_log_beside_its_copies_in_other_forms(rows, tmp_path):
    write_zeek_log(rows, "conn", tmp_path / "conn.log")
    once = hunt(tmp_path)
    rows.write_ndjson(tmp_path / "json_streaming_conn.log")
    rows.tail(5000).with_columns(pl.col("ts").floor()).write_csv(tmp_path / "export.csv")
    (tmp_path / "conn.log.gz").write_bytes(gzip.compress((tmp_path / "conn.log").read_bytes()))
    for result in (hunt(tmp_path), hunt(tmp_path, partitions=3)):
        assert brief(result) == brief(once) != []
        assert (result.summary.records, result.summary.duplicates) == (len(rows), 2 * len(rows) + 5000)
        assert len(result.scores()) == len(rows)


@pytest.mark.parametrize(("times", "lag"), [(10, 1e-6), (2, 0.04)])
def test_workers_and_sensors_that_each_log_the_connection(rows, times, lag):
    result = hunt(pl.concat(again(rows, n, n * lag) for n in range(times)))
    assert brief(result) == brief(hunt(rows))
    assert result.summary.records == pytest.approx(len(rows), abs=3)
    assert "duplicate" in result.summary.warnings[-1]


def test_a_second_sensor_that_misses_most_connections(tmp_path):
    network = Network(seed=2)
    network.beacon(HOST, period=120)
    rows = network.connections()
    rows.write_csv(tmp_path / "core.csv")
    again(rows.gather_every(7), 1, 0.018).write_csv(tmp_path / "edge.csv")
    assert hunt(tmp_path).summary.records == len(rows)


def test_exports_with_no_uids_that_overlap(office, tmp_path):
    office.connect(np.repeat(np.arange(30.0), 300), HOST, CONTROLLER, 80, state="S0", duration=0)
    rows = office.connections().drop("uid", "id.orig_p")
    rows.write_csv(tmp_path / "a.csv")
    once = hunt(tmp_path)
    rows.head(12_000).write_csv(tmp_path / "b.csv")
    assert brief(hunt(tmp_path)) == brief(once)
    assert (once.findings[0].kind, once.findings[0].count, once.summary.duplicates) == ("flood", 9000, 0)


@pytest.mark.parametrize("form", ["random ports", "one port", "one port, whole seconds"])
def test_a_flood_is_no_duplicate(form):
    network = Network()
    network.connect(np.linspace(0, 200 if "whole" in form else 3, 9000), HOST, CONTROLLER, 80, state="S0", duration=0)
    rows = network.connections()
    rows = rows.with_columns(pl.lit(4000).alias("id.orig_p")) if "one" in form else rows
    result = hunt(rows.with_columns(pl.col("ts").floor()) if "whole" in form else rows)
    assert (result.findings[0].kind, result.findings[0].count, result.summary.duplicates) == ("flood", 9000, 0)


def queries(names):
    return pl.DataFrame({"query": names}).with_columns(
        **{"id.orig_h": pl.lit(HOST), "id.orig_p": 50_000, "id.resp_h": pl.lit(RESOLVER), "id.resp_p": 53},
        ts=START + pl.int_range(pl.len()) * 0.1, uid=pl.lit("Cone"), trans_id=pl.int_range(pl.len()),
    )  # fmt: skip


def test_a_tunnel_with_escaped_bytes_in_a_log_that_came_twice(office, tmp_path):
    labels = ["".join(f"\\x{byte:02x}" for byte in row) for row in office.random.integers(188, 254, (400, 50))]
    office.write(tmp_path)
    for name in ("dns.log", "dns.1.log"):
        write_zeek_log(queries([f"{each}.{each}.t.tunnel.example" for each in labels]), "dns", tmp_path / name)
    [tunnel] = hunt(tmp_path).findings
    assert (tunnel.kind, tunnel.severity, tunnel.destination, tunnel.count) == (
        "dns-tunnel", "high", "tunnel.example", 400,
    )  # fmt: skip
    assert [reason.value for reason in tunnel.reasons if reason.feature == "name_length"] == [103]


def faulty(office, times, destination, port, **columns):
    """Ordinary life, and rows that the sensor got wrong."""
    extra = Network(seed=5)
    extra.connect(times, HOST, destination, port, proto=columns.pop("proto", "tcp"))
    blank = dict.fromkeys(["orig_bytes", "resp_bytes", "orig_pkts", "resp_pkts", "orig_ip_bytes", "resp_ip_bytes"], 0)
    wrong = extra.connections().with_columns(pl.lit(value).alias(name) for name, value in (blank | columns).items())
    return hunt(pl.concat([office.connections().head(2000), wrong], how="diagonal_relaxed"))


@pytest.mark.parametrize("targets", [STRANGERS[:200], [f"10.0.7.{n}" for n in range(200)]])
@pytest.mark.parametrize(
    ("columns", "word"),
    [
        ({"conn_state": "OTH", "history": "C"}, "checksum"),
        ({"conn_state": "S0", "history": "Sc", "orig_pkts": 1}, "checksum"),
        ({"conn_state": "RSTRH", "history": "^r", "resp_pkts": 1, "resp_ip_bytes": 40}, "swapped"),
    ],
)
def test_a_sensors_fault_is_no_sweep(office, targets, columns, word):
    result = faulty(office, np.arange(200.0), targets, 443, **columns)
    assert result.findings == []
    assert any(word in warning for warning in result.summary.warnings)


@pytest.mark.parametrize("end", ["orig", "resp"])
def test_a_row_for_each_packet_is_no_flood(office, end):
    columns = {"id.orig_p": 50_000, f"{end}_pkts": 1, f"{end}_ip_bytes": 1420, "conn_state": "OTH", "duration": 0}
    result = faulty(office, np.linspace(0, 20, 3000), CONTROLLER, 443, **columns)
    assert {finding.severity for finding in result.findings} <= {"low"}
    assert any("each packet" in warning for warning in result.summary.warnings)


@pytest.mark.parametrize(("port", "packets", "size"), [(123, 5000, 468), (53, 3, 1400), (11211, 40, 1400)])
def test_a_reflection_flood_whose_ends_were_swapped(office, port, packets, size):
    columns = {
        "proto": "udp",
        "conn_state": "SHR",
        "history": "^d",
        "resp_pkts": packets,
        "resp_ip_bytes": packets * size,
    }
    flood = faulty(office, np.linspace(1, 8, 600), STRANGERS[:600], port, **columns).findings[0]
    assert (flood.kind, flood.severity, flood.destination, flood.source_count) == ("flood", "high", HOST, 600)


@pytest.mark.parametrize("wild", [[5.0], [4.29e9], [0.0, 86_400.0 * 400, 4.29e9]])
def test_a_few_wild_times_change_nothing(wild):
    network = Network(seed=3, days=4, hosts=4).ordinary_life()
    for day in range(4):
        network.upload(WEB_SERVER, at=(24 * day + 2) * HOUR)
    rows = network.connections()
    strays = rows.filter(pl.col("id.orig_h") == WEB_SERVER).head(len(wild)).with_columns(ts=pl.Series(wild))
    clean, result = hunt(rows), hunt(pl.concat([strays, rows]))
    assert result.findings == clean.findings != []
    assert (result.summary.first_seen, result.summary.last_seen) == (clean.summary.first_seen, clean.summary.last_seen)
    assert result.summary.records == len(rows) + len(wild) and "clock" in result.summary.warnings[0]


def test_a_connection_that_began_months_before_the_logs_is_not_wild(office):
    office.connect(-2400 * HOUR, HOST, CONTROLLER, 4444, duration=2401 * HOUR)
    assert hunt(office.connections()).findings[0].kind == "long-connection"


def workdays(days=60):
    events = []
    for day in (date(2025, 1, 6) + timedelta(n) for n in range(days) if n % 7 < 5):
        for n in range(6):
            events += [(f"{day} 09:0{n}:00", f"u{n}", f"PC{n}", "Logon")]
            events += [(f"{day} 11:0{n}:00", f"u{n}", f"PC{n}", "Connect")] * 2
    return pl.DataFrame(events, ["date", "user", "pc", "activity"], orient="row")


def night_raid(user, machines):
    events = [
        (f"2025-03-05 23:0{n}:00", user, pc, what) for n, pc in enumerate(machines) for what in ("Logon", "Connect")
    ]
    return pl.DataFrame(events, ["date", "user", "pc", "activity"], orient="row")


@pytest.mark.parametrize("with_ids", [True, False])
def test_overlapping_exports_of_activity(tmp_path, with_ids):
    events = pl.concat([workdays(), night_raid("u1", ["PC2", "PC3"])])
    events = events.with_row_index("id") if with_ids else events
    events.write_csv(tmp_path / "a.csv")
    once = hunt(tmp_path)
    for name in "bcd":
        events.tail(100).write_csv(tmp_path / f"{name}.csv")
    result = hunt(tmp_path)
    assert result.findings == once.findings and [case.user for case in once.findings] == ["u1"]
    assert (result.summary.records, result.summary.duplicates) == (len(events), 300)
    assert result.records(result.findings[0]).equals(once.records(once.findings[0]))


@pytest.mark.parametrize("user", ["CORP\\u1", "U1@corp.example"])
def test_one_person_and_machine_under_several_spellings(user):
    plain = hunt(pl.concat([workdays(), night_raid("u1", ["PC2", "PC3"])]))
    events = pl.concat([workdays(), night_raid(user, ["pc2.corp.example", "CORP\\PC3$"])])
    result = hunt(events)
    assert result.findings == plain.findings != []
    assert user in result.records(result.findings[0])["user"]
    rule = {"why": "On call", "user": user, "kind": plain.findings[0].concerns}
    assert hunt(events, config={"allow": [rule]}).findings == []


@pytest.mark.parametrize(
    ("forms", "people"),
    # A short name and a DNS name that have all their accounts in common are one domain's.
    [(("A\\{}", "B\\{}"), 12), (("{}@a.example", "{}@b.example"), 12), (("A\\{}", "{}@b.example"), 6)],
)
def test_two_domains_may_each_have_the_name(forms, people):
    events = pl.concat(workdays(14).with_columns(user=pl.format(form, "user")) for form in forms)
    assert hunt(events).scores()["user"].n_unique() == people


def test_a_wild_time_in_activity():
    events = pl.concat([workdays(), night_raid("u1", ["PC2"])])
    stray = events.head(1).with_columns(date=pl.lit("1970-01-01 00:00:05"))
    clean, result = hunt(events), hunt(pl.concat([stray, events]))
    assert (result.findings, result.summary.first_seen) == (clean.findings, clean.summary.first_seen)
    assert "clock" in result.summary.warnings[0]


def test_the_result_says_when_nothing_could_be_judged(cli, tmp_path):
    workdays(1).write_csv(tmp_path / "logon.csv")
    result = cli("hunt", tmp_path / "logon.csv", "--report", tmp_path / "r.html")
    for text in (result.out, (tmp_path / "r.html").read_text()):
        assert "Nothing stands out" not in text and "Could not judge" in text and "6 of 6 user-days" in text
    assert hunt(workdays()).summary.unjudged is None


CASE_TOPICS = ("reading", "scoring", "inside", "exports", "attack", "innocent")


@pytest.mark.parametrize("folder", ["cases", "exports", "reports"])
def test_the_published_cases(data, folder):
    wrong = {}
    for name, case in json.loads((data / folder / "expected.json").read_text()).items():
        if case["topic"] in CASE_TOPICS and (fault := fault_in(data / folder, name, case)):
            wrong[name] = fault
    assert wrong == {}


def fault_in(folder, name, case):
    try:
        result = hunt(folder / name, top=0)
    except InputError as error:
        return None if case.get("refused", case.get("or_refused", "\0")) in str(error) else str(error)
    found = [f for f in result.findings if case.get("kind", f.kind) == f.kind]
    worst, summary = max((f.severity.level for f in found), default=-1), result.summary
    checks = {
        "refused": lambda _: False,
        "finds": lambda least: worst >= Severity(least).level,
        "at_most": lambda most: worst <= (Severity(most).level if most else -1),
        "warns": lambda word: any(word in warning for warning in summary.warnings),
        "same_as": lambda other: brief(result) == brief(hunt(folder / other, top=0)),
        "never": lambda text: text not in json.dumps([each.to_dict() for each in (summary, *result.findings)]),
        "starts": summary.first_seen.startswith,
        **{key: summary[key].__eq__ for key in ("records", "skipped", "files")},
    }
    return [(key, brief(result)) for key, check in checks.items() if key in case and not check(case[key])]
