"""Each machine's templates: a program, its parent and its command line, or something that it did."""

import polars as pl

from outwood.analysis.behaviours.feature import Feature, fact, ramp
from outwood.analysis.behaviours.grouped import View
from outwood.analysis.behaviours.history import NEW
from outwood.analysis.behaviours.site import Network
from outwood.analysis.views.context import ALL_DAY, ESTABLISHED, HABIT, IS_NEW
from outwood.analysis.views.processes import trees
from outwood.analysis.views.processes.events import CASES, derived
from outwood.analysis.views.processes.signs import LIKELY, PLAIN, SIGNS
from outwood.analysis.views.processes.templates import ADDRESS
from outwood.common import units
from outwood.common.units import DAY, MICROSECONDS
from outwood.logs.entities import commands as c
from outwood.logs.entities import programs as are
from outwood.logs.events.process import PROCESS, SCRIPT, START

_MACHINES, _IS_START = pl.col("entities"), pl.col("act") == START
# Among this few machines rarity says nothing, and among this many it says all that it can.
_COMPARED = ramp(_MACHINES, 2, 40)
_SORT, _PARENT_SORT = (are.role_of(pl.col(name)) for name in ("name", "starter"))
_IS_TOOL = _SORT.is_in([*are.RUNNERS, are.UTILITY]).fill_null(False)
_STRAY = (~pl.col("folder").is_in([are.SYSTEM, are.INSTALLED])).fill_null(False)


# What a log leaves out is not rare.
_KNOWN = {
    "program": pl.col("folder").is_not_null(),
    "pair": pl.col("parent_name").is_not_null() | ~pl.col("act").is_in([START, SCRIPT]),
    "template": pl.lit(True),
}


def _rarity(name: str) -> pl.Expr:
    """1 on a single machine of a large fleet. An intruder may hold a few."""
    return _KNOWN[name] * _COMPARED * (1 - ramp(pl.col(f"with_{name}"), 1, (_MACHINES / 8).clip(3, 12)))


def _seen_on(name: str, what: str, broader: str = "") -> Feature:
    """A rare program's parent and command are rare too, which says no more."""

    def phrase(row: dict[str, int]) -> str:
        return f"{what} on {row[f'with_{name}']:,} of {row['entities']:,} machines"

    return fact(f"rare_{name}", _rarity(name) * (1 - _rarity(broader) if broader else 1), phrase)  # type: ignore[arg-type]


def _graded(column: pl.Expr, grades: dict[str, float]) -> pl.Expr:
    return column.replace_strict(grades, default=0, return_dtype=pl.Float32).fill_null(0)


def _names(*patterns: str) -> pl.Expr:
    """Only a tool's or a stray program's arguments say what it will do."""
    arguments = pl.when(_IS_TOOL | _STRAY).then("template").str.replace(r'^(?:"[^"]*"|\S*\.exe)', "")
    return c.says(arguments, c.either(*patterns))


