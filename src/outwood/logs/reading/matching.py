"""A reader that also gives, as events of their own, the rows that meet something known.

Matching here, before logs part ways, lets one view weigh the matches of them all, on every engine.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from outwood.logs.entities import channels
from outwood.logs.entities.indicators import Indicators
from outwood.logs.events.enrichment import useful
from outwood.logs.events.flow import FLOW
from outwood.logs.events.kind import TIME, Events, from_zone
from outwood.logs.events.match import CHANNEL, MATCH
from outwood.logs.events.outcomes import VOLUMES
from outwood.logs.formats.batches import FILE, LINE, Batch
from outwood.logs.formats.files import LogFile
from outwood.logs.formats.tally import Tally
from outwood.logs.formats.values import AS_GIVEN, ValueType, typed
from outwood.logs.mapping.source import Reading, Rows, Source
from outwood.logs.reading import match_rules
from outwood.logs.reading.reader import Part, Reader
from outwood.logs.sources.zeek.log_names import is_files_log


@dataclass
class MatchingReader(Reader):
    indicators: Indicators = field(default_factory=Indicators)

    def passed_over(self, source: Source, file: LogFile) -> str | None:
        if not self.indicators.has_hashes and is_files_log(file):
            return "Zeek's files log, which is read only when --intel lists hashes"
        return super().passed_over(source, file)

    def _parts(self, found: Rows, events: Events, batch: Batch, source: Source, reading: Reading) -> Iterator[Part]:
        whole = events.whole
        for part in super()._parts(found, events, batch, source, reading):
            yield part
            # A proxy's line has met the indicators already, as a request.
            if whole == FLOW and "destination" in found.types:
                continue
            if part.events and whole == FLOW:
                yield from self._matches(self._connections(part.rows, events), FLOW, "conn", TIME)
            elif part.events and "user" in whole.fields and self.indicators:
                yield from self._matches(self._in_utc(part.rows, events), whole, found.log, TIME)
        if whole.beside and "user" not in whole.fields:
            yield from self._matches(found.rows, whole, found.log, reading.clock.value_type)

    def _connections(self, rows: pl.DataFrame, events: Events) -> pl.DataFrame:
        """Of records that are one direction each, only those that could match are paired."""
        if not events.parts_of:
            return rows
        ends = pl.concat([rows["source"], rows["destination"]])
        known = self.indicators.of_addresses(ends if self.indicators else ends.clear())["value"].cast(ends.dtype)
        wanted = rows.filter(
            pl.any_horizontal(
                pl.col("source", "destination").is_in(known.implode()),
                pl.col("source_port", "port").is_in(list(channels.PORTS)),
            )
        )
        return events.parts_of.assemble(wanted) if len(wanted) else FLOW.empty()

    def listed_in(self, rows: pl.DataFrame, events: Events, log: str) -> Iterator[Part]:
        """For converted events, which come with their other matches."""
        rows = self._connections(rows, events) if events.whole == FLOW else self._in_utc(rows, events)
        return self._noted(_as_parts(MATCH, match_rules.listed(rows, events.whole, self.indicators), log, TIME))

    def _in_utc(self, rows: pl.DataFrame, events: Events) -> pl.DataFrame:
        return rows.with_columns(from_zone(pl.col("ts"), self.settings.timezone)) if events.local_time else rows

    def _matches(self, rows: pl.DataFrame, events: Events, log: str, time: ValueType) -> Iterator[Part]:
        listed = match_rules.listed(rows, events, self.indicators) if self.indicators else ()
        yield from self._noted(_as_parts(MATCH, [*match_rules.reported(rows, events, log), *listed], log, time))
        yield from _as_parts(CHANNEL, match_rules.of_channels(rows, events), log, time)

    def _noted(self, matches: Iterable[Part]) -> Iterator[Part]:
        for part in matches:
            if part.events and len(alerts := part.rows.drop_nulls("tool")):
                self.inventory.background.read(alerts, MATCH)
            yield part


def _as_parts(events: Events, tables: Iterable[pl.DataFrame], log: str, time: ValueType) -> Iterator[Part]:
    for table in filter(len, tables):
        table = table.with_columns(pl.lit(0, pl.UInt32).alias(LINE), log=pl.lit(log))
        table = table if "met_in" in table else table.with_columns(met_in="log")
        if log == "conn":
            table = table.with_columns(bytes_out=VOLUMES["sent"], bytes_in=VOLUMES["received"])
        # The rows' own log has already accounted for them.
        types = {**events.fields, "ts": time} | ({FILE: AS_GIVEN} if FILE in table else {})
        rows = events.prepare(typed(table, types, events.needed, Tally(log)).drop(LINE))
        if events.label:
            yield Part(None, useful(events.label(rows)))
        yield Part(events, rows)
