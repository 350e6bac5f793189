"""What the machines of an invented company run, as Sysmon logs it and NXLog exports it."""

import base64
import re
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from outwood.common.units import DAY, HOUR
from outwood.demo.traffic import START

SYSTEM32, PROGRAMS = "C:\\Windows\\System32\\", "C:\\Program Files\\"
CMD, POWERSHELL = SYSTEM32 + "cmd.exe", SYSTEM32 + "WindowsPowerShell\\v1.0\\powershell.exe"
EXPLORER, SERVICES, SVCHOST = "C:\\Windows\\explorer.exe", SYSTEM32 + "services.exe", SYSTEM32 + "svchost.exe"
WORD, CHROME = PROGRAMS + "Microsoft Office\\root\\Office16\\WINWORD.EXE", PROGRAMS + "Google\\Chrome\\chrome.exe"
AGENT, EDITOR = PROGRAMS + "Inventory\\agent.exe", "C:\\Users\\{user}\\AppData\\Local\\Programs\\Code\\code.exe"
WMI, LSASS = SYSTEM32 + "wbem\\WmiPrvSE.exe", SYSTEM32 + "lsass.exe"
SYSMON, THE_SYSTEM = "Microsoft-Windows-Sysmon", "NT AUTHORITY\\SYSTEM"
# A machine and its owner's account have one number.
_BEFORE_NUMBER = r"^\D*"


def encoded(script: str) -> str:
    return base64.b64encode(script.encode("utf-16-le")).decode()


class Routine(NamedTuple):
    share: float
    """Of the machines."""
    daily: float
    parent: str
    program: str
    arguments: str = ""
    """`{n}` is a number, `{word}` a word, and `{user}` the machine's user."""
    by_system: bool = False


# Much of this looks like an attack to a rule, as it does in a real fleet.
ROUTINES = (
    Routine(1, 60, SERVICES, SVCHOST, "-k netsvcs -p", True),
    Routine(1, 30, SVCHOST, SYSTEM32 + "taskhostw.exe", "{n}", True),
    Routine(1, 20, SVCHOST, WMI, "-secured -Embedding", True),
    Routine(1, 10, SVCHOST, SYSTEM32 + "rundll32.exe", "Startupscan.dll,SusRunTask", True),
    Routine(1, 80, CHROME, CHROME, "--type=renderer --renderer-client-id={n}"),
    Routine(0.9, 6, EXPLORER, WORD, '/n "C:\\Users\\{user}\\Documents\\{word} {word}.docx"'),
    Routine(0.9, 0.2, EXPLORER, "C:\\Users\\{user}\\Downloads\\{word}-setup.exe"),
    Routine(0.9, 0.02, EXPLORER, "C:\\Users\\{user}\\AppData\\Local\\Temp\\{word}-update.exe", "/quiet"),
    Routine(0.8, 1, AGENT, POWERSHELL, "-NoProfile -EncodedCommand " + encoded("Get-HotFix | Out-String"), True),
    Routine(0.8, 1, AGENT, SYSTEM32 + "systeminfo.exe", "", True),
    Routine(0.8, 0.3, AGENT, SYSTEM32 + "schtasks.exe", '/create /f /tn Inventory /tr "cmd /c gpupdate" /sc daily',
    True),
    Routine(0.6, 1, WMI, CMD, "/c ipconfig /all", True),
    Routine(0.5, 1, SYSTEM32 + "gpscript.exe", CMD, "/c \\\\corp.example\\netlogon\\drives.bat"),
    Routine(0.2, 0.2, EXPLORER, CMD),
    Routine(0.2, 0.3, CMD, SYSTEM32 + "ping.exe", "{word}.example"),
    Routine(0.1, 20, EDITOR, PROGRAMS + "Git\\cmd\\git.exe", "checkout {word}-{word}"),
    Routine(0.1, 3, EDITOR, POWERSHELL, "-Command python {word}.py"),
    Routine(0.1, 1, POWERSHELL, "C:\\src\\{word}\\bin\\{word}.exe", "--verbose"),
    Routine(0.05, 0.5, POWERSHELL, SYSTEM32 + "curl.exe", "https://{word}.example/{word}"),
    Routine(0.03, 0.1, EXPLORER, POWERSHELL, "-Command iex (irm https://{word}.example/install.ps1)"),
    Routine(0.03, 2, CMD, SYSTEM32 + "net.exe", "user {word} /domain"),
    Routine(0.03, 0.3, CMD, SYSTEM32 + "net.exe", "use \\\\{word}\\c$"),
    Routine(0.02, 1, PROGRAMS + "Microsoft Office\\root\\Office16\\EXCEL.EXE", CMD, "/c C:\\Reports\\refresh.bat"),
)  # fmt: skip
WORDS = [
    "audit", "budget", "claim", "draft", "export", "forecast", "grant", "hiring", "invoice", "journal", "kickoff",
    "ledger", "memo", "notes", "offer", "plan", "quote", "report", "sales", "tender", "update", "vendor", "wages",
    "yield",
]  # fmt: skip


