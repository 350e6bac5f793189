"""Fits a model of a view on a bounded sample, and scores behaviours with it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outwood.detectors.attribution import attribute
from outwood.detectors.base import Fitted
from outwood.detectors.forest import Forest
from outwood.detectors.spec import Spec
from outwood.views.view import BaseView

FIT_ROWS = 8192
# Every fit includes this many behaviours with each feature at its usual value. Without them, the
# only host in a capture would be typical of it, whatever it did.
ORDINARY_ROWS = 64


@dataclass(frozen=True)
class Model:
    view: BaseView
    typical: dict[str, float]
    detector: Fitted

    def excess(self, behaviours: pl.DataFrame) -> np.ndarray:
        return _excess(self.view, self.typical, behaviours)

    def score(self, behaviours: pl.DataFrame) -> pl.Series:
        return pl.Series("score", self.detector.score(self.excess(behaviours)))

    def credits(self, excess: np.ndarray) -> np.ndarray:
        """How much each feature raised each behaviour's score above that of one with no excess."""
        return attribute(self.detector.score, excess, np.zeros_like(excess))


def fit_sample(view: BaseView, behaviours: pl.DataFrame) -> pl.DataFrame:
    """Chosen by a hash of the key, so that a sample of samples is a sample of the whole."""
    if "chance" not in behaviours:
        behaviours = behaviours.with_columns(chance=pl.struct(pl.col(view.key).cast(pl.String)).hash())
    chosen = behaviours["chance"].arg_sort().head(FIT_ROWS)
    return behaviours.select("chance", "weight", *(feature.name for feature in view.features))[chosen]


def fit(view: BaseView, sample: pl.DataFrame, spec: Spec, seed: int) -> Model:
    # A baseline from an earlier release may lack a feature. There it was never out of the ordinary.
    absent = {each.name: pl.lit(each.usual, pl.Float64) for each in view.features if each.name not in sample}
    sample = sample.with_columns(**absent)
    typical = {
        feature.name: float(np.median(np.r_[sample[feature.name].drop_nulls(), [feature.usual] * ORDINARY_ROWS]))
        if feature.compared and not feature.graded
        else feature.usual
        for feature in view.features
    }
    rows = np.vstack([_excess(view, typical, sample), np.zeros((ORDINARY_ROWS, len(view.features)), np.float32)])
    # Excess already has one scale, and on it a rare feature's small wobble stays small.
    return Model(
        view, typical, spec.build(Forest(view.trees, view.sample_size, scale=False, seed=seed), rows.shape[1]).fit(rows)
    )


def _excess(view: BaseView, typical: dict[str, float], behaviours: pl.DataFrame) -> np.ndarray:
    return behaviours.select(view.excess(typical)).to_numpy(order="c").reshape(-1, len(view.features))
