"""Reads files of any source into typed events, and enters each file in the inventory."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import polars as pl

from outwood.common.threads import prefetched
from outwood.errors import InputError
from outwood.logs.events.as_logged import with_originals
from outwood.logs.events.enrichment import useful
from outwood.logs.events.kind import Events
from outwood.logs.formats.batches import FEWEST_TELLING_COLUMNS, FILE, LINE, Batch, Vocabulary
from outwood.logs.formats.failures import FAILURES, CaptureError, UnknownFormatError, UnreadableError, as_input_error
from outwood.logs.formats.files import BLOCK_SIZE, DAMAGED, NO_FILE, UNKNOWN, LogFile, SkippedFile, claims_to_be
from outwood.logs.formats.gathering import gathered
from outwood.logs.formats.sniffing import column_again, frame_batch, peek_columns, read_batches
from outwood.logs.formats.tally import Tally
from outwood.logs.formats.times import Clock
from outwood.logs.formats.values import AS_GIVEN, TEXT, typed
from outwood.logs.mapping.recognising import Recogniser
from outwood.logs.mapping.source import Reading, Rows, Source
from outwood.logs.reading.inventory import CAPTURE, EMPTY, Entry, Inventory
from outwood.logs.reading.missing_columns import Columns
from outwood.logs.reading.unknown_tables import check_renamed, explained, no_layout
from outwood.settings import Settings

FRAME = "The data frame"


class Part(NamedTuple):
    events: Events | None
    """None for labels, which belong to the connections with their uids."""
    rows: pl.DataFrame
    still_open: bool = False


@dataclass
class Reader:
    sources: Sequence[Source]
    wanted: Collection[Events]
    """The events that some view reads. Others give only their labels and background."""
    settings: Settings
    advance: Callable[[int], None] = lambda size: None
    lenient: bool = False
    """Many bad rows get a warning, not a refusal. A live log cannot be mended and tried again."""
    extra: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Further columns to keep as text, with their spellings."""
    inventory: Inventory = field(default_factory=Inventory)
    hunted: Sequence[LogFile] = ()
    watched: Sequence[LogFile] = ()
    """The files that a watched folder held at the last look."""
    keeps_going: bool = False
    """A damaged log is entered in the inventory, and raises no error."""
    keeps_originals: bool = False
    """Events also have their secrets as they were logged."""
    earlier: dict[str, pl.DataFrame] = field(default_factory=dict)
    """What a watch's sources recall from one chunk to the next. A whole file has its own."""

    @cached_property
    def recogniser(self) -> Recogniser:
        check_renamed(self.settings)
        return Recogniser(self.sources, self.settings)

    def copy(self, **changes: Any) -> Self:
        """It shares the recogniser, which is slow to make."""
        other = replace(self, **changes)
        other.recogniser = self.recogniser
        return other

    def vocabulary(self, source: Source) -> Vocabulary:
        wanted = self.recogniser[source]
        return Vocabulary({**wanted.spellings, **self.extra}, wanted.hints, wanted.quirks) if self.extra else wanted

    def read_frame(self, frame: Any) -> Iterator[Part]:
        source = self.recogniser.of_frame(frame)
        try:
            batch = frame_batch(frame, self.vocabulary(source))
            yield from self.parts_of(source, [batch], self.reading(source, NO_FILE, FRAME))
        except UnknownFormatError as error:
            raise explained(error, FRAME, self.settings.columns) from None

    def passed_over(self, source: Source, file: LogFile) -> str | None:
        return source.passed_over(file, self.vocabulary(source))

    def read_file(self, file: LogFile) -> Iterator[Part]:
        """Whatever goes wrong, the rows that were read well until then are used, and the file is accounted for."""
        recogniser, source, tally = self.recogniser, None, Tally(file.name)
        if isinstance(file, SkippedFile):
            fault = f"{file.name}: {file.trouble}" * bool(file.trouble)
            self.enter(Entry(file.name, unread=file.reason, fault=fault, damaged=file.damaged))
            return
        try:
            source = recogniser.of_file(file)
            if reason := self.passed_over(source, file):
                self.enter(Entry(file.name, source.name, unread=reason))
                self.advance(file.size)
                return
            batches = gathered(read_batches(file, self.vocabulary(source), self.advance))
            reading = self.reading(source, file)
            tally = reading.tally
            yield from self.parts_of(source, prefetched(batches) if file.size > BLOCK_SIZE else batches, reading)
        except FAILURES as error:
            self.enter(self.entry_of_failure(error, file, source, tally))

    def enter(self, entry: Entry) -> None:
        self.inventory.entries.append(entry)
        if entry.damaged and not self.keeps_going:
            raise InputError(entry.fault)

    def entry_of_failure(self, failure: BaseException, file: LogFile, source: Source | None, tally: Tally) -> Entry:
        error = as_input_error(failure, file.name)
        if isinstance(error, UnknownFormatError):
            error = explained(error, file.name, self.settings.columns)
        elif file.remote:
            # If HDFS itself is down this raises, so that the other files do not each wait for it.
            file.remote.parent.is_dir()
        if tally.good or not self._is_no_log(error, file, source):
            unread, name = DAMAGED * (not tally.good), source.name if source else None
            return Entry(file.name, name, tally.good, tally.bad, unread, str(error), damaged=True)
        reason = CAPTURE if isinstance(error, CaptureError) else UNKNOWN
        expected = file.named or any(claims_to_be(file, each.logs) for each in self.sources)
        return Entry(file.name, unread=reason, fault=str(error), damaged=expected)

    def _is_no_log(self, error: InputError, file: LogFile, source: Source | None) -> bool:
        """The last source takes any file, so its failing on one that shows no sign of a log means nothing."""
        if isinstance(error, UnknownFormatError):
            return True
        if source == self.recogniser.last and not (isinstance(error, UnreadableError) or file.is_named_as_log):
            with suppress(*FAILURES):
                return len(peek_columns(file, self.vocabulary(self.recogniser.last))) < FEWEST_TELLING_COLUMNS
        return False

    def reading(self, source: Source, file: LogFile, name: str = "") -> Reading:
        whole_file = partial(column_again, file, self.vocabulary(source), source.time)
        clock = Clock(name or file.name, self.settings.date_order, whole_file=whole_file, home=self.settings.timezone)
        return Reading(file, self.settings, Tally(clock.name), clock, self.recogniser, self.hunted, self.watched)

    def parts_of(
        self,
        source: Source,
        batches: Iterable[Batch],
        reading: Reading,
        mark: Callable[[Rows], Rows] = lambda found: found,
    ) -> Iterator[Part]:
        inventory, tally, columns = self.inventory, reading.tally, Columns()
        used, unused, counted = False, list[tuple[str, tuple[str, ...]]](), inventory.rows.copy()
        for batch in batches:
            tally.reject(batch.malformed, batch.fault)
            for found in map(mark, source.split(batch, reading)):
                before = tally.good
                if found.events is None:
                    tally.good += len(found.rows)
                    unused = unused or [(found.unused, batch.seen)]
                else:
                    used = True
                    columns.add(found.events, found.rows, batch.header)
                    counting = replace(reading, tally=Tally(tally.name)) if found.counted else reading
                    try:
                        parts = list(self._parts(found, found.events, batch, source, counting))
                    except FAILURES:
                        tally.good = before
                        raise
                    inventory.sources[(found.inner or source).name] = (found.inner or source).cannot_show
                    yield from parts
                inventory.rows.update({found.log: tally.good - before} if found.log else {})
        if not used and (unused or not (tally.bad or tally.good)):
            reason, seen = unused[0] if unused else (EMPTY, ())
            if not reason:
                tally.good, inventory.rows = 0, counted
                raise no_layout(tally.name, seen, self.settings.columns)
            # The rows that were lost may have been the ones of use.
            inventory.warnings += tally.warnings(lenient=True)
            inventory.entries.append(Entry(tally.name, source.name if unused else None, 0, tally.bad, reason))
            return
        for check, missing in columns.lacking():
            column = source.spelled.get(missing, missing)
            inventory.checks_off.setdefault(
                check, f"{tally.name} has no {column} column, so these are off for it: {check}."
            )
        inventory.warnings += tally.warnings(self.lenient)
        inventory.sources.setdefault(source.name, "" if used else source.cannot_show)
        inventory.entries.append(Entry(tally.name, source.name, tally.good, tally.bad))

    def _parts(self, found: Rows, events: Events, batch: Batch, source: Source, reading: Reading) -> Iterator[Part]:
        rows, clock = found.rows, reading.clock
        complete = not (events.beside and set(events.needed) - set(rows.columns))
        wanted = complete and events.whole in self.wanted
        # Labels need only text, and typing a log costs as much as reading it.
        if wanted or (complete and events.timed_label) or not (events.beside and "ts" in events.needed):
            clock.zone = self.settings.timezone if events.local_time else "UTC"
            types = {**events.fields, **found.types, **dict.fromkeys(self.extra, TEXT)}
            types |= {"ts": clock.value_type} if "ts" in types else {}
            types |= {FILE: AS_GIVEN} if FILE in rows else {}
            rows = typed(rows, types, events.needed, reading.tally, batch.header is not None, source.spelled).drop(LINE)
            if batch.header and not batch.log and not events.beside:
                clock.refuse_day_numbers(rows["ts"])
        reading.tally.good += len(rows)
        self.inventory.background.read(rows, events.whole)
        if events.label:
            yield Part(None, useful(events.label(rows)))
        if wanted:
            self.inventory.columns.update(batch.header or set(batch.rows.columns) - {LINE})
            prepared = events.prepare(rows := found.finish(rows))
            if self.keeps_originals and events.secret:
                prepared = with_originals(events, rows, prepared)
            yield Part(events, prepared, found.still_open)
