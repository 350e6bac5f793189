"""Windows events as JSON, against polars parsing them: python benchmarks/windows.py [EVENTS] [winlogbeat|nxlog]

The default is 10 million events, which take about 11 GB of temporary files. The aim is at most 4 times polars' time,
within 2 GiB. polars parses every field, a file at a time.
"""

import multiprocessing
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measure import OUTWOOD, python, run

EVENTS_A_FILE, USERS, SERVERS, DAYS = 100_000, 2000, 40, 7
# Logons, logoffs, special privileges, processes, tickets, share access and failures.
SHARES = {4624: 0.25, 4634: 0.24, 4672: 0.12, 4688: 0.15, 4769: 0.1, 4768: 0.03, 4776: 0.03, 5145: 0.07, 4625: 0.01}
PARSE = "import sys, pathlib, polars\nfor file in pathlib.Path(sys.argv[1]).iterdir(): polars.read_ndjson(file)"
PROVIDER = "Microsoft-Windows-Security-Auditing"


def events(first: int, count: int, total: int, form: str) -> pl.DataFrame:
    random, record = np.random.default_rng(first), np.arange(first, first + count)
    person = random.integers(USERS, size=count)
    rows = pl.DataFrame({
        "record": record, "id": random.choice(list(SHARES), count, p=list(SHARES.values())), "person": person,
        "server": (person + random.integers(3, size=count)) % SERVERS,
        "time": 1_740_960_000_000 + record * (DAYS * 86_400_000) // total,
    })  # fmt: skip
    event, who, time = pl.col("id"), pl.col("person"), pl.col("time").cast(pl.Datetime("ms"))
    user, computer, failed = pl.format("user{}", who), pl.format("SRV{}.corp.example", "server"), event == 4625
    data = {
        "SubjectUserSid": pl.format("S-1-5-21-1004336348-1177238915-682003330-{}", who + 1100),
        "SubjectUserName": user,
        "SubjectDomainName": pl.lit("CORP"),
        "SubjectLogonId": pl.format("0x{}", "record"),
        "TargetUserName": pl.when(event != 5145).then(user).otherwise(pl.lit("-")),
        "TargetDomainName": pl.lit("CORP"),
        "LogonType": pl.lit("3"),
        "Status": pl.when(failed).then(pl.lit("0xc000006d")).otherwise(pl.lit("0x0")),
        "IpAddress": pl.format("10.1.{}.{}", who // 250, who % 250 + 1),
        "IpPort": (pl.col("record") % 16_000 + 49_152).cast(pl.String),
        "WorkstationName": pl.format("PC{}", who),
        "ServiceName": pl.when(event == 4769).then(pl.format("SRV{}$", "server")).otherwise(pl.lit("-")),
        "ShareName": pl.lit(r"\\*\Team"),
        "RelativeTargetName": pl.format(r"{}\report{}.docx", user, pl.col("record") % 20),
        "AccessMask": pl.lit("0x120089"),
    }
    message = pl.concat_str(pl.lit(f"\r\n\t{name}:\t\t") + value for name, value in data.items())
    program = pl.format(r"C:\Windows\System32\tool{}.exe", pl.col("record") % 30)
    start = {
        "NewProcessId": pl.format("0x{}", pl.col("record") % 9973),
        "NewProcessName": program,
        "ProcessId": pl.format("0x{}", who),
        "ParentProcessName": pl.lit(r"C:\Windows\System32\svchost.exe"),
        "CommandLine": pl.format("{} /job {}", program, "record"),
    }
    data |= {name: pl.when(event == 4688).then(value) for name, value in start.items()}
    if form == "nxlog":
        return rows.select(
            EventTime=time.dt.strftime("%F %T"), Hostname=computer, EventID=event, SourceName=pl.lit(PROVIDER),
            EventType=pl.when(failed).then(pl.lit("AUDIT_FAILURE")).otherwise(pl.lit("AUDIT_SUCCESS")),
            RecordNumber="record", Channel=pl.lit("Security"), Message=message, **data,
        )  # fmt: skip
    winlog = pl.struct(
        event_id=event, computer_name=computer, provider_name=pl.lit(PROVIDER), record_id="record",
        keywords=pl.concat_list(pl.when(failed).then(pl.lit("Audit Failure")).otherwise(pl.lit("Audit Success"))),
        channel=pl.lit("Security"), event_data=pl.struct(**data),
    )  # fmt: skip
    stamp = time.dt.strftime("%FT%T%.3fZ").alias("@timestamp")
    return rows.select(stamp, message=message, winlog=winlog, host=pl.struct(name=computer))


def write(folder: str, total: int, form: str) -> None:
    for first in range(0, total, EVENTS_A_FILE):
        events(first, min(EVENTS_A_FILE, total - first), total, form).write_ndjson(Path(folder, f"{first:09}.json"))


if __name__ == "__main__":
    total = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
    for form in sys.argv[2:] or ["winlogbeat", "nxlog"]:
        with tempfile.TemporaryDirectory() as folder:
            # A child's peak memory starts from its parent's, so this process stays small.
            writer = multiprocessing.get_context("spawn").Process(target=write, args=(folder, total, form))
            writer.start()
            writer.join()
            peer, ours = run(python(PARSE, folder)), run([*OUTWOOD, "hunt", folder])
        print(
            f"{form}: {total:,} events in {ours.seconds:.1f} s and {ours.gibibytes:.2f} GiB,"
            f" {ours.seconds / peer.seconds:.1f} times polars' {peer.seconds:.1f} s"
        )
