"""Turns a ranked finding into its record: who, what, why, and the evidence."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from outwood.analysis.behaviours.evidence import MOST_LISTED
from outwood.analysis.behaviours.grouped import View
from outwood.analysis.behaviours.history import HISTORIES, NEW, busiest_days
from outwood.analysis.behaviours.model import Model
from outwood.analysis.behaviours.table import Behaviours
from outwood.analysis.behaviours.view import BaseView
from outwood.analysis.detections.detection import Detection, Wording
from outwood.analysis.stories.reasons import with_reasons
from outwood.analysis.stories.site_wording import SiteWording
from outwood.common import units
from outwood.common.units import MICROSECONDS
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Clue, Finding, Reason, Severity, Status, Step, iso_time
from outwood.logs.entities.hosts import Hosts
from outwood.settings import is_network

MOST_STEPS = 20
MOST_PORTS_IN_TITLE = 3
# Where more programs than this made a finding's connections, none of them explains it.
MOST_PROGRAMS = 3


def explain(
    shown: pl.DataFrame,
    found: pl.DataFrame,
    behaviours: Behaviours,
    model: Model,
    detections: Sequence[Detection],
    steps: dict[int, list[Step]],
    hosts: Hosts,
    mask: Mask,
) -> Iterator[Finding]:
    """Those of the `shown` findings whose behaviours are `found` in one view. `steps` are by story."""
    zone = behaviours.scene.settings.timezone if model.view.digests[0].events.local_time else "UTC"
    facts = behaviours.facts(found)
    leads = {finding: (lead, reasons) for finding, lead, reasons in _leads(found, model, detections, mask)}
    site = SiteWording(behaviours.scene.site.network.knowledge, mask)
    labels = site.labels({key: (fact["source"] + fact["address"], fact["first"]) for key, fact in facts.items()})
    for row in shown.filter(pl.col("finding").is_in(list(leads))).iter_rows(named=True):
        kind, fact, (lead, reasons) = detections[row["kind"]], facts[row["finding"]], leads[row["finding"]]
        addresses = [*fact["source"], *fact["address"], *fact["via"]]
        names, roles = hosts.names_at(addresses, fact["first"]), hosts.roles_of(addresses)
        address = _address_of(fact, hosts)
        programs = hosts.programs_between(fact["source"], fact["address"], fact["service"])
        if lead.get("relayed") or fact["via"]:
            programs = programs or hosts.programs_at_proxy(fact["source"], [fact["first"], fact["last"]])
        if fact["domain_count"] == 1 and fact["destination"] == fact["domain"]:
            names |= dict.fromkeys(set(fact["address"]) - set(fact["domain"]), fact["domain"][0])
        for listed in ("source", "destination", "address", "domain", "via"):
            fact[listed] = [mask.peer(each) for each in fact[listed]]
        apart = kind.also_answered(found.filter(finding=row["finding"])) if kind.also_answered else []
        fact["user"] = [mask("user", each) for each in fact["user"]]
        words = Wording(
            who=_some(fact["source"], fact["source_count"], "host")
            if fact["source"]
            else _some(fact["user"], fact["user_count"], "account"),
            whom=_whom(fact),
            where=_ports(fact["service"], fact["service_count"]),
            lead=lead,
            answered=list(dict.fromkeys([*apart, *fact["answered"]]))[:MOST_LISTED],
            span=units.duration((fact["last"] - fact["first"]) / MICROSECONDS),
            reached=bool(fact["destination"]),
            accounts=_some(fact["user"], fact["user_count"], "account") if fact["user"] else "",
            address=address and mask.peer(address),
            distinct=partial(_distinct, found, row["finding"]),
        )
        title, attack = kind.worded(words)
        lone = [fact[listed][0] for listed in ("address", "destination") if fact[f"{listed}_count"] == 1]
        own_clues = kind.clues(found.filter(finding=row["finding"])) if kind.clues else ()
        if 0 < len(programs) <= MOST_PROGRAMS:
            own_clues = [*own_clues, Clue("process", ", ".join(programs))]
        if kind.names_way_in and (
            before := [*map(partial(mask, "user"), row["way_users"]), *map(mask.peer, row["way_hosts"])]
        ):
            title += f" At about that time, {' at '.join(before)} reached the machine."
        stakes, (purposes, zones) = lead.get("stakes"), labels[row["finding"]]
        title += site.sentence(stakes, names, fact["source_count"], fact["address_count"])
        yield Finding(
            rank=row["rank"],
            id=row["id"],
            score=round(row["score"], 4),
            severity=list(Severity)[row["severity"]],
            kind=kind.name,
            title=title,
            source=fact["source"][0] if fact["source_count"] == 1 else None,
            destination=lone[0] if lone else None,
            user=fact["user"][0] if fact["user_count"] == 1 else lead["user"] if lead["was_let_in"] else None,
            sources=fact["source"],
            destinations=fact["address"],
            first_seen=iso_time(fact["first"] if kind.dated is None else row["began"], zone),
            last_seen=iso_time(fact["end"], zone),
            count=fact["count"],
            reasons=sorted([*reasons, *site.reasons(stakes, names)], key=_is_doubt) if stakes else reasons,
            attack=attack,
            evidence=mask.uids(pl.Series(fact["evidence"], dtype=pl.String)).to_list(),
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
            roles={mask.peer(address): roles[address] for address in addresses if address in roles} | purposes,
            zones=zones,
            status=Status(row["status"]),
            # Free text may hold any name, so none of it can be masked.
            context=[] if mask.key else [*(Clue(**each) for each in fact["clues"]), *own_clues],
            story=story_name(row, mask),
            steps=steps.get(row["story_rank"], []),
            next_steps=kind.next_steps,
        )


def _is_doubt(reason: Reason) -> bool:
    return reason.contribution < 0


def _address_of(fact: dict[str, Any], hosts: Hosts) -> str:
    if fact["source_count"] != 1 or is_network(name := fact["source"][0]):
        return ""
    address = hosts.machines.at(pl.Series([name]), pl.Series([fact["first"]]))["address"][0]
    return address if is_network(address) else ""


def _distinct(found: pl.DataFrame, finding: str, column: str) -> int:
    return found.filter(finding=finding)[column].n_unique()


def story_name(row: dict[str, Any], mask: Mask) -> str | None:
    return row["story"] and (mask("user", row["story"]) if row["of_account"] else mask.peer(row["story"]))


def _masked(free_text: list[str], mask: Mask, kind: Detection, lead: dict[str, Any]) -> dict[str, Any]:
    """A behaviour's row, as its title and its reasons may quote it."""
    parties = {end: mask.peer(lead.get(end) or "") for end in ("source", "destination")}
    logged = (name for name in free_text if lead[name] and lead[name] not in kind.own_words.get(name, ()))
    texts = {name: mask("text", lead[name]) for name in logged}
    return lead | parties | texts | {"user": mask("user", lead.get("user") or "")}


