"""Gives exactly the sums of `scoring.sweep`, sooner, for hyperplanes over many columns.

A dot product that long fills the registers by itself, so each row follows its own path. That adds the columns in
another order than a sweep does. Where it could change the row's side, they are added again in the sweep's order.
"""

import math

import numpy as np

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled.kernels import BARE, bare, kernel
from outwood.outliers.algorithms.compiled.simd import aligned, multiply_add_one
from outwood.outliers.algorithms.forests.scoring_by_levels import LEAST_NORM
from outwood.outliers.algorithms.forests.trees import LEAF, Trees, placed

# A block of rows pays for spreading a tree's weights over the columns.
BLOCK = 512
EPSILON = 2.0**-23


def room_for_paths(trees: Trees, width: int) -> tuple[Array, ...]:
    """For a block's rows and a tree's hyperplanes, and for the norms of each."""
    counts = BLOCK, int(trees.sizes.max())
    return *(aligned(count * width, np.float32).reshape(count, width) for count in counts), *map(np.empty, counts)


@bare(fastmath={"reassoc", "contract"})
def _dot(a: Array, b: Array) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@bare(fastmath={"reassoc", "contract"})
def _norm(values: Array) -> float:
    squares = 0.0
    for i in range(len(values)):
        squares += np.float64(values[i]) ** 2
    return math.sqrt(squares) + LEAST_NORM


@bare()
def _as_swept(point: Array, columns: Array, weights: Array) -> np.float32:
    value = np.float32(0)
    for term in range(len(columns)):
        value = multiply_add_one(point[np.uint64(columns[term])], weights[term], value)
    return value


@kernel(nogil=True, **BARE)
def follow(
    rows: Array, centre: Array, factor: Array, totals: Array, room: tuple[Array, ...], trees: Trees, in_order: bool
) -> None:
    """`in_order` says that each hyperplane has every column in its own place, and so needs no spreading."""
    (sizes, children, lengths, thresholds, columns, weights), (points, normals, norms, doubts) = trees, room
    width = rows.shape[1]
    for start in range(0, len(rows), BLOCK):
        count, root = min(BLOCK, len(rows) - start), 0
        for row in range(count):
            for column in range(width):
                points[row, column] = placed(rows[np.uint64(start + row), column], centre[column], factor[column])
            norms[row] = _norm(points[row])
        for size in sizes:
            for node in range(size):
                normal, own_columns, own_weights = normals[node], columns[root + node], weights[root + node]
                if not in_order:
                    for column in range(width):
                        normal[column] = 0
                    for term in range(len(own_columns)):
                        normal[np.uint64(own_columns[term])] += own_weights[term]
                doubts[node] = _norm(own_weights) * (width + 2) * EPSILON
            planes = weights[root:] if in_order else normals
            for row in range(count):
                node = root
                while True:
                    value = _dot(points[row], planes[node - root])
                    if abs(value - thresholds[node]) <= doubts[node - root] * norms[row]:
                        value = _as_swept(points[row], columns[node], weights[node])
                    side = int(value > thresholds[node])
                    if children[node, side] == LEAF:
                        break
                    node += children[node, side]
                totals[start + row] += lengths[node, side]
            root += size
