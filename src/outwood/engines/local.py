"""Runs a hunt on this machine."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from threading import Thread
from typing import Any

import polars as pl

from outwood.detectors.forest import load_kernels
from outwood.detectors.spec import parse_spec
from outwood.engines.ahead import ahead
from outwood.errors import InputError
from outwood.features import units
from outwood.features.conversations import conversations
from outwood.features.owners import with_owners
from outwood.features.places import find_inside, with_directions
from outwood.features.summaries import BUCKET_SECONDS, PORT, merge, summarise
from outwood.findings.record import Finding, Severity, Summary, iso_time
from outwood.findings.verdict import judge
from outwood.readers.files import PathLike, find_files
from outwood.readers.times import MICROSECONDS, parse_moment
from outwood.readers.zeek import ZeekReader
from outwood.settings import Settings, load_settings

# No floor can be reached with fewer.
FEWEST_RECORDS = 20

Progress = Callable[[str, int, int], None]
"""Told the stage, the work done in it, and its total. A total of 0 is unknown."""


@dataclass(frozen=True)
class Hunt:
    findings: list[Finding]
    summary: Summary
    scores: Callable[[], pl.DataFrame] = field(repr=False, compare=False)
    """Call it for a score for each record. Higher is more suspicious."""


def hunt(
    logs: PathLike | Iterable[PathLike] | Any,
    *,
    top: int = 20,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    detector: str = "eif",
    seed: int = 0,
    config: Settings | dict[str, Any] | PathLike | None = None,
    partitions: int = 1,
    progress: Progress = lambda stage, done, total: None,
) -> Hunt:
    """Find what stands out in logs: a path, several paths, or a polars or pandas data frame.

    `top=0` returns every finding. `since` is inclusive and `until` exclusive. Raises `InputError`
    on bad input. The result does not depend on `partitions`.
    """
    if top < 0 or seed < 0 or partitions < 1:
        raise InputError("top and seed must be 0 or more, and partitions 1 or more.")
    settings, spec = load_settings(config), parse_spec(detector)
    period = _period(since, until, settings)
    reader, frames = _read(logs, settings, progress)
    records: list[pl.DataFrame] = []
    parts = []
    for frame in ahead(frames):
        if len(records) == 1:
            Thread(target=load_kernels).start()
        connections = frame.filter(period)
        records.append(connections.select("uid", "source", "destination", "proto", PORT))
        parts += [summarise(part) for part in _partitioned(connections, partitions)]
    rows = pl.concat(records)
    if rows.is_empty():
        raise InputError("No record lies between --since and --until; expected a period that the logs cover.")

    progress("Summarising", 0, 0)
    summaries = merge(parts)
    del parts
    table = conversations(summaries)
    inside = find_inside(table, settings.local_networks)
    table = with_owners(with_directions(table, inside))

    progress("Scoring", 0, 0)
    verdict = judge(table, summaries, spec, seed)
    findings = verdict.findings(top, names=dict(reader.names().select("address", "name").iter_rows()))
    order = verdict.order
    warnings = list(reader.warnings)
    for network in inside.assumed:
        warnings.append(f"Assumed that {network} is inside; if not, set local_networks in the --config file.")
    if len(rows) < FEWEST_RECORDS:
        warnings.append(f"Only {units.counted(len(rows), 'record')}: too few to judge what is typical.")
    summary = Summary(
        records=len(rows),
        skipped=reader.skipped,
        files=reader.files,
        rows_by_log=dict(sorted(reader.rows.items())),
        first_seen=iso_time(table.select(pl.min("first")).item()),
        last_seen=iso_time(table.select(pl.max("last")).item()),
        findings=len(order),
        by_severity={each: int((order["severity"] == each.level).sum()) for each in reversed(Severity)},
        warnings=warnings,
    )

    return Hunt(findings, summary, lambda: verdict.scores(rows))


def _partitioned(connections: pl.DataFrame, partitions: int) -> list[pl.DataFrame]:
    if partitions == 1:
        return [connections]
    hour = pl.col("ts") // (BUCKET_SECONDS * MICROSECONDS)
    return connections.with_columns(part=pl.struct("source", "destination", hour).hash() % partitions).partition_by(
        "part"
    )


def _period(since: str | datetime | None, until: str | datetime | None, settings: Settings) -> pl.Expr:
    period = pl.lit(True)
    if since is not None:
        period &= pl.col("ts") >= parse_moment(since, "--since", settings.date_order)
    if until is not None:
        period &= pl.col("ts") < parse_moment(until, "--until", settings.date_order)
    return period


def _read(logs: Any, settings: Settings, progress: Progress) -> tuple[ZeekReader, Iterator[pl.DataFrame]]:
    if isinstance(logs, pl.LazyFrame) or hasattr(logs, "columns"):
        reader = ZeekReader(settings)
        return reader, reader.read_frame(logs)
    files = find_files([logs] if isinstance(logs, str | os.PathLike) else logs)
    done, total = 0, sum(file.size for file in files)

    def advance(size: int) -> None:
        nonlocal done
        done += size
        progress("Reading", done, total)

    reader = ZeekReader(settings, advance)
    return reader, reader.read_files(files)
