"""The attacker's domains and addresses: which of a taken machine's peers they are, and who else calls them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import polars as pl

from outwood.analysis.behaviours.site import Network
from outwood.analysis.behaviours.table import Kept
from outwood.analysis.behaviours.view import Scene
from outwood.analysis.detections.evidence import FAIR, GRAVE, MOSTLY, SLIGHT, STRONG, WEAK
from outwood.analysis.scope.case import SLACK, Case, Party, Tie, Weight, account, graded, host
from outwood.analysis.scope.names import PERSON
from outwood.analysis.scope.selection import Reading, Row, Selection, merged, tally
from outwood.analysis.scope.signs import Sign, Signs
from outwood.analysis.views.processes.trees import commands_in
from outwood.analysis.views.traffic.network import CONVERSATIONS
from outwood.common.units import HOUR, MICROSECONDS
from outwood.findings.record import MEDIUM
from outwood.logs.entities import protocols, world
from outwood.logs.entities.domains import registered
from outwood.logs.entities.indicators import Indicators
from outwood.logs.entities.spellings import ADDRESS_LIKE
from outwood.logs.events import process
from outwood.logs.events.dns import DNS
from outwood.logs.events.flow import FLOW
from outwood.logs.events.outcomes import UNASKED
from outwood.logs.events.process import PROCESS
from outwood.logs.reading.match_rules import WORD

CONNECTED, LOOKED_UP, RAN = range(3)
"""The places of the readings."""
# One lookup may be a mail filter's or an analyst's. This many are a program that keeps trying.
MANY_LOOKUPS = 10
# An address with more domains than this is a hosting company's.
MOST_DOMAINS = 3
_CALLS = {"source": pl.String, "peer": pl.String, "name": pl.String, "address": pl.String, "user": pl.String}
_PEER, _NAME, _ADDRESS = pl.col("peer"), pl.col("name"), pl.col("address")
_NOTHING = pl.lit(None, pl.String)


def _outbound(network: Network, rows: pl.DataFrame) -> pl.DataFrame:
    """Connections that the site's machines opened to the world, directly or by proxy."""
    inside = network.inside.among(rows["source"], rows["destination"]).implode()
    leaves = ~pl.col("destination").is_in(inside)
    # A sensor that missed a handshake may take a server's answer to a scanner for a call.
    opened = pl.col("proto").is_in(["tcp", "udp"]) & ~UNASKED & ~pl.col("source_port").is_in(protocols.WEB_PORTS)
    rows = rows.filter(
        pl.col("source").is_in(inside), leaves | pl.col("far_port").is_not_null(), opened.fill_null(True)
    )
    name = _NAME.cast(pl.String)
    # The proxy may have been asked for an address.
    literal = pl.when(name.str.contains(ADDRESS_LIKE)).then(name)
    direct = pl.when(leaves, pl.col("far_port").is_null()).then(pl.col("destination").cast(pl.String))
    return rows.with_columns(name=pl.when(literal.is_null()).then(name), address=pl.coalesce(literal, direct))


