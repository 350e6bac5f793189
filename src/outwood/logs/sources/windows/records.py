"""Turns Windows' records into Outwood's events, once an export's columns have their common names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

from outwood.common.large_tables import by_distinct
from outwood.common.units import MICROSECONDS
from outwood.logs.entities.spellings import short_name
from outwood.logs.events.kind import Events
from outwood.logs.events.logon import LOGON
from outwood.logs.events.process import PROCESS
from outwood.logs.formats.batches import LINE, Batch
from outwood.logs.formats.values import COUNT, text_of
from outwood.logs.mapping.source import Reading, Rows, Source
from outwood.logs.sources.windows import accounts, auditing, directory, logons, messages, processes, services, shares
from outwood.logs.sources.windows.families import Family
from outwood.logs.sources.windows.values import COMPUTER, EVENT, MASK

SYSTEM = ("EventID", "Time", "Computer", "Provider", "Record", "Keywords", "UserID", "Message")
SUBJECT = ("SubjectUserSid", "SubjectUserName", "SubjectDomainName")
DATA = (
    *SUBJECT, "TargetUserName", "TargetDomainName", "TargetSid", "LogonType", "Status", "SubStatus", "IpAddress",
    "WorkstationName", "Workstation", "TargetServerName", "ServiceName", "TicketEncryptionType", "MemberName",
    "MemberSid", "ServiceFileName", "ImagePath", "TaskName", "TaskContent", "AuditPolicyChanges", "ObjectType",
    "ObjectName", "ShareName", "RelativeTargetName", "AccessMask", "TargetUserSid", "SubjectLogonId", "TargetLogonId",
    "LogonProcessName", "PreAuthType", "TicketOptions", "Properties", "OldUacValue", "NewUacValue", "SidHistory",
    "AllowedToDelegateTo", "ServicePrincipalNames", "PrivilegeList", "AccessGranted", "OldTargetUserName",
    "NewTargetUserName", "ObjectDN", "ObjectClass", "AttributeLDAPDisplayName", "AttributeValue", "OperationType",
    "TaskContentNew", "SubcategoryGuid", "CallerProcessName", "ShareLocalPath", "OldSD", "NewSD", "Requester",
    "Attributes", "KeyLength", "ProcessName", "param3", "param4",
)  # fmt: skip
COLUMNS = (*SYSTEM, *DATA, "Cleared", "User", "Domain", "Outcome", "Payload")
# An event may be in several, as a service is that was installed from another machine.
FAMILIES = (
    logons.LOGONS, accounts.ACCOUNTS, auditing.LOGS, directory.CHANGES_TO_IT, services.INSTALLS, shares.FILES,
    directory.CALLS_TO_IT, services.REMOTE_INSTALLS, shares.PIPES, shares.ADMIN_SHARES,
)  # fmt: skip
USED = sorted({event for family in FAMILIES for event in family.ids})
# An id means something only with its provider. Any program may write an event 104 or 1102 of its own.
AUDITING, EVENT_LOG, SERVICES = "security auditing", "eventlog", "service control manager"
PROVIDERS = {104: EVENT_LOG, 1100: EVENT_LOG, 1102: EVENT_LOG, 7040: SERVICES, 7045: SERVICES}
OF_THE_SYSTEM_LOG = [104, 7040, 7045]
# These tell enough with no fields at all, or are mostly of no use.
BARE = [104, 1100, 1102, 7040]
NO_FIELDS = "the event has no fields, and no message in English; export the log as EVTX or XML"

# Splunk gives the name that is shown, "Microsoft Windows security auditing."
_PROVIDER = (
    pl.col("Provider")
    .str.to_lowercase()
    .str.replace_all("-", " ")
    .str.strip_chars(" .\t\xa0")
    .str.strip_prefix("microsoft windows ")
)
_EXPECTED = EVENT.replace_strict(PROVIDERS, default=AUDITING)
_IS_USED = EVENT.is_in(USED) & (_EXPECTED == pl.col("provider")).fill_null(True)
_HAS_FIELDS = pl.any_horizontal(
    pl.col(*SUBJECT[:2], "TargetUserName", "ServiceName", "Status", "LogonType", "Requester", "param3").is_not_null()
)
_CHANNEL = pl.when(EVENT.is_in(OF_THE_SYSTEM_LOG)).then(pl.lit("system")).otherwise(pl.lit("security"))
_UID = pl.concat_str(COMPUTER, _CHANNEL, "Record", separator=":")


class WindowsExport(Source):
    """Its vocabulary has some of `COLUMNS`. Values are not trimmed as other sources' are: NA may name a domain."""

    def split(self, batch: Batch, reading: Reading) -> Iterator[Rows]:
        rows = pl.DataFrame([batch.rows[LINE], *(text_of(batch.rows, name) for name in ("EventID", "Provider"))])
        ids = rows["EventID"].cast(pl.Int64, strict=False)
        rows = rows.with_columns(id=COUNT.patient(rows["EventID"]) if ids.has_nulls() else ids)
        reading.tally.reject(rows.filter(EVENT.is_null())[LINE], "the event id is missing or is no number")
        rows = rows.hstack(by_distinct(rows.select("Provider"), provider=_PROVIDER, **processes.WRITERS))
        used = rows.select(_IS_USED).to_series()
        has_image = pl.any_horizontal(
            False, *(batch.rows[n].is_not_null() for n in processes.IMAGES if n in batch.rows)
        )
        of_processes = (
            rows.with_columns(has_image=has_image, key=text_of(batch.rows, "TargetObject"))
            .select(processes.IS_USED)
            .to_series()
        )
        if of_processes.any():
            yield from self._processes(batch.rows.with_columns(rows["id"]).filter(of_processes), reading)
        unused, given = rows.select(LINE).filter(~used & ~of_processes), batch.rows.filter(used)
        rows = rows.select(LINE, EVENT).filter(used)
        if len(rows):
            rows = _with_fields(_with_payload(rows.hstack([text_of(given, name) for name in COLUMNS]), DATA), reading)
        if len(rows):
            times = _times(rows["Time"], reading, self.local_times)
            rows = rows.with_columns(_computers(rows), *by_distinct(rows.select("AccessMask"), mask=MASK), ts=times)
            rows = rows.with_columns(command=services.COMMAND)
            for completed in (services.with_installers, accounts.with_members, logons.with_sessions):
                rows = completed(rows, reading)
            left = rows.select("place", LINE)
            for events, own in _by_events(rows).items():
                log = "windows_logon" if events == LOGON else "windows_action"
                for how in ("semi", "anti"):
                    if len(part := own.join(left, "place", how, maintain_order="left")):
                        yield Rows(log, events, part.drop("place"), counted=how == "anti")
                left = left.join(own, "place", "anti")
            unused = pl.concat([unused, left.select(LINE)])
        if len(unused):
            yield Rows("windows_other", None, unused, unused="Windows events of kinds that are not used")

    def _processes(self, given: pl.DataFrame, reading: Reading) -> Iterator[Rows]:
        rows = (
            given.select(LINE, EVENT)
            .with_row_index("place")
            .hstack([text_of(given, name) for name in processes.COLUMNS])
        )
        rows = processes.with_messages_read(_with_payload(rows, (*processes.DATA, *processes.ACCOUNTS)))
        reading.tally.reject(rows.filter(~processes.HAS_FIELDS)[LINE], NO_FIELDS)
        if len(rows := rows.filter(processes.HAS_FIELDS)):
            rows = rows.with_columns(_computers(rows), ts=_times(rows["Time"], reading, self.local_times))
            yield Rows("windows_process", PROCESS, processes.as_processes(rows))
            yield from (Rows("", events, own, counted=True) for events, own in processes.as_traffic(rows))


