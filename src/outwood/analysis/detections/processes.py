"""A tree of processes that stands out. All these kinds share their evidence, and a tree's strongest sign names it."""

from functools import partial

import polars as pl

from outwood.analysis.detections.detection import Detection, Fold, Wording
from outwood.analysis.detections.evidence import FAIR, GRAVE, LARGELY, MOSTLY, PARTLY, SLIGHT, WEAK, Evidence
from outwood.analysis.views.context import ALL_DAY, HABIT, IS_NEW
from outwood.analysis.views.processes import signs, trees
from outwood.analysis.views.processes import view as seen
from outwood.analysis.views.processes.signs import SIGNS, Case, Sign

TRAITS = (
    seen.RARE_PROGRAM, seen.RARE_PAIR, seen.RARE_COMMAND, seen.RARE_HERE, IS_NEW,
    seen.TOOL, seen.STRAY, seen.EXPOSED_PARENT,
    seen.LONG, seen.CHAINED, seen.UNSEEN, seen.NAMES_ADDRESS, seen.NAMES_CODE, seen.NAMES_OPEN, seen.NAMES_GUARDED,
)  # fmt: skip
"""How rare it is, what its programs are, and its command's shape."""
EVIDENCE = Evidence(
    {**{each.feature: GRAVE for each in SIGNS}, seen.BURST: GRAVE, seen.IN_TREE: FAIR},
    traits={**dict.fromkeys(TRAITS, SLIGHT), seen.OTHER_SIGNS: WEAK},
    doubts={
        seen.WIDESPREAD: MOSTLY,
        HABIT: MOSTLY,
        ALL_DAY: LARGELY,
        seen.ITS_TRADE: LARGELY,
        seen.FLEETS_TRADE: PARTLY,
        seen.BY_AN_AGENT: LARGELY,
        seen.BY_SOFTWARE: PARTLY,
        seen.BY_AN_INSTALLER: PARTLY,
        seen.LIBRARY: PARTLY,
    },
)
MOST_TOLD_APART = 3
# What several machines were made to do is told once, and not in each one's tree.
FOLDS = (
    Fold(("source", "tree"), least=1, whole=True, where=pl.col("with_template") <= MOST_TOLD_APART),
    Fold(("name", "template"), least=1, whole=True),
)
_IS_BURST = pl.col("theme").is_null() & pl.col("tree_asks")


def _cases(words: Wording) -> list[Case]:
    """Those that the strongest behaviour met, the strongest first."""
    met = (each.ordered[place] for each in SIGNS if (place := words.lead[each.column]) is not None)
    return sorted(met, key=lambda case: -case.grade)


def _title(kind: str, words: Wording) -> str:
    lead, cases = words.lead, _cases(words)
    machine = words.who + f" ({words.address})" * bool(words.address)
    program = lead["name"] + (f", a child of {lead['starter']}," if lead["starter"] else "")
    if lead[seen.BURST.name] > seen.BURST.usual and (kind == "discovery-burst" or not cases):
        return f"On {machine}, {program} was part of a burst of questions about the machine and its domain."
    return f"On {machine}, {program} {cases[0].words if cases else 'ran in a way that few processes do'}."


def _kind(name: str, named: pl.Expr, next_steps: str, stage: str = "action") -> Detection:
    return Detection(
        name,
        seen.PROCESSES,
        EVIDENCE,
        # A tree has one name, so that it is one finding.
        impact=named.fill_null(False),
        title=partial(_title, name),
        attack=lambda s: (
            list(dict.fromkeys(case.technique for case in _cases(s))) or ["T1082" if s.lead["asked"] else "T1059"]
        ),
        folds=FOLDS,
        next_steps=next_steps,
        leads=pl.col("shows_theme"),
        names_way_in=True,
        mentions=pl.col("lineage"),
        clues=trees.drawn,
        stage=stage,
        allowed_by=("name", "template"),
        ceilings=(),
    )


def _led_by(*leading: Sign) -> pl.Expr:
    return pl.col("theme").is_in([SIGNS.index(each) for each in leading])


KINDS = (
    _kind("unexpected-shell", _led_by(signs.PARENT),
          "Find the request, document or logon that reached the parent just before, and read what the shell ran."),
    _kind("hidden-command", _led_by(signs.ENCODING, signs.FETCHING),
          "Read the command without running it. Find what it fetched, and which other machines called the same place."),
    _kind("disguised-program", _led_by(signs.DISGUISE),
          "Look up the program's hash, and find what wrote the file."),
    _kind("credential-dumping", _led_by(signs.SECRETS),
          "Treat the passwords and keys that this machine holds as stolen, and find where they were used next."),
    _kind("process-injection", _led_by(signs.INJECTION),
          "Capture the target's memory before the machine restarts, and see what the target did next."),
    _kind("persistence", _led_by(signs.PERSISTENCE),
          "See what will be started, keep a copy of it, and ask who made the change."),
    _kind("defence-tampering", _led_by(signs.TAMPERING),
          "Ask who made the change, and rely on other machines' logs for what followed."),
    _kind("discovery-burst", _IS_BURST,
          "Ask the account's owner whether they typed these, and see where the account logged on next."),
    _kind("unusual-process", _led_by(signs.REACH, signs.FOLDER) | (pl.col("theme").is_null() & ~_IS_BURST),
          "Ask the account's owner what this is, and look for the same program or command on other machines."),
)  # fmt: skip
