"""Reads converted logs. They give the parts and the inventory that the logs themselves gave, copies and all."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path, PurePath
from typing import Any

import msgspec
import polars as pl

from outwood.errors import InputError
from outwood.logs.entities.background import TABLES, Background
from outwood.logs.events import enrichment
from outwood.logs.events.as_logged import with_originals
from outwood.logs.events.declared import declared_events
from outwood.logs.events.kind import MADE_UID, Events
from outwood.logs.formats.batches import FILE
from outwood.logs.formats.failures import FAILURES
from outwood.logs.formats.files import DAMAGED, LogFile, opened
from outwood.logs.reading import converted_folder as layout
from outwood.logs.reading.converted_tables import as_events, completed
from outwood.logs.reading.every_event import EveryEventReader, further_fields
from outwood.logs.reading.inventory import Entry, Inventory
from outwood.logs.reading.matching import MatchingReader
from outwood.logs.reading.reader import Part, Reader
from outwood.settings import Settings

READING_SETTINGS = ("timezone", "date_order", "columns", "activities", "sources", "written_by")


def reading_settings(settings: Settings) -> dict[str, str]:
    hashes = {name: f"{zlib.crc32(msgspec.json.encode(getattr(settings, name))):x}" for name in READING_SETTINGS}
    return hashes | {"timezone": settings.timezone}


def as_note(inventory: Inventory) -> dict[str, Any]:
    """All but its background."""
    lists = {"entries": [each._asdict() for each in inventory.entries], "columns": sorted(inventory.columns)}
    return lists | {name: getattr(inventory, name) for name in ("rows", "sources", "warnings", "checks_off")}


def read_converted(reader: Reader, file: LogFile) -> Iterator[Part]:
    """Any one file of a converted folder, so that Spark can share them out."""
    folder = _folder_of(file)
    try:
        if file.name.endswith(layout.MANIFEST):
            reader.inventory.add(_inventory(file, reader))
        else:
            _check_manifest(reader, file, folder)
            yield from _parts(reader, file, folder)
    except (layout.ManifestError, MemoryError):
        raise
    except FAILURES as error:
        fault = str(error) if isinstance(error, InputError) else f"{file.name} is damaged; convert the logs again."
        reader.enter(Entry(file.name, unread=DAMAGED, fault=fault, damaged=True))
    reader.advance(file.size)


def reading_order(file: LogFile) -> tuple[bool, bool]:
    """A newer format is refused before any of it is read. Of two equal copies, the one that was kept comes first."""
    return not file.name.endswith(layout.MANIFEST), layout.table_of(file.name).startswith(layout.COPIES)


def _check_manifest(reader: Reader, part: LogFile, folder: PurePath) -> None:
    """A hunt reads it as one of its files. A watch takes each file by itself."""
    if reader.hunted:
        if folder not in (_folder_of(each) for each in reader.hunted if each.name.endswith(layout.MANIFEST)):
            raise layout.ManifestError(f"{part.name} is only a part of converted logs; give their whole folder.")
    elif part.remote or not part.label:
        remote = part.remote and part.remote.parent.parent / layout.MANIFEST
        file = LogFile(Path(folder, layout.MANIFEST), False, remote, str(remote or ""))
        layout.read_manifest(_content(file), file.name)


def _folder_of(file: LogFile) -> PurePath:
    path = file.path.absolute() if file.path and not file.label else PurePath(file.name)
    return path.parent if file.name.endswith(layout.MANIFEST) else path.parent.parent


def _content(file: LogFile) -> bytes:
    with opened(file) as stream:
        return stream.read()


def _inventory(file: LogFile, reader: Reader) -> Inventory:
    manifest, folder = layout.read_manifest(_content(file), file.name), _folder_of(file)
    note = manifest.inventory
    inventory = Inventory(
        [Entry(**each) for each in note["entries"]], Counter(note["rows"]), set(note["columns"]), note["sources"],
        list(note["warnings"]), note["checks_off"],
    )  # fmt: skip
    given = (each for each in reader.hunted if each.name.endswith(layout.ENDING) and _folder_of(each) == folder)
    missing = sorted(manifest.sizes.keys() - {"/".join(PurePath(each.name).parts[-2:]) for each in given})
    if missing and reader.hunted:
        fault = f"{file.name} lists {missing[0]}, which is missing; give the whole folder, or convert the logs again."
        reader.enter(Entry(file.name, unread=DAMAGED, fault=fault, damaged=True))
    then, now, usual = manifest.settings, reading_settings(reader.settings), reading_settings(Settings())
    if then.get("timezone") != now["timezone"]:
        inventory.warnings.append(
            f"Some logs were converted with the timezone {then.get('timezone')}, not {now['timezone']}, and keep the"
            " times that it gave them. Give the same settings, or convert the logs again."
        )
    # Settings that only help to read the logs are not needed any more.
    if changed := [name for name in READING_SETTINGS[1:] if now[name] not in (then.get(name), usual[name])]:
        inventory.warnings.append(
            f"Some logs were converted with another setting of {changed[0]}; convert them again for it to apply."
        )
    return inventory


@cache
def _own_kinds() -> dict[str, Events]:
    return {layout.table_name(name): events for name, events in declared_events().items()}


def _parts(reader: Reader, file: LogFile, folder: PurePath) -> Iterator[Part]:
    table = layout.table_of(file.name)
    if table == layout.LABELS:
        yield Part(None, _table(file, enrichment.LABELS))
    elif (name := table.removeprefix(layout.BACKGROUND)) != table and name in TABLES:
        rows = _table(file, TABLES[name].columns)
        reader.inventory.background.absorb(Background({name: [rows]}))
    else:
        kinds = _own_kinds() | {layout.table_name(each.name): each for each in reader.wanted}
        if events := kinds.get(table.removeprefix(layout.COPIES)):
            yield from _events(reader, events, file, zlib.crc32(bytes(folder)))


def _table(file: LogFile, schema: Mapping[str, Any]) -> pl.DataFrame:
    return completed(pl.scan_parquet(_content(file)), schema).select(*schema).collect()


def _events(reader: Reader, events: Events, file: LogFile, first_file: int) -> Iterator[Part]:
    every = isinstance(reader, EveryEventReader)
    converting = isinstance(reader, EveryEventReader) and reader.converting
    given = events.whole in reader.wanted or converting or (every and "uid" in events.fields)
    matching = reader if isinstance(reader, MatchingReader) and reader.indicators else None
    if not (given or matching):
        return
    # A connection that was put together from its two directions has no file, and is put together again.
    stored = pl.scan_parquet(_content(file)).drop_nulls(layout.FILE_NUMBER)
    if events.labelled:
        stored = stored.drop(*enrichment.LABEL_COLUMNS, strict=False)
    # The files of different folders must have different numbers.
    numbers = ((pl.col(layout.FILE_NUMBER).cast(pl.Int64) + first_file) % 2**32).cast(pl.Float64).alias(FILE)
    rows = as_events(events, stored.with_columns(numbers).drop(layout.FILE_NUMBER)).collect()
    if matching and "ts" in events.fields:
        yield from _matches(matching, events, rows)
    if not given:
        return
    rows = rows if converting else rows.drop(layout.LOG)
    rows = rows if every else rows.drop(further_fields(events))
    if reader.keeps_originals and events.secret:
        rows = with_originals(events, rows, rows)
    still_open = rows[layout.STILL_OPEN]
    if still_open.any():
        yield Part(events, rows.filter(still_open).drop(layout.STILL_OPEN), still_open=True)
        rows = rows.filter(~still_open)
    yield Part(events, rows.drop(layout.STILL_OPEN))


def _matches(reader: MatchingReader, events: Events, rows: pl.DataFrame) -> Iterator[Part]:
    if events.beside and "user" not in events.fields and "uid" in rows:
        # In a log, these meet the indicators before they are given a uid.
        rows = rows.with_columns(pl.when(~pl.col("uid").str.contains(rf"^{MADE_UID}\d+$")).then("uid"))
    for (log,), of_log in rows.drop_nulls(layout.LOG).partition_by(layout.LOG, as_dict=True).items():
        yield from reader.listed_in(of_log, events, log)
