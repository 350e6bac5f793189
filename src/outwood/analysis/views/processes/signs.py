"""What one event says by itself, on any machine. Each sign has graded cases, and an event takes its strongest.

The cases put together what programs are and what the words of a command mean, and have few words of their own.
They read `text`, which is a command's template as a shell would read it, or else the event's target.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from outwood.analysis.behaviours.feature import Feature, fact
from outwood.analysis.views.processes.templates import ADDRESS
from outwood.logs.entities import commands as c
from outwood.logs.entities import programs as are
from outwood.logs.events import process as acts
from outwood.logs.events.process import ACCESS, CONNECTION, FILE, PIPE, REGISTRY, SCRIPT, START, SUBSCRIPTION, THREAD
from outwood.logs.sources.windows.values import number
from outwood.settings import several

# How much of its sign a case shows. Alone, the first is high, the next two are medium and low, and the last only adds.
PLAIN, LIKELY, POSSIBLE, FAINT = 1.0, 0.8, 0.6, 0.25
COMMAND = (START, SCRIPT)
CHANGE = (*COMMAND, REGISTRY, FILE)
UNSEEN = r"\s[-/]w\w* (?:h\w*|1)(?:\s|$)"
"""PowerShell's switch for no window."""


class Case(NamedTuple):
    acts: tuple[str, ...] | str
    when: pl.Expr
    grade: float
    words: str
    """They follow the program's name, and quote nothing from the log."""
    technique: str


@dataclass(frozen=True, eq=False)
class Sign:
    name: str
    cases: tuple[Case, ...]

    @cached_property
    def ordered(self) -> list[Case]:
        return sorted(self.cases, key=lambda case: -case.grade)

    @property
    def column(self) -> str:
        """It holds the place of the strongest case that was met."""
        return f"{self.name}_case"

    def met(self, act: str) -> pl.Expr:
        own = ((place, case) for place, case in enumerate(self.ordered) if act in several(case.acts))
        cases = (pl.when(case.when).then(pl.lit(place, pl.UInt8)) for place, case in own)
        return pl.coalesce(*cases, pl.lit(None, pl.UInt8)).alias(self.column)

    @property
    def grade(self) -> pl.Expr:
        grades = {place: case.grade for place, case in enumerate(self.ordered)}
        return pl.col(self.column).replace_strict(grades, default=0, return_dtype=pl.Float32).fill_null(0)

    @cached_property
    def feature(self) -> Feature:
        return fact(self.name, pl.col(f"{self.name}_grade"), lambda row: f"it {self.ordered[row[self.column]].words}")


def _says(*patterns: str) -> pl.Expr:
    return c.says(pl.col("text"), *patterns)


def _value(pattern: str) -> pl.Expr:
    return c.says(c.plain(pl.col("detail")), pattern)


_ROLE, _PLACE, _STEM, _PARENT, _ACT = map(pl.col, ("sort", "folder", "stem", "parent_sort", "act"))
_RUNNER, _HOST = _ROLE.is_in(are.RUNNERS), _ROLE.is_in([are.SCRIPT_HOST, are.LOADER])
_SHELL = _ROLE.is_in([are.SHELL, are.SCRIPT_HOST])
_TOOL, _SHELL_OR_UTILITY = _RUNNER | (_ROLE == are.UTILITY), _SHELL | (_ROLE == are.UTILITY)
_DROPPED = _PLACE.is_in([are.OPEN, are.SHARED])
_STRAY = _PLACE.is_in([are.OPEN, are.SHARED, are.PERSONAL, are.ELSEWHERE])
_BY_HAND = _TOOL | _STRAY | (_STEM == "regedit")
_SERVICE = pl.col("parent_name") == "services.exe"
_OPENED_BY_HAND = ((pl.col("parent_name") == "explorer.exe") | (_PARENT == are.BROWSER)).fill_null(False)
# The command only names a script, which is kept in a folder of its own.
_INSTALLED_SCRIPT = c.says(pl.col("template"), r"^[^&|;>]*[a-z]:\\[^\\]+\\[^&|;>]*\.(?:ps1|bat|cmd|vbs)\b[^&|;>]*$") & (
    ~c.says(pl.col("template"), rf"{c.OPEN_FOLDER}|\\te?mp\\|\\users\\|\\windows\\[^\\]+\.(?:bat|cmd|ps1|vbs)")
)

