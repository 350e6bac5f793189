"""Windows' events give the same logons and actions however they were exported."""

import gzip
import json
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl
import pytest
import windows_exports as forms
from hypothesis import given, settings
from hypothesis import strategies as st
from logons_and_actions import read
from watches import run_watch
from windows_exports import DOMAIN, FORMS, SUBJECT, Event

from outwood import InputError, hunt
from outwood.logs.formats import files

BOB = {"TargetUserName": "Bob", "TargetDomainName": "CORP"}
NEW = {**SUBJECT, "TargetUserName": "Temp", "TargetSid": f"{DOMAIN}-1500"}
TASK = "<Task>\r\n<Exec>\r\n<Command>cmd</Command>\r\n<Arguments>/c a &gt; b</Arguments></Exec></Task>"


def refused(**changes):
    usual = {"LogonType": "3", "Status": "0xC000006D", "SubStatus": "0xC000006A", "IpAddress": "10.0.0.9"}
    return Event(4625, **BOB | usual | {"WorkstationName": "LAPTOP"} | changes)


def joined(event, group, sid, member=f"{DOMAIN}-1500", name="-"):
    return Event(event, **SUBJECT, TargetUserName=group, TargetSid=sid, MemberSid=member, MemberName=name)


def shared(share, mask, failed=False):
    return Event(5145, failed, **SUBJECT, ShareName=rf"\\*\{share}", RelativeTargetName="a.txt", AccessMask=mask)


