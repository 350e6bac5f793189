"""All about one address, network, name or account."""

import csv
import io
import json
import re

import polars as pl
import pytest
from rich.console import Console
from small_network import CONTROLLER, Network
from typer.testing import CliRunner

from outwood import InputError, hunt
from outwood.cli.main import app
from outwood.common.units import HOUR
from outwood.demo.traffic import write_zeek_log
from outwood.outputs.profile import print_profile
from outwood.review.pivot.index import Pivot
from outwood.review.pivot.timeline import timeline

START, DAY = 1_700_006_400, 24 * HOUR
HOSTILE = "=cmd\x1b[2J[bold]"


def connection(at, source, destination, port=443):
    return {
        "ts": float(START + at), "uid": f"C{at}-{source}-{destination}", "id.orig_h": source, "id.orig_p": 50000,
        "id.resp_h": destination, "id.resp_p": port, "proto": "tcp", "orig_ip_bytes": 100, "resp_ip_bytes": 900,
    }  # fmt: skip


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    rows = [connection(day * DAY + n, f"10.0.0.{n}", "198.51.100.1") for day in range(4) for n in (1, 2, 3, 8, 80)]
    rows += [
        connection(60, "10.0.0.8", "203.0.113.5"),
        connection(3 * DAY, "10.0.0.8", "10.0.1.1", 22),
        connection(70, "10.0.0.1", "10.0.1.1", 22),
        connection(90, "2001:db8::8", "2001:db8:1::1"),
    ]
    asked = [("10.0.0.1", "a.evil.example"), ("10.0.0.2", "notevil.example"), ("10.0.0.3", f"{HOSTILE}.evil.example")]
    lookups = [
        {"ts": START + 5, "uid": f"D{source}", "id.orig_h": source, "id.resp_h": "10.0.2.53", "query": query}
        for source, query in asked
    ]
    for name, each in (("conn", rows), ("dns", lookups)):
        (folder / f"{name}.log").write_text("".join(json.dumps(row) + "\n" for row in each))
    (folder / "logon.csv").write_text(
        "id,date,user,pc,activity\n"
        "a,2023-11-15 09:00:00,CORP\\Alice,PC-1,Logon\nb,2023-11-16 09:00:00,alice,PC-2,Logon\n"
        "c,2023-11-16 10:00:00,bob,PC-2,Logon\n"
    )
    return folder


@pytest.fixture(scope="module")
def pivot(logs):
    return Pivot(hunt(logs, top=0))


def peers(profile, title):
    [dealings] = [each for each in profile.dealings if each.title == title]
    return {peer.party: peer for peer in dealings.busiest + dealings.unusual}


def test_an_address_has_its_own_peers_with_what_is_new_or_rare(pivot):
    profile = pivot.profile("10.0.0.8")
    reached = peers(profile, "Reached")
    assert {party: peer.remark for party, peer in reached.items()} == {
        "198.51.100.1": "",
        "203.0.113.5": "rare",
        "10.0.1.1": "new",
    }
    usual = reached["198.51.100.1"]
    assert (usual.records, usual.sent, usual.received, usual.services) == (4, 400, 3600, ["443"])
    assert [count for count in profile.activity.records if count] == [2, 1, 1, 2]
    assert set(peers(pivot.profile("10.0.1.1"), "Reached by")) == {"10.0.0.1", "10.0.0.8"}


@pytest.mark.parametrize(
    ("what", "kind", "count"),
    [
        (" 10.0.0[.]8 ", "address", 6),
        ("::ffff:10.0.0.8", "address", 6),
        ("10.0.0.9/29", "network", 6),
        ("2001:DB8:0::8", "address", 1),
        ("2001:db8::/32", "network", 1),
        ("Evil.Example.", "name", 2),
        ("alice@corp.example", "account", 2),
        ("ALICE", "account", 2),
        ("pc-2", "machine", 2),
    ],
)
def test_every_spelling_finds_its_records_and_no_others(pivot, what, kind, count):
    profile = pivot.profile(what)
    assert (profile.kind, sum(profile.records.values()), len(pivot.records(what))) == (kind, count, count)