RARE_PROGRAM = _seen_on("program", "the program runs from such a folder")
RARE_PAIR = _seen_on("pair", "it has this parent", "program")
RARE_COMMAND = _seen_on("template", "such a command is seen", "pair")
TOOL = fact(
    "system_tool",
    _graded(_SORT, {are.SCRIPT_HOST: 1.0, are.LOADER: 1.0, are.SHELL: 0.7, are.UTILITY: 0.7, are.LANGUAGE: 0.3}),
    "it is a shell or a system tool",
)
STRAY = fact(
    "stray_folder",
    _graded(
        pl.col("folder"), {are.OPEN: 1.0, are.SHARED: 1.0, are.PERSONAL: 0.5, are.ELSEWHERE: 0.5, are.UNPACKED: 0.3}
    ),
    "it is no installed software",
)
_EXPOSED = dict.fromkeys([are.SERVER, are.DOCUMENTS, are.REMOTE, are.CHILDLESS], 1.0)
EXPOSED_PARENT = fact(
    "exposed_parent",
    _graded(_PARENT_SORT, {**_EXPOSED, are.SCRIPT_HOST: 0.7, are.LOADER: 0.7, are.SHELL: 0.3}),
    "its parent acts on what it is sent or told",
)
NAMES_GUARDED = fact(
    "names_guarded",
    _names(c.PASSWORD_STORES, c.SAVED_SECRETS, c.GUARDS, c.GUARDS_TOOLS, c.SWITCHES, c.HOOKS, c.AUTOSTART, "firewall"),
    "it names a secret, a protection or a place from which programs start",
)
NAMES_OPEN = fact("names_open_folder", _names(c.OPEN_FOLDER), "it names a folder where anyone may write")
NAMES_CODE = fact("names_code", _names(c.CODE), "it names a program, a library or a script")
CHAINED = fact("chained", _names("[|&>]"), "it joins commands, or redirects one")
RARE_HERE = fact(
    "rare_here",
    ramp(pl.col("starts_here"), 100, 5000) * (1 - ramp(pl.col("pair_here"), 1, 10)) * ~NEW,
    lambda row: f"it had this parent in {row['pair_here']:,} of the machine's {row['starts_here']:,} events",
)
LONG = Feature(
    "long_command", pl.col("longest") * (_IS_TOOL & _IS_START), 300, 2000, "its command has {value} characters"
)
NAMES_ADDRESS = fact(
    "names_address", (_names(c.URL, c.SHARE, ADDRESS).cast(pl.Int8) + _names(ADDRESS)) / 2, "it names another machine"
)
UNSEEN = fact("no_window", pl.col("is_unseen"), "it hides its window")
BURST = Feature(
    "questions_asked",
    pl.col("asked"),
    trees.ORDINARY_QUESTIONS,
    6,
    "{value} different questions about the machine and its domain, within minutes",
)
OTHER_SIGNS = fact(
    "tree_signs", (pl.col("other_signs") / 1.5).clip(0, 1), "other processes of its tree show other signs"
)
IN_TREE = fact(
    "in_tree",
    ((pl.col("other_signs") - 0.5) * 2).clip(0, 1)
    * (_IS_TOOL | _STRAY | (pl.col("asked") > 0))
    * _IS_START
    # One with a sign of its own needs no such help to be shown in its tree.
    * (1 - 2 * pl.max_horizontal(trees.GRADES)).clip(0, 1),
    "it is part of a suspicious tree of processes",
)
WIDESPREAD = fact(
    "widespread",
    # An intruder may push one command to every machine. So a plain sign outlasts half of this, and a new one most.
    ramp(pl.col("with_template"), (_MACHINES / 20).clip(2, 4), (_MACHINES / 3).clip(6, 15))
    * ESTABLISHED
    * pl.when(pl.max_horizontal(trees.GRADES) >= PLAIN).then(0.5).otherwise(1),
    lambda row: f"{units.counted(row['with_template'], 'machine')} do the same",
)
BY_SOFTWARE = fact(
    "by_software",
    pl.col("is_packaged") | (pl.col("from_installed") & _PARENT_SORT.is_null() & ~pl.col("of_agent").fill_null(False)),
    "installed software started it, or the script is part of some",
)
BY_AN_AGENT = fact("by_agent", pl.col("of_agent"), "its tree is the work of an installed service")
_NOT_PLAIN = ((PLAIN - pl.max_horizontal(trees.GRADES)) / (PLAIN - LIKELY)).clip(0, 1)
BY_AN_INSTALLER = fact(
    "by_installer", pl.col("installs") * _NOT_PLAIN, "its tree sets up something among the installed programs"
)
ITS_TRADE = fact(
    "usual_sort",
    # Developers run their own programs, and administrators ask about accounts. That excuses no plain sign.
    ramp(pl.col("days_of_sort"), 1, 3) * _NOT_PLAIN,
    lambda row: f"the machine did this sort of thing on {units.counted(row['days_of_sort'], 'day')}",
)
FLEETS_TRADE = fact(
    "common_sort",
    # An intruder's like acts come together. Installers and people's scripts turn up here and there, day after day.
    ramp(pl.min_horizontal("machines_of_sort", "fleet_days_of_sort"), 2, 6) * _NOT_PLAIN,
    lambda row: f"{row['machines_of_sort']:,} machines did this sort of thing, on {row['fleet_days_of_sort']:,} days",
)
LIBRARY = fact(
    "library",
    ramp(pl.col("longest"), 2000, 10_000) * (pl.col("act") == SCRIPT),
    "a long script may hold code that it never runs",
)


def _among_own(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    count, days = pl.col("count").sum(), pl.concat([pl.col("first"), pl.col("last")]) // (DAY * MICROSECONDS)
    sort = ["source", "act", "parent_role", "folder", pl.when(_IS_TOOL).then("name"), *(each.column for each in SIGNS)]
    table = table.with_columns(parent_role=pl.coalesce(are.role_of(pl.col("parent_name")), "parent_name"))
    return trees.with_trees(table, network).with_columns(
        days_of_sort=days.n_unique().over(sort),
        starts_here=count.over("source"),
        pair_here=count.over("source", "name", "act", "parent_name"),
    )


def _among_peers(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    sort, shows = ["name", "act", *(each.column for each in SIGNS)], pl.max_horizontal(trees.GRADES) > 0
    return table.with_columns(
        newness=NEW.mean().over("name", "act", "template"),
        machines_of_sort=pl.col("source").n_unique().over(sort) * shows,
        fleet_days_of_sort=(pl.col("first") // (DAY * MICROSECONDS)).n_unique().over(sort),
    )


PROCESSES = View(
    "processes",
    ("source", "name", "act", "folder", "parent_name", "template"),
    (
        *(each.feature for each in SIGNS), BURST, IN_TREE, OTHER_SIGNS, RARE_PROGRAM, RARE_PAIR, RARE_COMMAND,
        TOOL, STRAY, EXPOSED_PARENT, NAMES_GUARDED, NAMES_OPEN, NAMES_CODE, CHAINED,
        RARE_HERE, LONG, NAMES_ADDRESS, UNSEEN, IS_NEW, WIDESPREAD, BY_SOFTWARE, BY_AN_AGENT, ITS_TRADE,
        FLEETS_TRADE, BY_AN_INSTALLER, LIBRARY, HABIT, ALL_DAY,
    ),
    events=PROCESS,
    derive=derived,
    totals={
        **{name: pl.min(name) for name in CASES},
        "runs": trees.RUNS,
        "questions": pl.max("questions"),
        "as_server": pl.col("as_server").any(),
        "longest": pl.max("length"),
        "is_unseen": pl.col("unseen").any(),
        "is_packaged": pl.col("packaged").fill_null(False).all(),
        "from_stray": pl.col("parent_folder").is_in([are.OPEN, are.SHARED, are.PERSONAL]).any(),
        "from_installed": (pl.col("parent_folder") == are.INSTALLED).fill_null(False).all(),
    },
    shared={
        "with_program": ("name", "folder"),
        "with_pair": ("name", "act", "parent_name"),
        "with_template": ("name", "act", "template"),
    },
    among_own=_among_own,
    among_peers=_among_peers,
)  # fmt: skip
