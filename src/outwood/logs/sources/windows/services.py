"""New services and scheduled tasks, graded by what they run."""

import polars as pl

from outwood.logs.entities import commands as c
from outwood.logs.entities import programs as are
from outwood.logs.events import action as acts
from outwood.logs.events.action import GRAVE, MINOR, SERIOUS, Case, sorted_by
from outwood.logs.mapping.fields import first
from outwood.logs.mapping.source import Reading
from outwood.logs.sources.windows.auditing import LOGGERS
from outwood.logs.sources.windows.families import CALL, WHO_AND_WHERE, Family, of_actions
from outwood.logs.sources.windows.values import BY_A_PERSON, EVENT, has

INSTALLED, TASK_MADE, TASK_DELETED, TASK_CHANGED = [4697, 7045], 4698, 4699, 4702

_START, _WINDOWS = r"^(?:\\\?\?\\)?", r"(?:[a-z]:\\windows|%(?:systemroot|windir)%|\\systemroot)\\"
_TOOLS = c.either("%comspec%", "conhost", *are.names_of(are.SHELL, are.SCRIPT_HOST, are.LOADER, are.UTILITY))
# Where a file lands that was copied to an admin share.
SHARES_ROOT = rf'^"?(?:\\\?\?\\)?(?:{_WINDOWS}|[a-z]:\\|\\\\[^\\]+\\(?:admin|c)\$\\)[^\\\s]+{c.CODE}'
PROGRAM_FILES = rf"{_START}(?:[a-z]:[\\/]progra(?:m files(?: \(x86\))?|~\d)|%(?:common)?programfiles[^%]*%)[\\/]"
# Other software has a folder of its own among programs' data, or in Windows' folder. So do drivers.
OWN_FOLDER = (
    rf"{_START}(?:(?:[a-z]:\\programdata|%(?:programdata|(?:local)?appdata)%|.:\\users\\[^\\]+\\appdata\\\w+)\\[^\\]+\\"
    rf"|(?:{_WINDOWS})?sys(?:tem32|wow64)\\(?:svchost\b|[^\\\s]+\\|[^\\\s]+\.sys))"
)

_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}
_CONTENT = pl.coalesce("TaskContent", "TaskContentNew")
# NXLog leaves the task's XML escaped.
_XML = pl.when(_CONTENT.str.starts_with("&lt;")).then(_CONTENT.str.replace_many(_ENTITIES)).otherwise(_CONTENT)
_TASKS_COMMAND = pl.concat_str(
    [_XML.str.extract(rf"<{tag}>([^<]*)<") for tag in ("Command", "Arguments")], separator=" ", ignore_nulls=True
).str.replace_many(_ENTITIES)
COMMAND = pl.coalesce("ServiceFileName", "ImagePath", _TASKS_COMMAND.replace("", None))
"""What the rows' `command` is made from."""

_COMMAND, _NAME = pl.col("command"), pl.coalesce("ServiceName", "TaskName")
_SERVICE = EVENT.is_in(INSTALLED)


def _says(*patterns: str) -> pl.Expr:
    return c.says(c.plain(_COMMAND), *patterns)