def _from_machines(network: Network, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(source=network.machines.at(rows["source"], rows["ts"])["machine"])


def _calls_of(network: Network, machines: list[str], events: pl.DataFrame) -> pl.DataFrame:
    spellings = {*machines, *network.machines.ties.filter(pl.col("machine").is_in(machines))["spelling"]}
    # A proxy's calls are its clients'.
    spellings -= set(network.census.roles.filter(role="proxy")["address"])
    rows = _from_machines(
        network, _outbound(network, events.filter(pl.col("source").cast(pl.String).is_in(list(spellings))))
    )
    return rows.filter(pl.col("source").is_in(machines)).with_columns(peer=pl.coalesce(_NAME, _ADDRESS))


def _listed(wanted: Indicators, rows: pl.DataFrame) -> pl.DataFrame:
    """Those whose name or address is wanted, with that as their `peer`. One that has both comes twice."""
    found = {"name": wanted.of_names(rows["name"]), "address": wanted.of_addresses(rows["address"])}
    met = (rows.join(table.rename({"value": end, "indicator": "peer"}), on=end) for end, table in found.items())
    return pl.concat(met)


def _connections_to(network: Network, wanted: Indicators, events: pl.DataFrame) -> pl.DataFrame:
    rows = _outbound(network, events)
    # Relays pass on what others ask of them, and a mail server answers whoever wrote.
    relays = network.census.roles.filter(role="proxy")["address"].implode()
    source, port = pl.col("source").cast(pl.String), pl.col("port")
    passed_on = source.is_in(relays) | (port == protocols.MAIL_PORT)
    passed_on |= source.is_in(network.census.resolvers.implode()) & (port == protocols.DNS_PORT)
    rows = _from_machines(network, _listed(wanted, rows.with_columns(passed_on=passed_on)))
    return rows.with_columns(source=pl.when(~pl.col("passed_on")).then("source"), user=_NOTHING)


def _lookups_of(network: Network, wanted: Indicators, events: pl.DataFrame) -> pl.DataFrame:
    relays = network.census.roles.filter(pl.col("role").is_in(["proxy", "resolver"]))["address"].implode()
    rows = events.filter(pl.col("source").is_in(network.inside.among(events["source"]).implode()))
    rows = rows.with_columns(name=pl.col("query").str.to_lowercase(), address=_NOTHING, user=_NOTHING)
    rows = _listed(wanted, rows.with_columns(passed_on=pl.col("source").cast(pl.String).is_in(relays)))
    # A tunnel has countless names.
    return _from_machines(network, rows).with_columns(
        source=pl.when(~pl.col("passed_on")).then("source"), name=_NOTHING
    )


def _processes_naming(network: Network, peers: list[str], events: pl.DataFrame) -> pl.DataFrame:
    called = pl.when(pl.col("act").is_in([process.CONNECTION, process.LOOKUP])).then("target")
    text = pl.concat_str(called, "command", "decoded", separator=" ", ignore_nulls=True).str.to_lowercase()
    rows = network.accounts.resolved(events.filter(text.str.contains_any(peers)))
    hosts = text.str.extract_all(WORD).list.eval(pl.element().str.extract(r"^(?:\w+://)?([^/:?]+)"))
    rows = rows.with_columns(name=hosts, source="machine").explode("name").with_columns(address="name")
    rows = _listed(Indicators.of(peers), rows).unique(["row", "peer"])
    return _from_machines(network, rows).with_columns(user=PERSON, name=_NOTHING, address=_NOTHING)


def _party(peer: str) -> Party:
    return Party("address" if re.match(ADDRESS_LIKE, peer) else "domain", peer)


@dataclass
class Peers:
    case: Case
    scene: Scene
    signs: Signs
    kept: Kept
    _called: dict[str, list[Row]] = field(default_factory=dict)
    """By machine, the peers that it called."""
    _callers: dict[str, pl.DataFrame] = field(default_factory=dict)
    """By peer, the calls to it. Those that a relay passed on have no source."""
    _site_of: dict[str, str] = field(default_factory=dict)
    _fame: dict[str, float] = field(default_factory=dict)

    def is_called(self, peer: str) -> bool:
        self._read_callers([peer])
        return not self._callers[peer].is_empty()

    def callers(self) -> Iterator[Tie]:
        """Every machine that called one of the attacker's domains or addresses, and the other names of those."""
        peers = [name for name, _ in self.case.of_type("domain", "address")]
        self._read_callers(peers)
        for peer in peers:
            yield from self._aliases(peer)
            # A domain's links already tell of the calls that went to its addresses.
            calls = self._callers[peer].drop_nulls("source")
            for (source,), own in calls.group_by("source", maintain_order=True):
                if all(map(self._is_known_name, own["name"])) and _party(peer).type == "address":
                    continue
                yield self._call(peer, own, self._weights_of_call(own))
                for row in own.drop_nulls("user").iter_rows(named=True):
                    if self.case.holds(host(source), row["first"]):
                        yield self._by_account(peer, row)

    def controllers(self) -> Iterator[Tie]:
        """The peers of the machines in the scope, weighed as the attacker's own."""
        machines = dict(self.case.of_type("host"))
        self._read_peers([each for each in machines if each not in self._called])
        weights = {(name, peer): own for name in machines for peer, own in self._suspects(name).items()}
        sharing = defaultdict(set)
        for name in machines:
            for row in self._called[name]:
                sharing[row["site"]].add(name)
        for (_, peer), own in weights.items():
            own.append(Weight(WEAK * (len(sharing[peer]) > 1), "other machines in the scope call it too"))
        weights = {key: own for key, own in weights.items() if sum(each.points for each in own) >= FAIR}
        self._read_callers([peer for _, peer in weights])
        for (name, peer), own in weights.items():
            calls = self._callers[peer].filter(source=name)
            if len(calls) and _party(peer) not in self.case.since:
                if all(host(each) in self.case.since for each in self._callers[peer]["source"].drop_nulls()):
                    own.append(Weight(SLIGHT, "no other machine calls it"))
                share = self._credit(name, peer)
                yield self._call(peer, calls, [each._replace(points=each.points * share) for each in own])
        yield from self._inside_controllers()

    def unexplained(self) -> list[Party]:
        """Those that only a proxy or a resolver was seen to call."""
        known = [(peer, self._callers[peer]) for peer, _ in self.case.of_type("domain", "address")]
        if any(calls["source"].count() for _, calls in known):
            return []
        return [_party(peer) for peer, calls in known if len(calls)]

    def _suspects(self, name: str) -> dict[str, list[Weight]]:
        machine, found = host(name), defaultdict[str, list[Weight]](list)
        signs = [each for each in self.signs.by(machine) if self.case.holds(machine, each.last)]
        calls = [
            each
            for each in signs
            if each.target and each.target.type in ("domain", "address") and _is_about_its_peer(each)
        ]
        sites = self._sites([each.target.name for each in calls if each.target])
        for sign in sorted(calls, key=lambda each: -each.level):
            if sign.target and not found[site := sites[sign.target.name]]:
                found[site].append(Weight(sign.points, f"it is in {sign.described}"))
        commands = "\n".join(line for each in signs for line in commands_in(each.finding)).lower()
        moments = [each.first for each in signs if each.on_machine and each.is_serious]
        moments += [each.at for each in self.case.followed.values() if each.kind == "move" and each.target == machine]
        for row in self._called[name]:
            if not self.case.holds(machine, row["first"]):
                continue
            named = re.search(rf"(?<![\w-]){re.escape(row['site'])}(?![\w-])", commands) if commands else None
            at_once = any(-SLACK // 4 <= row["first"] - each <= SLACK // 2 for each in moments)
            found[row["site"]] += [
                Weight(STRONG * bool(named), "a suspicious command names it"),
                Weight((FAIR - SLIGHT) * at_once, "the first call came with the machine's trouble"),
                Weight(SLIGHT * (_party(row["site"]).type == "address"), "it was called by its address"),
                Weight(WEAK * graded(row["count"], 4, 16), "it was called again and again"),
            ]
        return found

    def _credit(self, name: str, peer: str) -> float:
        """What is left of the points once the peer's fame, its other users and its past are allowed for."""
        calls, machine = self._callers[peer].drop_nulls("source"), host(name)
        others = {each for each in calls["source"] if not self._is_suspect(host(each))}
        ordinary = graded(len(others), 1, max(4, self.scene.site.network.census.local_clients // 20))
        old = peer in self._past or not self.case.holds(
            machine, calls.filter(source=name).select(pl.min("first")).item()
        )
        found = [each for each in self.signs.by(machine) if each.target and each.target.name.endswith(peer)]
        old &= not any(each.is_serious for each in found)
        unplaced = machine in self.case.undated and not any(each.is_serious or not each.chronic for each in found)
        doubts = self._fame.get(peer, 0), ordinary, old, unplaced
        share = 1.0
        for each in doubts:
            share *= 1 - MOSTLY * each
        return share

    def _is_suspect(self, machine: Party) -> bool:
        return machine in self.case.since or self.signs.is_troubled(machine)

    def _inside_controllers(self) -> Iterator[Tie]:
        """An implant may call another machine of the site, which passes its traffic on."""
        hubs = set(self.scene.site.hosts.roles["address"])
        for sign in self.signs.all:
            ends = sign.source, sign.target
            if not (sign.source and sign.target and sign.source.type == sign.target.type == "host"):
                continue
            calls = sign.stage == "control" and sign.level >= MEDIUM and not sign.got_in
            taken = any(each and self.case.holds(each, sign.first) for each in ends)
            if calls and taken and not hubs & set(sign.finding.destinations):
                weights, brings = (Weight(sign.points, f"it is {sign.described}"),), (sign.source, sign.target)
                yield Tie("call", *brings, sign.first, "", weights, sign.finding.rank, brings=brings)

    def _weights_of_call(self, calls: pl.DataFrame) -> list[Weight]:
        if CONNECTED in calls["reading"]:
            return [Weight(GRAVE, "")]
        keeps_on = graded(calls.select(pl.sum("count")).item(), 1, MANY_LOOKUPS)
        return [Weight(FAIR + WEAK * keeps_on, "no connection to it was seen")]

    def _call(self, peer: str, calls: pl.DataFrame, weights: list[Weight]) -> Tie:
        """`calls` are one machine's. Its connections tell of them, unless its lookups came well before."""
        rows = merged(calls, ["reading", "source", "peer"]).sort("reading").rows(named=True)
        row = min(rows, key=lambda each: each["first"] - HOUR * MICROSECONDS * (each["reading"] == CONNECTED))
        verb = ("called", "looked up", "ran a program that named or called")[row["reading"]]
        machine, records = host(row["source"]), Selection.of(self._readings([peer]), row, "source", "peer")
        text, ends = f"{{source}} {verb} {{target}}.", (machine, _party(peer))
        return Tie("call", *ends, row["first"], text, tuple(weights), records, brings=ends)

    def _by_account(self, peer: str, row: Row) -> Tie:
        records, user = Selection.of(self._readings([peer]), row, "source", "peer", "user"), account(row["user"])
        text = "On {source}, a program of {target} named or called one of the attacker's servers."
        return Tie(
            "account", host(row["source"]), user, row["first"], text, (Weight(STRONG, ""),), records, None, "", (user,)
        )

    def _aliases(self, peer: str) -> Iterator[Tie]:
        """A domain's addresses and an address's domains, where nobody else's are there too."""
        calls = self._callers[peer].drop_nulls(["name", "address"])
        sites = self._sites(calls["name"].unique().to_list())
        for row in merged(calls, ["reading", "peer", "name", "address"]).sort("first", "name").iter_rows(named=True):
            address = Party("address", row["address"])
            domain = _party(peer) if peer != address.name else Party("domain", sites[row["name"]])
            tenants = self._sites(self._sightings.filter(address=address.name)["name"].to_list())
            others = {site for name, site in tenants.items() if not f".{name}".endswith(f".{domain.name}")}
            famous = any(self._fame[each] for each in ({*others, domain.name} - {peer}))
            shared = famous or len(others) >= MOST_DOMAINS or world.is_vendors(pl.Series([address.name]))[0]
            new = address if peer != address.name else domain
            if not shared and new not in self.case.since and not self._is_known_name(new.name):
                records = Selection.of(self._readings([peer]), row, "peer", "name", "address")
                text = "{source} was served from {target}."
                yield Tie("alias", domain, address, row["first"], text, (Weight(STRONG, ""),), records, brings=(new,))

    def _is_known_name(self, name: str | None) -> bool:
        return any(f".{name}".endswith(f".{each}") for each, _ in self.case.of_type("domain"))

    def _sites(self, names: list[str]) -> dict[str, str]:
        """What to block for each: its registered domain, unless others have names there too."""
        unknown = pl.Series("name", [each for each in set(names) if each not in self._site_of], pl.String)
        if len(addresses := unknown.filter(is_address := unknown.str.contains(ADDRESS_LIKE))):
            known = world.is_vendors(addresses) | addresses.is_in(protocols.PUBLIC_RESOLVERS)
            self._fame |= dict(zip(addresses, known, strict=True))
            self._site_of |= {each: each for each in addresses}
        if not is_address.all():
            table = world.of_names(unknown.filter(~is_address))
            own = pl.when(pl.col("fame") == 0, ~pl.col("dynamic")).then(pl.lit(registered(table["name"])))
            table = table.with_columns(site=pl.coalesce(own, _NAME))
            self._fame |= dict(table.select("site", "fame").iter_rows())
            self._site_of |= dict(table.select("name", "site").iter_rows())
        return {each: self._site_of[each] for each in names}

    @cached_property
    def _sightings(self) -> pl.DataFrame:
        """The names that clients asked each address for. Generated domains are only looked up."""
        return self.scene.background["sightings"].filter(pl.col("log") != "dns").select("address", "name").unique()

    @cached_property
    def _past(self) -> set[str]:
        past = self.scene.baseline.past(CONVERSATIONS) if self.scene.baseline else None
        known = [] if past is None else past["destination"].cast(pl.String).unique().to_list()
        return set(self._sites(known).values())

    def _readings(self, peers: list[str]) -> list[Reading]:
        network, wanted = self.scene.site.network, Indicators.of(peers)
        return [
            Reading(FLOW, partial(_connections_to, network, wanted)),
            Reading(DNS, partial(_lookups_of, network, wanted)),
            Reading(PROCESS, partial(_processes_naming, network, peers)),
        ]

    def _read_callers(self, peers: list[str]) -> None:
        while unread := sorted(set(peers) - set(self._callers)):
            # A name counts for the longest of those that it lies under, so a domain waits for its subdomains.
            now = [one for one in unread if not any(other.endswith(f".{one}") for other in unread)]
            calls = tally(self.kept, self._readings(now), _CALLS)
            self._callers |= {each: calls.filter(peer=each) for each in now}

    def _read_peers(self, machines: list[str]) -> None:
        if machines:
            reading = Reading(FLOW, partial(_calls_of, self.scene.site.network, machines))
            calls = tally(self.kept, [reading], {"source": pl.String, "peer": pl.String}).drop_nulls("peer")
            calls = calls.with_columns(site=_PEER.replace(self._sites(calls["peer"].to_list())))
            calls = merged(calls, ["source", "site"]).sort("first", "site")
            self._called |= {each: calls.filter(source=each).rows(named=True) for each in machines}


def _is_about_its_peer(sign: Sign) -> bool:
    """The targets of a scan or a flood are victims, and generated domains are mostly nobody's."""
    return (sign.stage == "control" and sign.finding.kind != "generated-domains") or "upload" in sign.finding.kind
