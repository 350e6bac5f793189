"""A hunt of Zeek logs, on this machine."""

from threading import Thread

import polars as pl

from outwood.detectors.forest import load_kernels
from outwood.engines.ahead import ahead
from outwood.engines.job import NOTHING_IN_PERIOD, Hunt, Job
from outwood.engines.network_records import NetworkRecords
from outwood.engines.spool import Spool
from outwood.errors import InputError
from outwood.features import units
from outwood.features.summaries import BUCKET_SECONDS, merge, summarise
from outwood.findings.baseline import Normal
from outwood.findings.verdict import Judge
from outwood.readers.times import MICROSECONDS
from outwood.readers.zeek import ZeekReader

# Few floors can be reached with fewer.
FEWEST_RECORDS = 20
KEPT_IN_MEMORY = 64 * 2**20


def hunt_network(job: Job) -> Hunt:
    period = pl.col("ts").is_between(*job.period("UTC"), closed="left")
    reader = ZeekReader(job.settings, job.reading())
    kept, records, parts = Spool(KEPT_IN_MEMORY), 0, []
    judge = Judge(job.settings, job.spec, job.seed, job.normal(Normal))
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
    verdict = judge(summaries, reader.names())
    findings = verdict.findings(verdict.order.head(job.top or len(verdict.order)), job.mask)
    warnings = verdict.inside.warnings()
    if records < FEWEST_RECORDS and not job.baseline:
        warnings.append(f"Only {units.counted(records, 'record')}: too few to judge what is typical.")
    summary = job.summary(reader, records, verdict.conversations, verdict.order, verdict.allowed, warnings)
    return Hunt(findings, summary, NetworkRecords(verdict, kept, job.mask))


def _partitioned(connections: pl.DataFrame, partitions: int) -> list[pl.DataFrame]:
    if partitions == 1:
        return [connections]
    hour = pl.col("ts") // (BUCKET_SECONDS * MICROSECONDS)
    part = pl.struct("source", "destination", hour).hash() % partitions
    return connections.with_columns(part=part).partition_by("part")