_INTERPRETED = has(_COMMAND, rf'^(?:"[^"]*\\|"|\S*\\)?{_TOOLS}(?:\.exe)?(?:[\s"]|$)')
_PASSED_ON = _INTERPRETED | _says(c.RUNNER)
_IN_WINDOWS = _says(_START + _WINDOWS)
_UNDER_WINDOWS = _says(rf"{_START}{_WINDOWS}[^\\\s]+\\") & ~_says(rf"{_START}{_WINDOWS}sys(?:tem32|wow64)\\")
_IN_PROGRAM_FILES = _says(PROGRAM_FILES) & ~_INTERPRETED
_IS_TEMPORARY = _says(r"(?:\\te?mp|%te?mp%)\\")
_IS_SOFTWARE = _IN_PROGRAM_FILES | ((_says(OWN_FOLDER) | _UNDER_WINDOWS) & ~_INTERPRETED & ~_IS_TEMPORARY)
# A file that is only given to the program, such as its log, does not count.
_RUNS_FROM_THE_OPEN = c.says(
    c.plain(_COMMAND.str.extract(rf"(?i)^(.*{c.CODE})")), c.either(c.OPEN_FOLDER, c.USERS_FILES)
) & ~_says(r"\.sys\b")
_AMONG_WINDOWS_TASKS = has("TaskName", r"^\\Microsoft\\")
_CASES = (
    Case(EVENT == TASK_DELETED, None),
    Case(_PASSED_ON & _says(c.either(c.ENCODED, c.DECODES, c.EVALUATES, c.INLINE_SCRIPT)), acts.SERVICE, GRAVE,
         "it runs a command that is encoded, or built as it runs"),
    Case(_says(c.RUNNER, c.either(c.DOWNLOADS, c.SOCKET)) | (_PASSED_ON & _says(c.FETCHES_AS_WINDOWS)), acts.SERVICE,
         GRAVE, "it runs what it fetches from the network"),
    Case(_PASSED_ON & _says(c.LEAVES_OUTPUT), acts.SERVICE, GRAVE,
         "it runs a command, and leaves the output for another machine to fetch"),
    Case(_SERVICE & _INTERPRETED, acts.SERVICE, GRAVE, "the service is a shell's command, not a program"),
    Case(_RUNS_FROM_THE_OPEN & ~_IN_PROGRAM_FILES, acts.SERVICE, SERIOUS,
         "it runs a file in a folder where anyone may write"),
    # Sysmon installs itself where remote tools do.
    Case(has(_NAME, LOGGERS), acts.SERVICE),
    Case(has(_COMMAND, SHARES_ROOT) & ~has(_COMMAND, r"explorer\.exe"), acts.SERVICE, SERIOUS,
         "its program lies at the top of an admin share, where remote tools put theirs"),
    # Tools that read the hardware unpack a driver among the temporary files.
    Case(_SERVICE & has(_COMMAND, r"\.sys\b") & ~_IS_SOFTWARE & ~_IS_TEMPORARY, acts.SERVICE, SERIOUS,
         "it is a driver from outside Windows' folders and those of installed software"),
    Case(_SERVICE & has(_COMMAND, r"^[^\\/]*$"), acts.SERVICE, SERIOUS, "its program has no folder"),
    Case(_INTERPRETED & ~_says(r"\.(?:bat|cmd|ps1|vbs|js|wsf|dll)\b") & BY_A_PERSON, acts.SERVICE, SERIOUS,
         "it runs a shell's command, not a program or a script"),
    Case(_AMONG_WINDOWS_TASKS & _COMMAND.is_not_null() & ~_IS_SOFTWARE & ~_IN_WINDOWS & BY_A_PERSON, acts.SERVICE,
         SERIOUS, "a person put it among Windows' own tasks"),
    # Windows rewrites its own tasks all day.
    Case((EVENT == TASK_CHANGED) & (_IS_SOFTWARE | _COMMAND.is_null() | ~BY_A_PERSON), None),
    Case(_IS_SOFTWARE, acts.SERVICE, MINOR, "it runs installed software"),
    Case(_AMONG_WINDOWS_TASKS & ~BY_A_PERSON, acts.SERVICE, MINOR, "it is one of Windows' own"),
    Case(True, acts.SERVICE),
)  # fmt: skip
INSTALLS = of_actions(
    {**dict.fromkeys(INSTALLED, "service installed"), TASK_MADE: "task created", TASK_DELETED: "task deleted",
     TASK_CHANGED: "task updated"},
    _CASES,
    undoes=first(((EVENT == TASK_DELETED) & BY_A_PERSON, acts.SERVICE)),
    target=_NAME,
    detail=_COMMAND,
)  # fmt: skip

_GRADED = sorted_by(*_CASES)
REMOTE_INSTALLS = Family(
    CALL,
    [*INSTALLED, TASK_MADE, TASK_CHANGED],
    {
        **WHO_AND_WHERE,
        "endpoint": first((_SERVICE, "svcctl"), (True, "ITaskSchedulerService")),
        "operation": first(
            (_GRADED["act"].is_null(), None), (_SERVICE, "CreateServiceW"), (True, "SchRpcRegisterTask")
        ),
        "target": _NAME,
        "gravity": _GRADED["gravity"],
    },
    pl.col("source").is_not_null() & pl.col("operation").is_not_null() & pl.col("gravity").ne_missing(MINOR),
)


def with_installers(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """The System log gives an installer's SID alone. Its name is at hand if the log holds event 4697 too."""
    names = ["SubjectUserName", "SubjectDomainName"]
    known = rows.filter(_SERVICE).select("computer", *names, UserID="SubjectUserSid").drop_nulls()
    key = ["computer", "UserID"]
    named = rows.join(reading.with_earlier("installers", known, key), on=key, how="left", maintain_order="left")
    return named.select(rows.columns).with_columns(named.select(pl.coalesce(each, f"{each}_right") for each in names))
