"""Compiled loops that grow isolation trees."""

import numpy as np

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled.kernels import BARE, bare, kernel
from outwood.outliers.algorithms.compiled.simd import prefetch
from outwood.outliers.algorithms.forests.guided_cuts import cut_by_gain
from outwood.outliers.algorithms.forests.random_draws import FINITE, draw_column, draw_rows, draw_term, uniform
from outwood.outliers.algorithms.forests.trees import LEAF, Guide, Trees, placed

PREFETCH_ROWS, NUMBERS_A_LINE = 12, 8


@bare(fastmath=FINITE, forceinline=True)
def _cut_one_column(
    state: Array, sample: Array, members: Array, deck: Array, classic: int, projections: Array
) -> tuple[int, float]:
    """The column and threshold of an axis-parallel cut. A column past the last means that a classic tree stops."""
    for drawn in range(len(deck)):
        column = draw_column(state, deck, drawn)
        low = high = sample[members[0], column]
        for i in range(len(members)):
            projections[i] = value = sample[members[i], column]
            low, high = min(low, value), max(high, value)
        if low < high:
            threshold = sample.dtype.type(low + uniform(state) * (high - low))
            return column, threshold if threshold < high else low
        if not classic:
            # The sign of the normal decides on which side of the value new rows are cut off.
            return column, low if uniform(state) < 0.5 else np.nextafter(low, sample.dtype.type(-np.inf))
    return len(deck), sample.dtype.type(0)


@bare(fastmath=FINITE)
def _bound_rows(sample: Array, members: Array, lows: Array, highs: Array, plane: Array) -> None:
    for column in range(len(plane)):
        lows[column], highs[column], plane[column] = sample[members[0], column], sample[members[0], column], 0
    for member in members[1:]:
        for column in range(len(plane)):
            value = sample[member, column]
            lows[column], highs[column] = min(lows[column], value), max(highs[column], value)


@bare(fastmath={"reassoc", *FINITE})
def _project_rows(sample: Array, members: Array, plane: Array, projections: Array) -> None:
    for i in range(len(members)):
        total = 0.0
        for column in range(len(plane)):
            total += np.float64(plane[column]) * sample[members[i], column]
        projections[i] = total


@bare(fastmath=FINITE)
def _cut_by_plane(
    state: Array, sample: Array, members: Array, deck: Array, columns: Array, weights: Array, projections: Array,
    dense: Array | None, quantiles: Array | None,
) -> float:  # fmt: skip
    """Draw a hyperplane into `columns` and `weights`, and return its threshold.

    With `dense`, which is room for each column's bounds and weight, the sample is read along its rows.
    """
    threshold, magnitude, flat = 0.0, 0.0, True
    projections[: len(members)] = 0.0
    if dense is not None:
        _bound_rows(sample, members, dense[0], dense[1], dense[2])
    for drawn in range(len(columns)):
        column, weights[drawn], share = draw_term(state, deck, drawn, len(columns), quantiles)
        columns[drawn], weight = column, np.float64(weights[drawn])
        if dense is not None:
            low, high, dense[2, column] = dense[0, column], dense[1, column], weight
        else:
            low = high = sample[members[0], column]
            for i in range(len(members)):
                value = sample[members[i], column]
                low, high = min(low, value), max(high, value)
                projections[i] += weight * value
        threshold += weight * (low + share * (high - low))
        magnitude += abs(weight * low)
        flat &= low == high
    if dense is not None:
        _project_rows(sample, members, dense[2], projections)
    # Not `np.finfo`: a loop that calls it imports scipy.linalg whenever it is loaded from the cache.
    epsilon = np.nextafter(sample.dtype.type(1), sample.dtype.type(2)) - sample.dtype.type(1)
    # Rows that lie exactly on the plane must go left however the scoring kernel rounds.
    slack = len(columns) * epsilon * magnitude if flat else 0.0
    return threshold + slack


@bare(fastmath=FINITE, forceinline=True)
def _partition(members: Array, projections: Array, threshold: float, spare: Array) -> int:
    """Move the rows that go left to the front, without a branch, and count them."""
    left = right = np.uint64(0)
    for i in range(len(members)):
        members[left] = spare[right] = members[i]
        goes_left = np.uint64(projections[i] <= threshold)
        left, right = left + goes_left, right + np.uint64(1) - goes_left
    for i in range(right):
        members[left + i] = spare[i]
    return np.int64(left)  # type: ignore[return-value]


