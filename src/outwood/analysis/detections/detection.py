"""What it takes to declare a kind of finding."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from outwood.analysis.behaviours.feature import Feature
from outwood.analysis.behaviours.view import BaseView
from outwood.analysis.detections.evidence import Evidence, Impact
from outwood.findings.attack import attack_of
from outwood.findings.detail import Picture
from outwood.findings.record import Attack, Clue


@dataclass(frozen=True, eq=False)
class Fold:
    """Behaviours of one kind become one finding when at least `least` of them share these columns."""

    key: tuple[str, ...]
    least: int = 3
    whole: bool = False
    """Otherwise severities stay apart, so that a serious behaviour is not lost among its routine neighbours."""
    where: pl.Expr | bool = True
    ongoing: bool = False
    """Its members come and go, as the outsiders who guess at a server do, so a further one is no news."""

    @property
    def is_one_act(self) -> bool:
        """Its members are parts of one act, as a spray's accounts are. Otherwise each is an act."""
        return self.ongoing or (self.whole and self.least == 1)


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
    reached: bool = True
    """The records name some destination."""
    accounts: str = ""
    """A name, a count such as "3 accounts", or nothing."""
    address: str = ""
    """That which a lone source had at the time, if the records give its name."""
    distinct: Callable[[str], int] = lambda column: 1
    """How many values a column has among the finding's behaviours."""


@dataclass(frozen=True, eq=False)
class Detection:
    name: str
    view: BaseView
    evidence: Evidence | Sequence[Feature]
    impact: float | pl.Expr = Impact.SERIOUS
    title: str | Callable[[Wording], str] = ""
    """A sentence that may hold `{who}`, `{whom}`, `{where}`, `{span}` and the strongest behaviour's columns."""
    attack: Sequence[str] | Callable[[Wording], Sequence[str]] = ()
    """ATT&CK techniques, as in `T1110`. One that Outwood does not know needs its tactic, as in `TA0006 T1649`."""
    shows: tuple[Feature, ...] = ()
    """The signs that give it its name, where kinds share their evidence. They lead the reasons."""
    fit: float | pl.Expr = 1.0
    """How much those count for the name. It changes no score."""
    folds: tuple[Fold, ...] = ()
    next_steps: str = ""
    pictures: tuple[Picture, ...] = (Picture.OVER_TIME,)
    clues: Callable[[pl.DataFrame], Iterable[Clue]] | None = None
    """What else to show of a finding, given its behaviours. Under pseudonyms none is shown."""
    beside: tuple[str, ...] = ()
    """Kinds that this one neither hides nor yields to. A behaviour that fits both is two findings."""
    absorbs: tuple[str, ...] = ()
    """Kinds that are steps of this one, where they have its source and destination at about its time. They add to
    its points and are not reported apart. Its behaviours list them as `absorbed`."""
    order: int = 100
    """A behaviour that is as severe in several kinds takes the lowest."""
    stage: str = ""
    """Such as "control" or "action". A host or an account with high findings at two stages is critical."""
    prelude: bool = False
    """From outside it is at most low, unless its source then gets in. Its behaviours say so in `followed`."""
    is_a_move: bool = False
    """It is ordinary work, unless its source has a serious finding shortly before."""
    mentions: pl.Expr | None = None
    """A behaviour's text that may hold URLs, such as a command. Their domains link it to other findings."""
    dated: pl.Expr | None = None
    """When the act began, if that may be later than its behaviour's first record."""
    as_account: pl.Expr | bool = True
    """Whether a behaviour's `user` acted, and was not merely tried."""
    succeeded: pl.Expr | None = None
    """An attempt got in. That is news, though the attempt was told of before."""
    leads: pl.Expr | None = None
    """Which of a finding's behaviours may give it its title and reasons. By default, any."""
    names_way_in: bool = False
    """Its title goes on to say who had just reached the machine, if another finding shows that."""
    targets: tuple[str, ...] = ()
    """The columns of its routes that say what it was aimed at, where its view's key does not."""
    pause: int = 3600
    """After this many seconds without a record, an act that takes up new targets or parts is news again."""
    allowed_by: tuple[str, ...] | None = None
    """The columns that an allow rule names under `where`. By default, those of the key that a rule has no word for."""
    steady: bool = False
    """It goes on all day, so an allow rule's ceilings are drawn out to a day."""
    ceilings: tuple[str, ...] = ("records", "bytes")
    """What an allow rule limits."""
    family: str = ""
    """Kinds of one family neither hide nor yield to each other, and their behaviours fold together."""
    also_answered: Callable[[pl.DataFrame], list[str]] | None = None
    """The ports, such as `22/tcp`, that answered it in connections which are not its records, given its behaviours."""
    own_words: Mapping[str, Collection[str]] = field(default_factory=dict)
    """By column, the values that are fixed words and name nobody. Under pseudonyms, all other text is replaced."""

    @property
    def began(self) -> pl.Expr:
        return pl.col("first") if self.dated is None else pl.coalesce(self.dated, "first")

    @cached_property
    def weighed(self) -> Evidence:
        return Evidence.of(self.evidence)

    @property
    def family_name(self) -> str:
        return self.family or self.name

    def stands_beside(self, other: "Detection") -> bool:
        return (
            other.name in self.beside or self.name in other.beside or bool(self.family and self.family == other.family)
        )

    def worded(self, words: Wording) -> tuple[str, list[Attack]]:
        title = self.title(words) if callable(self.title) else self.title.format_map(words.lead | vars(words))
        return title, list(map(attack_of, self.attack(words) if callable(self.attack) else self.attack))


def of_kind(detections: Sequence[Detection], attribute: str) -> pl.Expr:
    """That attribute of the detection whose place is in the column `kind`."""
    return pl.lit(pl.Series(attribute, [getattr(each, attribute) for each in detections])).gather(pl.col("kind"))
