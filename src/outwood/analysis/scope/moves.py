"""Moves between machines: how each was reached, and where the attacker went from it.

Most of what a taken machine does is still its ordinary work. So a route counts by how unusual it is for the pair, the
account and the hour, and by what follows on the far side.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from outwood.analysis.detections.evidence import FAIR, LARGELY, MOSTLY, PARTLY, SLIGHT, STRONG, WEAK
from outwood.analysis.scope.case import LOOK_BACK, SLACK, SURE, Case, Party, Tie, Weight, account, graded, host
from outwood.analysis.scope.routes import A_SITTING, AT_ONCE, BULK, CONTROL, NETWORK, OFFERED, TICKET, Routes, routine
from outwood.analysis.scope.selection import Row
from outwood.analysis.scope.signs import SESSIONS, Sign, Signs
from outwood.common import units
from outwood.common.units import DAY, HOUR, MICROSECONDS, MINUTE
from outwood.findings.record import MEDIUM
from outwood.logs.entities.built_in_accounts import ON_EVERY_MACHINE, SUPERUSERS

_HOUR, _DAY = HOUR * MICROSECONDS, DAY * MICROSECONDS
MODERATE = (WEAK + FAIR) / 2
# Of the routes that were used just before some trouble, one that is this much odder explains it better.
ODDER = WEAK
# A machine that controls this many others in its ordinary work is an administrator's.
ADMINISTERED = 3
SENTENCES = {
    NETWORK: "{source} logged on to {target}{as_user} over the network.",
    OFFERED: "{source} offered a password to {target}{as_user}.",
    TICKET: "{source} got a Kerberos ticket for {target}{as_user}.",
    BULK: "{source} exchanged over 100 MB with {target} in one connection.",
}


@dataclass
class Moves:
    case: Case
    routes: Routes
    signs: Signs
    has_baseline: bool
    ended: int

    def onward(self) -> Iterator[Tie]:
        """From each machine in the scope, and from each of the attacker's addresses."""
        for name, since in self.case.of_type("host", "address"):
            for route in self.routes.moves("source", name):
                tie = self._tie(route, None if host(name) in self.case.undated else since)
                if route["outside"]:
                    known = Weight(STRONG if route["user"] else FAIR, "the address is the attacker's")
                    yield replace(tie, weights=(known, *tie.weights))
                elif self.case.holds(tie.source, tie.at):
                    yield _doubted(tie, PARTLY * (tie.source in self.case.undated))
        for party in list(self.case.since):
            for sign in self.signs.by(party):
                if sign.got_in and sign.source == party and self.case.holds(party, sign.last):
                    yield from self._entry(sign, WEAK)

    def by_accounts(self) -> Iterator[Tie]:
        """Where the attacker's accounts went from machines that are not yet in the scope."""
        for name, since in self.case.of_type("user"):
            user = account(name)
            if name in ON_EVERY_MACHINE and user not in self.case.leads:
                continue
            for route in self.routes.moves("user", name):
                if route["first"] >= since - SLACK and not self.case.holds(_source(route), route["first"]):
                    tie = self._tie(route, None if user in self.case.undated else since)
                    tie = replace(tie, brings=(tie.source, *tie.brings))
                    sure = name in self.case.made or (user in self.case.leads and user not in self.case.undated)
                    tie = _doubted(tie, PARTLY * (not sure))
                    if sure or tie.points >= SURE:
                        yield tie
                    else:
                        self.case.doubt(tie)

    def ways_in(self) -> Iterator[Tie]:
        """For each machine, the account of how it was reached that is clearly the best. Others go to the analyst."""
        entered = {each.target: each.at for each in self.case.followed.values() if each.kind == "move"}
        for name, since in self.case.of_type("host"):
            target = host(name)
            until = self.ended if target in self.case.undated else since + SLACK
            earliest = self.case.began if target in self.case.undated else since - LOOK_BACK
            found = [tie for sign in self.signs.at(target) for tie in self._entry(sign) if sign.last >= earliest]
            explained = entered.get(target, until + 1) <= until
            routes = (each for each in self.routes.moves("target", name) if each["outside"] or not explained)
            # An outsider's way in counts whenever it came, since some earlier finding may be a false alarm.
            ties = [
                each
                for each in (*found, *map(self._way_in, routes))
                if earliest <= each.at <= until or _is_entry(each) or (each.source.is_indicator and each.user)
            ]
            ties.sort(key=lambda each: -each.points)
            for tie in ties:
                rival = next((each.points for each in ties if each.source != tie.source), 0)
                is_best = tie is ties[0] and tie.points >= rival + SLIGHT
                if tie.points >= SURE and (is_best or _is_entry(tie) or (tie.source.is_indicator and tie.user)):
                    yield replace(tie, kind="move", brings=(tie.source, *tie.brings))
                elif not self.case.was_entered(target) or abs(tie.at - since) <= _HOUR / 4:
                    self.case.doubt(replace(tie, kind="move"))

    def _way_in(self, route: Row) -> Tie:
        tie = self._tie(route, None)
        # The account's own finding about this very logon has been weighed already.
        ends = [(tie.source, tie.at + SLACK), *([(account(tie.user), tie.at - SLACK)] if tie.user else [])]
        signs = (sign for party, until in ends for sign in self.signs.by(party) if sign.first <= until)
        if self.case.holds(tie.source, tie.at) or any(
            each.is_serious and each.last >= tie.at - LOOK_BACK for each in signs
        ):
            return replace(tie, weights=(*tie.weights, Weight(WEAK, "the source was already in trouble")))
        # With no trouble at either end, an odd logon is only an odd logon.
        return _doubted(tie, PARTLY * (tie.target in self.case.undated))

    def _entry(self, sign: Sign, more: float = 0) -> Iterator[Tie]:
        """A finding that shows a way in, or an outsider's attack that trouble followed."""
        if not (sign.source and sign.target and self.routes.is_machine(sign.target)) or sign.source == sign.target:
            return
        if not sign.got_in and (sign.source.type == "host" or sign.level < MEDIUM):
            return
        weights = [Weight((sign.points + more + WEAK) if sign.got_in else FAIR, f"it is {sign.described}")]
        weights += self._trouble_after(sign.source, sign.target, sign.first, sign.last)
        user = sign.user and sign.user.name
        brings = (sign.target, *filter(None, [sign.user]))
        kind = "move" if sign.got_in else "attack"
        yield Tie(kind, sign.source, sign.target, sign.first, "", tuple(weights), sign.finding.rank, user, "", brings)

    def _tie(self, route: Row, since: int | None) -> Tie:
        """The route's first use, or a later one that trouble followed at once. `since` is when its source was taken."""
        source, target = _source(route), host(route["target"])
        is_new = since is None or route["first"] >= since - SLACK
        start = route["first"] if since is None else since
        oddness, newness = (list(self._oddness(route, start)), self._newness(route, start)) if is_new else ([], 0)
        after = self._trouble_after(source, target, route["first"], route["first"])
        choices = [(route, [*oddness, *(each._replace(points=each.points * newness) for each in after)])]
        for use in self.routes.before_onsets(route):
            if since is None or use["first"] >= since - SLACK:
                own = oddness if use["first"] == route["first"] else []
                choices.append((use, [*own, *self._at_once(route, use)]))
        for use, weights in choices:
            weights += self._findings_on(source, target, use, newness > 0 and use["first"] == route["first"])
        use, weights = max(choices, key=lambda choice: sum(each.points for each in choice[1]))
        text = SENTENCES.get(route["way"], f"{{source}} reached {{target}} by {route['way']}{{as_user}}.")
        user = route["user"]
        return Tie(
            "move", source, target, use["first"], text.replace("{as_user}", " as {user}" * bool(user)), tuple(weights),
            self.routes.records(use), user, brings=(target, *([account(user)] if user else [])),
        )  # fmt: skip

    def _newness(self, route: Row, since: int) -> float:
        """How sure it is that the pair had not met in this way before."""
        control = route["way"] in CONTROL
        alike = (BULK,) if route["way"] == BULK else CONTROL if control else None
        met = (
            each["target"] == route["target"] and each["first"] < since - SLACK and (not alike or each["way"] in alike)
            for each in self.routes.moves("source", route["source"])
        )
        known = route["way"] != BULK and (route["source"], route["target"], None, control) in self.routes.past
        if known or any(met):
            return 0
        return self._watched(route["first"]) * (1 - LARGELY * graded(routine(route), 2, 5))

    def _watched(self, moment: int) -> float:
        """At the start of the logs everything is new."""
        return 1 if self.has_baseline else graded(moment - self.case.began, 0, _HOUR)

    def _oddness(self, route: Row, since: int) -> Iterator[Weight]:
        newness, source = self._newness(route, since), route["source"]
        if route["way"] == BULK:
            yield Weight(STRONG * newness, "the two had exchanged nothing so large before")
        elif route["way"] in CONTROL:
            usual = self._usual_targets(source, route["target"], since)
            administers = graded(len(usual), 0, ADMINISTERED)
            yield Weight(
                MODERATE * newness * (1 - LARGELY * administers), "the source had opened no such session there before"
            )
            yield Weight(WEAK * newness * (not usual), "the source does not otherwise control other machines")
        else:
            clients = {each["source"] for each in self.routes.where("target", route["target"])}
            yield Weight(WEAK * newness * (1 - graded(len(clients), 3, 8)), "the two had not met before")
        if route["user"]:
            yield from self._of_account(route, since)

    def _usual_targets(self, source: str, besides: str, since: int) -> set[str | None]:
        """The machines that it controls in its ordinary work."""
        routes = (each for each in self.routes.moves("source", source) if each["way"] in CONTROL)
        usual = {each["target"] for each in routes if each["first"] < since - SLACK or routine(each) > 2}
        known = {target for one, target, _, control in self.routes.past if one == source and control}
        return (usual | known) - {besides}

    def _of_account(self, route: Row, since: int) -> Iterator[Weight]:
        name, source, first = route["user"], route["source"], route["first"]
        uses, user = self.routes.where("user", name), account(name)
        # The logon that gave the account away says nothing more for being the attacker's.
        taken = self.case.holds(user, first - 2 * SLACK * (user not in self.case.leads))
        taken &= user not in self.case.undated
        earlier = [each for each in uses if each["first"] < since - SLACK]
        homes = {each["source"] or each["target"] for each in earlier if not each["outside"] or route["outside"]}
        there = [each for each in self.routes.where("source", source) if each["user"]]
        # A machine's own user may first show after it was taken.
        is_own = sum(each["count"] for each in there if each["user"] == name) > max(
            sum(each["count"] for each in there) / 2, 2 * route["count"]
        )
        # Where a machine and an account are known only by each other, they belong together.
        others = {each["user"] for each in (*there, *self.routes.where("target", source))} - {name, None}
        is_own |= not (others or homes - {source} or route["outside"] or name in ON_EVERY_MACHINE)
        is_foreign = not (is_own or source in homes or (source, None, name, False) in self.routes.past)
        foreign = is_foreign * self._watched(first) * (1 - LARGELY * graded(routine(route), 2, 5))
        everywhere = name in ON_EVERY_MACHINE
        roams = 0 if everywhere else graded(len({each["source"] for each in uses} - {None, source}), 1, 4)
        points = MODERATE if route["way"] in CONTROL else WEAK
        yield Weight(points * foreign * (1 - MOSTLY * roams), "the account had not been used from there")
        yield Weight(SLIGHT * foreign * (name in SUPERUSERS), "it is a superuser's")
        if name in self.case.made:
            yield Weight(STRONG, "the attacker made the account")
        elif taken and not everywhere:
            visited = (None, route["target"], name, False) in self.routes.past
            visited |= any(each["target"] == route["target"] for each in earlier)
            weight = WEAK * (not visited) * self._watched(first) + WEAK * foreign
            yield Weight(weight, "the attacker had the account by then")
        if earlier and first - earlier[0]["first"] >= 2 * _DAY:
            hours = (each["hours"] for each in earlier)
            near = sum(1 << (first // _HOUR + step) % 24 for step in (-1, 0, 1))
            yield Weight(WEAK * (not any(each & near for each in hours)), "the account is otherwise idle at that hour")

    def _trouble_after(self, source: Party, target: Party, first: int, last: int) -> list[Weight]:
        """The first serious thing that the target then did. It says less if there was trouble there just before."""
        own = [each for each in self.signs.onsets(target) if each.last >= first - _DAY]
        sign = next((each for each in own if each.first >= first - SLACK), None)
        began = sign.first if sign else None
        # The analyst's word, or a call to the attacker, dates it as well as a finding does.
        known = None if target in self.case.undated or self.case.was_entered(target) else self.case.since.get(target)
        if known is not None and (began is None or known < began):
            sign, began = None, known
        if began is None or not first - SLACK <= began <= last + LOOK_BACK:
            return []
        wait = max(began - last, 0)
        share = 1 - PARTLY * graded(wait, AT_ONCE, _HOUR) - (MOSTLY - PARTLY) * graded(wait, _HOUR, _DAY)
        share *= 1 - MOSTLY * (
            bool(own and own[0].first < first - SLACK) or self._is_explained(source, target, last, began)
        )
        what = sign.described if sign else "its known trouble"
        return [Weight((sign.points if sign else STRONG) * share * (1 - PARTLY), f"{what} began there {_later(wait)}")]

    def _is_explained(self, source: Party, target: Party, first: int, onset: int) -> bool:
        """Whether a move that has been followed came between this one and the trouble."""
        return any(
            each.kind == "move" and each.target == target and each.source != source and first < each.at <= onset + SLACK
            for each in self.case.followed.values()
        )

    def _at_once(self, route: Row, use: Row) -> list[Weight]:
        """A finding began on the target right after this use. For a busy route that is mostly chance."""
        own = self.signs.onsets(host(route["target"]))
        # Several findings may tell of the first minutes of one visit.
        sign = max((each for each in own if 0 <= each.first - use["onset"] <= SLACK), key=lambda each: each.level)
        wait = max(use["onset"] - use["last"], 0)
        window = 4 * max(wait, MINUTE * MICROSECONDS / 2)
        chance = min((route["count"] - use["count"]) * window / max(self.ended - self.case.began, 1), 1)
        share = (1 - chance) * (1 - PARTLY * graded(wait, 0, AT_ONCE))
        in_session = sign.on_machine and route["way"] in CONTROL and sign.user == account(route["user"])
        if in_session:
            share = 1 - PARTLY * graded(wait, 0, A_SITTING)
        if own[0].first < use["onset"] - SLACK:
            share *= 1 - LARGELY
        if not (sign.on_machine or route["way"] in CONTROL):
            share *= 1 - PARTLY
        if sign.user and route["user"]:
            share *= 1 if sign.user.name == route["user"] else 1 - MOSTLY
        if self._has_rival(route, use) or self._is_explained(
            _source(route), host(route["target"]), use["last"], use["onset"]
        ):
            share *= 1 - LARGELY
        # The log does not say whether an offered password was taken.
        share *= 1 - PARTLY * (route["way"] == OFFERED)
        # That is no coincidence, since the program ran in the session.
        certain = WEAK * share * in_session
        where = "in that account's session" if in_session else "there"
        return [
            Weight(
                sign.points * share + certain, f"{sign.described} began {where} {_later(use['onset'] - use['first'])}"
            )
        ]

    def _has_rival(self, route: Row, use: Row) -> bool:
        def odd(each: Row) -> float:
            return sum(weight.points for weight in self._oddness(each, each["first"]))

        rivals = (
            each
            for each in self.routes.moves("target", route["target"])
            if each["source"] != route["source"] and use["onset"] - AT_ONCE <= each["first"] <= use["onset"] + SLACK
        )
        own = odd(route) if use["first"] == route["first"] else 0
        return any(odd(each) >= own + ODDER for each in rivals)

    def _findings_on(self, source: Party, target: Party, use: Row, is_new: bool) -> list[Weight]:
        """The strongest that holds this use. For an old route, a finding of unusual sessions must begin with it."""

        def of_the_logon(sign: Sign) -> bool:
            return (
                sign.source in (None, source)
                and sign.user == account(use["user"])
                and sign.finding.kind not in SESSIONS
            )

        own = (
            each
            for each in self.signs.at(target)
            if ((each.source == source and (each.got_in or each.finding.kind in SESSIONS)) or of_the_logon(each))
            and each.first - SLACK <= use["first"] <= (each.last if each.got_in or is_new else each.first) + SLACK
        )  # fmt: skip
        sign = max(own, key=lambda each: (each.finding.kind not in SESSIONS, each.level), default=None)
        # A finding of an unusual session rests on the same rarity that has already been weighed.
        share = 1.0
        if sign and sign.finding.kind in SESSIONS:
            usual = self._usual_targets(source.name, target.name, self.case.since.get(source) or use["first"])
            share = (1 - PARTLY) * (1 - LARGELY * graded(len(usual), 0, ADMINISTERED))
        return [Weight(sign.points * share, f"it is in {sign.described}")] if sign else []


def _source(route: Row) -> Party:
    return Party("address", route["source"]) if route["outside"] else host(route["source"])


def _is_entry(tie: Tie) -> bool:
    """A finding says that it got in."""
    return isinstance(tie.records, int) and tie.kind == "move"


def _doubted(tie: Tie, share: float) -> Tie:
    return replace(tie, weights=tuple(each._replace(points=each.points * (1 - share)) for each in tie.weights))


def _later(wait: int) -> str:
    return "at once" if wait < MICROSECONDS else f"{units.duration(wait / MICROSECONDS)} later"
