"""Which zone and asset a machine is, and which accounts are administrators or services, under any spelling."""

import ipaddress
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import polars as pl

from outwood.logs.entities.accounts import Accounts
from outwood.logs.entities.machines import Machines
from outwood.logs.entities.networks import within
from outwood.logs.entities.spellings import ADDRESS_LIKE, account_parts, machine_parts
from outwood.settings import is_network
from outwood.site_settings import Asset, SiteSettings, Zone


@dataclass(frozen=True)
class SiteKnowledge:
    settings: SiteSettings
    machines: Machines
    accounts: Accounts

    def places(self, spellings: pl.Series, times: pl.Series) -> pl.DataFrame:
        """For each machine at that time, its `address`, and the number of its `zone` and `asset` in the settings."""
        spellings = spellings.cast(pl.String)
        names = pl.concat([spellings, self.machines.ties["spelling"]]).unique().drop_nulls()
        names = names.filter(~names.str.contains(ADDRESS_LIKE) & ~names.is_in(list(self.machines.outside)))
        lists: dict[str, Sequence[Zone | Asset]] = {"zone": self.settings.zones, "asset": self.settings.assets}
        named = {column: _by_name(entries, names) for column, entries in lists.items()}
        # Asked together, the settings' names and the logs' are shortened alike.
        own = pl.Series([name for each in named.values() for name in each], dtype=pl.String)
        when = pl.concat([times.cast(pl.Int64), pl.zeros(len(own), pl.Int64, eager=True)])
        every = self.machines.at(pl.concat([spellings, own]), when)
        rows, machine_of = every.head(len(spellings)), dict(zip(own, every["machine"][len(spellings) :], strict=True))
        found = {}
        for column, entries in lists.items():
            by_machine = {machine_of[name]: number for name, number in named[column].items()}
            by_address = _by_address(entries, rows["address"].unique().drop_nulls())
            found[column] = pl.coalesce(
                pl.col(key).replace_strict(numbers, default=None, return_dtype=pl.Int32)
                for key, numbers in (("machine", by_machine), ("address", by_address))
            )
        return rows.select("address", **found)

    def are_administrators(self, users: pl.Series) -> pl.Series:
        return self._among(self.settings.administrators, users)

    def are_services(self, users: pl.Series) -> pl.Series:
        return self._among(self.settings.services, users)

    def _among(self, listed: Sequence[str], users: pl.Series) -> pl.Series:
        users, meant = users.cast(pl.String), [each for each in listed if "*" not in each]
        for pattern, domain in (account_parts(each) for each in listed if "*" in each):
            names = (account_parts(each)[0] for each in users.unique().drop_nulls())
            realm = f"@{'.'.join(domain)}" * bool(domain) * ("*" not in domain)
            meant += [name + realm for name in names if fnmatchcase(name, pattern)]
        return self.accounts.fits(meant, users).fill_null(False)


def _by_name(entries: Sequence[Zone | Asset], names: Iterable[str]) -> dict[str, int]:
    """Each spelling that an entry means, and that entry's number. A full name beats a short one, and that a pattern."""
    by_short = defaultdict(list)
    for name in sorted(names):
        by_short[machine_parts(name)[0]].append(name)
    members = [(each, number) for number, entry in enumerate(entries) for each in entry.members if not is_network(each)]
    numbers: dict[str, int] = {}
    for member, number in sorted(members, key=lambda pair: ("*" not in pair[0], "." in pair[0])):
        short, domain = machine_parts(member)
        if "*" in member:
            spelled = ((each, name) for each, own in by_short.items() for name in own)
            meant = [name for each, name in spelled if fnmatchcase(each, member) or fnmatchcase(name.lower(), member)]
        else:
            meant = [member, *by_short.get(short, []) * (not domain)]
        for name in meant:
            numbers.pop(name, None)
            numbers[name] = number
    return numbers


def _by_address(entries: Sequence[Zone | Asset], addresses: pl.Series) -> dict[str, int]:
    """The narrowest network decides."""
    single, networks = {}, defaultdict(list)
    for number, entry in enumerate(entries):
        for network in map(ipaddress.ip_network, filter(is_network, entry.members)):
            if network.num_addresses == 1:
                single[str(network[0])] = number
            else:
                networks[network.prefixlen, number].append(str(network))
    numbers: dict[str, int] = {}
    for (_, number), own in sorted(networks.items()):
        numbers |= dict.fromkeys(addresses.filter(within(addresses, own)), number)
    return numbers | single
