"""How much each column drove a row's score, for any detector.

A row is compared with an ordinary one. Its columns are switched in one at a time, in several orders,
and each is credited with the mean change that it makes: an estimate of its Shapley value. The credits
add up to the difference between the two rows' scores.
"""

from collections.abc import Callable

import numpy as np

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled.threads import in_pieces
from outwood.outliers.algorithms.features.scaling import spreads

# Each order is also run backwards, which makes the credit for any pair of columns exact.
ORDERS = 6
# An order's cost grows with the square of the width. Wide tables get fewer, with about this many columns in all.
MOST_SWITCHES, FEWEST_ORDERS = 1200, 2
CELLS_AT_ONCE = 2**22

Score = Callable[[Array], Array]


def attribute(score: Score, rows: Array, ordinary: Array) -> Array:
    """One credit for each cell of `rows`. `ordinary` holds a row to compare each with."""
    width = rows.shape[1]
    random = np.random.default_rng(0)
    orders = max(FEWEST_ORDERS, min(ORDERS, MOST_SWITCHES // width))
    turns = np.array([random.permutation(width) for _ in range(orders)])
    turns = np.vstack([turns, width - 1 - turns])
    switched = turns[:, None, :] < np.arange(width + 1)[:, None]
    credits = np.empty(rows.shape)
    step = max(1, CELLS_AT_ONCE // switched.size)
    for at in range(0, len(rows), step):
        blends = np.where(switched, rows[at : at + step, None, None], ordinary[at : at + step, None, None])
        changes = np.diff(score(blends.reshape(-1, width)).reshape(blends.shape[:3]))
        credits[at : at + step] = np.take_along_axis(changes, turns[None], axis=2).mean(axis=1)
    return credits


def nearest_ordinary(score: Score, rows: Array, reference: Array) -> Array:
    """For each row, the most similar among the lower-scoring half of the reference rows.

    The median row would not do: between two clusters, it is an outlier itself.
    """
    scores = score(reference)
    ordinary, scale = reference[scores <= np.median(scores)], spreads(reference)
    step = max(1, CELLS_AT_ONCE // ordinary.size)
    nearest = in_pieces(lambda part: np.abs((part[:, None] - ordinary) / scale).sum(axis=2).argmin(axis=1), rows, step)
    return ordinary[nearest.astype(np.intp)]
