"""Steps on millions of rows, where polars' plain way takes several times the time or the memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from outwood.common.threads import side_by_side

FEW_ROWS, ROWS_AT_ONCE = 2_000, 150_000
# A shard is meant to have fewer rows. It has more in a flood, where one host has them all.
CROWDED = 550_000
MANY_CELLS = 4_000_000


def is_large(rows: int) -> bool:
    return rows > ROWS_AT_ONCE


def is_crowded(rows: int) -> bool:
    return rows > CROWDED


def slices(table: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """At least one."""
    return table.iter_slices(ROWS_AT_ONCE) if len(table) else iter([table])


def lean(table: pl.DataFrame, part: bool = False) -> pl.DataFrame:
    """In a large table, or `part` of one, a column with only one value holds it once. A flood's rows are much alike."""
    if table.is_empty() or not (part or is_large(len(table)) or len(table) * table.width > MANY_CELLS):
        return table
    plain = [name for name, kind in table.schema.items() if not kind.is_nested()]
    same = table.select(pl.col(name).eq_missing(pl.col(name).first()).all() for name in plain).row(0, named=True)
    return table.with_columns(pl.col(name).first() for name in plain if same[name])


def by_pieces(table: pl.DataFrame, key: Sequence[str], work: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    """`work(table)`, for work that needs together only the rows that agree on the key."""
    if not is_crowded(len(table)):
        return work(table)
    pieces = len(table) // ROWS_AT_ONCE + 1
    piece = (table.select(key).hash_rows() % pieces).cast(pl.UInt16)
    return pl.concat(lean(work(table.filter(piece == each)), part=True) for each in range(pieces))


def has_twin(hashes: pl.Series) -> pl.Series:
    """`is_duplicated`, for integers with no nulls."""
    ordered = np.sort(hashes.to_numpy())
    return hashes.is_in(pl.Series(ordered[1:][ordered[1:] == ordered[:-1]], dtype=hashes.dtype).implode())


class Groups:
    """The rows of a table that agree on a key."""

    def __init__(self, table: pl.DataFrame, *key: str | pl.Expr) -> None:
        self._keys = table.lazy().select(key)
        # Before Python 3.12, a `cached_property` would let only one thread group at a time.
        self._found: tuple[pl.Series, np.ndarray] | None = None

    def _numbered(self) -> tuple[pl.Series, np.ndarray]:
        if self._found is None:
            firsts = pl.col("row").min().over(self._keys.collect_schema().names())
            numbers = self._keys.with_row_index("row").select(firsts).collect(engine="streaming").to_series().rechunk()
            self._found = numbers, numbers.to_numpy().astype(np.intp)
        return self._found

    @property
    def numbers(self) -> pl.Series:
        """For each row, one that only its group has."""
        return self._numbered()[0]

    @property
    def _of(self) -> np.ndarray:
        return self._numbered()[1]

    @property
    def places(self) -> pl.Series:
        """For each row, how many of its group come before it."""
        rows = np.arange(len(self._of))
        order = np.sort(self._of << 32 | rows) & 0xFFFFFFFF
        sizes, places = np.bincount(self._of), np.empty(len(rows), np.int64)
        places[order] = rows - (sizes.cumsum() - sizes)[self._of[order]]
        return pl.Series(places)

    def sums(self, table: pl.DataFrame, **values: pl.Expr) -> Sequence[pl.Series]:
        """Each as `value.sum().over(key)`, which for whole numbers is exact up to 2**53."""
        added = table.with_columns(**values).select(*values)
        kinds = added.clear().select(pl.all().sum()).schema

        def summed(amounts: pl.Series) -> pl.Series:
            # Most logs have nothing of most sorts.
            if (amounts := amounts.fill_null(0)).cast(pl.Boolean).any():
                sums = pl.Series(amounts.name, np.bincount(self._of, amounts.cast(pl.Float64).to_numpy()))
                return sums.cast(kinds[amounts.name]).gather(self.numbers)
            return amounts.cast(kinds[amounts.name])

        return list(map(summed, added))

    def totals(self, table: pl.DataFrame, key: Sequence[str], *totals: pl.Expr) -> pl.DataFrame:
        """`group_by(key).agg(totals)`, for totals that keep their column's name and leave a lone row as it is."""
        sizes = np.bincount(self._of, minlength=len(table))
        shared = table.with_columns(group=self._of).lazy().filter(pl.Series(sizes[self._of] > 1))
        added = shared.group_by("group").agg(totals).sort("group").drop("group").collect()
        is_first = pl.Series(sizes > 0)
        places = pl.Series(np.flatnonzero(sizes[sizes > 0] > 1), dtype=pl.UInt32)
        changed = side_by_side(lambda each: table[each.name].filter(is_first).scatter(places, each), added)
        return table.select(key).filter(is_first).hstack(list(changed))


def on_all_cores(table: pl.DataFrame, *columns: pl.Expr, **named: Any) -> pl.DataFrame:
    """`table.with_columns`, for slow work on text. Unless it streams, polars gives each column only one core."""
    if len(table) <= FEW_ROWS:
        return table.with_columns(*columns, **named)
    return table.lazy().with_columns(*columns, **named).collect(engine="streaming")


def by_distinct(table: pl.DataFrame, **values: pl.Expr) -> pl.DataFrame:
    """`table.select(**values)`, for values that are slow to work out from each row. Logs repeat themselves."""
    places: pl.Series | slice = slice(None)
    if len(table) > FEW_ROWS:
        firsts = Groups(table, *table.columns).numbers
        is_first = firsts == pl.int_range(len(table), eager=True)
        table, places = table.filter(is_first), (is_first.cum_sum() - 1).gather(firsts)
    return table.lazy().with_columns(**values).select(*values).collect(engine="in-memory")[places]


def at_rows(table: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """What was `found` for a few of the table's rows, by their number in `row`, as columns of the table's length."""
    places = pl.repeat(None, len(table), dtype=pl.UInt32, eager=True)
    places = places.scatter(found["row"], pl.int_range(len(found), dtype=pl.UInt32, eager=True))
    return found.drop("row").select(pl.all().gather(places))
