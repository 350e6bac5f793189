"""Executors read and summarise the logs, a file to a task, with the local engine's readers."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from outwood.engines.copies import copies, group_of, keys_of
from outwood.engines.job import Job
from outwood.engines.settling import Count, in_period
from outwood.engines.people_copies import by_identity, copies_among, event_keys
from outwood.engines.spark.session import spark_session
from outwood.engines.spark.shards import SparkShards, on_disk, packed, scattered, spark_failures, tables_of, unpacked
from outwood.errors import InputError
from outwood.views.traffic.destinations import routes_of
from outwood.views.periods import tame_period
from outwood.views.traffic.summaries import merge, summarise
from outwood.views.people.days import DayCounter, tally_of
from outwood.views.evidence import ROUTES
from outwood.ranking.scores import record_scores
from outwood.shards import scatter
from outwood.ranking.pipeline import Verdict
from outwood.outputs.records import write_scores
from outwood.sources.cert import ActivityReader
from outwood.formats.files import LogFile
from outwood.events.enrichment import LABELS, LOGS, labelled, one_each
from outwood.sources.reader import Part, ZeekReader
from outwood.sources.zeek_logs import names_open_connections
from outwood.settings import Settings
from outwood.storage.hdfs import HdfsPath
from outwood.storage.places import PathLike, locate

ACCOUNT = -1
"""In place of a shard's number: what a task read, or the error that stopped it."""
SUMMARIES_A_PIECE = 500_000
TEXT_A_SHARD = 500_000_000


def _context(job: Job) -> Any:
    if not job.files or any(file.pipe for file in job.files):
        raise InputError("The Spark engine reads files that its executors can reach, not a pipe or a data frame.")
    return spark_session(job.master).sparkContext


