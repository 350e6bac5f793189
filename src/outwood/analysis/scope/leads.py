"""What the analyst gave as known to be bad, and which machine, account or indicator of the logs that is."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import polars as pl

from outwood.analysis.behaviours.site import Site
from outwood.analysis.behaviours.table import Kept
from outwood.analysis.scope.case import Party, account, host
from outwood.errors import InputError
from outwood.findings.pseudonyms import Mask
from outwood.logs.entities.indicator_files import HASH, plain_indicator
from outwood.logs.entities.machines import Machines
from outwood.logs.entities.spellings import ADDRESS_LIKE
from outwood.logs.events.action import ACTION
from outwood.logs.events.activity import ACTIVITY
from outwood.logs.events.dns import DNS
from outwood.logs.events.flow import FLOW
from outwood.logs.events.logon import LOGON
from outwood.logs.events.process import PROCESS
from outwood.logs.events.web import WEB
from outwood.logs.formats.times import parse_moment
from outwood.settings import Settings, is_network

TIMED = r"(.+)@(\d{4}-\d\d[\d:.TZtz +-]*|\d+[/.]\d+[/.]\d{4}[\d: ]*)"
UNDATED = r"(?i).+@\s*T?\d\d?(?:(?::\d\d){1,2}(?:\.\d+)? ?(?:[ap]m|z|utc|[+-][\d:]+)?| ?[ap]m)"
WITH_A_DOMAIN = r"\\[^.]|^[^/]*@"
"""Only an account is spelled so."""
_ENDS = ("source", "destination", "workstation", "machine", "pc")


class Lead(NamedTuple):
    text: str
    time: int | None

    @property
    def indicator(self) -> str | None:
        """As `--intel` would read it. Of a URL, that is its host."""
        plain = None if re.search(WITH_A_DOMAIN, self.text) else plain_indicator(self.text)
        return plain and re.split(r"[/?]", plain)[0]

    @property
    def hash(self) -> str | None:
        return self.text.lower() if re.fullmatch(HASH, self.text.lower()) else None


def read_leads(given: str | Iterable[str], settings: Settings) -> list[Lead]:
    leads = []
    for each in [given] if isinstance(given, str | os.PathLike) else given:
        timed = re.fullmatch(TIMED, text := str(each).strip())
        if not text or ("/" in text and is_network(text)):
            raise InputError(f"--lead is {text!r}; expected one host, account, address, domain or hash.")
        if re.fullmatch(UNDATED, text):
            raise InputError("The time of --lead needs a date, as in --lead WHAT@2025-03-10T14:00.")
        time = parse_moment(timed[2], "The time of --lead", settings.date_order) if timed else None
        leads.append(Lead(timed[1] if timed else text, time))
    return leads


def _distinct(columns: tuple[str, ...], events: pl.DataFrame) -> pl.DataFrame:
    """With the times of the first and the last record, since an address changes hands."""
    rows = (events.select("ts", name=pl.col(each).cast(pl.String)) for each in columns if each in events)
    return pl.concat(rows).drop_nulls().group_by("name").agg(first=pl.min("ts"), last=pl.max("ts"))


def _fitting(machines: Machines, spelling: str, events: pl.DataFrame) -> pl.DataFrame:
    ends = _distinct(_ENDS, events).unpivot(index="name", value_name="ts")
    return ends.filter(machines.fits([spelling], ends["name"], ends["ts"])).select("name", "ts")


@dataclass
class Resolver:
    site: Site
    kept: Kept
    mask: Mask

    def parties(self, lead: Lead) -> list[Party]:
        """The machines and accounts that it may mean, or else the indicator, which the logs may not hold."""
        if lead.hash:
            return [Party("hash", lead.hash)]
        text, indicator = self._unmasked(lead.text), lead.indicator
        if indicator and re.match(ADDRESS_LIKE, indicator):
            text = indicator
        if re.match(ADDRESS_LIKE, text):
            inside = len(self.site.network.inside.among(pl.Series([text])))
            return self._machines(text, lead.time) if inside else [Party("address", text)]
        users = [account(each) for each in self._accounts(text)]
        if users or (re.search(WITH_A_DOMAIN, text) and not text.endswith("$")):
            return users
        return self._machines(text, lead.time) or self._behind(indicator or text, lead.time)

    def is_logged(self, address: str) -> bool:
        """An outsider may have done no more than knock."""
        seen = (
            self.kept.gather(each, partial(_fitting, self.site.network.machines, address))
            for each in (LOGON, WEB, FLOW)
        )
        return is_network(address) and any(len(rows) for parts in seen for rows in parts)

    def logged_names(self, *columns: str) -> pl.Series:
        """The machines in these columns of the machines' own logs."""
        parts = (rows for each in (LOGON, PROCESS) for rows in self.kept.gather(each, partial(_distinct, columns)))
        return pl.concat([pl.Series("name", [], pl.String), *(each["name"] for each in parts)]).unique()

    def _machines(self, spelling: str, time: int | None) -> list[Party]:
        machines = self.site.network.machines
        for events in (LOGON, PROCESS, ACTION, *ACTIVITY, DNS, WEB, FLOW):
            if seen := [each for each in self.kept.gather(events, partial(_fitting, machines, spelling)) if len(each)]:
                rows = pl.concat(seen).sort("ts", "name")
                if re.match(ADDRESS_LIKE, spelling):
                    rows = rows if time is None else rows.head(1).with_columns(ts=time)
                    rows = rows.with_columns(name=pl.lit(spelling))
                elif "." in spelling and machines.known_as(spelling) == [] and spelling.lower() not in rows["name"]:
                    # Only its first label is a machine's, so it may as well be a site on the Internet.
                    continue
                return list(map(host, machines.at(rows["name"], rows["ts"])["machine"].unique(maintain_order=True)))
        return []

    def _behind(self, name: str, time: int | None) -> list[Party]:
        """The site's server that outsiders ask for by this name, or else the domain."""
        asked = self.site.hosts.background["sightings"].filter("public", name=name.lower())["address"]
        servers = [
            each for address in self.site.network.inside.among(asked).sort() for each in self._machines(address, time)
        ]
        return servers or [Party("domain", name.lower())] * ("." in name)

    def _accounts(self, spelling: str) -> Iterator[str]:
        accounts = self.site.network.accounts
        meant = self._users.filter(accounts.fits([spelling], self._users))
        return iter(sorted({accounts.one(each) for each in meant if not each.endswith("$")}))

    @cached_property
    def _users(self) -> pl.Series:
        accounts = self.site.network.accounts
        parts = [pl.Series("user", [], pl.String), accounts.table["account"].alias("user")]
        for events in (LOGON, ACTION, PROCESS, *ACTIVITY):
            parts += self.kept.gather(events, lambda rows: accounts.resolved(rows)["user"].cast(pl.String).unique())
        return pl.concat(parts).unique().drop_nulls()

    def _unmasked(self, text: str) -> str:
        """A stand-in from an earlier hunt with the same key is a lead too."""
        if not (self.mask.key and re.fullmatch(r"(?:user|host|site)-[0-9a-f]+", text)):
            return text
        if text.startswith("user"):
            return next((each for each in self._users if self.mask("user", each) == text), text)
        seen, ties = self.site.hosts.background["sightings"], self.site.network.machines.ties
        known = [self.site.network.spans["source"], ties["spelling"], seen["name"], seen["address"]]
        known.append(self.logged_names(*_ENDS))
        return next((each for each in pl.concat(known).unique() if self.mask.peer(each) == text), text)