PARENT = Sign("odd_parent", (
    Case(START, (_PARENT == are.SERVER) & (_SHELL_OR_UTILITY | _STRAY), PLAIN,
         "was started by a web or database server", "T1505.003"),
    Case(START, (_PARENT == are.DOCUMENTS) & (_DROPPED | (_RUNNER & ~_STEM.is_in(["rundll32", "control"]))), PLAIN,
         "was started by a program that opens documents", "T1204.002"),
    # Such a tool runs no code of the document's, so what it is told to do must show the rest.
    Case(START, (_PARENT == are.DOCUMENTS) & (_ROLE == are.UTILITY), POSSIBLE,
         "was started by a program that opens documents", "T1204.002"),
    Case(START, ((_PARENT == are.CHILDLESS) | (_SERVICE & ~_INSTALLED_SCRIPT)) & _SHELL, PLAIN,
         "was started by a part of Windows that has no use for a shell", "T1059"),
    Case(START, pl.col("as_server") & _SHELL_OR_UTILITY & _PARENT.ne_missing(are.HUB), LIKELY,
         "runs under a web server's account", "T1505.003"),
    Case(START, ((_PARENT == are.REMOTE) & (_SHELL_OR_UTILITY | _STRAY) & ~_INSTALLED_SCRIPT) | (_SERVICE & _DROPPED)
         | ((_STEM == "mmc") & pl.col("template").str.ends_with("-embedding")), LIKELY,
         "was started as WMI, WinRM, DCOM or a remote service would start it", "T1021"),
    Case(START, pl.col("rose") & (_TOOL | _STRAY), LIKELY, "runs as the system, though its parent does not", "T1134"),
    Case(START, pl.col("parent_name").is_in(["sudo", "doas"]) & ~_SHELL
         & c.says(c.plain(pl.col("template")), c.SHELLS_OUT), LIKELY,
         "was given root's rights, and told to start a shell", "T1548"),
    Case(START, _STEM.is_in(["svchost", "lsass", "services"]) & _PARENT.is_in([*are.RUNNERS, are.DOCUMENTS]), LIKELY,
         "is a part of Windows that only Windows itself starts", "T1055"),
    Case(START, (_PARENT.is_in([are.SCRIPT_HOST, are.LOADER]) | pl.col("from_stray")) & _SHELL_OR_UTILITY
         | (pl.col("parent_name").is_in(["pcalua.exe", "scriptrunner.exe"]) & (_STEM != "conhost")), POSSIBLE,
         "was started by a script, a loader or a program that is not installed", "T1059"),
    Case(START, (_PARENT == are.BROWSER) & _SHELL & (_STEM != "cmd"), POSSIBLE, "was started by a browser",
         "T1204.002"),
))  # fmt: skip

_DISGUISES, _ENCODED = pl.col("disguises"), pl.col("is_encoded")
ENCODING = Sign("hidden_code", (
    Case(COMMAND, _says(c.EVALUATES, c.DECODES), PLAIN, "decodes code and runs it", "T1027"),
    Case(COMMAND, (_DISGUISES >= 5) & (_DISGUISES * 200 >= pl.col("length")) & _RUNNER, PLAIN,
         "has a command whose words are split, escaped or jumbled", "T1027"),
    Case(COMMAND, _says(c.LOADS_CODE), PLAIN, "loads or changes code in memory, from a script", "T1620"),
    Case(START, _HOST & _says(c.INLINE_SCRIPT), PLAIN, "runs a script in place of a file", "T1218"),
    Case(START, _says(r"\bcertutil\b.*\s[-/](?:de|en)code"), LIKELY, "turns a file into text, or back", "T1140"),
    Case(COMMAND, _ENCODED & _says(UNSEEN), LIKELY, "has an encoded command, and hides its window", "T1027"),
    Case(START, pl.col("from_hidden") & (_STEM != "conhost"), LIKELY,
         "was started by a shell with an encoded command and no window", "T1027"),
    Case(PIPE, _says(r"^\\pshost\.") & (_PLACE != are.INSTALLED) & ~_SHELL & ~_STEM.is_in(are.POWERSHELL_HOSTS), LIKELY,
         "is no shell, and runs PowerShell inside itself", "T1059"),
    Case(COMMAND, _RUNNER & (_ENCODED | ((_ACT == START) & _says(c.words("iex invoke-expression")))), POSSIBLE,
         "has a command that is encoded, or built as it runs", "T1027"),
))  # fmt: skip

