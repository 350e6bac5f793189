"""Puts a machine's behaviours into trees of processes, and draws them.

A tree stops below a program that starts unrelated things, such as Explorer or cron. A behaviour that ran in several
trees belongs to the one with the most signs.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

import polars as pl

from outwood.analysis.behaviours.site import Network
from outwood.analysis.views.processes.signs import FAINT, PARENT, POSSIBLE, SIGNS
from outwood.common import units
from outwood.findings.record import TREE, Clue, Finding
from outwood.logs.entities import programs
from outwood.logs.events import process as acts
from outwood.logs.events.process import START

MOST_GENERATIONS, MOST_DRAWN = 10, 25
# What a process did first may be logged this many seconds before its start is.
LOGGING_LAG = 3
# Questions that are asked within this long are one burst.
BURST, ORDINARY_QUESTIONS = "10m", 2
CONTEXT = "[context] "
"""Marks a drawn process that is not among its finding's records."""
GRADES = [f"{each.name}_grade" for each in SIGNS]
RUNS = pl.struct("pid", "parent_pid", "began", "shown", "user").filter(pl.col("began").is_not_null())
"""A behaviour's events that may be in a tree."""
VERBS = {
    acts.SCRIPT: "runs the script", acts.THREAD: "starts a thread in", acts.ACCESS: "opens", acts.FILE: "writes",
    acts.PIPE: "makes the pipe", acts.REGISTRY: "sets", acts.CONNECTION: "calls", acts.SUBSCRIPTION: "will run",
}  # fmt: skip

_IS_START, _UP, _RUN = pl.col("act") == START, pl.col("up"), pl.col("run")
_OF_A_BEHAVIOUR = (
    "source",
    "act",
    "name",
    "folder",
    "parent_name",
    "as_server",
    "from_stray",
    "from_installed",
    "questions",
    "template",
)


@dataclass
class Branch:
    is_record: bool = False
    below: dict[str, "Branch"] = field(default_factory=dict)


