"""How an intruder moves on: programs put on admin shares, calls that run them, and accounts on new machines."""

import polars as pl

from outwood.analysis.behaviours.feature import Feature, fact, ramp
from outwood.analysis.behaviours.grouped import View, how_many
from outwood.analysis.behaviours.history import NEW, RECURRING
from outwood.analysis.behaviours.site import Network
from outwood.analysis.behaviours.view import BUCKET_SECONDS
from outwood.analysis.views import context
from outwood.analysis.views.context import HABIT, IS_SERVER, SERVER
from outwood.common import units
from outwood.common.units import DAY, MICROSECONDS, MINUTE
from outwood.logs.entities.built_in_accounts import SUPERUSER
from outwood.logs.entities.spellings import short_name
from outwood.logs.events import logon
from outwood.logs.events.logon import LOGON
from outwood.logs.events.rpc import RPC
from outwood.logs.events.share_file import FOR_ADMINS, SHARE_FILE

PAIR = ("source", "destination")
_DAY = (pl.col("first") - pl.col("host_first")) // (DAY * MICROSECONDS)


def with_reach(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    hour = pl.col("first") // (BUCKET_SECONDS * MICROSECONDS)
    return table.with_columns(
        machines=pl.len().over("source"),
        hours_at_it=hour.n_unique().over("source"),
        days_at_it=pl.max_horizontal(_DAY.n_unique(), pl.max("days_alike")).over("source"),
        just_began=NEW.all().over("source"),
    )


# A deployment server has clients of its own, or works through the machines for hours and days. An intruder who has
# taken a server has not done so since the logs began.
DEPLOYS = fact(
    "deploys",
    ramp(pl.col("machines"), 2, 6)
    * pl.max_horizontal(IS_SERVER, ramp(pl.col("days_at_it"), 1, 2.5), 0.8 * ramp(pl.col("hours_at_it"), 2, 5))
    * (1 - 0.7 * pl.col("just_began")),
    lambda row: f"the source looks after {units.counted(row['machines'], 'machine')}, as a deployment server does",
)
IS_NEW = fact("new", pl.col("just_began"), "the source had not done this before")
_CONTEXT = (DEPLOYS, HABIT, IS_NEW)

# Calls


def _called(operations: str) -> pl.Expr:
    return pl.col("operation").str.contains(f"^(?:{operations})")


_MAKES_SERVICE = _called("CreateService|CreateWowService|ChangeServiceConfig[AW]")
_STARTS_SERVICE = _called("StartService")
_MAKES_TASK = _called("SchRpcRegisterTask|(Netr)?JobAdd")
_STARTS_TASK = _called("SchRpcRun")
_RUNS_METHOD = _called("ExecMethod")

SERVICE = fact("service_made", _MAKES_SERVICE.any(), "a service was created or changed")
TASK = fact("task_made", _MAKES_TASK.any(), "a task was scheduled")
METHOD = fact("wmi_method", _RUNS_METHOD.any(), "a WMI method was run, which can start a program")
STARTED = fact("started", (_STARTS_SERVICE | _STARTS_TASK | _RUNS_METHOD).any(), "something was started")
REMOVED = fact("removed", _called("DeleteService|SchRpcDelete").any(), "a service or task was deleted")

# The target's own log tells what a service or a task runs.
HARMLESS = fact(
    "plain_command",
    0.75 * (pl.col("user").is_not_null() & pl.col("gravity").is_null()).all(),
    "what it runs has nothing of an intruder's tools",
)

CALLS = View(
    "remote-calls",
    PAIR,
    (SERVICE, TASK, METHOD, STARTED, REMOVED, HARMLESS, *_CONTEXT),
    events=RPC,
    where=pl.any_horizontal(
        _MAKES_SERVICE, _STARTS_SERVICE, _MAKES_TASK, _STARTS_TASK, _RUNS_METHOD, _called("DeleteService|SchRpcDelete")
    ),
    among_own=with_reach,
)

# Programs

INSTALLERS = r"(?i)(?:\.msi|(?:setup|install)[^\\]*)$"
# Whatever is put in these gets run.
STARTING_FOLDERS = r"(?i)(?:\\programs\\startup|(?:^|windows\\)(?:system32\\)?tasks)\\[^\\]+$"
WINDOWS_FOLDERS = r"(?i)^\\?(?:sys\w*|te?mp|tasks|debug|tracing|fonts|help|inf|logs|microsoft\.net)\\"


def _programs(rows: pl.DataFrame) -> pl.DataFrame:
    name, share = pl.col("name"), pl.col("share")
    # Where Zeek missed the share's name, a path from a drive's root still gives it away.
    for_admins = share.str.contains(FOR_ADMINS).fill_null(
        name.str.contains(r"(?i)^\\?(windows|programdata|users|system32|temp)\\")
    )
    program = name.str.contains(r"(?i)\.(exe|dll|sys|com|scr|msi|bat|cmd|ps1|vbs|hta|cpl|xll|wsf|sct|mof)$")
    # By default Zeek logs no writes, but a file that is being created is opened with no size.
    written = pl.col("action").is_in(["write", "rename", "delete"]) | (pl.col("size") == 0)
    program |= written.fill_null(False) & name.str.contains(STARTING_FOLDERS)
    own_folder = (share == "admin$") & name.str.contains(r"^\\?[^\\]+\\") & ~name.str.contains(WINDOWS_FOLDERS)
    return rows.filter(for_admins, program, pl.col("action").ne_missing("denied")).with_columns(
        written=written.fill_null(False), packaged=(own_folder | name.str.contains(INSTALLERS)).fill_null(False)
    )


OPENED = fact("program_opened", pl.col("count").sum() > 0, "a program was opened on an admin share")
WRITTEN = fact("program_written", how_many(pl.col("written")) > 0, "the program was written, not only read")

PACKAGED = fact(
    "packaged", pl.col("packaged").all(), "it is an installer, or has a folder of its own, as deployed software does"
)

PROGRAMS = View(
    "admin-shares",
    PAIR,
    (OPENED, WRITTEN, PACKAGED, *_CONTEXT),
    events=SHARE_FILE,
    derive=_programs,
    among_own=with_reach,
)

# Accounts

# Anyone's first day brings about this many: their own machine, a controller, and servers for files and printing.
FIRST_MACHINES = 4
OF_A_MACHINE = r"(?i)^(?:cifs|host|termsrv|wsman|rpcss)/([^/:]+)"
BURST = 2 * MINUTE * MICROSECONDS


def _visits(rows: pl.DataFrame) -> pl.DataFrame:
    """The `machine` is the one logged on at, the one that a ticket is for, or the one that took the logon."""
    method = pl.col("method")
    # A controller's log names the machine's account, whichever of its services was asked for.
    named = short_name(pl.coalesce(map(pl.col("service").str.extract, (OF_A_MACHINE, r"^([^/]+)\$$"))))
    machine = (
        pl.when(method == logon.TICKET)
        .then(named)
        .when(method == logon.KERBEROS)
        .then(pl.col("source").cast(pl.String))
        .otherwise(pl.col("destination").cast(pl.String))
    )
    people = rows.filter(pl.col("success"), ~pl.col("user").str.ends_with("$"))
    return people.with_columns(machine=machine).drop_nulls("machine")


def _with_travels(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    today, passing = ("user", "day"), ~RECURRING
    from_server = pl.col("origin").is_in(network.census.roles["address"].implode())
    # An account that is seldom used has little past of its own, but the host that uses it has been watched longer.
    watched = network.spans.select(origin="source", watched="host_first")
    late = passing & (pl.col("first") - pl.col("watched") >= DAY * MICROSECONDS)
    new = NEW | late.fill_null(False)
    table = table.join(watched, on="origin", how="left", maintain_order="left")
    # A ticket has a machine's name, and a logon may have its address.
    same = network.machines.at(table["machine"], table["first"])["machine"]
    new, passing = (each.all().over("user", "same") for each in (new, passing))
    table = table.with_columns(same=same).with_columns(day=_DAY, is_new=new, passing=passing)
    passing = pl.col("passing")

    def machines(where: pl.Expr) -> pl.Expr:
        return pl.col("same").filter(where).n_unique()

    return table.with_columns(
        new_that_day=pl.col("is_new") * machines(pl.col("is_new")).over(today),
        newcomer=pl.col("is_new").all().over("user"),
        passed_that_day=passing * machines(passing).over(today),
        passed_at_once=passing
        * pl.max_horizontal(
            machines(passing).over("user", (pl.col("first") + shift) // BURST) for shift in (0, BURST // 2)
        ),
        passed_otherwise=machines(passing).over("user") - machines(passing).over(today),
        known=machines(RECURRING).over("user"),
        serves=from_server.fill_null(False) & ~pl.col("is_new"),
    ).drop("same", "passing")


NEW_MACHINES = Feature(
    "new_machines",
    (pl.col("new_that_day").cast(pl.Int64) - FIRST_MACHINES * pl.col("newcomer")).clip(0),
    usual=2,
    large=6,
    phrase=lambda row: f"{units.counted(row['new_that_day'], 'machine')} new to the account in a day",
)
MACHINES = Feature("machines_a_day", pl.col("passed_that_day"), usual=6, large=25, phrase="{value} machine[s] in a day")
AT_ONCE = Feature("machines_at_once", pl.col("passed_at_once"), 6, 16, "{value} machine[s] within two minutes")
SHARED = fact(
    "shared_machine",
    ramp(pl.col("clients"), 4, 10),
    lambda row: f"the machine is used by {units.counted(row['clients'], 'account')}",
)
TRAVELS = fact(
    "travels",
    pl.max_horizontal(ramp(pl.col("passed_otherwise"), 4, 9), ramp(pl.col("known"), 12, 25), pl.col("serves")),
    "going from machine to machine is this account's work",
)

VISITS = View(
    "account-machines",
    ("user", "machine"),
    (NEW_MACHINES, MACHINES, AT_ONCE, SHARED, TRAVELS),
    events=LOGON,
    derive=_visits,
    totals={"origin": pl.col("source").cast(pl.String).min()},
    among_own=_with_travels,
)

# Sessions

WAYS_IN = ("ssh", logon.DESKTOP)
FIRST_SESSION = fact(
    "first_session",
    ~RECURRING * (1 - ramp(pl.col("hours"), 2, 6)),
    "no earlier logon there had this source and account",
)
BUILT_IN = fact(
    "built_in_account",
    pl.col("user").str.contains(SUPERUSER),
    "the account can do anything there",
)
JUMP_HOST = fact(
    "jump_host",
    ramp(pl.col("machines"), 5, 20),
    lambda row: f"the source logs on to {units.counted(row['machines'], 'machine')}",
)


def _from_inside(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    own = table.filter(pl.col("source").is_in(network.inside.among(table["source"]).implode()))
    source, target = (network.machines.at(own[end], own["first"])["machine"] for end in PAIR)
    return own.filter(source != target).with_columns(machines=pl.col("destination").n_unique().over("source"))


SESSIONS = View(
    "remote-sessions",
    (*PAIR, "user"),
    (FIRST_SESSION, BUILT_IN, JUMP_HOST, SERVER, context.IS_NEW),
    events=LOGON,
    where=pl.col("success") & pl.col("method").is_in(WAYS_IN) & pl.col("user").is_not_null(),
    totals={"way": pl.min("method")},
    among_own=_from_inside,
)
