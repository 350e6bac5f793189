"""A hunt of Zeek logs, on this machine."""

from threading import Thread

import polars as pl

from outwood.detectors.forest import load_kernels
from outwood.detectors.spec import Spec
from outwood.engines.ahead import ahead
from outwood.engines.job import NOTHING_IN_PERIOD, Hunt, Job
from outwood.engines.network_records import NetworkRecords
from outwood.engines.spool import Spool
from outwood.errors import InputError
from outwood.features import units
from outwood.features.conversations import conversations
from outwood.features.feature import View
from outwood.features.owners import with_owners
from outwood.features.places import Inside, find_inside, with_directions
from outwood.features.summaries import BUCKET_SECONDS, merge, summarise
from outwood.findings.model import Model
from outwood.findings.verdict import Verdict, judge
from outwood.readers.times import MICROSECONDS
from outwood.readers.zeek import ZeekReader
from outwood.settings import Settings

# Few floors can be reached with fewer.
FEWEST_RECORDS = 20
KEPT_IN_MEMORY = 64 * 2**20


def hunt_network(job: Job) -> Hunt:
    period = pl.col("ts").is_between(*job.period("UTC"), closed="left")
    reader = ZeekReader(job.settings, job.reading())
    kept, records, parts = Spool(KEPT_IN_MEMORY), 0, []
    frames = reader.read_files(job.logs) if isinstance(job.logs, list) else reader.read_frame(job.logs)
    for place, frame in enumerate(ahead(frames)):
        if place == 1:
            Thread(target=load_kernels).start()
        connections = frame.filter(period)
        records += len(connections)
        if job.keep_records:
            kept.add(connections)
        parts += [summarise(part) for part in _partitioned(connections, job.partitions)]
    if not records:
        raise InputError(NOTHING_IN_PERIOD)

    job.progress("Scoring", 0, 0)
    summaries = merge(parts)
    del parts
    verdict, inside = verdict_on(summaries, job.settings, job.spec, job.seed)
    findings = verdict.findings(job.top, dict(reader.names().select("address", "name").iter_rows()), job.mask)
    warnings = [
        f"Assumed that {each} is inside; if not, set local_networks in the --config file." for each in inside.assumed
    ]
    if records < FEWEST_RECORDS:
        warnings.append(f"Only {units.counted(records, 'record')}: too few to judge what is typical.")
    summary = job.summary(reader, records, verdict.conversations, verdict.order, warnings)
    return Hunt(findings, summary, NetworkRecords(verdict, kept, job.mask))


def verdict_on(
    summaries: pl.DataFrame, settings: Settings, spec: Spec, seed: int, models: dict[View, Model] | None = None
) -> tuple[Verdict, Inside]:
    table = conversations(summaries)
    inside = find_inside(table, settings.local_networks)
    return judge(with_owners(with_directions(table, inside)), summaries, spec, seed, models), inside


def _partitioned(connections: pl.DataFrame, partitions: int) -> list[pl.DataFrame]:
    if partitions == 1:
        return [connections]
    hour = pl.col("ts") // (BUCKET_SECONDS * MICROSECONDS)
    part = pl.struct("source", "destination", hour).hash() % partitions
    return connections.with_columns(part=part).partition_by("part")
