"""A hunt of Zeek logs."""

from threading import Thread

import polars as pl
from msgspec.structs import replace

from outwood.detectors.forest import load_kernels
from outwood.engines.prefetch import prefetched
from outwood.engines.job import NOTHING_IN_PERIOD, Hunt, Job
from outwood.engines.settling import Count, in_period, joined
from outwood.engines.records import Connections, KeptConnections, NetworkRecords
from outwood.engines.spark.reading import summarise_on_spark
from outwood.engines.spool import Spool, SpooledShards
from outwood.errors import InputError
from outwood import units
from outwood.views.traffic.summaries import merge, summarise
from outwood.views.baseline import Normal
from outwood.shards import Shards
from outwood.ranking.pipeline import Judge
from outwood.sources.reader import ZeekReader

# Few floors can be reached with fewer.
FEWEST_RECORDS = 20
KEPT_IN_MEMORY = 64 * 2**20
# Judging takes about a kilobyte a summary. Past this many, they go to disk in shards.
SUMMARIES_IN_MEMORY = 1_200_000
TEXT_A_SHARD = {"local": 150e6, "spark": 100e6}
# How much smaller gzip and Parquet make a log, and how many shards to use when a pipe's size is unknown.
COMPRESSION, SHARDS_FOR_A_PIPE = 6, 64


def hunt_network(job: Job) -> Hunt:
    judge = Judge(job.settings, job.spec, job.seed, job.normal(Normal))
    summarise_logs = summarise_on_spark if job.engine == "spark" else _summarise_here
    reader, count = ZeekReader(job.settings, job.reading()), Count()
    summaries, connections = summarise_logs(job, reader, _shard_count(job), count)
    if not (records := count.records):
        raise InputError(NOTHING_IN_PERIOD)

    job.progress("Scoring", 0, 0)
    verdict = judge(summaries, reader.background)
    findings = verdict.findings(verdict.order.head(job.top or len(verdict.order)), job.mask)
    sensor, faults = verdict.sensor(job.mask)
    warnings = list(faults.values())
    unjudged = None
    if records < FEWEST_RECORDS and not job.baseline:
        warnings.append(f"Only {units.counted(records, 'record')}: too few to judge what is typical.")
        unjudged = None if findings else warnings[-1]
    summary = job.summary(
        reader, records, verdict.pulses, verdict.order, verdict.allowed, warnings, count.duplicates, count.all_days
    )
    summary = replace(summary, sensor=sensor, unjudged=unjudged)
    return Hunt(findings, summary, NetworkRecords(verdict, connections, job.mask))


def _shard_count(job: Job) -> int:
    if job.partitions > 1:
        return job.partitions
    text = sum(file.size * (COMPRESSION if file.name.endswith((".gz", ".parquet")) else 1) for file in job.files)
    return int(text // TEXT_A_SHARD[job.engine]) + 2 if text else SHARDS_FOR_A_PIPE


def _summarise_here(
    job: Job, reader: ZeekReader, shards: int, count: Count
) -> tuple[pl.DataFrame | Shards, Connections]:
    kept, spilled, parts = Spool(KEPT_IN_MEMORY), SpooledShards(shards), []
    spilling = job.partitions > 1
    read = prefetched((reader.files, part) for part in in_period(reader.read(job.logs), job.period("UTC")))
    for place, connections in enumerate(prefetched(joined(read, count))):
        if place == 1:
            Thread(target=load_kernels).start()
        if job.keep_records:
            kept.add(connections)
        parts.append(summarise(connections))
        if sum(map(len, parts)) > SUMMARIES_IN_MEMORY / (1 + spilling):
            spilled.scatter(pl.concat(parts), "source")
            parts, spilling = [], True
    if spilling and parts:
        spilled.scatter(pl.concat(parts), "source")
    return spilled if spilling else merge(parts), KeptConnections(kept)
