"""Processes, from Sysmon, the Security log's event 4688 and PowerShell's script blocks.

They are most of a busy log and share few fields with the rest, so they are read apart.
"""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from outwood.logs.events import process as acts
from outwood.logs.events.dns import DNS
from outwood.logs.events.flow import FLOW
from outwood.logs.events.kind import RETOLD_UID, Events
from outwood.logs.events.logon import PLACE
from outwood.logs.events.site import CALLER
from outwood.logs.formats.batches import LINE
from outwood.logs.mapping.fields import first
from outwood.logs.sources.windows.messages import first_value, last_value
from outwood.logs.sources.windows.values import COMPUTER, EVENT, account, number

STARTED, PIPELINE, SCRIPT_BLOCK = 4688, 4103, 4104
SYSMON = {
    1: acts.START, 3: acts.CONNECTION, 8: acts.THREAD, 10: acts.ACCESS, 11: acts.FILE, 13: acts.REGISTRY, 17: acts.PIPE,
    12: acts.REGISTRY, 20: acts.SUBSCRIPTION, 22: acts.LOOKUP,
}  # fmt: skip
DATA = (
    "ProcessId", "Image", "CommandLine", "User", "IntegrityLevel", "Hashes", "OriginalFileName", "ParentProcessId",
    "ParentImage", "ParentCommandLine", "SourceProcessId", "SourceImage", "SourceUser", "TargetImage", "GrantedAccess",
    "CallTrace", "StartModule", "TargetFilename", "TargetObject", "Details", "PipeName", "Initiated", "Protocol",
    "SourceIp", "SourcePort", "DestinationIp", "DestinationPort", "QueryName", "QueryStatus", "QueryResults",
    "NewProcessId", "NewProcessName", "ParentProcessName", "MandatoryLabel", "ScriptBlockText", "Path",
    "ContextInfo", "Destination",
)  # fmt: skip
IMAGES = ("Image", "SourceImage")
ACCOUNTS = ("SubjectUserName", "SubjectDomainName", "TargetUserName", "TargetDomainName")
COLUMNS = (*DATA, *ACCOUNTS, "Time", "Computer", "Provider", "Record", "Writer", "Pid", "Message", "Payload")
"""`Writer` is the id of the process that logged the event."""
# Where Winlogbeat's modules and Elastic's pipelines move these.
MOVED = {
    "Pid": "process.pid", "Image": "process.executable", "CommandLine": "process.command_line",
    "Hashes": "process.hash.sha256", "OriginalFileName": "process.pe.original_file_name",
    "ParentProcessId": "process.parent.pid", "ParentImage": "process.parent.executable",
    "ParentCommandLine": "process.parent.command_line", "TargetFilename": "file.path", "TargetObject": "registry.path",
    "PipeName": "file.name", "DestinationIp": "destination.ip", "DestinationPort": "destination.port",
    "SourceIp": "source.ip", "SourcePort": "source.port", "Protocol": "network.transport",
    "Initiated": "network.direction", "QueryName": "dns.question.name",
    "ScriptBlockText": "powershell.file.script_block_text",
}  # fmt: skip
# Event Viewer's CSV does not say which machine it is from.
UNNAMED = "unnamed"
# Keys are made and deleted all day. Only for these is that a change of setting.
SETTING_KEYS = r"(?i)\\Control\\(?:MiniNt|Lsa\\(?:RunAsPPL|LsaCfgFlags))$|\\DeviceGuard\\\w+$"
NO_SUCH_NAME = "9003"
_UNSIZED_FLOW = replace(FLOW, uses=())
# Sysmon gives neither the machine's address nor its resolver's.
_LOOKUP = replace(DNS, fields={**DNS.fields, "source": PLACE}, needed=("ts", "source"), uses=())
INTEGRITY = {"4096": "low", "8192": "medium", "8448": "medium", "12288": "high", "16384": "system"}

_PROVIDER, _MESSAGE = pl.col("Provider"), pl.col("Message")
WRITERS = {
    f"by_{name}": _PROVIDER.str.contains(f"(?i){word}")
    for name, word in (("sysmon", "sysmon"), ("auditing", "security.auditing"), ("powershell", "powershell"))
}
"""Columns that `IS_USED` reads."""
IS_USED = pl.any_horizontal(
    EVENT.is_in(list(SYSMON))
    & ((EVENT != 12) | pl.col("key").str.contains(SETTING_KEYS))
    & pl.col("by_sysmon").fill_null(pl.col("has_image")),
    (EVENT == STARTED) & pl.col("by_auditing").fill_null(True),
    EVENT.is_in([PIPELINE, SCRIPT_BLOCK]) & pl.col("by_powershell").fill_null(True),
).fill_null(False)
HAS_FIELDS = pl.any_horizontal(
    pl.col(*IMAGES, "NewProcessName", "ScriptBlockText", "ContextInfo", "Destination").is_not_null()
)


