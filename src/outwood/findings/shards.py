"""Tables in pieces. An engine decides where the pieces live; the stages see one at a time."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

import polars as pl

T = TypeVar("T")
Tables = dict[str, pl.DataFrame]

ROWS = "rows"
"""The table that a shuffle carries."""


class Shards(Protocol):
    def map(self, work: Callable[[Tables], Tables]) -> "Shards":
        """New shards, each made from one of these."""

    def shuffle(self, column: str) -> "Shards":
        """The `ROWS` tables regrouped, so that rows which agree on this column share a shard."""

    def gather(self, work: Callable[[Tables], T]) -> Iterator[T]:
        """Something small from each shard."""


@dataclass(frozen=True)
class Whole:
    """A single shard, in memory."""

    tables: Tables

    def map(self, work: Callable[[Tables], Tables]) -> "Whole":
        return Whole(work(self.tables))

    def shuffle(self, column: str) -> "Whole":
        return Whole({ROWS: self.tables[ROWS]})

    def gather(self, work: Callable[[Tables], T]) -> Iterator[T]:
        yield work(self.tables)


class OnDemand(Tables):
    """A stage often wants only one of a shard's tables, so each is read when it is first asked for."""

    def __init__(self, names: Container[str], read: Callable[[str], pl.DataFrame]) -> None:
        self._names, self._read = names, read

    def __missing__(self, name: str) -> pl.DataFrame:
        self[name] = self._read(name)
        return self[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names


def scatter(rows: pl.DataFrame, column: str, shards: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """By the text of the column, since a category's number differs from one process to the next."""
    placed = rows.with_columns(shard=pl.col(column).cast(pl.String).hash() % shards)
    return ((shard, part) for (shard,), part in placed.partition_by("shard", as_dict=True, include_key=False).items())
