"""Puts a traced incident into words, under stand-ins if need be."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import polars as pl

from outwood.analysis.behaviours.site import Site
from outwood.analysis.scope.case import MOST_PARTIES, SLACK, Party, Tie, account, host
from outwood.analysis.scope.selection import Selection
from outwood.analysis.scope.tracing import Trace
from outwood.common import units
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, finding_id, iso_time
from outwood.findings.scope import Act, Exposed, Link, Reached, Scope
from outwood.logs.entities.built_in_accounts import ON_EVERY_MACHINE
from outwood.logs.entities.spellings import machine_parts
from outwood.settings import is_network

MOST_UNCERTAIN, MOST_REASONS = 10, 3
# A weight below this is not worth a reason.
LEAST_TOLD = 0.9
ORDER = ("host", "user", "domain", "address", "hash")
ACTIONS = {
    "host": "Isolate, and keep the memory and the disk.",
    "user": "Reset the password and any keys, and end all sessions.",
    "domain": "Block, with all subdomains.",
    "address": "Block, in and out.",
    "hash": "Block, and search every machine for the file.",
}


@dataclass
class Writer:
    trace: Trace
    site: Site
    findings: dict[int, Finding]
    """As they are shown, by the rank that they had while the incident was traced."""
    mask: Mask

    def scope(self) -> tuple[Scope, dict[str, Selection]]:
        """With the records of the links that have their own, by id."""
        case = self.trace.case
        ties, doubtful = _distinct(list(case.followed.values())), self._doubtful()
        parties = sorted(case.since, key=lambda each: (ORDER.index(each.type), case.since[each], self._name(each)))
        exposed = (
            Exposed(user=self._name(account(user)), hosts=[self._name(host(each)) for each in hosts])
            for user, hosts in self.trace.exposed.items()
        )
        scope = Scope(
            leads=list(map(self._name, case.leads)),
            hosts=[self._name(each) for each in parties if each.type == "host"],
            users=[self._name(each) for each in parties if each.type == "user"],
            indicators=[self._name(each) for each in parties if each.is_indicator],
            links=list(map(self._link, ties)),
            findings=list(self._acts()),
            exposed=sorted(exposed, key=lambda each: (-len(each.hosts), each.user)),
            uncertain=list(map(self._link, doubtful[:MOST_UNCERTAIN])),
            contain=[self._reached(ties, each) for each in parties],
            notes=list(self._notes(len(doubtful) - MOST_UNCERTAIN)),
        )
        own = [*ties, *doubtful[:MOST_UNCERTAIN]]
        return scope, {self._id(each): each.records for each in own if isinstance(each.records, Selection)}

    def _doubtful(self) -> list[Tie]:
        """For each party that is not in the scope, the strongest link that would bring it in."""
        case, strongest = self.trace.case, dict[Party, Tie]()
        for tie in sorted(case.doubtful.values(), key=lambda each: (-round(each.points, 3), each.at, not each.user)):
            if beyond := [each for each in (tie.source, tie.target) if each not in case.since]:
                strongest.setdefault(beyond[0], tie)
        return list(strongest.values())

    def _acts(self) -> Iterator[Act]:
        for sign in self.trace.on_path:
            shown = self.findings[sign.finding.rank]
            raised = shown.severity != sign.finding.severity
            yield Act(
                id=shown.id, time=iso_time(sign.first), severity=shown.severity, text=self._title(shown), raised=raised
            )

    def _title(self, finding: Finding) -> str:
        """With the machines' names in place of their addresses, as the links have them."""
        return re.sub(r"(?<![\w.:(-])[\w.:-]*\w", lambda word: self._named.get(word[0], word[0]), finding.title)

    @cached_property
    def _named(self) -> dict[str, str]:
        return {address: self._name(each) for each in self.trace.case.since if (address := self._address(each))}

    def _address(self, party: Party) -> str | None:
        if party.type != "host":
            return None
        since = pl.Series([self.trace.case.since[party]])
        held = self.site.network.machines.at(pl.Series([party.name]), since)["address"][0]
        return self.mask.peer(held) if is_network(held) and self.mask.peer(held) != self._name(party) else None

    def _name(self, party: Party) -> str:
        if party.type in ("user", "hash"):
            return self.mask("user" if party.type == "user" else "text", party.name)
        if party.type == "host" and is_network(party.name):
            names = self.site.network.machines.ties.filter(machine=party.name)["spelling"]
            own = self.trace.own_names
            best = sorted(names, key=lambda each: (machine_parts(each)[0] not in own, len(each), each))
            return self.mask.peer([*best, party.name][0])
        return self.mask.peer(party.name)

    def _id(self, tie: Tie) -> str:
        if isinstance(tie.records, int):
            return self.findings[tie.records].id
        return finding_id(self.mask("id", "|".join(["link", *tie.key])))

    def _link(self, tie: Tie) -> Link:
        source, target, user = self._name(tie.source), self._name(tie.target), tie.user and self.mask("user", tie.user)
        if isinstance(tie.records, int):
            finding = self.findings[tie.records]
            text, count, uids = (
                self._title(finding),
                finding.count,
                [each for each in finding.evidence if isinstance(each, str)],
            )
        else:
            text = tie.text.format(source=source, target=target, user=user, detail=self.mask("text", tie.detail))
            count, uids = (
                tie.records.total,
                self.mask.uids(pl.Series([tie.records.uid], dtype=pl.String)).drop_nulls().to_list(),
            )
        told = sorted((each for each in tie.weights if each.reason and each.points >= LEAST_TOLD), reverse=True)
        return Link(
            id=self._id(tie), time=iso_time(tie.at), kind=tie.kind, source=source, target=target, user=user, text=text,
            reasons=[each.reason for each in told[:MOST_REASONS]], count=count, evidence=uids[:1],
        )  # fmt: skip

    def _reached(self, ties: list[Tie], party: Party) -> Reached:
        case = self.trace.case
        moves = (each for each in ties if each.kind == "move" and party in (each.target, account(each.user or "")))
        way = next((each for each in moves if each.at <= case.since[party] + SLACK), case.brought_by.get(party))
        return Reached(
            name=self._name(party), type=party.type, address=self._address(party),
            since=None if party in case.undated else iso_time(case.since[party]),
            why=self._link(way).text if way else "It is the lead.",
            action=self._action(party),
        )  # fmt: skip

    def _action(self, party: Party) -> str:
        case = self.trace.case
        if party.type == "host" and party.name in self.trace.controllers:
            return "A domain controller was taken: isolate it, reset krbtgt twice, and then every password."
        if party.type == "user" and party.name in case.made:
            return "The attacker made this account: disable it, and undo its rights."
        if party.type == "user" and party.name in ON_EVERY_MACHINE:
            ties = (each for each in case.followed.values() if party in each.brings)
            places = (each.target if each.target.type == "host" else each.source for each in ties)
            if names := sorted({self._name(each) for each in places if each.type == "host"}):
                return f"Change the password and keys on {units.listed(names)}, and wherever those are used too."
        return ACTIONS[party.type]

    def _notes(self, more_doubtful: int) -> Iterator[str]:
        case = self.trace.case
        entered = {each.target for each in case.followed.values() if each.kind == "move"}
        if undated := [self._name(each) for each in case.leads if each in case.undated and not each.is_indicator]:
            yield (
                f"Nothing in these logs shows when the attacker took {units.listed(undated)}, so nothing that came"
                " after stands out. If you know the time, give it, as in --lead WHAT@2025-03-10T14:00."
            )
        hosts = (each for each in case.since if each.type == "host" and each not in entered | case.undated)
        if unexplained := sorted(map(self._name, hosts)):
            yield f"These logs do not show how the attacker reached {units.first_few(unexplained, MOST_UNCERTAIN)}."
        if relayed := sorted(map(self._name, self.trace.relayed)):
            yield f"Only a proxy, resolver or mail server called {units.listed(relayed)}. Its log says for whom."
        if more_doubtful > 0:
            yield f"Left out {units.counted(more_doubtful, 'uncertain link')} weaker than those listed."
        if case.full:
            yield f"Tracing stopped at {MOST_PARTIES} machines, accounts and indicators. The incident reaches further."


def _distinct(ties: list[Tie]) -> list[Tie]:
    """In time order, each thing once. A move is best told with its account, and a call with its domain."""
    domains = {each.target: each.source for each in ties if each.kind == "alias"}
    began = {(each.source, each.target): each.at for each in ties if each.kind == "call"}
    kept = defaultdict[tuple[Party, Party], list[Tie]](list)
    for tie in sorted(ties, key=lambda each: (not each.user, each.at, each.kind, each.user or "")):
        same = kept[tie.source, tie.target]
        by_name = began.get((tie.source, domains[tie.target])) if tie.target in domains else None
        retold = by_name is not None and by_name <= tie.at + SLACK
        retold |= any(abs(each.at - tie.at) <= SLACK and tie.user in (None, each.user) for each in same)
        if not retold:
            same.append(tie)
    return sorted(chain(*kept.values()), key=lambda each: (each.at, each.source, each.target))
