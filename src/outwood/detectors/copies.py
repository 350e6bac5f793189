"""Finds the distinct rows of a table. Logs are full of copies, and each need only be worked on once."""

from typing import NamedTuple

import numpy as np

from outwood.detectors.base import Array
from outwood.detectors.native import Native

NOWHERE = -1
_hash_rows, _place_rows, _find_rows = (Native("hashing", name) for name in ("hash_rows", "place_rows", "find_rows"))


class Distinct(NamedTuple):
    rows: Array
    hashes: Array
    of: Array
    """For each row of the table, which of `rows` it is."""


def distinct(table: Array) -> Distinct:
    """The distinct rows keep the order in which they first appear."""
    table = np.ascontiguousarray(table, np.float64)
    hashes, slots = hash_rows(table), empty_slots(len(table))
    first = place_rows(slots, table, hashes)
    is_first = first == np.arange(len(table))
    return Distinct(table[is_first], hashes[is_first], (np.cumsum(is_first) - 1)[first])


def empty_slots(rows: int) -> Array:
    """A hash table that this many rows leave at least half empty."""
    return np.full(2 << rows.bit_length(), NOWHERE, np.int32)


def hash_rows(table: Array) -> Array:
    _hash_rows(np.ascontiguousarray(table), hashes := np.empty(len(table), np.uint64))
    return hashes


def place_rows(slots: Array, table: Array, hashes: Array) -> Array:
    """Enter the rows in `slots`, and return where each one's first copy stands."""
    _place_rows(slots, np.ascontiguousarray(table), hashes, first := np.empty(len(table), np.int32))
    return first


def find_rows(slots: Array, table: Array, rows: Array, hashes: Array) -> Array:
    """Where each row stands in the table that `slots` indexes, or NOWHERE."""
    _find_rows(slots, *map(np.ascontiguousarray, (table, rows, hashes)), found := np.empty(len(rows), np.int64))
    return found
