"""Exact nearest neighbours by a scan of every point, for tables in which a k-d tree prunes little.

Points are rounded to a grid, so that int16 can rule most of them out, at twice the rate of float32. Rounding moves a
point by a known most, and clipping to the grid only brings points closer, so that no near point is ruled out.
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
BULK, SPAN, BULK_ROWS = 0.99, 2, 1024
# Twice a coordinate fits in int16, and a squared distance in int32.
FARTHEST, LARGEST_SQUARE = 2**14 - 1, 2**31 - 1


class Grid(NamedTuple):
    points: Array
    ranks: Array
    centre: Array
    factor: float
    edge: int  # the largest coordinate
    tiles: Array  # (tiles, pairs + 1, LANES) int32: two coordinates in each, then the squared length


def on_grid(points: Array, ranks: Array) -> Grid:
    (count, width), probe = points.shape, scattered(points, BULK_ROWS)
    centre, pairs = np.median(probe, axis=0), (width + 1) // 2
    edge = min(FARTHEST, math.isqrt(LARGEST_SQUARE // (4 * width)))
    factor = edge / max(SPAN * float(np.quantile(np.abs(probe - centre), BULK, axis=0).max()), 1e-100)
    grid = Grid(points, ranks, centre, factor, edge, aligned(-(-count // LANES) * (pairs + 1) * LANES, np.int32))
    coordinates = np.zeros(2 * pairs, np.int16)
    _fill_tiles(grid, coordinates, coordinates.view(np.int32))
    return grid


def scan(queries: Array, skip: Array, order: Array, near: Array, squares: Array, homes: Array, grid: Grid) -> int:
    """Fill in `near` and `squares` for the queries in `order`, and count the points that it measured in vain."""
    coordinates = np.zeros((BLOCK, len(grid.centre) + len(grid.centre) % 2), np.int16)
    room = coordinates, coordinates.view(np.int32), *(aligned(size, np.int32) for size in (BLOCK, BLOCK, LANES))
    return _scan(queries, skip, order, near, squares, homes, grid, *room)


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
def _limit(farthest: float, grid: Grid) -> int:
    """More than a squared distance of `farthest` can be on the grid."""
    return int(min((math.sqrt(farthest) * grid.factor + math.sqrt(len(grid.centre))) ** 2 + 2, LARGEST_SQUARE))


@kernel(nogil=True, **BARE)
def _scan(
    queries: Array, skip: Array, order: Array, near: Array, squares: Array, homes: Array, grid: Grid,
    coordinates: Array, paired: Array, own: Array, limits: Array, estimates: Array,
) -> int:  # fmt: skip
    points, ranks, tiles, last = grid.points, grid.ranks, grid.tiles, near.shape[1] - 1
    pairs, count, wasted = paired.shape[1], -(-len(points) // LANES), 0
    reach = 1
    while reach < count:
        reach *= 2
    for first in range(0, len(order), BLOCK):
        block = order[first : first + BLOCK]
        for i in range(len(block)):
            own[i], limits[i] = _round(queries[block[i]], grid, -2, coordinates[i]), LARGEST_SQUARE
        home = homes[block[len(block) // 2]] // LANES
        for turn in range(reach):
            # The points are in the tree's order, so that this meets the nearer ones first.
            tile = home ^ turn
            if tile >= count:
                continue
            at = tile * (pairs + 1) * LANES
            for i in range(len(block)):
                estimate = simd.add(load(tiles, at + pairs * LANES), splat(own[i]))
                for pair in range(pairs):
                    product = simd.multiply_pairs(load(tiles, at + pair * LANES), splat(paired[i, np.uint64(pair)]))
                    estimate = simd.add(estimate, product)
                if not simd.any_at_most(estimate, splat(limits[i])):
                    continue
                simd.store(estimates, 0, estimate)
                query = block[i]
                for part in range(0, LANES, REGISTER):
                    if not simd.count_below(estimates, part, limits[i]):
                        continue
                    for point in range(tile * LANES + part, min(tile * LANES + part + REGISTER, len(points))):
                        if estimates[np.uint64(point - tile * LANES)] < limits[i] and point != skip[query]:
                            before = squares[query, last]
                            offer(queries, query, points, point, ranks, near, squares)
                            wasted += squares[query, last] == before < np.inf
                            limits[i] = _limit(squares[query, last], grid)
    return wasted
