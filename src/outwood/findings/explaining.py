"""Turns a ranked finding into its record: who, what, why, and the evidence."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from outwood.features import units
from outwood.features.feature import View
from outwood.features.summaries import CONVERSATION
from outwood.findings.kind import Kind, Story
from outwood.findings.kinds import NETWORK_KINDS
from outwood.findings.model import Model
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, Reason, Severity, finding_id, iso_time
from outwood.readers.times import MICROSECONDS

MOST_LISTED = 20
MOST_EVIDENCE = 10
MOST_REASONS = 4
MOST_PORTS_IN_TITLE = 3
# A further reason must do at least this much for the score, beside the strongest.
TELLING_SHARE = 0.2


def explain(
    top: pl.DataFrame,
    behaviours: dict[View, pl.DataFrame],
    models: dict[View, Model],
    conversations: pl.DataFrame,
    summaries: pl.DataFrame,
    names: dict[str, str],
    mask: Mask,
) -> Iterator[Finding]:
    """`top` holds the findings to explain, in order. The other tables hold their members."""
    shown = {view: table.join(top, on="finding", how="semi") for view, table in behaviours.items()}
    members = pl.concat([members_of(view, table, conversations) for view, table in shown.items()])
    facts = _facts(members, summaries)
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


def members_of(view: View, behaviours: pl.DataFrame, conversations: pl.DataFrame) -> pl.DataFrame:
    """The conversations behind each behaviour, with its finding and score."""
    owned = conversations.lazy().filter(pl.col("owner") == view.name)
    return (
        owned.select(*CONVERSATION, "count", "failed", "strays", "sent", "received", "first", "last", "end")
        .join(behaviours.lazy().select(*view.key, "finding", "score"), on=view.key)
        .collect()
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


def _facts(members: pl.DataFrame, summaries: pl.DataFrame) -> dict[str, dict[str, Any]]:
    table = members.lazy()
    facts = table.group_by("finding").agg(
        pl.col("count", "sent", "received").sum(), pl.col("first").min(), pl.col("last", "end").max()
    )
    replied = (pl.col("failed") + pl.col("strays") < pl.col("count")) & (pl.col("proto") != "icmp")
    parts = [
        _strongest(table, ["source"], pl.col("source"), "source"),
        _strongest(table, ["destination"], pl.col("destination"), "destination"),
        _strongest(table, ["proto", "port"], _service(), "service"),
        _strongest(table.filter(replied), ["proto", "port"], _service(), "answered"),
        _evidence(table, summaries),
    ]
    for part in parts:
        facts = facts.join(part, on="finding", how="left")
    return {row["finding"]: row for row in facts.collect().iter_rows(named=True)}


def _service() -> pl.Expr:
    proto = pl.col("proto").cast(pl.String)
    return pl.when(proto.is_in(["tcp", "udp"])).then(pl.format("{}/{}", "port", proto)).otherwise(proto)


def _strongest(members: pl.LazyFrame, key: list[str], spelled: pl.Expr, name: str) -> pl.LazyFrame:
    order = ["score", "count", *key]
    return (
        members.group_by("finding", *key)
        .agg(pl.col("score").max(), pl.col("count").sum())
        .group_by("finding")
        .agg(
            spelled.sort_by(order, descending=[True, True, *[False] * len(key)]).head(MOST_LISTED).alias(name),
            pl.len().alias(f"{name}_count"),
        )
    )


def _evidence(members: pl.LazyFrame, summaries: pl.DataFrame) -> pl.LazyFrame:
    """Each strong conversation's largest connection, then others from across its hours."""
    answered = pl.col("count") - pl.col("failed")
    order = [pl.col("score"), answered, pl.col("count"), pl.col("first")]
    strongest = (
        members.group_by("finding")
        .agg(pl.col(CONVERSATION).top_k_by([*order, *CONVERSATION], MOST_EVIDENCE))
        .with_columns(place=pl.int_ranges(pl.col("port").list.len()))
        .explode(*CONVERSATION, "place")
    )
    hours = (
        summaries.lazy()
        .select(*CONVERSATION, "prominence", "largest_uid", "smallest_uid")
        .join(strongest, on=CONVERSATION)
    )
    turn = pl.col("prominence").rank("min", descending=True).over("finding", "place")
    uids = pl.concat(
        [
            hours.select("finding", "place", uid="largest_uid", turn=turn, spare=False),
            hours.select("finding", "place", uid="smallest_uid", turn=turn, spare=True),
        ]
    )
    return (
        uids.drop_nulls("uid")
        .sort("spare", "turn", "place", "uid")
        .group_by("finding")
        .agg(evidence=pl.col("uid").unique(maintain_order=True).head(MOST_EVIDENCE))
    )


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
