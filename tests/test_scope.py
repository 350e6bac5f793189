"""From one lead to the whole incident. One office holds the intrusion, and the ordinary life that looks like it."""

import csv
import io
import json
import re

import numpy as np
import polars as pl
import pytest
from conftest import text_of
from small_network import BACKUP_SERVER, CONTROLLER, FILE_SERVER, RESOLVER, UPDATE_SERVER, Network
from tenants import SETTINGS, Tenant, settings_file

from outwood import InputError, hunt, learn
from outwood.common.units import HOUR, MINUTE
from outwood.demo.fleet import CMD, EXPLORER, LSASS, POWERSHELL, SERVICES, WORD, Fleet, encoded
from outwood.demo.traffic import START
from outwood.findings.pseudonyms import Mask

FIRST, SECOND, ADMIN, SCANNED, REFUSING = (f"10.0.1.{n}" for n in range(10, 15))
DATABASE, QUIET = "10.0.0.30", "10.0.0.31"
DOMAIN, HASH, TOOL = "cdn.tidal-sync.example", "5e" * 32, "C:\\Users\\Public\\sync.exe"
OWNERS = {"ann": FIRST, "bob": SECOND}
TAKEN = 10 * HOUR
HOSTS = {"pc10", SECOND, DATABASE, QUIET, "pc15"}


def write_office(folder):
    """A macro plants an implant on pc10, which takes a password, and goes by SSH to a database and on from there."""
    network, fleet, logons = Network(seed=3, hosts=12), Fleet([f"pc{n}" for n in range(10, 22)]), []

    def log_on(second, user, source, destination, method, success=True):
        row = {"user": user, "source": source, "destination": destination, "method": method, "success": success}
        logons.append({"ts": START + second, "reason": None, "country": None, "client": None, **row})

    network.names[UPDATE_SERVER] = "updates.example"
    for n in range(10, 22):
        network.connect(network.at_work(20), f"10.0.1.{n}", FILE_SERVER, 445)
        network.connect(network.at_work(20), f"10.0.1.{n}", RESOLVER, 53, proto="udp")
        network.connect(network.at_work(20), f"10.0.1.{n}", UPDATE_SERVER, 443, service="ssl")
        log_on(8 * HOUR, f"user{n}", None, f"10.0.1.{n}", "console")
        for hour in range(8, 17):
            log_on(hour * HOUR + n, f"user{n}", f"10.0.1.{n}", FILE_SERVER, "network")
    for hour in (7, 9, 11, 13, 15):
        for server in (DATABASE, BACKUP_SERVER, FILE_SERVER):
            log_on(hour * HOUR, "dba", ADMIN, server, "ssh")
    log_on(TAKEN + 30 * MINUTE, "helpdesk", ADMIN, FIRST, "rdp")
    for n in (10, 15):
        fleet.running(f"pc{n}", WORD, 9 * HOUR).log(
            3, Initiated="true", Protocol="tcp", SourceIp=f"10.0.1.{n}", SourcePort=50000, DestinationIp=FILE_SERVER,
            DestinationPort=445,
        )  # fmt: skip

    network.names[CONTROLLER] = DOMAIN
    implant = fleet.running("pc10", WORD, TAKEN).start(POWERSHELL, f"-w hidden -enc {encoded('iex (iwr $u)')}")
    implant.start(TOOL, Hashes=f"SHA256={HASH.upper()}").log(10, TargetImage=LSASS, GrantedAccess="0x1010")
    implant.start(CMD).start("C:\\Windows\\System32\\net.exe", "user spare Hunter22! /add")
    network.beacon(FIRST, start=TAKEN + 5 * MINUTE)
    network.scan(FIRST, SCANNED, ports=200, at=11 * HOUR)
    network.connect(11.5 * HOUR, FIRST, REFUSING, 22, service="ssh", sent=3e4, received=3e4)
    log_on(11.5 * HOUR, "root", FIRST, REFUSING, "ssh", success=False)
    log_on(12 * HOUR, "backup", FIRST, DATABASE, "ssh")
    log_on(14 * HOUR, "root", DATABASE, QUIET, "ssh")
    # Nothing but the controller ties the first of these to the rest, and nothing but the tool the second.
    network.connect(np.array([15, 16]) * HOUR, SECOND, CONTROLLER, 443, service="ssl")
    fleet.running("pc15", SERVICES, 16 * HOUR, "NT AUTHORITY\\SYSTEM").start(
        "C:\\Users\\Public\\other.exe", Hashes=f"SHA256={HASH}"
    )
    network.write(folder)
    fleet.write(folder / "sysmon.json")
    pl.DataFrame(logons, infer_schema_length=None).write_csv(folder / "logons.csv")
    return folder


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return write_office(tmp_path_factory.mktemp("office"))


