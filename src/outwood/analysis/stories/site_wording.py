"""Findings in the site's own words. Its labels may hold any name, so under pseudonyms none is shown."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from outwood import site_settings
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Reason
from outwood.logs.entities.site_knowledge import SiteKnowledge
from outwood.settings import is_network

Stakes = dict[str, Any]
"""A behaviour's weightiest route, as the ranking left it."""

_ROLES = {
    "administrator": "{} is an administrator, so more is at stake",
    "unlisted": "this is an administrator's act, and {} is not listed as one",
    "service": "{} is a service account, and was in use at a keyboard",
}
_WORTH = {site_settings.HIGH: "an important asset", site_settings.CRITICAL: "a critical asset"}


@dataclass(frozen=True)
class SiteWording:
    knowledge: SiteKnowledge
    mask: Mask

    def labels(self, machines: Mapping[str, tuple[list[str], int]]) -> dict[str, tuple[dict[str, str], dict[str, str]]]:
        """From each finding's machines and its time: what they are for, and their zones."""
        site, labels = self.knowledge.settings, {finding: (dict[str, str](), dict[str, str]()) for finding in machines}
        if not (site.zones or site.assets):
            return labels
        rows = [(finding, each, time) for finding, (own, time) in machines.items() for each in own]
        asked = pl.DataFrame(rows, {"finding": pl.String, "machine": pl.String, "ts": pl.Int64}, orient="row")
        places = self.knowledge.places(asked["machine"], asked["ts"]).select("asset", "zone")
        for (finding, machine, _), (asset, zone) in zip(rows, places.iter_rows(), strict=True):
            if asset is not None and (purpose := self._purpose(asset)):
                labels[finding][0][self.mask.peer(machine)] = purpose
            if zone is not None:
                labels[finding][1][self.mask.peer(machine)] = self.mask("zone", site.zones[zone].name)
        return labels

    def sentence(self, stakes: Stakes | None, names: Mapping[str, str], sources: int, destinations: int) -> str:
        """Where the strongest behaviour went, of a finding that has this many of each end."""
        if not stakes:
            return ""
        origin, target = (self._end(stakes, end, names) for end in ("origin", "target"))
        it = "Part of it" if (origin and sources > 1) or (target and destinations > 1) else "It"
        if origin and target:
            if origin == target:
                return f" {it} stayed within {origin}."
            return f" {it} went from {origin} to {'another machine there' if origin.endswith(target) else target}."
        if not (origin or target):
            return ""
        if sources and destinations:
            return f" {it} came from {origin}." if origin else f" {it} was aimed at {target}."
        is_zone = (origin or target) in (self._zone(stakes[f"{end}_zone"]) for end in ("origin", "target"))
        return f" {it} took place {'in' if is_zone else 'on'} {origin or target}."

    def reasons(self, stakes: Stakes | None, names: Mapping[str, str]) -> Iterator[Reason]:
        if not stakes:
            return
        gains = {name: max(stakes[f"for_{name}"], 0) for name in ("asset", "zones", "account")}
        for name, gain in gains.items():
            if gain and stakes["raised"] > 0:
                share = stakes["raised"] * gain / sum(gains.values())
                yield Reason(f"site_{name}", round(gain, 4), 0, self._why(name, stakes, names), round(share, 4))
        if stakes["lowered"] < 0:
            causes = ["the settings call the machine's importance low"] * (stakes["for_asset"] < 0)
            if stakes["routine"]:
                causes.append(f"remote work is routine for {self.mask('user', stakes['actor'])}, an administrator")
            value = round(stakes["routine"] or -stakes["for_asset"], 4)
            yield Reason(
                "site_routine", value, 0, f"lowered because {', and '.join(causes)}", round(stakes["lowered"], 4)
            )

    def _why(self, name: str, stakes: Stakes, names: Mapping[str, str]) -> str:
        if name == "account":
            return _ROLES[stakes["role"]].format(self.mask("user", stakes["actor"]))
        if name == "zones":
            start = self._zone(stakes["origin_zone"])
            return f"it leads inward from {start}, which is exposed" if stakes["inward"] else f"it leaves {start}"
        assets = self.knowledge.settings.assets
        ends = {end: assets[n].importance for end in ("target", "origin") if (n := stakes[f"{end}_asset"]) is not None}
        end = max(ends, key=lambda each: site_settings.IMPORTANCES.index(ends[each]))
        return f"{self._name(stakes, end, names)} is {_WORTH[ends[end]]}"

    def _end(self, stakes: Stakes, end: str, names: Mapping[str, str]) -> str:
        asset, zone = stakes[f"{end}_asset"], stakes[f"{end}_zone"]
        if asset is None or not (purpose := self._purpose(asset)):
            return self._zone(zone)
        told = f"{self._name(stakes, end, names)} ({purpose})"
        return told if zone is None or end == "target" else f"{told} in {self._zone(zone)}"

    def _name(self, stakes: Stakes, end: str, names: Mapping[str, str]) -> str:
        """As the settings spell it, if they name this machine alone."""
        spelling, members = stakes[end], self.knowledge.settings.assets[stakes[f"{end}_asset"]].members
        if self.mask.key:
            return self.mask.peer(spelling)
        is_named = len(members) == 1 and "*" not in members[0] and not is_network(members[0])
        return members[0] if is_named else names.get(spelling, spelling)

    def _purpose(self, number: int) -> str:
        asset = self.knowledge.settings.assets[number]
        return asset.purpose * (not self.mask.key) or _WORTH.get(asset.importance, "").partition(" ")[2]

    def _zone(self, number: int | None) -> str:
        if number is None:
            return ""
        name = self.knowledge.settings.zones[number].name
        if self.mask.key or name.lower().startswith("the "):
            return self.mask("zone", name)
        return f"the {name}" + " zone" * (not re.search(r"(?i)\b(dmz|zone|net(work)?|v?lan|vpn|wi-?fi)$", name))
