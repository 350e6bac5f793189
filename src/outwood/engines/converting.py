"""Writes logs as a folder of Parquet, in bounded memory."""

import os
from collections import defaultdict
from pathlib import Path

import polars as pl

from outwood.common.threads import prefetched
from outwood.engines.assembly import Assembler
from outwood.engines.counts import EventCounts
from outwood.engines.job import Job
from outwood.engines.summary import masked
from outwood.errors import InputError, os_errors
from outwood.logs.events.declared import declared_events
from outwood.logs.events.kind import Events
from outwood.logs.events.outside_view import OUTSIDE_VIEW
from outwood.logs.events.site import CALLER
from outwood.logs.formats.batches import FILE
from outwood.logs.reading import converted_folder as layout
from outwood.logs.reading.converted import as_note, reading_settings
from outwood.logs.reading.converted_folder import Folder, Manifest
from outwood.logs.reading.converted_tables import as_stored, plain
from outwood.logs.reading.every_event import EveryEventReader
from outwood.logs.reading.inventory import warnings_of
from outwood.logs.reading.many_files import read_logs
from outwood.logs.reading.reader import Part

# A part is read whole, and a row group is what one thread of a query takes.
ROWS_A_PART, ROWS_A_GROUP = 250_000, 125_000
MOST_WAITING = 64 * 2**20
# They only repeat other events, for the background.
UNSTORED = (CALLER.name, OUTSIDE_VIEW.name)


class TableWriter:
    """Gathers small frames into parts, and enters each part in the manifest."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._waiting, self._size = folder, defaultdict[str, list[pl.DataFrame]](list), 0

    def add(self, table: str, rows: pl.DataFrame) -> None:
        self._waiting[table].append(rows.cast({name: plain(kind) for name, kind in rows.schema.items()}))
        self._size += int(rows.estimated_size())
        if self._size > MOST_WAITING:
            self.flush()

    def flush(self) -> None:
        manifest, self._size = self._folder.manifest, 0
        for table in list(self._waiting):
            rows = pl.concat(self._waiting.pop(table), how="diagonal_relaxed")
            manifest.rows[table] = manifest.rows.get(table, 0) + len(rows)
            for part in rows.iter_slices(ROWS_A_PART) if len(rows) else [rows]:
                name = layout.part_name(table, len(self._folder.parts(table)))
                manifest.sizes[name] = _write(part, self._folder.path / name)


def _write(rows: pl.DataFrame, path: Path) -> int:
    with os_errors("Cannot write the converted logs"):
        path.parent.mkdir(0o700, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            rows.write_parquet(file, compression="lz4", row_group_size=ROWS_A_GROUP)
        return path.stat().st_size


class EventWriter(TableWriter):
    """Parts go in as they are read. The tables get whole events, each once, and the rest is internal."""

    def __init__(self, folder: Folder, zone: str) -> None:
        super().__init__(folder)
        self._zone, self._assembler = zone, Assembler(EventCounts(), self._store_copies)

    def take(self, file: int, part: Part) -> None:
        events, rows, still_open = part
        if rows.is_empty() or (events and events.name in UNSTORED):
            return
        if events is None:
            self.add(layout.LABELS, rows)
            self._assembler.add(file, part)
            return
        number = (pl.col(FILE) if FILE in rows else pl.lit(file)).cast(pl.UInt32)
        rows = rows.with_columns(number.alias(layout.FILE_NUMBER), pl.lit(still_open).alias(layout.STILL_OPEN))
        if events.parts_of:
            self._store(events, rows, layout.COPIES)
            self._assembler.add(file, part._replace(rows=rows.drop(layout.ORIGIN, strict=False)))
        elif "ts" in rows and ("uid" in rows or "id" in rows):
            self._assembler.add(file, part._replace(rows=rows))
        else:
            self._store(events, rows)

    def finish(self) -> None:
        for events, rows in self._assembler.whole_events():
            self._store(events, rows)
        self.flush()

    def _store_copies(self, events: Events, rows: pl.DataFrame) -> None:
        if not events.parts_of:
            self._store(events, rows, layout.COPIES)

    def _store(self, events: Events, rows: pl.DataFrame, prefix: str = "") -> None:
        if rows.is_empty():
            return
        stored, manifest = as_stored(events, rows.drop(FILE, strict=False), self._zone), self._folder.manifest
        self.add(prefix + layout.table_name(events.name), stored)
        if "ts" in stored and (times := stored["ts"].cast(pl.Int64)).count():
            ends = pl.Series([times.min(), times.max(), *(manifest.span or ())]).sort()
            manifest.span = ends[0], ends[-1]


def write_events(job: Job, path: Path, may_be_empty: bool = False) -> Folder:
    """Into an empty folder. What a hunt would drop or use up is kept too, so that other logs can join these later."""
    reader = EveryEventReader(
        job.catalogue.sources, job.catalogue.events, job.settings, job.reading(), hunted=job.files, keeps_going=True,
        converting=True,
    )  # fmt: skip
    manifest = Manifest(sizes={}, rows={}, span=None, inventory={}, settings=reading_settings(job.settings))
    writer, inventory = EventWriter(folder := Folder(path, manifest), job.settings.timezone), reader.inventory
    for file, part in prefetched(read_logs(reader, job.logs)):
        writer.take(file, part)
    job.progress("Writing", 0, 0)
    writer.finish()
    if not (folder.tables or may_be_empty):
        raise InputError(masked(str(inventory.damage() or inventory.nothing_to_judge()), inventory.entries, job.mask))
    for name in inventory.background.parts:
        writer.add(layout.BACKGROUND + name, inventory.background[name])
    for events in dict.fromkeys([*declared_events().values(), *job.catalogue.events]):
        if (table := layout.table_name(events.name)) not in (*manifest.rows, *UNSTORED) and not events.parts_of:
            writer.add(table, as_stored(events, events.empty(), "UTC"))
    writer.flush()
    manifest.inventory, manifest.warnings = as_note(inventory), [*warnings_of(inventory.entries), *inventory.warnings]
    folder.save()
    return folder
