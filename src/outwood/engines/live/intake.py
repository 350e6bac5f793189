"""What some new text adds to a watch. It is small, so it can be made on one machine and used on another."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from outwood.engines.copies import keys_of
from outwood.engines.live.cursors import Piece
from outwood.engines.live.window import as_text
from outwood.entities.background import Background
from outwood.errors import InputError
from outwood.formats.batches import Batch
from outwood.formats.files import Block, as_lines, count_lines
from outwood.formats.reading import UnknownFormatError, column_again, read_batches, text_batches
from outwood.settings import Settings
from outwood.sources import zeek_columns
from outwood.sources.layouts import explained
from outwood.sources.reader import ZeekReader
from outwood.views.traffic.summaries import FAILED, merge, summarise

MOST_UNMERGED = 16
# Only these can be in an ssl, quic or http log.
_MAY_BE_LABELLED = (((pl.col("proto") == "tcp") & ~FAILED) | (pl.col("service") == "quic")).fill_null(False)

Sieve = Callable[[pl.DataFrame], pl.Series]
"""Given the keys of some records, says which are copies."""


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
    copies: int = 0
    warnings: list[str] = field(default_factory=list)
    checks_off: dict[str, str] = field(default_factory=dict)
    fault: InputError | None = None
    """Why the reading ended early."""
    stranger: bool = False
    """The file merely lies in the folder, and is no log."""
    trouble: str = ""
    """What else a user should be told of the file."""


def take_piece(piece: Piece, settings: Settings, sieve: Sieve) -> Intake:
    file, vocabulary = piece.file, zeek_columns.vocabulary(settings.columns)
    if piece.trouble:
        return Intake(file.name, trouble=piece.trouble)
    if piece.whole:
        return _take_in(read_batches(file, vocabulary, lambda size: None), piece, settings, sieve)
    block = Block(as_lines(piece.header + piece.text), piece.line - count_lines(piece.header))
    intake = _take_in(text_batches(iter([block]), file.name, vocabulary), piece, settings, sieve)
    if intake.fault and (not intake.stranger or file.stem == "conn"):
        intake.skipped += count_lines(piece.text)
    return intake


def _take_in(batches: Iterable[Batch], piece: Piece, settings: Settings, sieve: Sieve) -> Intake:
    file = piece.file
    times = partial(column_again, file, zeek_columns.vocabulary(settings.columns), "ts")
    reader, intake = ZeekReader(settings, lenient=True), Intake(file.name)
    try:
        for kind, read in reader.read_batches(batches, file, whole_file=times):
            if kind == "labels":
                intake.labels.append(read)
                continue
            rows = read.filter(~sieve(keys_of(read, piece.origin)))
            intake.copies += len(read) - len(rows)
            if kind == "lookups":
                intake.summaries.append(as_text(summarise(rows)))
                intake.lookups += len(rows)
            elif len(read):
                intake.summaries.append(as_text(summarise(rows.filter(~_MAY_BE_LABELLED))))
                intake.unlabelled.append(as_text(rows.filter(_MAY_BE_LABELLED)))
                intake.closed.append(read.select("uid"))
                intake.records += len(rows)
                intake.began = intake.began or int(read["ts"].quantile(0.01) or 1)
            if len(intake.summaries) > MOST_UNMERGED:
                intake.summaries = [merge(intake.summaries)]
    except UnknownFormatError as error:
        intake.fault, intake.stranger = explained(error, file.name, settings.columns), not file.named
    except InputError as error:
        intake.fault = error
    intake.still_open, intake.background = [as_text(rows) for rows in reader.still_open], reader.background
    intake.records, intake.skipped = intake.records + reader.rows["open_conn"], reader.skipped
    intake.rows = reader.rows.total()
    intake.warnings, intake.checks_off = reader.warnings, reader.checks_off
    return intake
