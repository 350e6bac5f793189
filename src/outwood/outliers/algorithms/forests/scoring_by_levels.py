"""Gives exactly the sums of `scoring.sweep`, sooner, for trees that cut with hyperplanes.

Each row meets only the hyperplanes on its path, and picks their weights out of a register. That adds the columns in
another order than a sweep does. Where it could change a row's side, the tile is swept.
"""

import math
from typing import NamedTuple

import numpy as np

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled import simd
from outwood.outliers.algorithms.compiled.kernels import BARE, bare, kernel
from outwood.outliers.algorithms.compiled.simd import (
    LANES,
    REGISTER,
    aligned,
    choose,
    load,
    multiply_add,
    splat,
)
from outwood.outliers.algorithms.forests.scoring import fill_tiles, sweep_tree
from outwood.outliers.algorithms.forests.trees import LEAF, Trees

# A step costs this many times what one node over every column does.
STEP_COST = 2.5
# On average, since a tree's first levels leave most slots empty.
MOST_NODES_A_STEP = 7.5
# With larger weights a projection could overflow in one order of adding, and not in another.
LARGEST_WEIGHT = 100
# Covers what underflow can take from a projection.
LEAST_NORM = 1e-25


class Steps(NamedTuple):
    """Trees level by level, in steps of as many nodes as a register holds.

    A row's place is its node's slot, counted from its tree's first step, or else the bits of its leaf's length.
    """

    step_ends: Array  # (trees,)
    normals: Array  # (steps, width, slots)
    limits: Array  # (steps, slots)
    onward: Array  # (steps, 2, slots) the places on each side
    doubts: Array  # (steps,) times a row's norm, the most that the order of adding can change a projection


def can_reorder(trees: Trees) -> bool:
    return bool(max(trees.weights.max(), -trees.weights.min()) <= LARGEST_WEIGHT)


def steps_gain(trees: Trees, width: int, steps: float, cost: float = STEP_COST) -> bool:
    return cost * steps * width <= trees.columns.size


def in_steps(trees: Trees, width: int, cost: float = STEP_COST) -> Steps | None:
    """None where steps of this cost would not gain, or not be exact."""
    nodes, slots, is_leaf = len(trees.columns), REGISTER, trees.children == LEAF
    if not (steps_gain(trees, width, nodes / MOST_NODES_A_STEP, cost) and can_reorder(trees)):
        return None
    if trees.lengths[is_leaf].min() < 1:
        return None
    tree, child = np.repeat(np.arange(len(trees.sizes)), trees.sizes), np.arange(nodes)[:, None] + trees.children
    place, taken = np.empty(nodes, np.int64), np.zeros(len(trees.sizes), np.int64)
    level = trees.sizes.cumsum() - trees.sizes
    while len(level):
        counts = np.bincount(tree[level], minlength=len(taken))
        place[level] = (taken * slots - counts.cumsum() + counts)[tree[level]] + np.arange(len(level))
        taken += -(-counts // slots)
        level = child[level][~is_leaf[level]]
    steps = int(taken.sum())
    if not steps_gain(trees, width, steps, cost):
        return None
    step, slot = (taken.cumsum() - taken)[tree] + place // slots, place % slots
    normals, limits = aligned(steps * width * slots, np.float32), aligned(steps * slots, np.float32)
    np.add.at(normals, ((step[:, None] * width + trees.columns) * slots + slot[:, None]).ravel(), trees.weights.ravel())
    limits[step * slots + slot] = trees.thresholds
    onward, doubts = aligned(steps * 2 * slots, np.int32), np.zeros(steps, np.float32)
    onward.reshape(steps, 2, slots)[step, :, slot] = np.where(is_leaf, trees.lengths.view(np.int32), place[child])
    np.maximum.at(doubts, step, np.linalg.norm(trees.weights, axis=1) * (width + 2) * np.finfo(np.float32).eps)
    return Steps(taken.cumsum(), normals, limits, onward, doubts)


@bare()
def _measure(tiles: Array, width: int, norms: Array) -> None:
    for row in range(len(norms)):
        squares, at = 0.0, row // LANES * LANES * width + row % LANES
        for column in range(width):
            squares += np.float64(tiles[at + column * LANES]) ** 2
        norms[row] = math.sqrt(squares) + LEAST_NORM


@kernel(nogil=True, **BARE)
def descend(
    rows: Array, centre: Array, factor: Array, totals: Array, tiles: Array, waiting: Array, flat: Trees, terms: int,
    norms: Array, layout: Steps,
) -> None:  # fmt: skip
    step_ends, normals, limits, onward, doubts = layout
    width, zero = rows.shape[1], splat(np.float32(0))
    for start in range(0, len(rows), len(norms)):
        count = min(len(norms), len(rows) - start)
        fill_tiles(rows[start : start + count], centre, factor, tiles)
        _measure(tiles, width, norms)
        root = begin = 0
        for tree in range(len(flat.sizes)):
            for first in range(0, count, LANES):
                tile, place, doubtful = first * width, splat(np.int32(0)), False
                for step in range(begin, step_ends[tree]):
                    value, last = zero, splat(np.int32((step - begin + 1) * REGISTER - 1))
                    for column in range(width):
                        weight = simd.pick(normals, (step * width + column) * REGISTER, place)
                        value = multiply_add(load(tiles, tile + column * LANES), weight, value)
                    limit = simd.pick(limits, step * REGISTER, place)
                    gap = choose(place, last, simd.distance(value, limit), splat(np.float32(np.inf)))
                    doubtful |= simd.any_at_most(gap, multiply_add(load(norms, first), splat(doubts[step]), zero))
                    left = simd.pick(onward, 2 * step * REGISTER, place)
                    right = simd.pick(onward, (2 * step + 1) * REGISTER, place)
                    place = choose(place, last, choose(value, limit, left, right), place)
                length = simd.as_floats(place)
                if doubtful:
                    length = sweep_tree(tiles, tile, LANES, waiting, flat, root, flat.sizes[tree], terms)
                simd.accumulate(totals, start + first, length)
            root, begin = root + flat.sizes[tree], step_ends[tree]
