"""What it takes to declare a kind of finding."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from outwood.findings.attack import attack_of
from outwood.findings.detail import Picture
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import HIGH, LOW, MEDIUM, Attack, Finding
from outwood.views.behaviours import Behaviours
from outwood.views.feature import Feature
from outwood.views.history import HABIT, TWICE
from outwood.views.model import Model
from outwood.views.view import BaseView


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
class Detection:
    name: str
    view: BaseView
    floor: pl.Expr
    severity: pl.Expr
    title: str | Callable[[Wording], str] = ""
    """A sentence that may hold `{who}`, `{whom}`, `{where}`, `{span}` and the strongest behaviour's columns."""
    attack: Sequence[str] | Callable[[Wording], Sequence[str]] = ()
    """ATT&CK techniques, as in `T1110`. One that Outwood does not know needs its tactic, as in `TA0006 T1649`."""
    shows: tuple[Feature, ...] = ()
    """The features that define the kind. They lead the reasons."""
    folds: tuple[Fold, ...] = ()
    next_steps: str = ""
    pictures: tuple[Picture, ...] = (Picture.OVER_TIME,)
    least_score: float = 0.0
    beside: tuple[str, ...] = ()
    """Kinds that this one neither hides nor yields to. A behaviour that fits both is two findings."""
    order: int = 100
    stage: str = ""
    steady: bool = False
    """It goes on all day, so an allow rule's ceilings are drawn out to a day."""
    ceilings: tuple[str, ...] = ("records", "bytes")
    """What an allow rule limits."""
    names: tuple[str, ...] = ()
    """Where its findings have kinds other than its own name."""
    write_up: Callable[[pl.DataFrame, pl.DataFrame, Behaviours, Model, Mask], Iterator[Finding]] | None = None
    """For findings that are not told as the rest are. It gets their rows of the order, and their behaviours."""

    @property
    def kinds(self) -> tuple[str, ...]:
        return self.names or (self.name,)

    def worded(self, words: Wording) -> tuple[str, list[Attack]]:
        title = self.title(words) if callable(self.title) else self.title.format_map(words.lead | vars(words))
        return title, list(map(attack_of, self.attack(words) if callable(self.attack) else self.attack))


def grade(*, high: pl.Expr | bool = False, medium: pl.Expr | bool = False) -> pl.Expr:
    return pl.when(high).then(HIGH).when(medium).then(MEDIUM).otherwise(LOW)


def sunk(severity: pl.Expr, where: pl.Expr | bool = True) -> pl.Expr:
    """What a host does day after day is its job."""
    return pl.min_horizontal(severity, pl.when(where, HABIT).then(LOW).when(where, TWICE).then(MEDIUM))
