"""What each way of exporting Windows events calls their fields."""

from outwood.formats.batches import Vocabulary

# In order: EVTX and XML, Winlogbeat since version 7, Winlogbeat before it, NXLog, PowerShell and Event Viewer.
SYSTEM = {
    "EventID": ("Event.System.EventID", "winlog.event_id", "event_id", "EventID", "Id"),
    "Time": (
        "Event.System.TimeCreated_attributes.SystemTime", "@timestamp", "EventTime", "TimeCreated", "TimeGenerated",
        "Date and Time",
    ),
    "Computer": ("Event.System.Computer", "winlog.computer_name", "computer_name", "Hostname", "MachineName"),
    "Provider": (
        "Event.System.Provider_attributes.Name", "winlog.provider_name", "source_name", "SourceName", "ProviderName",
        "Source",
    ),
    "Record": ("Event.System.EventRecordID", "winlog.record_id", "record_number", "RecordNumber", "RecordId", "Index"),
    "Keywords": ("Event.System.Keywords", "winlog.keywords", "keywords", "Keywords", "EventType", "EntryType", "Level"),
    "UserID": ("Event.System.Security_attributes.UserID", "winlog.user.identifier", "user.identifier", "UserID"),
    "Message": ("Message",),
}  # fmt: skip
SUBJECT = ("SubjectUserSid", "SubjectUserName", "SubjectDomainName")
DATA = (
    *SUBJECT, "TargetUserName", "TargetDomainName", "TargetSid", "LogonType", "Status", "SubStatus", "IpAddress",
    "WorkstationName", "Workstation", "TargetServerName", "ServiceName", "TicketEncryptionType", "MemberName",
    "MemberSid", "ServiceFileName", "ImagePath", "TaskName", "TaskContent", "AuditPolicyChanges", "ObjectType",
    "ObjectName", "ShareName", "RelativeTargetName", "AccessMask",
)  # fmt: skip
# Winlogbeat's security module moves these.
MOVED = {"IpAddress": ("source.ip",), "WorkstationName": ("source.domain",)}
OF_CLEARING = ("Event.UserData.LogFileCleared.", "winlog.user_data.", "user_data.")


def _spellings(name: str) -> tuple[str, ...]:
    places = ("Event.EventData.", "winlog.event_data.", "event_data.", "", *(OF_CLEARING if name in SUBJECT else ()))
    return (*(place + name for place in places), *MOVED.get(name, ()))


VOCABULARY = Vocabulary(
    SYSTEM | {name: _spellings(name) for name in DATA} | {"Cleared": [f"{place}Channel" for place in OF_CLEARING]}, {}
)
