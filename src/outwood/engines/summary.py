"""A hunt's summary: what was read, what was found, and the warnings."""

from collections.abc import Sequence

import polars as pl

from outwood.analysis.ranking.filters import LeftOut
from outwood.analysis.ranking.pipeline import Ranking
from outwood.common import units
from outwood.engines.counts import EventCounts
from outwood.engines.job import Job
from outwood.engines.result import RankedEvents
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Input, Severity, Status, Summary, iso_time
from outwood.logs.formats.files import NO_FILE
from outwood.logs.reading.inventory import Entry, Inventory
from outwood.logs.reading.reader import FRAME

# Little can stand out among fewer.
FEWEST_RECORDS = 20


def summary_of(
    job: Job, inventory: Inventory, counts: EventCounts, ranking: Ranking, parts: list[RankedEvents]
) -> Summary:
    zone = job.settings.timezone if all(each.local_time for each in counts.kept if counts.is_record(each)) else "UTC"
    health, *of_misdated = (each.ranking.health(job.mask) for each in parts)
    warnings, unjudged, passed = inventory.all_warnings, health.unjudged, job.filters.passed(ranking)
    # A match only repeats a record of another kind.
    if times := [rows["ts"] for _, rows in counts.misdated if "log" not in rows]:
        number, day = units.counted(sum(map(len, times)), "record"), iso_time(pl.concat(times).sort()[0])[:10]
        young = of_misdated[0].warnings.get("young")
        warnings.append(
            f"Judged {number} dated far from all the rest, as on {day}, apart from the period and its history."
            " If that is no old evidence, check the clock." + f" Among them: {young}" * bool(young)
        )
    warnings += health.warnings.values()
    if counts.records < FEWEST_RECORDS and not job.baseline and not unjudged:
        warnings.append(f"Only {units.counted(counts.records, 'record')}: too few to judge what is typical.")
        unjudged = None if len(ranking.order) else warnings[-1]
    if counts.duplicates:
        warnings.append(
            f"Dropped {units.counted(counts.duplicates, 'duplicate record')}: the logs overlap, or several workers or"
            " sensors logged the same traffic."
        )
    if (left_out := LeftOut.of(ranking, passed)).findings:
        warnings.append(job.filters.warning(left_out))
    return Summary(
        records=counts.records,
        skipped=inventory.skipped,
        duplicates=counts.duplicates,
        files=inventory.files,
        unread=dict(sorted(inventory.unread.items())),
        # Sorted last, since the order of the real names would give the stand-ins away.
        inputs=sorted(
            (_input(each, job.mask) for each in inventory.entries), key=lambda each: (each.path, each.records)
        ),
        rows_by_log={log: rows for log, rows in sorted(inventory.rows.items()) if rows},
        sources=dict(sorted(inventory.sources.items())),
        first_seen=iso_time(counts.span[0], zone),
        last_seen=iso_time(counts.span[1], zone),
        timezone=zone,
        findings=len(passed),
        by_severity={each: int((passed["severity"] == each.level).sum()) for each in reversed(Severity)},
        by_status={each: int((ranking.order["status"] == each).sum()) for each in Status},
        allowed=ranking.allowed,
        filtered=left_out.findings,
        unjudged=unjudged,
        warnings=[masked(warning, inventory.entries, job.mask) for warning in warnings],
        sensor=health.sensor,
    )


def _input(entry: Entry, mask: Mask) -> Input:
    return Input(
        path=masked(entry.path, [entry], mask),
        source=entry.source,
        records=entry.records,
        skipped=entry.skipped,
        reason=masked(entry.fault, [entry], mask) or entry.unread or None,
        damaged=entry.damaged,
    )


def masked(text: str, entries: Sequence[Entry], mask: Mask) -> str:
    if mask.key:
        names = [each.path for each in entries if each.path in text and each.path not in (FRAME, NO_FILE.name)]
        text = mask.message(text, names)
    # A file's name need not be valid UTF-8, and JSON must be.
    return text.encode(errors="backslashreplace").decode()
