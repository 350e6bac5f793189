"""Tells the site's machines from outsiders, and people's accounts from the system's."""

import re

import polars as pl

from outwood.analysis.behaviours.site import Site
from outwood.analysis.scope.case import Party, host
from outwood.logs.entities.built_in_accounts import NOBODYS
from outwood.logs.entities.indicator_files import HASH
from outwood.logs.entities.networks import MULTICAST, ON_LINK, within
from outwood.logs.entities.spellings import ADDRESS_LIKE

PERSON = pl.when(~pl.col("user").str.contains(NOBODYS)).then("user")


def is_person(user: str) -> bool:
    return not re.search(NOBODYS, user.lower())


def parties_of(spellings: pl.Series, times: pl.Series, site: Site) -> list[Party | None]:
    """A name with dots is a machine's only if the logs tie it, or its first label, to one."""
    machines, inside = site.network.machines, set(site.network.inside.among(spellings.drop_nulls()))
    known = {*machines.ties["spelling"], *machines.ties["machine"]}
    rows = machines.at(spellings, times).select(
        "machine", spelling=spellings, is_address=spellings.str.contains(ADDRESS_LIKE),
        nowhere=within(spellings, ON_LINK + MULTICAST),
    )  # fmt: skip

    def party(machine: str, spelling: str | None, is_address: bool, nowhere: bool) -> Party | None:
        if spelling is None or nowhere:
            return None
        if re.fullmatch(HASH, spelling):
            return Party("hash", spelling)
        if is_address:
            return host(machine) if spelling in inside else Party("address", spelling)
        return host(machine) if machine in known or "." not in spelling else Party("domain", spelling)

    return [party(*row) for row in rows.iter_rows()]
