"""`scoring_by_ranks` for AVX2, which has few registers, is slow to pick float32 from a table, and quick to pick bytes.

One search ranks a value for a band of four groups of trees, and a table of cells tells it where to start. A path length
is a whole number of `GRAIN`, whose four digits to base 256 are picked and added up one by one.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled import simd
from outwood.outliers.algorithms.compiled.kernels import BARE, bare, kernel
from outwood.outliers.algorithms.compiled.simd import (
    BYTE_LANES,
    LANES,
    REGISTER,
    SHORT_TABLE,
    aligned,
    choose_below,
    load,
    pick_bytes,
    splat,
)
from outwood.outliers.algorithms.forests.scoring import fill_tiles
from outwood.outliers.algorithms.forests.scoring_by_ranks import BYTE, Bytes
from outwood.outliers.algorithms.forests.trees import LEAF, Trees

# Every float32 from 1 up is a multiple of this.
GRAIN, DIGITS = 2.0**-23, 4
# Several tiles, so that a column's tables stay in the first-level cache while it is ranked.
BLOCK = 4 * BYTE_LANES
BAND, SIGN, BRANCHES = 4, BYTE // 2, 4
# A search may read a register's worth past the last threshold.
EDGES = BAND * BYTE + REGISTER
# On each side of the centre, 128 cells for each of 16 doublings.
CELLS, CELL_BITS, LEAST_KNEE = 4096, 16, 1e-9


class Digits(NamedTuple):
    """A search is for one band and one column. Ranks are kept less 128, as signed bytes."""

    group_ends: Array  # (groups,) in trees
    knees: Array  # (searches,) see `_cell`
    starts: Array  # (searches, CELLS) how many edges lie in lower cells
    edges: Array  # (searches, EDGES) the thresholds in order, and then infinities
    ranks: Array  # (searches, EDGES) a byte for each group: the rank of a value with this many edges below it
    flat: Trees  # a threshold is the lowest rank that goes right, and a column is there once for each branch
    kinds: Array  # (trees,) how many lengths each has
    digits: Array  # (trees, DIGITS, SIGN) each less the one 16 places before it


@register_jitable
def _cell(value: Any, knee: Any) -> Any:
    """Never falls as the value rises. Cells are even up to the knee, and then widen, which suits heavy tails too."""
    bits = np.int32(np.float32(np.abs(value) + knee).view(np.int32) - np.float32(knee).view(np.int32))
    far = np.minimum(np.int32(bits >> CELL_BITS), np.int32(CELLS // 2 - 1))
    return CELLS // 2 + far * (1 - 2 * (value < 0))


def in_digits(layout: Bytes, width: int) -> Digits | None:
    """None where the lengths do not fit."""
    grains = layout.lengths.reshape(-1, BYTE)[:, :SIGN] / np.float64(GRAIN)
    if layout.kinds.max() > SIGN or not np.array_equal(grains, np.rint(grains.clip(0, BYTE**DIGITS - 1))):
        return None
    digits = grains.astype("<u4").view(np.uint8).reshape(len(grains), -1, SHORT_TABLE, DIGITS).transpose(0, 3, 1, 2)
    rises = np.diff(digits, axis=2, prepend=np.uint8(0)).ravel()
    flat = layout.flat._replace(
        thresholds=(layout.flat.thresholds + 1) ^ SIGN, columns=(layout.flat.columns * BYTE_LANES).repeat(BRANCHES)
    )
    return Digits(layout.group_ends, *_searches(layout.searches.reshape(-1, width, BYTE)), flat, layout.kinds, rises)


def _searches(thresholds: Array) -> tuple[Array, Array, Array, Array]:
    groups, width, _ = thresholds.shape
    edges = np.full((-(-groups // BAND), width, EDGES), np.inf, np.float32)
    for group in range(groups):
        edges[group // BAND, :, group % BAND * BYTE :][:, :BYTE] = thresholds[group]
    edges = edges.reshape(-1, EDGES)
    rises = np.uint32(1) << (edges.argsort() // BYTE * 8).astype(np.uint32)
    ranks = (rises.cumsum(axis=1, dtype=np.uint32) - rises) ^ np.uint32(0x80808080)
    edges.sort()
    low, high = (edges[np.arange(len(edges)), (edges < np.inf).sum(axis=1) * part // 4] for part in (1, 3))
    knees = ((np.abs(low) + np.abs(high)) / 4).clip(LEAST_KNEE, 1)
    cells = _cell(edges, knees[:, None]) + np.arange(len(edges))[:, None] * CELLS
    counts = np.bincount(cells.ravel(), minlength=len(edges) * CELLS).astype(np.uint16).reshape(-1, CELLS)
    return knees, (counts.cumsum(axis=1, dtype=np.uint16) - counts).ravel(), edges.ravel(), ranks.ravel()


def room_for_digits(width: int) -> tuple[Array, ...]:
    """For a block's values, their ranks in a band and in a group, and the sums of its digits."""
    cells = (aligned(BLOCK * width, kind) for kind in (np.float32, np.uint32, np.uint8))
    return *cells, aligned(BLOCK * DIGITS, np.uint16)