_DOWNLOADS = _says(c.DOWNLOADS) & ~_says(c.THIS_MACHINE)
_RUNS_A_DOWNLOAD = _DOWNLOADS & _says(c.EVALUATES)
_KEEPS_A_DOWNLOAD = _TOOL & _DOWNLOADS & _says(rf"{c.OPEN_FOLDER}|chmod|download(?:string|data|file)|bitstransfer")
FETCHING = Sign("fetching", (
    Case(COMMAND, _says(c.SOCKET, c.TIED_TO_A_SHELL), PLAIN, "ties a shell to a network connection", "T1059"),
    Case(COMMAND, _RUNS_A_DOWNLOAD & (_says(rf"//{ADDRESS}|http:") | ~_says("https:")), PLAIN,
         "fetches code and runs it", "T1105"),
    Case(COMMAND, _RUNS_A_DOWNLOAD, LIKELY, "fetches code and runs it", "T1105"),
    Case(START, _says(c.FETCHES_AS_WINDOWS) & ~_says(r"\.(?:crl|cer|crt)\b|https:\S*\.msi\b"), PLAIN,
         "has a part of Windows fetch a file", "T1105"),
    Case(COMMAND, (_KEEPS_A_DOWNLOAD & _says(f"//{ADDRESS}"))
         | ((_TOOL & _DOWNLOADS | (_ROLE == are.BROWSER) & _PARENT.is_in(are.RUNNERS))
            & c.says(pl.col("template"), rf"{c.URL}\S*/\S*{c.CODE}")), LIKELY,
         "fetches a program, a script, or a file from a bare address", "T1105"),
    Case(COMMAND, _KEEPS_A_DOWNLOAD, POSSIBLE, "fetches a file", "T1105"),
    Case(COMMAND, _says(c.FORWARDS), LIKELY, "opens a way through this machine to another", "T1090"),
    Case(COMMAND, _says(c.LISTENS), POSSIBLE, "listens on the network from a script", "T1071"),
    Case(CONNECTION, (_HOST & (_STEM != "rundll32")) | _STEM.is_in(["notepad", "calc", "certutil"])
         | ((_DROPPED | (_PLACE == are.PERSONAL)) & ~_value("^(?:80|443|53)$")), POSSIBLE,
         "makes a connection that such a program seldom needs", "T1071"),
    Case(CONNECTION, _DROPPED | (_STEM == "rundll32"), FAINT, "calls the network", "T1071"),
))  # fmt: skip

_ORIGINAL = pl.col("original")
_RENAMED = (_ORIGINAL != _STEM) & ~_STEM.str.starts_with(_ORIGINAL)
_MISSPELT = _STEM.str.contains(are.one_slip_from("svchost", "lsass", "csrss", "winlogon", "rundll32", "spoolsv"))
_DOCUMENT = r"\.(?:pdf|docx?|xlsx?|txt|jpe?g|png|rtf)"
DISGUISE = Sign("disguise", (
    Case(START, (_STEM.is_in(are.SYSTEM_NAMES) | _MISSPELT) & pl.col("name").str.ends_with(".exe")
         & (_STRAY | (_PLACE == are.UNPACKED)), PLAIN, "is named like a part of Windows, in the wrong folder", "T1036"),
    Case(START, _RENAMED & _ROLE.ne_missing(pl.col("original_sort")) & (_ORIGINAL != "curl")
         & pl.col("original_sort").is_in([are.SHELL, are.SCRIPT_HOST, are.LOADER, are.UTILITY]), PLAIN,
         "is a shell or a system tool under another name", "T1036"),
    Case(START, pl.col("name").str.contains(rf"{_DOCUMENT}(?:\s*\.(?:exe|scr|com))?$|\.\w+:"), PLAIN,
         "is a program that is named as a document", "T1036"),
    Case((START, FILE), _says(r"\u202e[^\\\s]*\.\w"), PLAIN, "names a file whose name is shown backwards", "T1036"),
))  # fmt: skip

