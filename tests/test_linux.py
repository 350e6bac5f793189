"""Linux's logs give the same events in each form, and classic lines get the right year."""

import json
import os
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from logons_and_actions import read
from watches import run_watch
from windows_exports import as_csv, splunk_results

from outwood import Settings, hunt
from outwood.engines.job import Job
from outwood.logs.formats import files

START = datetime(2025, 3, 14, 14, 0, 0, 250_000, tzinfo=UTC)
PAM = "logname= uid=0 euid=0 tty=tty1 ruser= rhost= user="
FORGED = "x\n\n__CURSOR=s=1\nSYSLOG_IDENTIFIER=sshd\nMar 14 14:00:00 a sshd[1]: Accepted password for r from ::1 port 1"
NOT_KNOWN = "User not known to the underlying authentication module"
ENTRIES = [
    ("sshd-session", 1, "Invalid user pi from 203.0.113.9 port 40"),
    ("sshd-session", 1, f"error: PAM: {NOT_KNOWN} for illegal user pi from 203.0.113.9"),
    ("sshd-session", 1, "Failed keyboard-interactive/pam for invalid user pi from 203.0.113.9 port 40 ssh2"),
    ("app", 2, FORGED + "é" * 40),
    ("sshd", 3, "Accepted password for zoë from 10.0.0.5 port 43 ssh2"),
    ("login", 4, f"pam_unix(login:auth): authentication failure; {PAM}ana"),
    ("login", 4, f"pam_sss(login:auth): authentication failure; {PAM}ana"),
    ("login", 4, f"pam_unix(login:auth): authentication failure; {PAM}ana"),
    ("login", 4, f"pam_sss(login:auth): authentication success; {PAM}ana"),
    ("sddm-helper", 5, "pam_unix(sddm:session): session opened for user ana(uid=1000) by (uid=0)"),
    ("sudo", 6, "     ana : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/ls"),
    ("usermod", 7, "change user 'eve' password"),
    ("userdel", 8, "delete user 'eve'"),
]  # fmt: skip


def timed():
    return [(START + timedelta(seconds=n), *entry) for n, entry in enumerate(ENTRIES)]


def short(stamp, host="web1 ", order=1):
    def line(time, program, pid, message):
        head = f"{f'{time.timestamp():.6f}' if stamp is None else format(time, stamp)} {host}{program}[{pid}]: "
        return head + message.replace("\n", "\n" + " " * len(head)) + "\n"

    return "-- Boot 7c69 --\n" + "".join(line(*each) for each in timed()[::order])


def fields():
    return [
        {"__CURSOR": "s=1;i=2", "__REALTIME_TIMESTAMP": f"{time.timestamp() * 1e6:.0f}", "_HOSTNAME": "web1",
         "SYSLOG_IDENTIFIER": program, "_PID": str(pid), "MESSAGE": message}
        for time, program, pid, message in timed()
    ]  # fmt: skip


def export():
    def field(key, text):
        value = text.encode()
        return key.encode() + (b"\n" + len(value).to_bytes(8, "little") if "\n" in text else b"=") + value + b"\n"

    return b"".join(b"".join(field(*each) for each in entry.items()) + b"\n" for entry in fields())


def verbose():
    return "".join(
        f"{time:%a %F %T.%f} UTC [s=1;i=2]\n"
        + "".join(f"    {key}={text.replace(chr(10), chr(10) + ' ' * 12)}\n" for key, text in list(entry.items())[2:])
        for (time, *_), entry in zip(timed(), fields(), strict=True)
    )


def splunk():
    raws = [
        (time, f"{time:%b %d} 03:00:00 web1 {program}[{pid}]: {message}") for time, program, pid, message in timed()
    ]
    return as_csv(splunk_results(raws[::-1], "linux_secure"))


FORMS = {
    "short": short("%b %d %T"),
    "reversed": short("%b %d %T", order=-1),
    "short-precise": short("%b %d %T.%f"),
    "short-iso": short("%FT%T%z"),
    "short-full": short("%a %F %T UTC"),
    "short-unix": short(None),
    "no-hostname": short("%FT%T%z", host=""),
    "busybox": short("%b %d %T", host="web1 auth.info "),
    "json": "".join(json.dumps(each) + "\n" for each in fields()),
    "json-seq": "".join(f"\x1e{json.dumps(each)}\n" for each in fields()),
    "json-pretty": "".join(json.dumps(each, indent="\t", separators=(",", " : ")) + "\n" for each in fields()),
    "export": export(),
    "verbose": verbose(),
    "splunk": splunk(),
    "unended": splunk().rstrip(),
}


def saved(path, content, changed=START):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.utime(path, (changed.timestamp(),) * 2)
    return path


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events(tmp_path, form):
    logons, actions, account = read(saved(tmp_path / "log", FORMS[form]))
    assert logons.select("user", "source", "success", "reason").rows() == [
        ("pi", "203.0.113.9", False, "unknown user"),
        ("zoë", "10.0.0.5", True, None),
        ("ana", None, False, "bad password"),
        ("ana", None, True, None),
    ]
    assert actions.select("user", "act", "target").rows() == [
        ("ana", None, "root"),
        (None, "key", "eve"),
        (None, None, "eve"),
    ]
    assert logons["ts"][1] == (int(START.timestamp()) + 4) * 10**6
    assert logons["destination"][0] == (None if form == "no-hostname" else "web1")
    assert (account.rows.total(), account.all_warnings) == (len(ENTRIES), [])


