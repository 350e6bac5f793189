"""Random draws for compiled loops."""

import math
from functools import cache

import numpy as np

from outwood.outliers.algorithms.base import Array
from outwood.outliers.algorithms.compiled.kernels import bare

# Growing meets no NaN.
FINITE = {"nnan", "nsz"}
# From this many columns, a hyperplane's weights are picked from a table of the normal's quantiles.
MANY_TERMS, QUANTILES = 128, 4096


@bare(fastmath=FINITE)
def _bits(state: Array) -> np.uint64:
    """SplitMix64. Each tree owns a stream, so threads cannot change a forest."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@bare(fastmath=FINITE)
def uniform(state: Array) -> float:
    return float(_bits(state) >> np.uint64(11)) * 2.0**-53


@bare(fastmath=FINITE)
def normal(state: Array) -> float:
    """Marsaglia's polar method, which needs no cosine."""
    while True:
        x, y = 2 * uniform(state) - 1, 2 * uniform(state) - 1
        square = x * x + y * y
        if 0 < square < 1:
            return x * math.sqrt(-2.0 * math.log(square) / square)


@bare(fastmath=FINITE)
def draw_rows(state: Array, taken: Array, chosen: Array) -> None:
    """Floyd's sampling without replacement. `taken` is all False before and after."""
    for i in range(len(chosen)):
        last = len(taken) - len(chosen) + i
        row = int(uniform(state) * (last + 1))
        chosen[i] = last if taken[row] else row
        taken[chosen[i]] = True
    for row in chosen:
        taken[row] = False


@bare(fastmath=FINITE)
def draw_column(state: Array, deck: Array, drawn: int) -> int:
    """A column that is not among the `drawn` already at the front of the deck."""
    pick = np.uint64(drawn + int(uniform(state) * (len(deck) - drawn)))
    deck[drawn], deck[pick] = deck[pick], deck[drawn]
    return deck[drawn]


@cache
def normal_quantiles() -> Array:
    from statistics import NormalDist

    return np.array([NormalDist().inv_cdf((place + 0.5) / QUANTILES) for place in range(QUANTILES)], np.float32)


@bare(fastmath=FINITE, forceinline=True)
def draw_term(state: Array, deck: Array, drawn: int, terms: int, quantiles: Array | None) -> tuple[int, float, float]:
    """A hyperplane's next column, its weight, and how far along that column's range the plane lies."""
    if quantiles is None:
        return draw_column(state, deck, drawn), normal(state), uniform(state)
    column, bits = deck[drawn] if terms == len(deck) else draw_column(state, deck, drawn), _bits(state)
    return column, np.float64(quantiles[bits % np.uint64(QUANTILES)]), np.int64(bits >> np.uint64(12)) * 2.0**-52