LOGON_FIELDS = ["source", "destination", "workstation", "method", "success", "reason", "service", "cipher"]
LOGONS = [
    (Event(4624, **BOB, LogonType="2", IpAddress="127.0.0.1"), (None, "fs1", None, "console", True, None, None, None)),
    (Event(4624, **BOB, LogonType="10", IpAddress="10.0.0.9", WorkstationName="FS1"),
     ("10.0.0.9", "fs1", None, "rdp", True, None, None, None)),
    (refused(), ("10.0.0.9", "fs1", "laptop", "network", False, "bad password", None, None)),
    (refused(Status="0xc0000234", SubStatus="0x0", IpAddress="-"),
     (None, "fs1", "laptop", "network", False, "locked", None, None)),
    (Event(4648, **BOB, TargetServerName="DB.corp.example", IpAddress="10.0.0.20"),
     (None, "db", "fs1", "explicit", None, None, None, None)),
    (Event(4648, **BOB, TargetServerName="localhost", IpAddress="10.0.0.9"),
     ("10.0.0.9", "fs1", "fs1", "explicit", None, None, None, None)),
    (Event(4768, True, **BOB, Status="0x6", ServiceName="krbtgt", IpAddress="::1", TicketEncryptionType="0xFFFFFFFF"),
     (None, "fs1", None, "kerberos", False, "unknown user", "krbtgt", None)),
    (Event(4769, TargetUserName="bob@CORP.EXAMPLE", Status="0x0", ServiceName="sql", IpAddress="::ffff:10.0.0.9",
           TicketEncryptionType="0x17"), ("10.0.0.9", "fs1", None, "ticket", True, None, "sql", "rc4-hmac")),
    (Event(4771, TargetUserName="bob", Status="0x18", IpAddress="fe80::1%4"),
     ("fe80::1", "fs1", None, "kerberos", False, "bad password", None, None)),
    (Event(4776, TargetUserName="bob", Status="0x0", Workstation="\\\\PC"),
     (None, "fs1", "pc", "ntlm", True, None, None, None)),
]  # fmt: skip
ACTION_FIELDS = ["user", "robot", "act", "target", "detail", "denied"]
ACTIONS = [
    (Event(4720, **NEW), ("ann", False, "account made", "temp", f"{DOMAIN}-1500", False)),
    (joined(4732, "Administratoren", "S-1-5-32-544"), ("ann", False, "privilege", "temp", "Administratoren", False)),
    (joined(4732, "Users", "S-1-5-32-545", f"{DOMAIN}-7"), ("ann", False, None, f"{DOMAIN}-7", "Users", False)),
    (joined(4728, "Domain Admins", "CORP\\Domain Admins", "CORP\\Cy"),
     ("ann", False, "privilege", "cy", "Domain Admins", False)),
    (joined(4756, "Chefs", f"{DOMAIN}-519", f"{DOMAIN}-8", "CN=Di,DC=corp"),
     ("ann", False, "privilege", "di", "Chefs", False)),
    (Event(4724, **NEW), ("ann", False, "key", "temp", None, False)),
    (Event(4726, **NEW), ("ann", False, "deleting", "temp", None, False)),
    (Event(4697, SubjectUserSid="S-1-5-18", SubjectUserName="FS1$", ServiceName="Up", ServiceFileName="c:\\u.exe"),
     ("fs1$", True, "service", "Up", "c:\\u.exe", False)),
    (Event(7045, ServiceName="Up", ImagePath="c:\\u.exe"), (None, False, "service", "Up", "c:\\u.exe", False)),
    (Event(4698, **SUBJECT, TaskName="\\Up", TaskContent=TASK),
     ("ann", False, "service", "\\Up", "cmd /c a > b", False)),
    (Event(1102, **SUBJECT), ("ann", False, "log cleared", "Security", None, False)),
    (Event(1100), (None, False, "log closed", None, None, False)),
    (Event(4719, **SUBJECT, AuditPolicyChanges="%%8448, %%8451"), ("ann", False, "logging off", None, None, False)),
    (Event(4719, **SUBJECT, AuditPolicyChanges="%%8449"), ("ann", False, None, None, None, False)),
    (Event(4738, **NEW, OldUacValue="0x10", NewUacValue="0x10010"),
     ("ann", False, "account changed", "temp", None, False)),
    (Event(4738, **NEW, SidHistory=f"{DOMAIN}-512"), ("ann", False, "privilege", "temp", None, False)),
    (Event(4781, **SUBJECT, OldTargetUserName="PC$", NewTargetUserName="DC"),
     ("ann", False, "account changed", "pc$", "DC", False)),
    (Event(5136, **SUBJECT, ObjectDN="DC=corp", ObjectClass="domainDNS", OperationType="%%14674",
           AttributeLDAPDisplayName="nTSecurityDescriptor"),
     ("ann", False, "permissions", "the domain", "nTSecurityDescriptor", False)),
    (Event(4798, **NEW), ("ann", False, "listing", "temp", None, False)),
    (Event(4799, **NEW), ("ann", False, "listing", "temp", None, False)),
    (Event(4663, **SUBJECT, ObjectType="File", ObjectName="c:\\a", AccessMask="0x10000"),
     ("ann", False, "deleting", "c:\\a", None, False)),
    (Event(4660, **SUBJECT), ("ann", False, "deleting", None, None, False)),
    (shared("Pay", "0x120089", failed=True), ("ann", False, "reading", "Pay\\a.txt", None, True)),
    (shared("IPC$", "0x12019f"), ("ann", False, None, "IPC$\\a.txt", None, False)),
]  # fmt: skip
UNUSED = [Event(4634, **BOB), Event(1102, provider="Some Program"), Event(4768, True, **BOB, Status="0x19")]
EVERY = [*(event for event, _ in LOGONS + ACTIONS), *UNUSED]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(content):
        (path := tmp_path_factory.mktemp("windows") / "export").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return path

    return save


@pytest.mark.parametrize("form", FORMS + forms.OTHER_TOOLS)
def test_every_event_in_every_form(saved, form):
    logons, actions, account = read(saved(form(EVERY)))
    assert account.rows == {"windows_logon": len(LOGONS), "windows_action": len(ACTIONS), "windows_other": len(UNUSED)}
    assert not account.all_warnings and set(logons["user"]) == {"bob"} and logons["realm"][0] == "corp"
    assert logons["ts"][0] == (forms.START.timestamp() + 1) * 1e6
    assert actions.select(ACTION_FIELDS).rows() == [row for _, row in ACTIONS]
    expected = pl.DataFrame([row for _, row in LOGONS], LOGON_FIELDS, orient="row")
    if form is forms.viewer_csv:
        # It has no record numbers, and does not name the machine.
        assert logons["destination"].drop_nulls().to_list() == ["db"]
        expected = expected.drop("destination", "workstation")
    else:
        assert logons["uid"][0] == "fs1:security:1"
    assert logons.select(expected.columns).rows() == expected.rows()


