"""Exact nearest neighbours by a scan of every point, for tables in which a k-d tree prunes little.

Points are rounded to a grid, where int16 draws up each query's shortlist at twice the rate of float32. Only the
shortlist is measured in float64. Rounding moves a point by a known most, and clipping to the grid only brings points
closer, so the distances found then tell whether a nearer point could have been left out.
"""

import math
from typing import NamedTuple

import numpy as np

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled import simd
from outwood.outliers.algorithms.compiled.kernels import BARE, bare, kernel
from outwood.outliers.algorithms.compiled.simd import LANES, REGISTER, aligned, load, splat
from outwood.outliers.algorithms.features.scaling import scattered
from outwood.outliers.algorithms.neighbours.nearest_so_far import offer

# Queries scan together, so that a tile is fetched once for all of them.
BLOCK = 128
# The grid spans this many times the bulk of the widest column, so that a few far rows do not make it coarse.
BULK, SPAN, BULK_ROWS = 0.99, 2, 512
# Twice a coordinate fits in int16, and a squared distance in int32.
FARTHEST, LARGEST_SQUARE = 2**14 - 1, 2**31 - 1
# A shortlist holds twice the neighbours and this many more, for ties and near ties.
SPARE, POINT_BITS = 64, 32


class Grid(NamedTuple):
    points: Array
    ranks: Array
    centre: Array
    factor: float
    edge: int  # the largest coordinate
    tiles: Array  # (tiles, pairs + 1, LANES) int32: two coordinates in each, then the squared length


class Room(NamedTuple):
    """For a block of queries."""

    coordinates: Array  # times minus two
    paired: Array  # the same, as int32
    own: Array  # squared lengths
    limits: Array  # every point whose square on the grid is less is listed
    held: Array
    listed: Array  # in order, each a square above `POINT_BITS`, and a point below
    estimates: Array  # one query's squares in one tile


