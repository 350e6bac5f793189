"""What it takes to name a behaviour."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from outwood.views.feature import Feature, View
from outwood.views.history import HABIT, TWICE
from outwood.findings.record import Attack

LOW, MEDIUM, HIGH, CRITICAL = range(4)


@dataclass(frozen=True)
class Fold:
    """Behaviours of one kind become one finding when at least `least` of them share these columns."""

    key: tuple[str, ...]
    least: int = 3


@dataclass(frozen=True)
class Wording:
    """The words from which a title is made."""

    who: str
    """An address, or a count such as "3 hosts"."""
    whom: str
    where: str
    """The port or ports, ready to follow "on"."""
    lead: dict[str, Any]
    """The strongest behaviour's row."""
    answered: list[str]
    span: str
    """How long it went on."""


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    view: View
    floor: pl.Expr
    """True of a behaviour that fits the name and is large enough, in its own units, to report."""
    severity: pl.Expr
    title: Callable[[Wording], str]
    attack: Callable[[Wording], list[Attack]]
    shows: tuple[Feature, ...]
    """The features that define the kind. They lead the reasons."""
    folds: tuple[Fold, ...] = ()
    least_score: float = 0.0
    beside: tuple[str, ...] = ()
    """Kinds that this one neither hides nor yields to. A conversation that fits both is two findings."""


def grade(*, high: pl.Expr | bool = False, medium: pl.Expr | bool = False) -> pl.Expr:
    return pl.when(high).then(HIGH).when(medium).then(MEDIUM).otherwise(LOW)


def sunk(severity: pl.Expr, where: pl.Expr | bool = True) -> pl.Expr:
    """What a host does day after day is its job."""
    return pl.min_horizontal(severity, pl.when(where, HABIT).then(LOW).when(where, TWICE).then(MEDIUM))


def technique(tactic: str, *techniques: str) -> Callable[[Wording], list[Attack]]:
    return lambda words: [Attack(tactic, each) for each in techniques]
