"""Detectors that measure how far a row lies from others. Unlike a forest's, their scores keep rising with distance."""

from dataclasses import dataclass

import numpy as np

from outwood.outliers.algorithms.base import Array, Fitted
from outwood.outliers.algorithms.compiled.kernels import kernel
from outwood.outliers.algorithms.compiled.simd import LANES, aligned, choose_below, load, multiply_add, splat, store
from outwood.outliers.algorithms.compiled.threads import in_pieces
from outwood.outliers.algorithms.features import duplicates
from outwood.outliers.algorithms.features.scaling import Standard
from outwood.outliers.algorithms.neighbours import kd_tree

SAMPLE_ROWS, MOST_KEPT, NEIGHBORS = 16, 8192, 50
ROWS_PER_SPAN = 1024
# Bounds the memory that neighbour lists take.
ROWS_AT_ONCE = 2**14
# This much of a tile stays in the first-level cache while a sample passes over it.
COLUMNS_AT_ONCE = 4096 // LANES


@dataclass(frozen=True)
class FittedSampled(Fitted):
    standard: Standard
    samples: Array  # (samples, rows in each, columns)
    threads: int | None = None

    def score(self, rows: Array) -> Array:
        return in_pieces(self._score, rows, ROWS_AT_ONCE, ROWS_PER_SPAN, self.threads)

    def _score(self, rows: Array) -> Array:
        points = self.standard(rows)
        if self.samples.dtype != np.float32 or self.samples.shape[2:] != points.shape[1:]:
            raise ValueError("The rows do not suit the samples.")
        return _mean_nearest(points, self.samples)


def sampled(
    rows: Array, standard: Standard, samples: int = 100, seed: int = 0, threads: int | None = 1
) -> FittedSampled:
    """The distance to the nearest of a few sampled rows, averaged over many samples (Pang, Ting and Albrecht, 2015).

    A small sample seldom holds an outlier, so a cluster of them cannot vouch for itself.
    """
    random = np.random.default_rng(seed)
    # In a small table, a row would too often be measured against itself.
    size = min(SAMPLE_ROWS, max(1, len(rows) // 8))
    chosen = np.concatenate([random.choice(len(rows), size, replace=False) for _ in range(samples)])
    return FittedSampled(standard, standard(rows[chosen]).astype(np.float32).reshape(samples, size, -1), threads)


@kernel(nogil=True, error_model="numpy")
def _mean_nearest(rows: Array, samples: Array) -> Array:
    width, scores = rows.shape[1], np.zeros(len(rows))
    tile, nearest, minus = aligned(width * LANES, np.float32), aligned(LANES, np.float32), splat(np.float32(-1))
    squares = aligned(samples.shape[1] * LANES, np.float32)
    for first in range(0, len(rows), LANES):
        count, own = min(LANES, len(rows) - first), scores[first:]
        for lane in range(count):
            for column in range(width):
                tile[column * LANES + lane] = rows[first + lane, column]
        for sample in range(len(samples)):
            for start in range(0, width, COLUMNS_AT_ONCE):
                for point in range(samples.shape[1]):
                    square = load(squares, point * LANES) if start else splat(np.float32(0))
                    for column in range(np.uint64(start), np.uint64(min(start + COLUMNS_AT_ONCE, width))):
                        # In this order the tile is read straight from memory, and AVX2's registers suffice.
                        gap = multiply_add(load(tile, column * LANES), minus, splat(samples[sample, point, column]))
                        square = multiply_add(gap, gap, square)
                    store(squares, point * LANES, square)
            least = splat(np.float32(np.inf))
            for point in range(samples.shape[1]):
                square = load(squares, point * LANES)
                least = choose_below(square, least, square, least)
            store(nearest, 0, least)
            for lane in range(count):
                own[lane] += np.sqrt(nearest[lane]) / len(samples)
    return scores


@dataclass(frozen=True)
class FittedKnn(Fitted):
    standard: Standard
    tree: kd_tree.Tree
    counts: Array
    k: int
    threads: int | None = None

    def score(self, rows: Array) -> Array:
        return in_pieces(self._score, rows, ROWS_AT_ONCE)

    def _score(self, rows: Array) -> Array:
        points, _, of = duplicates.distinct(self.standard(rows))
        skip, places = np.full(len(points), duplicates.NOWHERE), min(self.k + 1, len(self.counts))
        near, distances = kd_tree.nearest(self.tree, points, skip, places, self.threads)
        weights = self.counts[near]
        # A training row is not its own neighbour, though its copies are.
        weights[:, 0] -= distances[:, 0] == 0
        return (np.einsum("ij,ij->i", kd_tree.up_to(self.k, weights), distances) / self.k)[of]


def knn(rows: Array, standard: Standard, neighbors: int, seed: int, threads: int | None) -> FittedKnn:
    """The mean distance to the nearest training rows, of which it keeps a sample of at most `MOST_KEPT`."""
    if len(rows) > MOST_KEPT:
        rows = rows[np.random.default_rng(seed).choice(len(rows), MOST_KEPT, replace=False)]
    places, _, of = duplicates.distinct(standard(rows))
    tree, order = kd_tree.build(places, np.arange(len(places)))
    k = max(1, min(neighbors, len(rows) // 2))
    return FittedKnn(standard, tree, np.bincount(of)[order], k, threads)
