"""Goes back to the connections behind a verdict."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import polars as pl

from outwood.engines.spool import Spool
from outwood.views.traffic.destinations import ROUTE, with_route
from outwood.views.traffic.summaries import FAILED, IS_LOOKUP, VOLUMES
from outwood.views.baseline import Normal
from outwood.findings.detail import Detail, TrafficDetail
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding
from outwood.shards import T
from outwood.ranking.pipeline import Verdict
from outwood.outputs.records import write_scores
from outwood.formats.times import MICROSECONDS
from outwood.sources.reader import RENAMED
from outwood.sources.zeek_columns import LOOKUP
from outwood.storage.places import PathLike

MINUTE = 60 * MICROSECONDS


class Connections(Protocol):
    def gather(self, work: Callable[[pl.DataFrame], T]) -> Iterator[T]: ...
    def scores(self, verdict: Verdict) -> Iterator[pl.DataFrame]: ...
    def write_scores(self, verdict: Verdict, path: PathLike) -> None: ...


@dataclass(frozen=True)
class KeptConnections:
    spool: Spool

    def gather(self, work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        return map(work, self.spool.frames())

    def scores(self, verdict: Verdict) -> Iterator[pl.DataFrame]:
        return verdict.scores(self.spool.frames())

    def write_scores(self, verdict: Verdict, path: PathLike) -> None:
        write_scores(self.scores(verdict), path)


@dataclass(frozen=True)
class NetworkRecords:
    verdict: Verdict
    connections: Connections
    mask: Mask

    def scores(self) -> Iterator[pl.DataFrame]:
        return self.connections.scores(self.verdict)

    def write_scores(self, path: PathLike) -> None:
        self.connections.write_scores(self.verdict, path)

    def normal(self) -> Normal:
        return self.verdict.normal()

    def records(self, finding: Finding) -> pl.DataFrame:
        members = self.verdict.members([finding.rank])
        rows = self._masked(pl.concat(self.connections.gather(lambda frame: _join(frame, members, "semi"))))
        if (rows["proto"] == LOOKUP).all():
            rows = rows.select("ts", "uid", "source", "destination", "query", exists=~FAILED)
        else:
            rows = rows.drop("query", *["name"] * rows["name"].is_null().all())
        zeek_names = {ours: theirs for theirs, ours in RENAMED.items() if ours in rows}
        return rows.with_columns(pl.col("ts").cast(pl.Datetime("us", "UTC"))).rename(zeek_names)

    def details(self, findings: Sequence[Finding]) -> list[Detail]:
        members = self.verdict.members([finding.rank for finding in findings])
        own, usual = zip(*self.connections.gather(partial(_own_and_usual, members, _hosts(members))), strict=True)
        records = self._masked(pl.concat(own)).with_columns(answered=~FAILED, **VOLUMES)
        minutes = pl.concat(usual)
        return [TrafficDetail(records.filter(rank=each.rank), minutes.filter(rank=each.rank)) for each in findings]

    def _masked(self, rows: pl.DataFrame) -> pl.DataFrame:
        query = pl.when(IS_LOOKUP & (self.mask.key is None)).then(pl.col("context").str.strip_prefix("query\t"))
        hosts = [self.mask.column("host", rows[end]) for end in ("source", "destination")]
        return (
            rows.sort("ts", "uid")
            .with_columns(*hosts, self.mask.column("site", rows["name"]), query=query)
            .drop("context", "history")
        )


def _hosts(members: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """A finding is set against the other traffic of its one source or, failing that, of a destination."""
    hosts = members.group_by("rank").agg(
        pl.min("source"), destination=pl.min("address"), alone=pl.col("source").n_unique() == 1
    )
    return {"source": hosts.filter("alone"), "destination": hosts.filter(~pl.col("alone"))}


def _own_and_usual(
    members: pl.DataFrame, hosts: dict[str, pl.DataFrame], frame: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    theirs = pl.concat(frame.join(chosen.select("rank", end), on=end) for end, chosen in hosts.items())
    others = _join(theirs, members, "anti", "rank").filter(~IS_LOOKUP).with_columns(**VOLUMES)
    totals = {"connections": pl.len(), "bytes": pl.sum("sent"), "packets": pl.sum("orig_pkts")}
    return _join(frame, members, "inner"), others.group_by("rank", pl.col("ts") // MINUTE * MINUTE).agg(**totals)


def _join(rows: pl.DataFrame, members: pl.DataFrame, how: str, *also: str) -> pl.DataFrame:
    return with_route(rows).join(members, on=[*ROUTE, *also], how=how, nulls_equal=True).drop("address", "own_port")  # type: ignore[arg-type]
