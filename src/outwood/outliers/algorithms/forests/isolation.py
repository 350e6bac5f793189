"""The isolation forest (Liu, Ting and Zhou, 2008) and its extension (Hariri and others, 2021).

Scores run from 0 to 1: near 1 is anomalous, under 0.5 ordinary. A forest isolates what is rare, so
it misses anomalies that are the densest cluster.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from outwood.errors import InputError
from outwood.outliers.algorithms.base import Array, Fitted
from outwood.outliers.algorithms.compiled.threads import in_pieces, in_spans
from outwood.outliers.algorithms.features.duplicates import distinct
from outwood.outliers.algorithms.features.scaling import SPREAD_ROWS, factors, scattered
from outwood.outliers.algorithms.forests.growing import grow, grow_guided
from outwood.outliers.algorithms.forests.path_lengths import PathLengths
from outwood.outliers.algorithms.forests.random_draws import MANY_TERMS, normal_quantiles
from outwood.outliers.algorithms.forests.trees import (
    MOST_LEVELS,
    Guide,
    Trees,
    expected_length,
    expected_lengths,
    is_dense,
)

# Below these, starting a thread costs more than it saves.
TREES_PER_SPAN = 50
ROWS_PER_SPAN, WIDE_ROWS_PER_SPAN = 2048, 512
ROWS_AT_ONCE = 2**15
# Enough rows to judge a column's median and spread, whether float32 can tell its values apart, and
# whether copies are common enough to be worth looking for.
PROBE_ROWS = 512
MOSTLY_DISTINCT = 0.9

Level = int | Literal["classic", "full"]


@dataclass(frozen=True)
class FittedForest(Fitted):
    trees: Trees
    centre: Array
    factor: Array
    sample: int
    threads: int | None = None

    @cached_property
    def _path_lengths(self) -> PathLengths:
        return PathLengths(self.trees, self.centre, self.factor)

    def __getstate__(self) -> dict[str, Any]:
        """Its layouts suit only this processor."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def score(self, rows: Array) -> Array:
        if rows.ndim != 2 or rows.shape[1] != len(self.centre):
            raise InputError(f"The forest was fitted on {len(self.centre)} columns, not on shape {rows.shape}.")
        if self.sample <= 1:
            return np.full(len(rows), 0.5)
        lengths = self._path_lengths.for_rows(len(rows))
        # Rounded as the leaves are, so that constant data scores exactly one half.
        ordinary = len(self.trees.sizes) * float(np.float32(expected_length(self.sample)))

        def score_piece(piece: Array) -> Array:
            piece, probe = np.ascontiguousarray(piece, np.float64), piece[:PROBE_ROWS]
            of: Array | slice = slice(None)
            if len(distinct(probe).rows) < MOSTLY_DISTINCT * len(probe):
                piece, _, of = distinct(piece)
            return np.exp2(-lengths(piece) / ordinary)[of]

        least = WIDE_ROWS_PER_SPAN if self.trees.columns.shape[1] >= MANY_TERMS else ROWS_PER_SPAN
        return in_pieces(score_piece, rows, ROWS_AT_ONCE, least, self.threads)


@dataclass(frozen=True)
class Forest:
    """`level` is "classic", or the extension level: a cut uses `level + 1` columns, "full" all.

    `scale` brings the columns to one spread. Without it, hyperplanes follow the widest column.
    With a `guide`, cuts are chosen and not drawn. With a pooled one, trees grow on until every row is alone.
    """

    trees: int = 100
    sample: int = 256
    level: Level = "full"
    scale: bool = True
    seed: int = 0
    threads: int | None = None
    guide: Guide | None = None

    def fit(self, rows: Array) -> FittedForest:
        rows = np.ascontiguousarray(rows, np.float64)
        width = rows.shape[1]
        terms = 1 if self.level == "classic" else width if self.level == "full" else self.level + 1
        if not 1 <= terms <= width:
            raise InputError(f"The extension level must be from 0 to {width - 1} for {width} columns.")
        sample = min(self.sample, len(rows))
        centre, factor, precision = _placement(rows, self.scale or terms == 1, terms > 1)
        seeds = np.random.SeedSequence(self.seed).generate_state(self.trees, np.uint64)

        height = (sample - 1).bit_length()
        classic = None if terms > 1 or self.guide else int(self.level == "classic")
        deepest = MOST_LEVELS - 2 if self.guide and self.guide.pooled else height
        expected, quantiles = expected_lengths(sample), normal_quantiles() if terms >= MANY_TERMS else None

        def grow_span(start: int, stop: int) -> Trees:
            # Zeroed pages cost nothing until a node is written to them.
            room = (stop - start) << height
            trees = Trees(
                sizes=np.zeros(stop - start, np.int32),
                children=np.zeros((room, 2), np.int32),
                lengths=np.zeros((room, 2), np.float32),
                thresholds=np.zeros(room, precision),
                columns=np.zeros((room, terms), np.int32),
                weights=np.zeros((room, terms), precision),
            )
            dense = np.empty((3, width), precision) if is_dense(terms, width, precision) and not self.guide else None
            given = (rows, centre, factor, seeds[start:stop], classic, dense, quantiles)
            drawing = (np.empty((sample, width), precision), np.zeros(len(rows), bool), np.empty(sample, np.int64))
            lists = (np.empty(size, np.uint32) for size in (sample, sample, width))
            cutting = (*lists, np.empty(sample), expected, np.empty((MOST_LEVELS, 4), np.int64))
            (grow_guided if self.guide else grow)(*given, self.guide, deepest, *drawing, cutting, trees)
            used: list[Array] = [part[: trees.sizes.sum()] for part in trees[1:]]
            return Trees(trees.sizes, *used)

        spans = in_spans(grow_span, self.trees, TREES_PER_SPAN, self.threads)
        trees = Trees(*map(np.concatenate, zip(*spans, strict=True)))
        return FittedForest(trees, centre, factor, sample, self.threads)


def sciforest(forest: Forest, rows: Array) -> FittedForest:
    """Liu, Ting and Zhou (2010), with their two columns a cut and ten trials."""
    return replace(forest, level=min(1, rows.shape[1] - 1), scale=True, guide=Guide(trials=10, pooled=False)).fit(rows)


def fair_cut(forest: Forest, rows: Array) -> FittedForest:
    """Cortes (2021)."""
    return replace(forest, level=min(1, rows.shape[1] - 1), scale=True, guide=Guide(trials=1, pooled=True)).fit(rows)


def _placement(rows: Array, level_columns: bool, planes: bool) -> tuple[Array, Array, type[np.floating]]:
    """The centre and factor that bring rows near the origin, and the precision that they need there."""
    probe = np.sort(np.asfortranarray(scattered(rows, PROBE_ROWS)), axis=0)
    centre = probe[len(probe) // 2].copy()
    factor = factors(rows, scattered(rows, SPREAD_ROWS) if planes else probe, level_columns)
    narrowed = ((probe - centre) * factor).astype(np.float32)
    values, kept = (np.count_nonzero(each[1:] != each[:-1], axis=0) for each in (probe, narrowed))
    return centre, factor, np.float32 if (kept >= 0.99 * values).all() else np.float64