def _tasks(context: Any, files: list[tuple[int, LogFile]]) -> Any:
    # Small files share a task, but there are always several tasks a core.
    return context.parallelize(files, max(1, min(len(files), max(4 * context.defaultParallelism, len(files) // 8))))


@dataclass(frozen=True)
class SparkConnections:
    frames: Any
    """An RDD of the records, which wait on the executors' disks."""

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


def summarise_on_spark(job: Job, reader: ZeekReader, shards: int, count: Count) -> tuple[SparkShards, SparkConnections]:
    """Shards of whole sources, and the way back to the records. `reader` and `count` get the account of them."""
    context, period = _context(job), job.period("UTC")
    shards = max(shards, context.defaultParallelism)
    # Logs of open connections are small, and every task must know what is in them.
    opens = [file for file in job.files if names_open_connections(file)]
    stray = [part for file in opens for part in reader.read_file(file)]
    files = _tasks(context, list(enumerate((file for file in job.files if file not in opens), start=1)))
    start = replace(reader.blank(), still_open=reader.still_open)
    pieces = on_disk(files.flatMap(partial(_deal_file, start, period, shards)))
    for read, counted in _accounts(pieces):
        reader.absorb(read)
        count.add(counted)
    left = list(_deal(in_period([*stray, *reader.finish()], period), 0, shards, count))
    pieces = pieces.filter(lambda piece: piece[0] != ACCOUNT).union(context.parallelize(left, 1))
    records = pieces.filter(lambda piece: piece[1][0] != "labels").partitionBy(shards, int)
    kept = on_disk(records.mapPartitions(partial(_without_copies, tame_period(count.all_days))))
    for counted in _accounts(kept):
        count.add(counted)
    kept = kept.filter(lambda piece: piece[0] != ACCOUNT)
    if any(reader.rows[log] for log in LOGS):
        by_uid = kept.flatMap(lambda piece: _by_uid(Part(piece[0], unpacked(piece[1])), shards))
        labels = pieces.filter(lambda piece: piece[1][0] == "labels")
        frames = by_uid.union(labels).partitionBy(shards, int).mapPartitions(_join_shard)
    else:
        frames = kept.values().map(unpacked)
    summaries = SparkShards.of(frames.mapPartitions(partial(_summaries, shards)), shards)
    return replace(summaries, rdd=on_disk(summaries.rdd)), SparkConnections(frames)


def _accounts(pieces: Any) -> list[Any]:
    with spark_failures():
        accounts = pieces.filter(lambda piece: piece[0] == ACCOUNT).values().collect()
    if error := next((each for each in accounts if isinstance(each, InputError)), None):
        raise error
    return accounts


def _deal_file(
    start: ZeekReader, period: tuple[int, int], shards: int, numbered: tuple[int, LogFile]
) -> Iterator[tuple[int, Any]]:
    reader, count = replace(start.blank(), still_open=list(start.still_open)), Count()
    try:
        yield from _deal(in_period(reader.read_file(numbered[1]), period), numbered[0], shards, count)
    except InputError as error:
        yield ACCOUNT, error
    else:
        yield ACCOUNT, (reader.account(start), count)


def _deal(parts: Iterable[Part], file: int, shards: int, count: Count) -> Iterator[tuple[int, Any]]:
    """Records go where they will meet their copies, and labels where they will meet their connections."""
    for part in parts:
        if part.kind == "labels":
            yield from _by_uid(part, shards)
        else:
            count.note_times(part.rows)
            rows = part.rows.with_columns(group_of(part.rows))
            yield from ((shard, (part.kind, file, content)) for shard, content in scattered(rows, "group", shards))


def _without_copies(period: tuple[int, int], pieces: Iterable[tuple[int, Any]]) -> Iterator[tuple[Any, Any]]:
    held, count = defaultdict(list), Count()
    for _, (kind, file, content) in pieces:
        rows = unpacked(content).drop("group")
        held[kind].append((rows, keys_of(rows, file)))
    for kind, parts in held.items():
        rows, keys = map(pl.concat, zip(*parts, strict=True))
        yield kind, packed(count.kept(rows, period, copies(keys).arg_true()))
    yield ACCOUNT, count


def _by_uid(part: Part, shards: int) -> Iterator[tuple[int, Any]]:
    return ((shard, (part.kind, content)) for shard, content in scattered(part.rows, "uid", shards))


def _join_shard(pieces: Iterable[tuple[int, tuple[str, bytes]]]) -> Iterator[pl.DataFrame]:
    held = defaultdict(list)
    for _, (kind, content) in pieces:
        held[kind].append(unpacked(content))
    yield from held["lookups"]
    if held["connections"]:
        yield labelled(pl.concat(held["connections"]), one_each(pl.concat([LABELS.to_frame(), *held["labels"]])))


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
    shards = max(context.defaultParallelism, sum(file.size for file in logs) // TEXT_A_SHARD)
    tally = partial(_tally_file, job.settings, counter.mail_domains, until, shards)
    pieces = on_disk(_tasks(context, list(enumerate(logs))).flatMap(tally))
    for read, counted in _accounts(pieces):
        reader.absorb(read)
        counter.absorb(counted)
    events = pieces.filter(lambda piece: piece[0] != ACCOUNT).partitionBy(shards, int)
    with spark_failures():
        for log, tally_of_copies in events.mapPartitions(_copied_events).collect():
            counter.take_back(log, unpacked(tally_of_copies))
    reader.finish()


def _tally_file(
    settings: Settings, mail_domains: tuple[str, ...] | None, until: int, shards: int, numbered: tuple[int, LogFile]
) -> Iterator[tuple[int, Any]]:
    reader, counter = ActivityReader(settings), DayCounter(settings, mail_domains)
    try:
        for log, events in reader.read_log(numbered[1]):
            events = events.filter(pl.col("time") < until)
            counted = counter.add(log, events, reader.directory["email"]).hstack(event_keys(events, numbered[0]))
            yield from ((shard, (log, packed(part))) for shard, part in by_identity(counted, shards).items())
    except InputError as error:
        yield ACCOUNT, error
    else:
        yield ACCOUNT, (reader, counter)


def _copied_events(pieces: Iterable[tuple[int, tuple[str, bytes]]]) -> Iterator[tuple[str, bytes]]:
    held = defaultdict(list)
    for _, (log, content) in pieces:
        held[log].append(unpacked(content))
    return ((log, packed(tally_of(copies_among(pl.concat(parts))))) for log, parts in held.items())
