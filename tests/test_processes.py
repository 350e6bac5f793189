"""Processes are read from every export, and each suspicious tree of them is one finding."""

import hashlib
import io
import re
import zipfile

import polars as pl
import process_scenes as scenes
import pytest
import windows_exports as forms
from hypothesis import given, settings
from hypothesis import strategies as st
from logons_and_actions import read
from process_scenes import CRADLE, PASSWORD
from watches import findings_in, run_watch
from windows_exports import SUBJECT, Event

import outwood
from outwood.common.units import DAY, HOUR
from outwood.demo.fleet import CMD, EXPLORER, LSASS, POWERSHELL, SYSMON, SYSTEM32, WORD, Fleet, encoded
from outwood.extend import PROCESS
from outwood.logs.events.command_lines import with_decoded
from outwood.review.app import review_app
from outwood.review.pivot.index import Pivot


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    scenes.write(folder := tmp_path_factory.mktemp("fleet"))
    return folder


@pytest.fixture(scope="module")
def result(logs):
    return outwood.hunt(logs, top=0)


def on(result, machine):
    return [each for each in result.findings if machine in each.sources]


@pytest.mark.parametrize(("machine", "kind"), scenes.KINDS.items())
def test_each_attack_is_one_finding(result, machine, kind):
    assert [(each.kind, each.severity != "low") for each in on(result, machine)] == [(kind, True)]


def test_lookalikes_and_ordinary_life_are_at_most_low(result):
    assert {each.source for each in result.findings if each.severity != "low"} == set(scenes.KINDS)


def test_a_finding_draws_its_tree_and_decodes_its_command(result):
    assert [each.text for each in on(result, "macro")[0].context] == [
        "[context] winword.exe",
        "└ cmd.exe /c echo hi",
        "│ └ whoami.exe",
    ]
    assert on(result, "cradle")[0].context[-1].text.endswith(f"decoded: {CRADLE}")
    assert on(result, "webshell")[0].count == 3


def test_a_tree_marks_what_is_not_among_its_records(result):
    [riser], [dumper] = on(result, "riser"), on(result, "dumper")
    assert result.records(riser)["program"].to_list() == [CMD]
    assert [each.text for each in riser.context] == [
        "[context] explorer.exe",
        "└[context] powershell.exe",
        "│ └ cmd.exe",
    ]
    assert result.records(dumper)["act"].to_list() == ["start", "access"]
    assert [each.text for each in dumper.context] == ["[context] cmd.exe", "└ m.exe", f"│ └ opens {LSASS}"]


def test_a_trees_lines_add_up_to_its_records(result):
    trees = {each.id: [clue.text for clue in each.context if clue.topic == "tree"] for each in result.findings}
    for finding in result.findings:
        drawn = [each for each in trees[finding.id] if not re.match(r"[│└ ]*(\[context\]|decoded:|and \d)", each)]
        more = re.fullmatch(r"and (\d+) more records?", trees[finding.id][-1])
        assert len(drawn) + (int(more[1]) if more else 0) == finding.count, trees[finding.id]
    assert trees[on(result, "wiper")[0].id][-1] == "and 2 more records"


def test_shards_change_nothing(logs, result):
    assert outwood.hunt(logs, top=0, partitions=3).findings == result.findings


@pytest.mark.slow
def test_pseudonyms_leave_no_machine_account_or_command(logs, tmp_path):
    masked = outwood.hunt(logs, top=0, pseudonymize="key")
    masked.report(tmp_path / "report.html")
    told = (
        str([(each, masked.records(each).rows()) for each in masked.findings]) + (tmp_path / "report.html").read_text()
    )
    assert masked.findings and not [word for word in ("webshell", "asker", "203.0.113.9", "legal") if word in told]


def test_indicators_are_met_in_hashes_and_decoded_commands(logs, tmp_path):
    (tmp_path / "list.txt").write_text(f"{scenes.HASH}\n203.0.113.9\n")
    findings = outwood.hunt(logs, top=0, intel=tmp_path / "list.txt").findings
    assert {host for each in findings if each.kind == "known-bad" for host in each.sources} == {
        "misplaced",
        "cradle",
        "reverse",
    }


def test_a_password_is_in_nothing_that_is_shown_or_saved(logs, result, tmp_path):
    result.report(tmp_path / "report.html")
    baseline = outwood.learn(logs, tmp_path / "baseline").ranking.baseline("isolation-forest")
    told = [
        str(result.findings),
        (tmp_path / "report.html").read_text(),
        *(str(t.rows()) for t in baseline.tables.values()),
    ]
    assert "user spare *** /add" in told[0] and "user spare *** /add" in "".join(told[2:])
    assert not any(PASSWORD.lower() in each.lower() for each in told)


