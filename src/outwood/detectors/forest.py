"""The isolation forest (Liu, Ting and Zhou, 2008) and its extension (Hariri and others, 2021).

Scores run from 0 to 1: near 1 is anomalous, under 0.5 ordinary. A forest isolates what is rare, so
it misses anomalies that are the densest cluster.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from outwood.detectors import growing, scoring
from outwood.detectors.threads import in_spans
from outwood.detectors.trees import Array, Trees
from outwood.errors import InputError

# Below these, starting a thread costs more than it saves.
TREES_PER_SPAN = 25
ROWS_PER_SPAN = 2048
# Enough rows to place a column's median, and to see whether float32 can tell its values apart.
PROBE_ROWS = 512

Level = int | Literal["classic", "full"]


@dataclass(frozen=True)
class FittedForest:
    trees: Trees
    centre: Array
    factor: Array
    sample: int
    threads: int | None = None

    def score(self, rows: Array) -> Array:
        """Each row's anomaly score. It does not depend on the other rows."""
        rows = np.ascontiguousarray(rows, np.float64)
        if rows.ndim != 2 or rows.shape[1] != len(self.centre):
            raise InputError(f"The forest was fitted on {len(self.centre)} columns, not on shape {rows.shape}.")
        scores = np.full(len(rows), 0.5)
        if self.sample == 1:
            return scores
        # Rounded as the leaves are, so that constant data scores exactly one half.
        ordinary = len(self.trees.sizes) * float(np.float32(growing.expected_length(self.sample)))

        def score_span(start: int, stop: int) -> None:
            span = scores[start:stop]
            scoring.sweep(rows[start:stop], self.centre, self.factor, span, *self.trees)
            np.exp2(np.divide(span, -ordinary, out=span), out=span)

        in_spans(score_span, len(rows), ROWS_PER_SPAN, self.threads)
        return scores


@dataclass(frozen=True)
class Forest:
    """`level` is "classic", or the extension level: a cut uses `level + 1` columns, "full" all.

    `scale` brings the columns to one spread. Without it, hyperplanes follow the widest column.
    """

    trees: int = 100
    sample: int = 256
    level: Level = "full"
    scale: bool = True
    seed: int = 0
    threads: int | None = None

    def fit(self, rows: Array) -> FittedForest:
        rows = np.ascontiguousarray(rows, np.float64)
        width = rows.shape[1]
        terms = 1 if self.level == "classic" else width if self.level == "full" else self.level + 1
        if not 1 <= terms <= width:
            raise InputError(f"The extension level must be from 0 to {width - 1} for {width} columns.")
        sample = min(self.sample, len(rows))
        centre, factor, precision = _placement(rows, each_column=self.scale or terms == 1)
        seeds = np.random.SeedSequence(self.seed).generate_state(self.trees, np.uint64)

        def grow_span(start: int, stop: int) -> Trees:
            # Zeroed pages cost nothing until a node is written to them.
            room = (stop - start) << (sample - 1).bit_length()
            trees = Trees(
                sizes=np.zeros(stop - start, np.int32),
                children=np.zeros((room, 2), np.int32),
                lengths=np.zeros((room, 2), np.float32),
                thresholds=np.zeros(room, precision),
                columns=np.zeros((room, terms), np.int32),
                weights=np.zeros((room, terms), precision),
            )
            drawn = np.empty((sample, width), precision)
            growing.grow(rows, centre, factor, seeds[start:stop], drawn, self.level == "classic", *trees)
            used: list[Array] = [part[: trees.sizes.sum()] for part in trees[1:]]
            return Trees(trees.sizes, *used)

        spans = in_spans(grow_span, self.trees, TREES_PER_SPAN, self.threads)
        trees = Trees(*map(np.concatenate, zip(*spans, strict=True)))
        return FittedForest(trees, centre, factor, sample, self.threads)


def load_kernels() -> None:
    """Takes half a second from the cache, and several the first time. Call it while waiting on other work."""
    rows = np.eye(2)
    Forest(trees=1).fit(rows).score(rows)


def _placement(rows: Array, each_column: bool) -> tuple[Array, Array, type[np.floating]]:
    """The centre and factor that bring rows near the origin, and the precision that they need there."""
    probe = np.sort(rows[:: max(1, len(rows) // PROBE_ROWS)], axis=0)
    centre = probe[len(probe) // 2]
    spread = rows.std(axis=0)
    if not each_column:
        spread = np.full_like(spread, spread.max())
    factor = 1 / np.where(spread > 0, spread, 1)
    narrowed = ((probe - centre) * factor).astype(np.float32)
    distinct, kept = (np.count_nonzero(np.diff(values, axis=0), axis=0) for values in (probe, narrowed))
    return centre, factor, np.float32 if (kept >= 0.99 * distinct).all() else np.float64