_WRITES_CODE = _says(r"\.(?:exe|dll|scr|sys|vb[se]|hta|xll|wll)$")
_SEARCHED_FOR_LIBRARIES = r"^c:\\windows\\(?:sys(?:tem32|wow64)\\(?:wbem\\)?|system32\\spool\\.*\\old\\.*)?[^\\]+$"
FOLDER = Sign("odd_folder", (
    Case(START, (_STEM.is_in(are.SELDOM_USED) & _says(r"\s\S")) | c.says(pl.col("template"), c.ROUNDABOUT), LIKELY,
         "is a part of Windows that runs others' code in a roundabout way", "T1218"),
    Case(START, pl.col("has_command") & _says(r"(?:^|\\)(?:rundll32|regsvr32|regasm|regsvcs|dllhost|werfault)$"),
         LIKELY, "was given nothing to run, as when it is a host for injected code", "T1055"),
    Case(START, (_HOST & _says(rf"{c.OPEN_FOLDER}|{c.USERS_FILES}|\s\\\\{ADDRESS}|\.\w+:\w+\.\w"))
         | ((_PLACE == are.SYSTEM) & ~_TOOL & _says(c.OPEN_FOLDER, r"\.dll\b")), LIKELY,
         "runs a file from a folder where anyone may write", "T1218"),
    Case(FILE, _WRITES_CODE & _says(_SEARCHED_FOR_LIBRARIES)
         & (_SHELL | _DROPPED | _STEM.is_in(["system", "spoolsv"]) | _ROLE.is_in([are.DOCUMENTS, are.SERVER])), LIKELY,
         "put a program or a library among Windows' own", "T1574"),
    Case(FILE, _WRITES_CODE & _says(c.OPEN_FOLDER) & (_SHELL | _ROLE.is_in([are.DOCUMENTS, are.SERVER, are.UTILITY])),
         POSSIBLE, "put a program or a library in a folder where anyone may write", "T1105"),
    Case(START, (_HOST & _says(r"\\users\\") & ~_says(r"\\appdata\\"))
         | (_SHELL & _says(rf"(?:-f\w*|/c) \S*{c.OPEN_FOLDER}") & ~_says(r"\\appdata\\local\\temp\\")), POSSIBLE,
         "runs a file that is no part of installed software", "T1059"),
    Case(START, _DROPPED & ~_OPENED_BY_HAND, POSSIBLE, "lies in a folder where no software is installed", "T1204"),
    Case(START, _DROPPED | (_STRAY & _PARENT.is_in(are.RUNNERS)), FAINT, "is no installed program", "T1204"),
))  # fmt: skip

READ_MEMORY = 0x10
# .NET asks for these of every process when a script lists them.
LISTING_RIGHTS = [0x1410, 0x1F3FFF]
_RIGHTS = number(pl.col("detail").str.extract(r"^(\w+)"))
_OF_LSASS, _UNBACKED = _says(r"\\lsass$"), pl.col("detail").str.ends_with(acts.FROM_NO_FILE)
_READS_LSASS = _OF_LSASS & (_RIGHTS & READ_MEMORY != 0)
_DUMPS = pl.col("detail").str.ends_with(acts.BY_A_DUMPER)
_ONLY_LISTS = (_SHELL | _STEM.is_in(are.POWERSHELL_HOSTS)) & _RIGHTS.is_in(LISTING_RIGHTS)
SECRETS = Sign("secrets", (
    Case(ACCESS, _READS_LSASS & (_DUMPS | (~_ONLY_LISTS & (_BY_HAND | (_UNBACKED & (_PLACE != are.INSTALLED))))), PLAIN,
         "opened the memory of LSASS, which holds passwords", "T1003.001"),
    Case(ACCESS, _READS_LSASS & (_PLACE != are.INSTALLED) & (_SHELL | ~_STEM.is_in(are.SYSTEM_NAMES))
         & ~_STEM.str.starts_with("sysmon"), POSSIBLE,
         "opened the memory of LSASS, which holds passwords", "T1003.001"),
    Case(THREAD, _OF_LSASS & (_PLACE != are.INSTALLED) & ~_STEM.is_in(["csrss", "wininit", "svchost"]), PLAIN,
         "started a thread in LSASS, which holds passwords", "T1003.001"),
    Case(FILE, _says(r"lsass[^\\]*\.(?:dmp|dump|zip)$|\.kirbi$")
         | (_says(r"\\ntds\.dit$|\\(?:sam|security)(?:\.(?:hive?|save?))?$") & _BY_HAND), PLAIN,
         "wrote passwords or tickets to a file", "T1003"),
    Case(COMMAND, _says(c.near(c.COPIES, c.PASSWORD_STORES) + r"|ntds\.dit"), PLAIN,
         "reaches for the system's own store of passwords", "T1003"),
    Case(COMMAND, _says(c.HASH_OR_TICKET), PLAIN, "handles a password's hash or a ticket", "T1550"),
    Case(COMMAND, _says(c.SHADOW_COPY), LIKELY, "uses a shadow copy, in which locked files can be read", "T1003"),
    Case(COMMAND, _says(c.either(c.LISTS_SECRETS, c.READS + c.STATEMENT + c.SAVED_SECRETS)), LIKELY,
         "looks for stored passwords or keys", "T1552"),
    Case(START, _TOOL & _says(c.PASSWORD_STORES), POSSIBLE, "names the system's own store of passwords", "T1003"),
    Case(COMMAND, _says(c.SPIES), LIKELY, "captures what is typed, shown or sent", "T1056"),
))  # fmt: skip

