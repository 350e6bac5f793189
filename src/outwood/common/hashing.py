"""Hashes that are the same in every release, for all that is stored or that decides a result.

polars' own `hash` may change with its version. It serves only to bring like rows together within one run.
"""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

_ODD = 0x9E3779B97F4A7C15
_OF_NULL = 0x5BD1E9955BD1E995
_TRIED = 1000


def stable_hash(*columns: pl.Expr | str) -> pl.Expr:
    """Of each row's values. Text counts the same as a category, and whole numbers the same in any width."""
    parts = (pl.col(each) if isinstance(each, str) else each for each in columns)
    row = pl.struct(each.alias(str(place)) for place, each in enumerate(parts))
    return row.map_batches(lambda rows: hash_rows(rows.struct.unnest()), pl.UInt64, is_elementwise=True)


def fingerprint(*columns: pl.Expr | str) -> pl.Expr:
    """Quicker than `stable_hash`, for keys that do not outlast a run. Grouping by it is quicker than by the columns."""
    parts = ((pl.col(each) if isinstance(each, str) else each).hash() for each in columns)
    return reduce(lambda mixed, part: mixed * pl.lit(_ODD, pl.UInt64) + part, parts)


def hash_rows(table: pl.DataFrame) -> pl.Series:
    return hash_numbers(map(_words, table), len(table))


def hash_numbers(columns: Iterable[np.ndarray], rows: int) -> pl.Series:
    """`hash_rows`, for columns of whole numbers."""
    mixed = np.zeros(rows, np.uint64)
    for column in columns:
        mixed = (mixed + column.astype(np.uint64, copy=False) + np.uint64(1)) * np.uint64(_ODD)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(_ODD)
        mixed ^= mixed >> np.uint64(29)
    return pl.Series(mixed)


def _words(column: pl.Series) -> np.ndarray:
    if column.dtype.is_integer() or column.dtype.is_temporal() or column.dtype == pl.Boolean:
        return column.to_physical().cast(pl.UInt64, wrap_numerical=True).fill_null(_OF_NULL).to_numpy()
    if column.dtype.is_float():
        return column.cast(pl.Float64).fill_null(np.nan).to_numpy().view(np.uint64)
    if column.dtype in (pl.Categorical, pl.Enum):
        distinct = column.unique()
        known = distinct.to_physical(), pl.Series(_words(distinct.cast(pl.String)))
        return column.to_physical().replace_strict(*known, return_dtype=pl.UInt64).to_numpy()
    text = column.cast(pl.List(pl.String)).list.join(",") if column.dtype == pl.List else column.cast(pl.String)
    # Each text costs a call, and names repeat themselves.
    if len(text) > 2 * _TRIED and 2 * text.head(_TRIED).n_unique() < _TRIED:
        distinct = text.unique()
        return text.replace_strict(distinct, pl.Series(_of_texts(distinct)), return_dtype=pl.UInt64).to_numpy()
    return _of_texts(text)


def _of_texts(text: pl.Series) -> np.ndarray:
    words = np.full(len(text), _OF_NULL, np.uint64)
    given = text.drop_nulls().cast(pl.Binary).to_list()
    words[text.is_not_null().to_numpy()] = np.fromiter(map(xxh3_64_intdigest, given), np.uint64, len(given))
    return words


def tie_breaker(text: pl.Expr, number: pl.Expr, bits: int) -> pl.Expr:
    """An arbitrary order for records, cheap enough for every row of a log. Ids differ most at their end."""
    # Padding copies the text, so only what needs it is padded.
    short = pl.when(text.str.len_bytes().fill_null(0) < 8).then(text.fill_null("")).str.pad_start(8)
    end = pl.coalesce(short, text).cast(pl.Binary).bin.tail(8).bin.reinterpret(dtype=pl.UInt64)
    odd = pl.lit(_ODD, pl.UInt64)
    return ((end * odd + number.cast(pl.UInt64, wrap_numerical=True)) * odd // 2 ** (64 - bits)).cast(pl.Int64)
