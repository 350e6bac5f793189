"""The scope of an incident: what `--lead` adds to a hunt."""

from typing import Literal

from outwood.findings.record import Record, Severity


class Link(Record, frozen=True, kw_only=True):
    """Why one machine, account or indicator leads to another."""

    id: str
    """For `--records`. A link that rests on a finding alone has that finding's."""
    time: str
    kind: str
    source: str
    target: str
    user: str | None = None
    text: str
    reasons: list[str]
    count: int
    """How many records it has."""
    evidence: list[str]
    """The uid of the first."""


class Reached(Record, frozen=True, kw_only=True):
    name: str
    type: Literal["host", "user", "address", "domain", "hash"]
    address: str | None = None
    """A named host's, at the time."""
    since: str | None
    """Unset for a lead that nothing in the logs dates."""
    why: str
    action: str


class Exposed(Record, frozen=True, kw_only=True):
    """An account that was logged on at a machine in the scope, with no sign that the attacker used it."""

    user: str
    hosts: list[str]


class Act(Record, frozen=True, kw_only=True):
    """A finding on the attacker's path."""

    id: str
    time: str
    severity: Severity
    text: str
    raised: bool


class Scope(Record, frozen=True, kw_only=True):
    leads: list[str]
    hosts: list[str]
    users: list[str]
    """Those that the attacker used."""
    indicators: list[str]
    links: list[Link]
    findings: list[Act]
    exposed: list[Exposed]
    uncertain: list[Link]
    """Links too weak to follow, the strongest first. What they lead to is not in the scope."""
    contain: list[Reached]
    """Every host, user and indicator, with what to do about it."""
    notes: list[str]

    @property
    def timeline(self) -> list[Link | Act]:
        """The links and the findings in time order. A domain's addresses are no steps."""
        # Where a link and a finding tell one thing, a move's link has the reasons, and a call's finding the detail.
        moves = {each.time: each for each in self.links if each.kind == "move"}
        acts = [each for each in self.findings if not (each.time in moves and _tells(each, moves[each.time]))]
        found = {each.time: each for each in acts}
        retold = (each for each in self.links if each.kind == "call" and each.time in found)
        hidden = {each.id for each in retold if each.id != found[each.time].id and _tells(found[each.time], each)}
        links = [each for each in self.links if each.kind != "alias" and each.id not in hidden]
        told = {each.id for each in links}
        steps: list[Link | Act] = [*links, *(each for each in acts if each.id not in told)]
        return sorted(steps, key=lambda each: each.time)


def _tells(act: Act, link: Link) -> bool:
    return act.text.startswith(link.source) and link.target in act.text
