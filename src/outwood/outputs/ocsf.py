"""Findings as OCSF Detection Findings, for a SIEM."""

from datetime import datetime
from importlib.metadata import version
from typing import Any

from outwood.findings import attack
from outwood.findings.record import Attack, Finding
from outwood.settings import is_network

SCHEMA_VERSION = "1.3.0"
DETECTION_FINDING = 2004
CREATE, UPDATE = 1, 2
LOWEST_SEVERITY_ID = 2
BEHAVIOURAL_ANALYTIC, NEW_STATUS = 2, 1
HOSTNAME, IP_ADDRESS, USER_NAME = 1, 2, 4


def detection_finding(finding: Finding, update: bool = False) -> dict[str, Any]:
    first, last = (
        int(datetime.fromisoformat(each).timestamp() * 1000) for each in (finding.first_seen, finding.last_seen)
    )
    hosts = {"src_endpoint": finding.sources, "dst_endpoint": finding.destinations}
    # A pseudonym is no IP address.
    observables = [
        {
            "name": f"evidences.{end}.{_field(host)}",
            "type_id": IP_ADDRESS if is_network(host) else HOSTNAME,
            "value": host,
        }
        for end, listed in hosts.items()
        for host in listed
    ]
    evidence: dict[str, Any] = {end: {_field(listed[0]): listed[0]} for end, listed in hosts.items() if listed}
    if finding.user:
        evidence["user"] = {"name": finding.user}
        observables.append({"name": "evidences.user.name", "type_id": USER_NAME, "value": finding.user})
    record = finding.to_dict()
    activity = UPDATE if update else CREATE
    return {
        "class_uid": DETECTION_FINDING,
        "category_uid": 2,
        "activity_id": activity,
        "type_uid": 100 * DETECTION_FINDING + activity,
        "severity_id": LOWEST_SEVERITY_ID + finding.severity.level,
        "severity": finding.severity.capitalize(),
        "status_id": NEW_STATUS,
        "time": last,
        "start_time": first,
        "end_time": last,
        "count": finding.count,
        "message": finding.title,
        "risk_score": round(100 * finding.score),
        "metadata": {
            "version": SCHEMA_VERSION,
            "product": {"name": "Outwood", "vendor_name": "Outwood", "version": version("outwood")},
        },
        "finding_info": {
            "uid": finding.id,
            "title": finding.title,
            "desc": "; ".join(reason.text for reason in finding.reasons),
            "types": [finding.kind],
            "first_seen_time": first,
            "last_seen_time": last,
            "analytic": {"name": finding.kind, "type_id": BEHAVIOURAL_ANALYTIC},
            "attacks": [_attack(each) for each in finding.attack],
        },
        "evidences": [evidence | {"data": {"records": record["evidence"]}}],
        "observables": observables,
        "unmapped": {
            name: record[name]
            for name in (
                "score",
                "reasons",
                "services",
                "names",
                "history",
                "notes",
                "domains",
                "via",
                "roles",
                "context",
                "story",
                "steps",
            )
            if record[name]
        },
    }


def _field(host: str) -> str:
    return "ip" if is_network(host) else "name"


def _attack(each: Attack) -> dict[str, Any]:
    ids = {"tactic": each.tactic, "technique": each.technique.partition(".")[0]}
    ids |= {"sub_technique": each.technique} if "." in each.technique else {}
    return {part: {"uid": uid, "name": attack.NAMES[uid]} for part, uid in ids.items()}