@pytest.mark.parametrize("form", FORMS)
def test_guessing_is_found_in_packed_utf_16(saved, form):
    text = form([refused()] * 200).lstrip("\ufeff")
    (finding,) = hunt(saved(gzip.compress(text.encode("utf-16")))).findings
    assert (finding.source, finding.count) == ("10.0.0.9", 200)


@pytest.mark.parametrize("change", [(",", ", "), (",4625,", ",4625.0,"), ("Account Name", "Account\xa0Name")])
def test_a_csv_that_was_saved_again(saved, change):
    text = forms.viewer_csv([refused()] * 3)
    assert read(saved(text.replace(*change)))[0].equals(read(saved(text))[0])


def test_rows_of_empty_quoted_cells_are_no_rows(saved):
    logons, _, account = read(saved(forms.win_event([refused()] * 3).replace('AM"\r\n', 'AM"\r\n,"",""\r\n')))
    assert (len(logons), account.skipped) == (3, 0)


def test_winlogbeat_in_german_with_its_mask_as_a_list(saved):
    record = json.loads(forms.winlogbeat([shared("Pay", "0x1", failed=True)]))
    record["winlog"]["keywords"] = ["Überwachung gescheitert"]
    record["winlog"]["event_data"]["AccessMask"] = ["0x80", "0x1"]
    actions = read(saved(json.dumps(record | {"event": {"outcome": "failure"}})))[1]
    assert actions.select("act", "denied").rows() == [("reading", True)]


@pytest.mark.parametrize("size", [700, 2**20])
def test_splunks_classic_text_with_no_export_around_it(saved, monkeypatch, size):
    monkeypatch.setattr(files, "BLOCK_SIZE", size)
    head = "03/04/2025 09:00:0{0} PM\r\nLogName=Security\r\nEventCode=4625\r\nComputerName=FS1\r\nRecordNumber={0}\r\n"
    text = "".join(f"{head.format(n)}Message={refused(TargetUserName=f'user{n}').message}\r\n" for n in range(5))
    logons, _, account = read(saved(text))
    assert logons["user"].to_list() == [f"user{n}" for n in range(5)] and not account.all_warnings
    assert logons["ts"][0] == datetime(2025, 3, 4, 21, tzinfo=UTC).timestamp() * 1e6


def test_a_failed_kerberos_logon_has_its_realm(saved):
    event = Event(4771, TargetUserName="bob", Status="0x18", ServiceName="krbtgt/CORP.EXAMPLE")
    assert read(saved(forms.wevtutil([event])))[0]["realm"].to_list() == ["corp.example"]


BLANK = bytes(2**16)


@pytest.mark.parametrize(
    ("arranged", "events", "told"),
    [
        (lambda a, b, c: [a, b, c, BLANK, b"x" * 2**16], 30, None),
        (lambda a, b, c: [c, a, b], 30, None),
        (lambda a, b, c: [a, BLANK, c], 20, "10 or more events are lost"),
        (lambda a, b, c: [a, c, BLANK], 20, "10 or more events are lost"),
        (lambda a, b, c: [a, b, BLANK], 20, "10 or more events are lost"),
        (lambda a, b, c: [a, b], 20, "10 or more events are lost"),
        (lambda a, b, c: [BLANK, b, c], 20, "events may be lost"),
        (lambda a, b, c: [a, b[:512] + BLANK[512:], c], 20, "10 or more events are lost"),
        (lambda a, b, c: [a, b.replace(b"B\0o\0b", b"B\0x\0b"), c], 30, "damaged"),
    ],
    ids=["spare", "wrapped", "blank", "missing", "blank last", "cut", "blank first", "no records", "changed"],
)
def test_an_event_log_tells_of_its_losses(saved, arranged, events, told):
    chunks = arranged(*forms.evtx_chunks([refused()] * 30))
    logons, _, account = read(saved(b"".join([forms.evtx_header(3, 30), *chunks])))
    assert len(logons) == events
    assert [told in each for each in account.all_warnings] == [True] if told else not account.all_warnings