@pytest.fixture(scope="module")
def result(logs):
    return hunt(logs, config=SETTINGS, lead=["PC10.corp.example", "nowhere"])


def test_the_scope_holds_what_was_reached_and_nothing_that_was_only_used_scanned_or_refused(result):
    assert set(result.scope.hosts) == HOSTS
    assert set(result.scope.users) == {"user10", "spare", "backup", "root"}
    assert set(result.scope.indicators) == {"tidal-sync.example", CONTROLLER, HASH}
    assert not {FILE_SERVER, RESOLVER, SCANNED, REFUSING} & {each.target for each in result.scope.uncertain}


def test_accounts_that_were_only_logged_on_are_listed_apart_and_lead_nowhere(result):
    exposed = {each.user: each.hosts for each in result.scope.exposed}
    assert exposed == {"helpdesk": ["pc10"], "dba": [DATABASE], "user11": [SECOND], "user15": ["pc15"]}


def test_moves_are_told_in_order_with_their_reasons(result):
    moves = [each for each in result.scope.timeline if getattr(each, "kind", "") == "move"]
    assert [(each.time[11:16], each.text) for each in moves] == [
        ("12:00", f"pc10 reached {DATABASE} by SSH as backup."),
        ("14:00", f"{DATABASE} reached {QUIET} by SSH as root."),
    ]
    assert all("the account had not been used from there" in each.reasons for each in moves)


def test_every_link_has_its_records(result):
    assert {each.kind for each in result.scope.links} >= {"move", "call", "alias", "file", "made", "account"}
    for link in result.scope.links:
        records = result.records(link)
        assert len(records) == link.count, link
        assert link.evidence[0] in records["uid"]


def test_findings_on_the_path_come_first_and_the_weak_ones_rise(result):
    on_path = {each.id: each for each in result.scope.findings}
    assert {each.id for each in result.findings[: len(on_path)]} == set(on_path)
    raised = [each for each in result.findings if any(reason.feature == "lead" for reason in each.reasons)]
    assert raised
    assert {each.id for each in raised} == {each.id for each in on_path.values() if each.raised}
    assert all(each.severity in ("medium", "high") for each in raised)


def test_a_lead_that_is_not_in_the_logs_is_named(result, logs):
    assert any("'nowhere' is no host, account" in each for each in result.summary.warnings)
    with pytest.raises(InputError, match=r"'pc10\.elsewhere\.test' is no host, account, address, domain or hash"):
        hunt(logs / "sysmon.json", lead="pc10.elsewhere.test")
    with pytest.raises(InputError, match="expected one host"):
        hunt(logs, lead="10.0.0.0/8")
    for lead in ("pc10@13:00", "ann@corp.example@9:05:30Z", "10.0.0.5@1pm"):
        with pytest.raises(InputError, match="time of --lead needs a date"):
            hunt(logs, lead=lead)


@pytest.mark.parametrize("lead", ["hxxps://cdn.tidal-sync[.]example/x", f"{QUIET}@2025-03-10T14:30"])
def test_other_leads_reach_the_same_machines(logs, lead):
    assert set(hunt(logs, config=SETTINGS, lead=lead).scope.hosts) == HOSTS


