import gzip
import json
import os
import re
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from cloud_records import as_csv
from hypothesis import given
from hypothesis import strategies as st
from watches import run_watch

import outwood
from outwood.engines.job import Job
from outwood.logs.events.action import ACTION
from outwood.logs.events.logon import LOGON
from outwood.logs.formats.batches import FILE
from outwood.logs.formats.files import find_files
from outwood.logs.reading.many_files import read_logs
from outwood.settings import load_settings

HEADS = [
    "Mar  4 10:00:{:02} Web-1.corp.example {}[{}]: {}",
    "2025-03-04T11:00:{:02}.000000+01:00 web-1 {}[{}]: {}",
    '<86>1 2025-03-04T10:00:{:02}Z WEB-1 {} {} - [meta a="\\]"] {}',
]
START = datetime(2025, 3, 4, 10, tzinfo=UTC)


def read(path, **settings):
    reader = Job([], load_settings(settings)).reader()
    reader.wanted = [LOGON, ACTION]
    parts = [part for _, part in read_logs(reader, find_files([path]))]
    tables = (
        [kind.empty(), *(part.rows.drop(FILE, strict=False) for part in parts if part.events == kind)]
        for kind in (LOGON, ACTION)
    )
    return *(pl.concat(each, how="vertical_relaxed") for each in tables), reader.inventory


def saved(folder, text, name="log", written=START):
    (path := folder / name).write_text(text)
    os.utime(path, (written.timestamp(),) * 2)
    return path


def syslog(lines, head=HEADS[0]):
    return "".join(head.format(n % 60, *line) + "\n" for n, line in enumerate(lines))


def as_lines(records):
    return "".join(json.dumps(each) + "\n" for each in records)


@pytest.mark.parametrize("head", HEADS)
def test_linux_lines(tmp_path, head):
    lines = [
        ("sshd", 1, "Invalid user pi from 203.0.113.9 port 40"),
        ("sshd", 1, "pam_unix(sshd:auth): authentication failure; logname= uid=0 tty=ssh ruser= rhost=203.0.113.9"),
        ("sshd", 1, "Failed password for invalid user pi from 203.0.113.9 port 40 ssh2"),
        ("sshd", 2, "Invalid user git from 203.0.113.9 port 41"),
        ("sshd", 3, "message repeated 5 times: [ Failed password for root from 2001:db8::1 port 42 ssh2]"),
        ("sshd", 4, "Failed publickey for ana from 10.0.0.5 port 43 ssh2: RSA SHA256:x"),
        ("sshd-session", 4, "Accepted publickey for ana from 10.0.0.5 port 43 ssh2: ID x from 1.2.3.4 port 5 ssh2"),
        ("login", 5, "pam_unix(login:auth): authentication failure; logname=LOGIN uid=0 ruser= rhost=  user=ana"),
        ("su", 6, "pam_unix(su-l:session): session opened for user root(uid=0) by ana(uid=1000)"),
        ("sudo", 7, "     ana : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/ls USER=x ; COMMAND=y"),
        ("sudo", 8, "bo : user NOT in sudoers ; TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/sh"),
        ("useradd", 9, "new user: name=Eve, UID=1002, GID=1002, home=/home/eve, shell=/bin/sh"),
        ("usermod", 10, "add 'eve' to group 'sudo'"),
        ("usermod", 10, "add 'eve' to shadow group 'sudo'"),
        ("gpasswd", 11, "user eve added by root to group audio"),
        ("passwd", 12, "pam_unix(passwd:chauthtok): password changed for eve"),
        ("nginx", 13, "Accepted password for root from 1.2.3.4 port 5 ssh2"),
    ]
    logons, actions, account = read(saved(tmp_path, syslog(lines, head)))
    assert logons.select("user", "source", "method", "success", "reason", "attempts").rows() == [
        ("pi", "203.0.113.9", "ssh", False, "unknown user", 1),
        ("git", "203.0.113.9", "ssh", False, "unknown user", 1),
        ("root", "2001:db8::1", "ssh", False, "bad password", 5),
        ("ana", "10.0.0.5", "ssh", True, None, 1),
        ("ana", None, "console", False, "bad password", 1),
        ("root", None, "su", True, None, 1),
    ]
    assert actions.select("user", "act", "target", "detail", "denied").rows() == [
        ("ana", None, "root", "/bin/ls USER=x ; COMMAND=y", False),
        ("bo", None, "root", "/bin/sh", True),
        (None, "account made", "eve", None, False),
        (None, "privilege", "eve", "sudo", False),
        ("root", None, "eve", "audio", False),
        (None, "key", "eve", None, False),
    ]
    assert logons.select("ts", "destination").row(0) == ((START.timestamp() + 2) * 10**6, "web-1")
    assert (account.rows["other"], account.all_warnings) == (5, [])


