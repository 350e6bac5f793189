"""What the sources of text logs share: a line may be two events, name no year, or be another program's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch

import polars as pl

from outwood.common.hashing import stable_hash
from outwood.logs.events.kind import SECOND_HAND_UID
from outwood.logs.formats import patterns, syslog
from outwood.logs.formats.batches import LINE, Batch
from outwood.logs.formats.files import LogFile
from outwood.logs.formats.tally import Tally
from outwood.logs.mapping.source import OTHER, Kind, Reading, Rows, Source
from outwood.logs.mapping.wrapped import unwrapped
from outwood.logs.sources.linux.years import with_years

LINE_UID = SECOND_HAND_UID + (stable_hash(patterns.TEXT) // 256).cast(pl.String)
FULL_NAME = r"[a-z][a-z0-9-]*(?:\.[a-z0-9-]+)+\.[a-z]{2,}"
_YEARLESS = rf"^(?:{'|'.join(syslog.MONTHS)}) +[0-9]+ [0-9]+:"


@dataclass(frozen=True, eq=False)
class LineSource(Source):
    """Its `quirks` say how its lines are split."""

    also: Sequence[Kind] = ()
    """What the same rows are besides, as a request to a proxy is a connection too."""
    keywords: Sequence[Sequence[str]] = (("",),)
    order: int = 0
    in_name: None = None

    def fits(self, columns: set[str], file: LogFile) -> bool:
        return bool(columns) and (not self.telltales or super().fits(columns, file))

    def split(self, batch: Batch, reading: Reading) -> Iterator[Rows]:
        rows = batch.rows
        if patterns.OWN in rows and not rows[patterns.OWN].all():
            others = rows.filter(~pl.col(patterns.OWN)).select(LINE, text=patterns.TEXT, label=pl.lit(""))
            unread = yield from unwrapped(others, reading.without(self))
            yield from [Rows(OTHER, None, unread, unused="lines of other programs")] * bool(len(unread))
            rows = rows.filter(patterns.OWN)
        if rows.is_empty():
            return
        batch = replace(batch, rows=self._dated(self.prepare(rows, reading), reading))
        yield from self.by_kind(self.kinds, batch.rows, reading)
        for kind in self.also:
            again = self.by_kind([kind], batch.rows, replace(reading, tally=Tally(reading.tally.name)))
            yield from (each._replace(counted=True, log="") for each in again if each.events)

    def _dated(self, rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
        if self.time not in rows or not (yearless := rows[self.time].str.contains(_YEARLESS)).any():
            return rows
        own = rows.filter(yearless).select(LINE, stamp=self.time, host=pl.lit(""))
        return rows.with_columns(rows[self.time].scatter(yearless.arg_true(), with_years(own, reading)))


def writer_of(reading: Reading) -> str | None:
    """For a log that does not say which machine wrote it: the settings may, or a folder with a machine's full name."""
    path = reading.file.name.replace("\\", "/").lower()
    told = (name for files, name in reading.settings.written_by.items() if fnmatch(f"/{path}", f"*/{files.lower()}"))
    folders = (each for each in path.split("/")[-2::-1] if re.fullmatch(FULL_NAME, each))
    return next(told, None) or next((each for each in folders if not re.search(r"\.(?:zip|tar|t?gz|xz)$", each)), None)


def values_of(pairs: pl.Series, **keys: str) -> pl.DataFrame:
    """From text that has a `key=value` a line. Of several with one key, the first counts."""

    def value(key: str) -> pl.Expr:
        # A pattern is twice as quick with no group, and with a first character to look for.
        text = pl.col("pairs").str.extract(f"\n{key}=.*", 0).str.strip_chars_start(f"\n{key}").str.slice(1)
        return text.str.strip_prefix('"').str.strip_suffix('"').replace("", None)

    return ("\n" + pairs).to_frame("pairs").select(**{name: value(key) for name, key in keys.items()})
