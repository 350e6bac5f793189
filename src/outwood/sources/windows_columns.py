"""What each way of exporting Windows events calls their fields.

Each has a vocabulary of its own, because every key that is looked for slows the parsing of JSON.
"""

from outwood.formats.batches import Vocabulary

SYSTEM = ("EventID", "Time", "Computer", "Provider", "Record", "Keywords", "UserID", "Message")
SUBJECT = ("SubjectUserSid", "SubjectUserName", "SubjectDomainName")
DATA = (
    *SUBJECT, "TargetUserName", "TargetDomainName", "TargetSid", "LogonType", "Status", "SubStatus", "IpAddress",
    "WorkstationName", "Workstation", "TargetServerName", "ServiceName", "TicketEncryptionType", "MemberName",
    "MemberSid", "ServiceFileName", "ImagePath", "TaskName", "TaskContent", "AuditPolicyChanges", "ObjectType",
    "ObjectName", "ShareName", "RelativeTargetName", "AccessMask",
)  # fmt: skip
# Winlogbeat's security module moves these, and its early releases move a logon's account too.
MOVED = {"IpAddress": "source.ip", "WorkstationName": "source.domain", "User": "user.name", "Domain": "user.domain"}
COLUMNS = (*SYSTEM, *DATA, "Cleared", "User", "Domain")


def _vocabulary(system: list[str], data: str, clearing: str = "", **others: str) -> Vocabulary:
    """`system` is in the order of `SYSTEM`, with bars between spellings. `data` and `clearing` start fields' names."""
    spellings = {name: given.split("|") for name, given in zip(SYSTEM, system, strict=True)}
    spellings |= {name: [data + name] for name in DATA}
    if clearing:
        spellings |= {name: [data + name, clearing + name] for name in SUBJECT} | {"Cleared": [clearing + "Channel"]}
    return Vocabulary(spellings | {name: [*spellings.get(name, ()), other] for name, other in others.items()}, {})


_OF_XML = (
    "EventID", "TimeCreated_attributes.SystemTime", "Computer", "Provider_attributes.Name", "EventRecordID", "Keywords",
    "Security_attributes.UserID",
)  # fmt: skip
EVENT_LOG = _vocabulary(
    [*(f"Event.System.{name}" for name in _OF_XML), "Event.RenderingInfo.Message"],
    "Event.EventData.",
    "Event.UserData.LogFileCleared.",
)
WINLOGBEAT = _vocabulary(
    ["winlog.event_id", "@timestamp", "winlog.computer_name", "winlog.provider_name", "winlog.record_id",
     "winlog.keywords", "winlog.user.identifier", "message"],
    "winlog.event_data.", "winlog.user_data.", **MOVED,
)  # fmt: skip
OLD_WINLOGBEAT = _vocabulary(
    ["event_id", "@timestamp", "computer_name", "source_name", "record_number", "keywords", "user.identifier",
     "message"],
    "event_data.", "user_data.",
)  # fmt: skip
NXLOG = _vocabulary(
    ["EventID", "EventTime", "Hostname", "SourceName", "RecordNumber", "Keywords|EventType", "UserID", "Message"], ""
)
# Get-WinEvent, Get-EventLog and Event Viewer.
CSV = _vocabulary(
    ["EventID|Id|Event ID", "TimeCreated|TimeGenerated|Date and Time", "MachineName", "ProviderName|Source",
     "RecordId|Index", "Keywords|EntryType", "UserId", "Message"],
    "",
)  # fmt: skip
