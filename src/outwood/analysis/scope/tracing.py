"""Follows links from the leads until none adds anything."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from outwood.analysis.behaviours.table import Kept
from outwood.analysis.ranking.pipeline import Ranking
from outwood.analysis.scope.accounts import Accounts
from outwood.analysis.scope.case import FOLLOWED, LOOK_BACK, SURE, Case, Party, Tie
from outwood.analysis.scope.leads import Lead, Resolver
from outwood.analysis.scope.moves import Moves
from outwood.analysis.scope.peers import Peers
from outwood.analysis.scope.programs import Programs
from outwood.analysis.scope.routes import Routes
from outwood.analysis.scope.signs import Sign, Signs
from outwood.errors import InputError
from outwood.findings.pseudonyms import Mask
from outwood.logs.entities.spellings import machine_parts


@dataclass(frozen=True)
class Trace:
    case: Case
    on_path: list[Sign]
    """For each finding on the attacker's path, its first sign there."""
    exposed: dict[str, list[str]]
    controllers: set[str]
    """The domain's, in the scope or not."""
    relayed: list[Party]
    """Indicators that only a proxy or a resolver was seen to call."""
    absent: list[Lead]
    own_names: set[str]
    """The short names by which machines go in their own logs."""


def trace(leads: Sequence[Lead], ranking: Ranking, kept: Kept, span: tuple[int, int], mask: Mask) -> Trace:
    scene, network, case = ranking.scene, ranking.scene.site.network, Case(span[0])
    signs = Signs(ranking, ranking.findings(ranking.order, Mask()), kept, span)
    routes, peers = Routes(scene, signs, kept), Peers(case, scene, signs, kept)
    moves = Moves(case, routes, signs, scene.baseline is not None, span[1])
    programs, accounts = Programs(case, network, signs, kept), Accounts(case, network, routes, signs, kept)

    def is_logged(party: Party) -> bool:
        if party.type == "hash":
            return programs.is_seen(party.name)
        if not party.is_indicator or signs.by(party) or routes.where("source", party.name):
            return True
        return peers.is_called(party.name) or resolver.is_logged(party.name)

    resolver, absent = Resolver(scene.site, kept, mask), []
    for lead in leads:
        if lead.time is not None and lead.time > span[1]:
            raise InputError(f"The time of the lead {lead.text!r} is after the last record; times are in UTC.")
        parties = [each for each in resolver.parties(lead) if is_logged(each)]
        absent += [lead] * (not parties)
        for party in (each for each in parties if each not in case.since):
            case.add_lead(party, lead.time)
    if not case.leads:
        raise InputError(not_found(absent[0]))
    given = {each for each in case.leads if each not in case.undated}
    # A machine's past is settled before its future is traced, since what is new to it depends on when it was taken.
    steps: list[Callable[[], Iterator[Tie]]] = [
        accounts.made, programs.runs, peers.callers, moves.ways_in, accounts.in_findings, moves.onward,
        peers.controllers, programs.tools, accounts.sign_ins, moves.by_accounts, accounts.exposed_then_used,
        accounts.own_machines, accounts.thefts, accounts.at_first_machine,
    ]  # fmt: skip
    for bar in (SURE, FOLLOWED):
        case.bar = bar
        case.doubtful.clear()
        while _dated(case, signs, given) or any(sum(map(case.offer, step())) for step in steps):
            case.doubtful.clear()
    own_names = {machine_parts(each)[0] for each in resolver.logged_names("destination", "machine")}
    on_path = _on_path(case, signs)
    return Trace(case, on_path, accounts.exposed(), routes.controllers, peers.unexplained(), absent, own_names)


def not_found(lead: Lead) -> str:
    return (
        f"The lead {lead.text!r} is no host, account, address, domain or hash in these logs;"
        " check its spelling, and that the logs cover its time."
    )


def _dated(case: Case, signs: Signs, given: set[Party]) -> bool:
    """What was not seen to be entered dates from its first serious finding. Says whether any time changed."""
    changed = False
    for party, since in list(case.since.items()):
        tie = case.brought_by.get(party)
        entered = tie and tie.kind in ("move", "made") and tie.target == party
        if party in given or entered or (party.type == "user" and party not in case.undated):
            continue
        earliest = case.began if party in case.undated else since - LOOK_BACK
        if sign := next((each for each in signs.onsets(party) if each.first >= earliest), None):
            changed |= case.date(party, sign.first)
    return changed


def _on_path(case: Case, signs: Signs) -> list[Sign]:
    linked = {each.records for each in case.followed.values() if isinstance(each.records, int)}
    concerned = {*case.since, *(end for each in case.doubtful.values() for end in (each.source, each.target))}

    def is_concerned(party: Party) -> bool:
        labels = party.name.split(".") if party.type == "domain" else [party.name]
        return any(party._replace(name=".".join(labels[place:])) in concerned for place in range(len(labels)))

    found: dict[int, Sign] = {}
    for sign in signs.all:
        actors = [each for each in (sign.source, sign.user) if each and each not in case.undated]
        if sign.is_onset or (sign.is_serious and sign.source in case.undated):
            acted = any(each and case.holds(each, sign.last) for each in (sign.source, sign.user))
        else:
            # A taken machine's updater is still an updater, and what it did before it was taken is its own affair.
            acted = any(case.holds(each, sign.first) for each in actors) and (
                not sign.target or is_concerned(sign.target)
            )
        called = sign.source in case.since and sign.target in case.since and sign.target and sign.target.is_indicator
        if acted or called or sign.finding.rank in linked:
            found.setdefault(sign.finding.rank, sign)
    return list(found.values())
