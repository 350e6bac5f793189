"""Executors read and summarise the logs, a file to a task, with the local engine's readers."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from outwood.engines.job import Job
from outwood.engines.spark.session import spark_session
from outwood.engines.spark.shards import SparkShards, on_disk, scattered, spark_failures, tables_of
from outwood.errors import InputError
from outwood.features.summaries import merge, summarise
from outwood.features.userdays import DayCounter
from outwood.findings.shards import scatter
from outwood.findings.verdict import Verdict, record_scores
from outwood.outputs.records import write_scores
from outwood.readers.activity import ActivityReader
from outwood.readers.files import LogFile
from outwood.readers.zeek import OTHER_LOGS, ZeekReader, names_open_connections
from outwood.settings import Settings
from outwood.storage.hdfs import HdfsPath
from outwood.storage.places import PathLike, locate

ACCOUNT = -1
"""In place of a shard's number: what a task read, or the error that stopped it."""
SUMMARIES_A_PIECE = 500_000


def _context(job: Job) -> Any:
    if not job.files or any(file.pipe for file in job.files):
        raise InputError("The Spark engine reads files that its executors can reach, not a pipe or a data frame.")
    return spark_session(job.master).sparkContext


def _tasks(context: Any, files: list[LogFile]) -> Any:
    # Small files share a task, but there are always several tasks a core.
    return context.parallelize(files, max(1, min(len(files), max(4 * context.defaultParallelism, len(files) // 8))))


@dataclass(frozen=True)
class SparkConnections:
    """The logs, to be read again where they lie whenever records are wanted."""

    files: Any
    settings: Settings
    period: tuple[int, int]
    still_open: pl.DataFrame | None

    def _frames(self) -> Any:
        settings, period = self.settings, self.period
        frames = self.files.flatMap(lambda file: _in_period(ZeekReader(settings).read_file(file), period))
        return frames if self.still_open is None else frames.union(self.files.context.parallelize([self.still_open], 1))

    def gather(self, work: Any) -> Iterator[Any]:
        with spark_failures():
            return iter(self._frames().map(work).collect())

    def scores(self, verdict: Verdict) -> Iterator[pl.DataFrame]:
        with spark_failures():
            yield from self._scores_in_place(verdict).toLocalIterator(prefetchPartitions=True)

    def write_scores(self, verdict: Verdict, path: PathLike) -> None:
        """On HDFS, each executor writes its own parts into a folder of that name."""
        folder = locate(path)
        if not isinstance(folder, HdfsPath):
            write_scores(self.scores(verdict), path)
            return
        draft = folder.parent / f".outwood-{secrets.token_hex(8)}"
        try:
            draft.make_folder()
            with spark_failures():
                self._scores_in_place(verdict).mapPartitionsWithIndex(
                    partial(_write_part, draft, folder.suffix)
                ).count()
            folder.replace_with_folder(draft)
        except OSError as error:
            raise InputError(f"Cannot write {folder}: {error.strerror}.") from None

    def _scores_in_place(self, verdict: Verdict) -> Any:
        """An RDD of frames of scores. Records meet their conversations' scores in shards of whole conversations."""
        shards = verdict.by_destination
        assert isinstance(shards, SparkShards)
        count, keys = shards.count, ["uid", "source", "source_port", "destination", "proto", "port"]
        records = self._frames().flatMap(lambda frame: scatter(frame.select(keys), "source", count))
        pairs = records.cogroup(shards.rdd.flatMap(partial(_scored, verdict.scoring, count)), count)
        return pairs.flatMap(lambda pair: _join_scores(*pair[1]))


def _write_part(folder: HdfsPath, suffix: str, number: int, scores: Iterator[pl.DataFrame]) -> Iterator[None]:
    if (first := next(scores, None)) is not None:
        write_scores(chain([first], scores), str(folder / f"part-{number:05}{suffix}"))
    return iter(())


def _scored(scoring: Any, count: int, shard: Any) -> Iterator[tuple[int, pl.DataFrame]]:
    return scatter(scoring(tables_of(shard)), "source", count)


def _join_scores(records: Any, scores: Any) -> Iterator[pl.DataFrame]:
    if len(records):
        scored = pl.concat(scores)
        yield from (record_scores(frame, scored) for frame in records)


def _in_period(frames: Iterator[pl.DataFrame], period: tuple[int, int]) -> Iterator[pl.DataFrame]:
    return (frame.filter(pl.col("ts").is_between(*period, closed="left")) for frame in frames)


def summarise_on_spark(job: Job, reader: ZeekReader, shards: int) -> tuple[SparkShards, SparkConnections, int]:
    """Shards of whole sources, the way back to the records, and their number. `reader` gets the account of them."""
    context, period = _context(job), job.period("UTC")
    shards = max(shards, context.defaultParallelism)
    # Logs of open connections are small, and every task must know what is in them.
    opens = [file for file in job.files if names_open_connections(file)]
    others = [file for file in job.files if file not in opens and (file.named or file.stem not in OTHER_LOGS)]
    stray = [frame for file in opens for frame in reader.read_file(file)]
    files = _tasks(context, others)
    pieces = on_disk(
        files.flatMap(partial(_summarise_file, replace(reader.blank(), still_open=reader.still_open), period, shards))
    )
    with spark_failures():
        accounts = pieces.filter(lambda piece: piece[0] == ACCOUNT).values().collect()
    for account in accounts:
        if isinstance(account, InputError):
            raise account
        reader.absorb(account[0])
    left = list(_in_period(iter([*stray, *reader.finish()]), period))
    still_open = pl.concat(left) if left else None
    summaries = pieces.filter(lambda piece: piece[0] != ACCOUNT)
    if still_open is not None:
        summaries = summaries.union(context.parallelize(list(scattered(summarise(still_open), "source", shards)), 1))
    records = sum(count for _, count in accounts) + sum(map(len, left))
    return SparkShards.of(summaries, shards), SparkConnections(files, job.settings, period, still_open), records


def _summarise_file(
    start: ZeekReader, period: tuple[int, int], shards: int, file: LogFile
) -> Iterator[tuple[int, Any]]:
    """A flood or a proxy shrinks to its summaries here, before anything is shuffled."""
    reader, records = replace(start.blank(), still_open=list(start.still_open)), 0
    parts: list[pl.DataFrame] = []
    try:
        for frame in _in_period(reader.read_file(file), period):
            records += len(frame)
            parts.append(summarise(frame))
            if sum(map(len, parts)) >= SUMMARIES_A_PIECE:
                yield from scattered(merge(parts), "source", shards)
                parts = []
    except InputError as error:
        yield ACCOUNT, error
        return
    if parts:
        yield from scattered(pl.concat(parts), "source", shards)
    yield ACCOUNT, (reader.account(start), records)


def tally_on_spark(job: Job, reader: ActivityReader, counter: DayCounter, until: int) -> None:
    """Executors turn events into tallies by person, day and machine, which `counter` then holds."""
    context, logs = _context(job), reader.sort_out(job.files)
    for file in logs:
        if (
            not counter.mail_domains
            and (first := next(ActivityReader(job.settings).read_log(file), None))
            and first[0] == "email"
        ):
            counter.learn_mail_domains(first[1], reader.directory["email"])
    with spark_failures():
        results = _tasks(context, logs).map(partial(_tally_file, job.settings, counter.mail_domains, until)).collect()
    for result in results:
        if isinstance(result, InputError):
            raise result
        reader.absorb(result[0])
        counter.absorb(result[1])
    reader.finish()


def _tally_file(
    settings: Settings, mail_domains: tuple[str, ...] | None, until: int, file: LogFile
) -> tuple[ActivityReader, DayCounter] | InputError:
    reader, counter = ActivityReader(settings), DayCounter(settings, mail_domains)
    try:
        for log, events in reader.read_log(file):
            counter.add(log, events.filter(pl.col("time") < until), reader.directory["email"])
    except InputError as error:
        return error
    return reader, counter