def with_trees(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    """Adds the signs' grades, each behaviour's `tree` and `lineage`, and what the rest of its tree shows."""
    table = table.with_row_index("behaviour").with_columns(each.grade.alias(f"{each.name}_grade") for each in SIGNS[1:])
    runs = table.select("behaviour", *_OF_A_BEHAVIOUR, *GRADES[1:], "runs").explode("runs").unnest("runs")
    runs = runs.drop_nulls("began").sort(
        "began", ~_IS_START, "source", "pid", "template", "name", "parent_name", "shown", "act"
    )
    runs = _with_bursts(_with_roots(_with_parents(runs.with_row_index("run"))))
    runs = _weighed(runs)
    chosen = runs.sort(GRADES[0], "tree_weight", "asked", "run", descending=[True, True, True, False])
    chosen = chosen.unique("behaviour", keep="first")
    told = chosen.select(
        "behaviour", PARENT.column, GRADES[0], "tree", "tree_weight", "other_signs", "theme", "shows_theme", "of_agent",
        "tree_asks", "installs", "asked", "run",
        starter="parent_name", **_lineages(chosen, runs),
    )  # fmt: skip
    alone = pl.concat_str("parent_name", "template", separator="\n", ignore_nulls=True)
    return (
        table.drop("runs")
        .join(told, on="behaviour", how="left", maintain_order="left")
        .with_columns(
            pl.col(GRADES[0], "tree_weight", "other_signs", "asked").fill_null(0),
            pl.col("tree_asks").fill_null(False),
            tree=pl.coalesce("tree", pl.concat_str("parent_name", "name", separator=" ", ignore_nulls=True)),
            lineage=pl.coalesce("lineage", alone),
            starter=pl.coalesce("starter", "parent_name"),
        )
    )


def _is_unattended(user: pl.Expr) -> pl.Expr:
    return (user == "system") | user.str.ends_with("$")


def _with_parents(runs: pl.DataFrame) -> pl.DataFrame:
    """`up` is the start of its parent or, for what a process did, of that process: the latest to have had that id."""
    runs = runs.with_columns(
        above=pl.when(_IS_START).then("parent_pid").otherwise("pid"),
        above_name=pl.when(_IS_START).then("parent_name").otherwise("name"),
    )
    starts = runs.filter(_IS_START).select(
        "source", by_then="began", above="pid", up="run", found="name", parents_user="user"
    )
    runs = runs.with_columns(by_then=pl.col("began") + pl.duration(seconds=LOGGING_LAG * ~_IS_START, time_unit="ms"))
    met = (
        runs.sort("by_then").join_asof(starts, on="by_then", by=["source", "above"], check_sortedness=False).sort("run")
    )
    # A script block does not say which program ran it.
    fits = ((pl.col("found") == pl.col("above_name")).fill_null(True) | (pl.col("act") == acts.SCRIPT)) & (_UP != _RUN)
    met = met.with_columns(
        up=pl.when(fits).then(_UP), above_name=pl.coalesce(pl.when(fits).then("found"), "above_name")
    )
    met = met.with_columns(parent_name=pl.when(_IS_START).then("above_name"), stem=programs.stem_of(pl.col("name")))
    met = met.with_columns(
        sort=programs.role_of(pl.col("name")).fill_null(""),
        parent_sort=programs.role_of(pl.col("parent_name")),
        rose=_UP.is_not_null() & (pl.col("user") == "system") & ~_is_unattended(pl.col("parents_user")),
    )
    met = met.with_columns(pl.when(_IS_START).then(PARENT.met(START)).alias(PARENT.column))
    return met.with_columns(PARENT.grade.alias(GRADES[0]))


def _with_roots(runs: pl.DataFrame) -> pl.DataFrame:
    """A root whose parent's start is not in the logs shares that parent's tree."""
    under_a_hub = (
        pl.col("parent_sort").is_in([programs.HUB, programs.BROWSER]) & pl.col("questions").is_null()
    ).fill_null(False)
    runs = runs.with_columns(up=pl.when(~under_a_hub).then(_UP))
    own = pl.concat_str("name", "pid", separator=" ", ignore_nulls=True)
    parents = pl.concat_str("above_name", "above", separator=" ", ignore_nulls=True)
    is_own = under_a_hub | (parents == "")
    name = pl.when(is_own).then(own).otherwise(parents) + pl.col("began").dt.strftime(" on %F")
    steps = root = runs.select(_UP.fill_null(_RUN)).to_series()
    for _ in range(MOST_GENERATIONS):
        root = steps.gather(root)
    of_agent = _IS_START & pl.col("from_installed") & pl.col("parent_sort").is_null() & _is_unattended(pl.col("user"))
    return runs.hstack(runs.select(tree=name, of_agent=of_agent)[root])


def _with_bursts(runs: pl.DataFrame) -> pl.DataFrame:
    """`asked` is how many different questions the account put to the machine about then."""
    each = runs.drop_nulls("questions").select("run", "source", "user", "began", pl.col("questions").str.split(","))
    each = each.explode("questions").with_columns(pl.col("user").fill_null(""))
    cells = (pl.col("began").dt.offset_by(shift).dt.truncate("20m") for shift in ("0m", BURST))
    asked = pl.max_horizontal(pl.col("questions").n_unique().over("source", "user", cell) for cell in cells)
    counts = each.select("run", asked=asked).unique("run")
    return runs.join(counts, on="run", how="left", maintain_order="left").with_columns(pl.col("asked").fill_null(0))


def _weighed(runs: pl.DataFrame) -> pl.DataFrame:
    """A tree's weight is the sum of its signs, each at its strongest. Its `theme` is the place of the strongest."""
    best = [pl.col(name).max().over("source", "tree") for name in GRADES]
    runs = runs.with_columns(best=pl.concat_list(best))
    weight, strongest = pl.col("best").list.sum(), pl.col("best").list.max()
    asks = pl.col("asked").max().over("source", "tree") > ORDINARY_QUESTIONS
    registers = pl.col("sort").is_in([programs.UTILITY, programs.LOADER]) | (pl.col("act") == acts.REGISTRY)
    sets_up = registers & pl.col("shown").str.contains(r"(?i).[\s=]\W?[a-z]:\\program files")
    runs = runs.with_columns(
        tree_weight=weight,
        other_signs=weight - pl.sum_horizontal(GRADES),
        tree_asks=asks,
        installs=sets_up.any().over("source", "tree"),
        theme=pl.when(strongest > pl.when(asks).then(POSSIBLE).otherwise(FAINT))
        .then(pl.col("best").list.arg_max())
        .cast(pl.UInt8),
    )
    own = pl.concat_list(GRADES).list.get(pl.col("theme")) == strongest
    return runs.with_columns(shows_theme=own.fill_null(pl.col("asked") > ORDINARY_QUESTIONS)).drop("best")


def _lineages(chosen: pl.DataFrame, runs: pl.DataFrame) -> dict[str, pl.Series]:
    """The `lineage` has a line for each ancestor, from the root's parent down. `ancestry` is their behaviours, up."""
    verb = pl.col("act").replace_strict(VERBS, default=None, return_dtype=pl.String)
    lines = runs.select(pl.concat_str(verb, "shown", separator=" ", ignore_nulls=True)).to_series()
    at, generations, top = chosen["run"], [], chosen["above_name"]
    ancestry = []
    for _ in range(MOST_GENERATIONS):
        generations.append(lines.gather(at))
        ancestry.append(runs["behaviour"].gather(at))
        top = runs["above_name"].gather(at).zip_with(at.is_not_null(), top)
        if (at := runs["up"].gather(at)).null_count() == len(at):
            break
    lineage = pl.concat_str(top, *reversed(generations), separator="\n", ignore_nulls=True)
    return pl.select(lineage=lineage, ancestry=pl.concat_list(ancestry).list.drop_nulls()).to_dict()


def drawn(behaviours: pl.DataFrame) -> Iterator[Clue]:
    """One finding's tree, a line a process. Of a large one, the strongest branches. The last line counts the rest."""
    strongest = behaviours.sort("score", "first", "lineage", descending=[True, False, False]).head(MOST_DRAWN)
    members = behaviours.join(strongest, on="source", how="semi").select("source", "behaviour")
    own, tree, records = set(members.iter_rows()), Branch(), 0
    for row in strongest.sort("first", "run", "lineage").iter_rows(named=True):
        branch, lines = tree, row["lineage"].split("\n")
        upward = zip_longest(reversed(lines), row["ancestry"] or [row["behaviour"]])
        for line, behaviour in reversed(list(upward)):
            branch = branch.below.setdefault(line, Branch())
            if (row["source"], behaviour) in own and not branch.is_record:
                branch.is_record, records = True, records + 1
    yield from (Clue(TREE, line) for line in _branches(tree, 0))
    if (more := int(behaviours["count"].sum()) - records) > 0:
        yield Clue(TREE, f"and {units.counted(more, 'more record')}")


def _branches(tree: Branch, depth: int) -> Iterator[str]:
    for line, branch in tree.below.items():
        command, _, decoded = line.partition(" ⇒ ")
        # The mark takes the place of the space, so that no command can forge it.
        yield "│ " * (depth - 1) + "└" * bool(depth) + (" " * bool(depth) if branch.is_record else CONTEXT) + command
        if decoded:
            yield "│ " * depth + f"decoded: {decoded}"
        yield from _branches(branch, depth + 1)


def commands_in(finding: Finding) -> list[str]:
    """The lines of its tree, without what `drawn` put around them."""
    drawing = rf"^and [\d,]+ more records?$|^[│└ ]*(?:{re.escape(CONTEXT)})?"
    return [re.sub(drawing, "", each.text) for each in finding.context if each.topic == TREE]
