"""How a forest's trees lie in memory."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled.kernels import bare

MOST_LEVELS = 64
# Columns in a hyperplane.
FEWEST_DENSE = 128

LEAF = 0
"""In `children`: that side ends here. No child is ever zero nodes away."""


class Trees(NamedTuple):
    """Every tree's splits in pre-order, one tree after another. Leaves take no node of their own.

    A row goes left when its projection is at most the threshold. With one column a node, the
    projection is that column's value and the weight is unused.
    """

    sizes: Array  # (trees,) int32, nodes in each
    children: Array  # (nodes, 2) int32, how many nodes further on each child lies, or LEAF
    lengths: Array  # (nodes, 2) float32, the path length on a side that is a leaf
    thresholds: Array  # (nodes,)
    columns: Array  # (nodes, level + 1) int32
    weights: Array  # (nodes, level + 1)

    def flat(self) -> "Trees":
        """With one dimension to each array, as the vector loops take them."""
        return Trees(*(part.ravel() for part in self))


class Guide(NamedTuple):
    """Cuts where the two sides deviate least, on the best of `trials` hyperplanes.

    The sides' plain mean favours cutting a few rows off. Pooled by their sizes, it favours the gap between clusters.
    """

    trials: int
    pooled: bool


@bare(inline="always")
def placed(value: float, centre: float, factor: float) -> float:
    """As the trees see it. The limit keeps a value on the right side of every cut without overflow."""
    return min(max((value - centre) * factor, -1e30), 1e30)


def is_dense(terms: int, width: int, precision: DTypeLike) -> bool:
    """Whether hyperplanes are best met a whole row at a time."""
    return terms >= max(FEWEST_DENSE, width / 4) and precision == np.float32


@lru_cache(4)
def expected_lengths(most: int) -> Array:
    return np.array([expected_length(rows) for rows in range(most + 1)])


def expected_length(rows: int) -> float:
    """The mean path length in an unlimited tree of this many rows: `c(n)` in the papers."""
    if rows <= 2:
        return 1.0 if rows == 2 else 0.0
    return 2.0 * (math.log(rows - 1.0) + np.euler_gamma) - 2.0 * (rows - 1.0) / rows