# A command line may hold whole lines. What Sysmon writes after it is therefore read where its label last appears.
_AFTER_THE_COMMAND = ("User", "IntegrityLevel", "Hashes", "ParentProcessId", "ParentImage", "ParentCommandLine")
_FROM_SYSMONS_MESSAGE = {name: (last_value if name in _AFTER_THE_COMMAND else first_value)(name) for name in DATA} | {
    "CommandLine": _MESSAGE.str.extract(r"(?s)\nCommandLine: ?(.*)\nCurrentDirectory:").fill_null(
        first_value("CommandLine")
    )
}
_FROM_MESSAGES = {
    STARTED: {
        "SubjectUserName": first_value("Account Name"),
        "SubjectDomainName": first_value("Account Domain"),
        "TargetUserName": first_value("Account Name", "Target Subject"),
        "TargetDomainName": first_value("Account Domain", "Target Subject"),
        "NewProcessId": first_value("New Process ID"),
        "NewProcessName": first_value("New Process Name"),
        "MandatoryLabel": first_value("Mandatory Label"),
        "ProcessId": first_value("Creator Process ID"),
        "ParentProcessName": first_value("Creator Process Name"),
        "CommandLine": _MESSAGE.str.extract(r"(?s)\n\s*Process Command Line:[ \t]*(.*?)(?:\n\s*Token Elevation Type ind"
                              r"|$)"),
    },
    PIPELINE: {"ContextInfo": _MESSAGE},
    SCRIPT_BLOCK: {
        "ScriptBlockText": _MESSAGE.str.extract(r"(?s)^Creating Scriptblock text[^\n]*\n(.*)\nScriptBlock ID:"),
        "Path": last_value("Path"),
    },
}  # fmt: skip


def _id(*columns: str) -> pl.Expr:
    return number(pl.coalesce(columns)).cast(pl.Int64, strict=False)


_ACTOR = {
    "user": pl.coalesce("User", "SourceUser"),
    "pid": _id("SourceProcessId", "ProcessId", "Pid"),
    "program": pl.coalesce("SourceImage", "Image"),
}
_OUTWARD = pl.col("Initiated").str.contains("(?i)^(?:true|egress|outbound)$")
_TRACE, _LABEL = pl.col("CallTrace"), pl.col("MandatoryLabel")
_FIELDS: dict[int, dict[str, pl.Expr]] = {
    1: _ACTOR | {
        "command": pl.col("CommandLine"), "parent_pid": _id("ParentProcessId"), "parent": pl.col("ParentImage"),
        "parent_command": pl.col("ParentCommandLine"), "integrity": pl.col("IntegrityLevel").str.to_lowercase(),
        "original_name": pl.col("OriginalFileName").replace("?", None), "hashes": pl.col("Hashes"),
    },
    3: _ACTOR | {"target": pl.when(_OUTWARD).then("DestinationIp"),
    "detail": pl.when(_OUTWARD).then("DestinationPort")},
    8: _ACTOR | {"target": pl.col("TargetImage"), "detail": pl.col("StartModule")},
    10: _ACTOR | {
        "target": pl.col("TargetImage"),
        "detail": pl.col("GrantedAccess") + first(
            (_TRACE.str.contains("(?i)dbg(?:help|core)"), acts.BY_A_DUMPER),
            (_TRACE.str.contains("UNKNOWN(", literal=True), acts.FROM_NO_FILE),
            (True, ""),
        ),
    },
    11: _ACTOR | {"target": pl.col("TargetFilename")},
    12: _ACTOR | {"target": pl.col("TargetObject")},
    13: _ACTOR | {"target": pl.col("TargetObject"), "detail": pl.col("Details")},
    17: _ACTOR | {"target": pl.col("PipeName")},
    20: {"user": pl.col("User"), "program": pl.lit("wmi"), "target": pl.col("Destination")},
    22: _ACTOR | {"target": pl.col("QueryName")},
    STARTED: {
        "user": pl.coalesce(
            account(pl.col("TargetDomainName"), "TargetUserName"), account(pl.col("SubjectDomainName"),
            "SubjectUserName")
        ),
        "pid": _id("NewProcessId", "Pid"), "program": pl.coalesce("NewProcessName", "Image"),
        "command": pl.col("CommandLine"), "parent_pid": _id("ParentProcessId", "ProcessId"),
        "parent": pl.coalesce("ParentProcessName", "ParentImage"),
        "integrity": pl.coalesce(
            _LABEL.str.extract(r"^S-1-16-(\d+)").replace_strict(INTEGRITY, default=None),
            _LABEL.str.extract(r"\\(\w+) Mandatory").str.to_lowercase(),
        ),
    },
    # It tells how a shell was started, however long ago that was.
    PIPELINE: {
        "pid": _id("Writer", "ProcessId"), "program": pl.lit("powershell.exe"),
        "command": pl.col("ContextInfo").str.extract(r"Host Application = ([^\r\n]*)"),
        "user": pl.col("ContextInfo").str.extract(r"^(?s:.*)\n\s*User = ([^\r\n]+)"),
    },
    SCRIPT_BLOCK: {
        "pid": _id("Writer", "ProcessId"), "program": pl.lit("powershell.exe"), "command": pl.col("ScriptBlockText"),
        "target": pl.coalesce("Path", "TargetFilename"),
    },
}  # fmt: skip