def test_exports_that_overlap_count_once(saved):
    summary = hunt([saved(form([refused()] * 30)) for form in FORMS[:-1]]).summary
    assert (summary.records, summary.duplicates) == (30, 180)


@pytest.mark.parametrize(
    ("form", "hours"),
    [
        (forms.nxlog, -1),
        (forms.win_event, -1),
        (forms.wevtutil, 0),
        (forms.evtxecmd_csv, 0),
        (forms.evtxecmd_full, 0),
        (forms.powershell_5, 0),
        (forms.splunk_classic, 0),
    ],
)
def test_only_times_with_no_offset_are_local(saved, form, hours):
    logons = read(saved(form([refused()])), timezone="Europe/Paris")[0]
    assert logons["ts"][0] == (forms.START.timestamp() + 1 + 3600 * hours) * 1e6


PIECES = [
    "\r\n", "\n", "\r", "\t", '"', ",", "x", "é", "\x02", "&", "</Event>", "<Event>", "<!DOCTYPE a>",
    "\nEventCode=1102", '"},{"@Name":"IpAddress","#text":"6.6.6.6',
    "\r\n\tSource Network Address:\t6.6.6.6", "\r\nLogon Type:\t10", "\r\n\tWorkstation Name:\tBOSS",
    "\r\n\tSub Status:\t0xC0000234", "\r\nAccount For Which Logon Failed:\r\n\tAccount Name:\tboss",
    '"\r\nAudit Success,3/17/2025 9:00:00 AM,Microsoft-Windows-Eventlog,1102,Log clear,"',
]  # fmt: skip
TYPED = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@pytest.mark.parametrize(
    "some_forms",
    [[forms.wevtutil, forms.win_event, forms.viewer_csv],
     pytest.param([forms.splunk_classic, forms.splunk_xml, forms.evtxecmd_csv, forms.evtxecmd_full, forms.dump_xml],
                  marks=pytest.mark.slow)],
)  # fmt: skip
@given(st.data(), TYPED, TYPED)
def test_typed_names_forge_nothing(saved, some_forms, drawn, user, workstation):
    form = drawn.draw(st.sampled_from(some_forms))
    event = refused(TargetUserName="eve" + user, WorkstationName="pc" + workstation)
    logons, actions, account = read(saved(form([event, refused()])))
    assert logons.select("source", "method", "success").rows() == [("10.0.0.9", "network", False)] * 2
    assert logons["user"][0].startswith("eve") and (logons["workstation"][0] or "pc").startswith("pc")
    assert logons["reason"][0] == "bad password" and actions.is_empty() and not account.skipped


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("a&amp;lt;&quot;b&apos;", "a&lt;\"b'"),
        ("a&#65;&#x42;", "aAB"),
        ("<![CDATA[a>b<c&amp;]]>", "a>b<c&amp;"),
        ("a<!-- >x< -->b", "ab"),
        ("a>b UserID='x' Time=\"y\"", "a>b UserID='x' Time=\"y\""),
        ("a\r\nb\rc", "a\nb\nc"),
        ("\ufdd00", "\ufdd00"),
        ("Time='a'", "Time='a'"),
    ],
)
@pytest.mark.parametrize("name", ["ServiceName", "Service>Name"])
def test_xml_values_mean_what_the_standard_says_among_like_events(saved, written, meant, name):
    events = [Event(7045, ServiceName=f"s{n}", ImagePath=f"path{n}", **{name + "2": "x"}) for n in range(3)]
    _, actions, account = read(saved(forms.wevtutil(events).replace("s1<", written + "<")))
    assert actions.select("target", "detail").rows() == [("s0", "path0"), (meant, "path1"), ("s2", "path2")]
    assert not account.skipped