def _computers(rows: pl.DataFrame) -> pl.Series:
    return by_distinct(rows.select("Computer"), computer=short_name(pl.col("Computer"))).to_series()


def _by_events(rows: pl.DataFrame) -> dict[Events, pl.DataFrame]:
    """In the log's order. A family costs nothing where its events are absent."""
    parts, present = defaultdict(list), set(rows["id"].unique())
    for family in FAMILIES:
        if not present.isdisjoint(family.ids):
            parts[family.events].append(_read(rows, family))
    return {events: pl.concat(own, how="diagonal").sort("place") for events, own in parts.items()}


def _read(rows: pl.DataFrame, family: Family) -> pl.DataFrame:
    own = rows.lazy().filter(EVENT.is_in(family.ids)).with_columns(uid=_UID, **family.fields).collect()
    return own.filter(family.kept).select("place", LINE, "ts", "uid", *family.fields)


def _with_payload(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """EvtxECmd writes an event's fields as JSON: a list of names and texts, or an object for a clearing."""
    if rows["Payload"].null_count() == len(rows):
        return rows
    keys = {name: name for name in names} | ({"Cleared": "Channel"} if "Cleared" in rows else {})
    named = set(rows["Payload"].str.extract_many([f'"{key}"' for key in keys.values()]).explode().unique())
    keys = {name: key for name, key in keys.items() if f'"{key}"' in named}
    pattern = r'"{}"(?:,\s*"#text")?:\s*("(?:[^"\\]|\\.)*")'
    found = {name: pl.col("Payload").str.extract(pattern.format(key)) for name, key in keys.items()}
    return rows.with_columns(pl.coalesce(name, text.str.json_path_match("$")) for name, text in found.items())


def _with_fields(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    # One line may hold many events.
    rows = rows.with_row_index("place")
    if len(worded := rows.filter(~_HAS_FIELDS)):
        rows = pl.concat([rows.filter(_HAS_FIELDS), messages.with_fields(worded)]).sort("place")
        known = _HAS_FIELDS | EVENT.is_in(BARE)
        reading.tally.reject(rows.filter(~known)[LINE], NO_FIELDS)
        rows = rows.filter(known)
    # Windows writes a dash for what it does not know.
    filled = [name for name in COLUMNS if name not in ("Message", "Payload") and rows[name].null_count() < len(rows)]
    text = pl.col(filled).str.strip_chars()
    return rows.with_columns(pl.when((text != "") & (text != "-")).then(text).name.keep())


def _times(text: pl.Series, reading: Reading, local: bool) -> pl.Series:
    """In whole seconds, which is all that some exports keep, so that an event is the same in each of them."""
    seconds = reading.clock.read_as_utc(text, local) // MICROSECONDS
    # A time that cannot be read goes on as it is, for the reader to report.
    return seconds.cast(pl.String).fill_null(text) if seconds.has_nulls() else seconds
