"""Links findings into stories, such as a stolen account, then a move to its machine, then an upload from there."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import polars as pl

from outwood.analysis.behaviours.site import Site
from outwood.analysis.behaviours.view import BaseView
from outwood.analysis.detections.detection import Detection
from outwood.analysis.detections.evidence import Impact
from outwood.analysis.stories.controllers import rare_domains
from outwood.analysis.stories.sessions import Sessions
from outwood.common.units import DAY, HOUR, MICROSECONDS, MINUTE, WEEK
from outwood.findings.record import HIGH, LOW, MEDIUM
from outwood.logs.entities.machines import LATEST

# A finding about more hosts or accounts than this would tie together stories that have nothing else in common.
MOST_PARTIES = 3
# By severity: how long a finding may still explain what follows. Weak ones meet by chance, so they must be close.
FOLLOWS = tuple(each * MICROSECONDS for each in (3 * HOUR, DAY, WEEK, WEEK))
# Machines' clocks differ.
SLACK = 5 * MINUTE * MICROSECONDS
# A story ranks by its strongest few findings, so that a long one gains nothing by being long.
MOST_COUNTED = 3
URL_HOST = r"(?i)\b(?:https?|ftp)://[a-z\d.-]+"

STORY = pl.Schema({
    "finding": pl.String(), "story": pl.String(), "of_account": pl.Boolean(), "story_rank": pl.UInt32(),
    "step": pl.UInt32(), "began": pl.Int64(), "hosts": pl.List(pl.String), "users": pl.List(pl.String),
    "way_hosts": pl.List(pl.String), "way_users": pl.List(pl.String),
})  # fmt: skip


@dataclass(frozen=True)
class Party:
    is_account: bool
    name: str
    """The account's or the machine's own, which all its spellings share."""
    shown: str = field(compare=False)
    """For a machine, the address that it had at the time, if that is known."""


class Reach(NamedTuple):
    """A finding's records with one party."""

    target: Party
    first: int
    last: int


@dataclass(eq=False)
class Member:
    finding: str
    rank: int
    severity: int
    score: float
    began: int
    last: int
    grounds: tuple[str, str]
    """The sort of event that it rests on, and its stage."""
    actors: list[Party]
    reaches: list[Reach]
    moves: bool
    present: list[Party] = field(default_factory=list)
    """Those that it involves only through the story."""
    let_in: list[Party] = field(default_factory=list)
    """The host and the account that reached its machine moments before it began."""


Link = tuple[Member, Member]


def with_stories(
    order: pl.DataFrame, found: dict[BaseView, pl.DataFrame], detections: Sequence[Detection], site: Site
) -> pl.DataFrame:
    """Adds the columns of `STORY`. A lone finding is a story of one, and has no `story` to be named for."""
    findings, sessions, hubs = list(_members(order, found, detections, site)), Sessions(site), _hubs(site)
    acts = _by_actor(findings)
    links = chain(
        ((each, own[0]) for own in acts.values() for each in own),
        _ways_in(findings, acts, sessions, hubs),
        _at_the_keyboard(acts, sessions),
        _shared(findings, hubs),
        _one_controller(findings, _mentioned(found, detections), site),
    )
    rows = []
    for rank, members in enumerate(sorted(_connected(findings, links), key=_priority), 1):
        steps = sorted(members, key=lambda each: (each.began, each.rank))
        # A machine that changes its address keeps the first throughout its story.
        shown = {party: party.shown for each in reversed(steps) for party in each.actors + each.present}
        lead = next((party for each in members for party in each.actors or each.present), None)
        name = (shown[lead] if lead else members[0].finding) if len(members) > 1 else None
        for step, each in enumerate(steps, 1):
            involved = dict.fromkeys(each.actors + each.present)
            hosts, users = ([shown[one] for one in involved if one.is_account == kind] for kind in (False, True))
            way = ([one.shown for one in each.let_in if one.is_account == kind][:1] for kind in (False, True))
            rows.append(
                (each.finding, name, bool(lead and lead.is_account), rank, step, each.began, hosts, users, *way)
            )
    return order.join(pl.DataFrame(rows, STORY, orient="row"), on="finding", how="left", maintain_order="left")


def _hubs(site: Site) -> set[str]:
    """Everyone uses these machines, so using one links nothing."""
    hubs = pl.concat([site.hosts.roles["address"], site.network.controllers["address"]])
    return set(site.network.machines.at(hubs, pl.repeat(LATEST, len(hubs), eager=True))["machine"])


