"""A process that started on a machine, or something that one did."""

import polars as pl

from outwood.common.large_tables import by_distinct
from outwood.logs.events.command_lines import HIDDEN, with_decoded, without_secrets
from outwood.logs.events.kind import TIME, Events, texts, with_uids
from outwood.logs.events.logon import with_accounts
from outwood.logs.events.machine_names import short_name
from outwood.logs.formats.values import COUNT, NAME, TEXT

START = "start"
SCRIPT = "script"
"""A shell compiled the block of script in `command`. `target` is the script's file, if it has one."""
THREAD = "thread"
"""It started a thread in the `target` program. `detail` is the module in which the thread began, if in any."""
ACCESS = "access"
"""It opened the `target` program's process, with the mask of rights in `detail`."""
BY_A_DUMPER, FROM_NO_FILE = " to dump it", " from code in no file"
"""Either may follow that mask."""
FILE, PIPE = "file", "pipe"
"""It made the `target`."""
REGISTRY = "registry"
"""It set the `target` value to `detail`. With none, it made or deleted it."""
CONNECTION, LOOKUP = "connection", "lookup"
"""It called the address, or looked up the name, in `target`. `detail` is the port. A call that it took has neither."""
SUBSCRIPTION = "subscription"
"""WMI was set to run the command or script in `target` on some event."""
ACTS = (START, SUBSCRIPTION, SCRIPT, THREAD, ACCESS, FILE, PIPE, REGISTRY, CONNECTION, LOOKUP)
LONGEST_SHOWN = 400


def _prepared(rows: pl.DataFrame) -> pl.DataFrame:
    machines = by_distinct(rows.select("machine"), machine=short_name(pl.col("machine")))
    rows = rows.with_columns(*machines, act=pl.col("act").fill_null(START))
    rows = rows.with_columns(pl.col("pid", "parent_pid").cast(pl.UInt32, strict=False))
    if rows["uid"].has_nulls():
        told_apart = pl.col("machine", "program", "act").cast(pl.Categorical)
        rows = rows.with_columns(with_uids(rows.select("uid", "ts", "pid", told_apart))["uid"])
    run_later = rows.select(pl.when(pl.col("act") == SUBSCRIPTION).then("target")).to_series()
    parents = with_decoded(rows.select("parent_command"), "parent_command")["parent_command"]
    is_password = (pl.col("act") == REGISTRY) & pl.col("target").str.contains(r"(?i)(?:password|secret|token)$")
    detail = pl.when(is_password).then(pl.lit(HIDDEN)).otherwise(without_secrets(rows["detail"]))
    return with_accounts(
        with_decoded(rows, "command").with_columns(
            parents, target=pl.coalesce(without_secrets(run_later), "target"), detail=detail
        )
    )


PROCESS = Events(
    "process",
    {
        "ts": TIME,
        "uid": TEXT,
        "machine": NAME,
        "user": NAME,
        "act": TEXT,
        "pid": COUNT,
        **texts("program", "command"),
        "parent_pid": COUNT,
        **texts("parent", "parent_command", "integrity", "original_name", "hashes", "target", "detail"),
    },
    needed=("ts", "machine"),
    prepare=_prepared,
    secret=("command", "parent_command", "target", "detail"),
    brief={
        "Machine": lambda row: row["machine"],
        "Account": lambda row: row["user"] or "",
        "Act": lambda row: row["act"] or "",
        "Parent": lambda row: row["parent"] or "",
        "Command": lambda row: (row["command"] or row["program"] or "")[:LONGEST_SHOWN],
        "Target": lambda row: row["target"] or "",
    },
)
"""On `machine`, the `program` ran as `user`. It and its `parent` are full paths where the log has them, and otherwise
names. `command` is the whole command line, the program included. A log that gives only `parent_pid` need not name the
parent, which is then found among the starts. `act` is a start unless it says otherwise. `integrity` is low, medium,
high or system. `original_name` is the name that the program's maker built into it. `hashes` is any text that holds the
program's MD5, SHA-1 or SHA-256. Secrets in commands are masked, and `decoded` is added, with what one had in Base64."""