def test_only_the_records_that_are_asked_for_have_the_password(logs, result, cli):
    [finding], typed = on(result, "account"), f"user spare {PASSWORD} /add"
    review, story = review_app(result, "t").test_client(), next(s for s in result.stories if finding.id in s.findings)
    asked_for = [
        result.records(finding).write_csv(),
        cli("hunt", logs, "--records", finding.id).out,
        review.get("/t/records.csv?what=account").text,
    ]
    assert all(typed in each for each in asked_for)
    with zipfile.ZipFile(io.BytesIO(review.get(f"/t/story/{story.rank}.zip").data)) as export:
        others = ["".join(export.read(name).decode() for name in export.namelist())]
    others += [
        result.records(finding, as_logged=False).write_csv(),
        str(Pivot(result).during("account", 0, 2**62)[2][0].rows()),
    ]
    assert all("user spare *** /add" in each and PASSWORD not in each for each in others)
    hidden = outwood.hunt(logs, top=0, pseudonymize="key")
    assert "spare" not in hidden.records(hidden.findings[finding.rank - 1]).write_csv()


def test_a_watch_finds_the_same_and_keeps_no_password(logs, result, tmp_path):
    run_watch(logs, tmp_path / "found.jsonl", tmp_path / "state")
    assert {each["id"] for each in findings_in(tmp_path / "found.jsonl")} == {each.id for each in result.findings}
    with zipfile.ZipFile(tmp_path / "state") as state:
        tables = [pl.read_parquet(state.read(name)) for name in state.namelist() if name.endswith("parquet")]
    kept = "".join(str(each.rows()) for each in tables).lower()
    assert "user spare *** /add" in kept and PASSWORD.lower() not in kept


def test_a_habit_in_the_baseline_is_doubted_and_a_new_command_is_not(tmp_path):
    def saved(name, days):
        fleet = Fleet([])
        for day in days:
            fleet.running("clerk", WORD, day * DAY + 9 * HOUR).start(CMD, f"/c merge.bat {day}0417")
        if len(days) == 1:
            fleet.running("clerk", WORD, days[0] * DAY + 11 * HOUR).start(POWERSHELL)
        fleet.write(tmp_path / name)
        return tmp_path / name

    outwood.learn(saved("before.json", range(4)), tmp_path / "baseline")
    [finding] = outwood.hunt(saved("today.json", [5]), baseline=tmp_path / "baseline").findings
    assert "powershell.exe" in finding.title and finding.history == "new"


def test_what_an_administrator_asks_every_day_is_not_reported(tmp_path):
    fleet = Fleet([])
    for machine, day, name in [
        ("clerk", 0, "ann"),
        *(("admin", day, name) for day, name in enumerate(["bob", "cy", "di"])),
    ]:
        fleet.running(machine, CMD, day * DAY).start(SYSTEM32 + "net.exe", f"user {name} /domain")
    fleet.write(tmp_path / "log.json")
    assert [each.source for each in outwood.hunt(tmp_path).findings] == ["clerk"]


@pytest.mark.parametrize(("machines", "found"), [(1, ["pc0"]), (40, [])])
def test_a_mix_of_traits_that_no_sign_names_is_found_unless_the_fleet_is_full_of_it(tmp_path, machines, found):
    fleet = Fleet([f"pc{number}" for number in range(40)]).ordinary_life(least_share=1)
    for number in range(machines):
        # Each program is one machine's own, so only the detector can tell that they are alike.
        arguments = f"firewall -w hidden \\\\10.0.0.{number}\\tools\\check.ps1 > C:\\Users\\Public\\out.txt"
        fleet.running(f"pc{number}", EXPLORER).start(f"D:\\tools\\probe_{'x' * number}.exe", arguments)
    fleet.write(tmp_path / "log.json")
    assert [each.source for each in outwood.hunt(tmp_path).findings] == found


def test_a_lesser_sign_is_lowered_if_many_machines_show_it_day_after_day(tmp_path):
    fleet = Fleet([f"pc{number}" for number in range(30)], days=7)
    for number in range(7):
        name = "x" * (number + 1)
        scattered = fleet.running(f"pc{number}", EXPLORER, second=number * 86_400 + 36_000)
        scattered.start(SYSTEM32 + "wscript.exe", f"C:\\Users\\Public\\{name}.vbs")
        fleet.running(f"pc{number + 10}", EXPLORER).start(SYSTEM32 + "cscript.exe", f"C:\\Users\\Public\\{name}.vbs")
    fleet.ordinary_life(least_share=1).write(tmp_path / "log.json")
    serious = outwood.hunt(tmp_path, min_severity="medium").findings
    assert sorted(each.source for each in serious) == [f"pc{number}" for number in range(10, 17)]


