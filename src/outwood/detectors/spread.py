"""How widely each column varies, and a few rows that show it."""

import numpy as np

from outwood.detectors.base import Array

GOLDEN = (5**0.5 - 1) / 2


def scattered(rows: Array, count: int) -> Array:
    """Up to `count` rows from all over the table. Golden-ratio steps fall in with no period in it."""
    return rows if len(rows) <= count else rows[(np.arange(count) * GOLDEN % 1 * len(rows)).astype(np.intp)]


def spreads(rows: Array, weights: Array | None = None, constant: float = 1.0) -> Array:
    """Standard deviations that neither overflow nor drown in a large offset."""
    offsets = rows / 2 - rows[0] / 2
    extent = np.abs(offsets).max(axis=0)
    varies = extent > np.finfo(np.float64).tiny
    offsets /= np.where(varies, extent, 1)
    offsets -= np.average(offsets, axis=0, weights=weights)
    return np.where(varies, np.sqrt(np.average(offsets**2, axis=0, weights=weights)) * 2 * extent, constant)
