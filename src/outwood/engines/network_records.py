"""Goes back to the connections behind a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from outwood.engines.spool import Spool
from outwood.features.summaries import CONVERSATION, FAILED, PORT, VOLUMES
from outwood.findings.baseline import Normal
from outwood.findings.detail import Detail, TrafficDetail
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding
from outwood.findings.verdict import Verdict
from outwood.readers.times import MICROSECONDS
from outwood.readers.zeek import RENAMED

MINUTE = 60 * MICROSECONDS


@dataclass(frozen=True)
class NetworkRecords:
    verdict: Verdict
    connections: Spool
    mask: Mask

    def scores(self) -> Iterator[pl.DataFrame]:
        return self.verdict.scores(self.connections.frames())

    def normal(self) -> Normal:
        return self.verdict.normal()

    def records(self, finding: Finding) -> pl.DataFrame:
        members = self.verdict.members([finding.rank])
        rows = self._masked(pl.concat(_join(frame, members, "semi") for frame in self.connections.frames()))
        zeek_names = {ours: theirs for theirs, ours in RENAMED.items()}
        return rows.with_columns(pl.col("ts").cast(pl.Datetime("us", "UTC"))).rename(zeek_names)

    def details(self, findings: Sequence[Finding]) -> list[Detail]:
        members = self.verdict.members([finding.rank for finding in findings])
        # A finding is set against the other traffic of its one source or, failing that, its main destination.
        hosts = members.group_by("rank").agg(
            by_source=pl.col("source").n_unique() == 1, source=pl.min("source"), destination=pl.min("destination")
        )
        own, usual = [], []
        for frame in self.connections.frames():
            own.append(_join(frame, members, "inner"))
            for end, chosen in (
                ("source", hosts.filter("by_source")),
                ("destination", hosts.filter(~pl.col("by_source"))),
            ):
                others = _join(frame.join(chosen.select("rank", end), on=end), members, "anti", "rank")
                usual.append(by_minute(others.with_columns(**VOLUMES), "rank"))
        records = self._masked(pl.concat(own)).with_columns(answered=~FAILED, **VOLUMES)
        minutes = pl.concat(usual)
        return [TrafficDetail(records.filter(rank=each.rank), minutes.filter(rank=each.rank)) for each in findings]

    def _masked(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.sort("ts", "uid").with_columns(
            self.mask.column("host", rows[end]) for end in ("source", "destination")
        )


def by_minute(rows: pl.DataFrame, *key: str) -> pl.DataFrame:
    totals = {"connections": pl.len(), "bytes": pl.sum("sent"), "packets": pl.sum("orig_pkts")}
    return rows.group_by(*key, pl.col("ts") // MINUTE * MINUTE).agg(**totals)


def _join(rows: pl.DataFrame, members: pl.DataFrame, how: str, *also: str) -> pl.DataFrame:
    keyed = rows.with_columns(PORT.alias("key_port"))
    key = [*CONVERSATION[:-1], "key_port", *also]
    return keyed.join(members.rename({"port": "key_port"}), on=key, how=how).drop("key_port")  # type: ignore[arg-type]
