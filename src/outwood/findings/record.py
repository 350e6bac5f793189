"""The finding record: what `--format json` prints and `outwood.hunt` returns."""

import hashlib
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct, to_builtins


class Severity(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def level(self) -> int:
        return list(Severity).index(self)


LOW, MEDIUM, HIGH, CRITICAL = range(4)
"""The levels of the severities."""


class Status(StrEnum):
    """The parts of the daily list, in its order."""

    NEW = "new"
    ACTIVE = "active-threat"
    SEEN = "seen"
    DECIDED = "decided"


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


class Event(Struct, frozen=True):
    """One row of an activity log."""

    time: str
    log: str
    pc: str | None
    detail: str | None
    id: str | None

    def __str__(self) -> str:
        return " ".join(filter(None, [self.time, self.log, self.pc, self.detail]))


class Day(Struct, frozen=True):
    """One suspicious day of a case."""

    day: str
    score: float
    text: str

    def __str__(self) -> str:
        return f"{self.day} {self.text}"


TREE = "tree"
"""The topic of the clues that draw a tree of processes, a line each."""


class Clue(Struct, frozen=True):
    """What another log says of a finding's connections: a notice, certificate, user_agent, uri or query."""

    topic: str
    text: str

    @property
    def label(self) -> str:
        return "URI" if self.topic == "uri" else self.topic.replace("_", " ").capitalize()

    def __str__(self) -> str:
        return f"{self.label}: {self.text}"


class Step(Struct, frozen=True):
    """One finding of a story."""

    id: str
    kind: str

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"


class Story(Record, frozen=True, kw_only=True):
    """Findings that share a host or an account. One that stands alone is a story of one."""

    rank: int
    severity: Severity
    title: str
    hosts: list[str]
    users: list[str]
    findings: list[str]
    """Their ids, in time order."""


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
    evidence: list[str] | list[Event]
    reasons_for: str | None = None
    """In a folded finding, the strongest member. The reasons are its own."""
    source_count: int = 0
    destination_count: int = 0
    services: list[str] = []
    answered: list[str] = []
    names: dict[str, str] = {}
    bytes: int = 0
    peak_count: int = 0
    peak_bytes: int = 0
    """The most that one source did in a day."""
    history: str | None = None
    """Where there is a past to compare with: new, recurring or changed."""
    domains: list[str] = []
    """The names that the sources asked for."""
    via: list[str] = []
    """The proxies or resolvers through which they did."""
    roles: dict[str, str] = {}
    context: list[Clue] = []
    story: str | None = None
    """The host or account whose story this finding is part of."""
    steps: list[Step] = []
    """That story's findings in time order, this one among them."""
    concerns: list[str] = []
    timeline: list[Day] = []
    notes: list[str] = []
    next_steps: str = ""
    zones: dict[str, str] = {}
    """By address, where the settings name zones."""
    status: Status = Status.NEW


class Sensor(Struct, frozen=True, kw_only=True):
    """How well the sensor saw the traffic."""

    one_sided: float
    missed_bytes: float
    """Both are shares of the TCP sessions."""
    capture_loss: float | None
    """The share of TCP data lost, by Zeek's capture_loss log."""
    missing_hours: int
    gaps: list[tuple[str, str]]
    local_networks: list[str]
    assumed_networks: list[str]


class Input(Record, frozen=True, kw_only=True):
    """What became of one file."""

    path: str
    source: str | None = None
    records: int = 0
    """Its good rows, before copies are dropped and --since and --until apply."""
    skipped: int = 0
    reason: str | None = None
    """Why it was not read, or not to its end."""
    damaged: bool = False
    """It is a log, or may be one, and much of it could not be read."""


class Summary(Record, frozen=True, kw_only=True):
    records: int
    skipped: int
    duplicates: int = 0
    """Copies of records, which were dropped."""
    files: int
    unread: dict[str, int] = {}
    """How many files were not read, for each reason."""
    inputs: list[Input] = []
    rows_by_log: dict[str, int]
    sources: dict[str, str] = {}
    """Each source that was read, with a sentence on what it cannot show, if anything."""
    first_seen: str
    last_seen: str
    timezone: str = "UTC"
    findings: int
    """All that were found, however few are shown."""
    by_severity: dict[Severity, int]
    by_status: dict[Status, int] = {}
    """Of all that were found, whether or not a filter left them out."""
    allowed: int = 0
    """Findings that allow rules hid."""
    filtered: int = 0
    """Findings that `--min-severity` or `--new` left out."""
    unjudged: str | None = None
    """Why nothing could be judged, if that is so."""
    warnings: list[str]
    sensor: Sensor | None = None

    @property
    def damaged(self) -> list[Input]:
        """The logs that could not be read whole. With any, a quiet result cannot be trusted."""
        return [each for each in self.inputs if each.damaged]


def iso_time(microseconds: int, zone: str = "UTC") -> str:
    """A time that is already on that zone's clocks, with the zone's offset."""
    moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)
    return moment.replace(tzinfo=ZoneInfo(zone)).isoformat(timespec="seconds").replace("+00:00", "Z")


def finding_id(identity: str) -> str:
    return hashlib.sha256(identity.encode()).hexdigest()[:12]


def kind_in_words(kind: str) -> str:
    return " ".join(word.upper() if word in ("dns", "icmp", "mfa") else word for word in kind.split("-"))
