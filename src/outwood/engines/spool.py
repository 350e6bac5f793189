"""Frames that wait on disk, once there is no room for them in memory."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from outwood.common.large_tables import ROWS_AT_ONCE, is_crowded, lean, slices
from outwood.common.shards import OnDemand, Shards, T, Tables, scatter_all
from outwood.common.storage.scratch import ScratchFile
from outwood.common.threads import side_by_side
from outwood.errors import os_errors

# Compressing is slow, and gains much only on rows with more text than this, in bytes.
WORDY = 100
# While one shard's work has a spell on one core, or is being written, the next takes the other.
SHARDS_AT_ONCE = 2


class _Extent(NamedTuple):
    start: int
    size: int
    rows: int
    schema: pl.Schema
    constants: dict[str, Any]
    """The columns that have one value, and were not written."""


class Spool:
    """Frames, in lists by key. They stay in memory until they have taken `memory` bytes."""

    def __init__(self, memory: int = 0) -> None:
        self._room = memory
        self._parts: dict[object, list[pl.DataFrame | _Extent]] = {}
        self._file = ScratchFile()
        self._addresses: pl.Series | None = None

    @property
    def keys(self) -> list[Any]:
        return list(self._parts)

    def add(self, frame: pl.DataFrame, key: object = None) -> None:
        self._room -= int(frame.estimated_size())
        self._parts.setdefault(key, []).extend([frame] if self._room >= 0 else map(self._write, slices(frame)))

    def add_each(self, frames: Mapping[Any, pl.DataFrame]) -> None:
        for key, frame in frames.items():
            self.add(frame, key)

    def _write(self, frame: pl.DataFrame) -> _Extent:
        constants = {each.name: each[0] for each in frame.get_columns()[1:] if _is_constant(each)}
        rest = pl.DataFrame([self._narrowed(each) for each in frame.drop(constants)]).rechunk()
        is_wordy = rest[[each.name for each in rest if each.dtype == pl.String]].estimated_size() > WORDY * len(rest)
        with (
            os_errors(f"Cannot write to {tempfile.gettempdir()}", "set TMPDIR to a folder with room"),
            self._file.appending() as file,
        ):
            start = file.tell()
            rest.write_ipc(file, compression="lz4" if is_wordy else "uncompressed")
            return _Extent(start, file.tell() - start, len(frame), frame.schema, constants)

    def _narrowed(self, column: pl.Series) -> pl.Series:
        """Addresses go as their numbers, which polars keeps valid while any address is held."""
        if column.dtype == pl.Categorical:
            self._addresses = column[[0]] if len(column) else self._addresses
            return column.to_physical()
        return column.shrink_dtype() if column.dtype.is_integer() else column

    def frames(self, key: object = None) -> Iterator[pl.DataFrame]:
        return (self._scan(part).collect(engine="in-memory") for part in self._parts.get(key, []))

    def rows(self, key: object) -> int:
        return sum(part.rows if isinstance(part, _Extent) else len(part) for part in self._parts[key])

    def whole(self, key: object, columns: Sequence[str] = ()) -> pl.DataFrame:
        parts = (self._scan(part).select(columns or pl.all()) for part in self._parts[key])
        if is_crowded(sum(part.rows for part in self._parts[key] if isinstance(part, _Extent))):
            return pl.concat(lean(part.collect(engine="in-memory"), part=True) for part in parts)
        return pl.concat(parts).collect(engine="in-memory")

    def take(self, key: object) -> pl.DataFrame:
        """All the frames of a key, which are then let go."""
        rows = self.whole(key)
        del self._parts[key]
        return rows

    def _scan(self, part: pl.DataFrame | _Extent) -> pl.LazyFrame:
        if isinstance(part, pl.DataFrame):
            return part.lazy()
        written = pl.scan_ipc(self._file.read(part.start, part.size))
        kinds = written.collect_schema()

        def restored(name: str, kind: pl.DataType) -> pl.Expr:
            if name in part.constants:
                return pl.lit(part.constants[name], kind).alias(name)
            return pl.col(name).cat.to(kind) if kind == pl.Categorical else pl.col(name).cast(kind)

        changed = (restored(name, kind) for name, kind in part.schema.items() if kinds.get(name) != kind)
        return written.with_columns(changed).select(part.schema.names())


def _is_constant(column: pl.Series) -> bool:
    if column.has_nulls() or not column.dtype.is_numeric():
        return 0 < column.null_count() == len(column)
    return len(column) > 0 and column[0] == column[-1] and bool((column == column[0]).all())


class SpooledShards(Shards):
    """Shards on this machine's disk, worked on two at a time unless one is crowded."""

    def __init__(self, count: int) -> None:
        self.count, self._spool = count, Spool()

    def scatter(self, tables: Tables, column: str) -> None:
        step = 3 * ROWS_AT_ONCE
        for at in range(0, max(1, *map(len, tables.values())), step):
            parts = scatter_all({name: table.slice(at, step) for name, table in tables.items()}, column, self.count)
            self._spool.add_each({(shard, name): part for shard, each in parts for name, part in each.items()})

    def _tables(self, shard: int, columns: Sequence[str]) -> Tables:
        names = {name for number, name in self._spool.keys if number == shard}
        return OnDemand(names, lambda name: self._spool.whole((shard, name), columns))

    def _each(self, work: Callable[[Tables], T], columns: Sequence[str] = ()) -> Iterator[tuple[int, T]]:
        numbers = sorted({shard for shard, _ in self._spool.keys})
        at_once = 1 if is_crowded(max(map(self._spool.rows, self._spool.keys), default=0)) else SHARDS_AT_ONCE
        return side_by_side(lambda shard: (shard, work(self._tables(shard, columns))), numbers, at_once)

    def gather(self, work: Callable[[Tables], T], columns: Sequence[str] = ()) -> Iterator[T]:
        return (result for _, result in self._each(work, columns))

    def map(self, work: Callable[[Tables], Tables]) -> "SpooledShards":
        return self.regroup(work, "", ())[0]

    def regroup(
        self, work: Callable[[Tables], Tables], column: str, moving: Sequence[str]
    ) -> tuple["SpooledShards", "SpooledShards"]:
        kept, moved = SpooledShards(self.count), SpooledShards(self.count)
        for shard, made in self._each(work):
            if moving:
                moved.scatter({name: made.pop(name) for name in moving}, column)
            kept._spool.add_each({(shard, name): made.pop(name) for name in list(made)})
        return kept, moved
