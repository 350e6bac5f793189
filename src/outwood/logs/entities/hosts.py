"""What is known of the hosts in a finding: their names and roles."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from outwood.common.units import MICROSECONDS
from outwood.logs.entities.background import Background
from outwood.logs.entities.machines import Machines, tenures
from outwood.logs.entities.networks import Inside
from outwood.logs.entities.spellings import ADDRESS_LIKE

# A client states the name that it wants in ssl and http. One dns answer may serve many names.
TRUST = {"ssl": 2, "http": 1, "dns": 0}
# By this much, between a machine's log and a proxy's or a sensor's. Either may keep only whole seconds.
CLOCKS_DIFFER = 2 * MICROSECONDS


@dataclass(frozen=True)
class Hosts:
    background: Background
    roles: pl.DataFrame
    inside: Inside

    @cached_property
    def _vouched(self) -> pl.DataFrame:
        """A proxy is asked for other servers' names, which are not its own."""
        borrowed = pl.col("address").is_in(self.roles.filter("relay")["address"].implode()) & (pl.col("log") != "dns")
        return self.background.sightings(self.inside).filter(~borrowed)

    @cached_property
    def names(self) -> pl.DataFrame:
        """One for each address."""
        best = self._vouched.sort(pl.col("log").replace_strict(TRUST), "count", "name", descending=[True, True, False])
        return best.unique("address", keep="first", maintain_order=True)

    @cached_property
    def _leases(self) -> pl.DataFrame:
        return tenures(self.background["leases"])

    @cached_property
    def machines(self) -> Machines:
        return Machines.of(self._leases, self._vouched, self.inside, self.roles["address"])

    def names_at(self, addresses: list[str], moment: int) -> dict[str, str]:
        """An address changes hands, so the name in the lease then in force comes before any other."""
        wanted = pl.col("address").is_in(addresses)
        ordered = self.names.filter(wanted), self._leases.filter(wanted, pl.col("since") <= moment)
        return {address: name for table in ordered for address, name in table.select("address", "name").iter_rows()}

    @cached_property
    def _callers(self) -> pl.DataFrame:
        return self.background["callers"]

    def programs_between(self, sources: list[str], addresses: list[str], services: list[str]) -> list[str]:
        """Those that the machines' own logs say made such connections."""
        service = pl.format("{}/tcp", "port")
        own = pl.col("source").is_in(sources), pl.col("destination").is_in(addresses), service.is_in(services)
        return self._callers.filter(*own)["program"].unique().sort().to_list()

    @cached_property
    def _proxy_calls(self) -> pl.DataFrame:
        return self.background["proxy_calls"]

    def programs_at_proxy(self, sources: list[str], moments: list[int]) -> list[str]:
        """Those that called a proxy at most of these moments."""
        calls = self._proxy_calls.filter(pl.col("source").is_in(sources)).explode("seconds")
        time = pl.col("ts") + pl.col("seconds").cast(pl.Int64) * MICROSECONDS
        met = pl.sum_horizontal(((time - each).abs() <= CLOCKS_DIFFER).any() for each in moments)
        best = calls.group_by("program").agg(met=met).filter(pl.col("met") > 0, pl.col("met") == pl.max("met"))
        return best["program"].sort().to_list()

    def under(self, domains: list[str]) -> list[str]:
        """The hosts whose names lie in these domains: by that name if it is tied to a machine, or else by address."""
        name = pl.col("name")
        own = self.names.filter(in_domains(name, domains))
        is_tied = name.is_in(self.machines.ties["spelling"].implode())
        return own.select(pl.when(is_tied).then(name).otherwise("address")).to_series().to_list()

    def machines_at(self, spellings: pl.Series, times: pl.Series) -> pl.DataFrame:
        """For the machine that each spelling meant at its time, the `name` that it goes by under every spelling.

        With its `address`, if it has that name and only one address.
        """
        spelling, machine, ties = pl.col("spelling"), pl.col("machine"), self.machines.ties
        is_address = spelling.str.contains(ADDRESS_LIKE)
        usual = spelling.is_in(self.names["name"].implode())
        names = ties.filter(~is_address).sort(spelling != machine, ~usual, spelling.str.len_chars(), spelling)
        held = pl.concat([ties.select("machine", "spelling"), ties.select("machine", spelling=machine)]).unique()
        addresses = held.filter(is_address).filter(pl.len().over("machine") == 1).rename({"spelling": "address"})
        known = names.group_by("machine").agg(name=spelling.first()).join(addresses, on="machine", how="left")
        meant = self.machines.at(spellings, times).select("machine")
        named = meant.join(known, on="machine", how="left", maintain_order="left")
        return named.select(pl.col("name").fill_null(machine), "address")

    def roles_of(self, addresses: list[str]) -> dict[str, str]:
        return dict(self.roles.filter(pl.col("address").is_in(addresses)).select("address", "role").iter_rows())


def in_domains(name: pl.Expr, domains: list[str]) -> pl.Expr:
    endings = ("." + each.lower().removeprefix("*.") for each in domains)
    return pl.any_horizontal(False, *(("." + name).str.ends_with(each) for each in endings))
