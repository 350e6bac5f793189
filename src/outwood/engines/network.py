"""A hunt of Zeek logs."""

from threading import Thread

import polars as pl

from outwood.detectors.forest import load_kernels
from outwood.engines.ahead import ahead
from outwood.engines.job import NOTHING_IN_PERIOD, Hunt, Job
from outwood.engines.network_records import Connections, KeptConnections, NetworkRecords
from outwood.engines.spark.reading import summarise_on_spark
from outwood.engines.spool import Spool, SpooledShards
from outwood.errors import InputError
from outwood.features import units
from outwood.features.summaries import merge, summarise
from outwood.findings.baseline import Normal
from outwood.findings.shards import ROWS, Shards
from outwood.findings.verdict import Judge
from outwood.readers.zeek import ZeekReader

# Few floors can be reached with fewer.
FEWEST_RECORDS = 20
KEPT_IN_MEMORY = 64 * 2**20
# Judging takes about a kilobyte a summary. Past this many, they go to disk in shards.
SUMMARIES_IN_MEMORY = 1_200_000
TEXT_A_SHARD = 100e6
# How much smaller gzip and Parquet make a log, and how many shards to use when a pipe's size is unknown.
COMPRESSION, SHARDS_FOR_A_PIPE = 6, 64


def hunt_network(job: Job) -> Hunt:
    reader = ZeekReader(job.settings, job.reading())
    judge = Judge(job.settings, job.spec, job.seed, job.normal(Normal))
    summarise_logs = summarise_on_spark if job.engine == "spark" else _summarise_here
    summaries, connections, records = summarise_logs(job, reader, _shard_count(job))
    if not records:
        raise InputError(NOTHING_IN_PERIOD)

    job.progress("Scoring", 0, 0)
    verdict = judge(summaries, reader.names())
    findings = verdict.findings(verdict.order.head(job.top or len(verdict.order)), job.mask)
    warnings = verdict.inside.warnings()
    if records < FEWEST_RECORDS and not job.baseline:
        warnings.append(f"Only {units.counted(records, 'record')}: too few to judge what is typical.")
    spans = pl.concat(
        verdict.by_destination.gather(lambda tables: tables[ROWS].select(pl.min("first"), pl.max("last")))
    )
    summary = job.summary(reader, records, spans, verdict.order, verdict.allowed, warnings)
    return Hunt(findings, summary, NetworkRecords(verdict, connections, job.mask))


def _shard_count(job: Job) -> int:
    text = sum(file.size * (COMPRESSION if file.name.endswith((".gz", ".parquet")) else 1) for file in job.files)
    return job.partitions if job.partitions > 1 else int(text // TEXT_A_SHARD) + 2 if text else SHARDS_FOR_A_PIPE


def _summarise_here(job: Job, reader: ZeekReader, shards: int) -> tuple[pl.DataFrame | Shards, Connections, int]:
    period = pl.col("ts").is_between(*job.period("UTC"), closed="left")
    kept, spilled, records, parts = Spool(KEPT_IN_MEMORY), SpooledShards(shards), 0, []
    spilling = job.partitions > 1
    frames = reader.read_files(job.logs) if isinstance(job.logs, list) else reader.read_frame(job.logs)
    for place, frame in enumerate(ahead(frames)):
        if place == 1:
            Thread(target=load_kernels).start()
        connections = frame.filter(period)
        records += len(connections)
        if job.keep_records:
            kept.add(connections)
        parts.append(summarise(connections))
        if sum(map(len, parts)) > SUMMARIES_IN_MEMORY / (1 + spilling):
            spilled.scatter(pl.concat(parts), "source")
            parts, spilling = [], True
    if spilling and parts:
        spilled.scatter(pl.concat(parts), "source")
    return spilled if spilling else merge(parts), KeptConnections(kept), records
