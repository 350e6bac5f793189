"""Keeps each query's nearest points in order, by their exact distances."""

import numpy as np

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled.kernels import kernel


@kernel(inline="always")
def offer(queries: Array, query: int, points: Array, point: int, ranks: Array, near: Array, squares: Array) -> None:
    """Insert the point among the query's nearest, if it belongs there."""
    square = 0.0
    for column in range(np.uint64(points.shape[1])):
        square += (queries[query, column] - points[point, column]) ** 2
    place = near.shape[1]
    while place > 0 and (
        square < squares[query, place - 1]
        or (square == squares[query, place - 1] and ranks[point] < ranks[near[query, place - 1]])
    ):
        if place < near.shape[1]:
            near[query, place], squares[query, place] = near[query, place - 1], squares[query, place - 1]
        place -= 1
    if place < near.shape[1]:
        near[query, place], squares[query, place] = point, square
