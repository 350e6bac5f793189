"""Which spellings are one machine, and when: its short name, its full names, and each address while it holds that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from outwood.common.units import DAY, MICROSECONDS, MINUTE
from outwood.logs.entities.networks import MULTICAST, ON_LINK, Inside, within
from outwood.logs.entities.spellings import ADDRESS_LIKE, Domain, domains_by_name, machine_parts, plain_name, short_name
from outwood.logs.events.enrichment import host_name
from outwood.settings import is_network

# Zeek may log a lease a little after the first packets that use it.
LEASE_LAG = MINUTE * MICROSECONDS
# A laptop may be wired, wireless and on a VPN in one day. A name with more addresses is a make's, such as "iphone".
MOST_ADDRESSES = 3
# An address with more names than this answers for others, as a sinkhole or a gateway does.
MOST_NAMES = 5
EARLIEST, LATEST = -(2**62), 2**62

TIES = pl.Schema({"spelling": pl.String(), "machine": pl.String(), "since": pl.Int64(), "until": pl.Int64()})
_ALWAYS = {"since": pl.lit(EARLIEST, pl.Int64), "until": pl.lit(LATEST, pl.Int64)}
_SPELLING, _MACHINE, _ADDRESS, _TIME = map(pl.col, ("spelling", "machine", "address", "ts"))
_IN_FORCE = _TIME.is_between("since", "until", closed="left")
_IS_ADDRESS = _SPELLING.str.contains(ADDRESS_LIKE)


@dataclass(frozen=True)
class Machines:
    ties: pl.DataFrame = field(default_factory=TIES.to_frame)
    """When each spelling meant which machine. A machine goes by the name in its leases, or else by its address."""
    outside: frozenset[str] = frozenset()
    """Names on the Internet that begin as some machine's does."""

    @staticmethod
    def of(leases: pl.DataFrame, names: pl.DataFrame, inside: Inside, servers: pl.Series) -> "Machines":
        """`leases` come from `tenures`. `names` has each `name` that was vouched for, with its `address`."""
        addresses = names["address"].unique()
        local = inside.among(addresses)
        own = names.filter(_ADDRESS.is_in(local.filter(~within(local, ON_LINK + MULTICAST)).implode()))
        own = own.select("address", spelling="name").unique().filter(pl.len().over("address") <= MOST_NAMES)
        leases = leases.with_columns(spelling=host_name(pl.col("name")))
        spellings = pl.concat([own["spelling"], leases["spelling"]]).unique().drop_nulls()
        domains = domains_by_name(spellings)
        plain = _SPELLING.replace({each: plain_name(domains, each) for each in spellings})
        own, leases = own.with_columns(plain=plain), leases.with_columns(plain=plain)
        leased = _leased(leases, own.filter(_ADDRESS.is_in(servers.implode())))
        named = pl.concat([leased.drop_nulls("plain").select("spelling", "plain", "machine"), _fixed(own, leased)])
        ties = [
            leased.select(spelling="address", machine="machine", since="since", until="until"),
            *(named.select(spelling=each, machine="machine", **_ALWAYS) for each in ("spelling", "plain")),
        ]
        far = names.filter(~_ADDRESS.is_in(local.implode()), _ADDRESS.str.contains(ADDRESS_LIKE))["name"]
        far = pl.concat([far, far.str.extract(r"([^.]+\.[^.]+)$")]).unique()
        outside = far.filter(far.str.extract(r"^([^.]+)\.").is_in(list(domains)))
        return Machines(pl.concat(ties).unique().sort("since", "spelling"), frozenset(outside) - set(own["spelling"]))

    def at(self, spellings: pl.Series, times: pl.Series) -> pl.DataFrame:
        """For each spelling, the `machine` that it meant at that time, and its `address` then, or else the spelling."""
        return self._at(spellings, times, self._plain(_names_among(spellings)))

    def loosely_at(self, spellings: pl.Series, times: pl.Series) -> pl.Series:
        """Each `machine` without its domain, to compare names from different logs that nothing ties to an address."""
        return self.at(spellings, times).select(short_name(pl.col("machine").str.to_lowercase())).to_series()

    def fits(self, meant: Sequence[str], spellings: pl.Series, times: pl.Series) -> pl.Series:
        """Whether each was then one of the machines that are meant, by a name, an address or a network."""
        networks = [each for each in meant if is_network(each)]
        machines = [each for each in meant if "/" not in each]
        distinct, names = spellings.unique().drop_nulls().cast(pl.String), _names_among(spellings)
        plain = self._plain([*names, *machines])
        spans = self._spans(machines, plain)
        # Of very many records, few have a name or one of these addresses, and only those need their times looked at.
        tied = pl.concat([self.ties.join(spans, on="machine", how="semi")["spelling"], spans["machine"]])
        timely = distinct.filter(distinct.replace(plain).is_in(tied.implode()))
        timely = pl.concat([timely, names]) if networks else timely
        places = spellings.is_in(timely.implode()).arg_true()
        rows = self._at(spellings[places], times[places], plain).with_columns(place=places, ts=times[places])
        found = [rows.join(spans, on="machine").filter(_IN_FORCE), rows.filter(within(rows["address"], networks))]
        fits = spellings.is_in(distinct.filter(within(distinct, networks)).implode()).fill_null(False)
        return fits.scatter(pl.concat(each["place"] for each in found).unique().sort(), True)

    def respelled(self, rows: pl.DataFrame, column: str, time: str) -> pl.DataFrame:
        """Each row once for every spelling that its machine had at that time, its own among them."""
        own = rows.with_columns(pl.col(column).cast(pl.String))
        meant = pl.DataFrame({"machine": self.at(own[column], own[time])["machine"], "ts": own[time]}).with_row_index()
        tied = meant.join(self.ties, on="machine").filter(_IN_FORCE)
        further = pl.concat([meant.select("index", spelling="machine"), tied.select("index", "spelling")])
        return pl.concat([own, own[further["index"]].with_columns(further["spelling"].alias(column))])

    def known_as(self, spelling: str) -> list[str]:
        """The names and addresses that the logs tie to it at any time."""
        spans = self._spans([spelling], self._plain([spelling]))
        ties = self.ties.join(spans, on="machine", how="semi")
        return sorted({*ties["spelling"], *ties["machine"]})

    @cached_property
    def _domains(self) -> dict[str, set[Domain]]:
        return domains_by_name(self.ties.filter(~_IS_ADDRESS)["spelling"])

    def _plain(self, spellings: Iterable[str]) -> dict[str, str]:
        """Names that nothing vouches for can join each other, but cannot part those that are vouched for."""
        domains = domains_by_name(spellings := list(spellings)) | self._domains
        return {each: each if each.lower() in self.outside else plain_name(domains, each) for each in spellings}

    def _spans(self, meant: Sequence[str], plain: dict[str, str]) -> pl.DataFrame:
        """When which machines are meant. A short name means that name in any domain."""
        short = {name for name, domain in map(machine_parts, meant) if not domain}
        known = pl.concat([pl.Series("spelling", plain.values(), pl.String), self.ties["spelling"]]).to_frame()
        is_meant = _SPELLING.is_in([plain[each] for each in meant]) | short_name(_SPELLING).is_in(list(short))
        wanted = known.filter(is_meant, ~_SPELLING.is_in(list(self.outside))).unique()
        tied = self.ties.join(wanted, on="spelling", how="semi").drop("spelling")
        return pl.concat([tied, wanted.select(machine="spelling", **_ALWAYS)])

    def _at(self, spellings: pl.Series, times: pl.Series, plain: dict[str, str]) -> pl.DataFrame:
        rows = pl.DataFrame({"given": spellings.cast(pl.String), "ts": times.cast(pl.Int64)}).with_row_index()
        rows = rows.with_columns(spelling=pl.col("given").replace(plain)).sort("ts")
        rows = _latest(rows, self.ties, "spelling").select(
            "index", "given", "ts", machine=_MACHINE.fill_null(_SPELLING)
        )
        rows = _latest(rows, self.ties.filter(_IS_ADDRESS), "machine").sort("index")
        literal = (pl.when(pl.col(each).str.contains(ADDRESS_LIKE)).then(each) for each in ("given", "machine"))
        return rows.select("machine", address=pl.coalesce(*literal, pl.when(_IN_FORCE).then(_SPELLING), "given"))