def _connected(findings: list[Member], links: Iterable[Link]) -> list[list[Member]]:
    """Each story's findings, in order of rank."""
    story = {each: [each] for each in findings}
    for link in links:
        smaller, larger = sorted(map(story.__getitem__, link), key=len)
        if smaller is not larger:
            larger += smaller
            story.update(dict.fromkeys(smaller, larger))
    return [sorted(members, key=lambda each: each.rank) for one, members in story.items() if one is members[0]]


def _priority(members: list[Member]) -> tuple[int, float, int]:
    """`members` are in order of rank. Each that is near the worst adds its evidence.

    Findings on the same grounds, such as a scan and a sweep, mostly have one cause, and so only the strongest counts.
    """
    worst, unexplained = members[0].severity, 1.0
    strongest = {each.grounds: each for each in reversed(members)}
    for each in sorted(strongest.values(), key=lambda each: each.rank)[:MOST_COUNTED]:
        unexplained *= 1 - each.score * (each.severity >= min(worst, MEDIUM))
    return -worst, unexplained, members[0].rank


def _members(
    order: pl.DataFrame, found: dict[BaseView, pl.DataFrame], detections: Sequence[Detection], site: Site
) -> Iterator[Member]:
    parts = [
        _ends(detections[kind], kind, table)
        for table in found.values()
        for kind in table["kind"].unique(maintain_order=True)
    ]
    if not parts:
        return
    ends = pl.concat(parts)
    sources, users, reaches = (_few(ends, column, site) for column in ("source", "user", "destination"))
    overall = ends.group_by("finding").agg(pl.min("began"), pl.max("last"), pl.any("serious"))
    for row in order.join(overall, on="finding", maintain_order="left").iter_rows(named=True):
        key, most = row["finding"], MOST_PARTIES if row["severity"] >= HIGH else 1
        sides = (dict.fromkeys(each.target for each in side.get(key, [])) for side in (sources, users))
        actors = list(dict.fromkeys(party for side in sides if len(side) <= most for party in side))
        kind = detections[row["kind"]]
        moves, grounds = row["serious"] and kind.stage != "control", (kind.view.digests[0].events.name, kind.stage)
        # A logon that counts only because of its story is no further evidence for it.
        row["score"] *= not kind.is_a_move
        own = (row[name] for name in ("rank", "severity", "score", "began", "last"))
        yield Member(key, *own, grounds, actors, reaches.get(key, []), moves)  # type: ignore[call-arg]


def _few(ends: pl.DataFrame, column: str, site: Site) -> dict[str, list[Reach]]:
    """By finding, the parties in that column, unless there are many."""
    rows = ends.drop_nulls(column).group_by("finding", column).agg(pl.min("began"), pl.max("last"))
    rows = rows.filter(pl.len().over("finding") <= MOST_PARTIES).sort(column)
    accounts = site.network.accounts.including(rows[column] if column == "user" else [])
    machines = site.network.machines.at(rows[column], rows["began"])
    few = defaultdict(list)
    for finding, spelling, first, last, machine, address in rows.hstack(machines).iter_rows():
        # A machine's account is that machine.
        is_account = column == "user" and not spelling.endswith("$")
        party = _account(accounts.one(spelling)) if is_account else Party(False, machine, address.removesuffix("$"))
        few[finding].append(Reach(party, first, last))
    return few


def _account(name: str) -> Party:
    return Party(True, name, name)


def _ends(detection: Detection, kind: int, behaviours: pl.DataFrame) -> pl.DataFrame:
    def text(name: str, among: Sequence[str]) -> pl.Expr:
        return (pl.col(name) if name in among else pl.lit(None)).cast(pl.String).alias(name)

    key = detection.view.key
    ends = (
        behaviours.lazy()
        .filter(kind=kind)
        .select(
            "finding",
            "last",
            text("source", key),
            text("destination", behaviours.columns),
            user=pl.when(detection.as_account).then(text("user", key)),
            began=detection.began,
            serious=pl.col("impact") > Impact.WEATHER,
        )
    )
    return ends.collect(engine="in-memory")


def _by_actor(findings: list[Member]) -> dict[Party, list[Member]]:
    """Each actor's findings in order of rank, without the low ones that are from before its trouble began."""
    acts = defaultdict(list)
    for each in findings:
        for actor in each.actors:
            acts[actor].append(each)
    for actor, own in acts.items():
        start = min((each.began for each in own if each.severity >= MEDIUM), default=0)
        acts[actor] = [each for each in own if each.severity >= MEDIUM or each.began >= start - FOLLOWS[LOW]]
    return acts