INJECTION = Sign("injection", (
    Case(THREAD, _BY_HAND & ~_OF_LSASS, PLAIN, "started a thread in another process", "T1055"),
    Case(THREAD, pl.col("detail").is_null() & ~_STEM.is_in(["csrss", "dwm", "system"]) & (_PLACE != are.INSTALLED)
         & ~pl.col("text").str.ends_with(_STEM) & ~_OF_LSASS, POSSIBLE,
         "started a thread in another process, at code that is in no file", "T1055"),
    Case(PIPE, (_HOST | _DROPPED) & ~_says("anonymous pipe"), FAINT, "made a named pipe", "T1559"),
))  # fmt: skip

# A command that sets a value or writes a file, and the event of its being done, are one change.
_IS_COMMAND = _ACT.is_in(COMMAND)
_TYPED = _IS_COMMAND | _SHELL | _STEM.is_in(["reg", "regedit", "notepad"])


def _changes(place: str) -> pl.Expr:
    return _says(place) & (~_IS_COMMAND | _says(c.SETS + c.STATEMENT + place))


_PAYLOAD = pl.col("payload")
_ODD = c.says(_PAYLOAD, c.either(c.RUNNER, c.OPEN_FOLDER)) & ~c.says(_PAYLOAD, r"\.sys\b")
_UNKNOWN = _PAYLOAD.is_not_null() & ~c.says(_PAYLOAD, rf"{c.INSTALLED_FOLDER}|sys(?:tem32|wow64|temroot|mon)|windir")
_STARTS = (_changes(c.AUTOSTART) | _says(c.SCHEDULES)) & ((_ACT != FILE) | _says(c.CODE + "$|^/"))
_STARTS_OR_SERVES = _STARTS | (_TYPED & _changes(c.COM_SERVERS))
_HOOKS = _changes(c.HOOKS) & ((_ACT != FILE) | _says(r"\\system32\\[^\\]+$|profile\.ps1$|^/"))
PERSISTENCE = Sign("persistence", (
    Case(CHANGE, (_HOOKS & (_TYPED | _BY_HAND | _ODD | _says(r"\\shell\\"))) | _says(c.ADDS_A_HOOK), PLAIN,
         "changes what the system itself loads, starts or trusts", "T1546"),
    Case(REGISTRY, _HOOKS & ~_value(r"^(?:explorer|\(empty\)|binary data|.*\\userinit,?)$") & (_STEM != "msiexec"),
         POSSIBLE, "changes what the system itself loads, starts or trusts", "T1546"),
    Case(CHANGE, _STARTS_OR_SERVES & _ODD & (_TYPED | _says(r"\\services\\")), PLAIN,
         "has a shell or a stray file start by itself", "T1547"),
    Case(CHANGE, _STARTS_OR_SERVES & ~pl.col("parent_folder").eq_missing(are.INSTALLED)
         & ((_ODD & ~_says("runonce")) | (_TYPED & (_UNKNOWN | (_ACT == REGISTRY)))
            | ((_ACT == FILE) & (_BY_HAND | ~_says(r"\.lnk$")))), LIKELY,
         "has something start by itself, and not as an installer would", "T1547"),
    Case(CHANGE, _STARTS & (_TYPED | _STRAY | (_UNKNOWN & _says(r"\\services\\"))), POSSIBLE,
         "has something start by itself", "T1547"),
    Case(COMMAND, _says(c.MAKES_AN_ACCOUNT), LIKELY, "makes an account, or an administrator", "T1136"),
    Case(FILE, (_ROLE == are.SERVER) & _says(r"\.(?:as[phm]x?|jspx?|php)$") & ~_says("temporary asp"), LIKELY,
         "is a server, and wrote a page that can run code", "T1505.003"),
    Case(SUBSCRIPTION, pl.lit(True), PLAIN, "was set to run a command on an event", "T1546.003"),
))  # fmt: skip