def with_messages_read(rows: pl.DataFrame) -> pl.DataFrame:
    """For exports that hold nothing but each event's English message."""
    if (has_fields := rows.select(HAS_FIELDS).to_series()).all():
        return rows
    worded = rows.filter(~has_fields).with_columns(_MESSAGE.str.replace_many(["\r\n", "\xa0"], ["\n", " "]))
    parts = (
        part.with_columns(**_FROM_MESSAGES.get(event, _FROM_SYSMONS_MESSAGE)).with_columns(
            pl.col(DATA).str.strip_chars()
        )
        for (event,), part in worded.group_by("id", maintain_order=True)
    )
    return pl.concat([rows.filter(has_fields), *parts])


def _known(rows: pl.LazyFrame, *columns: str) -> pl.LazyFrame:
    """Windows writes a dash for what it does not know."""
    text = pl.col(columns)
    return rows.with_columns(pl.when((text != "") & (text != "-")).then(text).name.keep())


def _common_fields(channel: str) -> dict[str, pl.Expr]:
    return {
        "uid": pl.concat_str(COMPUTER, pl.lit(channel), "Record", separator=":"),
        "machine": pl.col("Computer").fill_null(UNNAMED),
    }


def as_processes(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows have `COLUMNS`, `id`, `ts`, `computer` and their `place`, since one line may hold many."""
    parts = []
    for event in rows["id"].unique().sort():
        channel = "sysmon" if event in SYSMON else "security" if event == STARTED else "powershell"
        act = {**SYSMON, STARTED: acts.START}.get(event, acts.SCRIPT)
        fields = {**_common_fields(channel), "act": pl.lit(act), **_FIELDS[event]}
        read = {name for each in fields.values() for name in each.meta.root_names()}
        parts.append(_known(rows.lazy().filter(EVENT == event), *read).select("place", LINE, "ts", **fields))
    return (pl.concat(parts, how="diagonal").sort("place") if parts[1:] else parts[0]).drop("place").collect()


def as_traffic(rows: pl.DataFrame) -> Iterator[tuple[Events, pl.DataFrame]]:
    """Sysmon's connections and lookups again, for the views of the network.

    Its versions differ on which end of an incoming one is the source, and it takes a UDP reply for a call. So these are
    only the TCP connections that a machine made.
    """
    elsewhere = ~pl.col("DestinationIp").str.contains(r"^(?:127\.|[0:]+1$)") & (
        pl.col("DestinationIp") != pl.col("SourceIp")
    )
    made = rows.filter(EVENT == 3, _OUTWARD, pl.col("Protocol").str.to_lowercase() == "tcp", elsewhere)
    uid = RETOLD_UID + _common_fields("sysmon")["uid"]
    if len(made):
        ends = {"source": "SourceIp", "destination": "DestinationIp", "port": "DestinationPort"}
        yield _UNSIZED_FLOW, made.select(LINE, "ts", **ends, uid=uid, source_port="SourcePort", proto=pl.lit("tcp"))
        yield CALLER, made.select(LINE, "ts", **ends, machine="Computer", program="Image")
    if len(asked := rows.filter(EVENT == 22, pl.col("QueryName").is_not_null())):
        addresses = pl.col("QueryResults").str.replace_all(r"type: +\d+ [^;]*;|::ffff:", "").str.replace_all(";", ",")
        rcode = first((pl.col("QueryStatus") == NO_SUCH_NAME, "3"))
        yield (
            _LOOKUP,
            asked.select(LINE, "ts", uid=uid, source=COMPUTER, query="QueryName", answers=addresses, rcode=rcode),
        )