@bare()
def _rank(tiles: Array, width: int, band: int, layout: Digits, banded: Array) -> None:
    for column in range(width):
        search = band * width + column
        knee, starts = layout.knees[search], layout.starts[search * CELLS :]
        edges, ranks = layout.edges[search * EDGES :], layout.ranks[search * EDGES :]
        for first in range(0, BLOCK, LANES):
            values = tiles[first * width + column * LANES :]
            found = banded[(first // BYTE_LANES * width + column) * BYTE_LANES + first % BYTE_LANES :]
            for lane in range(LANES):
                found[lane] = _cell(values[lane], knee)
            for lane in range(LANES):
                edge, passed = np.int64(starts[found[lane]]), REGISTER
                while passed == REGISTER:
                    passed = simd.count_below(edges, edge, values[lane])
                    edge += passed
                found[lane] = ranks[np.uint64(edge)]


@bare(inline="always")
def _sweep_tree(ranked: Array, tile: int, waiting: Array, flat: Trees, root: int, size: int) -> Any:
    """`scoring.sweep_tree`, but each branch loads for itself. A load that they share leaves too few registers."""
    _, children, kinds, thresholds, columns, _ = flat
    top, kind = 0, splat(kinds[0])
    for node in range(root + size - 1, root - 1, -1):
        left, right, limit = np.uint64(2 * node), np.uint64(2 * node + 1), splat(thresholds[np.uint64(node)])
        if children[left] == LEAF:
            if children[right] == LEAF:
                simd.store(waiting, top, kind)
                top += BYTE_LANES
                rank = load(ranked, tile + columns[np.uint64(BRANCHES * node)])
                kind = choose_below(rank, limit, splat(kinds[left]), splat(kinds[right]))
            else:
                rank = load(ranked, tile + columns[np.uint64(BRANCHES * node + 1)])
                kind = choose_below(rank, limit, splat(kinds[left]), kind)
        elif children[right] == LEAF:
            rank = load(ranked, tile + columns[np.uint64(BRANCHES * node + 2)])
            kind = choose_below(rank, limit, kind, splat(kinds[right]))
        else:
            top -= BYTE_LANES
            rank = load(ranked, tile + columns[np.uint64(BRANCHES * node + 3)])
            kind = choose_below(rank, limit, kind, load(waiting, top))
    return kind


@bare()
def _sweep_group(
    ranked: Array, width: int, waiting: Array, layout: Digits, trees: range, root: int, sums: Array
) -> int:
    """Add up the digits of a block's lengths in these trees, of which there are too few to overflow a sum."""
    for tree in trees:
        for first in range(0, BLOCK, BYTE_LANES):
            simd.store(
                waiting, 0, _sweep_tree(ranked, first * width, waiting, layout.flat, root, layout.flat.sizes[tree])
            )
            for digit in range(DIGITS):
                table = (tree * DIGITS + digit) * SIGN
                found = pick_bytes(layout.digits, table, load(waiting, 0))
                for part in range(SHORT_TABLE, layout.kinds[tree], SHORT_TABLE):
                    index = simd.add(load(waiting, 0), splat(np.uint8(-part)))
                    found = simd.add(found, pick_bytes(layout.digits, table + part, index))
                simd.accumulate_bytes(sums, first * DIGITS + digit * BYTE_LANES, found)
        root += layout.flat.sizes[tree]
    return root


@bare()
def _carry(sums: Array, totals: Array) -> None:
    """Move the sums of digits into the totals."""
    for first in range(0, BLOCK, BYTE_LANES):
        for digit in range(DIGITS):
            own, tile, worth = sums[first * DIGITS + digit * BYTE_LANES :], totals[first:], GRAIN * (1 << 8 * digit)
            for pair in range(BYTE_LANES // 2):
                both, odd = own[pair], own[pair + BYTE_LANES // 2]
                tile[2 * pair] += worth * np.uint16(both - odd * BYTE)
                tile[2 * pair + 1] += worth * odd
    for i in range(len(sums)):
        sums[i] = 0


@kernel(nogil=True, **BARE)
def sweep_digits(
    rows: Array, centre: Array, factor: Array, totals: Array, waiting: Array, room: tuple[Array, ...], layout: Digits
) -> None:
    width, (tiles, banded, ranked, sums) = rows.shape[1], room
    for start in range(0, len(rows), BLOCK):
        fill_tiles(rows[start : start + BLOCK], centre, factor, tiles)
        begin = root = 0
        for group in range(len(layout.group_ends)):
            if group % BAND == 0:
                _rank(tiles, width, group // BAND, layout, banded)
            for i in range(len(ranked)):
                ranked[i] = banded[i] >> np.uint32(group % BAND * 8)
            root = _sweep_group(ranked, width, waiting, layout, range(begin, layout.group_ends[group]), root, sums)
            _carry(sums, totals[start:])
            begin = layout.group_ends[group]
