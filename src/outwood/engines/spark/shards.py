"""Shards that live on Spark's executors, as Arrow."""

import io
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, cast

import polars as pl
import polars.selectors as cs

from outwood.common.large_tables import lean
from outwood.common.shards import OnDemand, T, Tables, scatter, scatter_all
from outwood.engines.spark.session import collected

Packed = dict[str, bytes]
Piece = tuple[int, Packed]
"""A shard's number, and some rows of its tables."""
# Marks the columns that were categories.
AS_TEXT = "text of "


def packed(frame: pl.DataFrame) -> bytes:
    """As Arrow, with categories as text so that another process can read them."""
    categories = frame.select(cs.categorical()).columns
    text = frame.cast(dict.fromkeys(categories, pl.String)).rename({name: AS_TEXT + name for name in categories})
    text.write_ipc(written := io.BytesIO(), compression="lz4")
    return written.getvalue()


def unpacked(content: bytes) -> pl.DataFrame:
    frame = pl.read_ipc(content).cast({cs.starts_with(AS_TEXT): pl.Categorical})
    return frame.rename(lambda name: name.removeprefix(AS_TEXT))


def on_disk(rdd: Any) -> Any:
    """A lost piece is made again from the logs, so an executor's death changes nothing."""
    from pyspark import StorageLevel

    return rdd.persist(StorageLevel.DISK_ONLY)


@dataclass(frozen=True)
class SparkShards:
    rdd: Any
    count: int

    @staticmethod
    def of(pieces: Any, count: int) -> "SparkShards":
        shards = pieces.partitionBy(count, int).mapPartitions(lambda own: [_all_packed(joined(own))])
        return SparkShards(shards.filter(len), count)

    def map(self, work: Callable[[Tables], Tables]) -> "SparkShards":
        return SparkShards(on_disk(self.rdd.map(lambda shard: _all_packed(work(tables_of(shard))))), self.count)

    def regroup(
        self, work: Callable[[Tables], Tables], column: str, moving: Sequence[str]
    ) -> tuple["SparkShards", "SparkShards"]:
        made, count = self.map(work), self.count
        pieces = made.rdd.flatMap(
            lambda shard: scattered_all({name: unpacked(shard[name]) for name in moving}, column, count)
        )
        return made, SparkShards.of(pieces, count)

    def gather(self, work: Callable[[Tables], T], columns: Sequence[str] = ()) -> Iterator[T]:
        return iter(collected(self.rdd.map(lambda shard: work(tables_of(shard)))))

    def fold(self, work: Callable[[Tables], T], join: Callable[[T, T], T], finish: Callable[[T], T]) -> T:
        """An executor joins them, so that the driver gets one result however many shards there are."""
        results = self.rdd.map(lambda shard: (0, work(tables_of(shard)))).partitionBy(1, int).values()
        [result] = collected(results.mapPartitions(lambda each: [_compact(finish(reduce(join, each)))]))
        return cast(T, pickle.loads(result))


class _Packer(pickle.Pickler):
    """A pickled frame is as large as the frame, and the driver would hold it three times over while it unpickles."""

    def reducer_override(self, value: Any) -> Any:
        return (_lean_frame, (packed(value),)) if isinstance(value, pl.DataFrame) else NotImplemented


def _compact(result: object) -> bytes:
    _Packer(written := io.BytesIO()).dump(result)
    return written.getvalue()


def _lean_frame(content: bytes) -> pl.DataFrame:
    return lean(unpacked(content))


def scattered(rows: pl.DataFrame, column: str, count: int) -> Iterator[tuple[int, bytes]]:
    return ((shard, packed(part)) for shard, part in scatter(rows, column, count))


def scattered_all(tables: Tables, column: str, count: int) -> Iterator[Piece]:
    return ((shard, _all_packed(parts)) for shard, parts in scatter_all(tables, column, count))


def _all_packed(tables: Tables) -> Packed:
    return {name: packed(table) for name, table in tables.items()}


def tables_of(shard: Packed) -> Tables:
    return OnDemand(shard, lambda name: unpacked(shard[name]))


def joined(pieces: Iterable[Piece]) -> Tables:
    """The parts of each table, put together."""
    held = defaultdict(list)
    for _, tables in pieces:
        for name, content in tables.items():
            held[name].append(content)
    return {name: pl.concat(map(unpacked, parts), how="diagonal") for name, parts in held.items()}