@bare(fastmath=FINITE)
def _grow_tree(
    state: Array, sample: Array, classic: int | None, dense: Array | None, quantiles: Array | None,
    guide: Guide | None, height: int, room: tuple[Array, ...], trees: Trees, root: int,
) -> int:  # fmt: skip
    """Write one tree from the node `root` on, and return how many nodes it took."""
    _, children, lengths, thresholds, columns, weights = trees
    order, spare, deck, projections, expected, waiting = room
    for i in range(len(order)):
        order[i] = i
    for i in range(len(deck)):
        deck[i] = i
    nodes, held = root, 0
    start, stop, depth, parent, side = 0, len(sample), 0, root, 0
    while True:
        members = order[start:stop]
        length = depth + expected[len(members)]
        splits = len(members) > 1 and depth < height
        # numba drops the branches that None rules out, so a forest compiles only its own way to cut.
        if guide is not None:
            if splits:
                thresholds[nodes] = cut_by_gain(
                    state, sample, members, deck, guide, columns[nodes], weights[nodes], projections
                )
        elif classic is not None:
            if splits:
                column, thresholds[nodes] = _cut_one_column(state, sample, members, deck, classic, projections)
                splits = column < len(deck)
                columns[nodes, 0] = column if splits else 0
        elif splits:
            thresholds[nodes] = _cut_by_plane(
                state, sample, members, deck, columns[nodes], weights[nodes], projections, dense, quantiles
            )
        left = _partition(members, projections, thresholds[nodes], spare) if splits else 0
        if guide is not None:
            # With no empty side, a tree of any height has fewer nodes than rows.
            splits = 0 < left < len(members)
        if splits and 2 * left == len(members) and (left == 1 or depth + 1 == height):
            # Two leaves of one length need no node to tell them apart.
            splits, length = False, depth + 1 + expected[left]
        if splits:
            children[parent, side] = nodes - parent
            waiting[held, 0], waiting[held, 1], waiting[held, 2], waiting[held, 3] = (
                start + left,
                stop,
                depth + 1,
                nodes,
            )
            stop, depth, parent, side = start + left, depth + 1, nodes, 0
            nodes, held = nodes + 1, held + 1
            continue
        children[parent, side], lengths[parent, side] = LEAF, length
        if held == 0:
            break
        held, side = held - 1, 1
        start, stop, depth, parent = waiting[held, 0], waiting[held, 1], waiting[held, 2], waiting[held, 3]
    if nodes == root:
        children[root, 1], lengths[root, 1] = LEAF, lengths[root, 0]
    return max(nodes - root, 1)


@bare(fastmath=FINITE)
def _place_sample(rows: Array, chosen: Array, centre: Array, factor: Array, sample: Array) -> None:
    width = rows.shape[1]
    for i in range(len(chosen)):
        # The rows lie anywhere in memory, and waiting for each in turn would take longer than the tree.
        soon = chosen[min(i + PREFETCH_ROWS, len(chosen) - 1)] * width
        for column in range(0, width + NUMBERS_A_LINE - 1, NUMBERS_A_LINE):
            prefetch(rows, soon + min(column, width - 1))
        row = np.uint64(chosen[i])
        for column in range(width):
            sample[i, column] = placed(rows[row, column], centre[column], factor[column])


def _grow(
    rows: Array, centre: Array, factor: Array, seeds: Array, classic: int | None, dense: Array | None,
    quantiles: Array | None, guide: Guide | None, height: int, sample: Array, taken: Array, chosen: Array,
    room: tuple[Array, ...], trees: Trees,
) -> None:  # fmt: skip
    """Grow a tree for each seed into `trees`. The seeds are used up. `classic` is None for hyperplanes."""
    root = 0
    for tree in range(len(seeds)):
        state = seeds[tree : tree + 1]
        draw_rows(state, taken, chosen)
        _place_sample(rows, chosen, centre, factor, sample)
        trees.sizes[tree] = _grow_tree(state, sample, classic, dense, quantiles, guide, height, room, trees, root)
        root += trees.sizes[tree]


# Guided cuts allocate.
grow, grow_guided = kernel(nogil=True, **BARE)(_grow), kernel(nogil=True)(_grow)
