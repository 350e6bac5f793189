"""How far a watch has come: what its checkpoint holds besides tables. msgspec checks these types when it is read."""

import secrets
import time
import zlib
from typing import Annotated

from msgspec import Meta, Struct, field

from outwood.engines.live.told_stories import ToldStory
from outwood.outputs.alerts import Alert

# Enough to hold a whole row.
TAIL_SIZE = 2048

Natural = Annotated[int, Meta(ge=0, lt=2**62)]


class Cursor(Struct, forbid_unknown_fields=True):
    """How far one file has been read."""

    offset: Natural
    """In bytes, before compression."""
    line: Annotated[int, Meta(ge=1, lt=2**62)] = 1
    header: Annotated[str, Meta(pattern=r"^[\x00-\xff]*$")] = ""
    """The lines that give the layout at this point, with a character for each byte."""
    seen: float = field(default_factory=time.time)
    tail_size: Natural = 0
    tail_sum: Natural = 0
    """The checksum of that many bytes before `offset`."""
    origin: Natural = field(default_factory=lambda: secrets.randbits(32))

    def __post_init__(self) -> None:
        if self.tail_size > self.offset:
            raise ValueError

    def move(self, passed: bytes) -> None:
        tail = passed[-TAIL_SIZE:]
        self.offset, self.tail_size, self.tail_sum = self.offset + len(passed), len(tail), zlib.crc32(tail)


class Clock(Struct, forbid_unknown_fields=True):
    """The time of one window, by its events."""

    began: Natural = 0
    latest: Natural = 0
    judged_at: Natural = 0
    unjudged: Natural = 0
    """How many events have come since then."""


class Checkpoint(Struct, forbid_unknown_fields=True):
    cursors: dict[str, Cursor]
    clocks: dict[str, Clock]
    output_size: Natural
    records: Natural
    beside: Natural = 0
    """Events that count as records only where there is nothing else."""
    by_kind: dict[str, Natural] = {}
    """Both of those together. Earlier releases did not keep this."""
    skipped: Natural = 0
    copies: Natural = 0
    alerts: dict[str, list[Alert]] = {}
    """Those not yet delivered, by receiver."""
    stories: list[ToldStory] = []
    pending: list[str] = []
    """On Spark, the paths that are still to be read."""
    recent: dict[str, tuple[int, float, bool]] = {}
    """On Spark, by path: a file's size when it was read, since when it has had that, and whether to read it again."""
