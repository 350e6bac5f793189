"""Frames that wait on disk, in a private temporary folder that goes when they do."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from outwood.errors import InputError
from outwood.findings.shards import ROWS, OnDemand, T, Tables, scatter


class _Stored(NamedTuple):
    path: Path
    categories: list[str]

    def read(self) -> pl.DataFrame:
        return pl.read_ipc(self.path.read_bytes()).with_columns(pl.col(self.categories).cat.to(pl.Categorical))


class Spool:
    """Frames on shelves. They stay in memory until they have taken `memory` bytes."""

    def __init__(self, memory: int = 0) -> None:
        self._room = memory
        self._parts: dict[object, list[pl.DataFrame | _Stored]] = {}
        self._files = 0
        self._addresses: pl.DataFrame | None = None

    @cached_property
    def _folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="outwood-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def add(self, frame: pl.DataFrame, shelf: object = None) -> None:
        parts = self._parts.setdefault(shelf, [])
        self._room -= int(frame.estimated_size())
        if self._room >= 0:
            parts.append(frame)
            return
        self._files += 1
        try:
            parts.append(_Stored(path := self._folder / str(self._files), frame.select(cs.categorical()).columns))
            # Addresses go as their numbers, which polars keeps valid while any address is held.
            if self._addresses is None and (held := frame.select(cs.categorical()).head(1)).height:
                self._addresses = held[[0]]
            with path.open("wb") as file:
                frame.with_columns(cs.categorical().to_physical()).rechunk().write_ipc(file, compression="lz4")
        except OSError as error:
            raise InputError(
                f"Cannot write to {tempfile.gettempdir()}: {error.strerror or error}; set TMPDIR to a folder with room."
            ) from None

    def frames(self, shelf: object = None) -> Iterator[pl.DataFrame]:
        return (part.read() if isinstance(part, _Stored) else part for part in self._parts.get(shelf, []))


@dataclass
class SpooledShards:
    """Shards on this machine's disk, worked on one at a time."""

    count: int

    def __post_init__(self) -> None:
        self._spool = Spool()
        self._names: dict[int, set[str]] = {}

    def scatter(self, rows: pl.DataFrame, column: str) -> None:
        for shard, part in scatter(rows, column, self.count):
            self._put(shard, {ROWS: part})

    def _put(self, shard: int, tables: Tables) -> None:
        self._names.setdefault(shard, set()).update(tables)
        for name, table in tables.items():
            self._spool.add(table, (shard, name))

    def _table(self, shard: int, name: str) -> pl.DataFrame:
        return pl.concat(self._spool.frames((shard, name)))

    def gather(self, work: Callable[[Tables], T]) -> Iterator[T]:
        return (work(OnDemand(names, partial(self._table, shard))) for shard, names in self._names.items())

    def map(self, work: Callable[[Tables], Tables]) -> "SpooledShards":
        mapped = SpooledShards(self.count)
        for shard, tables in zip(self._names, self.gather(work), strict=True):
            mapped._put(shard, tables)
        return mapped

    def shuffle(self, column: str) -> "SpooledShards":
        shuffled = SpooledShards(self.count)
        for rows in self.gather(lambda tables: tables[ROWS]):
            shuffled.scatter(rows, column)
        return shuffled