@pytest.mark.parametrize(
    ("days", "written", "expected"),
    [
        (["Dec 31", "Jan  1"], "2025-01-02", ["2024-12-31", "2025-01-01"]),
        (["Dec 20", "Jan 10"], "2025-12-25", ["2024-12-20", "2025-01-10"]),
        (["Nov  3"], "2025-02-01", ["2024-11-03"]),
        (["Feb 29", "Mar  1"], "2026-06-01", ["2024-02-29", "2024-03-01"]),
    ],
)
def test_classic_lines_get_a_year_and_a_zone(tmp_path, days, written, expected):
    text = "".join(f"{day} 12:00:00 a sshd[1]: Accepted password for b from 10.0.0.1 port 2 ssh2\n" for day in days)
    logons = read(saved(tmp_path, text, written=datetime.fromisoformat(written)), timezone="Asia/Tokyo")[0]
    assert list(logons["ts"].cast(pl.Datetime("us"))) == [datetime.fromisoformat(f"{day} 03:00") for day in expected]


def test_an_old_daemons_repeats_belong_to_the_line_before(tmp_path):
    text = syslog([("sshd", 1, "Failed password for root from 203.0.113.9 port 4 ssh2")])
    text += "Mar  4 10:00:09 Web-1.corp.example last message repeated 3 times\n"
    assert list(read(saved(tmp_path, text))[0]["attempts"]) == [1, 3]


PIECES = [" from 1.2.3.4", " port 22", " ssh2", "]", " ", ": ", "invalid user ", "Accepted password for root", '"',
          " sshd[9]: ", "message repeated 9 times: [ ", ",ts,uid,id.orig_h,id.resp_h,proto,", "{", "#012"]  # fmt: skip
TYPED = st.lists(st.sampled_from(PIECES) | st.text(st.characters(min_codepoint=32, max_codepoint=126)), max_size=6)


@pytest.mark.slow
@given(st.lists(TYPED.map("".join), min_size=1, max_size=8), st.sampled_from(HEADS))
def test_a_typed_name_forges_nothing(tmp_path_factory, names, head):
    forms = [
        "Invalid user {} from 203.0.113.9 port 40",
        "Failed password for invalid user {} from 203.0.113.9 port 40 ssh2",
        "message repeated 2 times: [ Failed password for invalid user {} from 203.0.113.9 port 40 ssh2]",
    ]
    messages = [form.format(name) for name in names for form in forms]
    path = saved(tmp_path_factory.mktemp("typed"), syslog([("sshd", *each) for each in enumerate(messages)], head))
    rows = read(path)[0].select("source", "source_port", "destination", "success", "reason", "attempts").rows()
    assert rows == [("203.0.113.9", 40, "web-1", False, "unknown user", n) for n in (1, 1, 2)] * len(names)


@given(st.lists(st.text(st.characters(codec="utf-8", categories=["L", "N", "P", "S"]), min_size=1), max_size=8))
def test_every_line_is_accounted_for(tmp_path_factory, junk):
    text = syslog([("cron", 1, "x"), *(("sshd", 1, each) for each in junk)]) + "".join(f"x{each}\n" for each in junk)
    account = read(saved(tmp_path_factory.mktemp("junk"), text + syslog([("userdel", 1, "delete user 'a'")])))[2]
    assert (account.rows.total(), account.skipped) == (len(junk) + 2, len(junk))


def m365(operation, parameters=(), **more):
    return {
        "CreationTime": "2025-03-04T10:00:00", "Id": "1", "Operation": operation, "RecordType": 1, "UserType": 0,
        "UserId": "Ana@corp.example", "Workload": "Exchange", "ClientIP": "[2001:db8::1]:443",
        "Parameters": [{"Name": name, "Value": value} for name, value in dict(parameters).items()],
    } | more  # fmt: skip


def exported(records):
    return [{"CreationDate": "3/4/2025 10:00:00 AM", "UserIds": each["UserId"], "Operations": each["Operation"],
             "AuditData": json.dumps(each)} for each in records]  # fmt: skip