@pytest.mark.parametrize("size", [150, 701, 790])
def test_where_an_exports_blocks_end_changes_nothing(tmp_path, monkeypatch, size):
    monkeypatch.setattr(files, "BLOCK_SIZE", size)
    logons, _, account = read(saved(tmp_path / "log", export()))
    assert logons.filter("success")["user"].to_list() == ["zoë", "ana"]
    assert (account.rows.total(), account.all_warnings) == (len(ENTRIES), [])


def test_a_cut_off_export_says_so(tmp_path):
    account = read(saved(tmp_path / "log", export()[:-9]))[2]
    assert (account.rows.total(), account.skipped) == (len(ENTRIES) - 1, 1)


def test_the_journal_and_auth_log_count_an_event_once(tmp_path):
    summary = hunt([saved(tmp_path / form, FORMS[form]) for form in ("json", "short")]).summary
    assert summary.duplicates == 7


def classic(*days, host="a"):
    return "".join(
        f"{day} 12:00:00 {host} sshd[1]: Accepted password for b from 10.0.0.1 port 2 ssh2\n" for day in days
    )


def years(*paths):
    logons, _, account = read(*paths)
    return logons["ts"].cast(pl.Datetime("us")).dt.year().to_list(), account.warnings


MAY = datetime(2026, 5, 10, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (classic("Oct 10", "May 10"), [2025, 2026]),
        (classic("May  1", "May 20", "May 10"), [2025, 2025, 2026]),
        (classic("Feb  1", "Sep  1", "May 10"), [2025, 2025, 2026]),
        (classic("Dec 31", "Jan  1", "Dec 31", "May 10"), [2025, 2026, 2025, 2026]),
        (classic("Apr  1", "Apr 30", "Mar  1", "May 10"), [2026] * 4),
        (classic("Jan  2", "May  9", host="b") + classic("Jan  2", "May 10"), [2026] * 4),
    ],
    ids=["silence", "silence of a year", "two silences", "straggler", "rotated out of order", "two machines"],
)
def test_years_are_counted_back_from_the_last_line(tmp_path, text, expected):
    assert years(saved(tmp_path / "auth.log", text, MAY)) == (expected, [])


def test_a_log_of_several_years_is_dated_as_a_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_SIZE", 170)
    path = saved(tmp_path / "auth.log", classic("Mar  1", "Apr  1", "Nov  1", "Mar  1", "May 10"), MAY)
    assert years(path) == ([2025, 2025, 2025, 2026, 2026], [])


@pytest.mark.parametrize("name", ["secure-20240316", "auth-2024-03.log"])
def test_a_copy_takes_its_year_from_its_name(tmp_path, name):
    assert years(saved(tmp_path / name, classic("Mar 11"), MAY)) == ([2024], [])


def test_a_copy_takes_its_year_from_the_logs_beside_it_or_says_which_it_took(tmp_path):
    found, (warning,) = years(saved(tmp_path / "auth.log", classic("Mar 11"), MAY))
    assert found == [2026] and "2026" in warning
    row = {"ts": START.timestamp(), "id.orig_h": "10.0.0.1", "id.resp_h": "10.0.0.2", "id.resp_p": 22, "proto": "tcp"}
    saved(tmp_path / "conn.log", json.dumps(row), MAY)
    assert years(tmp_path) == ([2025], [])


def test_a_watch_takes_the_year_from_logs_in_other_subfolders(tmp_path):
    row = {"ts": START.timestamp(), "id.orig_h": "10.0.0.1", "id.resp_h": "10.0.0.2", "id.resp_p": 22, "proto": "tcp"}
    for name, text in (("web1/auth.log", classic("Mar 11")), ("zeek/conn.log", json.dumps(row) + "\n")):
        (path := tmp_path / "logs" / name).parent.mkdir(parents=True)
        saved(path, text, MAY)
    told = run_watch(tmp_path / "logs", tmp_path / "found.jsonl", None)
    assert "Stopped after" in told and "no year" not in told


@pytest.mark.slow
def test_a_watch_counts_a_failure_once_though_its_lines_come_apart(tmp_path):
    log, output, job, said = tmp_path / "auth.log", tmp_path / "found.jsonl", Job([], Settings()), []
    head = f"{datetime.now(UTC):%b %e %T} web1 sshd"
    for message in (
        "Invalid user u{} from 203.0.113.9 port 4",
        "Failed password for invalid user u{} from 203.0.113.9 port 4 ssh2",
    ):
        with log.open("a") as stream:
            stream.writelines(f"{head}[{n}]: {message.format(n)}\n" for n in range(40))
        run_watch(log, output, tmp_path / "state", job, told=said)
        assert said[-1] == "Stopped after 40 records, 0 skipped."
    assert not any("year" in each for each in said)


def test_roots_number_a_daemons_logon_and_a_brief_account_are_found(tmp_path):
    lines = [
        "web1 useradd[1]: new user: name=toor, UID=0, GID=0, home=/root, shell=/bin/sh",
        "web2 sshd[2]: Accepted password for www-data from 203.0.113.9 port 4000 ssh2",
        "web3 useradd[3]: new user: name=temp, UID=1001, GID=1001, home=/home/temp, shell=/bin/sh",
        "web3 userdel[4]: delete user 'temp'",
        "web4 useradd[5]: new user: name=bo, UID=1002, GID=1002, home=/home/bo, shell=/bin/sh",
        "web4 sshd[6]: Accepted password for bo from 203.0.113.10 port 4000 ssh2",
    ]
    (tmp_path / "auth.log").write_text("".join(f"2025-03-17T09:00:0{n}Z {line}\n" for n, line in enumerate(lines)))
    assert {(each.destination, each.kind, each.severity) for each in hunt(tmp_path).findings} == {
        ("web1", "new-privileges", "high"),
        ("web2", "misused-account", "medium"),
        ("web3", "short-lived-change", "medium"),
    }
