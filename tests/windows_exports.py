"""Writes the same Windows events in each form that users export them in."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta
from xml.sax.saxutils import escape

START = datetime(2025, 3, 17, 9, tzinfo=UTC)
DOMAIN = "S-1-5-21-11-22-33"
SUBJECT = {"SubjectUserSid": f"{DOMAIN}-1104", "SubjectUserName": "Ann", "SubjectDomainName": "CORP"}
PROVIDERS = {**dict.fromkeys([104, 1100, 1102], "Microsoft-Windows-Eventlog"), 7045: "Service Control Manager"}

# Each message's labels, in Windows' order. A bar starts a line with a tab, and a slash starts a section.
_BY = "/Subject:|Security ID:{SubjectUserSid}|Account Name:{SubjectUserName}|Account Domain:{SubjectDomainName}"
_WHO = "|Security ID:{TargetSid}|Account Name:{TargetUserName}|Account Domain:{TargetDomainName}"
_FROM = "/Network Information:|Workstation Name:{WorkstationName}|Source Network Address:{IpAddress}|Source Port:0"
_ASKED = "/Service Information:|Service Name:{ServiceName}/Network Information:|Client Address:{IpAddress}"
_GROUP = "/Group:|Security ID:{TargetSid}|Group Name:{TargetUserName}"
_JOINED = _BY + "/Member:|Security ID:{MemberSid}|Account Name:{MemberName}" + _GROUP
_MASK = "/Access Request Information:|Access Mask:{AccessMask}"
MESSAGES = {
    1102: _BY.replace("Account Domain", "Domain Name"),
    4624: _BY + "/Logon Information:|Logon Type:{LogonType}/New Logon:" + _WHO + _FROM,
    4625: _BY + "/Logon Type:{LogonType}/Account For Which Logon Failed:" + _WHO
    + "/Failure Information:|Status:{Status}|Sub Status:{SubStatus}" + _FROM,
    4648: _BY + "/Account Whose Credentials Were Used:" + _WHO
    + "/Target Server:|Target Server Name:{TargetServerName}/Network Information:|Network Address:{IpAddress}",
    4660: _BY,
    4663: _BY + "/Object:|Object Type:{ObjectType}|Object Name:{ObjectName}" + _MASK,
    4697: _BY + "/Service Information:|Service Name:{ServiceName}|Service File Name:{ServiceFileName}",
    4698: _BY + "/Task Information:|Task Name:{TaskName}|Task Content:{TaskContent}",
    4719: _BY + "/Audit Policy Change:|Changes:{AuditPolicyChanges}",
    4720: _BY + "/New Account:" + _WHO,
    **dict.fromkeys([4724, 4726], _BY + "/Target Account:" + _WHO),
    **dict.fromkeys([4728, 4732, 4756], _JOINED),
    4768: "/Account Information:|Account Name:{TargetUserName}|Supplied Realm Name:{TargetDomainName}" + _ASKED
    + "/Additional Information:|Result Code:{Status}|Ticket Encryption Type:{TicketEncryptionType}",
    4769: "/Account Information:" + _WHO + _ASKED
    + "/Additional Information:|Ticket Encryption Type:{TicketEncryptionType}|Failure Code:{Status}",
    4771: "/Account Information:|Account Name:{TargetUserName}" + _ASKED + "|Failure Code:{Status}",
    4776: "/Logon Account:{TargetUserName}/Source Workstation:{Workstation}/Error Code:{Status}",
    4798: _BY + "/User:" + _WHO,
    4799: _BY + _GROUP,
    5145: _BY + "/Network Information:|Object Type:File|Source Address:{IpAddress}"
    "/Share Information:|Share Name:{ShareName}|Relative Target Name:{RelativeTargetName}" + _MASK,
    7045: "/Service Name:{ServiceName}/Service File Name:{ImagePath}",
}  # fmt: skip


class Dashes(dict):
    def __missing__(self, key):
        return "-"


class Event:
    def __init__(self, number, failed=False, provider=None, **data):
        self.id, self.failed, self.data = number, failed or number in (4625, 4771), data
        self.provider = provider or PROVIDERS.get(number, "Microsoft-Windows-Security-Auditing")
        self.keywords = 0x8010 << 48 if self.failed else 0x8020 << 48
        self.outcome = "Failure" if self.failed else "Success"

    @property
    def message(self):
        form = MESSAGES.get(self.id, "").replace(":{", ":\t\t{").replace("|", "\r\n\t").replace("/", "\r\n\r\n")
        return 'Something "happened", once.' + form.format_map(Dashes(self.data))


def numbered(events):
    return ((n, START + timedelta(seconds=n, microseconds=123456), event) for n, event in enumerate(events, 1))


def wevtutil(events, gap=""):
    def one(n, time, event):
        data = "".join(f"<Data Name='{k}'>{escape(v)}</Data>{gap}" for k, v in event.data.items())
        data = f"<EventData>{data}</EventData>"
        if event.id == 1102:
            data = "".join(f"<{k}>{v}</{k}>" for k, v in event.data.items())
            data = f"<UserData><LogFileCleared xmlns='urn:eventlog'>{data}</LogFileCleared></UserData>"
        return (
            f"<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'>{gap}<System>"
            f"<Provider Name='{event.provider}'/><EventID>{event.id}</EventID><Keywords>{event.keywords:#x}</Keywords>"
            f"<TimeCreated SystemTime='{time:%Y-%m-%dT%H:%M:%S.%f}700Z'/><EventRecordID>{n}</EventRecordID>"
            f"<Computer>FS1.corp.example</Computer></System>{data}</Event>{gap}"
        )

    return "".join(one(*each) for each in numbered(events))


def viewer_xml(events):
    return f'<?xml version="1.0" encoding="utf-8" standalone="yes"?>\r\n<Events>{wevtutil(events, chr(10))}</Events>'


def _lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def _beat(time, event):
    shared = {"event_id": event.id, "computer_name": "FS1.corp.example", "keywords": [f"Audit {event.outcome}"]}
    shared["user_data" if event.id == 1102 else "event_data"] = dict(event.data)
    return {"@timestamp": f"{time:%Y-%m-%dT%H:%M:%S}.123Z", "message": event.message}, shared


def old_winlogbeat(events):
    parts = ((n, event, *_beat(time, event)) for n, time, event in numbered(events))
    return _lines(top | own | {"record_number": str(n), "source_name": event.provider} for n, event, top, own in parts)


def winlogbeat(events):
    def one(n, time, event):
        top, own = _beat(time, event)
        moved = {"IpAddress": "ip", "WorkstationName": "domain"}
        source = {new: own["event_data"].pop(old) for old, new in moved.items() if old in event.data}
        return top | {"winlog": own | {"record_id": n, "provider_name": event.provider}, "source": source}

    return _lines(one(*each) for each in numbered(events))


def nxlog(events):
    return _lines(
        {"EventTime": f"{time:%Y-%m-%d %H:%M:%S}", "Hostname": "FS1.corp.example", "Keywords": event.keywords - 2**64,
         "EventID": event.id, "SourceName": event.provider, "RecordNumber": n, "Message": event.message}
        | ({} if event.id == 1102 else event.data)
        for n, time, event in numbered(events)
    )  # fmt: skip


def _table(title, header, rows, quoting=csv.QUOTE_ALL):
    csv.writer(text := io.StringIO(), quoting=quoting).writerows([header.split(","), *rows])
    return title + text.getvalue()


def _american(time):
    return f"{time.month}/{time.day}/{time:%Y %I:%M:%S %p}"


def win_event(events):
    rows = (
        [e.message, e.id, 0, e.keywords - 2**64, n, e.provider, "FS1.corp.example", "", _american(time)]
        for n, time, e in numbered(events)
    )
    header = "Message,Id,Level,Keywords,RecordId,ProviderName,MachineName,UserId,TimeCreated"
    return _table("#TYPE System.Diagnostics.Eventing.Reader.EventLogRecord\r\n", header, rows)


def event_log(events):
    rows = (
        [e.id, "FS1.corp.example", n, f"{e.outcome}Audit", e.message, e.provider, _american(time)]
        for n, time, e in numbered(events)
    )
    return _table("", "EventID,MachineName,Index,EntryType,Message,Source,TimeGenerated", rows)


def viewer_csv(events):
    rows = ([f"Audit {e.outcome}", _american(t), e.provider, e.id, "Logon", e.message] for _, t, e in numbered(events))
    return _table("\ufeff", "Keywords,Date and Time,Source,Event ID,Task Category", rows, csv.QUOTE_MINIMAL)


FORMS = [wevtutil, viewer_xml, old_winlogbeat, winlogbeat, nxlog, win_event, event_log, viewer_csv]