# Policy sets these too, but never to such a value.
_SWITCHED_OFF = _says(r"\\control\\minint") | (
    _says(r"uselogoncredential|dsrmadminlogon|windows defender\\(?:real-time protection\\)?disable|\\start$")
    & pl.when(_says(r"\\start$")).then(_value(r"0x0*4\)|^4$")).otherwise(_value(r"0x0*[12]\)|^[12]$"))
)
_STOPS_A_GUARD = c.either(
    rf"(?:{c.STOPS}|\bconfig|set-service)[ -](?:[-/]\w+ )*{c.GUARDS}", c.GUARDS_TOOLS + c.STATEMENT + c.STOPS, c.BLINDS
)
TAMPERING = Sign("tampering", (
    Case(COMMAND, _says(_STOPS_A_GUARD), PLAIN, "clears, stops or blinds a log or a protection", "T1562"),
    Case(COMMAND, _says(c.UNDOES_RECOVERY), PLAIN, "removes the means to restore the machine", "T1490"),
    Case(CHANGE, (_changes(c.SWITCHES) & (_TYPED | (_BY_HAND & (_STEM != "wevtutil")) | _SWITCHED_OFF))
         | _says(c.LOWERS_A_WALL), LIKELY, "changes a setting that protects the machine", "T1562"),
    Case(COMMAND, _says(c.COVERS_TRACKS), LIKELY, "covers its tracks", "T1070"),
    Case(COMMAND, _says(c.near(c.PERMITS, r"(?:\bsc\b|\\services\\|\\system32\\[^\\\s]+\s+/)"))
         | _changes(r"\\services\\[^\\]+\\security\b"), LIKELY,
         "changes who may control a service or a file of Windows' own", "T1222"),
    Case(COMMAND, (_says(c.OPENS_A_PORT) & ~_says(c.INSTALLED_FOLDER))
         | _says(r"\bnet1? share \S+=[a-z]:\\?(?:\s|$|windows)"), POSSIBLE,
         "opens a port or a whole drive to the network", "T1562"),
))  # fmt: skip

REACH = Sign("reach", (
    Case(START, _SHELL & _says(c.LEAVES_OUTPUT), PLAIN, "leaves its output for another machine to fetch", "T1021.002"),
    Case(COMMAND, _says(c.RUNS_ELSEWHERE), LIKELY, "runs a command on another machine, or in another's session",
         "T1021"),
    Case(COMMAND, _says(c.REACHES_OUT), POSSIBLE, "uses WMI, WinRM, an admin share or the whole of a share", "T1021"),
    Case(COMMAND, _says(c.PACKS, rf"{c.OPEN_FOLDER}|\\programdata\\", rf"{c.SHARE}|dump\b| -h?p\*"), LIKELY,
         "packs a share or a database into a folder where anyone may write", "T1560"),
    Case(COMMAND, _says(c.HIGHEST_RIGHTS), LIKELY, "asks who or what holds the highest rights", "T1069.002"),
    Case(COMMAND, _says(c.ASKS_OF_ACCOUNTS) | ((_STEM == "whoami") & pl.col("as_system")), POSSIBLE,
         "asks about accounts and their rights", "T1087"),
    Case(CONNECTION, (_DROPPED | (_PLACE == are.PERSONAL)) & _value("^(?:88|135|445|598[56])$"), LIKELY,
         "is no installed program, and speaks Kerberos, RPC, SMB or WinRM for itself", "T1021"),
))  # fmt: skip

OF_ONE_EVENT = (SECRETS, ENCODING, FETCHING, DISGUISE, INJECTION, PERSISTENCE, TAMPERING, REACH, FOLDER)
SIGNS = (PARENT, *OF_ONE_EVENT)
"""The first needs a start's parent, which some logs give only as a number."""