M365_FORMS = {
    "lines": as_lines,
    "csv": lambda records: as_csv(exported(records)),
    "powershell": lambda records: json.dumps(exported(records), indent=4),
    "nested": lambda records: json.dumps([{"Operations": "x", "AuditData": each} for each in records], indent=2),
    "analytics": lambda records: as_csv(records).replace("CreationTime", "TimeGenerated [UTC]", 1),
}


@pytest.mark.parametrize("form", M365_FORMS)
def test_microsoft_365(tmp_path, form):
    role = [{"Name": "Role.DisplayName", "NewValue": "Global Administrator"}]
    cases = [
        (m365("New-InboxRule", {"Name": 'a"\\', "ForwardTo": "X@evil.example"}), "forwarding", "x@evil.example"),
        (m365("Set-Mailbox", {"ForwardingSmtpAddress": "smtp:x@evil.example"}), "forwarding", "x@evil.example"),
        (m365("Set-Mailbox", {"ForwardingSmtpAddress": ""}), None, None),
        (m365("New-InboxRule", {"MoveToFolder": "RSS Feeds"}), "hiding", "RSS Feeds"),
        (m365("New-InboxRule", {"MoveToFolder": "Bills", "DeleteMessage": "False"}), "mail rule", "Bills"),
        (m365("Set-AdminAuditLogConfig", {"UnifiedAuditLogIngestionEnabled": "False"}), "logging off", None),
        (m365("Set-AdminAuditLogConfig", {"UnifiedAuditLogIngestionEnabled": "True"}), None, None),
        (m365("Add member to role.", ModifiedProperties=role), "privilege", "Global Administrator"),
        (m365("Update user.", ModifiedProperties=[{"Name": "StrongAuthenticationMethod"}]), "mfa", None),
        (m365("Consent to application."), "consent", None),
        (m365("Consent to application.", ResultStatus="Failure"), None, None),
        (m365("FileDownloaded"), "reading", None),
        (m365("HardDelete"), "deleting", None),
        (m365("SharingSet", TargetUserOrGroupType="Guest"), "sending", None),
        (m365("SharingSet", TargetUserOrGroupType="Member"), None, None),
    ]
    agent = [{"Name": "UserAgent", "Value": "Mozilla/5.0 Chrome/120.0 Safari/537.36 Edg/120.0"}]
    codes = [("UserLoggedIn", "0"), ("UserLoggedIn", "50140"), ("UserLoginFailed", "50126")]
    records = [
        m365(name, ErrorNumber=code, ClientIP="203.0.113.9:51", ExtendedProperties=agent) for name, code in codes
    ]
    logons, actions, account = read(saved(tmp_path, M365_FORMS[form](records + [case[0] for case in cases])))
    assert logons.select("success", "reason").rows() == [(True, None), (False, "prompt"), (False, "bad password")]
    assert set(logons.select("ts", "source", "client").rows()) == {(START.timestamp() * 10**6, "203.0.113.9", "edge")}
    assert actions.select("act", "detail").rows() == [case[1:] for case in cases]
    assert set(actions.select("user", "source", "destination").rows()) == {("ana", "2001:db8::1", "exchange")}
    assert account.all_warnings == []


def test_only_true_copies_of_an_id_are_dropped(tmp_path):
    records = [m365("UserLoginFailed", ErrorNumber="50126", UserId=f"u{n % 30}@corp.example") for n in range(35)]
    assert outwood.hunt(saved(tmp_path, as_lines(records))).summary.duplicates == 5


def sign_ins(form):
    for code, protocol, interactive in [(0, "deviceCode", True), (50074, "none", True), (0, "none", False)]:
        when, who, ip, agent = "2025-03-04T10:00:00Z", "Ana@corp.example", "203.0.113.9", "python-requests/2.31.0"
        yield {
            "graph": {"createdDateTime": when, "userPrincipalName": who, "ipAddress": ip, "userAgent": agent,
                      "status": {"errorCode": code}, "location": {"countryOrRegion": "NL"},
                      "authenticationProtocol": protocol, "isInteractive": interactive},
            "analytics": {"TimeGenerated [UTC]": when, "UserPrincipalName": who, "IPAddress": ip, "UserAgent": agent,
                          "ResultType": code, "Location": "NL", "AuthenticationProtocol": protocol,
                          "IsInteractive": interactive},
            "portal": {"Date (UTC)": when, "Username": who, "IP address": ip, "User agent": agent,
                       "Status": "Interrupted" if code else "Success", "Sign-in error code": f"{code:,}" * (code > 0),
                       "Location": "Delft, Zuid-Holland, NL", "Authentication Protocol": protocol},
        }[form]  # fmt: skip