@settings(max_examples=12)
@given(st.sampled_from([forms.wevtutil, forms.viewer_xml, forms.win_event]), st.integers(700, 3000))
def test_where_blocks_end_changes_nothing(saved, form, size):
    path = saved(form([refused(TargetUserName=f"user{n}") for n in range(8)]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK_SIZE", size)
        assert read(path)[0]["user"].to_list() == [f"user{n}" for n in range(8)]


@given(st.sampled_from([forms.wevtutil, forms.win_event]), st.integers(600, 2000), st.integers(0, 300), TYPED)
def test_damage_is_told_or_loses_nothing_before_it(saved, form, at, length, noise):
    text = form([refused()] * 6)
    with suppress(InputError):
        logons, _, account = read(saved(text[: at + 400] + noise + text[at + 400 + length :]))
        assert logons["uid"][0] == "fs1:security:1"
        # A cut from one event's middle to the next's may leave one whole event.
        assert len(logons) >= 5 or account.warnings


@pytest.mark.parametrize("form", [forms.viewer_xml, forms.win_event])
def test_a_cut_off_export_says_so(saved, form):
    logons, _, account = read(saved(form([refused()] * 3)[:-150]))
    assert (len(logons), account.skipped) == (2, 1)


@pytest.mark.parametrize("root", ["Events", "other"])
def test_a_doctype_is_refused(saved, root):
    text = f'<?xml version="1.0"?>\n<!DOCTYPE {root} [<!ENTITY a "boss">]>\n<Events>{forms.wevtutil([refused()])}'
    with pytest.raises(InputError, match="DOCTYPE"):
        hunt(saved(text.replace("Bob", "&a;")))


def test_messages_in_another_language_name_the_cure(saved):
    text = forms.win_event([refused()] * 20).replace(":\t", "e:\t")
    with pytest.raises(InputError, match=r"English.*EVTX or XML"):
        hunt(saved(text))


@pytest.mark.parametrize("form", [forms.nxlog, forms.winlogbeat, forms.viewer_xml, forms.win_event, forms.viewer_csv])
@pytest.mark.slow
def test_watch_follows_a_growing_export(tmp_path, form):
    (logs := tmp_path / "logs").mkdir()
    output = tmp_path / "found.jsonl"
    for count in (2, 200):
        (logs / "security").write_bytes(form([refused()] * count).removesuffix("</Events>").encode())
        run_watch(logs, output, tmp_path / "state")
    assert pl.read_ndjson(output).select("source", "count").rows() == [("10.0.0.9", 200)]


def test_real_event_logs(data):
    guessing = hunt(data / "identity" / "smb-password-guessing-security.evtx")
    assert guessing.summary.rows_by_log == {"windows_logon": 3561}
    assert guessing.findings[0].source == "192.168.198.149"
    logons, actions, _ = read(data / "identity" / "password-spray.evtx")
    assert logons["user"].n_unique() == 41 and actions["act"].to_list() == ["log cleared"]
    _, actions, account = read(data / "identity" / "ordinary-security.evtx")
    assert (actions["act"] == "log closed").sum() == 36 and account.rows.total() == 2261 and not account.all_warnings


def test_a_packed_or_damaged_event_log(data, saved):
    content = (data / "identity" / "smb-password-guessing-security.evtx").read_bytes()
    assert len(read(saved(gzip.compress(content, 1)))[0]) == 3561
    for damaged in (content[:1_000_000], content[:69_632] + b"x" * 600 + content[70_232:]):
        logons, _, account = read(saved(damaged))
        assert 1000 < len(logons) < 3561 and "damaged" in account.warnings[0]


def test_a_companys_xml(data):
    logons, _, account = read(*(data / "enterprise" / "logs").glob("*/*.xml.gz"))
    sprayed = logons.filter(pl.col("source") == "10.10.1.99", ~pl.col("success"))
    assert sprayed["user"].n_unique() == 3 and not account.all_warnings
