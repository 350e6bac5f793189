"""Exact nearest neighbours, by a k-d tree whose leaves are searched with vector instructions.

In few dimensions the tree prunes nearly everything. In many it prunes little, and `scanning` takes over
where a trial shows that it is the quicker. Float32 only rules points out, with a margin for
its rounding. The distances that are kept are computed in float64.
"""

from typing import NamedTuple

import numpy as np

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled.kernels import kernel
from outwood.outliers.algorithms.compiled.simd import (
    CAN_MULTIPLY_PAIRS,
    LANES,
    aligned,
    any_at_most,
    load,
    multiply_add,
    splat,
    store,
)
from outwood.outliers.algorithms.compiled.threads import in_spans
from outwood.outliers.algorithms.features.scaling import scattered
from outwood.outliers.algorithms.neighbours import scanning
from outwood.outliers.algorithms.neighbours.nearest_so_far import offer

# Queries walk the tree together, so that a leaf is fetched once for all of them.
BLOCK = 256
DEEPEST = 64
FLOAT32_STEP = 2.0**-23
# Covers what underflows in float32.
TINY = 1e-35
# A trial of both searches takes this many queries. Fewer queries, or fewer numbers in the tree, do not pay for it.
TRIAL_QUERIES, FEWEST_QUERIES, FEWEST_NUMBERS = 16, 1024, 2**16
# A visit to a leaf through the tree costs this many scans of one.
VISIT_COST = 3.5


class Tree(NamedTuple):
    """Node `i` has children `2i` and `2i + 1`. Nodes from `len(starts) - 1` on are the leaves."""

    points: Array  # (points, columns), leaf by leaf; no larger than about 1 apart
    ranks: Array  # (points,) of equally near points, the lower rank is nearer
    starts: Array  # (leaves + 1,) where each leaf's points begin
    boxes: Array  # (nodes, 2, columns) each node's lowest and highest corner
    tiles: Array  # (leaves, columns + 1, LANES) offsets from the leaf's middle, then their squared lengths