@pytest.mark.parametrize("form", ["graph", "analytics", "portal"])
def test_entra_sign_ins(tmp_path, form):
    records = list(sign_ins(form))
    text = json.dumps({"value": records}) if form == "graph" else as_csv(records)
    logons = read(saved(tmp_path, text, "NonInteractiveSignIns.csv" if form == "portal" else "log"))[0]
    assert logons.select("success", "reason").rows() == [(True, None), (False, "prompt"), (True, None)]
    usual = "unattended" if form == "portal" else "cloud"
    assert list(logons["method"]) == ["device code", usual, "unattended"]
    assert set(logons.select("user", "client", "country").rows()) == {("ana", "python-requests", "NL")}


@pytest.mark.parametrize("form", ["graph", "analytics", "portal"])
def test_entra_audit(tmp_path, form):
    role = {"displayName": "Role.DisplayName", "newValue": '"Global Administrator"'}
    record = {
        "activityDateTime": "2025-03-04T10:00:00Z", "activityDisplayName": "Add member to role", "result": "success",
        "initiatedBy": {"user": {"userPrincipalName": "ana@corp.example", "ipAddress": "203.0.113.9"}},
        "targetResources": [{"userPrincipalName": "Eve@corp.example", "modifiedProperties": [role]}],
    }  # fmt: skip
    portal = {
        "Date (UTC)": "2025-03-04T10:00:00Z", "Activity": "Add member to role", "Result": "Success",
        "ActorType": "User", "ActorUserPrincipalName": "ana@corp.example", "IPAddress": "203.0.113.9",
        "Target1UserPrincipalName": "Eve@corp.example", "Target1ModifiedProperty2Name": role["displayName"],
        "Target1ModifiedProperty2NewValue": role["newValue"],
    }  # fmt: skip
    text = {"graph": json.dumps({"value": [record]}), "analytics": as_csv([record]), "portal": as_csv([portal])}[form]
    assert read(saved(tmp_path, text))[1].select("user", "source", "act", "target", "detail").rows() == [
        ("ana", "203.0.113.9", "privilege", "eve", "Global Administrator")
    ]


def call(name, asked=None, session="Ana@corp.example", **more):
    return {
        "eventVersion": "1.08", "eventTime": "2025-03-04T10:00:00Z", "eventSource": "iam.amazonaws.com",
        "userIdentity": {"type": "AssumedRole", "arn": f"arn:aws:sts::1:assumed-role/Ops/{session}"},
        "eventName": name, "eventID": name, "sourceIPAddress": "203.0.113.9", "requestParameters": asked,
        "userAgent": "[aws-cli/2.1.0 Python/3.8]",
    } | more  # fmt: skip


def trail(folder, records):
    for number, record in enumerate(records):
        (folder / f"{number:03}.json.gz").write_bytes(gzip.compress(json.dumps({"Records": [record]}).encode()))


def test_cloudtrail(tmp_path):
    size = {"bytesTransferredOut": 9.0}
    everything = {"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
    cases = [
        (call("ListUsers", errorCode="AccessDenied"), "listing", None),
        (call("GetObject", {"bucketName": "b", "key": "k"}, additionalEventData=size), "reading", "b/k"),
        (call("CreateUser", {"userName": "Eve"}), "account made", "eve"),
        (call("AttachUserPolicy", {"userName": "eve", "policyArn": "a/AdministratorAccess"}), "privilege", "eve"),
        (call("AttachUserPolicy", {"userName": "eve", "policyArn": "a/ReadOnlyAccess"}), None, "eve"),
        (call("PutUserPolicy", {"userName": "eve", "policyDocument": json.dumps(everything)}), "privilege", "eve"),
        (call("CreateAccessKey"), "key", "ana"),
        (call("DeleteTrail", {"name": "main"}), "logging off", "main"),
        (call("DeleteBucket", {"bucketName": "b"}, session="i-0123456789abcdef0"), "deleting", "b"),
    ]  # fmt: skip
    login = call("ConsoleLogin", responseElements={"ConsoleLogin": "Failure"}, errorMessage="Failed authentication")
    trail(tmp_path, [login, *(case[0] for case in cases)])
    saved(tmp_path, json.dumps({"digestStartTime": "a", "digestEndTime": "b", "digestS3Bucket": "c", "logFiles": []}))
    logons, actions, account = read(tmp_path)
    assert logons.select("user", "success", "reason", "client").rows() == [("ana", False, "bad password", "aws-cli")]
    assert actions.select("act", "target").rows() == [case[1:] for case in cases]
    assert actions.select("user", "robot").rows() == [("ana", False)] * 8 + [("ops", True)]
    assert (actions["denied"][0], actions["bytes"][1], actions["destination"][0]) == (True, 9, "iam")
    assert (account.files, account.unread, account.all_warnings) == (10, {"a CloudTrail digest": 1}, [])


def test_a_bad_record_among_small_files_is_told_under_its_own_file(tmp_path):
    trail(tmp_path, [call("ListUsers"), call("ListRoles", eventTime="soon"), call("ListGroups")])
    _, actions, account = read(tmp_path)
    assert (len(actions), account.files, account.skipped) == (2, 3, 1)
    assert "001.json.gz: skipped line 1" in account.warnings[0]


def test_a_record_with_none_of_the_columns_is_a_bad_row(tmp_path):
    path = saved(tmp_path, f"```\n{json.dumps({'Records': [call('ListUsers')]})}\n```\n")
    assert read(path)[2].skipped == 3


def okta_settings():
    page = (Path(__file__).parent.parent / "docs" / "cloud-logs.md").read_text()
    return re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]