def _ways_in(
    findings: list[Member], acts: dict[Party, list[Member]], sessions: Sessions, hubs: set[str]
) -> Iterator[Link]:
    """For each serious act of a host, the strongest finding that reached that host shortly before."""
    reaching = defaultdict(list)
    for each in findings:
        for reach in each.reaches * each.moves:
            if each.severity >= MEDIUM or reach.target.name not in hubs:
                reaching[reach.target].append((each, reach))
    for host, ways in reaching.items():
        for act in (each for each in acts.get(host, []) if each.severity >= MEDIUM):
            others = [(way, reach) for way, reach in ways if way is not act]
            before = [(w, r) for w, r in others if act.began - FOLLOWS[w.severity] <= r.first <= act.began + SLACK]
            # A finding may begin with some of its host's ordinary work, and so seem older than the break-in.
            latest = min(act.last, act.began + FOLLOWS[LOW])
            during = [(w, r) for w, r in others if w.severity >= MEDIUM and act.began <= r.first <= latest]
            before.sort(key=lambda each, act=act: (-each[0].severity, -_last_trouble(each[0], act, acts)))  # type: ignore[misc]
            for way, reach in (before or during)[:1]:
                # It enters this story when it reached this host, whatever it did elsewhere before.
                way.began = way.began if way.present else reach.first
                sources = (each.name for each in way.actors if not each.is_account)
                users = filter(None, (sessions.account_at(host.name, reach.last, source) for source in sources))
                way.present += [reach.target, *map(_account, users)]
                if reach.first - SLACK <= act.began <= reach.last + SLACK:
                    act.let_in = [each for each in way.actors if each != host]
                yield way, act


def _last_trouble(way: Member, act: Member, acts: dict[Party, list[Member]]) -> int:
    """Of ways that are equally severe, the likeliest is from where a high finding began last before the act."""
    own = (each for actor in way.actors for each in acts[actor] if each.severity >= HIGH and each is not way)
    return max((each.began for each in own if each.began <= act.began), default=0)


def _at_the_keyboard(acts: dict[Party, list[Member]], sessions: Sessions) -> Iterator[Link]:
    """A host's serious act, and the findings of the account that was logged on there."""
    for host, own in acts.items():
        for act in (each for each in own if each.severity >= MEDIUM and not host.is_account):
            if user := sessions.account_at(host.name, act.began):
                act.present.append(_account(user))
                near = (each for each in acts.get(_account(user), []) if abs(each.began - act.began) <= FOLLOWS[MEDIUM])
                yield from ((act, each) for each in near)


def _shared(findings: list[Member], hubs: set[str]) -> Iterator[Link]:
    """High findings that have one target, such as a controller that two hosts call."""
    first: dict[Party, Member] = {}
    for each in findings:
        for reach in each.reaches * (each.severity >= HIGH):
            if reach.target.name not in hubs:
                yield each, first.setdefault(reach.target, each)


def _mentioned(found: dict[BaseView, pl.DataFrame], detections: Sequence[Detection]) -> dict[str, list[str]]:
    """By finding, the hosts of the URLs in its serious behaviours."""
    parts = [
        table.filter(pl.col("severity") >= MEDIUM, kind=kind).select("finding", text=text)
        for table in found.values()
        for kind in table["kind"].unique()
        if (text := detections[kind].mentions) is not None
    ]
    if not parts:
        return {}
    host = pl.col("text").str.extract_all(URL_HOST).explode().str.to_lowercase().str.replace(r"^.*//", "")
    return dict(pl.concat(parts).group_by("finding").agg(host.drop_nulls().unique()).iter_rows())


def _one_controller(findings: list[Member], mentioned: dict[str, list[str]], site: Site) -> Iterator[Link]:
    """A high finding, and the serious ones that call, look up or name a host in the same rare domain."""
    names = [
        (each, name)
        for each in findings
        if each.severity >= MEDIUM
        for name in (*(reach.target.shown for reach in each.reaches), *mentioned.get(each.finding, ()))
    ]
    if len({each for each, _ in names}) < 2:
        return
    domains = dict(rare_domains(pl.Series([name for _, name in names]), site).iter_rows())
    first: dict[str, Member] = {}
    for each, name in names:
        if name in domains and (strongest := first.setdefault(domains[name], each)).severity >= HIGH:
            yield each, strongest
