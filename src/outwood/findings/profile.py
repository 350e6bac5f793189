"""What `outwood show` says of one address, network, name or account."""

from outwood.findings.record import Finding, Record


class Peer(Record, frozen=True, kw_only=True):
    party: str
    name: str | None
    """What the logs call it, if it is an address."""
    records: int
    sent: int
    received: int
    """Both are as the end that opened the connections saw them."""
    services: list[str]
    first_seen: str
    last_seen: str
    new: bool
    rare: bool

    @property
    def remark(self) -> str:
        return ", ".join(["new"] * self.new + ["rare"] * self.rare)


class PeerGroup(Record, frozen=True, kw_only=True):
    """The peers of one sort."""

    title: str
    count: int
    busiest: list[Peer]
    unusual: list[Peer]
    """The busiest of the other peers that are new or rare."""


class Activity(Record, frozen=True, kw_only=True):
    """Records in equal steps, over the whole time of the logs that hold the subject."""

    start: str
    end: str
    step_seconds: int
    records: list[int]


class TimelineEntry(Record, frozen=True, kw_only=True):
    """Records that differ only in their times, sizes and ids."""

    time: str
    last: str
    records: int
    log: str
    source: str | None
    destination: str | None
    user: str | None
    text: str


class Profile(Record, frozen=True, kw_only=True):
    subject: str
    kind: str
    """Address, network, name, machine, account or text, in lower case."""
    role: str | None
    aliases: list[str]
    """An address's names, or a name's addresses."""
    records: dict[str, int]
    """By kind of event."""
    first_seen: str | None
    last_seen: str | None
    timezone: str
    new_since: str | None
    """A peer is new if it was first dealt with after this. There is none if the subject has no earlier records."""
    findings: list[Finding]
    dealings: list[PeerGroup]
    activity: Activity
    examples: list[TimelineEntry]
    """For text, the first records that hold it."""


class Timeline(Record, frozen=True, kw_only=True):
    subject: str | None
    """With none, it holds every record."""
    around: str
    start: str
    end: str
    timezone: str
    records: dict[str, int]
    """By kind of event."""
    findings: list[Finding]
    """Those that were under way."""
    entries: list[TimelineEntry]
    left_out: int
    """How many entries lie further from the time than those that are listed."""