def on_grid(points: Array, ranks: Array) -> Grid:
    (count, width), probe = points.shape, scattered(points, BULK_ROWS)
    centre, pairs = np.median(probe, axis=0), (width + 1) // 2
    edge = min(FARTHEST, math.isqrt(LARGEST_SQUARE // (4 * width)))
    factor = edge / max(SPAN * float(np.quantile(np.abs(probe - centre), BULK, axis=0).max()), 1e-100)
    grid = Grid(points, ranks, centre, factor, edge, aligned(-(-count // LANES) * (pairs + 1) * LANES, np.int32))
    coordinates = np.zeros(2 * pairs, np.int16)
    _fill_tiles(grid, coordinates, coordinates.view(np.int32))
    return grid


def scan(queries: Array, skip: Array, order: Array, near: Array, squares: Array, homes: Array, grid: Grid) -> Array:
    """Fill in `near` and `squares` for the queries in `order`. Gives those for which the grid is too coarse."""
    k, sure = near.shape[1], np.empty(len(order), bool)
    coordinates = np.zeros((BLOCK, len(grid.centre) + len(grid.centre) % 2), np.int16)
    listed, estimates = np.empty((BLOCK, 2 * k + SPARE), np.int64), aligned(LANES, np.int32)
    own, limits, held = np.empty((3, BLOCK), np.int32)
    room = Room(coordinates, coordinates.view(np.int32), own, limits, held, listed, estimates)
    for first in range(0, len(order), BLOCK):
        block = order[first : first + BLOCK]
        _shortlist(queries, skip, block, homes[block[len(block) // 2]], k, grid, room)
        _measure(queries, block, near, squares, grid, room, sure[first:])
    squares[order[~sure]] = np.inf
    return order[~sure]


@bare()
def _round(point: Array, grid: Grid, times: int, coordinates: Array) -> int:
    """Write the point's place on the grid, multiplied by `times`, and return its squared length."""
    square = 0
    for column in range(len(point)):
        place = int(np.rint(min(max((point[column] - grid.centre[column]) * grid.factor, -grid.edge), grid.edge)))
        coordinates[column] = times * place
        square += place * place
    return square


@kernel(nogil=True, **BARE)
def _fill_tiles(grid: Grid, coordinates: Array, paired: Array) -> None:
    pairs = len(paired)
    for point in range(len(grid.points)):
        at = point // LANES * (pairs + 1) * LANES + point % LANES
        grid.tiles[at + pairs * LANES] = _round(grid.points[point], grid, 1, coordinates)
        for pair in range(pairs):
            grid.tiles[at + pair * LANES] = paired[pair]


@bare(inline="always")
def _beyond(distance: float, roundings: int, grid: Grid) -> int:
    """A square that is larger than this distance's, however often it is rounded to or from the grid."""
    return int(min((distance + roundings * math.sqrt(len(grid.centre))) ** 2 + 2, LARGEST_SQUARE))


@bare(inline="always")
def _enlist(listed: Array, held: int, entry: int, k: int, limit: int, grid: Grid) -> tuple[int, int]:
    """Insert the entry in order. Gives how many are now held, and the square from which none is wanted."""
    while held and listed[held - 1] >> POINT_BITS >= limit:
        held -= 1
    place = np.uint64(held)
    while place and listed[place - np.uint64(1)] > entry:
        listed[place] = listed[place - np.uint64(1)]
        place -= np.uint64(1)
    listed[place], held = entry, held + 1
    if held >= k:
        limit = min(limit, _beyond(math.sqrt(listed[k - 1] >> POINT_BITS), 2, grid))
    return held, min(limit, listed[held - 1] >> POINT_BITS) if held == len(listed) else limit


@kernel(nogil=True, **BARE)
def _shortlist(queries: Array, skip: Array, block: Array, home: int, k: int, grid: Grid, room: Room) -> None:
    coordinates, paired, own, limits, held, listed, estimates = room
    pairs, count, reach = paired.shape[1], -(-len(grid.points) // LANES), 1
    while reach < count:
        reach *= 2
    for i in range(len(block)):
        own[i], limits[i], held[i] = _round(queries[block[i]], grid, -2, coordinates[i]), LARGEST_SQUARE, 0
    for turn in range(reach):
        # The points are in the tree's order, so that this meets the nearer ones first.
        tile = (home // LANES) ^ turn
        at = tile * (pairs + 1) * LANES
        for i in range(len(block) if tile < count else 0):
            estimate = simd.add(load(grid.tiles, at + pairs * LANES), splat(own[i]))
            for pair in range(pairs):
                product = simd.multiply_pairs(load(grid.tiles, at + pair * LANES), splat(paired[i, np.uint64(pair)]))
                estimate = simd.add(estimate, product)
            if not simd.any_at_most(estimate, splat(limits[i])):
                continue
            simd.store(estimates, 0, estimate)
            for part in range(0, LANES, REGISTER):
                for lane in range(part, part + REGISTER if simd.count_below(estimates, part, limits[i]) else 0):
                    point, square = tile * LANES + lane, np.int64(estimates[np.uint64(lane)])
                    if square < limits[i] and point < len(grid.points) and point != skip[block[i]]:
                        held[i], limits[i] = _enlist(
                            listed[i], held[i], square << POINT_BITS | point, k, limits[i], grid
                        )


@kernel(nogil=True, **BARE)
def _measure(queries: Array, block: Array, near: Array, squares: Array, grid: Grid, room: Room, sure: Array) -> None:
    for i in range(len(block)):
        wanted = LARGEST_SQUARE + 1
        for entry in room.listed[i, : room.held[i]]:
            if entry >> POINT_BITS < wanted:
                offer(queries, block[i], grid.points, entry % 2**POINT_BITS, grid.ranks, near, squares)
                wanted = _beyond(math.sqrt(squares[block[i], -1]) * grid.factor, 1, grid)
        sure[i] = wanted <= room.limits[i]
