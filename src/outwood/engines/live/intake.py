"""What some new text adds to a watch. It is small, so it can be made on one machine and used on another."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from outwood.engines.live.window import as_text
from outwood.errors import InputError
from outwood.features.summaries import FAILED, merge, summarise
from outwood.readers.background import Background
from outwood.readers.batches import Batch
from outwood.readers.files import LogFile
from outwood.readers.formats import UnknownFormatError
from outwood.readers.zeek import ZeekReader
from outwood.settings import Settings

MOST_UNMERGED = 16
# Only these can be in an ssl, quic or http log.
_MAY_BE_LABELLED = (((pl.col("proto") == "tcp") & ~FAILED) | (pl.col("service") == "quic")).fill_null(False)


@dataclass
class Intake:
    name: str
    summaries: list[pl.DataFrame] = field(default_factory=list)
    unlabelled: list[pl.DataFrame] = field(default_factory=list)
    """Connections that wait for their labels, which may be in another file."""
    labels: list[pl.DataFrame] = field(default_factory=list)
    closed: list[pl.DataFrame] = field(default_factory=list)
    """The `uid`s of connections that have ended."""
    still_open: list[pl.DataFrame] = field(default_factory=list)
    background: Background = field(default_factory=Background)
    began: int = 0
    records: int = 0
    lookups: int = 0
    rows: int = 0
    """Of every kind of log."""
    skipped: int = 0
    warnings: list[str] = field(default_factory=list)
    checks_off: dict[str, str] = field(default_factory=dict)
    fault: InputError | None = None
    """Why the reading ended early."""
    stranger: bool = False
    """The file merely lies in the folder, and is no log."""


def take_in(batches: Iterable[Batch], file: LogFile, settings: Settings) -> Intake:
    reader, intake = ZeekReader(settings, lenient=True), Intake(file.name)
    try:
        for kind, rows in reader.read_batches(batches, file):
            if kind == "labels":
                intake.labels.append(rows)
            elif kind == "lookups":
                intake.summaries.append(as_text(summarise(rows)))
                intake.lookups += len(rows)
            elif len(rows):
                intake.summaries.append(as_text(summarise(rows.filter(~_MAY_BE_LABELLED))))
                intake.unlabelled.append(as_text(rows.filter(_MAY_BE_LABELLED)))
                intake.closed.append(rows.select("uid"))
                intake.began = intake.began or int(rows["ts"].quantile(0.01) or 1)
            if len(intake.summaries) > MOST_UNMERGED:
                intake.summaries = [merge(intake.summaries)]
    except InputError as error:
        intake.fault, intake.stranger = error, isinstance(error, UnknownFormatError) and not file.named
    intake.still_open, intake.background = [as_text(rows) for rows in reader.still_open], reader.background
    intake.records, intake.skipped = reader.rows["conn"] + reader.rows["open_conn"], reader.skipped
    intake.rows = reader.rows.total()
    intake.warnings, intake.checks_off = reader.warnings, reader.checks_off
    return intake
