"""A few labelled rows move the scores of rows like them.

As with verdicts on findings, nothing is refitted: likeness to what was marked raises or lowers a score. Here the
sizes of the moves come from a Gaussian process, which also learns which columns the labels care about.
"""

from dataclasses import dataclass

import numpy as np

from outwood.detectors.base import Array
from outwood.detectors.spread import Standard

MOST_LABELS = 2000
# How much of a label's pull may be left unmet, so that two like rows with opposite labels do no harm.
DOUBT = 0.05
# The weights of likeness in the whole row, in single columns, and of a trend along the columns.
WHOLE, SINGLE, TREND = 1.0, 0.5, 0.5
CELLS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Lessons:
    standard: Standard
    points: Array
    pulls: Array
    middle: float
    cut: float

    @staticmethod
    def learn(rows: Array, scores: Array, outlier: Array, reference: Array, middle: float, cut: float) -> "Lessons":
        """An ordinary row is drawn to `middle`, the median score, and an outlier as far beyond `cut`."""
        standard = Standard.learn(reference)
        points, levels = np.arcsinh(standard(rows)), _levels(scores, middle, cut)
        wanted = np.where(outlier, np.maximum(levels, HIGH), np.minimum(levels, 0)) - levels
        pulls = np.linalg.solve(_likeness(points, points) + DOUBT * np.eye(len(points)), wanted)
        return Lessons(standard, points, pulls, middle, cut)

    def __call__(self, rows: Array, scores: Array) -> Array:
        levels, step = _levels(scores, self.middle, self.cut), max(1, CELLS_AT_ONCE // len(self.points))
        for at in range(0, len(rows), step):
            levels[at : at + step] += (
                _likeness(np.arcsinh(self.standard(rows[at : at + step])), self.points) @ self.pulls
            )
        return self.middle + np.sinh(levels.clip(-50, 50)) * (self.cut - self.middle)


HIGH = float(np.arcsinh(3))


def _levels(scores: Array, middle: float, cut: float) -> Array:
    """Compressed, so that one far row does not set the size of every move."""
    return np.arcsinh((scores - middle) / (cut - middle))


def _likeness(rows: Array, points: Array) -> Array:
    width = rows.shape[1]
    squares, singles = np.zeros((2, len(rows), len(points)))
    for column in range(width):
        square = np.subtract.outer(rows[:, column], points[:, column]) ** 2
        squares += square
        singles += 1 / (1 + square)
    return WHOLE * np.exp(-squares / width * 2) + (SINGLE * singles + TREND * rows @ points.T) / width
