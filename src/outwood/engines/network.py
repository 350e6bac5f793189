"""A hunt of Zeek logs."""

from threading import Thread

import polars as pl
from msgspec.structs import replace

from outwood.detectors.forest import load_kernels
from outwood.engines.ahead import ahead
from outwood.engines.job import NOTHING_IN_PERIOD, Hunt, Job
from outwood.engines.joining import in_period, joined, unjoined
from outwood.engines.network_records import Connections, KeptConnections, NetworkRecords
from outwood.engines.spark.reading import summarise_on_spark
from outwood.engines.spool import Spool, SpooledShards
from outwood.errors import InputError
from outwood.features import units
from outwood.features.summaries import IS_LOOKUP, merge, summarise
from outwood.findings.baseline import Normal
from outwood.findings.shards import Shards
from outwood.findings.verdict import Judge
from outwood.readers import labels
from outwood.readers.zeek import ZeekReader
from outwood.readers.zeek_kinds import may_hold_labels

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
    # Joining costs time and disk, so a conn log is taken at its word. If it held other logs too, it is read again.
    for joining in (any(map(may_hold_labels, job.files)), True):
        reader = ZeekReader(job.settings, job.reading())
        summaries, connections, records = summarise_logs(job, reader, _shard_count(job), joining)
        if joining or not any(reader.rows[log] for log in labels.LOGS):
            break
    if not records:
        raise InputError(NOTHING_IN_PERIOD)

    job.progress("Scoring", 0, 0)
    verdict = judge(summaries, reader.background)
    findings = verdict.findings(verdict.order.head(job.top or len(verdict.order)), job.mask)
    sensor, faults = verdict.sensor(job.mask)
    warnings = list(faults.values())
    if records < FEWEST_RECORDS and not job.baseline:
        warnings.append(f"Only {units.counted(records, 'record')}: too few to judge what is typical.")
    summary = replace(
        job.summary(reader, records, verdict.pulses, verdict.order, verdict.allowed, warnings), sensor=sensor
    )
    return Hunt(findings, summary, NetworkRecords(verdict, connections, job.mask))


def _shard_count(job: Job) -> int:
    if job.partitions > 1:
        return job.partitions
    text = sum(file.size * (COMPRESSION if file.name.endswith((".gz", ".parquet")) else 1) for file in job.files)
    return int(text // TEXT_A_SHARD[job.engine]) + 2 if text else SHARDS_FOR_A_PIPE


def _summarise_here(
    job: Job, reader: ZeekReader, shards: int, joining: bool
) -> tuple[pl.DataFrame | Shards, Connections, int]:
    kept, spilled, records, parts = Spool(KEPT_IN_MEMORY), SpooledShards(shards), 0, []
    spilling = job.partitions > 1
    read = in_period(ahead(reader.read(job.logs)), job.period("UTC"))
    frames = joined(read) if joining else unjoined(read)
    for place, connections in enumerate(frames):
        if place == 1:
            Thread(target=load_kernels).start()
        records += connections.select((~IS_LOOKUP).sum()).item()
        if job.keep_records:
            kept.add(connections)
        parts.append(summarise(connections))
        if sum(map(len, parts)) > SUMMARIES_IN_MEMORY / (1 + spilling):
            spilled.scatter(pl.concat(parts), "source")
            parts, spilling = [], True
    if spilling and parts:
        spilled.scatter(pl.concat(parts), "source")
    return spilled if spilling else merge(parts), KeptConnections(kept), records
