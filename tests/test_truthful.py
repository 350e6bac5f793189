"""What Outwood says agrees with the records: of indicators, of text that it was asked for, and of lone acts."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest
from small_network import CONTROLLER, Network
from tenants import SETTINGS, Tenant
from windows_exports import Event, wevtutil

from outwood import hunt, learn
from outwood.common.units import DAY, HOUR
from outwood.demo.traffic import START, write_zeek_log

HOST, LISTED = "10.0.0.5", "198.51.100.7"
SOCKET = {
    "ts": float(START),
    "uid": "Cone",
    "id.orig_h": HOST,
    "id.orig_p": 50000,
    "id.resp_h": LISTED,
    "id.resp_p": 445,
}


@pytest.fixture
def intel(tmp_path):
    (tmp_path / "list.txt").write_text(f"{LISTED}\nevil.example\n")
    return tmp_path / "list.txt"


def known_bad(logs, intel, **options):
    return [each for each in hunt(logs, intel=intel, top=0, **options).findings if each.kind == "known-bad"]


def lines(*records):
    return "".join(json.dumps(each) + "\n" for each in records)


ACTION = {
    "CreationTime": "2025-03-10T09:00:00",
    "Id": "1",
    "UserId": "u1@corp.example",
    "RecordType": 1,
    "Operation": "X",
}
FORWARD = {"Operation": "New-InboxRule", "Parameters": [{"Name": "ForwardTo", "Value": "drop@mail.evil.example"}]}
SERVICE = Event(4697, SubjectUserName="u1", ServiceFileName=f"x.exe http://{LISTED}/a")
SSH = "2025-03-10T09:00:00Z web1 sshd[1]: {} password for u1 from " + LISTED + " port 5 ssh2\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text", "severity", "words"),
    [
        ("auth.log", SSH.format("Accepted"), "high", f"Activity of u1 from {LISTED} to web1"),
        ("auth.log", SSH.format("Failed"), "low", LISTED),
        ("audit.json", lines(ACTION | {"ClientIP": LISTED}), "high", LISTED),
        ("audit.json", lines(ACTION | FORWARD), "high", "evil.example"),
        ("log.xml", wevtutil([SERVICE]), "high", LISTED),
        ("http.csv", "id,date,user,pc,url\n1,2025-03-10 09:00:00,U1,PC-1,https://www.evil.example/a\n", "high", "evil"),
        ("dce_rpc.json", lines(SOCKET | {"endpoint": "srvsvc", "operation": "NetrShareEnum"}), "high", LISTED),
    ],
    ids=range(7),
)  # fmt: skip
def test_an_indicator_is_met_in_every_kind_of_event(tmp_path, intel, name, text, severity, words):
    (tmp_path / name).write_text(text)
    result = hunt(tmp_path / name, intel=intel)
    [found] = [each for each in result.findings if each.kind == "known-bad"]
    assert found.severity in (severity, "critical") and words in found.title
    assert result.summary.records == found.count == len(result.records(found)) == 1


def test_a_connection_that_several_logs_show_is_one_match(tmp_path, intel):
    (logs := tmp_path / "logs").mkdir()
    (logs / "conn.json").write_text(lines(SOCKET | {"proto": "tcp", "conn_state": "SF"}))
    (logs / "ssl.json").write_text(lines(SOCKET | {"ts": START + 0.05, "server_name": "a.example", "cipher": "x"}))
    assert [each.count for each in known_bad(logs, intel)] == [1]


@pytest.mark.slow
@pytest.mark.parametrize("line", ["{},{}", "{} {}", "{};{}", '"{}", "{}"', "seen at {} and {}"])
def test_every_indicator_on_a_line_is_kept(tmp_path, line):
    network, peers = Network(), [LISTED, "198.51.100.8"]
    network.connect([HOUR, HOUR], [HOST, "10.0.0.6"], peers, 443)
    (tmp_path / "list.txt").write_text(line.format(*peers))
    assert sorted(each.destination for each in known_bad(network.connections(), tmp_path / "list.txt")) == peers


@pytest.mark.parametrize(("hosts", "days"), [(15, 1), (15, 2), (60, 4), (1, 3)])
def test_a_match_stays_high_with_more_victims_and_more_days(intel, hosts, days):
    network = Network(days=days)
    for day in range(days):
        network.connect(day * DAY + HOUR, [f"10.0.1.{n}" for n in range(hosts)], LISTED, 443)
    assert [(f.severity, f.source_count) for f in known_bad(network.connections(), intel)] == [("high", hosts)]


@pytest.mark.parametrize("installer", ["admin1", "FS1$"])
def test_a_lone_service_is_low(tmp_path, installer):
    event = Event(4697, SubjectUserName=installer, ServiceName="Updater", ServiceFileName="C:\\Tools\\u.exe")
    (tmp_path / "log.xml").write_text(wevtutil([event]))
    assert [(f.kind, f.severity) for f in hunt(tmp_path).findings] == [("new-service", "low")]


@pytest.mark.parametrize(
    ("act", "kind"),
    [("mfa", "access-change"), ("key", "access-change"), ("privilege", "new-privileges"), ("mail rule", "mail-rule")],
)  # fmt: skip
def test_a_lone_change_is_low(tmp_path, act, kind):
    tenant = Tenant(tmp_path, days=1)
    tenant.act("u1", 0, "Changed", act, target="u2")
    assert [(each.kind, each.severity) for each in tenant.hunt().findings] == [(kind, "low")]


def test_mail_to_a_lookalike_domain_does_not_stay_inside(tmp_path):
    tenant = Tenant(tmp_path, days=0)
    tenant.act("u1@corp.example", 0, "New-InboxRule", "forwarding", detail="u1@corp.evil.example")
    assert [each.severity for each in tenant.hunt().findings] == ["high"]


@pytest.mark.parametrize("hours", [[0, 1], [5]])
def test_a_spray_holds_the_account_that_was_let_in_whenever_it_comes_back(tmp_path, hours):
    tenant = Tenant(tmp_path, days=0)
    for n in range(29):
        tenant.log_on(f"user{n}", n / DAY, LISTED, success="false", reason="bad password")
    for hour in hours:
        tenant.log_on("victim", (hour * HOUR + 15) / DAY, LISTED, reason="")
    result = tenant.hunt()
    [spray] = result.findings
    assert spray.severity == "high" and "let in as victim" in spray.title and "victim" in result.records(spray)["user"]
    assert spray.reasons[0].text == "29 other accounts tried from there, and never let in"


def test_a_baseline_knows_how_long_an_account_has_slept(tmp_path):
    past, today = Tenant(tmp_path / "past", days=0), Tenant(tmp_path / "today", days=0)
    for day in range(140):
        past.log_on("u1", day)
        if day < 12:
            past.log_on("sleeper", day)
    learn(past.write(), tmp_path / "normal", config=SETTINGS)
    for user in ("u1", "sleeper"):
        today.log_on(user, 140)
    [found] = today.hunt(baseline=tmp_path / "normal", new=True).findings
    assert found.title == "sleeper logged on after 128 days unused."


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder, network = tmp_path_factory.mktemp("logs"), Network()
    network.beacon(HOST, period=600)
    network.write(folder)
    calls = network.connections().select("ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p")
    request = {
        "method": "GET",
        "uri": "/gate.php?id=7",
        "user_agent": "Odd/1.0 (x)",
        "origin": "http://before.example/",
    }
    write_zeek_log(calls[:3].with_columns(**{k: pl.lit(v) for k, v in request.items()}), "http", folder / "http.log")
    opened = {"action": "SMB::FILE_OPEN", "path": "-", "name": "Pay\\Salaries.xlsx", "size": 5}
    (folder / "smb_files.json").write_text(lines(SOCKET | opened))
    return folder


@pytest.mark.parametrize(
    ("text", "log", "findings"), [("odd/1.0 (X)", "web", 1), ("/gate.php?id", "web", 1), ("salaries", "share", 0)]
)
def test_show_finds_text_in_any_field(cli, logs, text, log, findings):
    profile = cli("show", text, logs, "--format", "json").json
    assert profile["kind"] == "text" and log in profile["records"] and len(profile["findings"]) == findings


def test_show_denies_only_what_no_file_holds(cli, logs):
    assert "http.log, but in no field that Outwood keeps" in cli("show", "before.example", logs).err
    assert "No record in these logs mentions" in cli("show", "after.example", logs).err


def test_a_period_narrows_what_is_shown_and_changes_no_severity(cli, logs):
    since = datetime.fromtimestamp(START + 21 * HOUR, UTC).isoformat()
    whole, late = (cli("show", CONTROLLER, logs, "--format", "json", *more).json for more in ([], ["--since", since]))
    assert whole["findings"] == late["findings"] and whole["findings"][0]["severity"] == "high"
    assert late["records"]["flow"] < 25 < whole["records"]["flow"]


def test_logs_that_no_detection_reads_end_in_a_sentence(tmp_path, cli):
    rows = [
        SOCKET | {"ts": START + n, "uid": f"C{n}", "id.resp_p": 5353, "query": "a.local", "trans_id": n}
        for n in range(30)
    ]
    (tmp_path / "dns.json").write_text(lines(*rows))
    result = cli("hunt", tmp_path / "dns.json", "--report", tmp_path / "page.html", "--scores", tmp_path / "scores.csv")
    assert result.code == 0 and "nothing to judge" in result.out
    (tmp_path / "proxy.csv").write_text(f"when,client,server,link\n{START},{HOST},{LISTED},http://a.example/b\n")
    fields = {"ts": "when", "source": "client", "destination": "server"}
    for more in ({}, {"uri": "link"}):
        source = {"name": "proxy", "telltales": ["link"], "events": [{"kind": "web", "fields": fields | more}]}
        assert "nothing to judge" in hunt(tmp_path / "proxy.csv", config={"sources": [source]}).summary.unjudged


def test_a_notice_about_one_host_is_a_finding_that_can_be_allowed(small, tmp_path, cli):
    small.write(tmp_path / "logs")
    notice = {"ts": START, "note": "Scan::Address_Scan", "msg": "It scanned", "src": "10.0.0.77", "actions": []}
    (tmp_path / "logs/notice.json").write_text(lines(notice))
    (settings := tmp_path / "settings.toml").touch()
    command = ["hunt", tmp_path / "logs", "--config", settings, "--format", "json"]
    [found] = [each for each in cli(*command).json["findings"] if each["source"] == "10.0.0.77"]
    assert found["title"] == "Traffic from 10.0.0.77 was flagged by the sensor: Scan::Address_Scan."
    assert cli("allow", found["id"], "--why", "Ours").code == 0 and cli(*command).json["summary"]["allowed"] == 1
