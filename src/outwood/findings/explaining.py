"""Turns a ranked finding into its record: who, what, why, and the evidence."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from outwood.features import units
from outwood.features.feature import View
from outwood.findings.kind import Kind, Story
from outwood.findings.kinds import NETWORK_KINDS
from outwood.findings.model import Model
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, Reason, Severity, finding_id, iso_time
from outwood.readers.times import MICROSECONDS

MOST_REASONS = 4
MOST_PORTS_IN_TITLE = 3
# A further reason must do at least this much for the score, beside the strongest.
TELLING_SHARE = 0.2


def explain(
    top: pl.DataFrame,
    shown: dict[View, pl.DataFrame],
    models: dict[View, Model],
    facts: dict[str, dict[str, Any]],
    names: dict[str, str],
    mask: Mask,
) -> Iterator[Finding]:
    """`top` holds the findings to explain, in order, and `shown` their behaviours."""
    leads = {
        lead["finding"]: (lead, reasons)
        for view, table in shown.items()
        for lead, reasons in _leads(table, models[view])
    }
    for row in top.iter_rows(named=True):
        kind, fact, (lead, reasons) = NETWORK_KINDS[row["kind"]], facts[row["finding"]], leads[row["finding"]]
        named = [address for address in fact["source"] + fact["destination"] if address in names]
        for end in ("source", "destination"):
            fact[end] = [mask("host", address) for address in fact[end]]
            lead[end] = mask("host", lead.get(end, ""))
        story = Story(
            who=_some(fact["source"], fact["source_count"], "host"),
            whom=_some(fact["destination"], fact["destination_count"], "host"),
            where=_ports(fact["service"], fact["service_count"]),
            lead=lead,
            answered=fact["answered"] or [],
            span=units.duration((fact["last"] - fact["first"]) / MICROSECONDS),
        )
        yield Finding(
            rank=row["rank"],
            id=finding_id(mask("id", row["finding"])),
            score=round(row["score"], 4),
            severity=list(Severity)[row["severity"]],
            kind=kind.name,
            title=kind.title(story),
            source=fact["source"][0] if fact["source_count"] == 1 else None,
            destination=fact["destination"][0] if fact["destination_count"] == 1 else None,
            sources=fact["source"],
            destinations=fact["destination"],
            first_seen=iso_time(fact["first"]),
            last_seen=iso_time(fact["end"]),
            count=fact["count"],
            reasons=reasons,
            attack=kind.attack(story),
            evidence=fact["evidence"] or [],
            reasons_for=_label(lead, kind.view) if lead["members"] > 1 else None,
            bytes=fact["sent"] + fact["received"],
            history=lead.get("history"),
            source_count=fact["source_count"],
            destination_count=fact["destination_count"],
            services=fact["service"],
            answered=story.answered,
            names={mask("host", address): mask("site", names[address]) for address in named},
        )


def _label(lead: dict[str, Any], view: View) -> str:
    return " -> ".join(lead[end] for end in ("source", "destination") if end in view.key) + (
        f" on {lead['port']}/{lead['proto']}" if "port" in view.key else ""
    )


def _some(listed: list[str], total: int, noun: str) -> str:
    return listed[0] if total == 1 else units.counted(total, noun)


def _ports(services: list[str], total: int) -> str:
    if total > MOST_PORTS_IN_TITLE:
        return f"{units.counted(total, 'port')} led by {services[0]}"
    return units.listed(services)


def _leads(behaviours: pl.DataFrame, model: Model) -> Iterator[tuple[dict[str, Any], list[Reason]]]:
    """Each finding's strongest behaviour, and the reasons for its score."""
    counted = behaviours.with_columns(members=pl.len().over("finding"))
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
