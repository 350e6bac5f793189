"""Gives exactly the sums of `scoring.sweep`, sooner, for trees that cut with hyperplanes, on AVX2.

Give each row a last column that is constant, and each hyperplane minus its threshold there. A row's side is then the
sign of the cosine between the two, which int16 can tell for all but the rows that lie very near. Rows go down level by
level, and those that met such a doubt in a tree are gathered and swept.
"""

import math
from typing import NamedTuple

import numpy as np

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled import simd
from outwood.outliers.algorithms.compiled.kernels import BARE, bare, kernel
from outwood.outliers.algorithms.compiled.simd import LANES, REGISTER, aligned, choose, load, pick_bytes, splat, store
from outwood.outliers.algorithms.forests.scoring import fill_tiles, sweep_tree
from outwood.outliers.algorithms.forests.scoring_by_levels import Steps
from outwood.outliers.algorithms.forests.trees import Trees

# Enough rows for those in doubt to fill a tile.
BLOCK = 4096
# What `STEP_COST` is in int16, and the share of rows in doubt that uses up the difference.
ANGLE_COST, MOST_DOUBTFUL = 0.8, 0.35
# A row's place is a slot, or `FIRST_LEAF` more than its leaf's place in `lengths`, or `IN_DOUBT`.
FIRST_LEAF, IN_DOUBT = 2**14, 2**15 - 1
# Below this, underflow could change a side in float32.
SHORTEST = 1e-15


class Angles(NamedTuple):
    """`Steps` in int16."""

    step_ends: Array  # (trees,)
    normals: Array  # (steps, width + 1, slots) each as long as `unit`, or zero to put every row in doubt
    onward: Array  # (steps, 2, slots)
    lengths: Array
    constant: float
    unit: float
    doubt: int  # the most that rounding can change a cosine


def in_angles(steps: Steps, width: int) -> Angles | None:
    """None where the places do not fit."""
    slots = np.diff(steps.step_ends, prepend=0).max() * REGISTER
    is_leaf = steps.onward >= slots
    lengths, leaves = np.unique(steps.onward[is_leaf], return_inverse=True)
    if max(slots, len(lengths) + 1, width) > FIRST_LEAF or not np.isfinite(steps.limits).all():
        return None
    onward = steps.onward.astype(np.int16)
    onward[is_leaf] = FIRST_LEAF + leaves
    weights = steps.normals.reshape(-1, width, REGISTER).astype(np.float64)
    limits, norms = steps.limits.reshape(-1, 1, REGISTER), np.linalg.norm(weights, axis=1, keepdims=True)
    # Any constant is exact. One near the planes' distance from the origin leaves the fewest rows in doubt.
    distances = np.abs(limits[norms > 0]) / norms[norms > 0]
    constant = max(3 * float(np.median(distances)) if len(distances) else 0, 1e-9)
    planes = np.concatenate([weights, limits / np.float64(-constant)], axis=1)
    norms = np.linalg.norm(planes, axis=1, keepdims=True)
    # Half for each product, the root for rounding both factors, and the rest for the sweep's own rounding.
    doubt = math.ceil((width + 1) / 2 + math.sqrt(width + 1) + (width + 2) / 128)
    unit = float(IN_DOUBT - doubt)
    normals = np.rint(planes * (unit / np.where(norms > SHORTEST, norms, np.inf))).astype(np.int16)
    return Angles(steps.step_ends, normals.ravel(), onward, lengths.view(np.float32), constant, unit, doubt)


def room_for_angles(width: int) -> tuple[Array, ...]:
    """For a block's values and directions, a tile's places, the rows in doubt, and their tile."""
    block = aligned(BLOCK * width, np.float32), aligned(BLOCK * (width + 1), np.int16)
    return *block, aligned(LANES, np.int16), aligned(BLOCK, np.int32), aligned(LANES * width, np.float32)


@bare()
def _fill_directions(tiles: Array, width: int, count: int, layout: Angles, directions: Array) -> None:
    for row in range(count):
        first, lane = row - row % LANES, row % LANES
        squares, at, to = layout.constant**2, first * width + lane, first * (width + 1) + lane
        for column in range(width):
            squares += np.float64(tiles[np.uint64(at + column * LANES)]) ** 2
        stretch = layout.unit / math.sqrt(squares)
        for column in range(width):
            directions[np.uint64(to + column * LANES)] = np.rint(tiles[np.uint64(at + column * LANES)] * stretch)
        directions[to + width * LANES] = np.rint(layout.constant * stretch)


@bare(inline="always")
def _descend(directions: Array, tile: int, columns: int, layout: Angles, begin: int, end: int, places: Array) -> None:
    place, right_above, left_up_to = splat(np.int16(0)), np.int16(layout.doubt), np.int16(-layout.doubt - 1)
    for step in range(begin, end):
        first = (step - begin) * REGISTER
        # Slot n of the step lies in the bytes 2n and 2n + 1.
        index = simd.multiply_add(place, splat(np.int16(0x202)), splat(np.int16(0x100 - first * 0x202)))
        cosine = splat(np.int16(0))
        for column in range(columns):
            weight = pick_bytes(layout.normals, (step * columns + column) * REGISTER, index)
            cosine = simd.add(cosine, simd.multiply_fractions(load(directions, tile + column * LANES), weight))
        left = pick_bytes(layout.onward, 2 * step * REGISTER, index)
        right = pick_bytes(layout.onward, (2 * step + 1) * REGISTER, index)
        onward = choose(cosine, splat(left_up_to), left, splat(np.int16(IN_DOUBT)))
        onward = choose(cosine, splat(right_above), onward, right)
        place = choose(place, splat(np.int16(first + REGISTER - 1)), onward, place)
    store(places, 0, place)


@kernel(nogil=True, **BARE)
def descend_by_angles(
    rows: Array, centre: Array, factor: Array, totals: Array, waiting: Array, flat: Trees, terms: int,
    room: tuple[Array, ...], layout: Angles,
) -> int:  # fmt: skip
    """How many rows it scored. It stops after a block in which too many were in doubt."""
    tiles, directions, places, doubted, gathered = room
    width = rows.shape[1]
    for start in range(0, len(rows), BLOCK):
        count = min(BLOCK, len(rows) - start)
        fill_tiles(rows[start : start + count], centre, factor, tiles)
        _fill_directions(tiles, width, count, layout, directions)
        root = begin = swept = 0
        for tree in range(len(flat.sizes)):
            held, end = 0, layout.step_ends[tree]
            for first in range(0, count, LANES):
                _descend(directions, first * (width + 1), width + 1, layout, begin, end, places)
                for lane in range(np.uint64(min(LANES, count - first))):
                    if places[lane] == IN_DOUBT:
                        doubted[held], held = first + np.int64(lane), held + 1
                    else:
                        totals[np.uint64(start + first) + lane] += layout.lengths[np.uint64(places[lane] - FIRST_LEAF)]
            for first in range(0, held, LANES):
                some = doubted[first : min(first + LANES, held)]
                for lane in range(len(some)):
                    at = some[lane] // LANES * LANES * width + some[lane] % LANES
                    for column in range(width):
                        gathered[np.uint64(column * LANES + lane)] = tiles[np.uint64(at + column * LANES)]
                store(waiting, 0, sweep_tree(gathered, 0, LANES, waiting, flat, root, flat.sizes[tree], terms))
                for lane in range(len(some)):
                    totals[start + some[lane]] += waiting[lane]
            root, begin, swept = root + flat.sizes[tree], end, swept + held
        if swept > MOST_DOUBTFUL * count * len(flat.sizes):
            return start + count
    return len(rows)