def test_a_hash_leads_to_every_machine_that_ran_it(logs):
    assert hunt(logs / "sysmon.json", lead=HASH.upper()).scope.hosts == ["pc10", "pc15"]


def test_a_stand_in_is_a_lead_and_the_period_bounds_the_scope(logs):
    options = {"pseudonymize": "key", "until": "2025-03-10T12:00"}
    scope = hunt(logs / "sysmon.json", lead=Mask(b"key").peer("pc10"), **options).scope
    assert scope.hosts == [Mask(b"key").peer("pc10")]
    assert len(scope.indicators) == 1


def test_an_innocent_administrators_machine_leads_nowhere(logs):
    scope = hunt(logs, config=SETTINGS, lead=ADMIN).scope
    assert (scope.hosts, scope.users, scope.indicators, scope.links) == ([ADMIN], [], [], [])
    assert scope.contain[0].since is None
    assert "give it" in scope.notes[0]


def test_indicators_are_read_back_from_both_forms(result, logs, tmp_path):
    for name in ("found.csv", "found.json", "found.json"):
        result.write_indicators(tmp_path / name)
    patterns = {each["pattern"] for each in json.loads((tmp_path / "found.json").read_text())["objects"]}
    assert patterns == {
        "[domain-name:value = 'tidal-sync.example']",
        f"[ipv4-addr:value = '{CONTROLLER}']",
        f"[file:hashes.'SHA-256' = '{HASH}']",
    }
    for name in ("found.csv", "found.json"):
        again = hunt(logs / "sysmon.json", intel=tmp_path / name)
        assert {each.source for each in again.findings if each.kind == "known-bad"} == {"pc10", "pc15"}
        assert not any(name in each for each in again.summary.warnings)
    (tmp_path / "theirs.json").write_text('{"type": "bundle", "objects": [{"type": "malware"}]}')
    with pytest.raises(InputError, match="left as it is"):
        result.write_indicators(tmp_path / "theirs.json")


def test_a_stix_pattern_that_needs_two_things_is_skipped_with_a_warning(logs, tmp_path):
    pattern = f"[file:hashes.'SHA-256' = '{HASH}' AND file:size = 1]"
    (tmp_path / "feed.json").write_text(
        json.dumps({"type": "bundle", "objects": [{"type": "indicator", "pattern": pattern}]})
    )
    again = hunt(logs / "sysmon.json", intel=tmp_path / "feed.json")
    assert "known-bad" not in {each.kind for each in again.findings}
    assert any("Skipped 1 indicator" in each for each in again.summary.warnings)


def test_the_command_ends_with_what_to_contain_and_gives_a_links_records(cli, result, logs, tmp_path):
    command = ["hunt", logs, "--config", settings_file(tmp_path / "settings.toml"), "--lead", "pc10"]
    told = cli(*command, "--report", tmp_path / "report.html").out
    assert all(name in told.rpartition("What to contain")[2] for name in (*HOSTS, "spare", HASH))
    page = text_of(tmp_path / "report.html")
    assert page.index("the incident reaches 5 machines, 4 accounts and 3 indicators") < page.index('id="findings"')
    move = next(each for each in result.scope.links if each.target == QUIET)
    assert f"--lead pc10 --records {move.id}" in page
    [row] = csv.DictReader(io.StringIO(cli(*command, "--records", move.id).out))
    assert (row["user"], row["id.resp_h"]) == ("root", QUIET)
    assert "add --lead" in cli("hunt", logs, "--indicators", tmp_path / "found.csv").err