@pytest.mark.parametrize(
    ("what", "message"),
    [("10.9.9.9", "No record"), ("nobody", "No record"), ("10.0.0.300", "no address"), (" ", "Give an address")],
)
def test_what_is_absent_or_mistyped_is_refused(pivot, what, message):
    with pytest.raises(InputError, match=message):
        pivot.profile(what)


def test_the_command_keeps_a_logs_text_inert(logs, pivot):
    records = CliRunner().invoke(app, ["show", "10.0.0.3", str(logs), "--format", "csv"]).stdout
    print_profile(pivot.profile("10.0.0.3"), Console(file=(printed := io.StringIO()), width=200))
    table = printed.getvalue()
    assert "=cmd\\x1b[2j[bold].evil.example" in table
    rows = list(csv.DictReader(io.StringIO(records)))
    assert [row["log"] for row in rows] == ["flow", "dns", "flow", "flow", "flow"]
    assert rows[1]["query"].startswith("'=cmd") and "\x1b" not in table + records


def test_a_findings_last_host_leads_to_it_and_records_are_those_of_the_finding(tmp_path):
    network = Network(seed=2)
    network.beacon("10.0.0.5", period=900)
    network.sweep("10.0.0.6", "10.0.7", 445)
    write_zeek_log(network.connections(), "conn", tmp_path / "conn.log")
    result = hunt(tmp_path, top=0)
    pivot, by_source = Pivot(result), {each.source: each for each in result.findings}
    sweep = by_source["10.0.0.6"]
    unlisted = result.records(sweep).filter(~pl.col("id.resp_h").is_in(sweep.destinations))["id.resp_h"][0]
    assert pivot.profile(unlisted).findings == [sweep]
    assert pivot.records(CONTROLLER).drop("log").equals(result.records(by_source["10.0.0.5"]))


def test_stand_ins_lead_to_each_other_and_to_nothing_real(logs):
    result = hunt(logs, top=0, pseudonymize="key")
    pivot, mask = Pivot(result), result.mask
    pairs = [
        (mask("site", "evil.example"), mask("host", "10.0.0.3")),
        (mask("host", "10.0.0.3"), mask("host", "198.51.100.1")),
        (mask("user", "alice"), mask("pc", "PC-2")),
        (mask("pc", "PC-2"), mask("user", "bob")),
    ]
    for what, peer in pairs:
        said = json.dumps(pivot.profile(what).to_dict()) + pivot.records(what).drop("uid", strict=False).write_csv()
        assert peer in said
        assert not re.search(r"(?i)10\.0\.\d|198\.51|evil|alice|bob|corp|pc-\d\b", said)
    with pytest.raises(InputError, match="no such stand-in") as refusal:
        pivot.profile("10.0.0.3")
    assert "10.0.0.3" not in str(refusal.value)


def test_a_timeline_holds_every_source_near_the_time_and_no_more(pivot):
    every = timeline(pivot, "2023-11-15 00:00:30", window="30s")
    assert (every.start, every.end, every.records) == (
        "2023-11-15T00:00:00Z",
        "2023-11-15T00:01:00Z",
        {"flow": 4, "dns": 3},
    )
    assert [each.log for each in every.entries] == ["flow"] * 3 + ["dns"] * 3 + ["flow"]
    own = timeline(pivot, "2023-11-15T01:00+01:00", "10.0.0.1")
    assert [(each.destination, each.text) for each in own.entries] == [
        ("198.51.100.1", "443/tcp"),
        ("10.0.2.53", "a.evil.example"),
        ("10.0.1.1", "22/tcp"),
    ]
    [logon] = timeline(pivot, "2023-11-16 10:02").entries
    assert (logon.user, logon.source, logon.time) == ("bob", "PC-2", "2023-11-16T10:00:00Z")


@pytest.mark.parametrize(
    ("around", "window", "message"),
    [("09:00", "5m", "give a date too"), ("2020-01-01", "5m", "hold nothing"), ("25:00", "5m", "expected a time"),
     ("2023-11-15", "5", "length of time")],
)  # fmt: skip
def test_a_time_that_is_unclear_or_outside_the_logs_is_refused(pivot, around, window, message):
    with pytest.raises(InputError, match=message):
        timeline(pivot, around, window=window)