def test_a_command_that_is_pushed_to_every_machine_is_one_finding(tmp_path):
    fleet = Fleet([])
    for number in range(30):
        fleet.running(f"pc{number}", CMD).start(SYSTEM32 + "vssadmin.exe", "delete shadows /all")
    fleet.write(tmp_path / "log.json")
    assert [(each.kind, each.source_count) for each in outwood.hunt(tmp_path).findings] == [("defence-tampering", 30)]


STARTED = {"ProcessId": "16", "Image": CMD, "CommandLine": 'cmd /c "a"\nUser: forged', "CurrentDirectory": "C:\\",
           "User": "CORP\\Ann", "ParentProcessId": "8", "ParentImage": EXPLORER}  # fmt: skip
EVERY = [
    Event(1, provider=SYSMON, **STARTED),
    Event(4688, **SUBJECT, NewProcessId="0x20", NewProcessName=WORD, ProcessId="0x10", CommandLine="winword /n"),
    Event(10, provider=SYSMON, SourceProcessId="16", SourceImage=CMD, TargetImage=WORD, GrantedAccess="0x10"),
    Event(13, provider=SYSMON, ProcessId="16", Image=CMD, TargetObject="HKLM\\A", Details="b"),
    Event(4104, provider="Microsoft-Windows-PowerShell", ScriptBlockText="dir\ncd"),
    Event(1, provider="Some Program", Image=CMD),
]
FIELDS = ["act", "user", "pid", "program", "command", "parent_pid", "target", "detail"]


@pytest.mark.parametrize("form", forms.FORMS + forms.OTHER_TOOLS)
def test_every_event_in_every_form(tmp_path, form):
    content = form(EVERY)
    (tmp_path / "export").write_bytes(content if isinstance(content, bytes) else content.encode())
    events, account = read(tmp_path / "export", kinds=[PROCESS])
    assert account.rows == {"windows_process": 5, "windows_other": 1} and not account.all_warnings
    assert events.select(FIELDS).rows() == [
        ("start", "ann", 16, CMD, STARTED["CommandLine"], 8, None, None),
        ("start", "ann", 32, WORD, "winword /n", 16, None, None),
        ("access", None, 16, CMD, None, None, WORD, "0x10"),
        ("registry", None, 16, CMD, None, None, "HKLM\\A", "b"),
        ("script", None, None, "powershell.exe", "dir\ncd", None, None, None),
    ]


def test_a_start_that_two_logs_hold_counts_once(tmp_path):
    own = STARTED | {"ParentImage": WORD}
    events = [Event(1, provider=SYSMON, **own), Event(4688, **SUBJECT, NewProcessId="0x10", NewProcessName=CMD.upper()),
              Event(1, provider=SYSMON, **own | {"ProcessId": "20"})]  # fmt: skip
    (tmp_path / "log.xml").write_text(forms.wevtutil(events))
    result = outwood.hunt(tmp_path)
    assert (result.summary.records, result.summary.duplicates, result.findings[0].count) == (2, 1, 2)


def test_a_reused_process_number_is_another_start(tmp_path):
    commands = ["cmd /c dir", "cmd /c whoami"]
    events = [Event(1, provider=SYSMON, **STARTED | {"CommandLine": each}) for each in commands]
    events += [Event(4688, **SUBJECT, NewProcessId="0x10", NewProcessName=CMD)] * 2
    for name in ("log.xml", "copy.xml"):
        (tmp_path / name).write_text(forms.wevtutil(events))
    assert sorted(outwood.events(tmp_path)["process"]["command"]) == commands


def masked(*commands):
    return with_decoded(pl.DataFrame({"command": commands}), "command")


def test_secrets_are_masked_however_they_are_given():
    commands = [each.format("Zq9!x") for each in (
        "net user bob {} /add", "net use \\\\fs\\c$ {} /user:bob", "net use z: \\\\fs\\c$ /user:bob {}",
        "mysql -uroot -p{} db", "sshpass -p {} ssh a", "psexec \\\\a -u bob -p {} cmd", "schtasks /create /ru a /rp {}",
        "tool --password={}", 'tool -Password "a {}"', "tool --api-key {}", "cmdkey /add:a /user:b /pass:{}",
        "curl -u bob:{} https://a.example", "git clone https://bob:{}@a.example/b", "tool corp/bob:{}@10.0.0.1",
        "PGPASSWORD={} psql", "curl https://a.example/?a=1&access_token={}&b=2", 'app "Server=a;Pwd={};"',
        "ConvertTo-SecureString '{}' -AsPlainText", "'{}' | ConvertTo-SecureString", "echo bob:{} | chpasswd",
        '$password = "{}"', 'curl -d {{"password": "{}"}}', "ldapsearch -D a -w {}", "sqlcmd -S a -P {}",
        "curl -H 'Authorization: Bearer aaZq9.x'", "x ghp_Zq9aaaaaaaaaaaaaaaaaaaaaaaa",
    )]  # fmt: skip
    assert [each for each in masked(*commands)["command"] if "Zq9" in each or "***" not in each] == []


