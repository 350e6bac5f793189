"""Turns a ranked finding into its record: who, what, why, and the evidence."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from outwood import units
from outwood.views.feature import View
from outwood.views.history import HISTORIES, NEW
from outwood.ranking.allowing import busiest_days
from outwood.entities.hosts import Hosts
from outwood.detections.detection import Kind, Wording
from outwood.findings.kinds import NETWORK_KINDS
from outwood.views.model import Model
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, Reason, Severity, Step, finding_id, iso_time
from outwood.formats.times import MICROSECONDS
from outwood.sources.zeek_columns import LOOKUP

MOST_REASONS = 4
MOST_STEPS = 20
MOST_PORTS_IN_TITLE = 3
# A further reason must do at least this much for the score, beside the strongest.
TELLING_SHARE = 0.2


def explain(
    top: pl.DataFrame,
    shown: dict[View, pl.DataFrame],
    models: dict[View, Model],
    facts: dict[str, dict[str, Any]],
    steps: dict[str, list[Step]],
    hosts: Hosts,
    mask: Mask,
) -> Iterator[Finding]:
    """`top` holds the findings to explain, in order, and `shown` their behaviours. `steps` are by story."""
    leads = {
        lead["finding"]: (lead, reasons)
        for view, table in shown.items()
        for lead, reasons in _leads(table, models[view])
    }
    for row in top.iter_rows(named=True):
        kind, fact, (lead, reasons) = NETWORK_KINDS[row["kind"]], facts[row["finding"]], leads[row["finding"]]
        addresses = [*fact["source"], *fact["address"], *(fact["via"] or [])]
        names, roles = hosts.names_at(addresses, fact["first"]), hosts.roles_of(addresses)
        if fact["domain_count"] == 1 and fact["destination"] == fact["domain"]:
            names |= dict.fromkeys(set(fact["address"]) - set(fact["domain"]), fact["domain"][0])
        for listed in ("source", "destination", "address", "domain", "via"):
            fact[listed] = [mask.peer(each) for each in fact[listed] or []]
        for end in ("source", "destination"):
            lead[end] = mask.peer(lead.get(end, ""))
        words = Wording(
            who=_some(fact["source"], fact["source_count"], "host"),
            whom=_whom(fact),
            where=_ports(fact["service"], fact["service_count"]),
            lead=lead,
            answered=fact["answered"] or [],
            span=units.duration((fact["last"] - fact["first"]) / MICROSECONDS),
        )
        lone = [fact[listed][0] for listed in ("address", "destination") if fact[f"{listed}_count"] == 1]
        yield Finding(
            rank=row["rank"],
            id=finding_id(mask("id", row["finding"])),
            score=round(row["score"], 4),
            severity=list(Severity)[row["severity"]],
            kind=kind.name,
            title=kind.title(words),
            source=fact["source"][0] if fact["source_count"] == 1 else None,
            destination=lone[0] if lone else None,
            sources=fact["source"],
            destinations=fact["address"],
            first_seen=iso_time(fact["first"]),
            last_seen=iso_time(fact["end"]),
            count=fact["count"],
            reasons=reasons,
            attack=kind.attack(words),
            evidence=fact["evidence"] or [],
            reasons_for=_label(lead, kind.view) if lead["members"] > 1 else None,
            bytes=fact["sent"] + fact["received"],
            peak_count=lead["peak_count"],
            peak_bytes=lead["peak_bytes"],
            history=lead.get("history"),
            source_count=fact["source_count"],
            destination_count=fact["address_count"],
            services=fact["service"],
            answered=words.answered,
            names={mask.peer(address): mask("site", names[address]) for address in addresses if address in names},
            domains=fact["domain"],
            via=fact["via"],
            roles={mask.peer(address): roles[address] for address in addresses if address in roles},
            # Free text may hold any name, so none of it can be masked.
            context=[] if mask.key else hosts.clues(fact["contexts"] or []),
            story=row["story"] and mask.peer(row["story"]),
            steps=steps.get(row["story"], []),
        )


def steps_by_story(order: pl.DataFrame, stories: pl.Series, mask: Mask) -> dict[str, list[Step]]:
    """Of a long story, its most serious findings."""
    told = order.filter(pl.col("story").is_in(stories.implode())).group_by("story").head(MOST_STEPS).sort("step")
    steps: dict[str, list[Step]] = {}
    for story, identity, kind in told.select("story", "finding", "kind").iter_rows():
        steps.setdefault(story, []).append(Step(finding_id(mask("id", identity)), NETWORK_KINDS[kind].name))
    return steps


def _whom(fact: dict[str, Any]) -> str:
    peers, addresses, domains = (fact[f"{listed}_count"] or 0 for listed in ("destination", "address", "domain"))
    if fact["service"] == [LOOKUP]:
        return _some(fact["destination"], peers, "domain")
    if addresses == 1 and domains > 1 and not fact["via"]:
        return f"{fact['address'][0]}, under {domains:,} names,"
    whom = _some(fact["destination"], peers, "host")
    if fact["via"]:
        relays = _some(fact["via"], fact["via_count"], "server")
        direct_too = set(fact["address"]) - set(fact["destination"])
        return f"{whom}, partly through {relays}," if direct_too else f"{whom} through {relays}"
    return whom + f", at {addresses:,} addresses," * (addresses > peers)


def _label(lead: dict[str, Any], view: View) -> str:
    return " -> ".join(lead[end] for end in ("source", "destination") if end in view.key) + (
        f" on {lead['port']}/{lead['proto']}" if "port" in view.key and lead["proto"] != LOOKUP else ""
    )


def _some(listed: list[str], total: int, noun: str) -> str:
    return listed[0] if total == 1 else units.counted(total, noun)


def _ports(services: list[str], total: int) -> str:
    if total > MOST_PORTS_IN_TITLE:
        return f"{units.counted(total, 'port')} led by {services[0]}"
    return units.listed(services)


def _leads(behaviours: pl.DataFrame, model: Model) -> Iterator[tuple[dict[str, Any], list[Reason]]]:
    """Each finding's strongest behaviour, and the reasons for its score."""
    peaks = busiest_days(model.view, behaviours, "finding").group_by("finding").agg(pl.max("peak_count", "peak_bytes"))
    counted = behaviours.with_columns(members=pl.len().over("finding")).join(peaks, on="finding")
    if "history" in counted:
        # A finding that has only gained a member is not new.
        gained = NEW & ~NEW.all().over("finding")
        counted = counted.with_columns(history=pl.when(gained).then(pl.lit("changed", HISTORIES)).otherwise("history"))
    leads = counted.sort("score", "count", "own", descending=True).unique("finding", keep="first")
    excesses = model.excess(leads)
    for lead, excess, credit in zip(leads.iter_rows(named=True), excesses, model.credits(excesses), strict=True):
        yield lead, _reasons(NETWORK_KINDS[lead["kind"]], lead, excess, credit, model)


def _reasons(kind: Kind, lead: dict[str, Any], excess: np.ndarray, credit: np.ndarray, model: Model) -> list[Reason]:
    """The features that name the kind, then the others that did most for the score."""
    features = model.view.features
    order = [
        i for i in np.argsort(-credit, kind="stable") if credit[i] >= TELLING_SHARE * credit.max() and excess[i] > 0
    ]
    defining = [each for each in kind.shows if excess[features.index(each)] > 0]
    chosen = list(dict.fromkeys([*defining, *(features[i] for i in order)]))[:MOST_REASONS] or kind.shows
    return [
        Reason(
            each.name,
            round(value, 4),
            round(typical, 4),
            each.describe(value, typical),
            round(float(credit[features.index(each)]), 4),
        )
        for each in chosen
        for value, typical in [(lead[each.name], model.typical[each.name])]
    ]
