"""What lies behind a finding, for a report to show. Names in it are already masked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

import polars as pl


class Picture(Enum):
    """What a report can draw of a finding's records."""

    OVER_TIME = auto()
    GAPS = auto()
    SIZES = auto()
    SPANS = auto()
    PORTS = auto()
    HOSTS = auto()
    AGAINST_USUAL = auto()
    LOOKUPS = auto()
    NAME_LENGTHS = auto()


@dataclass(frozen=True)
class RecordsDetail:
    records: pl.DataFrame
    """The finding's events in time order, with `answered`, `sent`, `received`, and a number for each `peer`."""
    usual: pl.DataFrame
    """All else that its host did, by minute: `ts`, `connections`, `bytes` and `packets`."""
    examples: tuple[list[str], list[list[str]]]
    """The headings and cells of a few of them."""
    pictures: tuple[Picture, ...] = ()
    parties: tuple[str, ...] = ()
    """Every host, name and account in the events."""
    machines: Mapping[str, str] = field(default_factory=dict)
    """For each spelling of a machine that has a name, the one label that it has in every finding."""


@dataclass(frozen=True)
class CaseDetail:
    days: pl.DataFrame
    """The person's `day`, `score` and `in_case`; and for the leading act, `amount`, `usual` and `peers`."""
    act: str


Detail = RecordsDetail | CaseDetail
