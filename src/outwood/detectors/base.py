"""What every detector offers, and how scores become flags."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Tukey's fence, in interquartile ranges above the upper quartile.
FENCE = 1.5
# Of the fitted rows: the share that is flagged at most, and the share that is where they stand clear of the rest.
USUAL_SHARE, LARGEST_SHARE = 0.01, 0.1
# Rows stand clear if the gap below them is this share of the way from the median. The gap below the top n rows
# is about 1/n of it by chance, so a few rows need a wider one.
CLEAR, CHANCE = 0.1, 2.0
# Enough fitted rows to place their top hundredth.
CUT_ROWS = 2048


class Fitted(Protocol):
    @property
    def floor(self) -> float | None:
        """No lower score is an outlier's. None where only the fitted scores can tell."""

    def score(self, rows: Array) -> Array:
        """Higher is stranger. A row's score never depends on the rows that come with it."""


class Detector(Protocol):
    def fit(self, rows: Array) -> Fitted: ...


def fence(scores: Array) -> float:
    low, high = np.quantile(scores, [0.25, 0.75])
    return float(high + FENCE * (high - low))


def outlying_cut(scores: Array, floor: float | None = None) -> float:
    """The default threshold. No fixed score would do: what is ordinary shifts with the shape of the data."""
    falling, floor = np.sort(scores)[::-1], fence(scores) if floor is None else floor
    top = np.arange(1, int(LARGEST_SHARE * len(scores)) + 1)
    last, following = falling[top - 1], falling[top]
    clear = last - following > np.maximum(CLEAR, CHANCE / top) * (following - falling[len(scores) // 2])
    gaps = ((last + following) / 2)[clear & (last > floor)]
    cut = max(float(gaps.min(initial=np.quantile(scores, 1 - USUAL_SHARE))), floor)
    # Rows that tie with the cut must pass, however they are rounded.
    return cut + 1e-9 * abs(cut)


def cut_for_share(scores: Array, share: float) -> float:
    """The cut that flags about this share of the scores: those above it.

    Equal scores share one fate, whichever brings the count nearer. Never are all of them flagged.
    """
    cut = float(np.quantile(scores, 1 - share))
    above, with_ties = np.count_nonzero(scores > cut), np.count_nonzero(scores >= cut)
    wanted = share * len(scores)
    if above + 1 < with_ties < len(scores) and with_ties - wanted < wanted - above:
        return float((cut + scores[scores < cut].max()) / 2)
    return cut
