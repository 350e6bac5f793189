"""How accounts and machines are spelled, and which spelling stands for the rest."""

import ipaddress
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial

import polars as pl

from outwood.logs.events.machine_names import ADDRESS_LIKE as ADDRESS_LIKE
from outwood.logs.events.machine_names import short_name as short_name

Domain = tuple[str, ...]
"""Its labels."""


def account_parts(spelling: str) -> tuple[str, Domain]:
    domain, _, name = spelling.lower().rpartition("\\")
    if "@" in name[1:]:
        name, _, domain = name.rpartition("@")
    return name, tuple(filter(None, domain.split(".")))


@lru_cache(maxsize=2**14)
def machine_parts(spelling: str) -> tuple[str, Domain]:
    try:
        return str(ipaddress.ip_address(spelling.lower().removeprefix("::ffff:"))), ()
    except ValueError:
        name, domain = account_parts(spelling)
        name, *labels = name.rstrip(".").split(".")
        return name.removesuffix("$"), tuple(labels) or domain


def domains_by_name(machines: Iterable[str]) -> dict[str, set[Domain]]:
    domains = defaultdict(set)
    for name, domain in map(machine_parts, machines):
        domains[name].add(domain)
    return dict(domains)


def plain_name(domains: Mapping[str, set[Domain]], machine: str) -> str:
    """Its short name, or its full one if another domain has a machine of that name too."""
    name, domain = machine_parts(machine)
    known = domains.get(name, set())
    return name if _fullest((), {domain, *known}) else ".".join((name, *_fullest(domain, known)))


def _fullest(domain: Domain, others: Iterable[Domain]) -> Domain:
    """The one domain that this could be short for, or itself if there are several."""
    longer = [each for each in others if each[: len(domain)] == domain]
    longest = max(longer, key=len, default=domain)
    return longest if all(longest[: len(each)] == each for each in longer) else domain


@dataclass(frozen=True)
class Spellings:
    """Of the spellings that have one `identity`, the one that is shown."""

    identity: Callable[[str], str]
    chosen: dict[str, str]

    @staticmethod
    def of(identity: Callable[[str], str], spellings: Iterable[str], kept: Iterable[str] = ()) -> "Spellings":
        """A `kept` spelling stands for the rest if it can, so that ids last. Otherwise the shortest does."""
        ordered = [each for some in (kept, spellings) for each in sorted(some, key=lambda name: (len(name), name))]
        return Spellings(identity, {identity(each): each for each in reversed(ordered)})

    @staticmethod
    def of_machines(spellings: pl.Series, kept: pl.Series) -> "Spellings":
        return Spellings.of(partial(plain_name, domains_by_name([*spellings, *kept])), spellings, kept)

    def __call__(self, spelling: str) -> str:
        """The spelling that stands for this one, which may come from elsewhere, such as a rule or a directory."""
        return self.chosen.get(self.identity(spelling), spelling)

    def column(self, names: pl.Series) -> pl.Series:
        changes = {name: self(name) for name in names.unique().drop_nulls() if self(name) != name}
        return names.cast(pl.String).replace(changes).cast(names.dtype) if changes else names
