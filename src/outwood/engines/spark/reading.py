"""Executors read and summarise the logs, a file to a task, with the local engine's readers."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from outwood.engines.job import Job
from outwood.engines.joining import in_period, unjoined
from outwood.engines.spark.session import spark_session
from outwood.engines.spark.shards import SparkShards, on_disk, scattered, spark_failures, tables_of, unpacked
from outwood.errors import InputError
from outwood.features.peers import routes_of
from outwood.features.summaries import merge, summarise
from outwood.features.userdays import DayCounter
from outwood.findings.facts import ROUTES
from outwood.findings.scores import record_scores
from outwood.findings.shards import scatter
from outwood.findings.verdict import Verdict
from outwood.outputs.records import write_scores
from outwood.readers.activity import ActivityReader
from outwood.readers.files import LogFile
from outwood.readers.labels import LABELS, labelled, one_each
from outwood.readers.zeek import Part, ZeekReader
from outwood.readers.zeek_kinds import is_read, names_open_connections
from outwood.settings import Settings
from outwood.storage.hdfs import HdfsPath
from outwood.storage.places import PathLike, locate

ACCOUNT = -1
"""In place of a shard's number: what a task read, or the error that stopped it."""
SUMMARIES_A_PIECE = 500_000

Deal = Callable[[Iterable[Part]], Iterator[tuple[int, Any]]]
"""Turns what was read into pieces, each with its shard's number."""


def _context(job: Job) -> Any:
    if not job.files or any(file.pipe for file in job.files):
        raise InputError("The Spark engine reads files that its executors can reach, not a pipe or a data frame.")
    return spark_session(job.master).sparkContext


def _tasks(context: Any, files: list[LogFile]) -> Any:
    # Small files share a task, but there are always several tasks a core.
    return context.parallelize(files, max(1, min(len(files), max(4 * context.defaultParallelism, len(files) // 8))))


@dataclass(frozen=True)
class SparkConnections:
    """The logs' rows, to be read again whenever records are wanted."""

    frames: Any
    """An RDD. Nothing of it is kept but what Spark shuffled."""

    def gather(self, work: Any) -> Iterator[Any]:
        with spark_failures():
            return iter(self.frames.map(work).collect())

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
        shards, by_source = verdict.by_destination, verdict.by_source
        assert isinstance(shards, SparkShards) and isinstance(by_source, SparkShards)
        count, keys = shards.count, ["uid", "source", "source_port", "destination", "proto", "port", "name"]
        no_routes = next(by_source.gather(lambda tables: tables[ROUTES].clear()))
        records = self.frames.flatMap(lambda frame: scatter(frame.select(keys), "source", count))
        routes = by_source.rdd.flatMap(lambda shard: scatter(tables_of(shard)[ROUTES], "source", count))
        together = records.groupWith(shards.rdd.flatMap(partial(_scored, verdict.scoring, count)), routes)
        return together.flatMap(lambda shard: _join_scores(no_routes, *shard[1]))


def _write_part(folder: HdfsPath, suffix: str, number: int, scores: Iterator[pl.DataFrame]) -> Iterator[None]:
    if (first := next(scores, None)) is not None:
        write_scores(chain([first], scores), str(folder / f"part-{number:05}{suffix}"))
    return iter(())


def _scored(scoring: Any, count: int, shard: Any) -> Iterator[tuple[int, pl.DataFrame]]:
    return scatter(scoring(tables_of(shard)), "source", count)


def _join_scores(no_routes: pl.DataFrame, records: Any, scores: Any, routes: Any) -> Iterator[pl.DataFrame]:
    if len(records):
        scored = routes_of(pl.concat(scores), pl.concat([no_routes, *routes]))
        yield from (record_scores(frame, scored) for frame in records)


def summarise_on_spark(
    job: Job, reader: ZeekReader, shards: int, joining: bool
) -> tuple[SparkShards, SparkConnections, int]:
    """Shards of whole sources, the way back to the records, and their number. `reader` gets the account of them."""
    context, period = _context(job), job.period("UTC")
    shards = max(shards, context.defaultParallelism)
    # Logs of open connections are small, and every task must know what is in them.
    opens = [file for file in job.files if names_open_connections(file)]
    stray = [part for file in opens for part in reader.read_file(file)]
    files = _tasks(context, [file for file in job.files if file not in opens and is_read(file)])
    start = replace(reader.blank(), still_open=reader.still_open)
    # With nothing to join, a flood or a proxy shrinks to its summaries before anything is shuffled.
    deal = partial(_by_uid if joining else _summaries_of_parts, shards)
    pieces = on_disk(files.flatMap(partial(_deal_file, start, period, deal)))
    with spark_failures():
        accounts = pieces.filter(lambda piece: piece[0] == ACCOUNT).values().collect()
    for account in accounts:
        if isinstance(account, InputError):
            raise account
        reader.absorb(account[0])
    left = list(in_period([*stray, *reader.finish()], period))
    records = sum(count for _, count in accounts) + sum(part.records for part in left)
    pieces = pieces.filter(lambda piece: piece[0] != ACCOUNT).union(context.parallelize(list(deal(left)), 1))
    if joining:
        frames = pieces.partitionBy(shards, int).mapPartitions(_join_shard)
        pieces = frames.mapPartitions(partial(_summaries, shards))
    else:
        again = files.flatMap(lambda file: in_period(start.blank().read_file(file), period))
        frames = again.union(context.parallelize(left, 1)).mapPartitions(unjoined)
    summaries = SparkShards.of(pieces, shards)
    return replace(summaries, rdd=on_disk(summaries.rdd)), SparkConnections(frames), records


def _deal_file(start: ZeekReader, period: tuple[int, int], deal: Deal, file: LogFile) -> Iterator[tuple[int, Any]]:
    reader, records = replace(start.blank(), still_open=list(start.still_open)), 0

    def counted() -> Iterator[Part]:
        nonlocal records
        for part in in_period(reader.read_file(file), period):
            records += part.records
            yield part

    try:
        yield from deal(counted())
    except InputError as error:
        yield ACCOUNT, error
    else:
        yield ACCOUNT, (reader.account(start), records)


def _by_uid(shards: int, parts: Iterable[Part]) -> Iterator[tuple[int, Any]]:
    return ((shard, (kind, content)) for kind, rows in parts for shard, content in scattered(rows, "uid", shards))


def _join_shard(pieces: Iterable[tuple[int, tuple[str, bytes]]]) -> Iterator[pl.DataFrame]:
    held = defaultdict(list)
    for _, (kind, content) in pieces:
        held[kind].append(unpacked(content))
    yield from held["lookups"]
    if held["connections"]:
        yield labelled(pl.concat(held["connections"]), one_each(pl.concat([LABELS.to_frame(), *held["labels"]])))


def _summaries_of_parts(shards: int, parts: Iterable[Part]) -> Iterator[tuple[int, Any]]:
    return _summaries(shards, unjoined(parts))


def _summaries(shards: int, frames: Iterable[pl.DataFrame]) -> Iterator[tuple[int, Any]]:
    parts: list[pl.DataFrame] = []
    for frame in frames:
        parts.append(summarise(frame))
        if sum(map(len, parts)) >= SUMMARIES_A_PIECE:
            yield from scattered(merge(parts), "source", shards)
            parts = []
    if parts:
        yield from scattered(pl.concat(parts), "source", shards)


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
