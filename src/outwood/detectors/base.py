"""What every detector offers, and how scores become flags."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Fitted(Protocol):
    @property
    def cut(self) -> float:
        """The score above which this detector, left to itself, calls a row an outlier."""

    def score(self, rows: Array) -> Array:
        """Higher is stranger. A row's score never depends on the rows that come with it."""


class Detector(Protocol):
    def fit(self, rows: Array) -> Fitted: ...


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