def test_the_manuals_okta_mapping(tmp_path):
    events = [
        ("user.session.start", "FAILURE", "INVALID_CREDENTIALS"), ("user.session.start", "FAILURE", "ODD"),
        ("user.session.start", "SUCCESS", None), ("user.account.privilege.grant", "SUCCESS", None),
        ("policy.evaluate_sign_on", "DENY", None), ("policy.evaluate_sign_on", "CHALLENGE", None),
    ]  # fmt: skip
    records = [
        {"uuid": str(n), "published": "2025-03-04T10:00:00.000Z", "eventType": kind,
         "actor": {"type": "User", "alternateId": "Ana@corp.example"}, "outcome": {"result": result, "reason": why},
         "client": {"ipAddress": "203.0.113.9", "userAgent": {"rawUserAgent": "Mozilla/5.0 Firefox/130.0"}},
         "target": [{"type": "User", "alternateId": "Eve@corp.example"}]}
        for n, (kind, result, why) in enumerate(events)
    ]  # fmt: skip
    path = saved(tmp_path, json.dumps(records))
    logons, actions, _ = read(path, **tomllib.loads(okta_settings()))
    assert logons.select("success", "reason").rows() == [(False, "bad password"), (False, "other"), (True, None)]
    assert actions.select("user", "act", "target", "denied", "robot", "client").rows() == [
        ("ana", "privilege", "eve", False, False, "firefox"),
        ("ana", None, "eve", True, False, "firefox"),
    ]
    summary = outwood.hunt(path, config=saved(tmp_path, okta_settings(), "outwood.toml")).summary
    assert summary.rows_by_log == {"authentication": 3, "action": 2, "other": 1}
    with pytest.raises(outwood.InputError, match="gives act the value 'mfaa'; expected one of account made"):
        read(path, **tomllib.loads(okta_settings().replace('"mfa"', '"mfaa"')))


@pytest.mark.slow
def test_a_watch_follows_an_auth_log(tmp_path):
    def once():
        run_watch(path, output, tmp_path / "state", warm_up=900)
        return output.read_text() if output.exists() else ""

    guesses = [("sshd", n, f"Failed password for root from 10.0.0.9 port {4000 + n} ssh2") for n in range(200)]
    path, output = saved(tmp_path, syslog(guesses[:1], HEADS[1])), tmp_path / "findings.jsonl"
    assert once() == ""
    with path.open("a") as file:
        file.write(syslog(guesses[1:], HEADS[1]))
    assert "10.0.0.9" in once()


def test_real_samples(data):
    logons, _, account = read(data / "identity" / "auth.log.gz")
    failures = logons.filter(~pl.col("success"), source="24.151.103.17").group_by("user").agg(pl.sum("attempts"))
    assert failures["attempts"].max() == 147
    assert ["name no year" in warning for warning in account.all_warnings] == [True]
    for name in ("m365-spray.csv", "m365-spray.json"):
        logons = read(data / "identity" / name)[0]
        assert logons.filter("success")["user"].n_unique() == 1
        assert logons.filter(reason="bad password")["user"].n_unique() > 5
