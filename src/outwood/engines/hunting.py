"""A hunt of whole logs: read, settle, summarise, rank. An engine does the first three."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import polars as pl

from outwood import units
from outwood.engines.job import Hunt, Job
from outwood.engines.records import Behind, KeptEvents, SpooledEvents
from outwood.engines.settling import Count, Waiting, in_period
from outwood.engines.spark.reading import summarise_on_spark
from outwood.engines.spool import Spool, SpooledShards
from outwood.errors import NOTHING_IN_PERIOD, InputError
from outwood.findings.record import Severity, Summary, iso_time
from outwood.formats.times import MICROSECONDS
from outwood.prefetch import prefetched, side_by_side
from outwood.ranking.pipeline import Pipeline, Ranking
from outwood.shards import ROWS
from outwood.sources.joining import read_logs
from outwood.sources.reader import Account, Reader
from outwood.views.history import SHORTEST_PAST_SECONDS
from outwood.views.view import Digest, Scene, Summaries

# Little can stand out among fewer.
FEWEST_RECORDS = 20
KEPT_IN_MEMORY = 64 * 2**20
# Judging takes about a kilobyte a summary. Past this many, they go to disk in shards.
SUMMARIES_IN_MEMORY, SUMMARIES_A_SHARD = 1_200_000, 500_000
LEAST_SHARE = 0.25


def summarised(job: Job) -> tuple[Scene, KeptEvents, Account, Count]:
    reader, count = job.reader(), Count()
    scene = job.scene(reader.account.background)
    kept = (summarise_on_spark if job.engine == "spark" else _summarise_here)(job, reader, scene, count)
    if not count.kept:
        limited = (job.since or job.until) and any(reader.account.rows.values())
        raise InputError(NOTHING_IN_PERIOD) if limited else reader.account.nothing_to_judge()
    return scene, kept, reader.account, count


def run_hunt(job: Job) -> Hunt:
    scene, kept, account, count = summarised(job)
    if job.filters.new and not job.baseline:
        _check_past(count)
    job.progress("Scoring", 0, 0)
    scene.may_learn = job.learning
    ranking = Pipeline(job.catalogue, job.spec, job.seed, learning=job.learning)(scene)
    passed = job.filters.passed(ranking)
    findings = ranking.findings(passed.head(job.top or len(passed)), job.mask)
    stories = ranking.stories(findings, job.mask)
    return Hunt(findings, _summary(job, account, count, ranking, passed), stories, Behind(ranking, kept, job.mask))


def _check_past(count: Count) -> None:
    _, _, firsts, lasts = zip(*count.counted, strict=True)
    if max(lasts) - min(firsts) <= SHORTEST_PAST_SECONDS * MICROSECONDS:
        raise InputError("--new needs a past to compare with; give a --baseline, or logs of two days or more.")


def _summarise_here(job: Job, reader: Reader, scene: Scene, count: Count) -> KeptEvents:
    waiting, periods = Waiting(count), job.periods()
    for file, part in prefetched(read_logs(reader, job.logs)):
        waiting.add(file, in_period(part, periods))
    kept, parts, spilled = (
        Spool(KEPT_IN_MEMORY),
        defaultdict[Digest, list[pl.DataFrame]](list),
        dict[Digest, SpooledShards](),
    )
    summarisers, taken = {digest: digest.summariser(scene) for digest in job.catalogue.digests}, Counter[Digest]()

    def spill(digest: Digest) -> None:
        if digest not in spilled:
            share, events = sum(map(len, parts[digest])) / taken[digest], waiting.size(digest.events)
            spilled[digest] = SpooledShards(job.partitions if job.partitions > 1 else _shard_count(events, share))
        spilled[digest].scatter({ROWS: pl.concat(parts.pop(digest))}, digest.unit[0])

    def tasks() -> Iterator[tuple[Digest, pl.DataFrame]]:
        for events, rows in waiting.settled(periods):
            if job.keep_records:
                kept.add(rows, events)
            yield from ((digest, rows) for digest in summarisers if digest.events == events)

    for digest, size, summaries in side_by_side(lambda t: (t[0], len(t[1]), summarisers[t[0]](t[1])), tasks()):
        taken[digest] += size
        if len(summaries):
            parts[digest].append(summaries)
            if sum(map(len, parts[digest])) > SUMMARIES_IN_MEMORY / (1 + (digest in spilled)):
                spill(digest)
    for digest in list(parts):
        if digest in spilled or job.partitions > 1:
            spill(digest)
        else:
            scene.summaries[digest.name] = Summaries.whole(digest.merge(pl.concat(parts.pop(digest))))
    scene.summaries |= {digest.name: Summaries(shards) for digest, shards in spilled.items()}
    return SpooledEvents(kept)


def _shard_count(events: int, share: float) -> int:
    """So far, the summaries have been this `share` of the events. A flood may yet come."""
    return int(events * max(share, LEAST_SHARE) // SUMMARIES_A_SHARD) + 1


def _summary(job: Job, account: Account, count: Count, ranking: Ranking, passed: pl.DataFrame) -> Summary:
    kinds, counts, firsts, lasts = zip(*count.counted, strict=True)
    zone = job.settings.timezone if all(each.local_time for each in kinds) else "UTC"
    records, health, (wild, warnings) = sum(counts), ranking.health(job.mask), count.wild()
    warnings, unjudged = [*account.all_warnings, *warnings, *health.warnings.values()], health.unjudged
    if records < FEWEST_RECORDS and not job.baseline and not unjudged:
        warnings.append(f"Only {units.counted(records, 'record')}: too few to judge what is typical.")
        unjudged = None if len(ranking.order) else warnings[-1]
    if count.duplicates:
        warnings.append(
            f"Dropped {units.counted(count.duplicates, 'duplicate record')}: the logs overlap, or several workers or"
            " sensors logged the same traffic."
        )
    if left_out := len(ranking.order) - len(passed):
        warnings.append(job.filters.left_out(left_out))
    return Summary(
        records=records,
        skipped=account.skipped + wild,
        duplicates=count.duplicates,
        files=account.files,
        unread=dict(sorted(account.unread.items())),
        rows_by_log={log: rows for log, rows in sorted(account.rows.items()) if rows},
        sources=dict(sorted(account.sources.items())),
        first_seen=iso_time(min(firsts), zone),
        last_seen=iso_time(max(lasts), zone),
        timezone=zone,
        findings=len(passed),
        by_severity={each: int((passed["severity"] == each.level).sum()) for each in reversed(Severity)},
        allowed=ranking.allowed,
        filtered=left_out,
        unjudged=unjudged,
        warnings=[job.mask.message(warning, job.file_names) for warning in warnings],
        sensor=health.sensor,
    )
