"""The finding record: what `--format json` prints and `outwood.hunt` returns."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any

from msgspec import Struct, to_builtins


class Severity(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def level(self) -> int:
        return list(Severity).index(self)


class Record(Struct, frozen=True):
    """Reads like its JSON too: `finding.kind` or `finding["kind"]`."""

    def __getitem__(self, field: str) -> Any:
        return self.to_dict()[field]

    def to_dict(self) -> dict[str, Any]:
        return to_builtins(self)


class Reason(Struct, frozen=True):
    feature: str
    value: float
    typical: float
    text: str
    contribution: float
    """How much of the score the detector's attribution credits to this feature."""

    def __str__(self) -> str:
        return self.text


class Attack(Struct, frozen=True):
    """MITRE ATT&CK ids that a behaviour is consistent with."""

    tactic: str
    technique: str

    def __str__(self) -> str:
        return f"{self.tactic} {self.technique}"


class Finding(Record, frozen=True, kw_only=True):
    rank: int
    id: str
    score: float
    severity: Severity
    kind: str
    title: str
    source: str | None = None
    destination: str | None = None
    user: str | None = None
    sources: list[str] = []
    destinations: list[str] = []
    first_seen: str
    last_seen: str
    count: int
    reasons: list[Reason]
    attack: list[Attack]
    evidence: list[str]
    reasons_for: str | None = None
    """In a folded finding, the strongest member. The reasons are its own."""
    source_count: int = 0
    destination_count: int = 0
    services: list[str] = []
    answered: list[str] = []
    names: dict[str, str] = {}


class Summary(Record, frozen=True, kw_only=True):
    records: int
    skipped: int
    files: int
    rows_by_log: dict[str, int]
    first_seen: str
    last_seen: str
    findings: int
    """All that were found, however few are shown."""
    by_severity: dict[Severity, int]
    warnings: list[str]


def iso_time(microseconds: int) -> str:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
