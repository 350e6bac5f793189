"""Compiled loops that keep rows in a hash table."""

import numpy as np

from outwood.detectors.base import Array
from outwood.detectors.compiling import bare
from outwood.detectors.copies import NOWHERE


@bare()
def hash_rows(table: Array, hashes: Array) -> None:
    for row in range(len(table)):
        total = np.uint64(0)
        for column in range(table.shape[1]):
            # Adding zero turns -0.0 into 0.0. Each column is mixed alone, so that the loop vectorises.
            bits = np.float64(table[row, column] + 0.0).view(np.uint64) + np.uint64(column) * np.uint64(
                0x9E3779B97F4A7C15
            )
            bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
            bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
            total += bits ^ (bits >> np.uint64(32))
        hashes[row] = total


@bare(inline="always")
def _slot(slots: Array, table: Array, rows: Array, row: int, code: int) -> int:
    """The slot that holds this row's twin in `table`, or else the empty one where it would go."""
    slot = np.int64(code & np.uint64(len(slots) - 1))
    while slots[slot] != NOWHERE:
        differences = 0
        for column in range(table.shape[1]):
            differences += table[slots[slot], column] != rows[row, column]
        if differences == 0:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot  # type: ignore[return-value]


@bare()
def place_rows(slots: Array, table: Array, hashes: Array, first: Array) -> None:
    for row in range(len(table)):
        slot = _slot(slots, table, table, row, hashes[row])
        if slots[slot] == NOWHERE:
            slots[slot] = row
        first[row] = slots[slot]


@bare()
def find_rows(slots: Array, table: Array, rows: Array, hashes: Array, found: Array) -> None:
    for row in range(len(rows)):
        found[row] = slots[_slot(slots, table, rows, row, hashes[row])]