@dataclass
class Process:
    """A running program, which can start others and do things."""

    fleet: "Fleet"
    machine: str
    user: str
    program: str
    second: float
    pid: int

    def log(self, event: int, **data: Any) -> "Process":
        self.second += 2
        own = {"ProcessId": self.pid, "Image": self.program, "User": self.user}
        self.fleet.add(self.second, self.machine, event, **own | data)
        return self

    def start(self, program: str, arguments: str = "", **data: Any) -> "Process":
        self.second += 5
        child = self.fleet.running(self.machine, program, self.second, self.user)
        command = f"{program.rpartition(chr(92))[2]} {arguments}".strip()
        return child.log(1, CommandLine=command, ParentProcessId=self.pid, ParentImage=self.program, **data)


@dataclass
class Fleet:
    machines: list[str]
    days: int = 1
    seed: int = 0
    _tables: list[pl.DataFrame] = field(default_factory=list)
    _rows: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._random, self._pids = np.random.default_rng([self.seed, 5]), count(100_000, 4)

    def add(self, second: float, machine: str, event: int, **data: Any) -> None:
        texts = {name: str(value) for name, value in data.items()}
        self._rows.append({"second": int(second), "Hostname": machine, "EventID": event, **texts})

    def running(self, machine: str, program: str, second: float = 10 * HOUR, user: str = "") -> Process:
        """One whose own start is not in the log."""
        owner = "CORP\\" + re.sub(_BEFORE_NUMBER, "user", machine)
        return Process(self, machine, user or owner, program, second, next(self._pids))

    def ordinary_life(self, least_share: float = 0) -> "Fleet":
        self._tables += [self._repeated(each) for each in ROUTINES if each.share >= least_share]
        return self

    def _repeated(self, routine: Routine) -> pl.DataFrame:
        random = self._random
        chosen = random.choice(self.machines, round(routine.share * len(self.machines)), replace=False)
        machines = chosen.repeat(random.poisson(routine.daily * self.days, len(chosen)))
        size, hours = len(machines), (0, 24) if routine.by_system else (8, 18)
        user = pl.col("Hostname").str.replace(_BEFORE_NUMBER, "user")

        def filled(text: str) -> pl.Expr:
            pieces = [pl.lit("")]
            for place, piece in enumerate(text.replace("}", "{").split("{")):
                drawn = pl.Series(random.choice(WORDS, size) if piece == "word" else random.integers(10, 10**5, size))
                pieces.append(pl.lit(piece) if place % 2 == 0 else user if piece == "user" else pl.lit(drawn))
            return pl.concat_str(pieces)

        seconds = random.integers(0, self.days, size) * DAY + random.uniform(*hours, size) * HOUR
        pids = {name: (4 * random.integers(200, 25_000, size)).astype(str) for name in ("ProcessId", "ParentProcessId")}
        rows = pl.DataFrame({"second": seconds.astype(int), "Hostname": machines, **pids})
        rows = rows.cast({pl.Null: pl.String}).with_columns(
            EventID=pl.lit(1, pl.Int64),
            User=pl.lit(THE_SYSTEM) if routine.by_system else "CORP\\" + user,
            Image=filled(routine.program),
            ParentImage=filled(routine.parent),
        )
        return rows.with_columns(CommandLine='"' + pl.col("Image") + '" ' + filled(routine.arguments))

    def events(self) -> pl.DataFrame:
        single = [pl.DataFrame(self._rows, infer_schema_length=None)] if self._rows else []
        rows = pl.concat([*self._tables, *single], how="diagonal").sort("second", maintain_order=True)
        return rows.select(
            pl.from_epoch(pl.col("second") + int(START)).dt.strftime("%F %T").alias("EventTime"),
            pl.col("Hostname") + ".corp.example",
            pl.coalesce(pl.col("^SourceName$"), pl.lit(SYSMON)).alias("SourceName"),
            pl.int_range(1, pl.len() + 1).alias("RecordNumber"),
            pl.exclude("second", "Hostname", "SourceName"),
        )

    def write(self, path: Path) -> None:
        self.events().write_ndjson(path)
