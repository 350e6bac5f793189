"""What lies behind a finding, for a report to show. Names in it are already masked."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class TrafficDetail:
    records: pl.DataFrame
    """The finding's connections in time order, with `answered`, and a number for each `peer`."""
    usual: pl.DataFrame
    """All else that its host did, by minute: `ts`, `connections`, `bytes` and `packets`."""


@dataclass(frozen=True)
class CaseDetail:
    days: pl.DataFrame
    """The person's `day`, `score` and `in_case`; and for the leading act, `amount`, `usual` and `peers`."""
    act: str


Detail = TrafficDetail | CaseDetail