def test_the_commands_of_services_and_sudo_are_masked_too(tmp_path, cli):
    service = Event(7045, ServiceName="a", ImagePath="cmd /c net user bob Zq9 /add")
    (tmp_path / "system.xml").write_text(forms.wevtutil([service]))
    sudo = "2025-03-17T09:00:00+00:00 db sudo: ann : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/usr/bin/mysql -pZq9\n"
    (tmp_path / "auth.log").write_text(sudo)
    assert sorted(read(tmp_path)[1]["detail"]) == ["/usr/bin/mysql -p***", "cmd /c net user bob *** /add"]
    assert "/usr/bin/mysql -pZq9" in cli("show", "ann", tmp_path, "--format", "csv").out


def test_other_commands_stay_as_they_are():
    commands = ["svchost.exe -k netsvcs -p -s Schedule", "net user bob /domain", "ssh -p 22 bob@a.example",
    "mkdir -p a",
                "powershell -ExecutionPolicy Bypass -File a.ps1", "docker login --password-stdin",
                "net user bob > a"]  # fmt: skip
    assert masked(*commands)["command"].to_list() == commands


def test_base64_that_holds_a_password_is_masked_too():
    rows = masked(f"powershell -enc {encoded('net user bob Zq9!x /add')}", "echo aWQ7IHVuYW1lIC1hCg== | base64 -d")
    assert rows.rows() == [
        ("powershell -enc ***", "net user bob *** /add"),
        ("echo aWQ7IHVuYW1lIC1hCg== | base64 -d", "id; uname -a"),
    ]


PIECES = [
    "powershell -enc ",
    "net user ",
    "A" * 17,
    "SQBFAFgA",
    "=",
    '"',
    "'",
    " ",
    "\n",
    "\\",
    "é",
    "\u202e",
    "|base64 -d",
]


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), min_size=30, max_size=30))
def test_no_command_stops_a_hunt(tmp_path_factory, commands):
    fleet = Fleet([])
    server = fleet.running("web", SYSTEM32 + "inetsrv\\w3wp.exe")
    for command in [*commands, commands[0] * 5000]:
        server.start(CMD, command)
    fleet.write(path := tmp_path_factory.mktemp("odd") / "log.json")
    assert [each.count for each in outwood.hunt(path).findings] == [31]


def calling(fleet, implant):
    for turn in range(200):
        implant.second = 11 * HOUR + 60 * turn + turn * 7 % 11
        implant.log(3, Initiated="true", Protocol="tcp", SourceIp="10.0.0.7", SourcePort=50_000 + turn,
                    DestinationIp="203.0.113.9", DestinationPort=443)  # fmt: skip
        implant.log(22, QueryName=f"{hashlib.sha224(bytes([turn])).hexdigest()}.tunnel.example", QueryStatus=0)
    return fleet.events()


def as_a_sensor_saw(events, folder):
    time = pl.col("EventTime").str.to_datetime().dt.epoch("s") - 1.5
    socket = {"ts": time, "uid": "C" + pl.col("RecordNumber").cast(pl.String), "id.orig_h": pl.lit("10.0.0.7")}
    ends = {"id.orig_p": "SourcePort", "id.resp_h": "DestinationIp", "id.resp_p": "DestinationPort"}
    flows = events.filter(EventID=3).select(**socket, **ends, proto="Protocol", conn_state=pl.lit("SF"), orig_bytes=300)
    lookups = events.filter(EventID=22).select(**socket, **{"id.resp_h": pl.lit("10.0.0.2")}, query="QueryName")
    flows.write_ndjson(folder / "conn.log"), lookups.write_ndjson(folder / "dns.log")


@pytest.mark.parametrize("with_sensor", [False, True])
def test_a_beacon_names_its_program_counts_once_and_joins_its_machines_story(tmp_path, with_sensor):
    fleet = Fleet([])
    events = calling(fleet, fleet.running("pc7", WORD).start(POWERSHELL))
    events.write_ndjson(tmp_path / "sysmon.json")
    if with_sensor:
        as_a_sensor_saw(events, tmp_path)
    result = outwood.hunt(tmp_path)
    found = {each.kind: each for each in result.findings}
    assert sorted((each.kind, each.count) for each in result.findings) == [
        ("beacon", 200), ("dns-tunnel", 200), ("unexpected-shell", 1),
    ]  # fmt: skip
    assert f"Process: {POWERSHELL}" in map(str, found["beacon"].context) and len(result.stories) == 1
    assert found["unexpected-shell"].title.startswith("On pc7 (10.0.0.7), ")
    assert found["dns-tunnel"].source == ("10.0.0.7" if with_sensor else "pc7")
    assert result.summary.records == 401 + 200 * with_sensor
