"""Turns a finding into an allow rule, and a rule into readable TOML."""

import json
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

from outwood.findings.record import Finding
from outwood.settings import is_domain, is_network

if TYPE_CHECKING:
    from outwood.detections.detection import Detection

# Room for ordinary growth. Past it, the behaviour is no longer the one that was looked at.
HEADROOM = 3


def rule_for(finding: Finding, detection: "Detection") -> dict[str, Any]:
    """As narrow as the finding allows. A side with more hosts or ports than a finding lists is left open."""
    span = datetime.fromisoformat(finding.last_seen) - datetime.fromisoformat(finding.first_seen)
    # A steady behaviour that was seen for an hour will go on for the whole day.
    room = HEADROOM * (max(86_400 / max(span.total_seconds(), 600), 1) if detection.steady else 1)
    ports = [int(service.split("/")[0]) for service in finding.services if "/" in service]
    every_port = len(ports) == len(finding.services) < 20
    rule = {
        "kind": finding.concerns or [finding.kind],
        "user": [finding.user] * bool(finding.user),
        "source": finding.sources * (len(finding.sources) == finding.source_count),
        "destination": _destinations(finding),
        "port": sorted(set(ports)) * every_port,
        "max_records_a_day": _rounded(room * finding.peak_count) * ("records" in detection.ceilings),
        "max_bytes_a_day": _rounded(room * finding.peak_bytes) * ("bytes" in detection.ceilings),
    }
    return {
        key: value[0] if isinstance(value, list) and len(value) == 1 else value for key, value in rule.items() if value
    }


def _destinations(finding: Finding) -> list[str]:
    """A name or a block with many addresses covers those of tomorrow too."""
    if (
        finding.destination
        and finding.destination_count > 1
        and (is_domain(finding.destination) or is_network(finding.destination))
    ):
        return [finding.destination]
    return finding.destinations * (len(finding.destinations) == finding.destination_count)


def _rounded(ceiling: float) -> int:
    return int(float(f"{ceiling:.2g}"))


def as_toml(rule: dict[str, Any]) -> str:
    return "[[allow]]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in rule.items())


def _toml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, str):
        return (
            '"'
            + "".join(json.dumps(c, ensure_ascii=False)[1:-1] if c.isprintable() else f"\\U{ord(c):08x}" for c in value)
            + '"'
        )
    return value.isoformat() if isinstance(value, date) else f"{value:_}" if value > 65_535 else str(value)