def test_under_pseudonyms_no_name_is_left(cli, logs, tmp_path):
    options = ["--config", settings_file(tmp_path / "settings.toml"), "--pseudonymize", "--format", "json"]
    done = cli("hunt", logs, *options, "--lead", "pc10", "--lead", "nowhere", "--report", tmp_path / "report.html")
    assert len(done.json["scope"]["hosts"]) == len(HOSTS)
    names = rf"\bpc1\d|user1\d|10\.0\.[01]\.\d\d|{CONTROLLER}|tidal|{HASH}|sync\.exe|\bspare\b|\bdba\b|nowhere"
    for text in (done.out, done.err, (tmp_path / "report.html").read_text()):
        assert not re.search(names, text)


def test_an_exposed_account_that_then_misbehaves_leads_on_and_one_that_does_not_stays_exposed(tmp_path):
    """No move from the database joins the two halves, and the session on the file server is a daily one."""
    fleet, network = Fleet([]), Network()
    network.connect(np.arange(0, 24) * HOUR, FIRST, FILE_SERVER, 445)
    network.scan(DATABASE, QUIET, ports=300, at=11 * HOUR)
    network.write(tmp_path)
    shell = fleet.running("files", EXPLORER, 12.1 * HOUR, "CORP\\ann").start("C:\\Tools\\m.exe")
    shell.log(10, TargetImage=LSASS, GrantedAccess="0x1010")
    # The other account has a finding too, but at its owner's desk, to which nobody came.
    own = fleet.running("pc11", WORD, 11.5 * HOUR, "CORP\\bob")
    own.log(3, Initiated="true", Protocol="tcp", SourceIp=SECOND, DestinationIp=FILE_SERVER, DestinationPort=445)
    own.start(POWERSHELL, f"-w hidden -enc {encoded('iex (iwr $u)')}")
    fleet.write(tmp_path / "sysmon.json")
    sessions = [(hour, "ann", FIRST, "files", "rdp") for hour in (3, 6, 9, 12, 15)]
    sessions += [(hour, user, source, DATABASE, "ssh") for hour in (8, 10) for user, source in OWNERS.items()]
    rows = pl.DataFrame(sessions, ["ts", "user", "source", "destination", "method"], orient="row")
    rows = rows.with_columns(ts=START + pl.col("ts") * HOUR, success=True, reason=None, country=None, client=None)
    rows.write_csv(tmp_path / "logons.csv")
    for lead in (DATABASE, "files"):
        scope = hunt(tmp_path, config=SETTINGS, lead=lead).scope
        assert (set(scope.hosts), scope.users) == ({DATABASE, "files", FIRST}, ["ann"]), lead
        assert [each.user for each in scope.exposed] == ["bob"]
        assert "bob" in [each.target for each in scope.uncertain]


def test_a_baseline_tells_a_habit_from_a_move(tmp_path):
    def day(name, *sessions):
        network = Network()
        network.connect(np.arange(0, 24) * HOUR, FIRST, FILE_SERVER, 445)
        for target in sessions:
            network.connect(12 * HOUR, FIRST, target, 22, service="ssh", sent=4e4, received=9e4, duration=600)
        network.write(tmp_path / name)
        return tmp_path / name

    learn(day("before", DATABASE), tmp_path / "baseline")
    today, lead = day("today", DATABASE), f"{FIRST}@2025-03-10 11:00"
    alone, against = hunt(today, lead=lead).scope, hunt(today, lead=lead, baseline=tmp_path / "baseline").scope
    assert [each.target for each in [*alone.links, *alone.uncertain]] == [DATABASE]
    assert not against.links
    assert not against.uncertain


def test_a_cloud_account_leads_to_the_attackers_address_and_its_other_victims(tmp_path):
    tenant = Tenant(tmp_path, days=12)
    tenant.log_on("u1", 10, "203.0.113.9", country="BR", client="python-requests/2.31")
    tenant.log_on("u2", 11, "203.0.113.9")
    scope = tenant.hunt(lead="u1@2025-03-20T09:00").scope
    assert (scope.users, scope.indicators, scope.hosts) == (["u1", "u2"], ["203.0.113.9"], [])
