"""A reader that also keeps what no view reads, such as handshakes, alerts and the answers to lookups."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import polars as pl

from outwood.logs.events.alert import FILE_HASH
from outwood.logs.events.flow import FLOW
from outwood.logs.events.kind import Events
from outwood.logs.formats.batches import FILE, LINE, Batch
from outwood.logs.formats.files import LogFile
from outwood.logs.formats.tally import Tally
from outwood.logs.formats.values import AS_GIVEN, typed, with_trimmed
from outwood.logs.mapping.source import Reading, Rows, Source
from outwood.logs.reading.converted_folder import LOG
from outwood.logs.reading.match_rules import with_ends
from outwood.logs.reading.matching import MatchingReader
from outwood.logs.reading.reader import Part, Reader


@cache
def further_fields(events: Events) -> list[str]:
    """Those that views never see. They can be kept only where they play no part in finding copies."""
    seen = events.empty().columns
    return [name for name in events.fields if name not in seen and events.apart is not None]


@dataclass
class EveryEventReader(MatchingReader):
    """The events that views read are exactly a hunt's, and so is the inventory."""

    converting: bool = False
    """Each event then has its `LOG`, if indicators are looked for in it. Those that describe the site are kept too."""

    def passed_over(self, source: Source, file: LogFile) -> str | None:
        return Reader.passed_over(self, source, file)

    def _parts(self, found: Rows, events: Events, batch: Batch, source: Source, reading: Reading) -> Iterator[Part]:
        log = found.log if events.beside or "user" in events.fields else None
        if events.whole == FLOW and "destination" not in found.types:
            log = "conn"
        for part in self._every_part(found, events, batch, source, reading):
            marked = self.converting and part.events == events
            yield part._replace(rows=part.rows.with_columns(pl.lit(log, pl.String).alias(LOG))) if marked else part

    def _every_part(
        self, found: Rows, events: Events, batch: Batch, source: Source, reading: Reading
    ) -> Iterator[Part]:
        whole = _with_further_fields(events)
        yield from super()._parts(found, whole, batch, source, reading)
        if events.whole not in self.wanted and (self.converting or "uid" in events.fields):
            types = {**events.fields, **found.types}
            types |= {"ts": reading.clock.value_type} if "ts" in types else {}
            types |= {FILE: AS_GIVEN} if FILE in found.rows else {}
            # The rows have been accounted for already.
            given = with_ends(found.rows) if events == FILE_HASH else found.rows
            rows = typed(given, types, events.needed, Tally("")).drop(LINE)
            yield Part(events, whole.prepare(found.finish(rows)))


def _with_further_fields(events: Events) -> Events:
    def prepare(rows: pl.DataFrame) -> pl.DataFrame:
        return events.prepare(rows).with_columns(with_trimmed(rows.select(further), *further))

    return replace(events, prepare=prepare) if (further := further_fields(events)) else events