def _free_text(view: BaseView, found: pl.DataFrame) -> list[str]:
    """A declared view may keep any field of a log, and a title may quote it."""
    text = found.select(pl.col(pl.String, pl.Categorical)).columns if isinstance(view, View) else []
    return [name for name in text if name not in ("source", "destination", "user", "proto")]


def steps_by_story(told: pl.DataFrame, detections: Sequence[Detection]) -> dict[int, list[Step]]:
    """Of a long story, its most serious findings."""
    steps: dict[int, list[Step]] = {}
    for story, uid, kind in (
        told.group_by("story_rank").head(MOST_STEPS).sort("step").select("story_rank", "id", "kind").iter_rows()
    ):
        steps.setdefault(story, []).append(Step(uid, detections[kind].name))
    return steps


def _whom(fact: dict[str, Any]) -> str:
    peers, addresses, domains = (fact[f"{listed}_count"] or 0 for listed in ("destination", "address", "domain"))
    if fact["service"] == ["dns"]:
        return _some(fact["destination"], peers, "domain")
    if addresses == 1 and domains > 1 and not fact["via"]:
        return f"{fact['address'][0]}, under {domains:,} names,"
    whom = _some(fact["destination"], peers, "host")
    if fact["via"]:
        relays = _some(fact["via"], fact["via_count"], "server")
        direct_too = set(fact["address"]) - set(fact["destination"])
        return f"{whom}, partly through {relays}," if direct_too else f"{whom} through {relays}"
    return whom + f", at {addresses:,} addresses," * (addresses > peers)


def _label(lead: dict[str, Any], view: BaseView) -> str:
    return " -> ".join(lead[end] for end in ("user", "source", "destination") if end in view.key) + (
        f" on {lead['port']}/{lead['proto']}"
        if "port" in view.key and lead.get("proto") in ("tcp", "udp", "icmp")
        else ""
    )


def _some(listed: list[str], total: int, noun: str) -> str:
    return listed[0] if total == 1 else units.counted(total, noun)


def _ports(services: list[str], total: int) -> str:
    if total > MOST_PORTS_IN_TITLE:
        return f"{units.counted(total, 'port')} led by {services[0]}"
    return units.listed(services) if services else ""


def _leads(
    behaviours: pl.DataFrame, model: Model, detections: Sequence[Detection], mask: Mask
) -> Iterator[tuple[str, dict[str, Any], list[Reason]]]:
    """Each finding's strongest behaviour, and the reasons for its score."""
    peaks = (
        busiest_days(model.view.key[0], behaviours.unique([*model.view.key, "finding"]), "finding")
        .group_by("finding")
        .agg(pl.max("peak_count", "peak_bytes"))
    )
    counted = behaviours.with_columns(members=pl.len().over("finding")).join(peaks, on="finding")
    if "history" in counted:
        # A finding that has only gained a member is not new.
        gained = NEW.any().over("finding") & ~NEW.all().over("finding")
        counted = counted.with_columns(history=pl.when(gained).then(pl.lit("changed", HISTORIES)).otherwise("history"))

    def holds(test: Callable[[Detection], object]) -> pl.Expr:
        own = ((place, test(each)) for place, each in enumerate(detections) if each.view == model.view)
        kinds = ((pl.col("kind") == place) & each for place, each in own if isinstance(each, pl.Expr))
        return pl.any_horizontal(False, *kinds).fill_null(False)

    # Of the accounts that were tried, the one that matters is the one whose password was found.
    counted = counted.with_columns(
        was_let_in=holds(lambda kind: kind.as_account),
        got_in=holds(lambda kind: kind.succeeded),
        may_lead=holds(lambda kind: kind.leads),
    )
    leads = counted.sort("was_let_in", "got_in", "may_lead", "score", "count", "own", descending=True)
    shown = partial(_masked, _free_text(model.view, behaviours), mask)
    return with_reasons(leads.unique("finding", keep="first"), model, detections, shown)
