"""The local engine: reads and summarises logs on this machine, in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

from outwood.analysis.behaviours.view import Digest, Scene, Summaries
from outwood.common.shards import ROWS
from outwood.common.threads import prefetched, side_by_side
from outwood.engines.assembly import Assembler, in_period
from outwood.engines.counts import EventCounts
from outwood.engines.job import Job
from outwood.engines.result import KeptEvents, SpooledEvents
from outwood.engines.spool import Spool, SpooledShards
from outwood.logs.entities import world
from outwood.logs.events.kind import Events
from outwood.logs.reading.many_files import read_logs
from outwood.logs.reading.reader import Reader

KEPT_IN_MEMORY = 64 * 2**20
# Judging takes about a kilobyte a summary. Past this many, they go to disk in shards.
SUMMARIES_IN_MEMORY, SUMMARIES_A_SHARD = 1_200_000, 400_000
# However few summaries the events have given so far, a flood may yet come.
LEAST_SHARE = 0.25


def summarise_here(job: Job, reader: Reader, scene: Scene, counts: EventCounts) -> KeptEvents:
    """Gives the scene its summaries. `reader` and `counts` record what was read."""
    assembler, unjudged, periods = Assembler(counts), Assembler(EventCounts()), job.periods()
    for file, part in prefetched(read_logs(reader, job.logs)):
        # Labels bring the names of peers.
        if part.events is None and len(part.rows):
            world.load_ahead()
        is_judged = not (job.every_event and part.events and part.events.whole not in reader.wanted)
        (assembler if is_judged else unjudged).add(file, in_period(part, periods))
    kept = summarise(job, assembler.events(periods), scene, counts)
    for events, rows in unjudged.whole_events():
        kept.spool.add(rows, events)
    return kept


def summarise(
    job: Job, batches: Iterable[tuple[Events, pl.DataFrame]], scene: Scene, counts: EventCounts
) -> SpooledEvents:
    kept, taken = Spool(KEPT_IN_MEMORY), Counter[Digest]()
    parts, spilled = defaultdict[Digest, list[pl.DataFrame]](list), dict[Digest, SpooledShards]()
    summarisers = {digest: digest.summariser(scene) for digest in job.catalogue.digests}

    def spill(digest: Digest) -> None:
        if digest not in spilled:
            read = sum(count for events, count in counts.read.items() if events and events.whole == digest.events)
            expected = int(read * max(sum(map(len, parts[digest])) / taken[digest], LEAST_SHARE))
            spilled[digest] = SpooledShards(job.partitions if job.partitions > 1 else expected // SUMMARIES_A_SHARD + 1)
            scene.summaries[digest.name] = Summaries(spilled[digest])
        spilled[digest].scatter({ROWS: pl.concat(parts.pop(digest))}, digest.unit[0])

    def tasks() -> Iterator[tuple[Digest, pl.DataFrame]]:
        for events, rows in batches:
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
    return SpooledEvents(kept)
