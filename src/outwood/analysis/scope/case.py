"""What is known so far of an incident, and the rule by which a link adds to it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from outwood.analysis.detections.evidence import FAIR, GRAVE, STRONG
from outwood.analysis.scope.selection import Selection
from outwood.common.units import DAY, MICROSECONDS, MINUTE

# A link with this many points is followed. One with the second number is only listed, for the analyst to check.
FOLLOWED, WORTH_CHECKING = STRONG, FAIR
# It takes this many to blame a machine for a way in, or to overturn one that is already known.
SURE = GRAVE
# Machines' clocks differ, and a finding may begin with the very record that is its cause.
SLACK = 2 * MINUTE * MICROSECONDS
# How long before its first trouble a machine may have been entered, or an account stolen.
LOOK_BACK = 3 * DAY * MICROSECONDS
# Beyond this many machines, accounts and indicators, a scope is the whole site.
MOST_PARTIES = 500


class Party(NamedTuple):
    type: Literal["host", "user", "address", "domain", "hash"]
    name: str
    """The machine's or the account's own, which all its spellings share."""

    @property
    def is_indicator(self) -> bool:
        return self.type not in ("host", "user")


def host(name: str) -> Party:
    return Party("host", name)


def account(name: str) -> Party:
    return Party("user", name)


class Weight(NamedTuple):
    points: float
    reason: str
    """It quotes nothing from the logs."""


@dataclass(frozen=True)
class Tie:
    """A link, before it is put into words."""

    kind: str
    source: Party
    target: Party
    at: int
    text: str
    """A sentence with places for the `{source}`, `{target}`, `{user}` and `{detail}`. No log's text is in it."""
    weights: tuple[Weight, ...]
    records: Selection | int
    """Or the rank of the finding that it rests on."""
    user: str | None = None
    detail: str = ""
    brings: tuple[Party, ...] = ()
    """Those that it shows to be the attacker's from that time."""

    @property
    def points(self) -> float:
        return sum(each.points for each in self.weights)

    @property
    def key(self) -> tuple[str, ...]:
        way = self.text if self.kind == "move" else ""
        return self.kind, *self.source, *self.target, self.user or "", way


@dataclass
class Case:
    began: int
    """The time of the logs' first record."""
    leads: list[Party] = field(default_factory=list)
    since: dict[Party, int] = field(default_factory=dict)
    """All that is in the scope, and from when."""
    undated: set[Party] = field(default_factory=set)
    """Leads that nothing dates yet. They count from the start of the logs."""
    made: set[str] = field(default_factory=set)
    """The accounts that the attacker made."""
    followed: dict[object, Tie] = field(default_factory=dict)
    doubtful: dict[object, Tie] = field(default_factory=dict)
    brought_by: dict[Party, Tie] = field(default_factory=dict)
    full: bool = False
    bar: float = SURE
    """The points that a link needs for now. Sure links go first, so that they can explain the doubtful ones away."""

    def of_type(self, *types: str) -> Iterator[tuple[str, int]]:
        return iter([(party.name, since) for party, since in self.since.items() if party.type in types])

    def holds(self, party: Party, at: int) -> bool:
        """Whether it was the attacker's at that time."""
        return party in self.since and self.since[party] - SLACK <= at

    def was_entered(self, party: Party) -> bool:
        """Whether it is dated by a move to it."""
        tie = self.brought_by.get(party)
        return bool(tie and tie.kind == "move" and tie.target == party)

    def add_lead(self, party: Party, since: int | None) -> None:
        self.leads.append(party)
        self.since[party] = self.began if since is None else since
        if since is None:
            self.undated.add(party)

    def date(self, party: Party, since: int) -> bool:
        """Says whether that was news. A time only ever moves back, so tracing comes to an end."""
        if party in self.since and party not in self.undated and self.since[party] <= since:
            return False
        self.since[party] = since
        self.undated.discard(party)
        return True

    def offer(self, tie: Tie) -> bool:
        """Says whether it widened the scope."""
        overturns = tie.kind == "move" and self.was_entered(tie.target) and tie.at < self.since[tie.target] - SLACK
        if tie.points < (SURE if overturns else self.bar):
            self.doubt(tie)
            return False
        if len(self.since) >= MOST_PARTIES and not all(each in self.since for each in tie.brings):
            self.full = True
            return False
        if tie.key not in self.followed or tie.at <= self.followed[tie.key].at:
            self.followed[tie.key] = tie
        news = [each for each in tie.brings if self.date(each, tie.at)]
        self.brought_by |= dict.fromkeys(news, tie)
        return bool(news)

    def doubt(self, tie: Tie) -> None:
        if tie.points >= WORTH_CHECKING:
            self.doubtful[tie.key] = max(tie, self.doubtful.get(tie.key, tie), key=lambda each: each.points)


def graded(amount: float, low: float, high: float) -> float:
    """From 0 at `low` to 1 at `high`."""
    return min(max((amount - low) / (high - low), 0), 1)
