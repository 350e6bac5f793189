"""The accounts that the attacker used or made, and those that were only exposed."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from outwood.analysis.behaviours.site import Network
from outwood.analysis.behaviours.table import Kept
from outwood.analysis.detections.evidence import A_LITTLE, FAIR, GRAVE, MOSTLY, PARTLY, SLIGHT, STRONG, WEAK
from outwood.analysis.scope.case import LOOK_BACK, SLACK, Case, Party, Tie, Weight, account, graded, host
from outwood.analysis.scope.routes import A_SITTING, CLOUD, PRESENT, RDP, SSH, Routes
from outwood.analysis.scope.selection import Reading, Row, Selection, tally
from outwood.analysis.scope.signs import Sign, Signs
from outwood.analysis.stories.sessions import LONGEST_SESSION
from outwood.logs.entities.built_in_accounts import ON_EVERY_MACHINE
from outwood.logs.entities.commands import NEW_ACCOUNTS_NAME
from outwood.logs.events import action, process
from outwood.logs.events.action import ACTION
from outwood.logs.events.process import PROCESS

# An address from which this many accounts signed in before is an office's or a VPN's.
SHARED_FROM = 4
SESSIONS = (PRESENT, RDP, SSH)
_MADE = {"machine": pl.String, "maker": pl.String, "made": pl.String}


def _by_command(network: Network, events: pl.DataFrame) -> pl.DataFrame:
    made = pl.coalesce(pl.col("command").str.extract(each) for each in NEW_ACCOUNTS_NAME)
    return _makers(network, events.filter(pl.col("act") == process.START).with_columns(made=made))


def _by_audit(network: Network, events: pl.DataFrame) -> pl.DataFrame:
    rows = events.filter(pl.col("act") == action.ACCOUNT_MADE, pl.col("denied").ne_missing(True))
    return _makers(network, rows.with_columns(machine="destination", made="target"))


def _makers(network: Network, rows: pl.DataFrame) -> pl.DataFrame:
    rows = network.accounts.resolved(rows.drop_nulls("made"))
    return rows.with_columns(machine=network.machines.at(rows["machine"], rows["ts"])["machine"], maker="user")


def _sequel(signs: list[Sign], since: int, doubt: float) -> Weight:
    """The strongest of the findings that began after that time, which count for less as the hours pass."""
    shares = (1 - PARTLY * graded(each.first - since, A_SITTING, LOOK_BACK) for each in signs)
    return max(
        Weight(each.points * share * (1 - doubt), f"{each.described} followed")
        for each, share in zip(signs, shares, strict=True)
    )


@dataclass
class Accounts:
    case: Case
    network: Network
    routes: Routes
    signs: Signs
    kept: Kept

    def in_findings(self) -> Iterator[Tie]:
        """A finding that has an account and the place it acted from leads from either to the other."""
        for sign in self.signs.all:
            if not (sign.user and sign.source) or (sign.got_in and self.routes.is_machine(sign.target)):
                continue
            weights = (Weight(sign.points if sign.is_serious else FAIR, f"it is {sign.described}"),)
            stays_local = sign.user.name in ON_EVERY_MACHINE and sign.user not in self.case.leads
            if self.case.holds(sign.source, sign.first):
                brings = sign.user
            elif (
                self.case.holds(sign.user, sign.last)
                and not stays_local
                and not self._is_shared(sign.source, sign.first)
            ):
                brings = sign.source
            else:
                continue
            yield Tie("account", sign.source, sign.user, sign.first, "", weights, sign.finding.rank, brings=(brings,))

    def exposed_then_used(self) -> Iterator[Tie]:
        """Being logged on at a taken machine only exposes an account. It was stolen if its own trouble then begins."""
        text = "{target} had been logged on at {source}, and then began to act unusually."
        for name, since in self.case.of_type("host"):
            machine, present = host(name), self._present(name, since)
            busiest = max(present, key=lambda each: each["count"], default={}).get("user")
            for route in (each for each in present if each["user"] not in ON_EVERY_MACHINE):
                user, exposed = account(route["user"]), max(since, route["first"])
                signs = [] if user in self.case.since else self._begun_since(user, exposed)
                # An account whose password was guessed was not stolen from a machine.
                if signs and not signs[0].finding.kind.startswith("password-"):
                    unsure = machine in self.case.undated and user.name != busiest
                    # A thief would not need its owner's own desk.
                    unsure |= {each.source for each in signs} == {self._desk(user.name)}
                    weights, records = (_sequel(signs, exposed, PARTLY * unsure),), self.routes.records(route)
                    yield Tie("account", machine, user, signs[0].first, text, weights, records, brings=(user,))

    def _desk(self, name: str) -> Party:
        """The machine from which the account is mostly used."""
        uses = Counter[str]()
        for each in self.routes.where("user", name):
            uses[each["source"] or each["target"]] += each["count"]
        return host(uses.most_common(1)[0][0])

    def own_machines(self) -> Iterator[Tie]:
        """The machines at which a stolen account is logged on, where trouble began after it was stolen."""
        text = "{source} was logged on at {target} when trouble began there."
        for user, since, machine, route in self._sessions():
            signs = self._begun_since(machine, max(since, route["first"]))
            if signs and signs[0].user in (None, user) and signs[0].first <= route["last"] + LONGEST_SESSION:
                weights = (_sequel(signs, since, PARTLY * (user in self.case.undated)),)
                records = self.routes.records(route)
                yield Tie("account", user, machine, signs[0].first, text, weights, records, brings=(machine,))

    def thefts(self) -> Iterator[Tie]:
        """Where an account may have been stolen: a machine that it was logged on at, and that was in trouble first."""
        text = "{target} had been logged on at {source}, whose trouble came before its own."
        for user, since, machine, route in self._sessions():
            signs = [each for each in self.signs.onsets(machine) if since - LOOK_BACK <= each.first <= since]
            places = (host(each["target"]) for each in self.routes.where("user", user.name) if each["way"] in SESSIONS)
            explained = user.name in self.case.made or any(self.case.holds(each, since - 2 * SLACK) for each in places)
            if (
                signs
                and not explained
                and route["first"] <= since
                and route["last"] >= signs[0].first - LONGEST_SESSION
            ):
                best = max(signs, key=lambda each: (each.level, each.first))
                share = (1 - A_LITTLE) * (1 - PARTLY * graded(since - best.first, A_SITTING, LOOK_BACK))
                weights = (Weight(best.points * share, f"the machine had {best.described}"),)
                yield Tie("account", machine, user, since, text, weights, self.routes.records(route), brings=(machine,))

    def _sessions(self) -> Iterator[tuple[Party, int, Party, Row]]:
        """Of the accounts in the scope, with their times, at the machines that are not."""
        for name, since in self.case.of_type("user"):
            for route in self.routes.where("user", name) if name not in ON_EVERY_MACHINE else ():
                if route["way"] in SESSIONS and host(route["target"]) not in self.case.since:
                    yield account(name), since, host(route["target"]), route

    def _begun_since(self, party: Party, since: int) -> list[Sign]:
        """Its serious findings, unless it was in trouble before that time."""
        own = [each for each in self.signs.onsets(party) if each.last >= since - LONGEST_SESSION]
        return own if own and own[0].first >= since else []

    def made(self) -> Iterator[Tie]:
        """The help desk goes on making accounts on a taken controller, so being made there is not enough."""
        for row in self._made:
            user, at = account(self.network.accounts.one(row["made"])), row["first"]
            machine, maker = host(row["machine"] or ""), account(row["maker"] or "")
            nearby = (each for one in (machine, maker) for each in self.signs.by(one) if each.is_serious)
            by_machine = row["reading"] == 0 or machine in self.case.since or not row["maker"]
            weights = (
                Weight(STRONG * self.case.holds(maker, at), "the attacker had its maker's account"),
                Weight(WEAK * self.case.holds(machine, at), "the attacker had the machine"),
                Weight(
                    FAIR * any(each.first - SLACK <= at <= each.last + SLACK for each in nearby), "a finding covers it"
                ),
                Weight(FAIR * (user in self.case.since), "the attacker went on to use it"),
            )
            source = machine if by_machine and row["machine"] else maker
            if source.name and any(each in self.case.since for each in (machine, maker, user)):
                text = "The account {target} was made " + ("on {source}." if source == machine else "by {source}.")
                records = Selection.of(self._readings, row, *_MADE)
                tie = Tie("made", source, user, at, text, weights, records, brings=(source, user))
                yield tie
                if tie.key in self.case.followed:
                    self.case.made.add(user.name)

    def at_first_machine(self) -> Iterator[Tie]:
        """Where nobody came in over the network, the implant began in the session of whoever works there."""
        ties = list(self.case.followed.values())
        entered = {each.target for each in ties if each.kind == "move"}
        first = min((since for _, since in self.case.of_type("host")), default=None)
        for machine in sorted({each.source for each in ties if each.kind == "call"} - entered):
            since = self.case.since[machine]
            if since != first and not self.signs.is_troubled(machine):
                continue
            present = [each for each in self._present(machine.name, since) if each["first"] <= since + SLACK]
            if len({each["user"] for each in present}) == 1 and present[0]["user"] not in ON_EVERY_MACHINE:
                user, text = (
                    account(present[0]["user"]),
                    "{target} was the one person at {source} when its trouble began.",
                )
                weights = (Weight(STRONG, "no other way in was found"),)
                yield Tie(
                    "account", machine, user, since, text, weights, self.routes.records(present[0]), brings=(user,)
                )

    def sign_ins(self) -> Iterator[Tie]:
        """Accounts that signed in to a cloud from one of the attacker's addresses."""
        for name, _ in self.case.of_type("address"):
            address = Party("address", name)
            for route in self.routes.where("source", name):
                if route["way"] == CLOUD and route["user"]:
                    shared = address not in self.case.leads and self._is_shared(address, self.case.since[address])
                    weights = (Weight(GRAVE * (1 - MOSTLY * shared), "the address is the attacker's"),)
                    user, text = account(route["user"]), "{target} was used from {source}."
                    records = self.routes.records(route)
                    yield Tie("sign-in", address, user, route["first"], text, weights, records, brings=(address, user))
        for name, since in self.case.of_type("user"):
            if account(name) not in self.case.undated:
                yield from self._new_places(name, since)

    def _new_places(self, name: str, since: int) -> Iterator[Tie]:
        """People change their addresses all the time, so only one that came with the trouble is followed."""
        routes = [each for each in self.routes.where("user", name) if each["way"] == CLOUD and each["outside"]]
        moments = [since, *(each.first for each in self.signs.by(account(name)) if each.is_serious)]
        for route in routes:
            address = Party("address", route["source"])
            first = min(each["first"] for each in self.routes.where("source", address.name))
            known = (address.name, None, name, False) in self.routes.past
            if first >= since - SLACK and not known and address not in self.case.since:
                during = any(route["first"] - SLACK <= each <= route["last"] + SLACK for each in moments)
                watched = graded(first - routes[0]["first"], 0, LONGEST_SESSION)
                weights = (
                    Weight((FAIR - SLIGHT) + SLIGHT * watched, "nobody had used the address before"),
                    Weight((FAIR - SLIGHT) * during, "it was in use when the account's trouble showed"),
                )
                text, records = "{target} was used from {source}.", self.routes.records(route)
                yield Tie("sign-in", address, account(name), route["first"], text, weights, records, brings=(address,))

    def exposed(self) -> dict[str, list[str]]:
        """For each account that is not in the scope, the machines in it that held its secrets."""
        found = defaultdict[str, dict[str, None]](dict)
        for machine, since in self.case.of_type("host"):
            for route in self._present(machine, since):
                if account(route["user"]) not in self.case.since:
                    found[route["user"]][machine] = None
        return {user: list(machines) for user, machines in found.items()}

    def _present(self, machine: str, since: int) -> list[Row]:
        """A logon over the network leaves no secret on the server, but shows that the client had one."""
        there = (each for each in self.routes.where("target", machine) if each["way"] in SESSIONS)
        routes = (*there, *self.routes.where("source", machine))
        return [each for each in routes if each["user"] and each["last"] >= since - LONGEST_SESSION]

    def _is_shared(self, place: Party, before: int) -> bool:
        routes = self.routes.where("source", place.name) if place.type == "address" else []
        return len({each["user"] for each in routes if each["first"] < before - SLACK} - {None}) >= SHARED_FROM

    @cached_property
    def _readings(self) -> list[Reading]:
        return [Reading(PROCESS, partial(_by_command, self.network)), Reading(ACTION, partial(_by_audit, self.network))]

    @cached_property
    def _made(self) -> list[Row]:
        return tally(self.kept, self._readings, _MADE).rows(named=True)