def build(points: Array, ranks: Array) -> tuple[Tree, Array]:
    """The tree, and the order in which it holds the points. They may come from a file."""
    shaped = points.ndim == 2 and points.size and ranks.shape == points.shape[:1]
    if not (shaped and points.dtype == np.float64 and ranks.dtype == np.int64 and np.isfinite(points).all()):
        raise ValueError("The places are misshapen.")
    leaves = 1 << ((len(points) - 1) // LANES).bit_length()
    order, starts = np.arange(len(points)), np.zeros(leaves + 1, np.int64)
    boxes = np.empty((2 * leaves, 2, points.shape[1]))
    _split(points, order, starts, boxes)
    ordered = points[order]
    tiles = aligned(leaves * (points.shape[1] + 1) * LANES, np.float32)
    _fill_tiles(ordered, starts, boxes, tiles)
    return Tree(ordered, ranks[order], starts, boxes, tiles), order


def nearest(tree: Tree, queries: Array, skip: Array, k: int, threads: int | None) -> tuple[Array, Array]:
    """Each query's `k` nearest points other than its `skip`, nearest first, and their distances."""
    if queries.shape[1:] != tree.points.shape[1:] or not 1 <= k <= len(tree.points):
        raise ValueError("The queries do not suit the tree.")
    homes = _home_leaves(queries, skip, tree.starts, tree.boxes)
    order, grid = np.argsort(homes, kind="stable"), _grid_if_quicker(tree, queries, skip, homes, k)
    near, squares = _none_near(len(queries), k)

    def search_span(start: int, stop: int) -> None:
        left = order[start:stop]
        if grid:
            left = scanning.scan(queries, skip, left, near, squares, homes, grid)
        _search(queries, skip, left, near, squares, tree)

    in_spans(search_span, len(order), BLOCK, threads)
    return near, np.sqrt(squares, out=squares)


def _none_near(count: int, k: int) -> tuple[Array, Array]:
    return np.zeros((count, k), np.int64), np.full((count, k), np.inf)


def _grid_if_quicker(tree: Tree, queries: Array, skip: Array, homes: Array, k: int) -> scanning.Grid | None:
    """Counts the work that each search does for a few queries. Both find the same neighbours."""
    if not CAN_MULTIPLY_PAIRS or len(queries) < FEWEST_QUERIES or tree.points.size < FEWEST_NUMBERS:
        return None
    chosen = scattered(np.arange(len(queries)), TRIAL_QUERIES)
    tried, each = (queries[chosen], skip[chosen]), np.arange(len(chosen))
    found = _none_near(len(chosen), k)
    by_tree = VISIT_COST * np.array([_search(*tried, one, *found, tree) for one in each[:, None]])
    scans = len(chosen) * len(tree.points) / LANES
    if by_tree.sum() < scans:
        return None
    grid = scanning.on_grid(tree.points, tree.ranks)
    left = scanning.scan(*tried, each, *_none_near(len(chosen), k), homes[chosen], grid)
    return grid if scans + by_tree[left].sum() < by_tree.sum() else None


def up_to(k: int, weights: Array) -> Array:
    """How many rows of each neighbour, nearest first, are among the `k` nearest rows."""
    return np.diff(np.minimum(weights.cumsum(axis=1), k), axis=1, prepend=0)


@kernel(nogil=True)
def _split(points: Array, order: Array, starts: Array, boxes: Array) -> None:
    leaves, width = len(starts) - 1, points.shape[1]
    spans = np.zeros((2 * leaves, 2), np.int64)
    spans[1, 1] = starts[leaves] = len(points)
    sums, squares = np.empty(width), np.empty(width)
    for node in range(1, 2 * leaves):
        start, stop = spans[node, 0], spans[node, 1]
        low, high = boxes[node, 0], boxes[node, 1]
        low[:], high[:], sums[:], squares[:] = np.inf, -np.inf, 0.0, 0.0
        for point in order[start:stop]:
            for column in range(width):
                value = points[point, column]
                low[column], high[column] = min(low[column], value), max(high[column], value)
                offset = value - points[order[start], column]
                sums[column] += offset
                squares[column] += offset * offset
        if node >= leaves:
            starts[node - leaves] = start
            continue
        # Leaves are filled to the brim, since a half-empty one costs as much to search as a full one.
        middle = min(stop, start + LANES * ((stop - start + 2 * LANES - 1) // (2 * LANES)))
        if middle < stop:
            _select(points, np.argmax(squares - sums * sums / (stop - start)), order[start:stop], middle - start)
        spans[2 * node, 0], spans[2 * node, 1] = start, middle
        spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop


@kernel()
def _select(points: Array, column: int, order: Array, place: int) -> None:
    """Hoare's selection: put the `place` points that are lowest in this column first."""
    values = np.empty(len(order))
    for i in range(len(order)):
        values[i] = points[order[i], column]
    low, high = 0, len(order) - 1
    while low < high:
        pivot, i, j = values[(low + high) // 2], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j], order[i], order[j] = values[j], values[i], order[j], order[i]
                i, j = i + 1, j - 1
        if j < place:
            low = i
        if place < i:
            high = j


@kernel(inline="always")
def _shrink(width: int) -> float:
    """Squared lengths are shrunk by more than float32 can err, so that no near point is ruled out."""
    return 1.0 - 2 * (width + 4) * FLOAT32_STEP


@kernel(nogil=True)
def _fill_tiles(points: Array, starts: Array, boxes: Array, tiles: Array) -> None:
    leaves, width = len(starts) - 1, points.shape[1]
    for leaf in range(leaves):
        at = leaf * (width + 1) * LANES
        for lane in range(starts[leaf + 1] - starts[leaf]):
            square = 0.0
            for column in range(width):
                middle = 0.5 * (boxes[leaves + leaf, 0, column] + boxes[leaves + leaf, 1, column])
                offset = points[starts[leaf] + lane, column] - middle
                tiles[at + column * LANES + lane] = offset
                square += offset * offset
            tiles[at + width * LANES + lane] = square * _shrink(width)


@kernel(fastmath={"reassoc", "nnan", "nsz"})
def _to_box(queries: Array, query: int, boxes: Array, node: int) -> float:
    square = 0.0
    for column in range(np.uint64(queries.shape[1])):
        value = queries[query, column]
        gap = max(max(boxes[node, 0, column] - value, value - boxes[node, 1, column]), 0.0)
        square += gap * gap
    # The sum's order is free, so its last digits are not to be trusted.
    return square * (1 - 1e-12)


@kernel(inline="always")
def _nearer_child(queries: Array, query: int, boxes: Array, node: int) -> int:
    return 2 * node + (_to_box(queries, query, boxes, 2 * node + 1) < _to_box(queries, query, boxes, 2 * node))


@kernel(nogil=True)
def _home_leaves(queries: Array, skip: Array, starts: Array, boxes: Array) -> Array:
    """A position in the tree for each query, so that near queries can be taken together."""
    leaves, homes = len(starts) - 1, skip.copy()
    for query in range(len(queries)):
        if skip[query] < 0:
            node = 1
            while node < leaves:
                node = _nearer_child(queries, query, boxes, node)
            homes[query] = starts[node - leaves]
    return homes


@kernel(nogil=True)
def _search(queries: Array, skip: Array, order: Array, near: Array, squares: Array, tree: Tree) -> int:
    """Fill in `near` and `squares` for the queries in `order`, and count their visits to leaves."""
    (points, ranks, starts, boxes, tiles), visits = tree, 0
    leaves, width, k = len(starts) - 1, points.shape[1], near.shape[1]
    active, counts = np.empty((DEEPEST, BLOCK), np.int64), np.empty(DEEPEST, np.int64)
    offsets, estimates, middle = np.empty(width, np.float32), aligned(LANES, np.float32), np.empty(width)
    for first in range(0, len(order), BLOCK):
        counts[0] = min(BLOCK, len(order) - first)
        for i in range(counts[0]):
            active[0, i] = order[first + i]
        waiting = [(1, 1)]
        while waiting:
            node, depth = waiting.pop()
            count = 0
            for query in active[depth - 1, : counts[depth - 1]]:
                active[depth, count] = query
                count += _to_box(queries, query, boxes, node) <= squares[query, k - 1]
            counts[depth] = count
            if count == 0:
                continue
            if node < leaves:
                nearer = _nearer_child(queries, active[depth, count // 2], boxes, node)
                for child in (nearer ^ 1, nearer):
                    if boxes[child, 0, 0] <= boxes[child, 1, 0]:
                        waiting.append((child, depth + 1))
                continue
            start, stop, at = starts[node - leaves], starts[node - leaves + 1], (node - leaves) * (width + 1) * LANES
            for column in range(width):
                middle[column] = 0.5 * (boxes[node, 0, column] + boxes[node, 1, column])
            visits += count
            for query in active[depth, :count]:
                own = _offsets(queries, query, middle, offsets) * _shrink(width)
                estimate = load(tiles, at + width * LANES)
                for column in range(width):
                    estimate = multiply_add(
                        load(tiles, at + column * LANES), splat(offsets[np.uint64(column)]), estimate
                    )
                limit = _limit(squares[query, k - 1], own)
                if not any_at_most(estimate, splat(limit)):
                    continue
                store(estimates, 0, estimate)
                for point in range(start, stop):
                    if estimates[np.uint64(point - start)] <= limit and point != skip[query]:
                        offer(queries, query, points, point, ranks, near, squares)
                        limit = _limit(squares[query, k - 1], own)
    return visits


@kernel(fastmath={"reassoc"})
def _offsets(queries: Array, query: int, middle: Array, offsets: Array) -> float:
    """Write minus twice the query's offset from a leaf's middle, and return its squared length."""
    square = 0.0
    for column in range(np.uint64(len(middle))):
        offset = queries[query, column] - middle[column]
        offsets[column] = -2.0 * offset
        square += offset * offset
    return square


@kernel(inline="always")
def _limit(farthest: float, own: float) -> np.float32:
    return np.float32(farthest * (1 + 4 * FLOAT32_STEP) - own + TINY)
