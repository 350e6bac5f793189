"""Compiled loops that grow isolation trees."""

import math

import numpy as np
from numba import njit

from outwood.detectors.base import Array
from outwood.detectors.trees import FARTHEST, LEAF


@njit(cache=True)
def expected_length(rows: int) -> float:
    """The mean path length in an unlimited tree of this many rows: `c(n)` in the papers."""
    if rows <= 2:
        return 1.0 if rows == 2 else 0.0
    return 2.0 * (math.log(rows - 1.0) + np.euler_gamma) - 2.0 * (rows - 1.0) / rows


@njit(cache=True)
def _uniform(state: Array) -> float:
    """SplitMix64. Each tree owns a stream, so threads cannot change a forest."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@njit(cache=True)
def _normal(state: Array) -> float:
    return math.sqrt(-2.0 * math.log(1.0 - _uniform(state))) * math.cos(2.0 * math.pi * _uniform(state))


@njit(cache=True)
def _draw_rows(state: Array, taken: Array, chosen: Array) -> None:
    """Floyd's sampling without replacement. `taken` is all False before and after."""
    for i in range(len(chosen)):
        last = len(taken) - len(chosen) + i
        row = int(_uniform(state) * (last + 1))
        chosen[i] = last if taken[row] else row
        taken[chosen[i]] = True
    for row in chosen:
        taken[row] = False


@njit(cache=True)
def _draw_column(state: Array, deck: Array, drawn: int) -> int:
    """A column that is not among the `drawn` already at the front of the deck."""
    pick = drawn + int(_uniform(state) * (len(deck) - drawn))
    deck[drawn], deck[pick] = deck[pick], deck[drawn]
    return deck[drawn]


@njit(cache=True)
def _extent(sample: Array, column: int, members: Array) -> tuple[float, float]:
    low = high = sample[members[0], column]
    for row in members:
        low, high = min(low, sample[row, column]), max(high, sample[row, column])
    return low, high


@njit(cache=True)
def _cut_one_column(
    state: Array, sample: Array, members: Array, deck: Array, classic: bool, projections: Array
) -> tuple[int, float]:
    """The column and threshold of an axis-parallel cut. Column -1 means that a classic tree stops."""
    for drawn in range(len(deck)):
        column = _draw_column(state, deck, drawn)
        low, high = _extent(sample, column, members)
        if low == high and classic:
            continue
        for row in members:
            projections[row] = sample[row, column]
        if low == high:
            # The sign of the normal decides on which side of the value new rows are cut off.
            return column, low if _uniform(state) < 0.5 else np.nextafter(low, sample.dtype.type(-np.inf))
        threshold = sample.dtype.type(low + _uniform(state) * (high - low))
        return column, threshold if threshold < high else low
    return -1, sample.dtype.type(0)


@njit(cache=True)
def _cut_by_plane(
    state: Array,
    sample: Array,
    members: Array,
    deck: Array,
    columns: Array,
    weights: Array,
    projections: Array,
) -> float:
    """Draw a hyperplane into `columns` and `weights`, and return its threshold."""
    threshold, magnitude, flat = 0.0, 0.0, True
    for row in members:
        projections[row] = 0.0
    for drawn in range(len(columns)):
        column = columns[drawn] = _draw_column(state, deck, drawn)
        weights[drawn] = _normal(state)
        weight = np.float64(weights[drawn])
        low, high = _extent(sample, column, members)
        threshold += weight * (low + _uniform(state) * (high - low))
        magnitude += abs(weight * low)
        flat &= low == high
        for row in members:
            projections[row] += weight * sample[row, column]
    # Rows that lie exactly on the plane must go left however the scoring kernel rounds.
    slack = len(columns) * np.finfo(sample.dtype).eps * magnitude if flat else 0.0
    return threshold + slack


@njit(cache=True)
def _partition(members: Array, projections: Array, threshold: float) -> int:
    """Move the rows that go left to the front, and count them."""
    left = 0
    for i in range(len(members)):
        row = members[i]
        members[i], members[left] = members[left], row
        left += projections[row] <= threshold
    return left


@njit(cache=True)
def _grow_tree(
    state: Array, sample: Array, classic: bool,
    children: Array, lengths: Array, thresholds: Array, columns: Array, weights: Array,
) -> int:  # fmt: skip
    """Write one tree at the front of the arrays, and return how many nodes it took."""
    height = math.ceil(math.log2(len(sample)))
    order, deck, projections = np.arange(len(sample)), np.arange(sample.shape[1]), np.empty(len(sample))
    nodes = 0
    waiting = [(0, len(sample), 0, 0, 0)]
    while waiting:
        start, stop, depth, parent, side = waiting.pop()
        members = order[start:stop]
        length = depth + expected_length(len(members))
        splits = len(members) > 1 and depth < height
        if splits and columns.shape[1] == 1:
            column, thresholds[nodes] = _cut_one_column(state, sample, members, deck, classic, projections)
            columns[nodes, 0] = max(column, 0)
            splits = column >= 0
        elif splits:
            thresholds[nodes] = _cut_by_plane(state, sample, members, deck, columns[nodes], weights[nodes], projections)
        left = _partition(members, projections, thresholds[nodes]) if splits else 0
        if splits and 2 * left == len(members) and (left == 1 or depth + 1 == height):
            # Two leaves of one length need no node to tell them apart.
            splits, length = False, depth + 1 + expected_length(left)
        if splits:
            children[parent, side] = nodes - parent
            waiting.append((start + left, stop, depth + 1, nodes, 1))
            waiting.append((start, start + left, depth + 1, nodes, 0))
            nodes += 1
        else:
            children[parent, side], lengths[parent, side] = LEAF, length
    if nodes == 0:
        children[0, 1], lengths[0, 1] = LEAF, lengths[0, 0]
    return max(nodes, 1)


@njit(cache=True, nogil=True)
def grow(
    rows: Array, centre: Array, factor: Array, seeds: Array, sample: Array, classic: bool,
    sizes: Array, children: Array, lengths: Array, thresholds: Array, columns: Array, weights: Array,
) -> None:  # fmt: skip
    """Grow a tree for each seed into the given `Trees`. `sample` is room for one tree's rows."""
    taken, chosen = np.zeros(len(rows), np.bool_), np.empty(len(sample), np.int64)
    at = 0
    for tree in range(len(seeds)):
        state = seeds[tree : tree + 1].copy()
        _draw_rows(state, taken, chosen)
        for i, row in enumerate(chosen):
            for column in range(rows.shape[1]):
                sample[i, column] = min(max((rows[row, column] - centre[column]) * factor[column], -FARTHEST), FARTHEST)
        sizes[tree] = _grow_tree(
            state, sample, classic, children[at:], lengths[at:], thresholds[at:], columns[at:], weights[at:]
        )
        at += sizes[tree]