def tenures(leases: pl.DataFrame) -> pl.DataFrame:
    """Adds `since` and `until`. An address is its holder's until the next one's lease.

    The first lease in the logs is most likely a renewal, so it reaches back, unless its holder was elsewhere before.
    """
    name = pl.col("name").str.to_lowercase()
    opens = (_TIME == _TIME.min().over(name)) & _ADDRESS.is_first_distinct()
    since = pl.when(opens).then(EARLIEST).otherwise(_TIME - LEASE_LAG)
    timed = leases.sort("ts", "name").with_columns(since=since)
    return timed.with_columns(until=pl.col("since").shift(-1, fill_value=LATEST).over("address"))


def _leased(leases: pl.DataFrame, servers: pl.DataFrame) -> pl.DataFrame:
    """A client chooses the name in its lease. One that many give, or that is a server's, ties it to nothing."""
    taken = leases.join(servers, on="plain", how="semi").join(servers, on=["plain", "address"], how="anti")
    common = (_ADDRESS.n_unique().over("plain", _TIME // (DAY * MICROSECONDS)) > MOST_ADDRESSES).any().over("plain")
    doubtful = common | pl.col("plain").is_in(taken["plain"].implode())
    return leases.with_columns(pl.when(~doubtful).then("plain")).with_columns(machine=pl.coalesce("plain", "address"))


def _fixed(names: pl.DataFrame, leased: pl.DataFrame) -> pl.DataFrame:
    """A name that some lease has is that machine's. Another needs one address, which does not change hands."""
    holders = leased.select("address", holder="machine").unique()
    of_lease = pl.col("plain").is_in(leased["plain"].implode())
    rows = names.join(holders, on="address", how="left").with_columns(
        machine=pl.when(of_lease).then("plain").otherwise(pl.coalesce("holder", "address")),
        six=_ADDRESS.str.contains(":", literal=True),
    )
    # An IPv6 address beside an IPv4 one is no second machine.
    rows = rows.filter(~pl.col("six") | pl.col("six").all().over("plain"))
    return rows.filter(_MACHINE.n_unique().over("plain") == 1).select("spelling", "plain", "machine")


def _names_among(spellings: pl.Series) -> pl.Series:
    distinct = spellings.unique().drop_nulls().cast(pl.String)
    return distinct.filter(~distinct.str.contains(ADDRESS_LIKE))


def _latest(rows: pl.DataFrame, ties: pl.DataFrame, by: str) -> pl.DataFrame:
    return rows.join_asof(ties, left_on="ts", right_on="since", by=by, check_sortedness=False, coalesce=False)
